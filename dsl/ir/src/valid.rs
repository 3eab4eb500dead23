//! A graph that passed validation: only primitives, and every shape a number.

pub use crate::ids::NodeId;
use crate::{
    DType, Extent, Flaw, LazyTensor, Origin, OriginId, TensorInfo,
    primitive::Primitive,
    region::{Region, RegionId},
    sections::Batching,
};
use std::{collections::HashMap, ops::Index};

/// One primitive and its result.
#[derive(Clone, Debug)]
pub struct Node {
    /// What it computes.
    pub primitive: Primitive,
    /// What it is applied to.
    pub operands: Vec<NodeId>,
    /// The result's element type.
    pub dtype: DType,
    /// The result's shape, of rank at most 8. Its size in bytes fits an `isize`.
    pub shape: Vec<usize>,
    /// The user's operator that it is part of.
    pub origin: OriginId,
    /// The innermost branch or loop that it runs in.
    pub region: Option<RegionId>,
    /// The user's first name for the result.
    pub name: Option<String>,
}

impl Node {
    /// The operands that it is computed from. Those of a composite are its decomposition alone.
    pub fn reads(&self) -> &[NodeId] {
        let is_composite = matches!(self.primitive, Primitive::Composite(_));
        if is_composite { &self.operands[..1] } else { &self.operands }
    }

    /// Whether some axis has length zero.
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }
}

/// A named input or output.
#[derive(Clone, Debug)]
pub struct Port {
    /// Unique among the inputs, or among the outputs.
    pub name: String,
    /// The tensor. An output may be any node, and several outputs may be the same one.
    pub node: NodeId,
}

/// What the names of parameters start with that belong to a session and not to its model, such as
/// an optimizer's state.
pub const STATE_PREFIX: &str = "tilewright.";

/// The state of the random numbers, after the prefix.
pub(crate) const RANDOM: &str = "random";

/// The position from which the second element of a random tensor is drawn. Checkpoints hold it
/// under this name, after the prefix.
pub(crate) const STAND_IN: &str = "random.stand_in";

/// A tensor that stays on the target between runs.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// Its key in a checkpoint. Unique in the graph.
    pub name: String,
    /// The tensor.
    pub node: NodeId,
    /// Who changes it, and whether it is saved.
    pub role: Role,
    /// What a seeded session fills it with.
    pub init: Init,
    /// Its value unless the session is given another, as for the weights of an imported model.
    pub default: Option<LazyTensor>,
}

/// What a tensor that stays on the target is to its model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// An optimizer may change it.
    #[default]
    Trained,
    /// Only the graph changes it, as with running statistics. It is saved with the weights.
    Buffer,
    /// Only the graph changes it, as with a cache. It is not saved, and can be reset.
    State,
}

/// How a seeded session fills a parameter that it was not given.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Init {
    /// For floats of rank 2 and up, uniform within `1 / sqrt(fan_in)` of zero, where `fan_in` is the
    /// product of all dimensions but the first. Otherwise zeros.
    #[default]
    Auto,
    /// Every element has this value.
    Constant(f64),
    /// Uniform within this distance of zero.
    Uniform(f64),
    /// Normal around zero, with this standard deviation.
    Normal(f64),
}

/// `parameter <- value`, committed after each batch that succeeds.
#[derive(Clone, Copy, Debug)]
pub struct Update {
    /// The parameter's node.
    pub parameter: NodeId,
    /// Its next value, of the same type and shape.
    pub value: NodeId,
}

/// A size that comes from data, and the value that a graph has for it.
#[derive(Clone, Debug)]
pub struct Measurement {
    /// That of the tensor which holds it, with a position if that has several elements.
    pub name: String,
    /// The operator that computes the tensor.
    pub origin: Origin,
    /// What it was read as, or is assumed to be.
    pub value: i64,
}

/// A size that comes from data, and that a report was not given.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct UnknownSize {
    /// The name under which to assume it.
    pub name: String,
    /// The operator that computes it.
    pub origin: Origin,
    /// The most that it can be, if that is known.
    pub most: Option<i64>,
}

