//! Rules of operators that take their positions from a tensor.

use super::{
    axes::{axis, insert, rank},
    fault::{Ruling, refute},
    judge::Judge,
    matching::may_match,
    poly::Poly,
    shape::Shape,
};

/// numpy's `take`: the axes of `indices` replace an axis of `x`.
pub const fn gather(x: &Shape, indices: &Shape, at: i64) -> Ruling {
    let position = attempt!(axis(at, x.rank));
    attempt!(rank(x.rank - 1 + indices.rank));
    let mut shape = x.without(position);
    each!(i in 0, indices.rank => {
        shape = attempt!(insert(&shape, position + i, indices.dims[i]));
    });
    Ok(shape)
}

/// numpy's `take_along_axis`: `indices` has the shape of `x`, but for an axis.
pub const fn gather_elements(judge: &mut Judge, x: &Shape, indices: &Shape, at: i64) -> Ruling {
    let position = attempt!(axis(at, x.rank));
    if x.rank != indices.rank || !may_match(judge, &x.without(position), &indices.without(position))
    {
        refute!("the indices must have the tensor's shape on all axes but {}", Poly::int(at));
    }
    Ok(*indices)
}

/// The reverse of [`gather_elements`].
pub const fn scatter(judge: &mut Judge, [x, indices, updates]: [&Shape; 3], at: i64) -> Ruling {
    attempt!(gather_elements(judge, x, indices, at));
    if !may_match(judge, indices, updates) {
        refute!("the indices and the updates differ in shape");
    }
    Ok(*x)
}

/// `len` positions along an axis of `x`, from a `position` that the run computes.
pub const fn read_slice(
    judge: &mut Judge,
    [x, position]: [&Shape; 2],
    len: &Poly,
    at: i64,
) -> Ruling {
    let index = attempt!(axis(at, x.rank));
    if position.rank != 0 {
        refute!("the position must have rank 0");
    }
    if !judge.may_be_at_most(&Poly::ZERO, len) {
        refute!("the length {} is negative", *len);
    }
    // An axis without elements may be that of a loop without turns.
    let must_fit = !judge.may_not_run && !x.dims[index].is(0);
    if must_fit && !judge.may_be_at_most(len, &x.dims[index]) {
        refute!(
            "a slice of {} does not fit axis {}, of length {}",
            *len,
            Poly::int(at),
            x.dims[index]
        );
    }
    let mut shape = *x;
    shape.dims[index] = *len;
    Ok(shape)
}

/// The reverse of [`read_slice`].
pub const fn write_slice(judge: &mut Judge, [x, position, part]: [&Shape; 3], at: i64) -> Ruling {
    let index = attempt!(axis(at, x.rank));
    if x.rank != part.rank || !may_match(judge, &x.without(index), &part.without(index)) {
        refute!("the part must have the tensor's shape on all axes but {}", Poly::int(at));
    }
    attempt!(read_slice(judge, [x, position], &part.dims[index], at));
    Ok(*x)
}
