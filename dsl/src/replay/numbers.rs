//! Numbers in the replay: arithmetic on them, and whether they fit the tensors that they meet.

use super::{
    arguments::{Step, Stop},
    state::Replay,
    suspicions::marks,
    value::{FREE, Value},
};
use crate::language::ElementType;
use tilewright_ir::{
    DType, attempt, each,
    primitive::CompareOp,
    rules::{DimOp, Number, Quotient},
};

impl Value {
    pub const fn float(value: f64) -> Self {
        Self::Float(Some(Number::Float(value)))
    }

    /// `self as f32`, which says that a quotient is meant to round down.
    pub const fn cast_to_float(self) -> Self {
        match self {
            Self::Integer(value, _) => Self::size(value).to_float(),
            _ => self.to_float(),
        }
    }

    /// What a number is where a float is wanted.
    pub(super) const fn to_float(self) -> Self {
        match self.number() {
            Some(Number::Integer(value)) => Self::float(value as f64),
            number => Self::Float(number),
        }
    }

    /// The number that it is, or that a tensor of a type yet to be inferred has to hold.
    pub(super) const fn number(&self) -> Option<Number> {
        match self {
            Self::Float(number) => *number,
            Self::Integer(_, Some(quotient)) => Some(Number::Rounded(*quotient)),
            Self::Integer(value, None) if let Some(value) = value.as_int() => {
                Some(Number::Integer(value))
            }
            Self::Tensor(ElementType::Holding(number), _) => Some(*number),
            _ => None,
        }
    }

    const fn quotient(&self) -> Option<Quotient> {
        if let Self::Integer(_, quotient) = self { *quotient } else { None }
    }

    /// Whether it is a number that is computed from an inexact quotient.
    pub(super) const fn is_rounded(&self) -> bool {
        matches!(self, Self::Integer(_, Some(_)) | Self::Float(Some(Number::Rounded(_))))
    }
}

impl Replay {
    /// `a op b` on dimensions.
    pub(crate) const fn on_integers(&mut self, a: &Value, op: DimOp, b: &Value) -> Value {
        let (left, right) = (a.as_poly(), b.as_poly());
        let result = left.apply(op, &right);
        let mut quotient = if a.is_rounded() { a.quotient() } else { b.quotient() };
        if matches!(op, DimOp::Div) && !result.mul(&right).equals(&left) {
            // A caller may know the numbers, or take the result.
            self.defer();
            if let (None, Some(left), Some(right)) = (quotient, left.as_int(), right.as_int()) {
                quotient = Quotient::inexact(left, right);
            }
        }
        Value::Integer(result, quotient)
    }

    /// The one element type of `operands`. It is `named` unless a tensor among them says.
    pub(crate) const fn common_type(
        &mut self,
        mut named: ElementType,
        operands: &[Value],
    ) -> Step<ElementType> {
        each!(i in 0, operands.len() => {
            if let Value::Tensor(found, _) = &operands[i]
                && !found.is_inferred()
            {
                named = *found;
            }
        });
        self.give_type(named, operands)
    }

    /// `element`, once the numbers among `operands` have taken that type.
    pub(crate) const fn give_type(
        &mut self,
        mut element: ElementType,
        operands: &[Value],
    ) -> Step<ElementType> {
        each!(i in 0, operands.len() => {
            match (operands[i].number(), element) {
                (Some(number), ElementType::Known(dtype)) => attempt!(require_fit(number, dtype)),
                (Some(number), _) if fits_every_type(number) => {}
                // No element type helps a float that is computed from a rounded quotient.
                (Some(number @ Number::Rounded(_)), _) if matches!(operands[i], Value::Float(_)) => {
                    attempt!(require_fit(number, DType::F64));
                }
                (Some(number), ElementType::Inferred | ElementType::Holding(_)) => {
                    element = ElementType::Holding(number);
                }
                (Some(_), ElementType::Generic(..)) => _ = self.defer(),
                (None, _) => self.judge.deferred |= may_not_fit(&operands[i], element),
            }
        });
        Ok(element)
    }
}

/// Arguments such as `epsilon`, which do not take the tensor's type.
pub(crate) const fn settings(arguments: &[Value]) -> Step<()> {
    if let Some(rounded) = first_rounded(arguments)
        && let Some(number) = rounded.number()
    {
        return require_fit(number, DType::F64);
    }
    Ok(())
}

