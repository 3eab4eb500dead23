//! The files that a command writes. All are checked before the work, and change together after it.

use crate::failure::Failure;
use std::{
    collections::HashMap,
    fmt::Display,
    fs,
    path::{Path, PathBuf},
};
use tilewright_ir::{
    Printable,
    file::{Destination, Drafts, FileId},
};

pub struct Writes {
    drafts: Drafts,
    obsolete: Vec<PathBuf>,
}

impl Writes {
    /// Refuses to write or remove a file that is read-only, or that the command has another use for.
    pub fn plan(
        read: &[PathBuf],
        written: &[PathBuf],
        obsolete: Vec<PathBuf>,
    ) -> Result<Self, Failure> {
        let read = read.iter().filter_map(|path| Some((FileId::of(path)?, Use::Read(path))));
        let streams = FileId::of_standard_streams().into_iter().zip(["output", "error"]);
        let streams = streams.filter_map(|(id, name)| Some((id?, Use::Standard(name))));
        let mut uses: HashMap<FileId, Use> = streams.chain(read).collect();
        for path in written {
            let destination = Destination::of(path).map_err(cannot("write", path))?;
            let Some(id) = destination.id() else { continue };
            let is_stream = destination.is_stream();
            match uses.insert(id, Use::Written { path, is_stream }) {
                Some(Use::Standard(_) | Use::Written { is_stream: true, .. }) if is_stream => {}
                Some(other) => return Err(other.forbids("write", path)),
                None => {}
            }
        }
        for path in &obsolete {
            if let Some(other) = FileId::of(path).and_then(|id| uses.get(&id)) {
                return Err(other.forbids("remove", path));
            }
            if !path.is_symlink() {
                Destination::of(path).map_err(cannot("remove", path))?;
            }
        }
        Ok(Self { drafts: Drafts::default(), obsolete })
    }

    pub fn add(&mut self, path: &Path, parts: &[&[u8]]) -> Result<(), Failure> {
        let added = Destination::of(path).and_then(|to| self.drafts.add(&to, parts));
        added.map_err(cannot("write", path))
    }

    pub fn commit(self) -> Result<(), Failure> {
        self.drafts.commit().map_err(|(path, error)| cannot("write", &path)(error))?;
        let remove = |path: &PathBuf| fs::remove_file(path).map_err(cannot("remove", path));
        self.obsolete.iter().try_for_each(remove)
    }
}

enum Use<'a> {
    Read(&'a Path),
    Written { path: &'a Path, is_stream: bool },
    Standard(&'static str),
}

impl Use<'_> {
    fn forbids(&self, verb: &str, path: &Path) -> Failure {
        let (name, how) = match self {
            Self::Read(path) => (path.display().to_string(), "reads"),
            Self::Written { path, .. } => (path.display().to_string(), "also writes"),
            Self::Standard(name) => (format!("standard {name}"), "also writes"),
        };
        let cause = format!("it is the same file as {name}, which this command {how}");
        Failure::WrongCall(cannot(verb, path)(cause).to_string())
    }
}

fn cannot<E: Display>(verb: &str, path: &Path) -> impl Fn(E) -> Failure {
    move |cause| Failure::Refused(format!("cannot {verb} {}: {cause}", Printable(path.display())))
}
