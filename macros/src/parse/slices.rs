//! `s![..]`.

use crate::ast::Cut;
use proc_macro2::TokenStream;
use syn::{
    Expr, RangeLimits, Token,
    parse::{ParseStream, Parser},
    punctuated::Punctuated,
};

/// The entries of `s![..]`.
pub fn cuts(tokens: TokenStream) -> syn::Result<Vec<Cut<Expr>>> {
    let parser = |input: ParseStream| Punctuated::<_, Token![,]>::parse_terminated_with(input, cut);
    Ok(parser.parse2(tokens)?.into_iter().collect())
}

fn cut(input: ParseStream) -> syn::Result<Cut<Expr>> {
    let not_as_in_python = || match input.peek(Token![:]) {
        true => Err(input.error("a range is written `start..end;step`, and a whole axis `..`")),
        false => Ok(()),
    };
    if !input.peek(Token![::]) || !input.peek3(syn::Ident) {
        not_as_in_python()?;
    }
    let mut entry: Expr = input.parse()?;
    not_as_in_python()?;
    while let Expr::Group(group) = entry {
        entry = *group.expr;
    }
    let step = input.parse::<Option<Token![;]>>()?.map(|_| input.parse::<Expr>()).transpose()?;
    match (entry, step) {
        (Expr::Range(range), step) => Ok(Cut::Range {
            start: range.start.map(|start| *start),
            end: range.end.map(|end| *end),
            inclusive: matches!(range.limits, RangeLimits::Closed(_)),
            step,
        }),
        (index, None) => Ok(Cut::Index(index)),
        (_, Some(step)) => Err(syn::Error::new_spanned(step, "only a range has a step")),
    }
}
