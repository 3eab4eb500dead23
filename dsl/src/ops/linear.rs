//! Matrix products, and the parts of attention.

use crate::{
    Float, Mask, Numeric, SameType, Tensor,
    replay::{MethodCall, Replay, Step, Value, rule, tensor},
    typed::{
        broadcast::Absorb,
        check::Check,
        convert::Shaped,
        products::{Attend, MatMul},
        shape::Shape,
    },
};
use tilewright_ir::{Element, Sums, attempt, rules};

operators! {
    impl<'g, E: Element> Tensor<'g, E> {
        /// numpy's matrix product: the last two axes are matrices, and the others broadcast. A vector is
        /// a row on the left and a column on the right.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1, 2], [3, 4]]);
        /// assert_eq!(x.matmul(x).eval().unwrap(), array![[7, 10], [15, 22]].into_dyn());
        /// assert_eq!(x.matmul(g.constant(&array![1, -1])).eval().unwrap(), array![-1, -1].into_dyn());
        /// ```
        pub fn matmul(self, other: impl SameType<'g, E>) -> Self where E: Numeric {
            shape: |judge, x| rules::matmul(judge, x, other);
            typed: [R: SameType<'g, E>](self, other: R)
                -> Shaped<'g, E, <S as MatMul<R::Shape>>::Output> where [S: MatMul<R::Shape>]
                => (other);
        }

        /// `self.matmul(other) + bias`, rounded once.
        pub(crate) fn matmul_with_bias(self, other: Tensor<'g, E>, bias: Self) -> Self {
            method: {
                Self::new(self.value.matmul_to(Sums::Wide, other.value).add_bias(bias.value))
            }
            shape: |judge, x| rules::matmul(judge, x, other);
        }

        /// Scaled dot-product attention of these queries `[.., t, d]` to keys `[.., s, d]` and values
        /// `[.., s, v]`. The mask broadcasts to the scores, `[.., t, s]`. A query that may attend to
        /// nothing gives zeros.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.ones::<f32>([2, 4]); // As queries and keys, it makes all scores equal.
        /// let values = g.constant(&array![[10.0_f32], [20.0]]);
        /// let causal = g.ones::<bool>([2, 2]).tril(0);
        /// assert_eq!(x.attention(x, values, None).eval().unwrap(), array![[15.0], [15.0]].into_dyn());
        /// assert_eq!(x.attention(x, values, causal).eval().unwrap(), array![[10.0], [15.0]].into_dyn());
        /// ```
        pub fn attention<M: Mask<'g, E> >(
            self, keys: impl SameType<'g, E>, values: impl SameType<'g, E>, mask: M,
        ) -> Self where E: Float {
            method: {
                let (keys, values) = (keys.into_value(), values.into_value());
                Self::new(self.value.attention(keys, values, mask.into_mask()))
            }
            replay: |replay, call| {
                let mask = match *mask {
                    Value::Optional(_, present) if present.is(0) => None,
                    Value::Optional(mask, _) => Some(*attempt!(tensor(replay.get(mask)))),
                    _ => Some(*attempt!(tensor(mask))),
                };
                let operands = [call.shape, attempt!(tensor(keys)), attempt!(tensor(values))];
                let shape = rule!(rules::attention(&mut replay.judge, operands, mask.as_ref()));
                Ok(Value::Tensor(call.element, shape))
            };
            typed: [K: SameType<'g, E>, V: SameType<'g, E>, M: Mask<'g, E>,
                    Scores: Absorb<M::Shape>]
                (self, keys: K, values: V, mask: M)
                -> Shaped<'g, E, <S as Attend<K::Shape, V::Shape>>::Output>
                where [S: Attend<K::Shape, V::Shape, Scores = Scores>] => (keys, values, mask);
        }

        /// The rotary position embedding, as LLaMA has it: turns element `i` of both halves of the
        /// last axis, as a point in the plane, by an angle. `cos` and `sin` broadcast to one half.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![1.0, 2.0, 3.0, 4.0]);
        /// // Leaves the point (1, 3), and gives (2, 4) a quarter turn.
        /// let (cos, sin) = (g.constant(&array![1.0, 0.0]), g.constant(&array![0.0, 1.0]));
        /// assert_eq!(x.rotary(cos, sin).eval().unwrap(), array![1.0, -4.0, 3.0, 2.0].into_dyn());
        /// ```
        pub fn rotary(
            self, cos: impl SameType<'g, E>, sin: impl SameType<'g, E>,
        ) -> Self where E: Float {
            shape: |judge, x| rules::rotary(judge, [x, cos, sin]);
            /// `cargo build` checks that `cos` and `sin` broadcast to one half of the last axis.
            typed: [Cos, Sin](self, cos: Cos, sin: Sin) -> Self
                where [Cos: SameType<'g, E, Shape: Shape>, Sin: SameType<'g, E, Shape: Shape>]
            => {
                const { check_rotary::<E, S, Cos::Shape, Sin::Shape>() };
                self.into_dyn().rotary(cos, sin).assume()
            }
        }
    }
}

#[track_caller]
const fn check_rotary<E: Element, S: Shape, Cos: Shape, Sin: Shape>() {
    let (mut check, x) = Check::of::<E, S>("rotary");
    let (cos, sin) = (check.operand::<E>("cos", Cos::SIZES), check.operand::<E>("sin", Sin::SIZES));
    let ruling = rules::rotary(&mut check.judge, [&x, &cos, &sin]);
    check.pass(ruling);
}
