//! Takes a collective as the sends that it is made of, from neighbour to neighbour.

use super::{merge::merge_into, steps::Executor};
use crate::{
    Error,
    geometry::Peer,
    ops::{Collective, Merge},
    program::{BufferId, Program},
};
use tilewright_kernels::Buffer;

pub(super) fn run(
    chips: &mut [impl Executor],
    program: &Program,
    kind: Collective,
    ends: [BufferId; 2],
) -> Result<(), Error> {
    match kind {
        Collective::AllGather => all_gather(chips, program, ends),
        Collective::ReduceScatter { merge, parts } => program
            .peers()
            .try_for_each(|owner| reduce_to(owner, chips, program, ends, (merge, parts))),
    }
}

fn all_gather(
    chips: &mut [impl Executor],
    program: &Program,
    [from, to]: [BufferId; 2],
) -> Result<(), Error> {
    let pieces = program[from].cut.expect("what is gathered is in pieces").pieces();
    for owner in program.peers().take(pieces) {
        let place = program[from].piece(owner);
        let own = chips[owner.0].get(program, from, &program[from].whole())?;
        chips[owner.0].put(program, to, &place, &own)?;
        for [sender, receiver] in program.spreading(owner) {
            let message = chips[sender.0].get(program, to, &place)?;
            chips[receiver.0].put(program, to, &place, &message)?;
        }
    }
    Ok(())
}

/// Each chip merges its part of the owner's piece into what passes it on the way there.
fn reduce_to(
    owner: Peer,
    chips: &mut [impl Executor],
    program: &Program,
    [from, to]: [BufferId; 2],
    (merge, parts): (Merge, usize),
) -> Result<(), Error> {
    let (place, mut spare) = (program[to].piece(owner), Buffer::default());
    let own = chips[..parts].iter().map(|chip| chip.get(program, from, &place).map(Some));
    let mut totals: Vec<Option<Buffer>> = own.collect::<Result<_, _>>()?;
    totals.resize_with(chips.len(), || None);
    for [receiver, sender] in program.spreading(owner).into_iter().rev() {
        let Some(message) = totals[sender.0].take() else { continue };
        match &mut totals[receiver.0] {
            Some(total) => merge_into(merge, program[from].dtype, &message, total, &mut spare),
            none => *none = Some(message),
        }
    }
    let total = totals[owner.0].take().expect("some chip has a part");
    chips[owner.0].put(program, to, &program[to].whole(), &total)
}
