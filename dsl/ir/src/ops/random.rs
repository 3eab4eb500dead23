//! Random numbers, as integer arithmetic on a counter, so that every target draws the same ones.
//!
//! A run is repeated from its seed or its checkpoint, so the recipe must not change.

use crate::{
    Builder, Built, DType, Dim, Init, Value,
    valid::{RANDOM, STAND_IN},
};
use std::f64::consts::TAU;

/// `2^32` over the golden ratio. Its multiples spread evenly, and repeat only after `2^32` batches.
pub(crate) const PER_BATCH: i32 = 0x9e37_79b9_u32.cast_signed();
/// The same for the square root of 2, to keep the draws of one batch apart.
const PER_DRAW: u32 = 0x6a09_e667;

impl Builder {
    /// Floats that are uniform in `0..1`, anew in each batch.
    #[track_caller]
    pub fn random_uniform<'g>(&'g self, shape: &[Dim<'g>], dtype: DType) -> Value<'g> {
        self.operator("random_uniform", &[], || self.random_fractions(shape, dtype))
    }

    /// Floats that are normal, with a mean of 0 and a deviation of 1, anew in each batch.
    #[track_caller]
    pub fn random_normal<'g>(&'g self, shape: &[Dim<'g>], dtype: DType) -> Value<'g> {
        self.operator("random_normal", &[], || {
            // By Box and Muller's method.
            let one = self.scalar(1.0, dtype).widened()?;
            let fractions = || self.random_fractions(shape, one.dtype());
            let radius = ((one - fractions()?).log() * one.scalar_like(-2.0)).sqrt();
            Ok((radius * (fractions()? * one.scalar_like(TAU)).cos()).cast(dtype))
        })
    }

    /// Takes no more bits than the type holds, so that nothing rounds up to 1.
    fn random_fractions<'g>(&'g self, shape: &[Dim<'g>], dtype: DType) -> Built<'g> {
        let digits = match dtype {
            DType::BF16 => half::bf16::MANTISSA_DIGITS,
            DType::F16 => half::f16::MANTISSA_DIGITS,
            DType::F32 => f32::MANTISSA_DIGITS,
            _ => u32::BITS,
        };
        let unit = self.scalar(1.0, dtype).widened()?.scalar_like(0.5_f64.powi(digits as i32));
        let steps = self.random_bits(shape) >> self.constant(u32::BITS - digits);
        Ok((steps.cast(unit.dtype()) * unit).cast(dtype))
    }

    /// Uniform `u32`s, which differ for each call, each turn of a loop and each batch.
    pub(super) fn random_bits<'g>(&'g self, shape: &[Dim<'g>]) -> Value<'g> {
        let init = Init::Uniform(-f64::from(i32::MIN));
        let state = self.own_buffer(RANDOM, DType::I32, &[], init);
        let draw = self.count_draw();
        if draw == 0 {
            self.outside_regions(|| self.update(state, state + self.constant(PER_BATCH)));
        }
        let key = state.cast(DType::U32) ^ self.constant(draw.wrapping_mul(PER_DRAW));
        let turns = self.turns_so_far().into_iter();
        let key =
            turns.fold(key, |key, turn| (key.scrambled() + turn.cast(DType::U32)).scrambled());
        let count = shape.iter().fold(Dim::fixed(1), |count, &len| count * len);
        let positions = self.arange(count).cast(DType::U32).reshape(shape);
        // Position 1 would cancel all of the key but a bit, so it stands in for a far one.
        let far = self.own_buffer(STAND_IN, DType::U32, &[], Init::Constant(PER_DRAW.into()));
        let positions = positions.eq(self.constant(1_u32)).select(far, positions);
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
