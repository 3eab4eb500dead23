//! Writes what each chip of a stage does, on its own pieces of the tensors, with a collective
//! wherever an operator wants a tensor otherwise than the chips have it.

use super::ways::{Along, Way};
use crate::{
    geometry::{Cut, Shift, View},
    ops::{
        Action, Collective, Control, Op, OpGraph, SliceOf, Source, Tensor, TensorId, Value, Work,
    },
};
use std::{collections::HashSet, rc::Rc, slice};
use tilewright_ir::sections::Section;

struct Divider<'a> {
    whole: &'a OpGraph,
    own: OpGraph,
    ways: slice::Iter<'a, Rc<Way>>,
    updated: HashSet<TensorId>,
    /// For each of the whole's tensors, those that stand for it. The first is the one that lasts.
    forms: Vec<Vec<TensorId>>,
    /// For each region that is open, the tensors that were gathered in it. It may take no turn.
    gathered: Vec<Vec<TensorId>>,
}

/// `ways` has one for each [task](super::ways::tasks).
pub(super) fn divide(whole: &OpGraph, ways: &[Rc<Way>]) -> OpGraph {
    let mut divider = Divider {
        whole,
        own: OpGraph::default(),
        ways: ways.iter(),
        updated: whole.updates.iter().map(|it| it.0).collect(),
        forms: vec![Vec::new(); whole.tensors.len()],
        gathered: Vec::new(),
    };
    let (mut outputs, mut updates) = (whole.outputs.clone(), whole.updates.clone());
    for action in whole.actions() {
        match action {
            Action::Op(op) => divider.op(op),
            Action::Control(control) => {
                if let Control::Begin(_) = control {
                    divider.take_results(&mut outputs, &mut updates);
                }
                let control = divider.control(control);
                divider.own.controls.push(control);
            }
        }
    }
    divider.take_results(&mut outputs, &mut updates);
    divider.own
}

