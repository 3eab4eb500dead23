//! `#[allow(tilewright::..)]`.

use syn::{Attribute, Ident, Meta, Token, parse_quote, punctuated::Punctuated};

/// Removes the library's lints from `attributes`, since rustc does not know them, and gives them.
pub fn take_allowed(attributes: &mut Vec<Attribute>) -> Vec<Ident> {
    let mut allowed = Vec::new();
    attributes.retain_mut(|attribute| {
        let Some(level) = attribute.path().get_ident().cloned() else { return true };
        let entries = attribute.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated);
        let Some(entries) = entries.ok().filter(|_| level == "allow" || level == "expect") else {
            return true;
        };
        let (own, others): (Vec<_>, Vec<_>) = entries.into_iter().partition(|entry| {
            let segments = &entry.path().segments;
            segments.len() == 2 && segments[0].ident == "tilewright"
        });
        if own.is_empty() {
            return true;
        }
        allowed.extend(own.iter().map(|lint| lint.path().segments[1].ident.clone()));
        attribute.meta = parse_quote!(#level(#(#others),*));
        others.iter().any(|entry| matches!(entry, Meta::Path(_)))
    });
    allowed
}
