//! The commonest steps, in the form that costs rustc least to compile: with the operands first, so
//! that steps nest without a `let`, and by value, since making a slice of them takes trait solving.
//! An expansion imports them all, since each token of a path costs too.
#![allow(missing_docs, reason = "only the macros use these items")]

use crate::{
    language::ElementType,
    replay::{Cell, Replay, Site, Value},
};
use tilewright_ir::rules::{DimOp, Poly};

pub use crate::replay::Site as __Site;

pub const fn __method<const N: usize>(
    operands: [Value; N],
    site: Site,
    name: &str,
    replay: &mut Replay,
) -> Value {
    replay.method(site, name, ElementType::Inferred, &operands)
}

pub const fn __binary(
    sides: [Value; 2],
    site: Site,
    name: &str,
    on_dims: Option<DimOp>,
    replay: &mut Replay,
) -> Value {
    replay.binary(site, name, on_dims, &sides)
}

pub const fn __list<const N: usize>(items: [Value; N], replay: &mut Replay) -> Value {
    replay.list(&items)
}

pub const fn __release(mark: Cell, value: Value, replay: &mut Replay) -> Value {
    replay.release(mark, value)
}

pub const fn __integer(value: i64) -> Value {
    Value::Integer(Poly::int(value), None)
}
