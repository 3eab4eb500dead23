//! The values of the forward pass, as the backward pass reads them.

use super::step::dim;
use crate::{
    DiagnosticKind, ValidationError, Value,
    extend::{Extension, dims},
    host_tensor::byte_size,
    primitive::Primitive,
    region::RegionId,
    valid::{Node, NodeId, ValidGraph},
};
use std::{cell::RefCell, collections::HashMap};

/// For a node in a region, the node that has its values of all turns, one to a row.
pub(super) type Histories = HashMap<NodeId, NodeId>;

/// Adds a history for each node that has uses in a region whose turns are bounded. Those that no
/// gradient reads are never computed.
pub(super) fn add_histories(
    graph: &mut ValidGraph,
    uses: &[usize],
) -> Result<Histories, ValidationError> {
    let mut members = vec![Vec::new(); graph.regions.len()];
    for (id, node) in graph.nodes().filter(|(id, _)| uses[id.index()] > 0) {
        node.region.iter().for_each(|region| members[region.index()].push(id));
    }
    let mut histories = Histories::new();
    // The histories of an inner region are members of the one around it.
    while let Some(nodes) = members.pop() {
        let region = RegionId(members.len() as u32);
        let (parent, Some(turns)) = (graph[region].parent, graph[region].turns.most()) else {
            continue;
        };
        for id in nodes {
            let Node { dtype, origin, ref shape, .. } = graph[id];
            let shape = vec![turns, shape.iter().product()];
            if byte_size(dtype, &shape).is_none() {
                let cause = "its values of all turns are too large to keep for the gradient";
                return Err(graph.mistake(id, DiagnosticKind::TooLarge, cause.into()));
            }
            let (primitive, history) =
                (Primitive::Stacked(region), NodeId(graph.nodes.len() as u32));
            let operands = vec![id];
            graph.nodes.push(Node {
                primitive,
                operands,
                dtype,
                shape,
                origin,
                region: parent,
                name: None,
            });
            histories.insert(id, history);
            parent.iter().for_each(|parent| members[parent.index()].push(history));
        }
    }
    Ok(histories)
}

pub(super) struct Forward<'a, 'g> {
    pub extension: &'a Extension<'g>,
    histories: &'a Histories,
    /// For each backward region that is being built, what it has read of its forward turn.
    turns: RefCell<Vec<HashMap<NodeId, Value<'g>>>>,
}

impl<'a, 'g> Forward<'a, 'g> {
    pub fn new(extension: &'a Extension<'g>, histories: &'a Histories) -> Self {
        Self { extension, histories, turns: RefCell::default() }
    }

    /// Until [`leave`](Self::leave), the nodes of a region have their values of this turn.
    pub fn enter(&self, region: RegionId, turn: Value<'g>) {
        self.turns.borrow_mut().push([(self.extension.graph[region].turn, turn)].into());
    }

    pub fn leave(&self) {
        self.turns.borrow_mut().pop();
    }

    pub fn value(&self, id: NodeId) -> Value<'g> {
        let graph = self.extension.graph;
        let Some(region) = graph[id].region else { return self.extension.value(id) };
        if let Some(&known) = self.turns.borrow().iter().find_map(|known| known.get(&id)) {
            return known;
        }
        let value = self.row(self.value(self.histories[&id]), region, id);
        self.turns.borrow_mut().last_mut().expect("its region was entered").insert(id, value);
        value
    }

    /// This turn's part of a stack, in the shape of a node.
    pub fn row(&self, stack: Value<'g>, region: RegionId, like: NodeId) -> Value<'g> {
        let graph = self.extension.graph;
        let row = stack.read_slice(self.value(graph[region].turn), dim(1), 0);
        row.reshape(&dims(&graph[like].shape))
    }
}
