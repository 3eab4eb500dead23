//! Reading a file as it was when it was opened, or not at all.

use crate::Printable;
#[cfg(unix)]
use std::os::unix::fs::{FileExt, MetadataExt};
use std::{
    fs::{self, File, Metadata},
    io::{self, ErrorKind},
    path::{self, Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
    time::{Duration, SystemTime},
};

/// Why the contents of a file cannot be had.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The file is no longer as it was when it was opened.
    #[error("{} has changed since it was opened", Printable(.0.display()))]
    Changed(PathBuf),
    /// The system cannot read the file.
    #[error("{}: {}", Printable(.0.display()), .1)]
    Io(PathBuf, io::Error),
    /// The system refuses this many bytes of memory for a part of the file.
    #[error("{}: cannot allocate {} bytes", Printable(.0.display()), .1)]
    Memory(PathBuf, usize),
}

/// A file that is held open can still be read once it is replaced or removed. But a model may have
/// more files than a process may open, so the others are opened for each read.
const MAX_HELD: usize = if cfg!(unix) { 128 } else { 0 };
static HELD: AtomicUsize = AtomicUsize::new(0);

/// Systems take the times of files from a clock whose steps are shorter than this.
const CLOCK_STEP: Duration = Duration::from_millis(20);

pub(super) struct Snapshot {
    pub(super) given: PathBuf,
    absolute: PathBuf,
    opened: Metadata,
    held: Option<File>,
}

impl Snapshot {
    pub(super) fn open(given: &Path) -> io::Result<Self> {
        let (file, absolute) = (open_regular(given)?, path::absolute(given)?);
        let opened = file.metadata()?;
        let may_hold = HELD.try_update(Relaxed, Relaxed, |n| (n < MAX_HELD).then_some(n + 1));
        Ok(Self { given: given.into(), absolute, opened, held: may_hold.is_ok().then_some(file) })
    }

    pub(super) fn len(&self) -> u64 {
        self.opened.len()
    }

    /// Waits, if the file was written just now, until another write would get another time.
    pub(super) fn settle(&self) {
        let age =
            self.opened.modified().ok().and_then(|it| SystemTime::now().duration_since(it).ok());
        thread::sleep(CLOCK_STEP.saturating_sub(age.unwrap_or(CLOCK_STEP)));
    }

    pub(super) fn read(&self, offset: u64, into: &mut [u8]) -> Result<(), ReadError> {
        let failed = |cause| ReadError::Io(self.given.clone(), cause);
        let file = match &self.held {
            Some(file) => file,
            None => &open_regular(&self.absolute).map_err(failed)?,
        };
        let outcome = cfg_select! {
            unix => file.read_exact_at(into, offset),
            _ => io::Seek::seek(&mut &*file, io::SeekFrom::Start(offset))
                .and_then(|_| io::Read::read_exact(&mut &*file, into)),
        };
        // Afterwards, so that a write during the read shows too.
        if !self.is_unchanged(&file.metadata().map_err(failed)?) {
            return Err(ReadError::Changed(self.given.clone()));
        }
        outcome.map_err(failed)
    }

    fn is_unchanged(&self, now: &Metadata) -> bool {
        let stamp = |it: &Metadata| (it.len(), it.modified().ok());
        stamp(now) == stamp(&self.opened)
            && cfg_select! {
                unix => self.is_inode_unchanged(now),
                _ => true,
            }
    }

    /// A writer can set the time of modification back, but not the inode's time of change. That
    /// also moves when the file gains or loses a name, which does no harm.
    #[cfg(unix)]
    fn is_inode_unchanged(&self, now: &Metadata) -> bool {
        let is_same =
            |it: &Metadata| (it.dev(), it.ino()) == (self.opened.dev(), self.opened.ino());
        let changed_at = |it: &Metadata| (it.ctime(), it.ctime_nsec());
        let has_other_names = || {
            now.nlink() != self.opened.nlink()
                || !fs::metadata(&self.absolute).is_ok_and(|named| is_same(&named))
        };
        is_same(now) && (changed_at(now) == changed_at(&self.opened) || has_other_names())
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        HELD.fetch_sub(self.held.is_some().into(), Relaxed);
    }
}

fn open_regular(path: &Path) -> io::Result<File> {
    // Opening a pipe would wait for a writer.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::new(ErrorKind::InvalidInput, "not a regular file"));
    }
    File::open(path)
}
