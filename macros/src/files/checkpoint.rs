//! `#[checkpoint]`: the header becomes a table, which a constant holds against the signature.

use super::{header::Tensor, shards};
use crate::ast::Function;
use proc_macro2::{Literal, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use std::path::{Path, PathBuf};
use syn::{
    Attribute, Error, Ident, LitStr, Result, Token, TypeParam, bracketed, parse::ParseStream,
    punctuated::Punctuated, token::Bracket,
};

/// The check keeps a bit for each.
const MAX_INITIALIZED: usize = u64::BITS as usize;
/// Keys that start with this are the state of training.
const STATE_PREFIX: &str = "tilewright.";

struct Options {
    path: LitStr,
    prefix: Option<LitStr>,
    ignored: Vec<LitStr>,
    initialized: Vec<LitStr>,
    may_round: bool,
}

impl Options {
    fn parse(input: ParseStream) -> Result<Self> {
        let path = input.parse().map_err(|error| {
            Error::new(
                error.span(),
                "expected a path, as in `#[checkpoint(\"model.safetensors\")]`",
            )
        })?;
        let mut options = Self {
            path,
            prefix: None,
            ignored: Vec::new(),
            initialized: Vec::new(),
            may_round: false,
        };
        while !input.is_empty() && input.parse::<Token![,]>().map(|_| !input.is_empty())? {
            let option: Ident = input.parse()?;
            match option.to_string().as_str() {
                "prefix" if options.prefix.is_some() => {
                    return Err(Error::new(option.span(), "there is a prefix already"));
                }
                "prefix" => {
                    options.prefix = Some(input.parse::<Token![=]>().and_then(|_| input.parse())?)
                }
                "ignore" => options.ignored.extend(names(input)?),
                "initialize" => options.initialized.extend(names(input)?),
                "allow_rounding" => options.may_round = true,
                _ => {
                    return Err(Error::new(
                        option.span(),
                        "expected `prefix`, `ignore`, `initialize` or `allow_rounding`",
                    ));
                }
            }
        }
        match options.initialized.get(MAX_INITIALIZED) {
            Some(name) => {
                let message = format!(
                    "`initialize` takes at most {MAX_INITIALIZED} names; `*` stands for any one part"
                );
                Err(Error::new(name.span(), message))
            }
            None => Ok(options),
        }
    }
}

/// `= "a"`, or `= ["a", "b"]`.
fn names(input: ParseStream) -> Result<Vec<LitStr>> {
    input.parse::<Token![=]>()?;
    if !input.peek(Bracket) {
        return Ok(vec![input.parse()?]);
    }
    let list;
    bracketed!(list in input);
    Ok(Punctuated::<LitStr, Token![,]>::parse_terminated(&list)?.into_iter().collect())
}

/// The statements of the check. `models` are the prefixes of the block's `#[onnx]` functions, whose
/// parameters no signature shows.
pub fn check(function: &Function, attribute: &Attribute, models: &[String]) -> Result<TokenStream> {
    let Options { path, prefix, ignored, initialized, may_round } =
        attribute.parse_args_with(Options::parse)?;
    let root = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let listing = shards::list(&root, Path::new(&path.value()))
        .map_err(|cause| Error::new(path.span(), printable(&cause)))?;
    let keys = || listing.tensors.keys();

    let mut start = String::new();
    if let Some(prefix) = prefix.filter(|prefix| !matches!(prefix.value().as_str(), "" | ".")) {
        start = prefix.value() + if prefix.value().ends_with('.') { "" } else { "." };
        if !keys().any(|key| key.starts_with(&start)) {
            let first = keys().next().map(|key| format!("; the first is `{key:.200}`"));
            let message = format!("no key starts with `{start}`{}", first.unwrap_or_default());
            return Err(Error::new(prefix.span(), printable(&message)));
        }
    }

    let ignored: Vec<_> = ignored.iter().map(LitStr::value).chain(models.iter().cloned()).collect();
    let (mut rows, mut index) = (Vec::new(), Vec::new());
    for (key, tensor) in listing.tensors.iter().filter(|(key, _)| !key.starts_with(STATE_PREFIX)) {
        let name = key.strip_prefix(&start);
        let is_ignored = |name| ignored.iter().any(|it| covers(it, name) || covers(it, key));
        let is_needed = name.is_some_and(|name| {
            tensor.is_float() && !is_ignored(name) && !name.starts_with(STATE_PREFIX)
        });
        let standing = match name {
            None => "Outside",
            Some(_) if is_needed => "Needed",
            Some(name) if is_ignored(name) => "Ignored",
            Some(_) => "Spare",
        };
        index.extend(name.map(|name| (hash(name), rows.len())));
        rows.push(row(key, tensor, standing));
    }
    index.sort_unstable();
    let hashes = index.iter().map(|&(hash, _)| Literal::u64_unsuffixed(hash));
    let positions = index.iter().map(|&(_, position)| Literal::usize_unsuffixed(position));

    let files = listing.files.iter().filter_map(|file| std::path::absolute(file).ok());
    let files = files.map(|file| file.to_string_lossy().into_owned());
    let patterns = initialized.iter().map(|pattern| {
        let pattern = pattern.value();
        let parts = pattern.split('.');
        quote!(&[#(#parts),*])
    });
    let (head, name) = (&function.head, function.carrier());
    let (count, start) = (rows.len(), printable(&start));
    let states = head.members.iter().map(|member| member.is_state);
    let bounds = head.generics.elements.iter().map(bounds);
    let checkpoint = quote! {
        __tw::Checkpoint {
            keys: __KEYS,
            hashes: &[#(#hashes),*],
            positions: &[#(#positions),*],
            prefix: #start,
            initialized: &[#(#patterns),*],
            may_round: #may_round,
            signature: #name::__SIGNATURE,
            is_state: &[#(#states),*],
            bounds: &[#(#bounds),*],
        }
    };
    let raise = quote_spanned!(path.span()=> __verdict.raise());
    let verdict = Ident::new("__verdict", path.span());
    Ok(quote! {
        #(__tw::watch!(#files);)*
        const __KEYS: &[__tw::Key] = &[#(#rows),*];
        let #verdict = #checkpoint.verdict(&mut [false; #count]);
        #raise;
    })
}

fn row(key: &str, tensor: &Tensor, standing: &str) -> TokenStream {
    let variant = |name: &str| Ident::new(name, Span::call_site());
    let dtype = if tensor.is_supported() {
        let dtype = variant(&tensor.dtype.replace("BOOL", "Bool"));
        quote!(Supported(__tw::DType::#dtype))
    } else {
        let dtype = printable(&format!("{:.20}", tensor.dtype));
        quote!(Unsupported(#dtype))
    };
    let (key, standing) = (printable(&format!("{key:.200}")), variant(standing));
    let shape = tensor.shape.iter().map(|&len| Literal::u64_unsuffixed(len));
    quote!(__tw::Key {
        text: #key,
        dtype: __tw::StoredType::#dtype,
        shape: &[#(#shape),*],
        standing: __tw::Standing::#standing,
    })
}

/// The bounds of an element type that narrow it.
fn bounds(element: &TypeParam) -> TokenStream {
    let names = element.bounds.iter().filter_map(|bound| match bound {
        syn::TypeParamBound::Trait(bound) => Some(bound.path.segments.last()?.ident.to_string()),
        _ => None,
    });
    let names = names.filter(|name| ["Float", "Integer", "Numeric", "Bits"].contains(&&**name));
    let names = names.map(|name| Ident::new(&name, Span::call_site()).into_token_stream());
    quote!(&[#(__tw::ElementBound::#names),*])
}

/// Whether `name` is `pattern` or lies under it. A `*` in the pattern is any one part.
fn covers(pattern: &str, name: &str) -> bool {
    let mut parts = name.split('.');
    pattern.split('.').all(|wanted| parts.next().is_some_and(|it| wanted == "*" || wanted == it))
}

/// FNV-1a, as in `dsl/src/checkpoint/name.rs`.
fn hash(name: &str) -> u64 {
    let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    name.bytes().fold(0xcbf2_9ce4_8422_2325, step)
}

/// Spells out what a terminal would obey or hide, as a Rust string does.
fn printable(text: &str) -> String {
    let spell = |c: char| match c {
        '"' | '\'' | '\\' => c.to_string(),
        _ => c.escape_debug().to_string(),
    };
    text.chars().map(spell).collect()
}
