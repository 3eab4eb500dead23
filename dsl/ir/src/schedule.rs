//! Which nodes of a graph have to run, and in what order.

use crate::{
    primitive::Primitive,
    region::{Carried, RegionId},
    valid::{NodeId, ValidGraph},
};
use std::collections::HashMap;

/// The nodes that are needed, region by region.
#[derive(Debug, Default)]
pub struct Schedule {
    /// What lies in no region.
    pub top: Vec<Item>,
    bodies: Vec<Body>,
}

/// Something to run.
#[derive(Clone, Copy, Debug)]
pub enum Item {
    /// A node that needs only its operands.
    Node(NodeId),
    /// All turns of a region, which give its results.
    Region(RegionId),
}

/// What is needed of one region.
#[derive(Clone, Debug, Default)]
pub struct Body {
    /// What its turns hand on.
    pub carried: Vec<Carried>,
    /// One turn.
    pub items: Vec<Item>,
    /// Its [`Primitive::Last`] nodes.
    pub last: Vec<NodeId>,
    /// Its [`Primitive::Stacked`] nodes.
    pub stacked: Vec<NodeId>,
}

impl ValidGraph {
    /// What a batch has to compute: the outputs, the updates and the assertions.
    pub fn roots(&self) -> impl Iterator<Item = NodeId> {
        let outputs = self.outputs.iter().map(|port| port.node);
        let updates = self.updates.iter().map(|update| update.value);
        outputs.chain(updates).chain(self.assertions.iter().copied())
    }

    /// How often each node is read on the way to `roots`. A node without elements reads nothing.
    pub fn count_uses(&self, roots: impl IntoIterator<Item = NodeId>) -> Vec<usize> {
        let next = self.next_values();
        let (mut uses, mut pending) = (vec![0; self.nodes.len()], Vec::from_iter(roots));
        let mut is_entered = vec![false; self.regions.len()];
        while let Some(id) = pending.pop() {
            uses[id.index()] += 1;
            if uses[id.index()] > 1 || self[id].is_empty() {
                continue;
            }
            pending.extend(self[id].reads().iter().chain(next.get(&id)));
            if let Some(region) = self.region_left_by(id)
                && !std::mem::replace(&mut is_entered[region.index()], true)
            {
                pending.extend(self[region].turns.condition().map(|(condition, _)| condition));
            }
        }
        uses
    }

    /// Changes `uses` to those of a run in which a kernel computes a [`Primitive::Composite`] from
    /// its arguments. It refuses if something else, such as a gradient, reads a part of it.
    pub fn bypass_decomposition(&self, id: NodeId, uses: &mut [usize]) -> bool {
        self.bypass_decompositions(&[id], uses)
    }

    /// The same for all or none of several composites, which may share their parts.
    pub fn bypass_decompositions(&self, ids: &[NodeId], uses: &mut [usize]) -> bool {
        let arguments = Vec::from_iter(ids.iter().flat_map(|&id| &self[id].operands[1..]).copied());
        let mut pending = Vec::from_iter(ids.iter().map(|&id| self[id].operands[0]));
        let mut reads = HashMap::new();
        while let Some(part) = pending.pop() {
            let count = *reads.entry(part).and_modify(|count| *count += 1).or_insert(1);
            if count == 1 && !arguments.contains(&part) && !self[part].is_empty() {
                pending.extend(self[part].reads());
            }
        }
        let is_private = reads
            .iter()
            .all(|(part, &count)| arguments.contains(part) || uses[part.index()] == count);
        if is_private {
            reads.iter().for_each(|(part, count)| uses[part.index()] -= count);
            arguments.iter().for_each(|argument| uses[argument.index()] += 1);
        }
        is_private
    }

    /// For each carried node, what it is in the next turn.
    pub(crate) fn next_values(&self) -> HashMap<NodeId, NodeId> {
        let carried = self.regions.iter().flat_map(|region| &region.carried);
        carried.map(|it| (it.node, it.next)).collect()
    }

    /// The region of which a node is a result.
    pub(crate) fn region_left_by(&self, id: NodeId) -> Option<RegionId> {
        match self[id].primitive {
            Primitive::Last => self[self[id].operands[0]].region,
            Primitive::Stacked(region) => Some(region),
            _ => None,
        }
    }
}

impl Schedule {
    /// Of the nodes that have uses. A region runs where its first result stands.
    pub fn new(graph: &ValidGraph, uses: &[usize]) -> Self {
        let mut schedule =
            Self { top: Vec::new(), bodies: vec![Body::default(); graph.regions.len()] };
        let next = graph.next_values();
        for (id, node) in graph.nodes().filter(|(id, _)| uses[id.index()] > 0) {
            let item = match (node.region, graph.region_left_by(id)) {
                _ if node.is_empty() => Item::Node(id),
                (_, Some(region)) => {
                    let Body { last, stacked, .. } = &mut schedule.bodies[region.index()];
                    let is_first = last.is_empty() && stacked.is_empty();
                    if node.primitive == Primitive::Last { last } else { stacked }.push(id);
                    if !is_first {
                        continue;
                    }
                    Item::Region(region)
                }
                (Some(region), _) if let Some(&next) = next.get(&id) => {
                    schedule.bodies[region.index()].carried.push(Carried { node: id, next });
                    continue;
                }
                _ if node.primitive == Primitive::Turn => continue,
                _ => Item::Node(id),
            };
            match node.region {
                Some(region) => schedule.bodies[region.index()].items.push(item),
                None => schedule.top.push(item),
            }
        }
        schedule
    }
}

impl std::ops::Index<RegionId> for Schedule {
    type Output = Body;

    fn index(&self, id: RegionId) -> &Body {
        &self.bodies[id.index()]
    }
}
