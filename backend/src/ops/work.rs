//! What one fused operator computes, apart from which tensors it is applied to.

use crate::geometry::{DEPTH, Dims, Read, Span, volume};
use smallvec::SmallVec;
use std::fmt;
use tilewright_ir::{
    DType,
    primitive::{BinaryOp, Claim, CompareOp, Extreme, ReduceOp, UnaryOp},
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
}

/// What a tile does with the operands of a cell. Axes are those of the result.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kernel {
    /// The operand itself, repeated along its axes of length 1.
    Copy,
    Iota,
    /// Puts each operand where its spans place it, over the first if that is a fill value.
    Assemble {
        filled: bool,
    },
    /// Over these axes of the operand.
    Reduce(ReduceOp, Dims),
    /// Joins the partial results along the operand's first axis.
    Merge(Merge),
    ArgReduce(Extreme, usize),
    ArgSort(Extreme, usize),
    CumSum(usize),
    Softmax(usize),
    LayerNorm {
        epsilon: Real,
    },
    /// `[.., m, k]` by `[.., k, n]`, summed in `sums`.
    MatMul {
        sums: DType,
    },
    /// `[n, group, c, spatial..]` by `[group, o, c, kernel..]`, summed in `sums`. On the host it
    /// gives `[n, spatial.., group, o]`.
    Conv {
        sums: DType,
    },
    Pool(ReduceOp),
    /// `[table, indices]`, with the indices along that axis. A cell gives zero bits for the rows
    /// that it does not have.
    Gather(usize),
    /// As `Gather`, with an index for each element.
    GatherElements(usize),
    Scatter(Option<ReduceOp>, usize),
    /// The first operand, if the claim holds of it.
    Assert(Claim),
    /// `[query, key, value]` and perhaps a mask, on the host only. The result has the queries before
    /// the heads, as the next layer wants them.
    Attention {
        scale: Real,
    },
}

/// How partial results become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Merge {
    Reduce(ReduceOp),
    /// All but one are zero bits.
    Owner,
}

/// An `f64` that can be hashed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Real(u64);

impl Real {
    pub fn new(value: f64) -> Self {
        Self(value.to_bits())
    }

    pub fn get(self) -> f64 {
        f64::from_bits(self.0)
    }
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
    /// A constant that is part of the code: its little-endian bytes.
    Scalar(DType, u64),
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
        matches!(self.kernel, Kernel::MatMul { .. } | Kernel::Conv { .. })
    }

    /// The type after the last stage.
    pub fn result_dtype(&self) -> DType {
        self.stages.last().map_or(self.dtype, |stage| stage.dtype)
    }

    /// Whether cells may divide this axis of the space.
    pub fn can_cut(&self, axis: usize) -> bool {
        match self.kernel {
            Kernel::ArgSort(_, row) | Kernel::CumSum(row) | Kernel::Softmax(row) => axis != row + 1,
            Kernel::LayerNorm { .. } => axis != self.space.len() - 1,
            _ => true,
        }
    }

    /// Whether a vertex may write its result over this operand, if both are the same size: it
    /// reads each element, or each row, before it writes it.
    pub fn can_overwrite(&self, position: usize) -> bool {
        let read = &self.reads[position];
        let is_spent_in_time = match self.kernel {
            Kernel::Copy | Kernel::Merge(_) => true,
            Kernel::Softmax(_) | Kernel::LayerNorm { .. } | Kernel::CumSum(_) => position == 0,
            Kernel::Scatter(..) => position == 0,
            _ => false,
        };
        let size = self.result_dtype().size();
        is_spent_in_time
            && read.view.len() == volume(self.shape())
            && [read.dtype.size(), self.dtype.size()] == [size; 2]
    }

    /// How the results of cells at different depths are joined, for kernels that have a depth.
    pub fn merge(&self) -> Merge {
        match self.kernel {
            Kernel::Reduce(op, _) => Merge::Reduce(op),
            Kernel::Gather(_) | Kernel::GatherElements(_) => Merge::Owner,
            _ => Merge::Reduce(ReduceOp::Sum),
        }
    }

    /// The type in which partial results wait to be merged.
    pub fn partial_dtype(&self) -> DType {
        match self.kernel {
            Kernel::MatMul { sums } | Kernel::Conv { sums } => sums,
            Kernel::Reduce(ReduceOp::Sum | ReduceOp::Prod, _) => widened(self.dtype),
            _ => self.dtype,
        }
    }

    /// The multiplications and additions of a product. Other kernels count as none.
    pub fn flops(&self) -> f64 {
        match self.kernel {
            Kernel::MatMul { .. } | Kernel::Conv { .. } => {
                let depth = self.space[DEPTH] * self.window_len();
                2.0 * volume(self.shape()) as f64 * depth as f64
            }
            Kernel::Attention { .. } => {
                let (key, width) = (&self.reads[1].view.shape, self.space[self.space.len() - 1]);
                let (keys, depth) = (key[key.len() - 2], key[key.len() - 1]);
                2.0 * (volume(self.shape()) / width) as f64 * keys as f64 * (depth + width) as f64
            }
            _ => 0.0,
        }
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

/// The type in which arithmetic on `dtype` is carried out.
pub(crate) fn widened(dtype: DType) -> DType {
    if matches!(dtype, DType::F16 | DType::BF16) { DType::F32 } else { dtype }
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
