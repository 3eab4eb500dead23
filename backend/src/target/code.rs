//! The code of a program, which shares the tiles with its tensors.
//!
//! It follows from the graph and not from the plan, so the planner knows its room from the start.

use super::Chip;
use crate::geometry::{Layout, volume};
use std::{collections::HashSet, mem::discriminant};
use tilewright_ir::{ValidGraph, primitive::Primitive};

/// What a graph adds to the reserve of each tile. An operator with few elements is on few tiles,
/// and such operators are taken to be spread evenly.
pub(super) fn bytes_per_tile(chip: &Chip, graph: &ValidGraph) -> usize {
    let (uses, mut seen) = (graph.count_uses(graph.roots()), HashSet::new());
    let running = graph.nodes().filter(|(id, node)| uses[id.index()] > 0 && runs(&node.primitive));
    let on_all_tiles = running.map(|(_, node)| {
        let first = node.operands.first().map_or(&node.shape, |&operand| &graph[operand].shape);
        let is_new = seen.insert((discriminant(&node.primitive), node.dtype, first, &node.shape));
        let bytes =
            chip.code.operator_bytes + if is_new { chip.code.distinct_operator_bytes } else { 0 };
        let tiles = Layout::spread(volume(first).max(volume(&node.shape)), chip.tiles).tiles;
        bytes as f64 * tiles as f64
    });
    (on_all_tiles.sum::<f64>() / chip.tiles as f64).ceil() as usize
}

/// Whether it is more than a tensor that is there already, or a view of one.
fn runs(primitive: &Primitive) -> bool {
    use Primitive::*;
    let is_given = matches!(primitive, Input | Parameter | Constant(_));
    let is_view = matches!(primitive, Reshape | Permute(_) | Broadcast | Slice(_));
    !(is_given || is_view || matches!(primitive, Composite(_) | StopGradient))
}
