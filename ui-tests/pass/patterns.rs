//! The mistakes of `check/patterns.rs`, mended, and what only looks like them.
#![deny(warnings)]

use tilewright::{nn::einsum, prelude::*};

const HEADS: usize = 4;
const MERGE: &str = "b h t d -> b t (h d)";

graph!(
    fn swapped<B, T>(x: Tensor![f32, B, T, 8]) -> Tensor![f32, T, 8, B] {
        x.rearrange("b t d -> t d b")
    }

    fn squares<B>(x: Tensor![f32, B, 8, 8]) -> Tensor![f32, B, 64] {
        x.rearrange("b t s->b(s t)")
    }

    fn ones_come_and_go<B>(x: Tensor![f32, B, 1, 8]) -> Tensor![f32, 1, B, 8, 1] {
        x.rearrange("b 1 d -> () b (d 1) 1")
    }

    fn any_axes<L>(x: Tensor![f32, ..L, 8]) -> Tensor![f32, ..L, 2, 4] {
        x.rearrange("... (h d) -> ... d h", h = 4, d = 2)
    }

    fn merged_axes<B, T>(x: Tensor![f32, B, T, 8]) -> Tensor![f32, B * T, 2, 4] {
        any_axes(x).rearrange("... d h -> (...) d h")
    }

    fn eight_axes(x: Tensor![f32, 4, 4, 4, 4]) -> Tensor![f32, 16, 16] {
        x.rearrange("(a b) (c d) (e f) (g h) -> (a c e g) (b d f h)", a = 2, c = 2, e = 2, g = 2)
    }

    fn patches<B>(image: Tensor![f32, B, 3, 224, 224]) -> Tensor![f32, B, 196, 768] {
        image.rearrange("b c (h p1) (w p2) -> b (h w) (p1 p2 c)", p1 = 16, p2 = 16)
    }

    fn grid<B, H, W>(image: Tensor![f32, B, 8, H, W]) -> Tensor![f32, B, 8, H, W] {
        let tokens = image.rearrange("b c h w -> b (h w) c");
        tokens.rearrange("b (h w) c -> b c h w", h = H) + tokens.rearrange("b (h w) c -> b c h w", h = H, w = W)
    }

    fn split_heads<B, D>(x: Tensor![f32, B, D], heads: usize) -> Tensor![f32, heads, B, D / heads] {
        x.rearrange("b (h d) -> h b d", h = heads)
    }

    fn size_of_a_caller<B>(x: Tensor![f32, B, 96]) -> Tensor![f32, 12, B, 8] {
        split_heads(x, 12)
    }

    fn attention<B, T>(x: Tensor![f32, B, T, 64]) -> Tensor![f32, B, T, 64] {
        let q = x.rearrange("b t (h d) -> b h t d", h = HEADS);
        let scores = nn::einsum("bhtd,bhsd->bhts", [q, q]);
        scores.softmax(-1).matmul(q).rearrange(MERGE)
    }

    fn other_order<B, T>(
        q: Tensor![f32, B, 4, T, 16],
        k: Tensor![f32, B, T, 4, 16],
    ) -> Tensor![f32, B, 4, T, T] {
        einsum("b h t d, b s h d -> b h t s", (q, k))
    }

    fn implicit<T, S, E: Float>(q: Tensor![E, T, 8], k: Tensor![E, S, 8]) -> Tensor![E, S, T] {
        nn::einsum("td,sd", [q, k])
    }

    fn broadcast<B>(q: Tensor![f32, B, 3, 8], k: Tensor![f32, 1, 8]) -> Tensor![f32, B, 3] {
        nn::einsum("...d,...d", [q, k]) + nn::einsum("bhd,hd->bh", [q, k])
    }

    fn diagonal<T>(weights: Tensor![i32, T, T], v: Tensor![i32, T, 8]) -> Tensor![i32, 8] {
        nn::einsum("tt,td,ts->d", [weights, v, weights])
    }
);

fn main() {
    let (b, t) = (Bindings::new().bind("B", 2), Bindings::new().bind("T", 3));
    for graph in [squares::graph(), ones_come_and_go::graph(), patches::graph(), size_of_a_caller::graph(), broadcast::graph()] {
        graph.check(&b).unwrap();
    }
    for graph in [swapped::graph(), merged_axes::graph(), attention::graph(), other_order::graph()] {
        graph.check(&b.clone().bind("T", 3)).unwrap();
    }
    eight_axes::graph().check(&Bindings::new()).unwrap();
    grid::graph().check(&b.bind("H", 3).bind("W", 5)).unwrap();
    diagonal::graph().check(&t).unwrap();
    implicit::graph::<f16>().check(&t.bind("S", 5)).unwrap();
}
