//! The graph, with its costs, for Graphviz.

use super::{
    OperatorReport, Report,
    text::{grouped, percent, title},
};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use tilewright_ir::{
    OriginId, Printable, ValidGraph,
    primitive::Primitive,
    valid::{Node, NodeId},
};

/// Graphviz refuses very long strings, and nobody could read them.
const MAX_LINE: usize = 200;

impl Report {
    /// The graph in Graphviz's DOT language: a box for each operator of the user's that the
    /// results depend on, the redder the more cycles it takes.
    pub fn to_dot(&self) -> String {
        let graph = &*self.graph;
        let costs: HashMap<OriginId, &OperatorReport> =
            self.operators.iter().map(|operator| (operator.id, operator)).collect();
        let mut lines = vec![
            "digraph model {".to_owned(),
            r#"  node [shape=box, style="rounded,filled", fillcolor=white, fontname=Helvetica, fontsize=10];"#.to_owned(),
        ];

        // The last node of an operator stands for its result.
        let (mut results, mut edges) = (BTreeMap::new(), BTreeSet::new());
        for (id, node) in drawn(graph) {
            let to = Vertex::of(graph, id);
            results.insert(to, node);
            let operands = node.operands.iter().filter(|&&it| !is_constant(&graph[it]));
            let sources = operands.map(|&operand| Vertex::of(graph, operand));
            edges.extend(sources.filter(|&from| from != to).map(|from| (from, to)));
        }
        for (&vertex, node) in &results {
            let attributes = match vertex {
                Vertex::Leaf(_) => leaf(node),
                Vertex::Operator(id) => self.operator_box(node, costs.get(&id).copied()),
            };
            lines.push(format!("  {} [{attributes}];", vertex.id()));
        }
        lines.extend(edges.iter().map(|(from, to)| format!("  {} -> {};", from.id(), to.id())));

        for (index, port) in graph.outputs().iter().enumerate() {
            let node = &graph[port.node];
            let label = label(&[port.name.clone(), type_of(node)]);
            lines.push(format!("  output{index} [{label}, {PORT}];"));
            if !is_constant(node) {
                lines.push(format!("  {} -> output{index};", Vertex::of(graph, port.node).id()));
            }
        }
        let carried =
            graph.regions().flat_map(|(_, region)| &region.carried).map(|it| [it.next, it.node]);
        let updates = graph.updates().iter().map(|update| [update.value, update.parameter]);
        let ends = updates.chain(carried).map(|ends| ends.map(|it| Vertex::of(graph, it)));
        for ends in ends.filter(|ends| ends.iter().all(|it| results.contains_key(it))) {
            let [from, to] = ends.map(Vertex::id);
            lines.push(format!("  {from} -> {to} [style=dashed, constraint=false];"));
        }
        lines.join("\n") + "\n}\n"
    }

    fn operator_box(&self, result: &Node, cost: Option<&OperatorReport>) -> String {
        let origin = &self.graph[result.origin];
        let mut lines = vec![title(origin), origin.place().to_string(), type_of(result)];
        let Some((cost, total)) = cost.zip(self.cycles) else { return label(&lines) };
        let (cycles, most) = (cost.cycles().total(), self.operators[0].cycles().total());
        lines.push(format!("{} cycles, {:.1}%", grouped(cycles), percent(cycles, total)));
        let saturation = 0.7 * cycles as f64 / most.max(1) as f64;
        format!("{}, fillcolor=\"0.03 {saturation:.3} 1\"", label(&lines))
    }
}

const PORT: &str = r##"shape=ellipse, fillcolor="#dbeafe""##;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Vertex {
    /// An input or a parameter.
    Leaf(NodeId),
    Operator(OriginId),
}

impl Vertex {
    fn of(graph: &ValidGraph, id: NodeId) -> Self {
        match graph[id].primitive {
            Primitive::Input | Primitive::Parameter => Self::Leaf(id),
            _ => Self::Operator(graph[id].origin),
        }
    }

    fn id(self) -> String {
        match self {
            Self::Leaf(node) => format!("tensor{}", node.index()),
            Self::Operator(origin) => format!("operator{}", origin.index()),
        }
    }
}

/// The inputs, and what the outputs and updates depend on, but for constants.
fn drawn(graph: &ValidGraph) -> impl Iterator<Item = (NodeId, &Node)> {
    let inputs = graph.inputs().iter().map(|port| port.node);
    let updated = graph.updates().iter().map(|update| update.parameter);
    let uses = graph.count_uses(graph.roots().chain(inputs).chain(updated));
    graph.nodes().filter(move |(id, node)| uses[id.index()] > 0 && !is_constant(node))
}

fn is_constant(node: &Node) -> bool {
    matches!(node.primitive, Primitive::Constant(_))
}

fn leaf(node: &Node) -> String {
    let label = label(&[node.name.clone().unwrap_or_default(), type_of(node)]);
    match node.primitive {
        Primitive::Input => format!("{label}, {PORT}"),
        _ => format!("{label}, shape=plaintext, fontcolor=gray40, fontsize=8"),
    }
}

fn type_of(node: &Node) -> String {
    format!("{}{:?}", node.dtype, node.shape)
}

/// Graphviz gives a meaning to backslashes and to HTML's entities, even within quotes.
fn label(lines: &[String]) -> String {
    let escaped = lines.iter().map(|line| {
        let line = format!("{:.MAX_LINE$}", Printable(line));
        line.replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;")
    });
    format!("label=\"{}\"", escaped.collect::<Vec<_>>().join(r"\n"))
}
