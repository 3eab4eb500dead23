//! Activations.

use super::{
    node::Node,
    operand::{known_truth, product},
    operator::{Operator, many, one},
    random::happens,
    refusal::Outcome,
    tensors::{along, scaled, shaped_as},
};
use tilewright_ir::{DType, Value};

pub(super) const OPERATORS: &[Operator] = &[
    one("Relu", 6, |n| Ok(n.input(0)?.relu())),
    one("Sigmoid", 6, |n| Ok(n.input(0)?.sigmoid())),
    one("Softplus", 1, |n| Ok(n.input(0)?.softplus())),
    one("Softsign", 1, |n| in_f32(n, |x| Ok(softsign(x)))),
    one("Mish", 18, |n| Ok(n.input(0)?.mish())),
    one("HardSwish", 14, |n| Ok(n.input(0)?.hard_swish())),
    one("PRelu", 6, prelu),
    one("LeakyRelu", 6, |n| in_f32(n, |x| Ok(leaky_relu(x, n.float("alpha", 0.01)?))))
        .with(&["alpha"]),
    one("Elu", 6, |n| in_f32(n, |x| Ok(elu(x, n.float("alpha", 1.0)?)))).with(&["alpha"]),
    one("ThresholdedRelu", 10, |n| in_f32(n, |x| Ok(thresholded(x, n.float("alpha", 1.0)?))))
        .with(&["alpha"]),
    one("Swish", 24, |n| in_f32(n, |x| Ok(swish(x, n.float("alpha", 1.0)?)))).with(&["alpha"]),
    one("SwiGLU", 28, |n| gated(n, |x| Ok(swish(x, n.float("alpha", 1.0)?)))).with(&["alpha"]),
    one("GeGLU", 29, |n| gated(n, |x| gelu(n, x))).with(&["approximate"]),
    one("HardSigmoid", 6, |n| {
        in_f32(n, |x| Ok(hard_sigmoid(x, n.float("alpha", 0.2)?, n.float("beta", 0.5)?)))
    })
    .with(&["alpha", "beta"]),
    one("Selu", 6, |n| {
        let (alpha, gamma) = (n.float("alpha", 1.673_263_2)?, n.float("gamma", 1.050_701)?);
        in_f32(n, |x| Ok(scaled(elu(x, alpha), gamma)))
    })
    .with(&["alpha", "gamma"]),
    one("Celu", 12, celu).with(&["alpha"]),
    one("Gelu", 20, |n| gelu(n, n.input(0)?)).with(&["approximate"]),
    one("Shrink", 9, shrink).with(&["bias", "lambd"]),
    one("Softmax", 1, |n| over_rows(n, Value::softmax)).with(&["axis"]),
    one("LogSoftmax", 1, |n| over_rows(n, Value::log_softmax)).with(&["axis"]),
    one("Hardmax", 1, |n| over_rows(n, hardmax)).with(&["axis"]),
    many("Dropout", 6, dropout)
        .with(&["is_test", "ratio", "seed"])
        .fixing(&[(1, "ratio"), (2, "training_mode")]),
];

/// Applies a function of several steps to the first input, and rounds only once.
pub(super) fn in_f32<'g>(
    n: &Node<'_, 'g>,
    apply: impl FnOnce(Value<'g>) -> Outcome<Value<'g>>,
) -> Outcome<Value<'g>> {
    let x = n.input(0)?;
    Ok(apply(x.wide())?.cast(x.dtype()))
}

/// The second input times a function of the first, which has the same type and shape.
fn gated<'g>(
    n: &Node<'_, 'g>,
    gate: impl FnOnce(Value<'g>) -> Outcome<Value<'g>>,
) -> Outcome<Value<'g>> {
    let values = n.input(1)?.same_type_shape(n.input(0)?);
    in_f32(n, |x| Ok(gate(x)? * values.wide()))
}

pub(super) fn swish(x: Value, alpha: f64) -> Value {
    if alpha == 1.0 { x.silu() } else { x * scaled(x, alpha).sigmoid() }
}

pub(super) fn softsign(x: Value) -> Value {
    x / (x.abs() + x.scalar_like(1.0))
}

