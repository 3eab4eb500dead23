//! Primitives that combine the elements along an axis.

use super::{layout::position, numbers::Number};
use crate::{
    BadValue, DType,
    primitive::{Extreme, ReduceOp},
};
use ndarray::{ArrayD, Axis};
use std::cmp::Ordering;

pub(super) fn reduce<N: Number>(
    op: ReduceOp,
    x: ArrayD<N>,
    axes: &[usize],
    dtype: DType,
) -> ArrayD<N> {
    axes.iter().map(|&axis| Axis(axis)).fold(x, |x, axis| {
        x.fold_axis(axis, N::identity(op, dtype), |a, &b| a.combine(op, b)).insert_axis(axis)
    })
}

/// Orders numbers so that `extreme` comes first. NaN is the largest.
fn order<N: Number>(extreme: Extreme, a: N, b: N) -> Ordering {
    let ascending = a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()));
    if extreme == Extreme::Min { ascending } else { ascending.reverse() }
}

pub(super) fn arg_reduce<N: Number>(extreme: Extreme, x: &ArrayD<N>, axis: usize) -> ArrayD<i64> {
    let first_extreme = x.map_axis(Axis(axis), |lane| {
        let best = || (0..lane.len()).min_by(|&a, &b| order(extreme, lane[a], lane[b]));
        lane.iter().position(|value| value.is_nan()).or_else(best).unwrap_or(0) as i64
    });
    first_extreme.insert_axis(Axis(axis))
}

pub(super) fn arg_sort<N: Number>(extreme: Extreme, x: &ArrayD<N>, axis: usize) -> ArrayD<i64> {
    let mut result = ArrayD::zeros(x.shape());
    for (mut sorted, lane) in result.lanes_mut(Axis(axis)).into_iter().zip(x.lanes(Axis(axis))) {
        let mut positions: Vec<usize> = (0..lane.len()).collect();
        positions.sort_by(|&a, &b| order(extreme, lane[a], lane[b]));
        sorted.iter_mut().zip(positions).for_each(|(slot, position)| *slot = position as i64);
    }
    result
}

pub(super) fn cumsum<N: Number>(mut x: ArrayD<N>, axis: usize) -> ArrayD<N> {
    x.accumulate_axis_inplace(Axis(axis), |&sum, next| *next = sum.combine(ReduceOp::Sum, *next));
    x
}

pub(super) fn scatter<N: Number>(
    op: Option<ReduceOp>,
    mut x: ArrayD<N>,
    indices: &ArrayD<i128>,
    updates: &ArrayD<N>,
    axis: usize,
) -> Result<ArrayD<N>, BadValue> {
    for ((mut at, &index), &update) in indices.indexed_iter().zip(updates) {
        at[axis] = position(index, x.shape()[axis])?;
        x[&at] = op.map_or(update, |op| x[&at].combine(op, update));
    }
    Ok(x)
}

pub(super) fn softmax(mut x: ArrayD<f64>, axis: usize) -> ArrayD<f64> {
    for mut lane in x.lanes_mut(Axis(axis)) {
        let max = lane.fold(f64::NEG_INFINITY, |max, &value| max.max(value));
        lane.mapv_inplace(|value| (value - max).exp());
        lane /= lane.sum();
    }
    x
}

/// Gives each row a mean of 0 and a variance of 1.
pub(super) fn standardize(mut x: ArrayD<f64>, epsilon: f64) -> ArrayD<f64> {
    for mut row in x.rows_mut() {
        let len = row.len() as f64;
        row -= row.sum() / len;
        row /= (row.dot(&row) / len + epsilon).sqrt();
    }
    x
}
