//! Reducing a function's body to the constructs of `ast`, and refusing all other Rust.

mod assertions;
mod calls;
mod closures;
mod configs;
mod expressions;
mod hyper_map;
mod locals;
mod matches;
mod methods;
mod patterns;
mod returns;
mod siblings;
mod state;
mod statements;
mod usage;

use crate::{
    ast::{Body, Function, Type},
    parse::CFG,
};
use locals::Lowering;
use proc_macro2::{TokenStream, TokenTree};
pub use siblings::Siblings;
use syn::{Error, Result, parse::Parser};

/// rust-analyzer expands a body again with this name at the cursor, and needs both expansions to
/// line up. `x.` does not parse, so it must not parse with the marker either.
const COMPLETION_MARKER: &str = "raCompletionMarker";

/// The body of `function`, whose block also defines `siblings`.
pub fn body(function: &Function, siblings: &Siblings) -> Result<Body> {
    let name = &function.head.name;
    if function.owner.is_some() && usage::is_reserved(name) {
        let message = format!("`graph!` has its own meaning for `{name}`; pick another name");
        return Err(Error::new(name.span(), message));
    }
    let tokens = function.body.clone()?.stream();
    // Searching the text is far quicker than walking the tokens.
    let text = tokens.to_string();
    let uses_hyper_map = text.contains("hyper_map") && mentions_hyper_map(tokens.clone());
    if text.contains("cfg") {
        refuse_cfg(tokens.clone())?;
    }
    if text.contains(COMPLETION_MARKER) {
        syn::Block::parse_within.parse_str(&text.replace(COMPLETION_MARKER, ""))?;
    }
    let mut statements = syn::Block::parse_within.parse2(tokens)?;
    statements::mark_result_escape(&mut statements);
    if text.contains("return") {
        statements = returns::without_returns(statements, 0)?;
    }
    let mut lowering = Lowering::new(function, siblings, uses_hyper_map);
    lowering.allowed = text.contains("tilewright").then(|| function.allowed.clone());
    let block = lowering.scoped(|this| this.statements_and_tail(&statements))?;
    lowering.refuse_lost_assignments()?;
    let declared = function.head.members.iter().map(|member| &member.ty).chain(&lowering.types);
    lowering.structs.extend(declared.flat_map(Type::struct_paths).cloned());
    Ok(Body {
        structs: lowering.structs,
        block,
        types: lowering.types,
        imports: lowering.imports,
        siblings: lowering.called_siblings,
    })
}

fn mentions_hyper_map(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => mentions_hyper_map(group.stream()),
        token => matches!(token, TokenTree::Ident(word) if word == "hyper_map"),
    })
}

/// Lowering drops attributes, so what a `#[cfg]` turns off would run. An escape keeps its own.
fn refuse_cfg(tokens: TokenStream) -> Result<()> {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    for (position, token) in tokens.iter().enumerate() {
        let TokenTree::Group(group) = token else { continue };
        match (&tokens[..position], group.stream().into_iter().next()) {
            ([.., TokenTree::Ident(name), TokenTree::Punct(_)], _) if name == "escape" => {}
            ([.., TokenTree::Punct(hash)], Some(TokenTree::Ident(name)))
                if hash.as_char() == '#' && name == "cfg" =>
            {
                return Err(Error::new(name.span(), CFG));
            }
            _ => refuse_cfg(group.stream())?,
        }
    }
    Ok(())
}
