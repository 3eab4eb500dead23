//! Tensor values, in every form that ONNX stores them.

use crate::{
    Error, Unsupported, dtype,
    external::ExternalFiles,
    file,
    limits::MAX_SPARSE_BYTES,
    narrow::{Narrow, Packed},
    proto::{self, DataLocation, Message, SparseTensorProto, TensorProto},
};
use bytes::Bytes;
use std::path::Path;
use tilewright_ir::{DType, HostTensor, LazyTensor};

/// Reads a `TensorProto` file, such as the `input_0.pb` of a test folder.
///
/// # Errors
/// [`Error::Io`], [`Error::Parse`], [`Error::Malformed`] if the data does not fit the shape,
/// [`Error::ExternalData`], or [`Error::Unsupported`] for an element type that tilewright lacks.
pub fn read_tensor(path: impl AsRef<Path>) -> Result<HostTensor, Error> {
    let path = path.as_ref();
    let data = Bytes::from(std::fs::read(path).map_err(file::at(path))?);
    let proto = TensorProto::from_bytes(data.into())?;
    if proto.data_type.is_none() {
        return Err(Error::Parse { cause: format!("{} holds no tensor", path.display()) });
    }
    let stored = TensorReader::new(ExternalFiles::beside(path)).dense(&proto)?;
    stored.map_err(|cause| Error::Unsupported(vec![Unsupported::tensor(&proto.name, cause)]))
}

/// Writes a `TensorProto` file, atomically.
///
/// # Errors
/// [`Error::Io`].
pub fn write_tensor(path: impl AsRef<Path>, name: &str, tensor: &HostTensor) -> Result<(), Error> {
    file::replace(path.as_ref(), &[&tensor_header(name, tensor), tensor.as_bytes()])
}

/// What comes before a tensor's bytes in its file. It is for the command line.
#[doc(hidden)]
pub fn tensor_header(name: &str, tensor: &HostTensor) -> Vec<u8> {
    let mut header = TensorProto { raw_data: None, ..to_proto(name, tensor) }.to_bytes();
    proto::start_raw_data(tensor.as_bytes().len(), &mut header);
    header
}

pub(crate) fn to_proto(name: &str, tensor: &HostTensor) -> TensorProto {
    struct Data(HostTensor);
    impl AsRef<[u8]> for Data {
        fn as_ref(&self) -> &[u8] {
            self.0.as_bytes()
        }
    }
    TensorProto {
        name: name.to_owned(),
        dims: tensor.shape().iter().map(|&len| len as i64).collect(),
        data_type: Some(dtype::to_onnx(tensor.dtype())),
        raw_data: Some(Bytes::from_owner(Data(tensor.clone())).into()),
        ..TensorProto::default()
    }
}

pub(crate) fn vector<E: tilewright_ir::Element>(values: Vec<E>) -> HostTensor {
    HostTensor::from_vec([values.len()], values).expect("the shape is the length")
}

/// A tensor, or the words that refuse its element type. Only using it is an error.
pub(crate) type Stored<T = HostTensor> = Result<T, String>;

/// Reads the tensors of one file.
pub(crate) struct TensorReader {
    pub(crate) files: ExternalFiles,
    sparse_bytes_left: usize,
}

impl TensorReader {
    pub(crate) fn new(files: ExternalFiles) -> Self {
        Self { files, sparse_bytes_left: MAX_SPARSE_BYTES }
    }

    pub(crate) fn dense(&mut self, proto: &TensorProto) -> Result<Stored, Error> {
        match self.lazy(proto)? {
            Ok(tensor) => tensor.read().map(Ok).map_err(Error::unread),
            Err(cause) => Ok(Err(cause)),
        }
    }

    /// As [`dense`](Self::dense), but raw and external data stay in their files.
    pub(crate) fn lazy(&mut self, proto: &TensorProto) -> Result<Stored<LazyTensor>, Error> {
        self.files.note(proto);
        let dtype = match dtype::from_onnx(proto.data_type.unwrap_or_default()) {
            Ok(dtype) => dtype,
            Err(cause) => return Ok(Err(cause)),
        };
        self.with_shape(proto, dtype, &proto.dims).map(Ok)
    }

    /// The bytes of a tensor of a narrow type, and what they stand for.
    pub(crate) fn packed(
        &mut self,
        proto: &TensorProto,
    ) -> Result<Option<(LazyTensor, Packed)>, Error> {
        let Some(narrow) = proto.data_type.and_then(Narrow::of) else { return Ok(None) };
        self.files.note(proto);
        let (_, count) = measure(&proto.name, &proto.dims, DType::U8)?;
        let len = count.div_ceil((8 / narrow.bits).into()) as i64;
        let bytes = self.with_shape(proto, DType::U8, &[len])?;
        Ok(Some((bytes, Packed { narrow, shape: proto.dims.clone() })))
    }

