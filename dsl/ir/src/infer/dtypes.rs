//! The element types that each primitive takes and gives.

use crate::{
    DType, DiagnosticKind, Failure,
    op::Op,
    primitive::{BinaryOp, Claim, Primitive, ReduceOp, UnaryOp},
    sized_primitives,
};

#[derive(Clone, Copy)]
enum Takes {
    Any,
    Numbers,
    Floats,
    FloatsOrI32,
    Integers,
    Bits,
    Bool,
    Indices,
}

impl Takes {
    fn check(self, dtype: DType) -> Result<(), Failure> {
        let (fits, expected) = match self {
            Self::Any => return Ok(()),
            Self::Numbers => (dtype != DType::Bool, "floats or integers"),
            Self::Floats => (dtype.is_float(), "floats"),
            Self::FloatsOrI32 => (dtype.is_float() || dtype == DType::I32, "floats or i32"),
            Self::Integers => (dtype.is_integer(), "integers"),
            Self::Bits => (!dtype.is_float(), "integers or bool"),
            Self::Bool => (dtype == DType::Bool, "a condition of bool"),
            Self::Indices => (dtype == DType::I64, "integer indices"),
        };
        let mismatch =
            || Failure::new(DiagnosticKind::Type, format!("takes {expected}, not {dtype}"));
        fits.then_some(()).ok_or_else(mismatch)
    }

    /// The one element type of `operands`.
    fn common(self, operands: &[DType]) -> Result<DType, Failure> {
        let first = operands[0];
        if let Some(other) = operands.iter().find(|&&dtype| dtype != first) {
            let cause = format!("element types differ ({first} and {other}); convert with `cast`");
            return Err(Failure::new(DiagnosticKind::Type, cause));
        }
        self.check(first).map(|()| first)
    }
}

/// The element type that `op` gives. Inputs and parameters declare theirs instead.
pub(crate) fn dtype_of(op: &Op, operands: &[DType]) -> Result<DType, Failure> {
    match op {
        Op::Plain(primitive) => of_primitive(primitive, operands),
        Op::Size(_) | Op::Iota(_) | Op::Turn(_) => Ok(DType::I64),
        Op::Conv(..) => Takes::FloatsOrI32.common(operands),
        Op::Pool(op, _) => reduced_by(*op).common(operands),
        Op::Check(_) => Ok(operands[0]),
        Op::ReadSlice(axis, _) => of_primitive(&Primitive::ReadSlice(*axis), operands),
        Op::Reshape(_) | Op::Broadcast(_) | Op::Slice(_) | Op::Pad(_) | Op::Stacked(..) => {
            Takes::Any.common(operands)
        }
        Op::Input(_) | Op::Parameter(_) | Op::Failed(_) => unreachable!("it comes with its type"),
    }
}

fn of_primitive(primitive: &Primitive, operands: &[DType]) -> Result<DType, Failure> {
    use {BinaryOp::*, UnaryOp::*};
    let takes = match primitive {
        Primitive::Constant(value) => return Ok(value.dtype()),
        Primitive::Cast(to) => return Ok(*to),
        Primitive::Compare(_) => return Takes::Any.common(operands).and(Ok(DType::Bool)),
        Primitive::ArgReduce(..) | Primitive::ArgSort(..) => return Ok(DType::I64),
        Primitive::Select => {
            return Takes::Bool.check(operands[0]).and(Takes::Any.common(&operands[1..]));
        }
        Primitive::Gather(_) | Primitive::GatherElements(_) | Primitive::ReadSlice(_) => {
            return Takes::Indices.check(operands[1]).and(Ok(operands[0]));
        }
        Primitive::ScatterElements(op, _) => {
            Takes::Indices.check(operands[1])?;
            return op.map_or(Takes::Any, reduced_by).common(&[operands[0], operands[2]]);
        }
        Primitive::WriteSlice(_) => {
            Takes::Indices.check(operands[1])?;
            return Takes::Any.common(&[operands[0], operands[2]]);
        }
        Primitive::Assert(Claim::Labels) => Takes::Indices,
        Primitive::Assert(Claim::Finite(_)) => Takes::Bool,
        Primitive::Unary(Neg | Abs | Sign | Relu) => Takes::Numbers,
        Primitive::Unary(Not) | Primitive::Binary(And | Or | Xor) => Takes::Bits,
        Primitive::Binary(ShiftLeft | ShiftRight) => Takes::Integers,
        Primitive::Binary(_) | Primitive::CumSum(_) | Primitive::MatMul => Takes::Numbers,
        Primitive::Unary(_) | Primitive::Softmax(_) | Primitive::LayerNorm { .. } => Takes::Floats,
        Primitive::Reduce(op, _) => reduced_by(*op),
        Primitive::Permute(_)
        | Primitive::Concat(_)
        | Primitive::StopGradient
        | Primitive::Carried
        | Primitive::Last => Takes::Any,
        sized_primitives!() => unreachable!("{primitive:?} has an `Op` of its own"),
    };
    takes.common(operands)
}

fn reduced_by(op: ReduceOp) -> Takes {
    match op {
        ReduceOp::Sum | ReduceOp::Prod => Takes::Numbers,
        ReduceOp::Max | ReduceOp::Min => Takes::Any,
    }
}