const fn first_rounded(mut values: &[Value]) -> Option<&Value> {
    while let [value, rest @ ..] = values {
        if value.is_rounded() {
            return Some(value);
        }
        values = rest;
    }
    None
}

const fn require_fit(number: Number, dtype: DType) -> Step<()> {
    if number.fits(dtype) { Ok(()) } else { Err(Stop::Misfit(number, dtype)) }
}

/// Of the types that it can stand beside.
const fn fits_every_type(number: Number) -> bool {
    match number {
        Number::Integer(value) => 0 <= value && value <= i8::MAX as i64,
        _ => number.fits(DType::F16),
    }
}

/// Whether a caller that knows the value of `operand` could find that it does not fit.
const fn may_not_fit(operand: &Value, element: ElementType) -> bool {
    use DType::{BF16, F32, F64, I64};
    match operand {
        Value::Integer(..) => !matches!(element, ElementType::Known(BF16 | F32 | F64 | I64)),
        _ => matches!(operand, Value::Float(_)),
    }
}

/// `a op b` where either is a float.
pub(super) const fn on_floats(op: DimOp, sides: &[Value; 2]) -> Value {
    let (Value::Float(Some(Number::Float(a))), Value::Float(Some(Number::Float(b)))) =
        (sides[0].to_float(), sides[1].to_float())
    else {
        return function_of(sides);
    };
    match op {
        DimOp::Add => Value::float(a + b),
        DimOp::Sub => Value::float(a - b),
        DimOp::Mul => Value::float(a * b),
        DimOp::Div => Value::float(a / b),
        DimOp::Rem | DimOp::Min | DimOp::Max => Value::Float(None),
    }
}

/// A float that a constant cannot compute from `operands`, such as a root or a power.
pub(crate) const fn function_of(operands: &[Value]) -> Value {
    match first_rounded(operands) {
        Some(rounded) => rounded.to_float(),
        None => Value::Float(None),
    }
}

pub(super) const fn compare_floats(a: Option<Number>, op: CompareOp, b: Option<Number>) -> Value {
    let (Some(Number::Float(a)), Some(Number::Float(b))) = (a, b) else {
        return Value::Flag(FREE);
    };
    Value::flag(match op {
        CompareOp::Eq => a == b,
        CompareOp::Ne => a != b,
        CompareOp::Lt => a < b,
        CompareOp::Le => a <= b,
        CompareOp::Gt => a > b,
        CompareOp::Ge => a >= b,
    })
}

pub(super) const fn same_number(a: Option<Number>, b: Option<Number>) -> bool {
    match (a, b) {
        (Some(a), Some(b)) => a.is(b),
        _ => a.is_none() && b.is_none(),
    }
}

/// A hash of what a scope does not say of a call's arguments: floats, what is rounded, and marks.
pub(super) const fn fingerprint(mut arguments: &[Value]) -> u64 {
    let mut hash = 0;
    // Every replayed call comes here, and in a constant each further call is costly.
    while let [argument, rest @ ..] = arguments {
        arguments = rest;
        let bits = match argument {
            Value::Float(Some(Number::Float(value))) => value.to_bits(),
            Value::Float(Some(_)) | Value::Integer(_, Some(_)) => u64::MAX,
            Value::Integer(value, None) => value.constant_term() as u64,
            Value::Float(None) => u64::MAX - 1,
            Value::Config(config) => config.0,
            Value::Tensor(_, shape) => marks(shape),
            _ => continue,
        };
        hash =
            ((hash as u128 + bits as u128 + 1) * 0x100_0000_01b3 % (u64::MAX as u128 - 58)) as u64;
    }
    hash
}

/// Whether a function's own check, which takes every integer for exact and no tensor for marked,
/// misses something.
pub(super) const fn says_more_than_types(mut arguments: &[Value]) -> bool {
    while let [argument, rest @ ..] = arguments {
        arguments = rest;
        match argument {
            Value::Tensor(_, shape) if marks(shape) != 0 => return true,
            Value::Integer(_, Some(_)) | Value::Float(Some(Number::Rounded(_))) => return true,
            _ => {}
        }
    }
    false
}
