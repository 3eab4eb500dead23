//! Source text for messages and documentation.

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Ident, ext::IdentExt};

/// What `self` becomes, since a body is no method in the expansion.
pub const RECEIVER: &str = "__self";
/// The variable that holds the value of an early `return`.
pub const RETURNED: &str = "__returned";

/// A name as the user knows it.
pub fn shown(name: &Ident) -> String {
    match name.unraw().to_string() {
        text if text == RECEIVER => "self".to_owned(),
        text if text == RETURNED => "return".to_owned(),
        text => text,
    }
}

/// Tokens spaced as rustfmt would space them, near enough for a message.
pub fn source_text(tokens: impl ToTokens) -> String {
    let mut text = String::new();
    write_tokens(&mut text, tokens.into_token_stream());
    text
}

/// As [`source_text`], for a type, where `<` and `>` are brackets.
pub fn type_text(ty: impl ToTokens) -> String {
    let respacings = [(" <", "<"), ("< ", "<"), (" >", ">"), ("> ", ">"), (";", "; "), ("  ", " ")];
    respacings.iter().fold(source_text(ty), |text, (old, new)| text.replace(old, new))
}

fn write_tokens(text: &mut String, tokens: TokenStream) {
    let (mut operator, mut follows_value) = (String::new(), false);
    for token in tokens {
        let is_value = !matches!(token, TokenTree::Punct(_));
        match token {
            TokenTree::Punct(punct) => {
                operator.push(punct.as_char());
                if punct.spacing() == Spacing::Joint && !matches!(punct.as_char(), ',' | ';') {
                    continue;
                }
                let is_tight = operator.starts_with(['.', ':', ';'])
                    || operator == "!"
                    || !follows_value
                    || operator == ">" && text.rfind("::<") > text.rfind('>');
                match std::mem::take(&mut operator).as_str() {
                    listed if listed.ends_with(',') => text.extend([listed, " "]),
                    tight if is_tight => text.push_str(tight),
                    spaced => text.extend([" ", spaced, " "]),
                }
            }
            TokenTree::Group(group) => {
                let (open, close) = match group.delimiter() {
                    Delimiter::Parenthesis => ("(", ")"),
                    Delimiter::Bracket => ("[", "]"),
                    Delimiter::Brace => ("{", "}"),
                    Delimiter::None => ("", ""),
                };
                text.push_str(open);
                write_tokens(text, group.stream());
                text.push_str(close);
            }
            TokenTree::Ident(word) if word == RECEIVER => {
                text.push_str(if follows_value { " self" } else { "self" })
            }
            word => text.extend([if follows_value { " " } else { "" }, &word.to_string()]),
        }
        follows_value = is_value;
    }
}
