//! Llama and Qwen2: decoders whose sizes come from a `config.json`.

#[cfg(feature = "hub")]
pub mod config;
#[cfg(feature = "hub")]
pub mod decoder;
#[cfg(feature = "hub")]
pub mod sample;
#[cfg(feature = "hub")]
pub mod template;

use std::f64::consts::TAU;
use tilewright::prelude::*;

/// The sizes and options of one model.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// The number of different tokens.
    pub vocabulary: usize,
    /// The number of layers.
    pub layers: usize,
    /// The features of a token.
    pub width: usize,
    /// The features inside an MLP.
    pub hidden: usize,
    /// The heads of queries.
    pub heads: usize,
    /// The heads of keys and values.
    pub groups: usize,
    /// The features of a head.
    pub head: usize,
    /// 1 if queries, keys and values have a bias, as in Qwen2, and otherwise 0.
    pub biases: usize,
    /// That of the norms.
    pub epsilon: f64,
    /// The base of the rotary frequencies.
    pub theta: f64,
    /// How those are scaled, if they are.
    pub scaling: Option<Llama3>,
}

/// Slows the rotary pairs that turn less than `low` times in `positions` by `factor`, keeps those
/// that turn more than `high` times, and blends the two in between.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "the sentence above has them all")]
pub struct Llama3 {
    pub factor: f64,
    pub low: f64,
    pub high: f64,
    pub positions: f64,
}

graph!(
    /// One layer's parameters, named as in the checkpoint.
    pub struct Layer<D, Hidden, Heads, Groups, Head, Biases> {
        input_layernorm: nn::RmsNorm<D>,
        self_attn: Attention<D, Heads, Groups, Head, Biases>,
        post_attention_layernorm: nn::RmsNorm<D>,
        mlp: Mlp<D, Hidden>,
    }

    struct Attention<D, Heads, Groups, Head, Biases> {
        q_proj: Projection<D, Heads, Head, Biases>,
        k_proj: Projection<D, Groups, Head, Biases>,
        v_proj: Projection<D, Groups, Head, Biases>,
        o_proj: nn::LinearNoBias<{ Heads * Head }, D>,
    }

    struct Projection<D, Heads, Head, Biases> {
        weight: Tensor![f32, Heads * Head, D],
        #[param(when = Biases > 0)]
        bias: Option<Tensor![f32, Heads * Head]>,
    }

    struct Mlp<D, Hidden> {
        gate_proj: nn::LinearNoBias<D, Hidden>,
        up_proj: nn::LinearNoBias<D, Hidden>,
        down_proj: nn::LinearNoBias<Hidden, D>,
    }

    /// The logits of the token that follows `input_ids`, which follow the first `kept` tokens in the
    /// caches. Without an `lm_head`, the embedding serves as one.
    pub fn logits<B, T, Room>(
        input_ids: Tensor![i64, B, T],
        kept: Tensor![i64, B],
        #[param(name = "model.embed_tokens")] embed: nn::Embedding<{ c.vocabulary }, { c.width }>,
        #[param(name = "model.layers")] layers: [Layer<{ c.width }, { c.hidden }, { c.heads }, { c.groups }, { c.head }, { c.biases }>;
            c.layers],
        #[param(name = "model.norm")] norm: nn::RmsNorm<{ c.width }>,
        lm_head: Option<nn::LinearNoBias<{ c.width }, { c.vocabulary }>>,
        caches: &mut [nn::KvCache<B, { c.groups }, Room, { c.head }>; c.layers],
        c: &Config,
    ) -> Tensor![f32, B, c.vocabulary] {
        for i in 0..c.layers {
            caches[i].truncate(kept);
        }
        let (cos, sin) = rotary_tables(caches[0].positions(T), c);
        let mut x = embed.forward(input_ids);
        for (i, layer) in layers.iter().enumerate() {
            let (p, y) = (layer.self_attn, layer.input_layernorm.forward(x, c.epsilon));
            let (q, k, v) = (p.q_proj.forward(y), p.k_proj.forward(y), p.v_proj.forward(y));
            let y = caches[i].attend(q.rotary(cos, sin), k.rotary(cos, sin), v);
            x += p.o_proj.forward(y.rearrange("b h t d -> b t (h d)"));
            x += layer.mlp.forward(layer.post_attention_layernorm.forward(x, c.epsilon));
        }
        let head = if let Some(head) = lm_head { head.weight } else { embed.weight };
        norm.forward(x.slice(s![.., -1]), c.epsilon).matmul(head.transpose(0, 1))
    }

    fn rotary_tables<B, T>(
        positions: Tensor![i64, B, T],
        c: &Config,
    ) -> (Tensor![f32, B, 1, T, c.head / 2], Tensor![f32, B, 1, T, c.head / 2]) {
        let Some(Llama3 { factor, low, high, positions: trained }) = c.scaling else {
            return nn::rotary_tables(positions, c.head, c.theta);
        };
        let plain = (arange(c.head / 2).cast::<f32>() * 2.0 / c.head).rpow(c.theta).recip();
        let share = ((plain * trained / TAU - low) / (high - low)).clip(0.0, 1.0);
        nn::rotary_tables_with(positions, plain * (share + (1.0 - share) / factor))
    }

    impl<D, Heads, Head, Biases> Projection<D, Heads, Head, Biases> {
        fn forward<B, T>(self, x: Tensor![f32, B, T, D]) -> Tensor![f32, B, Heads, T, Head] {
            let y = x.matmul(self.weight.transpose(0, 1));
            let y = if let Some(bias) = self.bias { y + bias } else { y };
            y.rearrange("b t (h d) -> b h t d", h = Heads, d = Head)
        }
    }

    impl<D, Hidden> Mlp<D, Hidden> {
        fn forward<B, T>(self, x: Tensor![f32, B, T, D]) -> Tensor![f32, B, T, D] {
            self.down_proj.forward(self.gate_proj.forward(x).silu() * self.up_proj.forward(x))
        }
    }
);
