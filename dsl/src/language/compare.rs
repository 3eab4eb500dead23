//! Comparisons, `&&`, `||` and `assert!` in a body.

use super::{
    condition::{Condition, IntoCondition},
    item::{Item, View},
};
use crate::{Builder, Dim, Operand, Scalar, Tensor};
use tilewright_ir::{self as ir, DType, DiagnosticKind, Element, Failure, primitive::CompareOp};

/// `Output` is a parameter because rustc reports an associated type that fails a second time.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be compared with `{Right}`",
    label = "compare numbers, element types, or a tensor with its own element type"
)]
pub trait Compare<Right, Output> {
    fn compare(self, op: CompareOp, right: Right) -> Output;
}

#[diagnostic::do_not_recommend]
impl<'g> Compare<Self, Condition<'g>> for Dim<'g> {
    fn compare(self, op: CompareOp, right: Self) -> Condition<'g> {
        Condition::compare(self.0, op, right.0)
    }
}

#[diagnostic::do_not_recommend]
impl Compare<Self, Self> for Condition<'_> {
    fn compare(self, op: CompareOp, right: Self) -> Self {
        Condition::compare(self.0, op, right.0)
    }
}

#[diagnostic::do_not_recommend]
impl<'g> Compare<Self, Condition<'g>> for Scalar<'g> {
    fn compare(self, op: CompareOp, right: Self) -> Condition<'g> {
        let refusal = |kind, cause| Condition(ir::Dim::invalid(kind, cause));
        let (left, right) = match self.0.known("").and_then(|left| Ok((left, right.0.known("")?))) {
            Ok(sides) => sides,
            Err(Failure::Other(DiagnosticKind::Value, _)) => {
                let cause = "a float comes from an integer division that is inexact or by zero; \
                             write `a as f32 / b`";
                return refusal(DiagnosticKind::Value, cause);
            }
            Err(_) => return refusal(DiagnosticKind::NotConstant, "a float depends on a symbol"),
        };
        match left.partial_cmp(&right) {
            Some(order) => Dim::from(order as i8).compare(op, Dim::from(0)),
            None => (op == CompareOp::Ne).into_condition(),
        }
    }
}

#[diagnostic::do_not_recommend]
impl<'g> Compare<Self, Condition<'g>> for DType {
    fn compare(self, op: CompareOp, right: Self) -> Condition<'g> {
        Dim::from(self as u8).compare(op, Dim::from(right as u8))
    }
}

#[diagnostic::do_not_recommend]
impl<'g, E: Element, R: Operand<'g, E>> Compare<R, Tensor<'g, bool>> for Tensor<'g, E> {
    #[track_caller]
    fn compare(self, op: CompareOp, right: R) -> Tensor<'g, bool> {
        match op {
            CompareOp::Eq => self.eq(right),
            CompareOp::Ne => self.ne(right),
            CompareOp::Lt => self.lt(right),
            CompareOp::Le => self.le(right),
            CompareOp::Gt => self.gt(right),
            CompareOp::Ge => self.ge(right),
        }
    }
}

macro_rules! number_on_the_left {
    ($($left:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<'g, E: Element> Compare<Tensor<'g, E>, Tensor<'g, bool>> for $left
        where
            Self: Operand<'g, E>,
        {
            #[track_caller]
            fn compare(self, op: CompareOp, right: Tensor<'g, E>) -> Tensor<'g, bool> {
                right.compare(mirrored(op), self)
            }
        }
    )*};
}

number_on_the_left!(Dim<'g>, Scalar<'g>);

fn mirrored(op: CompareOp) -> CompareOp {
    match op {
        CompareOp::Lt => CompareOp::Gt,
        CompareOp::Le => CompareOp::Ge,
        CompareOp::Gt => CompareOp::Lt,
        CompareOp::Ge => CompareOp::Le,
        CompareOp::Eq | CompareOp::Ne => op,
    }
}

#[track_caller]
pub fn compare<R, Output>(left: impl Compare<R, Output>, op: CompareOp, right: R) -> Output {
    left.compare(op, right)
}

/// Whether the left side of `&&` or `||` is known to be `value`.
pub fn is_surely<'g>(side: &impl Item<'g>, value: bool) -> bool {
    matches!(side.clone().__view(), View::Integer(side) if side.get() == Some(value.into()))
}

/// One bound for both sides, so that two masks give one error.
#[diagnostic::on_unimplemented(
    message = "`&&` and `||` take conditions that are known before the graph runs",
    label = "tensors of bool are joined with `&` and `|`"
)]
pub trait Logic<'g, Right> {
    fn sides(self, right: Option<Right>) -> (Condition<'g>, Option<Condition<'g>>);
}

#[diagnostic::do_not_recommend]
impl<'g, Left: IntoCondition<'g>, Right: IntoCondition<'g>> Logic<'g, Right> for Left {
    fn sides(self, right: Option<Right>) -> (Condition<'g>, Option<Condition<'g>>) {
        (self.into_condition(), right.map(Right::into_condition))
    }
}

/// `left && right` if `absorbing` is false, and `left || right` if it is true. `right` is `None`
/// where `left` has decided.
pub fn logic<'g, R>(absorbing: bool, left: impl Logic<'g, R>, right: Option<R>) -> Condition<'g> {
    match left.sides(right) {
        (left, None) => left,
        // It decides even if the left side is open.
        (_, Some(right)) if is_surely(&right, absorbing) => right,
        (left, Some(right)) if absorbing => Condition(left.0.max(right.0)),
        (left, Some(right)) => Condition(left.0.min(right.0)),
    }
}

/// `assert!(left op right)`. The message shows both values if they are dimensions.
#[track_caller]
pub fn assert_compares<'g, R: Item<'g>, Output: IntoCondition<'g>>(
    g: &'g Builder,
    mut left: impl Item<'g> + Compare<R, Output>,
    op: CompareOp,
    mut right: R,
    claim: &str,
) {
    if let (View::Integer(left), View::Integer(right)) = (left.__view(), right.__view()) {
        let cause = || claim.to_owned();
        g.0.operator("assert", &[], || {
            g.0.require((left, op, right), DiagnosticKind::Assertion, cause)
        });
    } else {
        assert_holds(g, left.compare(op, right), claim);
    }
}

#[track_caller]
pub fn assert_holds<'g>(g: &'g Builder, condition: impl IntoCondition<'g>, claim: &str) {
    let holds = condition.into_condition().0;
    g.0.operator("assert", &[], || g.0.require_nonzero(holds, DiagnosticKind::Assertion, claim));
}
