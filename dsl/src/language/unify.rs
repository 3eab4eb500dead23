//! Matching values to their declared types while a graph is built.
//!
//! The replay has proved most of this. It is done again for what was deferred, and for callers in
//! plain Rust.

use super::{
    item::View,
    signature::{BINDING_ROUNDS, Member, Size, Type},
    sizes::Sizes,
};
use tilewright_ir::{self as ir, DiagnosticKind, Dim, Failure, Origin, primitive::CompareOp};

impl<'g> Sizes<'g> {
    /// Gives variables the values that some members imply.
    pub(super) fn bind_members(&mut self, members: &[Member], views: &[View<'_, 'g>]) {
        for round in 0..BINDING_ROUNDS {
            for (member, view) in members.iter().zip(views) {
                if member.ty.binding_round() == round {
                    self.bind(&member.ty, view);
                }
            }
        }
    }

    fn bind(&mut self, ty: &Type, view: &View<'_, 'g>) {
        match (ty, view) {
            (Type::Tensor(_, leading, sizes), View::Tensor(value)) => {
                let mut dims = value.dims();
                if value.is_poisoned() || !ty.allows_rank(dims.len()) {
                    dims = vec![Dim::POISONED; sizes.len() + usize::from(leading.is_some())];
                }
                let named = dims.split_off(dims.len() - sizes.len());
                if let Some(leading) = leading {
                    self.leading[leading.0].get_or_insert(dims);
                }
                sizes.iter().zip(named).for_each(|(size, dim)| self.bind_size(size, dim));
            }
            (Type::Struct(_, sizes, _), View::Struct(found, ..)) => {
                sizes.iter().zip(found.dims()).for_each(|(size, &dim)| self.bind_size(size, dim));
            }
            (Type::List(item, len), View::Items(items))
            | (Type::Optional(item, len), View::Optional(items)) => {
                self.bind_size(len, Dim::from_integer(items.len()));
                items.iter().take(1).for_each(|first| self.bind(item, first));
            }
            (Type::Tuple(types), View::Items(items)) => {
                types.iter().zip(items).for_each(|(ty, item)| self.bind(ty, item));
            }
            (Type::Config(settings), View::Items(items)) => {
                for ((size, _), item) in settings.iter().zip(items) {
                    if let View::Integer(dim) = item {
                        self.bind_size(size, *dim);
                    }
                }
            }
            (Type::Integer(size) | Type::Flag(size), View::Integer(dim)) => {
                self.bind_size(size, *dim)
            }
            _ => {}
        }
    }

    fn bind_size(&mut self, size: &Size, dim: Dim<'g>) {
        if let Size::Variable(variable) = size {
            self.variables[variable.0].get_or_insert(dim);
        }
    }
}

/// A check of a value against its declared type.
pub(super) struct Expectation<'a, 'g> {
    pub(super) builder: &'g ir::Builder,
    pub(super) sizes: &'a Sizes<'g>,
    pub(super) origin: Origin,
    /// How the message refers to the value.
    pub(super) subject: &'a str,
    pub(super) is_argument: bool,
}

impl<'g> Expectation<'_, 'g> {
    /// Replaces each tensor by one that is poisoned unless it has its declared shape.
    pub(super) fn check(&self, ty: &Type, view: &mut View<'_, 'g>) {
        let subject = self.subject;
        match (ty, view) {
            (Type::Tensor(..), View::Tensor(value)) => **value = self.check_tensor(ty, **value),
            (Type::Struct(declared, sizes, _), View::Struct(found, ..)) => {
                for ((size, &dim), name) in sizes.iter().zip(found.dims()).zip(declared.variables) {
                    self.check_size(size, dim, || {
                        format!("`{name}` of {subject} is not as declared")
                    });
                }
            }
            (Type::List(item, len), View::Items(items))
            | (Type::Optional(item, len), View::Optional(items)) => {
                let found = Dim::from_integer(items.len());
                self.check_size(len, found, || {
                    format!("the length of {subject} is not as declared")
                });
                items.iter_mut().for_each(|view| self.check(item, view));
            }
            (Type::Tuple(types), View::Items(items)) => {
                types.iter().zip(items).for_each(|(ty, item)| self.check(ty, item));
            }
            _ => {}
        }
    }

    fn check_tensor(&self, ty: &Type, value: ir::Value<'g>) -> ir::Value<'g> {
        let Type::Tensor(_, leading, sizes) = ty else { return value };
        self.operator(&[value], || {
            let subject = self.subject;
            if !ty.allows_rank(value.rank()) {
                let axes = if sizes.len() == 1 { "axis" } else { "axes" };
                let least = if leading.is_some() { "at least " } else { "" };
                let cause = format!("{subject} must have {least}{} {axes}", sizes.len());
                return Err(Failure::new(DiagnosticKind::Value, cause));
            }
            let found = value.dims().split_off(value.rank() - sizes.len());
            let mut shape = leading.map(|leading| self.sizes.leading(leading)).unwrap_or_default();
            shape.extend(sizes.iter().zip(found).map(|(size, dim)| self.sizes.evaluate(size, dim)));
            Ok(value.expect("", &format!("{subject} must be"), value.dtype(), &shape))
        })
    }

    fn check_size(&self, size: &Size, found: Dim<'g>, cause: impl FnOnce() -> String) {
        let declared = self.sizes.evaluate(size, found);
        if found.compare(CompareOp::Eq, declared) != Some(true) {
            self.operator(&[], || {
                self.builder.require((found, CompareOp::Eq, declared), DiagnosticKind::Value, cause)
            });
        }
    }

    fn operator(
        &self,
        operands: &[ir::Value<'g>],
        build: impl FnOnce() -> ir::Built<'g>,
    ) -> ir::Value<'g> {
        self.builder.operator_at(self.origin.clone(), operands, || {
            if self.is_argument {
                self.builder.checks_argument();
            }
            build()
        })
    }
}
