//! What a rule is given, and what several rules need.

use super::forward::Forward;
use crate::{
    Dim, Value,
    primitive::Padding,
    rules::Cut,
    valid::{Node, NodeId},
};

/// A forward node, and the gradient of its result. Neither it nor the operand in question is empty.
pub(super) struct Step<'a, 'g> {
    pub forward: &'a Forward<'a, 'g>,
    pub id: NodeId,
    pub node: &'a Node,
    pub gradient: Value<'g>,
}

impl<'g> Step<'_, 'g> {
    pub fn operand(&self, position: usize) -> Value<'g> {
        self.forward.value(self.node.operands[position])
    }

    pub fn operand_shape(&self, position: usize) -> &[usize] {
        &self.forward.extension.graph[self.node.operands[position]].shape
    }

    pub fn result(&self) -> Value<'g> {
        self.forward.value(self.id)
    }

    /// Sums over the axes along which an operand was broadcast.
    pub fn summed_to_operand(&self, gradient: Value<'g>, position: usize) -> Value<'g> {
        let operand = self.operand(position);
        let is_repeated = |&axis: &i64| {
            let is_added = axis.unsigned_abs() as usize > operand.rank();
            is_added || operand.dim(axis).get() != gradient.dim(axis).get()
        };
        let axes: Vec<i64> = (-(gradient.rank() as i64)..0).filter(is_repeated).collect();
        gradient.sum(&axes, true).reshape(&operand.dims())
    }
}

/// A tensor of the type and shape of `like`, with one value throughout.
pub(super) fn filled(like: Value, value: f64) -> Value {
    like.scalar_like(value).broadcast_to(&like.dims())
}

/// `value` where the condition holds, and zero elsewhere, even where `value` is not finite.
pub(super) fn masked<'g>(condition: Value<'g>, value: Value<'g>) -> Value<'g> {
    condition.select(value, value.scalar_like(0.0))
}

/// Floats in at least `f32`, for rules whose steps would overflow an `f16`.
pub(super) fn wide(floats: Value) -> Value {
    floats.widened().unwrap_or(floats)
}

pub(super) fn signed(axes: &[usize]) -> Vec<i64> {
    axes.iter().map(|&axis| axis as i64).collect()
}

pub(super) fn dim<'g>(len: usize) -> Dim<'g> {
    Dim::from_integer(len)
}

/// `len` positions from `first` on.
pub(super) fn span<'g>(first: usize, len: usize) -> Cut<Dim<'g>> {
    Cut::range(dim(first), dim(first + len))
}

pub(super) fn pad<'g>(x: Value<'g>, paddings: &[Padding], fill: f64) -> Value<'g> {
    let paddings: Vec<_> = paddings.iter().map(|padding| padding.map(dim)).collect();
    x.pad(&paddings, x.scalar_like(fill))
}
