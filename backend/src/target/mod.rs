//! The machines that a graph can run on, as data.

mod chip;
mod file;
mod keys;
mod preset;

pub(crate) use chip::{Chip, MatrixMode, VectorUnit};
pub use file::MAX_BYTES as MAX_TARGET_FILE_BYTES;
pub use preset::Preset;

use crate::Error;
use keys::Key;

/// What a program runs on: a simulated chip, or the host's own cores.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    name: String,
    /// What a file of this target falls back on, for the keys that later releases add.
    base: Preset,
    machine: Machine,
}

#[derive(Clone, Debug, PartialEq)]
enum Machine {
    Host,
    Chip(Box<Chip>),
}

impl Machine {
    fn of(chip: Option<Chip>) -> Self {
        chip.map_or(Self::Host, |chip| Self::Chip(Box::new(chip)))
    }
}

/// The type in which products of `f16` operands are summed. Other operands are not affected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Partials {
    /// The accurate choice.
    #[default]
    F32,
    /// Less accurate, and up to twice as fast on the chip.
    F16,
}

impl Target {
    /// The target of a preset.
    pub fn of(preset: Preset) -> Self {
        Self { name: preset.name().into(), base: preset, machine: Machine::of(preset.chip()) }
    }

    /// Reads the text of a target file, which need not be UTF-8 to get a clear error.
    pub fn from_toml(text: impl AsRef<[u8]>) -> Result<Self, Error> {
        let file::Contents { name, base, chip } = file::read(text.as_ref())
            .map_err(|file::Fault { line, reason }| Error::TargetFile { line, cause: reason })?;
        Ok(Self { name, base, machine: Machine::of(chip) })
    }

    /// This target as a file, with every key and what it means.
    pub fn to_toml(&self) -> String {
        file::write(&self.name, self.base, self.chip())
    }

    /// The same chip with another number of tiles.
    pub fn with_tiles(self, tiles: usize) -> Result<Self, Error> {
        self.with("tiles", tiles)
    }

    /// The same chip with another size of tile, which includes the part reserved for code.
    pub fn with_tile_bytes(self, bytes: usize) -> Result<Self, Error> {
        self.with("tile_bytes", bytes)
    }

    /// The name that reports show.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The number of tiles. The host counts as one.
    pub fn tiles(&self) -> usize {
        self.chip().map_or(1, |chip| chip.tiles)
    }

    /// The size of each tile's memory, or `None` for the host.
    pub fn tile_bytes(&self) -> Option<usize> {
        self.chip().map(|chip| chip.tile_bytes)
    }

    /// Cycles per second, or `None` for the host.
    pub fn clock_hz(&self) -> Option<f64> {
        self.chip().map(|chip| chip.clock_hz)
    }

    pub(crate) fn chip(&self) -> Option<&Chip> {
        match &self.machine {
            Machine::Host => None,
            Machine::Chip(chip) => Some(chip),
        }
    }

    pub(crate) fn reserved_bytes(&self) -> usize {
        self.chip().map_or(0, |chip| chip.reserved_bytes)
    }

    /// Every buffer starts at a multiple of this: a vector on a tile, a cache line on the host.
    pub(crate) fn alignment(&self) -> usize {
        self.chip().map_or(64, |_| 8)
    }

    fn with(mut self, path: &str, figure: usize) -> Result<Self, Error> {
        let refusal = |cause| Error::InvalidTarget { cause };
        let Machine::Chip(chip) = &mut self.machine else {
            return Err(refusal(format!("`host` is no chip, so it has no `{path}`")));
        };
        let key = Key::at(path).expect("the callers name keys");
        key.set(chip, Some(figure as f64))
            .map_err(|wanted| refusal(format!("`{path}` must be {wanted}, not {figure}")))?;
        chip.check_room().map_err(refusal)?;
        Ok(self)
    }
}
