//! Blocks, `let` and control flow.

use super::{
    locals::{Binding, Local, Lowering, lacking, local},
    state::{ungrouped, words},
};
use crate::ast::{Block, Changed, Expr, ExprKind, Nest, Size, Statement, Type, TypeId};
use crate::parse::take_allowed;
use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{
    Attribute, BinOp, Error, Ident, Pat, Result, Stmt, Token,
    parse::{ParseStream, Parser},
    spanned::Spanned,
};

impl Lowering<'_> {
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
            Some((Stmt::Expr(syn::Expr::MethodCall(call), None), _)) if self.is_push(call) => {
                (statements, None)
            }
            Some((Stmt::Expr(tail, None), before)) if !is_statement(tail) => (before, Some(tail)),
            _ => (statements, None),
        };
        for statement in before {
            self.with_attributes(statement, |this| this.statement(statement).map(|()| None))?;
        }
        tail.map_or(Ok(None), |tail| self.with_attributes(tail, |this| this.expr(tail).map(Some)))
    }

    /// Lowers `written` with the warnings silenced that its attributes name.
    fn with_attributes(
        &mut self,
        written: impl ToTokens,
        lower: impl FnOnce(&mut Self) -> Result<Option<Expr>>,
    ) -> Result<Option<Expr>> {
        let Some(outer) = self.allowed.clone() else { return lower(self) };
        let leading = |input: ParseStream| {
            Ok((input.call(Attribute::parse_outer)?, input.parse::<TokenStream>()?))
        };
        let mut inner = take_allowed(&mut leading.parse2(written.into_token_stream())?.0);
        if inner.is_empty() {
            return lower(self);
        }
        inner.extend(outer.iter().cloned());
        self.statements.push(Statement::Allow(inner.clone()));
        self.allowed = Some(inner);
        let value = lower(self)?.map(|value| self.temporary(value, None));
        self.statements.push(Statement::Allow(outer.clone()));
        self.allowed = Some(outer);
        Ok(value)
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
            Stmt::Expr(syn::Expr::MethodCall(call), _) if self.is_push(call) => {
                return self.assign(&call.receiver, |this| {
                    let operands = this.exprs([&call.args[0], &*call.receiver])?;
                    Ok(Expr::new(
                        ExprKind::Builtin(call.method.clone(), None, operands),
                        call.method.span(),
                    ))
                });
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
        let expr = match &binding.init {
            Some(syn::LocalInit { expr, diverge: None, .. }) => expr,
            Some(_) => {
                return Err(lacking(
                    binding.let_token,
                    "`let .. else` without `return`",
                    "use `if let`",
                ));
            }
            None => {
                let way_round = "give it one, as in `let y = if .. { .. } else { .. };`";
                return Err(lacking(binding.let_token, "`let` without a value", way_round));
            }
        };
        self.refuse_alias(&binding.pat, expr)?;
        let value = match (&binding.pat, ungrouped(expr)) {
            (pattern, syn::Expr::Closure(closure)) => return self.bind_closure(pattern, closure),
            (Pat::Type(typed), syn::Expr::Macro(call)) if call.mac.path.is_ident("escape") => {
                let ty = self.local_type(&typed.ty)?;
                let (nest, value) = (ty.nest(), self.escape(&call.mac, ty)?);
                let value = self.held_as(value, nest);
                return self.bind(&typed.pat, value);
            }
            (Pat::Ident(_), syn::Expr::Reference(_)) => self.unnamed(expr)?.referenced(false),
            (Pat::Ident(_), _) => self.unnamed(expr)?,
            _ => self.expr(expr)?,
        };
        let (first, is_of_state) = (self.locals.len(), self.state_in(expr, true).is_some());
        self.bind(&binding.pat, value)?;
        if is_of_state {
            self.note_snapshots(first);
        }
        Ok(())
    }

    /// `value`, checked against the type that is written for it.
    pub fn declared(&mut self, ty: &syn::Type, value: Expr) -> Result<Expr> {
        let (ty, span) = (self.local_type(ty)?, value.span);
        let nest = ty.nest();
        let value = Expr::new(ExprKind::Declared(self.add_type(ty), Box::new(value)), span);
        Ok(self.held_as(value, nest))
    }

    fn held_as(&mut self, value: Expr, nest: Nest) -> Expr {
        let mut value = self.temporary(value, None);
        if let ExprKind::Local(_, known) = &mut value.kind {
            *known = nest;
        }
        value
    }

    /// Whether it is `list.push(item)`, on what the macro can see to be a list.
    fn is_push(&mut self, call: &syn::ExprMethodCall) -> bool {
        let syn::Expr::Path(list) = &*call.receiver else { return false };
        let list = list.path.get_ident().and_then(|name| self.find(name));
        call.method == "push"
            && call.args.len() == 1
            && list.is_some_and(|it| matches!(it.value.nest(), Nest::List(_)))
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
        let mut ty = self.generics.ty(ty)?;
        ty.fill_lengths("", &self.generics.lengths, &mut |_| Size::Any);
        Ok(ty)
    }

    fn add_type(&mut self, ty: Type) -> TypeId {
        self.types.push(ty);
        TypeId(self.types.len() - 1)
    }

    pub fn escape(&mut self, call: &syn::Macro, ty: Type) -> Result<Expr> {
        let (mut tokens, mut copied) = (call.tokens.clone(), Vec::new());
        for word in words(tokens.clone()) {
            self.note_read(&word);
            // A branch stands in a Rust loop, out of which nothing can be moved.
            let is_fixed = |local: &mut Local| {
                local.binding == Binding::Fixed && local.value.root() == Some(&word)
            };
            // A name from a pattern or a closure may stand for a variable of another name.
            if let Some(Local { value: Expr { kind: ExprKind::Local(held, _), .. }, .. }) =
                self.find(&word)
                && *held != word
            {
                tokens = quote!(let #word = #held.__copied(); let _ = &#word; #tokens);
            }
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

    /// What `lower` gives, and the variables visible here that it may change.
    pub fn changing<T>(
        &mut self,
        lower: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, Changed)> {
        let before: Vec<_> =
            self.locals.iter().map(|it| (it.assignments, it.method_calls)).collect();
        let (lowered, mut changed) = (lower(self)?, Changed::default());
        // rustc reports an assignment to any other, and once is enough.
        let variables =
            self.locals.iter().zip(before).filter(|(it, _)| it.binding != Binding::Fixed);
        for (variable, (assignments, method_calls)) in variables {
            if variable.assignments != assignments {
                changed.assigned.push(variable.name.clone());
            } else if variable.method_calls != method_calls {
                changed.receivers.push(variable.name.clone());
            }
        }
        Ok((lowered, changed))
    }

    /// A block that starts by binding `pattern` to a local.
    fn block_with(&mut self, start: Option<(&Pat, Expr)>, block: &syn::Block) -> Result<Block> {
        self.scoped(|this| {
            start.map(|(pattern, value)| this.bind(pattern, value)).transpose()?;
            this.statements_and_tail(&block.stmts)
        })
    }

    fn for_loop(&mut self, each: &syn::ExprForLoop) -> Result<Statement> {
        self.refuse_item_alias(&each.pat, &each.expr)?;
        let (list, item) = (self.expr(&each.expr)?, self.fresh(each.for_token.span));
        let start = Some((&*each.pat, local(&item, list.nest().item(0))));
        let (body, changed) = self.repeating(|this| this.block_with(start, &each.body))?;
        let names = words(each.pat.to_token_stream());
        let reads_item = !names.is_empty()
            && words(each.body.to_token_stream()).iter().any(|word| names.contains(word));
        Ok(Statement::For { item, list, reads_item, body, changed })
    }

    fn while_loop(&mut self, repeated: &syn::ExprWhile) -> Result<Statement> {
        let ((condition, body), changed) = self.repeating(|this| {
            // What the condition computes on the way is computed in each turn.
            let condition = match this.scoped(|this| this.expr(&repeated.cond).map(Some))? {
                Block { statements, tail: Some(tail) } if statements.is_empty() => *tail,
                block => Expr::new(ExprKind::Block(block), repeated.while_token.span),
            };
            Ok((condition, this.block_with(None, &repeated.body)?))
        })?;
        Ok(Statement::While { condition, body, changed })
    }

    /// As [`changing`](Self::changing), for a loop, whose next turn reads what one has written.
    fn repeating<T>(&mut self, lower: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, Changed)> {
        let (first_access, first_snapshot) = (self.accesses.len(), self.snapshots);
        let lowered = self.changing(lower)?;
        self.repeat_reads(first_access, first_snapshot);
        Ok(lowered)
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

/// What an `escape!` is renamed to where it gives the result, and so has a declared type.
pub const RESULT_ESCAPE: &str = "__result_escape";

pub fn mark_result_escape(body: &mut [Stmt]) {
    if let [.., Stmt::Expr(syn::Expr::Macro(call), None)] = body
        && call.mac.path.is_ident("escape")
    {
        call.mac.path = Ident::new(RESULT_ESCAPE, call.mac.path.span()).into();
    }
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
