//! Normalisations.

use super::{
    node::Node,
    operand::product,
    operator::{Operator, many, one},
    refusal::{Outcome, ensure, unsupported},
    tensors::{ONE, ZERO, axes_from, filled, scaled, shaped_as},
    windows::limit_window,
};
use tilewright_ir::{DType, Dim, Sliding, Value, primitive::ReduceOp};

const LAYER_OPTIONS: &[&str] = &["axis", "epsilon", "stash_type"];

pub(super) const OPERATORS: &[Operator] = &[
    many("BatchNormalization", 6, batch).with(&[
        "epsilon",
        "is_test",
        "momentum",
        "spatial",
        "training_mode",
    ]),
    one("InstanceNormalization", 6, |n| {
        Ok(n.input(0)?.instance_norm(n.input(1)?, n.input(2)?, epsilon(n)?))
    })
    .with(&["epsilon"]),
    one("GroupNormalization", 18, group).with(&["epsilon", "num_groups", "stash_type"]),
    // onnxruntime writes these two in ONNX's domain, in any opset.
    many("LayerNormalization", 1, layer).with(LAYER_OPTIONS),
    many("SimplifiedLayerNormalization", 1, |n| rms(n).map(Vec::from)).with(LAYER_OPTIONS),
    one("RMSNormalization", 23, |n| Ok(rms(n)?[0])).with(LAYER_OPTIONS),
    one("LpNormalization", 1, lp).with(&["axis", "p"]),
    one("MeanVarianceNormalization", 9, mean_variance).with(&["axes", "epsilon"]),
    one("LRN", 1, local_response).with(&["alpha", "beta", "bias", "size"]),
];

fn epsilon(n: &Node) -> Outcome<f64> {
    n.float("epsilon", 1e-5)
}

fn batch<'g>(n: &Node<'_, 'g>) -> Outcome<Vec<Value<'g>>> {
    // Before opset 14, the outputs that a node has say whether it trains.
    n.ignore(&["is_test"]);
    let [input, weight, bias, mean, variance] = n.inputs()?;
    let (epsilon, momentum) = (epsilon(n)?, n.float("momentum", 0.9)?);
    // Without `spatial`, each position of a sample has statistics of its own.
    let x = match input.rank() {
        1 => input.expand_dims(1),
        _ if n.flag("spatial", true)? => input,
        _ => input.flatten(1),
    };
    let normalized = |mean: Value<'g>, variance: Value<'g>| {
        let dtype = x.wide().dtype();
        let vectors = [weight, bias, mean, variance].map(|vector| vector.flatten(0).cast(dtype));
        x.batch_norm(vectors, epsilon).reshape(&input.dims())
    };
    if !n.flag("training_mode", false)? {
        return Ok(vec![normalized(mean, variance)]);
    }
    let axes = [vec![0], axes_from(x, 2)].concat();
    let (batch_mean, batch_variance) = (x.wide().mean(&axes, false), x.wide().var(&axes, false));
    let running = |old: Value<'g>, new: Value<'g>| {
        (scaled(old.cast(new.dtype()), momentum) + scaled(new, 1.0 - momentum)).cast(old.dtype())
    };
    Ok(vec![
        normalized(batch_mean, batch_variance),
        running(mean, batch_mean),
        running(variance, batch_variance),
    ])
}

/// The type in which statistics are computed: that of `x`, or the node's if it is wider.
fn stashed<'g>(n: &Node<'_, 'g>, x: Value<'g>) -> Outcome<Value<'g>> {
    // Narrow floats accumulate in `f32` anyway.
    Ok(if n.dtype("stash_type")? == Some(DType::F64) { x.cast(DType::F64) } else { x })
}

fn group<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let ([input, weight, bias], groups) = (n.inputs()?, Dim::fixed(n.required_int("num_groups")?));
    let x = stashed(n, input)?;
    // Before opset 21 they were given for each group, not for each channel.
    let [weight, bias] = [weight, bias].map(|vector| match n.opset() {
        ..21 => vector.expand_dims(1).broadcast_to(&[groups, x.dim(1) / groups]).flatten(0),
        _ => vector,
    });
    Ok(x.group_norm(weight.cast(x.dtype()), bias.cast(x.dtype()), groups, epsilon(n)?)
        .cast(input.dtype()))
}

