//! Convolution and pooling, over `[batch, channels, spatial..]`.

use crate::{
    Built, Dim, Failure, Sums, Value,
    op::{Check, DimId, Op},
    primitive::{Padding, ReduceOp, Window},
    rules::{self, Cut},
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

    fn kernel_windows(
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

    /// The transpose of [`conv`](Self::conv), with a weight of `[channels, out / groups, kernel..]`.
    /// The padding is cut from the result, and `extra` is added at the end of each spatial axis.
    #[track_caller]
    pub fn conv_transpose(
        self,
        weight: Self,
        sliding: &Sliding<'g>,
        extra: &[Dim<'g>],
        groups: Dim<'g>,
    ) -> Self {
        let (builder, zero, one) = (self.builder(), Dim::fixed(0), Dim::fixed(1));
        self.operator("conv_transpose", &[weight], || {
            let windows = sliding.kernel_windows(self, weight)?;
            rules::one_per_spatial_axis(extra.len(), windows.len())?;
            let (interned, extra_ids) =
                (self.intern_windows(&windows)?, builder.intern_all(extra)?);
            let check = Check::ConvTranspose(interned, extra_ids, builder.intern(groups)?);
            let x = builder.check(check, &[self, weight])?;

            // Spread the input out, and slide the mirrored kernel over it one step at a time.
            let mut spread = vec![Padding { before: zero, after: zero, between: zero }; 2];
            let mut plain = Sliding {
                stride: vec![one; windows.len()],
                padding: Vec::new(),
                ..sliding.clone()
            };
            let mut surplus = Vec::new();
            for (window, &extra) in windows.iter().zip(extra) {
                spread.push(Padding { before: zero, after: zero, between: window.stride - 1 });
                let overhang = (window.size - 1) * window.dilation;
                let (before, after) = (overhang - window.before, overhang + extra - window.after);
                plain.padding.push((before.max(0), after.max(0)));
                surplus.push(((zero - before).max(0), (zero - after).max(0)));
            }
            let y =
                x.pad(&spread, x.scalar_like(0.0)).conv(weight.mirrored(groups), &plain, groups);
            let crop = |(axis, (before, after))| Cut::range(before, y.dim(axis) - after);
            let cuts = [Cut::every(1); 2].into_iter().chain((2..).zip(surplus).map(crop));
            Ok(y.slice(&cuts.collect::<Vec<_>>()))
        })
    }

    /// A weight with its spatial axes reversed, and its two channel axes swapped in each group.
    fn mirrored(self, groups: Dim<'g>) -> Self {
        let dims = self.dims();
        let (inputs, outputs, kernel) = (dims[0] / groups, dims[1], &dims[2..]);
        let swapped = self.reshape(&[&[groups, inputs, outputs], kernel].concat()).transpose(1, 2);
        let reversed = (0..dims.len()).map(|axis| Cut::every(if axis < 2 { 1 } else { -1 }));
        swapped
            .reshape(&[&[groups * outputs, inputs], kernel].concat())
            .slice(&reversed.collect::<Vec<_>>())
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
