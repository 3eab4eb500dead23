//! `hyper_map` and `map`, which apply a function to each leaf or item.

use super::{
    calls::new_list,
    closures::Closure,
    locals::{Lowering, local},
};
use crate::ast::{Block, Expr, ExprKind, Nest, Statement};
use proc_macro2::Span;
use std::rc::Rc;
use syn::{Error, Ident, Result, spanned::Spanned};

enum Mapped<'p> {
    Closure(Rc<Closure>),
    Function(&'p syn::Path),
}

/// One level of an argument.
enum Level {
    Leaf(Expr),
    Tuple(Vec<Expr>),
    List(Vec<Expr>),
    /// A list that is no literal, held in a local.
    Held(Expr),
}

impl Level {
    fn kind(&self) -> &'static str {
        match self {
            Self::Leaf(_) => "a leaf",
            Self::Tuple(_) => "a tuple",
            Self::List(_) | Self::Held(_) => "a list",
        }
    }

    fn literal_len(&self) -> Option<usize> {
        if let Self::Tuple(items) | Self::List(items) = self { Some(items.len()) } else { None }
    }

    fn item(&self, index: &Expr) -> Expr {
        match (self, index.as_literal()) {
            (Self::Tuple(items) | Self::List(items), Some(index)) => items[index as usize].clone(),
            (Self::Held(list), _) => list.clone().list_item(index.clone(), index.span),
            _ => unreachable!("a leaf has no items, and a literal is walked by number"),
        }
    }
}

