//! Takes the steps of one stage: what is the same wherever the tensors are kept.

use super::{
    batch::{Arrivals, Batch},
    collective,
    system::whole_of,
};
use crate::{
    Error,
    bridge::{allocate, collect, seen, to_host},
    geometry::{Dims, Peer, Region, View},
    ops::StageId,
    program::{BufferId, Direction, Enter, Program, Seen, SliceMove, Step, Store},
};
use std::collections::{HashMap, VecDeque};
use tilewright_ir::{BadValue, DType, non_finite::flaw_of, region::Turns, sections::Section};
use tilewright_kernels::Buffer;

/// Keeps a program's buffers on one chip, and computes on them.
pub(super) trait Executor {
    /// The elements of a view, densely.
    fn get(&self, program: &Program, from: BufferId, view: &View) -> Result<Buffer, Error>;

    /// The reverse of [`get`](Self::get). It cannot fail on a buffer that it has written before.
    fn put(
        &mut self,
        program: &Program,
        to: BufferId,
        view: &View,
        bytes: &[u8],
    ) -> Result<(), Error>;

    /// Takes the exchange, compute or repeat at this position.
    fn work(&mut self, program: &Program, step: usize) -> Result<(), Error>;

    /// Gets the memory that a later commit takes, so that no parameter changes unless all do.
    fn prepare(&mut self, program: &Program, stores: &[Store]) -> Result<(), Error>;

    /// Likewise, for a parameter that a later step computes in place.
    fn prepare_result(&mut self, _parameter: BufferId) -> Result<(), Error> {
        Ok(())
    }

    fn commit(&mut self, program: &Program, stores: &[Store]);
}

type Overwritten = (Peer, BufferId, View, Buffer);

/// What the stages of one replica have in common.
#[derive(Default)]
pub(super) struct Between {
    /// What is on its way from one stage to another: for each chip, each buffer.
    mail: HashMap<(StageId, StageId), VecDeque<Vec<Buffer>>>,
    /// For each micro-batch, the turns of all its `while` loops so far.
    open_turns: HashMap<usize, usize>,
}

/// A batch under way in one stage. Dropping it undoes what it wrote to parameters, even in a panic.
pub(super) struct Run<'a, E: Executor> {
    chips: &'a mut [E],
    pub program: &'a Program,
    /// The position of the next step.
    pub index: usize,
    /// That of the step that begins the check, after which steps stand for all micro-batches.
    check: usize,
    /// What was overwritten in place, in order.
    undo: Vec<Overwritten>,
    /// The bytes that `undo` takes for each buffer. They reach its size once it is saved whole.
    saved: HashMap<(Peer, BufferId), usize>,
    /// For each region that is entered, its turns so far.
    turns: Vec<usize>,
}

impl<'a, E: Executor> Run<'a, E> {
    pub fn new(chips: &'a mut [E], program: &'a Program) -> Self {
        let ((undo, saved, turns), check) = (Default::default(), program.start_of(Section::Check));
        Self { chips, program, index: 0, check, undo, saved, turns }
    }

    /// Gets the memory for all commits that are still to come.
    pub fn prepare(&mut self) -> Result<(), Error> {
        for step in &self.program.steps[self.index..] {
            self.chips.iter_mut().try_for_each(|chip| match step {
                Step::Commit(stores) => chip.prepare(self.program, stores),
                Step::Compute(compute) => chip.prepare_result(compute.result),
                _ => Ok(()),
            })?;
        }
        Ok(())
    }

    /// Lets all that it wrote stand.
    pub fn finish(mut self) {
        assert_eq!(
            self.index,
            self.program.steps.len(),
            "the verifier pairs each receive with a send"
        );
        self.undo.clear();
    }

