//! Dimensions of a graph under construction.

use super::{
    Builder, Value,
    numbers::{Divisions, Rounding},
    running::SumId,
};
use crate::{
    DType, DiagnosticKind, Extent, Failure, Place, caller_place,
    graph::{DimEntry, Symbol},
    op::{DimExpr, DimId, SymbolId},
    primitive::CompareOp,
    rules::{DimOp, Poly, Quotient},
};
use std::{fmt, ops, ptr};

/// An integer that is known by validation at the latest: a number, a symbol, or arithmetic on them.
/// The index of a loop is one too, but can only pick a slice or stand beside a tensor.
#[derive(Clone, Copy)]
pub struct Dim<'g>(Repr<'g>, Rounding);

#[derive(Clone, Copy)]
enum Repr<'g> {
    Fixed(i64),
    Open(&'g Builder, DimId),
    /// It depends on the turn of a loop.
    Running(&'g Builder, SumId),
    /// The operator that uses it reports this.
    Invalid(DiagnosticKind, &'static str),
    Poisoned,
}

const OVERFLOW: Repr = Repr::Invalid(DiagnosticKind::TooLarge, "a dimension overflows");
const FOREIGN: Repr =
    Repr::Invalid(DiagnosticKind::ForeignTensor, "a dimension belongs to another graph");

impl<'g> Dim<'g> {
    /// A dimension of something that failed. What uses it fails silently.
    pub const POISONED: Self = Self::exact(Repr::Poisoned);

    const fn exact(repr: Repr<'g>) -> Self {
        Self(repr, Rounding::Exact)
    }

    /// The same value as a length or a position, for which rounding down is no mistake.
    pub fn as_size(self) -> Self {
        Self::exact(self.0)
    }

    pub(super) fn running(builder: &'g Builder, sum: SumId) -> Self {
        Self::exact(Repr::Running(builder, sum))
    }

    pub(super) fn sum(self) -> Option<(&'g Builder, SumId)> {
        if let Repr::Running(builder, sum) = self.0 { Some((builder, sum)) } else { None }
    }

    /// Whether it depends on the turn of a loop.
    pub fn is_running(self) -> bool {
        self.sum().is_some()
    }

    pub(super) fn rounding(self) -> Rounding {
        self.1
    }

    /// A number.
    pub const fn fixed(value: i64) -> Self {
        Self::exact(Repr::Fixed(value))
    }

    /// A number of any integer type.
    pub fn from_integer(value: impl TryInto<i64>) -> Self {
        Self::exact(value.try_into().map_or(OVERFLOW, Repr::Fixed))
    }

    /// A dimension that fails the operator that uses it.
    pub const fn invalid(kind: DiagnosticKind, cause: &'static str) -> Self {
        Self::exact(Repr::Invalid(kind, cause))
    }

    /// Its value, if that is known already.
    pub fn get(self) -> Option<i64> {
        if let Repr::Fixed(value) = self.0 { Some(value) } else { None }
    }

    /// Its value, which `what` needs now.
    pub fn known(self, what: &str) -> Result<i64, Failure> {
        match self.0 {
            Repr::Fixed(value) => Ok(value),
            Repr::Open(..) => {
                let cause = format!("{what} must be known while the graph is built, but is {self}");
                Err(Failure::new(DiagnosticKind::NotConstant, cause))
            }
            Repr::Running(..) => {
                let cause =
                    format!("{what} cannot depend on the index of a loop that is not unrolled");
                Err(Failure::new(DiagnosticKind::NotConstant, cause))
            }
            Repr::Invalid(kind, cause) => Err(Failure::new(kind, cause)),
            Repr::Poisoned => Err(Failure::Poisoned),
        }
    }

    /// The graph whose symbols it depends on.
    pub fn builder(self) -> Option<&'g Builder> {
        match self.0 {
            Repr::Open(builder, _) | Repr::Running(builder, _) => Some(builder),
            _ => None,
        }
    }

    fn poly(self) -> Poly {
        match self.0 {
            Repr::Fixed(value) => Poly::int(value),
            Repr::Open(builder, id) => builder.state.borrow().parts[id].poly,
            Repr::Running(..) | Repr::Invalid(..) | Repr::Poisoned => Poly::UNKNOWN,
        }
    }

    /// The answer to `self op other`, if it is the same for all sizes.
    pub fn compare(self, op: CompareOp, other: Self) -> Option<bool> {
        self.poly().compare(op, &other.poly())
    }

    /// `self op other`.
    pub fn apply(self, op: DimOp, other: Self) -> Self {
        let poly = self.poly().apply(op, &other.poly());
        let repr = match (self.0, other.0) {
            (broken @ (Repr::Invalid(..) | Repr::Poisoned), _)
            | (_, broken @ (Repr::Invalid(..) | Repr::Poisoned)) => broken,
            _ if let Some(cause) = op.refusal(&other.poly()) => {
                Repr::Invalid(DiagnosticKind::Value, cause)
            }
            (Repr::Fixed(a), Repr::Fixed(b)) => op.on_numbers(a, b).map_or(OVERFLOW, Repr::Fixed),
            (Repr::Running(a, _), Repr::Running(b, _)) if !ptr::eq(a, b) => FOREIGN,
            (Repr::Running(builder, _), _) | (_, Repr::Running(builder, _)) => {
                builder.apply_running(self, op, other).0
            }
            (Repr::Open(builder, _), _) | (_, Repr::Open(builder, _)) => {
                match (builder.intern(self), builder.intern(other)) {
                    (Ok(a), Ok(b)) => builder.dim(DimExpr::Apply(op, a, b), poly).0,
                    _ => FOREIGN,
                }
            }
        };
        Self(repr, self.rounding_of(op, other, repr))
    }

    /// The rounding behind `result`, which is `self op other`.
    fn rounding_of(self, op: DimOp, other: Self, result: Repr) -> Rounding {
        if let (rounded @ (Rounding::Rounded(_) | Rounding::Running), _)
        | (_, rounded @ (Rounding::Rounded(_) | Rounding::Running)) = (self.1, other.1)
        {
            return rounded;
        }
        if let Some((builder, _)) = self.sum().or(other.sum()) {
            let is_quotient = op == DimOp::Div && other.get() != Some(1);
            return if is_quotient {
                Rounding::Running
            } else {
                builder.joint_rounding(self.1, other.1)
            };
        }
        match (result, self.get().zip(other.get())) {
            (Repr::Fixed(_), Some((a, b))) if op == DimOp::Div => {
                Quotient::inexact(a, b).map_or(Rounding::Exact, Rounding::Rounded)
            }
            (Repr::Open(builder, id), _) => {
                let entry = builder.state.borrow().parts[id].clone();
                let inherited = builder.joint_rounding(self.1, other.1);
                match entry.expr {
                    DimExpr::Apply(DimOp::Div, a, b)
                        if !entry.poly.mul(&other.poly()).equals(&self.poly()) =>
                    {
                        builder
                            .joint_rounding(inherited, builder.open_rounding(Divisions::One(a, b)))
                    }
                    _ => inherited,
                }
            }
            _ => Rounding::Exact,
        }
    }

    /// The smaller of the two.
    pub fn min(self, other: impl Into<Self>) -> Self {
        self.apply(DimOp::Min, other.into())
    }

    /// The larger of the two.
    pub fn max(self, other: impl Into<Self>) -> Self {
        self.apply(DimOp::Max, other.into())
    }
}

impl From<i64> for Dim<'_> {
    fn from(value: i64) -> Self {
        Self::fixed(value)
    }
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident),*) => {$(
        impl<'g, T: Into<Dim<'g>>> ops::$trait<T> for Dim<'g> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.apply(DimOp::$trait, other.into())
            }
        }
    )*};
}

