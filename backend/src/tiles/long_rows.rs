//! Row-wise operators in terms of reductions, for rows that are too long for one tile.

use crate::{
    geometry::{Dims, View},
    ops::{Function, Fuser, Kernel, Value, widened},
};
use tilewright_ir::{
    DType, HostTensor,
    primitive::{BinaryOp, CompareOp, Extreme, ReduceOp, UnaryOp},
};

pub(super) fn softmax(fuser: &mut Fuser, x: &Value, axis: usize) -> Value {
    let dtype = fuser.dtype(x);
    let x = cast(fuser, x, widened(dtype)).shared();
    let largest = fuser.reduce(ReduceOp::Max, &x, &[axis]);
    let shifted = binary(fuser, BinaryOp::Sub, &x, &largest);
    let powers = unary(fuser, UnaryOp::Exp, &shifted).shared();
    let total = fuser.reduce(ReduceOp::Sum, &powers, &[axis]);
    let shares = binary(fuser, BinaryOp::Div, &powers, &total);
    cast(fuser, &shares, dtype)
}

pub(super) fn layer_norm(fuser: &mut Fuser, operands: [&Value; 3], epsilon: f64) -> Value {
    let dtype = fuser.dtype(operands[0]);
    let [x, weight, bias] = operands.map(|value| cast(fuser, value, widened(dtype)).shared());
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

/// The least position whose element is the extreme one. If that is NaN, it equals nothing.
pub(super) fn arg_reduce(fuser: &mut Fuser, x: &Value, extreme: Extreme, axis: usize) -> Value {
    let (shape, x) = (x.shape(), x.clone().shared());
    let op = if extreme == Extreme::Max { ReduceOp::Max } else { ReduceOp::Min };
    let best = fuser.reduce(op, &x, &[axis]);
    let [is_nan, is_best] = [(CompareOp::Ne, &x), (CompareOp::Eq, &best)]
        .map(|(op, other)| fuser.map(Function::Compare(op), &[&x, other], DType::Bool, shape));
    let wins = binary(fuser, BinaryOp::Or, &is_best, &is_nan);

    let mut along = Dims::from_elem(1, shape.len());
    along[axis] = shape[axis];
    let positions =
        fuser.op(Kernel::Iota, [], DType::I64, &[shape[axis]]).with_view(View::dense(&along));
    let never = fuser.constant(i64::MAX.into());
    let positions = fuser.map(Function::Select, &[&wins, &positions, &never], DType::I64, shape);
    fuser.reduce(ReduceOp::Min, &positions, &[axis])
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

fn cast(fuser: &mut Fuser, x: &Value, dtype: DType) -> Value {
    if fuser.dtype(x) == dtype {
        return x.clone();
    }
    fuser.map(Function::Cast, &[x], dtype, x.shape())
}

fn unary(fuser: &mut Fuser, op: UnaryOp, x: &Value) -> Value {
    fuser.map(Function::Unary(op), &[x], fuser.dtype(x), x.shape())
}

/// `b` broadcasts to the shape of `a`.
fn binary(fuser: &mut Fuser, op: BinaryOp, a: &Value, b: &Value) -> Value {
    fuser.map(Function::Binary(op), &[a, b], fuser.dtype(a), a.shape())
}
