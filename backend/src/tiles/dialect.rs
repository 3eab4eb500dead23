//! The tiles' forms of operators, which spare their memory and their exchange.

use super::long_rows;
use crate::{
    geometry::View,
    ops::{Activations, Dialect, Translator, Value, widened},
};
use tilewright_ir::{
    ValidGraph,
    primitive::{Primitive, Window},
    valid::{Node, NodeId},
};

pub(super) struct TileDialect {
    /// For each node, whether only binary functions read it.
    feeds_arithmetic: Vec<bool>,
    /// Longer rows are not kept whole on a tile.
    longest_row_bytes: usize,
}

impl TileDialect {
    pub fn new(
        graph: &ValidGraph,
        uses: &[usize],
        activations: &Activations,
        longest_row_bytes: usize,
    ) -> Self {
        let mut other_uses = uses.to_vec();
        for (id, node) in
            graph.nodes().filter(|(id, node)| uses[id.index()] > 0 && !node.is_empty())
        {
            if matches!(node.primitive, Primitive::Binary(_)) && !activations.contains_key(&id) {
                node.operands.iter().for_each(|operand| other_uses[operand.index()] -= 1);
            }
        }
        Self {
            feeds_arithmetic: other_uses.iter().map(|&uses| uses == 0).collect(),
            longest_row_bytes,
        }
    }
}

impl Dialect for TileDialect {
    fn node(&self, translator: &mut Translator, id: NodeId, node: &Node) -> Value {
        let (graph, mut values) = (translator.graph, translator.operands(node));
        let (x, fuser) = (|| &graph[node.operands[0]], &mut translator.fuser);
        let is_long = |axis: usize| x().shape[axis] * x().dtype.size() > self.longest_row_bytes;
        match node.primitive {
            // A tile's arithmetic widens what it reads, so that a bias, say, needs no copy in `f32`.
            Primitive::Cast(to)
                if to == widened(x().dtype) && self.feeds_arithmetic[id.index()] =>
            {
                values.remove(0)
            }
            Primitive::Softmax(axis) if is_long(axis) => {
                long_rows::softmax(fuser, &values[0], axis)
            }
            Primitive::ArgReduce(extreme, axis) if is_long(axis) => {
                long_rows::arg_reduce(fuser, &values[0], extreme, axis)
            }
            Primitive::LayerNorm(epsilon) if is_long(node.shape.len() - 1) => {
                long_rows::layer_norm(fuser, [0, 1, 2].map(|at| &values[at]), epsilon)
            }
            Primitive::Conv(ref windows, groups) => {
                let mut windows = windows.clone();
                skip_unread(&mut values[0].view, &mut windows);
                let primitive = Primitive::Conv(windows, groups);
                translator.primitive(&Node { primitive, ..node.clone() }, &values)
            }
            _ => translator.primitive(node, &values),
        }
    }
}

/// Turns the stride of a window of one position into the view's, so that no tile receives the
/// elements in between.
fn skip_unread(view: &mut View, windows: &mut [Window]) {
    let axes = view.shape.iter_mut().zip(&mut view.strides).rev();
    for ((len, stride), window) in axes.zip(windows.iter_mut().rev()) {
        if (window.size, window.before, window.after) == (1, 0, 0) && window.stride < *len {
            (*len, *stride) = (len.div_ceil(window.stride), *stride * window.stride as isize);
            window.stride = 1;
        }
    }
}
