//! Takes the steps of one batch: what is the same wherever the tensors are kept.

use super::{
    batch::{Batch, Streamed},
    collective,
    system::whole_of,
};
use crate::{
    Error,
    bridge::{collect, seen, to_host},
    geometry::{Dims, Peer, Region, View},
    ops::StageId,
    program::{BufferId, Direction, Enter, Program, Seen, SliceMove, Step, Store},
};
use std::collections::HashMap;
use tilewright_ir::{BadValue, DType, region::Turns};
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

    /// Gets the memory that a commit takes, so that no parameter changes unless all do.
    fn prepare(&mut self, program: &Program, stores: &[Store]) -> Result<(), Error>;

    fn commit(&mut self, program: &Program, stores: &[Store]);
}

type Overwritten = (Peer, BufferId, View, Buffer);

/// What is on its way from one stage to another: for each chip, each buffer.
type Mail = HashMap<(StageId, StageId), Vec<Buffer>>;

/// A batch under way in one stage. Dropping it undoes what it wrote to parameters, even in a panic.
struct Run<'a, E: Executor> {
    chips: &'a mut [E],
    program: &'a Program,
    /// The position of the next step.
    index: usize,
    /// What was overwritten in place, in order.
    undo: Vec<Overwritten>,
    /// The bytes that `undo` takes for each buffer. They reach its size once it is saved whole.
    saved: HashMap<(Peer, BufferId), usize>,
    /// For each region that is entered, its turns so far.
    turns: Vec<usize>,
    /// Those of all `while` loops, in this stage and those before it.
    open_turns: usize,
}

pub(super) fn run(
    chips: &mut [Vec<impl Executor>],
    stages: &[Program],
    batch: Batch,
) -> Result<Streamed, Error> {
    let runs = chips.iter_mut().zip(stages).map(|(chips, program)| {
        let (undo, saved, turns) = Default::default();
        Run { chips, program, index: 0, undo, saved, turns, open_turns: 0 }
    });
    let (mut runs, mut mail, mut outputs) = (Vec::from_iter(runs), Mail::new(), Vec::new());
    let mut open_turns = 0;
    // In the second pass, stages get the next values of their parameters from later ones.
    for at in (0..runs.len()).chain(0..runs.len()) {
        runs[at].open_turns = open_turns;
        runs[at].advance(batch, &mut mail, &mut outputs)?;
        open_turns = runs[at].open_turns;
    }
    for run in &mut runs {
        let stores = run.stores();
        run.chips.iter_mut().try_for_each(|chip| chip.prepare(run.program, stores))?;
    }
    for run in &mut runs {
        let stores = run.stores();
        run.chips.iter_mut().for_each(|chip| chip.commit(run.program, stores));
        run.undo.clear();
    }
    Ok(outputs)
}

impl<'a, E: Executor> Run<'a, E> {
    /// Takes steps up to the commit, or until it has to wait for another stage.
    fn advance(
        &mut self,
        batch: Batch,
        mail: &mut Mail,
        outputs: &mut Streamed,
    ) -> Result<(), Error> {
        let program = self.program;
        while let Some(step) = program.steps.get(self.index) {
            match step {
                Step::StreamIn { input, to } => self.stream_in(batch.input(*input), *to)?,
                Step::StreamOut { output, from, view } if batch.streams(*output) => {
                    let dtype = program[*from].dtype;
                    let bytes = match program[*from].cut {
                        Some(_) => {
                            collect(&seen(dtype, &whole_of(self.chips, program, *from)?, view))?
                        }
                        None => self.chips[0].get(program, *from, view)?,
                    };
                    outputs.push((*output, to_host(dtype, &view.shape, bytes)?));
                }
                Step::Sync | Step::StreamOut { .. } => {}
                Step::Exchange(_) | Step::Compute(_) | Step::Repeat { .. } => {
                    self.chips.iter_mut().try_for_each(|chip| chip.work(program, self.index))?
                }
                Step::Slice(slice) => {
                    program.peers().try_for_each(|peer| self.slice(peer, slice))?
                }
                Step::Copy(stores) => stores.iter().try_for_each(|store| self.copy(store))?,
                Step::Commit(_) => break,
                Step::Enter(enter) => {
                    self.turns.push(0);
                    self.index = self.next_turn(self.index, enter)?;
                }
                Step::Exit { enter } => {
                    self.index = self.next_turn(*enter, program.enter(*enter))?
                }
                &Step::Collective { kind, from, to } => {
                    collective::run(self.chips, program, kind, [from, to])?
                }
                Step::Send { to, buffers } => {
                    let sent = self.chips.iter().flat_map(|chip| {
                        buffers.iter().map(|&it| chip.get(program, it, &program[it].whole()))
                    });
                    mail.insert((program.stage, *to), sent.collect::<Result<_, _>>()?);
                }
                Step::Receive { from, buffers } => {
                    let Some(sent) = mail.remove(&(*from, program.stage)) else { break };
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

    /// Those of the commit, which is all that is left.
    fn stores(&self) -> &'a [Store] {
        match &self.program.steps[self.index..] {
            [Step::Commit(stores)] => stores,
            [] => &[],
            _ => unreachable!("the verifier pairs each receive with a send"),
        }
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
    fn next_turn(&mut self, index: usize, enter: &Enter) -> Result<usize, Error> {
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
        self.open_turns += usize::from(matches!(region.turns, Turns::While(_)));
        if self.open_turns > program.batch_loop.max_turns {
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
        let bytes = self.get(peer, from)?;
        let before = self.save(peer, to, bytes.len())?;
        self.chips[peer.0].put(self.program, to.buffer, &to.view, &bytes)?;
        self.undo.extend(before);
        Ok(())
    }

    /// What undoes a write of `len` bytes, if anything has to. A buffer is saved in parts until they
    /// would outgrow it, and then whole, so that `undo` does not grow with the turns of a loop.
    fn save(&mut self, peer: Peer, to: &Seen, len: usize) -> Result<Option<Overwritten>, Error> {
        let buffer = &self.program[to.buffer];
        if !buffer.is_resident() {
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

    fn get(&self, peer: Peer, seen: &Seen) -> Result<Buffer, Error> {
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
        run(&mut chips, &program.stages, Batch { index: 0, batch_loop, inputs: &[] }).unwrap();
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