impl<'a> Divider<'a> {
    fn way(&mut self) -> &'a Way {
        self.ways.next().expect("each task has a way")
    }

    /// Takes the outputs and updates that have been computed, since each leaves in its own section.
    fn take_results(
        &mut self,
        outputs: &mut Vec<(usize, Value)>,
        updates: &mut Vec<(TensorId, Value)>,
    ) {
        let is_at_hand = |Value { tensor, .. }: &Value| {
            !self.whole[*tensor].is_computed() || !self.forms[tensor.index()].is_empty()
        };
        let outputs = Vec::from_iter(outputs.extract_if(.., |it| is_at_hand(&it.1)));
        let updates = Vec::from_iter(updates.extract_if(.., |it| is_at_hand(&it.1)));
        for (position, value) in outputs {
            // The host puts pieces together, if it wants all of them.
            let is_all = value.view.len() == self.whole[value.tensor].len;
            let tensor = self.forms[value.tensor.index()].first().copied().filter(|_| is_all);
            let tensor = tensor.unwrap_or_else(|| self.whole_of(value.tensor));
            self.own.outputs.push((position, Value::new(tensor, value.view)));
        }
        for next in &updates {
            let update = self.next_value(next);
            self.own.updates.push(update);
        }
    }

    fn op(&mut self, op: &Op) {
        let (way, mut work, mut operands) = (self.way(), op.work.clone(), op.operands.clone());
        for (position, (read, operand)) in work.reads.iter_mut().zip(&mut operands).enumerate() {
            let along = way.along_for(&op.work, position).and_then(|along| read.cut_by(along));
            let (value, shift) = self.fetch(&Value::new(*operand, read.view.clone()), along);
            (*operand, read.view, read.shift) = (value.tensor, value.view, shift);
        }
        let (work, merging) = way.works(work);
        let result = self.define(op.result, way.gives);
        let (Some(merging), Some((_, depth))) = (merging, way.along) else {
            return self.own.push(Op { work, operands, result, ..op.clone() });
        };

        let partial =
            Tensor { dtype: work.dtype, node: op.nodes[0], ..self.whole[op.result].clone() };
        let merged = match op.work.has_finish() {
            true => self.own.add(Tensor {
                len: self.own[result].len,
                cut: way.gives,
                ..partial.clone()
            }),
            false => result,
        };
        let kind = Collective::ReduceScatter { merge: work.merge(), parts: depth.pieces() };
        let (from, rest) = (self.own.add(partial), operands.split_off(work.arity));
        self.own.push(Op { work, operands, result: from, nodes: op.nodes[..1].into(), ..*op });
        self.own.controls.push(Control::Collective { kind, from, result: merged });
        if merged != result {
            let operands = [&[merged], &rest[..]].concat();
            self.own.push(Op { work: merging, operands, result, ..op.clone() });
        }
    }

    fn control(&mut self, control: &Control) -> Control {
        // A way counts the depth as an axis.
        let along = |way: &Way| way.along.map(|(axis, cut)| (axis - 1, cut));
        match control {
            Control::Read { slice, shape, result } => {
                let (way, mut shape) = (self.way(), shape.clone());
                along(way).iter().for_each(|&(axis, cut)| shape[axis] = cut.share);
                let slice = self.slice(slice, along(way));
                Control::Read { slice, shape, result: self.define(*result, way.gives) }
            }
            Control::Write { slice, part, result } => {
                let way = self.way();
                let (slice, part) = (self.slice(slice, along(way)), self.value(part, along(way)));
                Control::Write { slice, part, result: self.define(*result, way.gives) }
            }
            Control::Enter { region, carried, turn, condition } => {
                let start = |(tensor, first): &(TensorId, Value)| {
                    let way = self.way();
                    (self.define(*tensor, way.gives), self.value(first, along(way)))
                };
                let carried = carried.iter().map(start).collect();
                let condition = condition.as_ref().map(|condition| self.value(condition, None));
                self.gathered.push(Vec::new());
                let turn = turn.map(|turn| self.define(turn, None));
                Control::Enter { region: *region, carried, turn, condition }
            }
            Control::Exit { next, results } => {
                let next = next.iter().map(|next| self.next_value(next)).collect();
                for tensor in self.gathered.pop().expect("a region ends after it begins") {
                    self.forms[tensor.index()].pop();
                }
                let result = |&(result, carried): &(TensorId, TensorId)| {
                    let carried = self.forms[carried.index()][0];
                    (self.define(result, self.own[carried].cut), carried)
                };
                Control::Exit { next, results: results.iter().map(result).collect() }
            }
            Control::Inspect { value, node } => {
                Control::Inspect { value: self.value(value, None), node: *node }
            }
            Control::Begin(section) => {
                if *section == Section::Check {
                    // What was gathered of a parameter is out of date.
                    self.updated.iter().for_each(|id| self.forms[id.index()].truncate(1));
                }
                control.clone()
            }
            Control::Collective { .. }
            | Control::Send { .. }
            | Control::Receive { .. }
            | Control::Stash { .. } => {
                unreachable!("a graph is divided once, before it has stages")
            }
        }
    }

    fn slice(&mut self, slice: &SliceOf, along: Option<Along>) -> SliceOf {
        let (whole, position) =
            (self.value(&slice.whole, along), self.value(&slice.position, None));
        SliceOf { whole, position, ..*slice }
    }

    /// A tensor that lasts, and its next value, cut as it is.
    fn next_value(&mut self, (tensor, value): &(TensorId, Value)) -> (TensorId, Value) {
        let home = self.forms[tensor.index()].first().copied();
        let home = home.unwrap_or_else(|| self.define(*tensor, None));
        let Some(cut) = self.own[home].cut else { return (home, self.value(value, None)) };
        let len = self.whole[*tensor].len;
        let runs = |view: &View| view.reshape(&[len / cut.len, cut.len]);
        let value = if let Some(along) = cut.of_axis(value.shape()) {
            self.value(value, Some(along))
        } else if let Some(view) = runs(&value.view).filter(|_| !self.is_given(value.tensor)) {
            self.value(&value.with_view(view), Some((1, cut)))
        } else {
            let whole = self.value(value, None);
            let whole = self.copy(whole, None);
            let mut view = runs(&whole.view).expect("a copy is in order");
            view.shape[1] = cut.share;
            self.copy(whole.with_view(view), Some(Shift { cut, stride: 1 }))
        };
        (home, value)
    }

    /// What each chip has of a value, at the same place on all of them.
    fn value(&mut self, value: &Value, along: Option<Along>) -> Value {
        match self.fetch(value, along) {
            (value, None) => value,
            (value, shift) => self.copy(value, shift),
        }
    }

    fn copy(&mut self, Value { tensor, view, .. }: Value, shift: Option<Shift>) -> Value {
        let (&Tensor { dtype, node, .. }, shape) = (&self.own[tensor], view.shape.clone());
        let result = self.own.add(Tensor {
            dtype,
            len: view.len(),
            source: Source::Computed,
            node,
            cut: None,
        });
        if view.len() > 0 {
            let mut work = Work::copy(dtype, [view].into_iter(), &shape);
            work.reads[0].shift = shift;
            self.own.push(Op {
                work,
                operands: vec![tensor],
                result,
                nodes: vec![node],
                controls_before: 0,
            });
        }
        Value::new(result, View::dense(&shape))
    }

    /// What each chip reads of a value whose view is cut along an axis: its piece of the tensor if
    /// it has that or can be given it, and otherwise its own part of the whole.
    fn fetch(&mut self, value: &Value, along: Option<Along>) -> (Value, Option<Shift>) {
        let (id, mut view) = (value.tensor, value.view.clone());
        let Some((axis, cut)) = along else { return (Value::new(self.whole_of(id), view), None) };
        if let Some((cut, piece)) = cut.through(&view, axis, self.whole[id].len) {
            let is_supplied = self.can_supply(id) && self.form(id, None).is_none();
            let found = self.form(id, Some(cut));
            if let Some(found) = found.or_else(|| is_supplied.then(|| self.define(id, Some(cut)))) {
                return (Value::new(found, piece), None);
            }
        }
        view.shape[axis] = cut.share;
        let shift = Shift { cut, stride: view.strides[axis] };
        let shift = Some(shift).filter(|it| it.stride != 0 && view.len() > 0);
        (Value::new(self.whole_of(id), view), shift)
    }

    fn whole_of(&mut self, id: TensorId) -> TensorId {
        if let Some(whole) = self.form(id, None) {
            return whole;
        }
        if self.can_supply(id) {
            return self.define(id, None);
        }
        let from = self.forms[id.index()][0];
        let result = self.own.add(Tensor { source: Source::Computed, ..self.whole[id].clone() });
        self.own.controls.push(Control::Collective { kind: Collective::AllGather, from, result });
        self.forms[id.index()].push(result);
        self.gathered.last_mut().iter_mut().for_each(|gathered| gathered.push(id));
        result
    }

    fn form(&self, id: TensorId, cut: Option<Cut>) -> Option<TensorId> {
        self.forms[id.index()].iter().copied().find(|&form| self.own[form].cut == cut)
    }

    /// Whether the host has its values, as they are in every batch.
    fn is_given(&self, id: TensorId) -> bool {
        !matches!(self.whole[id].source, Source::Computed) && !self.updated.contains(&id)
    }

    /// Whether the host can put it on the chips in one more form. What changes has only one.
    fn can_supply(&self, id: TensorId) -> bool {
        self.is_given(id) || (self.updated.contains(&id) && self.forms[id.index()].is_empty())
    }

    fn define(&mut self, id: TensorId, cut: Option<Cut>) -> TensorId {
        let whole = &self.whole[id];
        let len = cut.map_or(whole.len, |cut| cut.piece_len(whole.len));
        let form = self.own.add(Tensor { len, cut, ..whole.clone() });
        self.forms[id.index()].push(form);
        form
    }
}
