//! The steps of regions, of slices whose positions depend on data, and of the links between chips.
//!
//! A carried or written tensor takes over the buffer of the one that it starts as, if nothing reads
//! that later. So a turn, or a write to state, costs what it changes.

use super::Emitter;
use crate::{
    geometry::{Layout, View},
    ops::{Action, Control, Data, Load, OpGraph, SliceOf, Source, TensorId, Value},
    program::{BufferId, Direction, Enter, Seen, SliceMove, Step, Store},
};
use std::collections::{BTreeSet, HashSet};

/// For each region in the order of entering, the tensors from just around it that it reads. They
/// have to last until its end, since another turn may read them again.
pub(super) fn held_by_regions(ops: &OpGraph) -> Vec<BTreeSet<TensorId>> {
    let (mut held, mut open) = (Vec::<BTreeSet<TensorId>>::new(), Vec::<usize>::new());
    let mut depths = vec![0; ops.tensors.len()];
    for action in ops.actions() {
        for tensor in action.operands() {
            open.get(depths[tensor.index()]).iter().for_each(|&&it| _ = held[it].insert(tensor));
        }
        match action {
            Action::Control(Control::Enter { .. }) => {
                open.push(held.len());
                held.push(BTreeSet::new());
            }
            Action::Control(Control::Exit { .. }) => _ = open.pop(),
            _ => {}
        }
        action.results().iter().for_each(|tensor| depths[tensor.index()] = open.len());
    }
    held
}

/// A region whose end is still to come.
pub(super) struct Open {
    enter: usize,
    held: BTreeSet<TensorId>,
}

