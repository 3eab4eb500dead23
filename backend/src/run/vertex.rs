//! The code that a tile runs for a compute step: a kernel, then a chain of elementwise stages.

use super::{
    bridge,
    cell::{Cell, Operands, merge_axes, merge_into},
    weights::Packed,
};
use crate::{
    Error,
    geometry::{Read, volume},
    ops::{Argument, Function, Kernel, Stage, Work},
    program::{Compute, Program},
};
use tilewright_ir::{BadValue, DType, primitive::BinaryOp};
use tilewright_kernels::{self as kernels, Activation, Buffer, Chain, Epilogue, UnaryOp, View};

pub(super) struct Vertex {
    /// The type that the kernel leaves.
    head: DType,
    /// On the host, a product takes on some of the stages itself.
    host_product: Option<Finish>,
    /// The other stages, and the reads that they take after the kernel's result.
    chain: Option<(Chain, Vec<usize>)>,
}

/// The stages that an [`Epilogue`] can do. The numbers are positions among the reads.
#[derive(Default)]
struct Finish {
    scale: Option<usize>,
    bias: Option<usize>,
    residual: Option<usize>,
    activation: Option<Activation>,
}

/// What a real vertex would keep in registers.
#[derive(Default)]
pub(super) struct Registers {
    head: Buffer,
    pub spare: Buffer,
}

/// One run of a vertex.
#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub program: &'a Program,
    pub compute: &'a Compute,
    pub cell: Cell<'a>,
    /// Whether an earlier round has left a result to add to.
    pub accumulate: bool,
    /// What stands for the second operand of a product on the host.
    pub packed: Option<&'a Packed>,
    /// For each read, its bytes if they are dense. Only the host needs them.
    pub dense: &'a [&'a [u8]],
}

impl Vertex {
    pub fn new(program: &Program, work: &Work) -> Self {
        let mut stages = &work.stages[..];
        let (head, host_product) = match work.kernel {
            Kernel::MatMul { .. } | Kernel::Conv { .. } if program.target.chip().is_none() => {
                (work.dtype, Some(Finish::take(work, &mut stages)))
            }
            Kernel::MatMul { sums } | Kernel::Conv { sums } => (sums, None),
            Kernel::Merge(_) => (work.reads[0].dtype, None),
            _ => (work.dtype, None),
        };
        let needs_chain = head != work.dtype || !stages.is_empty();
        Self { head, host_product, chain: needs_chain.then(|| chain(work, head, stages)) }
    }

    /// The first operand of a merge is the partial results, already joined.
    pub fn run(&self, call: Call, out: &mut [u8], registers: &mut Registers) -> Result<(), Error> {
        let Call { cell, accumulate, .. } = call;
        let work = cell.work;
        let head = match (&work.kernel, &self.chain) {
            (Kernel::Copy | Kernel::Merge(_), Some(_)) => cell.operands[0],
            (Kernel::Merge(_), None) => {
                kernels::copy(&cell.operands[0], out, cell.threads);
                return Ok(());
            }
            (Kernel::MatMul { .. } | Kernel::Conv { .. }, None) => return self.kernel(call, out),
            (_, None) if !accumulate => return self.kernel(call, out),
            (_, None) => {
                let part = registers.head.room(out.len());
                self.kernel(call, part)?;
                merge_into(work.merge(), work.dtype, part, out, &mut registers.spare);
                return Ok(());
            }
            (_, Some(_)) => {
                let head = registers.head.room(volume(cell.shape()) * self.head.size());
                self.kernel(call, head)?;
                View::dense(bridge::ty(self.head), head, cell.shape())
            }
        };
        self.finish(call, head, out)
    }

    /// Whether the kernel's result still has to go through [`finish`](Self::finish).
    pub fn has_stages(&self) -> bool {
        self.chain.is_some()
    }

    /// Applies the stages to what the kernel left.
    pub fn finish(&self, call: Call, head: View, out: &mut [u8]) -> Result<(), Error> {
        let (chain, reads) = self.chain.as_ref().expect("the vertex has stages");
        let cell = call.cell;
        let mut inputs = Operands::new();
        inputs.push(head);
        inputs.extend(reads.iter().map(|&read| cell.operands[read]));
        chain.run(&inputs, cell.shape(), out, cell.threads).map_err(|fault| {
            let stage = cell.work.stages.iter().position(Stage::can_fail);
            call.blame(stage.map_or(0, |stage| stage + 1), bridge::fault(fault))
        })
    }

