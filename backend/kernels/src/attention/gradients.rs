//! The gradients of attention in `f32`. The weights are computed again, a block of queries at a time.

use super::Attention;
use super::fused::weigh;
use crate::buffer::{Scratch, typed_mut};
use crate::ops::Type;
use crate::product::{Matrix, small_product};
use crate::simd::slices::{each_vector, zip};
use crate::simd::{Lanes, with_lanes};
use crate::size::volume;
use crate::threads::Threads;
use crate::view::{View, check_output};

/// How many queries' weights exist at a time.
const BLOCK: usize = 48;

impl Attention<'_> {
    /// From `gradient`, that of the result, writes for each position of its leading axes the
    /// gradients of the queries, the keys and the values, one after another. So those of an operand
    /// that broadcasts are still to be summed. All operands are `f32`, and have elements.
    pub fn gradients(&self, gradient: &View, out: &mut [u8], threads: Threads) {
        let (batch, &[queries, width]) = gradient.shape().split_last_chunk().expect("it has rows");
        let &[keys, depth] = self.key.shape().last_chunk().expect("so have the keys");
        let heads = volume(batch.iter().copied());
        let len =
            volume([queries.saturating_add(keys), depth]).saturating_add(volume([keys, width]));
        check_output(out, Type::F32, volume([heads, len]));
        let scores = [batch, &[queries, keys]].concat();
        let mask = self.mask.map(|mask| mask.with_layout(mask.layout().broadcast(&scores)));
        let (attention, work) = (Attention { mask, ..*self }, volume([heads, len, queries]) / 4);
        threads.rows(typed_mut::<f32>(out), len, work, &|first, out| {
            for (head, out) in (first..).zip(out.chunks_mut(len)) {
                attention.gradients_of_head(gradient, batch, head, out);
            }
        });
    }

    fn gradients_of_head(&self, gradient: &View, batch: &[usize], head: usize, out: &mut [f32]) {
        let [query, key, value, gradient] =
            [&self.query, &self.key, &self.value, gradient].map(|x| Matrix::of(x, batch, head));
        let mask = self.mask.as_ref().map(|mask| Matrix::of(mask, batch, head));
        let ([queries, width], [keys, depth]) = (gradient.shape(), key.shape());
        let (of_queries, rest) = out.split_at_mut(queries * depth);
        rest.fill(0.0);
        let (of_keys, of_values) = rest.split_at_mut(keys * depth);

        // An odd number of cache lines in a row keeps the rows from competing for the same sets.
        let stride = 16 * (keys.div_ceil(16) | 1);
        let key_rows = packed(&key, depth);
        let [key_columns, value_columns] = [key, value].map(|x| packed(&x.transposed(), stride));
        let [mut weights, mut slopes] = [(); 2].map(|()| Scratch::new(volume([BLOCK, stride])));
        let (mut mask_row, scale) = (Scratch::new(keys), self.scale as f32);
        let seen = |row| if self.causal { self.seen_by(row) } else { keys };
        for first in (0..queries).step_by(BLOCK) {
            let rows = first..queries.min(first + BLOCK);
            let (count, keys) = (rows.len(), seen(rows.end - 1));
            let query = packed(&query.only_rows(rows.clone()), depth);
            let gradient = packed(&gradient.only_rows(rows.clone()), width);
            let query = Matrix::rows(&query, [count, depth], depth);
            let gradient = Matrix::rows(&gradient, [count, width], width);
            let key = Matrix::rows(&key_columns, [depth, keys], stride);
            let value = Matrix::rows(&value_columns, [width, keys], stride);
            small_product(&query, &key, 0..depth, false, &mut weights, stride);
            small_product(&gradient, &value, 0..width, false, &mut slopes, stride);

            let pairs = weights.chunks_mut(stride).zip(slopes.chunks_mut(stride));
            for (row, (weights, slopes)) in rows.zip(pairs) {
                let mask = mask.map(|mask| {
                    mask.pack(row..row + 1, 0..keys, &mut mask_row, keys);
                    &mask_row[..]
                });
                let seen = seen(row);
                with_lanes!(V => {
                    weigh::<V>(scale, mask, &mut weights[..seen]);
                    through_softmax::<V>(scale, &weights[..seen], &mut slopes[..seen]);
                });
                weights[seen..keys].fill(0.0);
                slopes[seen..keys].fill(0.0);
            }

            let [weights, slopes] =
                [&weights, &slopes].map(|it| Matrix::rows(it, [count, keys], stride));
            let key = Matrix::rows(&key_rows, [keys, depth], depth);
            small_product(&slopes, &key, 0..keys, false, &mut of_queries[first * depth..], depth);
            small_product(&slopes.transposed(), &query, 0..count, true, of_keys, depth);
            small_product(&weights.transposed(), &gradient, 0..count, true, of_values, width);
        }
    }
}

/// A copy whose rows start `stride` apart.
fn packed(x: &Matrix, stride: usize) -> Scratch<f32> {
    let [rows, columns] = x.shape();
    let mut copy = Scratch::new(volume([rows, stride]));
    x.pack(0..rows, 0..columns, &mut copy, stride);
    copy
}

/// Turns the gradient of one query's weights into that of its products with the keys.
#[inline(always)]
fn through_softmax<V: Lanes>(scale: f32, weights: &[f32], slopes: &mut [f32]) {
    let mut sums = V::splat(0.0);
    each_vector!(V, weights.len(), |start, len| {
        let part = start..start + len;
        sums = V::read(&weights[part.clone()]).mul_add(V::read(&slopes[part]), sums);
    });
    let (mean, scale) = (V::splat(sums.sum()), V::splat(scale));
    zip(
        None,
        weights,
        slopes,
        #[inline(always)]
        |slope: V, weight| (slope - mean) * weight * scale,
    );
}
