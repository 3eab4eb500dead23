//! Sizes that cannot wrap.
//!
//! A view that repeats or is empty can have any shape, and a window any padding, so a product of
//! their lengths may overflow, and in a release build would wrap to a size that passes a check.
//! These stop at `usize::MAX` instead, which no slice holds and no allocation gets. Every size that
//! is compared with a slice, or allocated, for the sake of `unsafe` code is computed here.

/// The product of the lengths.
#[inline(always)]
pub(crate) fn volume(lengths: impl IntoIterator<Item = usize>) -> usize {
    lengths.into_iter().fold(1, usize::saturating_mul)
}

/// The elements from the first of `rows` rows of `len`, which start `stride` apart, to the last.
#[inline(always)]
pub(crate) fn span(rows: usize, stride: usize, len: usize) -> usize {
    if rows == 0 || len == 0 { 0 } else { (rows - 1).saturating_mul(stride).saturating_add(len) }
}

/// The least multiple of `unit` that holds `len`.
#[inline(always)]
pub(crate) fn round_up(len: usize, unit: usize) -> usize {
    len.div_ceil(unit).saturating_mul(unit)
}

/// Part number `index` of `0..len`, cut into `parts` of about one length.
#[inline]
pub(crate) fn part(index: usize, parts: usize, len: usize) -> std::ops::Range<usize> {
    let edge = |index: usize| (index as u128 * len as u128 / parts as u128) as usize;
    edge(index)..edge(index + 1)
}
