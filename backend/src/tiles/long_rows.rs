//! Row-wise operators in terms of reductions, so that a row may be spread over tiles.

use crate::{
    geometry::{DEPTH, Span, View, volume},
    ops::{Function, Fuser, Kernel, Value, widened},
};
use tilewright_ir::{
    DType, HostTensor,
    primitive::{BinaryOp, ReduceOp, UnaryOp, Window},
};

pub(super) fn softmax(fuser: &mut Fuser, x: &Value, axis: usize) -> Value {
    let (dtype, x) = (fuser.dtype(x), x.clone().shared());
    let largest = fuser.reduce(ReduceOp::Max, &x, &[axis]);
    let shifted = wide_difference(fuser, &x, &largest);
    let powers = unary(fuser, UnaryOp::Exp, &shifted).shared();
    let total = fuser.reduce(ReduceOp::Sum, &powers, &[axis]);
    let one = scalar(fuser, 1.0, widened(dtype));
    let share =
        fuser.map(Function::Binary(BinaryOp::Div), &[&one, &total], widened(dtype), total.shape());
    let shares = binary(fuser, BinaryOp::Mul, &powers, &share);
    cast(fuser, &shares, dtype)
}

pub(super) fn layer_norm(fuser: &mut Fuser, operands: &[Value], epsilon: f64) -> Value {
    let [x, weight, bias] = [0, 1, 2].map(|at| operands[at].clone().shared());
    let (dtype, mean) = (fuser.dtype(&x), row_mean(fuser, &x).shared());
    // The differences are quicker to compute twice than to keep.
    let (centred, two) = (wide_difference(fuser, &x, &mean), scalar(fuser, 2.0, widened(dtype)));
    let squares = binary(fuser, BinaryOp::Pow, &centred, &two);
    let variance = row_mean(fuser, &squares);
    let epsilon = scalar(fuser, epsilon, widened(dtype));
    let variance = binary(fuser, BinaryOp::Add, &variance, &epsilon);
    let deviation = unary(fuser, UnaryOp::Sqrt, &variance);
    let steps = [(BinaryOp::Div, deviation), (BinaryOp::Mul, weight), (BinaryOp::Add, bias)];
    let centred = wide_difference(fuser, &x, &mean);
    let result = steps.iter().fold(centred, |value, (op, other)| binary(fuser, *op, &value, other));
    cast(fuser, &result, dtype)
}

/// Sums each run of so many elements alone, and adds the total of the runs before it.
pub(super) fn cumsum(fuser: &mut Fuser, x: &Value, axis: usize, run: usize) -> Value {
    let (dtype, shape) = (fuser.dtype(x), x.shape());
    let [outer, len, inner] = [volume(&shape[..axis]), shape[axis], volume(&shape[axis + 1..])];
    let x = fuser.reshape(x, &[outer, len, inner]);
    let sums = sums_in_runs(fuser, &x, 0, run);
    let mut view = View::dense(&[outer, sums.shape()[1] * sums.shape()[2], inner]);
    view.shape[1] = len;
    let sums = cast(fuser, &sums, dtype).with_view(view);
    fuser.reshape(&sums, shape)
}

/// The running sums along the middle of three axes, after `before` zeros, as `[outer, runs, run, inner]`.
fn sums_in_runs(fuser: &mut Fuser, x: &Value, before: usize, run: usize) -> Value {
    let &[outer, len, inner] = x.shape() else { unreachable!("it has three axes") };
    let (runs, run) = ((before + len).div_ceil(run), run.min(before + len));
    let windows = Window { size: run, stride: run, dilation: 1, before, after: 0 };
    let spans = [Span::Follow(1), Span::Window(2, windows), Span::Follow(4)][..].into();
    let (wide, shape) = (widened(fuser.dtype(x)), [outer, runs, run, inner]);
    let sums = fuser.op(Kernel::SumRuns, [(x.clone(), spans)], wide, &shape);
    if runs == 1 {
        return sums;
    }
    let sums = sums.shared();
    let totals = View {
        shape: [outer, runs - 1, inner][..].into(),
        strides: [0, 1, 3].map(|axis| sums.view.strides[axis])[..].into(),
        offset: (run - 1) * inner,
    };
    let starts = sums_in_runs(fuser, &sums.with_view(totals), 1, run);
    let mut view = View::dense(&[outer, starts.shape()[1] * starts.shape()[2], 1, inner]);
    view.shape[1] = runs;
    binary(fuser, BinaryOp::Add, &sums, &starts.with_view(view).shared())
}

fn row_mean(fuser: &mut Fuser, x: &Value) -> Value {
    let axis = x.shape().len() - 1;
    let (wide, shape) = (widened(fuser.dtype(x)), [&x.shape()[..axis], &[1]].concat());
    let rows = x.clone().following_except(axis, Span::Follow(DEPTH));
    let total = fuser.op(Kernel::Reduce(ReduceOp::Sum, [axis][..].into()), [rows], wide, &shape);
    let count = scalar(fuser, x.shape()[axis] as f64, wide);
    binary(fuser, BinaryOp::Div, &total, &count)
}

fn wide_difference(fuser: &mut Fuser, a: &Value, b: &Value) -> Value {
    fuser.map(Function::Binary(BinaryOp::Sub), &[a, b], widened(fuser.dtype(a)), a.shape())
}

fn scalar(fuser: &mut Fuser, value: f64, dtype: DType) -> Value {
    fuser.constant(if dtype == DType::F64 { value.into() } else { HostTensor::from(value as f32) })
}

pub(super) fn cast(fuser: &mut Fuser, x: &Value, dtype: DType) -> Value {
    if fuser.dtype(x) == dtype {
        return x.clone();
    }
    fuser.map(Function::Cast, &[x], dtype, x.shape())
}

fn unary(fuser: &mut Fuser, op: UnaryOp, x: &Value) -> Value {
    fuser.map(Function::Unary(op), &[x], fuser.dtype(x), x.shape())
}

/// `b` broadcasts to the shape of `a`, and widens to its type.
pub(super) fn binary(fuser: &mut Fuser, op: BinaryOp, a: &Value, b: &Value) -> Value {
    fuser.map(Function::Binary(op), &[a, b], fuser.dtype(a), a.shape())
}
