//! The safetensors format, and the version that marks a checkpoint in it.

use crate::{Error, error::Bytes};
use safetensors::{
    Dtype,
    tensor::{Metadata, TensorView},
};
use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, BufReader, Read},
    path::Path,
};
use tilewright_ir::{DType, HostTensor};

/// The entry of a file's metadata that holds the version. Other programs' files have none.
const VERSION_KEY: &str = "tilewright.checkpoint";
/// Every release reads all versions up to its own.
const VERSION: u32 = 1;
/// Enough for some 250,000 tensors. Parsing a header takes many times its size in memory.
const MAX_HEADER_BYTES: u64 = 32 << 20;
/// A file starts with the length of its header.
const LENGTH_BYTES: usize = size_of::<u64>();

/// Tensors by key. One of a type that graphs lack has that type in its place.
pub(super) type Tensors = BTreeMap<String, Result<HostTensor, Dtype>>;

/// The tensors of a file. Nothing is allocated for a size that the file's own does not bear out.
pub(super) fn read(path: &Path) -> Result<Tensors, Error> {
    let mut reader = Reader::open(path).map_err(Error::io(path))?;
    let header = reader.header()?;
    let mut layout = Vec::from_iter(header.tensors());
    // Parsing the header has checked that the tensors follow each other without a gap.
    layout.sort_by_key(|(_, info)| info.data_offsets);
    let tensors = layout.into_iter().map(|(key, info)| {
        let (start, end) = info.data_offsets;
        let data = reader.take(end - start)?;
        let Some(dtype) = dtype(info.dtype) else { return Ok((key, Err(info.dtype))) };
        match HostTensor::from_bytes(dtype, &info.shape[..], data) {
            Ok(values) => Ok((key, Ok(values))),
            Err(error) => Err(reader.refusal(format!("`{key}`: {error}"))),
        }
    });
    tensors.collect()
}

struct Reader<'a> {
    path: &'a Path,
    file: BufReader<File>,
    unread: u64,
}

impl<'a> Reader<'a> {
    fn open(path: &'a Path) -> io::Result<Self> {
        let found = path.metadata()?;
        // Opening a pipe would wait for a writer.
        if !found.is_file() {
            return Err(io::Error::other("it is not a file"));
        }
        Ok(Self { path, file: BufReader::new(File::open(path)?), unread: found.len() })
    }

    /// The header, which agrees with itself and with the size of the file.
    fn header(&mut self) -> Result<Metadata, Error> {
        let start = self.take(LENGTH_BYTES)?;
        if start == b"version " {
            return Err(
                self.refusal("it is a Git LFS pointer; `git lfs pull` fetches the real file")
            );
        }
        let length = header_length(&start).map_err(|cause| self.refusal(cause))?;
        let header: Metadata = serde_json::from_slice(&self.take(length)?)
            .map_err(|error| self.refusal(format!("its header is damaged ({error})")))?;
        if let Some(version) = header.metadata().as_ref().and_then(|it| it.get(VERSION_KEY)) {
            check_version(version).map_err(|cause| self.refusal(cause))?;
        }
        match (header.data_len() as u64, self.unread) {
            (stated, found) if stated == found => Ok(header),
            (stated, found) => Err(self.refusal(format!(
                "its header lists {stated} bytes of tensors, and it holds {found}"
            ))),
        }
    }

    fn take(&mut self, bytes: usize) -> Result<Vec<u8>, Error> {
        let (mut data, wanted) = (Vec::new(), bytes as u64);
        if wanted <= self.unread {
            data.try_reserve_exact(bytes).map_err(|_| Error::HostMemory { bytes })?;
            (&mut self.file).take(wanted).read_to_end(&mut data).map_err(Error::io(self.path))?;
            self.unread -= wanted;
        }
        if data.len() == bytes { Ok(data) } else { Err(self.refusal("it is cut short")) }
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

fn check_version(version: &str) -> Result<(), String> {
    match version.parse::<u32>() {
        Ok(1..=VERSION) => Ok(()),
        Ok(newer) if newer > VERSION => Err(format!(
            "it is a checkpoint of version {newer}, and this release reads up to version \
             {VERSION}; use a newer tilewright"
        )),
        _ => Err(format!("its checkpoint version, {version:?}, is not a number from 1 up")),
    }
}

/// Writes a checkpoint atomically.
pub(super) fn write(path: &Path, tensors: &[(&str, HostTensor)]) -> io::Result<()> {
    let views = tensors.iter().map(|(key, values)| {
        if *key == "__metadata__" {
            return Err(io::Error::other("safetensors keeps the name `__metadata__` for itself"));
        }
        let view =
            TensorView::new(stored(values.dtype()), values.shape().into(), values.as_bytes());
        Ok((*key, view.map_err(io::Error::other)?))
    });
    let views: Vec<_> = views.collect::<io::Result<_>>()?;
    let metadata = [(VERSION_KEY.into(), VERSION.to_string())].into_iter().collect();
    let bytes = safetensors::serialize(views, Some(metadata)).map_err(io::Error::other)?;
    // What could not be read again must not take the place of a file that can.
    header_length(&bytes).map_err(io::Error::other)?;
    tilewright_ir::file::replace(path, &bytes)
}

fn dtype(stored_as: Dtype) -> Option<DType> {
    DType::ALL.iter().copied().find(|&known| stored(known) == stored_as)
}

fn stored(dtype: DType) -> Dtype {
    macro_rules! same_names {
        ($($variant:ident)*) => {
            match dtype {
                DType::Bool => Dtype::BOOL,
                $(DType::$variant => Dtype::$variant,)*
                other => unreachable!("{other} has no stored form"),
            }
        };
    }
    same_names!(I8 I16 I32 I64 U8 U16 U32 U64 F16 BF16 F32 F64)
}
