//! Activations.

use crate::{
    Float, IntoAxis, IntoScalar, Numeric, Tensor,
    replay::{MethodCall, Replay, Step},
    typed::{
        axes::{At, HasAxis},
        convert::Shaped,
        shape::Shape,
    },
};
use tilewright_ir::{Element, attempt, rules};

operators! {
    impl<'g, E: Element, S> Tensor<'g, E, S> {
        /// `max(x, 0)`.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![-1.0, 0.0, 2.0]);
        /// assert_eq!(x.relu().eval().unwrap(), array![0.0, 0.0, 2.0].into_dyn());
        /// ```
        pub fn relu(self) -> Self where E: Numeric { shape: |_, x| Ok(*x); }

        /// `1 / (1 + exp(-x))`.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![-1.0, 0.0, 2.0]);
        /// assert_eq!(format!("{:.3}", x.sigmoid().eval().unwrap()), "[0.269, 0.500, 0.881]");
        /// ```
        pub fn sigmoid(self) -> Self where E: Float { shape: |_, x| Ok(*x); }

        /// `x / 2 * (1 + erf(x / sqrt(2)))`.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![-1.0, 0.0, 2.0]);
        /// assert_eq!(format!("{:.3}", x.gelu().eval().unwrap()), "[-0.159, 0.000, 1.954]");
        /// ```
        pub fn gelu(self) -> Self where E: Float { shape: |_, x| Ok(*x); }

        /// The approximation of [`gelu`](Self::gelu) by `tanh` that GPT-2 uses.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![-1.0, 0.0, 2.0]);
        /// assert_eq!(format!("{:.3}", x.gelu_tanh().eval().unwrap()), "[-0.159, 0.000, 1.955]");
        /// ```
        pub fn gelu_tanh(self) -> Self where E: Float { shape: |_, x| Ok(*x); }

        /// `x * sigmoid(x)`, also known as swish.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![-1.0, 0.0, 2.0]);
        /// assert_eq!(format!("{:.3}", x.silu().eval().unwrap()), "[-0.269, 0.000, 1.762]");
        /// ```
        pub fn silu(self) -> Self where E: Float { shape: |_, x| Ok(*x); }

        /// `log(1 + exp(x))`, without overflow.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![-1.0, 0.0, 1000.0]);
        /// assert_eq!(format!("{:.3}", x.softplus().eval().unwrap()), "[0.313, 0.693, 1000.000]");
        /// ```
        pub fn softplus(self) -> Self where E: Float { shape: |_, x| Ok(*x); }

        /// `x * tanh(softplus(x))`.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![-1.0, 0.0, 2.0]);
        /// assert_eq!(format!("{:.3}", x.mish().eval().unwrap()), "[-0.303, 0.000, 1.944]");
        /// ```
        pub fn mish(self) -> Self where E: Float { shape: |_, x| Ok(*x); }

        /// `x / 6 + 1 / 2`, limited to `0..=1`.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![-4.0, 1.5, 4.0]);
        /// assert_eq!(x.hard_sigmoid().eval().unwrap(), array![0.0, 0.75, 1.0].into_dyn());
        /// ```
        pub fn hard_sigmoid(self) -> Self where E: Float { shape: |_, x| Ok(*x); }

        /// `x * hard_sigmoid(x)`.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![-1.5, 1.5, 4.0]);
        /// assert_eq!(x.hard_swish().eval().unwrap(), array![-0.375, 1.125, 4.0].into_dyn());
        /// ```
        pub fn hard_swish(self) -> Self where E: Float { shape: |_, x| Ok(*x); }

        /// `x` above zero, and `slope * x` elsewhere.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![-1.0, 0.0, 2.0]);
        /// assert_eq!(x.leaky_relu(0.1).eval().unwrap(), array![-0.1, 0.0, 2.0].into_dyn());
        /// ```
        pub fn leaky_relu(self, slope: impl IntoScalar<'g>) -> Self where E: Float {
            build: |x| x.leaky_relu(slope.to_tensor(x.builder(), E::DTYPE));
            replay: |replay, call| replay.elementwise(call.operands);
        }

        /// `x` above zero, and `alpha * (exp(x) - 1)` elsewhere.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![-1.0, 0.0, 2.0]);
        /// assert_eq!(format!("{:.3}", x.elu(1.0).eval().unwrap()), "[-0.632, 0.000, 2.000]");
        /// ```
        pub fn elu(self, alpha: impl IntoScalar<'g>) -> Self where E: Float {
            build: |x| x.elu(alpha.to_tensor(x.builder(), E::DTYPE));
            replay: |replay, call| replay.elementwise(call.operands);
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
        pub fn softmax(self, axis: impl IntoAxis<'g>) -> Self where E: Float {
            shape: |_, x| rules::along(x, axis);
            typed: [const AXIS: i64](self, _axis: At<AXIS>) -> Shaped<'g, E, S>
                where [S: HasAxis<AXIS>] => (AXIS);
        }

        /// `log(softmax(x))` along an axis, without underflow.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![0.0, 0.0, -1000.0]);
        /// assert_eq!(format!("{:.3}", x.log_softmax(-1).eval().unwrap()), "[-0.693, -0.693, -1000.693]");
        /// ```
        pub fn log_softmax(self, axis: impl IntoAxis<'g>) -> Self where E: Float {
            shape: |_, x| rules::along(x, axis);
            typed: [const AXIS: i64](self, _axis: At<AXIS>) -> Shaped<'g, E, S>
                where [S: HasAxis<AXIS>] => (AXIS);
        }
    }
}
