//! Linear quantisation to integers, and products of quantised tensors.

use super::{
    convolution::{CONV_OPTIONS, convolve, with_bias},
    node::Node,
    operand::product,
    operator::{Operator, many, one},
    refusal::{Outcome, ensure},
    tensors::{along, axes_from, div_ceil, size},
};
use tilewright_ir::{DType, Value};

pub(super) const OPERATORS: &[Operator] = &[
    one("QuantizeLinear", 10, quantize).with(&[
        "axis",
        "block_size",
        "output_dtype",
        "precision",
        "saturate",
    ]),
    one("DequantizeLinear", 10, dequantize).with(&["axis", "block_size", "output_dtype"]),
    many("DynamicQuantizeLinear", 11, quantize_dynamically),
    one("MatMulInteger", 10, |n| {
        Ok(as_matrices(n.inputs()?, |both| integer_matmul(both, [n.optional(2), n.optional(3)])))
    }),
    one("QLinearMatMul", 10, quantized_matmul),
    one("ConvInteger", 10, |n| integer_conv(n, n.inputs()?, [n.optional(2), n.optional(3)]))
        .with(CONV_OPTIONS),
    one("QLinearConv", 10, quantized_conv).with(CONV_OPTIONS),
];

fn is_single(x: Value) -> bool {
    product(&x.dims()).get() == Some(1)
}

/// A scale or zero point that is given for the tensor, for an axis or for blocks along an axis.
fn spread<'g>(n: &Node<'_, 'g>, given: Value<'g>) -> Outcome<Value<'g>> {
    let (x, axis, block) = (n.input(0)?, n.int("axis", 1)?, n.int("block_size", 0)?);
    if is_single(given) {
        return Ok(given.reshape(&[]));
    }
    let len = x.dim(x.axis(axis)? as i64);
    if block <= 0 {
        n.require_equal(
            product(&given.dims()),
            len,
            "there must be one scale for each position of the axis",
        )?;
        return Ok(along(given, x.axis(axis)?, x.rank()));
    }
    ensure!(given.rank() == x.rank(), "the scales of blocks must have the rank of the input");
    n.require_equal(
        given.dim(axis),
        div_ceil(len, block),
        "there must be one scale for each block",
    )?;
    Ok(given.gather(n.builder.arange(len) / size(x, block.into()), axis))
}

/// `x`, rounded to the nearest even and moved by a zero point. The cast saturates.
fn saturated<'g>(x: Value<'g>, zero_point: Value<'g>) -> Value<'g> {
    let rounded = x.round().wide();
    (rounded + zero_point.cast(rounded.dtype())).cast(zero_point.dtype())
}

/// `x - zero_point`, in `i32`.
fn centered<'g>(x: Value<'g>, zero_point: Option<Value<'g>>) -> Value<'g> {
    zero_point.map_or(x.cast(DType::I32), |zero| x.cast(DType::I32) - zero.cast(DType::I32))
}

fn quantize<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    // It concerns 8-bit floats only.
    n.ignore(&["saturate"]);
    let ([x, scale], declared) = (n.inputs()?, n.dtype("output_dtype")?);
    let zero_point = match n.optional(2) {
        Some(zero_point) => spread(n, zero_point)?,
        None => n.builder.scalar(0.0, declared.unwrap_or(DType::U8)),
    };
    let dtype = zero_point.dtype();
    ensure!(
        dtype.is_integer() && declared.is_none_or(|to| to == dtype),
        "the zero point cannot be {dtype}"
    );
    let precision = n.dtype("precision")?.or(Some(scale.dtype()).filter(|dtype| dtype.is_float()));
    let [x, scale] = [x, spread(n, scale)?].map(|x| x.cast(precision.unwrap_or(DType::F64)));
    Ok(saturated(x / scale, zero_point))
}

fn dequantize<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let [x, scale] = n.inputs()?;
    ensure!(x.dtype().is_integer(), "the input cannot be {}", x.dtype());
    let (factor, zero_point) =
        (spread(n, scale)?.wide(), n.optional(2).map(|zero| spread(n, zero)));
    let y = centered(x, zero_point.transpose()?).cast(factor.dtype()) * factor;
    Ok(y.cast(n.dtype("output_dtype")?.unwrap_or(scale.dtype())))
}

fn quantize_dynamically<'g>(n: &Node<'_, 'g>) -> Outcome<Vec<Value<'g>>> {
    let x = n.input(0)?;
    let (axes, zero) = (axes_from(x, 0), x.scalar_like(0.0));
    let (low, high) = (x.min(&axes, false).minimum(zero), x.max(&axes, false).maximum(zero));
    // All zeros would divide by zero.
    let scale = high.eq(low).select(x.scalar_like(1.0), (high - low) / x.scalar_like(255.0));
    let zero_point = (-low / scale).round().cast(DType::U8);
    Ok(vec![saturated(x / scale, zero_point), scale, zero_point])
}

/// A vector for the left operand of a product has one value for each row.
fn per_row(given: Value) -> Value {
    if given.rank() == 1 && !is_single(given) { given.expand_dims(1) } else { given }
}

/// A vector is one row or one column to `product`, so that scales and zero points find their axes.
fn as_matrices<'g>(
    [a, b]: [Value<'g>; 2],
    product: impl FnOnce([Value<'g>; 2]) -> Value<'g>,
) -> Value<'g> {
    match (a.rank(), b.rank()) {
        (1, 1) => product([a.expand_dims(0), b.expand_dims(1)]).reshape(&[]),
        (1, _) => product([a.expand_dims(0), b]).squeeze(-2),
        (_, 1) => product([a, b.expand_dims(1)]).squeeze(-1),
        _ => product([a, b]),
    }
}

fn integer_matmul<'g>(
    [a, b]: [Value<'g>; 2],
    [a_zero, b_zero]: [Option<Value<'g>>; 2],
) -> Value<'g> {
    let or_zero = |zero: Option<_>| zero.unwrap_or_else(|| a.builder().scalar(0.0, DType::I32));
    a.integer_matmul(b, [a_zero.map(per_row), b_zero].map(or_zero))
}

fn quantized_matmul<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let [a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero] = n.inputs()?;
    let factor = per_row(a_scale).wide() * b_scale.wide() / per_row(y_scale).wide();
    Ok(as_matrices([a, b], |both| {
        let sums = integer_matmul(both, [Some(a_zero), Some(b_zero)]);
        saturated(sums.cast(factor.dtype()) * factor, per_row(y_zero))
    }))
}

fn integer_conv<'g>(
    n: &Node<'_, 'g>,
    [x, weight]: [Value<'g>; 2],
    [x_zero, weight_zero]: [Option<Value<'g>>; 2],
) -> Outcome<Value<'g>> {
    let weight = centered(weight, weight_zero.map(|zero| along(zero, 0, weight.rank())));
    convolve(n, centered(x, x_zero.map(|zero| zero.reshape(&[]))), weight)
}

fn quantized_conv<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let [x, x_scale, x_zero, weight, weight_scale, weight_zero, y_scale, y_zero] = n.inputs()?;
    let sums = with_bias(n, integer_conv(n, [x, weight], [Some(x_zero), Some(weight_zero)])?, 8)?;
    let factor = along(x_scale * weight_scale / y_scale, 1, x.rank());
    Ok(saturated(sums.cast(factor.dtype()) * factor, y_zero.reshape(&[])))
}
