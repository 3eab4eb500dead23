//! The default executor, for chips and for the host.
//!
//! It runs every cell of every step with the operands that the program delivers to it, so its bits
//! are those of literal mode. It only stores and orders things differently: the blocks of a buffer
//! lie interleaved, as the row-major tensor, and a tile receives just before it computes.

use super::{
    Handover, Job, Packs,
    steps::Executor,
    vertex::Vertex,
    weights::{Loading, Packed, Packing, packed_operand},
};
use crate::{
    Error,
    bridge::{self, allocate, collect, seen},
    geometry::{Peer, View},
    parallel,
    program::{BufferId, Compute, Program, Step, Store, lifetimes, pack},
};
use smallvec::SmallVec;
use std::{
    collections::HashMap,
    mem::{swap, take},
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::Arc,
};
use tilewright_ir::HostTensor;
use tilewright_kernels::{self as kernels, Buffer, Threads};

/// An engine's way to take a compute step.
pub(crate) trait Computer: Send + Sync {
    /// How to store the second operand if it never changes, unless as it is.
    fn packing(&self, compute: &Compute) -> Option<Packing>;

    fn vertex(&self, compute: &Compute) -> Vertex;

    fn run(&mut self, job: &Job, out: &mut [u8]) -> Result<(), Error>;
}

pub(crate) struct Fast {
    /// All temporary tensors.
    arena: Buffer,
    /// For each buffer.
    storage: Vec<Storage>,
    /// For each step, if it computes.
    tasks: Vec<Option<Task>>,
    /// The resident operands of products.
    packs: Vec<Pack>,
    computer: Box<dyn Computer>,
    peer: Peer,
}

enum Storage {
    Arena(Range<usize>),
    /// A resident tensor that is not loaded yet, or that is only read in packed form.
    Absent {
        wanted: bool,
    },
    /// Bytes that others may read too.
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
    packed: Option<Arc<Packed>>,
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
    /// Sets aside the memory. Nothing is loaded yet.
    pub fn new(program: &Program, peer: Peer, computer: Box<dyn Computer>) -> Result<Self, Error> {
        let mut sizes: Vec<usize> = program.buffers.iter().map(|it| it.tensor_bytes()).collect();
        let mut is_updated = vec![false; sizes.len()];
        program.updated().for_each(|buffer| is_updated[buffer.index()] = true);
        for compute in program.steps.iter().filter_map(Step::compute) {
            // Partial results are joined as they are made.
            sizes[compute.result.index()] /= compute.partition.parts();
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
            tasks: program.steps.iter().map(|_| None).collect(),
            packs: Vec::new(),
            computer,
            peer,
        };
        machine.arena.prefer_huge_pages();
        machine.prepare_tasks(program, &is_updated);
        Ok(machine)
    }

    fn prepare_tasks(&mut self, program: &Program, is_updated: &[bool]) {
        let (mut senders, mut packs, mut tables) = ([].iter(), HashMap::new(), Vec::new());
        let mut want = |buffer: BufferId| {
            if let Storage::Absent { wanted } = &mut self.storage[buffer.index()] {
                *wanted = true;
            }
        };
        let bodies = program.steps.iter().map(|step| step.unrolled().0).enumerate();
        for (index, step) in bodies.flat_map(|(index, body)| body.iter().map(move |it| (index, it)))
        {
            match step {
                Step::Exchange(exchange) => {
                    senders = exchange.transfers.iter();
                }
                Step::Compute(compute) => {
                    let sender = |&operand: &BufferId| match program[operand].layout {
                        Some(_) => operand,
                        None => senders.next().expect("each inbox was filled, in order").from,
                    };
                    let sources: Vec<BufferId> = compute.operands.iter().map(sender).collect();
                    let is_fixed =
                        |id: BufferId| program[id].is_resident() && !is_updated[id.index()];
                    let packing = self.computer.packing(compute);
                    let pack = packing.filter(|_| is_fixed(sources[1])).map(|packing| {
                        *packs.entry((sources[1], packing.clone())).or_insert_with(|| {
                            self.packs.push(Pack { buffer: sources[1], packing, packed: None });
                            self.packs.len() - 1
                        })
                    });
                    let table = Packing::of_table(&compute.work);
                    let is_packable = pack.is_some() || table.is_some();
                    let packable = is_packable.then(|| packed_operand(&compute.work));
                    let plain = sources.iter().enumerate().filter(|(at, _)| Some(*at) != packable);
                    plain.for_each(|(_, source)| want(*source));
                    want(compute.result);
                    tables.extend(table.map(|packing| (index, (sources[0], packing))));
                    self.tasks[index] =
                        Some(Task { vertex: self.computer.vertex(compute), sources, pack });
                }
                step => step.for_each_buffer(&mut want),
            }
        }
        // A table that a product has packed is read there, and needs no second copy.
        for (index, table) in tables {
            match packs.get(&table) {
                Some(&pack) => self.tasks[index].as_mut().expect("it computes").pack = Some(pack),
                None => want(table.0),
            }
        }
    }

