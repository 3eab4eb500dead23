//! What one fused operator computes, apart from which tensors it is applied to.

use super::kernel::{Kernel, Merge, Overwrites, Split};
use crate::geometry::{Cut, DEPTH, Dims, Partition, Read, Span, View, volume};
use half::f16;
use smallvec::SmallVec;
use std::fmt;
use tilewright_ir::{
    DType,
    primitive::{BinaryOp, CompareOp, Reach, ReduceOp, UnaryOp},
};

/// A kernel and the elementwise stages that follow it. Equal works are planned once.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Work {
    pub kernel: Kernel,
    /// The depth, then the shape of the result.
    pub space: Dims,
    /// The kernel's operands, then those of the stages.
    pub reads: Vec<Read>,
    /// How many of `reads` are the kernel's.
    pub arity: usize,
    /// The type that the kernel gives.
    pub dtype: DType,
    pub stages: Vec<Stage>,
    /// If this is each chip's share of a larger work, the axis of the space that is cut, and how.
    pub cut: Option<(usize, Cut)>,
}

/// A function of each element of the result so far.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stage {
    pub function: Function,
    pub arguments: SmallVec<[Argument; 3]>,
    /// The type that it gives. A binary function widens its arguments to that.
    pub dtype: DType,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Function {
    Unary(UnaryOp),
    Binary(BinaryOp),
    Compare(CompareOp),
    Select,
    Cast,
    /// `x * sigmoid(x)`.
    Silu,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Argument {
    /// What the kernel, or the stage before, gave.
    Running,
    /// A position in [`Work::reads`].
    Read(usize),
    /// What the stage at this position gave. Only the host has these.
    Stage(usize),
    /// A constant that is part of the code: its little-endian bytes.
    Scalar(DType, u64),
}

impl Argument {
    /// Whether it is the float 2.
    pub fn is_two(self) -> bool {
        match self {
            // Its bits are the same in both.
            Self::Scalar(DType::F16 | DType::BF16, bits) => {
                bits == f16::from_f32(2.0).to_bits().into()
            }
            Self::Scalar(DType::F32, bits) => bits == 2_f32.to_bits().into(),
            Self::Scalar(DType::F64, bits) => bits == 2_f64.to_bits(),
            _ => false,
        }
    }
}

impl Stage {
    /// Whether it divides integers, and so can fail.
    pub fn can_fail(&self) -> bool {
        self.dtype.is_integer()
            && matches!(self.function, Function::Binary(BinaryOp::Div | BinaryOp::Rem))
    }
}

impl Work {
    pub fn shape(&self) -> &[usize] {
        &self.space[DEPTH + 1..]
    }

    pub fn is_product(&self) -> bool {
        matches!(
            self.kernel,
            Kernel::MatMul { .. }
                | Kernel::CodedMatMul(_)
                | Kernel::QuantizedMatMul(_)
                | Kernel::Conv { .. }
        )
    }

    /// Whether it is only elementwise stages.
    pub fn is_chain(&self) -> bool {
        self.kernel == Kernel::Copy
    }

    /// Whether it is a chain that cannot fail.
    pub fn is_pure_chain(&self) -> bool {
        self.is_chain() && !self.stages.iter().any(Stage::can_fail)
    }

    /// The type after the last stage.
    pub fn result_dtype(&self) -> DType {
        self.stages.last().map_or(self.dtype, |stage| stage.dtype)
    }

    /// Whether cells may divide this axis of the space.
    pub fn can_cut(&self, axis: usize) -> bool {
        match self.split() {
            Split::Rows(row) => axis != row + 1,
            Split::Depth(Merge::Weighted(_), _) => axis != self.shape().len(),
            Split::Anywhere | Split::Depth(..) | Split::Rounds(_) => true,
        }
    }

    /// Whether those cells may go to different tiles.
    pub fn can_spread(&self, axis: usize) -> bool {
        self.can_cut(axis) && !(axis == DEPTH && matches!(self.split(), Split::Rounds(_)))
    }

    /// Whether they may go to different chips. Attention counts its queries and keys from the end.
    pub fn can_divide(&self, axis: usize) -> bool {
        let is_counted = matches!(self.kernel, Kernel::BlockedAttention(it)
            if axis == DEPTH || (axis + 1 == self.shape().len() && it.reach != Reach::All));
        self.space[axis] > 1 && self.can_spread(axis) && !is_counted
    }

    /// How many times its own size the work is of which it is a chip's share.
    pub fn shares(&self) -> f64 {
        self.cut.map_or(1.0, |(_, cut)| cut.len as f64 / cut.share as f64)
    }

    /// Whether a tile can fetch from DRAM just what it turns out to need of this operand.
    pub fn looks_up(&self, position: usize) -> bool {
        position == 0 && matches!(self.kernel, Kernel::Gather(_))
    }

    /// Whether stages, or the rounding to the result's type, follow the merging of partial results.
    pub fn has_finish(&self) -> bool {
        !self.stages.is_empty() || self.partial_dtype() != self.dtype
    }

    /// In one of how many rounds a tile needs the operand at this position. Only the last finishes.
    pub fn period_of(&self, position: usize, partition: &Partition) -> usize {
        if position < self.arity { 1 } else { partition.rounds }
    }

    /// The kernel alone, which leaves partial results.
    pub fn unfinished(&self) -> Self {
        let (reads, dtype) = (self.reads[..self.arity].into(), self.partial_dtype());
        Self { reads, dtype, stages: Vec::new(), ..self.clone() }
    }

    /// The work that merges so many of those, and finishes them.
    pub fn merging(&self, parts: usize) -> Self {
        let partials = Read {
            dtype: self.partial_dtype(),
            view: View::dense(&[&[parts], self.shape()].concat()),
            spans: [Span::Whole]
                .into_iter()
                .chain((1..self.space.len()).map(Span::Follow))
                .collect(),
            is_computed: true,
            shift: None,
        };
        let mut stages = self.stages.clone();
        for argument in stages.iter_mut().flat_map(|stage| &mut stage.arguments) {
            if let Argument::Read(position) = argument {
                *position = *position - self.arity + 1;
            }
        }
        Self {
            kernel: Kernel::Merge(self.merge()),
            space: [&[1], self.shape()].concat().into(),
            reads: [&[partials], &self.reads[self.arity..]].concat(),
            arity: 1,
            dtype: self.dtype,
            stages,
            cut: None,
        }
    }

    /// Whether the kernel itself goes on from the result of the round before.
    pub fn continues(&self) -> bool {
        matches!(self.kernel, Kernel::MatMul(_) | Kernel::Conv(_))
            || matches!(self.split(), Split::Rounds(_))
    }

    /// How many of the first operands arrive in one inbox, one after another. These are the parts
    /// of a `concat`, of which a cell needs no more than its own size in all.
    pub fn abutting(&self) -> usize {
        if self.kernel == Kernel::Assemble(false) { self.arity } else { 0 }
    }

    /// The size of the inbox of the operand at this position.
    pub fn inbox_bytes(&self, position: usize, partition: &Partition) -> usize {
        if position < self.abutting() {
            return volume(&partition.results.block) * self.dtype.size();
        }
        self.reads[position].cell_bytes(partition)
    }

    /// The room to make one block of the result in. Partial results are finished where they lie.
    pub fn outbox_bytes(&self, partition: &Partition) -> usize {
        let partial = if partition.rounds > 1 { self.partial_dtype().size() } else { 0 };
        volume(&partition.results.block) * self.result_dtype().size().max(partial)
    }

    /// Whether a vertex may write its result over this operand, if both are the same size.
    pub fn can_overwrite(&self, position: usize) -> bool {
        let read = &self.reads[position];
        let is_spent_in_time = matches!(
            (self.overwrites(), position),
            (Some(Overwrites::Any), _) | (Some(Overwrites::First), 0)
        );
        let size = self.result_dtype().size();
        is_spent_in_time
            && read.view.len() == volume(self.shape())
            && [read.dtype.size(), self.dtype.size()] == [size; 2]
    }

    /// How the results of cells at different depths are joined, for kernels that have a depth.
    pub fn merge(&self) -> Merge {
        let Split::Depth(merge, _) = self.split() else { return Merge::Reduce(ReduceOp::Sum) };
        merge
    }

    /// The type in which partial results wait to be merged.
    pub fn partial_dtype(&self) -> DType {
        if let Split::Depth(_, dtype) | Split::Rounds(dtype) = self.split() {
            dtype
        } else {
            self.dtype
        }
    }

    /// A multiplication and an addition for each index of the space, and position of a window.
    pub(super) fn product_flops(&self) -> f64 {
        2.0 * volume(self.shape()) as f64 * (self.space[DEPTH] * self.window_len()) as f64
    }

    /// Whether a kernel with windows gives its channels after the axes that they slide along.
    pub fn gives_channels_last(&self) -> bool {
        !matches!(self.reads[0].spans.last(), Some(&Span::Window(axis, _)) if axis == self.shape().len())
    }

    /// The positions under one window, or 1 for a kernel without windows.
    pub fn window_len(&self) -> usize {
        let spans = self.reads.iter().take(1).flat_map(|read| &read.spans);
        spans.fold(1, |len, span| match span {
            Span::Window(_, window) => len.saturating_mul(window.size),
            _ => len,
        })
    }
}

impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A variant's name, without its fields.
        let lower = |variant: &dyn fmt::Debug| -> String {
            format!("{variant:?}")
                .to_lowercase()
                .chars()
                .take_while(|c| c.is_alphanumeric())
                .collect()
        };
        let kernel = match &self.kernel {
            Kernel::Copy if !self.stages.is_empty() => None,
            Kernel::Reduce(op, _) => Some(lower(op)),
            other => Some(lower(other)),
        };
        let stages = self.stages.iter().map(|stage| match &stage.function {
            Function::Unary(op) => lower(op),
            Function::Binary(op) => lower(op),
            Function::Compare(op) => lower(op),
            other => lower(other),
        });
        f.write_str(&kernel.into_iter().chain(stages).collect::<Vec<_>>().join("+"))
    }
}
