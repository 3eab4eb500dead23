//! Checks that a program could run on real tiles, without running it.
//!
//! A temporary buffer has one offset on a run of tiles. So the intervals of the tiles on which such
//! runs begin settle every overlap between them.

use super::{
    BufferId, Compute, Direction, Enter, Exchange, Place, Program, Seen, SliceMove, Step, Store,
    liveness::{Event, events, lifetimes},
};
use crate::{
    geometry::{Cut, Peer, Read, View, volume},
    ops::Collective,
};
use std::collections::{BTreeMap, HashSet};
use tilewright_ir::sections::Section;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Fault {
    #[error("step {step} reads {buffer}, which nothing has written")]
    Unwritten { step: usize, buffer: BufferId },
    #[error("step {step} expects other elements in {buffer} than were received")]
    WrongDelivery { step: usize, buffer: BufferId },
    #[error("step {step} reads elements of {buffer} that no tile holds")]
    Unsent { step: usize, buffer: BufferId },
    #[error("step {step} reads {buffer} from other tiles without an exchange")]
    Remote { step: usize, buffer: BufferId },
    #[error("step {step} does not write {buffer} as it is laid out")]
    Misfit { step: usize, buffer: BufferId },
    #[error("step {step} moves data without a sync before it")]
    Unsynced { step: usize },
    #[error("step {step} does not run once for each turn of its partition")]
    Turns { step: usize },
    #[error("step {step} cuts rows that its kernel needs whole")]
    CutRow { step: usize },
    #[error("step {step} cannot work in place on {buffer}")]
    Clobber { step: usize, buffer: BufferId },
    #[error("step {step} does not pair with the other end of its region")]
    Unpaired { step: usize },
    #[error("step {step} overwrites {buffer} for good, while the batch can still fail")]
    Early { step: usize, buffer: BufferId },
    #[error("stage {to} does not receive just what stage {from} sends it")]
    Undelivered { from: usize, to: usize },
    #[error("{0} and {1} overlap while both are live")]
    Overlap(BufferId, BufferId),
    #[error("{0} lies outside the memory of a tile, or of the DRAM")]
    OutsideTile(BufferId),
    #[error("{0} is too small for its layout")]
    Cramped(BufferId),
    #[error("{0} overlaps what lies below it on one of its tiles")]
    Trespass(BufferId),
}

/// Every fault of the program that would be one on any target.
pub(crate) fn verify(program: &Program) -> Vec<Fault> {
    let written = program.buffers.iter().map(|it| it.is_resident().then_some(0)).collect();
    let mut verifier = Verifier {
        program,
        step: 0,
        section: Section::Forward,
        written,
        open: Vec::new(),
        inboxes: None,
        faults: vec![],
    };
    verifier.check_bounds();
    if verifier.faults.is_empty() {
        verifier.check_temporaries();
        verifier.check_residents();
    }
    for (index, step) in program.steps.iter().enumerate() {
        verifier.step = index;
        let (body, times) = step.unrolled();
        body.iter().for_each(|step| verifier.check_step(step, times));
    }
    verifier.faults.extend(verifier.open.iter().map(|&step| Fault::Unpaired { step }));
    verifier.faults
}

/// The faults between the stages of a pipeline.
pub(crate) fn verify_sends(stages: &[Program]) -> Vec<Fault> {
    let mut channels = BTreeMap::<_, [Vec<_>; 2]>::new();
    for (program, step) in stages.iter().flat_map(|it| it.steps.iter().map(move |step| (it, step)))
    {
        let (channel, end, buffers) = match step {
            Step::Send { to, buffers } => ((program.stage, *to), 0, buffers),
            Step::Receive { from, buffers } => ((*from, program.stage), 1, buffers),
            _ => continue,
        };
        let contents =
            buffers.iter().map(|&id| &program[id]).map(|it| (it.dtype, it.whole().len(), it.cut));
        channels.entry(channel).or_default()[end].push(Vec::from_iter(contents));
    }
    let broken = channels.into_iter().filter(|(_, [sent, received])| sent != received);
    broken.map(|((from, to), _)| Fault::Undelivered { from: from.0, to: to.0 }).collect()
}

