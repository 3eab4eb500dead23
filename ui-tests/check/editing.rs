//! Cutting up, repeating, shifting and overwriting, and attention with groups of heads.

use tilewright::prelude::*;

graph!(
    fn sizes_fall_short<B>(x: Tensor![f32, B, 96]) {
        let _ = x.split_with_sizes([64, 16], -1);
    }

    fn inferred_size<B>(x: Tensor![f32, B, 96]) {
        let _ = x.split_with_sizes([64, -1], -1);
    }

    fn parts_swapped<B>(x: Tensor![f32, B, 96]) -> Tensor![f32, B, 64] {
        let [_, queries] = x.split_with_sizes([64, 32], -1);
        queries
    }

    fn axis_before_repeats<B>(x: Tensor![f32, B, 2, 8]) {
        let _ = x.repeat_interleave(-2, 1);
    }

    fn shifts_without_axes<B>(x: Tensor![f32, B, 8, 8]) {
        let _ = x.roll([3, 3], 1);
    }

    fn mask_of_the_batch<B, T>(scores: Tensor![f32, B, 4, T, T], padding: Tensor![bool, B, T]) {
        let _ = scores.masked_fill(padding, f32::NEG_INFINITY);
    }

    fn larger_fill<B>(x: Tensor![f32, 8], mask: Tensor![bool, 8], fill: Tensor![f32, B, 8]) {
        let _ = x.masked_fill(mask, fill);
    }

    fn fill_does_not_fit(x: Tensor![f16, 8], mask: Tensor![bool, 8]) {
        let _ = x.masked_fill(mask, -1e9);
    }

    fn value_for_every_column<T>(table: Tensor![f32, T, 8], sines: Tensor![f32, T, 8]) {
        let _ = table.slice_assign(s![.., ..;2], sines);
    }

    fn slice_past_the_end<T>(table: Tensor![f32, T, 8]) {
        let _ = table.slice_assign(s![.., 8], 0.0);
    }

    fn heads_do_not_divide<T>(q: Tensor![f32, 8, T, 16], k: Tensor![f32, 3, T, 16]) {
        let _ = q.grouped_attention(k, k, None);
    }

    fn only_keys_repeated<T>(q: Tensor![f32, 8, T, 16], v: Tensor![f32, 2, T, 16]) {
        let _ = q.grouped_attention(v.repeat_interleave(4, 0), v, None);
    }

    fn heads_after_positions<B, T>(q: Tensor![f32, B, T, 8, 16], k: Tensor![f32, B, T, 2, 16]) {
        let _ = q.causal_attention(k, k, None);
    }
);

fn main() {}