arithmetic!(Add add, Sub sub, Mul mul, Div div, Rem rem);

impl fmt::Display for Dim<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = self.builder().map(|builder| builder.state.borrow());
        let symbols = state.as_ref().map(|state| state.parts.symbol_names()).unwrap_or_default();
        Extent::of(&self.poly(), &symbols).fmt(f)
    }
}

impl fmt::Debug for Dim<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Builder {
    /// The symbol of this name, which validation binds.
    #[track_caller]
    pub fn symbol(&self, name: &str) -> Dim<'_> {
        self.symbol_at(name, caller_place())
    }

    /// As [`symbol`](Self::symbol), declared at `place` unless it exists already.
    pub fn symbol_at(&self, name: &str, place: Place) -> Dim<'_> {
        let id = {
            let state = &mut *self.state.borrow_mut();
            *state.symbols.entry(name.to_owned()).or_insert_with(|| {
                state.parts.symbols.push(Symbol { name: name.to_owned(), place });
                SymbolId(state.parts.symbols.len() as u32 - 1)
            })
        };
        self.dim(DimExpr::Symbol(id), Poly::symbol(id.index()))
    }

    fn dim(&self, expr: DimExpr, poly: Poly) -> Dim<'_> {
        Dim::exact(
            poly.as_int().map_or_else(|| Repr::Open(self, self.add_dim(expr, poly)), Repr::Fixed),
        )
    }

    pub(super) fn interned(&self, id: DimId) -> Dim<'_> {
        let poly = self.state.borrow().parts[id].poly;
        Dim::exact(poly.as_int().map_or(Repr::Open(self, id), Repr::Fixed))
    }

    fn add_dim(&self, expr: DimExpr, poly: Poly) -> DimId {
        let parts = &mut self.state.borrow_mut().parts;
        parts.dims.push(DimEntry { expr, poly, nodes_before: parts.nodes.len() });
        DimId(parts.dims.len() as u32 - 1)
    }

    pub(crate) fn intern(&self, dim: Dim) -> Result<DimId, Failure> {
        match dim.0 {
            Repr::Open(builder, id) if ptr::eq(builder, self) => Ok(id),
            Repr::Open(..) => self.intern(Dim::exact(FOREIGN)),
            _ => dim
                .known("a size")
                .map(|value| self.add_dim(DimExpr::Fixed(value), Poly::int(value))),
        }
    }

    pub(crate) fn intern_all(&self, dims: &[Dim]) -> Result<Vec<DimId>, Failure> {
        dims.iter().map(|&dim| self.intern(dim)).collect()
    }

    /// Interns the dimensions inside each item, by a `map` whose closure cannot fail.
    pub(crate) fn intern_each<'g, T: Copy, U>(
        &self,
        items: &[T],
        map: impl Fn(T, &mut dyn FnMut(Dim<'g>) -> DimId) -> U,
    ) -> Result<Vec<U>, Failure> {
        crate::infer::convert_each(items, map, |dim| self.intern(dim), DimId(0))
    }
}

