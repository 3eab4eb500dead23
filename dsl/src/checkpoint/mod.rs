//! `#[checkpoint]`: holds the parameters that a signature declares against the keys of a file, in
//! a constant. It names them as `language::declare` does, and refuses what a session would.
#![allow(
    missing_docs,
    reason = "only the macros use these items, so not all say more than their names"
)]

mod distance;
mod mistakes;
mod name;
mod table;
mod variables;
mod walk;

pub use mistakes::{CheckpointVerdict, without_bias};
pub use table::{Checkpoint, ElementBound, Key, Standing, StoredType};
pub use tilewright_ir::DType;
