//! The steps that hand outputs to the host, and give parameters their next values.

use super::Emitter;
use crate::{
    geometry::View,
    ops::{Action, Op, OpGraph, TensorId, Value},
    program::{Buffer, BufferId, Home, Place, Step, Store},
};
use std::collections::{BTreeMap, HashMap};
use tilewright_ir::sections::Section;

/// The outputs and updates that have no steps yet.
pub(super) struct Pending {
    outputs: Vec<(usize, Value)>,
    /// By their positions.
    updates: BTreeMap<usize, (TensorId, Value)>,
    /// For each tensor, the updates of which it is the parameter or the value.
    concerned: HashMap<TensorId, Vec<usize>>,
}

impl Pending {
    pub fn of(ops: &OpGraph) -> Self {
        let mut concerned = HashMap::<_, Vec<_>>::new();
        for (position, (parameter, value)) in ops.updates.iter().enumerate() {
            [*parameter, value.tensor]
                .iter()
                .for_each(|&id| concerned.entry(id).or_default().push(position));
        }
        let updates = ops.updates.iter().cloned().enumerate().collect();
        Self { outputs: ops.outputs.clone(), updates, concerned }
    }
}

impl Emitter<'_> {
    fn is_at_hand(&self, value: &Value) -> bool {
        self.buffers[value.tensor.index()].is_some() || !self.ops[value.tensor].is_computed()
    }

    /// Streams the outputs that have been computed.
    pub(super) fn stream_outputs(&mut self) {
        for (output, value) in std::mem::take(&mut self.pending.outputs) {
            if self.is_at_hand(&value) {
                self.stream_out(output, &value);
                self.consume(value.tensor);
            } else {
                self.pending.outputs.push((output, value));
            }
        }
    }

    /// The stores of the updates that have been computed.
    pub(super) fn take_updates(&mut self) -> Vec<Store> {
        let all = std::mem::take(&mut self.pending.updates).into_iter();
        let (due, later): (BTreeMap<_, _>, _) = all.partition(|(_, it)| self.is_at_hand(&it.1));
        self.pending.updates = later;
        let due = Vec::from_iter(due.into_values());
        let stores = self.stores(&due);
        due.iter().for_each(|(_, value)| self.consume(value.tensor));
        stores
    }

    /// Updates in place what an action has made ready, so that no second copy of a model is live.
    /// That has to wait until nothing can fail, but for an accumulator, which each batch clears.
    pub(super) fn commit_early(&mut self, action: Action) {
        if self.section == Section::Forward || !self.open.is_empty() {
            return;
        }
        let tensors = action.operands().into_iter().chain(action.results());
        let concerned = tensors.filter_map(|id| self.pending.concerned.get(&id)).flatten();
        for position in Vec::from_iter(concerned.copied()) {
            let Some((parameter, value)) = self.pending.updates.get(&position) else { continue };
            let is_free = self.program.graph.accumulates(self.ops[*parameter].node)
                || (self.section == Section::Apply && self.readers[parameter.index()] == 0);
            if is_free && self.is_at_hand(value) {
                let update = self.pending.updates.remove(&position).expect("it was found");
                self.commit(update);
            }
        }
    }

    /// The buffer into which an operator may write its result at once: that of the parameter whose
    /// next value it is, if nothing later reads the old one. Its operands have been placed.
    pub fn parameter_to_overwrite(&mut self, op: &Op) -> Option<BufferId> {
        let &[position] = &self.pending.concerned.get(&op.result)?[..] else { return None };
        let &(parameter, Value { ref view, .. }) = self.pending.updates.get(&position)?;
        let (tensor, reads) = (&self.ops[parameter], op.operands.iter().zip(&op.work.reads));
        let (own, others): (Vec<_>, Vec<_>) = reads.partition(|it| *it.0 == parameter);
        let is_inside = |id: &TensorId| self.buffers[id.index()] == self.buffers[parameter.index()];
        let suits = (self.section == Section::Apply || self.program.graph.accumulates(tensor.node))
            && self.open.is_empty()
            && op.work.is_pure_chain()
            && view.is_all_of(self.ops[op.result].len)
            && self.readers[parameter.index()] == own.len()
            && own.iter().all(|it| it.1.view.is_all_of(tensor.len))
            && !others.iter().any(|it| is_inside(it.0));
        suits.then(|| self.place(parameter, None))
    }

    fn commit(&mut self, update: (TensorId, Value)) {
        let stores = self.stores(std::slice::from_ref(&update));
        let (parameter, Value { tensor, view, .. }) = update;
        let (from, to) = (self.place(tensor, None), self.place(parameter, None));
        if !stores.is_empty() {
            self.move_data(Step::Commit(stores));
        }
        // Later readers find the value in the parameter.
        let is_alike = view.is_all_of(self.ops[tensor].len)
            && (self.program[from].place, self.program[from].cut)
                == (self.program[to].place, self.program[to].cut);
        if is_alike && self.section == Section::Apply {
            self.live_bytes -= self.temporary_bytes(from);
            self.buffers[tensor.index()] = Some(to);
        }
        self.consume(tensor);
    }

    fn stream_out(&mut self, output: usize, value: &Value) {
        let (mut from, mut view) = (self.place(value.tensor, None), value.view.clone());
        let buffer @ &Buffer { dtype, node, cut, place, .. } = &self.program[from];
        if self.spilling.is_some() && place == Place::Tiles {
            let moved = match cut {
                Some(_) => buffer.whole(),
                None => std::mem::replace(&mut view, View::dense(&value.view.shape)),
            };
            let to = self.in_dram(dtype, node, moved.len(), Home::TEMPORARY);
            self.program.buffers[to.index()].cut = cut;
            self.move_data(Step::Copy(vec![Store { from, view: moved, to }]));
            from = to;
        }
        self.move_data(Step::StreamOut { output, from, view });
    }
}