impl<'g> Value<'g> {
    /// The length of each axis.
    pub fn dims(self) -> Vec<Dim<'g>> {
        (0..self.rank()).map(|axis| self.dim(axis as i64)).collect()
    }

    /// The length of an axis. A negative one counts from the end.
    pub fn dim(self, axis: i64) -> Dim<'g> {
        match crate::rules::axis(axis, self.rank()) {
            _ if self.is_poisoned() => Dim::POISONED,
            Ok(axis) => {
                let poly = self.node().shape[axis];
                self.builder.dim(DimExpr::Axis(self.id, axis), poly)
            }
            Err(_) => Dim::invalid(DiagnosticKind::Value, "the axis of a `dim` is out of range"),
        }
    }

    /// An element, in row-major order, of an `i64` tensor that validation can fold to a constant.
    pub fn element(self, index: usize) -> Dim<'g> {
        self.element_as(index, DimExpr::Element(self.id, index))
    }

    pub(super) fn element_as(self, index: usize, expr: DimExpr) -> Dim<'g> {
        if self.is_poisoned() {
            return Dim::POISONED;
        }
        if self.dtype() != DType::I64 {
            return Dim::invalid(
                DiagnosticKind::Type,
                "a dimension comes from a tensor that is not i64",
            );
        }
        let known = self.as_constant().and_then(|value| value.integer_at(index));
        self.builder.dim(expr, known.map_or(Poly::UNKNOWN, Poly::int))
    }
}
