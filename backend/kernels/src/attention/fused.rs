//! Attention in `f32`, a block of queries at a time.
//!
//! Neighbouring heads that share their keys and values form a group, which reads them once. The
//! rows of a group are the queries of one head after another.

use super::Attention;
use crate::buffer::Scratch;
use crate::normalize_rows::softmax_row;
use crate::product::{Matrix, small_product};
use crate::simd::slices::{each_vector, map, zip};
use crate::simd::{Lanes, prefetch, unrolled, with_lanes};
use crate::size::volume;
use crate::threads::{Shared, Threads};
use std::ops::Range;

/// How many rows' scores exist at a time.
const BLOCK: usize = 24;
/// Up to so many rows, as when decoding, a copy of the keys and values costs more than it saves.
const FEW_ROWS: usize = 8;
/// The block of so few rows, which leaves work for more threads.
const SMALL_BLOCK: usize = 4;
/// How many keys ahead of their use they are prefetched. A cache's rows lie too far apart for the
/// processor to do that.
const AHEAD: usize = 32;
/// So many values are prefetched beside the keys. More would be evicted before their use.
const CACHED_VALUES: usize = 2048;

pub(super) struct Fused<'a> {
    /// Its mask has the shape of the scores.
    attention: Attention<'a>,
    batch: &'a [usize],
    queries: usize,
    width: usize,
    /// The heads of a group.
    heads: usize,
    /// Whether the keys and values are read where they lie.
    is_in_place: bool,
}

impl<'a> Fused<'a> {
    /// For a result of this shape, which has elements.
    pub fn new(attention: Attention<'a>, shape: &'a [usize]) -> Self {
        let (batch, &[queries, width]) = shape.split_last_chunk().expect("queries and width");
        let is_shared = [attention.key, attention.value].iter().all(|x| {
            x.layout().axes().rev().nth(2).is_none_or(|(len, stride)| len == 1 || stride == 0)
        });
        let heads = batch.last().copied().filter(|_| is_shared).unwrap_or(1);
        let is_in_place =
            heads * queries <= FEW_ROWS && Matrix::of(&attention.key, batch, 0).has_dense_rows();
        Self { attention, batch, queries, width, heads, is_in_place }
    }

    pub fn run(&self, out: &mut [f32], threads: Threads) {
        let (rows, block) = (self.heads * self.queries, self.block());
        let (groups, blocks) = (out.len() / (rows * self.width), rows.div_ceil(block));
        let keys = Matrix::of(&self.attention.key, self.batch, 0).shape()[0];
        // A row that is alone with its keys waits for memory.
        let work = out.len().saturating_mul(keys) / if self.is_in_place { 2 } else { 4 };
        let out = Shared(out.as_mut_ptr());
        threads.ranges(groups * blocks, work, &|mut tasks| {
            while !tasks.is_empty() {
                let (group, first) = (tasks.start / blocks, tasks.start % blocks);
                let count = tasks.len().min(blocks - first);
                let own = first * block..rows.min((first + count) * block);
                // SAFETY: these are rows of `out`, and no other task has them.
                let out = unsafe {
                    let start = out.get().add((group * rows + own.start) * self.width);
                    std::slice::from_raw_parts_mut(start, own.len() * self.width)
                };
                self.group(group * self.heads, own, out);
                tasks.start += count;
            }
        });
    }

    fn block(&self) -> usize {
        if self.is_in_place { SMALL_BLOCK } else { BLOCK }
    }

