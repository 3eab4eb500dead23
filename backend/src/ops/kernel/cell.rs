//! One cell of an operator, as its kernel is given it.

use crate::{
    bridge,
    geometry::{DEPTH, Peer, PerAxis, Region, Span},
    ops::Work,
};
use smallvec::SmallVec;
use tilewright_ir::{
    BadValue, DType,
    primitive::{Claim, Quantized, ReduceOp},
};
use tilewright_kernels::{self as kernels, Buffer, Layout, Part, Partials, Threads, View, Window};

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
    pub peer: Peer,
    /// Whether an earlier round has left a result to add to.
    pub accumulate: bool,
}

impl Cell<'_> {
    pub fn shape(&self) -> &[usize] {
        &self.region.shape[DEPTH + 1..]
    }

    /// Fills the cell with an operand, repeated along its axes of length 1.
    pub(super) fn repeat(&self, x: &View, out: &mut [u8]) {
        kernels::copy(&x.with_layout(x.layout().broadcast(self.shape())), out, self.threads);
    }

    pub fn multiply_quantized(
        &self,
        form: Quantized,
        epilogue: &kernels::Epilogue,
        out: &mut [u8],
    ) {
        let [x, codes, scales, zeros @ ..] = &self.operands[..self.work.arity] else {
            unreachable!("it has its arguments")
        };
        let matrix = kernels::QuantizedMatrix {
            bits: form.bits.into(),
            codes,
            scales,
            zeros: zeros.first(),
        };
        matrix.multiply(x, form.may_round, epilogue, out, self.threads);
    }

    pub(super) fn partials(&self, sums: DType) -> Partials {
        Partials { ty: bridge::ty(sums), accumulate: self.accumulate }
    }

    /// Where it begins on an axis of the space that all chips have between them.
    pub(super) fn first(&self, axis: usize) -> usize {
        let cut = self.work.cut.filter(|it| it.0 == axis);
        self.region.start[axis] + cut.map_or(0, |(_, cut)| cut.start(self.peer))
    }

    /// Its part of that axis.
    pub(super) fn part(&self, axis: usize) -> Option<Part> {
        let cut = self.work.cut.filter(|it| it.0 == axis);
        Some(Part {
            first: self.first(axis),
            bound: cut.map_or(self.work.space[axis], |it| it.1.len),
        })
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

    pub(super) fn check(&self, claim: Claim, values: &[u8]) -> Result<(), BadValue> {
        let bound = || {
            let mut bound = 0_i64;
            kernels::copy(&self.operands[1], bytemuck::bytes_of_mut(&mut bound), Threads::One);
            bound
        };
        let mut integers = values.chunks(size_of::<i64>()).map(bytemuck::pod_read_unaligned);
        let fault = match claim {
            Claim::Labels => {
                let classes = bound();
                let wrong = integers.find(|label| !(0..classes).contains(label));
                wrong.map(|label| BadValue::Label { label, classes: classes as usize })
            }
            Claim::Indices => {
                let len = bound();
                let wrong = integers.find(|index| !(0..len).contains(index));
                wrong.map(|index| BadValue::Index { index, len: len as usize })
            }
            Claim::Room => {
                let room = bound() as usize;
                integers.find_map(|length| BadValue::of_length(length, room))
            }
            Claim::Finite(culprit) => values.contains(&0).then_some(BadValue::NotFinite(culprit)),
        };
        fault.map_or(Ok(()), Err)
    }

    /// Gives `then` an operand as the type of the kernel, which may be wider.
    fn with_own_type<T>(&self, x: &View, then: impl FnOnce(&View) -> T) -> T {
        let own = bridge::ty(self.work.dtype);
        if x.ty() == own {
            return then(x);
        }
        let mut wide = Buffer::zeroed(x.layout().len() * own.size());
        kernels::cast(x, own, &mut wide, self.threads);
        then(&View::dense(own, &wide, x.shape()))
    }

    pub(super) fn sum_runs(&self, x: &View, out: &mut [u8]) {
        let &[outer, runs, run, inner] = self.shape() else { unreachable!("it gives runs") };
        let (mut padded, before) = (Buffer::zeroed(out.len()), self.windows()[0].before);
        let place = Layout::dense(&[outer, runs * run, inner]).slice(1, before, 1, x.shape()[1]);
        self.with_own_type(x, |x| kernels::copy_into(x, &mut padded, &place, self.threads));
        let padded = View::dense(bridge::ty(self.work.dtype), &padded, self.shape());
        kernels::cumsum(&padded, 2, out, self.threads);
    }

    pub(super) fn scatter(
        &self,
        op: Option<ReduceOp>,
        axis: usize,
        [x, at, updates]: [&View; 3],
        out: &mut [u8],
    ) -> Result<(), BadValue> {
        let so_far = self.accumulate.then(|| Buffer::from_bytes(out));
        let own = bridge::ty(self.work.dtype);
        let x = so_far.as_ref().map_or(*x, |bytes| View::dense(own, bytes, self.shape()));
        let mut shape = PerAxis::from_slice(self.shape());
        shape[axis] = self.region.shape[DEPTH];
        let (op, part) = (op.map(bridge::reduce), self.part(axis + 1));
        let outcome = self.with_own_type(&x, |x| {
            self.with_own_type(updates, |updates| {
                let [at, updates] =
                    [at, updates].map(|it| it.with_layout(it.layout().broadcast(&shape)));
                let x = x.with_layout(x.layout().broadcast(self.shape()));
                kernels::scatter_elements(op, &x, axis, part, &at, &updates, out)
            })
        });
        outcome.map_err(bridge::fault)
    }

    pub(super) fn assemble(&self, filled: bool, out: &mut [u8]) {
        let whole = Layout::dense(self.shape());
        let mut pieces = self.work.reads.iter().zip(self.operands).take(self.work.arity);
        if filled && let Some((_, fill)) = pieces.next() {
            self.repeat(fill, out);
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
