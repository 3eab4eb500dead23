//! Layers for the cases that call into another crate.

pub mod lints;

use tilewright::prelude::*;

/// Private, so that a caller can only get it from this crate's own scope.
const EXPANSION: usize = 4;

graph!(
    /// The parameters of [`mlp`].
    pub struct Mlp<D> {
        up: nn::Linear<D, { EXPANSION * D }>,
        down: nn::Linear<{ EXPANSION * D }, D>,
    }

    /// Two layers, of which the first is wider.
    pub fn mlp<B, D>(x: Tensor![f32, B, D], p: Mlp<D>) -> Tensor![f32, B, D] {
        nn::linear(nn::linear(x, p.up).gelu(), p.down)
    }

    /// Widens each row.
    pub fn widen<B, D>(x: Tensor![f32, B, D], p: Mlp<D>) -> Tensor![f32, B, EXPANSION * D] {
        nn::linear(x, p.up)
    }
);
