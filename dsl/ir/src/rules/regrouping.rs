//! Telling the reshapes that were meant from those that scramble the data. These are lints of
//! `graph!` and the typed builder, and no rules of the graph.

use super::{
    fault::{Ruling, refute},
    judge::Facts,
    poly::{MAX_SYMBOLS, Poly},
    shape::{MAX_RANK, Shape},
};

/// Refuses a reshape after which a symbol or a named constant has another stride, or stands on the
/// other side of a symbol. A transpose was meant.
pub const fn keeps_strides(facts: &Facts, x: &Shape, result: &Shape) -> Ruling<()> {
    if !may_move_a_name(x, result) {
        return Ok(());
    }
    let stated;
    let (x, result) = if facts.is_empty() {
        (x, result)
    } else {
        stated = (facts.shape(x), facts.shape(result));
        (&stated.0, &stated.1)
    };
    let Some((from, to)) = moved_axis(x, result) else { return symbols_in_order(x, result) };
    let len = x.dims[from];
    // A swap with any but a neighbour would reorder the axes between them too.
    each!(other in from.saturating_sub(1), x.rank => {
        if other <= from + 1 && is_mended((&swapped(x, from, other), other), (result, to)) {
            let (a, b) = in_order(from, other);
            refute!(
                "the axis of length {} moves past another in [], which scrambles the data; call \
                 `transpose({}, {})` first, or flatten first if you mean it",
                len, a, b; result
            );
        }
    });
    each!(other in to.saturating_sub(1), result.rank => {
        let meant = swapped(result, to, other);
        if other <= to + 1 && is_mended((x, from), (&meant, other)) {
            let (a, b) = in_order(to, other);
            refute!(
                "the axis of length {} moves past another, which scrambles the data; reshape to [] \
                 and call `transpose({}, {})`, or flatten first if you mean it",
                len, a, b; &meant
            );
        }
    });
    refute!(
        "the axis of length {} moves past others in [], which scrambles the data; use `permute` or \
         `rearrange`, or flatten first if you mean it",
        len; result
    )
}

const fn swapped(shape: &Shape, a: usize, b: usize) -> Shape {
    shape.with(a, shape.dims[b]).with(b, shape.dims[a])
}

const fn in_order(a: usize, b: usize) -> (Poly, Poly) {
    if a < b { (Poly::size(a), Poly::size(b)) } else { (Poly::size(b), Poly::size(a)) }
}

/// Whether these two axes are surely one, and the rest only merge and split.
const fn is_mended((x, from): (&Shape, usize), (result, to): (&Shape, usize)) -> bool {
    let (old, new) = (cuts(x), cuts(result));
    (old.before[from].equals(&new.before[to]) || old.after[from + 1].equals(&new.after[to + 1]))
        && moved_axis(x, result).is_none()
        && matches!(tangle(x, result), Tangle::None)
}

/// Whether both are one symbol, one expression of symbols, or one named constant above 1.
const fn is_same_axis(a: &Poly, b: &Poly) -> bool {
    match a.as_int() {
        Some(len) => len > 1 && a.shares_name(b),
        None => a.equals(b),
    }
}

/// A quick look, which clears most reshapes: multiplying polynomials is slow in a constant.
const fn may_move_a_name(x: &Shape, result: &Shape) -> bool {
    let mut common = 0;
    while common < x.rank && common < result.rank {
        let (a, b) = (&x.dims[common], &result.dims[common]);
        if !a.equals(b) || a.shares_name(a) && !a.shares_name(b) {
            break;
        }
        common += 1;
    }
    each!(i in common, x.rank => {
        if x.dims[i].is_more_than_a_number() {
            return true;
        }
    });
    false
}

/// The products of the dimensions before and after each cut between axes.
struct Cuts {
    before: [Poly; MAX_RANK + 1],
    after: [Poly; MAX_RANK + 1],
}

