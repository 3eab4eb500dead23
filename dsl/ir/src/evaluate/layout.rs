//! Primitives that move elements without looking at them.

use crate::{
    BadValue,
    primitive::{Padding, Stride},
};
use ndarray::{ArrayD, ArrayViewD, Axis, Dimension, IxDyn, Slice, Zip};

type Bits = ArrayD<u64>;

pub(super) fn stretch<'a, T>(x: &'a ArrayD<T>, shape: &[usize]) -> ArrayViewD<'a, T> {
    x.broadcast(shape).expect("the rule checked that it broadcasts")
}

pub(super) fn reshape(x: &Bits, shape: &[usize]) -> Bits {
    x.to_shape(shape).expect("the rule checked the number of elements").into_owned()
}

pub(super) fn slice(x: &Bits, strides: &[Stride], shape: &[usize]) -> Bits {
    ArrayD::from_shape_fn(shape, |mut at: IxDyn| {
        for (position, stride) in at.slice_mut().iter_mut().zip(strides) {
            *position = stride.first.wrapping_add_signed(*position as isize * stride.step);
        }
        x[at]
    })
}

pub(super) fn concat(parts: impl Iterator<Item = Bits>, axis: usize) -> Bits {
    let parts: Vec<Bits> = parts.collect();
    let views: Vec<_> = parts.iter().map(|part| part.view()).collect();
    ndarray::concatenate(Axis(axis), &views).expect("the rule checked the other axes")
}

pub(super) fn pad(x: &Bits, fill: u64, paddings: &[Padding], shape: &[usize]) -> Bits {
    let mut padded = ArrayD::from_elem(shape, fill);
    for (mut at, &element) in x.indexed_iter() {
        for (position, padding) in at.slice_mut().iter_mut().zip(paddings) {
            *position = padding.before + *position * (padding.between + 1);
        }
        padded[at] = element;
    }
    padded
}

pub(super) fn select([condition, if_true, if_false]: [Bits; 3], shape: &[usize]) -> Bits {
    Zip::from(stretch(&condition, shape))
        .and(stretch(&if_true, shape))
        .and(stretch(&if_false, shape))
        .map_collect(|&condition, &a, &b| if condition != 0 { a } else { b })
}

/// The position that `index` means on an axis of length `len`.
pub(super) fn position(index: i128, len: usize) -> Result<usize, BadValue> {
    let from_start = if index < 0 { index + len as i128 } else { index };
    let within = usize::try_from(from_start).ok().filter(|&position| position < len);
    within.ok_or(BadValue::Index { index: index as i64, len })
}

/// Where along an axis a part lies in the whole, from a position on.
pub(super) fn window(
    whole: &[usize],
    position: &ArrayD<i128>,
    part: &[usize],
    axis: usize,
) -> Result<Slice, BadValue> {
    let (start, len, bound) = (position[[]], part[axis], whole[axis]);
    if start < 0 || start + len as i128 > bound as i128 {
        return Err(BadValue::Slice { position: start as i64, len, bound });
    }
    Ok((start as usize..start as usize + len).into())
}

pub(super) fn gather(
    x: &Bits,
    indices: &ArrayD<i128>,
    axis: usize,
    shape: &[usize],
) -> Result<Bits, BadValue> {
    let positions = indices.iter().map(|&index| position(index, x.shape()[axis]));
    Ok(reshape(&x.select(Axis(axis), &positions.collect::<Result<Vec<_>, _>>()?), shape))
}

pub(super) fn gather_elements(
    x: &Bits,
    indices: &ArrayD<i128>,
    axis: usize,
) -> Result<Bits, BadValue> {
    let mut result = Bits::zeros(indices.shape());
    for ((mut at, &index), element) in indices.indexed_iter().zip(&mut result) {
        at[axis] = position(index, x.shape()[axis])?;
        *element = x[at];
    }
    Ok(result)
}
