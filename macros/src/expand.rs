//! The stages of each macro, in order.

use crate::{
    ast::{Body, Function, Head, Item},
    cycles::closing_mentions,
    emit, files, limits, lower, parse,
};
use proc_macro2::TokenStream;
use quote::quote;
use std::collections::{HashMap, HashSet};
use syn::{Error, Ident, Result};

/// The path of the library, from the `$crate;` that a front passes on, and the user's tokens.
fn invocation(input: TokenStream) -> (TokenStream, TokenStream) {
    let mut tokens = input.into_iter();
    let root = tokens.next();
    (quote!(#root::__private), tokens.skip(1).collect())
}

pub fn graph(input: TokenStream) -> TokenStream {
    let (library, tokens) = invocation(input);
    let mut items = parse::items(files::with_bodies(tokens));
    let checks = files::take_attributes(&library, &mut items);
    let (mut structs, mut functions) = (Vec::new(), Vec::new());
    for item in &items {
        match item {
            Item::Struct(head) => structs.push(head),
            Item::Function(function) => functions.push(&**function),
            Item::Plain(_) | Item::Invalid(_) => {}
        }
    }
    let methods = emit::methods(&library, &functions);
    let mut structs = expand_structs(&library, &structs).into_iter();
    let mut functions = expand_functions(&library, &functions).into_iter();
    let expansions = items.into_iter().filter_map(|item| match item {
        Item::Struct(_) => structs.next(),
        Item::Function(_) => functions.next(),
        Item::Plain(tokens) => Some(tokens),
        Item::Invalid(error) => Some(error.into_compile_error()),
    });
    expansions.chain([methods, checks]).collect()
}

fn expand_structs(library: &TokenStream, structs: &[&Head]) -> Vec<TokenStream> {
    let held: Vec<_> = (structs.iter())
        .map(|head| {
            (&head.name, head.members.iter().flat_map(|field| field.ty.structs()).collect())
        })
        .collect();
    let expand = |(head, cycle): (&&Head, Option<Ident>)| match cycle {
        Some(inner) => {
            recursion(&head.name.to_string(), "hold", (&inner, &inner.to_string()), "an array")
                .into_compile_error()
        }
        None => emit::structure(library, head),
    };
    structs.iter().zip(closing_mentions(&held)).map(expand).collect()
}

fn expand_functions(library: &TokenStream, functions: &[&Function]) -> Vec<TokenStream> {
    let names: Vec<Ident> = functions.iter().map(|function| function.carrier()).collect();
    let by_name: HashMap<&Ident, &&Function> = names.iter().zip(functions).collect();
    let siblings = lower::Siblings::of(functions);
    let bodies: Vec<Result<Body>> =
        functions.iter().map(|function| lower::body(function, &siblings)).collect();
    let called = bodies.iter().map(|body| body.iter().flat_map(|body| &body.siblings).collect());
    let cycles = closing_mentions(&names.iter().zip(called).collect::<Vec<_>>());
    let called: HashSet<Ident> =
        bodies.iter().flatten().flat_map(|body| body.siblings.clone()).collect();
    let expand = |((function, body), cycle): ((&&Function, _), Option<Ident>)| {
        let refusal = cycle.map(|callee| {
            recursion(&function.title(), "call", (&callee, &by_name[&callee].title()), "`for`")
        });
        emit::function(
            library,
            function,
            refusal.map_or(body, Err),
            function.owner.is_some() || called.contains(&function.head.name),
        )
    };
    functions.iter().zip(bodies).zip(cycles).map(expand).collect()
}

fn recursion(item: &str, verb: &str, (mention, other): (&Ident, &str), remedy: &str) -> Error {
    let through = if item == other { String::new() } else { format!(" through `{other}`") };
    Error::new(mention.span(), format!("`{item}` cannot {verb} itself{through}; use {remedy}"))
}

/// `s![..]` outside `graph!`.
pub fn slices(input: TokenStream) -> TokenStream {
    let (library, tokens) = invocation(input);
    match limits::check_depth(tokens.clone()).and_then(|()| parse::cuts(tokens)) {
        Ok(cuts) => emit::plain_slices(&library, &cuts),
        Err(error) => error.into_compile_error(),
    }
}

#[cfg(test)]
mod tests;
