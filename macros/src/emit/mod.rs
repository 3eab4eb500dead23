//! Writing the expansion.
//!
//! Generated tokens take the span of the user's token that they stand for, so that rustc's errors
//! and `#[track_caller]` point there. For the same reason they reach the library as `__tw`, an
//! alias, since `$crate` has a span of its own.

mod function;
mod methods;
mod real;
mod replay;
mod spans;
mod structure;
mod types;
mod verdict;

use crate::ast::Cut;
pub use function::expand as function;
pub use methods::expand as methods;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
pub use spans::all_generated;
pub use structure::expand as structure;
use syn::spanned::Spanned;

/// `s![..]` outside `graph!`.
pub fn plain_slices(library: &TokenStream, cuts: &[Cut<syn::Expr>]) -> TokenStream {
    let slices = real::slices(cuts, |bound| (bound.to_token_stream(), bound.span()));
    quote!({ use #library as __tw; #slices })
}
