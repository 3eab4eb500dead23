//! What a node of a [`Graph`](crate::Graph) does, while its dimensions may still be symbols.

use crate::{
    DType, DiagnosticKind, Failure,
    primitive::{BinaryOp, CompareOp, Padding, Primitive, ReduceOp, Window},
    region::RegionId,
    rules::{Cut, DimOp, Judge, Poly, Ruling, Shape},
    valid::NodeId,
};
use std::{fmt, panic::RefUnwindSafe, sync::Arc};

/// Identifies a dimension in its graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DimId(pub(crate) u32);

impl DimId {
    /// Its position in the graph. A dimension comes after those that it is made of.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Identifies a symbol in its graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SymbolId(pub(crate) u32);

impl SymbolId {
    /// Its position among the graph's symbols.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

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
}

/// An operator of a graph that is not yet validated.
#[derive(Clone, Debug)]
pub enum Op {
    /// An input of this shape.
    Input(Vec<DimId>),
    /// A parameter of this shape.
    Parameter(Vec<DimId>),
    /// A primitive that the shapes of its operands describe in full.
    Plain(Primitive),
    /// The value of a dimension, as an `i64` of rank 0.
    Size(DimId),
    /// [`Primitive::Iota`] of this length.
    Iota(DimId),
    /// [`Primitive::Reshape`] to this shape, which may have one -1.
    Reshape(Vec<DimId>),
    /// [`Primitive::Broadcast`] to this shape.
    Broadcast(Vec<DimId>),
    /// [`Primitive::Slice`] of the leading axes. An indexed axis keeps length 1.
    Slice(Vec<Cut<DimId>>),
    /// [`Primitive::Pad`].
    Pad(Vec<Padding<DimId>>),
    /// [`Primitive::Conv`], with its number of groups.
    Conv(Vec<Window<DimId>>, DimId),
    /// [`Primitive::Pool`].
    Pool(ReduceOp, Vec<Window<DimId>>),
    /// [`Primitive::ReadSlice`] of this length.
    ReadSlice(usize, DimId),
    /// [`Primitive::Turn`], with the region's count if it has one.
    Turn(Option<DimId>),
    /// [`Primitive::Stacked`] along a new first axis, of the region's count.
    Stacked(RegionId, DimId),
    /// The first operand, once a rule that had to be deferred holds.
    Check(Check),
    /// What could not be built.
    Failed(Failure),
}

/// A pattern for the primitives that are never [`Op::Plain`], since dimensions are a part of them.
#[macro_export]
macro_rules! sized_primitives {
    () => {
        Primitive::Input
            | Primitive::Parameter
            | Primitive::Iota
            | Primitive::Reshape
            | Primitive::Broadcast
            | Primitive::Slice(_)
            | Primitive::Pad(_)
            | Primitive::Conv { .. }
            | Primitive::Pool(..)
            | Primitive::Turn
            | Primitive::Stacked(_)
    };
}

/// How far a node may move out of the regions that it is built in, if its operands lie outside.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mobility {
    /// It does no work.
    Free,
    /// It may leave a loop. Only a branch that is taken may cost time.
    Pure,
    /// It can fail, or is a part of the region's own workings.
    Pinned,
}

impl Op {
    pub(crate) fn mobility(&self, dtype: DType) -> Mobility {
        use {Mobility::*, Primitive as P};
        let primitive = match self {
            Self::Plain(primitive) => primitive,
            Self::Input(_)
            | Self::Parameter(_)
            | Self::Size(_)
            | Self::Check(_)
            | Self::Failed(_)
            | Self::Reshape(_)
            | Self::Broadcast(_)
            | Self::Slice(_) => return Free,
            Self::Iota(_) | Self::Pad(_) | Self::Conv(..) | Self::Pool(..) => return Pure,
            Self::ReadSlice(..) | Self::Turn(_) | Self::Stacked(..) => return Pinned,
        };
        match primitive {
            P::Binary(BinaryOp::Div | BinaryOp::Rem) if dtype.is_integer() => Pinned,
            P::Input
            | P::Parameter
            | P::Constant(_)
            | P::Reshape
            | P::Permute(_)
            | P::Broadcast
            | P::Slice(_)
            | P::StopGradient => Free,
            P::Iota
            | P::Unary(_)
            | P::Binary(_)
            | P::Compare(_)
            | P::Select
            | P::Cast(_)
            | P::Concat(_)
            | P::Pad(_)
            | P::Reduce(..)
            | P::ArgReduce(..)
            | P::ArgSort(..)
            | P::CumSum(_)
            | P::MatMul
            | P::Conv { .. }
            | P::Pool(..)
            | P::Softmax(_)
            | P::LayerNorm { .. } => Pure,
            P::Gather(_)
            | P::GatherElements(_)
            | P::ScatterElements(..)
            | P::ReadSlice(_)
            | P::WriteSlice(_)
            | P::Assert(_)
            | P::Turn
            | P::Carried
            | P::Last
            | P::Stacked(_) => Pinned,
        }
    }
}

/// The rule of a composite, or a fact that a function declares.
#[derive(Clone, Debug)]
pub enum Check {
    /// The shapes of the operands, and these dimensions, obey a rule.
    Rule(Rule, Vec<DimId>),
    /// The operand has this shape, or else the cause is this text followed by the shape.
    Shape(Vec<DimId>, String),
    /// Two dimensions compare so, or else the cause is this text followed by their values.
    Holds(DimId, CompareOp, DimId, DiagnosticKind, String),
    /// A dimension is not 0, or else this is the cause.
    Nonzero(DimId, DiagnosticKind, String),
    /// The operand, a constant `i64` or `f64` of rank 0, can take this type.
    Fits(DType),
    /// Dividing the first dimension by the second leaves nothing over.
    Divides(DimId, DimId),
}

/// A call of one of the [`rules`](crate::rules), on the shapes of operands and on dimensions.
#[derive(Clone)]
pub struct Rule(pub(crate) Arc<RuleFn>);

// `RefUnwindSafe` keeps a `Graph` so.
type RuleFn = dyn Fn(&mut Judge, &[&Shape], &[Poly]) -> Ruling + Send + Sync + RefUnwindSafe;

impl fmt::Debug for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rule").finish_non_exhaustive()
    }
}