    /// The packings of the resident tensors that nothing reads in row-major order.
    pub(super) fn only_packed(&self) -> impl Iterator<Item = (BufferId, &Packing)> {
        let packings = self.packs.iter().map(|pack| (pack.buffer, &pack.packing));
        packings
            .filter(|it| matches!(self.storage[it.0.index()], Storage::Absent { wanted: false }))
    }

    pub(super) fn load(&mut self, loads: &[Loading], packs: &mut Packs) -> Result<(), Error> {
        for load in loads {
            let storage = &mut self.storage[load.buffer.index()];
            *storage = match (&storage, load.as_it_is()) {
                (Storage::Absent { wanted: false }, _) => continue,
                (_, Some(values)) => Storage::Shared(values.clone()),
                _ => Storage::Shared(packs.dense(load)?),
            };
        }
        let loads: HashMap<_, _> = loads.iter().map(|load| (load.buffer, load)).collect();
        parallel::try_each(&mut self.packs, |pack| {
            if let Some(load) = loads.get(&pack.buffer) {
                pack.packed = Some(packs.pack(load, &pack.packing)?);
            }
            Ok::<_, Error>(())
        })?;
        for Pack { buffer, packing, packed } in &self.packs {
            if let Some((load, packed)) = loads.get(buffer).zip(packed.as_ref()) {
                packs.keep(load, packing, packed);
            }
        }
        Ok(())
    }

    /// Makes these bytes those of a parameter that the program updates.
    pub(super) fn adopt(&mut self, parameter: BufferId, bytes: Buffer) {
        self.storage[parameter.index()] = Storage::Owned(bytes);
    }

    /// The bytes of a parameter that the program updates.
    pub(super) fn contents(&self, parameter: BufferId) -> Result<Buffer, Error> {
        sparse_copy(self.memory().bytes(parameter))
    }

    /// Takes parameters from a machine that will not run again, and its warm working memory too.
    pub(super) fn inherit(&mut self, old: &mut Self, handovers: &[Handover]) {
        for Handover { from, to } in handovers {
            swap(&mut old.storage[from.buffer.index()], &mut self.storage[to.buffer.index()]);
        }
        if old.arena.len() >= self.arena.len() {
            swap(&mut old.arena, &mut self.arena);
        }
    }

