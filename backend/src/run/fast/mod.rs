//! The default executor, for chips and for the host.
//!
//! It runs every cell of every step with the operands that the program delivers to it, so its bits
//! are those of literal mode. It only stores and orders things differently: the blocks of a buffer
//! lie interleaved, as the row-major tensor, and a tile receives just before it computes.

mod inbox;
mod job;
mod tiles;

use super::{
    batch::{Batch, Streamed},
    bridge::{self, allocate, collect, seen, to_host},
    vertex::Vertex,
    weights::{Loading, Packed, Packing},
};
use crate::{
    Error,
    geometry::View,
    parallel,
    program::{BufferId, Compute, Program, Step, lifetimes, pack},
};
use job::Job;
use smallvec::SmallVec;
use std::{collections::HashMap, ops::Range};
use tiles::Worker;
use tilewright_ir::HostTensor;
use tilewright_kernels::{self as kernels, Buffer, Threads};

pub(crate) struct Fast {
    /// All temporary tensors.
    arena: Buffer,
    /// For each buffer.
    storage: Vec<Storage>,
    /// For each compute step, in order.
    tasks: Vec<Task>,
    /// The resident operands of products.
    packs: Vec<Pack>,
    /// One for each thread.
    workers: Vec<Worker>,
}

enum Storage {
    Arena(Range<usize>),
    /// A resident tensor that is not loaded yet, or that is only read in packed form.
    Absent {
        wanted: bool,
    },
    /// The bytes that the session was loaded with.
    Shared(HostTensor),
    Owned(Buffer),
}

struct Task {
    vertex: Vertex,
    /// For each read, the tensor that it comes from, through an exchange or not.
    sources: Vec<BufferId>,
    /// A position in `packs`.
    pack: Option<usize>,
}

struct Pack {
    buffer: BufferId,
    packing: Packing,
    packed: Option<Packed>,
}

/// Every tensor but the one being written.
#[derive(Clone, Copy)]
struct Memory<'a> {
    storage: &'a [Storage],
    below: &'a [u8],
    above: &'a [u8],
    above_start: usize,
}

impl<'a> Memory<'a> {
    fn bytes(self, buffer: BufferId) -> &'a [u8] {
        match &self.storage[buffer.index()] {
            Storage::Arena(range) if range.is_empty() => &[],
            Storage::Arena(range) if range.end <= self.below.len() => &self.below[range.clone()],
            Storage::Arena(range) => &self.above[range.start - self.above_start..][..range.len()],
            Storage::Absent { .. } => &[],
            Storage::Shared(values) => values.as_bytes(),
            Storage::Owned(bytes) => bytes,
        }
    }
}

impl Fast {
    pub fn new(program: &Program) -> Result<Self, Error> {
        let mut sizes: Vec<usize> = program.buffers.iter().map(|it| it.tensor_bytes()).collect();
        let mut is_updated = vec![false; sizes.len()];
        for step in program.flat_steps() {
            match step {
                // Partial results are joined as they are made.
                Step::Compute(compute) => {
                    sizes[compute.result.index()] /= compute.partition.parts()
                }
                Step::Commit(stores) => {
                    stores.iter().for_each(|it| is_updated[it.to.index()] = true)
                }
                _ => {}
            }
        }
        // A tile receives when it computes, so a sender's tensor has to outlive the exchange.
        // Nothing is overwritten here, since another tile may not have received it yet.
        let mut lifetimes = lifetimes(program);
        let mut keep_until = |buffer: BufferId, end: usize| {
            lifetimes[buffer.index()].end = lifetimes[buffer.index()].end.max(end);
        };
        for (index, step) in program.steps.iter().enumerate() {
            if let Step::Exchange(exchange) = step {
                exchange.transfers.iter().for_each(|it| keep_until(it.from, index + 2));
            } else if let Some(spent) = step.compute().and_then(|compute| compute.overwrites) {
                keep_until(spent, index + 1);
            }
        }
        let (offsets, arena_bytes) = pack(program, &lifetimes, 64, |buffer| sizes[buffer.index()]);
        let storage =
            program.buffers.iter().zip(offsets).zip(sizes).map(|((buffer, start), size)| {
                if buffer.is_resident() {
                    Storage::Absent { wanted: false }
                } else {
                    Storage::Arena(start..start + size)
                }
            });
        let mut machine = Self {
            arena: allocate(arena_bytes)?,
            storage: storage.collect(),
            tasks: Vec::new(),
            packs: Vec::new(),
            workers: (0..rayon_core::current_num_threads()).map(|_| Worker::default()).collect(),
        };
        machine.arena.prefer_huge_pages();
        machine.prepare_tasks(program, &is_updated);
        Ok(machine)
    }

