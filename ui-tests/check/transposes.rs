//! Reshapes where a transpose was meant.

use tilewright::prelude::*;

const HEADS: usize = 4;
const TOKENS: usize = 4;

graph!(
    fn merged_heads<B, T>(x: Tensor![f32, B, 4, T, 16]) -> Tensor![f32, B, T, 64] {
        x.reshape([B, T, 64])
    }

    fn split_heads<B, T>(x: Tensor![f32, B, T, 64]) -> Tensor![f32, B, 4, T, 16] {
        x.reshape([B, 4, T, -1])
    }

    fn channels<B, T>(x: Tensor![f32, B, 64, T]) -> Tensor![f32, B, T, 64] {
        x.reshape([B, T, 64])
    }

    fn time_first<T>(x: Tensor![f32, 8, T, 64]) -> Tensor![f32, T, 8, 64] {
        x.reshape([T, 8, 64])
    }

    fn named_sizes(x: Tensor![f32, 2, HEADS, TOKENS, 16]) -> Tensor![f32, 2, TOKENS, 64] {
        x.reshape([2, TOKENS, 64])
    }

    fn any_heads<B, T, D>(x: Tensor![f32, B, T, D], heads: usize) {
        let _ = x.reshape([B, heads, T, D / heads]);
    }

    fn rotated<B, C, H, W>(x: Tensor![f32, B, C, H, W]) -> Tensor![f32, B, H, W, C] {
        x.reshape([B, H, W, C])
    }

    fn multiples<B, T>(x: Tensor![f32, B, T]) -> Tensor![f32, 2 * T, B] {
        concat([x, x], 0).reshape([2 * T, B])
    }

    fn patch_grid<B, Y, X>(x: Tensor![f32, B, HEADS, Y, X]) {
        let _ = x.reshape([B, Y * X, HEADS]);
    }

    fn any_width<B, T, D>(x: Tensor![f32, B, T, D]) {
        let _ = x.reshape([B, 4, T, D / 4]);
    }

    fn under_another_name<B, T, S>(x: Tensor![f32, B, 4, T, 16], _keys: Tensor![f32, S]) {
        assert!(T == S);
        let _ = x.reshape([B, S, 64]);
    }

    fn asserted_of_others<A, B, C>(x: Tensor![f32, A], y: Tensor![f32, B], z: Tensor![f32, C]) {
        assert!(A == B);
        let _ = x + y + z;
    }

    fn asserted_in_a_branch<A, B>(x: Tensor![f32, A], y: Tensor![f32, B], is_paired: bool) {
        if is_paired {
            assert_eq!(A, B);
        }
        let _ = x + y;
    }

    fn wrong_in_later_turns<B>(
        mut o: Tensor![f32, B, 4],
        a: Tensor![f32, 4, 4],
        b: Tensor![f32, 8, 8],
        n: usize,
    ) {
        for i in 0..n {
            if i == 0 { o = o.matmul(a) } else { o = o.matmul(b) }
        }
        let _ = o;
    }

    fn wrong_in_the_last_of_many_turns(x: Tensor![f32, 5000]) {
        for i in 0..5000 {
            let _ = x.slice(s![i + 1]);
        }
    }
);

fn main() {}
