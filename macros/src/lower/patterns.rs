//! The left sides of `let` and `=`.

use super::locals::{Binding, Lowering, lacking, local};
use crate::{
    ast::{Container, Expr, ExprKind, Nest, Statement},
    limits::{MAX_LEAVES, MAX_NESTING},
};
use proc_macro2::Span;
use syn::{Error, Ident, Pat, Result, Token, ext::IdentExt, punctuated::Punctuated};

impl Lowering<'_> {
    pub fn bind(&mut self, pattern: &Pat, value: Expr) -> Result<()> {
        match pattern {
            Pat::Paren(inner) => self.bind(&inner.pat, value),
            Pat::Reference(inner) => self.bind(&inner.pat, value),
            Pat::Type(typed) => {
                let value = self.declared(&typed.ty, value)?;
                self.bind(&typed.pat, value)
            }
            Pat::Ident(name) if matches!(value.kind, ExprKind::Config(_)) => {
                self.declare(&name.ident, value, Binding::Fixed);
                Ok(())
            }
            Pat::Wild(_) => {
                self.temporary(value, None);
                Ok(())
            }
            Pat::Ident(name) if name.subpat.is_none() => {
                let (ident, mutable) = (&name.ident, name.mutability.is_some());
                let name = ident.unraw().to_string();
                let stand_in = if self.keeps_leaves
                    && !mutable
                    && matches!(value.kind, ExprKind::List(_) | ExprKind::Tuple(_))
                {
                    check_size(ident, &literal_nest(&value))?;
                    self.hold_leaves(value, &name)
                } else {
                    check_size(ident, &value.nest())?;
                    let stand_in = local(ident, value.nest());
                    self.statements.push(Statement::Let {
                        local: ident.clone(),
                        mutable,
                        name: Some(name),
                        value,
                    });
                    stand_in
                };
                self.declare(
                    ident,
                    stand_in,
                    if mutable { Binding::Mutable } else { Binding::Fixed },
                );
                Ok(())
            }
            Pat::Tuple(tuple) => self.bind_items(
                Container::Tuple,
                &tuple.elems,
                value,
                tuple.paren_token.span.join(),
            ),
            Pat::Slice(list) => {
                self.bind_items(Container::List, &list.elems, value, list.bracket_token.span.join())
            }
            _ => Err(lacking(
                pattern,
                "patterns in a `let` but names, `_`, tuples and lists",
                "take a struct's fields one by one, as in `let w = p.weight;`",
            )),
        }
    }

    fn bind_items(
        &mut self,
        container: Container,
        patterns: &Punctuated<Pat, Token![,]>,
        value: Expr,
        span: Span,
    ) -> Result<()> {
        let is_rest = |pattern: &&Pat| matches!(pattern, Pat::Rest(_));
        if let Some(second) = patterns.iter().filter(is_rest).nth(1) {
            return Err(Error::new_spanned(second, "a pattern has at most one `..`"));
        }
        let rest = patterns.iter().position(|pattern| is_rest(&pattern));
        let named: Vec<&Pat> = patterns.iter().filter(|pattern| !is_rest(pattern)).collect();
        let items = self.unpack(container, (named.len(), rest), value, span);
        named.into_iter().zip(items).try_for_each(|(pattern, item)| self.bind(pattern, item))
    }

    /// `len` items, of which the first `rest` come before a `..`. Every item is computed before any
    /// is bound, as `let (a, b) = (b, a)` needs.
    fn unpack(
        &mut self,
        container: Container,
        (len, rest): (usize, Option<usize>),
        value: Expr,
        span: Span,
    ) -> Vec<Expr> {
        let position = |index: usize, total: usize| match rest {
            Some(rest) if index >= rest => (total + index).saturating_sub(len),
            _ => index,
        };
        match (value.kind, container) {
            (ExprKind::Tuple(items), Container::Tuple)
            | (ExprKind::List(items), Container::List)
                if items.len() == len || rest.is_some() && items.len() > len =>
            {
                let held: Vec<_> =
                    items.into_iter().map(|item| self.hold_leaves(item, "")).collect();
                (0..len).map(|index| held[position(index, held.len())].clone()).collect()
            }
            (kind, _) => {
                let value = Expr { kind, ..value };
                let nest = value.nest();
                let total = if let Nest::Tuple(items) = &nest { items.len() } else { len };
                let locals: Vec<Ident> = (0..len).map(|_| self.fresh(span)).collect();
                let items = (locals.iter().enumerate())
                    .map(|(index, name)| local(name, nest.clone().item(position(index, total))))
                    .collect();
                self.statements.push(Statement::Unpack { container, locals, rest, value, span });
                items
            }
        }
    }

    /// The same literal, with each leaf computed now and named after its position in `name`.
    fn hold_leaves(&mut self, value: Expr, name: &str) -> Expr {
        let mut hold_all = |items: Vec<Expr>| {
            let inner =
                |index| if name.is_empty() { String::new() } else { format!("{name}.{index}") };
            items
                .into_iter()
                .enumerate()
                .map(|(index, item)| self.hold_leaves(item, &inner(index)))
                .collect()
        };
        let kind = match value.kind {
            ExprKind::Tuple(items) => ExprKind::Tuple(hold_all(items)),
            ExprKind::List(items) => ExprKind::List(hold_all(items)),
            _ => {
                return self
                    .temporary(value, Some(name.to_owned()).filter(|name| !name.is_empty()));
            }
        };
        Expr { kind, span: value.span, text: name.to_owned() }
    }

    pub fn assignment(&mut self, target: &syn::Expr, value: Expr) -> Result<()> {
        match target {
            syn::Expr::Group(group) => return self.assignment(&group.expr, value),
            syn::Expr::Infer(_) => {
                self.temporary(value, None);
                return Ok(());
            }
            _ => {}
        }
        if let syn::Expr::Tuple(tuple) = target {
            let items = self.unpack(
                Container::Tuple,
                (tuple.elems.len(), None),
                value,
                tuple.paren_token.span.join(),
            );
            return tuple
                .elems
                .iter()
                .zip(items)
                .try_for_each(|(target, item)| self.assignment(target, item));
        }
        let (place, binding) = self.changed_place(target)?;
        self.statements.push(match place.kind {
            ExprKind::Local(name, _) if binding != Binding::State => Statement::Assign(name, value),
            _ => Statement::Update { place, value },
        });
        Ok(())
    }
}

/// The nesting of a literal, with each item of its lists by itself.
fn literal_nest(value: &Expr) -> Nest {
    match &value.kind {
        ExprKind::Tuple(items) | ExprKind::List(items) => {
            Nest::Tuple(items.iter().map(literal_nest).collect())
        }
        _ => value.nest(),
    }
}

/// Each `let t = (t, t);` doubles what there is to follow.
fn check_size(name: &Ident, nest: &Nest) -> Result<()> {
    if nest.size() <= MAX_LEAVES && nest.depth() <= MAX_NESTING {
        return Ok(());
    }
    let message = format!(
        "the tuples and lists of `{name}` have more than {MAX_LEAVES} items, or nest more than {MAX_NESTING} deep"
    );
    Err(Error::new(name.span(), message))
}
