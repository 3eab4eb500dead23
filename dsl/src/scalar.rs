//! Floating-point numbers that may depend on dimensions.

use crate::Dim;
use half::{bf16, f16};
use std::ops;
use tilewright_ir::{self as ir, DType, DiagnosticKind, Failure};

/// A float that is known by validation at the latest, such as `sqrt(D / heads)`.
///
/// It is computed in `f64`, and takes the element type of the tensor that it meets, in which it
/// must not become zero or infinite. `Scalar::from(dim)` is what `graph!` writes as `dim as f32`.
///
/// ```
/// use tilewright::{Dim, Scalar};
///
/// assert_eq!((1.0 / Scalar::from(Dim::from(16)).sqrt()).get(), Some(0.25));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Scalar<'g>(pub(crate) Real<'g>);

#[derive(Clone, Copy, Debug)]
pub enum Real<'g> {
    Fixed(f64),
    /// A dimension that is not a number yet, or that fails the operator that uses it.
    Size(ir::Dim<'g>),
    /// An `f64` tensor of rank 0, which validation folds.
    Open(ir::Value<'g>),
}

impl<'g> Real<'g> {
    fn builder(self) -> Option<&'g ir::Builder> {
        match self {
            Self::Fixed(_) => None,
            Self::Size(dim) => dim.builder(),
            Self::Open(value) => Some(value.builder()),
        }
    }

    #[track_caller]
    pub(crate) fn to_tensor(self, builder: &'g ir::Builder, dtype: DType) -> ir::Value<'g> {
        match self {
            Self::Fixed(value) => builder.constant(value).as_operand(dtype),
            Self::Size(dim) => builder.integer_operand(dim, dtype),
            Self::Open(value) => value.as_operand(dtype),
        }
    }

    /// Its value, which `what` needs now.
    pub(crate) fn known(self, what: &str) -> Result<f64, Failure> {
        match self {
            Self::Fixed(value) => Ok(value),
            Self::Size(dim) => dim.refuse_rounded().and(dim.known(what)).map(|value| value as f64),
            Self::Open(_) => Err(Failure::new(
                DiagnosticKind::NotConstant,
                format!("{what} depends on a symbol"),
            )),
        }
    }
}

impl<'g> Scalar<'g> {
    /// Its value, unless that depends on a symbol.
    pub fn get(self) -> Option<f64> {
        if let Real::Fixed(value) = self.0 { Some(value) } else { None }
    }

    /// The square root.
    #[must_use]
    #[track_caller]
    pub fn sqrt(self) -> Self {
        self.apply("sqrt", self, |a, _| a.sqrt(), |a, _| a.sqrt())
    }

    /// The natural logarithm.
    #[must_use]
    #[track_caller]
    pub fn log(self) -> Self {
        self.apply("log", self, |a, _| a.ln(), |a, _| a.log())
    }

    /// This number to a power.
    #[must_use]
    #[track_caller]
    pub fn pow(self, exponent: impl IntoScalar<'g>) -> Self {
        self.apply("pow", Self(exponent.into_real()), f64::powf, ir::Value::pow)
    }

    pub(crate) fn of(value: impl IntoScalar<'g>) -> Self {
        Self(value.into_real())
    }

    #[track_caller]
    fn apply(
        self,
        name: &'static str,
        other: Self,
        on_numbers: fn(f64, f64) -> f64,
        on_tensors: fn(ir::Value<'g>, ir::Value<'g>) -> ir::Value<'g>,
    ) -> Self {
        Self(match (self.0, other.0, self.0.builder().or(other.0.builder())) {
            (Real::Fixed(a), Real::Fixed(b), _) => Real::Fixed(on_numbers(a, b)),
            (a, b, Some(builder)) => Real::Open(builder.operator(name, &[], || {
                Ok(on_tensors(a.to_tensor(builder, DType::F64), b.to_tensor(builder, DType::F64)))
            })),
            // A dimension that failed passes its failure on.
            (Real::Fixed(_), failed, None) | (failed, _, None) => failed,
        })
    }
}

impl From<f64> for Scalar<'_> {
    fn from(value: f64) -> Self {
        Self::of(value)
    }
}

impl<'g> From<Dim<'g>> for Scalar<'g> {
    fn from(dim: Dim<'g>) -> Self {
        Self(dim.into_cast())
    }
}

/// A [`Scalar`], a [`Dim`] or a Rust float.
#[diagnostic::on_unimplemented(
    message = "expected a number that is known before the graph runs, found `{Self}`",
    label = "expected a float or a dimension"
)]
pub trait IntoScalar<'g> {
    #[doc(hidden)]
    fn into_real(self) -> Real<'g>;

    /// As an explicit conversion, which says that a quotient is meant to round down.
    #[doc(hidden)]
    fn into_cast(self) -> Real<'g>
    where
        Self: Sized,
    {
        self.into_real()
    }
}

#[diagnostic::do_not_recommend]
impl<'g> IntoScalar<'g> for Scalar<'g> {
    fn into_real(self) -> Real<'g> {
        self.0
    }
}

#[diagnostic::do_not_recommend]
impl<'g> IntoScalar<'g> for Dim<'g> {
    fn into_real(self) -> Real<'g> {
        let exact = self.get().filter(|_| self.0.refuse_rounded().is_ok());
        exact.map_or(Real::Size(self.0), |value| Real::Fixed(value as f64))
    }

    fn into_cast(self) -> Real<'g> {
        Dim(self.0.as_size()).into_real()
    }
}

macro_rules! floats {
    ($($type:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<'g> IntoScalar<'g> for $type {
            fn into_real(self) -> Real<'g> {
                Real::Fixed(self.into())
            }
        }
    )*};
}

floats!(f16, bf16, f32, f64);

macro_rules! arithmetic {
    ($($trait:ident $method:ident),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<'g, T: IntoScalar<'g>> ops::$trait<T> for Scalar<'g> {
            type Output = Self;

            #[track_caller]
            fn $method(self, other: T) -> Self {
                let other = Self::of(other);
                self.apply(stringify!($method), other, ops::$trait::$method, ops::$trait::$method)
            }
        }

        arithmetic!(@left $trait $method f64);
        arithmetic!(@left $trait $method Dim<'g>);
    )*};
    (@left $trait:ident $method:ident $left:ty) => {
        impl<'g> ops::$trait<Scalar<'g>> for $left {
            type Output = Scalar<'g>;

            #[track_caller]
            fn $method(self, other: Scalar<'g>) -> Scalar<'g> {
                ops::$trait::$method(Scalar::of(self), other)
            }
        }
    };
}

arithmetic!(Add add, Sub sub, Mul mul, Div div);

impl ops::Neg for Scalar<'_> {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        self * -1.0
    }
}
