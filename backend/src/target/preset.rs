//! The targets that come with tilewright.

use super::{
    chip::{Chip, Code, Fabric},
    links::{Links, Topology},
    matrix::{Format, MatrixMode, MatrixUnit},
    memory::{Dram, Mesh},
    vector::{Factors, VectorUnit},
};
use std::collections::BTreeMap;
use tilewright_ir::DType;

const KIB: usize = 1024;

/// A target that comes with tilewright.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "`tilewright::Target` describes each")]
pub enum Preset {
    Mk1,
    Mk2,
    Bow,
    C600,
    Wormhole,
    Tiny,
    Host,
}

impl Preset {
    /// Every preset.
    pub const ALL: [Self; 7] =
        [Self::Mk1, Self::Mk2, Self::Bow, Self::C600, Self::Wormhole, Self::Tiny, Self::Host];

    /// The preset of this name, if there is one.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|preset| preset.name() == name)
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Mk1 => "mk1",
            Self::Mk2 => "mk2",
            Self::Bow => "bow",
            Self::C600 => "c600",
            Self::Wormhole => "wormhole",
            Self::Tiny => "tiny",
            Self::Host => "host",
        }
    }

    pub(super) fn chip(self) -> Option<Chip> {
        match self {
            Self::Mk1 => Some(mk1()),
            Self::Mk2 => Some(mk2()),
            Self::Bow => Some(Chip { clock_hz: 1.85e9, ..mk2() }),
            Self::C600 => Some(c600()),
            Self::Wormhole => Some(wormhole()),
            Self::Tiny => Some(tiny()),
            Self::Host => None,
        }
    }
}

fn mk1() -> Chip {
    let mut chip = Chip {
        tiles: 1216,
        tile_bytes: 256 * KIB,
        reserved_bytes: 24 * KIB,
        clock_hz: 1.6e9,
        ..mk2()
    };
    chip.matrix.f32.flops_per_cycle = 16.0;
    chip.matrix.f16.flops_per_cycle = 64.0;
    chip
}

fn mk2() -> Chip {
    let mode = |depth, width, flops_per_cycle| MatrixMode { depth, width, flops_per_cycle };
    // `f16` has instructions for three functions, divides by way of `f32`, and needs half a series.
    let f16 = Factors {
        divide: 2.1,
        sqrt: 2.3,
        exp: 0.67,
        log: 0.33,
        tanh: 0.33,
        series: 0.5,
        ..Factors::all(1.0)
    };
    // Integers go one at a time, and a routine divides them.
    let integer = Factors { add: 2.0, divide: 55.0, ..Factors::all(1.0) };
    Chip {
        chips: 1,
        tiles: 1472,
        io_tiles: 0,
        tile_bytes: 624 * KIB,
        reserved_bytes: 48 * KIB,
        clock_hz: 1.325e9,
        host_bytes_per_second: 64e9,
        host_seconds_per_run: 0.0,
        sync_cycles: 150.0,
        code: Code { operator_bytes: 16, distinct_operator_bytes: 96 },
        operator_cycles: 0.0,
        exchange: Fabric {
            bytes_per_cycle: 4.0,
            pair_speedup: 2.0,
            phase_cycles: 550.0,
            buffers: 1,
        },
        mesh: Mesh { columns: 0, link_bytes_per_cycle: 32.0, hop_cycles: 9.0 },
        dram: Dram {
            bytes: 0,
            bytes_per_second: 250e9,
            latency_cycles: 400.0,
            parameter_share: 0.75,
        },
        // Two links of 14.6 GB/s join neighbours.
        links: Links {
            topology: Topology::Ring,
            bytes_per_second: 29.2e9,
            hop_seconds: 0.25e-6,
            chips_per_host_link: 1,
        },
        matrix: MatrixUnit {
            f32: mode(8, 8, 32.0),
            f16: mode(16, 16, 128.0),
            f16_with_f32_partials: mode(16, 8, 64.0),
            others: BTreeMap::new(),
            multiply_as: None,
            block_load_cycles: 170.0,
            least_rows: 1,
            unpack_cycles: 0.0,
        },
        vector: VectorUnit {
            workers: 6,
            bytes: 8,
            launch_cycles: 280.0,
            rearrange_launches: 9.0,
            emulation_factor: 4.0,
            gelu_adds: 6.0,
            product_adds: 2.0,
            memory: 2.0,
            add: 1.0,
            divide: 10.0,
            sqrt: 10.0,
            exp: 6.0,
            log: 12.0,
            tanh: 12.0,
            series: 24.0,
            shuffle: 4.0,
        },
        factors: BTreeMap::from([(DType::F16, f16), (DType::I32, integer), (DType::U32, integer)]),
    }
}

