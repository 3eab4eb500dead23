//! Small steps that several operators share.

use super::refusal::{Outcome, ensure};
use tilewright_ir::{DType, Dim, Value, primitive::Padding, rules::Cut};

pub(super) const ZERO: Dim = Dim::fixed(0);
pub(super) const ONE: Dim = Dim::fixed(1);

/// The dimensions of a tensor that must have `N` axes.
pub(super) fn shape<'g, const N: usize>(x: Value<'g>) -> Outcome<[Dim<'g>; N]> {
    ensure!(x.rank() == N, "{} has {} axes, not {N}", x.describe(), x.rank());
    Ok(std::array::from_fn(|axis| x.dim(axis as i64)))
}

/// The positions of some axes, which must be distinct.
pub(super) fn positions(axes: &[i64], rank: usize) -> Outcome<Vec<usize>> {
    tilewright_ir::rules::axis_set(axes, rank)?;
    Ok(axes.iter().map(|&axis| axis.rem_euclid(rank as i64) as usize).collect())
}

/// The axes from `first` on.
pub(super) fn axes_from(x: Value, first: usize) -> Vec<i64> {
    (first as i64..x.rank() as i64).collect()
}

/// `x * factor`. Integers scale by a fraction as floats do, and then truncate.
pub(super) fn scaled(x: Value, factor: f64) -> Value {
    if factor == 1.0 {
        return x;
    }
    let wide = if x.dtype().is_float() || factor.fract() == 0.0 { x } else { x.cast(DType::F64) };
    (wide * wide.scalar_like(factor)).cast(x.dtype())
}

/// A tensor of this shape and of the type of `like`, with one value throughout.
pub(super) fn filled<'g>(like: Value<'g>, value: f64, shape: &[Dim<'g>]) -> Value<'g> {
    like.scalar_like(value).broadcast_to(shape)
}

/// `result`, which must have kept the shape of `x`: what was combined with `x` broadcasts to it,
/// and never the other way.
pub(super) fn shaped_as<'g>(result: Value<'g>, x: Value<'g>) -> Value<'g> {
    result.expect("broadcast", "the operands must broadcast to", result.dtype(), &x.dims())
}

/// A vector, shaped to broadcast along one axis of a tensor of this rank.
pub(super) fn along(vector: Value, axis: usize, rank: usize) -> Value {
    let mut shape = vec![ONE; rank.saturating_sub(axis).max(1)];
    shape[0] = vector.dims().into_iter().fold(ONE, |count, dim| count * dim);
    vector.reshape(&shape)
}

/// The positions `start..start + len` of an axis.
pub(super) fn narrow<'g>(x: Value<'g>, axis: i64, start: Dim<'g>, len: Dim<'g>) -> Value<'g> {
    x.slice_axis(axis, Cut::range(start, start + len))
}

/// One position of an axis, which goes.
pub(super) fn pick(x: Value, axis: i64, position: i64) -> Value {
    x.slice_axis(axis, Cut::Index(position.into()))
}

/// Pads the last axes, one for each pair of lengths before and after.
pub(super) fn pad_last<'g>(
    x: Value<'g>,
    pairs: &[(Dim<'g>, Dim<'g>)],
    fill: Value<'g>,
) -> Value<'g> {
    let leading = std::iter::repeat_n(&(ZERO, ZERO), x.rank().saturating_sub(pairs.len()));
    let each =
        leading.chain(pairs).map(|&(before, after)| Padding { before, after, between: ZERO });
    x.pad(&each.collect::<Vec<_>>(), fill)
}

/// Pads one axis.
pub(super) fn pad_axis<'g>(
    x: Value<'g>,
    axis: usize,
    pair: (Dim<'g>, Dim<'g>),
    fill: Value<'g>,
) -> Value<'g> {
    let mut pairs = vec![(ZERO, ZERO); x.rank().saturating_sub(axis).max(1)];
    pairs[0] = pair;
    pad_last(x, &pairs, fill)
}

/// `a / b`, rounded up.
pub(super) fn div_ceil<'g>(a: Dim<'g>, b: impl Into<Dim<'g>>) -> Dim<'g> {
    ZERO - (ZERO - a) / b
}

/// 1 if `dim` is `number`, and otherwise 0.
pub(super) fn indicator(dim: Dim, number: i64) -> Dim {
    let distance = dim.max(number - 1).min(number + 1) - number;
    ONE - distance * distance
}

/// A dimension as an `i64` tensor.
pub(super) fn size<'g>(beside: Value<'g>, dim: Dim<'g>) -> Value<'g> {
    beside.builder().size(dim, DType::I64)
}
