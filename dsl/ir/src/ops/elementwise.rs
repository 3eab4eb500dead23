//! Operators on single elements, and on pairs that broadcast.

use crate::{
    DType, DiagnosticKind, Failure, Value,
    primitive::{BinaryOp, CompareOp, Primitive, UnaryOp},
};
use std::ops;

macro_rules! elementwise {
    ($primitive:ident($op:ident) { $($name:ident $variant:ident),* } $($other:ident)?) => {
        elementwise!(@methods $primitive $op [$($other)?] $($name $variant)*);
    };
    (@methods $primitive:ident $op:ident $others:tt $($name:ident $variant:ident)*) => {
        impl Value<'_> { $(elementwise!(@method $primitive $op $others $name $variant);)* }
    };
    (@method $primitive:ident $op:ident [$($other:ident)?] $name:ident $variant:ident) => {
        #[doc = concat!("See [`", stringify!($op), "::", stringify!($variant), "`].")]
        #[track_caller]
        pub fn $name(self $(, $other: Self)?) -> Self {
            self.apply(stringify!($name), Primitive::$primitive($op::$variant), &[$($other)?])
        }
    };
}

elementwise!(Unary(UnaryOp) {
    abs Abs, sign Sign, relu Relu, floor Floor, ceil Ceil, round Round, sqrt Sqrt, exp Exp,
    expm1 Expm1, log Log, log1p Log1p, sin Sin, cos Cos, tan Tan, asin Asin, acos Acos, atan Atan,
    sinh Sinh, cosh Cosh, tanh Tanh, asinh Asinh, acosh Acosh, atanh Atanh, erf Erf,
    sigmoid Sigmoid, gelu Gelu, gelu_tanh GeluTanh
});
elementwise!(Binary(BinaryOp) { pow Pow, maximum Max, minimum Min } other);
elementwise!(Compare(CompareOp) { eq Eq, ne Ne, lt Lt, le Le, gt Gt, ge Ge } other);

macro_rules! operators {
    ($($trait:ident $method:ident $name:literal $primitive:ident($op:expr) $($other:ident)?;)*) => {$(
        impl ops::$trait for Value<'_> {
            type Output = Self;

            #[track_caller]
            fn $method(self $(, $other: Self)?) -> Self {
                self.apply($name, Primitive::$primitive($op), &[$($other)?])
            }
        }
    )*};
}

operators! {
    Neg neg "neg" Unary(UnaryOp::Neg);
    Not not "not" Unary(UnaryOp::Not);
    Add add "add" Binary(BinaryOp::Add) other;
    Sub sub "sub" Binary(BinaryOp::Sub) other;
    Mul mul "mul" Binary(BinaryOp::Mul) other;
    Div div "div" Binary(BinaryOp::Div) other;
    Rem rem "rem" Binary(BinaryOp::Rem) other;
    BitAnd bitand "and" Binary(BinaryOp::And) other;
    BitOr bitor "or" Binary(BinaryOp::Or) other;
    BitXor bitxor "xor" Binary(BinaryOp::Xor) other;
    Shl shl "shl" Binary(BinaryOp::ShiftLeft) other;
    Shr shr "shr" Binary(BinaryOp::ShiftRight) other;
}

impl Value<'_> {
    /// An operator that is one primitive on `self` and `others`.
    #[track_caller]
    pub fn apply(self, name: &'static str, primitive: Primitive, others: &[Self]) -> Self {
        let operands = [&[self], others].concat();
        self.builder().operator(name, &operands, || self.builder().primitive(primitive, &operands))
    }

    /// See [`Primitive::Cast`].
    #[track_caller]
    pub fn cast(self, to: DType) -> Self {
        if self.dtype() == to { self } else { self.apply("cast", Primitive::Cast(to), &[]) }
    }

    /// `if_true` where this `bool` tensor holds, and `if_false` elsewhere.
    #[track_caller]
    pub fn select(self, if_true: Self, if_false: Self) -> Self {
        self.apply("select", Primitive::Select, &[if_true, if_false])
    }

    /// See [`Primitive::StopGradient`].
    #[track_caller]
    pub fn stop_gradient(self) -> Self {
        self.apply("stop_gradient", Primitive::StopGradient, &[])
    }

    /// `x * x`.
    #[track_caller]
    pub fn square(self) -> Self {
        self.operator("square", &[], || Ok(self * self))
    }

    /// `1 / x`.
    #[track_caller]
    pub fn recip(self) -> Self {
        self.operator("recip", &[], || Ok(self.scalar_like(1.0) / self))
    }

    /// `1 / sqrt(x)`.
    #[track_caller]
    pub fn rsqrt(self) -> Self {
        self.rounding_once("rsqrt", |x| x.sqrt().recip())
    }

    /// Whether each element is NaN.
    #[track_caller]
    pub fn is_nan(self) -> Self {
        self.operator("is_nan", &[], || Ok(self.ne(self)))
    }

    /// Whether each element is an infinity.
    #[track_caller]
    pub fn is_infinite(self) -> Self {
        self.operator("is_infinite", &[], || Ok(self.abs().eq(self.scalar_like(f64::INFINITY))))
    }

    /// Limits each element to some bounds, which broadcast. Where they cross, `max` wins.
    #[track_caller]
    pub fn clamp(self, min: Option<Self>, max: Option<Self>) -> Self {
        let bounds: Vec<Self> = min.into_iter().chain(max).collect();
        self.operator("clamp", &bounds, || {
            let raised = min.map_or(self, |min| self.maximum(min));
            Ok(max.map_or(raised, |max| raised.minimum(max)))
        })
    }

    /// As [`clamp`](Self::clamp), with bounds that depend on no input or parameter.
    #[track_caller]
    pub fn clip(self, min: Option<Self>, max: Option<Self>) -> Self {
        let bounds: Vec<Self> = min.into_iter().chain(max).collect();
        self.operator("clip", &bounds, || {
            for (role, bound) in [("min", min), ("max", max)] {
                let Some(bound) = bound.filter(|bound| !bound.is_constant()) else { continue };
                let cause = format!(
                    "`{role}` is {}, which is not constant; use `clamp` for run-time bounds",
                    bound.describe()
                );
                return Err(Failure::new(DiagnosticKind::NotConstant, cause));
            }
            Ok(self.clamp(min, max))
        })
    }
}
