//! Reading and writing the user's files.

use crate::{failure::Failure, npy};
use std::{fs::File, io::BufReader, path::Path};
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

/// Replaces a file in one step, so that a failure leaves the old one whole.
pub fn write(path: &Path, parts: &[&[u8]]) -> Result<(), Failure> {
    tilewright_ir::file::replace_with_parts(path, parts)
        .map_err(|error| Failure::Refused(format!("cannot write {}: {error}", path.display())))
}
