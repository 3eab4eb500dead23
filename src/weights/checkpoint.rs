//! Safetensors files, and the version that marks one as a checkpoint.

use super::header::{Entry, ForeignType, Header, METADATA, Metadata};
use crate::error::Error;
use std::{
    cmp::Reverse,
    collections::BTreeMap,
    fs::File,
    io::{self, BufReader, Read},
    path::Path,
};
use tilewright_backend::Bytes;
use tilewright_ir::{HostTensor, STATE_PREFIX};

/// The entry of a file's metadata that holds the version. Other programs' files have none.
const VERSION_KEY: &str = "tilewright.checkpoint";
/// Every release reads all versions up to its own.
const VERSION: u32 = 2;
/// Transformers and accelerate refuse a file that does not name a framework.
const FRAMEWORK: (&str, &str) = ("format", "pt");
/// Enough for some 250,000 tensors. Parsing a header takes many times its size in memory.
const MAX_HEADER_BYTES: u64 = 32 << 20;
/// A file starts with the length of its header.
const LENGTH_BYTES: usize = size_of::<u64>();

/// A tensor, or its type if graphs lack that.
pub(crate) type Stored = Result<HostTensor, ForeignType>;
/// An optimizer's settings, by their keys in the metadata.
pub(crate) type Settings = BTreeMap<String, f64>;

#[derive(Clone, Debug, Default)]
pub(crate) struct Checkpoint {
    pub tensors: BTreeMap<String, Stored>,
    pub settings: Settings,
}

/// The contents of a file. Nothing is allocated for a size that the file's own does not bear out.
pub(crate) fn read(path: &Path) -> Result<Checkpoint, Error> {
    let mut reader = Reader::open(path).map_err(Error::io(path))?;
    let Header { entries, metadata } = reader.header()?;
    let settings = settings(metadata).map_err(|cause| reader.refusal(cause))?;
    let tensors = entries.into_iter().map(|Entry { key, dtype, shape, bytes }| {
        let data = reader.take(bytes.len())?;
        let dtype = match dtype {
            Ok(dtype) => dtype,
            Err(foreign) => return Ok((key, Err(foreign))),
        };
        match HostTensor::from_bytes(dtype, shape, data) {
            Ok(values) => Ok((key, Ok(values))),
            Err(error) => Err(reader.refusal(format!("`{key}`: {error}"))),
        }
    });
    Ok(Checkpoint { tensors: tensors.collect::<Result<_, _>>()?, settings })
}

fn settings(metadata: Metadata) -> Result<Settings, String> {
    let ours = metadata.into_iter().filter(|(key, _)| key.starts_with(STATE_PREFIX));
    let parse = |(key, text): (String, String)| match text.parse() {
        Ok(value) => Ok((key, value)),
        Err(_) => Err(format!("its setting `{key:.80}` is {text:.80}, which is not a number")),
    };
    ours.filter(|(key, _)| key != VERSION_KEY).map(parse).collect()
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
    fn header(&mut self) -> Result<Header, Error> {
        let start = self.take(LENGTH_BYTES)?;
        if start == b"version " {
            return Err(
                self.refusal("it is a Git LFS pointer; `git lfs pull` fetches the real file")
            );
        }
        let length = header_length(&start).map_err(|cause| self.refusal(cause))?;
        let header = Header::parse(&self.take(length)?, check_version)
            .map_err(|cause| self.refusal(cause))?;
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

fn check_version(metadata: &Metadata) -> Result<(), String> {
    let Some(version) = metadata.get(VERSION_KEY) else { return Ok(()) };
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
    let mut metadata: Metadata =
        settings.iter().map(|(key, value)| (key.clone(), format!("{value:?}"))).collect();
    metadata.insert(VERSION_KEY.into(), VERSION.to_string());
    metadata.insert(FRAMEWORK.0.into(), FRAMEWORK.1.into());
    let mut header = Header::write(&metadata, &tensors);
    header += &" ".repeat(header.len().next_multiple_of(LENGTH_BYTES) - header.len());
    let length = (header.len() as u64).to_le_bytes();
    // What could not be read again must not take the place of a file that can.
    header_length(&length).map_err(io::Error::other)?;
    let mut parts = vec![&length, header.as_bytes()];
    parts.extend(tensors.iter().map(|(_, values)| values.as_bytes()));
    tilewright_ir::file::replace_with_parts(path, &parts)
}
