//! Graphs whose shapes depend on data, which run in parts.
//!
//! Validation goes as far as the sizes are known. A part computes just the sizes that the rest waits
//! for, and hands on whatever else of its work the rest reads. The last part does all that is left,
//! and it alone updates parameters. Every part has all of them, so one runner can take each in turn.

pub use crate::validate::Sizes;
use crate::{
    Bindings, DiagnosticKind, Graph, HostTensor, ValidationError,
    primitive::Primitive,
    valid::{Joints, NodeId, Port, UnknownSize, ValidGraph},
    validate::{Unread, Validated, validate_noting, validate_with},
};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// How many parts a run may have. Each is validated from the graph's start.
pub const MAX_PARTS: usize = 256;

/// Each try validates the whole graph.
const MAX_TRIED_AT_ZERO: usize = 32;

/// What the parts of a run have given so far.
#[derive(Debug, Default)]
pub struct Progress {
    sizes: Sizes,
    tensors: HashMap<NodeId, HostTensor>,
    parts: usize,
}

impl Progress {
    /// The sizes that were read. For one graph and its bindings, they decide the next part.
    pub fn sizes(&self) -> &Sizes {
        &self.sizes
    }

    /// How many parts have run.
    pub fn parts(&self) -> usize {
        self.parts
    }

    /// Takes note of a run of a part other than the last.
    pub fn record(&mut self, part: &ValidGraph, inputs: Vec<HostTensor>, outputs: Vec<HostTensor>) {
        let Joints { takes, gives, reads, .. } = &part.joints;
        for &(id @ (_, index), output) in reads {
            self.sizes.insert(id, outputs[output].integer_at(index).expect("it was validated"));
        }
        self.tensors
            .extend(takes.iter().copied().zip(inputs).chain(gives.iter().copied().zip(outputs)));
        self.parts += 1;
    }

    /// The inputs of the next part, if that is not the first.
    pub fn inputs_of(&self, part: &ValidGraph) -> Vec<HostTensor> {
        part.joints.takes.iter().map(|id| self.tensors[id].clone()).collect()
    }
}

/// Why a graph cannot be had in one piece.
#[derive(Debug)]
pub struct NotWhole {
    /// The sizes to give, each name once: those without a bound, and after a mistake also those that
    /// had their most, since the graph may not allow all of that at once.
    pub sizes: Vec<UnknownSize>,
    /// What validation found.
    pub mistakes: Option<ValidationError>,
}

/// The graph in one piece, for reports. A size that has not been read is assumed: it has the value
/// under its name, or else its most, or 0 if that gives more work.
pub fn whole(
    graph: &Graph,
    bindings: &Bindings,
    sizes: &Sizes,
    assumed: &BTreeMap<String, usize>,
) -> Result<ValidGraph, NotWhole> {
    let mut most = whole_at_most(graph, bindings, sizes, assumed)?;
    // A run has read them.
    if !sizes.is_empty() {
        return Ok(most);
    }
    // Work may lie in the rest that a count leaves, or in the branch that a condition does not take.
    let mut seen = HashSet::new();
    let names = most.measurements().iter().map(|it| it.name.clone());
    let open = names.filter(|name| !assumed.contains_key(name) && seen.insert(name.clone()));
    let mut assumed = assumed.clone();
    for name in Vec::from_iter(open.take(MAX_TRIED_AT_ZERO)) {
        assumed.insert(name.clone(), 0);
        match whole_at_most(graph, bindings, sizes, &assumed) {
            Ok(other) if computed_elements(&other) > computed_elements(&most) => most = other,
            _ => drop(assumed.remove(&name)),
        }
    }
    Ok(most)
}

fn whole_at_most(
    graph: &Graph,
    bindings: &Bindings,
    sizes: &Sizes,
    assumed: &BTreeMap<String, usize>,
) -> Result<ValidGraph, NotWhole> {
    let (outcome, mut sizes) =
        validate_noting(graph, bindings, sizes, Unread::Assumed(assumed, None));
    let mistakes = match outcome {
        Ok(Validated { graph, awaited, .. }) if awaited.is_empty() => return Ok(graph),
        outcome => outcome.err(),
    };
    let mut seen = HashSet::new();
    sizes.retain(|it| (it.most.is_none() || mistakes.is_some()) && seen.insert(it.name.clone()));
    Err(NotWhole { sizes, mistakes })
}

/// A measure of work that needs no target.
fn computed_elements(graph: &ValidGraph) -> u128 {
    let computed = graph.nodes().filter(|(_, node)| !node.operands.is_empty());
    computed.map(|(_, node)| node.shape.iter().product::<usize>() as u128).sum()
}

