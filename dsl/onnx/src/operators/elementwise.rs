//! Arithmetic, logic, comparisons and conversions.

use super::{
    follow,
    node::{Node, required},
    operator::{Operator, one},
    packing::rounded_to,
    refusal::{Outcome, ensure, unsupported},
};
use crate::narrow::Narrow;
use tilewright_ir::{DType, Value, primitive::CompareOp, rules::DimOp};

const PAIR_OPTIONS: &[&str] = &["axis", "broadcast"];
const CAST_OPTIONS: &[&str] = &["saturate", "round_mode"];

pub(super) const OPERATORS: &[Operator] = &[
    one("Abs", 6, |n| Ok(n.input(0)?.abs())),
    one("Acos", 7, |n| Ok(n.input(0)?.acos())),
    one("Acosh", 9, |n| Ok(n.input(0)?.acosh())),
    one("Asin", 7, |n| Ok(n.input(0)?.asin())),
    one("Asinh", 9, |n| Ok(n.input(0)?.asinh())),
    one("Atan", 7, |n| Ok(n.input(0)?.atan())),
    one("Atanh", 9, |n| Ok(n.input(0)?.atanh())),
    one("Ceil", 6, |n| Ok(n.input(0)?.ceil())),
    one("Cos", 7, |n| Ok(n.input(0)?.cos())),
    one("Cosh", 9, |n| Ok(n.input(0)?.cosh())),
    one("Erf", 9, |n| Ok(n.input(0)?.erf())),
    one("Exp", 6, |n| Ok(n.input(0)?.exp())),
    one("Expm1", 29, |n| Ok(n.input(0)?.expm1())),
    one("Floor", 6, |n| Ok(n.input(0)?.floor())),
    one("Log", 6, |n| Ok(n.input(0)?.log())),
    one("Log1p", 29, |n| Ok(n.input(0)?.log1p())),
    one("Neg", 6, |n| Ok(-n.input(0)?)),
    one("Reciprocal", 6, |n| Ok(n.input(0)?.recip())),
    one("Round", 11, |n| Ok(n.input(0)?.round())),
    one("Sign", 9, |n| Ok(n.input(0)?.sign())),
    one("Sin", 7, |n| Ok(n.input(0)?.sin())),
    one("Sinh", 9, |n| Ok(n.input(0)?.sinh())),
    one("Sqrt", 6, |n| Ok(n.input(0)?.sqrt())),
    one("Tan", 7, |n| Ok(n.input(0)?.tan())),
    one("Tanh", 6, |n| Ok(n.input(0)?.tanh())),
    one("IsNaN", 9, |n| Ok(n.input(0)?.is_nan())),
    one("IsInf", 10, is_inf).with(&["detect_negative", "detect_positive"]),
    one("Add", 6, |n| pair(n).map(|[a, b]| a + b))
        .with(PAIR_OPTIONS)
        .following(|n| follow::arithmetic(n, DimOp::Add)),
    one("Sub", 6, |n| pair(n).map(|[a, b]| a - b))
        .with(PAIR_OPTIONS)
        .following(|n| follow::arithmetic(n, DimOp::Sub)),
    one("Mul", 6, |n| pair(n).map(|[a, b]| a * b))
        .with(PAIR_OPTIONS)
        .following(|n| follow::arithmetic(n, DimOp::Mul)),
    one("Div", 6, |n| pair(n).map(|[a, b]| a / b))
        .with(PAIR_OPTIONS)
        .following(|n| follow::arithmetic(n, DimOp::Div)),
    one("Mod", 10, modulo).with(&["fmod"]).following(|n| follow::arithmetic(n, DimOp::Rem)),
    one("Pow", 1, pow).with(PAIR_OPTIONS),
    one("Max", 6, |n| fold(n, Value::maximum)).following(|n| follow::arithmetic(n, DimOp::Max)),
    one("Min", 6, |n| fold(n, Value::minimum)).following(|n| follow::arithmetic(n, DimOp::Min)),
    one("Sum", 6, |n| Ok(n.builder.add_n(&n.variadic()?))),
    one("Mean", 6, mean),
    one("Clip", 6, clip).with(&["min", "max"]),
    one("Not", 1, |n| Ok(!n.input(0)?)),
    one("And", 1, |n| pair(n).map(|[a, b]| a & b)).with(PAIR_OPTIONS),
    one("Or", 1, |n| pair(n).map(|[a, b]| a | b)).with(PAIR_OPTIONS),
    one("Xor", 1, |n| pair(n).map(|[a, b]| a ^ b)).with(PAIR_OPTIONS),
    one("BitwiseNot", 18, |n| Ok(!n.input(0)?)),
    one("BitwiseAnd", 18, |n| Ok(n.input(0)? & n.input(1)?)),
    one("BitwiseOr", 18, |n| Ok(n.input(0)? | n.input(1)?)),
    one("BitwiseXor", 18, |n| Ok(n.input(0)? ^ n.input(1)?)),
    one("BitShift", 11, bit_shift).with(&["direction"]),
    one("Equal", 1, |n| pair(n).map(|[a, b]| a.eq(b)))
        .with(PAIR_OPTIONS)
        .following(|n| follow::comparison(n, CompareOp::Eq)),
    one("Greater", 1, |n| pair(n).map(|[a, b]| a.gt(b)))
        .with(PAIR_OPTIONS)
        .following(|n| follow::comparison(n, CompareOp::Gt)),
    one("GreaterOrEqual", 12, |n| Ok(n.input(0)?.ge(n.input(1)?)))
        .following(|n| follow::comparison(n, CompareOp::Ge)),
    one("Less", 1, |n| pair(n).map(|[a, b]| a.lt(b)))
        .with(PAIR_OPTIONS)
        .following(|n| follow::comparison(n, CompareOp::Lt)),
    one("LessOrEqual", 12, |n| Ok(n.input(0)?.le(n.input(1)?)))
        .following(|n| follow::comparison(n, CompareOp::Le)),
    one("Where", 9, |n| Ok(n.input(0)?.select(n.input(1)?, n.input(2)?))).following(follow::select),
    one("Cast", 6, |n| cast(n, n.narrow_type("to")?, || required(n.dtype("to")?, "to")))
        .with(&["to", "saturate", "round_mode"])
        .following(follow::cast),
    one("CastLike", 15, |n| cast(n, n.operand(1)?.narrow, || Ok(n.input(1)?.dtype())))
        .with(CAST_OPTIONS)
        .described_by(1),
    one("BitCast", 26, bit_cast).with(&["to"]),
];

