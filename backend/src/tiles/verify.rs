//! Checks that a program keeps to the tiles' private memories.

use crate::{
    geometry::{Partition, Read},
    program::{self, Buffer, Fault, Place, Program, Step},
};

/// Every fault of a program for a chip.
pub(crate) fn verify(program: &Program) -> Vec<Fault> {
    let (mut faults, mut synced) = (program::verify(program), false);
    for (step, (body, times)) in program.steps.iter().map(Step::unrolled).enumerate() {
        // A later turn starts after the end of the body, not after the step before the repeat.
        synced &= times == 1;
        for part in body {
            let moves_data = !matches!(
                part,
                Step::Sync
                    | Step::Compute(_)
                    | Step::Enter(_)
                    | Step::Exit { .. }
                    | Step::Begin(_)
                    | Step::Clear(_)
            );
            faults.extend((moves_data && !synced).then_some(Fault::Unsynced { step }));
            synced = matches!(part, Step::Sync);

            let Step::Compute(compute) = part else { continue };
            let first_tile = program[compute.outbox.unwrap_or(compute.result)].first_tile();
            for (at, (&buffer, read)) in
                compute.operands.iter().zip(&compute.work.reads).enumerate()
            {
                let is_remote = match program[buffer].layout {
                    _ if program[buffer].place == Place::Dram => !compute.work.looks_up(at),
                    None => program[buffer].first_tile() != first_tile,
                    Some(_) => !is_in_reach(&program[buffer], read, &compute.partition, first_tile),
                };
                faults.extend(is_remote.then_some(Fault::Remote { step, buffer }));
            }
        }
    }
    faults
}

/// Whether each cell finds what it reads of a tensor in its own tile's memory, if the cells begin
/// at `first_tile`.
pub(super) fn is_in_reach(
    buffer: &Buffer,
    read: &Read,
    partition: &Partition,
    first_tile: usize,
) -> bool {
    (buffer.place, buffer.first_tile()) == (Place::Tiles, first_tile)
        && buffer.layout.as_ref().is_some_and(|it| read.is_local(partition, it))
}
