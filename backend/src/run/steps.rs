//! Takes the steps of one batch: what is the same wherever the tensors are kept.

use super::batch::{Batch, Streamed};
use crate::{
    Error,
    bridge::to_host,
    geometry::{Dims, Region, View},
    program::{BufferId, Direction, Enter, Program, Seen, SliceMove, Step, Store},
};
use std::collections::HashMap;
use tilewright_ir::{BadValue, region::Turns};
use tilewright_kernels::Buffer;

/// Keeps a program's buffers, and computes on them.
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

    /// Makes all stores, or none.
    fn commit(&mut self, program: &Program, stores: &[Store]) -> Result<(), Error>;
}

type Overwritten = (BufferId, View, Buffer);

/// A batch under way. Dropping it undoes what it wrote to parameters, even in a panic.
struct Run<'a> {
    executor: &'a mut dyn Executor,
    program: &'a Program,
    /// What was overwritten in place, in order.
    undo: Vec<Overwritten>,
    /// The bytes that `undo` takes for each buffer. They reach its size once it is saved whole.
    saved: HashMap<BufferId, usize>,
    /// For each region that is entered, its turns so far.
    turns: Vec<usize>,
    /// Those of all `while` loops.
    open_turns: usize,
}

pub(super) fn run(
    executor: &mut dyn Executor,
    program: &Program,
    batch: Batch,
) -> Result<Streamed, Error> {
    let (undo, saved, turns) = Default::default();
    let mut run = Run { executor, program, undo, saved, turns, open_turns: 0 };
    let (mut outputs, mut index) = (Vec::new(), 0);
    while let Some(step) = program.steps.get(index) {
        match step {
            Step::StreamIn { input, to } => {
                run.executor.put(program, *to, &program[*to].whole(), batch.input(*input))?;
            }
            Step::StreamOut { output, from, view } if batch.streams(*output) => {
                let bytes = run.executor.get(program, *from, view)?;
                outputs.push((*output, to_host(program[*from].dtype, &view.shape, bytes)?));
            }
            Step::Sync | Step::StreamOut { .. } => {}
            Step::Exchange(_) | Step::Compute(_) | Step::Repeat { .. } => {
                run.executor.work(program, index)?
            }
            Step::Slice(slice) => run.slice(slice)?,
            Step::Copy(stores) => stores.iter().try_for_each(|store| run.copy(store))?,
            Step::Commit(stores) => run.executor.commit(program, stores)?,
            Step::Enter(enter) => {
                run.turns.push(0);
                index = run.next_turn(index, enter)?;
            }
            Step::Exit { enter } => index = run.next_turn(*enter, program.enter(*enter))?,
        }
        index += 1;
    }
    run.undo.clear();
    Ok(outputs)
}

impl Run<'_> {
    /// The step to go on after: the region's own if it takes another turn, or else its exit.
    fn next_turn(&mut self, index: usize, enter: &Enter) -> Result<usize, Error> {
        let (program, turn) = (self.program, self.turns.pop().expect("the region was entered"));
        let region = &program.graph[enter.region];
        let goes_on = region.turns.most() != Some(turn)
            && match enter.condition.as_ref().zip(region.turns.condition()) {
                Some((condition, (_, wanted))) => (self.get(condition)?[0] != 0) == wanted,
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
            self.executor.put(program, counter, &View::dense(&[]), &(turn as i64).to_le_bytes())?;
        }
        self.turns.push(turn + 1);
        Ok(index)
    }

    fn slice(&mut self, slice: &SliceMove) -> Result<(), Error> {
        let SliceMove { direction, whole, part, axis, position, node } = slice;
        let position: i64 = bytemuck::pod_read_unaligned(&self.get(position)?);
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
            Direction::Read => self.transfer(&window, part),
            Direction::Write => self.transfer(part, &window),
        }
    }

    fn copy(&mut self, Store { from, view, to }: &Store) -> Result<(), Error> {
        let from = Seen { buffer: *from, view: view.clone() };
        self.transfer(&from, &Seen { buffer: *to, view: self.program[*to].whole() })
    }

    fn transfer(&mut self, from: &Seen, to: &Seen) -> Result<(), Error> {
        let bytes = self.get(from)?;
        let before = self.save(to, bytes.len())?;
        self.executor.put(self.program, to.buffer, &to.view, &bytes)?;
        self.undo.extend(before);
        Ok(())
    }

    /// What undoes a write of `len` bytes, if anything has to. A buffer is saved in parts until they
    /// would outgrow it, and then whole, so that `undo` does not grow with the turns of a loop.
    fn save(&mut self, to: &Seen, len: usize) -> Result<Option<Overwritten>, Error> {
        let buffer = &self.program[to.buffer];
        if !buffer.is_resident() {
            return Ok(None);
        }
        let saved = self.saved.entry(to.buffer).or_default();
        if *saved >= buffer.tensor_bytes() {
            return Ok(None);
        }
        *saved += len + size_of::<Overwritten>();
        let view = if *saved < buffer.tensor_bytes() { to.view.clone() } else { buffer.whole() };
        let before = self.executor.get(self.program, to.buffer, &view)?;
        Ok(Some((to.buffer, view, before)))
    }

    fn get(&self, seen: &Seen) -> Result<Buffer, Error> {
        self.executor.get(self.program, seen.buffer, &seen.view)
    }
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        for (buffer, view, bytes) in self.undo.iter().rev() {
            self.executor.put(self.program, *buffer, view, bytes).expect("it was written before");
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

        fn commit(&mut self, _: &Program, _: &[Store]) -> Result<(), Error> {
            Ok(())
        }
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
            compile(&graph, BatchLoop::once(0), target, &Partials::F32.into()).unwrap();
        let (mut counter, batch_loop) = (Counter::default(), &program.batch_loop);
        run(&mut counter, &program, Batch { index: 0, batch_loop, inputs: &[] }).unwrap();
        counter.0.get()
    }

    #[test]
    fn what_a_batch_saves_does_not_grow_with_its_turns() {
        for target in [Preset::Host, Preset::Tiny].map(Target::of) {
            assert_eq!(saved_bytes(2, &target), 2 * 64 * 4);
            assert!((STATE_BYTES..2 * STATE_BYTES).contains(&saved_bytes(1000, &target)));
        }
    }
}