struct Verifier<'p> {
    program: &'p Program,
    step: usize,
    section: Section,
    /// For each buffer whose tensor is complete, in how many regions it was first written.
    written: Vec<Option<usize>>,
    /// The steps that entered the regions around this one.
    open: Vec<usize>,
    /// What the last exchange delivered, and for how many turns.
    inboxes: Option<(&'p Exchange, usize)>,
    faults: Vec<Fault>,
}

impl<'p> Verifier<'p> {
    fn require(&mut self, holds: bool, fault: Fault) {
        if !holds {
            self.faults.push(fault);
        }
    }

    fn check_bounds(&mut self) {
        let target = &self.program.target;
        for (id, buffer) in self.program.buffers() {
            let (start, end, tiles) = match buffer.place {
                Place::Tiles => (
                    target.reserved_bytes(),
                    target.tile_bytes().unwrap_or(usize::MAX),
                    target.tiles(),
                ),
                Place::Dram => (0, target.dram_bytes().unwrap_or(0), 1),
            };
            let classes = if buffer.is_resident() { buffer.tiles } else { 1 };
            let is_inside = |offset| offset >= start && offset + buffer.tile_bytes <= end;
            let is_inside = (1..=tiles).contains(&buffer.tiles)
                && (buffer.is_resident() || buffer.first_tile() + buffer.tiles <= tiles)
                && (0..classes).map(|index| buffer.offset(index)).all(is_inside);
            self.require(is_inside, Fault::OutsideTile(id));
            let has_room = buffer.layout.as_ref().is_none_or(|layout| {
                layout.tiles <= buffer.tiles
                    && layout.tile_len() * buffer.dtype.size() <= buffer.tile_bytes
            });
            self.require(has_room, Fault::Cramped(id));
        }
    }

    fn check_temporaries(&mut self) {
        let program = self.program;
        let temporaries = program.buffers.iter().filter(|buffer| !buffer.is_resident());
        let mut by_tile: BTreeMap<_, _> =
            temporaries.map(|it| (program.memory_of(it, 0), BTreeMap::new())).collect();
        for (_, event, id) in events(program, &lifetimes(program)) {
            let (start, first) = (program[id].offset(0), program.memory_of(&program[id], 0));
            let end = start + program[id].tile_bytes;
            for (_, live) in by_tile.range_mut(first..first + program[id].tiles) {
                match event {
                    _ if start == end => {}
                    Event::Start => {
                        if let Some((&(_, other), &other_end)) =
                            live.range(..(end, BufferId(0))).next_back()
                        {
                            self.require(other_end <= start, Fault::Overlap(other, id));
                        }
                        live.insert((start, id), end);
                    }
                    Event::End => drop(live.remove(&(start, id))),
                }
            }
        }
    }

    /// On each tile they must lie above the temporary buffers, in order.
    fn check_residents(&mut self) {
        let mut tops = self.program.temporary_tops();
        tops.push(self.program.dram_top(false));
        for (id, buffer) in self.program.buffers().filter(|(_, buffer)| buffer.is_resident()) {
            let is_clear = (0..buffer.tiles).all(|index| {
                let top = &mut tops[self.program.memory_of(buffer, index)];
                std::mem::replace(top, buffer.offset(index) + buffer.tile_bytes)
                    <= buffer.offset(index)
            });
            self.require(is_clear, Fault::Trespass(id));
        }
    }

