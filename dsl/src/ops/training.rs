//! Losses, and the layers that behave differently while they are trained.

use crate::{Float, Integer, IntoScalar, SameType, Tensor};
use tilewright_ir::Element;

impl<'g, E: Element> Tensor<'g, E> {
    /// The mean of `-log_softmax(logits)[label]`, of rank 0, for logits `[.., classes]` and labels
    /// `[..]`. A label outside `0..classes` fails the run: none is ignored.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let logits = g.constant(&array![[5.0_f32, 5.0]]);
    /// let loss = logits.cross_entropy(g.constant(&array![1_i32]));
    /// assert_eq!(format!("{:.3}", loss.eval().unwrap()), "0.693"); // log(2)
    /// ```
    #[track_caller]
    pub fn cross_entropy<I: Integer, S>(self, labels: Tensor<'g, I, S>) -> Self
    where
        E: Float,
    {
        Self::new(self.value.cross_entropy(labels.value))
    }

    /// The mean of `(x - target)^2`, of rank 0. The shapes are equal: nothing broadcasts.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![1.0_f32, 4.0]);
    /// assert_eq!(x.mean_squared_error(g.ones::<f32>([2])).eval().unwrap()[[]], 4.5);
    /// ```
    #[track_caller]
    pub fn mean_squared_error(self, target: impl SameType<'g, E>) -> Self
    where
        E: Float,
    {
        Self::new(self.value.mean_squared_error(target.into_value()))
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
    #[track_caller]
    pub fn batch_norm_training(
        self,
        weight: impl SameType<'g, E>,
        bias: impl SameType<'g, E>,
        mean: impl SameType<'g, E>,
        variance: impl SameType<'g, E>,
        epsilon: impl IntoScalar<'g>,
        momentum: impl IntoScalar<'g>,
    ) -> Self
    where
        E: Float,
    {
        let vectors =
            [weight.into_value(), bias.into_value(), mean.into_value(), variance.into_value()];
        self.operator("batch_norm_training", &vectors, |x| {
            let epsilon = epsilon.into_real().known("epsilon")?;
            Ok(x.batch_norm_training(vectors, epsilon, momentum.into_real().known("the momentum")?))
        })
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
    #[track_caller]
    pub fn dropout(self, probability: impl IntoScalar<'g>) -> Self
    where
        E: Float,
    {
        Self::new(self.value.operator("dropout", &[], || {
            Ok(self.value.dropout(probability.into_real().known("the probability")?))
        }))
    }
}
