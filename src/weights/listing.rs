//! What a file's header lists. safetensors checks each entry, and that they fill the file. It would
//! take the last of two equal keys, and not say which entry is wrong, so it is given them one by one.

use super::metadata::Metadata;
use safetensors::tensor::{Metadata as Tensors, TensorInfo};
use serde::de::{Deserialize, Deserializer, Error, MapAccess, Visitor};
use std::{collections::HashSet, fmt};

/// The entry that is not a tensor, but a map of texts.
pub(super) const METADATA: &str = "__metadata__";

pub(super) struct Listing<Entry> {
    pub metadata: Metadata,
    entries: Vec<(String, Entry)>,
}

impl Listing<TensorInfo> {
    pub fn checked(mut self) -> Result<Tensors, String> {
        for (key, info @ TensorInfo { data_offsets: (start, end), .. }) in &self.entries {
            let alone =
                TensorInfo { data_offsets: (0, end.saturating_sub(*start)), ..info.clone() };
            Tensors::new(None, vec![(key.clone(), alone)]).map_err(|error| in_entry(key, error))?;
        }
        self.entries.sort_by_key(|(_, info)| info.data_offsets);
        Tensors::new(None, self.entries).map_err(|error| error.to_string())
    }
}

impl<'de, Entry: Deserialize<'de>> Deserialize<'de> for Listing<Entry> {
    fn deserialize<D: Deserializer<'de>>(header: D) -> Result<Self, D::Error> {
        header.deserialize_map(Self { metadata: Metadata::default(), entries: Vec::new() })
    }
}

impl<'de, Entry: Deserialize<'de>> Visitor<'de> for Listing<Entry> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map of tensors")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut header: A) -> Result<Self, A::Error> {
        let mut keys = HashSet::new();
        while let Some(key) = header.next_key::<String>()? {
            let named = |error| Error::custom(in_entry(&key, error));
            if !keys.insert(key.clone()) {
                return Err(Error::custom(format!("`{key:.80}` is listed twice")));
            } else if key == METADATA {
                self.metadata.0 =
                    header.next_value::<Option<_>>().map_err(named)?.unwrap_or_default();
            } else {
                let entry = header.next_value().map_err(named)?;
                self.entries.push((key, entry));
            }
        }
        Ok(self)
    }
}

fn in_entry(key: &str, error: impl fmt::Display) -> String {
    format!("`{key:.80}`: {error}")
}
