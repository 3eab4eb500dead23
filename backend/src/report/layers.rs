//! The operators by the part of the model that they belong to, with repeated parts as one.

use super::{MemoryKind, Report};
use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, HashSet},
};
use tilewright_ir::{OriginId, Place, Role, ValidGraph, valid::NodeId};

/// A path with more parts counts towards its first so many.
const MAX_DEPTH: usize = 12;

/// A part of the model with all that is inside it, or all parts that differ only in their numbers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LayerReport {
    name: String,
    depth: usize,
    count: usize,
    cycles: u64,
    flops: f64,
    resident_bytes: usize,
    peak_bytes: usize,
}

impl LayerReport {
    /// Its [path](tilewright_ir::Origin::layer), with `*` for the numbers that differ.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many layers it is inside.
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// How many layers it stands for. The other figures are their sums.
    pub fn count(&self) -> usize {
        self.count
    }

    /// What its operators add to the run.
    pub fn cycles(&self) -> u64 {
        self.cycles
    }

    /// As [`Report::flops`].
    pub fn flops(&self) -> u64 {
        self.flops.round() as u64
    }

    /// The size of the parameters, constants and state that it is the first to read, on all chips.
    pub fn resident_bytes(&self) -> usize {
        self.resident_bytes
    }

    /// The size of its activations and buffers that are live when the fullest chip is at its peak.
    pub fn peak_bytes(&self) -> usize {
        self.peak_bytes
    }

    pub(super) fn last_part(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }
}

/// An operator as a part of its model.
#[derive(Default)]
pub(super) struct Part {
    /// The types and shapes of what it takes from others.
    pub operands: Vec<String>,
    pub result: String,
    pub layer: Option<String>,
    /// The operator, if it is a layer of its own.
    alone: Option<OriginId>,
}

impl Part {
    /// An imported node whose name is no path goes by that of its weights. In a model without any
    /// paths, the nodes of one kind and the same shapes count as repeated layers.
    pub fn all(graph: &ValidGraph) -> HashMap<OriginId, Self> {
        let weights = graph.parameters().iter().filter(|it| it.role != Role::State);
        let weights: HashMap<NodeId, &str> =
            weights.filter_map(|it| Some((it.node, it.name.rsplit_once('.')?.0))).collect();
        let shape = |id: NodeId| format!("{}{:?}", graph[id].dtype, graph[id].shape);
        let is_imported = |origin: OriginId| matches!(graph[origin].place(), Place::Node(_));
        let (mut all, mut seen) = (HashMap::<_, Self>::new(), HashSet::new());
        for (id, node) in graph.nodes() {
            let layer = || graph[node.origin].layer().map(Into::into);
            let part = all
                .entry(node.origin)
                .or_insert_with(|| Self { layer: layer(), ..Self::default() });
            for &operand in node
                .operands
                .iter()
                .filter(|&&it| graph[it].origin != node.origin && seen.insert((node.origin, it)))
            {
                part.operands.push(shape(operand));
                if part.layer.is_none() && is_imported(node.origin) {
                    part.layer = weights.get(&operand).map(|&it| it.into());
                }
            }
            part.result = shape(id);
        }
        if all.values().all(|part| part.layer.is_none()) {
            for (&origin, part) in
                all.iter_mut().filter(|it| is_imported(*it.0) && !it.1.operands.is_empty())
            {
                let shapes = part.operands[..part.operands.len().min(2)].join(", ");
                (part.layer, part.alone) =
                    (Some(format!("{} of {shapes}", graph[origin].operator())), Some(origin));
            }
        }
        all
    }
}

#[derive(Default)]
struct Tree<'a> {
    total: LayerReport,
    /// The layers that it stands for, and the last parts of their paths.
    paths: HashSet<(&'a str, Option<OriginId>)>,
    names: HashSet<&'a str>,
    /// By their names without numbers.
    children: BTreeMap<String, Tree<'a>>,
}

impl<'a> Tree<'a> {
    fn add(&mut self, part: Option<&'a Part>, change: impl Fn(&mut LayerReport)) {
        let Some(Part { layer: Some(path), alone, .. }) = part else { return };
        let (mut tree, mut end) = (self, 0);
        for name in path.split('/').take(MAX_DEPTH) {
            tree = tree.children.entry(without_numbers(name)).or_default();
            tree.paths.insert((&path[..end + name.len()], *alone));
            tree.names.insert(name);
            end += name.len() + 1;
            change(&mut tree.total);
        }
    }

    fn list(self, outer: &str, depth: usize, all: &mut Vec<LayerReport>) {
        let mut children = Vec::from_iter(self.children);
        // A method that only calls a function would be listed twice.
        let is_all = |it: &Tree| {
            it.children.is_empty() && (&it.total, it.paths.len()) == (&self.total, self.paths.len())
        };
        children.retain(|(_, it)| !is_all(it));
        children.sort_by_key(|(_, it)| Reverse((it.total.cycles, it.total.flops())));
        for (folded, child) in children {
            let only = child.names.iter().next().filter(|_| child.names.len() == 1);
            let name = format!("{outer}{}", only.copied().unwrap_or(&folded));
            all.push(LayerReport {
                name: name.clone(),
                depth,
                count: child.paths.len(),
                ..child.total
            });
            child.list(&(name + "/"), depth + 1, all);
        }
    }
}

fn without_numbers(name: &str) -> String {
    let parts = name.split('.').map(|part| if part.parse::<u64>().is_ok() { "*" } else { part });
    Vec::from_iter(parts).join(".")
}

impl Report {
    /// Each layer before those inside it, and the costlier of two neighbours first. Operators that
    /// belong to no [layer](tilewright_ir::Origin::layer) are in none.
    pub fn layers(&self) -> Vec<LayerReport> {
        let (graph, parts, mut first_readers) =
            (&self.graph, Part::all(&self.graph), HashMap::new());
        for (_, node) in graph.nodes() {
            node.operands
                .iter()
                .for_each(|&operand| _ = first_readers.entry(operand).or_insert(node.origin));
        }
        let (layer, mut tree) = (|origin: OriginId| parts.get(&origin), Tree::default());
        for operator in &self.operators {
            tree.add(layer(operator.id), |it| {
                it.cycles = it.cycles.saturating_add(operator.cycles().total());
                it.flops += operator.flops;
            });
        }
        for &(node, bytes) in &self.residents {
            let path = first_readers.get(&node).and_then(|&origin| layer(origin));
            tree.add(path, |it| it.resident_bytes = it.resident_bytes.saturating_add(bytes));
        }
        for &(node, kind, bytes) in &self.memory.peak.live {
            if matches!(kind, MemoryKind::Activation | MemoryKind::Buffer) {
                tree.add(layer(graph[node].origin), |it| {
                    it.peak_bytes = it.peak_bytes.saturating_add(bytes)
                });
            }
        }
        let mut all = Vec::new();
        tree.list("", 0, &mut all);
        all
    }
}
