//! Kernels that combine or order the elements along an axis.

use crate::buffer::{Scratch, typed_mut};
use crate::dense::{dense, write_as};
use crate::elementwise::vector_binary;
use crate::layout::{Layout, around};
use crate::number::{Number, with_combiner, with_number};
use crate::ops::{BinaryOp, Extreme, ReduceOp, Type};
use crate::simd::{unrolled, with_lanes};
use crate::threads::Threads;
use crate::view::{View, check_output};
use std::cmp::Ordering;

/// Combines the elements along `axes` (sorted and distinct), giving elements of type `to`.
///
/// `to` is usually the type of `x`. Partial results of `f16` or `bf16` can stay `f32`.
pub fn reduce(op: ReduceOp, x: &View, axes: &[usize], to: Type, out: &mut [u8], threads: Threads) {
    // Reduced axes that are not neighbours move to where the last of them is.
    let end = axes.last().map_or(0, |last| last + 1);
    let (shape, strides) = (x.shape(), x.layout().strides());
    let mut layout = Layout::dense(&[]).at(x.layout().offset());
    let leading = (0..end).filter(|axis| !axes.contains(axis));
    for axis in leading.chain(axes.iter().copied()).chain(end..shape.len()) {
        layout.push(shape[axis], strides[axis]);
    }
    let outer: usize = layout.shape()[..end - axes.len()].iter().product();
    let len = axes.iter().map(|&axis| shape[axis]).product();
    let inner = shape[end..].iter().product();
    check_output(out, to, outer * inner);
    let x = x.with_layout(layout);
    with_number!(x.ty(), T => {
        let (identity, x) = (T::identity(op, x.ty()), dense::<T>(&x, threads));
        write_as(to, out, threads, |out| reduce_middle(op, identity, &x, len, inner, out, threads));
    });
}

/// Reduces `[outer, len, inner]` to `[outer, inner]`.
fn reduce_middle<T: Number>(
    op: ReduceOp,
    identity: T,
    x: &[T],
    len: usize,
    inner: usize,
    out: &mut [T],
    threads: Threads,
) {
    if len == 0 {
        return out.fill(identity);
    }
    if out.len() == 1 && len > LANES * MAX_RUN {
        // The halves that `fold_row` would take, on a thread each.
        let (mut totals, halves) = ([identity; 2], <[_; 2]>::from(x.split_at(len / 2)));
        threads.rows(&mut totals, 1, len, &|first, totals| {
            for (total, half) in totals.iter_mut().zip(&halves[first..]) {
                *total = with_combiner!(op, T, combine => fold_row(half, identity, combine));
            }
        });
        return out[0] = with_combiner!(op, T, combine => combine(totals[0], totals[1]));
    }
    threads.rows(out, 1, x.len(), &|mut position, mut out| {
        if inner == 1 {
            for (out, row) in out.iter_mut().zip(x[position * len..].chunks(len)) {
                *out = with_combiner!(op, T, combine => fold_row(row, identity, combine));
            }
            return;
        }
        while !out.is_empty() {
            let (outer, column) = (position / inner, position % inner);
            let (columns, rest) = out.split_at_mut(out.len().min(inner - column).min(MAX_COLUMNS));
            fold_columns(op, &x[outer * len * inner + column..], len, inner, columns);
            position += columns.len();
            out = rest;
        }
    });
}

/// How many columns are reduced together, so that their totals stay in the cache.
const MAX_COLUMNS: usize = 2048;

/// The longest run of sequential additions. Longer ones are halved, which bounds rounding errors.
const MAX_RUN: usize = 128;

/// How many totals a row is folded into side by side.
const LANES: usize = 16;

fn fold_row<T: Number>(row: &[T], identity: T, combine: impl Fn(T, T) -> T + Copy) -> T {
    if row.len() > LANES * MAX_RUN {
        let (left, right) = row.split_at(row.len() / 2);
        return combine(fold_row(left, identity, combine), fold_row(right, identity, combine));
    }
    if const { matches!(T::TYPE, Type::F32) } && row.len() > 4 * LANES {
        return with_lanes!(V => fold_run(row, identity, combine));
    }
    fold_run(row, identity, combine)
}

#[inline(always)]
fn fold_run<T: Number>(row: &[T], identity: T, combine: impl Fn(T, T) -> T + Copy) -> T {
    let (groups, rest) = row.as_chunks::<LANES>();
    let total = rest.iter().copied().fold(identity, combine);
    if groups.is_empty() {
        return total;
    }
    let mut lanes = [identity; LANES];
    for group in groups {
        unrolled!(lane < LANES => lanes[lane] = combine(lanes[lane], group[lane]));
    }
    lanes.into_iter().fold(total, combine)
}

fn fold_columns<T: Number>(op: ReduceOp, x: &[T], rows: usize, stride: usize, out: &mut [T]) {
    if rows > MAX_RUN {
        let (half, mut lower) = (rows / 2, Scratch::new(out.len()));
        fold_columns(op, x, half, stride, out);
        fold_columns(op, &x[half * stride..], rows - half, stride, &mut lower);
        return combine_into(op, &lower, out);
    }
    out.copy_from_slice(&x[..out.len()]);
    for row in 1..rows {
        combine_into(op, &x[row * stride..], out);
    }
}

