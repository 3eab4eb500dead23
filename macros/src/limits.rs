//! What the macros refuse for its size.

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};
use quote::quote;
use syn::{Error, Result};

// The replay's tables have these sizes, since a constant cannot allocate.
/// The most symbols, depths and plain arguments of one function.
pub const MAX_VARIABLES: usize = 32;
/// The most `..L`s, and the most element types, of one function.
pub const MAX_PACKS: usize = 4;
/// The most dimensions and depths of one struct.
pub const MAX_STRUCT_SIZES: usize = 12;

/// How deep brackets nest, and the tuples and lists of one value.
pub const MAX_NESTING: usize = 48;
/// The most tokens of one expression and of those around it. Each may be a level of recursion, here
/// and in rustc, which overflows its stack on the expansion of 500.
pub const MAX_CHAIN: usize = 256;
/// The most items of a value that is followed one by one, and the most leaves that a function maps.
pub const MAX_LEAVES: usize = 1024;

pub fn table_sizes() -> TokenStream {
    quote! {
        pub const MAX_VARIABLES: usize = #MAX_VARIABLES;
        pub const MAX_PACKS: usize = #MAX_PACKS;
        pub const MAX_STRUCT_SIZES: usize = #MAX_STRUCT_SIZES;
    }
}

/// Refuses tokens on which parsing, or a later stage, could run out of stack.
pub fn check_depth(tokens: TokenStream) -> Result<()> {
    check_inside(tokens, 0, 0)
}

fn check_inside(tokens: TokenStream, brackets: usize, outer_tokens: usize) -> Result<()> {
    for chain in chains(tokens) {
        if let Some(token) = chain.get(MAX_CHAIN - outer_tokens) {
            let message = format!(
                "an expression has more than {MAX_CHAIN} tokens in a row; split it with `let`"
            );
            return Err(Error::new(token.span(), message));
        }
        for token in &chain {
            let TokenTree::Group(group) = token else { continue };
            if brackets == MAX_NESTING {
                let message = format!("brackets nest more than {MAX_NESTING} deep");
                return Err(Error::new(group.span_open(), message));
            }
            check_inside(group.stream(), brackets + 1, outer_tokens + chain.len())?;
        }
    }
    Ok(())
}

/// Cuts `tokens` wherever what follows surely does not nest in what came before.
fn chains(tokens: TokenStream) -> Vec<Vec<TokenTree>> {
    let (mut chains, mut chain) = (Vec::new(), Vec::new());
    // A comma among generic arguments, or among the arguments of a closure, ends nothing.
    let (mut open_angles, mut has_bar) = (0_usize, false);
    for token in tokens {
        let ends = match (&token, chain.last()) {
            (TokenTree::Punct(punct), last) => {
                let is_arrow = matches!(last, Some(TokenTree::Punct(last)) if last.spacing() == Spacing::Joint && last.as_char() == '-');
                match punct.as_char() {
                    '<' => open_angles += 1,
                    '>' if !is_arrow => open_angles = open_angles.saturating_sub(1),
                    '|' => has_bar = true,
                    _ => {}
                }
                punct.as_char() == ';' || punct.as_char() == ',' && open_angles == 0 && !has_bar
            }
            // An attribute at the start stands apart, so that a long doc comment counts for nothing.
            (TokenTree::Group(_), Some(TokenTree::Punct(hash)))
                if hash.as_char() == '#' && chain.len() <= 2 =>
            {
                chain.pop();
                chains.push(vec![token]);
                continue;
            }
            (TokenTree::Ident(word), Some(TokenTree::Group(last))) => {
                last.delimiter() == Delimiter::Brace
                    && word != "else"
                    && word != "as"
                    && word != "in"
            }
            _ => false,
        };
        if ends {
            chains.push(std::mem::take(&mut chain));
            (open_angles, has_bar) = (0, false);
        }
        chain.push(token);
    }
    chains.push(chain);
    chains
}
