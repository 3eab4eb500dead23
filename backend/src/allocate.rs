//! Gives every buffer its address on the tiles.

use crate::program::{Home, Program, Step, lifetimes, pack};

/// Temporary buffers share the memory above the code by liveness, each at one offset on all of its
/// tiles. Above those, each tile stacks its own share of the resident ones, without gaps.
pub(crate) fn allocate(program: &mut Program) {
    let alignment = program.target.alignment();
    let bottom = program.target.reserved_bytes().next_multiple_of(alignment);
    // A result that overwrites its operand just keeps the operand's bytes for longer.
    let mut lifetimes = lifetimes(program);
    let mut owners: Vec<usize> = (0..lifetimes.len()).collect();
    for compute in program.steps.iter().filter_map(Step::compute) {
        let Some(spent) = compute.overwrites else { continue };
        let (owner, result) = (owners[spent.index()], compute.result.index());
        owners[result] = owner;
        lifetimes[owner].end = std::mem::take(&mut lifetimes[result]).end;
    }
    let (offsets, _) = pack(program, &lifetimes, alignment, |id| program[id].tile_bytes);
    for (buffer, owner) in program.buffers.iter_mut().zip(owners) {
        if let Home::Temporary { offset } = &mut buffer.home {
            *offset = bottom + offsets[owner];
        }
    }

    let mut tops = program.temporary_tops();
    let tiles = tops.len();
    for buffer in &mut program.buffers {
        if let Home::Resident { first_tile, offsets, .. } = &mut buffer.home {
            offsets.extend((0..buffer.tiles).map(|index| {
                let top = &mut tops[(*first_tile + index) % tiles];
                let offset = top.next_multiple_of(alignment);
                *top = offset + buffer.tile_bytes;
                offset
            }));
        }
    }
}
