//! Attention whose scores exist only a block at a time.

use super::long_rows::{binary, cast};
use crate::{
    geometry::{DEPTH, Dims, Span, View},
    ops::{Attending, Kernel, Real, TALLIES, Translator, Value, scalar},
};
use std::collections::HashMap;
use tilewright_ir::{
    DType,
    primitive::{BinaryOp, Composite, Primitive, Reach},
    valid::{Node, NodeId, ValidGraph},
};

/// The reach and the scale of each attention whose parts nothing else needs. They lose their uses.
pub(super) fn find_all(graph: &ValidGraph, uses: &mut [usize]) -> HashMap<NodeId, (Reach, f64)> {
    let find = |(id, node): (NodeId, &Node)| {
        let Primitive::Composite(Composite::Attention(reach)) = node.primitive else { return None };
        let has_elements = node.operands.iter().all(|&operand| !graph[operand].is_empty());
        let scale =
            scalar(graph, node.operands[4]).filter(|_| uses[id.index()] > 0 && has_elements)?;
        graph.bypass_decomposition(id, uses).then_some((id, (reach, scale)))
    };
    graph.nodes().rev().filter_map(find).collect()
}

pub(super) fn blocked(translator: &mut Translator, node: &Node, reach: Reach, scale: f64) -> Value {
    let (rank, last) = (node.shape.len(), node.shape.len() - 1);
    let argument = |position: usize| {
        let value = translator.value(node.operands[position]);
        let shape = [&vec![1; rank - value.shape().len()], value.shape()].concat();
        value.with_view(value.view.broadcast(&shape).without_repeats(rank - 2))
    };
    let (query, key, value) = (argument(1), argument(2), argument(3));
    let attending = Attending { scale: Real::new(scale), reach, sums: translator.sums(&query) };
    let mut swapped: Dims = (0..rank).collect();
    swapped.swap(last - 1, last);
    let mut operands = vec![
        query.rows(last),
        key.with_view(key.view.permute(&swapped)).following_except(last, Span::Follow(DEPTH)),
        value.following_except(last - 1, Span::Follow(DEPTH)),
    ];
    operands[1].1[last - 1] = Span::Whole;
    operands[2].1[last] = Span::Whole;
    operands.extend(node.operands.get(5).map(|&extra| {
        if reach == Reach::Filled {
            return translator.value(extra).following();
        }
        let bias = argument(5);
        let span = if bias.shape()[last] == 1 { Span::Whole } else { Span::Follow(DEPTH) };
        bias.following_except(last, span)
    }));

    let (fuser, width, mut shape) = (&mut translator.fuser, node.shape[last], node.shape.clone());
    shape[last] += TALLIES;
    let rows = fuser.op(Kernel::BlockedAttention(attending), operands, DType::F32, &shape).shared();
    let columns = |first: usize, count: usize| {
        let mut view = View { offset: first, ..rows.view.clone() };
        view.shape[last] = count;
        rows.with_view(view)
    };
    // The sum is at least 1 if a query saw any key. Otherwise the softmax is NaN, as this makes it.
    let (sums, one) =
        (fuser.copy(&columns(width + 1, 1), &node.shape), fuser.constant(1_f32.into()));
    let saw_any = binary(fuser, BinaryOp::Min, &sums, &one);
    let mixed = binary(fuser, BinaryOp::Div, &columns(0, width), &saw_any);
    cast(fuser, &mixed, node.dtype)
}
