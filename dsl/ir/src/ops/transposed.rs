//! Transposed convolution: a product gives each position's patch of the result, and the patches are
//! added where they overlap. No zero is multiplied, which would waste work and spoil an infinity.

use super::select::product;
use crate::{
    Dim, Sliding, Sums, Value,
    primitive::{Padding, Window},
    rules::{self, Cut},
};

const ZERO: Dim = Dim::fixed(0);
const ONE: Dim = Dim::fixed(1);

impl<'g> Value<'g> {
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
        self.operator("conv_transpose", &[weight], || {
            Ok(self.wide_conv_transpose(weight, sliding, extra, groups).cast(self.dtype()))
        })
    }

    /// As [`conv_transpose`](Self::conv_transpose), giving [wide](Sums::Wide) sums.
    #[track_caller]
    pub fn wide_conv_transpose(
        self,
        weight: Self,
        sliding: &Sliding<'g>,
        extra: &[Dim<'g>],
        groups: Dim<'g>,
    ) -> Self {
        self.operator("conv_transpose", &[weight], || {
            let windows = sliding.kernel_windows(self, weight)?;
            rules::one_per_spatial_axis(extra.len(), windows.len())?;
            // The rule's dimensions are one list, in which each window keeps its places.
            let mut dims = [&[groups], extra].concat();
            let mut place = |dim| {
                dims.push(dim);
                dims.len() - 1
            };
            let places: Vec<_> = windows.iter().map(|window| window.map(&mut place)).collect();
            let x = self.obeying(&[weight], &dims, move |judge, shapes, dims| {
                let windows: Vec<_> = places.iter().map(|it| it.map(|at| dims[at])).collect();
                let extra = &dims[1..=windows.len()];
                rules::conv_transpose(judge, [shapes[0], shapes[1]], &windows, extra, &dims[0])
            })?;

            let (batch, inputs, outputs) = (x.dim(0), x.dim(1) / groups, weight.dim(1));
            let (lengths, kernel) = (&self.dims()[2..], &weight.dims()[2..]);
            let rows = x.reshape(&[batch, groups, inputs, product(lengths)]).transpose(2, 3);
            let columns = weight
                .reshape(&[groups, inputs, outputs, product(kernel)])
                .transpose(2, 3)
                .flatten(2);
            // `[batch, groups, lengths.., kernel.., outputs]`. Each turn joins a length and a kernel axis.
            let mut y = rows.matmul_to(Sums::Wide, columns);
            let (mut joined, mut kept, mut cuts) = (Vec::new(), Vec::new(), vec![Cut::every(1); 2]);
            for (axis, window) in windows.iter().enumerate() {
                let full =
                    (lengths[axis] - 1) * window.stride + (window.size - 1) * window.dilation + 1;
                let end = full + extra[axis] - window.after;
                let patches = y.reshape(&[
                    batch * groups * product(&joined),
                    lengths[axis],
                    product(&lengths[axis + 1..]),
                    window.size,
                    product(&kernel[axis + 1..]) * outputs,
                ]);
                y = patches.overlapped(window, full.max(end));
                joined.push(y.dim(1) * y.dim(2));
                kept.push(end - window.before);
                cuts.push(Cut::range(window.before, end));
            }
            let y = y.reshape(&[&[batch, groups], &joined[..], &[outputs]].concat()).slice(&cuts);
            let last = windows.len() as i64 + 2;
            let order: Vec<i64> = [0, 1, last].into_iter().chain(2..last).collect();
            Ok(y.permute(&order).reshape(&[&[batch, groups * outputs], &kept[..]].concat()))
        })
    }

    /// Adds up `[outer, positions, middle, taps, inner]`, each at `position * stride + tap * dilation`.
    /// Gives `[outer, cells, cell, middle, inner]`, whose cells cover at least `len` places.
    fn overlapped(self, window: &Window<Dim<'g>>, len: Dim<'g>) -> Self {
        let [outer, positions, middle, taps, inner] = [0, 1, 2, 3, 4].map(|axis| self.dim(axis));
        // Taps that are less than a stride apart never meet, so they can move as one cell.
        let stride = window.stride.min(len);
        let (cell, step) =
            if window.dilation.get() == Some(1) { (stride, ONE) } else { (ONE, stride) };
        let [layers, cells] = [taps, len].map(|len| (len - 1) / cell + 1);
        let stacked = self
            .pad_end(3, layers * cell - taps, ZERO)
            .reshape(&[outer, positions, middle, layers, cell, inner])
            .permute(&[0, 3, 1, 4, 2, 5]);
        // Rows that are this much too long each start that much later, once they are cut to length.
        let shift = window.dilation * (layers - 1).min(1);
        let spare = cells + shift - ((positions - 1) * step + 1);
        let shifted = stacked
            .pad_end(2, spare, step - 1)
            .reshape(&[outer, layers * (cells + shift), cell, middle, inner])
            .slice_axis(1, Cut::range(ZERO, layers * cells));
        if layers.get() == Some(1) {
            return shifted;
        }
        shifted.reshape(&[outer, layers, cells, cell, middle, inner]).sum(&[1], false)
    }

    /// Puts zeros after and between the elements of one axis.
    fn pad_end(self, axis: usize, after: Dim<'g>, between: Dim<'g>) -> Self {
        let none = Padding { before: ZERO, after: ZERO, between: ZERO };
        let padding = |own| if own == axis { Padding { after, between, ..none } } else { none };
        self.pad(&(0..self.rank()).map(padding).collect::<Vec<_>>(), self.scalar_like(0.0))
    }
}
