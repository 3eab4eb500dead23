//! The figures that describe a chip.

use super::{
    matrix::{Format, MatrixUnit},
    vector::{Factors, VectorUnit},
};
use std::collections::BTreeMap;
use tilewright_ir::DType;

/// Identical tiles with private memories, on an all-to-all exchange.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Chip {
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
    pub code: Code,
    pub exchange: Fabric,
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

    /// The bytes of a tile that tensors may use.
    pub fn usable_bytes(&self) -> usize {
        self.tile_bytes.saturating_sub(self.reserved_bytes)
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
