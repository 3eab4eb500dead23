//! What a function's check found, as an error or warnings on the user's own tokens.

use super::{replay::Replay, types::example_element};
use crate::ast::Function;
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};

/// As many as the library keeps.
const MAX_WARNINGS: usize = 4;
const BASE: usize = 16;

pub fn verdict(function: &Function, replay: &Replay) -> TokenStream {
    let (name, warnings) = (function.carrier(), warnings(replay));
    let examples = function.head.generics.elements.iter().map(example_element);
    let blames =
        replay.sites.iter().enumerate().map(|(site, &span)| quote_spanned!(span=> __blame(#site);));
    quote! {
        {
            const fn __summary() -> &'static __tw::Summary {
                #name::__SUMMARY
            }

            #[track_caller]
            const fn __blame(__site: usize) {
                __summary().raise_at(__site);
            }

            #warnings

            __tw::after_type_check(&#name::__body::<#(#examples),*>);
            if __summary().mistake.is_some() {
                #(#blames)*
            }
        }
    }
}

/// The library's `replay::warnings` says how this works.
fn warnings(replay: &Replay) -> TokenStream {
    if replay.suspects.is_empty() {
        return TokenStream::new();
    }
    // The result is a site too, so there are at least two.
    let digits = || (0..=(replay.sites.len() - 1).ilog(BASE)).rev();
    let chain = (0..MAX_WARNINGS).rev().fold(quote!(__tw::Link<(), 0, ()>), |rest, i| {
        let site = digits().fold(quote!(()), |higher, digit| {
            quote!(__tw::Digit<#higher, { __summary().warnings.digit(#i, #digit) }>)
        });
        quote!(__tw::Link<#site, { __summary().warnings.kinds[#i] }, #rest>)
    });
    let probes = replay.suspects.iter().map(|&site| {
        let span = replay.sites[site];
        let path = digits().map(|digit| format_ident!("d{:x}", site / BASE.pow(digit) % BASE));
        // The brackets give the whole the user's span, which on a local would be their hygiene too.
        let probe = syn::Ident::new("__probe", Span::call_site());
        quote_spanned!(span=> (#probe) #(.#path)* .finding().here;)
    });
    quote! {
        fn __warn(__probe: <#chain as __tw::Chain>::Probe) {
            #(#probes)*
        }
    }
}
