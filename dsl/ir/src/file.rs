//! Writing a file, for the crates that know its format.

use std::{
    fs::{self, File, Permissions},
    io::{self, Write},
    path::{Path, PathBuf},
    process,
    sync::atomic::{AtomicUsize, Ordering},
};

/// Replaces a file in one step, so that a failure leaves the old one whole. The file keeps its
/// permissions, and a symbolic link still leads to it. A pipe or a device is just written to.
///
/// # Errors
/// Those of the system.
pub fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    replace_with_parts(path, &[contents])
}

/// As [`replace`], for contents that are too large to be joined in memory first.
///
/// # Errors
/// Those of the system.
pub fn replace_with_parts(path: &Path, parts: &[&[u8]]) -> io::Result<()> {
    static DRAFTS: AtomicUsize = AtomicUsize::new(0);
    let permissions = match fs::metadata(path) {
        Ok(old) if old.is_file() => Some(old.permissions()),
        Ok(_) => return fill(&mut File::create(path)?, parts),
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let path = behind_links(path);
    let count = DRAFTS.fetch_add(1, Ordering::Relaxed);
    let draft = path.with_added_extension(format!("{}-{count}.part", process::id()));
    let written = write(&draft, parts, permissions).and_then(|()| fs::rename(&draft, &path));
    written.inspect_err(|_| _ = fs::remove_file(&draft))
}

/// Unlike `fs::canonicalize`, it follows a link to a file that does not exist yet. The caller has
/// ruled out a loop of links.
fn behind_links(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    while let Ok(target) = fs::read_link(&path) {
        path.set_file_name(target);
    }
    path
}

fn fill(file: &mut File, parts: &[&[u8]]) -> io::Result<()> {
    parts.iter().try_for_each(|part| file.write_all(part))
}

fn write(path: &Path, parts: &[&[u8]], permissions: Option<Permissions>) -> io::Result<()> {
    let mut file = File::create(path)?;
    // Before the contents, which may be private.
    permissions.into_iter().try_for_each(|permissions| file.set_permissions(permissions))?;
    fill(&mut file, parts)?;
    file.sync_all()
}
