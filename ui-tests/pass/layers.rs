//! The mistakes of `check/layers.rs`, mended.
#![deny(warnings)]

use tilewright::prelude::*;

graph!(
    fn width<B>(x: Tensor![f32, B, 64], p: nn::Linear<64, 32>) -> Tensor![f32, B, 32] {
        p.forward(x)
    }

    fn kernel<B>(x: Tensor![f32, B, 3, 4, 4], p: nn::Conv2d<3, 8, 7>) -> Tensor![f32, B, 8, 2, 2] {
        p.forward(x, 2, 3)
    }
);

fn main() {
    for graph in [width::graph(), kernel::graph()] {
        graph.check(&Bindings::new().bind("B", 2)).unwrap();
    }
}