/// Two operands. Before opset 7, the second could line up with the first from an `axis` on.
fn pair<'g>(n: &Node<'_, 'g>) -> Outcome<[Value<'g>; 2]> {
    let [a, b] = n.inputs()?;
    if n.opset() >= 7 {
        return Ok([a, b]);
    }
    let (Some(axis), true) = (n.optional_int("axis")?, n.flag("broadcast", false)?) else {
        return Ok([a, b]);
    };
    let end = a.axis(axis)? + b.rank();
    ensure!(end <= a.rank(), "the second input has too many axes to start at axis {axis}");
    Ok([a, (end..a.rank()).fold(b, |b, _| b.expand_dims(-1))])
}

fn fold<'g>(
    n: &Node<'_, 'g>,
    combine: fn(Value<'g>, Value<'g>) -> Value<'g>,
) -> Outcome<Value<'g>> {
    let terms = n.variadic()?;
    Ok(terms[1..].iter().copied().fold(terms[0], combine))
}

fn mean<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let terms: Vec<Value> = n.variadic()?.into_iter().map(Value::wide).collect();
    let sum = n.builder.add_n(&terms);
    Ok((sum / sum.scalar_like(terms.len() as f64)).cast(n.input(0)?.dtype()))
}

fn is_inf<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let x = n.input(0)?;
    // Nothing equals NaN.
    let sought = |detect, infinity| x.scalar_like(if detect { infinity } else { f64::NAN });
    let negative = sought(n.flag("detect_negative", true)?, f64::NEG_INFINITY);
    Ok(x.eq(negative) | x.eq(sought(n.flag("detect_positive", true)?, f64::INFINITY)))
}

