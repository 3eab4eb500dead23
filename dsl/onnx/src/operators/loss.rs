//! Losses of classifiers.

use super::{
    node::Node,
    operator::{Operator, many, one},
    refusal::Outcome,
    tensors::{axes_from, filled},
};
use tilewright_ir::{DType, Value};

const OPTIONS: &[&str] = &["ignore_index", "reduction"];

pub(super) const OPERATORS: &[Operator] = &[
    one("NegativeLogLikelihoodLoss", 12, |n| loss(n, n.input(0)?)).with(OPTIONS),
    many("SoftmaxCrossEntropyLoss", 12, |n| {
        let log_probabilities = n.input(0)?.wide().log_softmax(1);
        Ok(vec![loss(n, log_probabilities)?, log_probabilities.cast(n.input(0)?.dtype())])
    })
    .with(OPTIONS),
];

#[derive(Clone, Copy)]
enum Reduction {
    Mean,
    Sum,
    None,
}

fn loss<'g>(n: &Node<'_, 'g>, log_probabilities: Value<'g>) -> Outcome<Value<'g>> {
    let (x, mut labels) = (log_probabilities.wide(), n.input(1)?.cast(DType::I64));
    let ignored = n.optional_int("ignore_index")?.map(|index| labels.eq(n.builder.constant(index)));
    let unless_ignored =
        |x: Value<'g>| ignored.map_or(x, |ignored| ignored.select(x.scalar_like(0.0), x));
    // An ignored label may be out of range.
    labels = unless_ignored(labels);
    let weights = match n.optional(2) {
        Some(weights) => weights.wide().gather(labels, 0),
        None => filled(x, 1.0, &labels.dims()),
    };
    let losses = unless_ignored(-x.gather_elements(labels.expand_dims(1), 1).squeeze(1) * weights);
    let total = |x: Value<'g>| x.sum(&axes_from(x, 0), false);
    let choices = [("mean", Reduction::Mean), ("sum", Reduction::Sum), ("none", Reduction::None)];
    let reduced = match n.choice("reduction", &choices)? {
        Reduction::Mean => total(losses) / total(unless_ignored(weights)),
        Reduction::Sum => total(losses),
        Reduction::None => losses,
    };
    Ok(reduced.cast(n.input(0)?.dtype()))
}