/// Combines each total with the corresponding one of the first elements of `x`.
#[inline(never)]
pub(crate) fn combine_into<T: Number>(op: ReduceOp, x: &[T], totals: &mut [T]) {
    if T::TYPE == Type::F32 {
        let op = match op {
            ReduceOp::Sum => BinaryOp::Add,
            ReduceOp::Prod => BinaryOp::Mul,
            ReduceOp::Max => BinaryOp::Max,
            ReduceOp::Min => BinaryOp::Min,
        };
        vector_binary(op, None, bytemuck::cast_slice(x), bytemuck::cast_slice_mut(totals));
        return;
    }
    with_combiner!(op, T, combine => for (total, &x) in totals.iter_mut().zip(x) {
        *total = combine(*total, x);
    });
}

/// The `i64` position of the first extreme element along an axis, which must not be empty.
/// NaN is more extreme than any number.
pub fn arg_reduce(extreme: Extreme, x: &View, axis: usize, out: &mut [u8], threads: Threads) {
    let (outer, len, inner) = around(x.shape(), axis);
    check_output(out, Type::I64, outer * inner);
    with_number!(x.ty(), T => {
        let x = &*dense::<T>(x, threads);
        threads.rows(typed_mut::<i64>(out), 1, x.len(), &|first, out| {
            for (lane, out) in (first..).zip(out) {
                let lane = &x[lane / inner * len * inner + lane % inner..];
                *out = first_extreme(extreme, lane, len, inner) as i64;
            }
        });
    });
}

fn first_extreme<T: Number>(extreme: Extreme, lane: &[T], len: usize, stride: usize) -> usize {
    let (mut best, mut position) = (lane[0], 0);
    for (index, &x) in lane.iter().step_by(stride).take(len).enumerate() {
        if x.is_nan() {
            return index;
        }
        if if extreme == Extreme::Max { x > best } else { x < best } {
            (best, position) = (x, index);
        }
    }
    position
}

/// The `i64` positions that sort an axis stably, the given extreme first. NaN is the largest.
pub fn arg_sort(first: Extreme, x: &View, axis: usize, out: &mut [u8], threads: Threads) {
    check_output(out, Type::I64, x.layout().len());
    let (_, len, inner) = around(x.shape(), axis);
    with_number!(x.ty(), T => {
        let x = &*dense::<T>(x, threads);
        let compare = |a: usize, b: usize| {
            x[a].partial_cmp(&x[b]).unwrap_or_else(|| x[a].is_nan().cmp(&x[b].is_nan()))
        };
        sort_lanes(first, &compare, len, inner, typed_mut(out), threads);
    });
}

fn sort_lanes(
    first: Extreme,
    compare: &(dyn Fn(usize, usize) -> Ordering + Sync),
    len: usize,
    inner: usize,
    out: &mut [i64],
    threads: Threads,
) {
    threads.rows(out, len * inner, out.len() * 32, &|first_block, out| {
        let mut order = Scratch::<usize>::new(len);
        for (block, out) in (first_block..).zip(out.chunks_mut(len * inner)) {
            for column in 0..inner {
                let at = |index: usize| (block * len + index) * inner + column;
                order.iter_mut().enumerate().for_each(|(index, slot)| *slot = index);
                // Ties go by position, because a stable sort would allocate.
                order.sort_unstable_by(|&a, &b| {
                    let ascending = compare(at(a), at(b));
                    (if first == Extreme::Min { ascending } else { ascending.reverse() })
                        .then(a.cmp(&b))
                });
                for (out, &index) in out[column..].iter_mut().step_by(inner).zip(order.iter()) {
                    *out = index as i64;
                }
            }
        }
    });
}

/// The inclusive running sum along an axis. Floats add up in `f64`.
pub fn cumsum(x: &View, axis: usize, out: &mut [u8], threads: Threads) {
    check_output(out, x.ty(), x.layout().len());
    match x.ty().wide() {
        Type::F32 | Type::F64 => running_sum::<f64>(x, axis, out, threads),
        _ => running_sum::<i64>(x, axis, out, threads),
    }
}

fn running_sum<T: Number>(x: &View, axis: usize, out: &mut [u8], threads: Threads) {
    let (_, len, inner) = around(x.shape(), axis);
    let (ty, block, x) = (x.ty(), len * inner, &*dense::<T>(x, threads));
    write_as(ty, out, threads, |out: &mut [T]| {
        threads.rows(out, block, x.len(), &|first, out| {
            for (out, x) in out.chunks_mut(block).zip(x[first * block..].chunks(block)) {
                out[..inner].copy_from_slice(&x[..inner]);
                for index in inner..block {
                    out[index] = out[index - inner].plus(x[index]);
                }
            }
        });
    });
}
