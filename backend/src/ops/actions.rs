//! A graph's operators and controls in one row, for the passes that write a graph anew.

use super::{Control, Op, OpGraph, TensorId};
use tilewright_ir::sections::Section;

/// An operator or a control.
#[derive(Clone, Copy)]
pub(crate) enum Action<'a> {
    Op(&'a Op),
    Control(&'a Control),
}

impl Action<'_> {
    pub fn operands(self) -> Vec<TensorId> {
        match self {
            Self::Op(op) => op.operands.clone(),
            Self::Control(control) => control.operands(),
        }
    }

    pub fn results(self) -> Vec<TensorId> {
        match self {
            Self::Op(op) => vec![op.result],
            Self::Control(control) => control.results(),
        }
    }
}

/// What no pass may divide: an operator, a control, or a whole branch or loop.
pub(crate) struct Unit<'a> {
    pub section: Section,
    pub actions: Vec<Action<'a>>,
    /// Those of all its actions, and so some of its own results too.
    pub operands: Vec<TensorId>,
    pub results: Vec<TensorId>,
}

impl OpGraph {
    /// Everything, in the order in which it runs.
    pub fn actions(&self) -> impl Iterator<Item = Action<'_>> {
        let (mut ops, mut controls) = (self.ops.iter().peekable(), self.controls.iter());
        std::iter::from_fn(move || {
            let taken = self.controls.len() - controls.len();
            match ops.next_if(|op| op.controls_before == taken) {
                Some(op) => Some(Action::Op(op)),
                None => controls.next().map(Action::Control),
            }
        })
    }

    /// In order. The control that begins a section is its first.
    pub fn units(&self) -> Vec<Unit<'_>> {
        let (mut units, mut section, mut depth) = (Vec::new(), Section::Forward, 0);
        for action in self.actions() {
            let is_inside = depth > 0;
            match action {
                Action::Control(Control::Begin(next)) => section = *next,
                Action::Control(Control::Stash { .. }) => section = Section::Backward,
                Action::Control(Control::Enter { .. }) => depth += 1,
                Action::Control(Control::Exit { .. }) => depth -= 1,
                _ => {}
            }
            if !is_inside {
                let (actions, operands, results) = Default::default();
                units.push(Unit { section, actions, operands, results });
            }
            let unit = units.last_mut().expect("a region begins at the top");
            unit.actions.push(action);
            unit.operands.extend(action.operands());
            unit.results.extend(action.results());
        }
        units
    }

    /// The same tensors, outputs and updates, with nothing to compute them yet.
    pub fn without_actions(&self) -> Self {
        let (tensors, outputs, updates) =
            (self.tensors.clone(), self.outputs.clone(), self.updates.clone());
        Self { tensors, outputs, updates, ..Self::default() }
    }

    /// Adds an action of another graph, whose tensors go by other names here.
    pub fn take(&mut self, action: Action, mut name: impl FnMut(&mut Self, TensorId) -> TensorId) {
        match action {
            Action::Op(op) => {
                let operands = op.operands.iter().map(|&id| name(self, id)).collect();
                let result = name(self, op.result);
                self.push(Op { operands, result, ..op.clone() });
            }
            Action::Control(control) => {
                let mut control = control.clone();
                control.tensors_mut().into_iter().for_each(|id| *id = name(self, *id));
                self.controls.push(control);
            }
        }
    }
}
