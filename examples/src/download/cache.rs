//! A repository's folder in the cache. `refs/main` names a commit, and `snapshots/COMMIT/NAME` links
//! to `blobs/ETAG`.

use super::remote::Version;
use anyhow::{Context, Result};
use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

pub struct Cache {
    folder: PathBuf,
    locks: PathBuf,
}

impl Cache {
    pub fn new(root: &Path, repository: &str) -> Self {
        let folder = format!("models--{}", repository.replace('/', "--"));
        Self { locks: root.join(".locks").join(&folder), folder: root.join(folder) }
    }

    pub fn find(&self, name: &str) -> Option<PathBuf> {
        let commit = fs::read_to_string(self.folder.join("refs/main")).ok()?;
        Some(self.snapshot(commit.trim(), name)).filter(|path| path.is_file())
    }

    /// Adds the file that `fill` writes, unless the cache has those contents already. If `fill`
    /// fails, nothing of it stays.
    pub fn add(
        &self,
        name: &str,
        Version { commit, etag, size }: &Version,
        fill: impl FnOnce(&mut File) -> Result<()>,
    ) -> Result<PathBuf> {
        // Python's tools take the same lock before they write this blob.
        let _lock = write(&self.locks.join(format!("{etag}.lock")), |path| {
            File::create(path).and_then(|file| file.lock().map(|()| file))
        })?;
        let blob = self.folder.join("blobs").join(etag);
        if !fs::metadata(&blob).is_ok_and(|blob| blob.len() == *size) {
            let incomplete = blob.with_extension("incomplete");
            let mut file = write(&incomplete, |path| File::create(path))?;
            if let Err(error) = fill(&mut file) {
                fs::remove_file(&incomplete).ok();
                return Err(error);
            }
            write(&blob, |path| file.sync_all().and_then(|()| fs::rename(&incomplete, path)))?;
        }
        let snapshot = self.snapshot(commit, name);
        if !snapshot.is_file() {
            let to_folder = "../".repeat(name.split('/').count() + 1);
            write(&snapshot, |path| link(Path::new(&format!("{to_folder}blobs/{etag}")), path))?;
        }
        write(&self.folder.join("refs/main"), |path| fs::write(path, commit))?;
        Ok(snapshot)
    }

    fn snapshot(&self, commit: &str, name: &str) -> PathBuf {
        self.folder.join("snapshots").join(commit).join(name)
    }
}

/// Makes the folder of `path`, and lets `make` make the file.
fn write<T>(path: &Path, make: impl FnOnce(&Path) -> io::Result<T>) -> Result<T> {
    let made = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| make(path));
    made.with_context(|| format!("cannot write {}", path.display()))
}

/// `target` is relative to the folder of `path`.
fn link(target: &Path, path: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(target, path);
    // A symbolic link needs privileges on Windows.
    #[cfg(not(unix))]
    fs::hard_link(path.with_file_name(target), path)
}
