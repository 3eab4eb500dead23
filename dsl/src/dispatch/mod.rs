//! Replays each call of a method or a free function by the rule of its name.
#![expect(clippy::result_large_err, reason = "a `const fn` cannot box its error")]

mod builtins;
mod methods;
pub mod steps;
