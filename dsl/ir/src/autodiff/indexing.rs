//! Gradients of gathers and scatters.

use super::{
    layout::add_slice,
    reduction::{Factors, shared},
    step::{Step, filled, masked},
};
use crate::{DType, Dim, Value, primitive::ReduceOp};

/// The gradient of a table of this shape, given that of the slices which were taken from it.
pub(super) fn gather<'g>(
    gradient: Value<'g>,
    indices: Value<'g>,
    axis: usize,
    table: &[Dim<'g>],
) -> Value<'g> {
    add_rows(gradient.scalar_like(0.0).broadcast_to(table), gradient, indices, axis)
}

/// The gradient of a table so far, with that of the slices which were taken from it.
pub(super) fn add_rows<'g>(
    sum: Value<'g>,
    gradient: Value<'g>,
    indices: Value<'g>,
    axis: usize,
) -> Value<'g> {
    let mut taken = sum.dims();
    taken[axis] = indices.dims().into_iter().fold(Dim::fixed(1), |count, len| count * len);
    let indices = along(indices, axis as i64, &taken);
    sum.scatter(indices, gradient.reshape(&taken), axis as i64, Some(ReduceOp::Sum))
}

/// The gradient of a table so far, with that of the one slice which was gathered from it.
pub(super) fn add_gathered<'g>(step: &Step<'_, 'g>, sum: Value<'g>, axis: usize) -> Value<'g> {
    let (index, mut shape) = (step.operand(1).reshape(&[]), sum.dims());
    let from_end = index + sum.builder().size(shape[axis], DType::I64);
    let position = index.lt(index.scalar_like(0.0)).select(from_end, index);
    shape[axis] = Dim::fixed(1);
    add_slice(sum, position, step.gradient.reshape(&shape), axis as i64)
}

/// The elements of `values` along one axis of a shape, repeated along the others.
fn along<'g>(values: Value<'g>, axis: i64, shape: &[Dim<'g>]) -> Value<'g> {
    let mut line = vec![Dim::fixed(1); shape.len()];
    line[axis as usize] = shape[axis as usize];
    values.reshape(&line).broadcast_to(shape)
}

pub(super) fn gather_elements<'g>(step: &Step<'_, 'g>, axis: i64) -> Value<'g> {
    filled(step.operand(0), 0.0).scatter(step.operand(1), step.gradient, axis, Some(ReduceOp::Sum))
}

pub(super) fn scatter<'g>(
    step: &Step<'_, 'g>,
    combine: Option<ReduceOp>,
    axis: i64,
    position: usize,
) -> Value<'g> {
    let [x, indices, updates] = [0, 1, 2].map(|position| step.operand(position));
    let (gradient, is_base) = (step.gradient, position == 0);
    let write = |base: Value<'g>, updates, op| base.scatter(indices, updates, axis, op);
    // For each element of the operand in question, the value at its place in the result.
    let at_place =
        |values: Value<'g>| if is_base { values } else { values.gather_elements(indices, axis) };
    match combine {
        None if is_base => write(gradient, filled(updates, 0.0), None),
        None => {
            // Of the updates to one place, only the last is left.
            let turns = along(x.builder().arange(indices.dim(axis)), axis, &indices.dims());
            let last = write(turns.scalar_like(0.0).broadcast_to(&x.dims()), turns, None);
            masked(at_place(last).eq(turns), at_place(gradient))
        }
        Some(ReduceOp::Sum) => at_place(gradient),
        Some(ReduceOp::Prod) => {
            let (x, updates) = (Factors::of(x), Factors::of(updates));
            let all = Factors {
                nonzero: at_place(write(x.nonzero, updates.nonzero, combine)),
                zeros: at_place(write(x.zeros, updates.zeros, Some(ReduceOp::Sum))),
            };
            at_place(gradient) * all.without(if is_base { &x } else { &updates })
        }
        Some(ReduceOp::Max | ReduceOp::Min) => {
            let y = step.result();
            let winners = [x.eq(y), updates.eq(y.gather_elements(indices, axis))];
            let [base_wins, update_wins] = winners.map(|wins| wins.cast(DType::I32));
            let ties = write(base_wins, update_wins, Some(ReduceOp::Sum));
            masked(winners[usize::from(!is_base)], at_place(shared(gradient, ties)))
        }
    }
}
