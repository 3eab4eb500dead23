//! Named tensors for a session to take its parameters from.

use super::checkpoint::{self, Tensors};
use crate::Error;
use std::{collections::HashSet, path::Path, sync::Arc};
use tilewright_ir::HostTensor;

/// The tensors of a safetensors file or of a session, by key. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Weights {
    tensors: Arc<Tensors>,
    /// Empty, or ending in a dot.
    prefix: String,
}

impl Weights {
    /// Reads a safetensors file into memory. It is not mapped, so whatever happens to the file
    /// later, such as a training script saving over it, cannot reach a session.
    ///
    /// # Errors
    /// [`Error::Io`] if it cannot be read, [`Error::WeightsFile`] if it is damaged, of another
    /// format, or a checkpoint of a later release, and [`Error::HostMemory`] if it is too large.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let tensors = checkpoint::read(path.as_ref())?;
        Ok(Self { tensors: Arc::new(tensors), prefix: String::new() })
    }

    pub(super) fn of(tensors: Vec<(&str, HostTensor)>) -> Self {
        let tensors = tensors.into_iter().map(|(key, values)| (key.into(), Ok(values)));
        Self { tensors: Arc::new(tensors.collect()), prefix: String::new() }
    }

    /// Looks for the parameter `encoder.weight` under the key `PREFIX.encoder.weight`.
    #[must_use]
    pub fn with_prefix(self, prefix: &str) -> Self {
        let prefix = prefix.strip_suffix('.').unwrap_or(prefix);
        Self {
            prefix: if prefix.is_empty() { String::new() } else { format!("{prefix}.") },
            ..self
        }
    }

    /// Every key of the file, sorted, whatever the prefix.
    pub fn keys(&self) -> impl ExactSizeIterator<Item = &str> {
        self.tensors.keys().map(String::as_str)
    }

    /// The tensor for a parameter's name, under the prefix. There is none for an element type that
    /// graphs lack, such as an 8-bit float.
    pub fn get(&self, name: &str) -> Option<&HostTensor> {
        self.tensors.get(&self.key(name))?.as_ref().ok()
    }

    pub(super) fn has_key(&self, name: &str) -> bool {
        self.tensors.contains_key(&self.key(name))
    }

    pub(super) fn keys_besides<'a>(
        &self,
        names: impl Iterator<Item = &'a str>,
    ) -> impl Iterator<Item = &str> {
        let taken: HashSet<String> = names.map(|name| self.key(name)).collect();
        self.keys().filter(move |key| !taken.contains(*key))
    }

    /// Why [`get`](Self::get) finds nothing, where the file gives a clue.
    pub(super) fn explain_absence(&self, name: &str) -> Option<String> {
        if let Some(Err(dtype)) = self.tensors.get(&self.key(name)) {
            return Some(format!("the file has it as {dtype}, which is not supported"));
        }
        if self.tensors.contains_key(name) {
            return Some("the file has it without a prefix".into());
        }
        let prefix = self.keys().find_map(|key| key.strip_suffix(name)?.strip_suffix('.'))?;
        Some(format!("the file has it with the prefix {prefix:?}"))
    }

    fn key(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }
}
