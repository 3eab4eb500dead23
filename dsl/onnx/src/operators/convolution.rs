//! Convolutions.

use super::{
    node::Node,
    operand::product,
    operator::{Operator, many, one},
    refusal::Outcome,
    tensors::{ONE, ZERO, along, filled, narrow, shape},
    windows::{AutoPad, covered_positions, per_axis, reach, sliding, spatial, written_sliding},
};
use tilewright_ir::{Dim, Sliding, Sums, Value, primitive::ReduceOp, rules};

pub(super) const CONV_OPTIONS: &[&str] =
    &["auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"];

pub(super) const OPERATORS: &[Operator] = &[
    one("Conv", 1, |n| with_bias(n, convolve(n, n.input(0)?, n.input(1)?)?, 2)).with(CONV_OPTIONS),
    one("ConvTranspose", 1, conv_transpose).with(&[
        "auto_pad",
        "dilations",
        "group",
        "kernel_shape",
        "output_padding",
        "output_shape",
        "pads",
        "strides",
    ]),
    many("CausalConvWithState", 27, causal_conv).with(&["activation", "dilation"]),
    one("Col2Im", 18, columns_to_image)
        .with(&["dilations", "pads", "strides"])
        .fixing(&[(1, "image_shape"), (2, "block_shape")]),
];

/// The spatial shape of a weight, which `kernel_shape` may repeat.
pub(super) fn kernel<'g>(n: &Node<'_, 'g>, weight: Value<'g>) -> Outcome<Vec<Dim<'g>>> {
    let kernel = spatial(weight)?;
    if let Some(declared) = n.ints("kernel_shape")? {
        rules::one_per_spatial_axis(declared.len(), kernel.len())?;
        for (declared, &len) in declared.into_iter().zip(&kernel) {
            n.require_equal(declared.into(), len, "`kernel_shape` is not the shape of the weight")?;
        }
    }
    Ok(kernel)
}

pub(super) fn convolve<'g>(
    n: &Node<'_, 'g>,
    x: Value<'g>,
    weight: Value<'g>,
) -> Outcome<Value<'g>> {
    let sliding = sliding(n, &spatial(x)?, &kernel(n, weight)?)?;
    Ok(x.conv_to(n.sums(n.optional(2).is_some()), weight, &sliding, n.int("group", 1)?.into()))
}

/// Adds an optional input to each channel of wide sums.
pub(super) fn with_bias<'g>(n: &Node<'_, 'g>, y: Value<'g>, input: usize) -> Outcome<Value<'g>> {
    let Some(bias) = n.optional(input) else { return Ok(y) };
    n.require_equal(
        shape::<1>(bias)?[0],
        y.dim(1),
        "the bias must have one value for each channel",
    )?;
    Ok(y + n.wide_bias(along(bias, 1, y.rank()))?)
}

fn conv_transpose<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let [x, weight] = n.inputs()?;
    let (lengths, kernel) = (spatial(x)?, kernel(n, weight)?);
    let axes = lengths.len();
    rules::one_per_spatial_axis(kernel.len(), axes)?;
    let (mut sliding, auto_pad) = (written_sliding(n, axes)?, AutoPad::of(n)?);
    let mut extra = per_axis(n, "output_padding", axes, 0)?;
    // Some exporters list the batch and the channels too.
    let wanted =
        n.ints("output_shape")?.map(|mut all| all.split_off(all.len().saturating_sub(axes)));
    rules::one_per_spatial_axis(wanted.as_ref().map_or(axes, Vec::len), axes)?;
    for (axis, &len) in lengths.iter().enumerate() {
        let full = (len - 1) * sliding.stride[axis] + reach(&sliding, &kernel, axis) + extra[axis];
        let wanted = match (&wanted, auto_pad) {
            (Some(wanted), _) => wanted[axis].into(),
            (None, AutoPad::Explicit) => continue,
            (None, AutoPad::Valid) => full,
            (None, _) => len * sliding.stride[axis],
        };
        sliding.padding[axis] = auto_pad.split((full - wanted).max(0));
        extra[axis] = extra[axis] + (wanted - full).max(0);
    }
    with_bias(n, x.wide_conv_transpose(weight, &sliding, &extra, n.int("group", 1)?.into()), 2)
}

fn causal_conv<'g>(n: &Node<'_, 'g>) -> Outcome<Vec<Value<'g>>> {
    let [x, weight] = n.inputs()?;
    let dilation = Dim::fixed(n.positive("dilation", Some(1))?);
    let ([batch, channels, len], kept) = (shape(x)?, (weight.dim(2) - 1) * dilation);
    let past = n.optional(3).unwrap_or_else(|| filled(x, 0.0, &[batch, channels, kept]));
    n.require_equal(past.dim(2), kept, "the state must be one shorter than the kernel's reach")?;
    let whole = n.builder.concat(&[past, x], 2);
    let unpadded =
        Sliding { stride: vec![ONE], padding: vec![(ZERO, ZERO)], dilation: vec![dilation] };
    let sums = match len.get() {
        Some(0) => x.wide(),
        _ => whole.conv_to(Sums::Wide, weight, &unpadded, channels),
    };
    let y = with_bias(n, sums, 2)?;
    let has_silu = n.choice("activation", &[("none", false), ("silu", true), ("swish", true)])?;
    Ok(vec![if has_silu { y.silu() } else { y }.cast(x.dtype()), narrow(whole, 2, len, kept)])
}

fn columns_to_image<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let (x, image, block) = (n.input(0)?, n.dims(1)?, n.dims(2)?);
    rules::rank(2 * image.len())?;
    let (positions, is_inside) = covered_positions(n, &image, &block, &sliding(n, &image, &block)?);
    let [batch, rows, windows] = shape(x)?;
    let channels = rows / product(&block);
    n.require_equal(
        windows,
        positions.dim(1),
        "there must be one column for each block of the image",
    )?;
    let columns = x.reshape(&[batch, channels, product(&block), windows]);
    let updates = is_inside.select(columns, x.scalar_like(0.0)).flatten(2);
    let indices = positions.flatten(0).broadcast_to(&updates.dims());
    let sums = filled(x, 0.0, &[batch, channels, product(&image)]).scatter(
        indices,
        updates,
        2,
        Some(ReduceOp::Sum),
    );
    Ok(sums.reshape(&[&[batch, channels], &image[..]].concat()))
}
