//! Codes that share a byte, and the numbers of [narrow types](crate::narrow).

use super::{
    node::Node,
    operand::{Operand, product},
    operator::{Operator, one},
    refusal::{Outcome, ensure, invalid, unsupported},
    tensors::{ONE, ZERO, div_ceil, narrow, pad_last, size},
};
use crate::{
    dtype,
    narrow::{Kind, Narrow, Packed, Special},
    tensor::vector,
};
use std::f64::consts::LOG2_E;
use tilewright_ir::{DType, Dim, Value};

pub(super) const OPERATORS: &[Operator] = &[
    one("Pack", 29, pack).with(&["axis", "bits", "group_size", "output_type", "radix"]),
    one("Unpack", 29, unpack)
        .with(&["axis", "bits", "group_size", "radix"])
        .fixing(&[(1, "count")]),
];

/// The narrow type that a node passes on. One that would lose sight of such a type is refused.
pub(super) fn passed_on(operator: &str, operands: &[Option<Operand>]) -> Outcome<Option<Narrow>> {
    let Some(found) = operands.iter().flatten().find_map(|operand| operand.narrow) else {
        return Ok(None);
    };
    match operator.trim_start_matches("com.microsoft.") {
        "Identity" | "Reshape" | "Flatten" | "Squeeze" | "Unsqueeze" | "Transpose" => {
            Ok(Some(found))
        }
        "QuantizeLinear"
        | "DequantizeLinear"
        | "GatherBlockQuantized"
        | "Cast"
        | "CastLike"
        | "Shape"
        | "Size"
        | "IsInf"
        | "IsNaN" => Ok(None),
        _ => Err(unsupported(dtype::refusal(found.code) + " here")),
    }
}

/// The tensor that these bytes stand for.
pub(crate) fn unpacked<'g>(bytes: Value<'g>, packed: &Packed) -> Operand<'g> {
    let shape: Vec<Dim> = packed.shape.iter().copied().map(Dim::fixed).collect();
    let numbers = narrow(numbers_of(bytes, packed.narrow).flatten(0), 0, ZERO, product(&shape));
    Operand { narrow: Some(packed.narrow), bytes: Some(bytes), ..numbers.reshape(&shape).into() }
}

/// The codes in the bytes of the last axis, for `bits` that divide 8.
pub(super) fn codes_of(bytes: Value, bits: u8) -> Value {
    if bits == 8 {
        return bytes;
    }
    // Broadcasting the shifts would leave a target rows of only two or four to work on.
    let mask = bytes.scalar_like(((1 << bits) - 1).into());
    let part = |shift: u8| (bytes >> bytes.scalar_like(shift.into())) & mask;
    let parts = Vec::from_iter((0..8).step_by(bits.into()).map(part));
    bytes.builder().stack(&parts, -1).flatten(-2)
}

/// The numbers in the bytes of the last axis.
pub(super) fn numbers_of(bytes: Value, of: Narrow) -> Value {
    let codes = codes_of(bytes, of.bits);
    match of.kind {
        Kind::Unsigned => codes,
        Kind::Signed => {
            let sign_bit = bytes.builder().constant(1_i8 << (of.bits - 1));
            (codes.cast(DType::I8) ^ sign_bit) - sign_bit
        }
        Kind::Float(_) | Kind::PowerOfTwo => {
            let table = of.numbers().into_iter().map(|number| number as f32).collect();
            bytes.builder().constant(vector(table)).gather(codes, 0)
        }
    }
}

/// The node's result: the nearest numbers of a narrow float, with ties to even.
pub(super) fn rounded_to<'g>(n: &Node<'_, 'g>, x: Value<'g>, to: Narrow) -> Outcome<Value<'g>> {
    let Kind::Float(float) = to.kind else {
        return Err(unsupported(dtype::refusal(to.code) + " here"));
    };
    let x = if x.dtype().is_float() { x.wide() } else { x.cast(DType::F64) };
    let (number, [least, most]) = (|value| x.scalar_like(value), to.range());
    let exponents = 1 << (i32::from(to.bits) - 1 - float.fraction_bits);
    let steps = n.builder.constant(vector((1..=exponents).map(|it| float.step(it)).collect()));
    // The logarithm errs only beside a power of two, to which either step rounds.
    let exponent = (x.abs().log() * number(LOG2_E)).floor() + number((float.bias - 1).into());
    let exponent = exponent.clamp(Some(number(0.0)), Some(number((exponents - 1).into())));
    let step = steps.cast(x.dtype()).gather(exponent.cast(DType::I64), 0);
    let y = (x / step).round() * step;
    let beyond = match float.special {
        special if n.flag("saturate", true)? || special == Special::None => {
            y.clamp(Some(number(least)), Some(number(most)))
        }
        Special::Ieee => y * number(f64::INFINITY),
        _ => number(f64::NAN),
    };
    let mut y = y.abs().gt(number(most)).select(beyond, y);
    if float.special == Special::NegativeZeroIsNan {
        y = y.eq(number(0.0)).select(number(0.0), y);
    }
    n.give_narrow(to);
    Ok(y.cast(to.dtype()))
}

