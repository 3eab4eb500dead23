//! The factor that lifts gradients into the range of `f16`.
//!
//! The graph doubles it now and then. Whoever runs a batch halves it, and runs the batch again,
//! when a gradient is not finite and the scale is above [`MIN_LOSS_SCALE`]. It is a power of two, so
//! scaling rounds nothing.

use super::{finite, state::scale_of};
use crate::{
    DType, Init, ValidationError,
    primitive::{Claim, Culprit},
    valid::{NodeId, ValidGraph},
};

/// An overflow at this scale is the model's own.
pub const MIN_LOSS_SCALE: f32 = 1.0;
/// Bounds how often a batch is run again.
pub(super) const MAX_LOSS_SCALE: f32 = 4_294_967_296.0;
const FIRST_LOSS_SCALE: f64 = 65_536.0;
/// Each doubling may cost one batch that is run again, so this keeps that under 1%.
const BATCHES_PER_DOUBLING: u32 = 128;
const OPERATOR: &str = "loss scale";

/// Adds the scale of these gradients, as a parameter of `f32[]`.
pub(super) fn add(
    graph: &mut ValidGraph,
    loss: NodeId,
    gradients: Culprit,
) -> Result<NodeId, ValidationError> {
    let added = graph.extend(|extension| {
        let (builder, name) = (extension.builder, scale_of(gradients));
        vec![builder.operator_at(extension.origin(OPERATOR, loss), &[], || {
            Ok(builder.own_buffer(&name, DType::F32, &[], Init::Constant(FIRST_LOSS_SCALE)))
        })]
    });
    Ok(added?[0])
}

/// Adds the update by which a scale grows.
pub(super) fn grow(
    graph: &mut ValidGraph,
    scale: NodeId,
    gradients: Culprit,
) -> Result<(), ValidationError> {
    let added = graph.extend(|extension| {
        let (builder, name) = (extension.builder, format!("{}.batches", scale_of(gradients)));
        vec![builder.operator_at(extension.origin(OPERATOR, scale), &[], || {
            let before = builder.own_buffer(&name, DType::U32, &[], Init::Constant(0.0));
            let batches =
                (before + builder.constant(1_u32)) % builder.constant(BATCHES_PER_DOUBLING);
            builder.update(before, batches);
            let scale = extension.value(scale);
            let doubled = (scale + scale).minimum(builder.constant(MAX_LOSS_SCALE));
            builder.update(scale, batches.eq(builder.constant(0_u32)).select(doubled, scale));
            Ok(scale)
        })]
    });
    added.map(drop)
}

/// `watched` has tensors, each with its scaled gradient of `loss`. Gives those at their true size.
pub(super) fn unscale(
    graph: &mut ValidGraph,
    scale: NodeId,
    loss: NodeId,
    watched: &[(NodeId, NodeId)],
) -> Result<Vec<NodeId>, ValidationError> {
    graph.extend(|extension| {
        let (builder, scale) = (extension.builder, extension.value(scale));
        let at = |node| extension.origin(OPERATOR, node);
        // A watched gradient may be infinite, but not because of the scale.
        builder.operator_at(at(loss), &[], || {
            let is_least = scale.le(builder.constant(MIN_LOSS_SCALE));
            let are_finite = finite::all(extension, watched.iter().map(|&(_, it)| it))?;
            let is_fine = are_finite | is_least | !finite::all(extension, [loss])?;
            builder.assert(Claim::Finite(Culprit::Watched), &[is_fine])
        });
        let unscaled = |&(tensor, gradient): &(NodeId, NodeId)| {
            builder.operator_at(at(tensor), &[], || {
                let scaled = extension.value(gradient).widened()?;
                Ok((scaled / scale.cast(scaled.dtype())).cast(extension.graph[tensor].dtype))
            })
        };
        watched.iter().map(unscaled).collect()
    })
}
