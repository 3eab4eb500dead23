//! A model's inputs and outputs, as it declares them.

use crate::{
    dtype,
    proto::{DataType, Dimension, ValueInfoProto},
};
use std::{
    collections::{HashMap, HashSet},
    fmt,
};
use tilewright_ir::{DType, Extent, Printable};

/// An input or output, as the model declares it. It prints as `x: f32[batch, 784]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Port {
    pub(crate) name: String,
    /// The element type, or the words that refuse the declared type.
    pub(crate) dtype: Result<Option<DType>, String>,
    pub(crate) shape: Option<Vec<Extent>>,
}

impl Port {
    pub(crate) fn output(info: &ValueInfoProto) -> Self {
        let tensor = info.r#type.as_ref().map(|declared| declared.tensor_type.as_ref());
        let dtype = match tensor {
            None => Ok(None),
            Some(None) => {
                Err("sequences, maps, optionals and sparse types are not supported".into())
            }
            Some(Some(tensor)) => {
                let code = tensor.elem_type.filter(|&code| code != DataType::UNDEFINED);
                code.map(dtype::from_onnx).transpose()
            }
        };
        let shape = tensor.flatten().and_then(|tensor| tensor.shape.as_ref());
        let shape = shape.map(|shape| shape.dim.iter().map(extent).collect());
        Self { name: info.name.clone(), dtype, shape }
    }

    /// Each open axis gets a name, since it needs a symbol.
    pub(crate) fn input(info: &ValueInfoProto) -> Self {
        Self::output(info).with_own_symbols(|extent| *extent == Extent::Unknown)
    }

    /// The same, as if the axes that have one of these symbols had no name.
    pub(crate) fn parted(self, symbols: &HashSet<&str>) -> Self {
        self.with_own_symbols(
            |extent| matches!(extent, Extent::Symbolic(it) if symbols.contains(&**it)),
        )
    }

    fn with_own_symbols(mut self, needs_one: impl Fn(&Extent) -> bool) -> Self {
        for (axis, extent) in self.shape.iter_mut().flatten().enumerate() {
            if needs_one(extent) {
                *extent = Extent::Symbolic(format!("{:.200}.{axis}", self.name));
            }
        }
        self
    }

    /// The symbol of each axis that has one.
    pub(crate) fn symbols(&self) -> impl Iterator<Item = &str> {
        self.shape.iter().flatten().filter_map(|extent| match extent {
            Extent::Symbolic(symbol) => Some(symbol.as_str()),
            _ => None,
        })
    }

    /// The same, with numbers for these symbols.
    pub(crate) fn bound(mut self, symbols: &HashMap<String, usize>) -> Self {
        for extent in self.shape.iter_mut().flatten() {
            if let Extent::Symbolic(symbol) = extent
                && let Some(&len) = symbols.get(symbol)
            {
                *extent = Extent::Fixed(len);
            }
        }
        self
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its element type, unless the model gives none or one that tilewright lacks.
    pub fn dtype(&self) -> Option<DType> {
        *self.dtype.as_ref().ok()?
    }

    /// The length of each axis, unless the model gives no rank. An open axis of an input `x` that
    /// has no name gets one such as `x.0`.
    pub fn shape(&self) -> Option<&[Extent]> {
        self.shape.as_deref()
    }
}

fn extent(dim: &Dimension) -> Extent {
    // Some exporters write an open axis as -1 or `?`.
    match dim.dim_value.map(usize::try_from) {
        Some(Ok(len)) => Extent::Fixed(len),
        _ if matches!(dim.dim_param.as_str(), "" | "?") => Extent::Unknown,
        _ => Extent::Symbolic(dim.dim_param.clone()),
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dims =
            self.shape().map(|shape| shape.iter().map(Extent::to_string).collect::<Vec<_>>());
        let dims = dims.map_or_else(|| "..".to_owned(), |dims| dims.join(", "));
        write!(f, "{}: {}[{dims}]", Printable(&self.name), self.dtype().map_or("_", DType::name))
    }
}
