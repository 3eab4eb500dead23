//! One row of the table of operators.

use super::{
    node::Node,
    operand::{Operand, is_shape_like},
    refusal::Outcome,
};
use crate::body::{Step, TensorId};
use std::{fmt, ops::RangeInclusive};
use tilewright_ir::{Dim, Value};

/// The last opset of ONNX's own domain that these operators have been read against.
pub(super) const NEWEST_OPSET: i64 = 29;

type BuildOne = for<'s, 'g> fn(&Node<'s, 'g>) -> Outcome<Value<'g>>;
type BuildMany = for<'s, 'g> fn(&Node<'s, 'g>) -> Outcome<Vec<Value<'g>>>;
type BuildOperand = for<'s, 'g> fn(&Node<'s, 'g>) -> Outcome<Operand<'g>>;
type Follow = for<'s, 'g> fn(&Node<'s, 'g>) -> Option<Vec<Dim<'g>>>;

#[derive(Clone, Copy)]
pub(crate) enum Form {
    One(BuildOne),
    Many(BuildMany),
    /// It takes or gives a sequence or an optional.
    Container(BuildOperand),
    SequenceMap,
    If,
    Loop,
    Scan,
}

/// An ONNX operator that can be imported.
pub struct Operator {
    name: &'static str,
    since: i64,
    pub(crate) form: Form,
    pub(super) attributes: &'static [&'static str],
    constants: &'static [(usize, &'static str)],
    /// The conditions, counts and positions, which the run may compute where the shapes allow it.
    steering: &'static [usize],
    /// An input of which only the type or shape counts.
    described_by: Option<usize>,
    follow: Option<Follow>,
}

/// An operator of one output, as ONNX has defined it from an opset on.
pub(super) const fn one(name: &'static str, since: i64, build: BuildOne) -> Operator {
    Operator::new(name, since, Form::One(build))
}

/// An operator of several outputs. It need not build those that the node leaves out at the end.
pub(super) const fn many(name: &'static str, since: i64, build: BuildMany) -> Operator {
    Operator::new(name, since, Form::Many(build))
}

impl Operator {
    pub(super) const fn new(name: &'static str, since: i64, form: Form) -> Self {
        Self {
            name,
            since,
            form,
            attributes: &[],
            constants: &[],
            steering: &[],
            described_by: None,
            follow: None,
        }
    }

    /// Its attributes in any opset.
    pub(super) const fn with(self, attributes: &'static [&'static str]) -> Self {
        Self { attributes, ..self }
    }

    /// The positions and names of the inputs that must be known before the graph runs.
    pub(super) const fn fixing(self, constants: &'static [(usize, &'static str)]) -> Self {
        Self { constants, ..self }
    }

    /// The inputs that are best known before the graph runs, but need not always be.
    pub(super) const fn steered_by(self, steering: &'static [usize]) -> Self {
        Self { steering, ..self }
    }

    /// Says that the values of an input do not matter.
    pub(super) const fn described_by(self, input: usize) -> Self {
        Self { described_by: Some(input), ..self }
    }

    /// How it acts on the elements of shapes, which keeps later shapes known in terms of symbols.
    pub(super) const fn following(self, follow: Follow) -> Self {
        Self { follow: Some(follow), ..self }
    }

    /// Its name in ONNX. One of onnxruntime's own starts with its domain, `com.microsoft.`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The opsets in which it can be imported.
    pub fn opsets(&self) -> RangeInclusive<i64> {
        // onnxruntime extends its own operators without counting versions.
        self.since..=if self.name.contains('.') { self.since } else { NEWEST_OPSET }
    }

    /// The names of its attributes, in any of those opsets.
    pub fn attributes(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.attributes.iter().copied()
    }

    /// The names of its inputs that decide a shape or an axis. Where a shape depends on the values of
    /// the model's inputs, the graph is cut. An axis must not.
    pub fn constant_inputs(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.constants.iter().map(|constant| constant.1)
    }

    /// The inputs that must be known, without the steering ones if the run can compute those.
    pub(crate) fn fixed_inputs(
        &self,
        step: &Step,
        is_steered: bool,
    ) -> impl Iterator<Item = TensorId> {
        let indices = self.constants.iter().map(|constant| constant.0);
        let indices = indices.filter(move |index| !(is_steered && self.steering.contains(index)));
        indices.filter_map(|index| *step.inputs.get(index)?)
    }

    /// Whether a fixed input decides only lengths, so that a run can read it at a cut.
    pub(crate) fn takes_as_size(&self, step: &Step, id: TensorId) -> bool {
        let given = self.constants.iter().filter(|it| step.inputs.get(it.0) == Some(&Some(id)));
        !given.map(|it| it.1).any(|name| matches!(name, "axes" | "axis" | "training_mode"))
    }

    pub(crate) fn steering_inputs(&self, step: &Step) -> impl Iterator<Item = TensorId> {
        self.steering.iter().filter_map(|&index| *step.inputs.get(index)?)
    }

    /// The inputs whose values affect those of the outputs.
    pub(crate) fn value_inputs(&self, step: &Step) -> impl Iterator<Item = TensorId> {
        let inputs = step.inputs.iter().enumerate();
        inputs.filter(|(index, _)| self.described_by != Some(*index)).filter_map(|(_, &id)| id)
    }

    /// The elements of `result`, if it is like a shape and they follow from those of the inputs.
    pub(crate) fn follow<'g>(
        &self,
        node: &Node<'_, 'g>,
        result: Value<'g>,
    ) -> Option<Vec<Dim<'g>>> {
        let follow =
            self.follow.filter(|_| is_shape_like(result) && result.as_constant().is_none())?;
        // What overflows as a dimension wraps as a tensor.
        follow(node)
            .filter(|dims| dims.iter().all(|dim| dim.get().is_some() || dim.builder().is_some()))
    }
}

impl fmt::Debug for Operator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
