//! The structs and function signatures of a block.

use super::{
    configs::config_type,
    documentation::{document_function, document_struct},
    generics::declared_generics,
    lengths::name_lengths,
    lints::take_allowed,
    methods::{Header, methods},
    names::check_name,
    param::take_naming,
    types::ungrouped,
};
use crate::{
    ast::{
        Function, Generics, Head, Item, Member, Size, Type, VariableId, VariableKind,
        is_element_name, is_integer_name,
    },
    limits::{MAX_PACKS, MAX_STRUCT_SIZES, MAX_VARIABLES, check_depth},
};
use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{
    Attribute, Error, Fields, FnArg, Ident, Pat, Result, ReturnType, Signature, Visibility,
    parse::{ParseStream, Parser},
};

/// Every item of a block. One that is wrong does not hide the others.
pub fn items(tokens: TokenStream) -> Vec<Item> {
    let items = split(tokens).into_iter().flat_map(|tokens| {
        methods(&tokens)
            .unwrap_or_else(|| vec![within_limits(tokens, None).unwrap_or_else(Item::Invalid)])
    });
    let mut items: Vec<Item> = items.collect();
    name_lengths(&mut items);
    items
}

/// One item, which stands in an `impl` block if there is a `header`.
pub fn within_limits(tokens: TokenStream, header: Option<&Header>) -> Result<Item> {
    let item = |input: ParseStream| item(input, header);
    let Err(too_deep) = check_depth(tokens.clone()) else { return item.parse2(tokens) };
    // If the body alone is too deep, callers still get the signature.
    let mut head: Vec<TokenTree> = tokens.into_iter().collect();
    head.pop();
    let head = quote!(#(#head)* {});
    match check_depth(head.clone()).and_then(|()| item.parse2(head)) {
        Ok(Item::Function(function)) => {
            Ok(Item::Function(Box::new(Function { body: Err(too_deep), ..*function })))
        }
        _ => Err(too_deep),
    }
}

/// Cuts after each `;`, and after the braces that end a struct or a function.
pub fn split(tokens: TokenStream) -> Vec<TokenStream> {
    let (mut items, mut current) = (Vec::new(), Vec::new());
    let mut tokens = with_items_opened(tokens).into_iter().peekable();
    let mut has_braces = false;
    while let Some(token) = tokens.next() {
        has_braces |= matches!(&token, TokenTree::Ident(word) if ["fn", "struct", "enum", "impl", "mod", "trait"].iter().any(|keyword| word == keyword));
        let ends = match &token {
            TokenTree::Punct(punct) => punct.as_char() == ';',
            // Braces that `,` or `>` follows are a generic argument.
            TokenTree::Group(group) if has_braces && group.delimiter() == Delimiter::Brace => {
                !matches!(tokens.peek(), Some(TokenTree::Punct(next)) if matches!(next.as_char(), ',' | '>'))
            }
            _ => false,
        };
        current.push(token);
        if ends || tokens.peek().is_none() {
            items.push(current.drain(..).collect());
            has_braces = false;
        }
    }
    items
}

/// Removes the invisible brackets that `macro_rules!` puts around a whole item or body.
fn with_items_opened(tokens: TokenStream) -> TokenStream {
    let ends_an_item = |group: &Group| match group.stream().into_iter().last() {
        Some(TokenTree::Punct(punct)) => punct.as_char() == ';',
        Some(TokenTree::Group(last)) => last.delimiter() == Delimiter::Brace,
        _ => false,
    };
    let open = |token| match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::None && ends_an_item(&group) => {
            group.stream()
        }
        other => TokenStream::from(other),
    };
    tokens.into_iter().map(open).collect()
}

fn item(input: ParseStream, header: Option<&Header>) -> Result<Item> {
    let ahead = input.fork();
    ahead.call(Attribute::parse_outer)?;
    ahead.parse::<Visibility>()?;
    if ahead.peek(syn::Token![fn]) {
        return function(input, header).map(Box::new).map(Item::Function);
    }
    if header.is_some() {
        return Err(ahead.error("an `impl` in `graph!` holds only methods; move this out of it"));
    }
    match input.parse()? {
        syn::Item::Struct(item) => structure(item).map(Item::Struct),
        item @ (syn::Item::Use(_) | syn::Item::Const(_)) => {
            Ok(Item::Plain(item.into_token_stream()))
        }
        other => Err(Error::new_spanned(
            other,
            "`graph!` holds only `fn`, `struct`, `impl`, `use` and `const`; move this outside",
        )),
    }
}

