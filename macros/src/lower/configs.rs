//! Plain Rust values in a body: constants, configs, and the parts of both.

use crate::{
    ast::{Expr, ExprKind, Setting, held_argument},
    text::source_text,
};
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::Ident;

/// What the name of a config argument stands for.
pub fn config(name: &Ident, index: usize, ty: &syn::Type) -> Expr {
    let (argument, held) = (Some((index, Box::new(ty.clone()))), held_argument(index));
    let setting = Setting { argument, part: String::new(), value: quote!((*#held)) };
    Expr::new(ExprKind::Config(setting), name.span())
}

impl Expr {
    /// Its tokens, if it is a plain Rust value.
    pub fn as_rust(&self) -> Option<&TokenStream> {
        match &self.kind {
            ExprKind::Constant(value) => Some(value),
            ExprKind::Setting(setting) | ExprKind::Config(setting) => Some(&setting.value),
            _ => None,
        }
    }

    /// A plain Rust `value` that is computed from this one. `part` tells it from others.
    pub fn derived(&self, value: TokenStream, part: &TokenStream, span: Span) -> Self {
        let kind = match &self.kind {
            ExprKind::Setting(whole) | ExprKind::Config(whole) if whole.argument.is_some() => {
                let part = format!("{}{}", whole.part, source_text(part));
                ExprKind::Setting(Setting { argument: whole.argument.clone(), part, value })
            }
            _ => ExprKind::Constant(value),
        };
        Self::new(kind, span)
    }

    /// The plain Rust value that `part`, such as `.width`, takes from this one.
    pub fn rust_part(&self, part: &TokenStream, span: Span) -> Option<Self> {
        self.as_rust().map(|whole| self.derived(quote!(#whole #part), part, span))
    }

    /// `&value`, where a config may be meant. Any other reference is the value itself.
    pub fn referenced(self, takes_constants: bool) -> Self {
        let kind = match self.kind {
            ExprKind::Setting(setting) => ExprKind::Config(setting),
            ExprKind::Constant(value) if takes_constants => {
                ExprKind::Config(Setting { argument: None, part: source_text(&value), value })
            }
            other => other,
        };
        Self { kind, ..self }
    }
}
