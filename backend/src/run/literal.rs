//! The executor that takes a program at its word: each tile is its own piece of memory, buffers lie
//! at their real offsets, what was never written is poison, and each phase ends before the next.

use super::{
    merge::merge_into,
    steps::Executor,
    vertex::{Call, Registers, Vertex},
    weights::Loading,
};
use crate::{
    Error,
    bridge::{self, allocate},
    geometry::{DEPTH, Layout, View, unravel, volume},
    ops::{Cell, Kernel, Operands},
    program::{BufferId, Compute, Exchange, Program, Step, Store},
};
use std::ops::Range;
use tilewright_kernels::{self as kernels, Buffer, Threads};

/// Every float made of these bytes is NaN.
const POISON: u8 = 0xff;

pub(crate) struct Literal {
    pub(super) tiles: Vec<Buffer>,
    pub(super) poison: u8,
}

impl Literal {
    pub fn new(program: &Program) -> Result<Self, Error> {
        let tiles = program.bytes_by_tile().into_iter().map(allocate);
        Ok(Self { tiles: tiles.collect::<Result<_, _>>()?, poison: POISON })
    }

    pub(super) fn load(&mut self, program: &Program, load: &Loading) -> Result<(), Error> {
        self.put(program, load.buffer, &program[load.buffer].whole(), &load.contents()?)
    }

    pub(super) fn poison_temporaries(&mut self, program: &Program) {
        for (tile, top) in self.tiles.iter_mut().zip(program.temporary_tops()) {
            tile[program.target.reserved_bytes()..top].fill(self.poison);
        }
    }

    fn exchange(
        &mut self,
        program: &Program,
        exchange: &Exchange,
        turn: usize,
    ) -> Result<(), Error> {
        for (tile, cell) in exchange.partition.cells(turn) {
            for transfers in exchange.transfers.chunk_by(|a, b| a.to == b.to) {
                let (inbox, mut filled) = (&program[transfers[0].to], 0);
                for transfer in transfers {
                    let view = transfer.read.view.crop(&transfer.read.region(&cell));
                    let received = self.get(program, transfer.from, &view)?;
                    let bytes = &mut self.tiles[inbox.first_tile() + tile][inbox.offset(tile)..];
                    bytes[..inbox.tile_bytes][filled..][..received.len()]
                        .copy_from_slice(&received);
                    filled += received.len();
                }
            }
        }
        Ok(())
    }

    fn compute(&mut self, program: &Program, compute: &Compute, turn: usize) -> Result<(), Error> {
        let (work, partition) = (&*compute.work, &compute.partition);
        let (slot, round) = (turn / partition.rounds, turn % partition.rounds);
        let (vertex, mut registers) = (Vertex::of(work), Registers::default());
        for (tile, region) in partition.cells(turn) {
            let shape = &region.shape[DEPTH + 1..];
            let start = address(program, compute.result, tile, slot);
            let end = start + volume(shape) * work.result_dtype().size();
            let memory = &mut self.tiles[program[compute.result].first_tile() + tile];
            let (below, rest) = memory.split_at_mut(start);
            let (out, above) = rest.split_at_mut(end - start);

            // The kernels take no operand that is also their result.
            let overwritten = compute.overwrites.map(|_| Buffer::from_bytes(out));
            let mut merged = None;
            let mut operands = Operands::new();
            let bytes_of = |buffer| match address(program, buffer, tile, slot) {
                address
                    if address == start
                        && let Some(bytes) = &overwritten =>
                {
                    &bytes[..]
                }
                address if address < end => &below[address.min(start)..],
                address => &above[address - end..],
            };
            let mut reads = compute.operands.iter().zip(&work.reads);
            if let Kernel::Merge(merge) = work.kernel
                && let Some((&buffer, read)) = reads.next()
            {
                let parts = bytes_of(buffer).chunks(volume(shape) * read.dtype.size());
                let mut parts = parts.take(read.view.shape[0]);
                let total = merged.insert(Buffer::from_bytes(parts.next().unwrap_or_default()));
                parts.for_each(|part| {
                    merge_into(merge, read.dtype, part, total, &mut registers.spare)
                });
                operands.push(kernels::View::dense(bridge::ty(read.dtype), total, shape));
            }
            let mut taken = 0;
            operands.extend(reads.enumerate().map(|(position, (&buffer, read))| {
                let (part, mut bytes) = (read.region(&region), bytes_of(buffer));
                if position < work.abutting() {
                    bytes = &bytes[taken..];
                    taken += part.len() * read.dtype.size();
                }
                kernels::View::dense(bridge::ty(read.dtype), bytes, &part.shape)
            }));

            let cell = Cell {
                work,
                region: &region,
                operands: &operands,
                threads: Threads::One,
                accumulate: round > 0,
            };
            vertex.run(Call { program, compute, cell }, out, &mut registers)?;
        }
        Ok(())
    }
}

