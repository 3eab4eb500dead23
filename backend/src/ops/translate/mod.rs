//! Walks a graph, and describes each operator as a space of indices, and its operands as spans of it.

mod regions;
mod stored;

use super::{
    Activations, Control, Data, Function, Fuser, Kernel, OpGraph, Operand, Source, StorageOrder,
    Value, activations, joins, widened,
};
use crate::{
    Partials, Precision,
    geometry::{DEPTH, Dims, PerAxis, Span, View, volume},
    store::Lines,
};
use std::collections::{HashMap, HashSet};
use tilewright_ir::{
    DType, HostTensor,
    primitive::{Primitive, Window},
    schedule::{Item, Schedule},
    valid::{Node, NodeId, ValidGraph},
};

/// Where an engine departs from the plain translation of a node.
pub(crate) trait Dialect {
    /// The value of a node that has elements. [`Translator::primitive`] gives the plain one.
    fn node(&self, translator: &mut Translator, id: NodeId, node: &Node) -> Value;
}

/// Turns the nodes that a batch needs into fused operators. `dialect` is given each node's uses,
/// and takes them from the parts of what it has one kernel for.
pub(crate) fn translate<D: Dialect>(
    graph: &ValidGraph,
    precision: &Precision,
    dialect: impl FnOnce(&mut [usize], &Activations) -> D,
) -> OpGraph {
    let Some((first, _)) = graph.nodes().next() else { return OpGraph::default() };
    let mut uses = graph.count_uses(graph.roots());
    let activations = activations::find_all(graph, &mut uses);
    let dialect = &dialect(&mut uses, &activations);
    joins::absorb_inner(graph, &mut uses);
    let schedule = &Schedule::new(graph, &uses);
    let (fuser, values) = (Fuser::new(first), vec![None; uses.len()]);
    let changed = regions::changed_in_place(graph, &uses);
    let mut translator = Translator {
        graph,
        schedule,
        dialect,
        uses,
        activations,
        changed,
        fuser,
        values,
        partials: precision.partials,
        stored: HashMap::new(),
    };

    let Translator { fuser, values, stored, .. } = &mut translator;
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
        if let Some(lines) = precision.stored.get(&position) {
            let bytes = fuser.resident(DType::U8, &lines.shape(), Data::Stored(position));
            stored.insert(position, (lines, bytes.shared()));
        }
    }
    translator.sections(&schedule.top);

    let outputs = graph.outputs().iter().map(|output| translator.value(output.node)).collect();
    let updates = (graph.updates().iter())
        .map(|update| (translator.value(update.parameter).tensor, translator.value(update.value)));
    let updates = updates.filter(|(_, value)| value.view.len() > 0).collect();
    translator.fuser.finish(graph, outputs, updates)
}

pub(crate) struct Translator<'a> {
    pub graph: &'a ValidGraph,
    schedule: &'a Schedule,
    dialect: &'a dyn Dialect,
    /// How often each node is read. The parts of what one kernel computes have 0.
    uses: Vec<usize>,
    activations: Activations,
    /// The nodes whose memory a write or a region would take over.
    changed: HashSet<NodeId>,
    pub fuser: Fuser,
    /// For each node that has been translated.
    values: Vec<Option<Value>>,
    partials: Partials,
    /// The bytes of each parameter that is stored, by its position.
    stored: HashMap<usize, (&'a Lines, Value)>,
}

