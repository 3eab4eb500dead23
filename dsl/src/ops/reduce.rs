//! Operators that combine or order the elements along axes.

use crate::{
    Float, IntoAxes, IntoAxis, IntoDim, Numeric, Tensor,
    replay::{MethodCall, Replay, Step, Value, int, rule},
    typed::{
        axes::{At, AxesOf, HasAxis},
        check::Check,
        convert::Shaped,
        shape::Shape,
        size::{One, Size},
    },
};
use tilewright_ir::{
    DType, Element, attempt,
    primitive::{Extreme, Primitive},
    rules,
};

operators! {
    impl<'g, E: Element> Tensor<'g, E> {
        /// The sum along one axis, a list of axes, or `..` for all. The axes go.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1, 2, 3], [4, 5, 6]]);
        /// assert_eq!(x.sum(-1).eval().unwrap(), array![6, 15].into_dyn());
        /// assert_eq!(x.sum(..).eval().unwrap()[[]], 21);
        /// ```
        pub fn sum(self, axes: impl IntoAxes<'g>) -> Self where E: Numeric {
            build: |x| x.sum(axes, false);
            shape: |_, x| rules::reduce(x, axes, false);
            typed: [A: AxesOf<S>](self, _axes: A) -> Shaped<'g, E, A::Dropped> => (A::AXES);
        }

        /// As [`sum`](Self::sum), but the axes stay, with length 1.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1, 2, 3], [4, 5, 6]]);
        /// assert_eq!(x.sum_keepdims(-1).eval().unwrap(), array![[6], [15]].into_dyn());
        /// ```
        pub fn sum_keepdims(self, axes: impl IntoAxes<'g>) -> Self where E: Numeric {
            build: |x| x.sum(axes, true);
            shape: |_, x| rules::reduce(x, axes, true);
            typed: [A: AxesOf<S>](self, _axes: A) -> Shaped<'g, E, A::Kept> => (A::AXES);
        }

        /// The product along one axis, a list of axes, or `..` for all. The axes go.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1, 2, 3], [4, 5, 6]]);
        /// assert_eq!(x.prod(-1).eval().unwrap(), array![6, 120].into_dyn());
        /// ```
        pub fn prod(self, axes: impl IntoAxes<'g>) -> Self where E: Numeric {
            build: |x| x.prod(axes, false);
            shape: |_, x| rules::reduce(x, axes, false);
            typed: [A: AxesOf<S>](self, _axes: A) -> Shaped<'g, E, A::Dropped> => (A::AXES);
        }

        /// As [`prod`](Self::prod), but the axes stay, with length 1.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1, 2, 3], [4, 5, 6]]);
        /// assert_eq!(x.prod_keepdims(-1).eval().unwrap(), array![[6], [120]].into_dyn());
        /// ```
        pub fn prod_keepdims(self, axes: impl IntoAxes<'g>) -> Self where E: Numeric {
            build: |x| x.prod(axes, true);
            shape: |_, x| rules::reduce(x, axes, true);
            typed: [A: AxesOf<S>](self, _axes: A) -> Shaped<'g, E, A::Kept> => (A::AXES);
        }

        /// The mean along one axis, a list of axes, or `..` for all. The axes go.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1.0, 3.0], [2.0, 8.0]]);
        /// assert_eq!(x.mean(-1).eval().unwrap(), array![2.0, 5.0].into_dyn());
        /// ```
        pub fn mean(self, axes: impl IntoAxes<'g>) -> Self where E: Float {
            build: |x| x.mean(axes, false);
            shape: |_, x| rules::reduce(x, axes, false);
            typed: [A: AxesOf<S>](self, _axes: A) -> Shaped<'g, E, A::Dropped> => (A::AXES);
        }

        /// As [`mean`](Self::mean), but the axes stay, with length 1.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1.0, 3.0], [2.0, 8.0]]);
        /// assert_eq!(x.mean_keepdims(-1).eval().unwrap(), array![[2.0], [5.0]].into_dyn());
        /// ```
        pub fn mean_keepdims(self, axes: impl IntoAxes<'g>) -> Self where E: Float {
            build: |x| x.mean(axes, true);
            shape: |_, x| rules::reduce(x, axes, true);
            typed: [A: AxesOf<S>](self, _axes: A) -> Shaped<'g, E, A::Kept> => (A::AXES);
        }

        /// The variance, without Bessel's correction, along one axis, a list of axes, or `..` for all. The axes go.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1.0, 3.0], [2.0, 8.0]]);
        /// assert_eq!(x.var(-1).eval().unwrap(), array![1.0, 9.0].into_dyn());
        /// ```
        pub fn var(self, axes: impl IntoAxes<'g>) -> Self where E: Float {
            build: |x| x.var(axes, false);
            shape: |_, x| rules::reduce(x, axes, false);
            typed: [A: AxesOf<S>](self, _axes: A) -> Shaped<'g, E, A::Dropped> => (A::AXES);
        }

        /// As [`var`](Self::var), but the axes stay, with length 1.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1.0, 3.0], [2.0, 8.0]]);
        /// assert_eq!(x.var_keepdims(-1).eval().unwrap(), array![[1.0], [9.0]].into_dyn());
        /// ```
        pub fn var_keepdims(self, axes: impl IntoAxes<'g>) -> Self where E: Float {
            build: |x| x.var(axes, true);
            shape: |_, x| rules::reduce(x, axes, true);
            typed: [A: AxesOf<S>](self, _axes: A) -> Shaped<'g, E, A::Kept> => (A::AXES);
        }

        /// The largest element along one axis, a list of axes, or `..` for all. The axes go.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1, 2, 3], [4, 5, 6]]);
        /// assert_eq!(x.max(-1).eval().unwrap(), array![3, 6].into_dyn());
        /// ```
        pub fn max(self, axes: impl IntoAxes<'g>) -> Self where E: Numeric {
            build: |x| x.max(axes, false);
            shape: |_, x| rules::reduce(x, axes, false);
            typed: [A: AxesOf<S>](self, _axes: A) -> Shaped<'g, E, A::Dropped> => (A::AXES);
        }

        /// As [`max`](Self::max), but the axes stay, with length 1.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1, 2, 3], [4, 5, 6]]);
        /// assert_eq!(x.max_keepdims(-1).eval().unwrap(), array![[3], [6]].into_dyn());
        /// ```
        pub fn max_keepdims(self, axes: impl IntoAxes<'g>) -> Self where E: Numeric {
            build: |x| x.max(axes, true);
            shape: |_, x| rules::reduce(x, axes, true);
            typed: [A: AxesOf<S>](self, _axes: A) -> Shaped<'g, E, A::Kept> => (A::AXES);
        }

        /// The smallest element along one axis, a list of axes, or `..` for all. The axes go.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1, 2, 3], [4, 5, 6]]);
        /// assert_eq!(x.min(-1).eval().unwrap(), array![1, 4].into_dyn());
        /// ```
        pub fn min(self, axes: impl IntoAxes<'g>) -> Self where E: Numeric {
            build: |x| x.min(axes, false);
            shape: |_, x| rules::reduce(x, axes, false);
            typed: [A: AxesOf<S>](self, _axes: A) -> Shaped<'g, E, A::Dropped> => (A::AXES);
        }

        /// As [`min`](Self::min), but the axes stay, with length 1.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1, 2, 3], [4, 5, 6]]);
        /// assert_eq!(x.min_keepdims(-1).eval().unwrap(), array![[1], [4]].into_dyn());
        /// ```
        pub fn min_keepdims(self, axes: impl IntoAxes<'g>) -> Self where E: Numeric {
            build: |x| x.min(axes, true);
            shape: |_, x| rules::reduce(x, axes, true);
            typed: [A: AxesOf<S>](self, _axes: A) -> Shaped<'g, E, A::Kept> => (A::AXES);
        }

        /// `log(sum(exp(x)))`, without overflow, along one axis, a list of axes, or `..` for all. The
        /// axes go.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1000.0, 1000.0]]);
        /// assert_eq!(format!("{:.3}", x.log_sum_exp(-1).eval().unwrap()), "[1000.693]");
        /// ```
        pub fn log_sum_exp(self, axes: impl IntoAxes<'g>) -> Self where E: Float {
            build: |x| x.log_sum_exp(axes, false);
            shape: |_, x| rules::reduce(x, axes, false);
            typed: [A: AxesOf<S>](self, _axes: A) -> Shaped<'g, E, A::Dropped> => (A::AXES);
        }

        /// As [`log_sum_exp`](Self::log_sum_exp), but the axes stay, with length 1.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1000.0, 1000.0]]);
        /// assert_eq!(format!("{:.3}", x.log_sum_exp_keepdims(-1).eval().unwrap()), "[[1000.693]]");
        /// ```
        pub fn log_sum_exp_keepdims(self, axes: impl IntoAxes<'g>) -> Self where E: Float {
            build: |x| x.log_sum_exp(axes, true);
            shape: |_, x| rules::reduce(x, axes, true);
            typed: [A: AxesOf<S>](self, _axes: A) -> Shaped<'g, E, A::Kept> => (A::AXES);
        }

        /// The position of the first largest element along an axis, which goes.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1, 9, 9], [7, 5, 5]]);
        /// assert_eq!(x.argmax(-1).eval().unwrap(), array![1, 0].into_dyn());
        /// ```
        pub fn argmax(self, axis: impl IntoAxis<'g>) -> Tensor<'g, i64> {
            build: |x| x.argmax(axis, false);
            shape: |judge, x| rules::arg_reduce(judge, x, axis, false);
            typed: [const AXIS: i64](self, _axis: At<AXIS>) -> Shaped<'g, i64, S::Without>
                where [S: HasAxis<AXIS>] => (AXIS);
        }

        /// As [`argmax`](Self::argmax), but the axis stays, with length 1.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1, 9, 9], [7, 5, 5]]);
        /// assert_eq!(x.argmax_keepdims(-1).eval().unwrap(), array![[1], [0]].into_dyn());
        /// ```
        pub fn argmax_keepdims(self, axis: impl IntoAxis<'g>) -> Tensor<'g, i64> {
            build: |x| x.argmax(axis, true);
            shape: |judge, x| rules::arg_reduce(judge, x, axis, true);
            typed: [const AXIS: i64](self, _axis: At<AXIS>) -> Shaped<'g, i64, S::With<One>>
                where [S: HasAxis<AXIS>] => (AXIS);
        }

        /// The position of the first smallest element along an axis, which goes.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1, 9, 9], [7, 5, 5]]);
        /// assert_eq!(x.argmin(-1).eval().unwrap(), array![0, 1].into_dyn());
        /// ```
        pub fn argmin(self, axis: impl IntoAxis<'g>) -> Tensor<'g, i64> {
            build: |x| x.argmin(axis, false);
            shape: |judge, x| rules::arg_reduce(judge, x, axis, false);
            typed: [const AXIS: i64](self, _axis: At<AXIS>) -> Shaped<'g, i64, S::Without>
                where [S: HasAxis<AXIS>] => (AXIS);
        }

        /// As [`argmin`](Self::argmin), but the axis stays, with length 1.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1, 9, 9], [7, 5, 5]]);
        /// assert_eq!(x.argmin_keepdims(-1).eval().unwrap(), array![[0], [1]].into_dyn());
        /// ```
        pub fn argmin_keepdims(self, axis: impl IntoAxis<'g>) -> Tensor<'g, i64> {
            build: |x| x.argmin(axis, true);
            shape: |judge, x| rules::arg_reduce(judge, x, axis, true);
            typed: [const AXIS: i64](self, _axis: At<AXIS>) -> Shaped<'g, i64, S::With<One>>
                where [S: HasAxis<AXIS>] => (AXIS);
        }

        /// The positions that sort an axis stably, smallest first. NaN is the largest.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![30, 10, 20, 10]);
        /// assert_eq!(x.argsort(0).eval().unwrap(), array![1, 3, 2, 0].into_dyn());
        /// ```
        pub fn argsort(self, axis: impl IntoAxis<'g>) -> Tensor<'g, i64> {
            build: |x| x.argsort(axis, Extreme::Min);
            shape: |_, x| rules::along(x, axis);
            typed: [const AXIS: i64](self, _axis: At<AXIS>) -> Shaped<'g, i64, S>
                where [S: HasAxis<AXIS>] => (AXIS);
        }

        /// The `count` largest elements along an axis, largest first, and their positions. Of equal
        /// elements the earlier comes first, and NaN is the largest.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let (values, positions) = g.constant(&array![20, 10, 40, 30]).top_k(2, 0);
        /// assert_eq!(values.eval().unwrap(), array![40, 30].into_dyn());
        /// assert_eq!(positions.eval().unwrap(), array![2, 3].into_dyn());
        /// ```
        pub fn top_k(
            self, count: impl IntoDim<'g>, axis: impl IntoAxis<'g>,
        ) -> (Self, Tensor<'g, i64>) {
            method: {
                let (values, positions) = match axis.into_axis() {
                    Ok(axis) => self.value.top_k(count.into_dim(), axis, Extreme::Max),
                    Err(failure) => [self.value.operator(NAME, &[], || Err(failure)); 2].into(),
                };
                (Self::new(values), Tensor::new(positions))
            }
            replay: |replay, call| {
                let (count, axis) = (&count.as_poly(), attempt!(int(axis)));
                let kept = rule!(rules::top_k(&mut replay.judge, call.shape, count, axis));
                let positions = Value::tensor(DType::I64, kept);
                Ok(replay.tuple(&[Value::Tensor(call.element, kept), positions]))
            };
            /// `cargo build` checks that the axis has `K` elements.
            typed: [K: Size, T, const AXIS: i64](self, _count: K, _axis: At<AXIS>)
                -> (Shaped<'g, E, T>, Shaped<'g, i64, T>) where [S: HasAxis<AXIS, With<K> = T>]
            => {
                const { check_top_k::<E, S, K>(AXIS) };
                let (values, positions) = self.into_dyn().top_k(self.builder().size::<K>(), AXIS);
                (values.assume(), positions.assume())
            }
        }

        /// The running sum along an axis, each element's own value included.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![1, 2, 3]);
        /// assert_eq!(x.cumsum(0).eval().unwrap(), array![1, 3, 6].into_dyn());
        /// ```
        pub fn cumsum(self, axis: impl IntoAxis<'g>) -> Self where E: Numeric {
            build: |x| x.builder().primitive(Primitive::CumSum(x.axis(axis)?), &[x])?;
            shape: |_, x| rules::along(x, axis);
            typed: [const AXIS: i64](self, _axis: At<AXIS>) -> Shaped<'g, E, S>
                where [S: HasAxis<AXIS>] => (AXIS);
        }
    }

    impl<'g> Tensor<'g, bool> {
        /// Whether any element is true along one axis, a list of axes, or `..` for all. The axes go.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[true, false], [false, false]]);
        /// assert_eq!(x.any(-1).eval().unwrap(), array![true, false].into_dyn());
        /// ```
        pub fn any(self, axes: impl IntoAxes<'g>) -> Self {
            build: |x| x.any(axes, false);
            shape: |_, x| rules::reduce(x, axes, false);
            typed: [A: AxesOf<S>](self, _axes: A) -> Shaped<'g, bool, A::Dropped> => (A::AXES);
        }

        /// As [`any`](Self::any), but the axes stay, with length 1.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[true, false], [false, false]]);
        /// assert_eq!(x.any_keepdims(-1).eval().unwrap(), array![[true], [false]].into_dyn());
        /// ```
        pub fn any_keepdims(self, axes: impl IntoAxes<'g>) -> Self {
            build: |x| x.any(axes, true);
            shape: |_, x| rules::reduce(x, axes, true);
            typed: [A: AxesOf<S>](self, _axes: A) -> Shaped<'g, bool, A::Kept> => (A::AXES);
        }

        /// Whether every element is true along one axis, a list of axes, or `..` for all. The axes go.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[true, false], [true, true]]);
        /// assert_eq!(x.all(-1).eval().unwrap(), array![false, true].into_dyn());
        /// ```
        pub fn all(self, axes: impl IntoAxes<'g>) -> Self {
            build: |x| x.all(axes, false);
            shape: |_, x| rules::reduce(x, axes, false);
            typed: [A: AxesOf<S>](self, _axes: A) -> Shaped<'g, bool, A::Dropped> => (A::AXES);
        }

        /// As [`all`](Self::all), but the axes stay, with length 1.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[true, false], [true, true]]);
        /// assert_eq!(x.all_keepdims(-1).eval().unwrap(), array![[false], [true]].into_dyn());
        /// ```
        pub fn all_keepdims(self, axes: impl IntoAxes<'g>) -> Self {
            build: |x| x.all(axes, true);
            shape: |_, x| rules::reduce(x, axes, true);
            typed: [A: AxesOf<S>](self, _axes: A) -> Shaped<'g, bool, A::Kept> => (A::AXES);
        }
    }
}

#[track_caller]
const fn check_top_k<E: Element, S: Shape, K: Size>(axis: i64) {
    let (mut check, x) = Check::of::<E, S>("top_k");
    let count = check.size(&K::FORMULA);
    let ruling = rules::top_k(&mut check.judge, &x, &count, axis);
    check.pass(ruling);
}
