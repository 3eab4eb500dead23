//! Operators that draw random numbers. The session's seed starts them, and a node's own is not used.

use super::{
    node::{Node, required},
    operator::{Operator, one},
    refusal::{Outcome, ensure},
    tensors::{ONE, narrow, shape},
};
use tilewright_ir::{DType, Dim, Value, primitive::Primitive};

pub(super) const OPERATORS: &[Operator] = &[
    one("RandomUniform", 1, |n| uniform(n, listed(n)?))
        .with(&["dtype", "high", "low", "seed", "shape"]),
    one("RandomUniformLike", 1, |n| uniform(n, like(n)?))
        .with(&["dtype", "high", "low", "seed"])
        .described_by(0),
    one("RandomNormal", 1, |n| normal(n, listed(n)?))
        .with(&["dtype", "mean", "scale", "seed", "shape"]),
    one("RandomNormalLike", 1, |n| normal(n, like(n)?))
        .with(&["dtype", "mean", "scale", "seed"])
        .described_by(0),
    one("Bernoulli", 15, bernoulli).with(&["dtype", "seed"]),
    one("Multinomial", 7, multinomial).with(&["dtype", "sample_size", "seed"]),
];

/// The shape and type of what is drawn.
type Drawn<'g> = (Vec<Dim<'g>>, DType);

fn listed<'g>(n: &Node<'_, 'g>) -> Outcome<Drawn<'g>> {
    let shape = required(n.ints("shape")?, "shape")?.into_iter().map(Dim::fixed).collect();
    Ok((shape, result_type(n, DType::F32)?))
}

fn like<'g>(n: &Node<'_, 'g>) -> Outcome<Drawn<'g>> {
    let x = n.input(0)?;
    Ok((x.dims(), result_type(n, x.dtype())?))
}

fn result_type(n: &Node, default: DType) -> Outcome<DType> {
    n.ignore(&["seed"]);
    Ok(n.dtype("dtype")?.unwrap_or(default))
}

fn uniform<'g>(n: &Node<'_, 'g>, (shape, dtype): Drawn<'g>) -> Outcome<Value<'g>> {
    let (low, high) = (n.float("low", 0.0)?, n.float("high", 1.0)?);
    Ok(stretched(n.builder.random_uniform(&shape, dtype), high - low, low))
}

fn normal<'g>(n: &Node<'_, 'g>, (shape, dtype): Drawn<'g>) -> Outcome<Value<'g>> {
    let (mean, scale) = (n.float("mean", 0.0)?, n.float("scale", 1.0)?);
    Ok(stretched(n.builder.random_normal(&shape, dtype), scale, mean))
}

fn stretched(x: Value, factor: f64, offset: f64) -> Value {
    let wide = x.wide();
    (wide * wide.scalar_like(factor) + wide.scalar_like(offset)).cast(x.dtype())
}

/// True with the probability that each element of `chances` gives.
pub(super) fn happens(chances: Value) -> Value {
    let chances = chances.wide();
    chances.builder().random_uniform(&chances.dims(), chances.dtype()).lt(chances)
}

fn bernoulli<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let chances = n.input(0)?;
    Ok(happens(chances).cast(result_type(n, chances.dtype())?))
}

/// A sample's class is the number of running sums of the probabilities that its draw reaches.
fn multinomial<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let (logits, dtype) = (n.input(0)?.wide(), result_type(n, DType::I32)?);
    ensure!(matches!(dtype, DType::I32 | DType::I64), "`dtype` cannot be {dtype}");
    let ([batch, classes], samples) = (shape(logits)?, n.int("sample_size", 1)?.into());
    let sums = logits.softmax(1).apply("cumsum", Primitive::CumSum(1), &[]).expand_dims(1);
    // The last sum is 1 only up to rounding, and a class without a chance must never come up.
    let total = narrow(sums, 2, classes - 1, ONE);
    let draws = n.builder.random_uniform(&[batch, samples, ONE], logits.dtype()) * total;
    Ok((sums.le(draws) & sums.lt(total)).cast(dtype).sum(&[2], false))
}
