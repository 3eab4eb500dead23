//! Bytes that stay in their file until they are needed.

use super::{ReadError, snapshot::Snapshot};
use bytes::Bytes;
use std::{
    collections::HashMap,
    fmt, io,
    ops::{DerefMut, Range},
    path::Path,
    sync::{Arc, Mutex, PoisonError, Weak},
};

/// A file of up to this size is read at once, which is quicker than keeping watch over it.
const SMALL_FILE_BYTES: usize = 1 << 16;

/// Bytes in memory, or a part of a file. Cloning and slicing are cheap.
#[derive(Clone)]
pub struct Contents(Location);

#[derive(Clone)]
enum Location {
    Memory(Bytes),
    File(Arc<Source>, Range<usize>),
}

type Memory = dyn DerefMut<Target = [u8]> + Send + Sync;

struct Source {
    file: Snapshot,
    /// Two sessions of a model, or two tensors with the same data, need it in memory only once.
    in_use: Mutex<HashMap<Range<usize>, Weak<Memory>>>,
}

impl Contents {
    /// All of a regular file.
    ///
    /// # Errors
    /// [`ReadError::Io`].
    pub fn open(path: &Path) -> Result<Self, ReadError> {
        let failed = |cause| ReadError::Io(path.into(), cause);
        let file = Snapshot::open(path).map_err(failed)?;
        let len = file.len().try_into().map_err(|_| failed(io::ErrorKind::FileTooLarge.into()))?;
        if len <= SMALL_FILE_BYTES {
            let mut all = vec![0; len];
            return file.read(0, &mut all).map(|()| Bytes::from(all).into());
        }
        file.settle();
        Ok(Self(Location::File(Arc::new(Source { file, in_use: Mutex::default() }), 0..len)))
    }

    /// The number of bytes.
    pub fn len(&self) -> usize {
        match &self.0 {
            Location::Memory(bytes) => bytes.len(),
            Location::File(_, range) => range.len(),
        }
    }

    /// Whether there are no bytes.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A part of it.
    ///
    /// # Panics
    /// If the part is out of bounds.
    #[must_use]
    pub fn slice(&self, part: Range<usize>) -> Self {
        assert!(part.start <= part.end && part.end <= self.len(), "{part:?} is out of bounds");
        Self(match &self.0 {
            Location::Memory(bytes) => Location::Memory(bytes.slice(part)),
            Location::File(source, Range { start, .. }) => {
                Location::File(source.clone(), start + part.start..start + part.end)
            }
        })
    }

    /// The bytes, which owe nothing to the file from then on.
    ///
    /// # Errors
    /// Any [`ReadError`].
    pub fn read(&self) -> Result<Bytes, ReadError> {
        self.read_into(zeroed)
    }

    pub(crate) fn read_into<M: DerefMut<Target = [u8]> + Send + Sync + 'static>(
        &self,
        allocate: impl FnOnce(usize) -> Option<M>,
    ) -> Result<Bytes, ReadError> {
        let (source, range) = match &self.0 {
            Location::Memory(bytes) => return Ok(bytes.clone()),
            Location::File(source, range) => (source, range),
        };
        let in_use = || source.in_use.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(memory) = in_use().get(range).and_then(Weak::upgrade) {
            return Ok(Bytes::from_owner(Shared(memory)));
        }
        let refusal = || ReadError::Memory(source.file.given.clone(), range.len());
        let mut memory = allocate(range.len()).ok_or_else(refusal)?;
        source.file.read(range.start as u64, &mut memory)?;
        let memory: Arc<Memory> = Arc::new(memory);
        in_use().insert(range.clone(), Arc::downgrade(&memory));
        Ok(Bytes::from_owner(Shared(memory)))
    }
}

pub(crate) fn zeroed(len: usize) -> Option<Vec<u8>> {
    bytemuck::try_zeroed_vec(len).ok()
}

struct Shared(Arc<Memory>);

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl From<Bytes> for Contents {
    fn from(bytes: Bytes) -> Self {
        Self(Location::Memory(bytes))
    }
}

impl Default for Contents {
    fn default() -> Self {
        Bytes::new().into()
    }
}

impl fmt::Debug for Contents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Location::Memory(bytes) => write!(f, "{} bytes", bytes.len()),
            Location::File(source, range) => {
                write!(f, "bytes {range:?} of {:?}", source.file.given)
            }
        }
    }
}