fn layer<'g>(n: &Node<'_, 'g>) -> Outcome<Vec<Value<'g>>> {
    let ([input, weight], bias, epsilon) = (n.inputs()?, n.optional(2), epsilon(n)?);
    let (x, axis) = (stashed(n, input)?, input.axis(n.int("axis", -1)?)?);
    let dims = input.dims();
    let row = product(&dims[axis..]);
    let is_row = |vector: Value<'g>| {
        vector.rank() == 1 && vector.dtype() == x.dtype() && vector.dim(0).get() != Some(1)
    };
    let y = if axis + 1 == dims.len() && is_row(weight) && bias.is_none_or(is_row) {
        x.layer_norm(weight, bias.unwrap_or_else(|| filled(x, 0.0, &[row])), epsilon)
    } else {
        let x = x.wide();
        let standard = x.flatten(axis as i64).layer_norm(
            filled(x, 1.0, &[row]),
            filled(x, 0.0, &[row]),
            epsilon,
        );
        let weighted = standard.reshape(&dims) * weight.cast(x.dtype());
        let y = bias.map_or(weighted, |bias| weighted + bias.cast(x.dtype()));
        shaped_as(y.cast(input.dtype()), input)
    };
    if !n.wants(1) && !n.wants(2) {
        return Ok(vec![y]);
    }
    let (x, axes, stash) =
        (x.wide(), axes_from(x, axis), n.dtype("stash_type")?.unwrap_or(DType::F32));
    let inverse_deviation = (x.var(&axes, true) + x.scalar_like(epsilon)).rsqrt();
    Ok(vec![y, x.mean(&axes, true).cast(stash), inverse_deviation.cast(stash)])
}

/// The result, and the inverse root that it was scaled by.
fn rms<'g>(n: &Node<'_, 'g>) -> Outcome<[Value<'g>; 2]> {
    let [input, weight] = n.inputs()?;
    let (x, axes) = (stashed(n, input)?.wide(), axes_from(input, input.axis(n.int("axis", -1)?)?));
    let scale = (x.square().mean(&axes, true) + x.scalar_like(epsilon(n)?)).rsqrt();
    let weighted = (x * scale).cast(weight.wide().dtype()) * weight.wide();
    Ok([shaped_as(weighted.cast(weight.dtype()), input), scale])
}

fn lp<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let (input, axes) = (n.input(0)?, [n.int("axis", -1)?]);
    let (x, zero) = (input.wide(), input.wide().scalar_like(0.0));
    let norm = match n.int("p", 2)? {
        1 => x.abs().sum(&axes, true),
        2 => x.square().sum(&axes, true).sqrt(),
        p => return Err(unsupported(format!("`p` cannot be {p}"))),
    };
    Ok(norm.eq(zero).select(zero, x / norm).cast(input.dtype()))
}

fn mean_variance<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let (input, axes) = (n.input(0)?, n.ints("axes")?.unwrap_or_else(|| vec![0, 2, 3]));
    let x = input.wide();
    let axes = if axes.is_empty() { axes_from(x, 0) } else { axes };
    let deviation = x.var(&axes, true).sqrt() + x.scalar_like(n.float("epsilon", 1e-9)?);
    Ok(((x - x.mean(&axes, true)) / deviation).cast(input.dtype()))
}

fn local_response<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let (input, size) = (n.input(0)?, n.required_int("size")?);
    ensure!(input.rank() >= 2, "the input has no channels");
    ensure!(size > 0, "`size` cannot be {size}");
    limit_window(n, size.into(), input.dim(1))?;
    let (x, dims) = (input.wide(), input.dims());
    let padding = vec![(Dim::fixed((size - 1) / 2), Dim::fixed(size / 2)), (ZERO, ZERO)];
    let across_channels = Sliding { stride: vec![ONE; 2], padding, dilation: vec![ONE; 2] };
    let squares = x.square().reshape(&[dims[0], ONE, dims[1], product(&dims[2..])]);
    let sums = squares.pool(ReduceOp::Sum, &[size.into(), ONE], &across_channels).reshape(&dims);
    let base =
        scaled(sums, n.float("alpha", 1e-4)? / size as f64) + x.scalar_like(n.float("bias", 1.0)?);
    Ok((x / base.pow(x.scalar_like(n.float("beta", 0.75)?))).cast(input.dtype()))
}
