//! Aligned memory, and each thread's reusable scratch.

use crate::size::volume;
use bytemuck::Pod;
use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::panic::resume_unwind;

const CACHE_LINE: usize = 64;

/// Bytes that start on a cache line. The pages of a large buffer cost nothing until they are used.
#[derive(Default)]
pub struct Buffer {
    // Asking the allocator for the alignment would make it clear, and so touch, every page.
    storage: Box<[u8]>,
    len: usize,
}

impl Buffer {
    /// `len` zero bytes, or `None` if the system refuses that much memory.
    pub fn try_zeroed(len: usize) -> Option<Self> {
        let storage = bytemuck::try_zeroed_slice_box(len.checked_add(CACHE_LINE)?).ok()?;
        Some(Self { storage, len })
    }

    /// `len` zero bytes.
    ///
    /// # Panics
    /// If the system refuses that much memory, it unwinds with [`Refused`], and prints nothing.
    pub fn zeroed(len: usize) -> Self {
        Self::try_zeroed(len).unwrap_or_else(|| resume_unwind(Box::new(Refused { bytes: len })))
    }

    /// As [`zeroed`](Self::zeroed), for memory that will all be used. It asks for huge pages, which
    /// are quicker to touch first and to read through.
    pub fn zeroed_for_full_use(len: usize) -> Self {
        let mut buffer = Self::zeroed(len);
        buffer.prefer_huge_pages();
        buffer
    }

    /// Tells the system that all of this buffer will be used, so that it may back it with huge pages.
    pub fn prefer_huge_pages(&mut self) {
        #[cfg(target_os = "linux")]
        {
            use rustix::mm::{Advice, madvise};
            const HUGE_PAGE: usize = 2 << 20;
            let start = self.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
            let len = self.len.saturating_sub(start) / HUGE_PAGE * HUGE_PAGE;
            if len > 0 {
                // SAFETY: the pages are this buffer's, and the advice changes no contents. If it is refused, they stay small.
                _ = unsafe {
                    madvise(self[start..].as_mut_ptr().cast(), len, Advice::LinuxHugepage)
                };
            }
        }
    }

    /// The first `len` bytes, as scratch: a buffer that is too short is replaced, as by
    /// [`zeroed`](Self::zeroed).
    #[inline]
    pub fn room(&mut self, len: usize) -> &mut [u8] {
        if self.len < len {
            *self = Self::zeroed(len);
        }
        &mut self[..len]
    }

    /// An aligned copy of `bytes`.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let mut buffer = Self::zeroed(bytes.len());
        buffer.copy_from_slice(bytes);
        buffer
    }
}

/// What a kernel unwinds with when the system refuses it working memory. That is so rare, and can
/// happen in so many loops, that no kernel returns it.
#[derive(Clone, Copy, Debug)]
pub struct Refused {
    /// The size of the request.
    pub bytes: usize,
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        let start = self.storage.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        self.storage.get(start..start + self.len).unwrap_or(bytemuck::cast_slice::<u64, u8>(&[]))
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        let start = self.storage.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        let empty = bytemuck::cast_slice_mut::<u64, u8>(&mut []);
        self.storage.get_mut(start..start + self.len).unwrap_or(empty)
    }
}

impl Clone for Buffer {
    fn clone(&self) -> Self {
        Self::from_bytes(self)
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({} bytes)", self.len)
    }
}

thread_local! {
    /// A stack, so that nested kernels, and jobs stolen while one waits, each get their own.
    static SPARE: RefCell<Vec<Buffer>> = const { RefCell::new(Vec::new()) };
}

/// Larger scratch goes back to the system, so that one huge operator does not hold it for good.
const MAX_SPARE_BYTES: usize = 32 << 20;

/// Elements of unspecified value, on loan from the current thread.
pub(crate) struct Scratch<T> {
    buffer: Buffer,
    len: usize,
    element: PhantomData<T>,
}

fn borrow(bytes: usize) -> Buffer {
    let spare = SPARE.with_borrow_mut(Vec::pop).filter(|buffer| buffer.len >= bytes);
    spare.unwrap_or_else(|| {
        Buffer::zeroed(bytes.min(MAX_SPARE_BYTES).next_power_of_two().max(bytes))
    })
}

fn give_back(buffer: Buffer) {
    if buffer.len <= MAX_SPARE_BYTES {
        SPARE.with_borrow_mut(|spare| spare.push(buffer));
    }
}

impl<T: Pod> Scratch<T> {
    pub fn new(len: usize) -> Self {
        Self { buffer: borrow(volume([len, size_of::<T>()])), len, element: PhantomData }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(self)
    }
}

impl<T> Drop for Scratch<T> {
    fn drop(&mut self) {
        give_back(std::mem::take(&mut self.buffer));
    }
}

impl<T: Pod> Deref for Scratch<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.buffer[..self.len * size_of::<T>()])
    }
}

impl<T: Pod> DerefMut for Scratch<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.buffer[..self.len * size_of::<T>()])
    }
}

/// Bytes as elements. No bytes need no alignment.
pub(crate) fn typed<T: Pod>(bytes: &[u8]) -> &[T] {
    if bytes.is_empty() { &[] } else { bytemuck::cast_slice(bytes) }
}

/// As [`typed`].
pub(crate) fn typed_mut<T: Pod>(bytes: &mut [u8]) -> &mut [T] {
    if bytes.is_empty() { &mut [] } else { bytemuck::cast_slice_mut(bytes) }
}
