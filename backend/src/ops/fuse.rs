//! Collects operators, folding views into their readers and elementwise functions into the
//! operator before them.

use super::{
    Argument, Control, Data, Function, Kernel, Load, Op, OpGraph, Source, Stage, Tensor, TensorId,
    Value, Work, order,
};
use crate::geometry::{DEPTH, Dims, PerAxis, Read, Span, View, volume};
use tilewright_ir::{
    DType, HostTensor,
    primitive::{Padding, ReduceOp},
    valid::{NodeId, ValidGraph},
};

/// All operands of a fused operator are on a tile at once, which limits what is worth fusing.
const MAX_READS: usize = 8;
const MAX_STAGES: usize = 16;

/// A value, and what a cell needs along each of its axes.
pub(crate) type Operand = (Value, PerAxis<Span>);

pub(crate) struct Fuser {
    /// The node that new tensors and operators are put down to.
    pub node: NodeId,
    tensors: Vec<Tensor>,
    /// An operator that gains a stage moves to the end, after that stage's other operands.
    ops: Vec<Option<Op>>,
    /// For each tensor, the position of the operator that gives it.
    producers: Vec<Option<usize>>,
    controls: Vec<Control>,
}

impl Value {
    pub(crate) fn shape(&self) -> &[usize] {
        &self.view.shape
    }

    pub(crate) fn with_view(&self, view: View) -> Self {
        Self { view, ..*self }
    }

    /// For a value that will be read more than once.
    pub(crate) fn shared(self) -> Self {
        Self { exclusive: false, ..self }
    }

    /// Each axis follows that of the result, and is repeated if its length is 1.
    pub(crate) fn following(self) -> Operand {
        let axes = self.shape().iter().enumerate();
        let spans =
            axes.map(|(axis, &n)| if n == 1 { Span::Whole } else { Span::Follow(axis + 1) });
        let spans = spans.collect();
        (self, spans)
    }

    /// As [`following`](Self::following), but for one axis.
    pub(crate) fn following_except(self, axis: usize, span: Span) -> Operand {
        let (value, mut spans) = self.following();
        spans[axis] = span;
        (value, spans)
    }

    /// Each cell has whole rows along an axis.
    pub(crate) fn rows(&self, axis: usize) -> Operand {
        self.clone().following_except(axis, Span::Whole)
    }

    /// Each element lands where the paddings leave it.
    pub(crate) fn padded(&self, paddings: &[Padding]) -> Operand {
        let spans = paddings.iter().enumerate().map(|(axis, padding)| Span::Placed {
            axis: axis + 1,
            before: padding.before,
            step: padding.between.saturating_add(1),
        });
        (self.clone(), spans.collect())
    }

    /// The same value at the rank of `shape`, with length 1 wherever it would only repeat.
    pub(crate) fn aligned(&self, shape: &[usize]) -> Self {
        self.with_view(self.view.broadcast(shape).without_repeats(shape.len()))
    }
}

impl Fuser {
    pub fn new(node: NodeId) -> Self {
        Self {
            node,
            tensors: Vec::new(),
            ops: Vec::new(),
            producers: Vec::new(),
            controls: Vec::new(),
        }
    }

    pub fn dtype(&self, value: &Value) -> DType {
        self.tensors[value.tensor.0].dtype
    }

    pub fn source(&self, value: &Value) -> &Source {
        &self.tensors[value.tensor.0].source
    }

    pub fn tensor(&mut self, dtype: DType, shape: &[usize], source: Source) -> Value {
        self.tensors.push(Tensor { dtype, len: volume(shape), source, node: self.node, cut: None });
        self.producers.push(None);
        let tensor = TensorId(self.tensors.len() - 1);
        Value { tensor, view: View::dense(shape), exclusive: true }
    }

    pub fn resident(&mut self, dtype: DType, shape: &[usize], data: Data) -> Value {
        self.tensor(dtype, shape, Source::Resident(Load { data, view: View::dense(shape) }))
    }

    pub fn constant(&mut self, values: HostTensor) -> Value {
        self.resident(values.dtype(), values.shape(), Data::Constant(values.clone()))
    }

