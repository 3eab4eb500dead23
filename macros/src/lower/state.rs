//! Changing a variable in place, and refusing the changes that would look kept and be lost.

use super::locals::{Binding, Lowering, lacking};
use crate::{
    ast::{Expr, ExprKind, Type},
    text::{RECEIVER, shown, source_text},
};
use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Error, Ident, Member, Pat, Result, UnOp};

/// A use of a `mut` argument that holds parameters.
#[derive(Clone)]
pub struct Access {
    argument: usize,
    /// As it is written there.
    name: Ident,
    /// The fields that lead to the part that is used. All items of a list count as one.
    fields: Vec<Member>,
    is_write: bool,
}

impl Access {
    fn reads(&self, written: &Self) -> bool {
        let overlap = self.fields.iter().zip(&written.fields).all(|(a, b)| a == b);
        !self.is_write && self.argument == written.argument && overlap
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
        self.note_write(first_access, &place);
        Ok((place, binding))
    }

    /// Notes that `place`, whose accesses start at `first`, is changed.
    pub fn note_write(&mut self, first: usize, place: &Expr) {
        if let Some(access) =
            self.accesses.get_mut(first).filter(|it| Some(&it.name) == place.root())
        {
            access.is_write = true;
        }
    }

    fn is_state(&self, name: &Ident) -> bool {
        self.position(name).is_some_and(|at| self.locals[at].binding == Binding::State)
    }

    /// In Rust, `let mut a = state` and `for mut item in state` would change the state.
    pub fn refuse_alias(&self, pattern: &Pat, value: &syn::Expr) -> Result<()> {
        match self.aliased(value) {
            Some(name) if words(pattern.to_token_stream()).iter().any(|word| word == "mut") => {
                let name = shown(name);
                let message = format!(
                    "this would change a copy of `{name}`, and not the state; assign to `{name}` or a \
                     part of it, as in `{name}[i].field = ..`, or write `*{name}` for a copy"
                );
                Err(Error::new_spanned(pattern, message))
            }
            _ => Ok(()),
        }
    }

    /// The state that Rust would take by reference from `value`.
    fn aliased<'e>(&self, value: &'e syn::Expr) -> Option<&'e Ident> {
        match ungrouped(value) {
            syn::Expr::Path(path) => path.path.get_ident().filter(|name| self.is_state(name)),
            syn::Expr::Tuple(tuple) => tuple.elems.iter().find_map(|item| self.aliased(item)),
            syn::Expr::MethodCall(call)
                if ["into_iter", "enumerate", "rev", "step_by", "zip"]
                    .iter()
                    .any(|it| call.method == it) =>
            {
                [&*call.receiver].into_iter().chain(&call.args).find_map(|it| self.aliased(it))
            }
            _ => None,
        }
    }

    pub fn note_read(&mut self, name: &Ident) {
        let Some(argument) = self.position(name) else { return };
        if self.function.head.members.get(argument).is_some_and(|it| {
            it.mutable && !it.is_state && (it.naming.is_parameter || it.ty.holds_struct())
        }) {
            self.accesses.push(Access {
                argument,
                name: name.clone(),
                fields: Vec::new(),
                is_write: false,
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
        if let [write @ Access { is_write: true, .. }] = &self.accesses[first_write..] {
            let (write, mut own) = (write.clone(), self.accesses.split_off(first_read));
            own.retain(|access| !access.reads(&write) || access.fields.len() < write.fields.len());
            self.accesses.extend(own);
        }
    }

    pub fn repeat_reads(&mut self, first: usize) {
        let mut reads: Vec<Access> = Vec::new();
        for access in self.accesses[first..].iter().filter(|access| !access.is_write) {
            if !reads.iter().any(|it| it.argument == access.argument && it.fields == access.fields)
            {
                reads.push(access.clone());
            }
        }
        self.accesses.extend(reads);
    }

    pub fn refuse_lost_assignments(&self) -> Result<()> {
        let mut accesses = self.accesses.iter();
        while let Some(write) = accesses.find(|access| access.is_write) {
            if !accesses.clone().any(|later| later.reads(write)) {
                let (name, span) = (shown(&write.name), write.name.span());
                let message = format!(
                    "`{name}` is passed by value, so this change is never read and keeps nothing; take \
                     what changes as a `&mut` argument"
                );
                return Err(Error::new(span, message));
            }
        }
        Ok(())
    }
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
