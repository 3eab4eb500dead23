//! Integers that the run computes, as far as a slice needs to know them.
//!
//! `x[i : i + 2]` has a fixed length because both bounds are the same multiple of one unknown.

use super::{
    follow,
    node::Node,
    operand::product,
    tensors::{ONE, ZERO},
};
use std::rc::Rc;
use tilewright_ir::{DType, Dim, Value, primitive::CompareOp};

/// `factor * unknown + offset`, as the one element of a tensor.
#[derive(Clone)]
pub(crate) struct Position<'g> {
    unknown: Rc<Unknown<'g>>,
    factor: Dim<'g>,
    offset: Dim<'g>,
}

/// Two are the same only if they share their address.
struct Unknown<'g> {
    /// If it counts the turns of a loop, their most.
    turns: Option<Dim<'g>>,
}

impl<'g> Position<'g> {
    /// The number of turns so far, of a loop that may have a most.
    pub(crate) fn turn(turns: Option<Dim<'g>>) -> Self {
        Self { unknown: Unknown { turns }.into(), factor: ONE, offset: ZERO }
    }

    /// A tensor as an unknown of its own, if it is one integer that only the run knows.
    pub(crate) fn of(value: Value<'g>) -> Option<Self> {
        let is_one_integer = value.dtype() == DType::I64
            && value.rank() <= 1
            && !value.is_constant()
            && product(&value.dims()).get() == Some(1);
        is_one_integer.then(|| Self::turn(None))
    }

    /// The result of a node, if it follows from one position and a dimension.
    pub(crate) fn after(node: &Node<'_, 'g>, result: Value<'g>) -> Option<Self> {
        Self::of(result)?;
        let position = |index| node.operand(index).ok()?.position.clone();
        let with_number = |index: usize| {
            let [number] = follow::input(node, 1 - index)?[..] else { return None };
            Some((position(index)?, number))
        };
        let either = || with_number(0).or_else(|| with_number(1));
        match node.step.operator.as_str() {
            "Cast" | "Identity" | "Reshape" | "Squeeze" | "Unsqueeze" => position(0),
            "Concat" if node.step.inputs.len() == 1 => position(0),
            "Add" => either().map(|(it, number)| it.mapped(ONE, number)),
            "Mul" => either().map(|(it, number)| it.mapped(number, ZERO)),
            "Sub" => (with_number(0).map(|(it, number)| it.mapped(ONE, ZERO - number)))
                .or_else(|| with_number(1).map(|(it, number)| it.mapped(ZERO - ONE, number))),
            _ => None,
        }
    }

    fn mapped(self, factor: Dim<'g>, offset: Dim<'g>) -> Self {
        Self { factor: self.factor * factor, offset: self.offset * factor + offset, ..self }
    }

    /// How far `end` lies after it, if that is always the same.
    pub(crate) fn distance_to(&self, end: &Self) -> Option<Dim<'g>> {
        let is_parallel = Rc::ptr_eq(&self.unknown, &end.unknown)
            && self.factor.compare(CompareOp::Eq, end.factor) == Some(true);
        is_parallel.then(|| end.offset - self.offset).filter(|&len| is_at_most(ZERO, len))
    }

    /// Whether `len` elements from it on surely lie in an axis of the length `bound`.
    pub(super) fn leaves_room(&self, len: Dim<'g>, bound: Dim<'g>) -> bool {
        let Some(turns) = self.unknown.turns else { return false };
        let (first, last) = (self.offset, self.factor * (turns - 1) + self.offset);
        let spans = |least, most: Dim<'g>| is_at_most(ZERO, least) && is_at_most(most + len, bound);
        (is_at_most(ZERO, self.factor) && spans(first, last))
            || (is_at_most(self.factor, ZERO) && spans(last, first))
    }
}

fn is_at_most<'g>(a: Dim<'g>, b: Dim<'g>) -> bool {
    a.compare(CompareOp::Le, b) == Some(true)
}
