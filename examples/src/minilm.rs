//! all-MiniLM-L6-v2, a BERT of six layers that turns sentences into vectors.

use tilewright::prelude::*;

const VOCABULARY: usize = 30522;
const POSITIONS: usize = 512;
const WIDTH: usize = 384;
const INNER: usize = 1536;
const HEADS: usize = 12;
const LAYERS: usize = 6;
const EPSILON: f64 = 1e-12;

graph!(
    /// The parameters, named as in the checkpoint.
    pub struct MiniLm {
        embeddings: Embeddings,
        #[param(name = "encoder.layer")]
        layers: [Layer; LAYERS],
    }

    struct Embeddings {
        word_embeddings: nn::Embedding<VOCABULARY, WIDTH>,
        position_embeddings: nn::Embedding<POSITIONS, WIDTH>,
        token_type_embeddings: nn::Embedding<2, WIDTH>,
        #[param(name = "LayerNorm")]
        norm: nn::LayerNorm<WIDTH>,
    }

    struct Layer {
        #[param(name = "attention.self")]
        attention: Attention,
        #[param(name = "attention.output")]
        attention_output: Output<WIDTH>,
        #[param(name = "intermediate.dense")]
        intermediate: nn::Linear<WIDTH, INNER>,
        output: Output<INNER>,
    }

    struct Attention {
        query: nn::Linear<WIDTH, WIDTH>,
        key: nn::Linear<WIDTH, WIDTH>,
        value: nn::Linear<WIDTH, WIDTH>,
    }

    struct Output<In> {
        dense: nn::Linear<In, WIDTH>,
        #[param(name = "LayerNorm")]
        norm: nn::LayerNorm<WIDTH>,
    }

    /// One vector of unit length for each sentence: the mean over the tokens where `mask` is true.
    pub fn embed<B, T>(
        input_ids: Tensor![i64, B, T],
        mask: Tensor![bool, B, T],
        #[param(flatten)] p: MiniLm,
    ) -> Tensor![f32, B, WIDTH] {
        let tokens = encode(input_ids, mask, p);
        let total = select(mask.expand_dims(-1), tokens, 0.0).sum(1);
        total / total.square().sum_keepdims(-1).sqrt()
    }

    /// One vector for each token. `mask` is false at padding.
    pub fn encode<B, T>(
        input_ids: Tensor![i64, B, T],
        mask: Tensor![bool, B, T],
        #[param(flatten)] p: MiniLm,
    ) -> Tensor![f32, B, T, WIDTH] {
        let mut x = p.embeddings.forward(input_ids);
        for layer in p.layers {
            x = layer.forward(x, mask);
        }
        x
    }

    impl Embeddings {
        fn forward<B, T>(self, input_ids: Tensor![i64, B, T]) -> Tensor![f32, B, T, WIDTH] {
            let words = self.word_embeddings.forward(input_ids);
            let token_type = self.token_type_embeddings.weight.slice(s![0]);
            let positions = self.position_embeddings.weight.slice(s![..T]);
            self.norm.forward(words + token_type + positions, EPSILON)
        }
    }

    impl Layer {
        fn forward<B, T>(self, x: Tensor![f32, B, T, WIDTH], mask: Tensor![bool, B, T]) -> Tensor![f32, B, T, WIDTH] {
            let queries = self.attention.query.forward(x);
            let keys = self.attention.key.forward(x);
            let values = self.attention.value.forward(x);
            let mixed = nn::attention(queries, keys, values, HEADS, Some(mask));
            let x = self.attention_output.forward(mixed, x);
            self.output.forward(self.intermediate.forward(x).gelu(), x)
        }
    }

    impl<In> Output<In> {
        fn forward<B, T>(self, x: Tensor![f32, B, T, In], residual: Tensor![f32, B, T, WIDTH]) -> Tensor![f32, B, T, WIDTH] {
            self.norm.forward(residual + self.dense.forward(x), EPSILON)
        }
    }
);