    fn prepare_tasks(&mut self, program: &Program, is_updated: &[bool]) {
        let (mut senders, mut packs) = (HashMap::new(), HashMap::new());
        let mut want = |buffer: BufferId| {
            if let Storage::Absent { wanted } = &mut self.storage[buffer.index()] {
                *wanted = true;
            }
        };
        for step in program.flat_steps() {
            match step {
                Step::Exchange(exchange) => {
                    senders = exchange.transfers.iter().map(|it| (it.to, it.from)).collect();
                }
                Step::Compute(compute) => {
                    let sender = |operand| *senders.get(operand).unwrap_or(operand);
                    let sources: Vec<BufferId> = compute.operands.iter().map(sender).collect();
                    let is_fixed =
                        |id: BufferId| program[id].is_resident() && !is_updated[id.index()];
                    let packing = Packing::of(compute, program.target.chip().is_some());
                    let pack = packing.filter(|_| is_fixed(sources[1])).map(|packing| {
                        *packs.entry((sources[1], packing.clone())).or_insert_with(|| {
                            self.packs.push(Pack { buffer: sources[1], packing, packed: None });
                            self.packs.len() - 1
                        })
                    });
                    let plain =
                        sources.iter().enumerate().filter(|(at, _)| *at != 1 || pack.is_none());
                    plain.for_each(|(_, source)| want(*source));
                    self.tasks.push(Task {
                        vertex: Vertex::new(program, &compute.work),
                        sources,
                        pack,
                    });
                }
                step => step.for_each_buffer(&mut want),
            }
        }
    }

    pub(super) fn load(&mut self, loads: &[Loading]) -> Result<(), Error> {
        for load in loads {
            let storage = &mut self.storage[load.buffer.index()];
            let is_aligned =
                load.values.as_bytes().as_ptr().addr() % load.values.dtype().size() == 0;
            *storage = match storage {
                Storage::Absent { wanted: false } => continue,
                _ if load.is_plain() && is_aligned => Storage::Shared(load.values.clone()),
                _ => Storage::Owned(collect(&load.contents())?),
            };
        }
        let loads: HashMap<_, _> = loads.iter().map(|load| (load.buffer, load)).collect();
        parallel::try_each(&mut self.packs, |pack| {
            if let Some(load) = loads.get(&pack.buffer) {
                pack.packed = Some(pack.packing.pack(load)?);
            }
            Ok(())
        })
    }

    pub(super) fn run(&mut self, program: &Program, batch: Batch) -> Result<Streamed, Error> {
        let (mut outputs, mut tasks) = (Vec::new(), 0..);
        for step in program.flat_steps() {
            match step {
                Step::StreamIn { input, to } => {
                    let range = self.range(*to);
                    self.arena[range].copy_from_slice(batch.input(*input));
                }
                Step::StreamOut { output, .. } if !batch.streams(*output) => {}
                Step::StreamOut { output, from, view } => {
                    outputs.push((*output, self.stream(program, *from, view)?))
                }
                Step::Compute(compute) => {
                    self.compute(program, compute, tasks.next().expect("the range has no end"))?;
                }
                Step::Commit(stores) => {
                    // Memory comes first, so that no parameter changes unless all do.
                    stores.iter().try_for_each(|store| self.own(store.to))?;
                    stores.iter().for_each(|it| self.store(program, it.from, &it.view, it.to));
                }
                Step::Sync | Step::Exchange(_) | Step::Repeat { .. } => {}
            }
        }
        Ok(outputs)
    }

    pub fn read(&self, program: &Program, buffer: BufferId) -> Result<HostTensor, Error> {
        self.stream(program, buffer, &View::dense(&program.graph[program[buffer].node].shape))
    }

    fn memory(&self) -> Memory<'_> {
        Memory { storage: &self.storage, below: &self.arena, above: &[], above_start: 0 }
    }

    fn range(&self, buffer: BufferId) -> Range<usize> {
        match &self.storage[buffer.index()] {
            Storage::Arena(range) => range.clone(),
            _ => unreachable!("streams and vertices write temporary buffers"),
        }
    }

    fn stream(&self, program: &Program, from: BufferId, view: &View) -> Result<HostTensor, Error> {
        let dtype = program[from].dtype;
        to_host(dtype, &view.shape, collect(&seen(dtype, self.memory().bytes(from), view))?)
    }

    /// Gives a parameter bytes of its own, to overwrite.
    fn own(&mut self, parameter: BufferId) -> Result<(), Error> {
        let storage = &mut self.storage[parameter.index()];
        if let Storage::Shared(values) = storage {
            let mut bytes = bridge::allocate(values.as_bytes().len())?;
            bytes.copy_from_slice(values.as_bytes());
            *storage = Storage::Owned(bytes);
        }
        Ok(())
    }

    fn store(&mut self, program: &Program, from: BufferId, view: &View, to: BufferId) {
        let value = seen(program[from].dtype, &self.arena[self.range(from)], view);
        let Storage::Owned(bytes) = &mut self.storage[to.index()] else {
            unreachable!("an updated parameter owns its bytes");
        };
        kernels::copy(&value, bytes, Threads::Pool);
    }

    fn compute(&mut self, program: &Program, compute: &Compute, task: usize) -> Result<(), Error> {
        let (range, task) = (self.range(compute.result), &self.tasks[task]);
        let (below, rest) = self.arena.split_at_mut(range.start);
        let (out, above) = rest.split_at_mut(range.len());
        let memory = Memory { storage: &self.storage, below, above, above_start: range.end };
        let sources: SmallVec<[&[u8]; 8]> =
            task.sources.iter().map(|&id| memory.bytes(id)).collect();
        let packed = task.pack.and_then(|pack| self.packs[pack].packed.as_ref());
        let job = Job::new(program, compute, &task.vertex, &sources, packed);
        match program.target.chip() {
            Some(_) => tiles::run(&job, out, &mut self.workers),
            None => job.run_on_host(out, &mut self.workers[0].registers),
        }
    }
}
