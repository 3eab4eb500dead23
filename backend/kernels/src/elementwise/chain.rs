//! Building a fused chain of elementwise operations.

use super::run::{MAX_INPUTS, MAX_STEPS, run};
use super::step::{Operation, Step};
use crate::error::Error;
use crate::ops::{BinaryOp, CompareOp, Type, UnaryOp};
use crate::threads::Threads;
use crate::view::View;

/// An input or an intermediate result of a [`Chain`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(usize);

/// Elementwise operations that run together on pieces that stay in the cache.
///
/// The value added last is the result. It has the same bits as if each operation ran alone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Chain {
    steps: Vec<Step>,
    inputs: usize,
}

impl Chain {
    /// The most inputs that a chain can have.
    pub const MAX_INPUTS: usize = MAX_INPUTS;
    /// The most values that a chain can have, inputs included.
    pub const MAX_VALUES: usize = MAX_STEPS;

    /// A chain with no values yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// The next of the inputs that [`run`](Self::run) takes.
    pub fn input(&mut self, ty: Type) -> Value {
        assert!(self.inputs < MAX_INPUTS, "a chain has at most {MAX_INPUTS} inputs");
        self.inputs += 1;
        self.push(Operation::Input(self.inputs - 1), ty)
    }

    /// One element, given by its bytes, repeated everywhere.
    pub fn constant(&mut self, ty: Type, element: &[u8]) -> Value {
        let mut bytes = [0; 8];
        bytes[..ty.size()].copy_from_slice(element);
        self.push(Operation::Constant(bytes), ty)
    }

    /// As [`unary`](crate::unary).
    pub fn unary(&mut self, op: UnaryOp, x: Value) -> Value {
        self.push(Operation::Unary(op, x.0), self.ty(x))
    }

    /// As [`binary`](crate::binary).
    pub fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.push(Operation::Binary(op, a.0, b.0), self.shared_type(a, b))
    }

    /// As [`compare`](crate::compare).
    pub fn compare(&mut self, op: CompareOp, a: Value, b: Value) -> Value {
        self.push(Operation::Compare(op, self.shared_type(a, b), a.0, b.0), Type::Bool)
    }

    /// As [`select`](crate::select).
    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        assert_eq!(self.ty(condition), Type::Bool, "a condition is bool");
        self.push(
            Operation::Select(condition.0, if_true.0, if_false.0),
            self.shared_type(if_true, if_false),
        )
    }

    /// As [`cast`](crate::cast). It adds no value if `x` has that type.
    pub fn cast(&mut self, x: Value, to: Type) -> Value {
        if self.ty(x) == to {
            return x;
        }
        self.push(Operation::Cast(self.ty(x), x.0), to)
    }

    /// Computes the last value for each position of `shape`, which the inputs broadcast to.
    ///
    /// # Errors
    /// [`Error::DivisionByZero`] from `Div` and `Rem` of integers.
    pub fn run(
        &self,
        inputs: &[View],
        shape: &[usize],
        out: &mut [u8],
        threads: Threads,
    ) -> Result<(), Error> {
        assert_eq!(inputs.len(), self.inputs, "wrong number of inputs");
        run(&self.steps, &|index| Some(&inputs[index]), shape, out, threads)
    }

    /// As [`run`](Self::run), where an input that is `None` is what `out` holds beforehand.
    ///
    /// # Errors
    /// Those of `run`, which leave some of `out` written.
    pub fn run_in_place(
        &self,
        inputs: &[Option<View>],
        shape: &[usize],
        out: &mut [u8],
        threads: Threads,
    ) -> Result<(), Error> {
        assert_eq!(inputs.len(), self.inputs, "wrong number of inputs");
        run(&self.steps, &|index| inputs[index].as_ref(), shape, out, threads)
    }

    fn ty(&self, value: Value) -> Type {
        self.steps[value.0].ty
    }

    fn shared_type(&self, a: Value, b: Value) -> Type {
        assert_eq!(self.ty(a), self.ty(b), "operands share a type");
        self.ty(a)
    }

    fn push(&mut self, operation: Operation, ty: Type) -> Value {
        assert!(self.steps.len() < MAX_STEPS, "a chain has at most {MAX_STEPS} values");
        self.steps.push(Step { operation, ty });
        Value(self.steps.len() - 1)
    }
}
