//! Writing whole files.

use crate::Error;
use std::{io, path::Path};

/// Replaces a file in one step, so that a failure leaves the old one whole.
pub(crate) fn replace(path: &Path, parts: &[&[u8]]) -> Result<(), Error> {
    tilewright_ir::file::replace_with_parts(path, parts).map_err(at(path))
}

pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::Io { path: path.to_owned(), cause }
}
