//! The weights that a checkpoint of changes leaves out, which it knows by their hashes.

use crate::{
    error::Error,
    weights::{Weights, metadata::LEFT_OUT, read::read_as},
};
use tilewright_ir::{DType, LazyTensor};

/// How many elements are read at a time. It is whole words of any type.
const PIECE: usize = 1 << 18;

/// A hash of a parameter's values. It has 53 bits, since a checkpoint's settings are `f64`s.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Fingerprint(f64);

impl Fingerprint {
    /// That of the values as the graph takes them, so that a file may be converted exactly.
    /// Checkpoints store it, so the hash can never change, which std's does not promise.
    pub fn of(name: &str, values: &LazyTensor, dtype: DType) -> Result<Self, Error> {
        let mix = |hash: u64, word: u64| {
            (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
        };
        let (mut hash, elements) = (1, values.elements());
        for first in (0..elements).step_by(PIECE) {
            let piece = read_as(name, &values.part(first..elements.min(first + PIECE)), dtype)?;
            let (words, rest) = piece.as_bytes().as_chunks();
            let words = words.iter().copied().map(u64::from_le_bytes);
            hash = words.chain(rest.iter().map(|&byte| byte.into())).fold(hash, mix);
        }
        Ok(Self((mix(hash, hash >> 32) >> 11) as f64))
    }

    /// What a checkpoint has for a parameter that it leaves out.
    pub fn saved_in(checkpoint: &Weights, name: &str) -> Option<Self> {
        checkpoint.settings().get(&key(name)).copied().map(Self)
    }

    /// The entry for a checkpoint's metadata.
    pub fn setting(self, name: &str) -> (String, f64) {
        (key(name), self.0)
    }
}

fn key(name: &str) -> String {
    format!("{LEFT_OUT}.{name}")
}
