//! Tensor values in host memory.

use crate::{DType, Element};
use bytes::Bytes;
use half::{bf16, f16};
use ndarray::{ArrayBase, ArrayD, Data, Dimension};
use std::fmt;

/// The values of a tensor of any element type, on the host. Cloning is cheap.
///
/// It converts from any ndarray array and from a scalar, and back with [`to_array`](Self::to_array).
/// It prints as ndarray does, without the middle of a large tensor.
///
/// `==` compares types, shapes and bits: a NaN equals itself, and `0.0` differs from `-0.0`.
///
/// ```
/// # use {ndarray::array, tilewright_ir::HostTensor};
/// let values = HostTensor::from(array![1.0_f32, 2.5]);
/// assert_eq!(format!("{values:.2}"), "[1.00, 2.50]");
/// assert_eq!(format!("{values:?}"), "f32[2] [1, 2.5]");
/// assert_eq!(HostTensor::from(f32::NAN), HostTensor::from(f32::NAN));
/// ```
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct HostTensor {
    dtype: DType,
    shape: Vec<usize>,
    bytes: Bytes,
}

/// Values that do not fit the type or shape asked of them.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DataError {
    /// The tensor has another element type.
    #[error("expected elements of {expected}, found {found}")]
    #[non_exhaustive]
    DType {
        /// The type asked for.
        expected: DType,
        /// The tensor's type.
        found: DType,
    },
    /// The data is longer or shorter than the shape needs.
    #[error("{found} bytes of data do not make a tensor of {dtype}{shape:?}")]
    #[non_exhaustive]
    Length {
        /// The declared element type.
        dtype: DType,
        /// The declared shape.
        shape: Vec<usize>,
        /// The length of the data in bytes.
        found: usize,
    },
}

impl HostTensor {
    /// Takes row-major, little-endian data without copying it. It need not be aligned.
    ///
    /// # Errors
    /// [`DataError::Length`] if the data's length is not that of the shape.
    pub fn from_bytes(
        dtype: DType,
        shape: impl Into<Vec<usize>>,
        data: impl AsRef<[u8]> + Send + 'static,
    ) -> Result<Self, DataError> {
        let (shape, mut bytes) = (shape.into(), Bytes::from_owner(data));
        if byte_size(dtype, &shape) != Some(bytes.len()) {
            return Err(DataError::Length { dtype, shape, found: bytes.len() });
        }
        // Kernels rely on a bool being 0 or 1.
        if dtype == DType::Bool && bytes.iter().any(|&byte| byte > 1) {
            bytes = bytes.iter().map(|&byte| byte.min(1)).collect();
        }
        Ok(Self { dtype, shape, bytes })
    }

    /// Takes values in row-major order.
    ///
    /// # Errors
    /// [`DataError::Length`] if their number is not that of the shape.
    pub fn from_vec<E: Element>(
        shape: impl Into<Vec<usize>>,
        values: Vec<E>,
    ) -> Result<Self, DataError> {
        Self::from_bytes(E::DTYPE, shape, Elements(values))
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
    pub fn len(&self) -> usize {
        self.bytes.len() / self.dtype.size()
    }

    /// Whether some axis has length zero.
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// The row-major, little-endian data, which may be unaligned.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(crate) fn into_bytes(self) -> Bytes {
        self.bytes
    }

    /// The element at a row-major position of an `i64` tensor.
    pub(crate) fn integer_at(&self, index: usize) -> Option<i64> {
        self.bytes.chunks_exact(size_of::<i64>()).nth(index).map(bytemuck::pod_read_unaligned)
    }

    /// Copies the values out in row-major order.
    ///
    /// # Errors
    /// [`DataError::DType`] if the elements are not of type `E`.
    pub fn to_vec<E: Element>(&self) -> Result<Vec<E>, DataError> {
        if self.dtype != E::DTYPE {
            return Err(DataError::DType { expected: E::DTYPE, found: self.dtype });
        }
        Ok(self.bytes.chunks_exact(size_of::<E>()).map(E::__read).collect())
    }

    /// Copies the values into an ndarray array.
    ///
    /// # Errors
    /// [`DataError::DType`] if the elements are not of type `E`.
    pub fn to_array<E: Element>(&self) -> Result<ArrayD<E>, DataError> {
        let array = ArrayD::from_shape_vec(self.shape(), self.to_vec()?);
        Ok(array.expect("construction checked the shape against the data"))
    }
}

/// `None` where ndarray could not index the shape, even an empty one such as `[0, 1 << 63]`.
pub(crate) fn byte_size(dtype: DType, shape: &[usize]) -> Option<usize> {
    let size = shape.iter().try_fold(dtype.size(), |size, &len| size.checked_mul(len.max(1)))?;
    isize::try_from(size).ok()?;
    Some(if shape.contains(&0) { 0 } else { size })
}

struct Elements<E>(Vec<E>);

impl<E: Element> AsRef<[u8]> for Elements<E> {
    fn as_ref(&self) -> &[u8] {
        E::__bytes_of(&self.0)
    }
}

impl<E: Element, S: Data<Elem = E>, D: Dimension> From<&ArrayBase<S, D>> for HostTensor {
    fn from(array: &ArrayBase<S, D>) -> Self {
        let values = array.as_slice().map_or_else(|| array.iter().copied().collect(), Vec::from);
        let bytes = Bytes::from_owner(Elements(values));
        Self { dtype: E::DTYPE, shape: array.shape().to_vec(), bytes }
    }
}

impl<E: Element, S: Data<Elem = E>, D: Dimension> From<ArrayBase<S, D>> for HostTensor {
    fn from(array: ArrayBase<S, D>) -> Self {
        Self::from(&array)
    }
}

impl<E: Element> From<E> for HostTensor {
    fn from(value: E) -> Self {
        Self { dtype: E::DTYPE, shape: Vec::new(), bytes: Bytes::from_owner(Elements(vec![value])) }
    }
}

impl From<&HostTensor> for HostTensor {
    fn from(tensor: &HostTensor) -> Self {
        tensor.clone()
    }
}

impl fmt::Display for HostTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn show<E: Element + fmt::Display>(
            tensor: &HostTensor,
            f: &mut fmt::Formatter<'_>,
        ) -> fmt::Result {
            fmt::Display::fmt(&tensor.to_array::<E>().expect("the caller matched the type"), f)
        }
        match self.dtype {
            DType::Bool => show::<bool>(self, f),
            DType::I8 => show::<i8>(self, f),
            DType::I16 => show::<i16>(self, f),
            DType::I32 => show::<i32>(self, f),
            DType::I64 => show::<i64>(self, f),
            DType::U8 => show::<u8>(self, f),
            DType::U16 => show::<u16>(self, f),
            DType::U32 => show::<u32>(self, f),
            DType::U64 => show::<u64>(self, f),
            DType::F16 => show::<f16>(self, f),
            DType::BF16 => show::<bf16>(self, f),
            DType::F32 => show::<f32>(self, f),
            DType::F64 => show::<f64>(self, f),
        }
    }
}

/// The type and shape, and the values if they are few.
impl fmt::Debug for HostTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const FEW: usize = 64;
        write!(f, "{}{:?}", self.dtype, self.shape)?;
        if self.len() <= FEW { write!(f, " {self}") } else { Ok(()) }
    }
}