fn structure(mut item: syn::ItemStruct) -> Result<Head> {
    document_struct(&mut item.attrs, &item.ident, &item.generics);
    let Fields::Named(fields) = item.fields else {
        let message =
            "a struct of parameters has named fields; number one with `#[param(name = \"0\")]`";
        return Err(Error::new(item.ident.span(), message));
    };
    let generics = declared_generics(&item.generics, &TokenStream::new())?;
    let is_bare =
        |it: &mut Attribute| matches!(&it.meta, syn::Meta::Path(path) if path.is_ident("param"));
    let (mut members, holds_parameters) =
        (Vec::new(), item.attrs.extract_if(.., is_bare).count() > 0);
    for mut field in fields.named {
        let mut naming = take_naming(&mut field.attrs)?;
        naming.is_bare |= holds_parameters;
        refuse_cfg(&field.attrs)?;
        let ty = match (generics.ty(&field.ty)?, naming.when.take()) {
            (Type::Optional(inner, _), Some(when)) => {
                Type::Optional(inner, generics.size(&when, true)?)
            }
            (_, Some(when)) => {
                return Err(Error::new_spanned(when, WHEN));
            }
            (ty, None) => ty,
        };
        if !ty.is_declarable() {
            let message = "a field is a tensor, a struct, or an array or tuple of them, with every \
                           dimension given; an `Option` needs `#[param(when = ..)]`";
            return Err(Error::new_spanned(field.ty, message));
        }
        let name = field.ident.expect("the fields are named");
        check_name(&name)?;
        members.push(Member {
            attributes: field.attrs,
            visibility: field.vis,
            mutable: false,
            is_state: false,
            name,
            ty,
            naming,
            lengths: Vec::new(),
        });
    }
    Ok(Head { attributes: item.attrs, visibility: item.vis, name: item.ident, generics, members })
}

pub fn check_struct(head: &Head) -> Result<()> {
    let Generics { variables, elements, .. } = &head.generics;
    at_most(MAX_STRUCT_SIZES, variables.iter().map(|v| &v.0), "dimensions")?;
    at_most(MAX_PACKS, elements.iter().map(|element| &element.ident), "element types")
}

