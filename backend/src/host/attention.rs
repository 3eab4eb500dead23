//! Gives attention to one kernel: the composite, and `softmax(scale * query x key' + mask) x value`
//! where a graph spells that out.

use crate::{
    geometry::{Dims, View},
    ops::{Kernel, Real, Translator, Value, scalar, whole},
};
use std::collections::HashMap;
use tilewright_ir::{
    DType,
    primitive::{BinaryOp, Composite, Primitive, Reach},
    valid::{Node, NodeId, ValidGraph},
};

pub(super) struct Attention {
    /// The query, the key, the value and perhaps a mask or the lengths.
    operands: Vec<NodeId>,
    is_key_transposed: bool,
    reach: Reach,
    scale: f64,
}

impl Attention {
    /// `node` is its last.
    pub fn translate(&self, translator: &mut Translator, node: &Node) -> Value {
        let mut operands: Vec<_> = self.operands.iter().map(|&id| translator.value(id)).collect();
        let swapped = |rank: usize, axis: usize| {
            let mut order: Dims = (0..rank).collect();
            order.swap(axis, axis + 1);
            order
        };
        if self.is_key_transposed {
            let (key, rank) = (&operands[1], operands[1].shape().len());
            operands[1] = key.with_view(key.view.permute(&swapped(rank, rank - 2)));
        }

        let order = swapped(node.shape.len(), node.shape.len() - 3);
        let shape = View::dense(&node.shape).permute(&order).shape;
        let kernel = Kernel::Attention(Real::new(self.scale), self.reach);
        let result = translator.fuser.op(kernel, operands.iter().map(whole), node.dtype, &shape);
        result.with_view(result.view.permute(&order))
    }
}

/// Each attention, by its last node. The nodes inside it lose their uses.
pub(super) fn find_all(graph: &ValidGraph, uses: &mut [usize]) -> HashMap<NodeId, Attention> {
    let find = |(id, node): (NodeId, &Node)| {
        let attention = match node.primitive {
            _ if uses[id.index()] == 0 => None,
            Primitive::Composite(Composite::Attention(reach)) => composite(graph, uses, id, reach),
            _ => spelt_out(graph, uses, id),
        };
        Some((id, attention?))
    };
    graph.nodes().rev().filter_map(find).collect()
}

/// The weights and the values of a last product, if the kernel takes their shapes.
fn last_product(graph: &ValidGraph, id: NodeId) -> Option<[NodeId; 2]> {
    let node = &graph[id];
    let (Primitive::MatMul, &[weights, value]) = (&node.primitive, &node.operands[..]) else {
        return None;
    };
    let (shape, rank) = (&graph[weights].shape, node.shape.len());
    let suits = rank >= 3
        && shape.len() == rank
        && shape[..rank - 1] == node.shape[..rank - 1]
        && !shape.contains(&0)
        && !node.is_empty();
    suits.then_some([weights, value])
}

fn composite(
    graph: &ValidGraph,
    uses: &mut [usize],
    id: NodeId,
    reach: Reach,
) -> Option<Attention> {
    let [decomposition, query, key, value, scale, ref rest @ ..] = graph[id].operands[..] else {
        unreachable!("attention has four arguments or five");
    };
    // The kernel only gains on other types where it can skip the empty part of a cache.
    let gains = graph[id].dtype == DType::F32 || reach == Reach::Filled;
    let scale = last_product(graph, decomposition).filter(|_| gains).and(scalar(graph, scale))?;
    let operands = [&[query, key, value], rest].concat();
    let attention = Attention { operands, is_key_transposed: false, reach, scale };
    graph.bypass_decomposition(id, uses).then_some(attention)
}

fn spelt_out(graph: &ValidGraph, uses: &mut [usize], last: NodeId) -> Option<Attention> {
    let [weights, value] = last_product(graph, last).filter(|_| graph[last].dtype == DType::F32)?;
    let shape = &graph[weights].shape;
    // The operands of a node that is the given primitive, has the scores' shape, and no other user.
    let inner = |id: NodeId, primitive: Primitive| {
        let node = &graph[id];
        let is_inner = node.primitive == primitive && uses[id.index()] == 1 && node.shape == *shape;
        is_inner.then_some(&node.operands[..])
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

    let scores = inner(weights, Primitive::Softmax(shape.len() - 1))?[0];
    let (scaled, mask) = match inner(scores, Primitive::Binary(BinaryOp::Add)) {
        Some(&[a, b]) if scaled_product(a).is_some() => (a, Some(b)),
        Some(&[a, b]) => (b, Some(a)),
        _ => (scores, None),
    };
    let ((first, factors), scale) =
        scaled_product(scaled).filter(|it| it.1 > 0.0 && it.1.is_finite())?;
    let operands = factors.iter().copied().chain([value]).chain(mask).collect();
    [weights, scores, scaled, first].iter().for_each(|id| uses[id.index()] = 0);
    Some(Attention { operands, is_key_transposed: true, reach: Reach::All, scale })
}
