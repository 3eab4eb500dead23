//! Which tensors must be known before the graph runs, and which are better known.

use crate::{
    body::{Body, TensorId},
    operators::{self, Form},
};
use std::collections::{HashMap, HashSet};
use tilewright_ir::EAGER_FOLD_ELEMENTS;

/// How values pass through a model, and where they decide its structure.
#[derive(Default)]
pub(crate) struct Flow {
    /// The tensors whose values affect those of each other one.
    sources: Edges,
    /// Those that an operator needs as constants.
    fixed: Vec<TensorId>,
    /// The conditions, counts and positions, which the run can compute if the shapes allow it.
    steering: Vec<TensorId>,
    /// The initializers that are too large to be anything but weights.
    weights: Vec<TensorId>,
}

type Edges = HashMap<TensorId, Vec<TensorId>>;

/// What follows from the inputs that have no value.
pub(super) struct Constants {
    /// The tensors that decide the structure, and all that their values come from.
    pub(super) wanted: HashSet<TensorId>,
    /// Those that the values of such an input may affect.
    pub(super) varying: HashSet<TensorId>,
    /// Those that weights affect. Giving inputs a value would not make them known.
    pub(super) learned: HashSet<TensorId>,
}

impl Flow {
    pub(crate) fn of(body: &Body) -> Self {
        let mut flow = Self::default();
        flow.add(body);
        flow
    }

    /// The tensors that an operator needs as constants, and all that their values come from, unless
    /// that includes weights.
    pub(crate) fn fixed(&self) -> HashSet<TensorId> {
        self.behind(self.fixed.iter(), &self.affected_by(self.weights.clone()))
    }

    /// The same for the conditions, counts and positions.
    pub(crate) fn steering(&self) -> HashSet<TensorId> {
        self.behind(self.steering.iter(), &self.affected_by(self.weights.clone()))
    }

    pub(super) fn constants(&self, open_inputs: Vec<TensorId>) -> Constants {
        let varying = self.affected_by(open_inputs);
        // The weights behind a condition or a size that depends on data stay parameters.
        let wanted = self.behind(self.fixed.iter().chain(&self.steering), &varying);
        Constants { wanted, varying, learned: self.affected_by(self.weights.clone()) }
    }

    fn behind<'a>(
        &self,
        tensors: impl Iterator<Item = &'a TensorId>,
        except: &HashSet<TensorId>,
    ) -> HashSet<TensorId> {
        reached(&self.sources, tensors.filter(|id| !except.contains(id)).copied().collect())
    }

    fn affected_by(&self, tensors: Vec<TensorId>) -> HashSet<TensorId> {
        let mut readers = Edges::new();
        for (&reader, sources) in &self.sources {
            sources.iter().for_each(|&source| readers.entry(source).or_default().push(reader));
        }
        reached(&readers, tensors)
    }

    fn add(&mut self, body: &Body) {
        let weights = (body.initializers.iter()).filter(|(_, stored)| {
            stored.as_ref().is_ok_and(|it| it.elements() > EAGER_FOLD_ELEMENTS)
        });
        self.weights.extend(weights.map(|(id, _)| id));
        for step in &body.steps {
            step.subgraphs().for_each(|subgraph| self.add(subgraph));
            let Some(operator) = operators::find(&step.operator) else { continue };
            self.fixed.extend(operator.fixed_inputs(step, true));
            self.steering.extend(operator.steering_inputs(step));

            let mut sources: Vec<TensorId> = operator.value_inputs(step).collect();
            for subgraph in step.subgraphs() {
                sources.extend(&subgraph.outputs);
                // A loop's body takes the count, the condition and the state, and gives the last two.
                let is_loop = matches!(operator.form, Form::Loop);
                self.steering.extend(subgraph.outputs.first().filter(|_| is_loop));
                for (position, &input) in subgraph.inputs.iter().enumerate() {
                    let fed_back = position.checked_sub(is_loop.into());
                    let fed_back = fed_back.and_then(|position| subgraph.outputs.get(position));
                    let first = step.inputs.get(position).and_then(Option::as_ref);
                    self.sources
                        .insert(input, first.into_iter().chain(fed_back).copied().collect());
                }
            }
            // Each output leads to the one before, which keeps this linear in their number.
            for &output in step.outputs.iter().flatten() {
                self.sources.insert(output, std::mem::replace(&mut sources, vec![output]));
            }
        }
    }
}

fn reached(edges: &Edges, mut pending: Vec<TensorId>) -> HashSet<TensorId> {
    let mut found = HashSet::new();
    while let Some(id) = pending.pop() {
        if found.insert(id) {
            pending.extend(edges.get(&id).into_iter().flatten());
        }
    }
    found
}
