//! Linear quantisation, and products of quantised tensors.

use super::{
    convolution::{CONV_OPTIONS, convolve, with_bias},
    node::Node,
    operand::product,
    operator::{Operator, many, one},
    packing::rounded_to,
    refusal::{Outcome, ensure},
    tensors::{ZERO, along, axes_from, div_ceil, narrow, pad_axis, shaped_as},
};
use tilewright_ir::{DType, Dim, Value};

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

/// The axis and the length of the blocks that share a scale, if the node has any.
fn blocks<'g>(n: &Node<'_, 'g>) -> Outcome<Option<(usize, Dim<'g>)>> {
    let ([x, scale], axis, block) = (n.inputs()?, n.int("axis", 1)?, n.int("block_size", 0)?);
    Ok(if block <= 0 || is_single(scale) { None } else { Some((x.axis(axis)?, block.into())) })
}

/// Applies an elementwise function to `x` with an axis cut in two: the blocks, and their elements.
pub(super) fn in_blocks<'g>(
    x: Value<'g>,
    axis: usize,
    block: Dim<'g>,
    apply: impl FnOnce(Value<'g>) -> Outcome<Value<'g>>,
) -> Outcome<Value<'g>> {
    let (len, mut shape) = (x.dim(axis as i64), x.dims());
    let (count, block) = (div_ceil(len, block), block.min(len));
    let padded = match count * block - len {
        rest if rest.get() == Some(0) => x,
        rest => pad_axis(x, axis, (ZERO, rest), x.scalar_like(0.0)),
    };
    ensure!(axis < shape.len(), "there is no axis {axis}");
    shape.splice(axis..=axis, [count, block]);
    let blocks = padded.reshape(&shape);
    Ok(narrow(shaped_as(apply(blocks)?, blocks).reshape(&padded.dims()), axis as i64, ZERO, len))
}

/// A scale or zero point for each block of `x`, in the shape that [`in_blocks`] needs.
pub(super) fn for_blocks<'g>(
    n: &Node<'_, 'g>,
    given: Value<'g>,
    x: Value<'g>,
    axis: usize,
    block: Dim<'g>,
) -> Outcome<Value<'g>> {
    ensure!(given.rank() == x.rank(), "the scales of blocks must have the rank of the input");
    let (found, count) = (given.dim(axis as i64), div_ceil(x.dim(axis as i64), block));
    n.require_equal(found, count, "there must be one scale for each block")?;
    Ok(given.expand_dims(axis as i64 + 1))
}

/// A scale or zero point that is given for the tensor, for an axis or for blocks along an axis.
fn spread<'g>(n: &Node<'_, 'g>, given: Value<'g>) -> Outcome<Value<'g>> {
    let (x, blocks) = (n.input(0)?, blocks(n)?);
    if is_single(given) {
        return Ok(given.reshape(&[]));
    }
    if let Some((axis, block)) = blocks {
        return for_blocks(n, given, x, axis, block);
    }
    let axis = x.axis(n.int("axis", 1)?)?;
    let cause = "there must be one scale for each position of the axis";
    n.require_equal(product(&given.dims()), x.dim(axis as i64), cause)?;
    Ok(along(given, axis, x.rank()))
}

/// Applies a function to the first input, in the shape that what is [`spread`] fits.
fn with_spread<'g>(
    n: &Node<'_, 'g>,
    apply: impl FnOnce(Value<'g>) -> Outcome<Value<'g>>,
) -> Outcome<Value<'g>> {
    match blocks(n)? {
        Some((axis, block)) => in_blocks(n.input(0)?, axis, block, apply),
        None => apply(n.input(0)?),
    }
}

/// `x`, rounded to the nearest even and moved by a zero point. The cast saturates.
pub(super) fn saturated<'g>(x: Value<'g>, zero_point: Value<'g>) -> Value<'g> {
    let rounded = x.round().wide();
    (rounded + zero_point.cast(rounded.dtype())).cast(zero_point.dtype())
}

/// `x - zero_point`, in `i32`.
pub(super) fn centered<'g>(x: Value<'g>, zero_point: Option<Value<'g>>) -> Value<'g> {
    zero_point.map_or(x.cast(DType::I32), |zero| x.cast(DType::I32) - zero.cast(DType::I32))
}

pub(super) fn quantize<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    // It concerns narrow floats only.
    n.ignore(&["saturate"]);
    let (scale, mut narrow) = (n.input(1)?, n.narrow_type("output_dtype")?);
    let declared = narrow.map_or_else(|| n.dtype("output_dtype"), |it| Ok(Some(it.dtype())))?;
    let mut zero_point = n.builder.scalar(0.0, declared.unwrap_or(DType::U8));
    if let Some(given) = n.optional(2) {
        let own = n.operand(2)?.narrow;
        let fits = declared.is_none_or(|dtype| (dtype, narrow) == (given.dtype(), own));
        ensure!(fits, "the zero point is not of the `output_dtype`");
        (zero_point, narrow) = (spread(n, given)?, own);
    }
    let dtype = zero_point.dtype();
    ensure!(dtype.is_integer() || narrow.is_some(), "the zero point cannot be {dtype}");
    let precision = n.dtype("precision")?.or(Some(scale.dtype()).filter(|dtype| dtype.is_float()));
    let precision = precision.unwrap_or(DType::F64);
    with_spread(n, |x| {
        let steps = x.cast(precision) / spread(n, scale)?.cast(precision);
        let Some(narrow) = narrow else { return Ok(saturated(steps, zero_point)) };
        if dtype.is_float() {
            // Subtracting keeps the sign of a zero.
            let steps = steps.wide();
            return rounded_to(
                n,
                steps - (steps.scalar_like(0.0) - zero_point.cast(steps.dtype())),
                narrow,
            );
        }
        n.give_narrow(narrow);
        let [least, most] = narrow.range().map(|bound| Some(zero_point.scalar_like(bound)));
        Ok(saturated(steps, zero_point).clamp(least, most))
    })
}

pub(super) fn dequantize<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let ([x, scale], is_narrow) = (n.inputs()?, n.operand(0)?.narrow.is_some());
    ensure!(x.dtype().is_integer() || is_narrow, "the input cannot be {}", x.dtype());
    let factor = spread(n, scale)?.wide();
    let zero_point = n.optional(2).map(|zero| spread(n, zero)).transpose()?;
    let dtype = n.dtype("output_dtype")?.unwrap_or(scale.dtype());
    with_spread(n, |x| {
        let steps = match x.dtype().is_float() {
            true => zero_point.map_or(x, |zero| x - zero),
            false => centered(x, zero_point),
        };
        Ok((steps.cast(factor.dtype()) * factor).cast(dtype))
    })
}

pub(super) fn quantize_dynamically<'g>(n: &Node<'_, 'g>) -> Outcome<Vec<Value<'g>>> {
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
pub(super) fn as_matrices<'g>(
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

pub(super) fn integer_matmul<'g>(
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

pub(super) fn quantized_conv<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let [x, x_scale, x_zero, weight, weight_scale, weight_zero, y_scale, y_zero] = n.inputs()?;
    let sums = with_bias(n, integer_conv(n, [x, weight], [Some(x_zero), Some(weight_zero)])?, 8)?;
    let factor = along(x_scale * weight_scale / y_scale, 1, x.rank());
    Ok(saturated(sums.cast(factor.dtype()) * factor, y_zero.reshape(&[])))
}
