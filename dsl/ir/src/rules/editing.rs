//! Rules of operators that cut up, repeat, shift or overwrite parts of a tensor.

use super::{
    axes::{axis, axis_set},
    fault::{Ruling, refute},
    judge::Judge,
    matching::broadcast_to,
    poly::Poly,
    shape::Shape,
};

/// The shape of a part of `size` entries along an axis.
pub const fn part(judge: &mut Judge, x: &Shape, size: &Poly, at: i64) -> Ruling {
    if !judge.may_be_at_most(&Poly::ZERO, size) {
        refute!("the size {} is negative; write each one out, as none is inferred", *size);
    }
    Ok(x.with(attempt!(axis(at, x.rank)), *size))
}

/// Refuses [`part`]s whose sizes, which add up to `total`, do not cover their axis.
pub const fn covered(judge: &mut Judge, x: &Shape, total: &Poly, at: i64) -> Ruling {
    let len = &x.dims[attempt!(axis(at, x.rank))];
    if !judge.may_equal(total, len) {
        refute!("the sizes add up to {}, but axis {} has length {}", *total, Poly::int(at), *len);
    }
    Ok(*x)
}

/// Repeats each entry of an axis.
pub const fn repeat_interleave(judge: &mut Judge, x: &Shape, repeats: &Poly, at: i64) -> Ruling {
    let position = attempt!(axis(at, x.rank));
    if !judge.may_be_at_most(&Poly::ZERO, repeats) {
        refute!("each entry is repeated {} times; the number comes first, then the axis", *repeats);
    }
    Ok(x.with(position, x.dims[position].mul(repeats)))
}

/// Shifts each of `axes` by one of so many `shifts`.
pub const fn roll(x: &Shape, shifts: usize, axes: &[i64]) -> Ruling {
    if shifts != axes.len() {
        refute!(
            "shifts and axes differ in number ({} and {}); give one shift for all, or one for each",
            Poly::size(shifts),
            Poly::size(axes.len())
        );
    }
    attempt!(axis_set(axes, x.rank));
    Ok(*x)
}

/// What is written over a slice.
pub const fn assigned(judge: &mut Judge, value: &Shape, slice: &Shape) -> Ruling {
    if broadcast_to(judge, value, slice).is_err() {
        refute!("the value does not broadcast to the slice, which is []"; slice);
    }
    Ok(*slice)
}

/// A mask and a value, neither of which may enlarge `x`.
pub const fn masked_fill(judge: &mut Judge, [x, mask, value]: [&Shape; 3]) -> Ruling {
    if broadcast_to(judge, mask, x).is_err() {
        refute!("the mask does not broadcast to the tensor; axes are matched from the last");
    }
    if broadcast_to(judge, value, x).is_err() {
        refute!("the value does not broadcast to the tensor");
    }
    Ok(*x)
}
