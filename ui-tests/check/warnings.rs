//! Mistakes whose shapes agree. They are warnings, which this file denies to see them.
#![deny(deprecated, dead_code)]

use tilewright::prelude::*;

graph!(
    fn patches<B>(image: Tensor![f32, B, 3, 224, 224]) -> Tensor![f32, B, 196, 768] {
        image.reshape([B, 196, 768])
    }

    fn channels_last<B, H, W>(x: Tensor![f32, B, 3, H, W]) -> Tensor![f32, B, H * W, 3] {
        x.reshape([B, H * W, 3])
    }

    fn heads_as_numbers(x: Tensor![f32, 2, 4, 8, 16]) -> Tensor![f32, 2, 8, 64] {
        x.reshape([2, 8, 64])
    }

    fn patches_of<B, S>(image: Tensor![f32, B, 3, S, S], side: usize) -> Tensor![f32, B, _, _] {
        image.reshape([B, -1, 3 * side * side])
    }

    fn patches_by_a_call<B>(image: Tensor![f32, B, 3, 224, 224]) -> Tensor![f32, B, 196, 768] {
        patches_of(image, 16)
    }

    fn one_output<B>(
        x: Tensor![f32, B, 4],
        y: Tensor![f32, B],
        p: nn::Linear<4, 1>,
    ) -> Tensor![f32] {
        (nn::linear(x, p) - y).square().mean(..)
    }

    fn kept_axis<B>(x: Tensor![f32, B, 4], labels: Tensor![i64, B]) -> Tensor![f32] {
        let share = x.sum(1) / x.sum_keepdims(1);
        let hits = x.argmax_keepdims(1) == labels;
        (share * hits.cast::<f32>()).sum(..)
    }

    fn picked<B>(q: Tensor![f32, B, 4], actions: Tensor![i64, B], target: Tensor![f32, B]) {
        let _ = q.gather_elements(actions.expand_dims(1), 1) - target;
        let _ = q.argmax_keepdims(1).eq(actions);
    }

    fn square_patches<B>(image: Tensor![f32, B, 1, 32, 32]) -> Tensor![f32, B, 16, 64] {
        image.reshape([B, 16, 64])
    }

    fn classify<B>(x: Tensor![f32, B, 10]) -> Tensor![f32, B, 10] {
        x.softmax(-1)
    }

    fn loss_of<B>(logits: Tensor![f32, B, 10], labels: Tensor![i64, B]) -> Tensor![f32] {
        logits.cross_entropy(labels)
    }

    fn losses<B>(x: Tensor![f32, B, 10], labels: Tensor![i64, B]) -> Tensor![f32] {
        let direct = x.softmax(-1).cross_entropy(labels);
        let from_a_callee = classify(x).cross_entropy(labels);
        let in_a_callee = loss_of(x.softmax(-1), labels);
        direct + from_a_callee + in_a_callee + x.sigmoid().cross_entropy(labels)
    }

    fn one_logit<B>(x: Tensor![f32, B, 1]) -> (Tensor![f32, B, 1], Tensor![i64, B]) {
        (x.softmax(-1), x.argmax(1))
    }

    fn masks<B, T>(x: Tensor![f32, B, T, 8], keep: Tensor![bool, B, T]) -> Tensor![f32, B, T, 8] {
        let padded = x.attention(x, x, keep.cast::<f32>().reshape([B, 1, T]));
        let causal = x.attention(x, x, ones::<f32>([T, T]).tril(0));
        let scores = x.matmul(x.transpose(1, 2)) + (1.0 - keep.expand_dims(1).cast::<f32>());
        padded + causal + scores.softmax(-1).matmul(x)
    }

    fn silenced_elsewhere<B>(x: Tensor![f32, B, 1]) -> Tensor![f32, B, 1] {
        #[allow(tilewright::axis_of_one)]
        let y = x.softmax(-1);
        y + x.log_softmax(-1)
    }

    struct Block {
        linear: nn::Linear<4, 4>,
        norm: nn::LayerNorm<4>,
    }

    fn forgets_the_norm<B>(x: Tensor![f32, B, 4], p: Block) -> Tensor![f32, B, 4] {
        nn::linear(x, p.linear)
    }
);

fn main() {}