/// As [`whole`], with 1 for each size without a bound. It shows how the weights are read, and is of
/// no use for costs.
pub fn outline(
    graph: &Graph,
    bindings: &Bindings,
    assumed: &BTreeMap<String, usize>,
) -> Result<ValidGraph, ValidationError> {
    Ok(validate_with(graph, bindings, &Sizes::new(), Unread::Assumed(assumed, Some(1)))?.graph)
}

/// What runs next. If no shape depends on data, that is the whole graph.
pub fn next_part(
    graph: &Graph,
    bindings: &Bindings,
    progress: &Progress,
) -> Result<ValidGraph, ValidationError> {
    let Validated { mut graph, sources, awaited, frontier } =
        validate_with(graph, bindings, &progress.sizes, Unread::Waits)?;
    let source = |id: NodeId| sources[id.index()];
    if let Some(&tensor) = awaited.values().next().filter(|_| progress.parts + 1 == MAX_PARTS) {
        let cause = format!("sizes from data cut the graph into over {MAX_PARTS} parts in a row");
        return Err(graph.mistake(tensor, DiagnosticKind::TooLarge, cause));
    }
    let follows = progress.parts > 0;
    if !follows && awaited.is_empty() {
        return Ok(graph);
    }
    graph.make_inputs(|id| progress.tensors.contains_key(&source(id)));

    let mut joints = Joints { follows, ..Joints::default() };
    if !awaited.is_empty() {
        let mut given = graph.handed_on(awaited.values().copied(), frontier);
        given.extend(awaited.values());
        let given = Vec::from_iter(given);
        let position = |tensor| given.binary_search(&tensor).expect("it was added");
        joints.reads = awaited.into_iter().map(|(id, tensor)| (id, position(tensor))).collect();
        graph.outputs = graph.ports(&given);
        joints.gives = given.into_iter().map(source).collect();
        (graph.updates, graph.assertions) = Default::default();
    }
    if follows {
        graph.inputs = graph.ports(&graph.needed_inputs());
    }
    joints.takes = graph.inputs.iter().map(|port| source(port.node)).collect();
    graph.joints = joints;
    graph.verify();
    Ok(graph)
}

impl ValidGraph {
    fn make_inputs(&mut self, is_given: impl Fn(NodeId) -> bool) {
        for (id, node) in (0..).map(NodeId).zip(&mut self.nodes) {
            if is_given(id) && node.primitive != Primitive::Parameter {
                (node.primitive, node.operands) = (Primitive::Input, Vec::new());
            }
        }
    }

    fn ports(&self, nodes: &[NodeId]) -> Vec<Port> {
        let name = |node: NodeId| format!("{}#{}", self.info(node).name, node.index());
        nodes.iter().map(|&node| Port { name: name(node), node }).collect()
    }

    /// The tensors on the way to `sizes` that the roots or the `frontier` need too. What follows from
    /// parameters alone is not among them, so that the next part sees its weights as weights.
    fn handed_on(
        &self,
        sizes: impl Iterator<Item = NodeId>,
        frontier: Vec<NodeId>,
    ) -> BTreeSet<NodeId> {
        let (uses, mut varies) = (self.count_uses(sizes), Vec::new());
        for (id, node) in self.nodes() {
            let is_source = node.primitive == Primitive::Input || self.region_left_by(id).is_some();
            varies.push(is_source || node.operands.iter().any(|it| varies[it.index()]));
        }
        let is_computed = |id: NodeId| {
            let node = &self[id];
            let has_value = node.region.is_none() && !node.is_empty();
            uses[id.index()] > 0
                && varies[id.index()]
                && has_value
                && node.primitive != Primitive::Input
        };
        let mut rest = self.clone();
        rest.make_inputs(is_computed);
        let later = rest.count_uses(self.roots().chain(frontier));
        self.nodes()
            .map(|(id, _)| id)
            .filter(|&id| later[id.index()] > 0 && is_computed(id))
            .collect()
    }

    /// The inputs that the roots need, whether or not a kernel takes a composite whole.
    fn needed_inputs(&self) -> Vec<NodeId> {
        let mut roots = Vec::from_iter(self.roots());
        loop {
            let (uses, known) = (self.count_uses(roots.iter().copied()), roots.len());
            let needed = || self.nodes().filter(|(id, _)| uses[id.index()] > 0);
            let arguments = needed().flat_map(|(_, node)| &node.operands[node.reads().len()..]);
            roots.extend(arguments.filter(|it| uses[it.index()] == 0));
            if roots.len() == known {
                let inputs = needed().filter(|(_, node)| node.primitive == Primitive::Input);
                return inputs.map(|(id, _)| id).collect();
            }
        }
    }
}
