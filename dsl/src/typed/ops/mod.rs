//! The operators of tensors of typed shapes. Each proves its shapes, and leaves the rest to the
//! `Dyn` operator of its name.
//!
//! The macros here take the bounds that can fail from their invocations. rustc then quotes that
//! line in an error, where it would otherwise quote the macro and its whole invocation. For that, a
//! bound's first and last tokens must be `tt`s.

mod binary;
mod indexing;
mod join;
mod layout;
mod linear;
mod norm;
mod reduce;
mod resample;
mod training;
mod windows;

pub use indexing::Gather;
pub use join::{add_n, concat, stack};
pub use norm::NormedBy;
pub use resample::Fill;
