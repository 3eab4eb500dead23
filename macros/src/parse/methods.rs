//! `impl` blocks. Each method becomes a function whose first argument is the receiver.

use super::items::{split, within_limits};
use crate::{
    ast::{Item, Owner, Type},
    limits::check_depth,
    text::RECEIVER,
};
use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{
    Attribute, Error, FnArg, GenericParam, Ident, PathArguments, Result, Signature, Token,
    parse::{ParseStream, Parser},
    parse_quote_spanned,
};

/// What stands before the braces of an `impl` block.
pub struct Header {
    /// Those that its methods inherit.
    pub attributes: Vec<Attribute>,
    generics: syn::Generics,
    ty: syn::Path,
}

/// The methods of an item, if it is an `impl` block.
pub fn methods(item: &TokenStream) -> Option<Vec<Item>> {
    let mut tokens: Vec<TokenTree> = item.clone().into_iter().collect();
    let first = tokens.iter().find(|token| matches!(token, TokenTree::Ident(_)))?;
    if first.to_string() != "impl" {
        return None;
    }
    let TokenTree::Group(block) = tokens.pop()? else { return None };
    let written: TokenStream = tokens.into_iter().collect();
    Some(match check_depth(written.clone()).and_then(|()| header.parse2(written)) {
        Ok(header) => {
            let method =
                |tokens| within_limits(tokens, Some(&header)).unwrap_or_else(Item::Invalid);
            split(block.stream()).into_iter().map(method).collect()
        }
        Err(error) => vec![Item::Invalid(error)],
    })
}

fn header(input: ParseStream) -> Result<Header> {
    let mut attributes = input.call(Attribute::parse_outer)?;
    attributes.retain(|attribute| !attribute.path().is_ident("doc"));
    input.parse::<Token![impl]>()?;
    let (mut generics, ty): (syn::Generics, syn::TypePath) = (input.parse()?, input.parse()?);
    if input.peek(Token![for]) {
        return Err(input.error("`graph!` has no traits; write the methods in a plain `impl`"));
    }
    generics.where_clause = input.parse()?;
    Ok(Header { attributes, generics, ty: ty.path })
}

impl Header {
    /// The same tokens, with a plain name for `self` and the struct for `Self`.
    pub fn without_self(&self, tokens: TokenStream) -> TokenStream {
        let mut tokens = tokens.into_iter().peekable();
        let (mut replaced, mut follows_arrow) = (TokenStream::new(), false);
        while let Some(token) = tokens.next() {
            let next = tokens.peek();
            let starts_path = matches!(next, Some(TokenTree::Punct(next)) if next.as_char() == ':' && next.spacing() == proc_macro2::Spacing::Joint);
            let has_fields = matches!(next, Some(TokenTree::Group(next)) if next.delimiter() == Delimiter::Brace);
            let is_arrow = matches!(&token, TokenTree::Punct(punct) if punct.as_char() == '>');
            replaced.extend(match token {
                TokenTree::Group(group) => {
                    let mut inner =
                        Group::new(group.delimiter(), self.without_self(group.stream()));
                    inner.set_span(group.span());
                    inner.into_token_stream()
                }
                TokenTree::Ident(word) if word == "self" && !starts_path => {
                    Ident::new(RECEIVER, word.span()).into_token_stream()
                }
                TokenTree::Ident(word) if word == "Self" => {
                    let is_type = !starts_path && (!has_fields || follows_arrow);
                    let mut path = if is_type { self.ty.clone() } else { self.bare_path() };
                    path.segments.iter_mut().for_each(|part| {
                        part.ident.set_span(part.ident.span().located_at(word.span()));
                    });
                    path.into_token_stream()
                }
                other => other.into(),
            });
            follows_arrow = is_arrow;
        }
        replaced
    }

    fn bare_path(&self) -> syn::Path {
        let mut path = self.ty.clone();
        path.segments.iter_mut().for_each(|segment| segment.arguments = PathArguments::None);
        path
    }

    /// Makes the signature of a method that of a function.
    pub fn apply(&self, signature: &mut Signature) -> Result<Owner> {
        let name = &signature.ident;
        let receiver = match signature.inputs.first() {
            Some(FnArg::Receiver(receiver)) if receiver.colon_token.is_none() => receiver.clone(),
            _ => {
                let message = "a method takes `self`, `&self` or `&mut self`; write any other \
                               function outside the `impl`";
                return Err(Error::new(name.span(), message));
            }
        };
        let (span, ty, attributes) = (receiver.self_token.span, &self.ty, &receiver.attrs);
        let (this, mutable) = (Ident::new(RECEIVER, span), receiver.mutability);
        signature.inputs[0] = match receiver.reference {
            Some(_) if mutable.is_some() => {
                parse_quote_spanned!(span=> #(#attributes)* #this: &mut #ty)
            }
            _ => parse_quote_spanned!(span=> #(#attributes)* #mutable #this: #ty),
        };

        let is_element =
            |it: &&GenericParam| matches!(it, GenericParam::Type(ty) if !ty.bounds.is_empty());
        let (shared_elements, shared): (Vec<_>, Vec<_>) =
            self.generics.params.iter().partition(is_element);
        let own = &signature.generics.params;
        let all = shared.into_iter().chain(own).chain(shared_elements.iter().copied());
        signature.generics.params = all.cloned().collect();
        if self.generics.where_clause.is_some() {
            signature.generics.where_clause.clone_from(&self.generics.where_clause);
        }
        let (inputs, output) = (&signature.inputs, &signature.output);
        let (inputs, output) =
            (self.without_self(quote!(#inputs)), self.without_self(quote!(#output)));
        signature.inputs = syn::punctuated::Punctuated::parse_terminated.parse2(inputs)?;
        signature.output = syn::parse2(output)?;
        Ok(Owner { path: self.bare_path(), elements: shared_elements.len() })
    }

    pub fn check_receiver(&self, ty: &Type) -> Result<()> {
        if matches!(ty, Type::Struct { .. }) {
            return Ok(());
        }
        Err(Error::new_spanned(&self.ty, "only a struct from `graph!` can have methods"))
    }
}