impl Translator<'_> {
    fn sections(&mut self, mut items: &[Item]) {
        for (section, first) in self.graph.sections() {
            let is_reached = |item: &Item| match *item {
                Item::Node(id) => id.index() >= first,
                Item::Region(id) => self.graph[id].turn.index() >= first,
            };
            let before;
            (before, items) =
                items.split_at(items.iter().position(is_reached).unwrap_or(items.len()));
            self.items(before);
            self.fuser.control(Control::Begin(section));
        }
        self.items(items);
    }

    fn items(&mut self, items: &[Item]) {
        for &item in items {
            match item {
                Item::Node(id) => {
                    self.fuser.node = id;
                    let value = self.node(id, &self.graph[id]);
                    let value = self.set_aside(id, value);
                    if self.graph.refuses(id).is_some() {
                        self.fuser.control(Control::Inspect { value: value.clone(), node: id });
                    }
                    let is_shared = self.uses[id.index()] > 1;
                    self.values[id.index()] = Some(if is_shared { value.shared() } else { value });
                }
                Item::Region(id) => self.region(id),
            }
        }
    }

    fn node(&mut self, id: NodeId, node: &Node) -> Value {
        if node.is_empty() {
            let empty = HostTensor::from_bytes(node.dtype, node.shape.clone(), []);
            return self.fuser.constant(empty.expect("an empty shape needs no bytes"));
        }
        match self.activations.get(&id) {
            Some(&(function, argument)) => {
                self.map_as_stored(function, &self.value(argument), node.dtype)
            }
            None => self.with_stored(node).unwrap_or_else(|| self.dialect.node(self, id, node)),
        }
    }

    pub fn value(&self, id: NodeId) -> Value {
        self.values[id.index()].clone().expect("operands come before their users")
    }

    pub fn operands(&self, node: &Node) -> Vec<Value> {
        let values = |ids: &[NodeId]| ids.iter().map(|&id| self.value(id)).collect();
        match node.primitive {
            Primitive::Concat(_) => values(&joins::parts(self.graph, &self.uses, node)),
            _ => values(node.reads()),
        }
    }

    /// An operator with the type and shape of a node.
    pub(super) fn op(
        &mut self,
        kernel: Kernel,
        operands: impl IntoIterator<Item = Operand>,
        node: &Node,
    ) -> Value {
        self.fuser.op(kernel, operands, node.dtype, &node.shape)
    }

    pub(super) fn map(&mut self, function: Function, arguments: &[Value], node: &Node) -> Value {
        self.fuser.map(function, &Vec::from_iter(arguments), node.dtype, &node.shape)
    }

    /// The type in which a product of this factor is summed.
    pub fn sums(&self, factor: &Value) -> DType {
        let dtype = self.fuser.dtype(factor);
        if dtype == DType::F16 && self.partials == Partials::F16 { dtype } else { widened(dtype) }
    }

    pub(super) fn matmul(&mut self, a: &Value, b: &Value, node: &Node) -> Value {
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

        let kernel = Kernel::MatMul(self.sums(&a));
        let operands = [
            a.following_except(shape.len() - 1, Span::Follow(DEPTH)),
            b.following_except(shape.len() - 2, Span::Follow(DEPTH)),
        ];
        self.fuser.op(kernel, operands, node.dtype, &shape).with_view(result)
    }

    pub fn map_as_stored(&mut self, function: Function, x: &Value, dtype: DType) -> Value {
        let order = StorageOrder::of(&x.view).unwrap_or(StorageOrder::of_graph(x.shape().len()));
        let x = order.stored(x);
        order.as_in_graph(&self.fuser.map(function, &[&x], dtype, x.shape()))
    }

    /// The kernel and operands of a convolution, and the shape of its result with the groups apart.
    pub fn conv(
        &mut self,
        x: &Value,
        weights: &Value,
        windows: &[Window],
        groups: usize,
        shape: &[usize],
    ) -> (Kernel, [Operand; 2], Vec<usize>) {
        let grouped = |shape: &[usize], axis: usize| {
            [&shape[..axis], &[groups, shape[axis] / groups], &shape[axis + 1..]].concat()
        };
        let x = self.fuser.reshape(x, &grouped(x.shape(), 1));
        let x = windowed(x.following_except(2, Span::Follow(DEPTH)), windows);
        let (weights, mut spans) =
            whole(&self.fuser.reshape(weights, &grouped(weights.shape(), 0)));
        spans[..3].copy_from_slice(&[Span::Follow(2), Span::Follow(3), Span::Follow(DEPTH)]);
        (Kernel::Conv(self.sums(&x.0)), [x, (weights, spans)], grouped(shape, 1))
    }

    pub(super) fn gather(
        &mut self,
        table: &Value,
        indices: &Value,
        axis: usize,
        node: &Node,
    ) -> Value {
        self.gather_as_table(table, indices, axis).with_view(View::dense(&node.shape))
    }

    /// The result has the table's axes, with all indices along one.
    fn gather_as_table(&mut self, table: &Value, indices: &Value, axis: usize) -> Value {
        let dtype = self.fuser.dtype(table);
        let mut shape = Dims::from_elem(1, table.shape().len());
        shape[axis] = indices.view.len();
        let indices = self.fuser.reshape(indices, &shape).following();
        let table = table.clone().following_except(axis, Span::Follow(DEPTH));
        let mut result_shape = table.0.view.shape.clone();
        result_shape[axis] = shape[axis];
        self.fuser.op(Kernel::Gather(axis), [table, indices], dtype, &result_shape)
    }
}

pub(crate) fn whole(value: &Value) -> Operand {
    (value.clone(), PerAxis::from_elem(Span::Whole, value.shape().len()))
}

/// Slides the windows along the operand's last axes.
pub(crate) fn windowed((value, mut spans): Operand, windows: &[Window]) -> Operand {
    let first = spans.len() - windows.len();
    for (axis, window) in (first..).zip(windows) {
        spans[axis] = Span::Window(axis + 1, *window);
    }
    (value, spans)
}

/// The operands of a scatter, whose depth counts the updates along `axis`.
pub(super) fn scattering([x, at, updates]: [&Value; 3], axis: usize) -> [Operand; 3] {
    let along = |value: &Value| {
        let mut view = value.aligned(value.shape()).view;
        view.shape[axis] = value.shape()[axis];
        value.with_view(view).following_except(axis, Span::Follow(DEPTH))
    };
    [x.aligned(x.shape()).following(), along(at), along(updates)]
}

/// Places the values one after another along an axis.
pub(super) fn abutting(values: &[Value], axis: usize) -> Vec<Operand> {
    let mut end = 0;
    let place = |value: Value| {
        let before = end;
        end += value.shape()[axis];
        value.following_except(axis, Span::Placed { axis: axis + 1, before, step: 1 })
    };
    values.iter().cloned().map(place).collect()
}