pub(super) fn leaky_relu(x: Value, alpha: f64) -> Value {
    x.leaky_relu(x.scalar_like(alpha))
}

pub(super) fn elu(x: Value, alpha: f64) -> Value {
    x.elu(x.scalar_like(alpha))
}

pub(super) fn thresholded(x: Value, alpha: f64) -> Value {
    x.gt(x.scalar_like(alpha)).select(x, x.scalar_like(0.0))
}

pub(super) fn hard_sigmoid(x: Value, alpha: f64, beta: f64) -> Value {
    (scaled(x, alpha) + x.scalar_like(beta))
        .clamp(Some(x.scalar_like(0.0)), Some(x.scalar_like(1.0)))
}

/// Before opset 7, a vector of slopes has one for each channel.
fn prelu<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let [x, slope] = n.inputs()?;
    let slope = if n.opset() < 7 && slope.rank() == 1 { along(slope, 1, x.rank()) } else { slope };
    Ok(shaped_as(x.leaky_relu(slope), x))
}

fn celu<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    in_f32(n, |x| {
        let alpha = x.scalar_like(n.float("alpha", 1.0)?);
        Ok(x.relu() + (alpha * (x / alpha).expm1()).minimum(x.scalar_like(0.0)))
    })
}

fn gelu<'g>(n: &Node<'_, 'g>, x: Value<'g>) -> Outcome<Value<'g>> {
    let is_exact = n.choice("approximate", &[("none", true), ("tanh", false)])?;
    Ok(if is_exact { x.gelu() } else { x.gelu_tanh() })
}

fn shrink<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let input = n.input(0)?;
    let x = if input.dtype().is_float() { input.wide() } else { input.cast(DType::F64) };
    let [bias, limit, zero] =
        [n.float("bias", 0.0)?, n.float("lambd", 0.5)?, 0.0].map(|v| x.scalar_like(v));
    Ok(x.lt(-limit).select(x + bias, x.gt(limit).select(x - bias, zero)).cast(input.dtype()))
}

/// Before opset 13, a row is everything from the axis on.
fn over_rows<'g>(n: &Node<'_, 'g>, apply: fn(Value<'g>, i64) -> Value<'g>) -> Outcome<Value<'g>> {
    let x = n.input(0)?;
    over_rows_of(x, n.int("axis", if n.opset() < 13 { 1 } else { -1 })?, n.opset(), apply)
}

pub(super) fn over_rows_of<'g>(
    x: Value<'g>,
    axis: i64,
    opset: i64,
    apply: fn(Value<'g>, i64) -> Value<'g>,
) -> Outcome<Value<'g>> {
    let axis = x.axis(axis)?;
    if opset >= 13 || axis + 1 == x.rank() {
        return Ok(apply(x, axis as i64));
    }
    let dims = x.dims();
    Ok(apply(x.reshape(&[product(&dims[..axis]), product(&dims[axis..])]), 1).reshape(&dims))
}

fn hardmax(x: Value, axis: i64) -> Value {
    x.argmax(axis, false).one_hot(x.dim(axis), axis).cast(x.dtype())
}

fn dropout<'g>(n: &Node<'_, 'g>) -> Outcome<Vec<Value<'g>>> {
    n.ignore(&["is_test", "ratio", "seed"]);
    let (x, ratio) = (n.input(0)?, n.optional(1));
    if n.optional(2).map_or(Ok(false), |mode| known_truth(mode, "`training_mode`"))? {
        let ratio = ratio.unwrap_or_else(|| n.builder.constant(0.5_f32)).reshape(&[]);
        let share = x.wide().scalar_like(1.0) - ratio.cast(x.wide().dtype());
        let is_kept = happens(share.broadcast_to(&x.dims()));
        let scaled = is_kept.select(x.wide() / share, share.scalar_like(0.0));
        return Ok(vec![scaled.cast(x.dtype()), is_kept]);
    }
    let mask_type = if n.opset() < 10 { x.dtype() } else { DType::Bool };
    let mask = n.wants(1).then(|| n.builder.scalar(1.0, mask_type).broadcast_to(&x.dims()));
    Ok([x].into_iter().chain(mask).collect())
}
