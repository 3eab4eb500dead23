//! What the ordinary Rust that `graph!` emits calls while a graph is built.
//!
//! In a body, every integer is a [`Dim`](crate::Dim), every float a [`Scalar`](crate::Scalar),
//! every `bool` a [`Condition`], and every list a `Vec`.
#![allow(
    missing_docs,
    reason = "only the macros use these items, so not all say more than their names"
)]

pub mod builtins;
mod call;
mod carried;
mod compare;
mod condition;
mod constant;
mod control;
mod declare;
mod init;
mod item;
mod onnx;
mod operands;
mod parameters;
mod signature;
mod sizes;
mod state;
mod syntax;
mod unify;

pub use call::{Call, Is};
pub(crate) use carried::Contents;
pub use carried::{Carried, Receiver};
pub use compare::{assert_compares, assert_holds, compare, is_surely, logic};
pub use condition::{Condition, IntoCondition};
pub use constant::{Constant, Known, Unfit, dimension};
pub use control::{Branches, Turns, While, decide};
pub use declare::{Fields, Slot};
pub use init::{exact_quotient, fitting_init};
pub use item::{Item, View, config_view};
pub use onnx::{OnnxCall, OnnxOutputs};
pub use operands::{Arithmetic, Operands};
pub use parameters::{HasField, Parameters};
pub use signature::*;
pub use sizes::StructSizes;
pub use state::{State, assign};
pub use syntax::*;
