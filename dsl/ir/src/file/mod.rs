//! Reading and writing files, for the crates that know their formats.

mod claim;
mod contents;
mod destination;
mod drafts;
mod identity;
mod snapshot;

pub use contents::Contents;
pub(crate) use contents::zeroed;
pub use destination::Destination;
pub use drafts::Drafts;
pub use identity::FileId;
pub use snapshot::ReadError;

use std::{io, path::Path};

/// Writes one file as [`Drafts`] does: in one step, so that a failure leaves the old one whole.
///
/// # Errors
/// Those of [`Destination::of`], and of the system.
pub fn replace_with_parts(path: &Path, parts: &[&[u8]]) -> io::Result<()> {
    let mut drafts = Drafts::default();
    drafts.add(&Destination::of(path)?, parts)?;
    drafts.commit().map_err(|(_, error)| error)
}
