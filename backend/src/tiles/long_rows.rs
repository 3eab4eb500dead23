//! Row-wise operators in terms of reductions, so that a row may be spread over tiles.

use crate::{
    geometry::{DEPTH, Span, View, volume},
    ops::{Function, Fuser, Kernel, Value, whole, widened},
};
use tilewright_ir::{
    DType, HostTensor,
    primitive::{BinaryOp, Padding, ReduceOp, UnaryOp},
};

pub(super) fn softmax(fuser: &mut Fuser, x: &Value, axis: usize) -> Value {
    let dtype = fuser.dtype(x);
    let x = cast(fuser, x, widened(dtype)).shared();
    let largest = fuser.reduce(ReduceOp::Max, &x, &[axis]);
    let shifted = binary(fuser, BinaryOp::Sub, &x, &largest);
    let powers = unary(fuser, UnaryOp::Exp, &shifted).shared();
    let total = fuser.reduce(ReduceOp::Sum, &powers, &[axis]);
    let one = scalar(fuser, 1.0, widened(dtype));
    let share =
        fuser.map(Function::Binary(BinaryOp::Div), &[&one, &total], widened(dtype), total.shape());
    let shares = binary(fuser, BinaryOp::Mul, &powers, &share);
    cast(fuser, &shares, dtype)
}

pub(super) fn layer_norm(fuser: &mut Fuser, operands: &[Value], epsilon: f64) -> Value {
    let dtype = fuser.dtype(&operands[0]);
    let x = cast(fuser, &operands[0], widened(dtype)).shared();
    let [weight, bias] = [1, 2].map(|at| operands[at].clone().shared());
    let mean = row_mean(fuser, &x);
    let centred = binary(fuser, BinaryOp::Sub, &x, &mean).shared();
    let squares = binary(fuser, BinaryOp::Mul, &centred, &centred);
    let variance = row_mean(fuser, &squares);
    let epsilon = scalar(fuser, epsilon, widened(dtype));
    let variance = binary(fuser, BinaryOp::Add, &variance, &epsilon);
    let deviation = unary(fuser, UnaryOp::Sqrt, &variance);
    let steps = [(BinaryOp::Div, deviation), (BinaryOp::Mul, weight), (BinaryOp::Add, bias)];
    let result = steps.iter().fold(centred, |value, (op, other)| binary(fuser, *op, &value, other));
    cast(fuser, &result, dtype)
}

/// Sums each run of so many elements alone, and adds the total of the runs before it.
pub(super) fn cumsum(fuser: &mut Fuser, x: &Value, axis: usize, run: usize) -> Value {
    let (dtype, shape) = (fuser.dtype(x), x.shape());
    let [outer, len, inner] = [volume(&shape[..axis]), shape[axis], volume(&shape[axis + 1..])];
    let (x, runs, wide) =
        (fuser.reshape(x, &[outer, len, inner]), len.div_ceil(run), widened(dtype));
    if runs == 1 {
        let sums = fuser.op(Kernel::CumSum(1), [x.rows(1)], dtype, x.shape());
        return sums.with_view(View::dense(shape));
    }
    let x = with_zeros(fuser, &x, 0, runs * run - len);
    let x = fuser.reshape(&x, &[outer, runs, run, inner]).shared();
    let along_runs = x.clone().following_except(2, Span::Follow(DEPTH));
    let totals = fuser.op(
        Kernel::Reduce(ReduceOp::Sum, [2][..].into()),
        [along_runs],
        wide,
        &[outer, runs, 1, inner],
    );
    let earlier =
        with_zeros(fuser, &totals.with_view(first_of([outer, runs, inner], runs - 1)), 1, 0);
    let starts = cumsum(fuser, &earlier, 1, run);
    let starts = fuser.reshape(&starts, totals.shape()).shared();

    let sums = fuser.op(Kernel::CumSum(2), [x.rows(2)], wide, x.shape());
    let sums = binary(fuser, BinaryOp::Add, &sums, &starts);
    let sums = cast(fuser, &sums, dtype).with_view(first_of([outer, runs * run, inner], len));
    fuser.reshape(&sums, shape)
}

/// The first positions of the middle axis.
fn first_of(shape: [usize; 3], count: usize) -> View {
    View { shape: [shape[0], count, shape[2]][..].into(), ..View::dense(&shape) }
}

/// Pads the middle one of three axes.
fn with_zeros(fuser: &mut Fuser, x: &Value, before: usize, after: usize) -> Value {
    if before + after == 0 {
        return x.clone();
    }
    let dtype = fuser.dtype(x);
    let zero = HostTensor::from_bytes(dtype, [], vec![0; dtype.size()]).expect("it is one element");
    let paddings = [Padding::default(), Padding { before, after, between: 0 }, Padding::default()];
    let operands = [whole(&fuser.constant(zero)), x.padded(&paddings)];
    let shape = [x.shape()[0], before + x.shape()[1] + after, x.shape()[2]];
    fuser.op(Kernel::Assemble(true), operands, dtype, &shape)
}

fn row_mean(fuser: &mut Fuser, x: &Value) -> Value {
    let axis = x.shape().len() - 1;
    let total = fuser.reduce(ReduceOp::Sum, x, &[axis]);
    let count = scalar(fuser, x.shape()[axis] as f64, fuser.dtype(x));
    binary(fuser, BinaryOp::Div, &total, &count)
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