/// How one part of a graph that is [cut](crate::cut) joins the others. Tensors go by their nodes in
/// the graph before validation. A whole graph has none of it.
#[derive(Clone, Debug, Default)]
pub struct Joints {
    /// Whether a part comes before it.
    pub(crate) follows: bool,
    /// What its inputs are.
    pub(crate) takes: Vec<NodeId>,
    /// What its outputs are, unless it is the last.
    pub(crate) gives: Vec<NodeId>,
    /// The sizes to read, each with the position of the output that holds it.
    pub(crate) reads: Vec<(SizeId, usize)>,
}

/// A tensor of a graph before validation, and the position in it of an element that is a size.
pub type SizeId = (NodeId, usize);

/// A graph with its symbols bound, its small constants folded and every rule satisfied.
///
/// Nodes that no output needs are kept, since a session may ask for any named tensor.
#[derive(Clone, Debug, Default)]
pub struct ValidGraph {
    pub(crate) nodes: Vec<Node>,
    pub(crate) origins: Vec<Origin>,
    pub(crate) inputs: Vec<Port>,
    pub(crate) outputs: Vec<Port>,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) updates: Vec<Update>,
    pub(crate) regions: Vec<Region>,
    pub(crate) assertions: Vec<NodeId>,
    pub(crate) names: HashMap<String, NodeId>,
    pub(crate) batching: Batching,
    pub(crate) measurements: Vec<Measurement>,
    pub(crate) joints: Joints,
    pub(crate) refused: HashMap<NodeId, Flaw>,
}

impl ValidGraph {
    /// Every node, operands before their users.
    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = (NodeId, &Node)> + ExactSizeIterator {
        self.nodes.iter().enumerate().map(|(index, node)| (NodeId(index as u32), node))
    }

    /// The inputs, in order.
    pub fn inputs(&self) -> &[Port] {
        &self.inputs
    }

    /// The outputs, in order.
    pub fn outputs(&self) -> &[Port] {
        &self.outputs
    }

    /// The parameters, in order.
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// The updates, at most one for each parameter.
    pub fn updates(&self) -> &[Update] {
        &self.updates
    }

    /// The sizes in it that come from data.
    pub fn measurements(&self) -> &[Measurement] {
        &self.measurements
    }

    /// Whether it takes the graph's own inputs, and not what a part before a cut gave.
    pub fn is_first(&self) -> bool {
        !self.joints.follows
    }

    /// Whether it gives the graph's own outputs, and does not end at a cut.
    pub fn is_last(&self) -> bool {
        self.joints.reads.is_empty()
    }

    /// Every branch and loop, each before those inside it.
    pub fn regions(&self) -> impl ExactSizeIterator<Item = (RegionId, &Region)> {
        self.regions.iter().enumerate().map(|(index, region)| (RegionId(index as u32), region))
    }

    /// The least that fails a run if a node's values have it, where they are checked.
    pub fn refuses(&self, id: NodeId) -> Option<Flaw> {
        self.refused.get(&id).copied()
    }

    /// The user's operator that a node is part of.
    pub fn origin_of(&self, id: NodeId) -> &Origin {
        &self[self[id].origin]
    }

    /// The name, type and shape of a node, for messages.
    pub fn info(&self, id: NodeId) -> TensorInfo {
        let Node { name, dtype, shape, origin, .. } = &self[id];
        TensorInfo {
            name: name.clone().unwrap_or_else(|| self[*origin].name_of_result()),
            dtype: *dtype,
            shape: shape.iter().copied().map(Extent::Fixed).collect(),
        }
    }

    /// The output, input, parameter or intermediate of this name.
    pub fn find(&self, name: &str) -> Option<NodeId> {
        self.names.get(name).copied()
    }

    /// Every name that [`find`](Self::find) knows, in no order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.names.keys().map(String::as_str)
    }
}

impl Index<NodeId> for ValidGraph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }
}

impl Index<OriginId> for ValidGraph {
    type Output = Origin;

    fn index(&self, id: OriginId) -> &Origin {
        &self.origins[id.index()]
    }
}

impl Index<RegionId> for ValidGraph {
    type Output = Region;

    fn index(&self, id: RegionId) -> &Region {
        &self.regions[id.index()]
    }
}
