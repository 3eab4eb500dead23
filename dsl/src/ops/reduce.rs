//! Operators that combine or order the elements along axes.

use crate::{Float, IntoAxes, IntoAxis, IntoDim, Numeric, Tensor};
use tilewright_ir::{Element, Value, primitive::Extreme};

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
    #[track_caller]
    pub fn sum(self, axes: impl IntoAxes<'g>) -> Self
    where
        E: Numeric,
    {
        self.reduce("sum", axes, |x, axes| x.sum(axes, false))
    }

    /// As [`sum`](Self::sum), but the axes stay, with length 1.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![[1, 2, 3], [4, 5, 6]]);
    /// assert_eq!(x.sum_keepdims(-1).eval().unwrap(), array![[6], [15]].into_dyn());
    /// ```
    #[track_caller]
    pub fn sum_keepdims(self, axes: impl IntoAxes<'g>) -> Self
    where
        E: Numeric,
    {
        self.reduce("sum_keepdims", axes, |x, axes| x.sum(axes, true))
    }

    /// The product along one axis, a list of axes, or `..` for all. The axes go.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![[1, 2, 3], [4, 5, 6]]);
    /// assert_eq!(x.prod(-1).eval().unwrap(), array![6, 120].into_dyn());
    /// ```
    #[track_caller]
    pub fn prod(self, axes: impl IntoAxes<'g>) -> Self
    where
        E: Numeric,
    {
        self.reduce("prod", axes, |x, axes| x.prod(axes, false))
    }

    /// As [`prod`](Self::prod), but the axes stay, with length 1.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![[1, 2, 3], [4, 5, 6]]);
    /// assert_eq!(x.prod_keepdims(-1).eval().unwrap(), array![[6], [120]].into_dyn());
    /// ```
    #[track_caller]
    pub fn prod_keepdims(self, axes: impl IntoAxes<'g>) -> Self
    where
        E: Numeric,
    {
        self.reduce("prod_keepdims", axes, |x, axes| x.prod(axes, true))
    }

    /// The mean along one axis, a list of axes, or `..` for all. The axes go.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![[1.0, 3.0], [2.0, 8.0]]);
    /// assert_eq!(x.mean(-1).eval().unwrap(), array![2.0, 5.0].into_dyn());
    /// ```
    #[track_caller]
    pub fn mean(self, axes: impl IntoAxes<'g>) -> Self
    where
        E: Float,
    {
        self.reduce("mean", axes, |x, axes| x.mean(axes, false))
    }

    /// As [`mean`](Self::mean), but the axes stay, with length 1.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![[1.0, 3.0], [2.0, 8.0]]);
    /// assert_eq!(x.mean_keepdims(-1).eval().unwrap(), array![[2.0], [5.0]].into_dyn());
    /// ```
    #[track_caller]
    pub fn mean_keepdims(self, axes: impl IntoAxes<'g>) -> Self
    where
        E: Float,
    {
        self.reduce("mean_keepdims", axes, |x, axes| x.mean(axes, true))
    }

    /// The variance, without Bessel's correction, along one axis, a list of axes, or `..` for all. The axes go.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![[1.0, 3.0], [2.0, 8.0]]);
    /// assert_eq!(x.var(-1).eval().unwrap(), array![1.0, 9.0].into_dyn());
    /// ```
    #[track_caller]
    pub fn var(self, axes: impl IntoAxes<'g>) -> Self
    where
        E: Float,
    {
        self.reduce("var", axes, |x, axes| x.var(axes, false))
    }

    /// As [`var`](Self::var), but the axes stay, with length 1.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![[1.0, 3.0], [2.0, 8.0]]);
    /// assert_eq!(x.var_keepdims(-1).eval().unwrap(), array![[1.0], [9.0]].into_dyn());
    /// ```
    #[track_caller]
    pub fn var_keepdims(self, axes: impl IntoAxes<'g>) -> Self
    where
        E: Float,
    {
        self.reduce("var_keepdims", axes, |x, axes| x.var(axes, true))
    }

    /// The largest element along one axis, a list of axes, or `..` for all. The axes go.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![[1, 2, 3], [4, 5, 6]]);
    /// assert_eq!(x.max(-1).eval().unwrap(), array![3, 6].into_dyn());
    /// ```
    #[track_caller]
    pub fn max(self, axes: impl IntoAxes<'g>) -> Self
    where
        E: Numeric,
    {
        self.reduce("max", axes, |x, axes| x.max(axes, false))
    }

    /// As [`max`](Self::max), but the axes stay, with length 1.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![[1, 2, 3], [4, 5, 6]]);
    /// assert_eq!(x.max_keepdims(-1).eval().unwrap(), array![[3], [6]].into_dyn());
    /// ```
    #[track_caller]
    pub fn max_keepdims(self, axes: impl IntoAxes<'g>) -> Self
    where
        E: Numeric,
    {
        self.reduce("max_keepdims", axes, |x, axes| x.max(axes, true))
    }

    /// The smallest element along one axis, a list of axes, or `..` for all. The axes go.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![[1, 2, 3], [4, 5, 6]]);
    /// assert_eq!(x.min(-1).eval().unwrap(), array![1, 4].into_dyn());
    /// ```
    #[track_caller]
    pub fn min(self, axes: impl IntoAxes<'g>) -> Self
    where
        E: Numeric,
    {
        self.reduce("min", axes, |x, axes| x.min(axes, false))
    }

    /// As [`min`](Self::min), but the axes stay, with length 1.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![[1, 2, 3], [4, 5, 6]]);
    /// assert_eq!(x.min_keepdims(-1).eval().unwrap(), array![[1], [4]].into_dyn());
    /// ```
    #[track_caller]
    pub fn min_keepdims(self, axes: impl IntoAxes<'g>) -> Self
    where
        E: Numeric,
    {
        self.reduce("min_keepdims", axes, |x, axes| x.min(axes, true))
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
    #[track_caller]
    pub fn log_sum_exp(self, axes: impl IntoAxes<'g>) -> Self
    where
        E: Float,
    {
        self.reduce("log_sum_exp", axes, |x, axes| x.log_sum_exp(axes, false))
    }

    /// As [`log_sum_exp`](Self::log_sum_exp), but the axes stay, with length 1.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![[1000.0, 1000.0]]);
    /// assert_eq!(format!("{:.3}", x.log_sum_exp_keepdims(-1).eval().unwrap()), "[[1000.693]]");
    /// ```
    #[track_caller]
    pub fn log_sum_exp_keepdims(self, axes: impl IntoAxes<'g>) -> Self
    where
        E: Float,
    {
        self.reduce("log_sum_exp_keepdims", axes, |x, axes| x.log_sum_exp(axes, true))
    }

    /// The position of the first largest element along an axis, which goes.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![[1, 9, 9], [7, 5, 5]]);
    /// assert_eq!(x.argmax(-1).eval().unwrap(), array![1, 0].into_dyn());
    /// ```
    #[track_caller]
    pub fn argmax(self, axis: impl IntoAxis<'g>) -> Tensor<'g, i64> {
        self.operator("argmax", &[], |x| Ok(x.argmax(axis.into_axis()?, false)))
    }

    /// As [`argmax`](Self::argmax), but the axis stays, with length 1.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![[1, 9, 9], [7, 5, 5]]);
    /// assert_eq!(x.argmax_keepdims(-1).eval().unwrap(), array![[1], [0]].into_dyn());
    /// ```
    #[track_caller]
    pub fn argmax_keepdims(self, axis: impl IntoAxis<'g>) -> Tensor<'g, i64> {
        self.operator("argmax_keepdims", &[], |x| Ok(x.argmax(axis.into_axis()?, true)))
    }

    /// The position of the first smallest element along an axis, which goes.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![[1, 9, 9], [7, 5, 5]]);
    /// assert_eq!(x.argmin(-1).eval().unwrap(), array![0, 1].into_dyn());
    /// ```
    #[track_caller]
    pub fn argmin(self, axis: impl IntoAxis<'g>) -> Tensor<'g, i64> {
        self.operator("argmin", &[], |x| Ok(x.argmin(axis.into_axis()?, false)))
    }

    /// As [`argmin`](Self::argmin), but the axis stays, with length 1.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![[1, 9, 9], [7, 5, 5]]);
    /// assert_eq!(x.argmin_keepdims(-1).eval().unwrap(), array![[0], [1]].into_dyn());
    /// ```
    #[track_caller]
    pub fn argmin_keepdims(self, axis: impl IntoAxis<'g>) -> Tensor<'g, i64> {
        self.operator("argmin_keepdims", &[], |x| Ok(x.argmin(axis.into_axis()?, true)))
    }

    /// The positions that sort an axis stably, smallest first. NaN is the largest.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![30, 10, 20, 10]);
    /// assert_eq!(x.argsort(0).eval().unwrap(), array![1, 3, 2, 0].into_dyn());
    /// ```
    #[track_caller]
    pub fn argsort(self, axis: impl IntoAxis<'g>) -> Tensor<'g, i64> {
        self.operator("argsort", &[], |x| Ok(x.argsort(axis.into_axis()?, Extreme::Min)))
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
    #[track_caller]
    pub fn top_k(
        self,
        count: impl IntoDim<'g>,
        axis: impl IntoAxis<'g>,
    ) -> (Self, Tensor<'g, i64>) {
        let (values, positions) = match axis.into_axis() {
            Ok(axis) => self.value.top_k(count.into_dim(), axis, Extreme::Max),
            Err(failure) => [self.value.operator("top_k", &[], || Err(failure)); 2].into(),
        };
        (Self::new(values), Tensor::new(positions))
    }

    /// The running sum along an axis, each element's own value included.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![1, 2, 3]);
    /// assert_eq!(x.cumsum(0).eval().unwrap(), array![1, 3, 6].into_dyn());
    /// ```
    #[track_caller]
    pub fn cumsum(self, axis: impl IntoAxis<'g>) -> Self
    where
        E: Numeric,
    {
        self.operator("cumsum", &[], |x| Ok(x.cumsum(axis.into_axis()?)))
    }

    #[track_caller]
    fn reduce(
        self,
        name: &'static str,
        axes: impl IntoAxes<'g>,
        reduce: fn(Value<'g>, &[i64]) -> Value<'g>,
    ) -> Self {
        self.operator(name, &[], |x| Ok(reduce(x, &axes.into_axes(x.rank())?)))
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
    #[track_caller]
    pub fn any(self, axes: impl IntoAxes<'g>) -> Self {
        self.reduce("any", axes, |x, axes| x.any(axes, false))
    }

    /// As [`any`](Self::any), but the axes stay, with length 1.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![[true, false], [false, false]]);
    /// assert_eq!(x.any_keepdims(-1).eval().unwrap(), array![[true], [false]].into_dyn());
    /// ```
    #[track_caller]
    pub fn any_keepdims(self, axes: impl IntoAxes<'g>) -> Self {
        self.reduce("any_keepdims", axes, |x, axes| x.any(axes, true))
    }

    /// Whether every element is true along one axis, a list of axes, or `..` for all. The axes go.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![[true, false], [true, true]]);
    /// assert_eq!(x.all(-1).eval().unwrap(), array![false, true].into_dyn());
    /// ```
    #[track_caller]
    pub fn all(self, axes: impl IntoAxes<'g>) -> Self {
        self.reduce("all", axes, |x, axes| x.all(axes, false))
    }

    /// As [`all`](Self::all), but the axes stay, with length 1.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![[true, false], [true, true]]);
    /// assert_eq!(x.all_keepdims(-1).eval().unwrap(), array![[false], [true]].into_dyn());
    /// ```
    #[track_caller]
    pub fn all_keepdims(self, axes: impl IntoAxes<'g>) -> Self {
        self.reduce("all_keepdims", axes, |x, axes| x.all(axes, true))
    }
}
