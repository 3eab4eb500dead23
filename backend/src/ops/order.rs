//! Orders operators so that few bytes are live at once.

use super::{Control, Op, OpGraph, Source, TensorId};
use smallvec::SmallVec;
use std::cmp::Reverse;
use tilewright_ir::ValidGraph;

/// Keeps the order in which the user wrote them, unless another has a lower peak.
pub(super) fn lower_peak(graph: &mut OpGraph, source: &ValidGraph) {
    let flow = Flow::of(graph, source);
    let written: Vec<usize> = (0..graph.ops.len()).collect();
    let others = [flow.hastened(&written), flow.hastened(&flow.depth_first())];
    let best = [written].into_iter().chain(others).min_by_key(|order| flow.peak(order));
    let mut ops: Vec<Option<Op>> = graph.ops.drain(..).map(Some).collect();
    graph.ops.extend(best.into_iter().flatten().filter_map(|op| ops[op].take()));
    graph.ops.sort_by_key(|op| op.controls_before);
}

/// Which operator reads and writes which temporary tensor. Operators go by their first positions.
struct Flow {
    /// For each operator, each of them once.
    operands: Vec<SmallVec<[TensorId; 4]>>,
    results: Vec<TensorId>,
    tensors: Vec<Usage>,
}

#[derive(Clone, Default)]
struct Usage {
    bytes: usize,
    /// `None` for an input, which arrives for its first reader.
    producer: Option<usize>,
    readers: SmallVec<[usize; 2]>,
    /// Whether an output, an update or a control needs it.
    is_kept: bool,
}

impl Flow {
    fn of(graph: &OpGraph, source: &ValidGraph) -> Self {
        let bytes = graph.tensors.iter().map(|tensor| tensor.len * tensor.dtype.size());
        let mut tensors: Vec<_> = bytes.map(|bytes| Usage { bytes, ..Usage::default() }).collect();
        for value in graph.results() {
            tensors[value.tensor.0].is_kept = true;
        }
        // An accumulator takes its next value at once.
        for (_, value) in graph.updates.iter().filter(|it| source.accumulates(graph[it.0].node)) {
            tensors[value.tensor.0].bytes = 0;
        }
        graph
            .controls
            .iter()
            .flat_map(Control::operands)
            .for_each(|id| tensors[id.0].is_kept = true);
        let is_temporary =
            |id: &TensorId| !matches!(graph.tensors[id.0].source, Source::Resident(_));
        let operands = graph.ops.iter().enumerate().map(|(position, op)| {
            tensors[op.result.0].producer = Some(position);
            let is_new = |id: &TensorId| {
                let readers = &mut tensors[id.0].readers;
                let is_new = readers.last() != Some(&position);
                readers.extend(is_new.then_some(position));
                is_new
            };
            op.operands.iter().copied().filter(is_temporary).filter(is_new).collect()
        });
        let (operands, results) = (operands.collect(), graph.ops.iter().map(|op| op.result));
        Self { operands, results: results.collect(), tensors }
    }

    fn result(&self, op: usize) -> &Usage {
        &self.tensors[self.results[op].0]
    }

    fn producers(&self, op: usize) -> impl Iterator<Item = usize> {
        self.operands[op].iter().filter_map(|id| self.tensors[id.0].producer)
    }

    /// For each tensor, how many operators read it.
    fn reader_counts(&self) -> Vec<usize> {
        self.tensors.iter().map(|usage| usage.readers.len()).collect()
    }

    /// The bytes that an operator brings in and those that it frees, given the reads to come.
    fn change(&self, op: usize, unread: &[usize]) -> (usize, usize) {
        let (mut taken, mut freed) = (self.result(op).bytes, 0);
        for id in &self.operands[op] {
            let (usage, unread) = (&self.tensors[id.0], unread[id.0]);
            let arrives = usage.producer.is_none() && unread == usage.readers.len();
            taken += if arrives { usage.bytes } else { 0 };
            freed += if unread == 1 && !usage.is_kept { usage.bytes } else { 0 };
        }
        (taken, freed)
    }

    fn peak(&self, order: &[usize]) -> usize {
        let (mut unread, mut live, mut peak) = (self.reader_counts(), 0, 0);
        for &op in order {
            let (taken, freed) = self.change(op, &unread);
            self.operands[op].iter().for_each(|id| unread[id.0] -= 1);
            peak = peak.max(live + taken);
            live = live + taken - freed;
        }
        peak
    }

    /// Finishes each operand before it starts the next, and starts with the one that needs the most
    /// room beyond its result.
    fn depth_first(&self) -> Vec<usize> {
        let count = self.results.len();
        let (mut needs, mut children) = (Vec::<usize>::new(), Vec::new());
        for op in 0..count {
            let mut producers: SmallVec<[usize; 4]> = self.producers(op).collect();
            producers.sort_by_key(|&child| Reverse(needs[child] - self.result(child).bytes));
            let (mut held, mut need) = (0, 0);
            for &child in &producers {
                need = needs[child].saturating_add(held).max(need);
                held += self.result(child).bytes;
            }
            needs.push(need.max(held + self.result(op).bytes));
            children.push(producers.into_iter());
        }

        let (mut order, mut is_seen) = (Vec::new(), vec![false; count]);
        let mut stack: Vec<usize> =
            (0..count).rev().filter(|&op| self.result(op).readers.is_empty()).collect();
        while let Some(&op) = stack.last() {
            match children[op].find(|&child| !std::mem::replace(&mut is_seen[child], true)) {
                Some(child) => stack.push(child),
                None => order.extend(stack.pop()),
            }
        }
        order
    }

    /// Follows `order`, but runs an operator as soon as it can if it frees as much as it takes.
    fn hastened(&self, order: &[usize]) -> Vec<usize> {
        let mut awaited: Vec<usize> =
            (0..order.len()).map(|op| self.producers(op).count()).collect();
        let (mut unread, mut is_done) = (self.reader_counts(), vec![false; order.len()]);
        let (mut hastened, mut candidates) = (Vec::new(), Vec::new());
        for &next in order {
            candidates.push(next);
            while let Some(op) = candidates.pop() {
                let frees = || matches!(self.change(op, &unread), (taken, freed) if freed >= taken);
                if is_done[op] || awaited[op] > 0 || (op != next && !frees()) {
                    continue;
                }
                is_done[op] = true;
                hastened.push(op);
                for &reader in self.result(op).readers.iter().rev() {
                    awaited[reader] -= 1;
                    candidates.push(reader);
                }
                for id in &self.operands[op] {
                    unread[id.0] -= 1;
                    if unread[id.0] == 1 {
                        candidates.extend(&self.tensors[id.0].readers);
                    }
                }
            }
        }
        hastened
    }
}
