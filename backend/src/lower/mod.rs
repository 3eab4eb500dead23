//! Turns a graph into a program for a target.

mod allocate;
mod emit;
mod estimate;
mod search;

use crate::{Error, Partials, Target, geometry::volume, ops::translate, program::Program};
use emit::{Plans, Thrift};
use std::sync::Arc;
use tilewright_ir::valid::ValidGraph;

/// No tensor may be larger. It keeps every sum of sizes far from overflowing.
const MAX_TENSOR_BYTES: usize = 1 << 40;

/// An operator knows what is live beside it, but not the gaps between buffers, nor what later
/// operators will need. So a plan can overflow, and then the next of these is tried.
const ATTEMPTS: [Thrift; 5] = [
    Thrift { share: 0.9, spreads_parameters: false },
    Thrift { share: 0.9, spreads_parameters: true },
    Thrift { share: 0.7, spreads_parameters: true },
    Thrift { share: 0.45, spreads_parameters: true },
    Thrift { share: 0.0, spreads_parameters: true },
];

/// The program may not fit the target: its report says.
pub(crate) fn lower(
    graph: &Arc<ValidGraph>,
    target: &Target,
    partials: Partials,
) -> Result<Program, Error> {
    for (id, node) in graph.nodes() {
        let bytes = volume(&node.shape) * node.dtype.size();
        if bytes > MAX_TENSOR_BYTES {
            let (tensor, place) = (graph.info(id), graph.origin_of(id).place().clone());
            return Err(Error::TooLarge { tensor, place, bytes, limit: MAX_TENSOR_BYTES });
        }
    }
    let ops = translate(graph, target, partials);
    let mut plans = Plans::new();
    let mut smallest: Option<(usize, Program)> = None;
    for thrift in ATTEMPTS {
        let mut program = emit::emit(graph, &ops, target, thrift, &mut plans);
        allocate::allocate(&mut program);
        let needed = program.tile_bytes().into_iter().max().unwrap_or(0);
        if target.tile_bytes().is_none_or(|available| needed <= available) {
            return Ok(program);
        }
        if smallest.as_ref().is_none_or(|(least, _)| needed < *least) {
            smallest = Some((needed, program));
        }
    }
    Ok(smallest.expect("there is at least one attempt").1)
}
