//! distilgpt2, a GPT-2 of six layers that predicts the next token of a text.

use tilewright::prelude::*;

/// The most tokens that the model takes.
pub const POSITIONS: usize = 1024;
const VOCABULARY: usize = 50257;
const WIDTH: usize = 768;
const HEADS: usize = 12;
const HEAD: usize = WIDTH / HEADS;
const LAYERS: usize = 6;
const EPSILON: f64 = 1e-5;

graph!(
    /// The parameters, named as in the checkpoint.
    pub struct Gpt2 {
        wte: nn::Embedding<VOCABULARY, WIDTH>,
        wpe: nn::Embedding<POSITIONS, WIDTH>,
        h: [Block; LAYERS],
        ln_f: nn::LayerNorm<WIDTH>,
    }

    struct Block {
        ln_1: nn::LayerNorm<WIDTH>,
        attn: Attention,
        ln_2: nn::LayerNorm<WIDTH>,
        mlp: Mlp,
    }

    struct Attention {
        c_attn: Dense<WIDTH, { 3 * WIDTH }>,
        c_proj: Dense<WIDTH, WIDTH>,
    }

    struct Mlp {
        c_fc: Dense<WIDTH, { 4 * WIDTH }>,
        c_proj: Dense<{ 4 * WIDTH }, WIDTH>,
    }

    /// GPT-2 stores the transpose of the weight of `nn::Linear`.
    struct Dense<In, Out> {
        weight: Tensor![f32, In, Out],
        bias: Tensor![f32, Out],
    }

    /// At every position, the logits of the token that follows.
    pub fn logits<B, T>(
        input_ids: Tensor![i64, B, T],
        #[param(name = "transformer")] p: Gpt2,
    ) -> Tensor![f32, B, T, VOCABULARY] {
        let mut x = p.wte.forward(input_ids) + p.wpe.weight.slice(s![..T]);
        for block in p.h {
            let [queries, keys, values] = block.heads(x);
            x = block.finish(x, queries.causal_attention(keys, values, None));
        }
        p.ln_f.forward(x, EPSILON).matmul(p.wte.weight.transpose(0, 1))
    }

    /// The likeliest token to follow `input_ids`, which follow those of the runs before.
    pub fn next_token<B, T, Room>(
        input_ids: Tensor![i64, B, T],
        #[param(name = "transformer")] p: Gpt2,
        caches: &mut [nn::KvCache<B, HEADS, Room, HEAD>; LAYERS],
    ) -> Tensor![i64, B] {
        let mut x = p.wte.forward(input_ids) + p.wpe.forward(caches[0].positions(T));
        for (i, block) in p.h.iter().enumerate() {
            let [queries, keys, values] = block.heads(x);
            x = block.finish(x, caches[i].attend(queries, keys, values));
        }
        let last = p.ln_f.forward(x.slice(s![.., -1]), EPSILON);
        last.matmul(p.wte.weight.transpose(0, 1)).argmax(-1)
    }

    impl Block {
        /// The queries, keys and values.
        fn heads<B, T>(self, x: Tensor![f32, B, T, WIDTH]) -> [Tensor![f32, B, HEADS, T, HEAD]; 3] {
            let all = self.attn.c_attn.forward(self.ln_1.forward(x, EPSILON));
            all.split(3, -1).map(|y| y.rearrange("b t (h d) -> b h t d", h = HEADS))
        }

        /// All that follows attention.
        fn finish<B, T>(
            self,
            x: Tensor![f32, B, T, WIDTH],
            mixed: Tensor![f32, B, HEADS, T, HEAD],
        ) -> Tensor![f32, B, T, WIDTH] {
            let x = x + self.attn.c_proj.forward(mixed.rearrange("b h t d -> b t (h d)"));
            x + self.mlp.forward(self.ln_2.forward(x, EPSILON))
        }
    }

    impl Mlp {
        fn forward<B, T>(self, x: Tensor![f32, B, T, WIDTH]) -> Tensor![f32, B, T, WIDTH] {
            self.c_proj.forward(self.c_fc.forward(x).gelu_tanh())
        }
    }

    impl<In, Out> Dense<In, Out> {
        fn forward<L>(self, x: Tensor![f32, ..L, In]) -> Tensor![f32, ..L, Out] {
            x.matmul(self.weight) + self.bias
        }
    }
);
