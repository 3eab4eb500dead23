//! Losses, and the layers that behave differently while they are trained.

use crate::{
    Built, DType, DiagnosticKind, Dim, Failure, Value,
    primitive::{Claim, CompareOp, Primitive},
    rules,
};

fn share(name: &str, value: f64) -> Result<f64, Failure> {
    let outside =
        || Failure::new(DiagnosticKind::Value, format!("the {name} {value} is not in 0..=1"));
    (0.0..=1.0).contains(&value).then_some(value).ok_or_else(outside)
}

impl<'g> Value<'g> {
    /// The mean of `-log_softmax(logits)[label]`. The classes are the last axis, and the integer
    /// labels have the other axes. One that is negative, or past the classes, fails the run.
    #[track_caller]
    pub fn cross_entropy(self, labels: Self) -> Self {
        self.operator("cross_entropy", &[labels], || {
            let (_, chosen) = self.log_probabilities(self.labelled_by(labels)?)?;
            Ok((-chosen.mean_of_all()).cast(self.dtype()))
        })
    }

    /// As [`cross_entropy`](Self::cross_entropy), over the labels that are not `ignored`, and 0 if
    /// all are. The share `smoothing` of each label is spread evenly over the classes.
    #[track_caller]
    pub fn cross_entropy_with(self, labels: Self, ignored: i64, smoothing: f64) -> Self {
        self.operator("cross_entropy_with", &[labels], || {
            let (builder, smoothing) = (self.builder(), share("smoothing", smoothing)?);
            let labels = self.labelled_by(labels)?;
            let counts = labels.ne(builder.constant(ignored));
            let (all, mut terms) =
                self.log_probabilities(counts.select(labels, builder.constant(0_i64)))?;
            // Without smoothing, a class may be ruled out by a logit of minus infinity.
            if smoothing > 0.0 {
                let spread = all.mean(&[-1], true) * all.scalar_like(smoothing);
                terms = terms * all.scalar_like(1.0 - smoothing) + spread;
            }
            let terms = counts.expand_dims(-1).select(-terms, all.scalar_like(0.0));
            let count = counts.cast(all.dtype()).sum(&counts.all_axes(), false);
            let mean = terms.sum(&terms.all_axes(), false) / count.maximum(all.scalar_like(1.0));
            Ok(mean.cast(self.dtype()))
        })
    }

    /// The labels of these logits, as `i64`.
    fn labelled_by(self, labels: Self) -> Built<'g> {
        rules::rank_at_least(&self.shape(), 1)?;
        let samples = &self.dims()[..self.rank() - 1];
        Ok(labels
            .expect("cross_entropy", "the labels must be", labels.dtype(), samples)
            .as_indices())
    }

    /// Those of all classes, and on a last axis of length 1 that of the label, in at least `f32`.
    fn log_probabilities(self, labels: Self) -> Result<(Self, Self), Failure> {
        let operands = [labels, self.builder().size(self.dim(-1), DType::I64)];
        let labels = self.builder().primitive(Primitive::Assert(Claim::Labels), &operands)?;
        let indices = labels.expand_dims(-1);
        let all = self.widened()?.log_softmax(-1);
        Ok((all, all.gather_elements(indices, -1)))
    }

    /// The mean of `(x - target)^2`. The shapes are equal: nothing broadcasts.
    #[track_caller]
    pub fn mean_squared_error(self, target: Self) -> Self {
        self.operator("mean_squared_error", &[target], || {
            let errors = self.same_type_shape(target).widened()? - target.widened()?;
            Ok(errors.square().mean_of_all().cast(self.dtype()))
        })
    }

    fn mean_of_all(self) -> Self {
        self.mean(&self.all_axes(), false)
    }

    /// Zeros each element with this probability, anew in each batch, and scales the others up so
    /// that the mean stays.
    #[track_caller]
    pub fn dropout(self, probability: f64) -> Self {
        self.operator("dropout", &[], || {
            let (builder, x) = (self.builder(), self.widened()?);
            let kept = 1.0 - share("probability", probability)?;
            if probability == 0.0 {
                return Ok(self);
            }
            let threshold = builder.constant((kept * 2_f64.powi(32)) as u32);
            let keeps = builder.random_bits(&self.dims()).lt(threshold);
            let scale = x.scalar_like(if kept > 0.0 { kept.recip() } else { 0.0 });
            Ok(keeps.select(x * scale, x.scalar_like(0.0)).cast(self.dtype()))
        })
    }

    /// As [`batch_norm`](Self::batch_norm), by the statistics of the batch. The running mean and
    /// variance, which must be parameters, then move towards those by the share `momentum`.
    #[track_caller]
    pub fn batch_norm_training(self, vectors: [Self; 4], epsilon: f64, momentum: f64) -> Self {
        let ([weight, bias, running_mean, running_variance], builder) = (vectors, self.builder());
        self.operator("batch_norm_training", &vectors, || {
            let momentum = share("momentum", momentum)?;
            let x = self.with_channel_vectors(&vectors)?.widened()?;
            let axes: Vec<i64> = (0..x.rank() as i64).filter(|&axis| axis != 1).collect();
            let count = axes.iter().fold(Dim::fixed(1), |count, &axis| count * x.dim(axis));
            builder.require(
                (count, CompareOp::Gt, Dim::fixed(1)),
                DiagnosticKind::Value,
                || "a variance needs more than one value for each channel".into(),
            )?;

            let mean = x.mean(&axes, true);
            let centred = x - mean;
            let variance = centred.square().mean(&axes, true);
            let unbiased = builder.size(count, x.dtype()) / builder.size(count - 1, x.dtype());
            running_mean.move_towards(mean, momentum)?;
            running_variance.move_towards(variance * unbiased, momentum)?;

            let [weight, bias] = [weight, bias].map(|vector| vector.reshape(&mean.dims()));
            let scale = weight.widened()? / (variance + x.scalar_like(epsilon)).sqrt();
            Ok((centred * scale + bias.widened()?).cast(self.dtype()))
        })
    }

    fn move_towards(self, target: Self, share: f64) -> Built<'g> {
        let target = target.reshape(&self.dims());
        self.update_precisely(&self.describe(), |before| {
            before * before.scalar_like(1.0 - share) + target * target.scalar_like(share)
        })
    }
}