    fn memory(&self) -> Memory<'_> {
        Memory { storage: &self.storage, below: &self.arena, above: &[], above_start: 0 }
    }

    fn range(&self, buffer: BufferId) -> Range<usize> {
        match &self.storage[buffer.index()] {
            Storage::Arena(range) => range.clone(),
            _ => unreachable!("it is a temporary buffer"),
        }
    }

    /// Gives a parameter bytes of its own, to overwrite all or a part of.
    fn own(&mut self, parameter: BufferId, is_all_written: bool) -> Result<(), Error> {
        let storage = &mut self.storage[parameter.index()];
        if let Storage::Shared(values) = storage {
            let copy = if is_all_written { own_copy } else { sparse_copy };
            *storage = Storage::Owned(copy(values.as_bytes())?);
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

    fn compute(&mut self, program: &Program, compute: &Compute, step: usize) -> Result<(), Error> {
        self.own(compute.result, true)?;
        // A parameter is set aside while it is written.
        let (mut parameter, range) = match &mut self.storage[compute.result.index()] {
            Storage::Owned(bytes) => (Some(take(bytes)), 0..0),
            _ => (None, self.range(compute.result)),
        };
        let task = self.tasks[step].as_ref().expect("each step that computes has a task");
        let (below, rest) = self.arena.split_at_mut(range.start);
        let (out, above) = rest.split_at_mut(range.len());
        let memory = Memory { storage: &self.storage, below, above, above_start: range.end };
        let sources: SmallVec<[&[u8]; 8]> =
            task.sources.iter().map(|&id| memory.bytes(id)).collect();
        let packed = task.pack.and_then(|pack| self.packs[pack].packed.as_deref());
        let job = Job::new(program, compute, &task.vertex, &sources, packed, self.peer);
        // A kernel that is refused memory unwinds, and the parameter must be put back then too.
        let out = parameter.as_deref_mut().unwrap_or(out);
        let outcome = catch_unwind(AssertUnwindSafe(|| self.computer.run(&job, out)));
        drop(job);
        drop(sources);
        if let Some(bytes) = parameter {
            self.adopt(compute.result, bytes);
        }
        outcome.unwrap_or_else(|payload| resume_unwind(payload))
    }
}

/// A cache starts as zeros, which cost no memory until their pages are written.
fn sparse_copy(bytes: &[u8]) -> Result<Buffer, Error> {
    Ok(copy_over_zeros(bytes, allocate(bytes.len())?))
}

/// The same for a parameter that each update writes all of.
pub(crate) fn own_copy(bytes: &[u8]) -> Result<Buffer, Error> {
    let mut copy = allocate(bytes.len())?;
    copy.prefer_huge_pages();
    Ok(copy_over_zeros(bytes, copy))
}

fn copy_over_zeros(bytes: &[u8], mut copy: Buffer) -> Buffer {
    const ZEROS: [u8; 4096] = [0; _];
    let pages = copy.chunks_mut(ZEROS.len()).zip(bytes.chunks(ZEROS.len()));
    pages
        .filter(|(_, from)| !ZEROS.starts_with(from))
        .for_each(|(to, from)| to.copy_from_slice(from));
    copy
}

impl Executor for Fast {
    fn get(&self, program: &Program, from: BufferId, view: &View) -> Result<Buffer, Error> {
        collect(&seen(program[from].dtype, self.memory().bytes(from), view))
    }

    fn put(
        &mut self,
        program: &Program,
        to: BufferId,
        view: &View,
        bytes: &[u8],
    ) -> Result<(), Error> {
        self.own(to, false)?;
        let out = match &mut self.storage[to.index()] {
            Storage::Arena(range) => &mut self.arena[range.clone()],
            Storage::Owned(own) => own,
            Storage::Absent { .. } | Storage::Shared(_) => {
                unreachable!("it is loaded, and its own")
            }
        };
        let dtype = program[to].dtype;
        if view.is_contiguous() {
            out[view.offset * dtype.size()..][..bytes.len()].copy_from_slice(bytes);
        } else {
            bridge::place(&seen(dtype, bytes, &View::dense(&view.shape)), out, view);
        }
        Ok(())
    }

    fn work(&mut self, program: &Program, step: usize) -> Result<(), Error> {
        program.steps[step].compute().map_or(Ok(()), |compute| self.compute(program, compute, step))
    }

    fn prepare(&mut self, _: &Program, stores: &[Store]) -> Result<(), Error> {
        stores.iter().try_for_each(|store| self.own(store.to, true))
    }

    fn prepare_result(&mut self, parameter: BufferId) -> Result<(), Error> {
        self.own(parameter, true)
    }

    fn commit(&mut self, program: &Program, stores: &[Store]) {
        stores.iter().for_each(|it| self.store(program, it.from, &it.view, it.to));
    }
}

#[cfg(test)]
impl Fast {
    pub fn with_computer(self, wrap: impl FnOnce(Box<dyn Computer>) -> Box<dyn Computer>) -> Self {
        Self { computer: wrap(self.computer), ..self }
    }
}
