//! The cycle model, which the planner and the report share.
//!
//! A phase lasts as long as its slowest tile, which is one with a full cell. So every cost is a
//! closed formula, and none needs a walk over the tiles.

use crate::{
    geometry::{DEPTH, Partition, Read, volume},
    ops::{Cost, Function, Kernel, Share, Work},
    target::{Chip, MatrixMode, VectorUnit},
};
use tilewright_ir::{
    DType,
    primitive::{BinaryOp, UnaryOp},
};

/// The bytes that the busiest tiles move in one exchange phase.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Traffic {
    pub sent: f64,
    pub received: f64,
    /// The part of what is received that the neighbouring tile receives too.
    pub paired: f64,
}

impl Traffic {
    /// Adds one turn's delivery of an operand, of which no tile is asked for more than `held` bytes.
    pub fn add(&mut self, read: &Read, partition: &Partition, held: usize) {
        let received = read.cell_bytes(partition) as f64;
        self.received += received;
        self.paired += if read.is_paired(partition) { received } else { 0.0 };
        // A multicast costs its sender once, but each halo is a message of its own.
        let overlap = read.overlap(partition);
        let sent = held.min(read.view.len() * read.dtype.size()) as f64 * overlap;
        self.sent += sent.min(received * partition.results.tiles as f64);
    }

    /// Without the sync before it.
    pub fn cycles(self, chip: &Chip) -> f64 {
        let fabric = &chip.exchange;
        let received = self.received - self.paired + self.paired / fabric.pair_speedup;
        fabric.phase_cycles + self.sent.max(received) / fabric.bytes_per_cycle
    }
}

/// The cycles to move bytes over the host link, with the barrier that waits for the host.
pub(crate) fn stream(chip: &Chip, bytes: usize) -> f64 {
    chip.sync_cycles + bytes as f64 / chip.host_bytes_per_second * chip.clock_hz
}

/// The cycles of one cell's kernel, launch included.
pub(crate) fn kernel(chip: &Chip, work: &Work, partition: &Partition) -> f64 {
    let unit = &chip.vector;
    let dtype = work.reads.first().map_or(work.dtype, |read| read.dtype);
    unit.launch_cycles
        + match work.cost(unit, Share { work, partition, lanes: lanes(unit, dtype) }) {
            Cost::Sweep(len, per_vector) => sweep(unit, dtype, len, per_vector),
            Cost::Product(sums) => product(chip, work, partition, sums),
        }
}

/// The cycles of all stages on `len` elements.
pub(crate) fn stages(chip: &Chip, work: &Work, len: usize) -> f64 {
    let unit = &chip.vector;
    let mut before = work.dtype;
    let cycles = work.stages.iter().map(|stage| {
        let before = std::mem::replace(&mut before, stage.dtype);
        let widest = if before.size() > stage.dtype.size() { before } else { stage.dtype };
        sweep(unit, widest, len, function(unit, stage.function) + unit.memory)
    });
    cycles.sum()
}

/// The cycles of a pass over `len` elements.
pub(crate) fn sweep(unit: &VectorUnit, dtype: DType, len: usize, per_vector: f64) -> f64 {
    let vectors = len.div_ceil(lanes(unit, dtype)).next_multiple_of(unit.workers);
    vectors as f64 * per_vector * if is_emulated(dtype) { unit.emulation_factor } else { 1.0 }
}

/// The types that the work computes in although the chip lacks them.
pub(crate) fn emulated_types(work: &Work) -> impl Iterator<Item = DType> {
    let stages = work.stages.iter().map(|stage| stage.dtype);
    let kernel = work.reads.first().map_or(work.dtype, |read| read.dtype);
    let lacks_matrix_unit = work.is_product() && !matches!(kernel, DType::F32 | DType::F16);
    let vector_types = stages.chain([kernel]).filter(|&dtype| is_emulated(dtype));
    vector_types.chain(lacks_matrix_unit.then_some(kernel))
}

