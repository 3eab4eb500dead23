//! The tables of the rotary position embedding.

use crate::graph;

graph!(
    /// The cosines and sines with which [`Tensor::rotary`](crate::Tensor::rotary) turns heads
    /// `[B, heads, T, width]` at these positions. Pair `i` has the frequency `base^(-2 i / width)`.
    #[track_caller]
    pub fn rotary_tables<B, T>(
        positions: Tensor![i64, B, T],
        width: usize,
        base: f64,
    ) -> (Tensor![f32, B, 1, T, width / 2], Tensor![f32, B, 1, T, width / 2]) {
        assert!(width % 2 == 0, "the width of a head must be even");
        let exponents = arange(width / 2).cast::<f32>() * 2.0 / width;
        rotary_tables_with(positions, exponents.rpow(base).recip())
    }

    /// As [`rotary_tables`], with each pair's frequency given, in radians for each position.
    #[track_caller]
    pub fn rotary_tables_with<B, T, Pairs>(
        positions: Tensor![i64, B, T],
        frequencies: Tensor![f32, Pairs],
    ) -> (Tensor![f32, B, 1, T, Pairs], Tensor![f32, B, 1, T, Pairs]) {
        let angles = positions.cast::<f32>().reshape([B, 1, T, 1]) * frequencies;
        (angles.cos(), angles.sin())
    }
);
