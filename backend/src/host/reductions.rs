//! Runs each reduction as soon as its operand is made, and so still in the cache. The checks and
//! norms of gradients would otherwise read them all again after the backward pass.

use crate::ops::{Control, Kernel, Op, OpGraph};
use std::collections::HashSet;
use tilewright_ir::sections::Section;

pub(super) fn hasten(graph: &mut OpGraph) {
    let is_reduction = |op: &Op| matches!(op.work.kernel, Kernel::Reduce(..));
    let kept: HashSet<_> = graph.kept().collect();
    let others = graph.ops.iter().filter(|op| !is_reduction(op));
    let read_otherwise: HashSet<_> = others.flat_map(|op| op.operands.iter().copied()).collect();

    // For each tensor, where in the present order its operator will stand, and after how many controls.
    let mut places = vec![None; graph.tensors.len()];
    for (position, op) in graph.ops.iter_mut().enumerate() {
        let moves = !kept.contains(&op.result)
            && (is_reduction(op) || (op.work.is_chain() && !read_otherwise.contains(&op.result)));
        let operands = op.operands.iter().map(|tensor| places[tensor.index()]);
        let ready = operands.collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().max());
        let is_near = |&(controls, _): &(usize, usize)| {
            let between = &graph.controls[controls..op.controls_before];
            matches!(between, [] | [Control::Begin(Section::Check)])
        };
        let place =
            ready.filter(|it| moves && is_near(it)).unwrap_or((op.controls_before, position));
        (op.controls_before, places[op.result.index()]) = (place.0, Some(place));
    }
    graph.ops.sort_by_key(|op| places[op.result.index()]);
}
