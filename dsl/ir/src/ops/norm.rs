//! Normalisations.

use crate::{Built, Dim, Value, primitive::Primitive, rules};

impl<'g> Value<'g> {
    /// See [`Primitive::LayerNorm`].
    #[track_caller]
    pub fn layer_norm(self, weight: Self, bias: Self, epsilon: f64) -> Self {
        self.operator("layer_norm", &[weight, bias], || {
            self.builder().primitive(Primitive::LayerNorm(epsilon), &[self, weight, bias])
        })
    }

    /// `x / sqrt(mean(x * x) + epsilon) * weight`, along the last axis.
    #[track_caller]
    pub fn rms_norm(self, weight: Self, epsilon: f64) -> Self {
        self.operator("rms_norm", &[weight], || {
            let x = self.with_vectors(&[weight], -1)?.widened()?;
            let scale = (x.square().mean(&[-1], true) + x.scalar_like(epsilon)).rsqrt();
            Ok((x * scale * weight.wide()).cast(self.dtype()))
        })
    }

    /// `(x - mean) / sqrt(variance + epsilon) * weight + bias`, with each given for axis 1.
    #[track_caller]
    pub fn batch_norm(self, [weight, bias, mean, variance]: [Self; 4], epsilon: f64) -> Self {
        self.operator("batch_norm", &[weight, bias, mean, variance], || {
            let mut x = self.with_channel_vectors(&[weight, bias, mean, variance])?.widened()?;
            let variance = variance.widened()?;
            let scale = weight.widened()? / (variance + variance.scalar_like(epsilon)).sqrt();
            let mut shift = bias.widened()?;
            if x.dtype() == self.dtype() {
                shift = shift - mean.widened()? * scale;
            } else {
                // The scale can be so large that even an `f32` shift would lose what is near the mean.
                x = x - x.per_channel(mean.widened()?);
            }
            Ok(x.scale_channels(scale, shift).cast(self.dtype()))
        })
    }

    /// Normalises each of `groups` groups of channels of each sample, then scales each channel.
    #[track_caller]
    pub fn group_norm(self, weight: Self, bias: Self, groups: Dim<'g>, epsilon: f64) -> Self {
        self.operator("group_norm", &[weight, bias], || {
            let x = self.with_channel_vectors(&[weight, bias])?;
            let x = x.obeying(&[], &[groups], |judge, shapes, dims| {
                rules::channel_groups(judge, shapes[0], &dims[0])
            })?;
            let (dims, x) = (x.dims(), x.widened()?);
            let group_len = dims[2..].iter().fold(dims[1] / groups, |len, &dim| len * dim);
            let [ones, zeros] =
                [1.0, 0.0].map(|value| x.scalar_like(value).broadcast_to(&[group_len]));
            let normed = x.reshape(&[dims[0], groups, group_len]).layer_norm(ones, zeros, epsilon);
            Ok(normed.reshape(&dims).scale_channels(weight.wide(), bias.wide()).cast(self.dtype()))
        })
    }

    pub(super) fn with_channel_vectors(self, vectors: &[Self]) -> Built<'g> {
        rules::rank_at_least(&self.shape(), 2)?;
        self.with_vectors(vectors, 1)
    }

    fn with_vectors(self, vectors: &[Self], axis: i64) -> Built<'g> {
        self.obeying(vectors, &[], move |judge, shapes, _| {
            rules::vectors_along(judge, shapes[0], &shapes[1..], axis)
        })
    }

    fn scale_channels(self, scale: Self, shift: Self) -> Self {
        self * self.per_channel(scale) + self.per_channel(shift)
    }

    /// `vector` in a shape that broadcasts along this tensor's channels.
    fn per_channel(self, vector: Self) -> Self {
        let mut shape = vec![Dim::fixed(1); self.rank().max(2) - 1];
        shape[0] = self.dim(1);
        vector.reshape(&shape)
    }
}
