//! Keeping the user's lints off generated code.
//!
//! An `allow` is an error where the lint is forbidden. But rustc and clippy report next to nothing
//! on tokens that belong to another crate's macro, so such tokens are marked as the macro's own.

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::quote;
use syn::Ident;

/// The place of `span`, as a part of the expansion.
pub fn generated(span: Span) -> Span {
    Span::call_site().located_at(span)
}

/// The user's name, for an item of which they need not use or rename anything.
pub fn generated_name(name: &Ident) -> Ident {
    let mut name = name.clone();
    name.set_span(generated(name.span()));
    name
}

/// A name from the library that the user may have in scope too. As a token of theirs, it would
/// make the path to it an unused qualification.
pub fn exported(name: &str) -> Ident {
    Ident::new(name, Span::call_site())
}

/// The attribute that applies [`all_generated`] under clippy. A build cannot have it: the places
/// in messages and reports come from the user's own spans.
pub fn hidden_from_clippy(library: &TokenStream) -> TokenStream {
    quote!(#[cfg_attr(clippy, #library::generated)])
}

/// The same tokens, all as a part of the expansion.
pub fn all_generated(tokens: TokenStream) -> TokenStream {
    let mark = |mut token: TokenTree| {
        let span = generated(token.span());
        match &token {
            // Its span is what says which crate it means.
            TokenTree::Ident(word) if word == "$crate" => return token,
            TokenTree::Group(group) => {
                token = Group::new(group.delimiter(), all_generated(group.stream())).into();
            }
            _ => {}
        }
        token.set_span(span);
        token
    };
    tokens.into_iter().map(mark).collect()
}
