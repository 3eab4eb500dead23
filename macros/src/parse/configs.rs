//! Arguments that are plain Rust values, and the parts of them that stand in types.

use super::types::ungrouped;
use crate::{
    ast::{Generics, Type, VariableId, VariableKind, is_element_name},
    text::source_text,
};
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::Ident;

/// The `Config` of `&Config`.
pub fn config_type(ty: &syn::Type) -> Option<&syn::Type> {
    let syn::Type::Reference(to) = ungrouped(ty) else { return None };
    let syn::Type::Path(path) = ungrouped(&to.elem) else { return None };
    let last = path.path.segments.last()?;
    let name = last.ident.to_string();
    let is_plain = last.arguments.is_none() && !is_element_name(&name) && name != "usize";
    (to.mutability.is_none() && is_plain).then_some(&to.elem)
}

impl Generics {
    /// The type of the argument `name`. Each part of it that a type mentions becomes a variable.
    pub fn config(
        &mut self,
        (name, ty): (&Ident, &syn::Type),
        signature: TokenStream,
        body: TokenStream,
    ) -> Type {
        let (mut parts, mut settings) = (Vec::new(), Vec::new());
        find_parts(name, signature, true, &mut parts);
        find_parts(name, body, false, &mut parts);
        for part in parts {
            let text = source_text(quote!(#name #part));
            if self.settings.iter().all(|(_, known)| *known != text) {
                let variable = VariableId(self.variables.len());
                let hidden = format_ident!("__setting{}", variable.0, span = name.span());
                self.variables.push((hidden, VariableKind::Setting));
                self.settings.push((variable, text));
                settings.push((variable, part));
            }
        }
        self.configs.push(name.clone());
        Type::Config(Box::new(ty.clone()), settings)
    }
}

/// Adds what follows each mention of `config` in a type: its fields, items, calls and casts.
fn find_parts(config: &Ident, tokens: TokenStream, is_type: bool, parts: &mut Vec<TokenStream>) {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    let is_dot = |token: &TokenTree| matches!(token, TokenTree::Punct(dot) if dot.as_char() == '.');
    for (position, token) in tokens.iter().enumerate() {
        let (before, after) = (&tokens[..position], &tokens[position + 1..]);
        match token {
            TokenTree::Group(group) => {
                let is_tensor =
                    matches!(before, [.., TokenTree::Ident(name), _] if name == "Tensor");
                find_parts(config, group.stream(), is_type || is_tensor, parts);
            }
            TokenTree::Ident(word)
                if is_type && word == config && !before.last().is_some_and(is_dot) =>
            {
                let mut len = 0;
                loop {
                    len += match &after[len..] {
                        [dot, TokenTree::Ident(_) | TokenTree::Literal(_), ..] if is_dot(dot) => 2,
                        [TokenTree::Group(group), ..] if group.delimiter() != Delimiter::Brace => 1,
                        [TokenTree::Ident(word), TokenTree::Ident(_), ..] if word == "as" => 2,
                        _ => break,
                    };
                }
                parts.extend((len > 0).then(|| after[..len].iter().cloned().collect()));
            }
            _ => {}
        }
    }
}
