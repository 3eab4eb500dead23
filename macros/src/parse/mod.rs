//! Reading items and their types. Bodies are left to `lower`.

mod configs;
mod documentation;
mod generics;
mod items;
mod lengths;
mod lints;
mod methods;
mod names;
mod param;
mod slices;
mod types;

pub use items::{CFG, items};
pub use lints::take_allowed;
pub use names::check_name;
pub use slices::cuts;