    /// Takes steps up to a section, or until it has to wait for another stage or replica.
    pub fn advance(
        &mut self,
        batch: Batch,
        until: Option<Section>,
        between: &mut Between,
        arrivals: &mut [Arrivals],
    ) -> Result<(), Error> {
        let (program, turn) = (self.program, batch.which.turn);
        while let Some(step) = program.steps.get(self.index) {
            match step {
                Step::Begin(section) if until.is_some_and(|until| *section >= until) => break,
                Step::Share { .. } => break,
                Step::StreamIn { input, to } => self.stream_in(batch.input(*input), *to)?,
                Step::StreamOut { output, from, view } if batch.row_of(*output).is_some() => {
                    let dtype = program[*from].dtype;
                    let bytes = match program[*from].cut {
                        Some(_) => {
                            collect(&seen(dtype, &whole_of(self.chips, program, *from)?, view))?
                        }
                        None => self.chips[0].get(program, *from, view)?,
                    };
                    let values = to_host(dtype, &view.shape, bytes)?;
                    let turns = if self.index > self.check { 0 } else { turn }..=turn;
                    for row in turns.filter_map(|turn| batch.at_turn(turn).row_of(*output)) {
                        arrivals[*output].receive(row, &values);
                    }
                }
                Step::Clear(buffers) if turn == 0 => {
                    buffers.iter().try_for_each(|&it| self.clear(it))?
                }
                Step::Sync | Step::StreamOut { .. } | Step::Begin(_) | Step::Clear(_) => {}
                Step::Inspect { seen, node } => {
                    let flaw = flaw_of(program[seen.buffer].dtype, &self.get(Peer(0), seen)?);
                    if let Some(flaw) = flaw.filter(|_| flaw >= program.graph.refuses(*node)) {
                        return Err(Error::bad_value(
                            program.graph.origin_of(*node),
                            BadValue::Result(flaw),
                        ));
                    }
                }
                Step::Stash { direction, pairs } => pairs
                    .iter()
                    .try_for_each(|&pair| self.stash(*direction, pair, turn % program.in_flight))?,
                Step::Exchange(_) | Step::Compute(_) | Step::Repeat { .. } => {
                    self.chips.iter_mut().try_for_each(|chip| chip.work(program, self.index))?
                }
                Step::Slice(slice) => {
                    program.peers().try_for_each(|peer| self.slice(peer, slice))?
                }
                Step::Copy(stores) => stores.iter().try_for_each(|store| self.copy(store))?,
                Step::Commit(stores) => {
                    for chip in self.chips.iter_mut() {
                        chip.prepare(program, stores)?;
                        chip.commit(program, stores);
                    }
                }
                Step::Enter(enter) => {
                    self.turns.push(0);
                    self.index = self.next_turn(
                        self.index,
                        enter,
                        between.open_turns.entry(turn).or_default(),
                    )?;
                }
                &Step::Exit { enter } => {
                    let open_turns = between.open_turns.entry(turn).or_default();
                    self.index = self.next_turn(enter, program.enter(enter), open_turns)?
                }
                &Step::Collective { kind, from, to } => {
                    collective::run(self.chips, program, kind, [from, to])?
                }
                Step::Send { to, buffers } => {
                    let sent = self.chips.iter().flat_map(|chip| {
                        buffers.iter().map(|&it| chip.get(program, it, &program[it].whole()))
                    });
                    between
                        .mail
                        .entry((program.stage, *to))
                        .or_default()
                        .push_back(sent.collect::<Result<_, _>>()?);
                }
                Step::Receive { from, buffers } => {
                    let queue = between.mail.entry((*from, program.stage)).or_default();
                    let Some(sent) = queue.pop_front() else { break };
                    for (chip, sent) in self.chips.iter_mut().zip(sent.chunks(buffers.len())) {
                        for (&it, bytes) in buffers.iter().zip(sent) {
                            chip.put(program, it, &program[it].whole(), bytes)?;
                        }
                    }
                }
            }
            self.index += 1;
        }
        Ok(())
    }

    fn clear(&mut self, buffer: BufferId) -> Result<(), Error> {
        let (whole, zeros) =
            (self.program[buffer].whole(), allocate(self.program[buffer].tensor_bytes())?);
        self.chips.iter_mut().try_for_each(|chip| chip.put(self.program, buffer, &whole, &zeros))
    }

    fn stash(
        &mut self,
        direction: Direction,
        (part, stash): (BufferId, BufferId),
        row: usize,
    ) -> Result<(), Error> {
        let part = Seen { buffer: part, view: self.program[part].whole() };
        let row = Seen {
            buffer: stash,
            view: View { offset: row * part.view.len(), ..part.view.clone() },
        };
        let (from, to) = if direction == Direction::Write { (&part, &row) } else { (&row, &part) };
        self.program.peers().try_for_each(|peer| self.transfer(peer, from, to))
    }

