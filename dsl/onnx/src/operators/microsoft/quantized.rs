//! Operators on 8-bit integers. Most are a float operator between two linear quantisations.

use super::{fused::plus, norms::embed, with_channels_first};
use crate::operators::{
    activation::{leaky_relu, over_rows_of},
    linear::transposed,
    node::Node,
    operator::{Operator, many, one},
    pooling::{average_pool, max_pool},
    quantization::{
        as_matrices, centered, dequantize, integer_matmul, quantize, quantize_dynamically,
        quantized_conv, saturated,
    },
    recurrent::{LSTM_OPTIONS, lstm},
    refusal::{Outcome, ensure},
    tensors::{axes_from, scaled, shape, shaped_as},
};
use tilewright_ir::{DType, Value};

pub(in crate::operators) const OPERATORS: &[Operator] = &[
    one("com.microsoft.QuantizeLinear", 1, quantize).with(&["axis"]),
    one("com.microsoft.DequantizeLinear", 1, dequantize).with(&["axis"]),
    one("com.microsoft.QLinearAdd", 1, |n| encoded(n, decoded(n, 0)? + decoded(n, 3)?, 6, 0)),
    one("com.microsoft.QLinearMul", 1, |n| encoded(n, decoded(n, 0)? * decoded(n, 3)?, 6, 0)),
    one("com.microsoft.QLinearWhere", 1, |n| {
        encoded(n, n.input(0)?.select(decoded(n, 1)?, decoded(n, 4)?), 7, 1)
    }),
    one("com.microsoft.QLinearConcat", 1, |n| {
        let parts = (2..n.step.inputs.len().max(3)).step_by(3).map(|first| decoded(n, first));
        let parts = parts.collect::<Outcome<Vec<_>>>()?;
        encoded(n, n.builder.concat(&parts, n.required_int("axis")?), 0, 2)
    })
    .with(&["axis"]),
    one("com.microsoft.QLinearSigmoid", 1, |n| unary(n, |x| Ok(x.sigmoid()))),
    one("com.microsoft.QLinearLeakyRelu", 1, |n| {
        unary(n, |x| Ok(leaky_relu(x, n.float("alpha", 0.01)?)))
    })
    .with(&["alpha"]),
    one("com.microsoft.QLinearSoftmax", 1, |n| {
        unary(n, |x| over_rows_of(x, n.int("axis", -1)?, n.required_int("opset")?, Value::softmax))
    })
    .with(&["axis", "opset"]),
    one("com.microsoft.QLinearGlobalAveragePool", 1, |n| {
        unary(n, |x| in_layout(n, x, |x| Ok(x.mean(&axes_from(x, 2), true))))
    })
    .with(&["channels_last"]),
    one("com.microsoft.QLinearAveragePool", 1, |n| {
        unary(n, |x| in_layout(n, x, |x| average_pool(&n.with_inputs([Some(x)]))))
    })
    .with(&[
        "auto_pad",
        "ceil_mode",
        "channels_last",
        "count_include_pad",
        "kernel_shape",
        "pads",
        "strides",
    ]),
    one("com.microsoft.NhwcMaxPool", 1, |n| {
        with_channels_first(n.input(0)?, true, |x| Ok(max_pool(&n.with_inputs([Some(x)]))?[0]))
    })
    .with(&["auto_pad", "ceil_mode", "dilations", "kernel_shape", "pads", "strides"]),
    one("com.microsoft.QLinearConv", 1, |n| {
        let others = (1..9).map(|index| n.optional(index));
        in_layout(n, n.input(0)?, |x| {
            quantized_conv(&n.with_inputs([Some(x)].into_iter().chain(others)))
        })
    })
    .with(&[
        "auto_pad",
        "channels_last",
        "dilations",
        "group",
        "kernel_shape",
        "pads",
        "strides",
    ]),
    one("com.microsoft.QGemm", 1, gemm).with(&["alpha", "transA", "transB"]),
    one("com.microsoft.MatMulIntegerToFloat", 1, |n| {
        let [a, b, a_scale, b_scale] = n.inputs()?;
        let y = product_as_floats([a, b], [a_scale, b_scale], [n.optional(4), n.optional(5)]);
        Ok(plus(n, y, 6)?.cast(a_scale.dtype()))
    }),
    one("com.microsoft.DynamicQuantizeMatMul", 1, |n| {
        let ([_, b, b_scale], a) = (n.inputs()?, quantize_dynamically(n)?);
        plus(n, product_as_floats([a[0], b], [a[1], b_scale], [Some(a[2]), n.optional(3)]), 4)
    }),
    many("com.microsoft.DynamicQuantizeLSTM", 1, quantized_lstm).with(LSTM_OPTIONS),
    many("com.microsoft.QEmbedLayerNormalization", 1, |n| {
        // The scales and the zero points follow in the order of their tensors.
        let decode = |at: usize, x| Ok(to_floats(x, n.input(at + 6)?, n.optional(at + 11)));
        embed(&n.with_inputs((0..8).map(|index| n.optional(index))), decode)
    })
    .with(&["epsilon"]),
];

