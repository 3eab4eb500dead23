//! Named tensors for a session to take its parameters from.

pub(crate) mod checkpoint;
pub(crate) mod convert;
mod listing;
mod lora;
pub(crate) mod metadata;
pub(crate) mod read;
mod shards;

use crate::{error::Error, names};
use checkpoint::{Checkpoint, Listed, Opened, Stored};
use metadata::Settings;
use std::{collections::BTreeMap, path::Path, sync::Arc};
use tilewright_ir::{HostTensor, LazyTensor};

/// Up to this size, a copy in memory costs little and frees a checkpoint from its files.
const SMALL_BYTES: usize = 32 << 20;

/// The tensors of a safetensors file or of a session, by key. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Weights {
    contents: Arc<Checkpoint<Stored<Opened>>>,
    /// Empty, or ending in a dot.
    prefix: String,
    ignored: Vec<String>,
    may_round: bool,
}

/// A tensor under the prefix.
#[derive(Clone, Copy)]
pub(crate) struct Entry<'a> {
    /// As the file has it.
    pub key: &'a str,
    /// The key without the prefix: the parameter that would take it.
    pub name: &'a str,
    pub stored: Stored<&'a LazyTensor>,
    pub is_ignored: bool,
    pub may_round: bool,
    /// Whether a session resumes from it, and so needs it as it is.
    pub is_resumed: bool,
}

impl Entry<'_> {
    /// The types that graphs lack are all floats.
    pub fn is_float(&self) -> bool {
        self.stored.ok().is_none_or(|values| values.dtype().is_float())
    }
}

