//! Convolution and pooling, over `[batch, channels, spatial..]`.

use crate::{
    Built, Dim, Failure, Sums, Value,
    op::{DimId, Op},
    primitive::{ReduceOp, Window},
    rules,
};

/// How a window slides. Each list has one entry for each spatial axis.
#[derive(Clone, Debug)]
pub struct Sliding<'g> {
    /// The distance between windows.
    pub stride: Vec<Dim<'g>>,
    /// What is added before and after the input.
    pub padding: Vec<(Dim<'g>, Dim<'g>)>,
    /// The distance between a window's positions.
    pub dilation: Vec<Dim<'g>>,
}

impl<'g> Sliding<'g> {
    fn windows(&self, x: Value<'g>, sizes: &[Dim<'g>]) -> Result<Vec<Window<Dim<'g>>>, Failure> {
        let spatial = rules::spatial_axes(&x.shape(), None)?;
        for given in [sizes.len(), self.stride.len(), self.padding.len(), self.dilation.len()] {
            rules::one_per_spatial_axis(given, spatial)?;
        }
        let window = |axis: usize| {
            let (before, after) = self.padding[axis];
            let (stride, dilation) = (self.stride[axis], self.dilation[axis]);
            Window { size: sizes[axis], stride, dilation, before, after }
        };
        Ok((0..spatial).map(window).collect())
    }

    pub(super) fn kernel_windows(
        &self,
        x: Value<'g>,
        weight: Value<'g>,
    ) -> Result<Vec<Window<Dim<'g>>>, Failure> {
        rules::spatial_axes(&x.shape(), None)?;
        rules::kernel_rank(&x.shape(), &weight.shape())?;
        self.windows(x, &weight.dims()[2..])
    }
}

impl<'g> Value<'g> {
    /// Cross-correlates with a weight of `[out, channels / groups, kernel..]`.
    #[track_caller]
    pub fn conv(self, weight: Self, sliding: &Sliding<'g>, groups: Dim<'g>) -> Self {
        self.conv_to(Sums::Rounded, weight, sliding, groups)
    }

    /// As [`conv`](Self::conv), giving these sums.
    #[track_caller]
    pub fn conv_to(self, sums: Sums, weight: Self, sliding: &Sliding<'g>, groups: Dim<'g>) -> Self {
        self.operator("conv", &[weight], || {
            let windows = self.intern_windows(&sliding.kernel_windows(self, weight)?)?;
            sums.push(Op::Conv(windows, self.builder().intern(groups)?), [self, weight])
        })
    }

    /// Combines the elements of each window. Padding counts as the reduction's identity.
    #[track_caller]
    pub fn pool(self, op: ReduceOp, size: &[Dim<'g>], sliding: &Sliding<'g>) -> Self {
        self.operator("pool", &[], || self.pooled(op, size, sliding))
    }

    /// The mean of each window. Padding counts as zeros.
    #[track_caller]
    pub fn avg_pool(self, size: &[Dim<'g>], sliding: &Sliding<'g>) -> Self {
        self.operator("avg_pool", &[], || {
            let sum = self.widened()?.pooled(ReduceOp::Sum, size, sliding)?;
            let count = size.iter().fold(Dim::fixed(1), |count, &len| count * len);
            Ok((sum / self.builder().size(count, sum.dtype())).cast(self.dtype()))
        })
    }

    fn pooled(self, op: ReduceOp, size: &[Dim<'g>], sliding: &Sliding<'g>) -> Built<'g> {
        self.builder()
            .push(Op::Pool(op, self.intern_windows(&sliding.windows(self, size)?)?), &[self])
    }

    fn intern_windows(self, windows: &[Window<Dim<'g>>]) -> Result<Vec<Window<DimId>>, Failure> {
        self.builder().intern_each(windows, |window, intern| window.map(intern))
    }
}