    fn stream_in(&mut self, bytes: &[u8], to: BufferId) -> Result<(), Error> {
        let (program, buffer) = (self.program, &self.program[to]);
        for (chip, peer) in self.chips.iter_mut().zip(program.peers()) {
            let Some(cut) = buffer.cut else {
                chip.put(program, to, &buffer.whole(), bytes)?;
                continue;
            };
            // The user's bytes need not be aligned.
            let cut = cut.scaled(buffer.dtype.size());
            let piece = seen(DType::U8, bytes, &cut.piece(&View::dense(&[bytes.len()]), peer));
            chip.put(program, to, &buffer.whole(), &collect(&piece)?)?;
        }
        Ok(())
    }

    /// The step to go on after: the region's own if it takes another turn, or else its exit.
    fn next_turn(
        &mut self,
        index: usize,
        enter: &Enter,
        open_turns: &mut usize,
    ) -> Result<usize, Error> {
        let (program, turn) = (self.program, self.turns.pop().expect("the region was entered"));
        let region = &program.graph[enter.region];
        let goes_on = region.turns.most() != Some(turn)
            && match enter.condition.as_ref().zip(region.turns.condition()) {
                // Every chip has the same bits of it.
                Some((condition, (_, wanted))) => (self.get(Peer(0), condition)?[0] != 0) == wanted,
                None => true,
            };
        if !goes_on {
            return Ok(enter.exit);
        }
        *open_turns += usize::from(matches!(region.turns, Turns::While(_)));
        if *open_turns > program.batch_loop.max_turns {
            let fault = BadValue::Turns { limit: program.batch_loop.max_turns };
            return Err(Error::bad_value(program.graph.origin_of(region.turn), fault));
        }
        if let Some(counter) = enter.turn {
            let (view, bytes) = (View::dense(&[]), (turn as i64).to_le_bytes());
            self.chips.iter_mut().try_for_each(|chip| chip.put(program, counter, &view, &bytes))?;
        }
        self.turns.push(turn + 1);
        Ok(index)
    }

    fn slice(&mut self, peer: Peer, slice: &SliceMove) -> Result<(), Error> {
        let SliceMove { direction, whole, part, axis, position, node } = slice;
        let position: i64 = bytemuck::pod_read_unaligned(&self.get(peer, position)?);
        let (len, bound) = (part.view.shape[*axis], whole.view.shape[*axis]);
        let Some(first) = usize::try_from(position).ok().filter(|first| first + len <= bound)
        else {
            let fault = BadValue::Slice { position, len, bound };
            return Err(Error::bad_value(self.program.graph.origin_of(*node), fault));
        };
        let mut start = Dims::from_elem(0, part.view.shape.len());
        start[*axis] = first;
        let view = whole.view.crop(&Region { start, shape: part.view.shape.clone() });
        let window = Seen { buffer: whole.buffer, view };
        match direction {
            Direction::Read => self.transfer(peer, &window, part),
            Direction::Write => self.transfer(peer, part, &window),
        }
    }

    fn copy(&mut self, Store { from, view, to }: &Store) -> Result<(), Error> {
        let from = Seen { buffer: *from, view: view.clone() };
        let to = Seen { buffer: *to, view: self.program[*to].whole() };
        self.program.peers().try_for_each(|peer| self.transfer(peer, &from, &to))
    }

    fn transfer(&mut self, peer: Peer, from: &Seen, to: &Seen) -> Result<(), Error> {
        self.put(peer, to, &self.get(peer, from)?)
    }

    /// A batch that fails takes it back, but for an accumulator, which the next one clears.
    pub fn put(&mut self, peer: Peer, to: &Seen, bytes: &[u8]) -> Result<(), Error> {
        let before = self.save(peer, to, bytes.len())?;
        self.chips[peer.0].put(self.program, to.buffer, &to.view, bytes)?;
        self.undo.extend(before);
        Ok(())
    }

