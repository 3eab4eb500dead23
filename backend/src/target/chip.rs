//! The figures that describe a chip.

/// Identical tiles with private memories, on an all-to-all exchange.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Chip {
    pub tiles: usize,
    pub tile_bytes: usize,
    /// The start of each tile's memory, which holds code and stacks.
    pub reserved_bytes: usize,
    pub clock_hz: f64,
    pub host_bytes_per_second: f64,
    pub sync_cycles: f64,
    pub exchange: Fabric,
    pub matrix: MatrixUnit,
    pub vector: VectorUnit,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fabric {
    /// What one tile can send, and receive.
    pub bytes_per_cycle: f64,
    /// How much quicker two neighbouring tiles receive what both of them want.
    pub pair_speedup: f64,
    /// The fixed cost of a phase, beyond its sync.
    pub phase_cycles: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct MatrixUnit {
    pub f32: MatrixMode,
    pub f16: MatrixMode,
    pub f16_with_f32_partials: MatrixMode,
    pub block_load_cycles: f64,
}

/// The unit holds a `depth` x `width` block of one operand while the other streams past.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct MatrixMode {
    pub depth: usize,
    pub width: usize,
    pub flops_per_cycle: f64,
}

/// The costs of everything but products. Those from `memory` on are cycles per vector.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct VectorUnit {
    /// They take turns, so less than a vector for each leaves cycles idle.
    pub workers: usize,
    pub bytes: usize,
    pub launch_cycles: f64,
    /// How many times slower a type is that the chip lacks.
    pub emulation_factor: f64,
    pub memory: f64,
    pub add: f64,
    pub divide: f64,
    pub sqrt: f64,
    pub exp: f64,
    pub log: f64,
    pub tanh: f64,
    /// Functions with no instruction of their own.
    pub series: f64,
}

impl VectorUnit {
    /// The cycles for each vector of a pass that reads, adds, and stores nothing.
    pub fn scan(&self) -> f64 {
        self.add + self.memory / 2.0
    }
}

impl Chip {
    /// Refuses a tile that its code fills.
    pub(super) fn check_room(&self) -> Result<(), String> {
        let Self { tile_bytes, reserved_bytes, .. } = self;
        let reason = || {
            format!(
                "`tile_bytes` ({tile_bytes}) must be more than `reserved_bytes` ({reserved_bytes})"
            )
        };
        (tile_bytes > reserved_bytes).then_some(()).ok_or_else(reason)
    }

    /// The bytes of a tile that tensors may use.
    pub fn usable_bytes(&self) -> usize {
        self.tile_bytes.saturating_sub(self.reserved_bytes)
    }
}
