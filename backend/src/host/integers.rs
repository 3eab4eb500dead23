//! Gives products of 8-bit integers to the kernel that multiplies bytes.

use crate::{
    geometry::{DEPTH, Span, View},
    ops::{Kernel, Translator, Value, whole},
};
use std::collections::HashSet;
use tilewright_ir::{
    DType,
    primitive::{Composite, Primitive},
    valid::{Node, NodeId, ValidGraph},
};

/// Those by one matrix, whose zero points are as the kernel takes them. Their parts lose their uses.
pub(super) fn find_all(graph: &ValidGraph, uses: &mut [usize]) -> HashSet<NodeId> {
    let is_found = |(id, node): &(NodeId, &Node)| {
        let (Primitive::Composite(Composite::IntegerMatMul), &[_, a, b, a_zero, b_zero]) =
            (&node.primitive, &node.operands[..])
        else {
            return false;
        };
        let [a, b, a_zero, b_zero] = [a, b, a_zero, b_zero].map(|id| &graph[id]);
        let (Some((_, rows)), &[_, n]) = (a.shape.split_last(), &b.shape[..]) else { return false };
        let is_one = |zero: &Node| zero.shape.iter().all(|&len| len == 1);
        uses[id.index()] > 0
            && [a, b].iter().all(|x| matches!(x.dtype, DType::I8 | DType::U8) && !x.is_empty())
            && node.shape == [rows, &[n]].concat()
            && (is_one(a_zero) || a_zero.shape == [rows, &[1]].concat())
            && (is_one(b_zero) || b_zero.shape == [n])
            && graph.bypass_decomposition(*id, uses)
    };
    graph.nodes().rev().filter(is_found).map(|(id, _)| id).collect()
}

pub(super) fn translate(translator: &mut Translator, node: &Node) -> Value {
    let [a, b, a_zero, b_zero] = [1, 2, 3, 4].map(|at| translator.value(node.operands[at]));
    let (k, n) = (b.shape()[0], b.shape()[1]);
    let m = a.view.len() / k;
    let operands = [
        translator.fuser.reshape(&a, &[m, k]).following_except(1, Span::Follow(DEPTH)),
        b.following_except(0, Span::Follow(DEPTH)),
        whole(&a_zero),
        whole(&b_zero),
    ];
    let product = translator.fuser.op(Kernel::IntegerMatMul, operands, DType::I32, &[m, n]);
    product.with_view(View::dense(&node.shape))
}
