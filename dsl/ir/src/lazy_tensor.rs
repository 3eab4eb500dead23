//! Tensor values that may still be in a file.

use crate::{
    DType, DataError, HostTensor,
    file::{self, Contents, ReadError},
    host_tensor::byte_size,
};
use std::ops::{DerefMut, Range};

/// A tensor whose type and shape are known, and whose values are read on demand. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct LazyTensor {
    dtype: DType,
    shape: Vec<usize>,
    data: Contents,
}

impl LazyTensor {
    /// Takes row-major, little-endian data, and reads none of it.
    ///
    /// # Errors
    /// [`DataError::Length`] if the data's length is not that of the shape.
    pub fn new(dtype: DType, shape: Vec<usize>, data: Contents) -> Result<Self, DataError> {
        if byte_size(dtype, &shape) != Some(data.len()) {
            return Err(DataError::Length { dtype, shape, found: data.len() });
        }
        Ok(Self { dtype, shape, data })
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of elements.
    pub fn elements(&self) -> usize {
        self.data.len() / self.dtype.size()
    }

    /// A range of the elements in row-major order, along one axis. It reads none of them.
    ///
    /// # Panics
    /// If the range is out of bounds.
    #[must_use]
    pub fn part(&self, elements: Range<usize>) -> Self {
        let (dtype, size) = (self.dtype, self.dtype.size());
        let data = self.data.slice(elements.start * size..elements.end * size);
        Self { dtype, shape: vec![elements.len()], data }
    }

    /// The values, which owe nothing to the file from then on.
    ///
    /// # Errors
    /// Any [`ReadError`].
    pub fn read(&self) -> Result<HostTensor, ReadError> {
        self.read_into(file::zeroed)
    }

    /// As [`read`](Self::read). What is not in memory yet goes straight to where `allocate` gives
    /// that many bytes.
    ///
    /// # Errors
    /// Any [`ReadError`].
    pub fn read_into<M: DerefMut<Target = [u8]> + Send + Sync + 'static>(
        &self,
        allocate: impl FnOnce(usize) -> Option<M>,
    ) -> Result<HostTensor, ReadError> {
        let data = self.data.read_into(allocate)?;
        let values = HostTensor::from_bytes(self.dtype, self.shape.clone(), data);
        Ok(values.expect("construction checked the shape against the data"))
    }
}

impl From<HostTensor> for LazyTensor {
    fn from(values: HostTensor) -> Self {
        let (dtype, shape) = (values.dtype(), values.shape().to_vec());
        Self { dtype, shape, data: values.into_bytes().into() }
    }
}
