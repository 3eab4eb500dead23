//! Reading the values of a parameter, as the type that the graph declares.

use super::convert::convert;
use crate::error::Error;
use tilewright_ir::{DType, HostTensor, LazyTensor};
use tilewright_kernels::Buffer;

/// How many elements are converted at a time.
const PIECE: usize = 1 << 18;

/// Values that owe nothing to their file any more.
pub(crate) fn read(values: &LazyTensor) -> Result<HostTensor, Error> {
    values.read_into(room).map_err(Error::unread)
}

/// Values of the parameter `name`, which are of this type or else floats.
pub(crate) fn read_as(name: &str, values: &LazyTensor, dtype: DType) -> Result<HostTensor, Error> {
    if values.dtype() == dtype {
        return read(values);
    }
    let bytes = values.elements().saturating_mul(dtype.size());
    let mut converted = room(bytes).ok_or(Error::HostMemory { bytes })?;
    for (first, out) in (0..).step_by(PIECE).zip(converted.chunks_mut(PIECE * dtype.size())) {
        let piece = read(&values.part(first..first + out.len() / dtype.size()))?;
        convert(name, &piece, dtype, out)?;
    }
    Ok(HostTensor::from_bytes(dtype, values.shape(), Aligned(converted))?)
}

fn room(bytes: usize) -> Option<Buffer> {
    let mut room = Buffer::try_zeroed(bytes)?;
    room.prefer_huge_pages();
    Some(room)
}

pub(crate) struct Aligned(pub Buffer);

impl AsRef<[u8]> for Aligned {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