    /// Adds an operator. The operand axes that follow [`DEPTH`] give it its depth.
    pub fn op(
        &mut self,
        kernel: Kernel,
        operands: impl IntoIterator<Item = Operand>,
        dtype: DType,
        shape: &[usize],
    ) -> Value {
        let (operands, reads): (Vec<_>, Vec<_>) =
            operands.into_iter().map(|operand| self.read(operand)).unzip();
        let mut axes = reads.iter().flat_map(|read| read.spans.iter().zip(&read.view.shape));
        let depth = axes.find(|(span, _)| **span == Span::Follow(DEPTH)).map_or(1, |(_, &len)| len);
        let space = [depth].into_iter().chain(shape.iter().copied()).collect();
        let work =
            Work { kernel, space, arity: reads.len(), reads, dtype, stages: Vec::new(), cut: None };
        let result = self.tensor(dtype, shape, Source::Computed);
        let (nodes, controls_before) = (vec![self.node], self.controls.len());
        self.push(Op { work, operands, result: result.tensor, nodes, controls_before });
        result
    }

    /// What the operators so far compute.
    pub fn works(&self) -> impl Iterator<Item = &Work> {
        self.ops.iter().flatten().map(|op| &op.work)
    }

    pub fn control(&mut self, control: Control) {
        self.controls.push(control);
    }

    /// Stores the value, broadcast to `shape`, as a tensor of its own.
    pub fn copy(&mut self, value: &Value, shape: &[usize]) -> Value {
        self.op(Kernel::Copy, [value.aligned(shape).following()], self.dtype(value), shape)
    }

    /// A view if strides can express it, and otherwise a relayout.
    pub fn reshape(&mut self, value: &Value, shape: &[usize]) -> Value {
        match value.view.reshape(shape) {
            Some(view) => value.with_view(view),
            None => self.copy(value, value.shape()).with_view(View::dense(shape)),
        }
    }

    /// Reduces over sorted axes, which keep length 1.
    pub fn reduce(&mut self, op: ReduceOp, value: &Value, axes: &[usize]) -> Value {
        let (Some(&first), Some(&last)) = (axes.first(), axes.last()) else { return value.clone() };
        let rank = value.shape().len();
        let kept = || (0..rank).filter(|axis| !axes.contains(axis));
        let mut result_shape = Dims::from_slice(value.shape());
        axes.iter().for_each(|&axis| result_shape[axis] = 1);

        // Only one of the axes can be cut, so it is best if they merge into one.
        let first = if last - first < axes.len() { first } else { rank - axes.len() };
        let mut order: Dims = kept().collect();
        order.insert_from_slice(first, axes);
        let view = value.view.permute(&order);
        let mut shape: Dims = kept().map(|axis| value.shape()[axis]).collect();
        shape.insert(first, axes.iter().map(|&axis| value.shape()[axis]).product());
        let view = view.reshape(&shape).unwrap_or(view);
        let reduced = first..first + view.shape.len() - kept().count();

        let mut shape = view.shape.clone();
        let longest = reduced.clone().max_by_key(|&axis| shape[axis]).unwrap_or(first);
        let (value, mut spans) = value.with_view(view).following();
        shape[reduced.clone()].fill(1);
        spans[reduced.clone()].fill(Span::Whole);
        spans[longest] = Span::Follow(DEPTH);
        let dtype = self.dtype(&value);
        let result =
            self.op(Kernel::Reduce(op, reduced.collect()), [(value, spans)], dtype, &shape);
        result.with_view(View::dense(&result_shape))
    }

    /// Applies a function to each element of the arguments, broadcast to `shape`.
    pub fn map(
        &mut self,
        function: Function,
        arguments: &[&Value],
        dtype: DType,
        shape: &[usize],
    ) -> Value {
        let positions = 0..arguments.len();
        let fusable =
            positions.clone().filter_map(|at| Some((self.host(arguments, at, shape)?, at)));
        let (host, running) = fusable.max().unwrap_or_else(|| {
            let largest = positions.min_by_key(|&at| std::cmp::Reverse(arguments[at].view.len()));
            let running = largest.expect("a function has an argument");
            self.copy(arguments[running], shape);
            (self.ops.len() - 1, running)
        });

        let mut op = self.ops[host].take().expect("a producer is in its place");
        let arguments = arguments.iter().enumerate().map(|(at, value)| {
            if at == running {
                return Argument::Running;
            }
            self.scalar(value).unwrap_or_else(|| {
                let operand = Self::beside(&op.work, value, shape);
                let (tensor, read) = self.read(operand.expect("the host was chosen to suit it"));
                op.operands.push(tensor);
                op.work.reads.push(read);
                Argument::Read(op.operands.len() - 1)
            })
        });
        let stage = Stage { function, arguments: arguments.collect(), dtype };
        op.work.stages.push(stage);
        op.nodes.push(self.node);
        let tensor = op.result;
        self.tensors[tensor.0].dtype = dtype;
        self.tensors[tensor.0].node = self.node;
        self.push(op);
        Value { tensor, view: View::dense(shape), exclusive: true }
    }

