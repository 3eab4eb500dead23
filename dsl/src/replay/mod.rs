//! Replays a `graph!` body on shapes, inside a constant, so that `cargo check` finds its mistakes.
//!
//! The macro emits one call of a method of [`Replay`] for each step of the body. Values are typed
//! dynamically, so that code is well typed whatever the user wrote. It counts only if rustc
//! accepts the real body, so anything here that is not understood is an error, never ignored.
#![allow(
    missing_docs,
    reason = "only the macros use these items, so not all say more than their names"
)]
#![expect(clippy::result_large_err, reason = "a `const fn` cannot box its error")]

mod arguments;
mod calls;
mod configs;
mod constants;
mod control;
mod describe;
mod expressions;
mod lists;
mod loops;
mod methods;
mod numbers;
mod operators;
mod regions;
mod scope;
mod state;
mod suspicions;
mod types;
mod value;
mod variadic;
mod warnings;

pub(crate) use arguments::{Step, Stop, int, rule, tensor};
pub use calls::{Entered, NotAGraphFunction, Summary, after_type_check};
pub use configs::setting_kind;
pub(crate) use expressions::with_element;
pub use loops::LoopBody;
pub use methods::{StructCall, WithoutMethods};
pub(crate) use numbers::function_of;
pub(crate) use numbers::settings;
pub(crate) use operators::MethodCall;
pub use scope::Scope;
pub use state::{Replay, Site};
pub(crate) use value::FREE;
pub use value::{Cell, Value};
pub use warnings::{Chain, Digit, Link, lints};
