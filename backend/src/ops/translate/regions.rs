//! Regions, and slices at positions that depend on data, as controls.

use super::Translator;
use crate::{
    geometry::volume,
    ops::{Control, SliceOf, Source, TensorId, Value},
};
use std::collections::HashSet;
use tilewright_ir::{
    DType, HostTensor,
    primitive::Primitive,
    region::RegionId,
    valid::{Node, NodeId, ValidGraph},
};

pub(super) fn changed_in_place(graph: &ValidGraph, uses: &[usize]) -> HashSet<NodeId> {
    let changes = graph.nodes().filter(|(id, node)| {
        uses[id.index()] > 0
            && matches!(node.primitive, Primitive::WriteSlice(_) | Primitive::Carried)
    });
    changes.map(|(_, node)| node.operands[0]).collect()
}

impl Translator<'_> {
    /// Stores a small slice of a tensor that is changed in place. As a view that is read after the
    /// change, it would have all of the tensor copied.
    pub(super) fn set_aside(&mut self, id: NodeId, value: Value) -> Value {
        let graph = self.graph;
        if !matches!(graph[id].primitive, Primitive::Slice(_)) || graph[id].is_empty() {
            return value;
        }
        let viewed = |&view: &NodeId| {
            let whole = *graph[view].operands.first()?;
            (self.values[whole.index()].as_ref()?.tensor == value.tensor).then_some(whole)
        };
        let is_small_part = std::iter::successors(viewed(&id), viewed).any(|whole| {
            self.changed.contains(&whole) && 2 * value.view.len() < volume(&graph[whole].shape)
        });
        if is_small_part { self.fuser.copy(&value, value.shape()) } else { value }
    }

    pub(super) fn region(&mut self, id: RegionId) {
        let (graph, region, body) = (self.graph, &self.graph[id], &self.schedule[id]);
        let operand = |id: NodeId| graph[id].operands[0];
        let mut carried = Vec::new();
        for it in &body.carried {
            let tensor = self.define(it.node).tensor;
            carried.push((tensor, self.value(operand(it.node))));
        }
        // A stack is carried too, and each turn writes its row.
        let mut stacks = Vec::new();
        for &stacked in &body.stacked {
            let Node { dtype, ref shape, .. } = graph[stacked];
            let stack = self.computed(stacked, dtype, &[shape[0], volume(&shape[1..])]);
            let zero = HostTensor::from_bytes(dtype, [], vec![0; dtype.size()]);
            let zero = self.fuser.constant(zero.expect("it has one element"));
            carried.push((stack.tensor, zero.with_view(zero.view.broadcast(stack.shape()))));
            stacks.push(stack);
        }
        let counts = self.uses[region.turn.index()] > 0 || !stacks.is_empty();
        let turn = counts.then(|| self.define(region.turn).tensor);
        let condition = region.turns.condition().map(|(condition, _)| self.value(condition));
        self.fuser.control(Control::Enter { region: id, carried, turn, condition });

        self.items(&body.items);

        let tensor = |this: &Self, id| this.value(id).tensor;
        let mut next: Vec<(TensorId, Value)> =
            body.carried.iter().map(|it| (tensor(self, it.node), self.value(it.next))).collect();
        let mut results = Vec::new();
        for (&node, stack) in body.stacked.iter().zip(stacks) {
            self.fuser.node = node;
            let row = self.fuser.reshape(&self.value(operand(node)), &[1, stack.shape()[1]]);
            next.push((stack.tensor, self.write([&stack, &self.value(region.turn)], 0, row)));
            results.push((self.define(node).tensor, stack.tensor));
        }
        for &node in &body.last {
            results.push((self.define(node).tensor, tensor(self, operand(node))));
        }
        self.fuser.control(Control::Exit { next, results });
    }

    pub(in crate::ops) fn read(
        &mut self,
        place: [&Value; 2],
        axis: usize,
        shape: &[usize],
    ) -> Value {
        let slice = self.slice_of(place, axis);
        let result = self.computed(slice.node, self.fuser.dtype(&slice.whole), shape);
        self.fuser.control(Control::Read { slice, shape: shape.into(), result: result.tensor });
        result
    }

    pub(in crate::ops) fn write(&mut self, place: [&Value; 2], axis: usize, part: Value) -> Value {
        let slice = self.slice_of(place, axis);
        let result = self.computed(slice.node, self.fuser.dtype(&part), slice.whole.shape());
        self.fuser.control(Control::Write { slice, part, result: result.tensor });
        result
    }

    fn slice_of(&self, [whole, position]: [&Value; 2], axis: usize) -> SliceOf {
        SliceOf { whole: whole.clone(), axis, position: position.clone(), node: self.fuser.node }
    }

    /// Gives a node a tensor that a control fills.
    fn define(&mut self, id: NodeId) -> Value {
        let value = self.computed(id, self.graph[id].dtype, &self.graph[id].shape);
        self.values[id.index()].insert(value).clone()
    }

    fn computed(&mut self, node: NodeId, dtype: DType, shape: &[usize]) -> Value {
        self.fuser.node = node;
        self.fuser.tensor(dtype, shape, Source::Computed)
    }
}