    fn check_step(&mut self, step: &'p Step, times: usize) {
        let (program, index) = (self.program, self.step);
        match step {
            Step::Sync => {}
            Step::StreamIn { input, to } => {
                let node = &program.graph[program.graph.inputs()[*input].node];
                let len = volume(&node.shape);
                self.check_write(*to, program[*to].cut.map_or(len, |cut| cut.piece_len(len)));
            }
            &Step::StreamOut { from: buffer, ref view, .. } => {
                self.check_read(buffer, &program[buffer].whole());
                let is_held = view.stays_within(program[buffer].whole_len());
                self.require(is_held, Fault::Unsent { step: index, buffer });
            }
            &Step::Collective { kind, from, to } => self.check_collective(kind, from, to),
            Step::Send { buffers, .. } | Step::Share { buffers, .. } | Step::Clear(buffers) => {
                buffers.iter().for_each(|&it| self.check_read(it, &program[it].whole()));
            }
            Step::Receive { buffers, .. } => {
                buffers.iter().for_each(|&it| self.check_write(it, program[it].whole().len()));
            }
            Step::Exchange(exchange) => self.check_exchange(exchange, times),
            Step::Compute(compute) => {
                self.check_compute(compute, times);
                self.inboxes = None;
            }
            Step::Repeat { .. } => self.faults.push(Fault::Turns { step: index }),
            Step::Commit(stores) => {
                stores.iter().for_each(|store| self.check_due(store.to));
                self.check_stores(stores)
            }
            Step::Copy(stores) => self.check_stores(stores),
            Step::Inspect { seen, .. } => self.check_read(seen.buffer, &seen.view),
            Step::Begin(section) => self.begin(*section),
            Step::Stash { direction, pairs } => {
                for &(part, stash) in pairs {
                    let len = program[part].whole().len();
                    let (from, to, written) = match direction {
                        Direction::Write => (part, stash, len * program.in_flight),
                        Direction::Read => (stash, part, len),
                    };
                    self.check_read(from, &program[from].whole());
                    self.check_write(to, written);
                }
            }
            Step::Slice(slice) => self.check_slice(slice),
            Step::Enter(enter) => self.check_enter(enter),
            Step::Exit { enter } => self.check_exit(*enter),
        }
    }

    /// Where other micro-batches come between two sections, temporary buffers do not last.
    fn begin(&mut self, section: Section) {
        let program = self.program;
        self.section = section;
        let lasting: HashSet<BufferId> = match section {
            Section::Backward if program.in_flight > 1 => program.stashes().collect(),
            Section::Check if program.batch_loop.accumulation() > 1 => HashSet::new(),
            _ => return,
        };
        let lost = program.buffers().filter(|(id, it)| !it.is_resident() && !lasting.contains(id));
        lost.for_each(|(id, _)| self.written[id.index()] = None);
    }

    fn check_collective(&mut self, kind: Collective, from: BufferId, to: BufferId) {
        let (program, chips) = (self.program, self.program.target.chips());
        let (piece, whole, parts) = match kind {
            Collective::AllGather => (&program[from], &program[to], 1),
            Collective::ReduceScatter { parts, .. } => (&program[to], &program[from], parts),
        };
        let is_complete = piece.cut.is_some_and(|cut: Cut| cut.pieces() <= chips)
            && (1..=chips).contains(&parts)
            && (whole.cut, whole.dtype, whole.whole_len())
                == (None, piece.dtype, piece.whole_len());
        self.require(is_complete, Fault::Misfit { step: self.step, buffer: to });
        self.check_read(from, &program[from].whole());
        self.check_write(to, program[to].whole().len());
    }

    /// The first chip and the last read furthest apart.
    fn check_operand(&mut self, buffer: BufferId, read: &Read) {
        self.check_read(buffer, &read.view);
        if read.shift.is_some() {
            self.check_read(buffer, &read.view_on(Peer(self.program.target.chips() - 1)));
        }
    }

