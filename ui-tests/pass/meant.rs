//! What the cases of `check/warnings.rs` and `check/transposes.rs` meant, and programs that only
//! look like them.
#![deny(warnings)]

use tilewright::prelude::*;

const HEADS: usize = 4;
const TOKENS: usize = 4;
const SIDE: usize = 6;

graph!(
    fn heads<B, T>(x: Tensor![f32, B, T, 64]) -> Tensor![f32, B, T, 64] {
        let split = x.reshape([B, T, 4, -1]).transpose(1, 2);
        let folded = split.reshape([B * 4, T, 16]).reshape([B, 4, T, 16]);
        folded.transpose(1, 2).reshape([B, T, 64]) + split.flatten(0).reshape([B, T, 64])
    }

    fn named_sizes(x: Tensor![f32, 2, HEADS, TOKENS, 16], image: Tensor![f32, SIDE, SIDE]) {
        let _ = x.transpose(1, 2).reshape([2, TOKENS, 64]);
        let _ = x.reshape([2 * HEADS, TOKENS, 4, 4]);
        let _ = image.reshape([SIDE, 2, 3]).reshape([3, 2, SIDE]).reshape([1, SIDE, SIDE, 1]);
    }

    fn regrouped<B, T, G, P>(
        x: Tensor![f32, B, 32, T, 6],
        grid: Tensor![f32, G, P, G * P],
        frames: Tensor![f32, 10, 64],
    ) {
        let _ = x.reshape([B, 8, -1]);
        let _ = x.reshape([B, 8, 4 * T, 6]);
        let _ = x.reshape([B * 32, T * 6]);
        let _ = grid.reshape([G * P, G, P]);
        let _ = frames.reshape([5, 128]);
        let _ = zeros::<f32>([B, 128, 32, 32]).reshape([B, 32, -1]);
        let _ = zeros::<f32>([B, 13, 13, 255]).reshape([B, -1, 85]);
        let _ = zeros::<f32>([4096, 4096]).reshape([-1, 128]);
        let _ = x.softmax(1).softmax(2);
    }

    fn one_token<B, T>(x: Tensor![f32, B, 4, T, 16]) -> Tensor![f32, B, T, 64] {
        assert!(T == 1);
        x.reshape([B, T, 64])
    }

    fn patches<B>(image: Tensor![f32, B, 3, 224, 224]) -> Tensor![f32, B, 196, 768] {
        image.reshape([B, 3, 14, 16, 14, 16]).permute([0, 2, 4, 1, 3, 5]).reshape([B, 196, 768])
    }

    #[allow(tilewright::tangled_reshape, unused_variables)]
    fn tangled<B>(image: Tensor![f32, B, 3, 224, 224]) -> Tensor![f32, B, 196, 768] {
        let unused = image;
        image.reshape([B, 196, 768])
    }

    fn column<N>(x: Tensor![f32, N]) -> Tensor![f32, N, 1] {
        x.expand_dims(-1)
    }

    fn pairs<B>(x: Tensor![f32, B, 4], y: Tensor![f32, B], p: nn::Linear<4, 1>) {
        let _ = nn::linear(x, p).squeeze(-1) - y;
        let _ = x / x.sum_keepdims(1);
        let _ = (y.expand_dims(1) * 2.0).exp() - y;
        let _ = y.expand_dims(0).transpose(0, 1) - y;
        let _ = y.reshape([B, 1]) < y;
        let _ = column(y) * y;
        let _ = x.sum_keepdims(1) + y.expand_dims(0);
        #[allow(tilewright::column_broadcast)]
        let _ = x.sum_keepdims(1) + y;
    }

    fn classify<B>(x: Tensor![f32, B, 10], gives_logits: bool) -> Tensor![f32, B, 10] {
        if gives_logits { x } else { x.softmax(-1) }
    }

    fn losses<B>(
        x: Tensor![f32, B, 10],
        labels: Tensor![i64, B],
        w: Tensor![f32, 10, 10],
    ) -> Tensor![f32] {
        let _ = x.softmax(-1).log().cross_entropy(labels);
        let _ = x.log_softmax(-1).cross_entropy(labels);
        let _ = x.softmax(-1).matmul(w).cross_entropy(labels);
        let _ = classify(x, true).cross_entropy(labels);
        #[allow(tilewright::softmax_twice)]
        x.softmax(-1).cross_entropy(labels)
    }

    fn attend<T, S>(q: Tensor![f32, T, 8], k: Tensor![f32, S, 8]) -> Tensor![f32, T, 8] {
        q.matmul(k.slice(s![..S]).transpose(0, 1)).softmax(-1).matmul(k)
    }

    fn short_axes(x: Tensor![f32, 1, 8], scores: Tensor![f32, 3]) {
        let _ = attend(x, x).softmax(-1);
        for t in 0..3 {
            let _ = scores.slice(s![..t + 1]).softmax(0);
        }
    }

    fn masks<B, T>(x: Tensor![f32, B, T, 8], keep: Tensor![bool, B, T]) {
        let (keep, scores) = (keep.expand_dims(1), x.matmul(x.transpose(1, 2)));
        let _ = x.attention(x, x, keep);
        let _ = x.attention(x, x, (1.0 - keep.cast::<f32>()) * -1e9);
        let _ = x.attention(x, x, keep.cast::<f32>().log());
        let _ = (scores + (keep.cast::<f32>() - 1.0) * 1e9).softmax(-1);
        let _ = scores.softmax(-1) * keep.cast::<f32>();
    }

    struct Block {
        linear: nn::Linear<4, 4>,
        #[allow(dead_code)]
        steps: Tensor![i64],
    }

    struct Outputs<B> {
        hidden: Tensor![f32, B, 4],
    }

    fn reads_what_it_needs<B>(x: Tensor![f32, B, 4], p: Block) -> Outputs<B> {
        Outputs { hidden: nn::linear(x, p.linear) }
    }

    fn asserted<A, B, H, K>(
        x: Tensor![f32, A],
        y: Tensor![f32, B],
        heads: Tensor![f32, H, K],
    ) -> Tensor![f32, B] {
        assert!(A == B && B == H * K);
        let _ = x.reshape([H, K]) + heads;
        x + y + heads.flatten(0)
    }

    fn asserted_one<A, T>(x: Tensor![f32, A], y: Tensor![f32, T]) -> Tensor![f32, T] {
        assert_eq!(A, 1);
        x + y
    }

    fn asserted_product<A, B, C, D>(x: Tensor![f32, A, B], y: Tensor![f32, C, D]) {
        assert!(A * B == C * D);
        let _ = x.flatten(0) + y.flatten(0);
    }

    fn first_turn_differs<B>(
        mut o: Tensor![f32, B, 4],
        a: Tensor![f32, 4, 8],
        b: Tensor![f32, 8, 8],
        n: usize,
    ) -> Tensor![f32, B, _] {
        for i in 0..n {
            if i == 0 { o = o.matmul(a) } else { o = o.matmul(b) }
        }
        o
    }

    fn a_later_turn_differs<B>(
        mut o: Tensor![f32, B, 4],
        a: Tensor![f32, 4, 8],
        b: Tensor![f32, 8, 8],
    ) -> Tensor![f32, B, 8] {
        for i in 0..3000 {
            if i == 2000 {
                o = o.matmul(a);
            } else if i > 2000 {
                o = o.matmul(b);
            }
        }
        o
    }
);

fn main() {
    let sizes = Bindings::new().bind("B", 2);
    first_turn_differs::graph(3).check(&sizes).unwrap();
    a_later_turn_differs::graph().check(&sizes).unwrap();
    asserted::graph().check(&sizes.bind("A", 2).bind("H", 1).bind("K", 2)).unwrap();
}
