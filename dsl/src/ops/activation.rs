//! Activations.

use crate::{Float, IntoAxis, IntoScalar, Numeric, Tensor};
use tilewright_ir::Element;

impl<'g, E: Element, S> Tensor<'g, E, S> {
    /// `max(x, 0)`.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![-1.0, 0.0, 2.0]);
    /// assert_eq!(x.relu().eval().unwrap(), array![0.0, 0.0, 2.0].into_dyn());
    /// ```
    #[track_caller]
    pub fn relu(self) -> Self
    where
        E: Numeric,
    {
        Self::new(self.value.relu())
    }

    /// `1 / (1 + exp(-x))`.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![-1.0, 0.0, 2.0]);
    /// assert_eq!(format!("{:.3}", x.sigmoid().eval().unwrap()), "[0.269, 0.500, 0.881]");
    /// ```
    #[track_caller]
    pub fn sigmoid(self) -> Self
    where
        E: Float,
    {
        Self::new(self.value.sigmoid())
    }

    /// `x / 2 * (1 + erf(x / sqrt(2)))`.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![-1.0, 0.0, 2.0]);
    /// assert_eq!(format!("{:.3}", x.gelu().eval().unwrap()), "[-0.159, 0.000, 1.954]");
    /// ```
    #[track_caller]
    pub fn gelu(self) -> Self
    where
        E: Float,
    {
        Self::new(self.value.gelu())
    }

    /// The approximation of [`gelu`](Self::gelu) by `tanh` that GPT-2 uses.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![-1.0, 0.0, 2.0]);
    /// assert_eq!(format!("{:.3}", x.gelu_tanh().eval().unwrap()), "[-0.159, 0.000, 1.955]");
    /// ```
    #[track_caller]
    pub fn gelu_tanh(self) -> Self
    where
        E: Float,
    {
        Self::new(self.value.gelu_tanh())
    }

    /// `x * sigmoid(x)`, also known as swish.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![-1.0, 0.0, 2.0]);
    /// assert_eq!(format!("{:.3}", x.silu().eval().unwrap()), "[-0.269, 0.000, 1.762]");
    /// ```
    #[track_caller]
    pub fn silu(self) -> Self
    where
        E: Float,
    {
        Self::new(self.value.silu())
    }

    /// `log(1 + exp(x))`, without overflow.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![-1.0, 0.0, 1000.0]);
    /// assert_eq!(format!("{:.3}", x.softplus().eval().unwrap()), "[0.313, 0.693, 1000.000]");
    /// ```
    #[track_caller]
    pub fn softplus(self) -> Self
    where
        E: Float,
    {
        Self::new(self.value.softplus())
    }

    /// `x * tanh(softplus(x))`.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![-1.0, 0.0, 2.0]);
    /// assert_eq!(format!("{:.3}", x.mish().eval().unwrap()), "[-0.303, 0.000, 1.944]");
    /// ```
    #[track_caller]
    pub fn mish(self) -> Self
    where
        E: Float,
    {
        Self::new(self.value.mish())
    }

    /// `x / 6 + 1 / 2`, limited to `0..=1`.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![-4.0, 1.5, 4.0]);
    /// assert_eq!(x.hard_sigmoid().eval().unwrap(), array![0.0, 0.75, 1.0].into_dyn());
    /// ```
    #[track_caller]
    pub fn hard_sigmoid(self) -> Self
    where
        E: Float,
    {
        Self::new(self.value.hard_sigmoid())
    }

    /// `x * hard_sigmoid(x)`.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![-1.5, 1.5, 4.0]);
    /// assert_eq!(x.hard_swish().eval().unwrap(), array![-0.375, 1.125, 4.0].into_dyn());
    /// ```
    #[track_caller]
    pub fn hard_swish(self) -> Self
    where
        E: Float,
    {
        Self::new(self.value.hard_swish())
    }

    /// `x` above zero, and `slope * x` elsewhere.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![-1.0, 0.0, 2.0]);
    /// assert_eq!(x.leaky_relu(0.1).eval().unwrap(), array![-0.1, 0.0, 2.0].into_dyn());
    /// ```
    #[track_caller]
    pub fn leaky_relu(self, slope: impl IntoScalar<'g>) -> Self
    where
        E: Float,
    {
        let slope = slope.into_real();
        Self::new(self.value.operator("leaky_relu", &[], || {
            Ok(self.value.leaky_relu(slope.to_tensor(self.value.builder(), E::DTYPE)))
        }))
    }

    /// `x` above zero, and `alpha * (exp(x) - 1)` elsewhere.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![-1.0, 0.0, 2.0]);
    /// assert_eq!(format!("{:.3}", x.elu(1.0).eval().unwrap()), "[-0.632, 0.000, 2.000]");
    /// ```
    #[track_caller]
    pub fn elu(self, alpha: impl IntoScalar<'g>) -> Self
    where
        E: Float,
    {
        let alpha = alpha.into_real();
        Self::new(self.value.operator("elu", &[], || {
            Ok(self.value.elu(alpha.to_tensor(self.value.builder(), E::DTYPE)))
        }))
    }
}

impl<'g, E: Element> Tensor<'g, E> {
    /// `exp(x) / sum(exp(x))` along an axis, without overflow. A row of only `-inf` gives NaN.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![1000.0, 1001.0, 1002.0]);
    /// assert_eq!(format!("{:.3}", x.softmax(-1).eval().unwrap()), "[0.090, 0.245, 0.665]");
    /// ```
    #[track_caller]
    pub fn softmax(self, axis: impl IntoAxis<'g>) -> Self
    where
        E: Float,
    {
        self.operator("softmax", &[], |x| Ok(x.softmax(axis.into_axis()?)))
    }

    /// `log(softmax(x))` along an axis, without underflow.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![0.0, 0.0, -1000.0]);
    /// assert_eq!(format!("{:.3}", x.log_softmax(-1).eval().unwrap()), "[-0.693, -0.693, -1000.693]");
    /// ```
    #[track_caller]
    pub fn log_softmax(self, axis: impl IntoAxis<'g>) -> Self
    where
        E: Float,
    {
        self.operator("log_softmax", &[], |x| Ok(x.log_softmax(axis.into_axis()?)))
    }
}
