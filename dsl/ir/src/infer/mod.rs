//! What the declarations of primitives work out their element types and shapes with.

mod dtypes;
mod operands;

pub(crate) use dtypes::{Takes, dtype_from};
pub(crate) use operands::{Declared, Operands, convert_each, int, shape_from, size};
