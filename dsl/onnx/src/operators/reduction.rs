//! Operators that combine the elements along axes.

use super::{
    follow,
    node::Node,
    operand::{known, product},
    operator::{Operator, one},
    refusal::{Outcome, ensure},
    tensors::{ONE, ZERO, axes_from, narrow, pad_axis, size},
};
use std::ops::Mul;
use tilewright_ir::{DType, Dim, Value, primitive::Primitive};

const ARG_OPTIONS: &[&str] = &["axis", "keepdims", "select_last_index"];
const RUNNING_OPTIONS: &[&str] = &["exclusive", "reverse"];

macro_rules! reduction {
    ($name:literal, $axes_move:literal, $reduce:expr) => {
        one($name, 1, |n| reduce(n, $axes_move, $reduce))
            .with(&["axes", "keepdims", "noop_with_empty_axes"])
            .fixing(&[(1, "axes")])
    };
}

pub(super) const OPERATORS: &[Operator] = &[
    reduction!("ReduceSum", 13, Value::sum),
    reduction!("ReduceMax", 18, Value::max),
    reduction!("ReduceMin", 18, Value::min),
    reduction!("ReduceProd", 18, Value::prod).following(|n| {
        let is_whole = n.step.inputs.len() == 1 && !n.flag("noop_with_empty_axes", false).ok()?;
        Some(vec![product(&follow::same(n).filter(|_| is_whole)?)])
    }),
    reduction!("ReduceMean", 18, mean),
    reduction!("ReduceL1", 18, |x, axes, keep| x.abs().sum(axes, keep)),
    reduction!("ReduceL2", 18, |x, axes, keep| as_floats(x).square().sum(axes, keep).sqrt()),
    reduction!("ReduceSumSquare", 18, |x, axes, keep| x.wide().square().sum(axes, keep)),
    reduction!("ReduceLogSum", 18, |x, axes, keep| as_floats(x).sum(axes, keep).log()),
    reduction!("ReduceLogSumExp", 18, |x, axes, keep| as_floats(x).log_sum_exp(axes, keep)),
    one("ArgMax", 1, |n| position(n, Value::argmax)).with(ARG_OPTIONS),
    one("ArgMin", 1, |n| position(n, Value::argmin)).with(ARG_OPTIONS),
    one("CumSum", 11, |n| running(n, 0.0, running_sum))
        .with(RUNNING_OPTIONS)
        .fixing(&[(1, "axis")]),
    one("CumProd", 26, |n| running(n, 1.0, |x, axis| by_doubling(x, axis, 1.0, Mul::mul)))
        .with(RUNNING_OPTIONS)
        .fixing(&[(1, "axis")]),
    one("LogCumSumExp", 29, |n| {
        let x = n.input(0)?;
        ensure!(x.dtype().is_float(), "the input cannot be {}", x.dtype());
        by_doubling(x, x.axis(n.int("axis", 0)?)? as i64, f64::NEG_INFINITY, log_add_exp)
    })
    .with(&["axis"]),
];

fn as_floats(x: Value) -> Value {
    if x.dtype().is_float() { x.wide() } else { x.cast(DType::F64) }
}

fn reduce<'g>(
    n: &Node<'_, 'g>,
    axes_move: i64,
    apply: fn(Value<'g>, &[i64], bool) -> Value<'g>,
) -> Outcome<Value<'g>> {
    let (x, none_means_none) = (n.input(0)?, n.flag("noop_with_empty_axes", false)?);
    let axes = n.axes(axes_move, 1)?.unwrap_or_default();
    let axes = if axes.is_empty() && !none_means_none { axes_from(x, 0) } else { axes };
    Ok(apply(x, &axes, n.flag("keepdims", true)?).cast(x.dtype()))
}

fn mean<'g>(x: Value<'g>, axes: &[i64], keep: bool) -> Value<'g> {
    if x.dtype().is_float() { x.mean(axes, keep) } else { x.cast(DType::F64).mean(axes, keep) }
}

fn position<'g>(
    n: &Node<'_, 'g>,
    first: fn(Value<'g>, i64, bool) -> Value<'g>,
) -> Outcome<Value<'g>> {
    let (x, axis, keep) = (n.input(0)?, n.int("axis", 0)?, n.flag("keepdims", true)?);
    if !n.flag("select_last_index", false)? {
        return Ok(first(x, axis, keep));
    }
    let from_end = first(x.flip(axis), axis, keep);
    Ok(size(x, x.dim(axis) - 1) - from_end)
}

/// Moves the elements of an axis up by `distance`, which is at most its length.
fn shifted<'g>(x: Value<'g>, axis: usize, distance: Dim<'g>, fill: f64) -> Value<'g> {
    let padded = pad_axis(x, axis, (distance, ZERO), x.scalar_like(fill));
    narrow(padded, axis as i64, ZERO, x.dim(axis as i64))
}

fn running<'g>(
    n: &Node<'_, 'g>,
    identity: f64,
    accumulate: impl FnOnce(Value<'g>, i64) -> Outcome<Value<'g>>,
) -> Outcome<Value<'g>> {
    let (x, is_reversed) = (n.input(0)?, n.flag("reverse", false)?);
    let axis = x.axis(known(n.dim(1)?, "the axis")?)?;
    let oriented = |x: Value<'g>| if is_reversed { x.flip(axis as i64) } else { x };
    let x = if n.flag("exclusive", false)? {
        shifted(oriented(x), axis, ONE, identity)
    } else {
        oriented(x)
    };
    Ok(oriented(accumulate(x, axis as i64)?))
}

fn running_sum(x: Value, axis: i64) -> Outcome<Value> {
    Ok(x.apply("cumsum", Primitive::CumSum(x.axis(axis)?), &[]))
}

fn log_add_exp<'g>(a: Value<'g>, b: Value<'g>) -> Value<'g> {
    // Two infinities have no distance.
    let distance = a.eq(b).select(a.scalar_like(0.0), (a - b).abs());
    a.maximum(b) + (-distance).exp().log1p()
}

/// Each step doubles the number of elements that every running result has combined.
fn by_doubling<'g>(
    x: Value<'g>,
    axis: i64,
    identity: f64,
    combine: fn(Value<'g>, Value<'g>) -> Value<'g>,
) -> Outcome<Value<'g>> {
    let len = known(x.dim(axis), "the length of the axis")?;
    let distances = std::iter::successors(Some(1_i64), |distance| distance.checked_mul(2));
    let step = |x, distance: i64| combine(x, shifted(x, axis as usize, distance.into(), identity));
    Ok(distances.take_while(|&distance| distance < len).fold(x.wide(), step).cast(x.dtype()))
}
