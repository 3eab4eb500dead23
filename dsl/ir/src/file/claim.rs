//! Temporary files that do not stay for good when their process is killed.
//!
//! A writer locks one empty file in a folder, its claim, and names its drafts after that. The system
//! releases the lock however the process ends, and the next writer in that folder removes the files.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    path::Path,
};
use tempfile::{Builder, NamedTempFile};

const PREFIX: &str = ".tilewright-";
const SUFFIX: &str = ".part";
const RANDOM_CHARS: usize = 10;

/// The right to keep drafts in a folder.
#[derive(Debug)]
pub(super) struct Claim(NamedTempFile);

impl Claim {
    pub(super) fn new(folder: &Path) -> io::Result<Self> {
        remove_abandoned(folder);
        let claim = names(PREFIX).make_in(folder, |path| {
            let file = File::create_new(path)?;
            // Where the file system has no locks, no other writer gets one either.
            _ = file.lock();
            // Until it was locked it looked abandoned. This error asks for another name.
            if path.try_exists()? { Ok(file) } else { Err(ErrorKind::AlreadyExists.into()) }
        });
        claim.map(Self)
    }

    /// A new file, which is removed when it is dropped.
    pub(super) fn draft(&self, options: &fs::OpenOptions) -> io::Result<NamedTempFile> {
        let claim = self.0.path();
        let prefix = claim.file_stem().unwrap_or_default();
        names(prefix).make_in(claim.with_file_name(""), |path| options.open(path))
    }
}

/// They owe nothing to the name of the destination, which may be as long as a name can be.
fn names(prefix: &(impl AsRef<std::ffi::OsStr> + ?Sized)) -> Builder<'_, 'static> {
    let mut names = Builder::new();
    names.prefix(prefix).rand_bytes(RANDOM_CHARS).suffix(SUFFIX);
    names
}

/// The name of the claim that a file is, or is a draft of.
fn claim_of(name: &str) -> Option<String> {
    let random = name.strip_prefix(PREFIX)?.strip_suffix(SUFFIX)?;
    let is_ours = [RANDOM_CHARS, 2 * RANDOM_CHARS].contains(&random.len())
        && random.bytes().all(|byte| byte.is_ascii_alphanumeric());
    is_ours.then(|| format!("{PREFIX}{}{SUFFIX}", &random[..RANDOM_CHARS]))
}

/// What cannot be removed, such as another user's file, is no reason to refuse a write.
fn remove_abandoned(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let Some(claim) = entry.file_name().to_str().and_then(claim_of) else { continue };
        let claim = folder.join(claim);
        let file = claim.is_file().then(|| File::open(&claim).ok()).flatten();
        let is_released = file.as_ref().is_some_and(|file| file.try_lock_shared().is_ok());
        if is_released || claim.try_exists().is_ok_and(|exists| !exists) {
            _ = fs::remove_file(entry.path());
        }
    }
}
