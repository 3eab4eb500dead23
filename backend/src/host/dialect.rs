//! The host's forms of operators: attention and products of bytes are one kernel each, and images
//! have their channels last.

use super::{
    attention::{self, Attention},
    integers, quantized,
};
use crate::{
    geometry::View,
    ops::{Dialect, Function, Kernel, StorageOrder, Translator, Value, windowed},
};
use std::collections::{HashMap, HashSet};
use tilewright_ir::{
    DType, ValidGraph,
    primitive::{Primitive, Quantized},
    valid::{Node, NodeId},
};

/// Fewer channels would leave most of a vector empty, if they were pooled side by side.
const MIN_POOLED_CHANNELS: usize = 4;

pub(super) struct HostDialect {
    attentions: HashMap<NodeId, Attention>,
    attention_gradients: attention::Gradients,
    integer_products: HashSet<NodeId>,
    quantized_products: HashMap<NodeId, Quantized>,
    /// They keep the order of their parameters, to be written over them.
    next_values: HashSet<NodeId>,
}

impl HostDialect {
    pub fn new(graph: &ValidGraph, uses: &mut [usize]) -> Self {
        let integer_products = integers::find_all(graph, uses);
        let quantized_products = quantized::find_all(graph, uses);
        let (attentions, attention_gradients) = attention::find_all(graph, uses);
        let next_values = graph.updates().iter().map(|update| update.value).collect();
        Self { attentions, attention_gradients, integer_products, quantized_products, next_values }
    }
}

impl Dialect for HostDialect {
    fn node(&self, translator: &mut Translator, id: NodeId, node: &Node) -> Value {
        if let Some(attention) = self.attentions.get(&id) {
            return attention.translate(translator, node);
        }
        if let Some(gradient) = self.attention_gradients.translate(translator, id, node) {
            return gradient;
        }
        if self.integer_products.contains(&id) {
            return integers::translate(translator, node);
        }
        if let Some(&form) = self.quantized_products.get(&id) {
            return quantized::translate(translator, form, node);
        }
        let mut values = translator.operands(node);
        if let Some(order) = StorageOrder::to_keep(&translator.fuser, node, &values)
            && !self.next_values.contains(&id)
        {
            let values: Vec<_> = values.iter().map(|value| order.stored(value)).collect();
            return order.as_in_graph(&plain(translator, &order.node(node), &values));
        }
        // Products give the type of their left operand, which they would widen anyway.
        let is_product = matches!(node.primitive, Primitive::MatMul | Primitive::Conv { .. });
        if is_product && translator.fuser.dtype(&values[0]) != node.dtype {
            values[0] = translator.map_as_stored(Function::Cast, &values[0], node.dtype);
        }

        let images = || StorageOrder::channels_last(node.shape.len());
        let pools_channels_last = || {
            node.dtype == DType::F32
                && node.shape[1] >= MIN_POOLED_CHANNELS
                && images().is_that_of(&values[0])
        };
        let stored = match &node.primitive {
            Primitive::Conv(windows, groups) => {
                let (kernel, operands, shape) =
                    translator.conv(&values[0], &values[1], windows, *groups, &node.shape);
                let order = StorageOrder::grouped_channels_last(shape.len());
                let operands = operands.map(|operand| order.for_stored_result(operand));
                translator.fuser.op(kernel, operands, node.dtype, &order.arrange(&shape))
            }
            Primitive::Pool(op, windows) if pools_channels_last() => {
                let operand =
                    images().for_stored_result(windowed(values[0].clone().following(), windows));
                translator.fuser.op(
                    Kernel::Pool(*op),
                    [operand],
                    node.dtype,
                    &images().arrange(&node.shape),
                )
            }
            _ => return plain(translator, node, &values),
        };
        images().as_in_graph(&stored.with_view(View::dense(&images().arrange(&node.shape))))
    }
}

fn plain(translator: &mut Translator, node: &Node, values: &[Value]) -> Value {
    let value = translator.primitive(node, values);
    // A stage would make the total of one tensor wait for those that it is added to.
    let is_total = matches!(node.primitive, Primitive::Reduce(..)) && value.view.len() == 1;
    if is_total { value.shared() } else { value }
}
