//! The JSON header of a safetensors file.
//!
//! The `safetensors` crate would add a fifth to every user's first build, so only tests use it.

use nojson::{JsonParseError, RawJson, RawJsonValue};
use std::{collections::BTreeMap, fmt, ops::Range};
use tilewright_ir::{DType, HostTensor};

/// The entry that is not a tensor, but a map of texts.
pub(super) const METADATA: &str = "__metadata__";

/// An element type that the format has and graphs lack.
#[derive(Clone, Copy, Debug)]
pub(super) struct ForeignType {
    name: &'static str,
    bits: usize,
}

const FOREIGN_TYPES: [ForeignType; 9] = [
    ForeignType { name: "F4", bits: 4 },
    ForeignType { name: "F6_E2M3", bits: 6 },
    ForeignType { name: "F6_E3M2", bits: 6 },
    ForeignType { name: "F8_E4M3", bits: 8 },
    ForeignType { name: "F8_E4M3FNUZ", bits: 8 },
    ForeignType { name: "F8_E5M2", bits: 8 },
    ForeignType { name: "F8_E5M2FNUZ", bits: 8 },
    ForeignType { name: "F8_E8M0", bits: 8 },
    ForeignType { name: "C64", bits: 64 },
];

impl fmt::Display for ForeignType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

pub(super) struct Header {
    pub metadata: BTreeMap<String, String>,
    /// In the order of their data, which has no gap and no overlap.
    pub entries: Vec<Entry>,
}

pub(super) struct Entry {
    pub key: String,
    pub dtype: Result<DType, ForeignType>,
    pub shape: Vec<usize>,
    /// Counted from the end of the header.
    pub bytes: Range<usize>,
}

impl Header {
    /// The error says what is wrong, and with which tensor.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let text = str::from_utf8(bytes).map_err(|error| error.to_string())?;
        let json = RawJson::parse(text).map_err(|error| error.to_string())?;
        let members: Vec<_> =
            json.value().to_object().map_err(|error| error.to_string())?.collect();
        let (mut metadata, mut entries) = (None, Vec::new());
        for (key, value) in members {
            let key = String::try_from(key).map_err(|error| error.to_string())?;
            let read = match key.as_str() {
                METADATA => value.try_into().map(|texts| metadata = texts),
                _ => Entry::parse(&key, value).map(|entry| entries.push(entry)),
            };
            read.map_err(|error| format!("`{key:.80}`: {error}"))?;
        }

        entries.sort_by(|a, b| a.key.cmp(&b.key));
        if let Some([twin, _]) = entries.array_windows().find(|[a, b]| a.key == b.key) {
            return Err(format!("`{:.80}` is listed twice", twin.key));
        }
        entries.sort_by_key(|entry| (entry.bytes.start, entry.bytes.end));
        entries.iter().try_fold(0, |end, Entry { key, bytes, .. }| {
            let misplaced = || format!("`{key:.80}` starts at {}, and not at {end}", bytes.start);
            (bytes.start == end).then_some(bytes.end).ok_or_else(misplaced)
        })?;
        Ok(Self { metadata: metadata.unwrap_or_default(), entries })
    }

    /// The header of tensors whose data follows in the order given.
    pub fn write(metadata: &BTreeMap<&str, String>, tensors: &[&(&str, HostTensor)]) -> String {
        let header = nojson::object(|header| {
            header.member(METADATA, metadata)?;
            let mut end = 0;
            for (key, values) in tensors {
                let offsets = [end, end + values.as_bytes().len()];
                let entry = nojson::object(|entry| {
                    entry.member("dtype", stored_name(values.dtype()))?;
                    entry.member("shape", values.shape())?;
                    entry.member("data_offsets", offsets)
                });
                header.member(key, entry)?;
                end = offsets[1];
            }
            Ok(())
        });
        header.to_string()
    }

    pub fn data_len(&self) -> usize {
        self.entries.last().map_or(0, |entry| entry.bytes.end)
    }
}

impl Entry {
    fn parse(key: &str, json: RawJsonValue) -> Result<Self, JsonParseError> {
        let member = |name| json.to_member(name)?.required();
        let name = member("dtype")?.to_unquoted_string_str()?;
        let known = DType::ALL.iter().find(|&&dtype| stored_name(dtype) == name);
        let (dtype, bits) = match (known, FOREIGN_TYPES.iter().find(|it| it.name == name)) {
            (Some(&dtype), _) => (Ok(dtype), 8 * dtype.size()),
            (_, Some(&foreign)) => (Err(foreign), foreign.bits),
            _ => return Err(json.invalid(format!("{name:.80} is no element type"))),
        };
        let shape: Vec<usize> = member("shape")?.try_into()?;
        let [start, end]: [usize; 2] = member("data_offsets")?.try_into()?;
        let needed = shape.iter().try_fold(bits, |bits, &len| bits.checked_mul(len));
        let given = end.checked_sub(start).and_then(|bytes| bytes.checked_mul(8));
        if needed.is_none() || needed != given {
            return Err(json.invalid(format!("its shape does not fill the bytes {start}..{end}")));
        }
        Ok(Self { key: key.into(), dtype, shape, bytes: start..end })
    }
}

fn stored_name(dtype: DType) -> String {
    dtype.name().to_ascii_uppercase()
}
