//! A model's graph with its names resolved, its functions inlined and its nodes in order.

use crate::{Error, narrow::Packed, tensor::Stored};
use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashMap},
    sync::Arc,
};
use tilewright_ir::{HostTensor, LazyTensor};

/// Identifies a tensor in a model and all its subgraphs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct TensorId(pub(crate) usize);

/// The main graph, or a subgraph.
#[derive(Debug)]
pub(crate) struct Body {
    /// Without those that are initializers.
    pub(crate) inputs: Vec<TensorId>,
    pub(crate) initializers: Vec<(TensorId, Stored<LazyTensor>)>,
    /// The initializers that are the bytes of a narrow type.
    pub(crate) packed: Vec<(TensorId, Packed)>,
    /// Each comes after those whose outputs it reads.
    pub(crate) steps: Vec<Step>,
    pub(crate) outputs: Vec<TensorId>,
    /// The tensors of enclosing graphs that it reads.
    pub(crate) captured: Vec<TensorId>,
    /// How many nodes each entry into it counts as, without its steps.
    pub(crate) weight: usize,
}

/// One node.
#[derive(Debug)]
pub(crate) struct Step {
    pub(crate) name: Arc<str>,
    /// As `Relu`, or `com.example.Relu` outside ONNX's own domain.
    pub(crate) operator: String,
    pub(crate) opset: i64,
    /// `None` stands for an optional one that is left out.
    pub(crate) inputs: Vec<Option<TensorId>>,
    pub(crate) outputs: Vec<Option<TensorId>>,
    pub(crate) attributes: Attributes,
    /// How many nodes it counts as.
    pub(crate) weight: usize,
    /// Whether it is written in a subgraph or a function.
    pub(crate) is_nested: bool,
}

pub(crate) type Attributes = Vec<(String, Arc<Attribute>)>;

#[derive(Debug)]
pub(crate) enum Attribute {
    Int(i64),
    Float(f32),
    Text(String),
    Ints(Vec<i64>),
    Floats(Vec<f32>),
    Texts(Vec<String>),
    Tensor(Stored),
    Packed(HostTensor, Packed),
    Graph(Body),
    /// A type, or a list of tensors, graphs or types. No supported operator takes one.
    Other,
}

impl Attribute {
    /// The bytes that each use of it copies. Tensors and subgraphs are shared.
    pub(crate) fn copied_bytes(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Ints(list) => size_of_val(&list[..]),
            Self::Floats(list) => size_of_val(&list[..]),
            Self::Texts(list) => list.iter().map(|text| size_of_val(text) + text.len()).sum(),
            _ => 0,
        }
    }
}

impl Step {
    pub(crate) fn subgraphs(&self) -> impl Iterator<Item = &Body> {
        self.attributes.iter().filter_map(|(_, attribute)| match &**attribute {
            Attribute::Graph(body) => Some(body),
            _ => None,
        })
    }

    /// Its inputs, and what its subgraphs capture.
    pub(crate) fn reads(&self) -> impl Iterator<Item = TensorId> {
        let captured = self.subgraphs().flat_map(|body| &body.captured);
        self.inputs.iter().flatten().chain(captured).copied()
    }
}

/// Puts each step after those that it reads from. Steps that are in order stay as they are.
pub(crate) fn sorted(steps: Vec<Step>) -> Result<Vec<Step>, Error> {
    let mut producers = HashMap::new();
    for (index, step) in steps.iter().enumerate() {
        producers.extend(step.outputs.iter().flatten().map(|&id| (id, index)));
    }
    let sources = |index: usize| steps[index].reads().filter_map(|id| producers.get(&id).copied());
    let mut readers = vec![Vec::new(); steps.len()];
    let mut awaited = vec![0_usize; steps.len()];
    for (index, count) in awaited.iter_mut().enumerate() {
        for source in sources(index) {
            readers[source].push(index);
            *count += 1;
        }
    }
    let mut ready: BinaryHeap<_> =
        (0..steps.len()).filter(|&index| awaited[index] == 0).map(Reverse).collect();
    let mut order = Vec::with_capacity(steps.len());
    while let Some(Reverse(index)) = ready.pop() {
        order.push(index);
        for &reader in &readers[index] {
            awaited[reader] -= 1;
            if awaited[reader] == 0 {
                ready.push(Reverse(reader));
            }
        }
    }
    if let Some(mut stuck) = awaited.iter().position(|&count| count > 0) {
        // That step may only follow a cycle. Walking back ends on the cycle itself.
        let mut seen = vec![false; steps.len()];
        while !std::mem::replace(&mut seen[stuck], true) {
            stuck = sources(stuck).find(|&source| awaited[source] > 0).unwrap_or(stuck);
        }
        return Err(Error::Malformed {
            cause: format!("node `{}` is part of a cycle", steps[stuck].name),
        });
    }
    let mut steps: Vec<Option<Step>> = steps.into_iter().map(Some).collect();
    Ok(order.into_iter().filter_map(|index| steps[index].take()).collect())
}
