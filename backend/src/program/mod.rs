//! What a target executes: buffers in tile memory, and bulk-synchronous steps over them.
//!
//! A step describes all tiles at once, by a partition, so a program's size does not grow with the
//! chip's.

mod batch_loop;
mod control;
mod critical_path;
mod cycles;
mod executable;
mod host_link;
mod listing;
mod liveness;
mod pack;
mod schedule;
pub(crate) mod timing;
mod turns;
mod verify;

pub(crate) use batch_loop::MicroBatch;
pub use batch_loop::{BatchLoop, Delivery};
pub(crate) use control::{Direction, Enter, Seen, SliceMove};
pub(crate) use cycles::Activity;
pub use cycles::Cycles;
pub use executable::{Arrangement, Executable};
pub(crate) use executable::{Dividing, Location};
pub(crate) use host_link::HostLink;
pub(crate) use liveness::{lifetimes, live_bytes};
pub(crate) use pack::pack;
pub(crate) use schedule::{Schedule, StageTime, StepTime};
pub(crate) use turns::{Assumed, AssumedRegion};
pub(crate) use verify::{Fault, verify, verify_sends};

use crate::{
    Target,
    geometry::{Cut, Layout, Partition, Peer, Read, View},
    ops::{Collective, Data, Load, StageId, Work},
    target::{Likes, Topology},
};
use std::{collections::BTreeMap, ops::Index, sync::Arc};
use tilewright_ir::{
    DType,
    sections::{Section, Sharing},
    valid::{NodeId, ValidGraph},
};

/// What each chip of one stage executes, on buffers of its own.
#[derive(Clone, Debug)]
pub struct Program {
    pub(crate) stage: StageId,
    pub(crate) graph: Arc<ValidGraph>,
    pub(crate) target: Target,
    pub(crate) buffers: Vec<Buffer>,
    /// The body of the batch loop.
    pub(crate) steps: Vec<Step>,
    pub(crate) batch_loop: BatchLoop,
    /// How many micro-batches it has begun and not ended, at most.
    pub(crate) in_flight: usize,
    /// How many operators of the forward section it runs again in the backward one.
    pub(crate) recomputed: usize,
    /// Its cycles, over those of the plan for tiles of unlimited memory.
    pub(crate) slowdown: f64,
    /// How its chips are linked to their likes in the other replicas.
    pub(crate) likes: Likes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct BufferId(usize);

impl BufferId {
    pub fn index(self) -> usize {
        self.0
    }
}

/// The memory that a buffer is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Tiles,
    /// In row-major order. It counts as one tile, which computes nothing.
    Dram,
}

/// The same number of bytes on each of a run of tiles.
#[derive(Clone, Debug)]
pub(crate) struct Buffer {
    pub dtype: DType,
    /// The tensor whose elements it holds.
    pub node: NodeId,
    /// `None` for scratch, and for an inbox, which holds what an exchange delivered for one cell.
    pub layout: Option<Arc<Layout>>,
    pub tiles: usize,
    pub tile_bytes: usize,
    pub home: Home,
    pub place: Place,
    /// If it is each chip's piece of a larger tensor, how that is cut.
    pub cut: Option<Cut>,
}

#[derive(Clone, Debug)]
pub(crate) enum Home {
    /// Only between its first step and its last, at one offset on all of its tiles.
    Temporary { first_tile: usize, offset: usize },
    /// For good. Its tiles wrap around the chip, and each has its own offset.
    Resident { load: Box<Load>, first_tile: usize, offsets: Vec<usize> },
}

