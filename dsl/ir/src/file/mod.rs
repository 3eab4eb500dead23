//! Writing files, for the crates that know their formats.

mod claim;
mod destination;
mod drafts;
mod identity;

pub use destination::Destination;
pub use drafts::Drafts;
pub use identity::FileId;

use std::{io, path::Path};

/// Writes one file as [`Drafts`] does: in one step, so that a failure leaves the old one whole.
///
/// # Errors
/// Those of [`Destination::of`], and of the system.
pub fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    replace_with_parts(path, &[contents])
}

/// As [`replace`], for contents that are too large to be joined in memory first.
///
/// # Errors
/// Those of [`replace`].
pub fn replace_with_parts(path: &Path, parts: &[&[u8]]) -> io::Result<()> {
    let mut drafts = Drafts::default();
    drafts.add(&Destination::of(path)?, parts)?;
    drafts.commit().map_err(|(_, error)| error)
}