    /// What undoes a write of `len` bytes, if anything has to. A buffer is saved in parts until they
    /// would outgrow it, and then whole, so that `undo` does not grow with the turns of a loop.
    fn save(&mut self, peer: Peer, to: &Seen, len: usize) -> Result<Option<Overwritten>, Error> {
        let buffer = &self.program[to.buffer];
        if !buffer.is_resident() || self.program.graph.accumulates(buffer.node) {
            return Ok(None);
        }
        let saved = self.saved.entry((peer, to.buffer)).or_default();
        if *saved >= buffer.tensor_bytes() {
            return Ok(None);
        }
        *saved += len + size_of::<Overwritten>();
        let view = if *saved < buffer.tensor_bytes() { to.view.clone() } else { buffer.whole() };
        let before = self.chips[peer.0].get(self.program, to.buffer, &view)?;
        Ok(Some((peer, to.buffer, view, before)))
    }

    pub fn get(&self, peer: Peer, seen: &Seen) -> Result<Buffer, Error> {
        self.chips[peer.0].get(self.program, seen.buffer, &seen.view)
    }
}

impl<E: Executor> Drop for Run<'_, E> {
    fn drop(&mut self) {
        for (peer, buffer, view, bytes) in self.undo.iter().rev() {
            self.chips[peer.0]
                .put(self.program, *buffer, view, bytes)
                .expect("it was written before");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{BatchLoop, Partials, Preset, Target, compile};
    use std::{cell::Cell, sync::Arc};
    use tilewright_ir::{Bindings, Builder, DType, ParameterOptions, Role, Yielded, validate};

    const STATE_BYTES: usize = 64 * 64 * 4;

    /// Holds only zeros, and counts the bytes that are read of the state.
    #[derive(Default)]
    struct Counter(Cell<usize>);

    impl Executor for Counter {
        fn get(&self, program: &Program, from: BufferId, view: &View) -> Result<Buffer, Error> {
            let len = view.len() * program[from].dtype.size();
            if program[from].tensor_bytes() == STATE_BYTES {
                self.0.set(self.0.get() + len);
            }
            Ok(Buffer::from_bytes(&vec![0; len]))
        }

        fn put(&mut self, _: &Program, _: BufferId, _: &View, _: &[u8]) -> Result<(), Error> {
            Ok(())
        }

        fn work(&mut self, _: &Program, _: usize) -> Result<(), Error> {
            Ok(())
        }

        fn prepare(&mut self, _: &Program, _: &[Store]) -> Result<(), Error> {
            Ok(())
        }

        fn commit(&mut self, _: &Program, _: &[Store]) {}
    }

    /// The bytes that a loop saves, which writes one row of the state in each turn.
    fn saved_bytes(turns: i64, target: &Target) -> usize {
        let builder = Builder::new();
        let options = ParameterOptions { role: Role::State, ..Default::default() };
        let state = builder.parameter("state", DType::F32, &[64.into(), 64.into()], options);
        let row = builder.scalar(1.0, DType::F32).broadcast_to(&[1.into(), 64.into()]);
        let all = builder.repeat(turns.into(), &[state], |_, given| Yielded {
            carried: vec![given[0].write_slice(builder.constant(0_i64), row, 0)],
            stacked: Vec::new(),
        });
        builder.update(state, all.carried[0]);
        let graph = Arc::new(validate(&builder.finish(), &Bindings::new()).unwrap());
        let (program, _) =
            compile(&graph, BatchLoop::once(0), target, &Partials::F32.into(), &Default::default())
                .unwrap();
        let (mut chips, batch_loop) = ([vec![Counter::default()]], program.batch_loop());
        let batch = Batch { which: Default::default(), batch_loop, inputs: &[] };
        super::super::rounds::run(&mut chips, &program.stages, batch, &mut [], &mut false).unwrap();
        chips[0][0].0.get()
    }

    #[test]
    fn what_a_batch_saves_does_not_grow_with_its_turns() {
        for target in [Preset::Host, Preset::Tiny].map(Target::of) {
            assert_eq!(saved_bytes(2, &target), 2 * 64 * 4);
            assert!((STATE_BYTES..2 * STATE_BYTES).contains(&saved_bytes(1000, &target)));
        }
    }
}
