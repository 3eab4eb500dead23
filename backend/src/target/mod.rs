//! The machines that a graph can run on, as data.

mod accuracy;
mod chip;
mod code;
mod file;
mod keys;
mod links;
mod matrix;
mod memory;
mod preset;
mod vector;

pub use accuracy::Accuracy;
pub(crate) use chip::Chip;
pub use file::MAX_BYTES as MAX_TARGET_FILE_BYTES;
pub(crate) use links::{Likes, Topology};
pub(crate) use matrix::{Format, MatrixMode};
pub use preset::Preset;
pub(crate) use vector::VectorUnit;

use crate::Error;
use keys::{Figure, KEYS, Key};
use tilewright_ir::Printable;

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
        self.with_keys([("tiles", &*tiles.to_string())])
    }

    /// The same chip with another size of tile, which includes the part reserved for code.
    pub fn with_tile_bytes(self, bytes: usize) -> Result<Self, Error> {
        self.with_keys([("tile_bytes", &*bytes.to_string())])
    }

    /// So many of this chip, linked.
    pub fn with_chips(self, chips: usize) -> Result<Self, Error> {
        if self.chips() == chips {
            Ok(self)
        } else {
            self.with_keys([("chips", &*chips.to_string())])
        }
    }

    /// The number of chips. The host counts as one.
    pub fn chips(&self) -> usize {
        self.chip().map_or(1, |chip| chip.chips)
    }

    /// The size of each chip's DRAM, if it has any.
    pub fn dram_bytes(&self) -> Option<usize> {
        Some(self.chip()?.dram()?.bytes)
    }

    /// The name that reports show.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The number of tiles of one chip. The host counts as one.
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

    /// The error that was measured, if this is a preset as it comes, and one was.
    pub fn accuracy(&self) -> Option<Accuracy> {
        let preset = Self::of(self.base).with_chips(self.chips()).ok()?;
        Accuracy::of(self.base, self.chips()).filter(|_| *self == preset)
    }

    /// The same target, with other figures.
    pub(crate) fn with_figures(&self, chip: &Chip) -> Self {
        Self {
            name: self.name.clone(),
            base: self.base,
            machine: Machine::Chip(Box::new(chip.clone())),
        }
    }

    /// How its chips are linked.
    pub(crate) fn topology(&self) -> Topology {
        self.chip().map_or(Topology::None, |chip| chip.links.topology)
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

    /// The keys of a target file that are figures of a chip.
    pub fn keys() -> impl Iterator<Item = &'static str> {
        KEYS.iter().map(|key| key.path.as_str())
    }

    /// Those that it has, each with its figure as JSON.
    pub(crate) fn figures(&self) -> Vec<(&'static str, String)> {
        let Some(chip) = self.chip() else { return Vec::new() };
        let (keys, mut copy) = (KEYS.iter().filter(|key| key.is_in(chip)), chip.clone());
        keys.map(|key| (key.path.as_str(), key.text(&mut copy))).collect()
    }

    /// Whether one figure of a key makes a better chip than another, if either does.
    pub fn compare_figures(path: &str, one: f64, other: f64) -> Option<std::cmp::Ordering> {
        let order = one.partial_cmp(&other)?;
        match Key::at(path)?.better {
            keys::Better::More => Some(order),
            keys::Better::Less => Some(order.reverse()),
            keys::Better::Neither => order.is_eq().then_some(order),
        }
    }

    /// Refuses a key that no file has, and a value that no chip could have for it.
    pub fn check_key(path: &str, value: &str) -> Result<(), Error> {
        set(&mut Preset::Mk2.chip().expect("it is a chip"), path, value)
    }

    /// The same target, as if these lines of its file were changed. Values are without quotes.
    pub fn with_keys<'a>(
        mut self,
        keys: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, Error> {
        for (path, value) in keys {
            let Machine::Chip(chip) = &mut self.machine else {
                return Err(Error::InvalidTarget {
                    cause: format!("`host` is no chip, so it has no `{path}`"),
                });
            };
            set(chip, path, value)?;
        }
        let conflict = self.chip().and_then(|chip| chip.check().err());
        conflict.map_or(Ok(self), |conflict| Err(Error::InvalidTarget { cause: conflict.reason }))
    }
}

fn set(chip: &mut Chip, path: &str, value: &str) -> Result<(), Error> {
    let refusal = |cause: String| Error::InvalidTarget { cause: Printable(cause).to_string() };
    let key = Key::at(path).ok_or_else(|| refusal(format!("a target file has no key `{path}`")))?;
    let figure = value.replace('_', "").parse().map_or(Figure::Text(value), Figure::Number);
    key.set(chip, figure)
        .map_err(|wanted| refusal(format!("`{path}` must be {wanted}, not {value}")))
}
