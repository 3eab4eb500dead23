//! Changing a variable in place, and refusing the changes that would look kept and be lost.

use super::{
    locals::{Binding, Lowering, lacking},
    usage,
};
use crate::{
    ast::{Expr, ExprKind, Type},
    text::{RECEIVER, shown, source_text},
};
use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Error, Ident, Member, Pat, Result, UnOp};

/// A mutable copy of parameters or of state, whose changes look kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Snapshot {
    /// By its position.
    Argument(usize),
    /// A `let mut` of a part of the state. They are numbered in order.
    OfState(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Read,
    Write,
    /// The call of a method that may take `&mut self`.
    Call,
}

/// A use of a [`Snapshot`].
#[derive(Clone)]
pub struct Access {
    copy: Snapshot,
    /// As it is written there.
    name: Ident,
    /// The fields that lead to the part that is used. All items of a list count as one.
    fields: Vec<Member>,
    kind: Use,
}

impl Access {
    fn reads(&self, written: &Self) -> bool {
        let overlap = self.fields.iter().zip(&written.fields).all(|(a, b)| a == b);
        self.kind != Use::Write && self.copy == written.copy && overlap
    }
}

impl<'a> Lowering<'a> {
    /// The arguments of a call. As in Rust, the bare name of a `&mut` argument passes it on. That,
    /// and `&CONFIG`, is a value unless the callee `may_borrow` at that position, given its type.
    pub fn arguments<'e>(
        &mut self,
        written: impl IntoIterator<Item = &'e syn::Expr>,
        may_borrow: impl Fn(usize, Option<&Type>) -> bool,
    ) -> Result<Vec<Expr>> {
        let argument = |(position, written)| {
            let place = match ungrouped(written) {
                syn::Expr::Reference(to) if to.mutability.is_some() => &to.expr,
                syn::Expr::Reference(_) => {
                    return Ok(self.expr(written)?.referenced(may_borrow(position, None)));
                }
                syn::Expr::Path(path)
                    if let Some(name) = path.path.get_ident()
                        && self.is_state(name)
                        && may_borrow(position, self.argument_type(name)) =>
                {
                    written
                }
                _ => return self.expr(written),
            };
            let (place, _) = self.changed_place(place)?;
            let (span, text) = (place.span, place.text.clone());
            Ok(Expr { kind: ExprKind::Lent(Box::new(place)), span, text })
        };
        written.into_iter().enumerate().map(argument).collect()
    }

    /// The type of the variable of this name, if it is an argument.
    pub fn argument_type(&self, name: &Ident) -> Option<&'a Type> {
        self.function.head.members.get(self.position(name)?).map(|argument| &argument.ty)
    }

    /// A variable or a part of one, which is assigned or lent, and how that variable is bound.
    pub fn changed_place(&mut self, written: &syn::Expr) -> Result<(Expr, Binding)> {
        let name = root(written).ok_or_else(|| {
            lacking(
                written,
                "assignment but to a variable or a part of one",
                "bind the value with `let mut` first",
            )
        })?;
        let Some(variable) = self.find(name).filter(|it| {
            it.value.root() == Some(name) && (name != RECEIVER || it.binding != Binding::Fixed)
        }) else {
            let message = match shown(name).as_str() {
                "self" => "a method that changes its struct takes `&mut self`".to_owned(),
                name if self
                    .locals
                    .iter()
                    .any(|it| it.name == name && it.binding == Binding::Mutable) =>
                {
                    format!(
                        "this `{name}` is a copy; a closure that assigns it has no `move`, and no other `{name}` at its call"
                    )
                }
                name => format!("`{name}` is not a variable declared with `let mut`"),
            };
            return Err(Error::new(name.span(), message));
        };
        variable.assignments += 1;
        variable.name.clone_from(name);
        let (binding, first_access) = (variable.binding, self.accesses.len());
        self.assignments += 1;
        let mut place = self.expr(written)?;
        place.text = source_text(written).trim_start_matches('*').to_owned();
        self.note_change(first_access, &place, true);
        Ok((place, binding))
    }

    /// Notes that `place`, whose accesses start at `first`, is changed, or else may be by a method.
    pub fn note_change(&mut self, first: usize, place: &Expr, is_sure: bool) {
        if let Some(access) =
            self.accesses.get_mut(first).filter(|it| Some(&it.name) == place.root())
        {
            access.kind = if is_sure { Use::Write } else { Use::Call };
        }
    }

    fn is_state(&self, name: &Ident) -> bool {
        self.position(name).is_some_and(|at| self.locals[at].binding == Binding::State)
    }

    /// In Rust, `let mut a = state` would change the state.
    pub fn refuse_alias(&self, pattern: &Pat, value: &syn::Expr) -> Result<()> {
        match self.state_in(value, false).map(shown) {
            Some(name) if has_mut(pattern) => {
                let message = format!(
                    "this would change a copy of `{name}`, and not the state; assign to `{name}` or a \
                     part of it, as in `{name}[i].field = ..`, or write `*{name}` for a copy"
                );
                Err(Error::new_spanned(pattern, message))
            }
            _ => Ok(()),
        }
    }

    /// So would `for mut item in state.items`, or it is meant to.
    pub fn refuse_item_alias(&self, pattern: &Pat, list: &syn::Expr) -> Result<()> {
        self.refuse_alias(pattern, list)?;
        match self.state_in(list, true) {
            Some(_) if has_mut(pattern) => {
                let message = "this would change copies of the items, and not the state; walk it by index, as in \
                               `for i in 0..p.layers.len() { x = p.layers[i].step(x); }`";
                Err(Error::new_spanned(pattern, message))
            }
            _ => Ok(()),
        }
    }

    /// The state that `value` is or walks, or `with_parts` takes a part of.
    pub fn state_in<'e>(&self, value: &'e syn::Expr, with_parts: bool) -> Option<&'e Ident> {
        let inner = |value| self.state_in(value, with_parts);
        match ungrouped(value) {
            syn::Expr::Path(path) => path.path.get_ident().filter(|name| self.is_state(name)),
            syn::Expr::Tuple(tuple) => tuple.elems.iter().find_map(inner),
            syn::Expr::MethodCall(call) if usage::only_walks(&call.method) => {
                [&*call.receiver].into_iter().chain(&call.args).find_map(inner)
            }
            syn::Expr::Field(syn::ExprField { base: whole, .. })
            | syn::Expr::Index(syn::ExprIndex { expr: whole, .. })
            | syn::Expr::Reference(syn::ExprReference { expr: whole, .. })
                if with_parts =>
            {
                inner(whole)
            }
            _ => None,
        }
    }

    /// Follows the mutable variables from `first` on, which hold parts of the state.
    pub fn note_snapshots(&mut self, first: usize) {
        for variable in self.locals[first..].iter_mut().filter(|it| it.binding == Binding::Mutable)
        {
            variable.snapshot = Some(Snapshot::OfState(self.snapshots));
            self.snapshots += 1;
        }
    }

    pub fn note_read(&mut self, name: &Ident) {
        if let Some(copy) = self.find(name).and_then(|variable| variable.snapshot) {
            self.accesses.push(Access {
                copy,
                name: name.clone(),
                fields: Vec::new(),
                kind: Use::Read,
            });
        }
    }

    /// Notes that of `base`, whose accesses start at `first`, only a field is used.
    pub fn narrow_read(&mut self, first: usize, base: &Expr, field: &Member) {
        if let Some(access) =
            self.accesses.get_mut(first).filter(|it| Some(&it.name) == base.root())
        {
            access.fields.push(field.clone());
        }
    }

    /// The `n` of `n += 1` is no use of it.
    pub fn forget_own_reads(&mut self, first_read: usize, first_write: usize) {
        if let [write @ Access { kind: Use::Write, .. }] = &self.accesses[first_write..] {
            let (write, mut own) = (write.clone(), self.accesses.split_off(first_read));
            own.retain(|access| !access.reads(&write) || access.fields.len() < write.fields.len());
            self.accesses.extend(own);
        }
    }

    /// The next turn of a loop reads again, but not the snapshots that are made inside it.
    pub fn repeat_reads(&mut self, first: usize, first_snapshot: usize) {
        let mut reads: Vec<Access> = Vec::new();
        for access in self.accesses[first..].iter().filter(|access| access.kind != Use::Write) {
            let is_new =
                matches!(access.copy, Snapshot::OfState(number) if number >= first_snapshot);
            if !is_new
                && !reads.iter().any(|it| it.copy == access.copy && it.fields == access.fields)
            {
                reads.push(Access { kind: Use::Read, ..access.clone() });
            }
        }
        self.accesses.extend(reads);
    }

    pub fn refuse_lost_assignments(&self) -> Result<()> {
        // If nothing else needs the `mut`, a method does. Of an argument's parts, tensors have those too.
        let is_change = |access: &&Access| match access.kind {
            Use::Call => {
                (access.fields.is_empty() || matches!(access.copy, Snapshot::OfState(_)))
                    && !self
                        .accesses
                        .iter()
                        .any(|it| it.copy == access.copy && it.kind == Use::Write)
            }
            kind => kind == Use::Write,
        };
        let mut accesses = self.accesses.iter();
        while let Some(write) = accesses.find(is_change) {
            if !accesses.clone().any(|later| later.reads(write)) {
                let name = shown(&write.name);
                let message = match write.copy {
                    Snapshot::Argument(_) => format!(
                        "`{name}` is passed by value, so this change is never read and keeps nothing; take \
                         what changes as a `&mut` argument"
                    ),
                    Snapshot::OfState(_) => format!(
                        "`{name}` is a copy of a part of the state, so a change here keeps nothing; change that \
                         part itself, or drop the `mut`"
                    ),
                };
                return Err(Error::new(write.name.span(), message));
            }
        }
        Ok(())
    }
}

