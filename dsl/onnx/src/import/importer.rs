//! What is known of each tensor while a model is imported.

use super::{call::Caller, constants::Constants};
use crate::{
    Error, Unsupported,
    body::{Body, Step, TensorId},
    dtype,
    limits::{EntryCount, NodeBudget, surcharge},
    operators::{self, Node, Operand, Operator, Outcome, Position, Refusal, SHAPE_ELEMENTS},
    tensor::vector,
};
use std::{cell::RefCell, rc::Rc, sync::Arc};
use tilewright_ir::{
    Builder, Dim, EAGER_FOLD_ELEMENTS, LazyTensor, Origin, ParameterOptions, Place, Role, Value,
    origin_at,
};

pub(super) fn origin(operator: &'static str, node: impl Into<Arc<str>>) -> Origin {
    origin_at(operator, Place::Node(node.into()))
}

#[derive(Clone)]
struct Slot<'g> {
    /// `None` after a node that was refused. An error refuses whatever uses the tensor.
    operand: Result<Option<Operand<'g>>, String>,
    /// An input or parameter that its values depend on.
    varies_with: Option<TensorId>,
}

const UNSET: Slot = Slot { operand: Ok(None), varies_with: None };

/// How far a model was imported.
pub(super) struct Mark {
    graph: tilewright_ir::Mark,
    filled: usize,
    refused: usize,
}

pub(super) struct Importer<'a, 'g> {
    pub(super) builder: &'g Builder,
    names: &'a [String],
    pub(super) constants: Constants,
    /// Whether to refuse what only validation or the run could check, because there is another way.
    pub(super) wants_proof: bool,
    /// The product of the known counts of the loops that are being built as regions.
    pub(super) repeats: i64,
    /// Indexed by [`TensorId`].
    slots: Vec<Slot<'g>>,
    /// The slots that were set, in order.
    filled: Vec<TensorId>,
    pub(super) budget: Rc<RefCell<NodeBudget>>,
    entries: EntryCount,
    refused: Vec<Unsupported>,
}

impl<'a, 'g> Importer<'a, 'g> {
    pub(super) fn new(
        builder: &'g Builder,
        names: &'a [String],
        constants: Constants,
        wants_proof: bool,
    ) -> Self {
        let slots = vec![UNSET; names.len()];
        let budget = Rc::new(RefCell::new(NodeBudget::new()));
        Self {
            builder,
            names,
            constants,
            wants_proof,
            repeats: 1,
            slots,
            filled: Vec::new(),
            budget,
            entries: EntryCount::default(),
            refused: Vec::new(),
        }
    }

