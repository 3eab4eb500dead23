//! Where a program computes in fewer bits: partial sums, and which weights are kept in what form.

use crate::geometry::{View, volume};
use std::{collections::BTreeMap, fmt, str::FromStr, sync::Arc};
use tilewright_ir::{
    DType, Printable, Role, ValidGraph,
    primitive::{BinaryOp, Primitive, UnaryOp},
    valid::{Node, NodeId},
};
use tilewright_kernels::Coding;

/// How the weights of matrix products and embeddings are kept. The graph's types stay.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Store {
    /// As the graph declares them, with nothing rounded.
    #[default]
    F32,
    /// As `f16`.
    F16,
    /// As `bf16`, which loses nothing of a checkpoint that has them so.
    Bf16,
    /// In 8 bits, with an `f16` scale for each 32: 8.5 bits a weight.
    Q8,
    /// In 4 bits, with an `f16` scale for each 32: 4.5 bits a weight.
    Q4,
}

impl Store {
    const ALL: [Self; 5] = [Self::F32, Self::F16, Self::Bf16, Self::Q8, Self::Q4];

    fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::F16 => "f16",
            Self::Bf16 => "bf16",
            Self::Q8 => "q8",
            Self::Q4 => "q4",
        }
    }

    pub(crate) fn coding(self) -> Option<Coding> {
        match self {
            Self::F32 => None,
            Self::F16 => Some(Coding::F16),
            Self::Bf16 => Some(Coding::Bf16),
            Self::Q8 => Some(Coding::Q8),
            Self::Q4 => Some(Coding::Q4),
        }
    }
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A text that names no [`Store`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownStore(String);

impl fmt::Display for UnknownStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = Store::ALL.map(Store::name).join(", ");
        write!(f, "`{}` is none of {names}", Printable(&self.0))
    }
}

impl std::error::Error for UnknownStore {}

impl FromStr for Store {
    type Err = UnknownStore;

    fn from_str(text: &str) -> Result<Self, UnknownStore> {
        let known = Self::ALL.into_iter().find(|store| store.name().eq_ignore_ascii_case(text));
        known.ok_or_else(|| UnknownStore(text.into()))
    }
}

/// The type in which products of `f16` operands are summed. Other operands are not affected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Partials {
    /// The accurate choice.
    #[default]
    F32,
    /// Less accurate, and up to twice as fast on the chip.
    F16,
}

impl Partials {
    /// The type of the sums.
    #[doc(hidden)]
    pub fn dtype(self) -> DType {
        match self {
            Self::F32 => DType::F32,
            Self::F16 => DType::F16,
        }
    }
}

/// Where a program departs from the types of its graph. Cloning is cheap.
#[derive(Clone, Debug, Default)]
pub struct Precision {
    pub(crate) partials: Partials,
    pub(crate) store: Store,
    /// By the position of each parameter that is stored.
    pub(crate) stored: Arc<BTreeMap<usize, Lines>>,
}

impl Precision {
    /// Chooses the parameters of a graph that `store` applies to. The choice serves every graph
    /// that has those parameters.
    pub fn new(graph: &ValidGraph, partials: Partials, store: Store) -> Self {
        let stored = store.coding().map(|coding| choose(graph, coding));
        Self { partials, store, stored: Arc::new(stored.unwrap_or_default()) }
    }
}

impl From<Partials> for Precision {
    fn from(partials: Partials) -> Self {
        Self { partials, ..Self::default() }
    }
}

/// A parameter as lines of coded blocks. A line is what a product sums over, or a gather takes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Lines {
    pub coding: Coding,
    /// `[lines, length]` of the parameter, of which it shows every element once.
    pub view: View,
}

impl Lines {
    /// The shape of its bytes.
    pub fn shape(&self) -> [usize; 3] {
        let blocks = self.view.shape[1].div_ceil(Coding::BLOCK);
        [self.view.shape[0], blocks, self.coding.block_bytes()]
    }

    pub fn bytes(&self) -> usize {
        self.shape().iter().product()
    }
}

/// The lines that a node takes of its operand at a position, which is this view of some tensor.
pub(crate) fn lines_read(node: &Node, position: usize, view: &View) -> Option<View> {
    let (batch, shape) = view.shape.split_last_chunk::<2>()?;
    let once = view.clone().without_repeats(batch.len());
    let matrix = Some(once).filter(|it| it.len() == shape[0] * shape[1])?.reshape(shape)?;
    match (&node.primitive, position) {
        (Primitive::MatMul, 1) => Some(matrix.permute(&[1, 0])),
        (Primitive::MatMul, 0) => Some(matrix),
        (Primitive::Gather(0), 0) if batch.is_empty() => Some(matrix),
        _ => None,
    }
}

