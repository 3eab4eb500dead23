//! The executor that takes a program at its word: each tile is its own piece of memory, buffers lie
//! at their real offsets, what was never written is poison, and each phase ends before the next.

use super::{
    batch::{Batch, Streamed},
    bridge::{self, allocate, collect, to_host},
    cell::{Cell, Operands, merge_into},
    vertex::{Call, Registers, Vertex},
    weights::Loading,
};
use crate::{
    Error,
    geometry::{DEPTH, Layout, View, unravel, volume},
    ops::Kernel,
    program::{BufferId, Compute, Exchange, Program, Step},
};
use tilewright_ir::HostTensor;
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
        self.write(program, load.buffer, &collect(&load.contents())?);
        Ok(())
    }

    pub(super) fn run(&mut self, program: &Program, batch: Batch) -> Result<Streamed, Error> {
        for (tile, top) in self.tiles.iter_mut().zip(program.temporary_tops()) {
            tile[program.target.reserved_bytes()..top].fill(self.poison);
        }
        let mut outputs = Vec::new();
        for (body, times) in program.steps.iter().map(Step::unrolled) {
            for (turn, step) in
                (0..times).flat_map(|turn| body.iter().map(move |step| (turn, step)))
            {
                match step {
                    Step::StreamIn { input, to } => self.write(program, *to, batch.input(*input)),
                    Step::StreamOut { output, .. } if !batch.streams(*output) => {}
                    Step::StreamOut { output, from, view } => {
                        outputs.push((*output, self.stream(program, *from, view)?))
                    }
                    Step::Exchange(exchange) => self.exchange(program, exchange, turn)?,
                    Step::Compute(compute) => self.compute(program, compute, turn)?,
                    Step::Commit(stores) => {
                        let values =
                            stores.iter().map(|it| self.gather(program, it.from, &it.view));
                        for (store, value) in
                            stores.iter().zip(values.collect::<Result<Vec<_>, _>>()?)
                        {
                            self.write(program, store.to, &value);
                        }
                    }
                    Step::Sync | Step::Repeat { .. } => {}
                }
            }
        }
        Ok(outputs)
    }

    pub fn read(&self, program: &Program, buffer: BufferId) -> Result<HostTensor, Error> {
        self.stream(program, buffer, &View::dense(&program.graph[program[buffer].node].shape))
    }

    fn stream(&self, program: &Program, from: BufferId, view: &View) -> Result<HostTensor, Error> {
        to_host(program[from].dtype, &view.shape, self.gather(program, from, view)?)
    }

    /// Deals a whole tensor to the tiles that keep it.
    fn write(&mut self, program: &Program, to: BufferId, mut bytes: &[u8]) {
        let (size, mut element) = (program[to].dtype.size(), 0);
        while !bytes.is_empty() {
            let (tile, address, run) = find(program, to, element);
            let piece = bytes.split_off(..run * size).expect("a row lies inside its tensor");
            self.tiles[tile][address..][..piece.len()].copy_from_slice(piece);
            element += run;
        }
    }

    /// Collects the elements of a view from the tiles that keep them.
    fn gather(&self, program: &Program, from: BufferId, view: &View) -> Result<Buffer, Error> {
        let size = program[from].dtype.size();
        let mut bytes = allocate(view.len() * size)?;
        let (row_len, stride) = view.axes().last().unwrap_or((1, 1));
        for (row, out) in bytes.chunks_mut((row_len * size).max(1)).enumerate() {
            let (first, mut done) = (view.locate(&unravel(row * row_len, &view.shape)), 0);
            while done < row_len {
                let (tile, address, run) =
                    find(program, from, first.wrapping_add_signed(done as isize * stride));
                let run = if stride == 1 { run.min(row_len - done) } else { 1 };
                out[done * size..][..run * size]
                    .copy_from_slice(&self.tiles[tile][address..][..run * size]);
                done += run;
            }
        }
        Ok(bytes)
    }

    fn exchange(
        &mut self,
        program: &Program,
        exchange: &Exchange,
        turn: usize,
    ) -> Result<(), Error> {
        for (tile, cell) in exchange.partition.cells(turn) {
            for transfer in &exchange.transfers {
                let view = transfer.read.view.crop(&transfer.read.region(&cell));
                let received = self.gather(program, transfer.from, &view)?;
                let inbox = &mut self.tiles[tile][program[transfer.to].offset(tile)..];
                inbox[..program[transfer.to].tile_bytes][..received.len()]
                    .copy_from_slice(&received);
            }
        }
        Ok(())
    }

    fn compute(&mut self, program: &Program, compute: &Compute, turn: usize) -> Result<(), Error> {
        let (work, partition) = (&*compute.work, &compute.partition);
        let (slot, round) = (turn / partition.rounds, turn % partition.rounds);
        let (vertex, mut registers) = (Vertex::new(program, work), Registers::default());
        for (tile, region) in partition.cells(turn) {
            let shape = &region.shape[DEPTH + 1..];
            let start = address(program, compute.result, tile, slot);
            let end = start + volume(shape) * work.result_dtype().size();
            let (below, rest) = self.tiles[tile].split_at_mut(start);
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
            operands.extend(reads.map(|(&buffer, read)| {
                kernels::View::dense(
                    bridge::ty(read.dtype),
                    bytes_of(buffer),
                    &read.region(&region).shape,
                )
            }));

            let cell = Cell { work, region: &region, operands: &operands, threads: Threads::One };
            let call =
                Call { program, compute, cell, accumulate: round > 0, packed: None, dense: &[] };
            vertex.run(call, out, &mut registers)?;
        }
        Ok(())
    }
}

/// Where a slot of a buffer starts on the `index`th of its tiles. An inbox has only one.
fn address(program: &Program, id: BufferId, index: usize, slot: usize) -> usize {
    let buffer = &program[id];
    let slot_len = buffer.layout.as_ref().map_or(0, |layout| volume(&layout.block));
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
