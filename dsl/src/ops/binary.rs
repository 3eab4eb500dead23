//! Named operators on several operands, which broadcast.

use crate::{Bound, Numeric, Operand, Tensor, operand::Given};
use tilewright_ir::{Element, Value};

impl<'g, E: Element> Tensor<'g, E> {
    /// Each element to a power. For integers, a negative power gives 0 unless the base is 1 or -1.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![1, 2, 3]);
    /// assert_eq!(x.pow(3).eval().unwrap(), array![1, 8, 27].into_dyn());
    /// ```
    #[track_caller]
    pub fn pow(self, exponent: impl Operand<'g, E>) -> Self
    where
        E: Numeric,
    {
        self.binary("pow", exponent, Value::pow)
    }

    /// The larger of each pair, and NaN if either is NaN.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![1, 5]);
    /// assert_eq!(x.maximum(3).eval().unwrap(), array![3, 5].into_dyn());
    /// ```
    #[track_caller]
    pub fn maximum(self, other: impl Operand<'g, E>) -> Self
    where
        E: Numeric,
    {
        self.binary("maximum", other, Value::maximum)
    }

    /// The smaller of each pair, and NaN if either is NaN.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![1, 5]);
    /// assert_eq!(x.minimum(3).eval().unwrap(), array![1, 3].into_dyn());
    /// ```
    #[track_caller]
    pub fn minimum(self, other: impl Operand<'g, E>) -> Self
    where
        E: Numeric,
    {
        self.binary("minimum", other, Value::minimum)
    }

    /// Whether `self == other`, for each element. `graph!` also takes the operator itself.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![1, 2, 3]);
    /// assert_eq!(x.eq(2).eval().unwrap(), array![false, true, false].into_dyn());
    /// ```
    #[track_caller]
    pub fn eq(self, other: impl Operand<'g, E>) -> Tensor<'g, bool> {
        self.binary("eq", other, Value::eq)
    }

    /// Whether `self != other`, for each element. `graph!` also takes the operator itself.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![1, 2, 3]);
    /// assert_eq!(x.ne(2).eval().unwrap(), array![true, false, true].into_dyn());
    /// ```
    #[track_caller]
    pub fn ne(self, other: impl Operand<'g, E>) -> Tensor<'g, bool> {
        self.binary("ne", other, Value::ne)
    }

    /// Whether `self < other`, for each element. `graph!` also takes the operator itself.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![1, 2, 3]);
    /// assert_eq!(x.lt(2).eval().unwrap(), array![true, false, false].into_dyn());
    /// ```
    #[track_caller]
    pub fn lt(self, other: impl Operand<'g, E>) -> Tensor<'g, bool> {
        self.binary("lt", other, Value::lt)
    }

    /// Whether `self <= other`, for each element. `graph!` also takes the operator itself.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![1, 2, 3]);
    /// assert_eq!(x.le(2).eval().unwrap(), array![true, true, false].into_dyn());
    /// ```
    #[track_caller]
    pub fn le(self, other: impl Operand<'g, E>) -> Tensor<'g, bool> {
        self.binary("le", other, Value::le)
    }

    /// Whether `self > other`, for each element. `graph!` also takes the operator itself.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![1, 2, 3]);
    /// assert_eq!(x.gt(2).eval().unwrap(), array![false, false, true].into_dyn());
    /// ```
    #[track_caller]
    pub fn gt(self, other: impl Operand<'g, E>) -> Tensor<'g, bool> {
        self.binary("gt", other, Value::gt)
    }

    /// Whether `self >= other`, for each element. `graph!` also takes the operator itself.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![1, 2, 3]);
    /// assert_eq!(x.ge(2).eval().unwrap(), array![false, true, true].into_dyn());
    /// ```
    #[track_caller]
    pub fn ge(self, other: impl Operand<'g, E>) -> Tensor<'g, bool> {
        self.binary("ge", other, Value::ge)
    }

    /// Limits each element to bounds that are known when the graph is built: numbers, constants, or
    /// what folds to one. Either may be `None`. Where they cross, `max` wins.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![-2.0, 3.0, 9.0]);
    /// assert_eq!(x.clip(0.0, 6.0).eval().unwrap(), array![0.0, 3.0, 6.0].into_dyn());
    /// assert_eq!(x.clip(None, 6.0).eval().unwrap(), array![-2.0, 3.0, 6.0].into_dyn());
    /// ```
    #[track_caller]
    pub fn clip(self, min: impl Bound<'g, E>, max: impl Bound<'g, E>) -> Self
    where
        E: Numeric,
    {
        self.limit("clip", [min.into_bound(), max.into_bound()], Value::clip)
    }

    /// As [`clip`](Self::clip), with bounds that may be run-time tensors.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![1, 5, 9]);
    /// let lowest = g.constant(&array![4, 0, 0]);
    /// assert_eq!(x.clamp(lowest, 7).eval().unwrap(), array![4, 5, 7].into_dyn());
    /// ```
    #[track_caller]
    pub fn clamp(self, min: impl Bound<'g, E>, max: impl Bound<'g, E>) -> Self
    where
        E: Numeric,
    {
        self.limit("clamp", [min.into_bound(), max.into_bound()], Value::clamp)
    }

    #[track_caller]
    fn limit(
        self,
        name: &'static str,
        bounds: [Option<Given<'g>>; 2],
        build: fn(Value<'g>, Option<Value<'g>>, Option<Value<'g>>) -> Value<'g>,
    ) -> Self {
        self.operator(name, &Given::tensors(bounds.into_iter().flatten()), |x| {
            let [min, max] = bounds.map(|bound| Some(bound?.to_tensor(x.builder(), E::DTYPE)));
            Ok(build(x, min, max))
        })
    }

    #[track_caller]
    pub(super) fn binary<R>(
        self,
        name: &'static str,
        other: impl Operand<'g, E>,
        build: impl FnOnce(Value<'g>, Value<'g>) -> Value<'g>,
    ) -> Tensor<'g, R> {
        let operands = [self.into_given(), other.into_given()];
        Tensor::new(Given::combine::<E, _>(self.value.builder(), name, operands, |[a, b]| {
            build(a, b)
        }))
    }
}

impl<'g> Tensor<'g, bool> {
    /// `if_true` where this tensor is true, and `if_false` elsewhere. All three broadcast.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![1, 5, 9]);
    /// assert_eq!(x.gt(4).select(x, -1).eval().unwrap(), array![-1, 5, 9].into_dyn());
    /// ```
    #[track_caller]
    pub fn select<E: Element>(
        self,
        if_true: impl Operand<'g, E>,
        if_false: impl Operand<'g, E>,
    ) -> Tensor<'g, E> {
        let operands = [self.into_given(), if_true.into_given(), if_false.into_given()];
        Tensor::new(Given::combine::<E, _>(
            self.value.builder(),
            "select",
            operands,
            |[c, a, b]| c.select(a, b),
        ))
    }
}
