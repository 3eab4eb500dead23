//! The nodes of the main graph and of each subgraph, of which only those that are needed are kept.

use crate::proto::{AttributeProto, AttributeType, GraphProto, NodeProto, Rare, ValueInfoProto};
use std::collections::{HashMap, HashSet};
use tilewright_ir::region::RegionId;

/// The subgraph of a region, or the main graph. One is less than those inside it.
pub(super) type Scope = Option<RegionId>;

/// An attribute that holds the nodes of a region.
pub(super) struct Subgraph {
    pub(super) attribute: &'static str,
    pub(super) region: RegionId,
    pub(super) input: Vec<ValueInfoProto>,
    pub(super) output: Vec<ValueInfoProto>,
}

#[derive(Default)]
pub(super) struct Scopes(HashMap<Scope, Vec<(NodeProto, Vec<Subgraph>)>>);

impl Scopes {
    pub(super) fn add(&mut self, scope: Scope, node: NodeProto, subgraphs: Vec<Subgraph>) {
        self.0.entry(scope).or_default().push((node, subgraphs));
    }

    /// The graph of a scope, and the names that it reads but does not define.
    pub(super) fn take(
        &mut self,
        scope: Scope,
        name: &str,
        input: Vec<ValueInfoProto>,
        output: Vec<ValueInfoProto>,
    ) -> (GraphProto, HashSet<String>) {
        let mut needed: HashSet<String> = output.iter().map(|info| info.name.clone()).collect();
        let mut kept = Vec::new();
        for (mut node, subgraphs) in self.0.remove(&scope).unwrap_or_default().into_iter().rev() {
            if node.output.iter().filter(|name| needed.remove(*name)).count() == 0 {
                continue;
            }
            needed.extend(node.input.iter().filter(|name| !name.is_empty()).cloned());
            for Subgraph { attribute, region, input, output } in subgraphs {
                let (graph, captured) = self.take(Some(region), attribute, input, output);
                needed.extend(captured);
                node.attribute.push(AttributeProto {
                    name: attribute.into(),
                    r#type: Some(AttributeType::GRAPH),
                    g: Rare(Some(graph.into())),
                    ..AttributeProto::default()
                });
            }
            kept.push(node);
        }
        kept.reverse();
        input.iter().for_each(|info| _ = needed.remove(&info.name));
        (GraphProto { name: name.into(), node: kept, input, output, ..Default::default() }, needed)
    }
}
