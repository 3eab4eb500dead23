//! One shape rule for each operator, shared by `graph!`, the typed builder and validation.
//!
//! Rules are `const fn`s over polynomial dimensions. A rule that returns a [`Fault`] has refuted
//! the operator. One that returns a shape has proved it, unless it told its [`Judge`] to defer.

#![expect(clippy::result_large_err, reason = "a `const fn` cannot box its error")]

/// `?` for `const fn`.
#[macro_export]
#[doc(hidden)]
macro_rules! attempt {
    ($result:expr) => {
        match $result {
            Ok(value) => value,
            Err(error) => return Err(error),
        }
    };
}

/// `for` over a range, for `const fn`. The body must not `continue`.
#[macro_export]
#[doc(hidden)]
macro_rules! each {
    ($index:ident in $start:expr, $end:expr => $body:block) => {{
        let mut $index = $start;
        while $index < $end {
            $body
            $index += 1;
        }
    }};
}

mod axes;
mod editing;
mod einsum;
mod fault;
mod heads;
mod indexing;
mod judge;
mod matching;
mod number;
mod poly;
mod rearrange;
mod regrouping;
mod resampling;
mod reshape;
mod shape;
mod slice;
mod span;
mod text;
mod windows;

pub use axes::*;
pub use editing::*;
pub use einsum::{Einsum, Label, Labels};
pub use fault::{Fault, Ruling};
pub use heads::*;
pub use indexing::*;
pub use judge::{Facts, Judge, Symbols};
pub use matching::*;
pub use number::{Number, Quotient};
pub use poly::{DimOp, MAX_SYMBOLS, Poly};
pub use rearrange::{Part, Rearrangement, rearrange};
pub use regrouping::*;
pub use resampling::*;
pub use reshape::*;
pub use shape::{Contents, MAX_RANK, Shape};
pub use slice::*;
pub use text::Text;
pub use windows::*;
