//! The JSON header of a safetensors file.
//!
//! The `safetensors` crate would add a fifth to every user's first build, so only tests use it.

use nojson::{JsonParseError, RawJson, RawJsonValue};
use std::{borrow::Cow, collections::BTreeMap, fmt, ops::Range};
use tilewright_ir::{DType, HostTensor};

/// The entry that is not a tensor, but a map of texts.
pub(super) const METADATA: &str = "__metadata__";

/// An element type that the format has and graphs lack.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ForeignType {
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

pub(super) type Metadata = BTreeMap<String, String>;
type Members<'text, 'raw> = BTreeMap<Cow<'text, str>, RawJsonValue<'text, 'raw>>;

pub(super) struct Header {
    /// In the order of their data, which has no gap and no overlap.
    pub entries: Vec<Entry>,
    pub metadata: Metadata,
}

pub(super) struct Entry {
    pub key: String,
    pub dtype: Result<DType, ForeignType>,
    pub shape: Vec<usize>,
    /// Counted from the end of the header.
    pub bytes: Range<usize>,
}

impl Header {
    /// The error says what is wrong, and with which tensor. `accept` sees the metadata first, since
    /// a newer version may have entries that would pass for damage.
    pub fn parse(
        bytes: &[u8],
        accept: impl FnOnce(&Metadata) -> Result<(), String>,
    ) -> Result<Self, String> {
        let json = RawJson::parse(str::from_utf8(bytes).map_err(damaged)?).map_err(damaged)?;
        let mut members = members(json.value()).map_err(damaged)?;
        let metadata = members.remove(METADATA).map_or(Ok(None), TryInto::try_into);
        let metadata = metadata.map_err(damaged)?.unwrap_or_default();
        accept(&metadata)?;
        Ok(Self { entries: Self::entries(members).map_err(damaged)?, metadata })
    }

    fn entries(members: Members) -> Result<Vec<Entry>, String> {
        let entry = |(key, json): (&Cow<str>, &RawJsonValue)| {
            Entry::parse(key, *json).map_err(|error| format!("`{key:.80}`: {error}"))
        };
        let mut entries: Vec<Entry> = members.iter().map(entry).collect::<Result<_, _>>()?;
        entries.sort_by_key(|entry| (entry.bytes.start, entry.bytes.end));
        entries.iter().try_fold(0, |end, Entry { key, bytes, .. }| {
            let misplaced = || format!("`{key:.80}` starts at {}, and not at {end}", bytes.start);
            (bytes.start == end).then_some(bytes.end).ok_or_else(misplaced)
        })?;
        Ok(entries)
    }

    /// The header of tensors whose data follows in the order given.
    pub fn write(metadata: &Metadata, tensors: &[(&str, &HostTensor)]) -> String {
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
        let members = members(json)?;
        let member = |name| {
            members.get(name).copied().ok_or_else(|| json.invalid(format!("`{name}` is missing")))
        };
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

fn members<'text, 'raw>(
    object: RawJsonValue<'text, 'raw>,
) -> Result<Members<'text, 'raw>, JsonParseError> {
    let mut members = Members::new();
    for (key, value) in object.to_object()? {
        let name = key.to_unquoted_string_str()?;
        if members.insert(name.clone(), value).is_some() {
            return Err(key.invalid(format!("`{name:.80}` is listed twice")));
        }
    }
    Ok(members)
}

fn damaged(error: impl fmt::Display) -> String {
    format!("its header is damaged ({error})")
}

fn stored_name(dtype: DType) -> String {
    dtype.name().to_ascii_uppercase()
}
