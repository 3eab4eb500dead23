//! Calls the kernel that computes one cell of an operator.

use super::bridge;
use crate::{
    geometry::{DEPTH, PerAxis, Region, Span},
    ops::{Kernel, Merge, Work},
};
use smallvec::SmallVec;
use tilewright_ir::{
    BadValue, DType,
    primitive::{Claim, ReduceOp},
};
use tilewright_kernels::{
    self as kernels, BinaryOp, Buffer, Layout, Part, Partials, Threads, View, Window,
};

/// The operands of one cell, which are all that its vertex can see.
pub(crate) type Operands<'a> = SmallVec<[View<'a>; 4]>;

#[derive(Clone, Copy)]
pub(crate) struct Cell<'a> {
    pub work: &'a Work,
    /// Its part of the work's space.
    pub region: &'a Region,
    /// For each read, the region that the cell needs.
    pub operands: &'a [View<'a>],
    pub threads: Threads,
}

impl Cell<'_> {
    pub fn shape(&self) -> &[usize] {
        &self.region.shape[DEPTH + 1..]
    }

    /// Runs the work's kernel. A product gives its sums, and adds them to `out` if `accumulate`.
    pub fn run_kernel(&self, accumulate: bool, out: &mut [u8]) -> Result<(), BadValue> {
        let Self { work, region, operands, threads } = *self;
        let x = || &operands[0];
        let partials = |sums| Partials { ty: bridge::ty(sums), accumulate };
        let part = |axis: usize, bound: usize| Some(Part { first: region.start[axis], bound });
        let table_part = || part(DEPTH, work.space[DEPTH]);
        match work.kernel {
            Kernel::Copy => {
                kernels::copy(&x().with_layout(x().layout().broadcast(self.shape())), out, threads);
            }
            Kernel::Iota => kernels::iota(region.start[DEPTH + 1] as i64, out),
            Kernel::Assemble { filled } => self.assemble(filled, out),
            Kernel::Reduce(op, ref axes) => {
                kernels::reduce(
                    bridge::reduce(op),
                    x(),
                    axes,
                    bridge::ty(work.dtype),
                    out,
                    threads,
                );
            }
            Kernel::Merge(_) => unreachable!("an executor merges partial results itself"),
            Kernel::ArgReduce(end, axis) => {
                kernels::arg_reduce(bridge::extreme(end), x(), axis, out, threads);
            }
            Kernel::ArgSort(end, axis) => {
                kernels::arg_sort(bridge::extreme(end), x(), axis, out, threads);
            }
            Kernel::CumSum(axis) => kernels::cumsum(x(), axis, out, threads),
            Kernel::Softmax(axis) => kernels::softmax(x(), axis, out, threads),
            Kernel::LayerNorm { epsilon } => {
                kernels::layer_norm(x(), &operands[1], &operands[2], epsilon.get(), out, threads);
            }
            Kernel::MatMul { sums } => kernels::tile_matmul(x(), &operands[1], partials(sums), out),
            Kernel::Conv { sums } => {
                let (x, filters) = (merge_axes(x(), 1), merge_axes(&operands[1], 0));
                let groups = self.shape()[1];
                kernels::tile_conv(&x, &filters, &self.windows(), groups, partials(sums), out);
            }
            Kernel::Pool(op) if work.gives_channels_last() => {
                kernels::pool_channels_last(bridge::reduce(op), x(), &self.windows(), out, threads)
            }
            Kernel::Pool(op) => {
                kernels::pool(bridge::reduce(op), x(), &self.windows(), out, threads)
            }
            Kernel::Gather(axis) => {
                kernels::gather(x(), axis, table_part(), &operands[1], out, threads)
                    .map_err(bridge::fault)?
            }
            Kernel::GatherElements(axis) => {
                kernels::gather_elements(x(), axis, table_part(), &operands[1], out)
                    .map_err(bridge::fault)?;
            }
            Kernel::Scatter(op, axis) => {
                let (op, part) = (op.map(bridge::reduce), part(axis + 1, work.shape()[axis]));
                kernels::scatter_elements(op, x(), axis, part, &operands[1], &operands[2], out)
                    .map_err(bridge::fault)?;
            }
            Kernel::Assert(claim) => {
                kernels::copy(&x().with_layout(x().layout().broadcast(self.shape())), out, threads);
                self.check(claim, out)?;
            }
            Kernel::Attention { scale } => {
                let (query, key, value) = (operands[0], operands[1], operands[2]);
                let mask = operands[..work.arity].get(3).copied();
                let rank = self.shape().len();
                let layout = Layout::dense(self.shape()).transpose(rank - 3, rank - 2);
                kernels::Attention { query, key, value, mask, scale: scale.get() }
                    .run(out, &layout, threads);
            }
        }
        Ok(())
    }

    /// The work's windows, with the padding that is left at the edges of this cell's region.
    pub fn windows(&self) -> SmallVec<[Window; 3]> {
        let axes = self.work.reads[0].spans.iter().zip(self.operands[0].shape());
        let windows = axes.filter_map(|(span, &len)| {
            let Span::Window(axis, window) = *span else { return None };
            let (size, stride, dilation) = (window.size, window.stride, window.dilation);
            let reach = (self.region.shape[axis] - 1) * stride + (size - 1) * dilation + 1;
            let before = window.before.saturating_sub(self.region.start[axis] * stride).min(reach);
            Some(Window { size, stride, dilation, before, after: reach - before - len })
        });
        windows.collect()
    }

    fn check(&self, claim: Claim, values: &[u8]) -> Result<(), BadValue> {
        let fault = match claim {
            Claim::Labels => {
                let mut classes = [0_i64];
                kernels::copy(
                    &self.operands[1],
                    bytemuck::cast_slice_mut(&mut classes),
                    Threads::One,
                );
                let mut labels = values.chunks(size_of::<i64>()).map(bytemuck::pod_read_unaligned);
                let wrong = labels.find(|label| !(0..classes[0]).contains(label));
                wrong.map(|label| BadValue::Label { label, classes: classes[0] as usize })
            }
            Claim::Finite(culprit) => values.contains(&0).then_some(BadValue::NotFinite(culprit)),
        };
        fault.map_or(Ok(()), Err)
    }

    fn assemble(&self, filled: bool, out: &mut [u8]) {
        let whole = Layout::dense(self.shape());
        let mut pieces = self.work.reads.iter().zip(self.operands).take(self.work.arity);
        if filled && let Some((_, fill)) = pieces.next() {
            kernels::copy(
                &fill.with_layout(fill.layout().broadcast(self.shape())),
                out,
                self.threads,
            );
        }
        for (read, piece) in pieces.filter(|(_, piece)| !piece.layout().is_empty()) {
            let (region, mut layout) = (read.region(self.region), whole);
            for span in &read.spans {
                if let Span::Placed { axis, before, step } = *span {
                    let first = before + region.start[axis - 1] * step - self.region.start[axis];
                    layout = layout.slice(axis - 1, first, step as isize, region.shape[axis - 1]);
                }
            }
            kernels::copy_into(piece, out, &layout, self.threads);
        }
    }
}

