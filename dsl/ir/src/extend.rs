//! Adding nodes to a graph that is already validated.
//!
//! The new nodes are built as a graph of their own, in which parameters stand in for the old nodes
//! that they read. That graph is validated and appended, so every old [`NodeId`] keeps its meaning.

use crate::{
    Bindings, Builder, DiagnosticKind, Dim, Origin, OriginId, ValidationError, Value,
    primitive::Primitive,
    region::{Region, RegionId},
    valid::{Node, NodeId, Parameter, Update, ValidGraph},
    validate,
};
use std::{cell::RefCell, collections::HashMap};

/// A graph, and a builder for what is added to it.
pub(crate) struct Extension<'g> {
    pub graph: &'g ValidGraph,
    pub builder: &'g Builder,
    stand_ins: RefCell<HashMap<NodeId, Value<'g>>>,
}

impl<'g> Extension<'g> {
    /// A node of the graph, to build on.
    pub fn value(&self, id: NodeId) -> Value<'g> {
        let Node { dtype, shape, .. } = &self.graph[id];
        *self.stand_ins.borrow_mut().entry(id).or_insert_with(|| {
            self.builder.parameter(&stand_in_name(id), *dtype, &dims(shape), Default::default())
        })
    }

    /// A use of `operator` at the place where the user wrote a node.
    pub fn origin(&self, operator: &'static str, id: NodeId) -> Origin {
        Origin { operator: operator.into(), label: None, ..self.graph.origin_of(id).clone() }
    }
}

pub(crate) fn dims<'g>(shape: &[usize]) -> Vec<Dim<'g>> {
    shape.iter().map(|&len| Dim::from_integer(len)).collect()
}

fn stand_in_name(id: NodeId) -> String {
    format!("%{}", id.index())
}

impl ValidGraph {
    /// Adds the nodes, parameters and updates that `build` makes, and gives the nodes of the values
    /// that it returns. After an error the graph is as it was.
    pub(crate) fn extend(
        &mut self,
        build: impl for<'g> FnOnce(&Extension<'g>) -> Vec<Value<'g>>,
    ) -> Result<Vec<NodeId>, ValidationError> {
        let builder = Builder::new();
        let extension = Extension { graph: self, builder: &builder, stand_ins: RefCell::default() };
        for (position, value) in build(&extension).into_iter().enumerate() {
            builder.output(&position.to_string(), value);
        }
        let stood_for = extension.stand_ins.into_inner().into_keys();
        let stood_for: HashMap<_, _> = stood_for.map(|id| (stand_in_name(id), id)).collect();
        let added = validate(&builder.finish(), &Bindings::new())?;

        let mut places = vec![None; added.nodes.len()];
        for Parameter { name, node, .. } in &added.parameters {
            places[node.index()] = stood_for.get(name).copied();
        }
        let results = self.append(added, places);
        self.verify();
        Ok(results)
    }

    /// `places` has, for each node of `added`, the old node that it stands for, if any.
    fn append(&mut self, added: Self, mut places: Vec<Option<NodeId>>) -> Vec<NodeId> {
        let (old_nodes, old_origins) = (self.nodes.len(), self.origins.len());
        let old_regions = self.regions.len() as u32;
        let moved = |region: RegionId| RegionId(old_regions + region.0);
        let place = |places: &[Option<NodeId>], id: NodeId| {
            places[id.index()].expect("operands come before their users")
        };
        for (index, node) in added.nodes.into_iter().enumerate() {
            if places[index].is_some() {
                continue;
            }
            // What is added for the parts of one composite is again one operator.
            let origin = &added.origins[node.origin.index()];
            if self.origins[old_origins..].last() != Some(origin) {
                self.origins.push(origin.clone());
            }
            let origin = OriginId(self.origins.len() as u32 - 1);
            let operands = node.operands.iter().map(|&id| place(&places, id)).collect();
            places[index] = Some(NodeId(self.nodes.len() as u32));
            let primitive = match node.primitive {
                Primitive::Stacked(region) => Primitive::Stacked(moved(region)),
                other => other,
            };
            self.nodes.push(Node {
                primitive,
                operands,
                origin,
                region: node.region.map(moved),
                ..node
            });
        }
        self.regions.extend(added.regions.iter().map(|region| Region {
            parent: region.parent.map(moved),
            ..region.map(|id| place(&places, id), |count| count)
        }));
        self.assertions.extend(added.assertions.iter().map(|&id| place(&places, id)));
        for parameter in added.parameters {
            let node = place(&places, parameter.node);
            if node.index() >= old_nodes {
                self.names.entry(parameter.name.clone()).or_insert(node);
                self.parameters.push(Parameter { node, ..parameter });
            }
        }
        self.updates.extend(added.updates.iter().map(|update| Update {
            parameter: place(&places, update.parameter),
            value: place(&places, update.value),
        }));
        added.outputs.iter().map(|output| place(&places, output.node)).collect()
    }

    /// The node, if it has one value in each batch.
    ///
    /// # Errors
    /// If it is in a branch or loop.
    pub fn outside_regions(&self, id: NodeId) -> Result<NodeId, ValidationError> {
        let cause = "the tensor is inside a branch or loop that depends on data, so a batch may have \
                     many values of it, or none; name what comes out of there";
        self[id]
            .region
            .map_or(Ok(id), |_| Err(self.mistake(id, DiagnosticKind::Value, cause.into())))
    }

    /// A mistake at the line that made a node.
    pub(crate) fn mistake(
        &self,
        id: NodeId,
        kind: DiagnosticKind,
        cause: String,
    ) -> ValidationError {
        ValidationError::one(kind, self.origin_of(id).clone(), cause)
    }
}
