//! The language of `graph!`, with all sugar removed.

mod body;
mod items;
mod nest;
mod operator;

pub use body::*;
pub use items::*;
pub use nest::Nest;
pub use operator::Operator;