fn has_mut(pattern: &Pat) -> bool {
    words(pattern.to_token_stream()).iter().any(|word| word == "mut")
}

pub fn ungrouped(mut expr: &syn::Expr) -> &syn::Expr {
    while let syn::Expr::Group(syn::ExprGroup { expr: inner, .. })
    | syn::Expr::Paren(syn::ExprParen { expr: inner, .. }) = expr
    {
        expr = inner;
    }
    expr
}

/// The variable that `place` is, or is a part of.
pub fn root(place: &syn::Expr) -> Option<&Ident> {
    match ungrouped(place) {
        syn::Expr::Path(path) => path.path.get_ident(),
        syn::Expr::Unary(syn::ExprUnary { op: UnOp::Deref(_), expr, .. })
        | syn::Expr::Field(syn::ExprField { base: expr, .. })
        | syn::Expr::Index(syn::ExprIndex { expr, .. }) => root(expr),
        _ => None,
    }
}

/// Every name and keyword, however deep.
pub fn words(tokens: TokenStream) -> Vec<Ident> {
    let inner = |token| match token {
        TokenTree::Ident(word) => vec![word],
        TokenTree::Group(group) => words(group.stream()),
        _ => Vec::new(),
    };
    tokens.into_iter().flat_map(inner).collect()
}
