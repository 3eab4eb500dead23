//! The element types that an operand may have.

use crate::{
    DType, DiagnosticKind, Failure,
    attributes::{BinaryOp, Claim, ReduceOp, UnaryOp},
};

/// Operands share one type, but for those of the last three kinds.
#[derive(Clone, Copy)]
pub(crate) enum Takes {
    Any,
    Numbers,
    Floats,
    FloatsOrI32,
    Integers,
    Bits,
    Condition,
    Indices,
    /// Any type of its own.
    Apart,
}

impl Takes {
    pub fn of_unary(op: UnaryOp) -> Self {
        use UnaryOp::*;
        match op {
            Neg | Abs | Sign | Relu => Self::Numbers,
            Not => Self::Bits,
            Floor | Ceil | Round | Sqrt | Exp | Expm1 | Log | Log1p | Sin | Cos | Tan | Asin
            | Acos | Atan | Sinh | Cosh | Tanh | Asinh | Acosh | Atanh | Erf | Sigmoid | Gelu
            | GeluTanh => Self::Floats,
        }
    }

    pub fn of_binary(op: BinaryOp) -> Self {
        use BinaryOp::*;
        match op {
            Add | Sub | Mul | Div | Rem | Pow | Max | Min => Self::Numbers,
            And | Or | Xor => Self::Bits,
            ShiftLeft | ShiftRight => Self::Integers,
        }
    }

    pub fn of_reduce(op: ReduceOp) -> Self {
        match op {
            ReduceOp::Sum | ReduceOp::Prod => Self::Numbers,
            ReduceOp::Max | ReduceOp::Min => Self::Any,
        }
    }

    pub fn of_claim(claim: Claim) -> Self {
        match claim {
            Claim::Labels | Claim::Indices | Claim::Room => Self::Indices,
            Claim::Finite(_) => Self::Condition,
        }
    }

    fn check(self, dtype: DType) -> Result<(), Failure> {
        let (fits, expected) = match self {
            Self::Any | Self::Apart => return Ok(()),
            Self::Numbers => (dtype != DType::Bool, "floats or integers"),
            Self::Floats => (dtype.is_float(), "floats"),
            Self::FloatsOrI32 => (dtype.is_float() || dtype == DType::I32, "floats or i32"),
            Self::Integers => (dtype.is_integer(), "integers"),
            Self::Bits => (!dtype.is_float(), "integers or bool"),
            Self::Condition => (dtype == DType::Bool, "a condition of bool"),
            Self::Indices => (dtype == DType::I64, "integer indices"),
        };
        let mismatch =
            || Failure::new(DiagnosticKind::Type, format!("takes {expected}, not {dtype}"));
        fits.then_some(()).ok_or_else(mismatch)
    }
}

/// Checks the operands' types, and gives the result's. The last of `takes` counts for any more.
pub(crate) fn dtype_from(
    takes: &[Takes],
    gives: Option<DType>,
    operands: &[DType],
) -> Result<DType, Failure> {
    let all = || takes.iter().chain(takes.last().into_iter().cycle()).zip(operands);
    let is_own = |takes: &Takes| matches!(takes, Takes::Condition | Takes::Indices | Takes::Apart);
    all().filter(|it| is_own(it.0)).try_for_each(|(takes, &dtype)| takes.check(dtype))?;
    let mut shared = all().filter(|it| !is_own(it.0));
    let Some((takes, &first)) = shared.next() else {
        return Ok(gives.unwrap_or_else(|| operands[0]));
    };
    if let Some((_, other)) = shared.find(|(_, dtype)| **dtype != first) {
        let cause = format!("element types differ ({first} and {other}); convert with `cast`");
        return Err(Failure::new(DiagnosticKind::Type, cause));
    }
    takes.check(first).map(|()| gives.unwrap_or(first))
}
