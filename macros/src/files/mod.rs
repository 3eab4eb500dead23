//! `#[checkpoint]` and `#[onnx]`, which tie a function to a file.
//!
//! Both are taken off their function before it is lowered, so that no later stage knows of them.

mod checkpoint;
mod header;
mod json;
mod onnx;
mod shards;
mod watch;

use crate::ast::{Head, Item};
pub use onnx::with_bodies;
use proc_macro2::TokenStream;
use quote::quote;
use syn::{Attribute, Error};
pub use watch::watch;

/// Gives `#[onnx]` functions their bodies, and returns the items that check the rest.
pub fn take_attributes(library: &TokenStream, items: &mut [Item]) -> TokenStream {
    let (mut checks, mut models) = (TokenStream::new(), Vec::new());
    for item in items.iter_mut() {
        let Item::Function(function) = item else { continue };
        let attributes = take(&mut function.head, "onnx");
        if !attributes.is_empty() {
            let (prefix, check) = onnx::fill(library, function, &attributes);
            models.extend(prefix);
            checks.extend(beside(library, &function.head, check));
        }
    }
    for item in items {
        match item {
            Item::Function(function) => {
                for attribute in take(&mut function.head, "checkpoint") {
                    let check = checkpoint::check(function, &attribute, &models);
                    let check = check.unwrap_or_else(Error::into_compile_error);
                    checks.extend(beside(library, &function.head, check));
                }
            }
            Item::Struct(head) => {
                for attribute in [take(head, "checkpoint"), take(head, "onnx")].concat() {
                    let error = Error::new_spanned(attribute.path(), "this goes on a function");
                    checks.extend(error.into_compile_error());
                }
            }
            _ => {}
        }
    }
    checks
}

fn take(head: &mut Head, name: &str) -> Vec<Attribute> {
    head.attributes.extract_if(.., |attribute| attribute.path().is_ident(name)).collect()
}

/// A constant that runs `statements`, and is compiled whenever the function is.
fn beside(library: &TokenStream, head: &Head, statements: TokenStream) -> TokenStream {
    let cfgs = head.attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    quote! {
        #(#cfgs)*
        #[cfg_attr(clippy, #library::generated)]
        #[allow(long_running_const_eval)]
        const _: () = {
            use #library as __tw;
            #statements
        };
    }
}
