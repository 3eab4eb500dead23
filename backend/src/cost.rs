//! The cycle model, which the planner and the report share.
//!
//! A phase lasts as long as its slowest tile, which is one with a full cell. So every cost is a
//! closed formula, and none needs a walk over the tiles.

mod movement;

pub(crate) use movement::{
    Sender, Traffic, blocks_in_dram, collective, dram, handing_on, hidden, sharing,
};

use crate::{
    geometry::{DEPTH, Partition, Read, View, volume},
    ops::{Argument, Attending, Cost, Function, Kernel, Share, Stage, Work},
    target::{Chip, Format, MatrixMode, VectorUnit},
};
use tilewright_ir::{
    DType,
    primitive::{BinaryOp, UnaryOp},
};
use tilewright_kernels::Coding;

/// The cycles that bytes take on the host link itself.
pub(crate) fn host_link(chip: &Chip, bytes: usize) -> f64 {
    bytes as f64 / chip.host_bytes_per_second * chip.clock_hz
}

/// The cycles to move bytes between the host and the tiles that compute: the barrier that waits
/// for the host, the link, and the exchange with the I/O tiles, if there are any.
pub(crate) fn stream(chip: &Chip, bytes: usize) -> f64 {
    let relay = match chip.io_tiles {
        0 => 0.0,
        tiles => Traffic { sent: bytes.div_ceil(tiles) as f64, ..Traffic::default() }.cycles(chip),
    };
    chip.sync_cycles + host_link(chip, bytes) + relay
}

/// The cycles of one cell's kernel, with its launch and the rearranging of its operands.
pub(crate) fn kernel(chip: &Chip, work: &Work, partition: &Partition) -> f64 {
    let dtype = operand_type(work);
    let unit = &chip.vector_for(dtype);
    let own = match work.cost(unit, Share { work, partition, lanes: lanes(unit, dtype) }) {
        Cost::Sweep(len, per_vector) => sweep(unit, dtype, len, per_vector),
        Cost::Product(sums) => {
            decoding(chip, unit, work, partition) + product(chip, unit, work, partition, sums)
        }
        Cost::Steps(steps) => steps.iter().map(|step| alone(chip, step)).sum(),
    };
    // The tiles share the rearranging, and do it before a multicast.
    let rearranging = rearranged(work).map(|(read, order)| {
        let cells = partition.results.blocks().max(1) * partition.rounds;
        let len = read.view.len().div_ceil(cells).min(read.largest(partition).product());
        let shuffle = if order == Order::ElementsPermuted { unit.shuffle } else { 0.0 };
        sweep(unit, read.dtype, len, unit.memory + shuffle)
    });
    launch(chip, work) + rearranging.sum::<f64>() + own
}

/// The cycles of a work that is one cell, without its launch.
fn alone(chip: &Chip, work: &Work) -> f64 {
    let whole = Partition::new(&work.space, &work.space, 1, 1);
    kernel(chip, work, &whole) - launch(chip, work) + stages(chip, work, volume(work.shape()))
}

/// The part of [`kernel`] that does not depend on the cell.
pub(crate) fn launch(chip: &Chip, work: &Work) -> f64 {
    let unit = &chip.vector;
    unit.launch_cycles * (1.0 + rearranged(work).count() as f64 * unit.rearrange_launches)
}

/// How a view goes through what is stored.
#[derive(Clone, Copy, PartialEq)]
enum Order {
    AsStored,
    RowsPermuted,
    ElementsPermuted,
}

impl Order {
    fn of(view: &View) -> Self {
        let moving = view.axes().rev().filter(|&(len, stride)| len > 1 && stride != 0);
        let mut strides = moving.map(|(_, stride)| stride.unsigned_abs()).peekable();
        match (strides.peek() == Some(&1), strides.is_sorted()) {
            (_, true) => Self::AsStored,
            (true, false) => Self::RowsPermuted,
            (false, false) => Self::ElementsPermuted,
        }
    }
}

/// The operands that the tiles must put in order, since an exchange only moves what is stored in a
/// row: those with permuted axes, and results that a product wants in its blocks. The host lays
/// out inputs and parameters in those blocks itself.
fn rearranged(work: &Work) -> impl Iterator<Item = (&Read, Order)> {
    let operands = work.reads[..work.arity].iter().map(|read| (read, Order::of(&read.view)));
    operands.filter(|(read, order)| {
        *order != Order::AsStored || (read.is_computed && work.is_product())
    })
}

/// The cycles of all stages on `len` elements. The running value stays in registers, so only the
/// first stage pays for loading and storing it, and the others for loading their own operands.
pub(crate) fn stages(chip: &Chip, work: &Work, len: usize) -> f64 {
    // A graph may pass sums on unrounded, but a chip that made them in `f16` goes on in `f16`.
    let has_narrow_sums = match work.kernel {
        Kernel::MatMul(sums) | Kernel::Conv(sums) => sums == DType::F16,
        Kernel::Merge(_) => operand_type(work) == DType::F16,
        _ => false,
    };
    let mut is_unrounded = has_narrow_sums && work.dtype == DType::F32;
    let mut running = if is_unrounded { DType::F16 } else { work.dtype };
    let cycles = work.stages.iter().enumerate().map(|(position, stage)| {
        is_unrounded &= stage.dtype == DType::F32;
        let after = if is_unrounded { DType::F16 } else { stage.dtype };
        let before = std::mem::replace(&mut running, after);
        let widest = if before.size() > after.size() { before } else { after };
        let unit = &chip.vector_for(widest);
        let loads = stage.arguments.iter().filter(|it| matches!(it, Argument::Read(_))).count();
        let memory = if position == 0 { unit.memory } else { unit.memory / 2.0 * loads as f64 };
        let is_idle = stage.function == Function::Cast && before == after;
        sweep(unit, widest, len, memory + if is_idle { 0.0 } else { arithmetic(unit, work, stage) })
    });
    cycles.sum()
}

