//! Normalisations, with the sums that come before them.

use super::with_channels_first;
use crate::operators::{
    node::Node,
    operator::{Operator, many},
    refusal::{Outcome, ensure, unsupported},
    tensors::{filled, shape, shaped_as},
};
use tilewright_ir::{DType, Value};

const GROUP_OPTIONS: &[&str] = &["activation", "channels_last", "epsilon", "groups"];

pub(in crate::operators) const OPERATORS: &[Operator] = &[
    many("com.microsoft.SkipLayerNormalization", 1, |n| {
        let sum = skipped(n, 4)?;
        with_sum(n, layer_norm(n, sum, n.input(2)?, n.optional(3))?, sum, sum.mean(&[-1], true))
    })
    .with(&["epsilon"]),
    many("com.microsoft.SkipSimplifiedLayerNormalization", 1, |n| {
        let sum = skipped(n, 3)?;
        let zeros = filled(sum, 0.0, &sum.mean(&[-1], true).dims());
        with_sum(n, sum.rms_norm(n.input(2)?.wide(), epsilon(n)?), sum, zeros)
    })
    .with(&["epsilon"]),
    many("com.microsoft.EmbedLayerNormalization", 1, |n| embed(n, |_, table| Ok(table.wide())))
        .with(&["epsilon", "mask_index_type"]),
    many("com.microsoft.GroupNorm", 1, |n| Ok(vec![group(n, n.input(0)?)?])).with(GROUP_OPTIONS),
    many("com.microsoft.SkipGroupNorm", 1, skip_group).with(GROUP_OPTIONS),
];

fn epsilon(n: &Node) -> Outcome<f64> {
    n.float("epsilon", 1e-12)
}

fn layer_norm<'g>(
    n: &Node<'_, 'g>,
    x: Value<'g>,
    weight: Value<'g>,
    bias: Option<Value<'g>>,
) -> Outcome<Value<'g>> {
    let bias = bias.map_or_else(|| filled(x, 0.0, &[x.dim(-1)]), Value::wide);
    Ok(x.layer_norm(weight.wide(), bias, epsilon(n)?))
}

/// The wide sum of the first two inputs and a bias. In this order a product can add both.
fn skipped<'g>(n: &Node<'_, 'g>, bias: usize) -> Outcome<Value<'g>> {
    let x = n.input(0)?.wide();
    let biased = n.optional(bias).map_or(x, |bias| x + bias.wide());
    Ok(shaped_as(biased + n.wide_bias(n.input(1)?)?, x))
}

/// The outputs between the result and the sum are the sum's centre and its inverse deviation.
fn with_sum<'g>(
    n: &Node<'_, 'g>,
    y: Value<'g>,
    sum: Value<'g>,
    centre: Value<'g>,
) -> Outcome<Vec<Value<'g>>> {
    let dtype = n.input(0)?.dtype();
    let variance = (sum - centre).square().mean(&[-1], true);
    let inverse = (variance + sum.scalar_like(epsilon(n)?)).rsqrt();
    Ok(vec![y.cast(dtype), centre, inverse, sum.cast(dtype)])
}

/// BERT's first layer. `decode` gives the numbers of what was taken from the input at a position.
pub(super) fn embed<'g>(
    n: &Node<'_, 'g>,
    decode: impl Fn(usize, Value<'g>) -> Outcome<Value<'g>>,
) -> Outcome<Vec<Value<'g>>> {
    n.ignore(&["mask_index_type"]);
    let words = n.input(0)?;
    let [batch, steps] = shape(words)?;
    let rows = |table: usize, ids| decode(table, n.input(table)?.gather(ids, 0));
    let embedded = rows(2, words)?;
    let mut sum = embedded + rows(3, n.optional(8).unwrap_or_else(|| n.builder.arange(steps)))?;
    if let Some(segments) = n.optional(1) {
        sum = sum + rows(4, segments)?;
    }
    let sum = shaped_as(sum, embedded);
    let y = layer_norm(n, sum, decode(5, n.input(5)?)?, Some(decode(6, n.input(6)?)?))?;
    let lengths = match n.optional(7) {
        Some(mask) => mask.eq(mask.scalar_like(1.0)).cast(DType::I32).sum(&[1], false),
        None => n.builder.scalar(0.0, DType::I32).broadcast_to(&[batch]),
    };
    let dtype = Some(n.input(2)?.dtype()).filter(|it| it.is_float()).unwrap_or(y.dtype());
    Ok([y.cast(dtype), lengths].into_iter().chain(n.wants(2).then(|| sum.cast(dtype))).collect())
}

fn group<'g>(n: &Node<'_, 'g>, x: Value<'g>) -> Outcome<Value<'g>> {
    let ([input, weight, bias], groups) = (n.inputs()?, n.positive("groups", None)?.into());
    let (epsilon, activation) = (n.float("epsilon", 1e-5)?, n.required_int("activation")?);
    ensure!(matches!(activation, 0 | 1), "`activation` cannot be {activation}");
    let y = with_channels_first(x.wide(), n.flag("channels_last", true)?, |x| {
        Ok(x.group_norm(weight.wide(), bias.wide(), groups, epsilon))
    })?;
    Ok(if activation == 1 { y.silu() } else { y }.cast(input.dtype()))
}

fn skip_group<'g>(n: &Node<'_, 'g>) -> Outcome<Vec<Value<'g>>> {
    if !n.flag("channels_last", true)? {
        return Err(unsupported("`channels_last` cannot be 0"));
    }
    let (x, skip) = (n.input(0)?, n.input(3)?.wide());
    let skip = if skip.rank() == 2 { skip.expand_dims(1).expand_dims(1) } else { skip };
    let sum = x.wide() + n.optional(4).map_or(skip, |bias| skip + bias.wide());
    let sum = shaped_as(sum, x);
    Ok(vec![group(n, sum)?, sum.cast(x.dtype())])
}