fn to_floats<'g>(x: Value<'g>, scale: Value<'g>, zero_point: Option<Value<'g>>) -> Value<'g> {
    centered(x, zero_point.map(|zero| zero.reshape(&[]))).cast(DType::F32) * scale.reshape(&[])
}

/// The numbers of an input that its scale and zero point follow.
fn decoded<'g>(n: &Node<'_, 'g>, input: usize) -> Outcome<Value<'g>> {
    let x = n.input(input)?;
    ensure!(x.dtype().is_integer(), "input {input} cannot be {}", x.dtype());
    Ok(to_floats(x, n.input(input + 1)?, n.optional(input + 2)))
}

/// Quantises by the input `scale` and the zero point after it, which may be 0 in the type of `like`.
fn encoded<'g>(n: &Node<'_, 'g>, y: Value<'g>, scale: usize, like: usize) -> Outcome<Value<'g>> {
    let zero_point = n.optional(scale + 1).unwrap_or(n.input(like)?.scalar_like(0.0));
    Ok(saturated(y / n.input(scale)?.reshape(&[]), zero_point.reshape(&[])))
}

fn unary<'g>(
    n: &Node<'_, 'g>,
    apply: impl FnOnce(Value<'g>) -> Outcome<Value<'g>>,
) -> Outcome<Value<'g>> {
    encoded(n, apply(decoded(n, 0)?)?, 3, 0)
}

fn in_layout<'g>(
    n: &Node<'_, 'g>,
    x: Value<'g>,
    apply: impl FnOnce(Value<'g>) -> Outcome<Value<'g>>,
) -> Outcome<Value<'g>> {
    with_channels_first(x, n.flag("channels_last", false)?, apply)
}

/// The wide product of two quantised operands. The optimizer may swap their scales, so a vector of
/// them is for the columns in either place.
pub(super) fn product_as_floats<'g>(
    operands: [Value<'g>; 2],
    [a_scale, b_scale]: [Value<'g>; 2],
    zero_points: [Option<Value<'g>>; 2],
) -> Value<'g> {
    let factor = a_scale.wide() * b_scale.wide();
    as_matrices(operands, |both| integer_matmul(both, zero_points).cast(factor.dtype()) * factor)
}

fn gemm<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let (a, b) = (transposed(n, n.input(0)?, "transA")?, transposed(n, n.input(3)?, "transB")?);
    shape::<2>(a).and(shape::<2>(b))?;
    let sums = integer_matmul([a, b], [n.optional(2), n.optional(5)]);
    let sums = n.optional(6).map_or(sums, |bias| shaped_as(sums + bias, sums)).cast(DType::F32);
    let factor = scaled(n.input(1)?.reshape(&[]), n.float("alpha", 1.0)?) * n.input(4)?;
    Ok(match n.optional(7) {
        Some(scale) => saturated(sums * (factor / scale.reshape(&[])), n.input(8)?.reshape(&[])),
        None => sums * factor,
    })
}

/// Only the weights are in integers: the inputs and the state are not rounded.
fn quantized_lstm<'g>(n: &Node<'_, 'g>) -> Outcome<Vec<Value<'g>>> {
    let mut inputs: Vec<_> = (0..8).map(|index| n.optional(index)).collect();
    for (weights, scale) in [(1, 8), (2, 10)] {
        let per_gate = |given: Value<'g>| given.reshape(&[given.dim(0), 1.into(), (-1).into()]);
        let whole = centered(n.input(weights)?, Some(per_gate(n.input(scale + 1)?)));
        inputs[weights] =
            Some((whole.cast(DType::F32) * per_gate(n.input(scale)?)).transpose(1, 2));
    }
    lstm(&n.with_inputs(inputs))
}