impl Executor for Literal {
    fn get(&self, program: &Program, from: BufferId, view: &View) -> Result<Buffer, Error> {
        let mut bytes = allocate(view.len() * program[from].dtype.size())?;
        for_each_run(program, from, view, |tile, kept, dense| {
            bytes[dense].copy_from_slice(&self.tiles[tile][kept]);
        });
        Ok(bytes)
    }

    fn put(
        &mut self,
        program: &Program,
        to: BufferId,
        view: &View,
        bytes: &[u8],
    ) -> Result<(), Error> {
        for_each_run(program, to, view, |tile, kept, dense| {
            self.tiles[tile][kept].copy_from_slice(&bytes[dense]);
        });
        Ok(())
    }

    fn work(&mut self, program: &Program, step: usize) -> Result<(), Error> {
        let (body, times) = program.steps[step].unrolled();
        for (turn, step) in (0..times).flat_map(|turn| body.iter().map(move |step| (turn, step))) {
            if let Step::Exchange(exchange) = step {
                self.exchange(program, exchange, turn)?;
            } else if let Step::Compute(compute) = step {
                self.compute(program, compute, turn)?;
            }
        }
        Ok(())
    }

    fn commit(&mut self, program: &Program, stores: &[Store]) -> Result<(), Error> {
        let values = stores.iter().map(|it| self.get(program, it.from, &it.view));
        let values: Vec<Buffer> = values.collect::<Result<_, _>>()?;
        let mut stores = stores.iter().zip(values);
        stores.try_for_each(|(it, value)| self.put(program, it.to, &program[it.to].whole(), &value))
    }
}

/// Visits the runs of a view's elements that lie together on a tile: with the tile, their bytes
/// there, and their bytes among all of the view's.
fn for_each_run(
    program: &Program,
    id: BufferId,
    view: &View,
    mut visit: impl FnMut(usize, Range<usize>, Range<usize>),
) {
    let size = program[id].dtype.size();
    let (row_len, stride) = view.axes().last().unwrap_or((1, 1));
    for row in (0..view.len()).step_by(row_len.max(1)) {
        let (first, mut done) = (view.locate(&unravel(row, &view.shape)), 0);
        while done < row_len {
            let (tile, address, run) =
                find(program, id, first.wrapping_add_signed(done as isize * stride));
            let run = if stride == 1 { run.min(row_len - done) } else { 1 };
            visit(
                tile,
                address..address + run * size,
                (row + done) * size..(row + done + run) * size,
            );
            done += run;
        }
    }
}

/// Where a slot of a buffer starts on the `index`th of its tiles. An inbox has only one, and so has
/// an operand that stays for all turns.
fn address(program: &Program, id: BufferId, index: usize, slot: usize) -> usize {
    let buffer = &program[id];
    let layout = buffer.layout.as_ref().filter(|layout| layout.slots() > 1);
    let slot_len = layout.map_or(0, |layout| volume(&layout.block));
    buffer.offset(index) + slot * slot_len * buffer.dtype.size()
}

/// The tile and address of an element, and how many follow it there in its row.
fn find(program: &Program, id: BufferId, element: usize) -> (usize, usize, usize) {
    let buffer = &program[id];
    let layout: &Layout = buffer.layout.as_ref().expect("only a tensor has elements to find");
    let spot = layout.find(element);
    let (index, slot) = (spot.block % layout.tiles, spot.block / layout.tiles);
    let address = address(program, id, index, slot) + spot.index * buffer.dtype.size();
    ((buffer.first_tile() + index) % program.target.tiles(), address, spot.run)
}
