//! Runs the tiles of one compute step, shared among threads.
//!
//! The tiles whose partial results are merged with each other form a group, and run together.

use super::inbox::Inbox;
use crate::{
    Error,
    bridge::ty,
    geometry::{DEPTH, Dims, PerAxis, Region, volume},
    ops::{Kernel, Operands, merge_axes},
    parallel,
    program::Compute,
    run::{
        Computer, Job,
        blocks::Blocks,
        merge::merge_into,
        vertex::{Registers, Vertex},
        weights::{Form, Packing},
    },
};
use std::iter::repeat_n;
use tilewright_ir::DType;
use tilewright_kernels::{Buffer, Cursor, Grid, Layout, Multicast, View};

/// Neighbouring tiles that only map elements or reduce rows share a call, up to about this many bytes.
const STRIP_BYTES: usize = 32 << 10;
/// Whole rows are quicker to go through than pieces of them, so pieces shorter than this are joined
/// this many at a time, whatever the size of the strip.
const SHORT_PIECE: usize = 64;
/// A step with fewer elements and operations than this stays on one thread.
const PARALLEL_WORK: f64 = 16e3;

/// Has a worker for each thread.
pub(crate) struct TileComputer(Vec<Worker>);

impl Default for TileComputer {
    fn default() -> Self {
        Self((0..rayon_core::current_num_threads()).map(|_| Worker::default()).collect())
    }
}

impl Computer for TileComputer {
    fn packing(&self, compute: &Compute) -> Option<Packing> {
        Packing::of_product(&compute.work, |weights| {
            let is_coded = matches!(compute.work.kernel, Kernel::CodedMatMul(_));
            (!is_coded).then(|| Form::Blocks(Blocks::new(compute, weights)))
        })
    }

    fn vertex(&self, compute: &Compute) -> Vertex {
        Vertex::of_step(compute)
    }

    fn run(&mut self, job: &Job, out: &mut [u8]) -> Result<(), Error> {
        run(job, out, &mut self.0)
    }
}

/// The scratch memory of one thread.
#[derive(Default)]
struct Worker {
    /// For each of a kernel's operands.
    inboxes: [Inbox; 2],
    multicast: Multicast,
    /// A cell that wants what `multicast` holds.
    served: Option<Region>,
    total: Buffer,
    part: Buffer,
    registers: Registers,
}

fn run(job: &Job, out: &mut [u8], workers: &mut [Worker]) -> Result<(), Error> {
    let work = &job.compute.work;
    let elements = work.reads.iter().map(|read| read.view.len()).sum::<usize>() + out.len();
    let is_large = elements as f64 + work.flops() / 16.0 > PARALLEL_WORK;
    let shared_axis = multicast_axis(job);
    let grid = Grid::new(out, ty(work.result_dtype()), work.shape(), &block(job), shared_axis);
    let threads = if is_large { workers.len().min(grid.blocks()) } else { 1 };

    let serve = |worker: &mut Worker| {
        let mut cursor = grid.cursor(2 * threads - 1);
        let mut cell = Region { start: work.space.clone(), shape: work.space.clone() };
        worker.forget();
        while let Some(number) = cursor.advance() {
            cell.start[DEPTH + 1..].copy_from_slice(cursor.start());
            cell.shape[DEPTH + 1..].copy_from_slice(cursor.shape());
            let outcome = match shared_axis {
                Some(axis) => worker.multiply(job, &mut cell, axis + 1, &mut cursor),
                None => worker.run_group(job, &mut cell, &mut cursor),
            };
            if let Err(error) = outcome {
                return Some((number, error));
            }
        }
        None
    };
    // Each thread takes its blocks in order, so the earliest fault is the same on any number.
    let earlier = |a: Option<(usize, Error)>, b| a.into_iter().chain(b).min_by_key(|it| it.0);
    let fault = parallel::map_reduce(&mut workers[..threads], &serve, &earlier).flatten();
    fault.map_or(Ok(()), |(_, error)| Err(error))
}

/// The results of one group, or of a strip of whole cells.
fn block(job: &Job) -> Dims {
    let (work, partition) = (&job.compute.work, &job.compute.partition);
    let mut block = Dims::from_slice(&partition.results.block[DEPTH + 1..]);
    let bytes_per_result = match &work.kernel {
        Kernel::Copy | Kernel::Merge(_) => work.result_dtype().size(),
        // A row is folded in the same order whatever rows are beside it.
        Kernel::Reduce(_, axes) if axes[..] == [block.len() - 1] => {
            partition.cell_depth.max(1) * work.reads[0].dtype.size()
        }
        _ => return block,
    };
    for (axis, &len) in work.shape().iter().enumerate().rev() {
        let cells = STRIP_BYTES / (volume(&block) * bytes_per_result);
        let is_short_piece = block[axis] < SHORT_PIECE && axis + 1 == block.len();
        let least = if is_short_piece { SHORT_PIECE } else { 1 };
        block[axis] = len.min(block[axis] * cells.max(least));
    }
    block
}

