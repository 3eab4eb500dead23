//! In which runs a gradient gets to a node.
//!
//! Where the loss does not depend on a node, as when only an untaken branch reads it, its gradient
//! is zeros. A rule would multiply those by a slope that may be infinite or NaN, so its share is
//! masked. Eager autograd gets the same by never visiting the node.

use crate::{
    Builder, Value,
    builder::Scope,
    primitive::{BinaryOp, Primitive, ReduceOp, UnaryOp},
};

#[derive(Clone, Copy)]
pub(super) enum Reach<'g> {
    Never,
    /// If a `bool` of rank 0 has this value.
    When(Value<'g>, bool),
    Always,
}

impl<'g> Reach<'g> {
    pub fn not(self) -> Self {
        match self {
            Self::Never => Self::Always,
            Self::When(condition, value) => Self::When(condition, !value),
            Self::Always => Self::Never,
        }
    }

    /// What both sides of an `if` read is always reached, and so needs no mask.
    pub fn or(self, other: Self) -> Self {
        match (self, other.given(self.not())) {
            (Self::Always, _) | (_, Self::Always) => Self::Always,
            (Self::Never, only) | (only, Self::Never) => only,
            (Self::When(condition, _), _) => {
                let builder = condition.builder();
                Self::When(self.value(builder) | other.value(builder), true)
            }
        }
    }

    pub fn and(self, other: Self) -> Self {
        self.not().or(other.not()).not()
    }

    /// The same, in the runs in which `known` holds.
    pub fn given(self, known: Self) -> Self {
        match (self, known) {
            (Self::When(a, wanted), Self::When(b, value)) if a.is(b) => match wanted == value {
                true => Self::Always,
                false => Self::Never,
            },
            _ => self,
        }
    }

    /// As a `bool` of rank 0.
    pub fn value(self, builder: &'g Builder) -> Value<'g> {
        match self {
            Self::When(condition, true) => condition,
            Self::When(condition, false) => !condition,
            Self::Never | Self::Always => builder.constant(matches!(self, Self::Always)),
        }
    }

    /// At the end of a turn, leaves it in a carried flag for [`taken_out`](Self::taken_out). A
    /// `flag` that is given has it of this turn alone. Otherwise a new one has it of any turn.
    pub fn handed_on(self, scope: &Scope<'g>, flag: Option<Value<'g>>) -> Self {
        let builder = scope.turn.builder();
        let (flag, next) = match (flag, self) {
            (Some(flag), _) => (flag, self),
            (None, Self::When(..)) => {
                let flag = scope.carry(Self::Never.value(builder));
                (flag, Self::When(flag, true).or(self))
            }
            (None, Self::Never | Self::Always) => return self,
        };
        scope.hand_on(flag, next.value(builder), "a flag is");
        if matches!(self, Self::When(..)) { Self::When(flag, true) } else { self }
    }

    /// What was handed on, after a region that has a turn when `runs`.
    pub fn taken_out(self, scope: &Scope<'g>, runs: Self) -> Self {
        match self {
            Self::Never => self,
            Self::When(flag, value) => Self::When(scope.last_of(&[flag])[0], value),
            Self::Always => runs,
        }
    }

    /// What the rule of a primitive gave, or zeros in a run that does not reach it.
    pub fn masked(self, primitive: &Primitive, share: Value<'g>) -> Value<'g> {
        if keeps_zeros(primitive) { share } else { self.only(share) }
    }

    /// A share, or zeros in a run that does not reach it.
    pub fn only(self, share: Value<'g>) -> Value<'g> {
        match self {
            Self::When(condition, true) => condition.select(share, share.scalar_like(0.0)),
            Self::When(condition, false) => condition.select(share.scalar_like(0.0), share),
            Self::Never | Self::Always => share,
        }
    }
}

/// Whether the rule only moves and adds gradients. A mask would make a turn that changes one row
/// of a tensor cost what the whole does.
fn keeps_zeros(primitive: &Primitive) -> bool {
    use Primitive::*;
    matches!(
        primitive,
        Unary(UnaryOp::Neg | UnaryOp::Relu)
            | Binary(BinaryOp::Add | BinaryOp::Sub)
            | Reduce(ReduceOp::Sum, _)
            | Select
            | Cast(_)
            | Composite(_)
            | Reshape
            | Broadcast
            | Permute(_)
            | Slice(_)
            | Concat(_)
            | Pad(_)
            | Gather(_)
            | GatherElements(_)
            | WriteSlice(_)
    )
}
