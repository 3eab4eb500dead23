//! Tensor data in files beside the model.

use crate::{Error, proto::TensorProto};
use std::{
    collections::{BTreeSet, HashMap},
    ffi::OsStr,
    path::{self, Component, Path, PathBuf},
};
use tilewright_ir::file::{Contents, ReadError};

/// The files that a model may read.
#[derive(Default)]
pub(crate) struct ExternalFiles {
    /// `None` for a model that came from memory.
    model: Option<PathBuf>,
    /// Those that the model names, whether or not their tensors can be used.
    locations: BTreeSet<String>,
    opened: HashMap<String, Contents>,
}

impl ExternalFiles {
    pub(crate) fn beside(model: &Path) -> Self {
        Self { model: Some(model.to_owned()), ..Self::default() }
    }

    pub(crate) fn note(&mut self, tensor: &TensorProto) {
        let locations = tensor.external_data.iter().filter(|entry| entry.key == "location");
        self.locations.extend(locations.map(|entry| entry.value.clone()));
    }

    /// The model's own file, and then those that it names.
    pub(crate) fn paths(&self) -> Vec<PathBuf> {
        let Some(model) = &self.model else { return Vec::new() };
        let named = (self.locations.iter())
            .map(|it| model.with_file_name(without_detours(it).unwrap_or_else(|| it.into())));
        [model.clone()].into_iter().chain(named).collect()
    }

    /// The data of a tensor whose shape needs `size` bytes.
    pub(crate) fn data(&mut self, tensor: &TensorProto, size: usize) -> Result<Contents, Error> {
        let entry = |key| tensor.external_data.iter().find(|entry| entry.key == key);
        let location = entry("location").map_or("", |entry| &entry.value);
        let number = |key| {
            entry(key).map_or(Ok(0_usize), |entry| {
                entry
                    .value
                    .parse()
                    .map_err(|_| format!("the {key} `{}` is not a size", entry.value))
            })
        };
        let data = self.file(location).and_then(|file| {
            let (offset, len) = (number("offset")?, number("length")?);
            // Some writers give a length of 0 for one that follows from the shape.
            let len = if len == 0 { size } else { len };
            let end = offset.checked_add(len).filter(|&end| end <= file.len());
            end.map(|end| file.slice(offset..end)).ok_or_else(|| {
                format!(
                    "{len} bytes from offset {offset} are needed, but the file has {}",
                    file.len()
                )
            })
        });
        data.map_err(|cause| Error::ExternalData {
            tensor: tensor.name.clone(),
            location: location.to_owned(),
            cause,
        })
    }

    fn file(&mut self, location: &str) -> Result<Contents, String> {
        if let Some(file) = self.opened.get(location) {
            return Ok(file.clone());
        }
        let model = self.model.as_deref().ok_or("only a model opened from a file can have any")?;
        let path = within_folder(model, location).map_err(|error| error.to_string())?;
        let path = path.ok_or("it lies outside the model's folder")?;
        let file = Contents::open(&path).map_err(|error| match error {
            ReadError::Io(_, cause) => cause.to_string(),
            other => other.to_string(),
        })?;
        self.opened.insert(location.to_owned(), file.clone());
        Ok(file)
    }
}

/// `sub/../sub/w` as `sub/w`, unless some part of the way lies outside the folder where it starts.
fn without_detours(location: &str) -> Option<PathBuf> {
    Path::new(location).components().try_fold(PathBuf::new(), |mut path, part| match part {
        Component::Normal(name) => Some(path.join(name)),
        Component::CurDir => Some(path),
        Component::ParentDir => path.pop().then_some(path),
        Component::RootDir | Component::Prefix(_) => None,
    })
}

/// Where `location` leads once links are followed, unless that is outside the model's folder.
fn within_folder(model: &Path, location: &str) -> std::io::Result<Option<PathBuf>> {
    let Some(location) = without_detours(location) else { return Ok(None) };
    let folder = path::absolute(model)?.with_file_name("").canonicalize()?;
    let target = folder.join(location).canonicalize()?;
    let real_model = model.canonicalize()?;
    let is_beside_real_model = target.parent() == real_model.parent();
    let is_within = target.starts_with(&folder) || is_beside_real_model;
    Ok((is_within || is_blob_of_repository(&folder, &real_model, &target)).then_some(target))
}

/// In Hugging Face's cache, the files under `CACHE/models--NAME/snapshots` are links. They lead to
/// `CACHE/models--NAME/blobs/HASH`, and perhaps on to `CACHE/blobs/XX/HASH`, which repositories share.
/// A model that is linked from elsewhere shows its cache by being a blob itself.
fn is_blob_of_repository(folder: &Path, real_model: &Path, target: &Path) -> bool {
    let Some(hash) = hash_of(target) else { return false };
    let around = folder.ancestors().filter(|it| it.ends_with("snapshots"));
    let holder = hash_of(real_model).and(real_model.parent()).filter(|it| it.ends_with("blobs"));
    let mut repositories = around.chain(holder).filter_map(Path::parent).filter(|repository| {
        repository.file_name().and_then(OsStr::to_str).is_some_and(|name| name.contains("--"))
    });
    let store = shared_store(target);
    store.is_some_and(|store| Some(store) == shared_store(real_model))
        || repositories.any(|repository| {
            target == repository.join("blobs").join(hash)
                || store == Some(&repository.with_file_name("blobs"))
        })
}

fn hash_of(blob: &Path) -> Option<&str> {
    let name = blob.file_name()?.to_str()?;
    (name.len() >= 40 && name.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(name)
}

/// `CACHE/blobs`, for `CACHE/blobs/XX/HASH`.
fn shared_store(blob: &Path) -> Option<&Path> {
    let folder = blob.parent()?;
    folder
        .ends_with(&hash_of(blob)?[..2])
        .then_some(folder.parent()?)
        .filter(|it| it.ends_with("blobs"))
}
