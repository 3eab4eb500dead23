//! What an operator gives, from what it is given.
//!
//! The builder asks with symbols, and validation asks again with numbers.

mod dtypes;
mod fold;
mod shapes;

pub(crate) use dtypes::dtype_of;
pub(crate) use fold::{fold, primitive_of};
pub(crate) use shapes::{Operands, convert_each, shape_from, shape_of};
