//! Rules of operators that move, add, remove, join or cut whole axes.

use super::{
    fault::{Ruling, refute},
    judge::Judge,
    poly::Poly,
    shape::{MAX_RANK, Shape},
};

/// The position of an axis among `rank`. A negative one counts from the end.
pub const fn axis(axis: i64, rank: usize) -> Ruling<usize> {
    let rank = rank as i64;
    if rank == 0 {
        refute!("there is no axis {} in a tensor of rank 0", Poly::int(axis));
    }
    if axis < -rank || axis >= rank {
        let (lowest, highest) = (Poly::int(-rank), Poly::int(rank - 1));
        refute!("axis {} is out of range {}..={}", Poly::int(axis), lowest, highest);
    }
    Ok(if axis < 0 { axis + rank } else { axis } as usize)
}

/// An operator along an axis, which keeps the shape.
pub const fn along(x: &Shape, at: i64) -> Ruling {
    attempt!(axis(at, x.rank));
    Ok(*x)
}

/// Which of `rank` axes are among `axes`, which must be distinct.
pub const fn axis_set(axes: &[i64], rank: usize) -> Ruling<[bool; MAX_RANK]> {
    let mut chosen = [false; MAX_RANK];
    each!(i in 0, axes.len() => {
        let position = attempt!(axis(axes[i], rank));
        if chosen[position] {
            refute!("axis {} is given twice", Poly::size(position));
        }
        chosen[position] = true;
    });
    Ok(chosen)
}

/// Refuses a rank that no tensor can have.
pub const fn rank(rank: usize) -> Ruling<()> {
    if rank > MAX_RANK {
        refute!("{} axes are more than the limit of {}", Poly::size(rank), Poly::size(MAX_RANK));
    }
    Ok(())
}

/// Refuses a tensor of fewer than `least` axes.
pub const fn rank_at_least(x: &Shape, least: usize) -> Ruling<()> {
    if x.rank < least {
        refute!("expected a rank of at least {}, found {}", Poly::size(least), Poly::size(x.rank));
    }
    Ok(())
}

/// `x` with `dim` inserted as axis `position`.
pub const fn insert(x: &Shape, position: usize, dim: Poly) -> Ruling {
    attempt!(rank(x.rank + 1));
    let mut shape = *x;
    each!(i in position, x.rank => { shape.dims[i + 1] = x.dims[i]; });
    shape.dims[position] = dim;
    shape.rank += 1;
    Ok(shape)
}

/// Adds an axis of length 1.
pub const fn expand_dims(x: &Shape, at: i64) -> Ruling {
    insert(x, attempt!(axis(at, x.rank + 1)), Poly::ONE)
}

/// Removes an axis of length 1.
pub const fn squeeze(judge: &mut Judge, x: &Shape, at: i64) -> Ruling {
    let position = attempt!(axis(at, x.rank));
    if !judge.may_equal(&x.dims[position], &Poly::ONE) {
        refute!("axis {} has length {}, not 1", Poly::int(at), x.dims[position]);
    }
    Ok(x.without(position))
}

/// Swaps two axes.
pub const fn transpose(x: &Shape, a: i64, b: i64) -> Ruling {
    let (a, b) = (attempt!(axis(a, x.rank)), attempt!(axis(b, x.rank)));
    Ok(x.with(a, x.dims[b]).with(b, x.dims[a]))
}

/// Puts all axes in a new order.
pub const fn permute(x: &Shape, order: &[i64]) -> Ruling {
    if order.len() != x.rank {
        refute!("the order names {} axes, not all {}", Poly::size(order.len()), Poly::size(x.rank));
    }
    attempt!(axis_set(order, x.rank));
    let mut shape = *x;
    each!(i in 0, x.rank => { shape.dims[i] = x.dims[attempt!(axis(order[i], x.rank))]; });
    Ok(shape)
}

/// Reduces some axes, which keep length 1 or go.
pub const fn reduce(x: &Shape, axes: &[i64], keep: bool) -> Ruling {
    let reduced = attempt!(axis_set(axes, x.rank));
    let mut shape = Shape::SCALAR;
    each!(i in 0, x.rank => {
        if keep || !reduced[i] {
            shape.dims[shape.rank] = if reduced[i] { Poly::ONE } else { x.dims[i] };
            shape.rank += 1;
        }
    });
    Ok(shape)
}

/// Picks a position along an axis, which must have one.
pub const fn arg_reduce(judge: &mut Judge, x: &Shape, at: i64, keep: bool) -> Ruling {
    if !judge.may_be_at_most(&Poly::ONE, &x.dims[attempt!(axis(at, x.rank))]) {
        refute!("axis {} is empty", Poly::int(at));
    }
    reduce(x, &[at], keep)
}

/// Joins `next` to `joined` along an axis.
pub const fn concat(judge: &mut Judge, joined: &Shape, next: &Shape, at: i64) -> Ruling {
    let position = attempt!(axis(at, joined.rank));
    if joined.rank != next.rank {
        refute!("the ranks differ ({} and {})", Poly::size(joined.rank), Poly::size(next.rank));
    }
    each!(i in 0, joined.rank => {
        let (a, b) = (joined.dims[i], next.dims[i]);
        if i != position && !judge.may_equal(&a, &b) {
            let (i, at) = (Poly::size(i), Poly::int(at));
            refute!("axis {} differs ({} and {}), and only axis {} may", i, a, b, at);
        }
    });
    Ok(joined.with(position, joined.dims[position].add(&next.dims[position])))
}

/// Joins `count` tensors of shape `x` along a new axis.
pub const fn stack(x: &Shape, count: Poly, at: i64) -> Ruling {
    insert(x, attempt!(axis(at, x.rank + 1)), count)
}

/// The shape of each of `parts` equal parts along an axis.
pub const fn split(judge: &mut Judge, x: &Shape, parts: &Poly, at: i64) -> Ruling {
    let position = attempt!(axis(at, x.rank));
    let len = x.dims[position];
    if !judge.may_be_at_most(&Poly::ONE, parts) || !judge.may_divide(&len, parts) {
        refute!("axis {} of length {} does not divide into {} parts", Poly::int(at), len, *parts);
    }
    Ok(x.with(position, len.div(parts)))
}

/// Keeps `count` of the elements along an axis.
pub const fn top_k(judge: &mut Judge, x: &Shape, count: &Poly, at: i64) -> Ruling {
    let position = attempt!(axis(at, x.rank));
    let len = x.dims[position];
    if !judge.may_be_at_most(&Poly::ZERO, count) || !judge.may_be_at_most(count, &len) {
        refute!("cannot take {} elements from axis {} of length {}", *count, Poly::int(at), len);
    }
    Ok(x.with(position, *count))
}

/// Adds an axis with a position for each of `classes`.
pub const fn one_hot(judge: &mut Judge, x: &Shape, classes: &Poly, at: i64) -> Ruling {
    if !judge.may_be_at_most(&Poly::ZERO, classes) {
        refute!("the number of classes is {}", *classes);
    }
    stack(x, *classes, at)
}