impl Lowering<'_> {
    pub fn hyper_map(&mut self, call: &syn::ExprCall) -> Result<Expr> {
        let span = call.func.span();
        let arguments: Vec<&syn::Expr> = call.args.iter().collect();
        let [function, arguments @ ..] = arguments.as_slice() else { return Err(usage(span)) };
        let arguments = self.exprs(arguments.iter().copied())?;
        let fits =
            |it: &Mapped| !matches!(it, Mapped::Closure(it) if it.inputs.len() != arguments.len());
        let mapped = self.mapped(function)?.filter(|it| !arguments.is_empty() && fits(it));
        self.map_level(&mapped.ok_or_else(|| usage(function.span()))?, arguments, span, "")
    }

    fn level(&mut self, value: Expr) -> Level {
        let span = value.span;
        match (value.nest(), value) {
            (_, Expr { kind: ExprKind::Tuple(items), .. }) => Level::Tuple(items),
            (_, Expr { kind: ExprKind::List(items), .. }) => Level::List(items),
            (Nest::Leaf, value) => Level::Leaf(value),
            (Nest::List(_), value) => Level::Held(self.temporary(value, None)),
            (Nest::Tuple(items), value) => {
                let tuple = self.temporary(value, None);
                Level::Tuple(
                    (0..items.len()).map(|index| tuple.clone().tuple_item(index, span)).collect(),
                )
            }
        }
    }

    /// `path` says where in the nesting `arguments` are, as `.1[0]`.
    fn map_level(
        &mut self,
        function: &Mapped,
        arguments: Vec<Expr>,
        span: Span,
        path: &str,
    ) -> Result<Expr> {
        let levels: Vec<Level> =
            arguments.into_iter().map(|argument| self.level(argument)).collect();
        let place = if path.is_empty() { "at the top".to_owned() } else { format!("at `{path}`") };
        let first = &levels[0];
        if let Some(other) = levels.iter().find(|level| level.kind() != first.kind()) {
            let (a, b) = (first.kind(), other.kind());
            return Err(Error::new(
                span,
                format!("hyper_map: the kinds differ {place}: {a} and {b}"),
            ));
        }
        let mut lengths = levels.iter().filter_map(Level::literal_len);
        let len = lengths.next();
        if let Some((a, b)) = len.zip(lengths.find(|&other| Some(other) != len)) {
            let kind = first.kind().trim_start_matches("a ");
            return Err(Error::new(
                span,
                format!("hyper_map: the {kind} lengths differ {place}: {a} and {b}"),
            ));
        }

        let is_tuple = matches!(first, Level::Tuple(_));
        let items_at = |index: &Expr| levels.iter().map(|level| level.item(index)).collect();
        let kind = match (len, self.common_length(&levels, len, span)) {
            (Some(len), _) => {
                let items = (0..len).map(|index| {
                    let path = if is_tuple {
                        format!("{path}.{index}")
                    } else {
                        format!("{path}[{index}]")
                    };
                    self.map_level(function, items_at(&Expr::integer(index, span)), span, &path)
                });
                let items = items.collect::<Result<_>>()?;
                if is_tuple { ExprKind::Tuple(items) } else { ExprKind::List(items) }
            }
            (None, Some(len)) => {
                let index = self.fresh(span);
                let items = items_at(&local(&index, Nest::Leaf));
                let item = self.scoped(|this| {
                    this.map_level(function, items, span, &format!("{path}[_]")).map(Some)
                })?;
                ExprKind::Generate {
                    len: Box::new(len),
                    index,
                    item: Box::new(Expr::new(ExprKind::Block(item), span)),
                }
            }
            (None, None) => {
                let leaves = levels.into_iter().filter_map(|level| {
                    if let Level::Leaf(leaf) = level { Some(leaf) } else { None }
                });
                return self.map_leaves(function, leaves.collect(), span);
            }
        };
        Ok(Expr::new(kind, span))
    }

    /// The length of the lists that are no literals, with a check that all lengths agree.
    fn common_length(
        &mut self,
        levels: &[Level],
        literal: Option<usize>,
        span: Span,
    ) -> Option<Expr> {
        let len = |list: &Expr| {
            Expr::new(
                ExprKind::Method(Ident::new("len", span), None, vec![list.clone()], span),
                span,
            )
        };
        let builtin = |name, operands| {
            Expr::new(ExprKind::Builtin(Ident::new(name, span), None, operands), span)
        };
        let held = levels
            .iter()
            .filter_map(|level| if let Level::Held(list) = level { Some(list) } else { None });
        let mut lengths: Vec<Expr> = held.map(len).collect();
        lengths.extend(literal.filter(|_| !lengths.is_empty()).map(|len| Expr::integer(len, span)));
        let common = lengths.into_iter().reduce(|a, b| builtin("hyper_map", vec![a, b]))?;
        Some(self.temporary(common, None))
    }

    fn map_leaves(&mut self, function: &Mapped, leaves: Vec<Expr>, span: Span) -> Result<Expr> {
        match function {
            Mapped::Closure(closure) => self.call_closure(closure, leaves, span),
            Mapped::Function(path) => {
                self.count_application(span)?;
                self.apply(path, leaves, path.segments.last().span())
            }
        }
    }

    fn mapped<'p>(&mut self, function: &'p syn::Expr) -> Result<Option<Mapped<'p>>> {
        Ok(Some(match function {
            syn::Expr::Closure(closure) => Mapped::Closure(Rc::new(self.closure(closure)?)),
            syn::Expr::Path(syn::ExprPath { path, .. }) => {
                let closure = path.get_ident().and_then(|name| self.find_closure(name));
                closure.map_or(Mapped::Function(path), Mapped::Closure)
            }
            _ => return Ok(None),
        }))
    }

    /// `list.map(function)`.
    pub fn map(&mut self, list: Expr, function: &syn::Expr, span: Span) -> Result<Expr> {
        let message = "`map` takes a closure or the name of a function";
        let function =
            self.mapped(function)?.ok_or_else(|| Error::new_spanned(function, message))?;
        if let ExprKind::List(items) = list.kind {
            let items = items.into_iter().map(|item| self.map_leaves(&function, vec![item], span));
            return Ok(Expr::new(ExprKind::List(items.collect::<Result<_>>()?), span));
        }
        let (results, item) = (self.fresh(span), self.fresh(span));
        let (held, nest) = (local(&results, Nest::List(Box::default())), list.nest().item(0));
        let (body, mut changed) = self.changing(|this| {
            this.scoped(|this| {
                let operands =
                    vec![this.map_leaves(&function, vec![local(&item, nest)], span)?, held.clone()];
                let longer = ExprKind::Builtin(Ident::new("push", span), None, operands);
                this.statements.push(Statement::Assign(results.clone(), Expr::new(longer, span)));
                Ok(None)
            })
        })?;
        changed.assigned.push(results.clone());
        let statements = vec![
            Statement::Let { local: results, mutable: true, name: None, value: new_list(span) },
            Statement::For { item, list, reads_item: true, body, changed },
        ];
        Ok(Expr::new(ExprKind::Block(Block { statements, tail: Some(Box::new(held)) }), span))
    }
}

fn usage(span: Span) -> Error {
    Error::new(
        span,
        "hyper_map: expected a function or closure, then one tuple or list for each of its arguments",
    )
}
