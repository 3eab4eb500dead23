//! Blocks, `let` and control flow.

use super::{
    locals::{Binding, Local, Lowering, local, unsupported},
    state::words,
};
use crate::ast::{Block, Expr, ExprKind, If, Nest, Statement, Type, TypeId};
use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{BinOp, Error, Ident, Pat, Result, Stmt, Token, spanned::Spanned};

impl Lowering<'_> {
    pub fn function_block(&mut self, statements: &[Stmt]) -> Result<Block> {
        let result = self.function.result.clone();
        self.scoped(|this| match statements.split_last() {
            Some((last, before)) if let Some(escape) = tail_escape(last) => {
                before.iter().try_for_each(|statement| this.statement(statement))?;
                this.escape(escape, result).map(Some)
            }
            _ => this.statements_and_tail(statements),
        })
    }

    /// A block whose statements `fill` adds, and whose value it gives.
    pub fn scoped(
        &mut self,
        fill: impl FnOnce(&mut Self) -> Result<Option<Expr>>,
    ) -> Result<Block> {
        let (outer, visible) = (std::mem::take(&mut self.statements), self.locals.len());
        let tail = fill(self)?.map(Box::new);
        self.leave_scope(visible);
        Ok(Block { statements: std::mem::replace(&mut self.statements, outer), tail })
    }

    pub fn statements_and_tail(&mut self, statements: &[Stmt]) -> Result<Option<Expr>> {
        let (before, tail) = match statements.split_last() {
            Some((Stmt::Expr(tail, None), before)) if !is_statement(tail) => (before, Some(tail)),
            _ => (statements, None),
        };
        before.iter().try_for_each(|statement| self.statement(statement))?;
        tail.map(|tail| self.expr(tail)).transpose()
    }

    fn statement(&mut self, statement: &Stmt) -> Result<()> {
        let lowered = match statement {
            Stmt::Local(binding) => return self.binding(binding),
            Stmt::Macro(syn::StmtMacro { mac, .. })
            | Stmt::Expr(syn::Expr::Macro(syn::ExprMacro { mac, .. }), _) => {
                return self.assertion(mac);
            }
            Stmt::Item(item) => {
                return Err(Error::new_spanned(item, "move this item out of the function"));
            }
            Stmt::Expr(syn::Expr::ForLoop(each), _) => self.for_loop(each)?,
            Stmt::Expr(syn::Expr::While(repeated), _) => self.while_loop(repeated)?,
            Stmt::Expr(syn::Expr::Assign(assign), _) => {
                return self.assign(&assign.left, |this| this.expr(&assign.right));
            }
            Stmt::Expr(syn::Expr::Binary(binary), _)
                if let Some(op) = without_assignment(binary.op) =>
            {
                let value = syn::ExprBinary { op, ..binary.clone() };
                return self.assign(&binary.left, |this| this.right_side_first(value));
            }
            Stmt::Expr(expr, _) => Statement::Expr(self.expr(expr)?),
        };
        self.statements.push(lowered);
        Ok(())
    }

    fn assign(
        &mut self,
        target: &syn::Expr,
        value: impl FnOnce(&mut Self) -> Result<Expr>,
    ) -> Result<()> {
        let first_access = self.accesses.len();
        let value = value(self)?;
        let first_write = self.accesses.len();
        self.assignment(target, value)?;
        self.forget_own_reads(first_access, first_write);
        Ok(())
    }

    fn binding(&mut self, binding: &syn::Local) -> Result<()> {
        let Some(syn::LocalInit { expr, diverge: None, .. }) = &binding.init else {
            return Err(unsupported(binding.let_token, "`let` without a value, or with `else`"));
        };
        self.refuse_alias(&binding.pat, expr)?;
        let Pat::Type(typed) = &binding.pat else {
            let is_named = matches!(binding.pat, Pat::Ident(_));
            let value = if is_named { self.unnamed(expr)? } else { self.expr(expr)? };
            return self.bind(&binding.pat, value);
        };
        let ty = self.local_type(&typed.ty)?;
        let nest = ty.nest();
        let value = match &**expr {
            syn::Expr::Macro(call) if call.mac.path.is_ident("escape") => {
                self.escape(&call.mac, ty)?
            }
            _ => {
                let value = self.expr(expr)?;
                let span = value.span;
                Expr::new(ExprKind::Declared(self.add_type(ty), Box::new(value)), span)
            }
        };
        let mut value = self.temporary(value, None);
        if let ExprKind::Local(_, known) = &mut value.kind {
            *known = nest;
        }
        self.bind(&typed.pat, value)
    }

    /// A type inside the body, where a `let` may hide the argument that a dimension would mean.
    fn local_type(&mut self, ty: &syn::Type) -> Result<Type> {
        let arguments = self.function.head.members.len();
        let mut pending: Vec<TokenTree> = ty.to_token_stream().into_iter().collect();
        while let Some(token) = pending.pop() {
            match token {
                TokenTree::Group(group) => pending.extend(group.stream()),
                TokenTree::Ident(word)
                    if self.locals[arguments..].iter().any(|local| local.name == word) =>
                {
                    let message =
                        "a type cannot mention a `let` variable; write its value out, or use `_`";
                    return Err(Error::new(word.span(), message));
                }
                _ => {}
            }
        }
        self.generics.ty(ty)
    }

    fn add_type(&mut self, ty: Type) -> TypeId {
        self.types.push(ty);
        TypeId(self.types.len() - 1)
    }

    fn escape(&mut self, call: &syn::Macro, ty: Type) -> Result<Expr> {
        let (mut tokens, mut copied) = (call.tokens.clone(), Vec::new());
        for word in words(tokens.clone()) {
            self.note_read(&word);
            // A branch stands in a Rust loop, out of which nothing can be moved.
            let is_fixed = |local: &mut Local| {
                local.binding == Binding::Fixed && matches!(local.value.kind, ExprKind::Local(..))
            };
            if self.branches > 0
                && self.find(&word).is_some_and(is_fixed)
                && !copied.contains(&word)
            {
                copied.push(word);
            }
        }
        tokens = self.with_symbols(tokens);
        let tokens = quote!(#(let #copied = #copied.__copied(); let _ = &#copied;)* #tokens);
        Ok(Expr::new(ExprKind::Escape(self.add_type(ty), tokens), call.path.span()))
    }

    /// Plain Rust, with each symbol replaced by the variable that holds it.
    fn with_symbols(&mut self, tokens: TokenStream) -> TokenStream {
        let mut previous = [' '; 2];
        let replace = |token| {
            let is_member =
                matches!(previous, [':', ':']) || previous[1] == '.' && previous[0] != '.';
            previous = [
                previous[1],
                if let TokenTree::Punct(punct) = &token { punct.as_char() } else { ' ' },
            ];
            match token {
                TokenTree::Group(group) => {
                    let mut inner = proc_macro2::Group::new(
                        group.delimiter(),
                        self.with_symbols(group.stream()),
                    );
                    inner.set_span(group.span());
                    inner.into()
                }
                TokenTree::Ident(word)
                    if !is_member
                        && let Some(variable) = self.generics.variable(&word)
                        && self.find(&word).is_none() =>
                {
                    crate::ast::symbol_local(variable, &word).into()
                }
                other => other,
            }
        };
        tokens.into_iter().map(replace).collect()
    }

    /// What `lower` gives, and the variables visible here that it assigns.
    pub fn assigning<T>(
        &mut self,
        lower: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, Vec<Ident>)> {
        let before: Vec<usize> = self.locals.iter().map(|local| local.assignments).collect();
        let lowered = lower(self)?;
        // rustc reports an assignment to any other, and once is enough.
        let changed = (self.locals.iter().zip(before)).filter(|(local, before)| {
            local.assignments != *before && local.binding != Binding::Fixed
        });
        Ok((lowered, changed.map(|(local, _)| local.name.clone()).collect()))
    }

    /// A block that starts by binding `pattern` to a local.
    fn block_with(&mut self, start: Option<(&Pat, Expr)>, block: &syn::Block) -> Result<Block> {
        self.scoped(|this| {
            start.map(|(pattern, value)| this.bind(pattern, value)).transpose()?;
            this.statements_and_tail(&block.stmts)
        })
    }

    fn for_loop(&mut self, each: &syn::ExprForLoop) -> Result<Statement> {
        self.refuse_alias(&each.pat, &each.expr)?;
        let (list, item) = (self.expr(&each.expr)?, self.fresh(each.for_token.span));
        let start = Some((&*each.pat, local(&item, list.nest().item(0))));
        let (body, assigned) = self.repeating(|this| this.block_with(start, &each.body))?;
        Ok(Statement::For { item, list, body, assigned })
    }

    fn while_loop(&mut self, repeated: &syn::ExprWhile) -> Result<Statement> {
        let ((condition, body), assigned) = self.repeating(|this| {
            // What the condition computes on the way is computed in each turn.
            let condition = match this.scoped(|this| this.expr(&repeated.cond).map(Some))? {
                Block { statements, tail: Some(tail) } if statements.is_empty() => *tail,
                block => Expr::new(ExprKind::Block(block), repeated.while_token.span),
            };
            Ok((condition, this.block_with(None, &repeated.body)?))
        })?;
        Ok(Statement::While { condition, body, assigned })
    }

    /// As [`assigning`](Self::assigning), for a loop, whose next turn reads what one has written.
    fn repeating<T>(
        &mut self,
        lower: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, Vec<Ident>)> {
        let first_access = self.accesses.len();
        let lowered = self.assigning(lower)?;
        self.repeat_reads(first_access);
        Ok(lowered)
    }

    pub fn if_else(&mut self, branch: &syn::ExprIf) -> Result<ExprKind> {
        let (condition, pattern) = match &*branch.cond {
            syn::Expr::Let(test) => match &*test.pat {
                Pat::TupleStruct(some) if some.path.is_ident("Some") && some.elems.len() == 1 => {
                    (&*test.expr, some.elems.first())
                }
                other => return Err(unsupported(other, "`if let` but on `Some(..)`")),
            },
            condition => (condition, None),
        };
        let condition = self.expr(condition)?;
        let content = pattern.map(|_| self.fresh(branch.if_token.span));
        let start = pattern.zip(content.as_ref().map(|content| local(content, Nest::Leaf)));
        let is_static = pattern.is_some() || self.is_static(&condition);
        self.branches += usize::from(!is_static);
        let ((first, second), assigned) = self.assigning(|this| {
            let otherwise = branch.else_branch.as_ref().map(|(_, otherwise)| otherwise);
            let first = this.block_with(start, &branch.then_branch)?;
            Ok((first, this.scoped(|this| otherwise.map(|expr| this.expr(expr)).transpose())?))
        })?;
        self.branches -= usize::from(!is_static);
        Ok(ExprKind::If(Box::new(If { condition, is_static, content, first, second, assigned })))
    }

    /// Whether it is neither a tensor nor the index of a loop, whatever the caller gives.
    fn is_static(&self, expr: &Expr) -> bool {
        match &expr.kind {
            ExprKind::Literal(_)
            | ExprKind::Constant(_)
            | ExprKind::Variable(..)
            | ExprKind::Element(_) => true,
            ExprKind::Local(name, _) => (self.position(name))
                .and_then(|position| self.function.head.members.get(position))
                .is_some_and(|argument| matches!(argument.ty, Type::Flag(_)) && !argument.mutable),
            ExprKind::Builtin(name, ..) => {
                ["dtype", "is_instance", "is_subclass", "is_none", "is_some", "len"]
                    .iter()
                    .any(|it| name == it)
            }
            ExprKind::Unary(_, inner) => self.is_static(inner),
            ExprKind::Binary(_, _, sides) => sides.iter().all(|side| self.is_static(side)),
            _ => false,
        }
    }
}

