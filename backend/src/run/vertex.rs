//! The code that a tile runs for a compute step: a kernel, then a chain of elementwise stages.

use super::merge::merge_into;
use crate::{
    Error, bridge,
    geometry::volume,
    ops::{Argument, Cell, Function, Kernel, Operands, Stage, Work},
    program::{Compute, Program},
};
use smallvec::SmallVec;
use tilewright_ir::{BadValue, DType};
use tilewright_kernels::{self as kernels, Buffer, Chain, UnaryOp, View};

pub(crate) struct Vertex {
    /// The type that the kernel leaves.
    head: DType,
    /// The stages, and the reads that they take after the kernel's result.
    chain: Option<(Chain, Vec<usize>)>,
    /// The kernel alone, if the stages wait for the last of several rounds.
    unfinished: Option<Box<(Work, Self)>>,
}

/// What a real vertex would keep in registers.
#[derive(Default)]
pub(crate) struct Registers {
    head: Buffer,
    pub spare: Buffer,
}

/// One run of a vertex.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub program: &'a Program,
    pub compute: &'a Compute,
    pub cell: Cell<'a>,
}

impl Vertex {
    pub fn of_step(compute: &Compute) -> Self {
        let work = &*compute.work;
        if !compute.finishes_rounds() {
            return Self::of(work);
        }
        let kernel = work.unfinished();
        let (vertex, head) = (Self::of(&kernel), kernel.dtype);
        Self {
            unfinished: Some(Box::new((kernel, vertex))),
            ..Self::finishing(work, head, &work.stages)
        }
    }

    pub fn of(work: &Work) -> Self {
        let head = match work.kernel {
            Kernel::MatMul(sums) | Kernel::Conv(sums) => sums,
            Kernel::Merge(_) => work.reads[0].dtype,
            _ => work.dtype,
        };
        Self::finishing(work, head, &work.stages)
    }

    /// For a kernel that leaves this type, and these of the work's stages to do.
    pub fn finishing(work: &Work, head: DType, stages: &[Stage]) -> Self {
        let needs_chain = head != work.dtype || !stages.is_empty();
        Self { head, chain: needs_chain.then(|| chain(work, head, stages)), unfinished: None }
    }

    /// The type of what [`run`](Self::run) leaves, if that is to be [finished](Self::finish) after
    /// the last round.
    pub fn partials(&self) -> Option<DType> {
        self.unfinished.is_some().then_some(self.head)
    }

    /// The first operand of a merge is the partial results, already joined.
    pub fn run(&self, call: Call, out: &mut [u8], registers: &mut Registers) -> Result<(), Error> {
        if let Some((work, kernel)) = self.unfinished.as_deref() {
            let operands = &call.cell.operands[..work.arity];
            return kernel.run(
                Call { cell: Cell { work, operands, ..call.cell }, ..call },
                out,
                registers,
            );
        }
        let cell @ Cell { work, accumulate, .. } = call.cell;
        let head = match (&work.kernel, &self.chain) {
            (Kernel::Copy | Kernel::Merge(_), Some(_)) => cell.operands[0],
            (Kernel::Merge(_), None) => {
                kernels::copy(&cell.operands[0], out, cell.threads);
                return Ok(());
            }
            (_, None) if !accumulate || work.continues() => return call.kernel(out),
            (_, None) => {
                let part = registers.head.room(out.len());
                call.kernel(part)?;
                merge_into(work.merge(), work.dtype, part, out, &mut registers.spare);
                return Ok(());
            }
            (_, Some(_)) => {
                let head = registers.head.room(volume(cell.shape()) * self.head.size());
                call.kernel(head)?;
                View::dense(bridge::ty(self.head), head, cell.shape())
            }
        };
        self.finish(call, head, out)
    }

    /// Whether the kernel's result still has to go through [`finish`](Self::finish).
    pub fn has_stages(&self) -> bool {
        self.chain.is_some()
    }

    /// Runs a chain that cannot fail, over the parameter that is its result.
    pub fn update(&self, Call { compute, cell, .. }: Call, out: &mut [u8]) {
        let input =
            |read: usize| (compute.operands[read] != compute.result).then_some(cell.operands[read]);
        let Some((chain, reads)) = &self.chain else {
            let repeated = input(0).map(|x| x.with_layout(x.layout().broadcast(cell.shape())));
            return repeated.iter().for_each(|x| kernels::copy(x, out, cell.threads));
        };
        let inputs: SmallVec<[_; 4]> = [&0].into_iter().chain(reads).map(|&it| input(it)).collect();
        chain.run_in_place(&inputs, cell.shape(), out, cell.threads).expect("it cannot fail");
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
}

impl Call<'_> {
    fn kernel(&self, out: &mut [u8]) -> Result<(), Error> {
        self.cell.run_kernel(out).map_err(|fault| self.blame(0, fault))
    }

    /// Puts a fault down to the user's operator behind the node at this position.
    fn blame(&self, position: usize, fault: BadValue) -> Error {
        Error::bad_value(self.program.graph.origin_of(self.compute.nodes[position]), fault)
    }
}

fn chain(work: &Work, head: DType, stages: &[Stage]) -> (Chain, Vec<usize>) {
    let (mut chain, mut reads) = (Chain::new(), Vec::new());
    let input = chain.input(bridge::ty(head));
    let mut running = chain.cast(input, bridge::ty(work.dtype));
    // The value of each read so far, and of each stage.
    let (mut inputs, mut results) = (vec![None; work.reads.len()], Vec::new());
    if work.is_chain() {
        inputs[0] = Some(running);
    }
    for stage in stages {
        let values = stage.arguments.iter().map(|argument| match *argument {
            Argument::Running => running,
            Argument::Stage(stage) => results[stage],
            Argument::Read(read) => *inputs[read].get_or_insert_with(|| {
                reads.push(read);
                chain.input(bridge::ty(work.reads[read].dtype))
            }),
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
        results.push(running);
    }
    (chain, reads)
}
