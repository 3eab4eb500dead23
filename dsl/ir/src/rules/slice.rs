//! Rules of slicing and padding.

use super::{
    fault::{Ruling, refute},
    judge::Judge,
    poly::Poly,
    shape::Shape,
};
use crate::attributes::Padding;

/// What to take from one axis, as in ndarray. Negative positions count from the end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cut<D> {
    /// One position. The axis goes.
    Index(D),
    /// Every `step`th position of a range, from its end if `step` is negative.
    Range {
        /// The first position, or else 0.
        start: Option<D>,
        /// The end, or else the axis's.
        end: Option<D>,
        /// Whether `end` is itself taken.
        inclusive: bool,
        /// Never zero.
        step: D,
    },
}

impl<D> Cut<D> {
    /// The same with each bound converted.
    pub fn map<T>(self, mut convert: impl FnMut(D) -> T) -> Cut<T> {
        match self {
            Self::Index(index) => Cut::Index(convert(index)),
            Self::Range { start, end, inclusive, step } => Cut::Range {
                start: start.map(&mut convert),
                end: end.map(&mut convert),
                inclusive,
                step: convert(step),
            },
        }
    }
}

/// The positions `first + i * step`, for `i` in `0..len`.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the formula names them")]
pub struct Positions {
    pub first: Poly,
    pub step: Poly,
    pub len: Poly,
}

/// Cuts the leading axes of `x`. With `drop`, an indexed axis goes; without, it keeps length 1.
pub const fn slice(judge: &mut Judge, x: &Shape, cuts: &[Cut<Poly>], drop: bool) -> Ruling {
    if cuts.len() > x.rank {
        refute!("{} axes are sliced, but there are {}", Poly::size(cuts.len()), Poly::size(x.rank));
    }
    let mut shape = *x;
    each!(i in 0, cuts.len() => {
        let position = i - (x.rank - shape.rank);
        shape.dims[position] = attempt!(cut(judge, &x.dims[i], &cuts[i], i)).len;
        if drop && matches!(cuts[i], Cut::Index(_)) {
            shape = shape.without(position);
        }
    });
    Ok(shape)
}

/// The positions that a cut takes from `len` elements. `axis` is for messages.
pub const fn cut(judge: &mut Judge, len: &Poly, cut: &Cut<Poly>, axis: usize) -> Ruling<Positions> {
    let axis = Poly::size(axis);
    let (start, end, inclusive, step) = match cut {
        Cut::Range { start, end, inclusive, step } => (start, end, *inclusive, *step),
        Cut::Index(index) => {
            let first = from_start(judge, index, len);
            if !may_lie_within(judge, &first, &len.sub(&Poly::ONE)) {
                refute!("index {} is out of range for axis {} of length {}", *index, axis, *len);
            }
            return Ok(Positions { first, step: Poly::ONE, len: Poly::ONE });
        }
    };
    if step.is(0) {
        refute!("the step is 0 on axis {}", axis);
    }
    let (mut low, mut high) = (Poly::ZERO, *len);
    if let Some(start) = start {
        low = from_start(judge, start, len);
        if !may_lie_within(judge, &low, len) {
            refute!("start {} is out of range for axis {} of length {}", *start, axis, *len);
        }
    }
    if let Some(end) = end {
        high = from_start(judge, end, len).add(&Poly::int(inclusive as i64));
        if !may_lie_within(judge, &high, len) {
            let start = if let Some(start) = start { *start } else { Poly::ZERO };
            if inclusive {
                refute!(
                    "{}..={} is out of range for axis {} of length {}",
                    start,
                    *end,
                    axis,
                    *len
                );
            }
            refute!("{}..{} is out of range for axis {} of length {}", start, *end, axis, *len);
        }
    }
    let mut span = high.sub(&low);
    if !span.is_never_negative() && start.is_some() && end.is_some() {
        // As in ndarray, a range that ends before it starts is empty.
        span = if span.is_negative() { Poly::ZERO } else { unless_negative(judge, span) };
    }
    judge.deferred |= step.as_int().is_none();
    let backwards = step.is_negative();
    let travel = if backwards { Poly::ONE.sub(&span) } else { span.sub(&Poly::ONE) };
    let len = if step.is(1) { span } else { travel.div(&step).add(&Poly::ONE) };
    Ok(Positions { first: if backwards { high.sub(&Poly::ONE) } else { low }, step, len })
}

const fn from_start(judge: &mut Judge, position: &Poly, len: &Poly) -> Poly {
    if position.is_never_negative() {
        return *position;
    }
    // Which end a bound such as `T - 4` counts from depends on `T`.
    match position.as_int() {
        Some(_) => len.add(position),
        None if position.is_negative() => judge.likely(len.add(position)),
        None => unless_negative(judge, *position),
    }
}

/// A result that is `value` wherever that is not negative. One such as `4 - T` is right for a few
/// sizes only, so nothing may be refuted by it.
const fn unless_negative(judge: &mut Judge, value: Poly) -> Poly {
    judge.likely(if value.turns_negative() { Poly::UNKNOWN } else { value })
}

const fn may_lie_within(judge: &mut Judge, position: &Poly, last: &Poly) -> bool {
    judge.may_be_at_most(&Poly::ZERO, position) && judge.may_be_at_most(position, last)
}

/// Pads every axis of `x`.
pub const fn pad(judge: &mut Judge, x: &Shape, paddings: &[Padding<Poly>]) -> Ruling {
    if paddings.len() != x.rank {
        let (given, rank) = (Poly::size(paddings.len()), Poly::size(x.rank));
        refute!("padding is given for {} axes, not all {}", given, rank);
    }
    let mut shape = *x;
    each!(i in 0, x.rank => {
        let Padding { before, after, between } = &paddings[i];
        if !judge.may_be_at_most(&Poly::ZERO, before)
            || !judge.may_be_at_most(&Poly::ZERO, after)
            || !judge.may_be_at_most(&Poly::ZERO, between)
        {
            refute!("the padding ({}, {}) of axis {} is negative", *before, *after, Poly::size(i));
        }
        let mut len = x.dims[i];
        if !between.is(0) && !len.is(0) {
            let spread = len.add(&len.sub(&Poly::ONE).mul(between));
            len = if len.as_int().is_some() { spread } else { judge.likely(spread) };
        }
        shape.dims[i] = len.add(before).add(after);
    });
    Ok(shape)
}

/// The positions that a slice takes from a list or tuple of `len` items.
pub const fn slice_list(judge: &mut Judge, len: &Poly, cuts: &[Cut<Poly>]) -> Ruling<Positions> {
    match cuts {
        [range @ Cut::Range { .. }] => cut(judge, len, range, 0),
        _ => refute!("a list or tuple is sliced by exactly one range"),
    }
}

/// Refuses an index that is not that of one of `len` items. None counts from the end.
pub const fn index_list(judge: &mut Judge, len: &Poly, index: &Poly) -> Ruling<()> {
    if !may_lie_within(judge, index, &len.sub(&Poly::ONE)) {
        refute!("index {} is out of range for a list of {}", *index, *len);
    }
    Ok(())
}

/// Refuses two lists that differ in length.
pub const fn same_length(judge: &mut Judge, a: &Poly, b: &Poly) -> Ruling<()> {
    if !judge.may_equal(a, b) {
        refute!("the list lengths differ ({} and {})", *a, *b);
    }
    Ok(())
}

/// What a tensor is padded with.
pub const fn fill(fill: &Shape) -> Ruling<()> {
    if fill.rank != 0 {
        refute!("the fill must have rank 0, not {}", Poly::size(fill.rank));
    }
    Ok(())
}
