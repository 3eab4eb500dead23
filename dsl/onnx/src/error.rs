//! Why a model cannot be read, imported or exported.

use std::{fmt, io, path::PathBuf};
use tilewright_ir::{Printable, file::ReadError, printable_lines};

/// Why a model or tensor cannot be read, imported or exported.
///
/// Operands that do not fit their operator are not among these: validation reports them, as for
/// any other graph.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file cannot be read or written.
    #[error("{}: {}", Printable(path.display()), Printable(cause))]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A file of the model was written to after the model was opened, and before it was read.
    #[error("{} has changed since it was opened; open the model again", Printable(path.display()))]
    #[non_exhaustive]
    FileChanged {
        /// The file.
        path: PathBuf,
    },
    /// The input is empty, or a name, shape or value does not fit the model.
    #[error("{}", Printable(cause))]
    #[non_exhaustive]
    InvalidArgument {
        /// What is wrong and where, in words.
        cause: String,
    },
    /// The input is not a protobuf message of the expected kind.
    #[error("cannot parse ONNX: {}", Printable(cause))]
    #[non_exhaustive]
    Parse {
        /// What is wrong and where, in words.
        cause: String,
    },
    /// The input parses, but breaks a rule of ONNX: a cycle, an undefined name, short data.
    #[error("malformed ONNX: {}", Printable(cause))]
    #[non_exhaustive]
    Malformed {
        /// What is wrong and where, in words.
        cause: String,
    },
    /// A tensor's external data is missing, too short, or outside the model's folder.
    #[error(
        "tensor `{}`: external data `{}`: {}",
        Printable(tensor),
        Printable(location),
        Printable(cause)
    )]
    #[non_exhaustive]
    ExternalData {
        /// The tensor's name.
        tensor: String,
        /// The file, as the model gives it.
        location: String,
        /// What is wrong, in words.
        cause: String,
    },
    /// The input is past a limit of size or nesting.
    #[error("too large: {}", Printable(cause))]
    #[non_exhaustive]
    TooLarge {
        /// What is wrong and where, in words.
        cause: String,
    },
    /// The model uses what tilewright does not support. Every such place is listed.
    #[error("{}", list(.0))]
    Unsupported(Vec<Unsupported>),
    /// The graph has a mistake, lacks a parameter's value, or has no form in ONNX.
    #[error("cannot export: {}", printable_lines(cause))]
    #[non_exhaustive]
    Export {
        /// What is wrong and where, in words.
        cause: String,
    },
}

impl Error {
    pub(crate) fn unread(error: ReadError) -> Self {
        match error {
            ReadError::Changed(path) => Self::FileChanged { path },
            ReadError::Io(path, cause) => Self::Io { path, cause },
            ReadError::Memory(path, _) => {
                Self::Io { path, cause: io::ErrorKind::OutOfMemory.into() }
            }
        }
    }
}

/// The message, so that an error returned from `main` or unwrapped is readable.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn list(places: &[Unsupported]) -> String {
    let lines: Vec<String> = places.iter().map(|place| format!("\n    {place}")).collect();
    format!("not supported:{}", lines.concat())
}

/// One node, input or output that cannot be imported.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Unsupported {
    pub(crate) name: String,
    pub(crate) operator: Option<(String, i64)>,
    pub(crate) cause: String,
}

impl Unsupported {
    pub(crate) fn tensor(name: &str, cause: String) -> Self {
        Self { name: name.to_owned(), operator: None, cause }
    }

    /// The name of the node or tensor. A node without one goes by its first output.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The node's operator, after its domain unless that is ONNX's own. A tensor has none.
    pub fn operator(&self) -> Option<&str> {
        self.operator.as_ref().map(|(name, _)| name.as_str())
    }

    /// The version of the operator's domain that the model imports.
    pub fn opset(&self) -> Option<i64> {
        self.operator.as_ref().map(|&(_, opset)| opset)
    }

    /// What is not supported, in words.
    pub fn cause(&self) -> &str {
        &self.cause
    }
}

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, operator, cause } = self;
        let (name, cause) = (Printable(name), Printable(cause));
        match operator {
            Some((operator, opset)) => {
                write!(f, "node `{name}` ({}, opset {opset}): {cause}", Printable(operator))
            }
            None => write!(f, "tensor `{name}`: {cause}"),
        }
    }
}
