//! Which tensors must be known before the graph runs, and which are better known.

use crate::{
    body::{Body, TensorId},
    operators::{self, Form},
};
use std::collections::{HashMap, HashSet};

/// How values pass through a model, and where they decide its structure.
#[derive(Default)]
pub(crate) struct Flow {
    /// The tensors whose values affect those of each other one.
    sources: Edges,
    /// Those that an operator needs as constants.
    fixed: Vec<TensorId>,
    /// The conditions, counts and positions, which the run can compute if the shapes allow it.
    steering: Vec<TensorId>,
}

type Edges = HashMap<TensorId, Vec<TensorId>>;

/// What follows from the inputs that have no value.
pub(super) struct Constants {
    /// The tensors that decide the structure, and all that their values come from.
    pub(super) wanted: HashSet<TensorId>,
    /// Those that the values of such an input may affect.
    pub(super) varying: HashSet<TensorId>,
}

impl Flow {
    pub(crate) fn of(body: &Body) -> Self {
        let mut flow = Self::default();
        flow.add(body);
        flow
    }

    /// The tensors that an operator needs as constants, and all that their values come from.
    pub(crate) fn fixed(&self) -> HashSet<TensorId> {
        reached(&self.sources, self.fixed.clone())
    }

    /// The conditions, counts and positions, and all that their values come from.
    pub(crate) fn steering(&self) -> HashSet<TensorId> {
        reached(&self.sources, self.steering.clone())
    }

    pub(super) fn constants(&self, open_inputs: Vec<TensorId>) -> Constants {
        let mut readers = Edges::new();
        for (&reader, sources) in &self.sources {
            sources.iter().for_each(|&source| readers.entry(source).or_default().push(reader));
        }
        let varying = reached(&readers, open_inputs);
        // The weights behind a condition on data stay parameters.
        let steering = self.steering.iter().filter(|id| !varying.contains(id));
        let wanted = reached(&self.sources, self.fixed.iter().chain(steering).copied().collect());
        Constants { wanted, varying }
    }

    fn add(&mut self, body: &Body) {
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
