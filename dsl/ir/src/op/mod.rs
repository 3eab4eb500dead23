//! What a node of a [`Graph`](crate::Graph) does, while its dimensions may still be symbols.
#![expect(clippy::result_large_err, reason = "the rules are `const fn`s, which cannot box")]

#[macro_use]
mod declare;

mod check;
pub mod primitive;

pub use crate::ids::{DimId, SymbolId};
pub use check::{Check, Rule};
pub use primitive::Op;

use crate::{ids::NodeId, rules::DimOp};

/// How validation computes a dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DimExpr {
    /// A number.
    Fixed(i64),
    /// The value bound to a symbol.
    Symbol(SymbolId),
    /// Arithmetic on two others.
    Apply(DimOp, DimId, DimId),
    /// The length of an axis of a tensor.
    Axis(NodeId, usize),
    /// The element, in row-major order, of an `i64` tensor that folds to a constant.
    Element(NodeId, usize),
    /// The same of a tensor that need not fold, in which case the graph is [cut](crate::cut) there.
    /// The flag says that a larger value means no less work, so that reports may take its most.
    Measured(NodeId, usize, bool),
}

/// How far a node may move out of the regions that it is built in, if its operands lie outside.
#[derive(Clone, Copy)]
pub(crate) enum Mobility {
    /// It does no work.
    Free,
    /// It may leave a loop. Only a branch that is taken may cost time.
    Pure,
    /// As `Pure` for floats. Integers can meet a zero divisor.
    Dividing,
    /// It can fail, or is a part of the region's own workings.
    Pinned,
}
