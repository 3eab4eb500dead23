//! Arithmetic in a body, which gives one error where its operands do not suit each other.
//!
//! `a * b` has the type of `a` even then, and rustc would go on to report each use of that type. So
//! the result passes through a method of the [`Operands`]. Where the operator does not apply, rustc
//! finds that of [`Arithmetic`] instead, whose result may be of any type.

use std::ops;

pub struct Operands<L, R>(pub L, pub R);

macro_rules! operators {
    ($($trait:ident $name:ident),*) => {
        $(impl<L: ops::$trait<R>, R> Operands<L, R> {
            pub fn $name<T>(&self, result: T) -> T {
                result
            }
        })*

        pub trait Arithmetic {
            $(fn $name<T, Any>(&self, _: T) -> Any {
                unreachable!("the method of `Operands` is found wherever the operator compiles")
            })*
        }
    };
}

impl<L, R> Arithmetic for Operands<L, R> {}

operators!(
    Add __add, Sub __sub, Mul __mul, Div __div, Rem __rem,
    BitAnd __and, BitOr __or, BitXor __xor, Shl __shl, Shr __shr
);
