//! Finding the first operator whose result is NaN or infinite.

use crate::{
    DType, Flaw,
    primitive::{BinaryOp, Primitive, UnaryOp},
    sections::Section,
    training::loss_scales,
    valid::ValidGraph,
};

/// The worst of what these elements have. Only floats can have anything.
pub fn flaw_of(dtype: DType, bytes: &[u8]) -> Option<Flaw> {
    let infinity = match dtype {
        DType::F16 => half::f16::INFINITY.to_bits().into(),
        DType::BF16 => half::bf16::INFINITY.to_bits().into(),
        DType::F32 => f32::INFINITY.to_bits().into(),
        DType::F64 => f64::INFINITY.to_bits(),
        _ => return None,
    };
    let magnitude = |element: &[u8]| {
        let bits = element.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        bits & !(1 << (8 * element.len() - 1))
    };
    let largest = bytes.chunks(dtype.size()).map(magnitude).max()?;
    (largest >= infinity).then_some(if largest == infinity { Flaw::Infinity } else { Flaw::NaN })
}

/// Has a run look at the result of each of the user's operators, and of their gradients.
///
/// An infinity that the model writes down, as a mask does, is meant. So are those of gradients that
/// are scaled for `f16`, which are left out.
pub fn check_results(graph: &mut ValidGraph) {
    // A scale comes before its gradients, also in a graph that does not train and so has no sections.
    let scales = loss_scales().into_iter().filter_map(|(_, name)| Some(graph.find(&name)?.index()));
    let check = graph.sections().find(|it| it.0 == Section::Check).map(|it| it.1);
    let end = scales.chain(check).min().unwrap_or(graph.nodes.len());
    let (mut is_result, mut is_masked) = (vec![false; graph.nodes.len()], Vec::<bool>::new());
    let carried = graph.regions.iter().flat_map(|region| &region.carried).map(|it| it.next);
    graph.roots().chain(carried).for_each(|id| is_result[id.index()] = true);
    for node in &graph.nodes {
        let foreign = node.operands.iter().filter(|&&id| graph[id].origin != node.origin);
        foreign.for_each(|id| is_result[id.index()] = true);
        is_masked.push(match &node.primitive {
            Primitive::Constant(values) => flaw_of(node.dtype, values.as_bytes()).is_some(),
            other => {
                keeps_infinities(other) && node.operands.iter().any(|id| is_masked[id.index()])
            }
        });
    }
    let is_given = |primitive: &Primitive| {
        matches!(primitive, Primitive::Input | Primitive::Parameter | Primitive::Constant(_))
    };
    let checked = graph.nodes().take(end).filter(|(id, node)| {
        is_result[id.index()]
            && node.dtype.is_float()
            && !node.is_empty()
            && !is_given(&node.primitive)
    });
    graph.refused = checked
        .map(|(id, _)| (id, if is_masked[id.index()] { Flaw::NaN } else { Flaw::Infinity }))
        .collect();
}

fn keeps_infinities(primitive: &Primitive) -> bool {
    use {BinaryOp::*, Primitive::*};
    matches!(
        primitive,
        Binary(Add | Sub | Mul | Div | Max | Min)
            | Unary(UnaryOp::Neg)
            | Select
            | Cast(_)
            | StopGradient
            | Reshape
            | Broadcast
            | Permute(_)
            | Slice(_)
            | ReadSlice(_)
            | Concat(_)
            | Pad(_)
            | Gather(_)
            | Carried
            | Last
    )
}
