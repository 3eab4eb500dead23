//! Describes each primitive as a space of indices, and its operands as spans of that space.

mod regions;

use super::{
    Data, Function, Kernel, OpGraph, Real, SliceOf, Source, Value, activations,
    attention::{self, Attention},
    fuse::{Fuser, Operand},
    long_rows,
    storage_order::StorageOrder,
    widened,
};
use crate::{
    Partials, Target,
    geometry::{DEPTH, Dims, PerAxis, Span, View, volume},
};
use std::collections::HashMap;
use tilewright_ir::{
    DType, HostTensor,
    primitive::{Primitive, ReduceOp, Window},
    schedule::{Item, Schedule},
    valid::{Node, NodeId, ValidGraph},
};

/// Fewer channels would leave most of a vector empty, if they were pooled side by side.
const MIN_POOLED_CHANNELS: usize = 4;

/// Turns the nodes that outputs and updates depend on into fused operators. Row-wise
/// operators keep rows of up to `longest_row_bytes` whole.
pub(crate) fn translate(
    graph: &ValidGraph,
    target: &Target,
    partials: Partials,
    longest_row_bytes: usize,
) -> OpGraph {
    let Some((first, _)) = graph.nodes().next() else { return OpGraph::default() };
    let mut uses = graph.count_uses(graph.roots());
    let attentions = match target.chip() {
        Some(_) => HashMap::new(),
        None => attention::find_all(graph, &mut uses),
    };
    let activations = activations::find_all(graph, &mut uses);
    let mut arithmetic_uses = vec![0; uses.len()];
    for (id, node) in graph.nodes().filter(|(id, _)| uses[id.index()] > 0) {
        if matches!(node.primitive, Primitive::Binary(_)) && !activations.contains_key(&id) {
            node.operands.iter().for_each(|operand| arithmetic_uses[operand.index()] += 1);
        }
    }
    let schedule = &Schedule::new(graph, &uses);
    let mut translator = Translator {
        graph,
        schedule,
        fuser: Fuser::new(first),
        values: vec![None; uses.len()],
        uses,
        arithmetic_uses,
        attentions,
        activations,
        partials,
        on_host: target.chip().is_none(),
        longest_row_bytes,
    };

    let Translator { fuser, values, .. } = &mut translator;
    for (position, input) in graph.inputs().iter().enumerate() {
        let node = &graph[input.node];
        fuser.node = input.node;
        let value = fuser.tensor(node.dtype, &node.shape, Source::Input(position));
        values[input.node.index()] = Some(value);
    }
    for (position, parameter) in graph.parameters().iter().enumerate() {
        let node = &graph[parameter.node];
        fuser.node = parameter.node;
        let value = fuser.resident(node.dtype, &node.shape, Data::Parameter(position));
        values[parameter.node.index()] = Some(value);
    }
    translator.items(&schedule.top);

    let outputs = graph.outputs().iter().map(|output| translator.value(output.node)).collect();
    let updates = (graph.updates().iter())
        .map(|update| (translator.value(update.parameter).tensor, translator.value(update.value)));
    let updates = updates.filter(|(_, value)| value.view.len() > 0).collect();
    translator.fuser.finish(outputs, updates)
}

struct Translator<'a> {
    graph: &'a ValidGraph,
    schedule: &'a Schedule,
    /// How often each node is read. Those inside a recognised pattern have 0.
    uses: Vec<usize>,
    /// Those of the uses that are binary functions.
    arithmetic_uses: Vec<usize>,
    attentions: HashMap<NodeId, Attention>,
    activations: HashMap<NodeId, (Function, NodeId)>,
    fuser: Fuser,
    /// For each node that has been translated.
    values: Vec<Option<Value>>,
    partials: Partials,
    on_host: bool,
    /// Longer rows are not kept whole on a tile.
    longest_row_bytes: usize,
}

