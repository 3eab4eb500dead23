//! The machines that a session can run on, and their files.

use crate::error::Error;
use std::{fmt, fs::File, io::Read, path::Path};
use tilewright_backend::{self as backend, Accuracy, MAX_TARGET_FILE_BYTES, Preset};

/// What a session runs on: a simulated chip, or the host's own cores.
///
/// The default is [`mk2`](Self::mk2).
#[derive(Clone, PartialEq)]
pub struct Target(pub(crate) backend::Target);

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

    /// A model of Graphcore's C600 card: [`mk2`](Self::mk2) at 1.5 GHz, with its link to the host,
    /// and 64 of its tiles set aside for transfers. It is the one measured on whole models.
    pub fn c600() -> Self {
        Self::of(Preset::C600)
    }

    /// A model of Tenstorrent's Wormhole: 8 x 8 tiles of 1,464 KiB on a mesh at 1 GHz, with 12 GiB of
    /// DRAM. [With](Self::with_chips) 2 chips it is an n300, and with 8 a T3000.
    pub fn wormhole() -> Self {
        Self::of(Preset::Wormhole)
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
            .and_then(|file| file.take(MAX_TARGET_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(Error::io(path))?;
        backend::Target::from_toml(bytes).map(Self).map_err(|error| match error.into() {
            Error::TargetFile { line, cause, .. } => {
                Error::TargetFile { path: Some(path.into()), line, cause }
            }
            other => other,
        })
    }

    /// Reads the text of a target file. Keys that it leaves out are those of its `base` preset.
    ///
    /// ```
    /// # use tilewright::Target;
    /// let target = Target::from_toml("format = 1\nbase = 'bow'\ntiles = 736")?;
    /// assert_eq!((target.tiles(), target.clock_hz()), (736, Target::bow().clock_hz()));
    /// # Ok::<(), tilewright::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::TargetFile`] for bad syntax, a newer format, an unknown key or an impossible value.
    pub fn from_toml(text: &str) -> Result<Self, Error> {
        Ok(Self(backend::Target::from_toml(text)?))
    }

    /// This target as a file, with every key and what it means.
    pub fn to_toml(&self) -> String {
        self.0.to_toml()
    }

    /// The same chip with another number of tiles.
    ///
    /// # Errors
    /// [`Error::InvalidTarget`] for [`host`](Self::host), and where a target file would be refused.
    pub fn with_tiles(self, tiles: usize) -> Result<Self, Error> {
        Ok(Self(self.0.with_tiles(tiles)?))
    }

    /// The same chip with another size of tile, which includes the part reserved for code.
    ///
    /// # Errors
    /// [`Error::InvalidTarget`] for [`host`](Self::host), and where a target file would be refused.
    pub fn with_tile_bytes(self, bytes: usize) -> Result<Self, Error> {
        Ok(Self(self.0.with_tile_bytes(bytes)?))
    }

    /// So many of this chip, linked. [`split`](crate::SessionBuilder::split) says how a model is laid
    /// over them.
    ///
    /// # Errors
    /// [`Error::InvalidTarget`] for none, for more than 4,096, and for several where the target has
    /// no links, as [`host`](Self::host) has not.
    pub fn with_chips(self, chips: usize) -> Result<Self, Error> {
        Ok(Self(self.0.with_chips(chips)?))
    }

    /// The number of chips. The host counts as one.
    pub fn chips(&self) -> usize {
        self.0.chips()
    }

    /// The size of each chip's DRAM, if it has any.
    pub fn dram_bytes(&self) -> Option<usize> {
        self.0.dram_bytes()
    }

    /// The name that reports show.
    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// The number of tiles of one chip. The host counts as one.
    pub fn tiles(&self) -> usize {
        self.0.tiles()
    }

    /// The size of each tile's memory, or `None` for the host.
    pub fn tile_bytes(&self) -> Option<usize> {
        self.0.tile_bytes()
    }

    /// Cycles per second, or `None` for the host.
    pub fn clock_hz(&self) -> Option<f64> {
        self.0.clock_hz()
    }

    /// How far its times were from those of the real chip. It is `None` if that was not measured,
    /// as it was not for a target that differs from its preset in more than its number of chips.
    pub fn accuracy(&self) -> Option<Accuracy> {
        self.0.accuracy()
    }

    fn of(preset: Preset) -> Self {
        Self(backend::Target::of(preset))
    }
}

impl Default for Target {
    fn default() -> Self {
        Self::mk2()
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