    fn check_stores(&mut self, stores: &[Store]) {
        let targets: HashSet<BufferId> = stores.iter().map(|store| store.to).collect();
        for &Store { from: buffer, ref view, .. } in stores {
            self.check_read(buffer, view);
            self.require(!targets.contains(&buffer), Fault::Clobber { step: self.step, buffer });
        }
        stores.iter().for_each(|store| self.check_write(store.to, store.view.len()));
    }

    fn check_slice(&mut self, SliceMove { direction, whole, part, position, .. }: &SliceMove) {
        [whole, position].iter().for_each(|it| self.check_read(it.buffer, &it.view));
        let (step, buffer) = (self.step, whole.buffer);
        self.require(part.buffer != buffer, Fault::Clobber { step, buffer });
        match direction {
            Direction::Read => self.check_write(part.buffer, part.view.len()),
            Direction::Write => self.check_read(part.buffer, &part.view),
        }
    }

    fn check_enter(&mut self, Enter { condition, turn, exit, .. }: &Enter) {
        let step = self.step;
        let end = self.program.steps.get(*exit);
        self.require(
            matches!(end, Some(&Step::Exit { enter }) if enter == step),
            Fault::Unpaired { step },
        );
        condition.iter().for_each(|Seen { buffer, view }| self.check_read(*buffer, view));
        self.open.push(step);
        self.inboxes = None;
        turn.iter().for_each(|&turn| self.check_write(turn, 1));
    }

    /// A region may take no turn, so what only it writes does not count after it.
    fn check_exit(&mut self, enter: usize) {
        let is_paired = self.open.pop() == Some(enter);
        self.require(is_paired, Fault::Unpaired { step: self.step });
        self.inboxes = None;
        for step in self.program.steps[..self.step].iter().skip(enter) {
            step.for_each_buffer(&mut |buffer| {
                self.written[buffer.index()].take_if(|depth| *depth > self.open.len());
            });
        }
    }

    /// A layout's blocks cover its tensor, so each element in bounds has exactly one sender.
    fn check_read(&mut self, buffer: BufferId, view: &View) {
        let step = self.step;
        self.require(self.written[buffer.index()].is_some(), Fault::Unwritten { step, buffer });
        let layout = self.program[buffer].layout.as_ref();
        let is_held = layout.is_some_and(|layout| view.stays_within(layout.len()));
        self.require(is_held, Fault::Unsent { step, buffer });
    }

    fn check_write(&mut self, buffer: BufferId, len: usize) {
        let fills = self.program[buffer].layout.as_ref().is_some_and(|layout| layout.len() == len);
        self.require(fills, Fault::Misfit { step: self.step, buffer });
        self.written[buffer.index()].get_or_insert(self.open.len());
    }

    fn check_exchange(&mut self, exchange: &'p Exchange, times: usize) {
        let (step, partition) = (self.step, &*exchange.partition);
        self.inboxes = Some((exchange, times));
        for transfer in &exchange.transfers {
            self.check_operand(transfer.from, &transfer.read);
            let inbox = &self.program[transfer.to];
            let has_room = inbox.layout.is_none()
                && inbox.tiles >= partition.results.tiles
                && inbox.place == Place::Tiles
                && inbox.tile_bytes / exchange.halves() >= transfer.read.cell_bytes(partition)
                && self.program[transfer.from].dtype == transfer.read.dtype;
            self.require(has_room, Fault::Misfit { step, buffer: transfer.to });
        }
    }

