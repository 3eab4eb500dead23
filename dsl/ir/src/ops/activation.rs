//! Activations that are not primitives.

use crate::{
    Value,
    primitive::{Composite, Primitive},
};

impl Value<'_> {
    /// `x * sigmoid(x)`.
    #[track_caller]
    pub fn silu(self) -> Self {
        self.rounding_once("silu", |x| (x * x.sigmoid()).standing_for(Composite::Silu, &[x]))
    }

    /// `x` above zero, and `slope * x` elsewhere.
    #[track_caller]
    pub fn leaky_relu(self, slope: Self) -> Self {
        self.operator("leaky_relu", &[slope], || Ok(self.is_positive().select(self, self * slope)))
    }

    /// `x` above zero, and `alpha * (exp(x) - 1)` elsewhere.
    #[track_caller]
    pub fn elu(self, alpha: Self) -> Self {
        self.operator("elu", &[alpha], || {
            // The branch not taken must stay finite, or its gradient is NaN.
            let below = self.is_positive().select(self.scalar_like(0.0), self).wide().expm1();
            Ok(self.is_positive().select(self, (below * alpha.wide()).cast(self.dtype())))
        })
    }

    /// `log(1 + exp(x))`, without overflow.
    #[track_caller]
    pub fn softplus(self) -> Self {
        self.rounding_once("softplus", |x| {
            // `relu` and `abs` would give the wrong gradient at zero.
            let positive = x.is_positive();
            let tail = positive.select(-x, x).exp().log1p();
            positive.select(x + tail, tail)
        })
    }

    /// `x * tanh(softplus(x))`.
    #[track_caller]
    pub fn mish(self) -> Self {
        self.rounding_once("mish", |x| x * x.softplus().tanh())
    }

    /// `x / 6 + 1 / 2`, limited to `0..=1`.
    #[track_caller]
    pub fn hard_sigmoid(self) -> Self {
        self.rounding_once("hard_sigmoid", |x| {
            let [zero, half, one, six] = [0.0, 0.5, 1.0, 6.0].map(|value| x.scalar_like(value));
            (x / six + half).clamp(Some(zero), Some(one))
        })
    }

    /// `x * hard_sigmoid(x)`.
    #[track_caller]
    pub fn hard_swish(self) -> Self {
        self.rounding_once("hard_swish", |x| x * x.hard_sigmoid())
    }

    /// See [`Primitive::Softmax`].
    #[track_caller]
    pub fn softmax(self, axis: i64) -> Self {
        self.operator("softmax", &[], || {
            self.builder().primitive(Primitive::Softmax(self.axis(axis)?), &[self])
        })
    }

    /// `log(softmax(x))`, without underflow.
    #[track_caller]
    pub fn log_softmax(self, axis: i64) -> Self {
        self.operator("log_softmax", &[], || {
            let x = self.widened()?;
            let shifted = x - x.max(&[axis], true).stop_gradient();
            Ok((shifted - shifted.exp().sum(&[axis], true).log()).cast(self.dtype()))
        })
    }

    fn is_positive(self) -> Self {
        self.gt(self.scalar_like(0.0))
    }
}
