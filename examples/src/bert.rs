//! BERT-large in `f16`, with the loss that it is pretrained by.

use tilewright::prelude::*;

const VOCABULARY: usize = 30522;
const POSITIONS: usize = 512;
const WIDTH: usize = 1024;
const INNER: usize = 4096;
const HEADS: usize = 16;
const LAYERS: usize = 24;
const MASKED: usize = 20;
const EPSILON: f64 = 1e-12;
const DROPOUT: f64 = 0.1;

graph!(
    /// The parameters.
    pub struct Bert {
        words: nn::Embedding<VOCABULARY, WIDTH, f16>,
        positions: nn::Embedding<POSITIONS, WIDTH, f16>,
        norm: nn::LayerNorm<WIDTH, f16>,
        layers: [Layer; LAYERS],
        transform: nn::Linear<WIDTH, WIDTH, f16>,
        last_norm: nn::LayerNorm<WIDTH, f16>,
        decoder: nn::Linear<WIDTH, VOCABULARY, f16>,
    }

    struct Layer {
        query: nn::Linear<WIDTH, WIDTH, f16>,
        key: nn::Linear<WIDTH, WIDTH, f16>,
        value: nn::Linear<WIDTH, WIDTH, f16>,
        attention_output: Output<WIDTH>,
        intermediate: nn::Linear<WIDTH, INNER, f16>,
        output: Output<INNER>,
    }

    struct Output<In> {
        dense: nn::Linear<In, WIDTH, f16>,
        norm: nn::LayerNorm<WIDTH, f16>,
    }

    /// The loss of guessing the masked tokens, which come first in each sequence.
    pub fn loss<B, T>(
        ids: Tensor![i64, B, T],
        labels: Tensor![i64, B, MASKED],
        #[param(flatten)] p: Bert,
    ) -> Tensor![f16] {
        let embedded = p.words.forward(ids) + p.positions.weight.slice(s![..T]);
        let mut x = p.norm.forward(embedded, EPSILON).dropout(DROPOUT);
        for layer in p.layers {
            let mixed = nn::attention(
                layer.query.forward(x),
                layer.key.forward(x),
                layer.value.forward(x),
                HEADS,
                None,
            );
            x = layer.attention_output.forward(mixed, x);
            x = layer.output.forward(layer.intermediate.forward(x).gelu(), x);
        }
        let masked = p.transform.forward(x.slice(s![.., ..MASKED]));
        p.decoder.forward(p.last_norm.forward(masked.gelu(), EPSILON)).cross_entropy(labels)
    }

    impl<In> Output<In> {
        fn forward<B, T>(
            self,
            x: Tensor![f16, B, T, In],
            residual: Tensor![f16, B, T, WIDTH],
        ) -> Tensor![f16, B, T, WIDTH] {
            self.norm.forward(residual + self.dense.forward(x).dropout(DROPOUT), EPSILON)
        }
    }
);

/// The `mk2` chips that [`profile_training`] makes a pipeline of.
pub const CHIPS: usize = 16;
/// Those of a micro-batch, of 128 tokens each.
pub const SEQUENCES: usize = 4;

/// The report of one update by AdamW, from so many micro-batches.
///
/// # Errors
/// If the accumulation is 0.
pub fn profile_training(accumulation: usize) -> Result<tilewright::Report, tilewright::Error> {
    Session::builder(&loss::graph())
        .bind("B", SEQUENCES)
        .bind("T", 128)
        .train("output", AdamW::new(1e-4))
        .data_flow(DataFlow::from_names(1, ["output"])?.accumulate(accumulation)?)
        .target(Target::mk2().with_chips(CHIPS)?)
        .split(Split::Pipeline)
        .profile()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_fits_and_its_bubble_shrinks_with_accumulation() {
        for accumulation in [16, 256] {
            let report = profile_training(accumulation).unwrap();
            assert!(report.memory().fits(), "{report}");
            // The embedding and the decoder fill a chip each and do little, so fewer stages count.
            let formula = |stages: usize| (stages - 1) as f64 / (accumulation + stages - 1) as f64;
            assert!((formula(10)..formula(CHIPS)).contains(&report.bubble()), "{report}");
        }
    }
}
