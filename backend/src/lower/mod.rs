//! Turns a graph into a program for a target.

mod allocate;
mod emit;
mod estimate;
mod search;

use crate::{
    Error, Partials, Target,
    geometry::volume,
    ops::{OpGraph, translate},
    program::{Program, Step, timing::total_cycles},
};
use emit::{Plans, Thrift};
use std::{cmp::min_by_key, sync::Arc};
use tilewright_ir::valid::ValidGraph;

/// No tensor may be larger. It keeps every sum of sizes far from overflowing.
const MAX_TENSOR_BYTES: usize = 1 << 40;

/// The shares of a tile's free memory that an operator may plan to use. It knows what is live beside
/// it, but not the gaps between buffers, nor what later operators will need. So a plan can overflow,
/// and then the next share is tried.
const SHARES: [f64; 3] = [0.9, 0.7, 0.45];

/// The last attempts keep rows of up to these many bytes whole. Either can need less memory.
const FRUGAL_ROW_BYTES: [usize; 2] = [usize::MAX, 256];

/// The program may not fit the target: its report says.
pub(crate) fn lower(
    graph: &Arc<ValidGraph>,
    target: &Target,
    partials: Partials,
) -> Result<Program, Error> {
    // What a gradient could keep of a loop, and does not, may be very large.
    let uses = graph.count_uses(graph.roots());
    for (id, node) in
        graph.nodes().filter(|(id, node)| uses[id.index()] > 0 || node.operands.is_empty())
    {
        let bytes = volume(&node.shape) * node.dtype.size();
        if bytes > MAX_TENSOR_BYTES {
            let (tensor, place) = (graph.info(id), graph.origin_of(id).place().clone());
            return Err(Error::TooLarge { tensor, place, bytes, limit: MAX_TENSOR_BYTES });
        }
    }
    let mut plans = Plans::new();
    let mut attempt = |ops: &OpGraph, share: f64, spreads_parameters: bool| {
        let thrift = Thrift { share, spreads_parameters };
        let mut program = emit::emit(graph, ops, target, thrift, &mut plans);
        allocate::allocate(&mut program);
        program
    };
    let longest_row_bytes = target.chip().map_or(usize::MAX, |chip| chip.usable_bytes() / 8);
    let ops = translate(graph, target, partials, longest_row_bytes);
    let first = Some(attempt(&ops, SHARES[0], false)).filter(fits);
    let mut spread = SHARES.into_iter().map(|share| attempt(&ops, share, true));
    let fitting = match first {
        // Parameters in their readers' layouts may be what left too little room to avoid a repeat.
        Some(first) if repeats(&first) => Some(quicker(first, spread.next())),
        first => first.or_else(|| spread.find(fits)),
    };

    // These do not depend on the size of a tile, so the memory that a report asks for is enough.
    let [whole, cut] = FRUGAL_ROW_BYTES;
    let mut frugal = |bytes| attempt(&translate(graph, target, partials, bytes), 0.0, true);
    Ok(match fitting {
        // A plan that only just has room can repeat more than one that never asked for any.
        Some(fitting) if repeats(&fitting) => quicker(fitting, Some(frugal(whole))),
        Some(fitting) => fitting,
        None => match frugal(whole) {
            whole if fits(&whole) => whole,
            whole => min_by_key(whole, frugal(cut), needed),
        },
    })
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