/// For a product that a [`Multicast`] can do: the axis of the result along which groups receive
/// the same left operand.
fn multicast_axis(job: &Job) -> Option<usize> {
    let cell = &job.compute.partition.results.block[DEPTH + 1..];
    match (&job.compute.work.kernel, cell) {
        (Kernel::MatMul(DType::F32), [batch @ .., _, _]) if volume(batch) == 1 => {
            Some(cell.len() - 1)
        }
        // A single filter has a quicker kernel of its own.
        (Kernel::Conv(DType::F32), [_, 1, filters, ..]) if *filters > 1 => Some(2),
        _ => None,
    }
}

impl Worker {
    /// Drops what was received in another step.
    fn forget(&mut self) {
        self.inboxes.iter_mut().for_each(Inbox::empty);
        self.served = None;
    }

    /// Every round of every tile of a group.
    fn run_group(&mut self, job: &Job, cell: &mut Region, out: &mut Cursor) -> Result<(), Error> {
        let (work, partition) = (&job.compute.work, &job.compute.partition);
        // Packed weights lie as a tile would have them already.
        let (dtype, copied) =
            (work.result_dtype(), work.inboxes() - usize::from(job.packed.is_some()));
        let partials = job.vertex.partials();
        let Self { inboxes, total, part: spare, registers, .. } = self;
        write(out, dtype, total, |total| {
            for part in 0..partition.parts() {
                let result = match partials {
                    Some(dtype) => spare.room(volume(&cell.shape[DEPTH + 1..]) * dtype.size()),
                    None if part == 0 => &mut *total,
                    None => spare.room(total.len()),
                };
                for round in 0..partition.rounds {
                    if !partition.set_depth(cell, part, round) {
                        break;
                    }
                    let mut operands: Operands = job.operands(cell);
                    let inboxes = inboxes.iter_mut().zip(&work.reads).take(copied);
                    for (operand, (inbox, read)) in operands.iter_mut().zip(inboxes) {
                        let depth = part * partition.rounds + round;
                        *operand = inbox.receive(operand, read, partition, depth);
                    }
                    let mut call = job.call(cell, &operands);
                    call.cell.accumulate = round > 0;
                    job.vertex.run(call, result, registers)?;
                }
                if let Some(dtype) = partials {
                    let (shape, operands) = (&cell.shape[DEPTH + 1..], job.operands(cell));
                    let sums =
                        View::dense(ty(dtype), &spare[..volume(shape) * dtype.size()], shape);
                    job.vertex.finish(job.call(cell, &operands), sums, total)?;
                } else if part > 0 {
                    let part = &spare[..total.len()];
                    merge_into(work.merge(), dtype, part, total, &mut registers.spare);
                }
            }
            Ok(())
        })
    }

    /// As `run_group`, for products whose groups receive the same rows all along `shared_axis`.
    fn multiply(
        &mut self,
        job: &Job,
        cell: &mut Region,
        shared_axis: usize,
        out: &mut Cursor,
    ) -> Result<(), Error> {
        let (work, partition) = (&job.compute.work, &job.compute.partition);
        let is_conv = matches!(work.kernel, Kernel::Conv { .. });
        cell.start[DEPTH] = 0;
        let is_served = self.served.as_ref().is_some_and(|served| {
            let mut axes = served.start.iter().zip(&cell.start).enumerate();
            axes.all(|(axis, (a, b))| a == b || axis == shared_axis)
        });
        if !is_served {
            let (x, width) = ([job.operand(0, cell)], partition.cell_len(shared_axis));
            if is_conv {
                let windows = job.call(cell, &x).cell.windows();
                self.multicast.receive_images(&merge_axes(&x[0], 1), &windows, width);
            } else {
                self.multicast.receive_rows(&x[0], width);
            }
            self.served = Some(cell.clone());
        }

        let weights = job.operand(1, cell);
        let weights = if is_conv { merge_axes(&weights, 0) } else { weights };
        let sums = self.multicast.multiply(&weights, partition.cell_depth * partition.rounds);
        // The cell has one group of channels, or one batch, along the axes that the sums lack.
        let mut strides = PerAxis::from_slice(sums.layout().strides());
        strides.insert_many(is_conv.into(), repeat_n(0, out.shape().len() - strides.len()));
        let sums = sums.with_layout(Layout::new(0, out.shape(), &strides));
        if !job.vertex.has_stages() {
            out.store(&sums);
            return Ok(());
        }
        let operands = job.operands(cell);
        write(out, work.result_dtype(), &mut self.total, |result| {
            job.vertex.finish(job.call(cell, &operands), sums, result)
        })
    }
}

/// Lets `fill` write a block densely: in its place if it can, and otherwise by way of `scratch`.
fn write(
    out: &mut Cursor,
    dtype: DType,
    scratch: &mut Buffer,
    fill: impl FnOnce(&mut [u8]) -> Result<(), Error>,
) -> Result<(), Error> {
    if let Some(bytes) = out.dense_bytes() {
        return fill(bytes);
    }
    let bytes = scratch.room(volume(out.shape()) * dtype.size());
    fill(bytes)?;
    out.store(&View::dense(ty(dtype), bytes, out.shape()));
    Ok(())
}
