//! Named operators on several operands, which broadcast.

use crate::{
    Bound, Numeric, Operand, Tensor,
    language::ElementType,
    replay::{MethodCall, Replay, Step, Value, with_element},
    typed::{
        broadcast::{Absorb, Broadcast},
        convert::Shaped,
        shape::Shape,
    },
};
use tilewright_ir::{DType, Element, attempt};

operators! {
    impl<'g, E: Element> Tensor<'g, E> {
        /// Each element to a power. For integers, a negative power gives 0 unless the base is 1 or -1.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![1, 2, 3]);
        /// assert_eq!(x.pow(3).eval().unwrap(), array![1, 8, 27].into_dyn());
        /// ```
        pub fn pow(self, exponent: impl Operand<'g, E>) -> Self where E: Numeric {
            replay: |replay, call| replay.elementwise(call.operands);
            typed: [R: Operand<'g, E>](self, other: R)
                -> Shaped<'g, E, <S as Broadcast<R::Shape>>::Output> where [S: Broadcast<R::Shape>]
                => (other);
        }

        /// `base` to the power of each element, as Python's `base ** x`.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![0.0, 0.5, -1.0]);
        /// assert_eq!(x.rpow(4.0).eval().unwrap(), array![1.0, 2.0, 0.25].into_dyn());
        /// ```
        pub fn rpow(self, base: impl Operand<'g, E>) -> Self where E: Numeric {
            build: |x| base.pow(x);
            replay: |replay, call| replay.elementwise(call.operands);
            typed: [R: Operand<'g, E>](self, base: R)
                -> Shaped<'g, E, <S as Broadcast<R::Shape>>::Output> where [S: Broadcast<R::Shape>]
                => (base);
        }

        /// The larger of each pair, and NaN if either is NaN.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![1, 5]);
        /// assert_eq!(x.maximum(3).eval().unwrap(), array![3, 5].into_dyn());
        /// ```
        pub fn maximum(self, other: impl Operand<'g, E>) -> Self where E: Numeric {
            replay: |replay, call| replay.elementwise(call.operands);
            typed: [R: Operand<'g, E>](self, other: R)
                -> Shaped<'g, E, <S as Broadcast<R::Shape>>::Output> where [S: Broadcast<R::Shape>]
                => (other);
        }

        /// The smaller of each pair, and NaN if either is NaN.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![1, 5]);
        /// assert_eq!(x.minimum(3).eval().unwrap(), array![1, 3].into_dyn());
        /// ```
        pub fn minimum(self, other: impl Operand<'g, E>) -> Self where E: Numeric {
            replay: |replay, call| replay.elementwise(call.operands);
            typed: [R: Operand<'g, E>](self, other: R)
                -> Shaped<'g, E, <S as Broadcast<R::Shape>>::Output> where [S: Broadcast<R::Shape>]
                => (other);
        }

        /// Whether `self == other`, for each element. `graph!` also takes the operator itself.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![1, 2, 3]);
        /// assert_eq!(x.eq(2).eval().unwrap(), array![false, true, false].into_dyn());
        /// ```
        pub fn eq(self, other: impl Operand<'g, E>) -> Tensor<'g, bool> {
            replay: |replay, call| compared(replay, call);
            typed: [R: Operand<'g, E>](self, other: R)
                -> Shaped<'g, bool, <S as Broadcast<R::Shape>>::Output>
                where [S: Broadcast<R::Shape>] => (other);
        }

        /// Whether `self != other`, for each element. `graph!` also takes the operator itself.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![1, 2, 3]);
        /// assert_eq!(x.ne(2).eval().unwrap(), array![true, false, true].into_dyn());
        /// ```
        pub fn ne(self, other: impl Operand<'g, E>) -> Tensor<'g, bool> {
            replay: |replay, call| compared(replay, call);
            typed: [R: Operand<'g, E>](self, other: R)
                -> Shaped<'g, bool, <S as Broadcast<R::Shape>>::Output>
                where [S: Broadcast<R::Shape>] => (other);
        }

        /// Whether `self < other`, for each element. `graph!` also takes the operator itself.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![1, 2, 3]);
        /// assert_eq!(x.lt(2).eval().unwrap(), array![true, false, false].into_dyn());
        /// ```
        pub fn lt(self, other: impl Operand<'g, E>) -> Tensor<'g, bool> {
            replay: |replay, call| compared(replay, call);
            typed: [R: Operand<'g, E>](self, other: R)
                -> Shaped<'g, bool, <S as Broadcast<R::Shape>>::Output>
                where [S: Broadcast<R::Shape>] => (other);
        }

        /// Whether `self <= other`, for each element. `graph!` also takes the operator itself.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![1, 2, 3]);
        /// assert_eq!(x.le(2).eval().unwrap(), array![true, true, false].into_dyn());
        /// ```
        pub fn le(self, other: impl Operand<'g, E>) -> Tensor<'g, bool> {
            replay: |replay, call| compared(replay, call);
            typed: [R: Operand<'g, E>](self, other: R)
                -> Shaped<'g, bool, <S as Broadcast<R::Shape>>::Output>
                where [S: Broadcast<R::Shape>] => (other);
        }

        /// Whether `self > other`, for each element. `graph!` also takes the operator itself.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![1, 2, 3]);
        /// assert_eq!(x.gt(2).eval().unwrap(), array![false, false, true].into_dyn());
        /// ```
        pub fn gt(self, other: impl Operand<'g, E>) -> Tensor<'g, bool> {
            replay: |replay, call| compared(replay, call);
            typed: [R: Operand<'g, E>](self, other: R)
                -> Shaped<'g, bool, <S as Broadcast<R::Shape>>::Output>
                where [S: Broadcast<R::Shape>] => (other);
        }

        /// Whether `self >= other`, for each element. `graph!` also takes the operator itself.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![1, 2, 3]);
        /// assert_eq!(x.ge(2).eval().unwrap(), array![false, true, true].into_dyn());
        /// ```
        pub fn ge(self, other: impl Operand<'g, E>) -> Tensor<'g, bool> {
            replay: |replay, call| compared(replay, call);
            typed: [R: Operand<'g, E>](self, other: R)
                -> Shaped<'g, bool, <S as Broadcast<R::Shape>>::Output>
                where [S: Broadcast<R::Shape>] => (other);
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
        pub fn clip(self, min: impl Bound<'g, E>, max: impl Bound<'g, E>) -> Self where E: Numeric {
            replay: |replay, call| replay.elementwise(call.operands);
            /// The bounds broadcast to this shape.
            typed: [Min: Bound<'g, E>, Max: Bound<'g, E>](self, min: Min, max: Max) -> Self
                where [S: Absorb<Min::Shape> + Absorb<Max::Shape>]
            => {
                // A `Dyn` tensor inside a `Some` could widen the result.
                self.into_dyn().clip(min, max).expect(NAME, "the result must be")
            }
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
        pub fn clamp(
            self, min: impl Bound<'g, E>, max: impl Bound<'g, E>,
        ) -> Self where E: Numeric {
            replay: |replay, call| replay.elementwise(call.operands);
            /// The bounds broadcast to this shape.
            typed: [Min: Bound<'g, E>, Max: Bound<'g, E>](self, min: Min, max: Max) -> Self
                where [S: Absorb<Min::Shape> + Absorb<Max::Shape>]
            => {
                self.into_dyn().clamp(min, max).expect(NAME, "the result must be")
            }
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
        pub fn select<E: Element>(
            self, if_true: impl Operand<'g, E>, if_false: impl Operand<'g, E>,
        ) -> Tensor<'g, E> {
            replay: |replay, call| {
                let shape = attempt!(replay.broadcast(call.operands));
                let element = attempt!(replay.common_type(call.named, &[*if_true, *if_false]));
                Ok(Value::Tensor(element, shape))
            };
            typed: [E: Element, A: Operand<'g, E>, B: Operand<'g, E>](self, if_true: A, if_false: B)
                -> Shaped<'g, E, S::Selected> where [S: Select<A::Shape, B::Shape>]
                => (if_true, if_false);
        }
    }
}

const fn compared(replay: &mut Replay, call: &MethodCall) -> Step {
    Ok(with_element(attempt!(replay.elementwise(call.operands)), ElementType::Known(DType::Bool)))
}

#[diagnostic::on_unimplemented(
    message = "select: shapes do not broadcast: `{Self}`, `{A}` and `{B}`",
    label = "from the right, the sizes must be equal, or `One`"
)]
pub trait Select<A, B> {
    type Selected;
}

#[diagnostic::do_not_recommend]
impl<S: Broadcast<A, Output = Half>, A, B, Half: Broadcast<B, Output = T>, T> Select<A, B> for S {
    type Selected = T;
}
