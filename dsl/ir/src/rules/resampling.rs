//! Rules of operators that change the lengths of axes by repeating or interpolating elements.

use super::{
    fault::{Ruling, refute},
    judge::Judge,
    matching::sizes,
    poly::Poly,
    shape::Shape,
    slice::pad,
};
use crate::attributes::Padding;

/// Repeats `x` so many times along each axis.
pub const fn tile(judge: &mut Judge, x: &Shape, repeats: &Shape) -> Ruling {
    if repeats.rank != x.rank {
        let (given, rank) = (Poly::size(repeats.rank), Poly::size(x.rank));
        refute!("repeats are given for {} axes, not all {}", given, rank);
    }
    let mut shape = *x;
    each!(i in 0, x.rank => {
        if !judge.may_be_at_most(&Poly::ZERO, &repeats.dims[i]) {
            refute!("axis {} is repeated {} times", Poly::size(i), repeats.dims[i]);
        }
        shape.dims[i] = x.dims[i].mul(&repeats.dims[i]);
    });
    Ok(shape)
}

/// Pads every axis of `x` with its own elements.
pub const fn extend(judge: &mut Judge, x: &Shape, paddings: &[Padding<Poly>]) -> Ruling {
    let shape = attempt!(pad(judge, x, paddings));
    filled_from(judge, x, &shape)
}

/// Gives the last axes of `x` the lengths `lengths`.
pub const fn resize(judge: &mut Judge, x: &Shape, lengths: &Shape) -> Ruling {
    let Some(first) = x.rank.checked_sub(lengths.rank) else {
        let (given, rank) = (Poly::size(lengths.rank), Poly::size(x.rank));
        refute!("{} axes are resized, but there are {}", given, rank);
    };
    attempt!(sizes(judge, lengths));
    let mut shape = *x;
    each!(i in 0, lengths.rank => { shape.dims[first + i] = lengths.dims[i]; });
    filled_from(judge, x, &shape)
}

/// `shape`, whose elements come from `x`, so that an empty axis has to stay empty.
const fn filled_from(judge: &mut Judge, x: &Shape, shape: &Shape) -> Ruling {
    each!(i in 0, x.rank => {
        let (old, new) = (&x.dims[i], &shape.dims[i]);
        let stays = old.equals(new) || new.is(0);
        if old.is(0) && new.as_int().is_none() {
            judge.deferred = true;
        } else if !stays && !judge.may_be_at_most(&Poly::ONE, old) {
            refute!("axis {} is empty, and has nothing to fill a length of {}", Poly::size(i), *new);
        }
    });
    Ok(*shape)
}
