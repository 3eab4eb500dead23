//! The network and the data of the stored files. Changing either would orphan them.

use tilewright::{
    SessionBuilder,
    ndarray::{Array1, Array4},
    prelude::*,
};

graph!(
    struct Network<E: Float = f32> {
        conv: nn::Conv2dNoBias<1, 4, 3, E>,
        norm: nn::BatchNorm<4, E>,
        mixed: nn::LayerNorm<4, E>,
        head: nn::Linear<4, 3, E>,
    }

    fn logits<B, E: Float>(
        x: Tensor![f32, B, 1, 4, 4],
        p: Network<E>,
        training: bool,
    ) -> Tensor![E, B, 3] {
        let x = nn::conv2d_no_bias(x.cast::<E>(), p.conv, 1, 1);
        let x = nn::batch_norm2d_training(x, p.norm, 1e-5, 0.1, training).gelu();
        let x = x.reshape([B, 4, 16]).transpose(1, 2);
        let x = nn::layer_norm(x + nn::causal_attention(x, x, x, 2), p.mixed, 1e-5);
        nn::linear(nn::dropout(x.mean(1), 0.25, training), p.head)
    }

    pub fn loss<B, E: Float>(
        x: Tensor![f32, B, 1, 4, 4],
        labels: Tensor![i64, B],
        #[param(flatten)] p: Network<E>,
    ) -> Tensor![f32] {
        logits(x, p, true).cross_entropy(labels).cast::<f32>()
    }

    pub fn classify<B>(
        x: Tensor![f32, B, 1, 4, 4],
        #[param(flatten)] p: Network,
    ) -> Tensor![f32, B, 3] {
        logits(x, p, false)
    }
);

pub fn images(count: usize) -> Array4<f32> {
    Array4::from_shape_fn((count, 1, 4, 4), |(b, _, y, x)| {
        ((b * 5 + y * 3 + x * x) % 7) as f32 - 3.0
    })
}

pub fn batch() -> Inputs {
    Inputs::new().with("x", images(6)).with("labels", Array1::from_iter((0..6_i64).map(|b| b % 3)))
}

/// Each checkpoint's name, and the session that trained it for five batches from seed 0.
pub fn trainings() -> [(&'static str, SessionBuilder); 3] {
    let on_host = |graph: Graph| Session::builder(&graph).target(Target::host()).bind("B", 6);
    let sgd = Sgd::new(0.1).momentum(0.9).weight_decay(0.01);
    [
        ("sgd-f32", on_host(loss::graph::<f32>()).train("output", sgd)),
        ("adamw-f16", on_host(loss::graph::<f16>()).train("output", AdamW::new(0.02))),
        ("adamw-bf16", on_host(loss::graph::<bf16>()).train("output", AdamW::new(0.02))),
    ]
}
