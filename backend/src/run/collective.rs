//! Takes a collective as the sends that it is made of, from neighbour to neighbour.

use super::{
    merge::merge_into,
    steps::{Executor, Run},
};
use crate::{
    Error,
    geometry::{Peer, View},
    ops::{Collective, Merge},
    program::{BufferId, Program, Seen},
};
use tilewright_ir::{DType, primitive::ReduceOp, sections::Sharing};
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
    let place = program[to].piece(owner);
    let own = chips[..parts].iter().map(|chip| chip.get(program, from, &place));
    let total = merged(
        own.collect::<Result<_, _>>()?,
        &program.spreading(owner),
        owner,
        merge,
        program[from].dtype,
    );
    chips[owner.0].put(program, to, &program[to].whole(), &total)
}

/// Takes the sends that would spread something from the owner, backwards. The first chips have parts.
fn merged(
    parts: Vec<Buffer>,
    sends: &[[Peer; 2]],
    owner: Peer,
    merge: Merge,
    dtype: DType,
) -> Buffer {
    let (mut totals, mut spare) = (Vec::from_iter(parts.into_iter().map(Some)), Buffer::default());
    totals.resize_with(sends.len() + 1, || None);
    for [receiver, sender] in sends.iter().rev() {
        let Some(message) = totals[sender.0].take() else { continue };
        match &mut totals[receiver.0] {
            Some(total) => merge_into(merge, dtype, &message, total, &mut spare),
            none => *none = Some(message),
        }
    }
    totals[owner.0].take().expect("some chip has a part")
}

/// `likes` has one stage of each replica. Each owns a piece of a sum, and passes it on once it is whole.
pub(super) fn share(
    likes: &mut [&mut Run<impl Executor>],
    sharing: Sharing,
    buffer: BufferId,
) -> Result<(), Error> {
    let program = likes[0].program;
    let (len, dtype) = (program[buffer].whole().len(), program[buffer].dtype);
    let share = if sharing == Sharing::Sum { len.div_ceil(likes.len()) } else { len };
    for (owner, offset) in (0..len).step_by(share.max(1)).enumerate() {
        let piece =
            Seen { buffer, view: View { offset, ..View::dense(&[share.min(len - offset)]) } };
        let sends = program.likes.topology.spreading(likes.len(), Peer(owner));
        for peer in program.peers() {
            if sharing == Sharing::Sum {
                let parts =
                    likes.iter().map(|run| run.get(peer, &piece)).collect::<Result<_, _>>()?;
                let total = merged(parts, &sends, Peer(owner), Merge::Reduce(ReduceOp::Sum), dtype);
                likes[owner].put(peer, &piece, &total)?;
            }
            for [sender, receiver] in &sends {
                let message = likes[sender.0].get(peer, &piece)?;
                likes[receiver.0].put(peer, &piece, &message)?;
            }
        }
    }
    Ok(())
}
