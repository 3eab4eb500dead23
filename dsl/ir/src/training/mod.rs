//! Makes a graph train its own parameters.

mod finite;
mod learning_rate;
mod loss_scale;
mod master;
mod optimizer;
mod schedule;
mod state;
mod tuning;
mod updates;

pub use learning_rate::LearningRate;
pub use loss_scale::MIN_LOSS_SCALE;
pub use optimizer::{AdamW, Optimizer, SettingError, Sgd, check_loss_scale, check_settings};
pub use schedule::Schedule;
pub use state::{
    Absent, Kind, Setting, Substitute, kind_of, loss_scales, settings, substitute_for,
};
pub use tuning::{Overrides, Tuning};
pub use updates::READINGS;

use crate::{
    DiagnosticKind, ValidationError,
    autodiff::{Gradient, differentiate, passes_through_f16},
    batches::{MicroBatches, accumulate, end_micro_batch},
    primitive::Culprit,
    valid::{NodeId, Parameter, Role, ValidGraph},
};
use std::collections::HashSet;

/// A loss to lower.
pub struct Objective<'a> {
    /// One float.
    pub loss: NodeId,
    /// What lowers it.
    pub optimizer: Optimizer,
    /// What is added to the optimizer.
    pub tuning: Tuning,
    /// Whether the parameter of this name is left alone.
    pub is_frozen: &'a dyn Fn(&str) -> bool,
}

/// The gradients of a micro-batch, which are still to become an update. The default has none.
#[derive(Default)]
pub struct Backward {
    /// Those of the watched tensors.
    pub watched: Vec<NodeId>,
    /// The position of the first node of the backward section, if the graph trains.
    start: Option<usize>,
    trained: Vec<(Parameter, NodeId)>,
    /// For the trained parameters and for the watched tensors.
    scales: [Option<NodeId>; 2],
}

impl Backward {
    /// Ends the micro-batch. With the objective that it was made for, adds updates that lower the
    /// loss by the mean of the micro-batches' gradients. A batch then fails unless the losses and those
    /// gradients are finite.
    ///
    /// # Errors
    /// If a sum is too large.
    pub fn add_update(
        self,
        graph: &mut ValidGraph,
        objective: Option<Objective>,
        micro_batches: MicroBatches,
    ) -> Result<(), ValidationError> {
        let Self { start, mut trained, scales, .. } = self;
        let (mut objective, mut divisor, count) = (objective, scales[0], micro_batches.count());
        if let Some(Objective { loss, .. }) = objective.as_mut().filter(|_| count > 1) {
            let terms = trained.iter().map(|(parameter, gradient)| (parameter.node, *gradient));
            let sums = accumulate(graph, &Vec::from_iter(terms.chain([(*loss, *loss)])))?;
            trained
                .iter_mut()
                .map(|it| &mut it.1)
                .chain([loss])
                .zip(sums)
                .for_each(|(term, sum)| *term = sum);
        }
        end_micro_batch(graph, start, micro_batches);
        if let Some(objective) = &objective {
            if count > 1 {
                divisor = Some(times(graph, objective.loss, divisor, count)?);
            }
            updates::add_updates(graph, objective, &trained, divisor)?;
        }
        let mut scales = scales.into_iter().zip([Culprit::Gradient, Culprit::Watched]);
        scales.try_for_each(|(scale, of)| {
            scale.map_or(Ok(()), |scale| loss_scale::grow(graph, scale, of))
        })
    }
}

/// A count, times the scale if there is one.
fn times(
    graph: &mut ValidGraph,
    loss: NodeId,
    scale: Option<NodeId>,
    count: usize,
) -> Result<NodeId, ValidationError> {
    let added = graph.extend(|extension| {
        vec![extension.builder.operator_at(extension.origin("accumulate", loss), &[], || {
            let count = extension.builder.constant(count as f32);
            Ok(scale.map_or(count, |scale| extension.value(scale) * count))
        })]
    });
    Ok(added?[0])
}

/// Adds the gradients of the `watched` tensors with respect to `loss`. With an objective, also adds
/// those of its loss, for each float parameter that it depends on and that is neither a buffer nor frozen.
///
/// Gradients that pass through `f16` are scaled, by the parameters that [`loss_scales`] names.
///
/// # Errors
/// Those of [`differentiate`]. Also if there is nothing to train, or if the graph itself updates a
/// parameter that would be trained.
pub fn add_backward_passes(
    graph: &mut ValidGraph,
    loss: NodeId,
    watched: &[NodeId],
    objective: Option<&Objective>,
) -> Result<Backward, ValidationError> {
    let start = objective.map(|_| graph.nodes().len());
    let is_trained = |it: &&Parameter| {
        let is_free = objective.is_some_and(|objective| !(objective.is_frozen)(&it.name));
        is_free && it.role == Role::Trained && graph[it.node].dtype.is_float()
    };
    let parameters: Vec<Parameter> =
        graph.parameters().iter().filter(is_trained).cloned().collect();
    let trained: Vec<NodeId> = parameters.iter().map(|parameter| parameter.node).collect();
    let lowered = objective.map_or(loss, |objective| objective.loss);
    let passes = [(lowered, &trained[..], Culprit::Gradient), (loss, watched, Culprit::Watched)];
    let [trained_scale, scale] = passes.map(|(loss, tensors, gradients)| {
        passes_through_f16(graph, loss, tensors).then(|| loss_scale::add(graph, loss, gradients))
    });
    let (trained_scale, scale) = (trained_scale.transpose()?, scale.transpose()?);

    let gradients = if (lowered, trained_scale) == (loss, scale) {
        differentiate(graph, loss, &[&trained, watched].concat(), scale)?
    } else {
        let of_trained = differentiate(graph, lowered, &trained, trained_scale)?;
        [of_trained, differentiate(graph, loss, watched, scale)?].concat()
    };
    let (of_trained, of_watched) = gradients.split_at(trained.len());
    let trained =
        objective.map_or(Ok(Vec::new()), |_| reached(graph, lowered, parameters, of_trained))?;
    let of_watched = of_watched.iter().map(|gradient| gradient.node);
    let watched = match scale {
        Some(scale) => {
            let watched: Vec<_> = watched.iter().copied().zip(of_watched).collect();
            loss_scale::unscale(graph, scale, loss, &watched)?
        }
        None => of_watched.collect(),
    };
    Ok(Backward { watched, start, trained, scales: [trained_scale, scale] })
}

/// The parameters that a gradient flows to, each with that gradient.
fn reached(
    graph: &ValidGraph,
    loss: NodeId,
    parameters: Vec<Parameter>,
    gradients: &[Gradient],
) -> Result<Vec<(Parameter, NodeId)>, ValidationError> {
    let trained = parameters.into_iter().zip(gradients).filter(|(_, gradient)| gradient.flows);
    let trained: Vec<_> = trained.map(|(parameter, gradient)| (parameter, gradient.node)).collect();
    if trained.is_empty() {
        let cause = "no gradient flows from the loss to a parameter that can be trained";
        return Err(graph.mistake(loss, DiagnosticKind::Value, cause.into()));
    }
    let updated: HashSet<NodeId> = graph.updates().iter().map(|update| update.parameter).collect();
    if let Some((Parameter { name, node, .. }, _)) =
        trained.iter().find(|(parameter, _)| updated.contains(&parameter.node))
    {
        let cause = format!("the graph updates `{name}` itself; make it a buffer, or freeze it");
        return Err(graph.mistake(*node, DiagnosticKind::Value, cause));
    }
    Ok(trained)
}
