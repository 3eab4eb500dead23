//! Primitives that pair up the elements of two operands.

use super::{layout::stretch, numbers::Number};
use crate::{
    BadValue, DType,
    primitive::{BinaryOp, CompareOp},
};
use ndarray::{ArrayD, Zip};

pub(super) fn binary<N: Number>(
    op: BinaryOp,
    a: &ArrayD<N>,
    b: &ArrayD<N>,
    dtype: DType,
    shape: &[usize],
) -> Result<ArrayD<N>, BadValue> {
    let mut result = stretch(a, shape).to_owned();
    for (a, &b) in result.iter_mut().zip(&stretch(b, shape)) {
        *a = a.binary(op, b, dtype)?;
    }
    Ok(result)
}

pub(super) fn compare<N: Number>(
    op: CompareOp,
    a: &ArrayD<N>,
    b: &ArrayD<N>,
    shape: &[usize],
) -> ArrayD<bool> {
    Zip::from(stretch(a, shape)).and(stretch(b, shape)).map_collect(|a, b| match op {
        CompareOp::Eq => a == b,
        CompareOp::Ne => a != b,
        CompareOp::Lt => a < b,
        CompareOp::Le => a <= b,
        CompareOp::Gt => a > b,
        CompareOp::Ge => a >= b,
    })
}
