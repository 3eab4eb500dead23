//! The header of a safetensors file, which is whole or ends there.

use super::json::Json;
use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read},
    path::Path,
};

/// The library's limit, for a header and for an index.
pub const MAX_BYTES: u64 = 32 << 20;
const LENGTH_BYTES: u64 = 8;

/// The format's names for the types that graphs have. Those of `DType` differ only in `Bool`.
const SUPPORTED: [&str; 13] =
    ["BOOL", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64", "F16", "BF16", "F32", "F64"];

pub struct Tensor {
    /// As the file spells it.
    pub dtype: String,
    pub shape: Vec<u64>,
}

impl Tensor {
    pub fn is_supported(&self) -> bool {
        SUPPORTED.contains(&self.dtype.as_str())
    }

    /// The types that graphs lack all count as floats.
    pub fn is_float(&self) -> bool {
        !self.dtype.starts_with(['I', 'U']) && self.dtype != "BOOL"
    }

    fn bytes(&self) -> Option<u64> {
        let bits = match self.dtype.as_str() {
            "BOOL" => 8,
            "F4" => 4,
            "C64" => 64,
            name if name.starts_with("F6_") => 6,
            name if name.starts_with("F8_") => 8,
            name if self.is_supported() => {
                name.trim_start_matches(char::is_alphabetic).parse().ok()?
            }
            _ => return None,
        };
        let bits = self
            .shape
            .iter()
            .try_fold(1, |product: u64, &len| product.checked_mul(len))?
            .checked_mul(bits)?;
        let fits = self.shape.iter().all(|&len| i64::try_from(len).is_ok());
        (fits && bits.is_multiple_of(8)).then_some(bits / 8)
    }
}

/// A regular file, and its length.
pub fn open(path: &Path) -> io::Result<(File, u64)> {
    let found = path.metadata()?;
    // Opening a pipe would wait for a writer.
    if !found.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    Ok((File::open(path)?, found.len()))
}

pub fn read(path: &Path) -> io::Result<BTreeMap<String, Tensor>> {
    let refusal =
        |cause: &str| io::Error::other(format!("it is not a usable safetensors file: {cause}"));
    let (mut file, size) = open(path)?;
    let mut start = [0; LENGTH_BYTES as usize];
    if size < LENGTH_BYTES {
        return Err(refusal(if size == 0 { "it is empty" } else { "it is cut short" }));
    }
    file.read_exact(&mut start)?;
    let length = u64::from_le_bytes(start);
    if &start == b"version " {
        return Err(refusal("it is a Git LFS pointer; `git lfs pull` fetches the real file"));
    } else if length > MAX_BYTES {
        let limit = MAX_BYTES >> 20;
        return Err(refusal(&format!(
            "it is of another format, or its header is past the limit of {limit} MiB"
        )));
    }
    let end = LENGTH_BYTES + length;
    if size < end {
        return Err(refusal(&format!("it is cut short: its header ends after {end} bytes")));
    }
    let mut header = vec![0; length as usize];
    file.read_exact(&mut header)?;
    let (tensors, stated) =
        tensors(&header).map_err(|cause| refusal(&format!("its header is damaged ({cause})")))?;
    match size - end {
        found if found == 0 || found == stated => Ok(tensors),
        found => Err(refusal(&format!(
            "its header lists {stated} bytes of tensors, and it holds {found}; to keep only the \
             header, cut it after {end} bytes"
        ))),
    }
}

/// The tensors, and the bytes that they fill.
fn tensors(header: &[u8]) -> Result<(BTreeMap<String, Tensor>, u64), String> {
    let header = Json::parse(header);
    let entries = header.as_ref().and_then(Json::entries).ok_or("it is not a JSON object")?;
    let (mut tensors, mut ranges) = (BTreeMap::new(), Vec::new());
    for (key, entry) in entries.iter().filter(|(key, _)| key != "__metadata__") {
        let read = || {
            let dtype = entry.get("dtype")?.text()?.to_owned();
            let tensor = Tensor { dtype, shape: entry.get("shape")?.sizes()? };
            let [start, end] = entry.get("data_offsets")?.sizes()?.try_into().ok()?;
            (end.checked_sub(start)? == tensor.bytes()?).then_some((tensor, start, end))
        };
        let (tensor, start, end) =
            read().ok_or_else(|| format!("`{key:.80}` has a wrong type, shape or offset"))?;
        ranges.push((start, end));
        if tensors.insert(key.clone(), tensor).is_some() {
            return Err(format!("`{key:.80}` is listed twice"));
        }
    }
    ranges.sort_unstable();
    let filled = ranges.into_iter().try_fold(0, |at, (start, end)| (at == start).then_some(end));
    Ok((tensors, filled.ok_or("its tensors overlap, or leave a gap")?))
}
