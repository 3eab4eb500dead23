//! Gives products with weights that came quantised to the kernel that reads their codes.

use crate::{
    geometry::{DEPTH, Span, View},
    ops::{Kernel, Translator, Value, whole},
};
use std::collections::HashMap;
use tilewright_ir::{
    DType,
    primitive::{Composite, Primitive, Quantized},
    valid::{Node, NodeId, ValidGraph},
};

/// Those whose blocks the kernel takes. Their parts lose their uses.
pub(super) fn find_all(graph: &ValidGraph, uses: &mut [usize]) -> HashMap<NodeId, Quantized> {
    let find = |(id, node): (NodeId, &Node)| {
        let Primitive::Composite(Composite::QuantizedMatMul(form)) = node.primitive else {
            return None;
        };
        let block = graph[node.operands[2]].shape[2] * usize::from(8 / form.bits);
        let is_found = uses[id.index()] > 0
            && node.dtype == DType::F32
            && !node.is_empty()
            && block >= 16
            && block.is_power_of_two()
            && graph.bypass_decomposition(id, uses);
        is_found.then_some((id, form))
    };
    graph.nodes().rev().filter_map(find).collect()
}

pub(super) fn translate(translator: &mut Translator, form: Quantized, node: &Node) -> Value {
    let x = translator.value(node.operands[1]);
    let (k, n) = (x.shape()[x.shape().len() - 1], node.shape[node.shape.len() - 1]);
    let m = x.view.len() / k;
    let mut operands =
        vec![translator.fuser.reshape(&x, &[m, k]).following_except(1, Span::Follow(DEPTH))];
    operands.extend(node.operands[2..].iter().map(|&id| whole(&translator.value(id))));
    let product = translator.fuser.op(Kernel::QuantizedMatMul(form), operands, DType::F32, &[m, n]);
    product.with_view(View::dense(&node.shape))
}