#[derive(Clone, Debug)]
pub(crate) enum Step {
    /// The host writes an input, each element once.
    StreamIn {
        input: usize,
        to: BufferId,
    },
    StreamOut {
        output: usize,
        from: BufferId,
        view: View,
    },
    /// Every tile waits for the slowest.
    Sync,
    Exchange(Exchange),
    Compute(Compute),
    /// Turn `t` of the body handles round `t % rounds` of each tile's slot `t / rounds`.
    Repeat {
        times: usize,
        body: Vec<Step>,
    },
    /// An exchange that overwrites parameters.
    Commit(Vec<Store>),
    /// As `Commit`, but a batch that fails later takes it back.
    Copy(Vec<Store>),
    Slice(Box<SliceMove>),
    Enter(Enter),
    /// Goes back to the step at this position.
    Exit {
        enter: usize,
    },
    Collective {
        kind: Collective,
        from: BufferId,
        to: BufferId,
    },
    /// Each chip sends its own of these to its like in another stage.
    Send {
        to: StageId,
        buffers: Vec<BufferId>,
    },
    Receive {
        from: StageId,
        buffers: Vec<BufferId>,
    },
    /// The host looks at a node's values, at no cost, and fails the batch if the graph refuses them.
    Inspect {
        seen: Seen,
        node: NodeId,
    },
    /// The steps before `Check` are taken for each micro-batch, and the others once for a batch.
    Begin(Section),
    /// Fills accumulators with zeros, in the first micro-batch of each batch.
    Clear(Vec<BufferId>),
    /// Moves the first of each pair to or from this micro-batch's row of the second.
    Stash {
        direction: Direction,
        pairs: Vec<(BufferId, BufferId)>,
    },
    /// Each chip and its likes in the other replicas come to hold the same in these.
    Share {
        sharing: Sharing,
        buffers: Vec<BufferId>,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Exchange {
    pub partition: Arc<Partition>,
    pub transfers: Vec<Transfer>,
    pub node: NodeId,
    /// The work of the turn before, if that goes on meanwhile. Turns then take the halves of each
    /// inbox alternately.
    pub overlaps: Option<Arc<Work>>,
}

/// Each tile receives the region that its cell reads, from the tiles whose blocks meet it.
/// Transfers in a row that have the same inbox fill it one after another.
#[derive(Clone, Debug)]
pub(crate) struct Transfer {
    pub from: BufferId,
    pub read: Read,
    pub to: BufferId,
    /// It takes place in the last of every so many turns.
    pub period: usize,
}

/// Each tile runs the work on its cell, with operands from its own memory.
#[derive(Clone, Debug)]
pub(crate) struct Compute {
    pub work: Arc<Work>,
    pub partition: Arc<Partition>,
    /// One for each of the work's reads.
    pub operands: Vec<BufferId>,
    /// On the host it may be a parameter, which the step then commits in place.
    pub result: BufferId,
    /// Working memory of the kernel.
    pub scratch: Option<BufferId>,
    /// Where a tile makes each block of a result that goes to DRAM, or that it finishes after the
    /// last of several rounds.
    pub outbox: Option<BufferId>,
    /// An operand that nothing reads later, and whose bytes the result takes over.
    pub overwrites: Option<BufferId>,
    /// The node behind the kernel, then that behind each stage.
    pub nodes: Vec<NodeId>,
}

#[derive(Clone, Debug)]
pub(crate) struct Store {
    pub from: BufferId,
    pub view: View,
    pub to: BufferId,
}

impl Home {
    /// From the first tile on, and without an address yet.
    pub const TEMPORARY: Self = Self::Temporary { first_tile: 0, offset: 0 };
}

impl Buffer {
    pub fn is_resident(&self) -> bool {
        matches!(self.home, Home::Resident { .. })
    }

    /// The position of the parameter whose plain values it holds, if it does.
    pub fn parameter(&self) -> Option<usize> {
        let Home::Resident { load, .. } = &self.home else { return None };
        if let Data::Parameter(position) = load.data { Some(position) } else { None }
    }

    /// The elements of the whole tensor, of which it may be a piece.
    pub fn whole_len(&self) -> usize {
        let len = self.whole().len();
        self.cut.map_or(len, |cut| cut.whole_len(len))
    }

    /// What a chip has of those.
    pub fn piece(&self, peer: Peer) -> View {
        let whole = View::dense(&[self.whole_len()]);
        self.cut.map_or_else(|| whole.clone(), |cut| cut.piece(&whole, peer))
    }

    pub fn first_tile(&self) -> usize {
        match self.home {
            Home::Temporary { first_tile, .. } | Home::Resident { first_tile, .. } => first_tile,
        }
    }

    /// Its address on the `index`th of its tiles.
    pub fn offset(&self, index: usize) -> usize {
        match &self.home {
            Home::Temporary { offset, .. } => *offset,
            Home::Resident { offsets, .. } => offsets[index],
        }
    }

    /// All elements of its tensor, in a row.
    pub fn whole(&self) -> View {
        View::dense(&[self.layout.as_ref().map_or(0, |layout| layout.len())])
    }

    /// The size of the whole tensor, and 0 for an inbox.
    pub fn tensor_bytes(&self) -> usize {
        self.layout.as_ref().map_or(0, |layout| layout.len() * self.dtype.size())
    }
}

impl Exchange {
    /// How many turns each inbox has room for.
    pub fn halves(&self) -> usize {
        1 + usize::from(self.overlaps.is_some())
    }
}

impl Compute {
    /// Whether the stages, or the rounding to the result's type, wait for the last of several rounds.
    pub fn finishes_rounds(&self) -> bool {
        self.partition.rounds > 1 && self.work.has_finish()
    }
}

impl Step {
    /// The step itself, or the body of a repeat, and how often that runs.
    pub fn unrolled(&self) -> (&[Step], usize) {
        match self {
            Self::Repeat { times, body } => (body, *times),
            step => (std::slice::from_ref(step), 1),
        }
    }

    /// The compute step that it is, or that ends its body.
    pub fn compute(&self) -> Option<&Compute> {
        if let Some(Self::Compute(compute)) = self.unrolled().0.last() {
            Some(compute)
        } else {
            None
        }
    }

    /// Calls `visit` with every buffer that the step reads or writes.
    pub fn for_each_buffer(&self, visit: &mut impl FnMut(BufferId)) {
        match self {
            Self::StreamIn { to: buffer, .. } | Self::StreamOut { from: buffer, .. } => {
                visit(*buffer)
            }
            Self::Sync | Self::Exit { .. } | Self::Begin(_) => {}
            Self::Inspect { seen, .. } => visit(seen.buffer),
            Self::Stash { pairs, .. } => pairs.iter().flat_map(|it| [it.0, it.1]).for_each(visit),
            Self::Collective { from, to, .. } => [*from, *to].into_iter().for_each(visit),
            Self::Send { buffers, .. }
            | Self::Receive { buffers, .. }
            | Self::Clear(buffers)
            | Self::Share { buffers, .. } => buffers.iter().copied().for_each(visit),
            Self::Slice(slice) => {
                [&slice.whole, &slice.part, &slice.position].iter().for_each(|it| visit(it.buffer));
            }
            Self::Enter(Enter { condition, turn, .. }) => {
                condition.iter().map(|it| it.buffer).chain(*turn).for_each(visit);
            }
            Self::Exchange(exchange) => {
                exchange.transfers.iter().flat_map(|each| [each.from, each.to]).for_each(visit);
            }
            Self::Compute(compute) => {
                let operands = compute.operands.iter().copied();
                operands
                    .chain(compute.scratch)
                    .chain(compute.outbox)
                    .chain([compute.result])
                    .for_each(visit);
            }
            Self::Repeat { body, .. } => body.iter().for_each(|step| step.for_each_buffer(visit)),
            Self::Commit(stores) | Self::Copy(stores) => {
                stores.iter().flat_map(|each| [each.from, each.to]).for_each(visit)
            }
        }
    }
}

impl Program {
    pub(crate) fn new(graph: Arc<ValidGraph>, target: Target) -> Self {
        let batch_loop = BatchLoop::once(graph.outputs().len());
        Self {
            stage: StageId(0),
            graph,
            target,
            buffers: Vec::new(),
            steps: Vec::new(),
            batch_loop,
            in_flight: 1,
            recomputed: 0,
            slowdown: 1.0,
            likes: Likes { topology: Topology::Line, apart: 1 },
        }
    }

    pub(crate) fn add(&mut self, buffer: Buffer) -> BufferId {
        self.buffers.push(buffer);
        BufferId(self.buffers.len() - 1)
    }

    pub(crate) fn buffers(&self) -> impl Iterator<Item = (BufferId, &Buffer)> {
        self.buffers.iter().enumerate().map(|(index, buffer)| (BufferId(index), buffer))
    }

    pub(crate) fn buffers_in(&self, place: Place) -> impl Iterator<Item = &Buffer> + Clone {
        self.buffers.iter().filter(move |buffer| buffer.place == place)
    }

    /// The tile that is the `index`th of a buffer's. DRAM comes after the last.
    pub(crate) fn memory_of(&self, buffer: &Buffer, index: usize) -> usize {
        match buffer.place {
            Place::Tiles => (buffer.first_tile() + index) % self.target.tiles(),
            Place::Dram => self.target.tiles(),
        }
    }

    /// The chips that execute it.
    pub(crate) fn peers(&self) -> impl Iterator<Item = Peer> + use<> {
        (0..self.target.chips()).map(Peer)
    }

    /// The sends, from one to another, that take something from one of those to all.
    pub(crate) fn spreading(&self, from: Peer) -> Vec<[Peer; 2]> {
        self.target.topology().spreading(self.target.chips(), from)
    }

    /// In how many of a run's batches a step is taken, counted on each replica of the data flow.
    pub(crate) fn batches_of(&self, step: &Step) -> usize {
        let batches = match step {
            Step::StreamOut { output, .. } => self.batch_loop.stream_count(*output),
            _ => self.batch_loop.batches,
        };
        batches * self.batch_loop.replicas()
    }

    /// The position of the step that begins a section, or else the end.
    pub(crate) fn start_of(&self, section: Section) -> usize {
        let begins = |step: &Step| matches!(step, Step::Begin(it) if *it == section);
        self.steps.iter().position(begins).unwrap_or(self.steps.len())
    }

    /// The buffers in which tensors wait for the backward section.
    pub(crate) fn stashes(&self) -> impl Iterator<Item = BufferId> {
        let pairs = self.steps.iter().flat_map(|step| match step {
            Step::Stash { direction: Direction::Write, pairs } => &pairs[..],
            _ => &[],
        });
        pairs.map(|it| it.1)
    }

    /// The parameters' buffers that the program changes. One may come several times.
    pub(crate) fn updated(&self) -> impl Iterator<Item = BufferId> {
        let written = self.steps.iter().flat_map(|step| match step {
            Step::Commit(stores) | Step::Copy(stores) => stores.iter().map(|it| it.to).collect(),
            Step::Slice(slice) if slice.direction == Direction::Write => vec![slice.whole.buffer],
            Step::Compute(compute) => vec![compute.result],
            _ => Vec::new(),
        });
        written.filter(|&buffer| self[buffer].is_resident())
    }

    /// The step at the position that a [`Step::Exit`] names.
    pub(crate) fn enter(&self, position: usize) -> &Enter {
        let Step::Enter(enter) = &self.steps[position] else {
            unreachable!("the verifier pairs the ends of a region");
        };
        enter
    }

    /// The node that a step works for. A sync counts towards the step after it.
    pub(crate) fn node_of(&self, step: &Step) -> Option<NodeId> {
        match step {
            Step::StreamIn { to, .. } | Step::Collective { to, .. } => Some(self[*to].node),
            Step::Stash { pairs, .. } => Some(self[pairs.first()?.0].node),
            Step::Send { buffers, .. }
            | Step::Receive { buffers, .. }
            | Step::Clear(buffers)
            | Step::Share { buffers, .. } => Some(self[*buffers.first()?].node),
            Step::StreamOut { output, .. } => Some(self.graph.outputs()[*output].node),
            Step::Sync | Step::Exit { .. } | Step::Begin(_) => None,
            Step::Inspect { node, .. } => Some(*node),
            Step::Slice(slice) => Some(slice.node),
            Step::Enter(enter) => Some(self.graph[enter.region].turn),
            Step::Exchange(exchange) => Some(exchange.node),
            Step::Compute(compute) => Some(compute.nodes[0]),
            Step::Repeat { body, .. } => self.node_of(body.last()?),
            Step::Commit(stores) | Step::Copy(stores) => Some(self[stores.first()?.to].node),
        }
    }

    /// Whether a step's result can take the place of its operand at this position.
    pub(crate) fn can_overwrite(&self, compute: &Compute, position: usize) -> bool {
        let (operand, result) = (&self[compute.operands[position]], &self[compute.result]);
        compute.work.can_overwrite(position)
            && !operand.is_resident()
            && compute.outbox.is_none()
            && operand.place == Place::Tiles
            && (operand.tiles, operand.tile_bytes) == (result.tiles, result.tile_bytes)
            // The next turn would fill an inbox again.
            && (operand.layout.is_some() || compute.partition.turns() == 1)
    }

    /// For each tile, the end of its highest temporary buffer.
    pub(crate) fn temporary_tops(&self) -> Vec<usize> {
        let mut by_tiles = BTreeMap::new();
        for buffer in self.buffers_in(Place::Tiles).filter(|buffer| !buffer.is_resident()) {
            let top = by_tiles.entry((buffer.first_tile(), buffer.tiles)).or_insert(0);
            *top = (buffer.offset(0) + buffer.tile_bytes).max(*top);
        }
        let mut tops = vec![self.target.reserved_bytes(); self.target.tiles()];
        for ((first, count), top) in by_tiles {
            tops[first..][..count].iter_mut().for_each(|it| *it = top.max(*it));
        }
        tops
    }

    /// The end of the highest buffer in DRAM, of those that are resident or of the others.
    pub(crate) fn dram_top(&self, is_resident: bool) -> usize {
        let buffers = self.buffers_in(Place::Dram).filter(|it| it.is_resident() == is_resident);
        buffers.map(|buffer| buffer.offset(0) + buffer.tile_bytes).max().unwrap_or(0)
    }

    /// The DRAM that it needs.
    pub(crate) fn dram_bytes(&self) -> usize {
        self.dram_top(false).max(self.dram_top(true))
    }

    /// What it needs of its worst tile or of its DRAM, over what that has.
    pub(crate) fn fullness(&self) -> f64 {
        let on_a_tile = self.bytes_by_tile().into_iter().max().unwrap_or(0);
        let shares =
            [(on_a_tile, self.target.tile_bytes()), (self.dram_bytes(), self.target.dram_bytes())];
        shares
            .into_iter()
            .filter_map(|(needed, all)| Some(needed as f64 / all? as f64))
            .fold(0.0, f64::max)
    }

    /// For each tile, the end of its highest buffer: the memory that it needs.
    pub(crate) fn bytes_by_tile(&self) -> Vec<usize> {
        let mut tops = self.temporary_tops();
        for buffer in self.buffers_in(Place::Tiles).filter(|buffer| buffer.is_resident()) {
            for index in 0..buffer.tiles {
                let top = &mut tops[(buffer.first_tile() + index) % self.target.tiles()];
                *top = (buffer.offset(index) + buffer.tile_bytes).max(*top);
            }
        }
        tops
    }
}

#[doc(hidden)]
impl Index<BufferId> for Program {
    type Output = Buffer;

    fn index(&self, id: BufferId) -> &Buffer {
        &self.buffers[id.0]
    }
}
