//! Reading the user's files.

use crate::{failure::Failure, npy, targets};
use std::{
    fs::File,
    io::BufReader,
    path::{Path, PathBuf},
};
use tilewright::{HostTensor, onnx};

pub fn read_model(path: &Path) -> Result<onnx::Model, Failure> {
    onnx::Model::open(path).map_err(|error| Failure::in_onnx_file(path, error))
}

pub fn is_tensor_proto(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("pb"))
}

pub fn read_tensor(path: &Path) -> Result<HostTensor, Failure> {
    if is_tensor_proto(path) {
        return onnx::read_tensor(path).map_err(|error| Failure::in_onnx_file(path, error));
    }
    let file = File::open(path).map_err(|error| Failure::in_file(path, error))?;
    npy::read(BufReader::new(file)).map_err(|error| Failure::in_file(path, error))
}

/// Every file that a command reads.
pub fn all_read(model: &onnx::Model, target: &Path, inputs: &[(String, PathBuf)]) -> Vec<PathBuf> {
    let target = targets::preset(target).is_none().then_some(target);
    let inputs = inputs.iter().map(|(_, path)| path.as_path());
    model.files().chain(target).chain(inputs).map(Path::to_owned).collect()
}
