//! The figures that describe a chip.

use super::{
    code,
    links::{Links, Topology},
    matrix::{Format, MatrixUnit},
    memory::{Dram, Mesh},
    vector::{Factors, VectorUnit},
};
use std::collections::BTreeMap;
use tilewright_ir::{DType, ValidGraph};

/// Identical tiles with private memories, on a network.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Chip {
    /// How many there are like it.
    pub chips: usize,
    pub tiles: usize,
    /// The tiles that compute nothing, and buffer the host link while the others do.
    pub io_tiles: usize,
    pub tile_bytes: usize,
    /// The start of each tile's memory, which holds code and stacks.
    pub reserved_bytes: usize,
    pub clock_hz: f64,
    pub host_bytes_per_second: f64,
    /// What the host takes to start a run and to learn of its end.
    pub host_seconds_per_run: f64,
    pub sync_cycles: f64,
    /// Starting an operator, once for all of its turns.
    pub operator_cycles: f64,
    pub code: Code,
    pub exchange: Fabric,
    /// Read them through [`Chip::mesh`] and [`Chip::dram`].
    pub(super) mesh: Mesh,
    pub(super) dram: Dram,
    pub links: Links,
    pub matrix: MatrixUnit,
    /// [`Chip::vector_for`] gives its figures for an element type.
    pub vector: VectorUnit,
    pub factors: BTreeMap<DType, Factors>,
}

/// What a program adds to the reserve of each tile.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Code {
    pub operator_bytes: usize,
    /// More, for an operator that is unlike all before it, and so cannot call their code.
    pub distinct_operator_bytes: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fabric {
    /// What one tile can send, and receive.
    pub bytes_per_cycle: f64,
    /// How much quicker two neighbouring tiles receive what both of them want.
    pub pair_speedup: f64,
    /// The fixed cost of a phase, beyond its sync.
    pub phase_cycles: f64,
    /// With 2, the operands of a turn arrive while the one before it computes.
    pub buffers: usize,
}

/// Figures that cannot hold together.
pub(super) struct Conflict {
    /// The paths of the keys or tables that are involved, the likeliest culprit first.
    pub paths: Vec<String>,
    pub reason: String,
}

impl Chip {
    pub(super) fn check(&self) -> Result<(), Conflict> {
        let conflict = |paths: &[&str], reason| {
            Err(Conflict { paths: paths.iter().map(ToString::to_string).collect(), reason })
        };
        let ordered = [
            (("tile_bytes", self.tile_bytes), ("reserved_bytes", self.reserved_bytes)),
            (("tiles", self.tiles), ("io_tiles", self.io_tiles)),
        ];
        for ((whole, all), (part, some)) in ordered {
            if all <= some {
                let reason = format!("`{whole}` ({all}) must be more than `{part}` ({some})");
                return conflict(&[whole, part], reason);
            }
        }
        if self.chips > 1 && self.links.topology == Topology::None {
            let chips = self.chips;
            let reason = format!(
                "`chips` is {chips}, but `links.topology` is \"none\", which leaves every chip cut off"
            );
            return conflict(&["links.topology", "chips"], reason);
        }
        if self.dram().is_some() && self.io_tiles > 0 {
            let reason = "inputs arrive in DRAM, so a chip with `dram.bytes` has no `io_tiles`";
            return conflict(&["io_tiles", "dram.bytes"], reason.into());
        }
        for (format, mode) in &self.matrix.others {
            if mode.depth == 0 || mode.width == 0 || mode.flops_per_cycle == 0.0 {
                let table = format!("matrix.{format}");
                let wanted = "`depth`, `width` and `flops_per_cycle`";
                return conflict(&[&table], format!("the base has no `{table}`: give {wanted}"));
            }
        }
        match self.matrix.multiply_as {
            Some(format) if self.matrix.mode(format, DType::F32).is_none() => conflict(
                &["matrix.multiply_as"],
                format!(
                    "`matrix.multiply_as` names a mode that is missing: add `[matrix.{format}]`"
                ),
            ),
            _ => Ok(()),
        }
    }

    /// What is left for a graph's tensors, and so what is planned for. Its `tiles` are those that
    /// compute, with the I/O tiles beside them, and its reserve includes the graph's code. Its `chips`
    /// are the `width` of one of so many `stages`. The host link is shared among those chips.
    pub fn left_for(&self, graph: &ValidGraph, stages: usize, width: usize) -> Self {
        let mut left = Self { chips: width, tiles: self.tiles - self.io_tiles, ..self.clone() };
        left.reserved_bytes += code::bytes_per_tile(&left, graph).div_ceil(stages);
        left.host_bytes_per_second /= self.links.chips_per_host_link.min(width) as f64;
        if self.links.topology == Topology::Ring && (width < self.chips || width <= 2) {
            left.links.topology = Topology::Line;
        }
        left
    }

    /// The same stage, if so many replicas of it stream at once.
    pub fn among(mut self, replicas: usize) -> Self {
        let sharing = |chips: usize| self.links.chips_per_host_link.min(chips) as f64;
        self.host_bytes_per_second *= sharing(self.chips) / sharing(self.chips * replicas);
        self
    }

    /// The bytes of a tile that tensors may use.
    pub fn usable_bytes(&self) -> usize {
        self.tile_bytes.saturating_sub(self.reserved_bytes)
    }

    pub fn dram(&self) -> Option<&Dram> {
        Some(&self.dram).filter(|dram| dram.bytes > 0)
    }

    pub fn mesh(&self) -> Option<&Mesh> {
        Some(&self.mesh).filter(|mesh| mesh.columns > 0)
    }

    /// Whether operators take their operands a block at a time even where memory is not short.
    pub fn streams(&self) -> bool {
        self.dram().is_some() || self.exchange.buffers > 1
    }

    /// The bytes of all of its memories that tensors may use, before [a graph](Self::left_for) has its code.
    pub fn capacity(&self) -> usize {
        (self.tiles - self.io_tiles) * self.usable_bytes() + self.dram.bytes
    }

    /// Whether the vector unit lacks a type. A chip that has figures for a type has the type.
    pub fn emulates(&self, dtype: DType) -> bool {
        (dtype == DType::BF16 || dtype.size() == 8)
            && !self.factors.contains_key(&dtype)
            && !self.matrix.others.contains_key(&Format::Of(dtype))
    }

    /// The vector unit, with the cycles that it takes for this type.
    pub fn vector_for(&self, dtype: DType) -> VectorUnit {
        match self.factors.get(&dtype) {
            Some(factors) => self.vector.scaled(factors),
            None if self.emulates(dtype) => {
                self.vector.scaled(&Factors::all(self.vector.emulation_factor))
            }
            None => self.vector.clone(),
        }
    }
}
