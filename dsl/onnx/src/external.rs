//! Tensor data in files beside the model.

use crate::{Error, proto::TensorProto};
use std::{
    collections::{BTreeSet, HashMap},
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
        let named = self.locations.iter().map(|location| model.with_file_name(location));
        [model.clone()].into_iter().chain(named).collect()
    }

    /// The data of a tensor whose shape needs `size` bytes.
    pub(crate) fn data(&mut self, tensor: &TensorProto, size: usize) -> Result<Contents, Error> {
        let entry = |key| tensor.external_data.iter().find(|entry| entry.key == key);
        let location = entry("location").map_or("", |entry| &entry.value);
        let number = |key, default: usize| {
            entry(key).map_or(Ok(default), |entry| {
                entry
                    .value
                    .parse()
                    .map_err(|_| format!("the {key} `{}` is not a size", entry.value))
            })
        };
        let data = self.file(location).and_then(|file| {
            let (offset, len) = (number("offset", 0)?, number("length", size)?);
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
        let path = within_folder(model, Path::new(location)).map_err(|error| error.to_string())?;
        let path = path.ok_or("it lies outside the model's folder")?;
        let file = Contents::open(&path).map_err(|error| match error {
            ReadError::Io(_, cause) => cause.to_string(),
            other => other.to_string(),
        })?;
        self.opened.insert(location.to_owned(), file.clone());
        Ok(file)
    }
}

/// Where `location` leads once links are followed, unless that is outside the model's folder.
fn within_folder(model: &Path, location: &Path) -> std::io::Result<Option<PathBuf>> {
    if !location.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Ok(None);
    }
    let folder = path::absolute(model)?.with_file_name("").canonicalize()?;
    let target = folder.join(location).canonicalize()?;
    // A model hub's cache keeps all files in one folder, and links to them from another.
    let is_beside_real_model = target.parent() == model.canonicalize()?.parent();
    Ok((target.starts_with(folder) || is_beside_real_model).then_some(target))
}
