//! Operators that take their positions from a tensor.

use super::{
    follow,
    node::Node,
    operand::known,
    operator::{Operator, many, one},
    refusal::{Outcome, ensure},
    tensors::{ONE, ZERO, along, filled, narrow, pad_last, pick, size},
};
use tilewright_ir::{
    DType, Value,
    primitive::{CompareOp, Extreme, ReduceOp},
};

pub(super) const OPERATORS: &[Operator] = &[
    one("Gather", 1, gather).with(&["axis"]).following(follow::gather),
    one("GatherElements", 11, gather_elements).with(&["axis"]),
    one("GatherND", 11, gather_nd).with(&["batch_dims"]),
    one("Scatter", 9, scatter_elements).with(&["axis"]),
    one("ScatterElements", 11, scatter_elements).with(&["axis", "reduction"]),
    one("ScatterND", 11, scatter_nd).with(&["reduction"]),
    one("TensorScatter", 24, tensor_scatter).with(&["axis", "mode"]),
    one("OneHot", 9, one_hot).with(&["axis"]).fixing(&[(1, "depth")]),
    many("TopK", 1, top_k).with(&["axis", "k", "largest", "sorted"]).fixing(&[(1, "K")]),
    one("ReverseSequence", 10, reverse_sequence).with(&["batch_axis", "time_axis"]),
];

fn gather<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let ([x, indices], axis) = (n.inputs()?, n.int("axis", 0)?);
    // The gradient of a slice costs what the slice does, and that of a gather what `x` does.
    let moving = n.operand(1)?.position.as_ref().filter(|_| indices.rank() == 0);
    if moving.is_some_and(|position| position.leaves_room(ONE, x.dim(axis))) {
        return Ok(x.read_slice(indices, ONE, axis).squeeze(axis));
    }
    // One known position is a view, which costs a target less than a gather.
    let position =
        follow::input(n, 1).filter(|_| indices.rank() == 0).and_then(|only| only[0].get());
    Ok(position.map_or_else(|| x.gather(indices, axis), |position| pick(x, axis, position)))
}

/// The part of `x` that `indices` covers, which on the other axes may be less than all of it.
fn covered<'g>(x: Value<'g>, indices: Value<'g>, axis: i64) -> Outcome<Value<'g>> {
    let axis = x.axis(axis)? as i64;
    ensure!(x.rank() == indices.rank(), "the data and the indices differ in rank");
    let others = (0..x.rank() as i64).filter(|&other| other != axis);
    Ok(others.fold(x, |x, other| narrow(x, other, ZERO, indices.dim(other))))
}

fn gather_elements<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let ([x, indices], axis) = (n.inputs()?, n.int("axis", 0)?);
    Ok(covered(x, indices, axis)?.gather_elements(indices, axis))
}

fn gather_nd<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let ([x, indices], batch_axes) = (n.inputs()?, n.int("batch_dims", 0)?);
    ensure!(batch_axes >= 0, "`batch_dims` cannot be {batch_axes}");
    known(indices.dim(-1), "the length of an index")?;
    Ok(x.gather_nd(indices, batch_axes as usize))
}

fn scatter_nd<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let [x, indices, updates] = n.inputs()?;
    known(indices.dim(-1), "the length of an index")?;
    reduced(n, [x, updates], |x, updates, op| x.scatter_nd(indices, updates, op))
}

