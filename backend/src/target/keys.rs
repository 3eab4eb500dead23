//! The keys of a target file. Reading and writing both follow this one table.
//!
//! Files must open in every later release, so a key may be added, but never removed or redefined.

use super::{
    chip::Chip,
    links::Topology,
    matrix::{Format, MatrixMode},
    vector::Factors,
};
use std::{ops::RangeInclusive, sync::LazyLock};
use tilewright_ir::DType;

pub(super) struct Key {
    /// With its tables, as in `matrix.f32.depth`.
    pub path: String,
    pub meaning: &'static str,
    pub better: Better,
    /// Far wider than real chips need, yet no arithmetic on the values can overflow.
    range: RangeInclusive<f64>,
    place: Place,
}

/// Which figures of a key make the better chip.
#[derive(Clone, Copy)]
pub(super) enum Better {
    More,
    Less,
    Neither,
}

/// Where a chip keeps the figure of a key.
#[derive(Clone, Copy)]
enum Place {
    Chip(fn(&mut Chip) -> Field<'_>),
    /// A chip may lack this table.
    Mode(Format, fn(&mut MatrixMode) -> Field<'_>),
    /// Likewise.
    Factors(DType, fn(&mut Factors) -> Field<'_>),
}

pub(super) enum Field<'a> {
    Whole(&'a mut usize),
    Real(&'a mut f64),
    Format(&'a mut Option<Format>),
    Topology(&'a mut Topology),
}

/// What a file gives for a key.
#[derive(Clone, Copy)]
pub(super) enum Figure<'a> {
    Number(f64),
    Text(&'a str),
    Other,
}

/// How a file says that each product is in the format of its operands.
pub(super) const OWN_FORMAT: &str = "own";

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

impl<'a> From<&'a mut Option<Format>> for Field<'a> {
    fn from(field: &'a mut Option<Format>) -> Self {
        Self::Format(field)
    }
}

impl<'a> From<&'a mut Topology> for Field<'a> {
    fn from(field: &'a mut Topology) -> Self {
        Self::Topology(field)
    }
}

impl Key {
    /// Its table, which is empty at the top level, and its own name.
    pub fn table_and_name(&self) -> (&str, &str) {
        self.path.rsplit_once('.').unwrap_or(("", &self.path))
    }

    pub fn at(path: &str) -> Option<&'static Self> {
        KEYS.iter().find(|key| key.path == path)
    }

    pub fn is_in(&self, chip: &Chip) -> bool {
        match self.place {
            Place::Chip(_) => true,
            Place::Mode(format, _) => chip.matrix.others.contains_key(&format),
            Place::Factors(dtype, _) => chip.factors.contains_key(&dtype),
        }
    }

    /// The path of the key that it multiplies, if it is a factor.
    pub fn scales(&self) -> Option<String> {
        let (_, name) = self.table_and_name();
        matches!(self.place, Place::Factors(..)).then(|| format!("vector.cycles.{name}"))
    }

    /// Adds its table to a chip that lacks it: a mode of zeros, or factors of 1.
    pub fn field<'a>(&self, chip: &'a mut Chip) -> Field<'a> {
        match self.place {
            Place::Chip(field) => field(chip),
            Place::Mode(format, field) => field(chip.matrix.others.entry(format).or_default()),
            Place::Factors(dtype, field) => {
                field(chip.factors.entry(dtype).or_insert(Factors::all(1.0)))
            }
        }
    }

    /// Its figure, as both TOML and JSON write it.
    pub fn text(&self, chip: &mut Chip) -> String {
        match self.field(chip) {
            Field::Whole(value) => value.to_string(),
            Field::Real(value) => real(*value),
            Field::Format(value) => format!("\"{}\"", value.map_or(OWN_FORMAT, Format::name)),
            Field::Topology(value) => format!("\"{}\"", value.name()),
        }
    }

    /// The error says what the figure must be.
    pub fn set(&self, chip: &mut Chip, figure: Figure) -> Result<(), String> {
        let (least, most) = (*self.range.start(), *self.range.end());
        let is_in_range = |number| self.range.contains(&number);
        match (self.field(chip), figure) {
            (Field::Whole(field), Figure::Number(it)) if is_in_range(it) && it.fract() == 0.0 => {
                *field = it as usize;
            }
            (Field::Whole(_), _) => return Err(format!("a whole number from {least} to {most}")),
            (Field::Real(field), Figure::Number(it)) if is_in_range(it) => *field = it,
            (Field::Real(_), _) => {
                return Err(format!("a number from {} to {}", real(least), real(most)));
            }
            (Field::Topology(field), _) => {
                let is_named =
                    |it: &Topology| matches!(figure, Figure::Text(name) if name == it.name());
                *field = Topology::ALL.into_iter().find(is_named).ok_or_else(|| {
                    format!("one of \"{}\"", Topology::ALL.map(Topology::name).join("\", \""))
                })?;
            }
            (Field::Format(field), Figure::Text(OWN_FORMAT)) => *field = None,
            (Field::Format(field), _) => {
                let is_named =
                    |it: &Format| matches!(figure, Figure::Text(name) if name == it.name());
                *field = Some(Format::all().find(is_named).ok_or_else(|| {
                    let names = Vec::from_iter(Format::all().map(Format::name)).join(", ");
                    format!("\"{OWN_FORMAT}\" or the name of a mode ({names})")
                })?);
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

const FACTOR: RangeInclusive<f64> = 0.0..=1e6;
const CODE_BYTES: RangeInclusive<f64> = 0.0..=1e6;

/// Keys under a prefix, whose fields `$place` finds.
macro_rules! keys {
    ($prefix:expr, $place:expr; $($path:literal => $($field:ident).+, $better:ident, $range:expr, $meaning:literal;)*) => {
        [$(Key {
            path: format!("{}{}", $prefix, $path),
            meaning: $meaning,
            better: Better::$better,
            range: $range,
            place: $place(|it| Field::from(&mut it.$($field).+)),
        }),*]
    };
}

/// In the order in which they are written, so each table's keys stand together.
pub(super) static KEYS: LazyLock<Vec<Key>> = LazyLock::new(|| {
    let modes = Format::all().filter(|format| !format.is_standard()).flat_map(of_mode);
    let factors = DType::ALL.iter().copied().flat_map(of_factors);
    of_chip().chain(modes).chain(of_vector_unit()).chain(factors).collect()
});

fn of_chip() -> impl Iterator<Item = Key> {
    let keys = keys! { "", Place::Chip;
        "chips" => chips, More, COUNT, "identical, and linked as `links` says";
        "tiles" => tiles, More, 1.0..=65535.0, "identical, each with a private memory";
        "io_tiles" => io_tiles, Neither, 0.0..=65534.0, "those that only buffer the host link, while the rest compute";
        "tile_bytes" => tile_bytes, More, 1.0..=TIB, "the memory of one tile";
        "reserved_bytes" => reserved_bytes, Less, 0.0..=TIB, "the part of it that holds stacks and the code of any program";
        "clock_hz" => clock_hz, More, PER_SECOND, "cycles per second";
        "host_bytes_per_second" => host_bytes_per_second, More, PER_SECOND, "the link for inputs and outputs";
        "host_seconds_per_run" => host_seconds_per_run, Less, 0.0..=1e3, "starting a run, and learning of its end";
        "sync_cycles" => sync_cycles, Less, CYCLES, "a barrier across the chip";
        "operator_cycles" => operator_cycles, Less, CYCLES, "starting an operator or a collective, once for all its turns";

        "code.operator_bytes" => code.operator_bytes, Less, CODE_BYTES, "what each operator adds to the reserve of its tiles";
        "code.distinct_operator_bytes" => code.distinct_operator_bytes, Less, CODE_BYTES, "more, if it is the first of its kind and shape";

        "exchange.bytes_per_cycle" => exchange.bytes_per_cycle, More, PER_CYCLE, "what one tile can send, and receive";
        "exchange.pair_speedup" => exchange.pair_speedup, More, 1.0..=2.0, "how much quicker two neighbours receive the same data";
        "exchange.phase_cycles" => exchange.phase_cycles, Less, CYCLES, "the fixed cost of an exchange";
        "exchange.buffers" => exchange.buffers, More, 1.0..=2.0, "with 2, a turn's operands arrive during the turn before";

        "mesh.columns" => mesh.columns, Neither, 0.0..=65535.0, "of a torus whose links are shared; 0 for all-to-all";
        "mesh.link_bytes_per_cycle" => mesh.link_bytes_per_cycle, More, PER_CYCLE, "to each of a tile's four neighbours";
        "mesh.hop_cycles" => mesh.hop_cycles, Less, CYCLES, "from one tile to the next";

        "dram.bytes" => dram.bytes, More, 0.0..=TIB * 16.0, "of each chip; 0 for none";
        "dram.bytes_per_second" => dram.bytes_per_second, More, PER_SECOND, "what reads and writes reach together";
        "dram.latency_cycles" => dram.latency_cycles, Less, CYCLES, "until the first byte of a transfer";
        "dram.parameter_share" => dram.parameter_share, Neither, 0.0..=1.0, "the most of a tile that parameters may keep for good";

        "links.topology" => links.topology, Neither, COUNT, "\"line\", \"ring\", \"switch\" or \"none\"";
        "links.bytes_per_second" => links.bytes_per_second, More, PER_SECOND, "between two chips, each way";
        "links.hop_seconds" => links.hop_seconds, Less, 0.0..=1e3, "from one chip to the next";
        "links.chips_per_host_link" => links.chips_per_host_link, Less, COUNT, "how many share a link to the host";

        "matrix.block_load_cycles" => matrix.block_load_cycles, Less, CYCLES, "loading a block of the larger operand";
        "matrix.least_rows" => matrix.least_rows, Less, COUNT, "fewer rows of the other cost as much as so many";
        "matrix.unpack_cycles" => matrix.unpack_cycles, Less, CYCLES, "for each byte of those, beyond the arithmetic";
        "matrix.multiply_as" => matrix.multiply_as, Neither, COUNT, "or a mode, such as \"f8\", in which to cost every product";
        "matrix.f32.depth" => matrix.f32.depth, Neither, COUNT, "the block's length along the summed axis";
        "matrix.f32.width" => matrix.f32.width, Neither, COUNT, "its other length";
        "matrix.f32.flops_per_cycle" => matrix.f32.flops_per_cycle, More, PER_CYCLE, "the peak of one tile";
        "matrix.f16.depth" => matrix.f16.depth, Neither, COUNT, "likewise for f16, summed in f16";
        "matrix.f16.width" => matrix.f16.width, Neither, COUNT, "";
        "matrix.f16.flops_per_cycle" => matrix.f16.flops_per_cycle, More, PER_CYCLE, "";
        "matrix.f16_with_f32_partials.depth" => matrix.f16_with_f32_partials.depth, Neither, COUNT, "likewise for f16, summed in f32";
        "matrix.f16_with_f32_partials.width" => matrix.f16_with_f32_partials.width, Neither, COUNT, "";
        "matrix.f16_with_f32_partials.flops_per_cycle" => matrix.f16_with_f32_partials.flops_per_cycle, More, PER_CYCLE, "";
    };
    keys.into_iter()
}

fn of_mode(format: Format) -> [Key; 3] {
    let place = |field: fn(&mut MatrixMode) -> Field<'_>| Place::Mode(format, field);
    keys! { format_args!("matrix.{format}."), place;
        "depth" => depth, Neither, COUNT, "";
        "width" => width, Neither, COUNT, "";
        "flops_per_cycle" => flops_per_cycle, More, PER_CYCLE, "";
    }
}

fn of_vector_unit() -> impl Iterator<Item = Key> {
    let keys = keys! { "", Place::Chip;
        "vector.workers" => vector.workers, More, COUNT, "they take turns, a vector each";
        "vector.bytes" => vector.bytes, More, COUNT, "the width of a vector";
        "vector.launch_cycles" => vector.launch_cycles, Less, CYCLES, "starting a vertex";
        "vector.rearrange_launches" => vector.rearrange_launches, Less, FACTOR, "how many of those it takes to rearrange an operand";
        "vector.emulation_factor" => vector.emulation_factor, Less, 1.0..=1e6, "how much slower bf16 and 64-bit types are";
        "vector.gelu_adds" => vector.gelu_adds, Less, FACTOR, "the additions of a GELU, beside its tanh";
        "vector.product_adds" => vector.product_adds, Less, FACTOR, "those of a multiply-add, for a type without a mode";
        "vector.cycles.memory" => vector.memory, Less, CYCLES, "for each vector: loading and storing it";
        "vector.cycles.add" => vector.add, Less, CYCLES, "also multiplying, comparing and casting";
        "vector.cycles.divide" => vector.divide, Less, CYCLES, "";
        "vector.cycles.sqrt" => vector.sqrt, Less, CYCLES, "";
        "vector.cycles.exp" => vector.exp, Less, CYCLES, "";
        "vector.cycles.log" => vector.log, Less, CYCLES, "";
        "vector.cycles.tanh" => vector.tanh, Less, CYCLES, "also the sigmoid";
        "vector.cycles.series" => vector.series, Less, CYCLES, "erf, sin and the like";
        "vector.cycles.shuffle" => vector.shuffle, Less, CYCLES, "moving its elements one by one";
    };
    keys.into_iter()
}

fn of_factors(dtype: DType) -> [Key; 8] {
    let place = |field: fn(&mut Factors) -> Field<'_>| Place::Factors(dtype, field);
    keys! { format_args!("vector.factors.{dtype}."), place;
        "memory" => memory, Less, FACTOR, "times `vector.cycles`, for this type";
        "add" => add, Less, FACTOR, "";
        "divide" => divide, Less, FACTOR, "";
        "sqrt" => sqrt, Less, FACTOR, "";
        "exp" => exp, Less, FACTOR, "";
        "log" => log, Less, FACTOR, "";
        "tanh" => tanh, Less, FACTOR, "";
        "series" => series, Less, FACTOR, "";
    }
}
