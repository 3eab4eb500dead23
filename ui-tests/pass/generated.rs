//! Models that a user's `macro_rules!` writes, and less common Rust inside a body.
#![deny(warnings)]

use tilewright::prelude::*;

macro_rules! layer {
    ($name:ident, $element:ty, $count:ty, $columns:expr, $apply:path) => {
        graph!(
            fn $name<B>(
                x: Tensor![$element, B, 8],
                p: nn::Linear<4, 2, $element>,
                scale: $count,
            ) -> Tensor![$element, B, 2] {
                $apply(x.slice(s![.., $columns]), p) * scale
            }
        );
    };
}

macro_rules! with_body {
    ($name:ident, $x:ident, $body:block) => {
        graph!(fn $name($x: Tensor![f32, 4]) -> Tensor![f32, 4] $body);
    };
}

macro_rules! with_items {
    ($($item:item)*) => {
        graph!($($item)*);
    };
}

layer!(half, f16, usize, 0..4, nn::linear);
with_body!(rectified, x, { x.relu() });
with_items!(
    const WIDTH: usize = 4;

    fn first(x: Tensor![f32, WIDTH]) -> Tensor![f32, WIDTH] {
        rectified(x)
    }

    fn second(x: Tensor![f32, WIDTH]) -> Tensor![f32, WIDTH] {
        first(x)
    }
);

const MEAN: [f32; 3] = [0.485, 0.456, 0.406];

graph!(
    fn centred(x: Tensor![f32, 2, 3]) -> Tensor![f32, 2, 3] {
        x - constant(MEAN)
    }

    fn largest(mut x: Tensor![f32, 4]) -> Tensor![f32, 2] {
        (x, _) = x.top_k(2, 0);
        x
    }

    fn either(x: Tensor![f32, 4], a: bool, b: bool) -> Tensor![f32, _] {
        if a != b { x } else { x.slice(s![..1]) }
    }

    fn agreeing(x: Tensor![f32, 4]) -> Tensor![f32, 1] {
        either(x, true, true)
    }
);

// The check must neither overflow rustc's stack on these, nor replay every turn.
graph!(
    pub fn longest_chain(x: Tensor![f32, 2]) -> Tensor![f32, 2] {
        --------------------------------------------------------------------------------
        --------------------------------------------------------------------------------
        --------------------------------------------------------------------------------x
    }

    pub fn nested_loops(x: Tensor![f32, 2]) {
        for _ in 0..1000 {
            for _ in 0..1000 {
                for _ in 0..1000 {}
            }
        }
        let _ = x;
    }
);

fn main() {
    half::graph(3).check(&Bindings::new().bind("B", 2)).unwrap();
    for graph in [second::graph(), centred::graph(), largest::graph(), agreeing::graph()] {
        graph.check(&Bindings::new()).unwrap();
    }
}
