//! Llama and Qwen2: decoders whose sizes come from a `config.json`.

#[cfg(feature = "hub")]
pub mod config;
#[cfg(feature = "hub")]
pub mod decoder;
#[cfg(feature = "hub")]
pub mod finetune;
#[cfg(feature = "hub")]
pub mod sample;
#[cfg(feature = "hub")]
pub mod template;

use std::f64::consts::TAU;
use tilewright::prelude::*;

/// What the adapters are multiplied by. In PEFT's terms, `lora_alpha` is twice the rank.
pub const LORA_SCALE: f64 = 2.0;
/// The label of a position that the loss leaves out.
pub const PADDING: i64 = -100;

/// The keys of the rotary frequencies, which older checkpoints store and the graphs compute.
pub const FREQUENCIES: &str = "model.layers.*.self_attn.rotary_emb";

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
    pub qkv_bias: usize,
    /// The same for the output of attention.
    pub output_bias: usize,
    /// The same for the layers of an MLP.
    pub mlp_bias: usize,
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
    /// One layer's parameters, named as in the checkpoint. With a `Rank` above 0, each projection has
    /// an adapter.
    pub struct Layer<D, Hidden, Queries, Keys, QkvBias, OutputBias, MlpBias, Rank> {
        input_layernorm: nn::RmsNorm<D>,
        self_attn: Attention<D, Queries, Keys, QkvBias, OutputBias, Rank>,
        post_attention_layernorm: nn::RmsNorm<D>,
        mlp: Mlp<D, Hidden, MlpBias, Rank>,
    }

    struct Attention<D, Queries, Keys, QkvBias, OutputBias, Rank> {
        q_proj: Projection<D, Queries, QkvBias, Rank>,
        k_proj: Projection<D, Keys, QkvBias, Rank>,
        v_proj: Projection<D, Keys, QkvBias, Rank>,
        o_proj: Projection<Queries, D, OutputBias, Rank>,
    }

    struct Mlp<D, Hidden, Bias, Rank> {
        gate_proj: Projection<D, Hidden, Bias, Rank>,
        up_proj: Projection<D, Hidden, Bias, Rank>,
        down_proj: Projection<Hidden, D, Bias, Rank>,
    }

    struct Projection<In, Out, Bias, Rank> {
        weight: Tensor![f32, Out, In],
        #[param(when = Bias > 0)]
        bias: Option<Tensor![f32, Out]>,
        #[param(flatten, when = Rank > 0)]
        lora: Option<nn::Lora<In, Out, Rank>>,
    }

    /// The logits of the token that follows `input_ids`, which follow the first `kept` tokens in the
    /// caches. Without an `lm_head`, the embedding serves as one.
    pub fn logits<B, T, Room>(
        input_ids: Tensor![i64, B, T],
        kept: Tensor![i64, B],
        #[param(name = "model.embed_tokens")] embed: nn::Embedding<{ c.vocabulary }, { c.width }>,
        #[param(name = "model.layers")] layers: [Layer<
            { c.width },
            { c.hidden },
            { c.heads * c.head },
            { c.groups * c.head },
            { c.qkv_bias },
            { c.output_bias },
            { c.mlp_bias },
            0,
        >; c.layers],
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
            let (q, k, v) = layer.before_attention(x, c);
            let y = caches[i].attend(q.rotary(cos, sin), k.rotary(cos, sin), v);
            x = layer.after_attention(x, y, c);
        }
        let head = if let Some(head) = lm_head { head.weight } else { embed.weight };
        norm.forward(x.slice(s![.., -1]), c.epsilon).matmul(head.transpose(0, 1))
    }

    /// How badly the model, with adapters of this `rank`, predicts `labels`: the token after each of
    /// `input_ids`, or [`PADDING`]. `_fingerprint` only goes into the checkpoints.
    pub fn loss<B, T>(
        input_ids: Tensor![i64, B, T],
        labels: Tensor![i64, B, T],
        #[param(name = "model.embed_tokens")] embed: nn::Embedding<{ c.vocabulary }, { c.width }>,
        #[param(name = "model.layers")] layers: [Layer<
            { c.width },
            { c.hidden },
            { c.heads * c.head },
            { c.groups * c.head },
            { c.qkv_bias },
            { c.output_bias },
            { c.mlp_bias },
            rank,
        >; c.layers],
        #[param(name = "model.norm")] norm: nn::RmsNorm<{ c.width }>,
        lm_head: Option<nn::LinearNoBias<{ c.width }, { c.vocabulary }>>,
        #[param(name = "fingerprint", buffer)] _fingerprint: Tensor![u64],
        rank: usize,
        c: &Config,
    ) -> Tensor![f32] {
        let (cos, sin) = rotary_tables(arange(T).expand_dims(0), c);
        let mut x = embed.forward(input_ids);
        for layer in layers {
            let (q, k, v) = layer.before_attention(x, c);
            let y = q.rotary(cos, sin).causal_attention(k.rotary(cos, sin), v, None);
            x = layer.after_attention(x, y, c);
        }
        let head = if let Some(head) = lm_head { head.weight } else { embed.weight };
        let logits = norm.forward(x, c.epsilon).matmul(head.transpose(0, 1));
        logits.cross_entropy_with(labels, PADDING, 0.0)
    }

    impl<D, Hidden, Queries, Keys, QkvBias, OutputBias, MlpBias, Rank>
        Layer<D, Hidden, Queries, Keys, QkvBias, OutputBias, MlpBias, Rank>
    {
        /// The queries, keys and values, by head.
        fn before_attention<B, T>(
            self,
            x: Tensor![f32, B, T, D],
            c: &Config,
        ) -> (
            Tensor![f32, B, c.heads, T, c.head],
            Tensor![f32, B, c.groups, T, c.head],
            Tensor![f32, B, c.groups, T, c.head],
        ) {
            let (p, y) = (self.self_attn, self.input_layernorm.forward(x, c.epsilon));
            let heads = |y, h| y.rearrange("b t (h d) -> b h t d", h = h, d = c.head);
            let (q, k, v) = (p.q_proj.forward(y), p.k_proj.forward(y), p.v_proj.forward(y));
            (heads(q, c.heads), heads(k, c.groups), heads(v, c.groups))
        }

        fn after_attention<B, T>(
            self,
            mut x: Tensor![f32, B, T, D],
            attended: Tensor![f32, B, c.heads, T, c.head],
            c: &Config,
        ) -> Tensor![f32, B, T, D] {
            x += self.self_attn.o_proj.forward(attended.rearrange("b h t d -> b t (h d)"));
            x + self.mlp.forward(self.post_attention_layernorm.forward(x, c.epsilon))
        }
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

    impl<In, Out, Bias, Rank> Projection<In, Out, Bias, Rank> {
        fn forward<B, T>(self, x: Tensor![f32, B, T, In]) -> Tensor![f32, B, T, Out] {
            let mut y = x.matmul(self.weight.transpose(0, 1));
            if let Some(lora) = self.lora {
                y += lora.forward(x, LORA_SCALE);
            }
            if let Some(bias) = self.bias { y + bias } else { y }
        }
    }

    impl<D, Hidden, Bias, Rank> Mlp<D, Hidden, Bias, Rank> {
        fn forward<B, T>(self, x: Tensor![f32, B, T, D]) -> Tensor![f32, B, T, D] {
            self.down_proj.forward(self.gate_proj.forward(x).silu() * self.up_proj.forward(x))
        }
    }
);
