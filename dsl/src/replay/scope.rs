//! What a function's variables stand for in the replay.

use super::value::{Value, all_alike};
use crate::language::{
    ElementType, Leading, MAX_PACKS, MAX_VARIABLES, Member, Signature, Size, Type, Variable,
};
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
    /// Whether the arguments are all that their types say, so that a body can take them as they are.
    pub(super) is_exact: bool,
}

impl Scope {
    pub(super) const UNBOUND: Self = Self {
        variables: [Poly::UNKNOWN; _],
        leading: [None; _],
        elements: [ElementType::Inferred; _],
        is_exact: false,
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

    /// The scope of a call whose arguments plainly fit, as those of most calls do. It is what
    /// `unify` finds, in far fewer steps. Also says whether a dimension is unknown.
    pub(super) const fn of_plain(
        mut members: &[Member],
        mut values: &[Value],
    ) -> Option<(Self, bool)> {
        let (mut scope, mut bound, mut has_unknown) =
            (Self::UNBOUND, [false; MAX_VARIABLES], false);
        while let ([member, later @ ..], [value, others @ ..]) = (members, values) {
            (members, values) = (later, others);
            let (mut sizes, dims, mut next): (&[Size], &[Poly], usize) = match (&member.ty, value) {
                (
                    Type::Tensor(element, leading, sizes),
                    Value::Tensor(
                        found @ (ElementType::Known(_) | ElementType::Generic(..)),
                        shape,
                    ),
                ) => {
                    match leading {
                        None if shape.rank == sizes.len() => {}
                        Some(Leading(axes))
                            if shape.rank >= sizes.len() && scope.leading[*axes].is_none() =>
                        {
                            let count = shape.rank - sizes.len();
                            each!(i in 0, count => { has_unknown |= shape.dims[i].is_unknown(); });
                            scope.leading[*axes] = Some(shape.leading(count));
                        }
                        _ => return None,
                    }
                    if let ElementType::Generic(index, _) = element {
                        scope.elements[*index] = *found;
                    }
                    (sizes, &shape.dims, shape.rank - sizes.len())
                }
                (Type::Struct(_, sizes, elements), Value::Struct(_, found, dims)) => {
                    each!(i in 0, elements.len() => { scope.bind_element(elements[i], found[i]); });
                    (sizes, dims, 0)
                }
                (Type::Integer(Size::Variable(variable)), Value::Integer(dim, _))
                    if !bound[variable.0] =>
                {
                    (scope.variables[variable.0], bound[variable.0]) = (*dim, true);
                    continue;
                }
                (Type::Float, _) => continue,
                _ => return None,
            };
            while let [size, rest @ ..] = sizes {
                let dim = &dims[next];
                match size {
                    Size::Variable(Variable(index)) if !bound[*index] => {
                        (scope.variables[*index], bound[*index]) = (*dim, true);
                        has_unknown |= dim.is_unknown();
                    }
                    Size::Variable(Variable(index)) if scope.variables[*index].equals(dim) => {}
                    Size::Fixed(len) | Size::Named(len, _) if dim.is(*len) => {}
                    _ => return None,
                }
                (sizes, next) = (rest, next + 1);
            }
        }
        scope.is_exact = true;
        Some((scope, has_unknown))
    }
}
