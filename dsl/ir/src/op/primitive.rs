//! The operators that a target implements. Everything else is built from these.
//!
//! Operands share an element type unless a primitive says otherwise. Integer arithmetic wraps.
//! `f16` and `bf16` compute and accumulate in at least `f32`. Any axis may have length zero.
//! An axis is counted from 0 and is in range.
//!
//! Each is declared here once. `declare.rs` explains the clauses.

pub use crate::attributes::*;

use super::{Check, Mobility, Mobility::*};
use crate::{
    DType, Failure, HostTensor,
    ids::{DimId, RegionId},
    infer::{Operands, Takes, Takes::*, dtype_from, shape_from, size},
    rules::{self, Cut, Judge, Poly, Ruling, Shape},
};

primitives! {
    plain {
        /// Fixed values.
        Constant(value: HostTensor) {
            moves: Free;
            takes: [];
            gives: value.dtype();
            shape: |_, []| shape_from(&Vec::from_iter(value.shape().iter().map(|&n| Poly::size(n))));
        }
        /// A function of each element.
        Unary(op: UnaryOp) {
            moves: Pure;
            takes: [Takes::of_unary(*op)];
            shape: |_, [x]| Ok(*x);
        }
        /// A function of two operands, which broadcast.
        Binary(op: BinaryOp) {
            moves: if matches!(op, BinaryOp::Div | BinaryOp::Rem) { Dividing } else { Pure };
            takes: [Takes::of_binary(*op)];
            shape: |judge, [a, b]| rules::broadcast(judge, a, b);
        }
        /// A comparison of two operands, which broadcast. Gives `bool`.
        Compare(op: CompareOp) {
            moves: Pure;
            takes: [Any];
            gives: DType::Bool;
            shape: |judge, [a, b]| rules::broadcast(judge, a, b);
        }
        /// `[condition, if_true, if_false]`, which all broadcast. The condition is `bool`.
        Select {
            moves: Pure;
            takes: [Condition, Any];
            shape: |judge, [condition, a, b]| {
                rules::broadcast(judge, condition, a).and_then(|it| rules::broadcast(judge, &it, b))
            };
        }
        /// Converts as Rust's `as` does: integers wrap, floats truncate and saturate, and NaN gives 0.
        /// To `bool`, it is `x != 0`.
        Cast(to: DType) {
            moves: Pure;
            takes: [Any];
            gives: *to;
            shape: |_, [x]| Ok(*x);
        }
        /// Axis `i` of the result is axis `order[i]` of the operand.
        Permute(order: Vec<usize>) {
            moves: Free;
            takes: [Any];
            shape: |_, [x]| rules::permute(x, &signed(order));
        }
        /// Joins one or more operands along an axis.
        Concat(axis: usize) {
            moves: Pure;
            takes: [Any];
            shape: |judge, [x, rest @ ..]| {
                rest.iter().try_fold(*x, |all, next| rules::concat(judge, &all, next, *axis as i64))
            };
        }
        /// Combines the elements along some axes (sorted and distinct), which keep length 1.
        Reduce(op: ReduceOp, axes: Vec<usize>) {
            moves: Pure;
            takes: [Takes::of_reduce(*op)];
            shape: |_, [x]| rules::reduce(x, &signed(axes), true);
        }
        /// The `i64` position of the first extreme element along an axis, which keeps length 1.
        /// NaN is more extreme than any number.
        ArgReduce(extreme: Extreme, axis: usize) {
            moves: Pure;
            takes: [Any];
            gives: DType::I64;
            shape: |judge, [x]| rules::arg_reduce(judge, x, *axis as i64, true);
        }
        /// The `i64` positions that sort an axis stably, the given extreme first. NaN is the largest.
        ArgSort(first: Extreme, axis: usize) {
            moves: Pure;
            takes: [Any];
            gives: DType::I64;
            shape: |_, [x]| Ok(*x);
        }
        /// The inclusive running sum along an axis.
        CumSum(axis: usize) {
            moves: Pure;
            takes: [Numbers];
            shape: |_, [x]| Ok(*x);
        }
        /// `[.., m, k]` by `[.., k, n]`, of any type but `bool`. Leading axes broadcast.
        /// For `f16` and `bf16`, the node's type may be `f32`.
        MatMul {
            moves: Pure;
            takes: [Numbers];
            shape: |judge, [a, b]| rules::matmul(judge, a, b);
        }
        /// `[x, indices]`: numpy's `take` along an axis, which the axes of `indices` replace.
        ///
        /// Indices are `i64`, and a negative one counts from the end. One out of range fails the run.
        Gather(axis: usize) {
            moves: Pinned;
            takes: [Any, Indices];
            shape: |_, [x, indices]| rules::gather(x, indices, *axis as i64);
        }
        /// `[x, indices]`: numpy's `take_along_axis`. The shapes are equal but for the axis, and the
        /// result has the shape of `indices`. Indices are as for [`Gather`](Self::Gather).
        GatherElements(axis: usize) {
            moves: Pinned;
            takes: [Any, Indices];
            shape: |judge, [x, indices]| rules::gather_elements(judge, x, indices, *axis as i64);
        }
        /// `[x, indices, updates]`: `x` with each update written or combined at its index along an
        /// axis, in row-major order of the updates. `indices` and `updates` have one shape, equal to
        /// that of `x` but for the axis. Indices are as for [`Gather`](Self::Gather).
        ScatterElements(op: Option<ReduceOp>, axis: usize) {
            moves: Pinned;
            takes: [op.map_or(Any, Takes::of_reduce), Indices, Any];
            shape: |judge, [x, at, updates]| rules::scatter(judge, [x, at, updates], *axis as i64);
        }
        /// `exp(x - max) / sum(exp(x - max))` along an axis. A row of only `-inf` gives NaN.
        Softmax(axis: usize) {
            moves: Pure;
            takes: [Floats];
            shape: |_, [x]| Ok(*x);
        }
        /// `[x, weight, bias]`: `(x - mean) / sqrt(variance + epsilon) * weight + bias` along the last
        /// axis, with the biased variance. `weight` and `bias` are vectors of that axis's length.
        LayerNorm(epsilon: f64) {
            moves: Pure;
            takes: [Floats];
            shape: |judge, [x, weight, bias]| rules::vectors_along(judge, x, &[weight, bias], -1);
        }
        /// `[decomposition, arguments..]`: a composite of the arguments, for which an engine may have
        /// a kernel. The first operand is the same value from other primitives, and all else reads
        /// only that.
        Composite(composite: Composite) {
            moves: Free;
            takes: [Any, Apart];
            shape: |_, [decomposition, ..]| Ok(*decomposition);
        }
        /// The operand, through which no gradient flows.
        StopGradient {
            moves: Free;
            takes: [Any];
            shape: |_, [x]| Ok(*x);
        }
        /// `[x, position, part]`: `x` with `part` in the place of what [`ReadSlice`](Self::ReadSlice)
        /// would take.
        WriteSlice(axis: usize) {
            moves: Pinned;
            takes: [Any, Indices, Any];
            shape: |judge, [x, at, part]| rules::write_slice(judge, [x, at, part], *axis as i64);
        }
        /// The first operand. The run fails unless the claim holds of it.
        Assert(claim: Claim) {
            moves: Pinned;
            takes: [Takes::of_claim(*claim)];
            shape: |_, [x, ..]| Ok(*x);
        }
        /// In the first turn of the node's region, the operand. Then what the turn before handed on.
        Carried {
            moves: Pinned;
            takes: [Any];
            shape: |_, [x]| Ok(*x);
            constant: false;
        }
        /// What its operand, which is carried, has become when all turns are over.
        Last {
            moves: Pinned;
            takes: [Any];
            shape: |_, [x]| Ok(*x);
            constant: false;
        }
    }

    sized {
        /// One of the graph's inputs.
        Input from (dims: Vec<DimId>) {
            moves: Free;
            takes: [];
            shape: |judge, given, []| rules::sizes(judge, &given.shape(dims)?);
            bound: |_, _| Some(Primitive::Input);
            constant: false;
        }
        /// One of the graph's parameters.
        Parameter from (dims: Vec<DimId>) {
            moves: Free;
            takes: [];
            shape: |judge, given, []| rules::sizes(judge, &given.shape(dims)?);
            bound: |_, _| Some(Primitive::Parameter);
            constant: false;
        }
        /// The `i64` vector `0, 1, 2, ...`.
        Iota from (len: DimId) {
            moves: Pure;
            takes: [];
            gives: DType::I64;
            shape: |judge, given, []| rules::sizes(judge, &given.shape(&[*len])?);
            bound: |_, _| Some(Primitive::Iota);
        }
        /// The same elements in the same row-major order. One of the dimensions may be -1.
        Reshape from (dims: Vec<DimId>) {
            moves: Free;
            takes: [Any];
            shape: |judge, given, [x]| {
                let target = given.reshape_target(dims, judge)?;
                rules::reshape(judge, x, &target)
            };
            bound: |given, shape| given.differs_from(shape).then_some(Primitive::Reshape);
        }
        /// Repeats the operand to the node's shape, as numpy broadcasts.
        Broadcast from (dims: Vec<DimId>) {
            moves: Free;
            takes: [Any];
            shape: |judge, given, [x]| rules::broadcast_to(judge, x, &given.shape(dims)?);
            bound: |given, shape| given.differs_from(shape).then_some(Primitive::Broadcast);
        }
        /// One [`Stride`] for each axis, from cuts of the leading ones. The rank stays.
        Slice(Vec<Stride>) from (cuts: Vec<Cut<DimId>>) {
            moves: Free;
            takes: [Any];
            shape: |judge, given, [x]| rules::slice(judge, x, &given.cuts(cuts)?, false);
            bound: |given, shape| given.strides(cuts, shape)?.map(Primitive::Slice);
        }
        /// `[x, fill]`, with one [`Padding`] for each axis. `fill` has rank 0.
        Pad(Vec<Padding>) from (paddings: Vec<Padding<DimId>>) {
            moves: Pure;
            takes: [Any];
            shape: |judge, given, [x, _]| rules::pad(judge, x, &given.paddings(paddings, |it| it)?);
            bound: |given, shape| {
                given.differs_from(shape).then_some(Primitive::Pad(given.paddings(paddings, size)?))
            };
        }
        /// Cross-correlates `[n, c, spatial..]` with `[o, c / groups, kernel..]`, with a window for
        /// each of the one to three spatial axes. Padding is zeros. Floats and `i32`.
        /// For `f16` and `bf16`, the node's type may be `f32`.
        Conv(Vec<Window>, usize) from (windows: Vec<Window<DimId>>, groups: DimId) {
            moves: Pure;
            takes: [FloatsOrI32];
            shape: |judge, given, [x, weights]| {
                let windows = given.windows(windows, |it| it)?;
                rules::conv(judge, [x, weights], &windows, &(given.dim)(*groups)?)
            };
            bound: |given, _| {
                Some(Primitive::Conv(given.windows(windows, size)?, size((given.dim)(*groups)?)))
            };
            // The work of a window is not bounded by the size of its operands.
            folds: false;
        }
        /// Combines each window of `[n, c, spatial..]`, which has one to three spatial axes.
        /// Padding counts as the reduction's identity.
        Pool(ReduceOp, Vec<Window>) from (op: ReduceOp, windows: Vec<Window<DimId>>) {
            moves: Pure;
            takes: [Takes::of_reduce(*op)];
            shape: |judge, given, [x]| rules::pool(judge, x, &given.windows(windows, |it| it)?);
            bound: |given, _| Some(Primitive::Pool(*op, given.windows(windows, size)?));
            folds: false;
        }
        /// `[x, position]`: as much of an axis as the node's shape has, from an `i64` position of rank
        /// 0 on. The run fails unless all of it lies in `x`.
        ReadSlice(usize) from (axis: usize, len: DimId) {
            moves: Pinned;
            takes: [Any, Indices];
            shape: |judge, given, [x, at]| {
                rules::read_slice(judge, [x, at], &(given.dim)(*len)?, *axis as i64)
            };
            bound: |_, _| Some(Primitive::ReadSlice(*axis));
        }
        /// The number of turns that the node's region has taken so far, as an `i64` of rank 0.
        Turn from (count: Option<DimId>) {
            moves: Pinned;
            takes: [];
            gives: DType::I64;
            shape: |_, given, []| Ok(count.map(given.dim).transpose().and(Ok(Shape::SCALAR))?);
            bound: |_, _| Some(Primitive::Turn);
            constant: false;
        }
        /// The elements that the operand has in each turn of a region, one turn after another, and
        /// zeros for a turn that is not taken. The region has a most turns.
        Stacked(RegionId) from (region: RegionId, count: DimId) {
            moves: Pinned;
            takes: [Any];
            shape: |_, given, [x]| shape_from(&[&[(given.dim)(*count)?], x.as_slice()].concat());
            bound: |_, _| Some(Primitive::Stacked(*region));
            constant: false;
        }
    }
}

fn signed(axes: &[usize]) -> Vec<i64> {
    axes.iter().map(|&axis| axis as i64).collect()
}
