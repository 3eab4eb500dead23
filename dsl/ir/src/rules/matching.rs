//! Rules of operators whose operands must fit each other.

use super::{
    axes::{axis, insert, rank_at_least, split},
    fault::{Ruling, refute},
    judge::Judge,
    poly::Poly,
    shape::Shape,
};

/// Broadcasts two shapes as numpy does.
pub const fn broadcast(judge: &mut Judge, a: &Shape, b: &Shape) -> Ruling {
    match broadcast_or_clash(judge, a, b) {
        Ok(shape) => Ok(shape),
        Err((a, b)) => refute!("shapes do not broadcast ({} against {})", a, b),
    }
}

const fn broadcast_or_clash(
    judge: &mut Judge,
    a: &Shape,
    b: &Shape,
) -> Result<Shape, (Poly, Poly)> {
    let mut shape = if a.rank >= b.rank { *a } else { *b };
    each!(back in 1, if a.rank < b.rank { a.rank } else { b.rank } + 1 => {
        let (left, right) = (&a.dims[a.rank - back], &b.dims[b.rank - back]);
        shape.dims[shape.rank - back] = if left.equals(right) || right.is(1) {
            *left
        } else if left.is(1) || judge.facts.apply(left).is(1) {
            *right
        } else if !may_stretch(judge, left, right) && !may_stretch(judge, right, left) {
            return Err((*left, *right));
        } else if left.as_int().is_some() {
            *left
        } else if right.as_int().is_some() {
            *right
        } else {
            judge.likely(if left.is_unknown() { *right } else { *left })
        };
    });
    Ok(shape)
}

const fn may_stretch(judge: &mut Judge, from: &Poly, to: &Poly) -> bool {
    from.is(1) || judge.may_equal(from, to) || judge.may_equal(from, &Poly::ONE)
}

/// Whether `x` may broadcast to exactly `target`.
const fn may_broadcast_to(judge: &mut Judge, x: &Shape, target: &Shape) -> bool {
    if x.rank > target.rank {
        return false;
    }
    each!(i in 0, x.rank => {
        if !may_stretch(judge, &x.dims[i], &target.dims[target.rank - x.rank + i]) {
            return false;
        }
    });
    true
}

/// A shape that the user wrote out.
pub const fn sizes(judge: &mut Judge, shape: &Shape) -> Ruling {
    each!(i in 0, shape.rank => {
        if !judge.may_be_at_most(&Poly::ZERO, &shape.dims[i]) {
            refute!("the shape [] has the negative dimension {}", shape.dims[i]; shape);
        }
    });
    Ok(*shape)
}

/// Broadcasts `x` to `target`, which does not stretch.
pub const fn broadcast_to(judge: &mut Judge, x: &Shape, target: &Shape) -> Ruling {
    attempt!(sizes(judge, target));
    if !may_broadcast_to(judge, x, target) {
        refute!("cannot broadcast to []"; target);
    }
    Ok(*target)
}

/// Whether two shapes may be equal.
pub const fn may_match(judge: &mut Judge, a: &Shape, b: &Shape) -> bool {
    if a.rank != b.rank {
        return false;
    }
    each!(i in 0, a.rank => {
        if !judge.may_equal(&a.dims[i], &b.dims[i]) {
            return false;
        }
    });
    true
}

/// Two equal shapes.
pub const fn same_shape(judge: &mut Judge, a: &Shape, b: &Shape) -> Ruling {
    if !may_match(judge, a, b) {
        refute!("shapes differ");
    }
    Ok(*a)
}

/// numpy's matrix product. A vector is a row on the left and a column on the right.
pub const fn matmul(judge: &mut Judge, a: &Shape, b: &Shape) -> Ruling {
    // Most products are by a matrix, and a constant is slow to go the long way.
    if let (1.., 2, [inner, columns, ..]) = (a.rank, b.rank, &b.dims)
        && a.dims[a.rank - 1].equals(inner)
    {
        let mut shape = *a;
        shape.dims[a.rank - 1] = *columns;
        return Ok(shape);
    }
    attempt!(rank_at_least(a, 1));
    attempt!(rank_at_least(b, 1));
    let (a_batch, b_batch) = (a.rank.saturating_sub(2), b.rank.saturating_sub(2));
    if !judge.may_equal(&a.dims[a.rank - 1], &b.dims[b_batch]) {
        refute!("inner dimensions differ");
    }
    let mut shape = match broadcast_or_clash(judge, &a.leading(a_batch), &b.leading(b_batch)) {
        Ok(batch) => batch,
        Err((a, b)) => refute!("batch dimensions do not broadcast ({} against {})", a, b),
    };
    if a.rank > 1 {
        shape.dims[shape.rank] = a.dims[a_batch];
        shape.rank += 1;
    }
    if b.rank > 1 {
        shape.dims[shape.rank] = b.dims[b.rank - 1];
        shape.rank += 1;
    }
    Ok(shape)
}

/// Queries `[.., t, d]`, keys `[.., s, d]`, values `[.., s, v]`, and a mask over `[.., t, s]`.
pub const fn attention(
    judge: &mut Judge,
    [queries, keys, values]: [&Shape; 3],
    mask: Option<&Shape>,
) -> Ruling {
    attempt!(rank_at_least(queries, 2));
    attempt!(rank_at_least(keys, 2));
    attempt!(rank_at_least(values, 2));
    let (positions, width) = (keys.dims[keys.rank - 2], keys.dims[keys.rank - 1]);
    if !judge.may_equal(&queries.dims[queries.rank - 1], &width) {
        refute!("queries and keys differ in width");
    }
    if !judge.may_equal(&positions, &values.dims[values.rank - 2]) {
        refute!("keys and values differ in length");
    }
    let transposed = attempt!(insert(&keys.without(keys.rank - 2), keys.rank - 1, positions));
    let scores = attempt!(matmul(judge, queries, &transposed));
    if let Some(mask) = mask
        && !may_broadcast_to(judge, mask, &scores)
    {
        refute!("the mask does not broadcast to the scores, which are []"; &scores);
    }
    matmul(judge, &scores, values)
}

/// Cosines and sines that broadcast to one half of the last axis of `x`.
pub const fn rotary(judge: &mut Judge, [x, cos, sin]: [&Shape; 3]) -> Ruling {
    let half = attempt!(split(judge, x, &Poly::int(2), -1));
    if !may_broadcast_to(judge, cos, &half) || !may_broadcast_to(judge, sin, &half) {
        refute!("the cosines and sines must broadcast to one half, which is []"; &half);
    }
    Ok(*x)
}

/// Vectors with one value for each position along an axis of `x`, as norms take.
pub const fn vectors_along(judge: &mut Judge, x: &Shape, vectors: &[&Shape], at: i64) -> Ruling {
    let len = x.dims[attempt!(axis(at, x.rank))];
    each!(i in 0, vectors.len() => {
        if vectors[i].rank != 1 || !judge.may_equal(&vectors[i].dims[0], &len) {
            refute!("expected vectors of length {}, to match axis {}", len, Poly::int(at));
        }
    });
    Ok(*x)
}

/// The channels of `[n, c, ..]` in `groups` equal groups.
pub const fn channel_groups(judge: &mut Judge, x: &Shape, groups: &Poly) -> Ruling {
    attempt!(rank_at_least(x, 2));
    if !judge.may_be_at_most(&Poly::ONE, groups) || !judge.may_divide(&x.dims[1], groups) {
        refute!("{} channels do not divide into {} groups", x.dims[1], *groups);
    }
    Ok(*x)
}