impl Weights {
    /// Reads a safetensors file, the `.json` index of a sharded one, or a folder that holds either.
    /// In a folder it takes `model.safetensors`, else `model.safetensors.index.json`, else the only
    /// index, else the only safetensors file.
    ///
    /// Tensors of up to 32 MiB in all are read at once. Larger checkpoints stay in their files
    /// until a session is built, which reads them a piece at a time, and fails with
    /// [`Error::FileChanged`] if a file was written to meanwhile. Nothing is mapped, so whatever
    /// happens to a file after that cannot reach the session.
    ///
    /// # Errors
    /// [`Error::Io`] if it cannot be read, or a folder leaves the choice open. [`Error::WeightsFile`]
    /// if it is damaged, of another format, a checkpoint of a later release, or an index that
    /// disagrees with its shards.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let weights = Self::holding(shards::gather(path.as_ref(), checkpoint::open)?);
        let tensors = weights.contents.tensors.values().flatten().map(|it| &it.values);
        let bytes = tensors.map(|values| values.elements() * values.dtype().size());
        let is_small = bytes.fold(0, usize::saturating_add) <= SMALL_BYTES;
        if is_small { weights.into_memory() } else { Ok(weights) }
    }

    /// Reads every tensor now, so that the files may be written to.
    ///
    /// # Errors
    /// [`Error::FileChanged`], [`Error::Io`] or [`Error::HostMemory`].
    pub fn into_memory(mut self) -> Result<Self, Error> {
        for opened in Arc::make_mut(&mut self.contents).tensors.values_mut().flatten() {
            opened.values = read::read(&opened.values)?.into();
        }
        Ok(self)
    }

    /// What the headers list, for the command line. A file may be cut after its header.
    #[doc(hidden)]
    pub fn list(path: &Path) -> Result<BTreeMap<String, Listed>, Error> {
        Ok(shards::gather(path, checkpoint::list)?.tensors)
    }

    pub(crate) fn of(Checkpoint { tensors, settings }: Checkpoint) -> Self {
        let tensors = tensors.into_iter().map(|(key, stored)| (key, stored.map(Opened::new)));
        Self::holding(Checkpoint { tensors: tensors.collect(), settings })
    }

    fn holding(contents: Checkpoint<Stored<Opened>>) -> Self {
        Self {
            contents: Arc::new(contents),
            prefix: String::new(),
            ignored: Vec::new(),
            may_round: false,
        }
    }

    /// Looks for the parameter `encoder.weight` under the key `PREFIX.encoder.weight`. Keys outside
    /// the prefix may go unused.
    #[must_use]
    pub fn with_prefix(self, prefix: &str) -> Self {
        let prefix = prefix.strip_suffix('.').unwrap_or(prefix);
        Self {
            prefix: if prefix.is_empty() { String::new() } else { format!("{prefix}.") },
            ..self
        }
    }

    /// Lets a key, or all under a name, go unused: `pooler` covers `pooler.dense.weight`, and `*`
    /// stands for any one part, as in `h.*.attn.bias`. The name may leave out the prefix. A
    /// parameter still takes its key, and the file need not have any that is covered.
    #[must_use]
    pub fn ignore(mut self, name: impl Into<String>) -> Self {
        self.ignored.push(name.into());
        self
    }

    /// Lets floats round to the nearest number of the graph's type: a narrower one, or `f16` for
    /// `bf16` and the reverse. Widening is exact, and needs no call. A finite number that would
    /// become infinite fails the build with [`Error::WeightOverflow`].
    #[must_use]
    pub fn allow_rounding(self) -> Self {
        Self { may_round: true, ..self }
    }

    /// Every key of the file, sorted, whatever the prefix.
    pub fn keys(&self) -> impl ExactSizeIterator<Item = &str> {
        self.contents.tensors.keys().map(String::as_str)
    }

    /// The tensor for a parameter's name, under the prefix. There is none for an element type that
    /// graphs lack, such as an 8-bit float, nor if it is still in a file that has changed or cannot
    /// be read: [`try_get`](Self::try_get) gives that error.
    pub fn get(&self, name: &str) -> Option<&HostTensor> {
        self.try_get(name).ok()?
    }

    /// As [`get`](Self::get), for a checkpoint that may still be in its files.
    ///
    /// # Errors
    /// [`Error::FileChanged`], [`Error::Io`] or [`Error::HostMemory`].
    pub fn try_get(&self, name: &str) -> Result<Option<&HostTensor>, Error> {
        let key = format!("{}{name}", self.prefix);
        let Some(Ok(Opened { values, lent })) = self.contents.tensors.get(&key) else {
            return Ok(None);
        };
        if lent.get().is_none() {
            // Another thread may have been quicker, with the same values.
            _ = lent.set(read::read(values)?);
        }
        Ok(lent.get())
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.contents.tensors.iter().filter_map(|(key, stored)| {
            let name = key.strip_prefix(&self.prefix)?;
            let is_ignored = [name, key].iter().any(|it| names::any_covers(&self.ignored, it));
            let stored = stored.as_ref().map(|opened| &opened.values).map_err(|dtype| *dtype);
            Some(Entry {
                key,
                name,
                stored,
                is_ignored,
                may_round: self.may_round,
                is_resumed: false,
            })
        })
    }

    pub(crate) fn keys_outside_prefix(&self) -> impl Iterator<Item = &str> {
        self.keys().filter(|key| !key.starts_with(&self.prefix))
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.contents.settings
    }

    /// Whether it is a checkpoint that leaves out what its session took from other weights.
    pub(crate) fn is_partial(&self) -> bool {
        self.settings().contains_key(metadata::LEFT_OUT)
    }

    /// A misspelt prefix would exempt every key, and so load nothing without a word.
    pub(crate) fn check_prefix(&self) -> Result<(), Error> {
        match self.prefix.strip_suffix('.') {
            Some(prefix) if self.entries().next().is_none() => {
                Err(Error::unknown_name(prefix, self.keys()))
            }
            _ => Ok(()),
        }
    }

    /// Where the file has a parameter that the prefix misses.
    pub(crate) fn other_prefix(&self, name: &str) -> Option<String> {
        if self.contents.tensors.contains_key(name) {
            return Some("the file has it without a prefix".into());
        }
        let prefix = self.keys().find_map(|key| key.strip_suffix(name)?.strip_suffix('.'))?;
        Some(format!("the file has it with the prefix {prefix:?}"))
    }
}