/// What `scatter` makes of `x` and the updates, under the node's `reduction`.
fn reduced<'g>(
    n: &Node<'_, 'g>,
    [x, updates]: [Value<'g>; 2],
    scatter: impl Fn(Value<'g>, Value<'g>, Option<ReduceOp>) -> Value<'g>,
) -> Outcome<Value<'g>> {
    use ReduceOp::*;
    if n.text("reduction")?.is_some_and(|name| name == "mean") {
        let dtype = x.dtype();
        ensure!(dtype != DType::Bool && updates.dtype() == dtype, "{dtype} cannot take this mean");
        // The sums need not fit the type.
        let wide = match dtype {
            DType::U64 => dtype,
            _ if dtype.is_float() => DType::F64,
            _ => DType::I64,
        };
        let sums = scatter(x.cast(wide), updates.cast(wide), Some(Sum));
        let [own, others] = [x, updates].map(|it| filled(sums, 1.0, &it.dims()));
        let counts = scatter(own, others, Some(Sum));
        if dtype.is_float() {
            return Ok((sums / counts).cast(dtype));
        }
        let is_rounded_up = (sums % counts).lt(sums.scalar_like(0.0));
        return Ok((sums / counts - is_rounded_up.cast(wide)).cast(dtype));
    }
    let choices = [
        ("none", None),
        ("add", Some(Sum)),
        ("mul", Some(Prod)),
        ("max", Some(Max)),
        ("min", Some(Min)),
    ];
    Ok(scatter(x, updates, n.choice("reduction", &choices)?))
}

fn scatter_elements<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let ([x, indices, updates], axis) = (n.inputs()?, n.int("axis", 0)?);
    let part = reduced(n, [covered(x, indices, axis)?, updates], |x, updates, op| {
        x.scatter(indices, updates, axis, op)
    })?;
    let rest: Vec<_> =
        x.dims().into_iter().zip(part.dims()).map(|(all, len)| (ZERO, all - len)).collect();
    if rest.iter().all(|(_, len)| len.get() == Some(0)) {
        return Ok(part);
    }
    let is_covered = n.builder.constant(true).broadcast_to(&part.dims());
    let is_covered = pad_last(is_covered, &rest, n.builder.constant(false));
    Ok(is_covered.select(pad_last(part, &rest, x.scalar_like(0.0)), x))
}

fn tensor_scatter<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let ([cache, update], axis) = (n.inputs()?, n.int("axis", -2)?);
    let mut indices = along(n.builder.arange(update.dim(axis)), cache.axis(axis)?, cache.rank());
    if let Some(starts) = n.optional(2) {
        indices = indices + along(starts, 0, cache.rank());
    }
    if n.choice("mode", &[("linear", false), ("circular", true)])? {
        indices = indices % size(cache, cache.dim(axis));
    }
    Ok(cache.scatter(indices.broadcast_to(&update.dims()), update, axis, None))
}

fn one_hot<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let (mut indices, depth, values) = (n.input(0)?.cast(DType::I64), n.length(1)?, n.input(2)?);
    n.require_equal(values.dim(0), 2.into(), "`values` must have two elements")?;
    if n.opset() >= 11 {
        indices = indices.lt(size(indices, ZERO)).select(indices + size(indices, depth), indices);
    }
    Ok(indices.one_hot(depth, n.int("axis", -1)?).select(pick(values, 0, 1), pick(values, 0, 0)))
}

fn top_k<'g>(n: &Node<'_, 'g>) -> Outcome<Vec<Value<'g>>> {
    // A sorted result is one of the orders that an unsorted one may have.
    n.ignore(&["sorted"]);
    let count = if n.opset() < 10 { n.required_int("k")?.into() } else { n.length(1)? };
    let first = if n.flag("largest", true)? { Extreme::Max } else { Extreme::Min };
    let (values, indices) = n.input(0)?.top_k(count, n.int("axis", -1)?, first);
    Ok(vec![values, indices])
}

fn reverse_sequence<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let [x, lengths] = n.inputs()?;
    let (batch, time) = (x.axis(n.int("batch_axis", 1)?)?, x.axis(n.int("time_axis", 0)?)?);
    ensure!(batch + time == 1, "the batch and time axes must be 0 and 1, in either order");
    n.require(
        (lengths.dim(0), CompareOp::Eq, x.dim(batch as i64)),
        "each sequence needs one length",
    )?;
    let lengths = along(lengths, batch, x.rank());
    let steps = along(n.builder.arange(x.dim(time as i64)), time, x.rank());
    let sources = steps.lt(lengths).select(lengths - steps - steps.scalar_like(1.0), steps);
    Ok(x.gather_elements(sources.broadcast_to(&x.dims()), time as i64))
}
