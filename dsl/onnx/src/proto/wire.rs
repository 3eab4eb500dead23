//! The elements of protobuf's binary format.

use super::guard::Guard;
use crate::Error;
use bytes::Bytes;
use std::ops::Range;
use tilewright_ir::file::Contents;

/// How much is read at a time. The data of tensors is skipped, so more would be wasted on it.
const WINDOW_BYTES: usize = 1 << 14;

/// How a value is laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    Varint = 0,
    Fixed64 = 1,
    Delimited = 2,
    Fixed32 = 5,
}

pub(crate) struct Decoder {
    data: Contents,
    /// The part of the data that was read last, and where it starts.
    window: Bytes,
    window_start: usize,
    position: usize,
    /// Where the innermost delimited value ends.
    end: usize,
    pub(super) guard: Guard,
}

impl Decoder {
    pub(super) fn new(data: Contents) -> Self {
        let (window, guard) = (Bytes::new(), Guard::default());
        Self { position: 0, end: data.len(), data, window, window_start: 0, guard }
    }

    pub(super) fn error(&self, cause: &str) -> Error {
        Error::Parse { cause: format!("byte {}: {cause}", self.position) }
    }

    pub(super) fn has_more(&self) -> bool {
        self.position < self.end
    }

    /// Where the next `len` bytes end.
    fn end_of(&self, len: u64) -> Result<usize, Error> {
        let fits = len <= (self.end - self.position) as u64;
        let end = fits.then(|| self.position + len as usize);
        end.ok_or_else(|| self.error("the data ends early: it is cut short, or is not ONNX"))
    }

    /// Moves past the next `len` bytes, and gives where they are.
    fn advance(&mut self, len: u64) -> Result<Range<usize>, Error> {
        let range = self.position..self.end_of(len)?;
        self.position = range.end;
        Ok(range)
    }

    #[inline]
    fn take(&mut self, len: u64) -> Result<&[u8], Error> {
        let range = self.advance(len)?;
        if range.end > self.window_start + self.window.len() {
            self.move_window(&range)?;
        }
        Ok(&self.window[range.start - self.window_start..range.end - self.window_start])
    }

    #[cold]
    fn move_window(&mut self, over: &Range<usize>) -> Result<(), Error> {
        let end = over.start.saturating_add(WINDOW_BYTES).clamp(over.end, self.data.len());
        self.window = self.data.slice(over.start..end).read().map_err(Error::unread)?;
        self.window_start = over.start;
        Ok(())
    }

    pub(super) fn fixed<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        Ok(self.take(N as u64)?.try_into().expect("it took N bytes"))
    }

    pub(super) fn varint(&mut self) -> Result<u64, Error> {
        let mut value = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let [byte] = self.fixed()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(self.error("an integer is longer than ten bytes"))
    }

    /// A field's number and layout.
    pub(super) fn key(&mut self) -> Result<(u64, Layout), Error> {
        let key = self.varint()?;
        let layouts = [Layout::Varint, Layout::Fixed64, Layout::Delimited, Layout::Fixed32];
        match layouts.into_iter().find(|&layout| layout as u64 == key & 7) {
            Some(layout) if key >> 3 != 0 => Ok((key >> 3, layout)),
            _ => Err(self.error("no field starts here: the data is damaged, or is not ONNX")),
        }
    }

    pub(super) fn bytes(&mut self) -> Result<&[u8], Error> {
        let len = self.varint()?;
        self.take(len)
    }

    /// As [`bytes`](Self::bytes), without reading them.
    pub(super) fn contents(&mut self) -> Result<Contents, Error> {
        let len = self.varint()?;
        self.advance(len).map(|range| self.data.slice(range))
    }

    /// Calls `read` until a delimited value is used up.
    pub(super) fn delimited(
        &mut self,
        mut read: impl FnMut(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (len, outer_end) = (self.varint()?, self.end);
        self.end = self.end_of(len)?;
        while self.has_more() {
            read(self)?;
        }
        self.end = outer_end;
        Ok(())
    }

    pub(super) fn skip(&mut self, layout: Layout) -> Result<(), Error> {
        match layout {
            Layout::Varint => self.varint().map(drop),
            Layout::Fixed64 => self.fixed::<8>().map(drop),
            Layout::Delimited => self.contents().map(drop),
            Layout::Fixed32 => self.fixed::<4>().map(drop),
        }
    }
}

pub(super) fn write_varint(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

pub(super) fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    write_varint(bytes.len() as u64, out);
    out.extend_from_slice(bytes);
}
