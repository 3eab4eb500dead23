//! The mistakes of `check/editing.rs`, mended.
#![deny(warnings)]

use tilewright::prelude::*;

const WIDTHS: [usize; 3] = [64, 16, 16];

graph!(
    fn parts<B, T>(x: Tensor![f32, B, T, 96]) -> Tensor![f32, B, T - 1, 64] {
        let [_, rest] = x.split_with_sizes([1, T - 1], 1);
        let [queries, keys, values] = rest.split_with_sizes(WIDTHS, -1);
        queries + (keys * values).repeat_interleave(4, -1)
    }

    fn shifted<B, T>(x: Tensor![f32, B, T, 8]) -> Tensor![f32, B, T, 8] {
        x.roll([3, -3], [1, 2]).roll(-1, [1, 2]).roll(T / 2, 1)
    }

    fn masked<B, T>(scores: Tensor![f16, B, 4, T, T], padding: Tensor![bool, B, T]) -> Tensor![f16, B, 4, T, T] {
        scores.masked_fill(padding.reshape([B, 1, 1, T]), f32::NEG_INFINITY)
    }

    fn sinusoids<B, T>(x: Tensor![f32, B, T, 8]) -> Tensor![f32, B, T, 8] {
        let rates = (arange(4).cast::<f32>() / -4.0).rpow(10000.0);
        let angles = arange(T).cast::<f32>().expand_dims(1) * rates;
        let table = zeros::<f32>([T, 8]).slice_assign(s![.., ..;2], angles.sin());
        x.slice_assign(s![.., .., -1], 0.0) + table.slice_assign(s![.., 1..;2], angles.cos())
    }

    fn heads<B, T>(q: Tensor![f32, B, 8, T, 16], k: Tensor![f32, B, 2, T + 5, 16]) -> Tensor![f32, B, 8, T, 16] {
        q.grouped_attention(k, k, None) + q.causal_attention(k, k, None)
    }
);

fn main() {
    for graph in [parts::graph(), shifted::graph(), masked::graph(), sinusoids::graph(), heads::graph()] {
        graph.check(&Bindings::new().bind("B", 2).bind("T", 3)).unwrap();
    }
}