/// The cycles of a stage for each vector, once a compiler has made products of squares, and of
/// divisions by floats that repeat.
fn arithmetic(unit: &VectorUnit, work: &Work, stage: &Stage) -> f64 {
    let in_full = function(unit, stage.function);
    let Function::Binary(op) = stage.function else { return in_full };
    let reduced = match (op, stage.arguments[1]) {
        _ if !stage.dtype.is_float() => in_full,
        (BinaryOp::Pow, exponent) if exponent.is_two() => unit.add,
        (BinaryOp::Div, Argument::Scalar(..)) => unit.add,
        (BinaryOp::Div, Argument::Read(at)) => {
            unit.add + in_full * work.reads[at].view.len() as f64 / volume(work.shape()) as f64
        }
        _ => in_full,
    };
    reduced.min(in_full)
}

/// The cycles of a pass over `len` elements. [`Chip::vector_for`] has those of one vector.
pub(crate) fn sweep(unit: &VectorUnit, dtype: DType, len: usize, per_vector: f64) -> f64 {
    len.div_ceil(lanes(unit, dtype)).next_multiple_of(unit.workers) as f64 * per_vector
}

/// The types that the work computes in although the chip lacks them.
pub(crate) fn emulated_types(chip: &Chip, work: &Work) -> impl Iterator<Item = DType> {
    let is_emulated = match work.is_product() {
        true => matrix_mode(chip, work, work.partial_dtype()).is_none(),
        false => chip.emulates(operand_type(work)),
    };
    let stages = work.stages.iter().map(|stage| stage.dtype).filter(|&it| chip.emulates(it));
    stages.chain(is_emulated.then(|| operand_type(work)))
}

fn operand_type(work: &Work) -> DType {
    work.reads.first().map_or(work.dtype, |read| read.dtype)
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
        Function::Unary(GeluTanh) => unit.tanh + unit.gelu_adds * unit.add,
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
    let sums = match work.kernel {
        Kernel::BlockedAttention(Attending { sums, .. }) => sums,
        _ if work.is_product() => work.partial_dtype(),
        _ => return 0.0,
    };
    let dtype = operand_type(work);
    let unit = &chip.vector_for(dtype);
    let full = lanes(unit, dtype) * unit.workers;
    let per_flop = match matrix_mode(chip, work, sums) {
        Some(mode) => 1.0 / mode.flops_per_cycle,
        None => f64::min(
            sweep(unit, dtype, full, unit.add) / full as f64,
            1.0 / chip.matrix.f32.flops_per_cycle,
        ),
    };
    work.flops() * per_flop / chip.tiles as f64
}

/// The mode in which the matrix unit does a product, if it can.
fn matrix_mode(chip: &Chip, work: &Work, sums: DType) -> Option<MatrixMode> {
    chip.matrix.mode(format(chip, work), sums)
}

fn format(chip: &Chip, work: &Work) -> Format {
    as_stored(chip, work).unwrap_or_else(|| chip.matrix.format(operand_type(work)))
}

/// The format of a product's coded weights, if the matrix unit takes them as they are.
fn as_stored(chip: &Chip, work: &Work) -> Option<Format> {
    let Kernel::CodedMatMul(coding) = work.kernel else { return None };
    chip.matrix.format_of_stored(coding)
}

/// The cycles to turn a cell's coded weights into the type of the other operand. Each tile that
/// receives them does so itself.
fn decoding(chip: &Chip, unit: &VectorUnit, work: &Work, partition: &Partition) -> f64 {
    let (&Kernel::CodedMatMul(coding), None) = (&work.kernel, as_stored(chip, work)) else {
        return 0.0;
    };
    let blocks = work.reads[1].cell_bytes(partition) / coding.block_bytes();
    sweep(unit, operand_type(work), blocks * Coding::BLOCK, unit.decode(coding))
}

fn product(chip: &Chip, unit: &VectorUnit, work: &Work, partition: &Partition, sums: DType) -> f64 {
    let (cell, window) = (&partition.results.block[DEPTH + 1..], work.window_len());
    let depth = partition.cell_depth * window;
    let Some(mode) = matrix_mode(chip, work, sums) else {
        let per_vector = unit.product_adds * unit.add;
        return depth as f64 * sweep(unit, operand_type(work), volume(cell), per_vector);
    };
    // The rows of a convolution are its filters, and its columns the pixels of all images.
    let as_matrices = |shape: &[usize]| match (&work.kernel, shape) {
        (Kernel::Conv { .. }, [images, groups, filters, spatial @ ..]) => {
            (*groups, *filters, images * volume(spatial))
        }
        (_, [batch @ .., rows, columns]) => (volume(batch), *rows, *columns),
        _ => unreachable!("a product has rows and columns"),
    };
    let ((batches, rows, columns), (_, m, n)) = (as_matrices(cell), as_matrices(work.shape()));
    // The unit holds the larger operand, unless it is an image.
    let slides = matches!(work.kernel, Kernel::Conv(_));
    let (held, streamed) = if m > n || slides { (rows, columns) } else { (columns, rows) };
    let blocks = (batches * held.div_ceil(mode.width)) as f64 * depth.div_ceil(mode.depth) as f64;
    let per_row = (2 * mode.depth * mode.width) as f64 / mode.flops_per_cycle;
    let unpacking = mode.depth as f64 * format(chip, work).bytes() * chip.matrix.unpack_cycles;
    let rows = streamed.max(chip.matrix.least_rows) as f64;
    blocks * (chip.matrix.block_load_cycles + rows * (per_row + unpacking))
}
