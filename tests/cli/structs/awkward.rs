// A function with the argument `#[param(flatten)] p: Model` passes
// `#[checkpoint(".", ignore = ["quantized", "rank9"])]`.
use tilewright::prelude::*;

graph!(
    /// The parameters, named as in the checkpoint.
    pub struct Model {
        #[param(name = "0")]
        item_0: Tensor![f32, 1],
        #[param(name = "")]
        item: Tensor![f32, 1],
        #[param(name = ".a")]
        a: Tensor![f32, 1],
        #[param(name = "007")]
        item_007: Tensor![f32, 1],
        #[param(name = "A")]
        a2: Tensor![f32, 1],
        #[param(name = "Option")]
        option: ModelOption,
        #[param(name = "Tensor")]
        tensor: ModelOption,
        #[param(name = "a")]
        a3: Tensor![f32, 1],
        #[param(name = "a")]
        a4: ModelA,
        #[param(name = "a-b")]
        a_b: Tensor![f32, 1],
        #[param(name = "aB")]
        a_b2: Tensor![f32, 1],
        #[param(name = "a_b")]
        a_b3: Tensor![f32, 1],
        #[param(name = "d.d.d.d.d.d.d.d.d.d.d.d.d.d.d.d.d.d.d.d.d.d.d.d.d.d.d.d.d.d.d.d.d.d.d.d.d.d.d.d")]
        d_d_d_d_d_d_d_d_d_d_d_d_d_d_d_d_d_d_d_d_d_d_d_d_d_d_d_d_d_d_d_d: Tensor![f32, 1],
        #[param(start = 2)]
        grid: [Grid; 2],
        #[param(name = "größe")]
        gr_e: Tensor![f32, 1],
        net: Net,
        #[param(name = "self")]
        self_: Tensor![f32, 1],
        #[param(name = "self_attn.Self")]
        self_attn_self: ModelSelf,
        #[param(name = "type")]
        type_: Tensor![f32, 1],
        #[param(name = "x\"\\\n\u{1b}[2J\u{202e}*/")]
        x_2j: Tensor![f32, 1],
    }

    struct ModelOption {
        x: Tensor![f32, 6],
        #[param(buffer)]
        y: Tensor![bool, 2],
    }

    struct ModelA {
        #[param(name = "")]
        item: Tensor![f32, 1],
        #[param(name = ".b")]
        b: Tensor![f32, 1],
        #[param(name = "b")]
        b2: Tensor![f32, 1],
    }

    struct Grid {
        #[param(flatten, start = 1, buffer)]
        items: [Tensor![u8, 1]; 2],
    }

    struct Net {
        bn: nn::BatchNorm<4>,
        embed_tokens: nn::Embedding<5, 4>,
        layers: Layers,
    }

    struct Layers {
        #[param(name = "0")]
        item_0: LayersItem0,
        #[param(flatten, start = 1)]
        items: [LayersItem; 10],
    }

    struct LayersItem0 {
        #[param(name = "LayerNorm")]
        layer_norm: nn::RmsNorm<4>,
        fc: nn::Linear<2, 4>,
        shortcut: nn::Conv2dNoBias<2, 4, 1>,
    }

    struct LayersItem {
        #[param(name = "LayerNorm")]
        layer_norm: nn::RmsNorm<4>,
        fc: nn::Linear<2, 4>,
    }

    struct ModelSelf {
        x: Tensor![f32, 14],
        #[param(buffer)]
        y: Tensor![bool, 2],
    }
);
