//! Gradients of the primitives that rearrange elements.

use super::step::{Step, dim, filled, masked, pad, span};
use crate::{
    DType, Value,
    primitive::{Padding, Stride},
    rules::Cut,
};

pub(super) fn permute<'g>(step: &Step<'_, 'g>, order: &[usize]) -> Value<'g> {
    let mut inverse = vec![0; order.len()];
    (0..).zip(order).for_each(|(to, &from)| inverse[from] = to);
    step.gradient.permute(&inverse)
}

/// Puts zeros in the places that the slice left out.
pub(super) fn slice<'g>(step: &Step<'_, 'g>, strides: &[Stride]) -> Value<'g> {
    let ascending: Vec<_> = strides.iter().map(|it| Cut::every(it.step.signum() as i64)).collect();
    let axes = strides.iter().zip(&step.node.shape).zip(step.operand_shape(0));
    let paddings = axes.map(|((stride, taken), len)| {
        let reach = (taken - 1) * stride.step.unsigned_abs();
        let before = if stride.step < 0 { stride.first - reach } else { stride.first };
        Padding { before, after: len - before - reach - 1, between: stride.step.unsigned_abs() - 1 }
    });
    pad(step.gradient.slice(&ascending), &paddings.collect::<Vec<_>>(), 0.0)
}

pub(super) fn concat<'g>(
    step: &Step<'_, 'g>,
    axis: usize,
    position: usize,
    offset: usize,
) -> Value<'g> {
    step.gradient.slice_axis(axis as i64, span(offset, step.operand_shape(position)[axis]))
}

/// The gradient of what was padded.
pub(super) fn padded<'g>(step: &Step<'_, 'g>, paddings: &[Padding]) -> Value<'g> {
    let cuts = paddings.iter().zip(&step.node.shape).map(|(padding, len)| Cut::Range {
        start: Some(dim(padding.before)),
        end: Some(dim(len - padding.after)),
        inclusive: false,
        step: dim(padding.between.min(*len) + 1),
    });
    step.gradient.slice(&cuts.collect::<Vec<_>>())
}

/// The gradient of what it was padded with.
pub(super) fn fill<'g>(step: &Step<'_, 'g>, paddings: &[Padding]) -> Value<'g> {
    let is_fill = pad(filled(step.operand(0), 0.0).cast(DType::Bool), paddings, 1.0);
    step.summed_to_operand(masked(is_fill, step.gradient), 1)
}

/// The gradient of the whole so far, with that of a slice which was read from it.
pub(super) fn add_slice<'g>(
    sum: Value<'g>,
    at: Value<'g>,
    part: Value<'g>,
    axis: i64,
) -> Value<'g> {
    let before = sum.read_slice(at, part.dim(axis), axis);
    sum.write_slice(at, before + part.cast(sum.dtype()), axis)
}

pub(super) fn written_slice<'g>(step: &Step<'_, 'g>, axis: usize, position: usize) -> Value<'g> {
    let (at, part, axis) = (step.operand(1), step.operand(2), axis as i64);
    match position {
        0 => {
            let zeros = step.gradient.scalar_like(0.0).broadcast_to(&part.dims());
            step.gradient.write_slice(at, zeros, axis)
        }
        _ => step.gradient.read_slice(at, part.dim(axis), axis),
    }
}