    fn check_compute(&mut self, compute: &Compute, times: usize) {
        let (program, step, partition) = (self.program, self.step, &*compute.partition);
        self.require(times == partition.turns(), Fault::Turns { step });
        let mut axes = partition.results.grid.iter().enumerate();
        let keeps_rows = axes.all(|(axis, &parts)| parts == 1 || compute.work.can_spread(axis));
        self.require(keeps_rows, Fault::CutRow { step });
        let transfers = self.inboxes.map_or(&[][..], |(exchange, _)| &exchange.transfers);
        let halves = self.inboxes.map_or(1, |(exchange, _)| exchange.halves());
        let is_in_step =
            self.inboxes.is_some_and(|it| (&*it.0.partition, it.1) == (partition, times));
        let (work, mut arrivals) = (&compute.work, transfers.iter().peekable());
        for (position, (&buffer, read)) in compute.operands.iter().zip(&work.reads).enumerate() {
            if program[buffer].layout.is_some() {
                self.check_operand(buffer, read);
            } else if let Some(transfer) = arrivals.next_if(|it| it.to == buffer) {
                let is_shared = compute.operands[..position].contains(&buffer);
                let holds_all = position < work.abutting()
                    && program[buffer].tile_bytes / halves >= work.inbox_bytes(position, partition);
                let is_wanted = is_in_step
                    && transfer.read == *read
                    && transfer.period == work.period_of(position, partition)
                    && (!is_shared || holds_all);
                self.require(is_wanted, Fault::WrongDelivery { step, buffer });
            } else {
                self.faults.push(Fault::Unwritten { step, buffer });
            }
        }
        let scratch_bytes = compute.scratch.map_or(0, |scratch| program[scratch].tile_bytes);
        let buffer = compute.scratch.unwrap_or(compute.result);
        self.require(
            scratch_bytes >= work.scratch_bytes(partition),
            Fault::Misfit { step, buffer },
        );
        let (buffer, result) = (compute.result, &program[compute.result]);
        if result.is_resident() {
            return self.check_update(compute);
        }
        let is_laid_out = match result.place {
            Place::Tiles => result.layout.as_deref() == Some(&partition.results),
            Place::Dram => result.whole().len() == partition.results.len(),
        };
        let needs_outbox = result.place == Place::Dram || compute.finishes_rounds();
        let outbox_bytes = compute.outbox.map(|outbox| program[outbox].tile_bytes);
        let fits = is_laid_out
            && (!needs_outbox || outbox_bytes >= Some(work.outbox_bytes(partition)))
            && result.dtype == compute.work.result_dtype();
        self.require(fits, Fault::Misfit { step, buffer });
        self.written[buffer.index()] = Some(self.open.len());
        if let Some(buffer) = compute.overwrites {
            let mut positions = compute.operands.iter().enumerate();
            let is_sent_again = times > 1 && transfers.iter().any(|it| it.from == buffer);
            // Another turn would read it again.
            let is_from_outside =
                self.written[buffer.index()].is_some_and(|it| it < self.open.len());
            let is_safe = !is_sent_again
                && !is_from_outside
                && program[buffer].offset(0) == result.offset(0)
                && positions.all(|(at, &id)| id != buffer || program.can_overwrite(compute, at));
            self.require(is_safe, Fault::Clobber { step, buffer });
            self.written[buffer.index()] = None;
        }
    }

    /// A step that writes a parameter cannot fail, and reads each of its elements where it writes it.
    fn check_update(&mut self, Compute { work, operands, result, partition, .. }: &Compute) {
        let (program, step, buffer, len) = (self.program, self.step, *result, volume(work.shape()));
        self.check_due(buffer);
        self.check_write(buffer, len);
        let fits = program[buffer].dtype == work.result_dtype() && partition.results.blocks() == 1;
        self.require(fits, Fault::Misfit { step, buffer });
        let mut reads = operands.iter().zip(&work.reads);
        let is_safe = work.is_pure_chain()
            && reads.all(|(&operand, read)| operand != buffer || read.view.is_all_of(len));
        self.require(is_safe, Fault::Clobber { step, buffer });
    }

    fn check_due(&mut self, buffer: BufferId) {
        let is_sum = self.program.graph.accumulates(self.program[buffer].node);
        self.require(
            is_sum || self.section == Section::Apply,
            Fault::Early { step: self.step, buffer },
        );
    }
}

#[cfg(test)]
mod tests;
