//! The engine of a chip: it cuts each operator over the tiles, and simulates them.

mod dialect;
mod estimate;
mod groups;
mod inbox;
mod long_rows;
mod place;
mod search;
mod verify;

pub(crate) use groups::TileComputer;
pub(crate) use verify::verify;

use crate::{
    Precision, Target,
    emit::Emitter,
    ops::{OpGraph, translate},
    program::{Program, Step, timing::total_cycles},
    target::Chip,
};
use dialect::TileDialect;
use place::{Placer, Plans, Thrift};
use std::{cmp::min_by_key, sync::Arc};
use tilewright_ir::valid::ValidGraph;

/// The shares of a tile's free memory that an operator may plan to use. It knows what is live beside
/// it, but not the gaps between buffers, nor what later operators will need. So a plan can overflow,
/// and then the next share is tried.
const SHARES: [f64; 3] = [0.9, 0.7, 0.45];

/// The last attempts keep rows of up to these many bytes whole. Either can need less memory.
const FRUGAL_ROW_BYTES: [usize; 2] = [usize::MAX, 256];

/// The program may not fit the chip.
pub(crate) fn lower(
    chip: &Chip,
    graph: &Arc<ValidGraph>,
    target: &Target,
    precision: &Precision,
) -> Program {
    let mut plans = Plans::new();
    let mut attempt = |ops: &OpGraph, share: f64, spreads_parameters: bool| {
        let emitter = Emitter::new(graph, ops, target, Some(Step::Sync));
        let mut placer =
            Placer::new(chip, &emitter, Thrift { share, spreads_parameters }, &mut plans);
        emitter.emit(|emitter, op| placer.op(emitter, op))
    };
    let with_rows_up_to = |bytes| {
        translate(graph, precision, |uses, activations| {
            TileDialect::new(graph, uses, activations, bytes)
        })
    };
    let ops = with_rows_up_to(chip.usable_bytes() / 8);
    let first = Some(attempt(&ops, SHARES[0], false)).filter(fits);
    let mut spread = SHARES.into_iter().map(|share| attempt(&ops, share, true));
    let fitting = match first {
        // Parameters in their readers' layouts may be what left too little room to avoid a repeat.
        Some(first) if repeats(&first) => Some(quicker(first, spread.next())),
        first => first.or_else(|| spread.find(fits)),
    };

    // These do not depend on the size of a tile, so the memory that a report asks for is enough.
    let [whole, cut] = FRUGAL_ROW_BYTES;
    let mut frugal = |bytes| attempt(&with_rows_up_to(bytes), 0.0, true);
    match fitting {
        // A plan that only just has room can repeat more than one that never asked for any.
        Some(fitting) if repeats(&fitting) => quicker(fitting, Some(frugal(whole))),
        Some(fitting) => fitting,
        None => match frugal(whole) {
            whole if fits(&whole) => whole,
            whole => min_by_key(whole, frugal(cut), needed),
        },
    }
}

fn repeats(program: &Program) -> bool {
    program.steps.iter().any(|step| matches!(step, Step::Repeat { .. }))
}

fn quicker(fitting: Program, other: Option<Program>) -> Program {
    match other.filter(fits) {
        Some(other) => min_by_key(fitting, other, total_cycles),
        None => fitting,
    }
}

fn needed(program: &Program) -> usize {
    program.bytes_by_tile().into_iter().max().unwrap_or(0)
}

fn fits(program: &Program) -> bool {
    program.target.tile_bytes().is_none_or(|available| needed(program) <= available)
}
