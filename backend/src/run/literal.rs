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
    geometry::{DEPTH, Layout, Peer, View, unravel, volume},
    ops::{Cell, Kernel, Operands},
    program::{BufferId, Compute, Exchange, Place, Program, Step, Store},
};
use std::ops::Range;
use tilewright_kernels::{self as kernels, Buffer, Threads};

/// Every float made of these bytes is NaN.
const POISON: u8 = 0xff;

pub(crate) struct Literal {
    /// DRAM comes last.
    pub(super) tiles: Vec<Buffer>,
    pub(super) poison: u8,
    pub(super) peer: Peer,
    /// Room for any one value of the commits that have been prepared.
    pub(super) committing: Buffer,
}

impl Literal {
    pub fn new(program: &Program, peer: Peer) -> Result<Self, Error> {
        let sizes = program.bytes_by_tile().into_iter().chain([program.dram_bytes()]);
        let tiles = sizes.map(allocate).collect::<Result<_, _>>()?;
        Ok(Self { tiles, poison: POISON, peer, committing: Buffer::default() })
    }

    pub(super) fn load(&mut self, program: &Program, load: &Loading) -> Result<(), Error> {
        self.put(program, load.buffer, &program[load.buffer].whole(), &load.contents()?)
    }

    pub(super) fn poison_temporaries(&mut self, program: &Program) {
        for (tile, top) in self.tiles.iter_mut().zip(program.temporary_tops()) {
            tile[program.target.reserved_bytes()..top].fill(self.poison);
        }
        self.tiles[program.target.tiles()][..program.dram_top(false)].fill(self.poison);
    }

    fn read(&self, program: &Program, from: BufferId, view: &View, bytes: &mut [u8]) {
        for_each_run(program, from, view, |tile, kept, dense| {
            bytes[dense].copy_from_slice(&self.tiles[tile][kept]);
        });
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
                let half = inbox.tile_bytes / exchange.halves();
                let start = inbox.offset(tile) + turn % exchange.halves() * half;
                for transfer in transfers.iter().filter(|it| (turn + 1).is_multiple_of(it.period)) {
                    let view = transfer.read.view_on(self.peer).crop(&transfer.read.region(&cell));
                    let received = self.get(program, transfer.from, &view)?;
                    let bytes = &mut self.tiles[inbox.first_tile() + tile][start..];
                    bytes[..half][filled..][..received.len()].copy_from_slice(&received);
                    filled += received.len();
                }
            }
        }
        Ok(())
    }

    /// Each inbox has room for `halves` turns.
    fn compute(
        &mut self,
        program: &Program,
        compute: &Compute,
        turn: usize,
        halves: usize,
    ) -> Result<(), Error> {
        let (work, partition) = (&*compute.work, &compute.partition);
        let (slot, round) = (turn / partition.rounds, turn % partition.rounds);
        let (vertex, mut registers) = (Vertex::of_step(compute), Registers::default());
        for (tile, region) in partition.cells(turn) {
            let shape = &region.shape[DEPTH + 1..];
            let made_in = compute.outbox.unwrap_or(compute.result);
            let start = address(program, made_in, tile, slot);
            let end =
                start + volume(shape) * vertex.partials().unwrap_or(work.result_dtype()).size();
            let (tiles, dram) = self.tiles.split_at_mut(program.target.tiles());
            let memory = &mut tiles[program[made_in].first_tile() + tile];
            let (below, rest) = memory.split_at_mut(start);
            let (out, above) = rest.split_at_mut(end - start);

            // The kernels take no operand that is also their result.
            let overwritten = compute.overwrites.map(|_| Buffer::from_bytes(out));
            let mut merged = None;
            let mut operands = Operands::new();
            let half_of = |buffer: BufferId| match program[buffer].layout {
                Some(_) => 0,
                None => turn % halves * (program[buffer].tile_bytes / halves),
            };
            let bytes_of = |buffer| match address(program, buffer, tile, slot) + half_of(buffer) {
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
                let part = read.region(&region);
                if program[buffer].place == Place::Dram {
                    let table = &dram[0][program[buffer].offset(0)..][..program[buffer].tile_bytes];
                    return bridge::seen(read.dtype, table, &read.view_on(self.peer).crop(&part));
                }
                let mut bytes = bytes_of(buffer);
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
                peer: self.peer,
            };
            let call = Call { program, compute, cell };
            vertex.run(call, out, &mut registers)?;

            let block = slot * partition.results.tiles + tile;
            let goes_on =
                round + 1 < partition.rounds && partition.cell(block, round + 1).is_some();
            if compute.outbox.is_none() || goes_on {
                continue;
            }
            let mut finished = allocate(volume(shape) * work.result_dtype().size())?;
            match vertex.partials().map(bridge::ty) {
                Some(ty) => {
                    vertex.finish(call, kernels::View::dense(ty, out, shape), &mut finished)?
                }
                None => finished.copy_from_slice(out),
            }
            drop(operands);
            let place =
                View::dense(&partition.results.shape).crop(&partition.results.region(block));
            self.put(program, compute.result, &place, &finished)?;
        }
        Ok(())
    }
}

impl Executor for Literal {
    fn get(&self, program: &Program, from: BufferId, view: &View) -> Result<Buffer, Error> {
        let mut bytes = allocate(view.len() * program[from].dtype.size())?;
        self.read(program, from, view, &mut bytes);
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
        let exchange =
            body.iter().find_map(|it| if let Step::Exchange(it) = it { Some(it) } else { None });
        // With two halves, a turn's operands arrive before the one before it has been computed.
        let halves = exchange.map_or(1, Exchange::halves);
        for turn in 0..times + halves - 1 {
            if let Some(exchange) = exchange.filter(|_| turn < times) {
                self.exchange(program, exchange, turn)?;
            }
            if let Some((compute, turn)) =
                program.steps[step].compute().zip(turn.checked_sub(halves - 1))
            {
                self.compute(program, compute, turn, halves)?;
            }
        }
        Ok(())
    }

    fn prepare(&mut self, program: &Program, stores: &[Store]) -> Result<(), Error> {
        let bytes = stores.iter().map(|it| program[it.to].tensor_bytes()).max().unwrap_or(0);
        if bytes > self.committing.len() {
            self.committing = allocate(bytes)?;
        }
        Ok(())
    }

    fn commit(&mut self, program: &Program, stores: &[Store]) {
        let mut value = std::mem::take(&mut self.committing);
        for it in stores {
            self.read(program, it.from, &it.view, &mut value);
            self.put(program, it.to, &program[it.to].whole(), &value).expect("it takes no memory");
        }
        self.committing = value;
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
    (program.memory_of(buffer, index), address, spot.run)
}
