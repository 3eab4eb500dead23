//! The keys of a target file. Reading and writing both follow this one table.
//!
//! Files must open in every later release, so a key may be added, but never removed or redefined.

use super::chip::Chip;
use std::ops::RangeInclusive;

pub(super) struct Key {
    /// With its tables, as in `matrix.f32.depth`.
    pub path: &'static str,
    pub meaning: &'static str,
    /// Far wider than real chips need, yet no arithmetic on the values can overflow.
    pub range: RangeInclusive<f64>,
    pub field: fn(&mut Chip) -> Field<'_>,
}

pub(super) enum Field<'a> {
    Whole(&'a mut usize),
    Real(&'a mut f64),
}

impl<'a> From<&'a mut usize> for Field<'a> {
    fn from(field: &'a mut usize) -> Self {
        Self::Whole(field)
    }
}

impl<'a> From<&'a mut f64> for Field<'a> {
    fn from(field: &'a mut f64) -> Self {
        Self::Real(field)
    }
}

impl Key {
    /// Its table, which is empty at the top level, and its own name.
    pub fn table_and_name(&self) -> (&'static str, &'static str) {
        self.path.rsplit_once('.').unwrap_or(("", self.path))
    }

    pub fn at(path: &str) -> Option<&'static Self> {
        KEYS.iter().find(|key| key.path == path)
    }

    /// The error says what the figure must be.
    pub fn set(&self, chip: &mut Chip, figure: Option<f64>) -> Result<(), String> {
        let figure = figure.filter(|figure| self.range.contains(figure));
        let (least, most) = (*self.range.start(), *self.range.end());
        match (self.field)(chip) {
            Field::Whole(field) => {
                let wanted = || format!("a whole number from {least} to {most}");
                *field = figure.filter(|figure| figure.fract() == 0.0).ok_or_else(wanted)? as usize;
            }
            Field::Real(field) => {
                let wanted = || format!("a number from {} to {}", real(least), real(most));
                *field = figure.ok_or_else(wanted)?;
            }
        }
        Ok(())
    }
}

pub(super) fn real(value: f64) -> String {
    if value < 1e6 { value.to_string() } else { format!("{value:e}") }
}

const TIB: f64 = (1_u64 << 40) as f64;
const CYCLES: RangeInclusive<f64> = 0.0..=1e9;
const PER_CYCLE: RangeInclusive<f64> = 0.001..=1e9;
const PER_SECOND: RangeInclusive<f64> = 1.0..=1e18;
const COUNT: RangeInclusive<f64> = 1.0..=4096.0;

macro_rules! keys {
    ($($path:literal => $($field:ident).+, $range:expr, $meaning:literal;)*) => {
        &[$(Key {
            path: $path,
            meaning: $meaning,
            range: $range,
            field: |chip| Field::from(&mut chip.$($field).+),
        }),*]
    };
}

/// In the order in which they are written, so each table's keys stand together.
pub(super) const KEYS: &[Key] = keys! {
    "tiles" => tiles, 1.0..=65535.0, "identical, each with a private memory";
    "tile_bytes" => tile_bytes, 1.0..=TIB, "the memory of one tile";
    "reserved_bytes" => reserved_bytes, 0.0..=TIB, "the part of it that holds code";
    "clock_hz" => clock_hz, PER_SECOND, "cycles per second";
    "host_bytes_per_second" => host_bytes_per_second, PER_SECOND, "the link for inputs and outputs";
    "sync_cycles" => sync_cycles, CYCLES, "a barrier across the chip";

    "exchange.bytes_per_cycle" => exchange.bytes_per_cycle, PER_CYCLE, "what one tile can send, and receive";
    "exchange.pair_speedup" => exchange.pair_speedup, 1.0..=2.0, "how much quicker two neighbours receive the same data";
    "exchange.phase_cycles" => exchange.phase_cycles, CYCLES, "the fixed cost of an exchange";

    "matrix.block_load_cycles" => matrix.block_load_cycles, CYCLES, "loading a block of the larger operand";
    "matrix.f32.depth" => matrix.f32.depth, COUNT, "the block's length along the summed axis";
    "matrix.f32.width" => matrix.f32.width, COUNT, "its other length";
    "matrix.f32.flops_per_cycle" => matrix.f32.flops_per_cycle, PER_CYCLE, "the peak of one tile";
    "matrix.f16.depth" => matrix.f16.depth, COUNT, "likewise for f16, summed in f16";
    "matrix.f16.width" => matrix.f16.width, COUNT, "";
    "matrix.f16.flops_per_cycle" => matrix.f16.flops_per_cycle, PER_CYCLE, "";
    "matrix.f16_with_f32_partials.depth" => matrix.f16_with_f32_partials.depth, COUNT, "likewise for f16, summed in f32";
    "matrix.f16_with_f32_partials.width" => matrix.f16_with_f32_partials.width, COUNT, "";
    "matrix.f16_with_f32_partials.flops_per_cycle" => matrix.f16_with_f32_partials.flops_per_cycle, PER_CYCLE, "";

    "vector.workers" => vector.workers, COUNT, "they take turns, a vector each";
    "vector.bytes" => vector.bytes, COUNT, "the width of a vector";
    "vector.launch_cycles" => vector.launch_cycles, CYCLES, "starting a vertex";
    "vector.emulation_factor" => vector.emulation_factor, 1.0..=1e6, "how much slower bf16 and 64-bit types are";
    "vector.cycles.memory" => vector.memory, CYCLES, "for each vector: loading and storing it";
    "vector.cycles.add" => vector.add, CYCLES, "also multiplying, comparing and casting";
    "vector.cycles.divide" => vector.divide, CYCLES, "";
    "vector.cycles.sqrt" => vector.sqrt, CYCLES, "";
    "vector.cycles.exp" => vector.exp, CYCLES, "";
    "vector.cycles.log" => vector.log, CYCLES, "";
    "vector.cycles.tanh" => vector.tanh, CYCLES, "also the sigmoid";
    "vector.cycles.series" => vector.series, CYCLES, "erf, sin and the like";
};
