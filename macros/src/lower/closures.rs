//! Closures, which are written out at each call because a constant cannot call one.

use super::{
    locals::{Binding, Lowering, lacking},
    returns::without_returns,
    state::words,
};
use crate::{
    ast::{Expr, ExprKind},
    limits::MAX_LEAVES,
};
use proc_macro2::Span;
use quote::ToTokens;
use std::rc::Rc;
use syn::{Error, Ident, Pat, Result, ReturnType, Stmt};

pub struct Closure {
    pub inputs: Vec<Pat>,
    result: ReturnType,
    body: Vec<Stmt>,
    captures: Vec<Capture>,
}

/// A variable that a closure mentions.
struct Capture {
    name: Ident,
    position: usize,
    /// What it held when the closure was made, unless it is no variable of the expansion.
    copy: Option<Expr>,
    /// How often it had been assigned by then.
    assignments: usize,
    is_moved: bool,
}

impl Lowering<'_> {
    pub fn closure(&mut self, written: &syn::ExprClosure) -> Result<Closure> {
        if let Some(word) = written.asyncness {
            return Err(lacking(word, "`async`", "a graph is built at once, so drop it"));
        }
        let mut captures: Vec<Capture> = Vec::new();
        for name in words(written.body.to_token_stream()) {
            let Some(position) = self.position(&name) else { continue };
            if captures.iter().any(|capture| capture.position == position) {
                continue;
            }
            let variable = &self.locals[position];
            let (assignments, value) = (variable.assignments, variable.value.clone());
            let is_moved = written.capture.is_some() && variable.binding == Binding::Mutable;
            let is_variable =
                matches!(value.kind, ExprKind::Local(..)) && variable.closure.is_none();
            let copy = is_variable.then(|| self.temporary(value, None));
            captures.push(Capture { name, position, copy, assignments, is_moved });
        }
        let body = without_returns(vec![Stmt::Expr((*written.body).clone(), None)], 0)?;
        let (inputs, result) = (written.inputs.iter().cloned().collect(), written.output.clone());
        Ok(Closure { inputs, result, body, captures })
    }

    pub fn bind_closure(&mut self, pattern: &Pat, written: &syn::ExprClosure) -> Result<()> {
        let Pat::Ident(syn::PatIdent { ident, .. }) = pattern else {
            return Err(Error::new_spanned(pattern, "a closure is bound to a plain name"));
        };
        let closure = Some(Rc::new(self.closure(written)?));
        self.declare(ident, Expr::new(ExprKind::Tuple(Vec::new()), ident.span()), Binding::Fixed);
        self.locals.last_mut().expect("one has been declared").closure = closure;
        Ok(())
    }

    pub fn find_closure(&mut self, name: &Ident) -> Option<Rc<Closure>> {
        self.find(name)?.closure.clone()
    }

    pub fn call_closure(
        &mut self,
        closure: &Closure,
        arguments: Vec<Expr>,
        span: Span,
    ) -> Result<Expr> {
        let (wanted, given) = (closure.inputs.len(), arguments.len());
        if wanted != given {
            let plural = if wanted == 1 { "" } else { "s" };
            return Err(Error::new(
                span,
                format!("the closure takes {wanted} argument{plural}, not {given}"),
            ));
        }
        self.count_application(span)?;
        let outer = std::mem::take(&mut self.visible);
        let block = self.scoped(|this| {
            let arguments: Vec<Expr> = (arguments.into_iter())
                .map(|it| {
                    if matches!(it.kind, ExprKind::Config(_)) {
                        it
                    } else {
                        this.temporary(it, None)
                    }
                })
                .collect();
            closure.captures.iter().try_for_each(|capture| this.reveal(capture, span))?;
            for (pattern, argument) in closure.inputs.iter().zip(arguments) {
                this.bind(pattern, argument)?;
            }
            match (this.statements_and_tail(&closure.body)?, &closure.result) {
                (Some(value), ReturnType::Type(_, ty)) => this.declared(ty, value).map(Some),
                (value, _) => Ok(value),
            }
        })?;
        self.visible = outer;
        Ok(Expr::new(ExprKind::Block(block), span))
    }

    pub fn count_application(&mut self, span: Span) -> Result<()> {
        self.mapped_leaves += 1;
        if self.mapped_leaves <= MAX_LEAVES {
            return Ok(());
        }
        let message = format!(
            "a function has at most {MAX_LEAVES} calls of closures and mapped leaves; make the closure a function"
        );
        Err(Error::new(span, message))
    }

    /// Makes a captured variable visible under its name, whatever has taken that name since.
    fn reveal(&mut self, capture: &Capture, call: Span) -> Result<()> {
        let name = &capture.name;
        let is_hidden = self.locals[capture.position + 1..]
            .iter()
            .any(|later| later.value.root() == Some(name));
        match &capture.copy {
            Some(copy) if is_hidden || capture.is_moved => {
                if !capture.is_moved
                    && self.locals[capture.position].assignments != capture.assignments
                {
                    let message = format!(
                        "the closure uses a `{name}` that has changed, and that another `{name}` hides here; rename one"
                    );
                    return Err(Error::new(call, message));
                }
                self.declare(name, copy.clone(), Binding::Fixed);
            }
            _ => _ = self.visible.insert(name.to_string(), vec![capture.position]),
        }
        Ok(())
    }
}