    /// Some rows of the group that starts at this head.
    fn group(&self, head: usize, rows: Range<usize>, out: &mut [f32]) {
        let (Attention { query, key, value, mask, scale, causal }, width) =
            (&self.attention, self.width);
        let [mut key, mut value] = [key, value].map(|x| Matrix::of(x, self.batch, head));
        let [keys, depth] = key.shape();
        let seen = |row| if *causal { self.attention.seen_by(row % self.queries) } else { keys };
        let most_seen = |rows: Range<usize>| rows.map(seen).max().unwrap_or(0);
        let keys = most_seen(rows.clone());
        // An odd number of cache lines in a row keeps the rows from competing for the same sets.
        let stride = 16 * (keys.div_ceil(16) | 1);
        let (mut key_columns, mut value_rows);
        if !self.is_in_place {
            key_columns = Scratch::new(volume([depth, stride]));
            key.transposed().pack(0..depth, 0..keys, &mut key_columns, stride);
            key = Matrix::rows(&key_columns, [depth, keys], stride).transposed();
            value_rows = Scratch::new(volume([keys, width]));
            value.pack(0..keys, 0..width, &mut value_rows, width);
            value = Matrix::rows(&value_rows, [keys, width], width);
        }

        let block = self.block();
        let [mut queries, mut scores, mut mask_row] =
            [block * depth, block * stride, keys].map(Scratch::<f32>::new);
        let of_head = |x, row: usize| Matrix::of(x, self.batch, head + row / self.queries);
        for (first, out) in rows.clone().step_by(block).zip(out.chunks_mut(block * width)) {
            let rows = first..rows.end.min(first + block);
            let (count, keys) = (rows.len(), most_seen(rows.clone()));
            let mut row = first;
            while row < rows.end {
                let start = row % self.queries;
                let own = start..self.queries.min(start + rows.end - row);
                let to = &mut queries[(row - first) * depth..];
                of_head(query, row).pack(own.clone(), 0..depth, to, depth);
                row += own.len();
            }
            let (queries, key) = (&queries[..count * depth], key.only_rows(0..keys));
            if self.is_in_place {
                with_lanes!(V => for first in (0..keys).step_by(V::LANES) {
                    let some = first..keys.min(first + V::LANES);
                    prefetch_rows(&key, some.start + AHEAD..keys.min(some.end + AHEAD));
                    prefetch_rows(&value, some.start..some.end.min(CACHED_VALUES));
                    dots::<V>(queries, count, &key.only_rows(some), &mut scores[first..], stride);
                });
            } else {
                let queries = Matrix::rows(queries, [count, depth], depth);
                small_product(&queries, &key.transposed(), 0..depth, false, &mut scores, stride);
            }
            for (row, scores) in rows.zip(scores.chunks_mut(stride)) {
                let (scores, hidden) = scores[..keys].split_at_mut(seen(row));
                let mask = mask.as_ref().map(|mask| {
                    let (mask, at) = (of_head(mask, row), row % self.queries);
                    if row == first || at == 0 || mask.strides()[0] != 0 {
                        mask.pack(at..at + 1, 0..keys, &mut mask_row, keys);
                    }
                    &mask_row[..]
                });
                with_lanes!(V => weigh::<V>(*scale as f32, mask, scores));
                hidden.fill(0.0);
            }
            let weights = Matrix::rows(&scores, [count, keys], stride);
            small_product(&weights, &value.only_rows(0..keys), 0..keys, false, out, width);
        }
    }
}

#[inline(always)]
fn prefetch_rows(x: &Matrix, rows: Range<usize>) {
    for row in rows {
        (0..x.shape()[1]).step_by(16).for_each(|column| prefetch(x.at(row, column)));
    }
}

/// The products of `count` dense queries with up to a vector's worth of keys, in rows that start
/// `stride` apart.
#[inline(always)]
fn dots<V: Lanes>(queries: &[f32], count: usize, keys: &Matrix, out: &mut [f32], stride: usize) {
    let ([len, depth], lanes) = (keys.shape(), V::LANES);
    assert!(keys.has_dense_rows() && len > 0, "the keys cannot be read in place");
    for row in 0..count {
        let query = &queries[row * depth..][..depth];
        let mut sums = [V::splat(0.0); 16];
        each_vector!(V, depth, |at, part| {
            let query = V::read(&query[at..at + part]);
            unrolled!(lane < lanes => {
                // SAFETY: this is part of a dense row.
                let key = unsafe { V::load_first(keys.at(lane.min(len - 1), at), part) };
                sums[lane] = query.mul_add(key, sums[lane]);
            });
        });
        totals(sums).write(&mut out[row * stride..][..len]);
    }
}

/// The sum of the lanes of each of the first `LANES` vectors.
#[inline(always)]
fn totals<V: Lanes>(mut sums: [V; 16]) -> V {
    let mut half = V::LANES / 2;
    while half > 0 {
        unrolled!(at < half => {
            let (low, high) = sums[at].zip(sums[at + half]);
            sums[at] = low + high;
        });
        half /= 2;
    }
    sums[0]
}

/// Turns one query's scores into weights.
#[inline(always)]
pub(super) fn weigh<V: Lanes>(scale: f32, mask: Option<&[f32]>, scores: &mut [f32]) {
    let scale = V::splat(scale);
    match mask {
        Some(mask) => zip(
            None,
            mask,
            scores,
            #[inline(always)]
            |score: V, mask| score * scale + mask,
        ),
        None => map(
            None,
            scores,
            #[inline(always)]
            |score: V| score * scale,
        ),
    }
    softmax_row::<V>(None, scores);
}
