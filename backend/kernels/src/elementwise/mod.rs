//! Functions of corresponding elements, alone or fused into a chain. Operands broadcast.

mod chain;
mod run;
mod scalar;
mod step;
mod vector;

pub use chain::{Chain, Value};
pub(crate) use step::apply_unary;
pub(crate) use vector::{vector_binary, vector_unary};

use crate::error::Error;
use crate::layout::Layout;
use crate::ops::{BinaryOp, CompareOp, Type, UnaryOp};
use crate::threads::Threads;
use crate::view::View;
use step::{Operation, Step};

/// Applies `op` to each element.
pub fn unary(op: UnaryOp, x: &View, out: &mut [u8], threads: Threads) {
    single(Operation::Unary(op, 0), x.ty(), &[*x], out, threads).expect("only division fails");
}

/// Applies `op` to each pair of elements.
///
/// # Errors
/// [`Error::DivisionByZero`] from `Div` and `Rem` of integers.
pub fn binary(
    op: BinaryOp,
    a: &View,
    b: &View,
    out: &mut [u8],
    threads: Threads,
) -> Result<(), Error> {
    assert_eq!(a.ty(), b.ty(), "operands share a type");
    single(Operation::Binary(op, 0, 1), a.ty(), &[*a, *b], out, threads)
}

/// Compares each pair of elements, giving `bool`.
pub fn compare(op: CompareOp, a: &View, b: &View, out: &mut [u8], threads: Threads) {
    assert_eq!(a.ty(), b.ty(), "operands share a type");
    single(Operation::Compare(op, a.ty(), 0, 1), Type::Bool, &[*a, *b], out, threads)
        .expect("only division fails");
}

/// Takes each element from `if_true` or `if_false`, as the `bool` condition says.
pub fn select(condition: &View, if_true: &View, if_false: &View, out: &mut [u8], threads: Threads) {
    assert_eq!((condition.ty(), if_true.ty()), (Type::Bool, if_false.ty()), "wrong operand types");
    let operands = [*condition, *if_true, *if_false];
    single(Operation::Select(0, 1, 2), if_true.ty(), &operands, out, threads)
        .expect("only division fails");
}

/// Converts each element as Rust's `as` does. To `bool`, it is `x != 0`.
pub fn cast(x: &View, to: Type, out: &mut [u8], threads: Threads) {
    single(Operation::Cast(x.ty(), 0), to, &[*x], out, threads).expect("only division fails");
}

fn single(
    operation: Operation,
    ty: Type,
    inputs: &[View],
    out: &mut [u8],
    threads: Threads,
) -> Result<(), Error> {
    let mut steps = [Step { operation, ty }; 4];
    for (index, input) in inputs.iter().enumerate() {
        steps[index] = Step { operation: Operation::Input(index), ty: input.ty() };
    }
    let common = Layout::common(inputs.iter().map(View::shape));
    run::run(&steps[..=inputs.len()], &|index| Some(&inputs[index]), common.shape(), out, threads)
}
