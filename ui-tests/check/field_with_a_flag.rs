//! A struct that is refused gives no error in the one that holds it.

use tilewright::prelude::*;

graph!(
    struct Attention {
        q_proj: nn::Linear<4, 4>,
        k_proj: nn::Linear<4, 4, false>,
        scale: Tensor![f32, 4],
    }

    struct Layer {
        attention: Attention,
        norm: nn::LayerNorm<4>,
        gain: Tensor![f32, 4],
    }

    fn layer(x: Tensor![f32, 4], p: Layer) -> Tensor![f32, 4] {
        p.attention.k_proj.forward(p.norm.forward(x, 1e-5)) * p.gain
    }
);

fn main() {}