impl Cuts {
    /// Whether one of its `rank` axes has the length and stride of an `axis` of another shape.
    const fn has_axis(&self, rank: usize, other: &Self, axis: usize) -> bool {
        each!(i in 0, rank => {
            if self.after[i].equals(&other.after[axis]) && self.after[i + 1].equals(&other.after[axis + 1]) {
                return true;
            }
        });
        false
    }
}

const fn cuts(shape: &Shape) -> Cuts {
    let mut cuts = Cuts { before: [Poly::ONE; _], after: [Poly::ONE; _] };
    each!(i in 0, shape.rank => {
        let back = shape.rank - 1 - i;
        cuts.before[i + 1] = cuts.before[i].mul(&shape.dims[i]);
        cuts.after[back] = cuts.after[back + 1].mul(&shape.dims[back]);
    });
    cuts
}

const fn divides(divisor: &Poly, value: &Poly) -> bool {
    value.div(divisor).mul(divisor).equals(value)
}

/// Of two that are not the same. Two other symbols may be equal for the sizes that a caller picks.
const fn surely_differ(a: &Poly, b: &Poly) -> bool {
    a.as_int().is_some() && b.as_int().is_some()
        || a.ratio(b).is_some()
        || divides(a, b)
        || divides(b, a)
}

/// Where an axis is in both shapes, if it keeps its name and nowhere its stride.
const fn moved_axis(x: &Shape, result: &Shape) -> Option<(usize, usize)> {
    let mut is_shared = false;
    each!(i in 0, x.rank => {
        each!(j in 0, result.rank => { is_shared |= is_same_axis(&x.dims[i], &result.dims[j]); });
    });
    if !is_shared {
        return None;
    }
    let (old, new) = (cuts(x), cuts(result));
    if old.after[0].is(0) {
        return None;
    }
    each!(axis in 0, x.rank => {
        let (dim, mut moved, mut may_stay) = (&x.dims[axis], None, false);
        each!(i in 0, x.rank => {
            if is_same_axis(dim, &x.dims[i]) {
                each!(j in 0, result.rank => {
                    if is_same_axis(dim, &result.dims[j]) {
                        let (a, b, c, d) = (&old.before[i], &new.before[j], &old.after[i + 1], &new.after[j + 1]);
                        may_stay |= a.equals(b) || c.equals(d) || !surely_differ(a, b) && !surely_differ(c, d);
                        moved = Some((i, j));
                    }
                });
            }
        });
        // `[G, P, G * P]` to `[G * P, G, P]` only merges and splits, so its two `G`s are two axes.
        if let (Some((i, j)), false) = (moved, may_stay)
            && (old.after[0].is_unknown()
                || mixing(x, result).is_some()
                || new.has_axis(result.rank, &old, i)
                || old.has_axis(x.rank, &new, j))
        {
            return moved;
        }
    });
    None
}

/// `shape` without its axes of length 1.
const fn squeezed(shape: &Shape) -> Shape {
    let mut rest = Shape::SCALAR;
    each!(i in 0, shape.rank => {
        if !shape.dims[i].is(1) {
            rest.dims[rest.rank] = shape.dims[i];
            rest.rank += 1;
        }
    });
    rest
}

/// The first run of several axes that becomes several others, so that it is neither merged nor split.
const fn mixing(x: &Shape, result: &Shape) -> Option<(Shape, Shape)> {
    let (x, result) = (squeezed(x), squeezed(result));
    let (old, new) = (cuts(&x), cuts(&result));
    let (mut first, mut first_new) = (0, 0);
    each!(i in 1, x.rank + 1 => {
        each!(j in first_new + 1, result.rank + 1 => {
            if old.before[i].equals(&new.before[j]) || i == x.rank && j == result.rank {
                if i - first > 1 && j - first_new > 1 {
                    return Some((part(&x, first, i), part(&result, first_new, j)));
                }
                (first, first_new) = (i, j);
            }
        });
    });
    None
}

