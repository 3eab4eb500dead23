//! What a function's variables stand for in the replay.

use super::value::{Value, all_alike};
use crate::language::{ElementType, MAX_PACKS, MAX_VARIABLES, Signature, Size};
use tilewright_ir::{
    each,
    rules::{Poly, Shape},
};

/// The values of a function's variables.
#[derive(Clone, Copy)]
pub struct Scope {
    pub(super) variables: [Poly; MAX_VARIABLES],
    pub(super) leading: [Option<Shape>; MAX_PACKS],
    pub(super) elements: [ElementType; MAX_PACKS],
}

impl Scope {
    pub(super) const UNBOUND: Self = Self {
        variables: [Poly::UNKNOWN; _],
        leading: [None; _],
        elements: [ElementType::Inferred; _],
    };

    pub const fn variable(&self, index: usize) -> Value {
        Value::size(self.variables[index])
    }

    pub const fn element(&self, element: ElementType) -> ElementType {
        match element {
            ElementType::Generic(index, _)
                if !matches!(self.elements[index], ElementType::Inferred) =>
            {
                self.elements[index]
            }
            _ => element,
        }
    }

    pub(super) const fn evaluate(&self, size: &Size) -> Poly {
        match size {
            Size::Fixed(value) => Poly::int(*value),
            Size::Named(value, name) => Poly::int(*value).named(*name),
            Size::Variable(variable) => self.variables[variable.0],
            Size::Apply(op, a, b) => self.evaluate(a).apply(*op, &self.evaluate(b)),
            Size::Compare(op, a, b) => match self.evaluate(a).compare(*op, &self.evaluate(b)) {
                Some(holds) => Poly::int(holds as i64),
                None => Poly::UNKNOWN,
            },
            Size::Any => Poly::UNKNOWN,
        }
    }

    pub(super) const fn bind_size(&mut self, size: &Size, value: &Poly) {
        if let Size::Variable(variable) = size
            && self.variables[variable.0].is_unknown()
        {
            self.variables[variable.0] = *value;
        }
    }

    pub(super) const fn bind_element(&mut self, declared: ElementType, found: ElementType) {
        if let ElementType::Generic(index, _) = declared
            && !found.is_inferred()
        {
            self.elements[index] = found;
        }
    }

    /// Whether a function's body does the same in both scopes.
    pub(super) const fn is_like(&self, other: &Self, signature: &Signature) -> bool {
        let count = signature.variables.len();
        if !all_alike(&self.variables, &other.variables, count) {
            return false;
        }
        each!(i in 0, count => {
            let (a, b) = (&self.variables[i], &other.variables[i]);
            if !a.shares_name(b) && (a.shares_name(a) || b.shares_name(b)) {
                return false;
            }
        });
        each!(i in 0, self.leading.len() => {
            let same_leading = match (&self.leading[i], &other.leading[i]) {
                (Some(a), Some(b)) => a.rank == b.rank && all_alike(&a.dims, &b.dims, a.rank),
                (a, b) => a.is_none() && b.is_none(),
            };
            let same_element = match (self.elements[i], other.elements[i]) {
                (ElementType::Known(a), ElementType::Known(b)) => a as u8 == b as u8,
                (ElementType::Generic(a, _), ElementType::Generic(b, _)) => a == b,
                (a, b) => matches!((a, b), (ElementType::Inferred, ElementType::Inferred)),
            };
            if !same_leading || !same_element {
                return false;
            }
        });
        true
    }
}
