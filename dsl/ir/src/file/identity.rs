//! Telling whether two paths lead to one file.

#[cfg(unix)]
use std::os::unix::fs::MetadataExt;
use std::{
    fs,
    path::{Path, PathBuf},
};

/// What all names of a regular file have in common.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FileId(Key);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Key {
    #[cfg(unix)]
    Inode {
        device: u64,
        number: u64,
    },
    Canonical(PathBuf),
}

impl FileId {
    /// `None` unless the path leads to a regular file.
    pub fn of(path: &Path) -> Option<Self> {
        let found = fs::metadata(path).ok()?;
        let key = cfg_select! {
            unix => Key::Inode { device: found.dev(), number: found.ino() },
            _ => Key::Canonical(path.canonicalize().ok()?),
        };
        found.is_file().then_some(Self(key))
    }

    /// Those of standard output and of standard error, where they are regular files.
    pub fn of_standard_streams() -> [Option<Self>; 2] {
        ["/dev/stdout", "/dev/stderr"].map(|name| Self::of(Path::new(name)))
    }

    /// For a file that does not exist yet.
    pub(super) fn of_canonical(path: PathBuf) -> Self {
        Self(Key::Canonical(path))
    }
}
