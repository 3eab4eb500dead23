//! Dimensions.

use std::{fmt, ops};
use tilewright_ir as ir;

/// An integer that is known by validation at the latest: a number, a symbol, or arithmetic on them.
///
/// `/` rounds down, and `%` is what that leaves. If arithmetic overflows or divides by zero, the
/// operator that uses the result fails. So does one that takes a rounded quotient for a float,
/// unless it was converted with [`Scalar::from`](crate::Scalar).
///
/// ```
/// use tilewright::prelude::*;
///
/// let g = Builder::new();
/// let width = g.symbol("D");
/// assert_eq!((3 * width + 1).to_string(), "3 * D + 1");
/// assert_eq!((4 * width / width).get(), Some(4));
/// ```
#[derive(Clone, Copy)]
pub struct Dim<'g>(pub(crate) ir::Dim<'g>);

impl<'g> Dim<'g> {
    /// Its value, unless that depends on a symbol.
    pub fn get(self) -> Option<i64> {
        self.0.get()
    }

    /// The smaller of the two.
    #[must_use]
    pub fn min(self, other: impl IntoDim<'g>) -> Self {
        Self(self.0.min(other.into_dim()))
    }

    /// The larger of the two.
    #[must_use]
    pub fn max(self, other: impl IntoDim<'g>) -> Self {
        Self(self.0.max(other.into_dim()))
    }
}

impl fmt::Display for Dim<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl fmt::Debug for Dim<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

/// A [`Dim`] or a Rust integer.
#[diagnostic::on_unimplemented(
    message = "dimensions are integers, and `{Self}` is not",
    label = "expected an integer, a constant or a symbol"
)]
pub trait IntoDim<'g> {
    #[doc(hidden)]
    fn into_dim(self) -> ir::Dim<'g>;
}

#[diagnostic::do_not_recommend]
impl<'g> IntoDim<'g> for Dim<'g> {
    fn into_dim(self) -> ir::Dim<'g> {
        self.0
    }
}

/// Calls `$apply!` with every Rust integer type that can stand for a dimension.
macro_rules! for_integers {
    ($apply:ident) => {
        $apply!(i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);
    };
}
pub(crate) use for_integers;

macro_rules! integers {
    ($($type:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<'g> IntoDim<'g> for $type {
            fn into_dim(self) -> ir::Dim<'g> {
                ir::Dim::from_integer(self)
            }
        }

        impl From<$type> for Dim<'_> {
            fn from(value: $type) -> Self {
                Self(value.into_dim())
            }
        }
    )*};
}

for_integers!(integers);

macro_rules! arithmetic {
    ($($trait:ident $method:ident),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<'g, T: IntoDim<'g>> ops::$trait<T> for Dim<'g> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                Self(ops::$trait::$method(self.0, other.into_dim()))
            }
        }

        // With more than one integer type here, `(2 * dim).get()` would be ambiguous.
        impl<'g> ops::$trait<Dim<'g>> for usize {
            type Output = Dim<'g>;

            fn $method(self, other: Dim<'g>) -> Dim<'g> {
                ops::$trait::$method(Dim::from(self), other)
            }
        }
    )*};
}

arithmetic!(Add add, Sub sub, Mul mul, Div div, Rem rem);

impl ops::Neg for Dim<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        0 - self
    }
}
