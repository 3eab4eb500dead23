//! Functions of each element, which keep the shape.

use crate::{
    Float, Numeric, Tensor,
    replay::{MethodCall, Replay, Step, Value},
};
use tilewright_ir::Element;

operators! {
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
        pub fn cast<To: Element>(self) -> Tensor<'g, To, S> {
            method: { Tensor::new(self.value.cast(To::DTYPE)) }
            replay: |_, call| Ok(Value::Tensor(call.named, *call.shape));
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
        pub fn stop_gradient(self) -> Self { shape: |_, x| Ok(*x); }

        /// The absolute value.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![-3, 0, 2]);
        /// assert_eq!(x.abs().eval().unwrap(), array![3, 0, 2].into_dyn());
        /// ```
        pub fn abs(self) -> Self where E: Numeric { shape: |_, x| Ok(*x); }

        /// -1, 0 or 1, and NaN for NaN.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![-3, 0, 2]);
        /// assert_eq!(x.sign().eval().unwrap(), array![-1, 0, 1].into_dyn());
        /// ```
        pub fn sign(self) -> Self where E: Numeric { shape: |_, x| Ok(*x); }

        /// `x * x`.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![-3, 0, 2]);
        /// assert_eq!(x.square().eval().unwrap(), array![9, 0, 4].into_dyn());
        /// ```
        pub fn square(self) -> Self where E: Numeric { shape: |_, x| Ok(*x); }

        /// The largest whole number at or below each element.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![-1.5, 0.5, 2.0]);
        /// assert_eq!(x.floor().eval().unwrap(), array![-2.0, 0.0, 2.0].into_dyn());
        /// ```
        pub fn floor(self) -> Self where E: Float { shape: |_, x| Ok(*x); }

        /// The smallest whole number at or above each element.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![-1.5, 0.5, 2.0]);
        /// assert_eq!(x.ceil().eval().unwrap(), array![-1.0, 1.0, 2.0].into_dyn());
        /// ```
        pub fn ceil(self) -> Self where E: Float { shape: |_, x| Ok(*x); }

        /// The nearest whole number. Halves go to the even one.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![0.5, 1.5, 2.5, 2.6]);
        /// assert_eq!(x.round().eval().unwrap(), array![0.0, 2.0, 2.0, 3.0].into_dyn());
        /// ```
        pub fn round(self) -> Self where E: Float { shape: |_, x| Ok(*x); }

        /// The square root.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![9.0, 2.0, -1.0]);
        /// assert_eq!(format!("{:.3}", x.sqrt().eval().unwrap()), "[3.000, 1.414, NaN]");
        /// ```
        pub fn sqrt(self) -> Self where E: Float { shape: |_, x| Ok(*x); }

        /// `1 / sqrt(x)`.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![4.0, 0.25]);
        /// assert_eq!(x.rsqrt().eval().unwrap(), array![0.5, 2.0].into_dyn());
        /// ```
        pub fn rsqrt(self) -> Self where E: Float { shape: |_, x| Ok(*x); }

        /// `1 / x`.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![4.0, 0.0]);
        /// assert_eq!(x.recip().eval().unwrap(), array![0.25, f64::INFINITY].into_dyn());
        /// ```
        pub fn recip(self) -> Self where E: Float { shape: |_, x| Ok(*x); }

        /// `e` to the power of each element.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![0.0, 1.0]);
        /// assert_eq!(format!("{:.3}", x.exp().eval().unwrap()), "[1.000, 2.718]");
        /// ```
        pub fn exp(self) -> Self where E: Float { shape: |_, x| Ok(*x); }

        /// `exp(x) - 1`, accurate near zero.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![0.0, 1e-20]);
        /// assert_eq!(x.expm1().eval().unwrap(), array![0.0, 1e-20].into_dyn());
        /// ```
        pub fn expm1(self) -> Self where E: Float { shape: |_, x| Ok(*x); }

        /// The natural logarithm.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![1.0, 10.0, 0.0]);
        /// assert_eq!(format!("{:.3}", x.log().eval().unwrap()), "[0.000, 2.303, -inf]");
        /// ```
        pub fn log(self) -> Self where E: Float { shape: |_, x| Ok(*x); }

        /// `log(1 + x)`, accurate near zero.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![0.0, 1e-20]);
        /// assert_eq!(x.log1p().eval().unwrap(), array![0.0, 1e-20].into_dyn());
        /// ```
        pub fn log1p(self) -> Self where E: Float { shape: |_, x| Ok(*x); }

        /// The sine, of radians.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![0.0, 1.0]);
        /// assert_eq!(format!("{:.3}", x.sin().eval().unwrap()), "[0.000, 0.841]");
        /// ```
        pub fn sin(self) -> Self where E: Float { shape: |_, x| Ok(*x); }

        /// The cosine, of radians.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![0.0, 1.0]);
        /// assert_eq!(format!("{:.3}", x.cos().eval().unwrap()), "[1.000, 0.540]");
        /// ```
        pub fn cos(self) -> Self where E: Float { shape: |_, x| Ok(*x); }

        /// The tangent, of radians.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![0.0, 1.0]);
        /// assert_eq!(format!("{:.3}", x.tan().eval().unwrap()), "[0.000, 1.557]");
        /// ```
        pub fn tan(self) -> Self where E: Float { shape: |_, x| Ok(*x); }

        /// The inverse sine.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![0.0, 0.5]);
        /// assert_eq!(format!("{:.3}", x.asin().eval().unwrap()), "[0.000, 0.524]");
        /// ```
        pub fn asin(self) -> Self where E: Float { shape: |_, x| Ok(*x); }

        /// The inverse cosine.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![0.0, 0.5]);
        /// assert_eq!(format!("{:.3}", x.acos().eval().unwrap()), "[1.571, 1.047]");
        /// ```
        pub fn acos(self) -> Self where E: Float { shape: |_, x| Ok(*x); }

        /// The inverse tangent.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![0.0, 1.0]);
        /// assert_eq!(format!("{:.3}", x.atan().eval().unwrap()), "[0.000, 0.785]");
        /// ```
        pub fn atan(self) -> Self where E: Float { shape: |_, x| Ok(*x); }

        /// The hyperbolic sine.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![0.0, 1.0]);
        /// assert_eq!(format!("{:.3}", x.sinh().eval().unwrap()), "[0.000, 1.175]");
        /// ```
        pub fn sinh(self) -> Self where E: Float { shape: |_, x| Ok(*x); }

        /// The hyperbolic cosine.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![0.0, 1.0]);
        /// assert_eq!(format!("{:.3}", x.cosh().eval().unwrap()), "[1.000, 1.543]");
        /// ```
        pub fn cosh(self) -> Self where E: Float { shape: |_, x| Ok(*x); }

        /// The hyperbolic tangent.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![0.0, 1.0]);
        /// assert_eq!(format!("{:.3}", x.tanh().eval().unwrap()), "[0.000, 0.762]");
        /// ```
        pub fn tanh(self) -> Self where E: Float { shape: |_, x| Ok(*x); }

        /// The inverse hyperbolic sine.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![0.0, 1.0]);
        /// assert_eq!(format!("{:.3}", x.asinh().eval().unwrap()), "[0.000, 0.881]");
        /// ```
        pub fn asinh(self) -> Self where E: Float { shape: |_, x| Ok(*x); }

        /// The inverse hyperbolic cosine.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![1.0, 2.0]);
        /// assert_eq!(format!("{:.3}", x.acosh().eval().unwrap()), "[0.000, 1.317]");
        /// ```
        pub fn acosh(self) -> Self where E: Float { shape: |_, x| Ok(*x); }

        /// The inverse hyperbolic tangent.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![0.0, 0.5]);
        /// assert_eq!(format!("{:.3}", x.atanh().eval().unwrap()), "[0.000, 0.549]");
        /// ```
        pub fn atanh(self) -> Self where E: Float { shape: |_, x| Ok(*x); }

        /// The error function.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![0.0, 1.0]);
        /// assert_eq!(format!("{:.3}", x.erf().eval().unwrap()), "[0.000, 0.843]");
        /// ```
        pub fn erf(self) -> Self where E: Float { shape: |_, x| Ok(*x); }

        /// Whether each element is NaN.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![1.0, f32::NAN, f32::INFINITY]);
        /// assert_eq!(x.is_nan().eval().unwrap(), array![false, true, false].into_dyn());
        /// ```
        pub fn is_nan(self) -> Tensor<'g, bool, S> where E: Float { shape: |_, x| Ok(*x); }

        /// Whether each element is an infinity.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![1.0, f32::NAN, f32::NEG_INFINITY]);
        /// assert_eq!(x.is_infinite().eval().unwrap(), array![false, false, true].into_dyn());
        /// ```
        pub fn is_infinite(self) -> Tensor<'g, bool, S> where E: Float { shape: |_, x| Ok(*x); }
    }
}
