//! A graph as targets see it: fused operators that read stored tensors through views.

mod actions;
mod activations;
mod control;
mod fuse;
mod joins;
mod kernel;
mod order;
mod storage_order;
mod translate;
mod work;

pub(crate) use actions::{Action, Unit};
pub(crate) use activations::{Activations, scalar};
pub(crate) use control::{Collective, Control, SliceOf, StageId};
pub(crate) use fuse::{Fuser, Operand};
pub(crate) use kernel::{
    Attending, Cell, Cost, Kernel, Merge, Operands, Ranking, Real, Share, TALLIES, merge_axes,
    record_words, weigh_in, widened,
};
pub(crate) use storage_order::StorageOrder;
pub(crate) use translate::{Dialect, Translator, translate, whole, windowed};
pub(crate) use work::{Argument, Function, Stage, Work};

use crate::geometry::{Cut, View};
use std::ops::Index;
use tilewright_ir::{DType, HostTensor, valid::NodeId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct TensorId(usize);

impl TensorId {
    pub fn index(self) -> usize {
        self.0
    }
}

/// Elements that are stored somewhere. Their shape is up to the views of them.
#[derive(Clone, Debug)]
pub(crate) struct Tensor {
    pub dtype: DType,
    pub len: usize,
    pub source: Source,
    /// What the user knows it as.
    pub node: NodeId,
    /// If it is each chip's piece of a larger tensor, how that is cut.
    pub cut: Option<Cut>,
}

impl Tensor {
    pub fn bytes(&self) -> usize {
        self.len * self.dtype.size()
    }

    pub fn is_computed(&self) -> bool {
        matches!(self.source, Source::Computed)
    }

    pub fn is_resident(&self) -> bool {
        matches!(self.source, Source::Resident(_))
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Source {
    /// A position among the graph's inputs.
    Input(usize),
    /// Loaded once, and kept between runs.
    Resident(Load),
    Computed,
}

/// What the host puts in a resident tensor.
#[derive(Clone, Debug)]
pub(crate) struct Load {
    pub data: Data,
    /// A view that every reader wants is applied once, on loading.
    pub view: View,
}

#[derive(Clone, Debug)]
pub(crate) enum Data {
    /// A position among the graph's parameters.
    Parameter(usize),
    /// As `Parameter`, in coded blocks.
    Stored(usize),
    Constant(HostTensor),
}

#[derive(Clone, Debug)]
pub(crate) struct Op {
    pub work: Work,
    /// One for each of the work's reads.
    pub operands: Vec<TensorId>,
    pub result: TensorId,
    /// The node behind the kernel, then that behind each stage.
    pub nodes: Vec<NodeId>,
    /// How many of the graph's controls run before it.
    pub controls_before: usize,
}

/// A view of a stored tensor.
#[derive(Clone, Debug)]
pub(crate) struct Value {
    pub tensor: TensorId,
    pub view: View,
    /// Whether nothing else will read the tensor, so that it need not be stored.
    exclusive: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct OpGraph {
    pub tensors: Vec<Tensor>,
    /// In the order in which they run.
    pub ops: Vec<Op>,
    pub controls: Vec<Control>,
    /// With their positions among the graph's. That of a tensor in pieces is a view of the whole.
    pub outputs: Vec<(usize, Value)>,
    /// Each parameter with its next value.
    pub updates: Vec<(TensorId, Value)>,
}

impl OpGraph {
    pub fn add(&mut self, tensor: Tensor) -> TensorId {
        self.tensors.push(tensor);
        TensorId(self.tensors.len() - 1)
    }

    /// Adds an operator after all operators and controls so far.
    pub fn push(&mut self, op: Op) {
        self.ops.push(Op { controls_before: self.controls.len(), ..op });
    }

    /// A new tensor that is like one of these, but computed.
    pub fn add_like(&mut self, id: TensorId) -> TensorId {
        self.add(Tensor { source: Source::Computed, ..self[id].clone() })
    }

    /// The outputs, and the next values of the parameters.
    pub fn results(&self) -> impl Iterator<Item = &Value> {
        self.outputs.iter().map(|it| &it.1).chain(self.updates.iter().map(|it| &it.1))
    }

    /// The tensors that something other than an operator reads.
    pub fn kept(&self) -> impl Iterator<Item = TensorId> {
        let controlled = self.controls.iter().flat_map(Control::operands);
        self.results().map(|value| value.tensor).chain(controlled)
    }
}

impl Index<TensorId> for OpGraph {
    type Output = Tensor;

    fn index(&self, id: TensorId) -> &Tensor {
        &self.tensors[id.0]
    }
}

impl Value {
    pub fn new(tensor: TensorId, view: View) -> Self {
        Self { tensor, view, exclusive: false }
    }
}
