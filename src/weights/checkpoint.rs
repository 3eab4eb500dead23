//! Safetensors files. The crate of that name describes the tensors. Their bytes stay in the file
//! until they are needed, and are written here one tensor at a time.

use super::{
    listing::{Listing, METADATA},
    metadata::{Metadata, Settings},
};
use crate::error::Error;
use safetensors::{
    Dtype,
    tensor::{Metadata as Tensors, TensorInfo},
};
use serde::de::IgnoredAny;
use serde_json::{Map, json};
use std::{cmp::Reverse, collections::BTreeMap, io, path::Path, sync::OnceLock};
use tilewright_backend::Bytes;
use tilewright_ir::{DType, HostTensor, LazyTensor, file::Contents};

/// Enough for some 250,000 tensors. Parsing a header takes many times its size in memory.
const MAX_HEADER_BYTES: u64 = 32 << 20;
/// A file starts with the length of its header.
const LENGTH_BYTES: usize = size_of::<u64>();

const TYPES: [(DType, Dtype); DType::ALL.len()] = [
    (DType::Bool, Dtype::BOOL),
    (DType::I8, Dtype::I8),
    (DType::I16, Dtype::I16),
    (DType::I32, Dtype::I32),
    (DType::I64, Dtype::I64),
    (DType::U8, Dtype::U8),
    (DType::U16, Dtype::U16),
    (DType::U32, Dtype::U32),
    (DType::U64, Dtype::U64),
    (DType::F16, Dtype::F16),
    (DType::BF16, Dtype::BF16),
    (DType::F32, Dtype::F32),
    (DType::F64, Dtype::F64),
];

/// A tensor, or its type if graphs lack that.
pub(crate) type Stored<T = HostTensor> = Result<T, Dtype>;

/// A tensor that may still be in its file.
#[derive(Clone, Debug)]
pub(super) struct Opened {
    pub values: LazyTensor,
    /// What was lent to the user.
    pub lent: OnceLock<HostTensor>,
}

impl Opened {
    pub fn new(values: impl Into<LazyTensor>) -> Self {
        Self { values: values.into(), lent: OnceLock::new() }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Checkpoint<T = Stored> {
    pub tensors: BTreeMap<String, T>,
    pub settings: Settings,
}

/// What a header says of a tensor.
#[derive(Clone, Debug)]
pub struct Listed {
    /// There is none for a type that graphs lack.
    pub dtype: Option<DType>,
    /// The length of each axis.
    pub shape: Vec<usize>,
}

fn dtype_of(stored: Dtype) -> Option<DType> {
    Some(TYPES.iter().find(|known| known.1 == stored)?.0)
}

/// The header of a file, which may end there.
pub(super) fn list(path: &Path) -> Result<Checkpoint<Listed>, Error> {
    let mut reader = Reader::open(path)?;
    let (listed, settings) = reader.header()?;
    if !reader.unread.is_empty() {
        reader.check_length(&listed)?;
    }
    let entry = |(key, info): (String, &TensorInfo)| {
        (key, Listed { dtype: dtype_of(info.dtype), shape: info.shape.clone() })
    };
    Ok(Checkpoint { tensors: listed.tensors().into_iter().map(entry).collect(), settings })
}

/// The bytes of an index of shards, which has the limit of a header.
pub(super) fn read_index(path: &Path) -> Result<Vec<u8>, Error> {
    let mut reader = Reader::open(path)?;
    if reader.unread.len() as u64 > MAX_HEADER_BYTES {
        let limit = Bytes(MAX_HEADER_BYTES as usize);
        return Err(reader.refusal(format!("it is past the limit of {limit} for an index")));
    }
    reader.read(reader.unread.len())
}

/// The tensors of a file, of which only the header is read.
pub(super) fn open(path: &Path) -> Result<Checkpoint<Stored<Opened>>, Error> {
    let mut reader = Reader::open(path)?;
    let (listed, settings) = reader.header()?;
    reader.check_length(&listed)?;
    let tensors = listed.offset_keys().into_iter().map(|key| {
        let TensorInfo { dtype, shape, data_offsets: (start, end) } =
            listed.info(&key).expect("it is listed").clone();
        let data = reader.take(end - start)?;
        let Some(dtype) = dtype_of(dtype) else { return Ok((key, Err(dtype))) };
        match LazyTensor::new(dtype, shape, data) {
            Ok(values) => Ok((key, Ok(Opened::new(values)))),
            Err(error) => Err(reader.refusal(format!("`{key}`: {error}"))),
        }
    });
    Ok(Checkpoint { tensors: tensors.collect::<Result<_, _>>()?, settings })
}

struct Reader<'a> {
    path: &'a Path,
    unread: Contents,
}

impl<'a> Reader<'a> {
    fn open(path: &'a Path) -> Result<Self, Error> {
        Ok(Self { path, unread: Contents::open(path).map_err(Error::unread)? })
    }

