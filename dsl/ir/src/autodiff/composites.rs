//! Gradients of the composites that stay one node. A rule of its own reads none of a composite's
//! parts, or only through composites again, so an engine need not store them.

use super::step::Step;
use crate::{
    DType, Value,
    primitive::{Attended, Composite, Reach},
};

/// The shares of the first arguments. `None` if the gradient has to come from the parts.
/// `varies` says whether the operand at a position needs a gradient.
pub(super) fn shares<'g>(
    step: &Step<'_, 'g>,
    composite: Composite,
    varies: impl Fn(usize) -> bool,
) -> Option<Vec<Value<'g>>> {
    match composite {
        Composite::Silu => Some(vec![silu(step)]),
        Composite::Attention(reach @ (Reach::All | Reach::Causal)) => {
            let (node, graph) = (step.node, step.forward.extension.graph);
            let suits = node.dtype == DType::F32
                && node.operands.iter().all(|&operand| !graph[operand].is_empty())
                && node.operands[1..4].iter().all(|&operand| graph[operand].dtype == DType::F32)
                && node.region.is_none()
                && !(4..node.operands.len()).any(varies);
            suits.then(|| attention(step, reach)).flatten()
        }
        Composite::Attention(Reach::Filled)
        | Composite::AttentionGradient(..)
        | Composite::IntegerMatMul
        | Composite::QuantizedMatMul(_) => None,
    }
}

fn silu<'g>(step: &Step<'_, 'g>) -> Value<'g> {
    let (x, one) = (step.operand(1), step.gradient.scalar_like(1.0));
    let gate = x.sigmoid();
    ((one - gate) * x + one) * gate * step.gradient
}

fn attention<'g>(step: &Step<'_, 'g>, reach: Reach) -> Option<Vec<Value<'g>>> {
    // The decomposition ends in the product of the weights and the values, unless it is a constant.
    let product = &step.forward.extension.graph[step.node.operands[0]];
    let (weights, gradient) = (step.forward.value(*product.operands.first()?), step.gradient);
    let [queries, keys, values, scale] = [1, 2, 3, 4].map(|position| step.operand(position));
    let across = |matrices: Value<'g>| matrices.transpose(-2, -1);
    let of_weights = gradient.matmul(across(values));
    let of_products = (of_weights - (of_weights * weights).sum(&[-1], true)) * weights * scale;

    let arguments = (1..step.node.operands.len()).map(|position| step.operand(position));
    let arguments = Vec::from_iter(arguments.chain([gradient]));
    let shares = [
        (Attended::Queries, of_products.matmul(keys)),
        (Attended::Keys, across(of_products).matmul(queries)),
        (Attended::Values, across(weights).matmul(gradient)),
    ];
    let shares = shares.into_iter().zip(1..).map(|((of, share), position)| {
        let share = share.standing_for(Composite::AttentionGradient(reach, of), &arguments);
        step.summed_to_operand(share, position)
    });
    Some(shares.collect())
}
