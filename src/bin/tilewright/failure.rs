//! Why a command stops.

use std::{fmt::Display, path::Path, process::ExitCode};
use tilewright::onnx;
use tilewright_ir::Printable;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The arguments make no sense, whatever the files hold.
    #[error("{}", Printable(.0))]
    WrongCall(String),
    /// A model, an input or a file is at fault.
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Session(#[from] tilewright::Error),
    #[error(transparent)]
    Model(#[from] onnx::Error),
}

impl Failure {
    pub fn in_file(path: &Path, cause: impl Display) -> Self {
        Self::Refused(format!("{}: {cause}", Printable(path.display())))
    }

    /// Names the file, unless the error does.
    pub fn in_onnx_file(path: &Path, error: onnx::Error) -> Self {
        match error {
            onnx::Error::Io { .. } | onnx::Error::FileChanged { .. } => error.into(),
            _ => Self::in_file(path, error),
        }
    }

    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(if matches!(self, Self::WrongCall(_)) { 2 } else { 1 })
    }
}
