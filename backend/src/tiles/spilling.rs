//! Chooses which parameters a chip with DRAM keeps on its tiles. The rest stream in for each batch.

use super::{
    Attempt, Planner,
    place::{Spreading, Thrift},
};
use crate::{
    emit::Spilling,
    ops::{OpGraph, Source},
    program::Program,
};
use std::collections::{BTreeMap, HashSet};
use tilewright_ir::sections::Section;

/// How often a plan that overflows a tile is tried again with less room.
const RETRIES: usize = 12;

impl Planner<'_> {
    /// Parameters that stay take room from the blocks of operators, so several shares are tried.
    pub(super) fn with_dram(&self, most_kept: f64, dram_bytes: usize) -> Program {
        let (usable, available) = (self.chip.usable_bytes(), self.chip.tile_bytes);
        let mut attempts: Vec<Attempt> = Vec::new();
        for share in [most_kept, most_kept / 3.0, 0.0] {
            let kept = (share * usable as f64) as usize;
            if attempts.last().is_some_and(|it| it.needed <= available && it.kept_bytes <= kept) {
                continue;
            }
            let thrift = |room| Thrift { room, spreading: Spreading::AsRead, kept };
            let mut attempt = self.attempt(thrift(usable));
            let mut room = usable - attempt.kept_bytes;
            for _ in 0..RETRIES {
                let excess = attempt.needed.saturating_sub(available);
                if excess == 0 || attempt.peak_bytes > room + room / 2 {
                    break;
                }
                room -= excess.clamp(room / 16, room / 4);
                attempt = self.attempt(thrift(room));
            }
            attempts.push(attempt);
        }
        let best = attempts.into_iter().min_by_key(|it| {
            let in_dram = it.program.dram_bytes().saturating_sub(dram_bytes);
            (it.needed.saturating_sub(available), in_dram, it.cycles)
        });
        best.expect("the first share was tried").program
    }

    /// What goes to DRAM, the thrift that is left, and the bytes of a tile that parameters keep.
    ///
    /// Small tensors stay first, since each visit to DRAM has its latency. A table that is only
    /// looked up in comes after those, and what only the update reads, as an optimizer's state, last.
    pub(super) fn spilling(&self, ops: &OpGraph, thrift: Thrift) -> (Spilling, Thrift, usize) {
        let mut is_read_whole = BTreeMap::new();
        let reads = ops.ops.iter().flat_map(|op| {
            op.operands.iter().enumerate().map(|(position, &id)| (id, !op.work.looks_up(position)))
        });
        let moved = ops.controls.iter().flat_map(|control| control.operands()).map(|id| (id, true));
        for (id, is_whole) in
            reads.chain(moved).filter(|it| matches!(ops[it.0].source, Source::Resident(_)))
        {
            *is_read_whole.entry(id).or_default() |= is_whole;
        }
        let mut residents = Vec::from_iter(is_read_whole);
        let often = ops.units().into_iter().filter(|unit| unit.section < Section::Check);
        let often: HashSet<_> = often.flat_map(|unit| unit.operands).collect();
        residents.sort_by_key(|&(id, is_whole): &(_, bool)| {
            (!often.contains(&id), !is_whole, ops[id].bytes())
        });
        let (mut kept, mut bytes) = (HashSet::new(), 0);
        for (id, _) in residents {
            if bytes + ops[id].bytes() <= thrift.kept * self.chip.tiles {
                bytes += ops[id].bytes();
                kept.insert(id);
            }
        }
        let bytes = bytes.div_ceil(self.chip.tiles);
        let room = thrift.room.min(self.chip.usable_bytes() - bytes);
        // Whatever is live, an operator has a quarter of the room for its blocks.
        (Spilling { room: room / 4 * 3, kept }, Thrift { room, ..thrift }, bytes)
    }
}
