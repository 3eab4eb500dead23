//! Takes the steps of one batch: what is the same wherever the tensors are kept.

use super::batch::{Batch, Streamed};
use crate::{
    Error,
    bridge::to_host,
    geometry::{Dims, Region, View},
    program::{BufferId, Direction, Enter, Program, Seen, SliceMove, Step, Store},
};
use std::collections::HashSet;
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

/// A batch under way. Dropping it undoes what it wrote to parameters, even in a panic.
struct Run<'a> {
    executor: &'a mut dyn Executor,
    program: &'a Program,
    /// What was overwritten in place, in order.
    undo: Vec<(BufferId, View, Buffer)>,
    /// The buffers that `undo` has all of.
    saved: HashSet<BufferId>,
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
        let (bytes, buffer) = (self.get(from)?, &self.program[to.buffer]);
        let must_save = buffer.is_resident() && !self.saved.contains(&to.buffer);
        let before = must_save.then(|| self.get(to)).transpose()?;
        self.executor.put(self.program, to.buffer, &to.view, &bytes)?;
        if let Some(before) = before {
            self.saved.extend((before.len() == buffer.tensor_bytes()).then_some(to.buffer));
            self.undo.push((to.buffer, to.view.clone(), before));
        }
        Ok(())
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