const fn part(shape: &Shape, first: usize, end: usize) -> Shape {
    let mut part = Shape::SCALAR.leading(end - first);
    each!(i in first, end => { part.dims[i - first] = shape.dims[i]; });
    part
}

/// Whether a reshape does more than merge and split neighbouring axes.
#[derive(Clone, Copy, Debug)]
pub enum Tangle {
    /// It does not.
    None,
    /// It cuts up a square, which is meant if it was written with a -1.
    UnlessInferred,
    /// It does.
    Sure,
}

/// How the reshape of `x` to `result` mixes its axes.
pub const fn tangle(x: &Shape, result: &Shape) -> Tangle {
    let mut common = 0;
    while common < x.rank && common < result.rank && x.dims[common].equals(&result.dims[common]) {
        common += 1;
    }
    if x.rank < common + 2 || result.rank < common + 2 {
        return Tangle::None;
    }
    let (x, result) = (part(x, common, x.rank), part(result, common, result.rank));
    let count = x.product_from(0);
    if count.is(0) || !count.equals(&result.product_from(0)) {
        return Tangle::None;
    }
    let Some((old, new)) = mixing(&x, &result) else { return Tangle::None };
    let (old_cuts, new_cuts) = (cuts(&old), cuts(&new));
    each!(i in 0, old.rank => {
        let mut alike = 0;
        each!(j in 0, old.rank => { alike += old.dims[i].equals(&old.dims[j]) as usize; });
        each!(j in 0, new.rank => {
            let (a, b) = (&old_cuts.before[i], &new_cuts.before[j]);
            // A side of a square is no axis that has moved, but a coincidence.
            if alike == 1 && old.dims[i].equals(&new.dims[j]) || !divides(a, b) && !divides(b, a) {
                return Tangle::Sure;
            }
        });
    });
    // What is left splits an axis and merges a part with its neighbours. That is common at either
    // end, as for the groups of a norm, and with symbols, which show where each part goes.
    let splits_an_end = new.rank == 2
        && (divides(&new.dims[0], &old.dims[0]) || divides(&new.dims[1], &old.dims[old.rank - 1]));
    match old_cuts.after[0].as_int() {
        Some(_) if !splits_an_end => Tangle::Sure,
        Some(_) if old.rank == 2 && old.dims[0].equals(&old.dims[1]) => Tangle::UnlessInferred,
        _ => Tangle::None,
    }
}

const fn symbols_in_order(x: &Shape, result: &Shape) -> Ruling<()> {
    let (before, after) = (spans(x), spans(result));
    each!(a in 0, before.count => {
        each!(b in 0, before.count => {
            let (a, b) = (before.symbols[a], before.symbols[b]);
            if before.precedes(a, b) && after.precedes(b, a) {
                refute!(
                    "the shape [] puts {} before {}, which scrambles the data; use `transpose` or \
                     `permute` to reorder axes",
                    Poly::symbol(b), Poly::symbol(a); result
                );
            }
        });
    });
    Ok(())
}

/// The axes on which each symbol appears.
struct Spans {
    symbols: [usize; MAX_SYMBOLS],
    count: usize,
    /// For each symbol, one bit for each axis.
    axes: [u32; MAX_SYMBOLS],
}

impl Spans {
    /// Whether both appear, and `a` only to the left of `b`.
    const fn precedes(&self, a: usize, b: usize) -> bool {
        let (a, b) = (self.axes[a], self.axes[b]);
        a != 0 && b != 0 && a.ilog2() < b.trailing_zeros()
    }
}

const fn spans(shape: &Shape) -> Spans {
    let mut spans = Spans { symbols: [0; _], count: 0, axes: [0; _] };
    each!(i in 0, shape.rank => {
        let mut set = shape.dims[i].symbol_set();
        while set != 0 {
            let symbol = set.trailing_zeros() as usize;
            if spans.axes[symbol] == 0 {
                spans.symbols[spans.count] = symbol;
                spans.count += 1;
            }
            spans.axes[symbol] |= 1 << i;
            set &= set - 1;
        }
    });
    spans
}
