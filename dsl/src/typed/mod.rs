//! Shapes as types: the builder whose mistakes rustc finds without a macro.
//!
//! A shape is a tuple of up to six [`Size`]s, and a [`Tensor`](crate::Tensor) of such a shape has
//! the operators of any other, with axes written as [`At`]. Element types, ranks, axes and equal
//! dimensions are checked by `cargo check`. Where an operator does arithmetic on sizes, the caller
//! states the result, and `cargo build` checks it. `docs/typed-builder.md` is the manual.
//!
//! ```
//! use tilewright::{prelude::*, typed::*};
//!
//! symbols!(Batch);
//!
//! let g = Builder::new();
//! let x: Tensor<f32, (Batch, Const<784>)> = g.typed_input("x");
//! let w: Tensor<f32, (Const<784>, Const<10>)> = g.typed_parameter("w");
//! let y: Tensor<f32, (Batch, Const<10>)> = x.matmul(w).softmax(At::<-1>);
//! assert_eq!(format!("{y:?}"), "f32[Batch, 10]");
//! ```

pub(crate) mod arguments;
pub(crate) mod axes;
pub(crate) mod broadcast;
pub(crate) mod check;
pub(crate) mod convert;
mod join;
mod leaves;
pub(crate) mod operands;
pub(crate) mod products;
pub(crate) mod shape;
pub(crate) mod size;
pub(crate) mod tuples;
pub(crate) mod windows;

pub use crate::symbols;
pub use arguments::{All, End, FromEnd, Pick, Span};
pub use axes::At;
pub use convert::Shaped;
pub use join::{add_n, concat, einsum, stack};
pub use shape::Shape;
// rustc prints a type with its whole path unless it has a name that nothing else has, and `core` has
// a `Const` too.
pub use size::Const as Len;
pub use size::{Const, Minus, One, Over, Plus, Size, Symbol, Times};

/// What operators ask of shapes. Only code that is generic over a whole shape needs to name these.
///
/// They are sealed:
///
/// ```compile_fail,E0046
/// struct Mine;
///
/// impl tilewright::typed::bounds::Broadcast<Mine> for Mine {
///     type Output = Mine;
/// }
/// ```
pub mod bounds {
    pub use super::{
        axes::{AxesOf, HasAxis, NewAxis, OrderOf, Squeeze, Transpose},
        broadcast::{Absorb, Broadcast},
        operands::{Gather, NormedBy},
        products::{Attend, AttendInGroups, MatMul},
    };
}