fn c600() -> Chip {
    let mut chip = Chip {
        io_tiles: 64,
        clock_hz: 1.5e9,
        host_bytes_per_second: 8e9,
        host_seconds_per_run: 10e-6,
        ..mk2()
    };
    let f8 = MatrixMode { depth: 32, width: 16, flops_per_cycle: 256.0 };
    chip.matrix.others.insert(Format::F8, f8);
    chip
}

fn wormhole() -> Chip {
    // A product of 32 x 32 x 32 takes 16 cycles at LoFi, 32 at HiFi2 and 64 at HiFi4.
    let [lofi, hifi2, hifi4] = [4096.0, 2048.0, 1024.0].map(|flops_per_cycle| MatrixMode {
        depth: 32,
        width: 32,
        flops_per_cycle,
    });
    let (base, bf16) = (mk2(), Format::Of(DType::BF16));
    Chip {
        tiles: 64,
        tile_bytes: 1464 * KIB,
        reserved_bytes: 100 * KIB,
        clock_hz: 1e9,
        host_bytes_per_second: 7e9,
        host_seconds_per_run: 3e-3,
        sync_cycles: 20.0,
        operator_cycles: 7000.0,
        // Each operator's code comes with its launch.
        code: Code::default(),
        exchange: Fabric {
            bytes_per_cycle: 20.0,
            pair_speedup: 1.0,
            phase_cycles: 100.0,
            buffers: 2,
        },
        mesh: Mesh { columns: 8, ..base.mesh },
        dram: Dram { bytes: 12 << 30, ..base.dram },
        links: Links {
            topology: Topology::Ring,
            bytes_per_second: 11e9,
            hop_seconds: 2.5e-6,
            chips_per_host_link: 2,
        },
        matrix: MatrixUnit {
            f32: hifi4,
            f16: hifi4,
            f16_with_f32_partials: hifi4,
            others: BTreeMap::from([(bf16, hifi2), (Format::Q8, hifi2), (Format::Q4, lofi)]),
            multiply_as: None,
            block_load_cycles: 0.0,
            least_rows: 8,
            unpack_cycles: 1.0 / 128.0,
        },
        vector: VectorUnit {
            workers: 1,
            bytes: 128,
            launch_cycles: 100.0,
            rearrange_launches: 1.0,
            ..base.vector
        },
        factors: BTreeMap::new(),
        ..base
    }
}

fn tiny() -> Chip {
    let mut chip = Chip {
        tiles: 16,
        tile_bytes: 64 * KIB,
        reserved_bytes: KIB,
        clock_hz: 1e9,
        sync_cycles: 4.0,
        code: Code::default(),
        ..mk2()
    };
    chip.exchange.phase_cycles = 4.0;
    chip.matrix.block_load_cycles = 16.0;
    chip.vector.launch_cycles = 4.0;
    chip.vector.rearrange_launches = 1.0;
    chip.vector.workers = 1;
    (chip.links.bytes_per_second, chip.links.hop_seconds) = (16e9, 10e-9);
    chip
}
