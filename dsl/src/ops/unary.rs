//! Functions of each element, which keep the shape.

use crate::{Float, Numeric, Tensor};
use tilewright_ir::Element;

impl<'g, E: Element, S> Tensor<'g, E, S> {
    /// Converts each element as Rust's `as` does: integers wrap, and floats truncate and saturate.
    /// To `bool`, it is `x != 0`.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![-1.7, 2.9, 300.0]);
    /// assert_eq!(x.cast::<i8>().eval().unwrap(), array![-1, 2, 127].into_dyn());
    /// ```
    #[track_caller]
    pub fn cast<To: Element>(self) -> Tensor<'g, To, S> {
        Tensor::new(self.value.cast(To::DTYPE))
    }

    /// The same values, through which no gradient flows.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![1.4, 2.6]);
    /// // Rounds, and passes the gradient on as if it did not.
    /// let y = x + (x.round() - x).stop_gradient();
    /// assert_eq!(y.eval().unwrap(), array![1.0, 3.0].into_dyn());
    /// ```
    #[track_caller]
    pub fn stop_gradient(self) -> Self {
        Self::new(self.value.stop_gradient())
    }

    /// The absolute value.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![-3, 0, 2]);
    /// assert_eq!(x.abs().eval().unwrap(), array![3, 0, 2].into_dyn());
    /// ```
    #[track_caller]
    pub fn abs(self) -> Self
    where
        E: Numeric,
    {
        Self::new(self.value.abs())
    }

    /// -1, 0 or 1, and NaN for NaN.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![-3, 0, 2]);
    /// assert_eq!(x.sign().eval().unwrap(), array![-1, 0, 1].into_dyn());
    /// ```
    #[track_caller]
    pub fn sign(self) -> Self
    where
        E: Numeric,
    {
        Self::new(self.value.sign())
    }

    /// `x * x`.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![-3, 0, 2]);
    /// assert_eq!(x.square().eval().unwrap(), array![9, 0, 4].into_dyn());
    /// ```
    #[track_caller]
    pub fn square(self) -> Self
    where
        E: Numeric,
    {
        Self::new(self.value.square())
    }

    /// The largest whole number at or below each element.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![-1.5, 0.5, 2.0]);
    /// assert_eq!(x.floor().eval().unwrap(), array![-2.0, 0.0, 2.0].into_dyn());
    /// ```
    #[track_caller]
    pub fn floor(self) -> Self
    where
        E: Float,
    {
        Self::new(self.value.floor())
    }

    /// The smallest whole number at or above each element.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![-1.5, 0.5, 2.0]);
    /// assert_eq!(x.ceil().eval().unwrap(), array![-1.0, 1.0, 2.0].into_dyn());
    /// ```
    #[track_caller]
    pub fn ceil(self) -> Self
    where
        E: Float,
    {
        Self::new(self.value.ceil())
    }

    /// The nearest whole number. Halves go to the even one.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![0.5, 1.5, 2.5, 2.6]);
    /// assert_eq!(x.round().eval().unwrap(), array![0.0, 2.0, 2.0, 3.0].into_dyn());
    /// ```
    #[track_caller]
    pub fn round(self) -> Self
    where
        E: Float,
    {
        Self::new(self.value.round())
    }

    /// The square root.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![9.0, 2.0, -1.0]);
    /// assert_eq!(format!("{:.3}", x.sqrt().eval().unwrap()), "[3.000, 1.414, NaN]");
    /// ```
    #[track_caller]
    pub fn sqrt(self) -> Self
    where
        E: Float,
    {
        Self::new(self.value.sqrt())
    }

    /// `1 / sqrt(x)`.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![4.0, 0.25]);
    /// assert_eq!(x.rsqrt().eval().unwrap(), array![0.5, 2.0].into_dyn());
    /// ```
    #[track_caller]
    pub fn rsqrt(self) -> Self
    where
        E: Float,
    {
        Self::new(self.value.rsqrt())
    }

    /// `1 / x`.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![4.0, 0.0]);
    /// assert_eq!(x.recip().eval().unwrap(), array![0.25, f64::INFINITY].into_dyn());
    /// ```
    #[track_caller]
    pub fn recip(self) -> Self
    where
        E: Float,
    {
        Self::new(self.value.recip())
    }

    /// `e` to the power of each element.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![0.0, 1.0]);
    /// assert_eq!(format!("{:.3}", x.exp().eval().unwrap()), "[1.000, 2.718]");
    /// ```
    #[track_caller]
    pub fn exp(self) -> Self
    where
        E: Float,
    {
        Self::new(self.value.exp())
    }

    /// `exp(x) - 1`, accurate near zero.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![0.0, 1e-20]);
    /// assert_eq!(x.expm1().eval().unwrap(), array![0.0, 1e-20].into_dyn());
    /// ```
    #[track_caller]
    pub fn expm1(self) -> Self
    where
        E: Float,
    {
        Self::new(self.value.expm1())
    }

    /// The natural logarithm.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![1.0, 10.0, 0.0]);
    /// assert_eq!(format!("{:.3}", x.log().eval().unwrap()), "[0.000, 2.303, -inf]");
    /// ```
    #[track_caller]
    pub fn log(self) -> Self
    where
        E: Float,
    {
        Self::new(self.value.log())
    }

    /// `log(1 + x)`, accurate near zero.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![0.0, 1e-20]);
    /// assert_eq!(x.log1p().eval().unwrap(), array![0.0, 1e-20].into_dyn());
    /// ```
    #[track_caller]
    pub fn log1p(self) -> Self
    where
        E: Float,
    {
        Self::new(self.value.log1p())
    }

    /// The sine, of radians.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![0.0, 1.0]);
    /// assert_eq!(format!("{:.3}", x.sin().eval().unwrap()), "[0.000, 0.841]");
    /// ```
    #[track_caller]
    pub fn sin(self) -> Self
    where
        E: Float,
    {
        Self::new(self.value.sin())
    }

    /// The cosine, of radians.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![0.0, 1.0]);
    /// assert_eq!(format!("{:.3}", x.cos().eval().unwrap()), "[1.000, 0.540]");
    /// ```
    #[track_caller]
    pub fn cos(self) -> Self
    where
        E: Float,
    {
        Self::new(self.value.cos())
    }

    /// The tangent, of radians.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![0.0, 1.0]);
    /// assert_eq!(format!("{:.3}", x.tan().eval().unwrap()), "[0.000, 1.557]");
    /// ```
    #[track_caller]
    pub fn tan(self) -> Self
    where
        E: Float,
    {
        Self::new(self.value.tan())
    }

    /// The inverse sine.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![0.0, 0.5]);
    /// assert_eq!(format!("{:.3}", x.asin().eval().unwrap()), "[0.000, 0.524]");
    /// ```
    #[track_caller]
    pub fn asin(self) -> Self
    where
        E: Float,
    {
        Self::new(self.value.asin())
    }

    /// The inverse cosine.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![0.0, 0.5]);
    /// assert_eq!(format!("{:.3}", x.acos().eval().unwrap()), "[1.571, 1.047]");
    /// ```
    #[track_caller]
    pub fn acos(self) -> Self
    where
        E: Float,
    {
        Self::new(self.value.acos())
    }

    /// The inverse tangent.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![0.0, 1.0]);
    /// assert_eq!(format!("{:.3}", x.atan().eval().unwrap()), "[0.000, 0.785]");
    /// ```
    #[track_caller]
    pub fn atan(self) -> Self
    where
        E: Float,
    {
        Self::new(self.value.atan())
    }

    /// The hyperbolic sine.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![0.0, 1.0]);
    /// assert_eq!(format!("{:.3}", x.sinh().eval().unwrap()), "[0.000, 1.175]");
    /// ```
    #[track_caller]
    pub fn sinh(self) -> Self
    where
        E: Float,
    {
        Self::new(self.value.sinh())
    }

    /// The hyperbolic cosine.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![0.0, 1.0]);
    /// assert_eq!(format!("{:.3}", x.cosh().eval().unwrap()), "[1.000, 1.543]");
    /// ```
    #[track_caller]
    pub fn cosh(self) -> Self
    where
        E: Float,
    {
        Self::new(self.value.cosh())
    }

    /// The hyperbolic tangent.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![0.0, 1.0]);
    /// assert_eq!(format!("{:.3}", x.tanh().eval().unwrap()), "[0.000, 0.762]");
    /// ```
    #[track_caller]
    pub fn tanh(self) -> Self
    where
        E: Float,
    {
        Self::new(self.value.tanh())
    }

    /// The inverse hyperbolic sine.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![0.0, 1.0]);
    /// assert_eq!(format!("{:.3}", x.asinh().eval().unwrap()), "[0.000, 0.881]");
    /// ```
    #[track_caller]
    pub fn asinh(self) -> Self
    where
        E: Float,
    {
        Self::new(self.value.asinh())
    }

    /// The inverse hyperbolic cosine.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![1.0, 2.0]);
    /// assert_eq!(format!("{:.3}", x.acosh().eval().unwrap()), "[0.000, 1.317]");
    /// ```
    #[track_caller]
    pub fn acosh(self) -> Self
    where
        E: Float,
    {
        Self::new(self.value.acosh())
    }

    /// The inverse hyperbolic tangent.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![0.0, 0.5]);
    /// assert_eq!(format!("{:.3}", x.atanh().eval().unwrap()), "[0.000, 0.549]");
    /// ```
    #[track_caller]
    pub fn atanh(self) -> Self
    where
        E: Float,
    {
        Self::new(self.value.atanh())
    }

    /// The error function.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![0.0, 1.0]);
    /// assert_eq!(format!("{:.3}", x.erf().eval().unwrap()), "[0.000, 0.843]");
    /// ```
    #[track_caller]
    pub fn erf(self) -> Self
    where
        E: Float,
    {
        Self::new(self.value.erf())
    }

    /// Whether each element is NaN.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![1.0, f32::NAN, f32::INFINITY]);
    /// assert_eq!(x.is_nan().eval().unwrap(), array![false, true, false].into_dyn());
    /// ```
    #[track_caller]
    pub fn is_nan(self) -> Tensor<'g, bool, S>
    where
        E: Float,
    {
        Tensor::new(self.value.is_nan())
    }

    /// Whether each element is an infinity.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![1.0, f32::NAN, f32::NEG_INFINITY]);
    /// assert_eq!(x.is_infinite().eval().unwrap(), array![false, false, true].into_dyn());
    /// ```
    #[track_caller]
    pub fn is_infinite(self) -> Tensor<'g, bool, S>
    where
        E: Float,
    {
        Tensor::new(self.value.is_infinite())
    }
}
