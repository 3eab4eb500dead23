//! distilgpt2, a GPT-2 of six layers that predicts the next token of a text.

use tilewright::prelude::*;

/// The most tokens that the model takes.
pub const POSITIONS: usize = 1024;
const VOCABULARY: usize = 50257;
const WIDTH: usize = 768;
const HEADS: usize = 12;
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
        p.decode(input_ids).matmul(p.wte.weight.transpose(0, 1))
    }

    /// The likeliest token to follow position `last`. What stands after `last` makes no difference.
    pub fn next_token<B, T>(
        input_ids: Tensor![i64, B, T],
        last: Tensor![i64],
        #[param(name = "transformer")] p: Gpt2,
    ) -> Tensor![i64, B] {
        p.decode(input_ids).gather(last, 1).matmul(p.wte.weight.transpose(0, 1)).argmax(-1)
    }

    impl Gpt2 {
        fn decode<B, T>(self, input_ids: Tensor![i64, B, T]) -> Tensor![f32, B, T, WIDTH] {
            let mut x = self.wte.forward(input_ids) + self.wpe.weight.slice(s![..T]);
            for block in self.h {
                x += block.attn.forward(block.ln_1.forward(x, EPSILON));
                x += block.mlp.forward(block.ln_2.forward(x, EPSILON));
            }
            self.ln_f.forward(x, EPSILON)
        }
    }

    impl Attention {
        fn forward<B, T>(self, x: Tensor![f32, B, T, WIDTH]) -> Tensor![f32, B, T, WIDTH] {
            let [queries, keys, values] = self.c_attn.forward(x).split(3, -1);
            self.c_proj.forward(nn::causal_attention(queries, keys, values, HEADS))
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