    /// The header, which agrees with itself.
    fn header(&mut self) -> Result<(Tensors, Settings), Error> {
        let start = self.read(LENGTH_BYTES)?;
        if start == b"version " {
            return Err(
                self.refusal("it is a Git LFS pointer; `git lfs pull` fetches the real file")
            );
        }
        let length = header_length(&start).map_err(|cause| self.refusal(cause))?;
        let header = self.read(length)?;
        let damaged = |cause: String| self.refusal(format!("its header is damaged ({cause:.400})"));
        let unread = |error: serde_json::Error| damaged(error.to_string());
        // The version comes first, since the tensors of a newer one could pass for damage.
        let outline: Listing<IgnoredAny> = serde_json::from_slice(&header).map_err(unread)?;
        let settings = outline.metadata.settings().map_err(|cause| self.refusal(cause))?;
        let listing: Listing<TensorInfo> = serde_json::from_slice(&header).map_err(unread)?;
        Ok((listing.checked().map_err(damaged)?, settings))
    }

    fn check_length(&self, tensors: &Tensors) -> Result<(), Error> {
        match (tensors.data_len(), self.unread.len()) {
            (stated, found) if stated == found => Ok(()),
            (stated, found) => Err(self.refusal(format!(
                "its header lists {stated} bytes of tensors, and it holds {found}"
            ))),
        }
    }

    fn take(&mut self, bytes: usize) -> Result<Contents, Error> {
        if bytes > self.unread.len() {
            return Err(self.refusal("it is cut short"));
        }
        let taken = self.unread.slice(0..bytes);
        self.unread = self.unread.slice(bytes..self.unread.len());
        Ok(taken)
    }

    fn read(&mut self, bytes: usize) -> Result<Vec<u8>, Error> {
        Ok(self.take(bytes)?.read().map_err(Error::unread)?.into())
    }

    fn refusal(&self, cause: impl Into<String>) -> Error {
        Error::WeightsFile { path: self.path.into(), cause: cause.into() }
    }
}

/// The length that the start of a file gives to its header.
fn header_length(start: &[u8]) -> Result<usize, String> {
    match start.first_chunk().copied().map(u64::from_le_bytes) {
        Some(length @ ..=MAX_HEADER_BYTES) => Ok(length as usize),
        _ => {
            let limit = Bytes(MAX_HEADER_BYTES as usize);
            Err(format!("it is of another format, or its header is past the limit of {limit}"))
        }
    }
}

/// Writes a checkpoint atomically.
pub(crate) fn write(path: &Path, checkpoint: &Checkpoint) -> io::Result<()> {
    let Checkpoint { tensors, settings } = checkpoint;
    if tensors.contains_key(METADATA) {
        return Err(io::Error::other(format!(
            "safetensors keeps the name `{METADATA}` for itself"
        )));
    }
    // With the widest first, after a padded header, every tensor is aligned for readers that map it.
    let tensors = tensors.iter().filter_map(|(key, it)| Some((key.as_str(), it.as_ref().ok()?)));
    let mut tensors = Vec::from_iter(tensors);
    tensors.sort_by_key(|(key, values)| (Reverse(values.dtype().size()), *key));
    // The crate's own writer would give the metadata in another order each time.
    let (mut header, mut end) =
        (Map::from_iter([(METADATA.into(), json!(Metadata::of(settings).0))]), 0);
    for &(key, values) in &tensors {
        let known = TYPES.iter().find(|known| known.0 == values.dtype());
        let (dtype, shape) = (known.expect("every type is listed").1, values.shape().into());
        let data_offsets = (end, end + values.as_bytes().len());
        header.insert(key.into(), json!(TensorInfo { dtype, shape, data_offsets }));
        end = data_offsets.1;
    }
    let mut header = serde_json::Value::Object(header).to_string();
    header += &" ".repeat(header.len().next_multiple_of(LENGTH_BYTES) - header.len());
    let length = (header.len() as u64).to_le_bytes();
    // What could not be read again must not take the place of a file that can.
    header_length(&length).map_err(io::Error::other)?;
    let mut parts = vec![&length, header.as_bytes()];
    parts.extend(tensors.iter().map(|(_, values)| values.as_bytes()));
    tilewright_ir::file::replace_with_parts(path, &parts)
}
