//! What a chip may have beside its tiles: DRAM, and a mesh in place of an all-to-all exchange.

/// There is none if it has no bytes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Dram {
    pub bytes: usize,
    /// What reads and writes reach together.
    pub bytes_per_second: f64,
    pub latency_cycles: f64,
    /// The most of a tile's memory that parameters may keep for good.
    pub parameter_share: f64,
}

/// A torus of tiles, each with a link to its four neighbours. There is none if it has no columns.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Mesh {
    pub columns: usize,
    pub link_bytes_per_cycle: f64,
    pub hop_cycles: f64,
}