fn is_emulated(dtype: DType) -> bool {
    matches!(dtype, DType::BF16 | DType::F64 | DType::I64 | DType::U64)
}

fn lanes(unit: &VectorUnit, dtype: DType) -> usize {
    (unit.bytes / dtype.size()).max(1)
}

fn function(unit: &VectorUnit, function: Function) -> f64 {
    use {BinaryOp::*, UnaryOp::*};
    match function {
        Function::Unary(Neg | Abs | Sign | Relu | Not | Floor | Ceil | Round) => unit.add,
        Function::Unary(Sqrt) => unit.sqrt,
        Function::Unary(Exp | Expm1) => unit.exp,
        Function::Unary(Log | Log1p) => unit.log,
        Function::Unary(Tanh | Sigmoid) => unit.tanh,
        Function::Silu => unit.tanh + unit.add,
        Function::Unary(GeluTanh) => unit.tanh + 6.0 * unit.add,
        Function::Unary(Sin | Cos | Tan | Asin | Acos | Atan | Erf | Gelu) => unit.series,
        Function::Unary(Sinh | Cosh | Asinh | Acosh | Atanh) => unit.series,
        Function::Binary(Div | Rem) => unit.divide,
        Function::Binary(Pow) => unit.log + unit.add + unit.exp,
        Function::Binary(Add | Sub | Mul | Max | Min | And | Or | Xor | ShiftLeft | ShiftRight)
        | Function::Compare(_)
        | Function::Select
        | Function::Cast => unit.add,
    }
}

/// The cycles that a product would take with every tile at the peak rate for its types. Those
/// that the matrix unit lacks are held to its rate for `f32`.
pub(crate) fn at_peak(chip: &Chip, work: &Work) -> f64 {
    let (Kernel::MatMul(sums) | Kernel::Conv(sums)) = work.kernel else { return 0.0 };
    let (unit, dtype) = (&chip.vector, work.reads[0].dtype);
    let full = lanes(unit, dtype) * unit.workers;
    let per_flop = match matrix_mode(chip, dtype, sums) {
        Some(mode) => 1.0 / mode.flops_per_cycle,
        None => f64::min(
            sweep(unit, dtype, full, unit.add) / full as f64,
            1.0 / chip.matrix.f32.flops_per_cycle,
        ),
    };
    work.flops() * per_flop / chip.tiles as f64
}

/// The mode in which the matrix unit multiplies this type, if it can.
fn matrix_mode(chip: &Chip, dtype: DType, sums: DType) -> Option<MatrixMode> {
    match (dtype, sums) {
        (DType::F32, _) => Some(chip.matrix.f32),
        (DType::F16, DType::F16) => Some(chip.matrix.f16),
        (DType::F16, _) => Some(chip.matrix.f16_with_f32_partials),
        _ => None,
    }
}

fn product(chip: &Chip, work: &Work, partition: &Partition, sums: DType) -> f64 {
    let cell = &partition.results.block[DEPTH + 1..];
    let depth = partition.cell_depth * work.window_len();
    let dtype = work.reads[0].dtype;
    let Some(mode) = matrix_mode(chip, dtype, sums) else {
        return depth as f64 * sweep(&chip.vector, dtype, volume(cell), 2.0 * chip.vector.add);
    };
    let (batches, held, streamed) = match (&work.kernel, cell) {
        (Kernel::Conv { .. }, [images, groups, channels, spatial @ ..]) => {
            (*groups, *channels, images * volume(spatial))
        }
        // The unit holds the larger operand.
        (_, [batch @ .., rows, columns]) => match work.shape() {
            [.., m, n] if m > n => (volume(batch), *rows, *columns),
            _ => (volume(batch), *columns, *rows),
        },
        _ => unreachable!("a product has rows and columns"),
    };
    let blocks = (batches * held.div_ceil(mode.width)) as f64 * depth.div_ceil(mode.depth) as f64;
    let per_row = (2 * mode.depth * mode.width) as f64 / mode.flops_per_cycle;
    blocks * (chip.matrix.block_load_cycles + streamed as f64 * per_row)
}
