//! A session of the model, and the tokens that its caches hold.

use anyhow::{Context, Result, ensure};
use tilewright::{
    Inputs, Report, Session, SessionBuilder,
    ndarray::{Array2, array},
};

/// A longer prompt goes in pieces of so many tokens, which bounds the working memory.
const PIECE: usize = 256;

/// Predicts the token after a text, and computes only the part of it that it has not seen.
pub struct Decoder {
    session: Session,
    cached: Vec<u32>,
}

impl Decoder {
    /// `builder` is that of [`logits`](super::logits), and `room` the most tokens of a text.
    ///
    /// # Errors
    /// Those of [`SessionBuilder::build`].
    pub fn new(builder: SessionBuilder, room: usize) -> Result<Self> {
        let builder = builder.bind("B", 1).bind("Room", room).bind_up_to("T", room.min(PIECE));
        Ok(Self { session: builder.build()?, cached: Vec::new() })
    }

    /// The logits of the token that follows `ids`.
    ///
    /// # Errors
    /// If there are no tokens or too many, or one is not in the vocabulary.
    pub fn logits(&mut self, ids: &[u32]) -> Result<Vec<f32>> {
        ensure!(!ids.is_empty(), "the prompt is empty");
        // The last token runs even if it is in the cache, which holds no logits.
        let seen = self.cached.iter().zip(&ids[..ids.len() - 1]).take_while(|(a, b)| a == b);
        self.cached.truncate(seen.count());
        let mut logits = Vec::new();
        for piece in ids[self.cached.len()..].chunks(PIECE) {
            let new = Array2::from_shape_fn((1, piece.len()), |(_, at)| i64::from(piece[at]));
            let kept = array![i64::try_from(self.cached.len())?];
            let inputs = Inputs::new().with("input_ids", new).with("kept", kept);
            logits = self.session.run(inputs)?[0].to_vec()?;
            self.cached.extend(piece);
        }
        Ok(logits)
    }

    /// Makes the next text run from its start.
    pub fn forget(&mut self) {
        self.cached.clear();
    }

    /// For each token but the first, minus the logarithm of its probability after those before it.
    ///
    /// # Errors
    /// Those of [`logits`](Self::logits).
    pub fn surprises(&mut self, ids: &[u32]) -> Result<Vec<f64>> {
        let surprise = |at: usize| {
            let logits = self.logits(&ids[..at])?;
            let own = *logits.get(ids[at] as usize).context("a token is not in the vocabulary")?;
            let most = logits.iter().copied().fold(own, f32::max);
            let total: f64 = logits.iter().map(|&logit| f64::from(logit - most).exp()).sum();
            Ok(total.ln() - f64::from(own - most))
        };
        (1..ids.len()).map(surprise).collect()
    }

    /// That of the latest run.
    pub fn report(&self) -> &Report {
        self.session.report()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::llama::{Config, logits};
    use tilewright::{Error, Target};

    fn decoder() -> Decoder {
        let config = Config {
            vocabulary: 11,
            layers: 2,
            width: 8,
            hidden: 12,
            heads: 4,
            groups: 2,
            head: 4,
            qkv_bias: 1,
            output_bias: 0,
            mlp_bias: 1,
            epsilon: 1e-6,
            theta: 100.0,
            scaling: None,
        };
        let builder = Session::builder(&logits::graph(true, &config)).target(Target::host());
        Decoder::new(builder.seed(0), PIECE + 9).unwrap()
    }

    #[test]
    fn the_probabilities_of_all_next_tokens_add_up_to_one() {
        let mut decoder = decoder();
        let probability = |id| (-decoder.surprises(&[3, 5, id]).unwrap()[1]).exp();
        assert!(((0..11).map(probability).sum::<f64>() - 1.0).abs() < 1e-6);
        assert!(decoder.surprises(&[3, 11]).is_err());
    }

    #[test]
    fn what_ran_before_makes_no_difference() {
        let text: Vec<u32> = (0..PIECE as u32 + 10).map(|at| at * at % 11).collect();
        let mut used = decoder();
        let error = used.logits(&text).unwrap_err();
        assert!(matches!(error.downcast_ref(), Some(Error::CacheFull { .. })), "{error}");
        for ids in [&text[..5], &text[..6], &text[..6], &[0, 1, 7], &text[..PIECE + 9], &[3]] {
            let (found, fresh) = (used.logits(ids).unwrap(), decoder().logits(ids).unwrap());
            assert!(found.iter().zip(&fresh).all(|(a, b)| (a - b).abs() < 1e-5), "{ids:?}");
        }
    }
}