fn modulo<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let [a, b] = n.inputs()?;
    let (rest, zero) = (a % b, a.scalar_like(0.0));
    if n.flag("fmod", false)? {
        return Ok(rest);
    }
    let has_other_sign = rest.ne(zero) & (rest.lt(zero) ^ b.lt(zero));
    let floored = has_other_sign.select(rest + b, rest);
    if !a.dtype().is_float() {
        return Ok(floored);
    }
    // A zero has the divisor's sign too.
    Ok(rest.eq(zero).select(b.sign() * zero, floored))
}

/// The exponent may be of any type, and the result has that of the base.
fn pow<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let [base, exponent] = pair(n)?;
    let common = match (base.dtype(), exponent.dtype()) {
        (a, b) if a == b => a,
        (a, _) if a.is_float() && is_exact_in_f32(exponent) => base.wide().dtype(),
        (a, _) if a.is_float() => DType::F64,
        (_, b) if b.is_float() => DType::F64,
        _ => DType::I64,
    };
    Ok(base.cast(common).pow(exponent.cast(common)).cast(base.dtype()))
}

/// Rounding an exponent can make an odd one even, and so change the sign of a power.
fn is_exact_in_f32(value: Value) -> bool {
    let constant = || value.as_constant().and(value.cast(DType::F64).as_constant())?.to_vec().ok();
    let is_exact = |numbers: Vec<f64>| numbers.iter().all(|&it| f64::from(it as f32) == it);
    value.dtype().size() < size_of::<f32>()
        || value.dtype() == DType::F32
        || constant().is_some_and(is_exact)
}

/// A bound that is left out is the furthest finite number, so infinities are clipped too.
fn clip<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let x = n.input(0)?;
    let bound = |name, index, sign: f32| -> Outcome<_> {
        if n.opset() < 11 {
            return Ok(Some(x.scalar_like(n.float(name, sign * f32::MAX)?)));
        }
        let furthest = || Some(x.scalar_like(f64::from(sign) * largest_float(x.dtype())?));
        Ok(n.optional(index).map(|bound| bound.reshape(&[])).or_else(furthest))
    };
    Ok(x.clamp(bound("min", 1, -1.0)?, bound("max", 2, 1.0)?))
}

fn largest_float(dtype: DType) -> Option<f64> {
    match dtype {
        DType::F16 => Some(65504.0),
        DType::BF16 => Some(f32::from_bits(0x7f7f_0000).into()),
        DType::F32 => Some(f32::MAX.into()),
        DType::F64 => Some(f64::MAX),
        _ => None,
    }
}

fn bit_shift<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let [x, bits] = n.inputs()?;
    required(n.text("direction")?, "direction")?;
    Ok(if n.choice("direction", &[("LEFT", true), ("RIGHT", false)])? {
        x << bits
    } else {
        x >> bits
    })
}

fn cast<'g>(
    n: &Node<'_, 'g>,
    narrow: Option<Narrow>,
    to: impl FnOnce() -> Outcome<DType>,
) -> Outcome<Value<'g>> {
    // They concern narrow floats only.
    n.ignore(CAST_OPTIONS);
    let x = n.input(0)?;
    narrow.map_or_else(|| Ok(x.cast(to()?)), |narrow| rounded_to(n, x, narrow))
}

fn bit_cast<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let (x, to) = (n.input(0)?, required(n.dtype("to")?, "to")?);
    ensure!(x.dtype().size() == to.size(), "{} and {to} differ in size", x.dtype());
    if x.dtype() != to && (x.dtype().is_float() || !to.is_integer()) {
        return Err(unsupported(format!("the bits of {} cannot be read as {to}", x.dtype())));
    }
    Ok(x.cast(to))
}
