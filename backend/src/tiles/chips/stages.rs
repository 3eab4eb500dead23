//! Cuts a graph into the stages of a pipeline, with the sends between them.
//!
//! A result passes through every stage up to its last reader's. The host gives each stage its own
//! inputs and fixed parameters. A parameter that changes stays in the first stage that reads it.

use crate::ops::{Action, Control, Op, OpGraph, Source, StageId, Tensor, TensorId, Value};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// One stage's graph, as it is written.
#[derive(Default)]
struct Stage {
    ops: OpGraph,
    /// Its own name for each of the whole's tensors that it has.
    names: HashMap<TensorId, TensorId>,
}

/// `firsts` has the position of each stage's first action.
pub(super) fn cut(whole: &OpGraph, firsts: &[usize]) -> Vec<OpGraph> {
    let stage_of = |action: usize| firsts.partition_point(|&first| first <= action) - 1;
    let updated: HashSet<TensorId> = whole.updates.iter().map(|it| it.0).collect();
    let is_given = |id| !matches!(whole[id].source, Source::Computed) && !updated.contains(&id);

    // For each tensor that the host cannot give, the stage that has it first, and the last that needs it.
    let mut spans = BTreeMap::new();
    for (position, action) in whole.actions().enumerate() {
        for id in action.operands().into_iter().chain(action.results()).filter(|&id| !is_given(id))
        {
            spans.entry(id).or_insert((stage_of(position), 0)).1 = stage_of(position);
        }
    }
    let homes: HashMap<TensorId, usize> = spans.iter().map(|(&id, span)| (id, span.0)).collect();
    let home = |id: TensorId| homes.get(&id).copied().unwrap_or(0);
    let mut going_back = BTreeMap::<_, BTreeSet<TensorId>>::new();
    for (parameter, value) in whole.updates.iter().filter(|it| !is_given(it.1.tensor)) {
        let (from, to) = (home(value.tensor), home(*parameter));
        if to < from {
            going_back.entry((from, to)).or_default().insert(value.tensor);
        }
        let span = spans.entry(value.tensor).or_insert((from, from));
        span.1 = span.1.max(to);
    }
    let mut going_on = vec![Vec::new(); firsts.len()];
    spans.iter().for_each(|(&id, &(first, last))| {
        going_on[first..last].iter_mut().for_each(|it| it.push(id))
    });

    let mut stages = Vec::from_iter(firsts.iter().map(|_| Stage::default()));
    for (from, tensors) in going_on.iter().enumerate().filter(|it| !it.1.is_empty()) {
        stages[from + 1].receive(whole, StageId(from), tensors);
    }
    for (position, action) in whole.actions().enumerate() {
        stages[stage_of(position)].take(whole, action);
    }
    for (from, tensors) in going_on.iter().enumerate().filter(|it| !it.1.is_empty()) {
        stages[from].send(whole, StageId(from + 1), tensors);
    }
    // A stage sends all that it has to before it waits for a later one.
    let going_back =
        Vec::from_iter(going_back.into_iter().map(|(ends, all)| (ends, Vec::from_iter(all))));
    going_back.iter().for_each(|((from, to), all)| stages[*from].send(whole, StageId(*to), all));
    going_back.iter().for_each(|((from, to), all)| stages[*to].receive(whole, StageId(*from), all));
    for (position, value) in &whole.outputs {
        let stage = &mut stages[home(value.tensor)];
        let value = stage.value(whole, value);
        stage.ops.outputs.push((*position, value));
    }
    for (parameter, value) in &whole.updates {
        let stage = &mut stages[home(*parameter)];
        let update = (stage.name(whole, *parameter), stage.value(whole, value));
        stage.ops.updates.push(update);
    }
    stages.into_iter().map(|stage| stage.ops).collect()
}

impl Stage {
    fn name(&mut self, whole: &OpGraph, id: TensorId) -> TensorId {
        *self.names.entry(id).or_insert_with(|| self.ops.add(whole[id].clone()))
    }

    fn value(&mut self, whole: &OpGraph, value: &Value) -> Value {
        Value::new(self.name(whole, value.tensor), value.view.clone())
    }

    fn take(&mut self, whole: &OpGraph, action: Action) {
        match action {
            Action::Op(op) => {
                let operands = op.operands.iter().map(|&id| self.name(whole, id)).collect();
                let result = self.name(whole, op.result);
                self.ops.push(Op { operands, result, ..op.clone() });
            }
            Action::Control(control) => {
                let mut control = control.clone();
                control.tensors_mut().into_iter().for_each(|id| *id = self.name(whole, *id));
                self.ops.controls.push(control);
            }
        }
    }

    fn send(&mut self, whole: &OpGraph, to: StageId, tensors: &[TensorId]) {
        let tensors = tensors.iter().map(|&id| self.name(whole, id)).collect();
        self.ops.controls.push(Control::Send { to, tensors });
    }

    fn receive(&mut self, whole: &OpGraph, from: StageId, tensors: &[TensorId]) {
        let copy = |&id: &TensorId| {
            let copy = self.ops.add(Tensor { source: Source::Computed, ..whole[id].clone() });
            self.names.insert(id, copy);
            copy
        };
        let results = tensors.iter().map(copy).collect();
        self.ops.controls.push(Control::Receive { from, results });
    }
}
