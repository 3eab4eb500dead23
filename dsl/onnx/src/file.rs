//! Reading and writing whole files.

use crate::Error;
use bytes::Bytes;
use std::{
    fs::{self, File},
    io,
    path::Path,
};

/// The contents of a regular file, mapped so that weights need no copy.
pub(crate) fn map(path: &Path) -> io::Result<Bytes> {
    // Opening a pipe would wait for a writer.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "not a regular file"));
    }
    // SAFETY: the mapping is only read, and `Model::open` tells users to leave the file alone.
    #[expect(unsafe_code, reason = "mapping a file has no safe form")]
    let mapping = unsafe { memmap2::Mmap::map(&File::open(path)?) }?;
    Ok(Bytes::from_owner(mapping))
}

/// Replaces a file in one step, so that a failure leaves the old one whole.
pub(crate) fn replace(path: &Path, parts: &[&[u8]]) -> Result<(), Error> {
    tilewright_ir::file::replace_with_parts(path, parts).map_err(at(path))
}

pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::Io { path: path.to_owned(), cause }
}
