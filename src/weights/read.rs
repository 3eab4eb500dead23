//! Reading the values of a parameter, as the type that the graph declares.

use super::convert::convert;
use crate::error::Error;
use tilewright_ir::{DType, HostTensor, LazyTensor};
use tilewright_kernels::Buffer;

/// All of the values of the parameter `name`, which are of this type or else floats.
pub(crate) fn read_as(name: &str, values: &LazyTensor, dtype: DType) -> Result<HostTensor, Error> {
    let stored = values.read_into(room).map_err(Error::unread)?;
    if values.dtype() == dtype {
        return Ok(stored);
    }
    let bytes = values.elements().saturating_mul(dtype.size());
    let mut converted = room(bytes).ok_or(Error::HostMemory { bytes })?;
    convert(name, &stored, dtype, &mut converted)?;
    Ok(HostTensor::from_bytes(dtype, values.shape(), Aligned(converted))?)
}

fn room(bytes: usize) -> Option<Buffer> {
    let mut room = Buffer::try_zeroed(bytes)?;
    room.prefer_huge_pages();
    Some(room)
}

struct Aligned(Buffer);

impl AsRef<[u8]> for Aligned {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