impl Emitter<'_> {
    pub(super) fn control(&mut self, control: &Control) {
        match control {
            Control::Read { slice, shape, result } => {
                let (whole, buffer) = (self.seen(&slice.whole), self.spread(*result));
                self.slice(
                    Direction::Read,
                    slice,
                    whole,
                    Seen { buffer, view: View::dense(shape) },
                );
                self.produce(*result, buffer);
            }
            Control::Write { slice, part, result } => {
                let mut copies = Vec::new();
                let buffer = self.start_as(*result, &slice.whole, &mut copies);
                self.copy(copies);
                let (view, part) = (View::dense(&slice.whole.view.shape), self.seen(part));
                self.slice(Direction::Write, slice, Seen { buffer, view }, part);
            }
            Control::Enter { region, carried, turn, condition } => {
                let held = self.held.next().expect("each region was seen before");
                // An input arrives once, and whether or not a turn is taken.
                for &tensor in &held {
                    if matches!(self.ops.tensors[tensor.index()].source, Source::Input(_)) {
                        self.place(tensor, None);
                    }
                }
                let mut copies = Vec::new();
                for (tensor, first) in carried {
                    let buffer = self.start_as(*tensor, first, &mut copies);
                    self.carried.insert(buffer);
                }
                self.copy(copies);
                let condition = condition.as_ref().map(|condition| self.seen(condition));
                let turn = turn.map(|tensor| {
                    let buffer = self.spread(tensor);
                    self.produce(tensor, buffer)
                });
                self.open.push(Open { enter: self.program.steps.len(), held });
                self.program.steps.push(Step::Enter(Enter {
                    region: *region,
                    condition,
                    turn,
                    exit: 0,
                }));
            }
            Control::Exit { next, results } => {
                let stores = self.stores(next);
                self.copy(stores);
                let Open { enter, held } = self.open.pop().expect("a region ends after it begins");
                let exit = self.program.steps.len();
                let Step::Enter(step) = &mut self.program.steps[enter] else { unreachable!() };
                step.exit = exit;
                self.program.steps.push(Step::Exit { enter });
                held.into_iter().for_each(|tensor| self.consume(tensor));
                for &(result, carried) in results {
                    let buffer = self.place(carried, None);
                    self.produce(result, buffer);
                }
            }
            &Control::Collective { kind, from, result } => {
                let (from, to) = (self.place(from, None), self.spread(result));
                self.produce(result, to);
                self.move_data(Step::Collective { kind, from, to });
            }
            Control::Send { to, tensors } => {
                let buffers = tensors.iter().map(|&tensor| self.place(tensor, None)).collect();
                self.move_data(Step::Send { to: *to, buffers });
            }
            Control::Receive { from, results } => {
                let receive = |&tensor: &TensorId| {
                    let buffer = self.spread(tensor);
                    self.produce(tensor, buffer)
                };
                let buffers = results.iter().map(receive).collect();
                self.move_data(Step::Receive { from: *from, buffers });
            }
            Control::Inspect { value, node } => {
                let seen = self.seen(value);
                self.move_data(Step::Inspect { seen, node: *node });
            }
            Control::Begin(section) => return self.begin(*section),
            Control::Stash { tensors, .. } => return self.stash(tensors),
        }
        control.operands().into_iter().for_each(|tensor| self.consume(tensor));
    }

    /// Gives tensors their next values all at once. A value that one of them holds is set aside first.
    pub(super) fn stores(&mut self, next: &[(TensorId, Value)]) -> Vec<Store> {
        let mut stores = Vec::new();
        for (tensor, value) in next {
            let (Seen { buffer: from, view }, to) = (self.seen(value), self.place(*tensor, None));
            if from != to || !view.is_all_of(self.ops.tensors[tensor.index()].len) {
                stores.push((Store { from, view, to }, *tensor));
            }
        }
        let written: HashSet<BufferId> = stores.iter().map(|(store, _)| store.to).collect();
        let mut aside = Vec::new();
        for (store, tensor) in &mut stores {
            if written.contains(&store.from) || self.program[store.from].is_resident() {
                let from = self.spread(*tensor);
                let direct = Store { from, view: View::dense(&store.view.shape), to: store.to };
                aside.push(Store { to: from, ..std::mem::replace(store, direct) });
            }
        }
        self.copy(aside);
        stores.into_iter().map(|(store, _)| store).collect()
    }

    /// The buffer of a tensor that starts as `first`, and that is about to be changed.
    fn start_as(&mut self, tensor: TensorId, first: &Value, copies: &mut Vec<Store>) -> BufferId {
        let Seen { buffer: from, view } = self.seen(first);
        let source = &self.ops.tensors[first.tensor.index()];
        // The batch's own update would overwrite such a parameter anyway.
        let may_change = match source.source {
            Source::Resident(Load { data: Data::Parameter(_), .. }) => {
                self.updated.contains(&first.tensor)
            }
            Source::Resident(_) => false,
            Source::Input(_) | Source::Computed => true,
        };
        let is_alike = view.is_all_of(source.len) && source.cut == self.ops[tensor].cut;
        if may_change && self.readers[first.tensor.index()] == 1 && is_alike {
            return self.produce(tensor, from);
        }
        let to = self.spread(tensor);
        copies.push(Store { from, view, to });
        self.produce(tensor, to)
    }

    fn slice(&mut self, direction: Direction, slice: &SliceOf, whole: Seen, part: Seen) {
        let (axis, node, position) = (slice.axis, slice.node, self.seen(&slice.position));
        self.move_data(Step::Slice(Box::new(SliceMove {
            direction,
            whole,
            part,
            axis,
            position,
            node,
        })));
    }

    pub(super) fn copy(&mut self, stores: Vec<Store>) {
        if !stores.is_empty() {
            self.move_data(Step::Copy(stores));
        }
    }

    fn seen(&mut self, value: &Value) -> Seen {
        Seen { buffer: self.place(value.tensor, None), view: value.view.clone() }
    }

    /// A new temporary buffer with room for a tensor.
    pub(super) fn spread(&mut self, id: TensorId) -> BufferId {
        let tensor = &self.ops.tensors[id.index()];
        let layout = Layout::spread(tensor.len, self.program.target.tiles());
        self.temporary(tensor.dtype, tensor.node, layout)
    }
}
