//! When buffers are live.

use super::{BufferId, Program, Step};
use std::ops::Range;
use tilewright_ir::sections::Section;

/// For each buffer, the steps from the first that mentions it to the last. A repeat is one step.
/// A buffer that is overwritten ends before that step, where its bytes become the result's.
/// One that a region takes from outside lasts to the region's end, for the turns to come.
pub(crate) fn lifetimes(program: &Program) -> Vec<Range<usize>> {
    let mut lifetimes = vec![0..0; program.buffers.len()];
    let mut open: Vec<Range<usize>> = Vec::new();
    for (index, step) in program.steps.iter().enumerate() {
        match step {
            Step::Enter(enter) => open.push(index..enter.exit + 1),
            Step::Exit { .. } => drop(open.pop()),
            _ => {}
        }
        step.for_each_buffer(&mut |buffer| {
            let lifetime = &mut lifetimes[buffer.index()];
            let start = if lifetime.end == 0 { index } else { lifetime.start };
            let entered_since = open.iter().find(|region| region.start > start);
            *lifetime = start..entered_since.map_or(index + 1, |region| region.end);
        });
        if let Some(spent) = step.compute().and_then(|compute| compute.overwrites) {
            lifetimes[spent.index()].end = index;
        }
    }
    // A stash holds the tensors of other micro-batches too.
    let end = program.start_of(Section::Check);
    program.stashes().for_each(|stash| lifetimes[stash.index()] = 0..end);
    lifetimes
}

/// The start or the end of a temporary buffer's life. At one step, ends sort first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Event {
    End,
    Start,
}

/// Every event with its step, in order.
pub(super) fn events(
    program: &Program,
    lifetimes: &[Range<usize>],
) -> Vec<(usize, Event, BufferId)> {
    let lives = program.buffers().zip(lifetimes);
    let mut events: Vec<_> = lives
        .filter(|((_, buffer), life)| !buffer.is_resident() && !life.is_empty())
        .flat_map(|((id, _), life)| [(life.start, Event::Start, id), (life.end, Event::End, id)])
        .collect();
    events.sort_unstable();
    events
}

/// For each of so many steps, the sum of the bytes whose lives include it.
pub(crate) fn live_bytes(
    steps: usize,
    lives: impl IntoIterator<Item = (Range<usize>, usize)>,
) -> impl Iterator<Item = usize> {
    let mut changes = vec![0_i128; steps + 1];
    for (life, bytes) in lives {
        changes[life.start] += bytes as i128;
        changes[life.end] -= bytes as i128;
    }
    changes.into_iter().take(steps).scan(0, |live, change| {
        *live += change;
        Some(usize::try_from(*live).unwrap_or(usize::MAX))
    })
}
