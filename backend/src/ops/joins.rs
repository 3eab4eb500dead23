//! Makes one operator of a chain of `concat`s, which would copy the first part once for each link.

use tilewright_ir::{
    primitive::Primitive,
    valid::{Node, NodeId, ValidGraph},
};

/// Takes the use from each `concat` that only another along the same axis reads.
pub(super) fn absorb_inner(graph: &ValidGraph, uses: &mut [usize]) {
    let outer = graph.nodes().filter(|(id, node)| {
        matches!(node.primitive, Primitive::Concat(_)) && uses[id.index()] > 0 && !node.is_empty()
    });
    let inner = outer.flat_map(|(_, node)| {
        node.operands.iter().filter(|&&id| {
            let part = &graph[id];
            (&part.primitive, part.region, uses[id.index()]) == (&node.primitive, node.region, 1)
                && !part.is_empty()
        })
    });
    Vec::from_iter(inner).into_iter().for_each(|id| uses[id.index()] = 0);
}

/// The operands of a `concat`, with those of the ones that it has absorbed in their places.
pub(super) fn parts(graph: &ValidGraph, uses: &[usize], node: &Node) -> Vec<NodeId> {
    let (mut parts, mut pending) = (Vec::new(), node.operands.to_vec());
    while let Some(id) = pending.pop() {
        if uses[id.index()] == 0 {
            pending.extend(&graph[id].operands);
        } else {
            parts.push(id);
        }
    }
    parts.reverse();
    parts
}
