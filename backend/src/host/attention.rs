//! Gives attention to one kernel: the composite, and `softmax(scale * query x key' + mask) x value`
//! where a graph spells that out. Another kernel gives the composite's gradients.

use crate::{
    geometry::{Dims, View, volume},
    ops::{Kernel, Real, Translator, Value, scalar, whole},
};
use std::{cell::RefCell, collections::HashMap};
use tilewright_ir::{
    DType,
    primitive::{Attended, BinaryOp, Composite, Primitive, Reach},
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

/// The gradients of attentions. One kernel gives those of the queries, the keys and the values.
#[derive(Default)]
pub(super) struct Gradients {
    scales: HashMap<NodeId, f64>,
    /// What each kernel so far gave, by its operands.
    results: RefCell<HashMap<(Vec<NodeId>, Reach), Value>>,
}

impl Gradients {
    pub fn translate(&self, translator: &mut Translator, id: NodeId, node: &Node) -> Option<Value> {
        let Primitive::Composite(Composite::AttentionGradient(reach, of)) = node.primitive else {
            return None;
        };
        let kernel = Kernel::AttentionGradients(Real::new(*self.scales.get(&id)?), reach);
        let (batch, &[_, columns]) = node.shape.split_last_chunk()?;
        let [queries, keys, values] = [1, 2, 3].map(|position| {
            let shape = &translator.graph[node.operands[position]].shape;
            volume(&shape[shape.len() - 2..])
        });
        let mut results = self.results.borrow_mut();
        let all = results.entry((node.operands[1..].to_vec(), reach)).or_insert_with(|| {
            let operands = node.operands[1..4].iter().chain(&node.operands[5..]);
            let operands: Vec<_> = operands.map(|&it| whole(&translator.value(it))).collect();
            let shape = [batch, &[queries + keys + values]].concat();
            translator.fuser.op(kernel, operands, node.dtype, &shape).shared()
        });
        let offset = match of {
            Attended::Queries => 0,
            Attended::Keys => queries,
            Attended::Values => queries + keys,
        };
        let strides = [&all.view.strides[..batch.len()], &[columns as isize, 1]].concat();
        Some(all.with_view(View { shape: node.shape[..].into(), strides: strides.into(), offset }))
    }
}

/// Each attention, by its last node, and their gradients. The nodes inside them lose their uses.
pub(super) fn find_all(
    graph: &ValidGraph,
    uses: &mut [usize],
) -> (HashMap<NodeId, Attention>, Gradients) {
    let (mut attentions, mut gradients) = (HashMap::new(), Gradients::default());
    // The gradients that were met so far, by the arguments of their attention.
    let mut families = HashMap::<_, Vec<NodeId>>::new();
    for (id, node) in graph.nodes().rev() {
        let is_used = uses[id.index()] > 0;
        let attention = match node.primitive {
            Primitive::Composite(Composite::Attention(reach)) => {
                let family = families.remove(&(&node.operands[1..], reach)).unwrap_or_default();
                // The gradients may be all that is wanted of it.
                let all = Vec::from_iter(family.iter().copied().chain(is_used.then_some(id)));
                let found = composite(graph, id, reach);
                found.filter(|_| graph.bypass_decompositions(&all, uses)).inspect(|attention| {
                    gradients.scales.extend(family.iter().map(|&it| (it, attention.scale)));
                })
            }
            _ if !is_used => None,
            Primitive::Composite(Composite::AttentionGradient(reach, _)) => {
                let arguments = &node.operands[1..node.operands.len() - 1];
                families.entry((arguments, reach)).or_default().push(id);
                None
            }
            _ => spelt_out(graph, uses, id),
        };
        attentions.extend(attention.map(|attention| (id, attention)));
    }
    (attentions, gradients)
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

fn composite(graph: &ValidGraph, id: NodeId, reach: Reach) -> Option<Attention> {
    let [decomposition, query, key, value, scale, ref rest @ ..] = graph[id].operands[..] else {
        unreachable!("attention has four arguments or five");
    };
    // The kernel only gains on other types where it can skip the empty part of a cache.
    let gains = graph[id].dtype == DType::F32 || reach == Reach::Filled;
    let scale = last_product(graph, decomposition).filter(|_| gains).and(scalar(graph, scale))?;
    let operands = [&[query, key, value], rest].concat();
    Some(Attention { operands, is_key_transposed: false, reach, scale })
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
