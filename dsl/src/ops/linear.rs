//! Matrix products, and the parts of attention.

use crate::{
    Float, IntoDim, Mask, Numeric, SameType, Tensor,
    replay::{MethodCall, Replay, Step, Value, rule, tensor},
    typed::{
        broadcast::Absorb,
        check::Check,
        convert::Shaped,
        products::{Attend, AttendInGroups, MatMul},
        shape::Shape,
    },
};
use tilewright_ir::{
    Element, Sums, attempt,
    rules::{self, Sight},
};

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
                let mask = attempt!(mask_shape(replay, mask));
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

        /// As [`attention`](Self::attention), with fewer heads of keys and values `[.., groups, s, d]`
        /// than of queries `[.., heads, t, d]`. Each serves `heads / groups` neighbouring heads, as
        /// with PyTorch's `enable_gqa`. The mask broadcasts to `[.., heads, t, s]`.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let (queries, keys) = (g.ones::<f32>([4, 1, 8]), g.ones::<f32>([2, 1, 8]));
        /// let values = g.constant(&array![[[10.0_f32]], [[20.0]]]);
        /// let y = queries.grouped_attention(keys, values, None).flatten(0);
        /// assert_eq!(y.eval().unwrap(), array![10.0, 10.0, 20.0, 20.0].into_dyn());
        /// ```
        pub fn grouped_attention<M: Mask<'g, E> >(
            self, keys: impl SameType<'g, E>, values: impl SameType<'g, E>, mask: M,
        ) -> Self where E: Float {
            method: {
                let sources = [keys.into_value(), values.into_value()];
                Self::new(self.value.grouped_attention(sources, mask.into_mask(), Sight::All))
            }
            replay: |replay, call| grouped(replay, call, [keys, values, mask], Sight::All);
            /// `cargo build` checks that the heads divide.
            typed: [K: SameType<'g, E, Shape: Shape>, V: SameType<'g, E, Shape: Shape>,
                    M: Mask<'g, E>, Scores: Absorb<M::Shape>]
                (self, keys: K, values: V, mask: M)
                -> Shaped<'g, E, <S as AttendInGroups<K::Shape, V::Shape>>::Output>
                where [S: AttendInGroups<K::Shape, V::Shape, Scores = Scores>]
            => {
                const { check_groups::<E, S, K::Shape, V::Shape>(NAME, Sight::All) };
                self.into_dyn().grouped_attention(keys, values, mask).assume()
            }
        }

        /// As [`grouped_attention`](Self::grouped_attention), where no query sees a later key,
        /// whatever the mask allows.
        ///
        /// If there are fewer queries than keys, they are the last positions, as when the keys come
        /// from a cache: query `i` of `t` sees the keys up to `s - t + i`. PyTorch's `is_causal`
        /// takes them for the first.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let (queries, keys) = (g.ones::<f32>([2, 4]), g.ones::<f32>([2, 4]));
        /// let values = g.constant(&array![[10.0_f32], [20.0]]);
        /// let attend = |queries: Tensor<f32>| queries.causal_attention(keys, values, None).eval();
        /// assert_eq!(attend(queries).unwrap(), array![[10.0], [15.0]].into_dyn());
        /// assert_eq!(attend(queries.slice(s![1..])).unwrap(), array![[15.0]].into_dyn());
        /// ```
        pub fn causal_attention<M: Mask<'g, E> >(
            self, keys: impl SameType<'g, E>, values: impl SameType<'g, E>, mask: M,
        ) -> Self where E: Float {
            method: {
                let sources = [keys.into_value(), values.into_value()];
                Self::new(self.value.grouped_attention(sources, mask.into_mask(), Sight::Causal))
            }
            replay: |replay, call| grouped(replay, call, [keys, values, mask], Sight::Causal);
            /// `cargo build` checks that the heads divide, and that there are enough keys.
            typed: [K: SameType<'g, E, Shape: Shape>, V: SameType<'g, E, Shape: Shape>,
                    M: Mask<'g, E>, Scores: Absorb<M::Shape>]
                (self, keys: K, values: V, mask: M)
                -> Shaped<'g, E, <S as AttendInGroups<K::Shape, V::Shape>>::Output>
                where [S: AttendInGroups<K::Shape, V::Shape, Scores = Scores>]
            => {
                const { check_groups::<E, S, K::Shape, V::Shape>(NAME, Sight::Causal) };
                self.into_dyn().causal_attention(keys, values, mask).assume()
            }
        }

        /// Causal attention to the first `lengths` keys and values of each sequence.
        pub(crate) fn attention_within(
            self, keys: Tensor<'g, E>, values: Tensor<'g, E>, lengths: Tensor<'g, i64>,
        ) -> Self {
            method: {
                Self::new(self.value.attention_within([keys.value, values.value], lengths.value))
            }
            shape: |judge, x| rules::grouped_attention(judge, [x, keys, values], None, Sight::All);
        }

        /// These lengths. The run fails unless a cache of this room holds each.
        pub(crate) fn within_room(self, room: impl IntoDim<'g>) -> Self {
            method: { Self::new(self.value.within_room(room.into_dim())) }
            replay: |_, call| Ok(Value::Tensor(call.element, *call.shape));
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

const fn mask_shape(replay: &Replay, mask: &Value) -> Step<Option<rules::Shape>> {
    Ok(match *mask {
        Value::Optional(_, present) if present.is(0) => None,
        Value::Optional(mask, _) => Some(*attempt!(tensor(replay.get(mask)))),
        _ => Some(*attempt!(tensor(mask))),
    })
}

const fn grouped(
    replay: &mut Replay,
    call: &MethodCall,
    [keys, values, mask]: [&Value; 3],
    sight: Sight,
) -> Step {
    let mask = attempt!(mask_shape(replay, mask));
    let operands = [call.shape, attempt!(tensor(keys)), attempt!(tensor(values))];
    let shape = rule!(rules::grouped_attention(&mut replay.judge, operands, mask.as_ref(), sight));
    Ok(Value::Tensor(call.element, shape))
}

#[track_caller]
const fn check_groups<E: Element, S: Shape, K: Shape, V: Shape>(name: &'static str, sight: Sight) {
    let (mut check, queries) = Check::of::<E, S>(name);
    let keys = check.operand::<E>("keys", K::SIZES);
    let values = check.operand::<E>("values", V::SIZES);
    let ruling =
        rules::grouped_attention(&mut check.judge, [&queries, &keys, &values], None, sight);
    check.pass(ruling);
}

#[track_caller]
const fn check_rotary<E: Element, S: Shape, Cos: Shape, Sin: Shape>() {
    let (mut check, x) = Check::of::<E, S>("rotary");
    let (cos, sin) = (check.operand::<E>("cos", Cos::SIZES), check.operand::<E>("sin", Sin::SIZES));
    let ruling = rules::rotary(&mut check.judge, [&x, &cos, &sin]);
    check.pass(ruling);
}
