//! The ONNX form of elementwise primitives. A result may be of a wider type than the operands.

use super::writer::{Setting, Wire};
use tilewright_ir::{
    DType, DTypeClass, integer_range,
    primitive::{BinaryOp, CompareOp, UnaryOp},
};

pub(super) fn unary(op: UnaryOp, operand: Wire) -> Wire {
    if op == UnaryOp::Not {
        return operand.op(if operand.dtype == DType::Bool { "Not" } else { "BitwiseNot" }, &[]);
    }
    let x = operand.widened();
    match op {
        UnaryOp::Neg if x.dtype == DType::U64 => x.number(0.0).op("Sub", &[x]),
        UnaryOp::Relu if !x.dtype.is_float() => x.op("Max", &[x.number(0.0)]),
        UnaryOp::GeluTanh => x.op_with("Gelu", &[], vec![("approximate", Setting::Text("tanh"))]),
        // Neither subtracts 1 from a number near 1.
        UnaryOp::Expm1 => {
            let tanh_of_half = x.op("Mul", &[x.number(0.5)]).op("Tanh", &[]);
            tanh_of_half.op("Mul", &[x.op("Exp", &[]).op("Add", &[x.number(1.0)])])
        }
        UnaryOp::Log1p => {
            let near_zero = x.op("Div", &[x.op("Add", &[x.number(2.0)])]).op("Atanh", &[]);
            let is_near_zero = x.op("Abs", &[]).compare("Less", x.number(0.5));
            is_near_zero.select(
                near_zero.op("Mul", &[x.number(2.0)]),
                x.op("Add", &[x.number(1.0)]).op("Log", &[]),
            )
        }
        UnaryOp::Not => unreachable!("it keeps its type, and was done above"),
        UnaryOp::Neg => x.op("Neg", &[]),
        UnaryOp::Abs => x.op("Abs", &[]),
        UnaryOp::Sign => x.op("Sign", &[]),
        UnaryOp::Relu => x.op("Relu", &[]),
        UnaryOp::Floor => x.op("Floor", &[]),
        UnaryOp::Ceil => x.op("Ceil", &[]),
        UnaryOp::Round => x.op("Round", &[]),
        UnaryOp::Sqrt => x.op("Sqrt", &[]),
        UnaryOp::Exp => x.op("Exp", &[]),
        UnaryOp::Log => x.op("Log", &[]),
        UnaryOp::Sin => x.op("Sin", &[]),
        UnaryOp::Cos => x.op("Cos", &[]),
        UnaryOp::Tan => x.op("Tan", &[]),
        UnaryOp::Asin => x.op("Asin", &[]),
        UnaryOp::Acos => x.op("Acos", &[]),
        UnaryOp::Atan => x.op("Atan", &[]),
        UnaryOp::Sinh => x.op("Sinh", &[]),
        UnaryOp::Cosh => x.op("Cosh", &[]),
        UnaryOp::Tanh => x.op("Tanh", &[]),
        UnaryOp::Asinh => x.op("Asinh", &[]),
        UnaryOp::Acosh => x.op("Acosh", &[]),
        UnaryOp::Atanh => x.op("Atanh", &[]),
        UnaryOp::Erf => x.op("Erf", &[]),
        UnaryOp::Sigmoid => x.op("Sigmoid", &[]),
        UnaryOp::Gelu => x.op("Gelu", &[]),
    }
}

/// Floats saturate, which ONNX leaves to the runtime. No float holds the largest 64-bit integers, so
/// those stay the runtime's.
pub(super) fn cast(x: Wire, to: DType) -> Wire {
    if !x.dtype.is_float() || !to.is_integer() || to.size() == size_of::<i64>() {
        return x.cast(to);
    }
    let needs_f64 = x.dtype == DType::F64 || to.size() == size_of::<i32>();
    let x = x.cast(if needs_f64 { DType::F64 } else { DType::F32 });
    let (least, most) = integer_range(to).into_inner();
    x.op("Clip", &[x.number(least as f64), x.number(most as f64)]).cast(to)
}

pub(super) fn binary<'w>(op: BinaryOp, a: Wire<'w>, b: Wire<'w>) -> Wire<'w> {
    let wide = |operator: &str| a.widened().op(operator, &[b.widened()]);
    let bits =
        |logical, bitwise| a.op(if a.dtype == DType::Bool { logical } else { bitwise }, &[b]);
    match op {
        BinaryOp::Add => wide("Add"),
        BinaryOp::Sub => wide("Sub"),
        BinaryOp::Mul => wide("Mul"),
        BinaryOp::Div => wide("Div"),
        BinaryOp::Max => wide("Max"),
        BinaryOp::Min => wide("Min"),
        BinaryOp::Pow if a.dtype == DType::U64 => a.cast(DType::I64).op("Pow", &[b]),
        BinaryOp::Pow => wide("Pow"),
        BinaryOp::Rem => {
            a.widened().op_with("Mod", &[b.widened()], vec![("fmod", Setting::Int(1))])
        }
        BinaryOp::And => bits("And", "BitwiseAnd"),
        BinaryOp::Or => bits("Or", "BitwiseOr"),
        BinaryOp::Xor => bits("Xor", "BitwiseXor"),
        BinaryOp::ShiftLeft => shift(a.cast(DType::I64), b, "LEFT"),
        BinaryOp::ShiftRight if a.dtype.class() == DTypeClass::Uint => {
            shift(a.cast(DType::I64), b, "RIGHT")
        }
        BinaryOp::ShiftRight => {
            // Ones come in from the left where the complement gets zeros.
            let x = a.cast(DType::I64);
            let sign = x.compare("Less", x.number(0.0)).cast(DType::I64).op("Neg", &[]);
            shift(x.op("BitwiseXor", &[sign]), b, "RIGHT").op("BitwiseXor", &[sign])
        }
    }
}

/// Shifts the bits of an `i64`. ONNX shifts only unsigned integers, and only within their width.
fn shift<'w>(x: Wire<'w>, distance: Wire<'w>, direction: &'static str) -> Wire<'w> {
    let (width, distance, zero) =
        (8 * distance.dtype.size(), distance.cast(DType::I64), x.number(0.0));
    let is_within = distance
        .compare("GreaterOrEqual", zero)
        .op("And", &[distance.compare("Less", x.number(width as f64))]);
    let distance = is_within.select(distance, zero).cast(DType::U64);
    let shifted = x.cast(DType::U64).op_with(
        "BitShift",
        &[distance],
        vec![("direction", Setting::Text(direction))],
    );
    is_within.select(shifted.cast(DType::I64), zero)
}

pub(super) fn compare<'w>(op: CompareOp, a: Wire<'w>, b: Wire<'w>) -> Wire<'w> {
    match op {
        CompareOp::Eq => a.compare("Equal", b),
        CompareOp::Ne => a.compare("Equal", b).op("Not", &[]),
        CompareOp::Lt => a.compare("Less", b),
        CompareOp::Le => a.compare("LessOrEqual", b),
        CompareOp::Gt => a.compare("Greater", b),
        CompareOp::Ge => a.compare("GreaterOrEqual", b),
    }
}
