//! Joins elementwise operators into chains whose stages may read any earlier one, so that a formula
//! with branches, such as an optimizer's or a gradient's, takes one pass over memory.

use crate::{
    geometry::{Read, View, volume},
    ops::{Argument, Function, Op, OpGraph, StorageOrder, TensorId, Value},
};
use tilewright_ir::primitive::BinaryOp;
use tilewright_kernels::Chain;

/// A stage takes at most five of a chain's values: its own, two constants and their casts.
const MAX_STAGES: usize = (Chain::MAX_VALUES - Chain::MAX_INPUTS) / 5;
/// So few simple stages cost less to repeat for each reader than their result does to store.
const MAX_REPEATED_STAGES: usize = 2;

pub(super) fn join(graph: &mut OpGraph) {
    let mut usages = vec![Usage::default(); graph.tensors.len()];
    graph.kept().for_each(|tensor| usages[tensor.index()].must_be_stored = true);
    for (position, op) in graph.ops.iter().enumerate() {
        usages[op.result.index()].producer = op.work.is_pure_chain().then_some(position);
        for tensor in &op.operands {
            usages[tensor.index()].reads += 1;
            usages[tensor.index()].must_be_stored |= !op.work.is_chain();
        }
    }
    let mut joiner = Joiner { ops: graph.ops.drain(..).map(Some).collect(), usages };
    for position in (0..joiner.ops.len()).rev() {
        while joiner.absorb_one(position).is_some() {}
    }
    graph.ops.extend(joiner.ops.into_iter().flatten());
}

#[derive(Clone, Default)]
struct Usage {
    /// The position of the operator that gives it, if that is a chain that cannot fail.
    producer: Option<usize>,
    reads: usize,
    must_be_stored: bool,
}

struct Joiner {
    ops: Vec<Option<Op>>,
    /// For each tensor.
    usages: Vec<Usage>,
}

impl Joiner {
    /// Makes the chain at this position compute one of its operands itself, if any suits.
    fn absorb_one(&mut self, position: usize) -> Option<()> {
        let op = self.ops[position].as_ref().filter(|op| op.work.is_chain())?;
        let absorbing = |is_wanted: &dyn Fn(&Op, &Usage) -> bool| {
            op.operands.iter().find_map(|tensor| {
                let usage = &self.usages[tensor.index()];
                let earlier = self.ops[usage.producer?].as_ref()?;
                let suits = !usage.must_be_stored && is_wanted(earlier, usage);
                Some((*tensor, suits.then(|| joined(earlier, op))??))
            })
        };
        let reads_of = |tensor| op.operands.iter().filter(|&&it| it == tensor).count();
        let (tensor, joined) = absorbing(&|earlier, usage| reads_of(earlier.result) == usage.reads)
            .or_else(|| absorbing(&|earlier, _| is_cheap(earlier)))?;

        joined.operands.iter().for_each(|it| self.usages[it.index()].reads += 1);
        let mut dropped = self.ops[position].replace(joined)?.operands;
        let usage = &self.usages[tensor.index()];
        if usage.reads == dropped.iter().filter(|&&it| it == tensor).count() {
            dropped.extend(self.ops[usage.producer?].take()?.operands);
        }
        dropped.iter().for_each(|it| self.usages[it.index()].reads -= 1);
        Some(())
    }
}

/// How many of its operands are as large as its result.
fn whole_reads(op: &Op) -> usize {
    op.work.reads.iter().filter(|read| read.view.len() == volume(op.work.shape())).count()
}

fn is_cheap(op: &Op) -> bool {
    use BinaryOp::{Add, Mul, Sub};
    let mut functions = op.work.stages.iter().map(|stage| stage.function);
    functions.len() <= MAX_REPEATED_STAGES
        && functions.all(|it| matches!(it, Function::Cast | Function::Binary(Add | Sub | Mul)))
        && whole_reads(op) <= 1
}

/// One chain that does the stages of both, if the later one reads each element of the earlier one's
/// result once, and the two fit.
fn joined(earlier: &Op, later: &Op) -> Option<Op> {
    let (before, shape) = (earlier.work.stages.len(), later.work.shape());
    let reads = || later.operands.iter().zip(&later.work.reads);
    let mut views = reads().filter(|it| *it.0 == earlier.result).map(|it| &it.1.view);
    let (view, len) = (views.next()?, volume(earlier.work.shape()));
    let suits = (1..=MAX_STAGES.checked_sub(later.work.stages.len())?).contains(&before)
        && earlier.controls_before == later.controls_before
        && (view.offset, view.len(), volume(shape)) == (0, len, len)
        && views.all(|other| other == view)
        // Several operands would each have to be transposed.
        && (view.is_contiguous() || whole_reads(earlier) <= 1);
    let order = StorageOrder::of(view).filter(|_| suits)?;

    let mut op = Op { operands: Vec::new(), nodes: earlier.nodes.clone(), ..later.clone() };
    op.nodes.extend(&later.nodes[1..]);
    op.work.dtype = earlier.work.dtype;
    op.work.reads.clear();
    op.work.stages.clear();
    let mut arguments = Vec::new();
    for (&tensor, read) in earlier.operands.iter().zip(&earlier.work.reads) {
        let stored = read.view.broadcast(earlier.work.shape()).reshape(&order.arrange(shape))?;
        let view = order.as_in_graph(&Value::new(tensor, stored)).view;
        arguments.push(add_read(&mut op, tensor, read, view.without_repeats(shape.len())));
    }
    add_stages(&mut op, earlier, &arguments);
    let arguments = reads().map(|(&tensor, read)| match tensor == earlier.result {
        true => Argument::Stage(before - 1),
        false => add_read(&mut op, tensor, read, read.view.clone()),
    });
    let arguments: Vec<_> = arguments.collect();
    add_stages(&mut op, later, &arguments);
    (op.operands.len() <= Chain::MAX_INPUTS).then_some(op)
}

fn add_read(op: &mut Op, tensor: TensorId, like: &Read, view: View) -> Argument {
    let mut known = op.operands.iter().zip(&op.work.reads);
    let position = known.position(|(&other, read)| other == tensor && read.view == view);
    Argument::Read(position.unwrap_or_else(|| {
        let (value, spans) = Value::new(tensor, view).following();
        op.work.reads.push(Read { view: value.view, spans, ..like.clone() });
        op.operands.push(tensor);
        op.operands.len() - 1
    }))
}

/// Appends the stages of another chain, whose reads have become `arguments`.
fn add_stages(op: &mut Op, other: &Op, arguments: &[Argument]) {
    let first = op.work.stages.len();
    for (position, mut stage) in other.work.stages.iter().cloned().enumerate() {
        for argument in &mut stage.arguments {
            *argument = match *argument {
                Argument::Running if position == 0 => arguments[0],
                Argument::Read(read) => arguments[read],
                Argument::Stage(stage) => Argument::Stage(first + stage),
                same @ (Argument::Running | Argument::Scalar(..)) => same,
            };
        }
        op.work.stages.push(stage);
    }
}
