//! `#[onnx]`: a function without a body gets an `escape!` that calls the model.

use crate::ast::{Function, Member, Type};
use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::{
    Attribute, Error, Expr, Ident, Lit, LitStr, Result, Token, ext::IdentExt, parse::ParseStream,
    spanned::Spanned,
};

const USAGE: &str =
    "expected `#[onnx(\"model.onnx\")]`, or `#[onnx(\"model.onnx\", name = \"prefix\")]`";

/// Puts an empty body in place of the `;` that ends an `#[onnx]` function, so that it parses.
pub fn with_bodies(tokens: TokenStream) -> TokenStream {
    fill_semicolons(tokens, &mut false)
}

fn fill_semicolons(tokens: TokenStream, is_model: &mut bool) -> TokenStream {
    let mut follows_hash = false;
    let fill = |token: TokenTree| {
        let is_hash = matches!(&token, TokenTree::Punct(punct) if punct.as_char() == '#');
        let is_attribute = std::mem::replace(&mut follows_hash, is_hash);
        let (delimiter, inner) = match &token {
            TokenTree::Punct(punct) if punct.as_char() == ';' && std::mem::take(is_model) => {
                (Delimiter::Brace, TokenStream::new())
            }
            // `macro_rules!` puts these around a whole item.
            TokenTree::Group(group)
                if group.delimiter() == Delimiter::None && is_bodiless(group.stream()) =>
            {
                (Delimiter::None, fill_semicolons(group.stream(), is_model))
            }
            TokenTree::Group(group) => {
                *is_model &= group.delimiter() != Delimiter::Brace;
                *is_model |= is_attribute && starts_with_onnx(group.stream());
                return token;
            }
            _ => return token,
        };
        let mut group = Group::new(delimiter, inner);
        group.set_span(token.span());
        group.into()
    };
    tokens.into_iter().map(fill).collect()
}

fn is_bodiless(item: TokenStream) -> bool {
    matches!(item.into_iter().last(), Some(TokenTree::Punct(last)) if last.as_char() == ';')
}

fn starts_with_onnx(tokens: TokenStream) -> bool {
    match tokens.into_iter().next() {
        Some(TokenTree::Ident(name)) => name == "onnx",
        Some(TokenTree::Group(group)) => {
            group.delimiter() == Delimiter::None
                && matches!(group.stream().into_iter().next(), Some(TokenTree::Ident(name)) if name == "onnx")
        }
        _ => false,
    }
}

/// Sets the function's body. Gives the prefix of its parameters, and what checks the feature.
pub fn fill(
    library: &TokenStream,
    function: &mut Function,
    attributes: &[Attribute],
) -> (Option<String>, TokenStream) {
    match body(library, function, attributes) {
        Ok((prefix, body)) => {
            function.body = Ok(body);
            let span = attributes[0].path().span();
            (Some(prefix), quote_spanned!(span=> __tw::OnnxCall::require_feature();))
        }
        Err(error) => {
            function.body = Err(error);
            (None, TokenStream::new())
        }
    }
}

fn body(
    library: &TokenStream,
    function: &Function,
    attributes: &[Attribute],
) -> Result<(String, Group)> {
    if let Some(second) = attributes.get(1) {
        return Err(Error::new_spanned(second, "a function is one model"));
    }
    if function.owner.is_some() {
        return Err(Error::new_spanned(
            attributes[0].path(),
            "a model is a function, not a method",
        ));
    }
    let (path, prefix) = arguments(&attributes[0])?;
    let (head, written) = (&function.head, function.body.clone()?);
    if !written.stream().is_empty() {
        let message = "the model is this function's body; end the signature with `;`";
        return Err(Error::new(written.span_open(), message));
    }
    let is_input = |it: &&Member| {
        matches!(it.ty, Type::Tensor { .. }) && !it.is_state && !it.naming.is_parameter
    };
    if let Some(other) = head.members.iter().find(|member| !is_input(member)) {
        let message = "an `#[onnx]` function takes only the model's inputs, each a `Tensor![..]`";
        return Err(Error::new(other.name.span(), message));
    }
    let results = match &function.result {
        Type::Tuple(items) => items.as_slice(),
        only => std::slice::from_ref(only),
    };
    let elements: Option<Vec<_>> = (results.iter())
        .map(|ty| if let Type::Tensor { element, .. } = ty { Some(element) } else { None })
        .collect();
    let Some(elements) = elements.filter(|elements| !elements.is_empty()) else {
        let message =
            "an `#[onnx]` function gives the model's outputs: a `Tensor![..]`, or a tuple of them";
        return Err(Error::new(head.name.span(), message));
    };

    let (name, span) = (&head.name, head.name.span());
    let prefix = prefix.map_or_else(|| name.unraw().to_string(), |prefix| prefix.value());
    let folder = match ungrouped(&path) {
        Expr::Lit(syn::ExprLit { lit: Lit::Str(_), .. }) => {
            std::env::var("CARGO_MANIFEST_DIR").unwrap_or_default()
        }
        _ => String::new(),
    };
    let outputs = Ident::new("__outputs", Span::mixed_site());
    let (arguments, positions) = (head.members.iter().map(|it| &it.name), 0..elements.len());
    let result = match function.result {
        Type::Tuple(_) => quote!((#(#outputs.get(#positions),)*)),
        _ => quote!(#outputs.get(0)),
    };
    let call = quote! {
        #library::OnnxCall {
            signature: Self::__SIGNATURE,
            folder: #folder,
            path: &#path,
            prefix: #prefix,
            results: &[#(<#elements as #library::Element>::DTYPE),*],
        }
    };
    let views = quote!(&[#(#library::Item::__view(&mut { #arguments })),*]);
    let call = quote_spanned!(span=> #call.on(#views));
    let mut body =
        Group::new(Delimiter::Brace, quote_spanned!(span=> escape!(let #outputs = #call; #result)));
    body.set_span(written.span());
    Ok((prefix, body))
}

fn ungrouped(expr: &Expr) -> &Expr {
    if let Expr::Group(group) = expr { ungrouped(&group.expr) } else { expr }
}

/// The path, and the prefix if one is given.
fn arguments(attribute: &Attribute) -> Result<(Expr, Option<LitStr>)> {
    let parse = |input: ParseStream| {
        let (path, mut prefix) = (input.parse()?, None);
        if input.parse::<Option<Token![,]>>()?.is_some() && !input.is_empty() {
            if input.parse::<Ident>()? != "name" {
                return Err(input.error(USAGE));
            }
            input.parse::<Token![=]>()?;
            prefix = Some(input.parse()?);
            input.parse::<Option<Token![,]>>()?;
        }
        Ok((path, prefix))
    };
    attribute.parse_args_with(parse).map_err(|_| Error::new_spanned(&attribute.meta, USAGE))
}