    fn with_shape(
        &mut self,
        proto: &TensorProto,
        dtype: DType,
        dims: &[i64],
    ) -> Result<LazyTensor, Error> {
        let (shape, size) = measure(&proto.name, dims, dtype)?;
        let data = match &proto.raw_data {
            _ if proto.data_location == Some(DataLocation::EXTERNAL) => {
                self.files.data(proto, size)?
            }
            Some(raw) if !raw.is_empty() => raw.clone(),
            _ => Bytes::from(listed_data(proto, dtype)).into(),
        };
        LazyTensor::new(dtype, shape, data)
            .map_err(|cause| malformed(&proto.name, &cause.to_string()))
    }

    pub(crate) fn sparse(&mut self, proto: &SparseTensorProto) -> Result<Stored, Error> {
        let (Some(values), Some(indices)) = (&proto.values, &proto.indices) else {
            return Err(Error::Malformed {
                cause: "a sparse tensor lacks its values or indices".into(),
            });
        };
        let name = &values.name;
        let (values, indices) = match (self.dense(values)?, self.dense(indices)?) {
            (Ok(values), Ok(indices)) => (values, indices),
            (Err(cause), _) | (_, Err(cause)) => return Ok(Err(cause)),
        };
        let (shape, size) = measure(name, &proto.dims, values.dtype())?;
        self.sparse_bytes_left =
            self.sparse_bytes_left.checked_sub(size).ok_or_else(|| Error::TooLarge {
                cause: format!("with `{name}`, sparse tensors fill over {MAX_SPARSE_BYTES} bytes"),
            })?;

        // An index is one row-major position, or one position for each axis.
        let width = values.dtype().size();
        let bounds = match *indices.shape() {
            [count] if count == values.len() => vec![size / width],
            [count, rank] if count == values.len() && rank == shape.len() && rank > 0 => {
                shape.clone()
            }
            _ => return Err(malformed(name, "there is not one index for each value")),
        };
        let indices =
            indices.to_vec::<i64>().map_err(|cause| malformed(name, &cause.to_string()))?;
        let mut data = vec![0; size];
        for (index, value) in indices.chunks(bounds.len()).zip(values.as_bytes().chunks(width)) {
            let position = index.iter().zip(&bounds).try_fold(0, |position, (&at, &len)| {
                usize::try_from(at).ok().filter(|&at| at < len).map(|at| position * len + at)
            });
            let position = position.ok_or_else(|| malformed(name, "an index is out of range"))?;
            data[position * width..][..width].copy_from_slice(value);
        }
        let tensor = HostTensor::from_bytes(values.dtype(), shape, data);
        tensor.map(Ok).map_err(|cause| malformed(name, &cause.to_string()))
    }
}

fn malformed(name: &str, cause: &str) -> Error {
    Error::Malformed { cause: format!("tensor `{name}`: {cause}") }
}

/// The shape, and its size in bytes.
fn measure(name: &str, dims: &[i64], dtype: DType) -> Result<(Vec<usize>, usize), Error> {
    let shape: Option<Vec<usize>> = dims.iter().map(|&len| len.try_into().ok()).collect();
    let measured = shape.and_then(|shape| {
        let size = shape.iter().try_fold(dtype.size(), |size, &len| size.checked_mul(len))?;
        Some((shape, size))
    });
    measured.ok_or_else(|| malformed(name, &format!("the shape {dims:?} is impossible")))
}

/// The bytes of a tensor that lists its values. A narrow type keeps its bits in a wider integer.
fn listed_data(proto: &TensorProto, dtype: DType) -> Vec<u8> {
    let width = dtype.size();
    match dtype {
        DType::F32 => proto.float_data.iter().flat_map(|x| x.to_le_bytes()).collect(),
        DType::F64 => proto.double_data.iter().flat_map(|x| x.to_le_bytes()).collect(),
        DType::I64 => proto.int64_data.iter().flat_map(|x| x.to_le_bytes()).collect(),
        DType::U32 | DType::U64 => {
            proto.uint64_data.iter().flat_map(|x| x.to_le_bytes().into_iter().take(width)).collect()
        }
        DType::Bool => proto.int32_data.iter().map(|&x| u8::from(x != 0)).collect(),
        _ => {
            proto.int32_data.iter().flat_map(|x| x.to_le_bytes().into_iter().take(width)).collect()
        }
    }
}