    fn kernel(&self, call: Call, out: &mut [u8]) -> Result<(), Error> {
        let Call { cell, dense, .. } = call;
        let Some(finish) = &self.host_product else {
            return cell.run_kernel(call.accumulate, out).map_err(|fault| call.blame(0, fault));
        };
        let epilogue = &Epilogue {
            scale: finish.scale.map(|read| dense[read]),
            bias: finish.bias.map(|read| dense[read]),
            residual: finish.residual.map(|read| dense[read]),
            activation: finish.activation,
        };
        let (x, threads) = (&cell.operands[0], cell.threads);
        match (&cell.work.kernel, call.packed) {
            (_, Some(Packed::Matrix(matrix))) => matrix.multiply(x, epilogue, out, threads),
            (_, Some(Packed::Filters(filters))) => {
                let (x, original) = (merge_axes(x, 1), filters.original());
                filters.packed.convolve(&x, &original, &cell.windows(), epilogue, out, threads);
            }
            (Kernel::Conv { .. }, _) => {
                let (x, filters) = (merge_axes(x, 1), merge_axes(&cell.operands[1], 0));
                kernels::conv(
                    &x,
                    &filters,
                    &cell.windows(),
                    cell.operands[0].shape()[1],
                    epilogue,
                    out,
                    threads,
                );
            }
            _ => kernels::matmul(x, &cell.operands[1], epilogue, out, threads),
        }
        Ok(())
    }
}

impl Call<'_> {
    /// Puts a fault down to the user's operator behind the node at this position.
    fn blame(&self, position: usize, fault: BadValue) -> Error {
        Error::bad_value(self.program.graph.origin_of(self.compute.nodes[position]), fault)
    }
}

impl Finish {
    /// Takes from the front of `stages` what it can do.
    fn take(work: &Work, stages: &mut &[Stage]) -> Self {
        let shape = work.shape();
        let is_channel = |axis: usize| match work.kernel {
            Kernel::Conv { .. } => axis >= shape.len() - 2,
            _ => axis == shape.len() - 1,
        };
        let bias_shape: Vec<usize> =
            (0..shape.len()).map(|axis| if is_channel(axis) { shape[axis] } else { 1 }).collect();
        let mut take_read = |op: BinaryOp, shape: &[usize]| {
            let Argument::Read(read) = other_argument(stages.first()?, op)? else { return None };
            let Read { view, .. } = &work.reads[read];
            (view.shape[..] == *shape && view.is_contiguous()).then(|| {
                *stages = &stages[1..];
                read
            })
        };
        Self {
            scale: take_read(BinaryOp::Mul, &bias_shape),
            bias: take_read(BinaryOp::Add, &bias_shape),
            residual: take_read(BinaryOp::Add, shape),
            activation: work.dtype.is_float().then(|| take_activation(stages)).flatten(),
        }
    }
}

fn take_activation(stages: &mut &[Stage]) -> Option<Activation> {
    let function = match stages.first()?.function {
        Function::Unary(op) => Some(bridge::unary(op)),
        Function::Silu => Some(UnaryOp::Silu),
        _ => None,
    };
    if let Some(op) = function {
        *stages = &stages[1..];
        return Some(Activation::Function(op));
    }
    let mut take_bound = |op: BinaryOp| {
        let Argument::Scalar(DType::F32, bits) = other_argument(stages.first()?, op)? else {
            return None;
        };
        let bound = f32::from_bits(bits as u32);
        (!bound.is_nan()).then(|| {
            *stages = &stages[1..];
            bound
        })
    };
    let floor = take_bound(BinaryOp::Max)?;
    Some(Activation::Clamp([floor, take_bound(BinaryOp::Min).unwrap_or(f32::INFINITY)]))
}

/// What a stage combines the running value with, if it does so by `op`, which commutes.
fn other_argument(stage: &Stage, op: BinaryOp) -> Option<Argument> {
    match stage.arguments[..] {
        [Argument::Running, other] | [other, Argument::Running] => {
            (stage.function == Function::Binary(op)).then_some(other)
        }
        _ => None,
    }
}

fn chain(work: &Work, head: DType, stages: &[Stage]) -> (Chain, Vec<usize>) {
    let (mut chain, mut reads) = (Chain::new(), Vec::new());
    let input = chain.input(bridge::ty(head));
    let mut running = chain.cast(input, bridge::ty(work.dtype));
    for stage in stages {
        let values = stage.arguments.iter().map(|argument| match *argument {
            Argument::Running => running,
            Argument::Read(read) => {
                reads.push(read);
                chain.input(bridge::ty(work.reads[read].dtype))
            }
            Argument::Scalar(dtype, bits) => {
                chain.constant(bridge::ty(dtype), &bits.to_le_bytes()[..dtype.size()])
            }
        });
        let values: Vec<_> = values.collect();
        running = match stage.function {
            Function::Unary(op) => chain.unary(bridge::unary(op), values[0]),
            Function::Binary(op) => {
                let [a, b] = [0, 1].map(|at| chain.cast(values[at], bridge::ty(stage.dtype)));
                chain.binary(bridge::binary(op), a, b)
            }
            Function::Compare(op) => chain.compare(bridge::compare(op), values[0], values[1]),
            Function::Silu => chain.unary(UnaryOp::Silu, values[0]),
            Function::Select => chain.select(values[0], values[1], values[2]),
            Function::Cast => chain.cast(values[0], bridge::ty(stage.dtype)),
        };
    }
    (chain, reads)
}