/// Joins the groups of a convolution's operand, at `axis`, with the channels in them.
pub(crate) fn merge_axes<'a>(view: &View<'a>, axis: usize) -> View<'a> {
    let layout = view.layout();
    let mut shape = PerAxis::from_slice(layout.shape());
    let mut strides = PerAxis::from_slice(layout.strides());
    let inner = shape.remove(axis + 1);
    shape[axis] *= inner;
    strides.remove(if inner == 1 { axis + 1 } else { axis });
    view.with_layout(Layout::new(layout.offset(), &shape, &strides))
}

/// Joins one more partial result to `total`. Every executor joins them in the same order.
pub(crate) fn merge_into(
    merge: Merge,
    dtype: DType,
    part: &[u8],
    total: &mut [u8],
    spare: &mut Buffer,
) {
    let op = match (merge, dtype) {
        (Merge::Owner, _) | (Merge::Reduce(ReduceOp::Max), DType::Bool) => {
            return total.iter_mut().zip(part).for_each(|(total, part)| *total |= part);
        }
        (Merge::Reduce(ReduceOp::Sum), DType::F32) => {
            let (total, part) = (bytemuck::cast_slice_mut(total), bytemuck::cast_slice(part));
            return total
                .iter_mut()
                .zip(part)
                .for_each(|(total, part): (&mut f32, &f32)| *total += part);
        }
        (Merge::Reduce(ReduceOp::Min), DType::Bool) => BinaryOp::And,
        (Merge::Reduce(ReduceOp::Sum), _) => BinaryOp::Add,
        (Merge::Reduce(ReduceOp::Prod), _) => BinaryOp::Mul,
        (Merge::Reduce(ReduceOp::Max), _) => BinaryOp::Max,
        (Merge::Reduce(ReduceOp::Min), _) => BinaryOp::Min,
    };
    let before = spare.room(total.len());
    before.copy_from_slice(total);
    let vector = |bytes| View::dense(bridge::ty(dtype), bytes, &[part.len() / dtype.size()]);
    kernels::binary(op, &vector(before), &vector(part), total, Threads::One)
        .expect("only division fails");
}
