//! Normalisations.

use crate::{
    Float, IntoDim, IntoScalar, SameType, Tensor,
    replay::{MethodCall, Replay, Step, rule},
    typed::{check::Check, operands::NormedBy, shape::Shape, size::Size},
};
use tilewright_ir::{
    Element, attempt,
    rules::{self, Judge, Ruling},
};

operators! {
    impl<'g, E: Element> Tensor<'g, E> {
        /// Gives each row of the last axis a mean of 0 and a variance of 1, then scales and shifts it.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1.0, 3.0], [50.0, 10.0]]);
        /// let (weight, bias) = (g.ones::<f64>([2]), g.zeros::<f64>([2]));
        /// let y = x.layer_norm(weight, bias, 0.0);
        /// assert_eq!(y.eval().unwrap(), array![[-1.0, 1.0], [1.0, -1.0]].into_dyn());
        /// ```
        pub fn layer_norm(
            self, weight: impl SameType<'g, E>, bias: impl SameType<'g, E>,
            epsilon: impl IntoScalar<'g>,
        ) -> Self where E: Float {
            build: |x| x.layer_norm(weight, bias, epsilon.known("epsilon")?);
            shape: |judge, x| rules::vectors_along(judge, x, &[weight, bias], -1);
            typed: [W: SameType<'g, E>, B: SameType<'g, E>]
                (self, weight: W, bias: B, epsilon: impl IntoScalar<'g>) -> Self
                where [S: NormedBy<(W::Shape, B::Shape), -1>] => (weight, bias, epsilon);
        }

        /// `x / sqrt(mean(x * x) + epsilon) * weight`, along the last axis.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![1.0, 7.0]); // The root mean square is 5.
        /// assert_eq!(format!("{:.1}", x.rms_norm(g.ones::<f64>([2]), 1e-6).eval().unwrap()), "[0.2, 1.4]");
        /// ```
        pub fn rms_norm(
            self, weight: impl SameType<'g, E>, epsilon: impl IntoScalar<'g>,
        ) -> Self where E: Float {
            build: |x| x.rms_norm(weight, epsilon.known("epsilon")?);
            shape: |judge, x| rules::vectors_along(judge, x, &[weight], -1);
            typed: [W: SameType<'g, E>](self, weight: W, epsilon: impl IntoScalar<'g>) -> Self
                where [S: NormedBy<(W::Shape,), -1>] => (weight, epsilon);
        }

        /// `(x - mean) / sqrt(variance + epsilon) * weight + bias`, with each vector given for axis 1.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[3.0, 10.0]]);
        /// let (weight, bias) = (g.ones::<f64>([2]), g.zeros::<f64>([2]));
        /// let (mean, variance) = (g.constant(&array![1.0, 14.0]), g.constant(&array![1.0, 4.0]));
        /// let y = x.batch_norm(weight, bias, mean, variance, 0.0);
        /// assert_eq!(y.eval().unwrap(), array![[2.0, -2.0]].into_dyn());
        /// ```
        pub fn batch_norm(
            self, weight: impl SameType<'g, E>, bias: impl SameType<'g, E>,
            mean: impl SameType<'g, E>, variance: impl SameType<'g, E>,
            epsilon: impl IntoScalar<'g>,
        ) -> Self where E: Float {
            build: |x| x.batch_norm([weight, bias, mean, variance], epsilon.known("epsilon")?);
            shape: |judge, x| per_channel(judge, x, &[weight, bias, mean, variance]);
            typed: [W: SameType<'g, E>, B: SameType<'g, E>, M: SameType<'g, E>, V: SameType<'g, E>]
                (self, weight: W, bias: B, mean: M, variance: V, epsilon: impl IntoScalar<'g>)
                -> Self where [S: NormedBy<(W::Shape, B::Shape, M::Shape, V::Shape), 1>]
                => (weight, bias, mean, variance, epsilon);
        }

        /// Normalises each of `groups` groups of the channels (axis 1) of each sample, then scales and
        /// shifts each channel.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1.0, 3.0, 50.0, 10.0]]);
        /// let (weight, bias) = (g.ones::<f64>([4]), g.zeros::<f64>([4]));
        /// let y = x.group_norm(weight, bias, 2, 0.0);
        /// assert_eq!(y.eval().unwrap(), array![[-1.0, 1.0, 1.0, -1.0]].into_dyn());
        /// ```
        pub fn group_norm(
            self, weight: impl SameType<'g, E>, bias: impl SameType<'g, E>,
            groups: impl IntoDim<'g>, epsilon: impl IntoScalar<'g>,
        ) -> Self where E: Float {
            build: |x| x.group_norm(weight, bias, groups, epsilon.known("epsilon")?);
            shape: |judge, x| {
                rule!(per_channel(judge, x, &[weight, bias]));
                rules::channel_groups(judge, x, groups)
            };
            /// `cargo build` checks that `G` divides the channels.
            typed: [W: SameType<'g, E>, B: SameType<'g, E>, G: Size]
                (self, weight: W, bias: B, _groups: G, epsilon: impl IntoScalar<'g>) -> Self
                where [S: NormedBy<(W::Shape, B::Shape), 1>]
            => {
                const { check_groups::<E, S, G>() };
                let groups = self.builder().size::<G>();
                self.into_dyn().group_norm(weight, bias, groups, epsilon).assume()
            }
        }

        /// As [`group_norm`](Self::group_norm), with each channel a group of its own.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[[1.0, 3.0], [50.0, 10.0]]]);
        /// let (weight, bias) = (g.ones::<f64>([2]), g.zeros::<f64>([2]));
        /// let y = x.instance_norm(weight, bias, 0.0);
        /// assert_eq!(y.eval().unwrap(), array![[[-1.0, 1.0], [1.0, -1.0]]].into_dyn());
        /// ```
        pub fn instance_norm(
            self, weight: impl SameType<'g, E>, bias: impl SameType<'g, E>,
            epsilon: impl IntoScalar<'g>,
        ) -> Self where E: Float {
            build: |x| x.instance_norm(weight, bias, epsilon.known("epsilon")?);
            shape: |judge, x| per_channel(judge, x, &[weight, bias]);
            typed: [W: SameType<'g, E>, B: SameType<'g, E>]
                (self, weight: W, bias: B, epsilon: impl IntoScalar<'g>) -> Self
                where [S: NormedBy<(W::Shape, B::Shape), 1>] => (weight, bias, epsilon);
        }
    }
}

const fn per_channel(judge: &mut Judge, x: &rules::Shape, vectors: &[&rules::Shape]) -> Ruling {
    attempt!(rules::rank_at_least(x, 2));
    rules::vectors_along(judge, x, vectors, 1)
}

#[track_caller]
const fn check_groups<E: Element, S: Shape, G: Size>() {
    let (mut check, x) = Check::of::<E, S>("group_norm");
    let groups = check.size(&G::FORMULA);
    let ruling = rules::channel_groups(&mut check.judge, &x, &groups);
    check.pass(ruling);
}