    pub(super) fn operand(&self, id: TensorId) -> Result<Option<Operand<'g>>, String> {
        self.slots[id.0].operand.clone()
    }

    pub(super) fn varies_with(&self, id: TensorId) -> Option<TensorId> {
        self.slots[id.0].varies_with
    }

    pub(super) fn set(
        &mut self,
        id: TensorId,
        mut operand: Option<Operand<'g>>,
        varies_with: Option<TensorId>,
    ) {
        if let Some(Operand { value, unrounded, position, .. }) = &mut operand {
            unrounded.unwrap_or(*value).named(&self.names[id.0]);
            *position = position.take().or_else(|| Position::of(*value));
        }
        self.slots[id.0] = Slot { operand: Ok(operand), varies_with };
        self.filled.push(id);
    }

    pub(super) fn mark(&self) -> Mark {
        Mark { graph: self.builder.mark(), filled: self.filled.len(), refused: self.refused.len() }
    }

    pub(super) fn has_failed_since(&self, mark: &Mark) -> bool {
        self.builder.has_failed_since(mark.graph)
    }

    /// Forgets the subgraphs that were imported since `mark`. The budget stays spent.
    pub(super) fn rewind(&mut self, mark: &Mark) {
        self.builder.rewind(mark.graph);
        self.filled.drain(mark.filled..).for_each(|id| self.slots[id.0] = UNSET);
        self.refused.truncate(mark.refused);
    }

    /// Whether the graph may be cut here, for the run to read a tensor that decides a shape. A proof
    /// takes that only where values for the inputs could not make it known.
    pub(super) fn may_cut_at(&self, id: Option<TensorId>) -> bool {
        let is_learned = || id.is_some_and(|id| self.constants.learned.contains(&id));
        !self.builder.is_inside_region() && (!self.wants_proof || is_learned())
    }

    /// How a user can make the conditions and counts of a step known.
    pub(super) fn remedy(&self, step: &Step) -> String {
        let operator = operators::find(&step.operator);
        let mut steering = operator.into_iter().flat_map(|operator| operator.steering_inputs(step));
        self.remedy_for(steering.find_map(|id| self.varies_with(id)))
    }

    fn remedy_for(&self, input: Option<TensorId>) -> String {
        match input {
            Some(input) => format!("give the input `{}` a value", self.names[input.0]),
            None => "fix the dimensions or inputs that it depends on".into(),
        }
    }

    pub(super) fn refuse(&mut self, place: Unsupported) {
        self.refused.push(place);
    }

    /// How many places have been refused.
    pub(super) fn refusals(&self) -> usize {
        self.refused.len()
    }

    fn refuse_step(&mut self, step: &Step, cause: String) {
        let operator = Some((step.operator.clone(), step.opset));
        self.refuse(Unsupported { name: step.name.to_string(), operator, cause });
    }

    pub(super) fn finish(self) -> Result<(), Error> {
        if self.refused.is_empty() { Ok(()) } else { Err(Error::Unsupported(self.refused)) }
    }

    /// Adds an initializer of the main graph: a parameter, unless it is a scalar or like a shape.
    pub(super) fn add_weight(
        &mut self,
        id: TensorId,
        stored: Result<&LazyTensor, &String>,
        is_statistic: bool,
        caller: Option<Caller>,
    ) -> Result<(), Error> {
        let is_weight = |tensor: &&LazyTensor| {
            let most = if tensor.dtype().is_float() { 1 } else { SHAPE_ELEMENTS };
            tensor.elements() > most && !self.constants.wanted.contains(&id)
        };
        let Some(tensor) = stored.ok().filter(is_weight) else {
            return self.add_constant(id, stored);
        };
        let (builder, name) = (self.builder, self.names[id.0].as_str());
        let shape: Vec<Dim> = tensor.shape().iter().map(|&len| Dim::from_integer(len)).collect();
        let is_trained = tensor.dtype().is_float() && !is_statistic;
        let options = ParameterOptions {
            role: if is_trained { Role::Trained } else { Role::Buffer },
            default: Some(tensor.clone()),
            ..ParameterOptions::default()
        };
        let declare = |key: &str| {
            builder.operator_at(origin("initializer", name), &[], || {
                Ok(builder.parameter(key, tensor.dtype(), &shape, options))
            })
        };
        let value = match caller {
            Some(caller) => caller.parameter(builder, name, declare)?,
            None => declare(name),
        };
        self.set(id, Some(value.into()), Some(id));
        Ok(())
    }

    pub(super) fn add_constant(
        &mut self,
        id: TensorId,
        stored: Result<&LazyTensor, &String>,
    ) -> Result<(), Error> {
        let (builder, name) = (self.builder, self.names[id.0].as_str());
        match stored {
            Ok(tensor) => {
                let (origin, tensor) =
                    (origin("initializer", name), tensor.read().map_err(Error::unread)?);
                let value = builder.operator_at(origin, &[], || Ok(builder.constant(tensor)));
                self.set(id, Some(value.into()), None);
            }
            Err(cause) => self.slots[id.0].operand = Err(format!("`{name}`: {cause}")),
        }
        Ok(())
    }

    /// Turns the initializers that are the bytes of a narrow type into its numbers.
    pub(super) fn unpack(&mut self, body: &Body) {
        for (id, packed) in &body.packed {
            let origin = origin("initializer", self.names[id.0].as_str());
            if let Ok(Some(operand @ Operand { narrow: None, .. })) = &mut self.slots[id.0].operand
            {
                self.builder.operator_at(origin, &[], || {
                    *operand = operators::unpacked(operand.value, packed);
                    Ok(operand.value)
                });
            }
        }
    }

    /// A tensor that leaves its graph, which one of a narrow type cannot.
    pub(super) fn output(&self, id: TensorId) -> Result<Option<Operand<'g>>, String> {
        match self.operand(id)? {
            Some(Operand { narrow: Some(narrow), .. }) => Err(dtype::refusal(narrow.code)),
            operand => Ok(operand),
        }
    }

    /// The operator and operands of a step, unless it or something before it is refused.
    pub(super) fn prepare<'s>(
        &mut self,
        step: &'s Step,
    ) -> Result<Option<(&'static Operator, Node<'s, 'g>)>, Error> {
        self.budget.borrow_mut().spend(step.weight, &step.name)?;
        self.entries.before(&step.name, step.is_nested, self.builder.entries())?;
        let operands = self.admit(step).and_then(|operator| {
            let operands = step.inputs.iter().map(|id| id.map(|id| self.operand(id)).transpose());
            Ok((operator, operands.collect::<Result<Vec<_>, _>>()?))
        });
        match operands {
            Ok((operator, operands))
                if !operands.iter().any(|given| matches!(given, Some(None))) =>
            {
                let operands = operands.into_iter().map(Option::flatten).collect();
                let mut node = Node::new(self.builder, step, operands, &self.budget);
                node.wants_proof = self.wants_proof;
                return Ok(Some((operator, node)));
            }
            Ok(_) => {}
            Err(cause) => self.refuse_step(step, cause),
        }
        self.set_outputs(step, Vec::new());
        step.subgraphs().flat_map(|body| &body.steps).for_each(|inner| self.survey(inner));
        Ok(None)
    }

    /// Lists what is plainly unsupported in a subgraph that cannot be entered.
    fn survey(&mut self, step: &Step) {
        if let Err(cause) = operators::admit(step) {
            self.refuse_step(step, cause);
        }
        step.subgraphs().flat_map(|body| &body.steps).for_each(|inner| self.survey(inner));
    }

    /// The checks that need no operands, so that they run even after a refused node.
    fn admit(&self, step: &Step) -> Result<&'static Operator, String> {
        let operator = operators::admit(step)?;
        let operand = |id: TensorId| self.slots[id.0].operand.as_ref().ok()?.as_ref();
        // The bounds of a slice may move, if they do so together.
        let bounds = operator.steering_inputs(step).map(|id| operand(id)?.position.as_ref());
        let is_steered = matches!(
            Vec::from_iter(bounds)[..],
            [Some(start), Some(end)] if start.distance_to(end).is_some()
        );
        for id in operator.fixed_inputs(step, is_steered) {
            let varies_with = self.varies_with(id);
            let varies =
                varies_with.is_some() || operand(id).is_some_and(|it| !it.value.is_constant());
            if varies && !(self.may_cut_at(Some(id)) && operator.takes_as_size(step, id)) {
                let (name, remedy) = (&self.names[id.0], self.remedy_for(varies_with));
                return Err(format!("`{name}` must be known before the model runs; {remedy}"));
            }
        }
        Ok(operator)
    }

    /// Builds one use of an operator, and follows its result if that is like a shape.
    pub(super) fn build<'s>(
        &self,
        operator: &Operator,
        node: &Node<'s, 'g>,
        build: impl FnOnce(&Node<'s, 'g>) -> Outcome<Vec<Value<'g>>>,
    ) -> Outcome<Vec<Operand<'g>>> {
        node.within(operator.name(), || {
            let mut outputs: Vec<Operand> =
                build(node)?.into_iter().map(|value| node.result(value)).collect();
            if let [only] = &mut outputs[..]
                && let Some(elements) = operator.follow(node, only.value)
            {
                *only = followed(only.value, elements);
            }
            if let [only] = &mut outputs[..] {
                only.position = Position::after(node, only.value);
                only.some_elements = node.joined_elements(only.value);
            }
            // The builder computes a function of small constants at once, element by element.
            let folded = outputs.iter().filter_map(|output| output.value.as_constant());
            // A larger constant comes from the file, and costs nothing to pass on.
            let elements = folded.map(|it| it.len()).filter(|&len| len <= EAGER_FOLD_ELEMENTS);
            node.spend(surcharge(elements.sum::<usize>() / 4, 0))?;
            Ok(outputs)
        })
    }

    /// Records the outputs of a node, or why it has none.
    pub(super) fn complete(
        &mut self,
        operator: &Operator,
        node: &Node<'_, 'g>,
        outputs: Outcome<Vec<Operand<'g>>>,
    ) -> Result<(), Error> {
        let step = node.step;
        let outputs = match outputs
            .and_then(|outputs| node.check_all_read(outputs.len()).and(Ok(outputs)))
        {
            Ok(outputs) => outputs,
            Err(Refusal::Fatal(error)) => return Err(error),
            Err(Refusal::Follows) => Vec::new(),
            Err(Refusal::Unsupported(cause)) => {
                self.refuse_step(step, cause);
                Vec::new()
            }
            Err(Refusal::Invalid(failure)) => {
                let origin = origin(operator.name(), step.name.clone());
                let poisoned = self.builder.operator_at(origin, &node.values(), || Err(failure));
                vec![poisoned.into(); step.outputs.len()]
            }
        };
        self.set_outputs(step, outputs);
        Ok(())
    }

    fn set_outputs(&mut self, step: &Step, outputs: Vec<Operand<'g>>) {
        let operator = operators::find(&step.operator);
        let read = operator.into_iter().flat_map(|operator| operator.value_inputs(step));
        let returned = step.subgraphs().flat_map(|body| body.outputs.iter().copied());
        let varies_with = read.chain(returned).find_map(|id| self.varies_with(id));
        let mut outputs = outputs.into_iter();
        for id in &step.outputs {
            let operand = outputs.next();
            if let Some(id) = *id {
                self.set(id, operand, varies_with);
            }
        }
    }
}

/// A tensor whose elements are these dimensions. If all are numbers, it becomes a constant.
fn followed<'g>(value: Value<'g>, elements: Vec<Dim<'g>>) -> Operand<'g> {
    match elements.iter().map(|dim| dim.get()).collect::<Option<Vec<i64>>>() {
        Some(numbers) => value
            .builder()
            .constant(vector(numbers))
            .cast(value.dtype())
            .reshape(&value.dims())
            .into(),
        None => Operand { elements: Some(elements.into()), ..value.into() },
    }
}
