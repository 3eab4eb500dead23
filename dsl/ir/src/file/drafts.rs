//! Replacing files only once all of them are written.

use super::{Destination, claim::Claim, destination::Kind};
use std::{
    collections::{HashMap, hash_map::Entry},
    fs::{File, Metadata},
    io::{self, Write},
    path::{Path, PathBuf},
};
use tempfile::TempPath;

/// New contents for some files, each on the disk beside the old. Dropping it changes no file.
///
/// A file keeps its owner, group and mode, and a symbolic link still leads to it.
#[derive(Debug, Default)]
pub struct Drafts {
    /// Each with the path that it is to have.
    drafts: Vec<(TempPath, PathBuf)>,
    /// By folder.
    claims: HashMap<PathBuf, Claim>,
}

impl Drafts {
    /// Writes the parts, one after another. A stream gets them at once.
    ///
    /// # Errors
    /// Those of the system, which may also refuse to give the draft the old file's owner.
    pub fn add(&mut self, destination: &Destination, parts: &[&[u8]]) -> io::Result<()> {
        let Kind::File { path, old } = &destination.kind else {
            return fill(&mut destination.open_stream()?, parts);
        };
        let claim = match self.claims.entry(path.with_file_name("")) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let claim = Claim::new(new.key());
                new.insert(claim.map_err(because("cannot make a file in its folder"))?)
            }
        };
        let mut options = File::options();
        // The old file may be private.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(
            &mut options,
            old.as_ref().map_or(0o666, |_| 0o600),
        );
        let (mut file, draft) = claim.draft(options.write(true).create_new(true))?.into_parts();
        old.iter().try_for_each(|old| copy_access(old, &file))?;
        fill(&mut file, parts)?;
        file.sync_all()?;
        self.drafts.push((draft, path.clone()));
        Ok(())
    }

    /// Gives each draft its name, and waits until the names are on the disk too.
    ///
    /// # Errors
    /// That of the system, with the file or folder that it is about.
    pub fn commit(self) -> Result<(), (PathBuf, io::Error)> {
        for (draft, path) in self.drafts {
            draft.persist(&path).map_err(|failure| (path, failure.error))?;
        }
        self.claims.into_keys().try_for_each(|it| sync_folder(&it).map_err(|error| (it, error)))
    }
}

fn fill(file: &mut impl Write, parts: &[&[u8]]) -> io::Result<()> {
    parts.iter().try_for_each(|part| file.write_all(part))?;
    file.flush()
}

fn copy_access(old: &Metadata, new: &File) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        let made = new.metadata()?;
        if (made.uid(), made.gid()) != (old.uid(), old.gid()) {
            let refusal = "a new file cannot get its owner and group, so remove it first";
            fchown(new, Some(old.uid()), Some(old.gid())).map_err(because(refusal))?;
        }
    }
    new.set_permissions(old.permissions())
}

fn sync_folder(folder: &Path) -> io::Result<()> {
    use io::ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    match File::open(folder).and_then(|folder| folder.sync_all()) {
        // Windows, some network file systems and a folder that may not be listed have no way to.
        Err(error) if matches!(error.kind(), InvalidInput | PermissionDenied | Unsupported) => {
            Ok(())
        }
        outcome => outcome,
    }
}

fn because(what: &str) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{what}: {error}"))
}