impl Translator<'_> {
    fn items(&mut self, items: &[Item]) {
        for &item in items {
            match item {
                Item::Node(id) => {
                    self.fuser.node = id;
                    let value = self.pattern_or_node(id, &self.graph[id]);
                    let is_shared = self.uses[id.index()] > 1;
                    self.values[id.index()] = Some(if is_shared { value.shared() } else { value });
                }
                Item::Region(id) => self.region(id),
            }
        }
    }

    fn pattern_or_node(&mut self, id: NodeId, node: &Node) -> Value {
        match (self.attentions.remove(&id), self.activations.get(&id)) {
            (Some(attention), _) => self.attention(&attention, node),
            (_, Some(&(function, argument))) => {
                self.map_as_stored(function, &self.value(argument), node.dtype)
            }
            _ if self.is_widened_by_readers(id, node) => self.value(node.operands[0]),
            _ => self.node(id, node),
        }
    }

    /// A tile's arithmetic widens what it reads, so that a bias, say, needs no copy in `f32`.
    fn is_widened_by_readers(&self, id: NodeId, node: &Node) -> bool {
        !self.on_host
            && matches!(node.primitive, Primitive::Cast(to) if to == widened(self.graph[node.operands[0]].dtype))
            && self.arithmetic_uses[id.index()] == self.uses[id.index()]
            && !node.is_empty()
    }

    fn value(&self, id: NodeId) -> Value {
        self.values[id.index()].clone().expect("operands come before their users")
    }

    fn node(&mut self, id: NodeId, node: &Node) -> Value {
        let (dtype, shape) = (node.dtype, &node.shape[..]);
        if shape.contains(&0) {
            let empty = HostTensor::from_bytes(dtype, shape, []);
            return self.fuser.constant(empty.expect("an empty shape needs no bytes"));
        }
        let values: Vec<Value> = node.operands.iter().map(|&id| self.value(id)).collect();
        match self.on_host.then(|| StorageOrder::to_keep(&self.fuser, node, &values)).flatten() {
            Some(order) => {
                let values = values.iter().map(|value| order.stored(value)).collect();
                order.as_in_graph(&self.primitive(id, &order.node(node), values))
            }
            None => self.primitive(id, node, values),
        }
    }

    fn primitive(&mut self, id: NodeId, node: &Node, values: Vec<Value>) -> Value {
        let (dtype, shape) = (node.dtype, &node.shape[..]);
        let operands: Vec<&Value> = values.iter().collect();
        let x = || operands[0];
        let rows = |axis| x().clone().following_except(axis, Span::Whole);
        let element_bytes = operands.first().map_or(0, |x| self.fuser.dtype(x).size());
        let is_long = |axis: usize| x().shape()[axis] * element_bytes > self.longest_row_bytes;
        let slice_of =
            |axis| SliceOf { whole: x().clone(), axis, position: operands[1].clone(), node: id };
        let mut map = |function| self.fuser.map(function, &operands, dtype, shape);

        let (kernel, operands) = match &node.primitive {
            Primitive::Input | Primitive::Parameter => return self.value(id),
            Primitive::Constant(values) => return self.fuser.constant(values.clone()),
            Primitive::StopGradient => return x().clone(),
            Primitive::Reshape => return self.fuser.reshape(x(), shape),
            Primitive::Permute(order) => return x().with_view(x().view.permute(order)),
            Primitive::Broadcast => return x().with_view(x().view.broadcast(shape)),
            Primitive::Slice(slices) => return x().with_view(x().view.slice(slices, shape)),
            Primitive::Unary(op) => return map(Function::Unary(*op)),
            Primitive::Binary(op) => return map(Function::Binary(*op)),
            Primitive::Compare(op) => return map(Function::Compare(*op)),
            Primitive::Select => return map(Function::Select),
            Primitive::Cast(_) => return map(Function::Cast),
            Primitive::Reduce(op, axes) => return self.fuser.reduce(*op, x(), axes),
            Primitive::MatMul => {
                let left = self.left_factor(x(), dtype);
                return self.matmul(&left, operands[1], node);
            }
            Primitive::Conv { windows, groups } => {
                let left = self.left_factor(x(), dtype);
                return self.conv(&left, operands[1], windows, *groups, node);
            }
            Primitive::Pool(op, windows) => return self.pool(*op, x(), windows, node),
            Primitive::Gather(axis) => return self.gather(x(), operands[1], *axis, node),
            Primitive::ReadSlice(axis) => return self.read(slice_of(*axis), shape),
            Primitive::WriteSlice(axis) => return self.write(slice_of(*axis), operands[2].clone()),
            Primitive::Turn | Primitive::Carried | Primitive::Last | Primitive::Stacked(_) => {
                unreachable!("its region gives it a value")
            }
            Primitive::Softmax(axis) if is_long(*axis) => {
                return long_rows::softmax(&mut self.fuser, x(), *axis);
            }
            Primitive::ArgReduce(extreme, axis) if is_long(*axis) => {
                return long_rows::arg_reduce(&mut self.fuser, x(), *extreme, *axis);
            }
            Primitive::LayerNorm { epsilon } if is_long(shape.len() - 1) => {
                let operands = [x(), operands[1], operands[2]];
                return long_rows::layer_norm(&mut self.fuser, operands, *epsilon);
            }

            Primitive::Iota => (Kernel::Iota, Vec::new()),
            Primitive::Assert(claim) => {
                let others = operands[1..].iter().map(|&other| whole(other));
                (
                    Kernel::Assert(*claim),
                    [x().clone().following()].into_iter().chain(others).collect(),
                )
            }
            Primitive::Concat(axis) => {
                (Kernel::Assemble { filled: false }, abutting(values, *axis))
            }
            Primitive::Pad(padding) => {
                let spans = padding.iter().enumerate().map(|(axis, padding)| Span::Placed {
                    axis: axis + 1,
                    before: padding.before,
                    step: padding.between.saturating_add(1),
                });
                let operands = vec![whole(operands[1]), (x().clone(), spans.collect())];
                (Kernel::Assemble { filled: true }, operands)
            }
            Primitive::ArgReduce(end, axis) => (Kernel::ArgReduce(*end, *axis), vec![rows(*axis)]),
            Primitive::ArgSort(end, axis) => (Kernel::ArgSort(*end, *axis), vec![rows(*axis)]),
            Primitive::CumSum(axis) => (Kernel::CumSum(*axis), vec![rows(*axis)]),
            Primitive::Softmax(axis) => (Kernel::Softmax(*axis), vec![rows(*axis)]),
            Primitive::LayerNorm { epsilon } => (
                Kernel::LayerNorm { epsilon: Real::new(*epsilon) },
                vec![rows(shape.len() - 1), whole(operands[1]), whole(operands[2])],
            ),
            Primitive::GatherElements(axis) => {
                let table = x().clone().following_except(*axis, Span::Follow(DEPTH));
                (Kernel::GatherElements(*axis), vec![table, operands[1].clone().following()])
            }
            Primitive::ScatterElements(op, axis) => {
                let all = |value: &Value| value.clone().following_except(*axis, Span::Whole);
                let operands = vec![x().clone().following(), all(operands[1]), all(operands[2])];
                (Kernel::Scatter(*op, *axis), operands)
            }
        };
        self.fuser.op(kernel, operands, dtype, shape)
    }

    /// The host's products give the type of their left operand, which they would widen anyway.
    fn left_factor(&mut self, x: &Value, result: DType) -> Value {
        if self.on_host && self.fuser.dtype(x) != result {
            return self.map_as_stored(Function::Cast, x, result);
        }
        x.clone()
    }

    fn sums(&self, factor: &Value) -> DType {
        let dtype = self.fuser.dtype(factor);
        if dtype == DType::F16 && self.partials == Partials::F16 { dtype } else { widened(dtype) }
    }

    fn matmul(&mut self, a: &Value, b: &Value, node: &Node) -> Value {
        let batch = &node.shape[..node.shape.len() - 2];
        let batched = |value: &Value| {
            let shape = [batch, &value.shape()[value.shape().len() - 2..]].concat();
            value.with_view(value.view.broadcast(&shape).without_repeats(batch.len()))
        };
        let (mut a, mut b, mut shape) = (batched(a), batched(b), node.shape.clone());
        // Along an axis where both operands repeat, so does the result.
        for (axis, len) in shape[..batch.len()].iter_mut().enumerate() {
            *len = a.shape()[axis].max(b.shape()[axis]);
        }
        let result = View::dense(&shape).broadcast(&node.shape);

        // Where every batch meets the same matrix, the batches are just more rows.
        let (b_batch, matrix) = b.shape().split_at(batch.len());
        let rows = volume(&shape[..=batch.len()]);
        if volume(b_batch) == 1
            && let Some(a_view) = a.view.reshape(&[rows, matrix[0]])
            && let Some(b_view) = b.view.reshape(matrix)
        {
            shape = vec![rows, matrix[1]];
            (a, b) = (a.with_view(a_view), b.with_view(b_view));
        }

        let kernel = Kernel::MatMul { sums: self.sums(&a) };
        let operands = [
            a.following_except(shape.len() - 1, Span::Follow(DEPTH)),
            b.following_except(shape.len() - 2, Span::Follow(DEPTH)),
        ];
        self.fuser.op(kernel, operands, node.dtype, &shape).with_view(result)
    }

    fn map_as_stored(&mut self, function: Function, x: &Value, dtype: DType) -> Value {
        let order = StorageOrder::of(&x.view).unwrap_or(StorageOrder::of_graph(x.shape().len()));
        let x = order.stored(x);
        order.as_in_graph(&self.fuser.map(function, &[&x], dtype, x.shape()))
    }

    fn attention(&mut self, attention: &Attention, node: &Node) -> Value {
        let [query, keys_across, value] = attention.operands.map(|id| self.value(id));
        let swapped = |rank: usize, axis: usize| {
            let mut order: Dims = (0..rank).collect();
            order.swap(axis, axis + 1);
            order
        };
        let rank = keys_across.shape().len();
        let key = keys_across.with_view(keys_across.view.permute(&swapped(rank, rank - 2)));
        let operands =
            [query, key, value].into_iter().chain(attention.mask.map(|id| self.value(id)));
        let operands: Vec<Operand> = operands.map(|value| whole(&value)).collect();

        let order = swapped(node.shape.len(), node.shape.len() - 3);
        let shape = View::dense(&node.shape).permute(&order).shape;
        let kernel = Kernel::Attention { scale: Real::new(attention.scale) };
        let result = self.fuser.op(kernel, operands, node.dtype, &shape);
        result.with_view(result.view.permute(&order))
    }

    fn conv(
        &mut self,
        x: &Value,
        weights: &Value,
        windows: &[Window],
        groups: usize,
        node: &Node,
    ) -> Value {
        let grouped = |shape: &[usize], axis: usize| {
            [&shape[..axis], &[groups, shape[axis] / groups], &shape[axis + 1..]].concat()
        };
        let (mut x, mut windows) =
            (self.fuser.reshape(x, &grouped(x.shape(), 1)), windows.to_vec());
        if !self.on_host {
            skip_unread(&mut x.view, &mut windows);
        }
        let x = windowed(x.following_except(2, Span::Follow(DEPTH)), &windows);
        let (weights, mut spans) =
            whole(&self.fuser.reshape(weights, &grouped(weights.shape(), 0)));
        spans[..3].copy_from_slice(&[Span::Follow(2), Span::Follow(3), Span::Follow(DEPTH)]);

        let kernel = Kernel::Conv { sums: self.sums(&x.0) };
        let (operands, shape) = ([x, (weights, spans)], grouped(&node.shape, 1));
        if !self.on_host {
            let result = self.fuser.op(kernel, operands, node.dtype, &shape);
            return result.with_view(View::dense(&node.shape));
        }
        let order = StorageOrder::grouped_channels_last(shape.len());
        let operands = operands.map(|operand| order.for_stored_result(operand));
        let result = self.fuser.op(kernel, operands, node.dtype, &order.arrange(&shape));
        let order = StorageOrder::channels_last(node.shape.len());
        order.as_in_graph(&result.with_view(View::dense(&order.arrange(&node.shape))))
    }

    fn pool(&mut self, op: ReduceOp, x: &Value, windows: &[Window], node: &Node) -> Value {
        let (kernel, operand) = (Kernel::Pool(op), windowed(x.clone().following(), windows));
        let order = StorageOrder::channels_last(node.shape.len());
        let suits =
            self.on_host && node.dtype == DType::F32 && node.shape[1] >= MIN_POOLED_CHANNELS;
        if !(suits && order.is_that_of(x)) {
            return self.fuser.op(kernel, [operand], node.dtype, &node.shape);
        }
        let (operand, shape) = (order.for_stored_result(operand), order.arrange(&node.shape));
        order.as_in_graph(&self.fuser.op(kernel, [operand], node.dtype, &shape))
    }

    fn gather(&mut self, table: &Value, indices: &Value, axis: usize, node: &Node) -> Value {
        let mut shape = Dims::from_elem(1, table.shape().len());
        shape[axis] = indices.view.len();
        let indices = self.fuser.reshape(indices, &shape).following();
        let table = table.clone().following_except(axis, Span::Follow(DEPTH));
        let mut result_shape = table.0.view.shape.clone();
        result_shape[axis] = shape[axis];
        let result =
            self.fuser.op(Kernel::Gather(axis), [table, indices], node.dtype, &result_shape);
        result.with_view(View::dense(&node.shape))
    }
}

