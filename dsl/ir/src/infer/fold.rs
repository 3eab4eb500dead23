//! Operators whose dimensions are all numbers: their primitive, and perhaps their value.

use super::shapes::Operands;
use crate::{
    DType, Failure, HostTensor,
    evaluate::apply,
    op::{DimId, Op},
    primitive::{Primitive, Stride, Window},
    rules::{self, Judge, Poly, Symbols},
};

/// The primitive of an operator whose rule holds with nothing deferred, or `None` if the
/// operator gives its first operand unchanged.
pub(crate) fn primitive_of(
    op: &Op,
    given: &Operands,
    shape: &[usize],
) -> Result<Option<Primitive>, Failure> {
    let int = |dim: Poly| dim.as_int().expect("every dimension is a number");
    let size = |dim: Poly| int(dim) as usize;
    let windows = |windows: &[Window<DimId>]| given.each(windows, |w, dim| w.map(dim).map(size));
    let same_shape = || given.shapes[0].as_slice().iter().map(|&dim| size(dim)).eq(shape.to_vec());
    Ok(Some(match op {
        Op::Input(_) => Primitive::Input,
        Op::Parameter(_) => Primitive::Parameter,
        Op::Plain(primitive) => primitive.clone(),
        Op::Size(dim) => Primitive::Constant(int((given.dim)(*dim)?).into()),
        Op::Iota(_) => Primitive::Iota,
        Op::Check(_) => return Ok(None),
        Op::Reshape(_) | Op::Broadcast(_) | Op::Pad(_) if same_shape() => return Ok(None),
        Op::Reshape(_) => Primitive::Reshape,
        Op::Broadcast(_) => Primitive::Broadcast,
        Op::Pad(paddings) => Primitive::Pad(given.each(paddings, |p, dim| p.map(dim).map(size))?),
        Op::Slice(cuts) => {
            let mut strides = vec![Stride { first: 0, step: 1 }; shape.len()];
            for (axis, cut) in given.each(cuts, |cut, dim| cut.map(dim))?.iter().enumerate() {
                let len = &given.shapes[0].dims[axis];
                let taken = rules::cut(&mut Judge::new(Symbols::Open), len, cut, axis)?;
                // A step that is never taken may be large enough to overflow a kernel's offsets.
                let step = if shape[axis] > 1 { int(taken.step) as isize } else { 1 };
                let first = if shape[axis] > 0 { size(taken.first) } else { 0 };
                strides[axis] = Stride { first, step };
            }
            if same_shape() && strides.iter().all(|stride| stride.step == 1) {
                return Ok(None);
            }
            Primitive::Slice(strides)
        }
        Op::Conv(list, groups) => {
            Primitive::Conv { windows: windows(list)?, groups: size((given.dim)(*groups)?) }
        }
        Op::Pool(op, list) => Primitive::Pool(*op, windows(list)?),
        Op::ReadSlice(axis, _) => Primitive::ReadSlice(*axis),
        Op::Turn(_) => Primitive::Turn,
        Op::Stacked(region, _) => Primitive::Stacked(*region),
        Op::Failed(failure) => return Err(failure.clone()),
    }))
}

/// The value of a primitive on constants, if no tensor involved has over `limit` elements.
pub(crate) fn fold(
    primitive: &Primitive,
    operands: &[&HostTensor],
    dtype: DType,
    shape: &[usize],
    limit: usize,
) -> Result<Option<HostTensor>, Failure> {
    let is_small = |shape: &[usize]| {
        let count = shape.iter().try_fold(1_usize, |count, &len| count.checked_mul(len.max(1)));
        count.is_some_and(|count| count <= limit)
    };
    let foldable = match primitive {
        Primitive::Input | Primitive::Parameter => false,
        Primitive::Turn | Primitive::Carried | Primitive::Last | Primitive::Stacked(_) => false,
        // The work of a window is not bounded by the size of its operands.
        Primitive::Conv { .. } | Primitive::Pool(..) => false,
        _ => is_small(shape) && operands.iter().all(|operand| is_small(operand.shape())),
    };
    let value = foldable.then(|| apply(primitive, operands, dtype, shape)).transpose();
    value.map_err(Failure::Values)
}
