//! The values of a function's or struct's variables while a graph is built.

use super::{
    condition::Condition,
    signature::{Leading, MAX_PACKS, MAX_STRUCT_SIZES, Size, StructType, Variable},
};
use std::fmt;
use tilewright_ir::{self as ir, DiagnosticKind, Dim};

const UNDETERMINED: Dim = Dim::invalid(DiagnosticKind::Value, "no argument determines a dimension");

#[derive(Clone, Default)]
pub(super) struct Sizes<'g> {
    pub(super) variables: Vec<Option<Dim<'g>>>,
    pub(super) leading: [Option<Vec<Dim<'g>>>; MAX_PACKS],
}

impl<'g> Sizes<'g> {
    pub(super) fn unbound(count: usize) -> Self {
        Self { variables: vec![None; count], leading: Default::default() }
    }

    pub(super) fn of(dims: &[Dim<'g>]) -> Self {
        Self { variables: dims.iter().copied().map(Some).collect(), leading: Default::default() }
    }

    pub(super) fn variable(&self, Variable(index): Variable) -> Dim<'g> {
        self.variables.get(index).copied().flatten().unwrap_or(UNDETERMINED)
    }

    pub(super) fn leading(&self, Leading(index): Leading) -> Vec<Dim<'g>> {
        self.leading[index].clone().unwrap_or_else(|| vec![UNDETERMINED])
    }

    /// The value of `size`. `_` takes the value `found`.
    pub(super) fn evaluate(&self, size: &Size, found: Dim<'g>) -> Dim<'g> {
        match size {
            Size::Fixed(value) | Size::Named(value, _) => Dim::fixed(*value),
            Size::Variable(variable) => self.variable(*variable),
            Size::Apply(op, a, b) => self.value(a).apply(*op, self.value(b)),
            Size::Compare(op, a, b) => Condition::compare(self.value(a), *op, self.value(b)).0,
            Size::Any => found,
        }
    }

    pub(super) fn value(&self, size: &Size) -> Dim<'g> {
        self.evaluate(size, UNDETERMINED)
    }
}

/// The hidden field in which a struct of parameters carries its dimensions.
#[derive(Clone, Copy)]
pub struct StructSizes<'g> {
    pub(super) builder: &'g ir::Builder,
    dims: [Dim<'g>; MAX_STRUCT_SIZES],
    len: usize,
}

impl<'g> StructSizes<'g> {
    pub(super) fn new(builder: &'g ir::Builder, ty: &StructType, sizes: &Sizes<'g>) -> Self {
        let dims = std::array::from_fn(|index| sizes.variable(Variable(index)));
        Self { builder, dims, len: ty.variables.len() }
    }

    pub(super) fn dims(&self) -> &[Dim<'g>] {
        &self.dims[..self.len]
    }
}

impl fmt::Debug for StructSizes<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.dims().fmt(f)
    }
}
