//! Conditions on dimensions and types.

use crate::{Operand, SliceBound, element::Instance, operand::Given, seal::Seal};
use std::ops;
use tilewright_ir::{self as ir, DType, primitive::CompareOp};

/// A `bool` that may depend on symbols. It is what `bool` means inside `graph!`.
// It is kept as a dimension that is 0 or 1.
#[derive(Clone, Copy, Debug)]
pub struct Condition<'g>(pub(super) ir::Dim<'g>);

impl<'g> Condition<'g> {
    /// Its value, unless that depends on a symbol.
    pub fn get(self) -> Option<bool> {
        self.0.get().map(|value| value != 0)
    }

    pub(super) fn compare(left: ir::Dim<'g>, op: CompareOp, right: ir::Dim<'g>) -> Self {
        if let Some(answer) = left.compare(op, right) {
            return answer.into_condition();
        }
        let below = |a: ir::Dim<'g>, b: ir::Dim<'g>| Self((b - a).max(0).min(1));
        match op {
            CompareOp::Lt => below(left, right),
            CompareOp::Gt => below(right, left),
            CompareOp::Le => !below(right, left),
            CompareOp::Ge => !below(left, right),
            CompareOp::Ne => Self(below(left, right).0.max(below(right, left).0)),
            CompareOp::Eq => !Self::compare(left, CompareOp::Ne, right),
        }
    }
}

impl ops::Not for Condition<'_> {
    type Output = Self;

    fn not(self) -> Self {
        Self(ir::Dim::fixed(1) - self.0)
    }
}

/// A `bool`, or inside `graph!` a comparison of dimensions.
#[diagnostic::on_unimplemented(
    message = "a condition must be known before the graph runs, and `{Self}` is not",
    label = "compare dimensions or constants; choose between tensors with `select`"
)]
pub trait IntoCondition<'g> {
    #[doc(hidden)]
    const SEAL: Seal;

    #[doc(hidden)]
    fn into_condition(self) -> Condition<'g>;
}

#[diagnostic::do_not_recommend]
impl<'g> IntoCondition<'g> for Condition<'g> {
    const SEAL: Seal = Seal;

    fn into_condition(self) -> Self {
        self
    }
}

#[diagnostic::do_not_recommend]
impl<'g> IntoCondition<'g> for bool {
    const SEAL: Seal = Seal;

    fn into_condition(self) -> Condition<'g> {
        Condition(ir::Dim::fixed(self.into()))
    }
}

#[diagnostic::do_not_recommend]
impl<'g> Operand<'g, bool> for Condition<'g> {
    type Shape = ();

    fn into_given(self) -> Given<'g> {
        Given::Integer(self.0)
    }
}

#[diagnostic::do_not_recommend]
impl<'g> SliceBound<'g> for Condition<'g> {
    fn into_position(self) -> ir::Dim<'g> {
        self.0
    }
}

#[diagnostic::do_not_recommend]
impl Instance for Condition<'_> {
    const DTYPE: DType = DType::Bool;
}
