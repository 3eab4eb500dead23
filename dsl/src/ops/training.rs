//! Losses, and the layers that behave differently while they are trained.

use crate::{
    Float, Integer, IntoDim, IntoScalar, SameType, Tensor,
    replay::{MethodCall, Replay, Step, rule},
    typed::{axes::HasAxis, operands::NormedBy, shape::Shape, tuples::Same},
};
use tilewright_ir::{Element, attempt, rules};

operators! {
    impl<'g, E: Element> Tensor<'g, E> {
        /// The mean of `-log_softmax(logits)[label]`, of rank 0, for logits `[.., classes]` and labels
        /// `[..]`. A label outside `0..classes` fails the run:
        /// [`cross_entropy_with`](Self::cross_entropy_with) can ignore one.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let logits = g.constant(&array![[5.0_f32, 5.0]]);
        /// let loss = logits.cross_entropy(g.constant(&array![1_i32]));
        /// assert_eq!(format!("{:.3}", loss.eval().unwrap()), "0.693"); // log(2)
        /// ```
        pub fn cross_entropy<I: Integer, S>(self, labels: Tensor<'g, I, S>) -> Self where E: Float {
            shape: |judge, x| {
                let samples = rule!(rules::reduce(x, &[-1], false));
                rule!(rules::same_shape(judge, &samples, labels));
                Ok(rules::Shape::SCALAR)
            };
            typed: [Labels](self, labels: Tensor<'g, impl Integer, Labels>) -> Tensor<'g, E, ()>
                where [S: LabelledBy<Labels>] => (labels.into_dyn());
        }

        /// As [`cross_entropy`](Self::cross_entropy), with PyTorch's `ignore_index` and
        /// `label_smoothing`. The mean is over the labels that are not `ignored`. If all are, the loss
        /// and its gradients are 0, where PyTorch's loss is NaN. The share `smoothing` of each label is
        /// spread evenly over the classes.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let logits = g.constant(&array![[5.0_f32, 5.0], [0.0, 9.0]]);
        /// let loss = logits.cross_entropy_with(g.constant(&array![1_i32, -100]), -100, 0.1);
        /// assert_eq!(format!("{:.3}", loss.eval().unwrap()), "0.693"); // log(2)
        /// ```
        pub fn cross_entropy_with<I: Integer, S>(
            self, labels: Tensor<'g, I, S>, ignored: impl IntoDim<'g>, smoothing: impl IntoScalar<'g>,
        ) -> Self where E: Float {
            build: |x| {
                let ignored = ignored.known("the ignored label")?;
                x.cross_entropy_with(labels, ignored, smoothing.known("the smoothing")?)
            };
            shape: |judge, x| {
                let samples = rule!(rules::reduce(x, &[-1], false));
                rule!(rules::same_shape(judge, &samples, labels));
                Ok(rules::Shape::SCALAR)
            };
            typed: [Labels](
                self, labels: Tensor<'g, impl Integer, Labels>, ignored: impl IntoDim<'g>,
                smoothing: impl IntoScalar<'g>
            ) -> Tensor<'g, E, ()>
                where [S: LabelledBy<Labels>] => (labels.into_dyn(), ignored, smoothing);
        }

        /// The mean of `(x - target)^2`, of rank 0. The shapes are equal: nothing broadcasts.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![1.0_f32, 4.0]);
        /// assert_eq!(x.mean_squared_error(g.ones::<f32>([2])).eval().unwrap()[[]], 4.5);
        /// ```
        pub fn mean_squared_error(self, target: impl SameType<'g, E>) -> Self where E: Float {
            shape: |judge, x| {
                rule!(rules::same_shape(judge, x, target));
                Ok(rules::Shape::SCALAR)
            };
            typed: [R: SameType<'g, E>](self, target: R) -> Tensor<'g, E, ()>
                where [S: Predicts<R::Shape>] => (target);
        }

        /// As [`batch_norm`](Self::batch_norm), by the statistics of the batch. `mean` and `variance`
        /// are buffers, which each batch moves towards its mean and its unbiased variance by the share
        /// `momentum`.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let [mean, variance] = ["mean", "variance"].map(|name| g.buffer::<f32>(name, [1], Default::default()));
        /// let (x, weight, bias) = (g.constant(&array![[1.0_f32], [3.0]]), g.ones::<f32>([1]), g.zeros::<f32>([1]));
        /// g.output("y", x.batch_norm_training(weight, bias, mean, variance, 0.0, 0.25));
        /// let mut session = Session::builder(&g.finish()).seed(0).build().unwrap();
        /// assert_eq!(session.run(Inputs::new()).unwrap()[0], array![[-1.0_f32], [1.0]].into());
        /// assert_eq!(session.parameter("mean").unwrap(), array![0.5_f32].into());
        /// ```
        pub fn batch_norm_training(
            self, weight: impl SameType<'g, E>, bias: impl SameType<'g, E>,
            mean: impl SameType<'g, E>, variance: impl SameType<'g, E>,
            epsilon: impl IntoScalar<'g>, momentum: impl IntoScalar<'g>,
        ) -> Self where E: Float {
            build: |x| {
                let (vectors, epsilon) = ([weight, bias, mean, variance], epsilon.known("epsilon")?);
                x.batch_norm_training(vectors, epsilon, momentum.known("the momentum")?)
            };
            shape: |judge, x| {
                // Validation checks that the statistics are parameters, and that the batch has any.
                judge.deferred = true;
                rules::vectors_along(judge, x, &[weight, bias, mean, variance], 1)
            };
            typed: [W: SameType<'g, E>, B: SameType<'g, E>, M: SameType<'g, E>, V: SameType<'g, E>]
                (self, weight: W, bias: B, mean: M, variance: V, epsilon: impl IntoScalar<'g>,
                 momentum: impl IntoScalar<'g>) -> Self
                where [S: NormedBy<(W::Shape, B::Shape, M::Shape, V::Shape), 1>]
                => (weight, bias, mean, variance, epsilon, momentum);
        }
    }

    impl<'g, E: Element, S> Tensor<'g, E, S> {
        /// Zeros each element with this probability, anew in each batch, and scales the others up so
        /// that the mean stays. The session's seed decides which, alike on every target.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// g.output("y", g.ones::<f32>([100]).dropout(0.5));
        /// let mut session = Session::builder(&g.finish()).seed(1).build().unwrap();
        /// let y = session.run(Inputs::new()).unwrap().array::<f32>("y").unwrap();
        /// assert!(y.iter().all(|&y| y == 0.0 || y == 2.0));
        /// ```
        pub fn dropout(self, probability: impl IntoScalar<'g>) -> Self where E: Float {
            build: |x| x.dropout(probability.known("the probability")?);
            shape: |_, x| Ok(*x);
        }

        /// Numbers that are uniform in `0..1`, of this tensor's type and shape, anew in each batch. The
        /// session's seed decides them, alike on every target.
        ///
        /// ```
        /// # use tilewright::prelude::*;
        /// # let g = Builder::new();
        /// g.output("y", g.zeros::<f32>([1000]).random_uniform_like());
        /// let mut session = Session::builder(&g.finish()).seed(1).build().unwrap();
        /// let y = session.run(Inputs::new()).unwrap().array::<f32>("y").unwrap();
        /// assert!(y.iter().all(|y| (0.0..1.0).contains(y)) && (y.mean().unwrap() - 0.5).abs() < 0.05);
        /// ```
        pub fn random_uniform_like(self) -> Self where E: Float {
            build: |x| x.builder().random_uniform(&x.dims(), E::DTYPE);
            shape: |_, x| Ok(*x);
        }

        /// As [`random_uniform_like`](Self::random_uniform_like), but normal, with a mean of 0 and a
        /// deviation of 1.
        ///
        /// ```
        /// # use tilewright::prelude::*;
        /// # let g = Builder::new();
        /// g.output("y", g.zeros::<f32>([1000]).random_normal_like());
        /// let mut session = Session::builder(&g.finish()).seed(1).build().unwrap();
        /// let y = session.run(Inputs::new()).unwrap().array::<f32>("y").unwrap();
        /// assert!(y.mean().unwrap().abs() < 0.15 && (y.std(0.0) - 1.0).abs() < 0.15);
        /// ```
        pub fn random_normal_like(self) -> Self where E: Float {
            build: |x| x.builder().random_normal(&x.dims(), E::DTYPE);
            shape: |_, x| Ok(*x);
        }
    }
}

#[diagnostic::on_unimplemented(
    message = "cross_entropy: the labels `{Labels}` do not fit the logits `{Self}`",
    label = "the labels have the shape of the logits without their last axis"
)]
pub trait LabelledBy<Labels> {}

#[diagnostic::do_not_recommend]
impl<S: HasAxis<-1, Without = T>, T: Same<Labels>, Labels> LabelledBy<Labels> for S {}

#[diagnostic::on_unimplemented(
    message = "mean_squared_error: shapes differ: `{Self}` and `{Target}`",
    label = "nothing broadcasts here"
)]
pub trait Predicts<Target> {}

#[diagnostic::do_not_recommend]
impl<S: Same<Target>, Target> Predicts<Target> for S {}
