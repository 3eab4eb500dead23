//! The machines that a graph can run on, as data.

mod chip;
mod file;
mod keys;
mod preset;

pub(crate) use chip::{Chip, MatrixMode, VectorUnit};

use crate::Error;
use keys::Key;
use preset::Preset;
use std::{fs::File, io::Read, path::Path};

/// What a session runs on: a simulated chip, or the host's own cores.
///
/// The default is [`mk2`](Self::mk2).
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
    /// A model of Graphcore's GC2: 1,216 tiles of 256 KiB at 1.6 GHz.
    pub fn mk1() -> Self {
        Self::of(Preset::Mk1)
    }

    /// A model of Graphcore's GC200: 1,472 tiles of 624 KiB at 1.325 GHz.
    pub fn mk2() -> Self {
        Self::of(Preset::Mk2)
    }

    /// A model of Graphcore's Bow: [`mk2`](Self::mk2) at 1.85 GHz.
    pub fn bow() -> Self {
        Self::of(Preset::Bow)
    }

    /// 16 tiles of 64 KiB with little overhead, so that small tensors spread over them.
    /// For tests and teaching.
    pub fn tiny() -> Self {
        Self::of(Preset::Tiny)
    }

    /// This computer: the fastest way to the numbers. It has no memory limit and counts no cycles.
    pub fn host() -> Self {
        Self::of(Preset::Host)
    }

    /// Every preset.
    pub fn presets() -> impl Iterator<Item = Self> {
        Preset::ALL.into_iter().map(Self::of)
    }

    /// The preset of this name, if there is one.
    pub fn preset(name: &str) -> Option<Self> {
        Preset::named(name).map(Self::of)
    }

    /// Reads a target file, such as [`to_toml`](Self::to_toml) writes.
    ///
    /// # Errors
    /// [`Error::Io`], and those of [`from_toml`](Self::from_toml).
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(file::MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(Error::io(path))?;
        Self::from_file(&bytes, Some(path))
    }

    /// Reads the text of a target file. Keys that it leaves out are those of its `base` preset.
    ///
    /// ```
    /// # use tilewright_backend::Target;
    /// let target = Target::from_toml("format = 1\nbase = 'bow'\ntiles = 736")?;
    /// assert_eq!((target.tiles(), target.clock_hz()), (736, Target::bow().clock_hz()));
    /// # Ok::<(), tilewright_backend::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::TargetFile`] for bad syntax, a newer format, an unknown key or an impossible value.
    pub fn from_toml(text: &str) -> Result<Self, Error> {
        Self::from_file(text.as_bytes(), None)
    }

    /// This target as a file, with every key and what it means.
    pub fn to_toml(&self) -> String {
        file::write(&self.name, self.base, self.chip())
    }

    /// The same chip with another number of tiles.
    ///
    /// # Errors
    /// [`Error::InvalidTarget`] for [`host`](Self::host), and where a target file would be refused.
    pub fn with_tiles(self, tiles: usize) -> Result<Self, Error> {
        self.with("tiles", tiles)
    }

    /// The same chip with another size of tile, which includes the part reserved for code.
    ///
    /// # Errors
    /// [`Error::InvalidTarget`] for [`host`](Self::host), and where a target file would be refused.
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

    fn of(preset: Preset) -> Self {
        Self { name: preset.name().into(), base: preset, machine: Machine::of(preset.chip()) }
    }

    fn from_file(bytes: &[u8], path: Option<&Path>) -> Result<Self, Error> {
        let file::Contents { name, base, chip } =
            file::read(bytes).map_err(|file::Fault { line, reason }| Error::TargetFile {
                path: path.map(Path::to_owned),
                line,
                cause: reason,
            })?;
        Ok(Self { name, base, machine: Machine::of(chip) })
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

impl Default for Target {
    fn default() -> Self {
        Self::mk2()
    }
}