fn function(input: ParseStream, header: Option<&Header>) -> Result<Function> {
    let mut attributes = input.call(Attribute::parse_outer)?;
    let (visibility, mut signature): (Visibility, Signature) = (input.parse()?, input.parse()?);
    let mut body: Group = input.parse()?;
    if header.is_none() && is_element_name(&signature.ident.to_string()) {
        let message =
            "a function of `graph!` also names a type, so it cannot be named as an element type";
        return Err(Error::new_spanned(signature.ident, message));
    }
    document_function(&mut attributes, &signature);
    let owner = header.map(|header| header.apply(&mut signature)).transpose()?;
    if let Some(header) = header {
        attributes.splice(..0, header.attributes.iter().cloned());
        body = syn::parse2(header.without_self(body.into_token_stream()))?;
    }
    let types = signature.inputs.to_token_stream();
    let mut generics = declared_generics(&signature.generics, &types)?;

    let mut arguments = Vec::new();
    for argument in signature.inputs {
        let FnArg::Typed(argument) = argument else {
            return Err(Error::new_spanned(argument, "`self` belongs in an `impl` block"));
        };
        let Pat::Ident(pattern) = *argument.pat else {
            return Err(Error::new_spanned(argument.pat, "an argument is a plain name"));
        };
        check_name(&pattern.ident)?;
        let variable = plain_kind(&argument.ty).map(|kind| {
            generics.variables.push((pattern.ident.clone(), kind));
            Size::Variable(VariableId(generics.variables.len() - 1))
        });
        let config = config_type(&argument.ty).map(|ty| {
            let result = &signature.output;
            generics.config((&pattern.ident, ty), quote!(#types #result), body.stream())
        });
        arguments.push((argument.attrs, pattern, argument.ty, variable, config));
    }

    let mut members = Vec::new();
    for (mut attributes, pattern, written, variable, config) in arguments {
        let naming = take_naming(&mut attributes)?;
        refuse_cfg(&attributes)?;
        if let Some(when) = &naming.when {
            return Err(Error::new_spanned(when, WHEN));
        }
        let (ty, is_state) = match ungrouped(&written) {
            _ if let Some(config) = config => (config, false),
            syn::Type::Reference(to) if to.mutability.is_some() => (generics.ty(&to.elem)?, true),
            _ => (generics.ty(&written)?, false),
        };
        if is_state && !ty.is_declarable() {
            let message = "state is a tensor, a struct, or an array or tuple of them, with every dimension given";
            return Err(Error::new_spanned(written, message));
        }
        let (ty, is_declarable) = match (ty, variable) {
            (Type::Integer(integer, _), Some(variable)) => (Type::Integer(integer, variable), true),
            (Type::Flag(_), Some(variable)) => (Type::Flag(variable), true),
            (Type::Optional(inner, _), Some(variable)) => {
                (Type::Optional(inner.clone(), variable), inner.is_declarable())
            }
            (ty, _) => {
                (ty.clone(), ty.is_declarable() || matches!(ty, Type::Float(_) | Type::Config(..)))
            }
        };
        if !is_declarable {
            let message = "an argument is a number, a `bool`, or tensors and structs with every dimension given";
            return Err(Error::new_spanned(written, message));
        }
        let (name, mutable) = (pattern.ident, pattern.mutability.is_some());
        members.push(Member {
            attributes,
            visibility: Visibility::Inherited,
            mutable,
            is_state,
            name,
            ty,
            naming,
            lengths: Vec::new(),
        });
    }
    if let Some(header) = header {
        header.check_receiver(&members[0].ty)?;
        // No key of a checkpoint starts with `self`.
        members[0].naming.flatten |= members[0].naming.name.is_none();
    }

    let result = match &signature.output {
        ReturnType::Default => Type::Tuple(Vec::new()),
        ReturnType::Type(_, ty) => generics.ty(ty)?,
    };
    let allowed = take_allowed(&mut attributes);
    let head = Head { attributes, visibility, name: signature.ident, generics, members };
    Ok(Function { head, result, body: Ok(body), allowed, owner })
}

const WHEN: &str = "`when` is for a field of type `Option<..>`";
pub const CFG: &str =
    "`#[cfg]` goes on a whole function or struct; inside one, use `if` or `when` on a `const`";

fn refuse_cfg(attributes: &[Attribute]) -> Result<()> {
    let cfg = attributes.iter().find(|attribute| attribute.path().is_ident("cfg"));
    cfg.map_or(Ok(()), |cfg| Err(Error::new_spanned(cfg.path(), CFG)))
}

/// The kind of variable that an argument of this type brings with it.
fn plain_kind(ty: &syn::Type) -> Option<VariableKind> {
    let syn::Type::Path(path) = ungrouped(ty) else { return None };
    let name = path.path.segments.last()?.ident.to_string();
    match name.as_str() {
        "bool" => Some(VariableKind::Flag),
        "Option" => Some(VariableKind::Presence),
        name => is_integer_name(name).then_some(VariableKind::Integer),
    }
}

pub fn check_signature(head: &Head) -> Result<()> {
    let Generics { variables, leading, elements, .. } = &head.generics;
    at_most(MAX_VARIABLES, variables.iter().map(|v| &v.0), "symbols and plain arguments")?;
    at_most(MAX_PACKS, leading.iter(), "sets of leading axes")?;
    at_most(MAX_PACKS, elements.iter().map(|element| &element.ident), "element types")?;
    if !head
        .members
        .iter()
        .any(|member| member.ty.is_declarable() && !matches!(member.ty, Type::Optional(..)))
    {
        let message =
            "a function needs an argument that is a tensor or a struct, to find its graph by";
        return Err(Error::new(head.name.span(), message));
    }
    for (index, (name, kind)) in variables.iter().enumerate() {
        if *kind != VariableKind::Length
            && !head.members.iter().any(|member| member.ty.determines(VariableId(index)))
        {
            let message = format!(
                "no argument determines `{name}`; use it alone as a dimension of one, or take it as a `usize`"
            );
            return Err(Error::new(name.span(), message));
        }
    }
    Ok(())
}

fn at_most<'a>(limit: usize, mut names: impl Iterator<Item = &'a Ident>, what: &str) -> Result<()> {
    let message =
        |name: &Ident| Error::new(name.span(), format!("an item has at most {limit} {what}"));
    names.nth(limit).map(message).map_or(Ok(()), Err)
}
