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
    };
}

operators!(
    Add add __add, Sub sub __sub, Mul mul __mul, Div div __div, Rem rem __rem,
    BitAnd bitand __and, BitOr bitor __or, BitXor bitxor __xor, Shl shl __shl, Shr shr __shr
);

/// What rustc finds where the operator does not apply, so these never run. The result may be of any
/// type. They are written out because the error would quote a macro whole.
#[rustfmt::skip]
pub trait Arithmetic<L, R>: Sized {
    fn __add<T>(self) -> T where L: ops::Add<R> { unreachable!() }
    fn __sub<T>(self) -> T where L: ops::Sub<R> { unreachable!() }
    fn __mul<T>(self) -> T where L: ops::Mul<R> { unreachable!() }
    fn __div<T>(self) -> T where L: ops::Div<R> { unreachable!() }
    fn __rem<T>(self) -> T where L: ops::Rem<R> { unreachable!() }
    fn __and<T>(self) -> T where L: ops::BitAnd<R> { unreachable!() }
    fn __or<T>(self) -> T where L: ops::BitOr<R> { unreachable!() }
    fn __xor<T>(self) -> T where L: ops::BitXor<R> { unreachable!() }
    fn __shl<T>(self) -> T where L: ops::Shl<R> { unreachable!() }
    fn __shr<T>(self) -> T where L: ops::Shr<R> { unreachable!() }
}

impl<L, R> Arithmetic<L, R> for Operands<L, R> {}