/// Whether it gives no value, even at the end of a block without a `;`.
fn is_statement(expr: &syn::Expr) -> bool {
    match expr {
        syn::Expr::ForLoop(_) | syn::Expr::While(_) | syn::Expr::Assign(_) => true,
        syn::Expr::Binary(binary) => without_assignment(binary.op).is_some(),
        syn::Expr::Macro(call) => {
            call.mac.path.get_ident().is_some_and(|name| name.to_string().starts_with("assert"))
        }
        _ => false,
    }
}

fn tail_escape(statement: &Stmt) -> Option<&syn::Macro> {
    let Stmt::Expr(syn::Expr::Macro(call), None) = statement else { return None };
    Some(&call.mac).filter(|call| call.path.is_ident("escape"))
}

/// The `+` of `+=`.
fn without_assignment(op: BinOp) -> Option<BinOp> {
    let span = op.span();
    Some(match op {
        BinOp::AddAssign(_) => BinOp::Add(Token![+](span)),
        BinOp::SubAssign(_) => BinOp::Sub(Token![-](span)),
        BinOp::MulAssign(_) => BinOp::Mul(Token![*](span)),
        BinOp::DivAssign(_) => BinOp::Div(Token![/](span)),
        BinOp::RemAssign(_) => BinOp::Rem(Token![%](span)),
        BinOp::BitAndAssign(_) => BinOp::BitAnd(Token![&](span)),
        BinOp::BitOrAssign(_) => BinOp::BitOr(Token![|](span)),
        BinOp::BitXorAssign(_) => BinOp::BitXor(Token![^](span)),
        BinOp::ShlAssign(_) => BinOp::Shl(Token![<<](span)),
        BinOp::ShrAssign(_) => BinOp::Shr(Token![>>](span)),
        _ => return None,
    })
}