    pub fn finish(
        self,
        source: &ValidGraph,
        outputs: Vec<Value>,
        updates: Vec<(TensorId, Value)>,
    ) -> OpGraph {
        let ops = self.ops.into_iter().flatten().collect();
        let outputs = outputs.into_iter().enumerate().collect();
        let mut graph =
            OpGraph { tensors: self.tensors, ops, controls: self.controls, outputs, updates };
        resolve_views_on_loading(&mut graph);
        order::lower_peak(&mut graph, source);
        graph
    }

    /// The position of the operator that gives a value, if nothing else will read its result.
    pub fn open_producer(&self, value: &Value) -> Option<usize> {
        let is_latest = |op: &Op| op.controls_before == self.controls.len();
        let producer = self.producers[value.tensor.0].filter(|_| value.exclusive);
        producer.filter(|&position| self.ops[position].as_ref().is_some_and(is_latest))
    }

    /// The position of the operator that gives `arguments[running]`, if it can take on a stage.
    fn host(&self, arguments: &[&Value], running: usize, shape: &[usize]) -> Option<usize> {
        let value = arguments[running];
        let position = self.open_producer(value)?;
        let work = &self.ops[position].as_ref()?.work;
        let len = volume(work.shape());
        let suits = value.view.is_all_of(len)
            && volume(shape) == len
            && work.stages.len() < MAX_STAGES
            // A run error has to know which stage to name.
            && !work.stages.iter().any(Stage::can_fail)
            && work.reads.len() + arguments.len() - 1 <= MAX_READS
            && arguments.iter().all(|other| Self::beside(work, other, shape).is_some());
        suits.then_some(position)
    }

    /// A value that broadcasts to `shape`, as an operand in the space of `work`.
    fn beside(work: &Work, value: &Value, shape: &[usize]) -> Option<Operand> {
        let view = value.view.broadcast(shape).reshape(work.shape())?;
        Some(value.with_view(view.without_repeats(work.shape().len())).following())
    }

    fn scalar(&self, value: &Value) -> Option<Argument> {
        let Source::Resident(Load { data: Data::Constant(values), .. }) = self.source(value) else {
            return None;
        };
        let mut bytes = [0; 8];
        (values.len() == 1).then(|| {
            bytes[..values.dtype().size()].copy_from_slice(values.as_bytes());
            Argument::Scalar(values.dtype(), u64::from_le_bytes(bytes))
        })
    }

    fn read(&self, (value, spans): Operand) -> (TensorId, Read) {
        let is_computed = matches!(self.source(&value), Source::Computed);
        (
            value.tensor,
            Read { dtype: self.dtype(&value), view: value.view, spans, is_computed, shift: None },
        )
    }

    fn push(&mut self, op: Op) {
        self.producers[op.result.0] = Some(self.ops.len());
        self.ops.push(Some(op));
    }
}

/// Stores a parameter or constant as its readers see it, if they agree: a transposed weight, say.
fn resolve_views_on_loading(graph: &mut OpGraph) {
    let mut views: Vec<Vec<&mut View>> = graph.tensors.iter().map(|_| Vec::new()).collect();
    for op in &mut graph.ops {
        for (tensor, read) in op.operands.iter().zip(&mut op.work.reads) {
            views[tensor.0].push(&mut read.view);
        }
    }
    let updated: Vec<TensorId> = graph.updates.iter().map(|(parameter, _)| *parameter).collect();
    let outputs = graph.outputs.iter_mut().map(|(_, value)| value);
    for value in outputs.chain(graph.updates.iter_mut().map(|(_, value)| value)) {
        views[value.tensor.0].push(&mut value.view);
    }
    let as_declared = graph.controls.iter().flat_map(Control::operands).chain(updated);
    as_declared.for_each(|tensor| views[tensor.0].clear());

    for (tensor, views) in graph.tensors.iter_mut().zip(views) {
        let (Source::Resident(load), Some(first)) = (&mut tensor.source, views.first()) else {
            continue;
        };
        if first.len() <= tensor.len && views.iter().all(|view| view == first) {
            load.view = (*first).clone();
            tensor.len = load.view.len();
            views.into_iter().for_each(|view| *view = View::dense(&view.shape));
        }
    }
}
