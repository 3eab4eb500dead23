//! Time, by what it is spent on.

/// Cycles by kind. A step lasts as long as its slowest tile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cycles([u64; Activity::ALL.len()]);

/// What the tiles are doing, or waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Activity {
    Compute,
    Exchange,
    Sync,
    Host,
    Dram,
    Link,
}

impl Activity {
    pub const ALL: [Self; 6] =
        [Self::Compute, Self::Exchange, Self::Sync, Self::Host, Self::Dram, Self::Link];

    pub fn name(self) -> &'static str {
        match self {
            Self::Compute => "compute",
            Self::Exchange => "exchange",
            Self::Sync => "sync",
            Self::Host => "host",
            Self::Dram => "dram",
            Self::Link => "link",
        }
    }
}

impl Cycles {
    /// The sum of all kinds.
    pub fn total(self) -> u64 {
        self.0.into_iter().fold(0, u64::saturating_add)
    }

    /// Running vertices.
    pub fn compute(self) -> u64 {
        self.of(Activity::Compute)
    }

    /// Moving data between tiles, as far as no compute hides it.
    pub fn exchange(self) -> u64 {
        self.of(Activity::Exchange)
    }

    /// Synchronising the tiles before each exchange.
    pub fn sync(self) -> u64 {
        self.of(Activity::Sync)
    }

    /// Waiting for the host: a run's fixed overhead, and the streaming of inputs and outputs that
    /// no compute hides.
    pub fn host(self) -> u64 {
        self.of(Activity::Host)
    }

    /// Waiting for DRAM, as far as no compute hides it.
    pub fn dram(self) -> u64 {
        self.of(Activity::Dram)
    }

    /// Waiting for the links between chips.
    pub fn link(self) -> u64 {
        self.of(Activity::Link)
    }

    pub(crate) fn of(self, activity: Activity) -> u64 {
        self.0[activity as usize]
    }

    pub(crate) fn with(mut self, activity: Activity, cycles: u64) -> Self {
        self.0[activity as usize] = cycles;
        self
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at].saturating_add(other.0[at])))
    }

    /// Those of `some` of `all` batches.
    pub(crate) fn share(self, some: usize, all: usize) -> Self {
        Self(self.0.map(|cycles| (u128::from(cycles) * some as u128).div_ceil(all as u128) as u64))
    }
}
