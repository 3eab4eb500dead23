//! What a path that is to be written leads to.

use super::FileId;
use std::{
    fs::{self, File, Metadata},
    io::{self, ErrorKind, Write},
    path::{self, Path, PathBuf},
};

/// A place that may be written to.
#[derive(Debug)]
pub struct Destination {
    given: PathBuf,
    pub(super) kind: Kind,
}

#[derive(Debug)]
pub(super) enum Kind {
    /// A regular file, or none yet. The path is canonical.
    File { path: PathBuf, old: Option<Metadata> },
    /// A pipe, a device, or whatever is open under a name such as `/dev/stdout`.
    Stream,
}

impl Destination {
    /// Follows the path's links, and changes nothing.
    ///
    /// # Errors
    /// If it is a folder or read-only, or its own folder is missing.
    pub fn of(given: &Path) -> io::Result<Self> {
        // This also rules out a loop of links.
        let old = match fs::metadata(given) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            found => Some(found?),
        };
        let is_spelt_as_folder = given.to_string_lossy().ends_with(path::is_separator);
        if old.as_ref().map_or(is_spelt_as_folder, Metadata::is_dir) {
            return Err(ErrorKind::IsADirectory.into());
        }
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Ok(Self { given: given.into(), kind: Kind::Stream });
        }
        let path = behind_links(given)?;
        // A descriptor's link has the mode that it was opened with.
        if old.is_some() && fs::symlink_metadata(&path)?.permissions().readonly() {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only"));
        }
        if is_descriptor(&path) {
            return Ok(Self { given: given.into(), kind: Kind::Stream });
        }
        if old.is_some() {
            // Renaming over a file asks only for the right to write to its folder.
            File::options().write(true).open(&path)?;
        }
        Ok(Self { given: given.into(), kind: Kind::File { path, old } })
    }

    /// Whether writing adds to it, and does not replace it.
    pub fn is_stream(&self) -> bool {
        matches!(self.kind, Kind::Stream)
    }

    /// The regular file that writing would make or change.
    pub fn id(&self) -> Option<FileId> {
        match &self.kind {
            Kind::File { path, old: None } => Some(FileId::of_canonical(path.clone())),
            _ => FileId::of(&self.given),
        }
    }

    pub(super) fn open_stream(&self) -> io::Result<Box<dyn Write>> {
        // Opened anew, a file would have a position of its own, and later prints would overwrite it.
        Ok(match (self.id(), FileId::of_standard_streams()) {
            (Some(id), [Some(output), _]) if id == output => Box::new(io::stdout()),
            (Some(id), [_, Some(error)]) if id == error => Box::new(io::stderr()),
            _ => Box::new(File::options().append(true).open(&self.given)?),
        })
    }
}

/// Unlike `fs::canonicalize`, it follows a link to a file that does not exist yet, and stops at a
/// descriptor.
fn behind_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path::absolute(path)?;
    loop {
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::NotFound)?;
        path = folder.canonicalize()?.join(name);
        match fs::read_link(&path) {
            Ok(target) if !is_descriptor(&path) => path.set_file_name(target),
            _ => return Ok(path),
        }
    }
}

/// Whether a path with a canonical folder is such as `/dev/fd/1` or `/proc/42/fd/1`.
fn is_descriptor(path: &Path) -> bool {
    path.parent().is_some_and(|folder| {
        folder == Path::new("/dev/fd") || folder.starts_with("/proc") && folder.ends_with("fd")
    })
}
