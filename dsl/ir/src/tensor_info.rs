//! Descriptions of tensors, for listings and messages.

use crate::{
    DType, Printable,
    rules::{Poly, Text},
};
use std::fmt;

/// The length of an axis, as far as it is known.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Extent {
    /// A number.
    Fixed(usize),
    /// A symbol, or an expression of symbols such as `3 * D`.
    Symbolic(String),
    /// Known only once the symbols are bound.
    Unknown,
}

impl Extent {
    pub(crate) fn of(dim: &Poly, symbols: &[&str]) -> Self {
        match dim.as_int().map(usize::try_from) {
            Some(Ok(len)) => Self::Fixed(len),
            _ if dim.is_unknown() => Self::Unknown,
            _ => {
                let mut text = Text::EMPTY;
                dim.write(&mut text, symbols);
                Self::Symbolic(text.as_str().to_owned())
            }
        }
    }
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(len) => write!(f, "{len}"),
            Self::Symbolic(text) => write!(f, "{}", Printable(text)),
            Self::Unknown => f.write_str("_"),
        }
    }
}

/// The name, element type and shape of a tensor. It prints as `x: f32[B, 784]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TensorInfo {
    pub(crate) name: String,
    pub(crate) dtype: DType,
    pub(crate) shape: Vec<Extent>,
}

impl TensorInfo {
    /// Its name, or a description if it has none.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its element type.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[Extent] {
        &self.shape
    }

    /// As `f32[B, 784]`.
    pub(crate) fn type_text(&self) -> String {
        let dims: Vec<String> = self.shape.iter().map(Extent::to_string).collect();
        format!("{}[{}]", self.dtype, dims.join(", "))
    }
}

impl fmt::Display for TensorInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", Printable(&self.name), self.type_text())
    }
}