fn whole(value: &Value) -> Operand {
    (value.clone(), PerAxis::from_elem(Span::Whole, value.shape().len()))
}

/// Slides the windows along the operand's last axes.
fn windowed((value, mut spans): Operand, windows: &[Window]) -> Operand {
    let first = spans.len() - windows.len();
    for (axis, window) in (first..).zip(windows) {
        spans[axis] = Span::Window(axis + 1, *window);
    }
    (value, spans)
}

/// Turns the stride of a window of one position into the view's, so that no tile receives the
/// elements in between.
fn skip_unread(view: &mut View, windows: &mut [Window]) {
    let axes = view.shape.iter_mut().zip(&mut view.strides).rev();
    for ((len, stride), window) in axes.zip(windows.iter_mut().rev()) {
        if (window.size, window.before, window.after) == (1, 0, 0) && window.stride < *len {
            (*len, *stride) = (len.div_ceil(window.stride), *stride * window.stride as isize);
            window.stride = 1;
        }
    }
}

/// Places the values one after another along an axis.
fn abutting(values: Vec<Value>, axis: usize) -> Vec<Operand> {
    let mut end = 0;
    let place = |value: Value| {
        let before = end;
        end += value.shape()[axis];
        value.following_except(axis, Span::Placed { axis: axis + 1, before, step: 1 })
    };
    values.into_iter().map(place).collect()
}
