//! `if`, and `match` and `if let`, which become chains of `if`s.

use super::locals::{Binding, Lowering, lacking, local};
use crate::{
    ast::{Expr, ExprKind, If, Nest, Operator, Statement, Type, is_element_name},
    text::source_text,
};
use proc_macro2::Span;
use quote::{quote, quote_spanned};
use syn::{
    BinOp, Error, Ident, Lit, Pat, RangeLimits, Result, Token, UnOp, parse_quote_spanned,
    spanned::Spanned, visit_mut::VisitMut,
};

/// What a branch runs.
#[derive(Clone, Copy)]
enum Body<'a> {
    Block(&'a syn::Block),
    Expr(&'a syn::Expr),
    Nothing,
}

struct Arm<'a> {
    pattern: &'a Pat,
    guard: Option<&'a syn::Expr>,
    body: Body<'a>,
}

impl Lowering<'_> {
    pub fn if_else(&mut self, branch: &syn::ExprIf) -> Result<ExprKind> {
        let (span, first) = (branch.if_token.span, Body::Block(&branch.then_branch));
        let second = branch.else_branch.as_ref().map_or(Body::Nothing, |it| Body::Expr(&it.1));
        let syn::Expr::Let(test) = &*branch.cond else {
            let condition = self.expr(&branch.cond)?;
            return self.branch(condition, None, |this| this.body(first), |this| this.body(second));
        };
        let arms = [(&*test.pat, first), (&parse_quote_spanned!(span=> _), second)];
        self.choice(
            &test.expr,
            &arms.map(|(pattern, body)| Arm { pattern, guard: None, body }),
            span,
        )
    }

    pub fn match_arms(&mut self, choice: &syn::ExprMatch) -> Result<ExprKind> {
        let arms = choice.arms.iter().map(|arm| Arm {
            pattern: &arm.pat,
            guard: arm.guard.as_ref().map(|guard| &*guard.1),
            body: Body::Expr(&arm.body),
        });
        self.choice(&choice.expr, &arms.collect::<Vec<_>>(), choice.match_token.span)
    }

    fn body(&mut self, body: Body) -> Result<Option<Expr>> {
        match body {
            Body::Block(block) => self.statements_and_tail(&block.stmts),
            Body::Expr(expr) => self.statements_and_tail(&[syn::Stmt::Expr(expr.clone(), None)]),
            Body::Nothing => Ok(None),
        }
    }

    /// With a `content`, the condition is an option, which the first branch opens.
    fn branch(
        &mut self,
        condition: Expr,
        content: Option<Ident>,
        first: impl FnOnce(&mut Self) -> Result<Option<Expr>>,
        second: impl FnOnce(&mut Self) -> Result<Option<Expr>>,
    ) -> Result<ExprKind> {
        let is_static = content.is_some() || self.is_static(&condition);
        self.branches += usize::from(!is_static);
        let ((first, second), changed) =
            self.changing(|this| Ok((this.scoped(first)?, this.scoped(second)?)))?;
        self.branches -= usize::from(!is_static);
        Ok(ExprKind::If(Box::new(If { condition, is_static, content, first, second, changed })))
    }

    /// Whether it is neither a tensor nor the index of a loop, whatever the caller gives.
    fn is_static(&self, expr: &Expr) -> bool {
        match &expr.kind {
            ExprKind::Literal(_)
            | ExprKind::Constant(_)
            | ExprKind::Setting(_)
            | ExprKind::Variable(..)
            | ExprKind::Element(_) => true,
            ExprKind::Local(name, _) => (self.position(name))
                .and_then(|position| self.function.head.members.get(position))
                .is_some_and(|argument| matches!(argument.ty, Type::Flag(_)) && !argument.mutable),
            ExprKind::Builtin(name, ..) => {
                ["dtype", "is_instance", "is_subclass", "is_none", "is_some"]
                    .iter()
                    .any(|it| name == it)
            }
            ExprKind::Unary(_, inner) => self.is_static(inner),
            ExprKind::Binary(_, _, sides) => sides.iter().all(|side| self.is_static(side)),
            _ => false,
        }
    }

    fn choice(&mut self, written: &syn::Expr, arms: &[Arm], span: Span) -> Result<ExprKind> {
        if arms.is_empty() {
            return Err(Error::new(span, "a `match` needs an arm"));
        }
        let mut block = self.scoped(|this| {
            let value = this.expr(written)?;
            let value = this.held(value);
            let claim = format!("no arm matches `{}`", source_text(written));
            this.arms(&value, arms, (&claim, span))
        })?;
        Ok(
            match block
                .tail
                .take_if(|tail| block.statements.is_empty() && matches!(tail.kind, ExprKind::If(_)))
            {
                Some(branch) => branch.kind,
                None => ExprKind::Block(block),
            },
        )
    }

    /// `value` in a form that each arm can look at again.
    fn held(&mut self, value: Expr) -> Expr {
        match value.kind {
            ExprKind::Tuple(items) => {
                let items = items.into_iter().map(|item| self.held(item)).collect();
                Expr { kind: ExprKind::Tuple(items), ..value }
            }
            ExprKind::Variable(..) | ExprKind::Literal(_) | ExprKind::Element(_) => value,
            _ if value.as_rust().is_some() => value,
            _ => self.temporary(value, None),
        }
    }

    fn arms(
        &mut self,
        value: &Expr,
        arms: &[Arm],
        (claim, span): (&str, Span),
    ) -> Result<Option<Expr>> {
        let (arm, rest) = arms.split_first().expect("a match has an arm");
        let run = |this: &mut Self, pattern, value: &Expr| {
            this.bind_matched(pattern, value)?;
            this.body(arm.body)
        };
        let others =
            |this: &mut Self| this.nested(span, |this| this.arms(value, rest, (claim, span)));
        if let (Some(inner), None) = (content_pattern(arm.pattern), value.as_rust()) {
            let is_total =
                arm.guard.is_none() && !matches!(inner, Pat::Lit(_) | Pat::Range(_) | Pat::Or(_));
            if !is_total || rest.is_empty() {
                return Err(lacking(
                    arm.pattern,
                    "such arm for an `Option`",
                    "write one `Some(name)` and one `None`, without guards",
                ));
            }
            let content = self.fresh(span);
            let opened = local(&content, Nest::Leaf);
            let first =
                |this: &mut Self| this.bind(inner, opened).and_then(|()| this.body(arm.body));
            let second = |this: &mut Self| match rest {
                [Arm { pattern, guard: None, body }] if is_none_pattern(pattern) => {
                    this.body(*body)
                }
                _ => others(this),
            };
            return Ok(Some(Expr::new(
                self.branch(value.clone(), Some(content), first, second)?,
                span,
            )));
        }
        if let [some @ Arm { guard: None, .. }] = rest
            && content_pattern(some.pattern).is_some()
            && is_none_pattern(arm.pattern)
            && arm.guard.is_none()
        {
            return self.arms(value, &[Arm { ..*some }, Arm { ..*arm }], (claim, span));
        }
        let mut condition = self.test(arm.pattern, value)?;
        if let Some(guard) = arm.guard {
            let block = self.scoped(|this| {
                this.bind_matched(arm.pattern, value)?;
                this.expr(guard).map(Some)
            })?;
            condition = both(condition, Some(Expr::new(ExprKind::Block(block), guard.span())));
        }
        let Some(condition) = condition else { return run(self, arm.pattern, value) };
        if rest.is_empty() {
            self.statements.push(Statement::Assert { condition, claim: claim.to_owned() });
            return run(self, arm.pattern, value);
        }
        let second = |this: &mut Self| match rest {
            // The condition may be a tensor, which no assertion takes.
            [Arm { pattern, guard: None, body }]
                if arm.guard.is_none()
                    && flag(arm.pattern).is_some_and(|it| flag(pattern) == Some(!it)) =>
            {
                this.body(*body)
            }
            _ => others(this),
        };
        let branch = self.branch(condition, None, |this| run(this, arm.pattern, value), second)?;
        Ok(Some(Expr::new(branch, span)))
    }

    /// The condition under which `value` matches, unless it always does.
    pub fn test(&mut self, pattern: &Pat, value: &Expr) -> Result<Option<Expr>> {
        let span = pattern.span();
        let compare = |this: &mut Self, op, other: syn::Expr| {
            Ok(Some(binary(value.clone(), op, this.expr(&other)?)))
        };
        let equals = BinOp::Eq(Token![==](span));
        match pattern {
            Pat::Wild(_) => Ok(None),
            Pat::Paren(inner) => self.test(&inner.pat, value),
            Pat::Ident(name) if is_binding(&name.ident) => match &name.subpat {
                Some((_, inner)) => self.test(inner, value),
                None => Ok(None),
            },
            // A constant cannot compare strings, but it can match their bytes.
            Pat::Lit(syn::PatLit { lit: Lit::Str(text), .. })
                if let Some(rust) = value.as_rust() =>
            {
                let bytes = syn::LitByteStr::new(text.value().as_bytes(), span);
                let matches = quote!((match #rust.as_bytes() { #bytes => true, _ => false }));
                Ok(Some(value.derived(matches, &quote!(#pattern), span)))
            }
            Pat::Or(cases)
                if value.as_rust().is_none()
                    || cases
                        .cases
                        .iter()
                        .any(|it| is_element_pattern(it) || matches!(it, Pat::Lit(_))) =>
            {
                let tests = cases.cases.iter().map(|case| self.test(case, value));
                let tests = tests.collect::<Result<Option<Vec<Expr>>>>()?;
                let either = |a, b| binary(a, BinOp::Or(Token![||](span)), b);
                Ok(tests.and_then(|tests| tests.into_iter().reduce(either)))
            }
            _ if let Some(rust) = value.as_rust()
                && !is_element_pattern(pattern) =>
            {
                let pattern = keeping(pattern, None);
                let matches = quote!((match #rust { #pattern => true, _ => false }));
                Ok(Some(value.derived(matches, &quote!(#pattern), span)))
            }
            Pat::Tuple(tuple) if !tuple.elems.iter().any(|item| matches!(item, Pat::Rest(_))) => {
                let mut items = tuple.elems.iter().enumerate();
                items.try_fold(None, |all, (index, item)| {
                    Ok(both(all, self.test(item, &value.clone().tuple_item(index, span))?))
                })
            }
            _ if is_none_pattern(pattern) => {
                let kind =
                    ExprKind::Builtin(Ident::new("is_none", span), None, vec![value.clone()]);
                Ok(Some(Expr::new(kind, span)))
            }
            _ if let Some(wanted) = flag(pattern) => {
                let not = ExprKind::Unary(UnOp::Not(Token![!](span)), Box::new(value.clone()));
                Ok(Some(if wanted { value.clone() } else { Expr::new(not, span) }))
            }
            Pat::Lit(_) | Pat::Path(_) | Pat::Ident(_) => {
                compare(self, equals, syn::parse2(quote!(#pattern))?)
            }
            Pat::Range(range) => {
                let below = match range.limits {
                    RangeLimits::HalfOpen(_) => BinOp::Lt(Token![<](span)),
                    RangeLimits::Closed(_) => BinOp::Le(Token![<=](span)),
                };
                let bounds = [(BinOp::Ge(Token![>=](span)), &range.start), (below, &range.end)];
                bounds.into_iter().try_fold(None, |all, (op, bound)| match bound {
                    Some(bound) => Ok(both(all, compare(self, op, (**bound).clone())?)),
                    None => Ok(all),
                })
            }
            _ => Err(lacking(
                pattern,
                "such pattern, but on a constant or a part of a config",
                "match on numbers, `bool`s, element types and tuples of them, or on one `Option`",
            )),
        }
    }

    /// Declares the names of a pattern that `value` has matched.
    fn bind_matched(&mut self, pattern: &Pat, value: &Expr) -> Result<()> {
        let names = bindings(pattern);
        match (pattern, value.as_rust()) {
            _ if names.is_empty() => {}
            (_, Some(rust)) => {
                for name in names {
                    let pattern = keeping(pattern, Some(&name));
                    let span = name.span();
                    let part = quote_spanned!(span=> #pattern => *__part);
                    let taken = quote!((match #rust { #part, _ => ::core::unreachable!() }));
                    self.declare(&name, value.derived(taken, &part, span), Binding::Fixed);
                }
            }
            (Pat::Paren(inner), _) => self.bind_matched(&inner.pat, value)?,
            (Pat::Tuple(tuple), _) => {
                for (index, item) in tuple.elems.iter().enumerate() {
                    self.bind_matched(item, &value.clone().tuple_item(index, item.span()))?;
                }
            }
            (Pat::Ident(name), _) => {
                // A guard and its arm each bind the name, and only one need use it.
                let held = self.temporary(value.clone(), None);
                self.declare(&name.ident, held, Binding::Fixed);
                name.subpat.iter().try_for_each(|(_, inner)| self.bind_matched(inner, value))?;
            }
            _ => return Err(lacking(pattern, "names inside `|`", "write an arm for each case")),
        }
        Ok(())
    }
}

pub fn binary(left: Expr, op: BinOp, right: Expr) -> Expr {
    let operator = Operator::of(op).expect("it assigns nothing");
    Expr::new(ExprKind::Binary(op, operator, Box::new([left, right])), op.span())
}

fn both(first: Option<Expr>, second: Option<Expr>) -> Option<Expr> {
    let and = |a: Expr, b: Expr| binary(a, BinOp::And(Token![&&](b.span)), b);
    first.into_iter().chain(second).reduce(and)
}

/// As in the rest of a body, a name with a capital is a constant.
fn is_binding(name: &Ident) -> bool {
    let text = name.to_string();
    !text.starts_with(char::is_uppercase) && !is_element_name(&text)
}

fn is_element_pattern(pattern: &Pat) -> bool {
    matches!(pattern, Pat::Ident(name) if is_element_name(&name.ident.to_string()))
}

fn is_none_pattern(pattern: &Pat) -> bool {
    matches!(pattern, Pat::Ident(name) if name.ident == "None")
}

fn flag(pattern: &Pat) -> Option<bool> {
    if let Pat::Lit(syn::PatLit { lit: Lit::Bool(flag), .. }) = pattern {
        Some(flag.value)
    } else {
        None
    }
}

/// The `x` of `Some(x)`.
fn content_pattern(pattern: &Pat) -> Option<&Pat> {
    match pattern {
        Pat::TupleStruct(some) if some.path.is_ident("Some") && some.elems.len() == 1 => {
            some.elems.first()
        }
        _ => None,
    }
}

struct EachBinding<F>(F);

impl<F: FnMut(&mut Pat)> VisitMut for EachBinding<F> {
    fn visit_pat_mut(&mut self, pattern: &mut Pat) {
        syn::visit_mut::visit_pat_mut(self, pattern);
        if matches!(pattern, Pat::Ident(name) if is_binding(&name.ident)) {
            self.0(pattern);
        }
    }

    fn visit_field_pat_mut(&mut self, field: &mut syn::FieldPat) {
        field.colon_token.get_or_insert_default();
        self.visit_pat_mut(&mut field.pat);
    }
}

/// The names that a pattern binds.
pub fn bindings(pattern: &Pat) -> Vec<Ident> {
    let mut names = Vec::new();
    let mut note = EachBinding(|binding: &mut Pat| match binding {
        Pat::Ident(name) if !names.contains(&name.ident) => names.push(name.ident.clone()),
        _ => {}
    });
    note.visit_pat_mut(&mut pattern.clone());
    names
}

/// The same pattern, which binds nothing but `kept`, by reference and as `__part`.
fn keeping(pattern: &Pat, kept: Option<&Ident>) -> Pat {
    let mut pattern = pattern.clone();
    let mut replace = EachBinding(|binding: &mut Pat| {
        let Pat::Ident(name) = binding else { return };
        let span = name.ident.span();
        if Some(&name.ident) == kept {
            (name.by_ref, name.mutability) = (Some(Token![ref](span)), None);
            name.ident = Ident::new("__part", span);
        } else {
            *binding =
                name.subpat.take().map_or_else(|| parse_quote_spanned!(span=> _), |it| *it.1);
        }
    });
    replace.visit_pat_mut(&mut pattern);
    pattern
}
