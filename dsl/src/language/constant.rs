//! Rust constants inside `graph!`.
//!
//! A `const fn` cannot call trait methods, so each type has an inherent impl. The body and its
//! replay both start with `Constant(X).known()`, so an unfit type gives one error and not two.

use super::condition::{Condition, IntoCondition};
use crate::{Dim, Scalar, dim::for_integers};
use tilewright_ir::{DType, DTypeClass};

pub struct Constant<T>(pub T);

/// A constant of one of the few types that the language has.
pub struct Known<T>(pub T);

#[diagnostic::on_unimplemented(
    message = "`graph!` has no values of type `{Self}`",
    label = "`match` on it, take a number or `bool` from it, or pass it on as a config, with `&`"
)]
pub trait Fit {}

/// What rustc finds for any other type, so that its error names that type.
pub trait Unfit<T>: Sized {
    #[rustfmt::skip]
    fn known<Any>(self) -> Any where T: Fit { unreachable!("no type is `Fit`") }
}

impl<T> Unfit<T> for Constant<T> {}

/// A constant as a dimension of a declared type.
pub const fn dimension(value: usize) -> i64 {
    Known(value as i128).size()
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Constant<$type> {
            pub const fn known(self) -> Known<i128> {
                Known(self.0 as i128)
            }
        }

        impl Constant<Vec<$type>> {
            pub fn known(self) -> Known<Vec<i128>> {
                Known(self.0.into_iter().map(|value| value as i128).collect())
            }
        }

        impl<const N: usize> Constant<[$type; N]> {
            pub const fn known(self) -> Known<[i128; N]> {
                let mut values = [0; N];
                tilewright_ir::each!(i in 0, N => { values[i] = self.0[i] as i128; });
                Known(values)
            }
        }
    )*};
}

for_integers!(integers);

impl Constant<f32> {
    pub const fn known(self) -> Known<f64> {
        Known(self.0 as f64)
    }
}

macro_rules! float_lists {
    ($($type:ty),*) => {$(
        impl<const N: usize> Constant<[$type; N]> {
            pub const fn known(self) -> Known<[f64; N]> {
                let mut values = [0.0; N];
                tilewright_ir::each!(i in 0, N => { values[i] = self.0[i] as f64; });
                Known(values)
            }
        }
    )*};
}

float_lists!(f32, f64);

macro_rules! unchanged {
    ($($type:ty => $value:ty, $convert:expr;)*) => {$(
        impl Constant<$type> {
            pub const fn known(self) -> Known<$type> {
                Known(self.0)
            }
        }

        impl<'g> Known<$type> {
            pub fn get(self) -> $value {
                $convert(self.0)
            }
        }
    )*};
}

unchanged! {
    f64 => Scalar<'g>, Scalar::from;
    bool => Condition<'g>, bool::into_condition;
    DType => DType, std::convert::identity;
    DTypeClass => DTypeClass, std::convert::identity;
    &'static str => &'g str, std::convert::identity;
}

impl Known<i128> {
    pub fn get<'g>(self) -> Dim<'g> {
        Dim(tilewright_ir::Dim::from_integer(self.0))
    }

    /// Saturated, since what overflows is far too large to validate anyway.
    pub const fn size(self) -> i64 {
        if self.0 > i64::MAX as i128 { i64::MAX } else { self.0 as i64 }
    }
}

impl<const N: usize> Known<[i128; N]> {
    pub fn get<'g>(self) -> Vec<Dim<'g>> {
        self.0.map(|value| Known(value).get()).into()
    }
}

impl Known<Vec<i128>> {
    pub fn get<'g>(self) -> Vec<Dim<'g>> {
        self.0.into_iter().map(|value| Known(value).get()).collect()
    }
}

impl<const N: usize> Known<[f64; N]> {
    pub fn get<'g>(self) -> Vec<Scalar<'g>> {
        self.0.map(Scalar::from).into()
    }
}
