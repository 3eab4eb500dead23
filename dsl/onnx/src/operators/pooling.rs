//! Pools.

use super::{
    node::{Node, required},
    operand::product,
    operator::{Operator, many, one},
    refusal::{Outcome, ensure},
    tensors::{ONE, ZERO, axes_from, div_ceil, filled, size},
    windows::{
        AutoPad, covered_positions, limit_window, per_axis, reach, sliding, spatial,
        written_sliding,
    },
};
use tilewright_ir::{Dim, Sliding, Value, primitive::ReduceOp};

macro_rules! pool_options {
    ($own:literal) => {
        &["auto_pad", "ceil_mode", "dilations", "kernel_shape", "pads", "strides", $own]
    };
}

const MAX_POOL: Operator = many("MaxPool", 1, max_pool).with(pool_options!("storage_order"));

pub(super) const OPERATORS: &[Operator] = &[
    MAX_POOL,
    one("AveragePool", 1, average_pool).with(pool_options!("count_include_pad")),
    one("LpPool", 2, |n| {
        let Pool { kernel, sliding, .. } = Pool::of(n)?;
        lp_norm(n, |x| x.pool(ReduceOp::Sum, &kernel, &sliding))
    })
    .with(pool_options!("p")),
    one("GlobalMaxPool", 1, |n| n.input(0).map(|x| x.max(&axes_from(x, 2), true))),
    one("GlobalAveragePool", 1, |n| n.input(0).map(|x| x.mean(&axes_from(x, 2), true))),
    one("GlobalLpPool", 2, |n| lp_norm(n, |x| x.sum(&axes_from(x, 2), true))).with(&["p"]),
    one("MaxUnpool", 9, max_unpool)
        .with(&["kernel_shape", "pads", "strides"])
        .fixing(&[(2, "output_shape")]),
];

struct Pool<'g> {
    lengths: Vec<Dim<'g>>,
    kernel: Vec<Dim<'g>>,
    /// With the padding that `ceil_mode` adds.
    sliding: Sliding<'g>,
    /// The padding without that.
    written: Vec<(Dim<'g>, Dim<'g>)>,
}

impl<'g> Pool<'g> {
    fn of(n: &Node<'_, 'g>) -> Outcome<Self> {
        let lengths = spatial(n.input(0)?)?;
        let kernel = kernel_shape(n, lengths.len())?;
        limit_window(n, product(&kernel), product(&lengths))?;
        let mut sliding = sliding(n, &lengths, &kernel)?;
        let written = sliding.padding.clone();
        if n.flag("ceil_mode", false)? && AutoPad::of(n)? == AutoPad::Explicit {
            for (axis, &(before, after)) in written.iter().enumerate() {
                let (end, stride) = (before + lengths[axis], sliding.stride[axis]);
                let reach = reach(&sliding, &kernel, axis);
                // No window starts in the padding after the input.
                let last = div_ceil(end + after - reach, stride).min((end - 1) / stride);
                sliding.padding[axis].1 = (last * stride + reach - end).max(0);
            }
        }
        Ok(Self { lengths, kernel, sliding, written })
    }
}

fn kernel_shape<'g>(n: &Node, axes: usize) -> Outcome<Vec<Dim<'g>>> {
    required(n.ints("kernel_shape")?.filter(|shape| !shape.is_empty()), "kernel_shape")?;
    per_axis(n, "kernel_shape", axes, 1)
}

pub(super) fn max_pool<'g>(n: &Node<'_, 'g>) -> Outcome<Vec<Value<'g>>> {
    let (x, is_column_major) = (n.input(0)?, n.flag("storage_order", false)?);
    let Pool { lengths, kernel, sliding, .. } = Pool::of(n)?;
    let y = x.pool(ReduceOp::Max, &kernel, &sliding);
    if !n.wants(1) {
        return Ok(vec![y]);
    }
    let (positions, is_inside) = covered_positions(n, &lengths, &kernel, &sliding);
    let (covered, area) = (x.flatten(2).gather(positions, 2), product(&lengths));
    let is_largest = is_inside & (covered.eq(y.flatten(2).expand_dims(2)) | covered.is_nan());
    let mut first = is_largest.select(positions, size(x, area - 1)).min(&[2], false);
    if is_column_major {
        let reversed: Vec<Dim> = lengths.iter().rev().copied().collect();
        let order: Vec<i64> = (0..lengths.len() as i64).rev().collect();
        first =
            n.builder.arange(area).reshape(&reversed).permute(&order).flatten(0).gather(first, 0);
    }
    let planes = n.builder.arange(x.dim(0) * x.dim(1)).reshape(&[x.dim(0), x.dim(1), ONE]);
    Ok(vec![y, (planes * size(x, area) + first).reshape(&y.dims())])
}

pub(super) fn average_pool<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let (x, counts_padding) = (n.input(0)?, n.flag("count_include_pad", false)?);
    let Pool { lengths, kernel, sliding, written } = Pool::of(n)?;
    // Each window is divided by how much of it lies in the part that counts.
    let (mut counted, mut rest) = (vec![ONE, ONE], sliding.clone());
    for (axis, (before, after)) in rest.padding.iter_mut().enumerate() {
        let kept =
            if counts_padding { (*before, written[axis].1.min(*after)) } else { (ZERO, ZERO) };
        counted.push(lengths[axis] + kept.0 + kept.1);
        (*before, *after) = (*before - kept.0, *after - kept.1);
    }
    if rest.padding.iter().all(|&(before, after)| (before + after).get() == Some(0)) {
        return Ok(x.avg_pool(&kernel, &sliding));
    }
    let sums = x.wide().pool(ReduceOp::Sum, &kernel, &sliding);
    Ok((sums / filled(sums, 1.0, &counted).pool(ReduceOp::Sum, &kernel, &rest)).cast(x.dtype()))
}

fn lp_norm<'g>(n: &Node<'_, 'g>, sum: impl FnOnce(Value<'g>) -> Value<'g>) -> Outcome<Value<'g>> {
    let (input, p) = (n.input(0)?, n.int("p", 2)?);
    ensure!(p > 0, "`p` cannot be {p}");
    let x = input.wide();
    let sums = sum(x.abs().pow(x.scalar_like(p as f64)));
    Ok(sums.pow(x.scalar_like(1.0 / p as f64)).cast(input.dtype()))
}

fn max_unpool<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let [x, indices] = n.inputs()?;
    let lengths = spatial(x)?;
    let (kernel, sliding) = (kernel_shape(n, lengths.len())?, written_sliding(n, lengths.len())?);
    let mut shape = vec![x.dim(0), x.dim(1)];
    for (axis, &(before, after)) in sliding.padding.iter().enumerate() {
        shape.push((lengths[axis] - 1) * sliding.stride[axis] + kernel[axis] - before - after);
    }
    let wanted = n.optional_dims(2)?.unwrap_or_else(|| shape.clone());
    ensure!(wanted.len() == shape.len(), "`output_shape` must have {} entries", shape.len());
    // A `MaxPool`'s indices count in its input, whose shape `output_shape` gives.
    if indices.origin().operator() != MAX_POOL.name() {
        let cause = "releases of ONNX disagree on whether indices count in a larger `output_shape`; \
                     take them straight from a `MaxPool`";
        for (&wanted, &implied) in wanted.iter().zip(&shape) {
            n.refuse_unless_equal(wanted, implied, cause)?;
        }
    }
    let zeros = filled(x, 0.0, &[product(&wanted)]);
    Ok(zeros.scatter(indices.flatten(0), x.flatten(0), 0, None).reshape(&wanted))
}
