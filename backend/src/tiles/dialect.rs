//! The tiles' forms of operators, which spare their memory and their exchange.

use super::{Planner, attention, forms, place::Thrift};
use crate::{
    geometry::View,
    ops::{Activations, Dialect, Translator, Value, widened},
};
use std::collections::HashMap;
use tilewright_ir::{
    ValidGraph,
    primitive::{Primitive, Reach, Stride, Window},
    valid::{Node, NodeId},
};

pub(super) struct TileDialect<'a> {
    planner: &'a Planner<'a>,
    thrift: Thrift,
    /// For each node, whether only binary functions read it.
    feeds_arithmetic: Vec<bool>,
    /// For each sort of which only the first positions are read, how many.
    wanted: HashMap<NodeId, usize>,
    attentions: HashMap<NodeId, (Reach, f64)>,
}

impl<'a> TileDialect<'a> {
    pub fn new(
        graph: &ValidGraph,
        uses: &mut [usize],
        activations: &Activations,
        planner: &'a Planner,
        thrift: Thrift,
    ) -> Self {
        let attentions = attention::find_all(graph, uses);
        let (mut other_uses, mut prefixes) = (uses.to_vec(), HashMap::<_, Vec<usize>>::new());
        for (id, node) in
            graph.nodes().filter(|(id, node)| uses[id.index()] > 0 && !node.is_empty())
        {
            if matches!(node.primitive, Primitive::Binary(_)) && !activations.contains_key(&id) {
                node.operands.iter().for_each(|operand| other_uses[operand.index()] -= 1);
            } else if let Primitive::Slice(strides) = &node.primitive
                && let Primitive::ArgSort(_, axis) = graph[node.operands[0]].primitive
                && matches!(strides[axis], Stride { first: 0, step: 1 })
            {
                prefixes.entry(node.operands[0]).or_default().push(node.shape[axis]);
            }
        }
        prefixes.retain(|id, lengths| lengths.len() == uses[id.index()]);
        let longest = |(id, lengths): (_, Vec<usize>)| Some((id, lengths.into_iter().max()?));
        Self {
            planner,
            thrift,
            feeds_arithmetic: other_uses.iter().map(|&uses| uses == 0).collect(),
            wanted: prefixes.into_iter().filter_map(longest).collect(),
            attentions,
        }
    }
}

impl Dialect for TileDialect<'_> {
    fn node(&self, translator: &mut Translator, id: NodeId, node: &Node) -> Value {
        if let Some(&(reach, scale)) = self.attentions.get(&id) {
            return attention::blocked(translator, node, reach, scale);
        }
        let (graph, mut values) = (translator.graph, translator.operands(node));
        let x = || &graph[node.operands[0]];
        match node.primitive {
            // A tile's arithmetic widens what it reads, so that a bias, say, needs no copy in `f32`.
            Primitive::Cast(to)
                if to == widened(x().dtype) && self.feeds_arithmetic[id.index()] =>
            {
                values.remove(0)
            }
            Primitive::Conv(ref windows, groups) => {
                let mut windows = windows.clone();
                skip_unread(&mut values[0].view, &mut windows);
                let primitive = Primitive::Conv(windows, groups);
                translator.primitive(&Node { primitive, ..node.clone() }, &values)
            }
            _ => forms::quickest(
                self.planner,
                self.thrift,
                translator,
                node,
                &values,
                self.wanted.get(&id).copied(),
            ),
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
