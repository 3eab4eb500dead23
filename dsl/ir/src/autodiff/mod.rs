//! Reverse-mode differentiation, as nodes added to a validated graph.
//!
//! Each primitive has a rule that takes the gradient of its result to those of its operands. What
//! a rule builds is put down to the line of the forward operator.

mod elementwise;
mod indexing;
mod layout;
mod products;
mod reduction;
mod step;
mod windows;

use crate::{
    DType, DiagnosticKind, Origin, ValidationError, Value,
    extend::Extension,
    primitive::{Primitive, UnaryOp},
    valid::{Node, NodeId, ValidGraph},
};
use step::{Step, filled};

/// The gradient of a loss with respect to one tensor.
#[derive(Clone, Copy, Debug)]
pub struct Gradient {
    /// It has the shape of the tensor and, but for a scaled loss itself, its type.
    pub node: NodeId,
    /// False if no gradient flows to the tensor, so that the node is just zeros.
    pub flows: bool,
}

/// Adds the gradient of `loss` with respect to each of `tensors`, which may be any nodes. They
/// come multiplied by the `scale`, a float of rank 0.
///
/// # Errors
/// If the loss is not one float, or one of the tensors is not of floats.
pub fn differentiate(
    graph: &mut ValidGraph,
    loss: NodeId,
    tensors: &[NodeId],
    scale: Option<NodeId>,
) -> Result<Vec<Gradient>, ValidationError> {
    let Node { dtype, shape, .. } = &graph[loss];
    if !dtype.is_float() || shape.iter().any(|&len| len != 1) {
        let kind = if dtype.is_float() { DiagnosticKind::Value } else { DiagnosticKind::Type };
        let cause = format!("a loss must be one float, and this is {dtype}{shape:?}");
        return Err(graph.mistake(loss, kind, cause));
    }
    if let Some(&id) = tensors.iter().find(|&&id| !graph[id].dtype.is_float()) {
        let cause = format!("only floats have gradients, and this is {}", graph[id].dtype);
        return Err(graph.mistake(id, DiagnosticKind::Type, cause));
    }

    let mut flows = Vec::new();
    let nodes = graph.extend(|extension| {
        let gradients = propagate(extension, loss, scale, &varying(extension.graph, tensors));
        flows.extend(tensors.iter().map(|id| gradients[id.index()].is_some()));
        let zeros = |id| at_node(extension, id, || filled(extension.value(id), 0.0));
        tensors.iter().map(|&id| gradients[id.index()].unwrap_or_else(|| zeros(id))).collect()
    })?;
    Ok(nodes.into_iter().zip(flows).map(|(node, flows)| Gradient { node, flows }).collect())
}

/// Whether a gradient is held in `f16` on its way from `loss` to one of `tensors`.
pub(crate) fn passes_through_f16(graph: &ValidGraph, loss: NodeId, tensors: &[NodeId]) -> bool {
    let varies = varying(graph, tensors);
    let halves = graph.nodes().filter(|(id, node)| varies[id.index()] && node.dtype == DType::F16);
    varying(graph, &halves.map(|(id, _)| id).collect::<Vec<_>>())[loss.index()]
}

/// For each node, whether a small change of the tensors could change it.
fn varying(graph: &ValidGraph, tensors: &[NodeId]) -> Vec<bool> {
    let mut varies = vec![false; graph.nodes().len()];
    tensors.iter().for_each(|id| varies[id.index()] = true);
    for (id, node) in graph.nodes() {
        let inherits = passes_gradient(node) && node.operands.iter().any(|it| varies[it.index()]);
        varies[id.index()] = (varies[id.index()] || inherits) && !node.shape.contains(&0);
    }
    varies
}

fn passes_gradient(node: &Node) -> bool {
    use UnaryOp::{Ceil, Floor, Round, Sign};
    let is_flat = matches!(
        node.primitive,
        Primitive::StopGradient | Primitive::Unary(Sign | Floor | Ceil | Round)
    );
    node.dtype.is_float() && !is_flat
}

