//! Making state of an input, which an output feeds from run to run.
//!
//! Every shape stays as it was, so the graph computes what it would from the last run's output. A
//! tensor that grows lies at the start of a larger state, and the graph serves one length of it.

use crate::{
    DType, HostTensor, Init, Role,
    primitive::{Primitive, Stride},
    valid::{Node, NodeId, Parameter, Port, Update, ValidGraph},
};
use std::collections::{HashMap, HashSet};

/// An input that becomes state of the same name.
#[derive(Clone, Debug)]
pub struct Kept {
    /// The input's name.
    pub input: String,
    /// That of the output which feeds it.
    pub output: String,
    /// The axis whose length changes from run to run, if any does.
    pub axis: Option<usize>,
    /// The state's shape. That of the input and the output differs only by being shorter on `axis`.
    pub room: Vec<usize>,
}

/// The graph without the kept inputs and outputs, and with state in their place.
///
/// # Panics
/// If the graph lacks one of those names.
pub fn keep(graph: ValidGraph, all: &[Kept]) -> ValidGraph {
    let by_name = |ports: &[Port]| -> HashMap<String, NodeId> {
        ports.iter().map(|port| (port.name.clone(), port.node)).collect()
    };
    let (inputs, outputs) = (by_name(&graph.inputs), by_name(&graph.outputs));
    let ends = |kept: &Kept| [inputs[&kept.input], outputs[&kept.output]];
    let by_input: HashMap<NodeId, &Kept> = all.iter().map(|it| (ends(it)[0], it)).collect();
    let appends = all.iter().filter_map(|kept| {
        let [input, output] = ends(kept);
        Some((output, (input, appended(&graph, input, output, kept.axis?)?)))
    });
    let appends: HashMap<NodeId, (NodeId, Vec<NodeId>)> = appends.collect();

    let mut new = Rewritten::default();
    for (id, node) in graph.nodes() {
        let place = if let Some(kept) = by_input.get(&id) {
            let shape = kept.room.clone();
            let state = new.push(Node { primitive: Primitive::Parameter, shape, ..node.clone() });
            new.states.insert(id, Update { parameter: state, value: state });
            new.start_of(state, node)
        } else if let Some((input, parts)) = appends.get(&id) {
            let axis = by_input[input].axis.expect("only what grows is appended to");
            let mut end = graph[*input].shape[axis];
            for &part in parts {
                new.write(*input, axis, end, part, node);
                end += graph[part].shape[axis];
            }
            new.start_of(new.states[input].value, node)
        } else {
            let operands = node.operands.iter().map(|&it| new.place(it)).collect();
            new.push(Node { operands, ..node.clone() })
        };
        new.places.push(place);
    }
    for kept in all {
        let [input, output] = ends(kept);
        let is_appended = appends.get(&output).is_some_and(|it| it.0 == input);
        match kept.axis {
            _ if is_appended || input == output => {}
            Some(axis) => new.write(input, axis, 0, output, &graph[output]),
            None => new.set(input, new.place(output)),
        }
    }

    let place = |id: NodeId| new.places[id.index()];
    let remaining = |ports: &[Port], kept: HashSet<&String>| -> Vec<Port> {
        let ports = ports.iter().filter(|port| !kept.contains(&port.name));
        ports.map(|port| Port { node: place(port.node), ..port.clone() }).collect()
    };
    let parameters =
        graph.parameters.into_iter().map(|it| Parameter { node: place(it.node), ..it });
    let states = all.iter().map(|kept| Parameter {
        name: kept.input.clone(),
        node: new.states[&ends(kept)[0]].parameter,
        role: Role::State,
        init: Init::Auto,
        default: None,
    });
    let updates = (graph.updates.iter())
        .map(|it| Update { parameter: place(it.parameter), value: place(it.value) })
        .chain(all.iter().map(|kept| new.states[&ends(kept)[0]]));
    let graph = ValidGraph {
        inputs: remaining(&graph.inputs, all.iter().map(|it| &it.input).collect()),
        outputs: remaining(&graph.outputs, all.iter().map(|it| &it.output).collect()),
        parameters: parameters.chain(states).collect(),
        updates: updates.filter(|it| it.parameter != it.value).collect(),
        regions: graph.regions.iter().map(|region| region.map(place, |count| count)).collect(),
        assertions: graph.assertions.iter().copied().map(place).collect(),
        names: graph.names.into_iter().map(|(name, id)| (name, place(id))).collect(),
        nodes: new.nodes,
        batching: Default::default(),
        ..graph
    };
    graph.verify();
    graph
}

/// What follows the input in the output, if that is nothing but the two joined.
fn appended(graph: &ValidGraph, input: NodeId, output: NodeId, axis: usize) -> Option<Vec<NodeId>> {
    let (mut first, mut backwards) = (output, Vec::new());
    // An exporter may join the input to an empty tensor first.
    while graph[first].primitive == Primitive::Concat(axis) {
        let operands = graph[first].operands.iter().copied();
        let mut parts = operands.filter(|&it| it == input || !graph[it].is_empty());
        first = parts.next()?;
        backwards.extend(parts.rev());
    }
    backwards.reverse();
    (first == input && output != input).then_some(backwards)
}

#[derive(Default)]
struct Rewritten {
    nodes: Vec<Node>,
    /// For each old node so far, the new one.
    places: Vec<NodeId>,
    /// By the old input: its state, and what that has become.
    states: HashMap<NodeId, Update>,
}

impl Rewritten {
    fn place(&self, old: NodeId) -> NodeId {
        self.places[old.index()]
    }

    fn push(&mut self, node: Node) -> NodeId {
        self.nodes.push(node);
        NodeId(self.nodes.len() as u32 - 1)
    }

    /// As much of the state as the shape of an old node covers.
    fn start_of(&mut self, state: NodeId, like: &Node) -> NodeId {
        if self.nodes[state.index()].shape == like.shape {
            return state;
        }
        let primitive = Primitive::Slice(vec![Stride { first: 0, step: 1 }; like.shape.len()]);
        self.push(Node { primitive, operands: vec![state], ..like.clone() })
    }

    fn set(&mut self, input: NodeId, value: NodeId) {
        self.states.entry(input).and_modify(|state| state.value = value);
    }

    /// Writes an old node into the state of an input, as a part of the operator `like`.
    fn write(&mut self, input: NodeId, axis: usize, position: usize, part: NodeId, like: &Node) {
        let position = self.push(Node {
            primitive: Primitive::Constant(HostTensor::from(position as i64)),
            operands: Vec::new(),
            dtype: DType::I64,
            shape: Vec::new(),
            name: None,
            ..*like
        });
        let state = self.states[&input].value;
        let written = self.push(Node {
            primitive: Primitive::WriteSlice(axis),
            operands: vec![state, position, self.place(part)],
            shape: self.nodes[state.index()].shape.clone(),
            name: like.name.clone(),
            ..*like
        });
        self.set(input, written);
    }
}
