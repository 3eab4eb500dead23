//! Makes a graph train its own parameters.

mod optimizer;
mod state;
mod updates;

pub use optimizer::{AdamW, Optimizer, SettingError, Sgd, check_learning_rate, check_settings};
pub use state::{Kind, Setting, is_optional_state, kind_of, settings};

use crate::{
    DiagnosticKind, ValidationError,
    autodiff::{Gradient, differentiate},
    valid::{NodeId, Parameter, ValidGraph},
};
use std::collections::HashSet;

/// Adds updates that lower `loss`, for each float parameter that it depends on and that is neither
/// a buffer nor frozen. Gives the gradients of the `watched` tensors. A batch fails unless the
/// loss and the gradients of those parameters are finite.
///
/// # Errors
/// Those of [`differentiate`]. Also if there is nothing to train, or if the graph itself updates a
/// parameter that would be trained.
pub fn train(
    graph: &mut ValidGraph,
    loss: NodeId,
    optimizer: Optimizer,
    is_frozen: impl Fn(&str) -> bool,
    watched: &[NodeId],
) -> Result<Vec<Gradient>, ValidationError> {
    let is_trained =
        |it: &&Parameter| it.trainable && graph[it.node].dtype.is_float() && !is_frozen(&it.name);
    let parameters: Vec<Parameter> =
        graph.parameters().iter().filter(is_trained).cloned().collect();
    let tensors = parameters.iter().map(|parameter| parameter.node).chain(watched.iter().copied());
    let mut gradients = differentiate(graph, loss, &tensors.collect::<Vec<_>>())?;
    let watched = gradients.split_off(parameters.len());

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
    updates::add_updates(graph, optimizer, loss, &trained)?;
    Ok(watched)
}