/// The gradient of each node that varies and that the loss depends on.
fn propagate<'g>(
    extension: &Extension<'g>,
    loss: NodeId,
    scale: Option<NodeId>,
    varies: &[bool],
) -> Vec<Option<Value<'g>>> {
    let mut gradients = vec![None; varies.len()];
    gradients[loss.index()] = Some(at_node(extension, loss, || seed(extension, loss, scale)));
    for (id, node) in extension.graph.nodes().rev().filter(|(_, node)| passes_gradient(node)) {
        let Some(gradient) = gradients[id.index()] else { continue };
        let mut offset = 0;
        for (position, &operand) in node.operands.iter().enumerate() {
            if varies[operand.index()] {
                let earlier = gradients[operand.index()];
                gradients[operand.index()] = Some(at_node(extension, id, || {
                    let share = rule(&Step { extension, id, node, gradient }, position, offset);
                    earlier.map_or(share, |earlier| earlier + share)
                }));
            }
            if let Primitive::Concat(axis) = node.primitive {
                offset += extension.graph[operand].shape[axis];
            }
        }
    }
    gradients
}

/// The gradient of the loss itself.
fn seed<'g>(extension: &Extension<'g>, loss: NodeId, scale: Option<NodeId>) -> Value<'g> {
    let value = extension.value(loss);
    let Some(scale) = scale else { return filled(value, 1.0) };
    // Most losses are rounded from `f32` last. Their scale then need not fit an `f16`.
    let is_cast = matches!(extension.graph[loss].primitive, Primitive::Cast(_));
    let dtype = if is_cast { step::wide(value).dtype() } else { value.dtype() };
    extension.value(scale).cast(dtype).broadcast_to(&value.dims())
}

/// Builds a part of the gradient of the user's operator that a node belongs to.
fn at_node<'g>(
    extension: &Extension<'g>,
    id: NodeId,
    build: impl FnOnce() -> Value<'g>,
) -> Value<'g> {
    let forward = extension.graph.origin_of(id);
    let operator = format!("gradient of {}", forward.operator).into();
    extension.builder.operator_at(Origin { operator, ..forward.clone() }, &[], || Ok(build()))
}

/// The gradient of the operand at `position`, which starts at `offset` if the step joins its operands.
fn rule<'g>(step: &Step<'_, 'g>, position: usize, offset: usize) -> Value<'g> {
    let gradient = step.gradient;
    match &step.node.primitive {
        Primitive::Unary(op) => elementwise::unary(step, *op),
        Primitive::Binary(op) => elementwise::binary(step, *op, position),
        Primitive::Select => elementwise::select(step, position),
        Primitive::Cast(_) => gradient.cast(step.operand(0).dtype()),
        Primitive::Reshape => gradient.reshape(&step.operand(0).dims()),
        Primitive::Broadcast => step.summed_to_operand(gradient, 0),
        Primitive::Permute(order) => layout::permute(step, order),
        Primitive::Slice(strides) => layout::slice(step, strides),
        Primitive::Concat(axis) => layout::concat(step, *axis, position, offset),
        Primitive::Pad(paddings) if position == 0 => layout::padded(step, paddings),
        Primitive::Pad(paddings) => layout::fill(step, paddings),
        Primitive::Reduce(op, axes) => {
            reduction::reduce(*op, step.operand(0), step.result(), gradient, &step::signed(axes))
        }
        Primitive::CumSum(axis) => {
            let axis = *axis as i64;
            gradient.flip(axis).cumsum(axis).flip(axis)
        }
        Primitive::Softmax(axis) => reduction::softmax(step, *axis as i64),
        Primitive::LayerNorm { epsilon } => reduction::layer_norm(step, *epsilon, position),
        Primitive::MatMul => products::matmul(step, position),
        Primitive::Conv { windows, groups } if position == 0 => {
            products::conv_input(step, windows, *groups)
        }
        Primitive::Conv { windows, groups } => products::conv_weight(step, windows, *groups),
        Primitive::Pool(op, windows) => windows::pool(step, *op, windows),
        Primitive::Gather(axis) => {
            indexing::gather(gradient, step.operand(1), *axis, &step.operand(0).dims())
        }
        Primitive::GatherElements(axis) => indexing::gather_elements(step, *axis as i64),
        Primitive::ScatterElements(op, axis) => {
            indexing::scatter(step, *op, *axis as i64, position)
        }
        Primitive::Input
        | Primitive::Parameter
        | Primitive::Constant(_)
        | Primitive::Iota
        | Primitive::Compare(_)
        | Primitive::ArgReduce(..)
        | Primitive::ArgSort(..)
        | Primitive::StopGradient => unreachable!("it has no operand, or passes no gradient"),
    }
}
