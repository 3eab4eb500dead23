//! A result may be stored with its axes in another order than the graph's: an image
//! has its channels last. Operators that do not mind the order keep it, and so transpose nothing.

use super::{
    Source, Value,
    fuse::{Fuser, Operand},
};
use crate::geometry::{DEPTH, Dims, Span, View, volume};
use std::cmp::Reverse;
use tilewright_ir::{primitive::Primitive, valid::Node};

/// The axes of a tensor, from the outermost in memory to the innermost.
pub(crate) struct StorageOrder(Dims);

impl StorageOrder {
    pub fn of_graph(rank: usize) -> Self {
        Self((0..rank).collect())
    }

    /// `[n, spatial.., c]`.
    pub fn channels_last(rank: usize) -> Self {
        Self([0].into_iter().chain(2..rank).chain([1]).collect())
    }

    /// `[n, spatial.., group, c]`.
    pub fn grouped_channels_last(rank: usize) -> Self {
        Self([0].into_iter().chain(3..rank).chain([1, 2]).collect())
    }

    /// The order in which to compute a node, unless it is the graph's.
    pub fn to_keep(fuser: &Fuser, node: &Node, operands: &[Value]) -> Option<Self> {
        let of = |value: &Value| {
            Self::of(&value.view).filter(|_| matches!(fuser.source(value), Source::Computed))
        };
        let order = match node.primitive {
            Primitive::Unary(_)
            | Primitive::Binary(_)
            | Primitive::Compare(_)
            | Primitive::Select
            | Primitive::Cast(_) => {
                let whole = operands.iter().filter(|value| value.shape() == node.shape);
                let ordered = whole.filter_map(|value| Some((value, of(value)?)));
                // The one that would take this node on as a stage decides.
                ordered.max_by_key(|(value, _)| fuser.open_producer(value))?.1
            }
            Primitive::Reduce(..) | Primitive::Pad(_) => of(&operands[0])?,
            Primitive::Concat(_) => {
                let order = of(operands.iter().max_by_key(|value| volume(value.shape()))?)?;
                operands.iter().all(|value| order.is_that_of(value)).then_some(order)?
            }
            _ => return None,
        };
        (!order.0.is_sorted()).then_some(order)
    }

    /// `None` if the view skips or repeats elements. Axes of length 1 stay where they are.
    pub fn of(view: &View) -> Option<Self> {
        let mut order: Dims = (0..view.shape.len()).collect();
        let slots: Dims = order.iter().copied().filter(|&axis| view.shape[axis] > 1).collect();
        let mut sorted = slots.clone();
        sorted.sort_by_key(|&axis| Reverse(view.strides[axis]));
        slots.iter().zip(sorted).for_each(|(&slot, axis)| order[slot] = axis);
        view.permute(&order).is_contiguous().then_some(Self(order))
    }

    pub fn is_that_of(&self, value: &Value) -> bool {
        value.view.permute(&self.0).is_contiguous()
    }

    /// Where one of the graph's axes is stored.
    fn position(&self, axis: usize) -> usize {
        self.0.iter().position(|&stored| stored == axis).expect("an order has every axis")
    }

    /// Reorders what has an item for each axis.
    pub fn arrange<T: Clone>(&self, items: &[T]) -> Vec<T> {
        self.0.iter().map(|&axis| items[axis].clone()).collect()
    }

    /// The node that does the same to operands that are [stored](Self::stored) in this order.
    pub fn node(&self, node: &Node) -> Node {
        let primitive = match &node.primitive {
            Primitive::Reduce(op, axes) => {
                let mut axes: Vec<usize> = axes.iter().map(|&axis| self.position(axis)).collect();
                axes.sort_unstable();
                Primitive::Reduce(*op, axes)
            }
            Primitive::Pad(padding) => Primitive::Pad(self.arrange(padding)),
            Primitive::Concat(axis) => Primitive::Concat(self.position(*axis)),
            elementwise => elementwise.clone(),
        };
        Node { primitive, shape: self.arrange(&node.shape), ..node.clone() }
    }

    /// The same operand of a kernel whose result is stored in this order.
    pub fn for_stored_result(&self, (value, mut spans): Operand) -> Operand {
        for span in &mut spans {
            if let Span::Follow(axis) | Span::Window(axis, _) = span
                && *axis != DEPTH
            {
                *axis = self.position(*axis - 1) + 1;
            }
        }
        (value, spans)
    }

    /// A value with its axes in this order. One of a lower rank broadcasts.
    pub fn stored(&self, value: &Value) -> Value {
        if value.shape().is_empty() {
            return value.clone();
        }
        let mut shape = Dims::from_elem(1, self.0.len() - value.shape().len());
        shape.extend_from_slice(value.shape());
        value.with_view(value.view.broadcast(&shape).permute(&self.0))
    }

    /// Undoes [`stored`](Self::stored).
    pub fn as_in_graph(&self, value: &Value) -> Value {
        let order: Dims = (0..self.0.len()).map(|axis| self.position(axis)).collect();
        value.with_view(value.view.permute(&order))
    }
}
