//! Recognises `softmax(scale * query x key' + mask) x value` among a graph's primitives.

use crate::{
    geometry::{Dims, View},
    ops::{Kernel, Real, Translator, Value, scalar, whole},
};
use std::collections::HashMap;
use tilewright_ir::{
    DType,
    primitive::{BinaryOp, Primitive},
    valid::{Node, NodeId, ValidGraph},
};

pub(super) struct Attention {
    /// The query, the transposed key and the value.
    operands: [NodeId; 3],
    mask: Option<NodeId>,
    scale: f64,
}

impl Attention {
    /// `node` is its last.
    pub fn translate(&self, translator: &mut Translator, node: &Node) -> Value {
        let [query, keys_across, value] = self.operands.map(|id| translator.value(id));
        let swapped = |rank: usize, axis: usize| {
            let mut order: Dims = (0..rank).collect();
            order.swap(axis, axis + 1);
            order
        };
        let rank = keys_across.shape().len();
        let key = keys_across.with_view(keys_across.view.permute(&swapped(rank, rank - 2)));
        let operands =
            [query, key, value].into_iter().chain(self.mask.map(|id| translator.value(id)));
        let operands: Vec<_> = operands.map(|value| whole(&value)).collect();

        let order = swapped(node.shape.len(), node.shape.len() - 3);
        let shape = View::dense(&node.shape).permute(&order).shape;
        let kernel = Kernel::Attention { scale: Real::new(self.scale) };
        let result = translator.fuser.op(kernel, operands, node.dtype, &shape);
        result.with_view(result.view.permute(&order))
    }
}

/// Each attention, by its last node. The nodes inside it lose their uses.
pub(super) fn find_all(graph: &ValidGraph, uses: &mut [usize]) -> HashMap<NodeId, Attention> {
    let mut found = HashMap::new();
    for (id, _) in graph.nodes().rev() {
        if uses[id.index()] > 0
            && let Some((attention, inside)) = find(graph, uses, id)
        {
            inside.iter().for_each(|id| uses[id.index()] = 0);
            found.insert(id, attention);
        }
    }
    found
}

fn find(graph: &ValidGraph, uses: &[usize], last: NodeId) -> Option<(Attention, Vec<NodeId>)> {
    let node = &graph[last];
    let (Primitive::MatMul, &[weights, value]) = (&node.primitive, &node.operands[..]) else {
        return None;
    };
    let shape = &graph[weights].shape;
    let rank = node.shape.len();
    let suits = node.dtype == DType::F32
        && rank >= 3
        && shape.len() == rank
        && shape[..rank - 1] == node.shape[..rank - 1]
        && !shape.contains(&0)
        && !node.shape.contains(&0);
    // The operands of a node that is the given primitive, has the scores' shape, and no other user.
    let inner = |id: NodeId, primitive: Primitive| {
        let node = &graph[id];
        let is_inner = node.primitive == primitive && uses[id.index()] == 1 && node.shape == *shape;
        (suits && is_inner).then_some(&node.operands[..])
    };
    let product = |id: NodeId| inner(id, Primitive::MatMul).map(|operands| (id, operands));
    let scaled_product = |id: NodeId| {
        if let Some(&[a, b]) = inner(id, Primitive::Binary(BinaryOp::Mul)) {
            product(a).zip(scalar(graph, b)).or_else(|| product(b).zip(scalar(graph, a)))
        } else if let Some(&[a, b]) = inner(id, Primitive::Binary(BinaryOp::Div)) {
            product(a).zip(scalar(graph, b).map(f64::recip))
        } else {
            product(id).zip(Some(1.0))
        }
    };

    let scores = inner(weights, Primitive::Softmax(rank - 1))?[0];
    let (scaled, mask) = match inner(scores, Primitive::Binary(BinaryOp::Add)) {
        Some(&[a, b]) if scaled_product(a).is_some() => (a, Some(b)),
        Some(&[a, b]) => (b, Some(a)),
        _ => (scores, None),
    };
    let ((first, operands), scale) = scaled_product(scaled)?;
    let attention = Attention { operands: [operands[0], operands[1], value], mask, scale };
    (scale > 0.0 && scale.is_finite()).then(|| (attention, vec![weights, scores, scaled, first]))
}
