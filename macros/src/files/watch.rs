//! Making cargo check a crate again when a file changes, without reading the file.
//!
//! Cargo watches the times of the files that rustc has read, and stable Rust has no way to add one
//! but to read all of it. So for a large file rustc reads an empty stand-in among its own outputs,
//! and a second macro then turns that into a link to the file, which cargo follows.

use proc_macro2::TokenStream;
use quote::quote;
use std::{
    env, fs,
    hash::{DefaultHasher, Hash, Hasher},
    io,
    path::{Path, PathBuf},
};
use syn::{LitStr, Result, Token, parse::Parser, punctuated::Punctuated};

/// A file of up to this size is simply read.
const SMALL_BYTES: u64 = 1 << 20;

/// `watch!(FILE)`, and the `watch!(FILE, STAND_IN)` that it expands to.
pub fn watch(input: TokenStream) -> Result<TokenStream> {
    let paths = Punctuated::<LitStr, Token![,]>::parse_terminated.parse2(input)?;
    let Some(name) = paths.first() else { return Ok(TokenStream::new()) };
    let file = PathBuf::from(name.value());
    let include = |path: &LitStr| {
        quote!(
            const _: &[u8] = ::core::include_bytes!(#path);
        )
    };
    if let Some(stand_in) = paths.get(1) {
        let is_linked = link(&file, Path::new(&stand_in.value())).is_ok();
        return Ok(if is_linked { TokenStream::new() } else { include(name) });
    }
    if file.metadata().is_ok_and(|found| found.len() <= SMALL_BYTES) {
        return Ok(include(name));
    }
    // Without a folder for outputs this is an editor or a doctest, and nobody watches.
    let Some(stand_in) = stand_in(&file) else { return Ok(TokenStream::new()) };
    // The last check has left a link here, which must not be written through.
    _ = fs::remove_file(&stand_in);
    let Some(stand_in) = fs::File::create_new(&stand_in).ok().and(stand_in.to_str()) else {
        return Ok(include(name));
    };
    let read = include(&LitStr::new(stand_in, name.span()));
    Ok(quote!(#read __tw::watch!(#name, #stand_in);))
}

/// A name that no other run of rustc uses at the same time.
fn stand_in(file: &Path) -> Option<PathBuf> {
    let arguments: Vec<_> = env::args_os().collect();
    let folder = arguments.iter().skip_while(|argument| *argument != "--out-dir").nth(1)?;
    let unit = arguments.iter().find(|it| it.as_encoded_bytes().starts_with(b"extra-filename="));
    let mut hasher = DefaultHasher::new();
    (file, unit, env::var_os("CARGO_CRATE_NAME")).hash(&mut hasher);
    std::path::absolute(Path::new(folder).join(format!("tilewright-{:016x}.link", hasher.finish())))
        .ok()
}

/// Leaves the stand-in as it is if links cannot be made, as on Windows without the privilege.
fn link(file: &Path, stand_in: &Path) -> io::Result<()> {
    let draft = stand_in.with_extension("part");
    _ = fs::remove_file(&draft);
    cfg_select! {
        windows => std::os::windows::fs::symlink_file(file, &draft),
        _ => std::os::unix::fs::symlink(file, &draft),
    }?;
    fs::rename(draft, stand_in)
}
