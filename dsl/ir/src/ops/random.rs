//! Random numbers, as integer arithmetic on a counter, so that every target draws the same ones.
//!
//! A run is repeated from its seed or its checkpoint, so the recipe must not change.

use crate::{Builder, DType, Dim, Init, Value};

/// `2^32` over the golden ratio. Its multiples spread evenly, and repeat only after `2^32` batches.
const PER_BATCH: i32 = 0x9e37_79b9_u32.cast_signed();
/// The same for the square root of 2, to keep the draws of one batch apart.
const PER_DRAW: u32 = 0x6a09_e667;

impl Builder {
    /// Uniform `u32`s, which differ for each call and each batch.
    pub(super) fn random_bits<'g>(&'g self, shape: &[Dim<'g>]) -> Value<'g> {
        let init = Init::Uniform(-f64::from(i32::MIN));
        let state = self.own_buffer("random", DType::I32, &[], init);
        let draw = self.count_draw();
        if draw == 0 {
            self.update(state, state + self.constant(PER_BATCH));
        }
        let key = state.cast(DType::U32) ^ self.constant(draw.wrapping_mul(PER_DRAW));
        let count = shape.iter().fold(Dim::fixed(1), |count, &len| count * len);
        let positions = self.arange(count).cast(DType::U32).reshape(shape);
        // Each key walks with its own odd step, so that no draw is a shifted copy of another.
        ((positions * (key | self.constant(1_u32))) ^ key).scrambled()
    }
}

impl Value<'_> {
    /// The finaliser of Appleby's MurmurHash3: each bit of a `u32` affects every bit of the result.
    fn scrambled(self) -> Self {
        let number = |value: u32| self.builder().constant(value);
        let folded = |bits: Self, shift| bits ^ (bits >> number(shift));
        folded(folded(folded(self, 16) * number(0x85eb_ca6b), 13) * number(0xc2b2_ae35), 16)
    }
}