/// The fixed float parameters that shrink, and whose readers all take the same lines of them.
fn choose(graph: &ValidGraph, coding: Coding) -> BTreeMap<usize, Lines> {
    let uses = graph.count_uses(graph.roots());
    let is_no_embedding = factors_and_biases(graph, &uses);
    // The nodes that are a view of the parameter at some position.
    let mut shown = vec![None; uses.len()];
    for (position, parameter) in graph.parameters().iter().enumerate() {
        let Node { dtype, shape, .. } = &graph[parameter.node];
        if matches!(dtype, DType::F32 | DType::F16 | DType::BF16) && parameter.role != Role::State {
            shown[parameter.node.index()] = Some((position, View::dense(shape)));
        }
    }
    // `None` once readers disagree.
    let mut wanted: BTreeMap<usize, Option<View>> = BTreeMap::new();
    let mut want = |parameter: usize, lines: Option<View>| {
        let known = wanted.entry(parameter).or_insert_with(|| lines.clone());
        known.take_if(|known| Some(&*known) != lines.as_ref());
    };
    for (id, node) in graph.nodes().filter(|(id, node)| uses[id.index()] > 0 && !node.is_empty()) {
        for (at, &operand) in node.reads().iter().enumerate() {
            let Some((parameter, view)) = shown[operand.index()].clone() else { continue };
            match (viewed(node, &view), &node.primitive) {
                (Some(view), _) => shown[id.index()] = Some((parameter, view)),
                (_, Primitive::Gather(_)) if is_no_embedding[id.index()] => want(parameter, None),
                _ => want(parameter, lines_read(node, at, &view)),
            }
        }
    }
    let updated = graph.updates().iter().map(|update| update.parameter);
    for id in graph.roots().chain(updated) {
        if let Some((parameter, _)) = shown[id.index()] {
            want(parameter, None);
        }
    }
    let stored = wanted.into_iter().filter_map(|(position, view)| {
        let (node, lines) =
            (&graph[graph.parameters()[position].node], Lines { coding, view: view? });
        let len = node.shape.iter().product();
        let is_whole = lines.view.is_all_of(len) || lines.view.permute(&[1, 0]).is_all_of(len);
        (is_whole && lines.bytes() < len * node.dtype.size()).then_some((position, lines))
    });
    stored.collect()
}

/// For each node, whether its elements go on to scale a tensor that is no smaller, as those of a
/// rotary table do, or into a softmax, as an attention's bias does. No sum over a line evens out
/// their rounding.
fn factors_and_biases(graph: &ValidGraph, uses: &[usize]) -> Vec<bool> {
    let (mut is_factor, mut is_bias) = (vec![false; uses.len()], vec![false; uses.len()]);
    let len = |id: NodeId| volume(&graph[id].shape);
    for (id, node) in graph.nodes().rev().filter(|(id, _)| uses[id.index()] > 0) {
        for (at, &operand) in node.reads().iter().enumerate() {
            let (factor, bias) = match node.primitive {
                Primitive::Softmax(_) => (false, true),
                Primitive::Binary(BinaryOp::Add | BinaryOp::Sub) => (false, is_bias[id.index()]),
                Primitive::Binary(BinaryOp::Mul) => {
                    let other = node.operands[1 - at];
                    (other != operand && len(other) >= len(operand), is_bias[id.index()])
                }
                Primitive::StopGradient
                | Primitive::Composite(_)
                | Primitive::Reshape
                | Primitive::Permute(_)
                | Primitive::Broadcast
                | Primitive::Slice(_)
                | Primitive::Concat(_)
                | Primitive::Cast(_)
                | Primitive::Unary(UnaryOp::Neg)
                | Primitive::Select => (is_factor[id.index()], is_bias[id.index()]),
                _ => (false, false),
            };
            is_factor[operand.index()] |= factor;
            is_bias[operand.index()] |= bias;
        }
    }
    is_factor.into_iter().zip(is_bias).map(|(factor, bias)| factor || bias).collect()
}

/// What a node that moves no data makes of a view.
fn viewed(node: &Node, view: &View) -> Option<View> {
    match &node.primitive {
        Primitive::StopGradient | Primitive::Composite(_) => Some(view.clone()),
        Primitive::Reshape => view.reshape(&node.shape),
        Primitive::Permute(order) => Some(view.permute(order)),
        Primitive::Broadcast => Some(view.broadcast(&node.shape)),
        _ => None,
    }
}