/// How `Pack` makes one number of each group of codes.
struct Groups {
    radix: i64,
    len: i64,
    /// The bits of such a number.
    width: i64,
}

impl Groups {
    fn of(n: &Node) -> Outcome<Self> {
        let given =
            [n.optional_int("bits")?, n.optional_int("radix")?, n.optional_int("group_size")?];
        let (radix, len) = match given {
            [Some(bits @ 1..=8), None, None] => (1 << bits, 1),
            [None, Some(radix @ 2..=256), Some(len @ 1..64)] => (radix, len),
            _ => {
                return Err(invalid(
                    "give `bits` up to 8, or `group_size` and a `radix` up to 256",
                ));
            }
        };
        let count = i64::checked_pow(radix, len as u32);
        let count = count.ok_or_else(|| invalid("a group must fit in 63 bits"))?;
        Ok(Self { radix, len, width: ((count - 1).ilog2() + 1).into() })
    }
}

fn powers<'g>(beside: Value<'g>, radix: i64, len: i64) -> Value<'g> {
    beside.builder().constant(vector((0..len).map(|place| radix.pow(place as u32)).collect()))
}

/// Spells each `i64` of the last axis as `len` digits, the least significant first.
fn digits(x: Value, radix: i64, len: i64) -> Value {
    (x.expand_dims(-1) / powers(x, radix, len) % size(x, radix.into())).flatten(-2)
}

/// The reverse of [`digits`]. Zeros fill the last number.
fn numbers(x: Value, radix: i64, len: i64) -> Value {
    let count = div_ceil(x.dim(-1), len);
    let padded = pad_last(x, &[(ZERO, count * len - x.dim(-1))], size(x, ZERO));
    let leading = (1..x.rank() as i64).map(|axis| x.dim(axis - 1));
    let shape: Vec<Dim> = leading.chain([count, ONE * len]).collect();
    (padded.reshape(&shape) * powers(x, radix, len)).sum(&[-1], false)
}

fn word_bits(dtype: DType) -> Outcome<i64> {
    ensure!(matches!(dtype, DType::U8 | DType::U32), "the words cannot be {dtype}");
    Ok(8 * dtype.size() as i64)
}

fn pack<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let (x, axis, Groups { radix, len, width }) = (n.input(0)?, n.int("axis", -1)?, Groups::of(n)?);
    ensure!(x.dtype() == DType::U8, "the codes cannot be {}", x.dtype());
    let dtype = n.dtype("output_type")?.unwrap_or(DType::U8);
    let bits = digits(numbers(x.transpose(axis, -1).cast(DType::I64), radix, len), 2, width);
    Ok(numbers(bits, 2, word_bits(dtype)?).cast(dtype).transpose(axis, -1))
}

fn unpack<'g>(n: &Node<'_, 'g>) -> Outcome<Value<'g>> {
    let (x, axis, Groups { radix, len, width }) = (n.input(0)?, n.int("axis", -1)?, Groups::of(n)?);
    let (count, word_bits) = (n.dim(1)?, word_bits(x.dtype())?);
    let words = div_ceil(div_ceil(count, len) * width, word_bits);
    n.require_equal(x.dim(axis), words, "the axis must have just the words that `count` needs")?;
    let bits = digits(x.transpose(axis, -1).cast(DType::I64), 2, word_bits);
    let codes = narrow(digits(numbers(bits, 2, width), radix, len), -1, ZERO, count);
    Ok(codes.cast(DType::U8).transpose(axis, -1))
}
