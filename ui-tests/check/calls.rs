//! Calls, and what is checked once the numbers are known.

use tilewright::prelude::*;
use tilewright_ui_tests::{Mlp, widen};

/// Not the constant of that name in the other crate.
pub const EXPANSION: usize = 2;

graph!(
    fn first_nine<T>(x: Tensor![f32, T]) -> Tensor![f32, 9] {
        x.slice(s![..9])
    }

    fn short<T>(x: Tensor![f32, T]) -> Tensor![f32, T] {
        assert!(T <= 8, "there are 8 positions");
        x
    }

    fn through<T>(x: Tensor![f32, T]) -> Tensor![f32, 9] {
        first_nine(x.relu())
    }

    fn stacked<const N: usize>(
        x: Tensor![f32, 2, 4],
        layers: [nn::Linear<4, 4>; N],
    ) -> Tensor![f32, 2, 4] {
        nn::linear(x, layers[2])
    }

    fn deferred_slice(row: Tensor![f32, 8]) {
        let _ = through(row);
    }

    fn deferred_assert(row: Tensor![f32, 9]) {
        let _ = short(row);
    }

    fn false_assert<T>(_x: Tensor![f32, T]) {
        assert!(T < 0 || 2 == 3);
    }

    fn wrong_rank(x: Tensor![f32, 3, 4]) {
        let _ = short(x);
    }

    fn no_axis_for_the_width(x: Tensor![f32], p: nn::Linear<4, 2>) {
        let _ = nn::linear(x, p);
    }

    fn heads_of_a_library_layer<B, T>(x: Tensor![f32, B, T, 100]) {
        let _ = nn::causal_attention(x, x, x, 12);
    }

    fn too_few_layers(x: Tensor![f32, 2, 4], layers: [nn::Linear<4, 4>; 2]) {
        let _ = stacked(x, layers);
    }

    fn layers_of_another_width(x: Tensor![f32, 2, 4], layers: [nn::Linear<4, 5>; 3]) {
        let _ = stacked(x, layers);
    }

    fn index_past_a_generic_depth<const N: usize>(layers: [nn::Linear<4, 4>; N]) {
        for i in 0..N {
            let _ = layers[i + 1];
        }
    }

    fn second_turn(mut x: Tensor![f32, 2, 4], layers: [nn::Linear<4, 3>; 2]) {
        for p in layers {
            x = nn::linear(x, p);
        }
    }

    fn last_turn_of_a_growing_loop(xs: Tensor![f32, steps, 4], steps: usize) {
        let mut all = zeros([0]);
        for t in 0..steps {
            all = concat([all, xs.slice(s![t + 1])], 0);
        }
    }

    fn after_a_short_circuit(x: Tensor![f32, 3, 4]) {
        if false && x.matmul(x).dim(0) == 3 || true {
            let _ = x.squeeze(0);
        }
    }

    fn branch_that_the_caller_picks(x: Tensor![f32, 3, 4], flag: bool) {
        if flag {
            let _ = x.matmul(x);
        }
    }

    fn annotated_let(x: Tensor![f32, 3, 4]) {
        let _y: Tensor![f32, 4, 3] = x.relu();
    }

    fn struct_literal(x: Tensor![f32, 3, 4], b: Tensor![f32, 4]) {
        let _ = nn::Linear { weight: x, bias: b }.weight;
    }

    fn constant_of_the_callee(x: Tensor![f32, 2, 3], p: Mlp<3>, y: Tensor![f32, 2, 6]) {
        let _ = widen(x, p) + y;
    }

    fn too_many_dimensions(p: nn::LayerNorm<4, 4>) {
        let _ = p.bias;
    }
);

fn main() {}
