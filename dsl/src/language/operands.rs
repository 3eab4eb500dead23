//! Arithmetic in a body, which gives one error where its operands do not suit each other.
//!
//! `a * b` has the type of `a` even then, and rustc would go on to report each use of that type.

use std::ops;

pub struct Operands<L, R>(pub L, pub R);

macro_rules! operators {
    ($($trait:ident $method:ident $name:ident),*) => {
        $(impl<L: ops::$trait<R>, R> Operands<L, R> {
            #[track_caller]
            pub fn $name(self) -> L::Output {
                ops::$trait::$method(self.0, self.1)
            }
        })*

        /// What rustc finds if the operator does not apply. Its result may be of any type.
        pub trait Arithmetic<L, R>: Sized {
            $(fn $name<T>(self) -> T where L: ops::$trait<R> {
                unreachable!("the method of `Operands` hides this one wherever its bound holds")
            })*
        }
    };
}

impl<L, R> Arithmetic<L, R> for Operands<L, R> {}

operators!(
    Add add __add, Sub sub __sub, Mul mul __mul, Div div __div, Rem rem __rem,
    BitAnd bitand __and, BitOr bitor __or, BitXor bitxor __xor, Shl shl __shl, Shr shr __shr
);
