//! ViT-Base, a transformer that reads an image as 196 patches and sorts it into ImageNet's classes.
//! The structs began as the output of `tilewright structs`.

use tilewright::prelude::*;

const SIDE: usize = 224;
const PATCH: usize = 16;
/// The class token, and one for each patch.
const TOKENS: usize = 1 + (SIDE / PATCH).pow(2);
const WIDTH: usize = 768;
const INNER: usize = 3072;
const HEADS: usize = 12;
const LAYERS: usize = 12;
const CLASSES: usize = 1000;
const EPSILON: f64 = 1e-12;

graph!(
    /// The logits of each RGB image, whose values are from -1 to 1.
    #[checkpoint("data/vit-header.safetensors")]
    pub fn classify<B>(
        image: Tensor![f32, B, 3, SIDE, SIDE],
        vit: Vit,
        classifier: nn::Linear<WIDTH, CLASSES>,
    ) -> Tensor![f32, B, CLASSES] {
        let mut x = vit.embeddings.forward(image);
        for layer in vit.layers {
            x = layer.forward(x);
        }
        classifier.forward(vit.layernorm.forward(x.slice(s![.., 0]), EPSILON))
    }

    /// The parameters before the classifier, named as in the checkpoint.
    pub struct Vit {
        embeddings: Embeddings,
        #[param(name = "encoder.layer")]
        layers: [Layer; LAYERS],
        layernorm: nn::LayerNorm<WIDTH>,
    }

    struct Embeddings {
        cls_token: Tensor![f32, 1, 1, WIDTH],
        #[param(name = "patch_embeddings.projection")]
        projection: nn::Conv2d<3, WIDTH, PATCH>,
        position_embeddings: Tensor![f32, 1, TOKENS, WIDTH],
    }

    impl Embeddings {
        fn forward<B>(self, image: Tensor![f32, B, 3, SIDE, SIDE]) -> Tensor![f32, B, TOKENS, WIDTH] {
            let patches = self.projection.forward(image, PATCH, 0).rearrange("b d h w -> b (h w) d");
            let class = self.cls_token.broadcast_to([B, 1, WIDTH]);
            concat([class, patches], 1) + self.position_embeddings
        }
    }

    struct Layer {
        layernorm_before: nn::LayerNorm<WIDTH>,
        attention: Attention,
        layernorm_after: nn::LayerNorm<WIDTH>,
        #[param(name = "intermediate.dense")]
        up: nn::Linear<WIDTH, INNER>,
        #[param(name = "output.dense")]
        down: nn::Linear<INNER, WIDTH>,
    }

    impl Layer {
        fn forward<B, T>(self, x: Tensor![f32, B, T, WIDTH]) -> Tensor![f32, B, T, WIDTH] {
            let x = x + self.attention.forward(self.layernorm_before.forward(x, EPSILON));
            let inner = self.up.forward(self.layernorm_after.forward(x, EPSILON)).gelu();
            x + self.down.forward(inner)
        }
    }

    struct Attention {
        #[param(name = "attention.query")]
        query: nn::Linear<WIDTH, WIDTH>,
        #[param(name = "attention.key")]
        key: nn::Linear<WIDTH, WIDTH>,
        #[param(name = "attention.value")]
        value: nn::Linear<WIDTH, WIDTH>,
        #[param(name = "output.dense")]
        output: nn::Linear<WIDTH, WIDTH>,
    }

    impl Attention {
        fn forward<B, T>(self, x: Tensor![f32, B, T, WIDTH]) -> Tensor![f32, B, T, WIDTH] {
            let (q, k, v) = (self.query.forward(x), self.key.forward(x), self.value.forward(x));
            self.output.forward(nn::attention(q, k, v, HEADS, None))
        }
    }
);
