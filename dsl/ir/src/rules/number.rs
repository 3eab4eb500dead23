//! Which numbers can take an element type without turning into quite another number.

use super::{poly::DimOp, text::Text};
use crate::{DType, integer_range};

/// An integer division that leaves a remainder.
#[derive(Clone, Copy, Debug)]
pub struct Quotient {
    dividend: i64,
    divisor: i64,
}

impl Quotient {
    /// `dividend / divisor`, if that is rounded down.
    pub const fn inexact(dividend: i64, divisor: i64) -> Option<Self> {
        match dividend.checked_rem(divisor) {
            None | Some(0) => None,
            Some(_) => Some(Self { dividend, divisor }),
        }
    }

    const fn write_misfit(self, text: &mut Text) {
        let (dividend, divisor) = (self.dividend as i128, self.divisor as i128);
        let Some(floor) = DimOp::Div.on_numbers(self.dividend, self.divisor) else {
            panic!("a division with a remainder has a result");
        };
        text.push("the integer quotient ").push_int(dividend).push(" / ").push_int(divisor);
        text.push(" rounds down to ").push_int(floor as i128).push("; write `");
        text.push_int(dividend).push(".0 / ").push_int(divisor).push(".0` or `a as f32 / b` ");
        text.push("for the fraction, or `(a / b) as f32` to round down");
    }
}

/// A number that a model gives to an operator.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    /// An integer or a dimension.
    Integer(i64),
    /// A float.
    Float(f64),
    /// Any number that is computed from this quotient.
    Rounded(Quotient),
}

impl Number {
    /// Whether it can take this type. A float type may round it, but not to zero or infinity.
    pub const fn fits(self, dtype: DType) -> bool {
        match self {
            Self::Rounded(_) => !dtype.is_float(),
            Self::Integer(value) if dtype.is_float() => Self::Float(value as f64).fits(dtype),
            Self::Integer(value) => is_in_range(value as i128, dtype),
            Self::Float(value) if !dtype.is_float() => {
                value as i128 as f64 == value && is_in_range(value as i128, dtype)
            }
            Self::Float(value) => {
                let Some(range) = FloatRange::of(dtype) else { return true };
                let size = (value as f32).abs();
                value == 0.0 || !value.is_finite() || range.zero < size && size < range.infinite
            }
        }
    }

    /// Whether nothing tells the two apart.
    pub const fn is(self, other: Self) -> bool {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a.to_bits() == b.to_bits(),
            (Self::Rounded(_), Self::Rounded(_)) => true,
            _ => false,
        }
    }

    /// Writes why it does not [fit](Self::fits), and what to write instead.
    pub const fn write_misfit(self, text: &mut Text, dtype: DType) {
        let is_small = match self {
            Self::Rounded(quotient) => return quotient.write_misfit(text),
            Self::Integer(value) => {
                text.push_int(value as i128);
                false
            }
            Self::Float(value) => {
                text.push_float(value);
                value.abs() < 1.0
            }
        };
        if let Some(range) = FloatRange::of(dtype) {
            text.push(if is_small { " is zero in " } else { " is infinite in " })
                .push(dtype.name());
            text.push("; write a number whose magnitude is at ");
            text.push(if is_small { "least " } else { "most " });
            text.push_float(if is_small { range.least } else { range.most });
        } else {
            let range = integer_range(dtype);
            text.push(" does not fit ").push(dtype.name()).push("; write an integer in ");
            text.push_int(*range.start()).push("..=").push_int(*range.end());
        }
        text.push(", or use a wider element type");
    }
}

const fn is_in_range(value: i128, dtype: DType) -> bool {
    let range = integer_range(dtype);
    *range.start() <= value && value <= *range.end()
}

/// The magnitudes that a float type narrower than `f64` holds.
struct FloatRange {
    /// The largest that rounds to zero, and the smallest that rounds to infinity.
    zero: f32,
    infinite: f32,
    /// Short numbers just inside those, for messages.
    least: f64,
    most: f64,
}

impl FloatRange {
    const fn of(dtype: DType) -> Option<Self> {
        let (zero, infinite, least, most) = match dtype {
            DType::F16 => (1.0 / (1 << 25) as f32, 65520.0, 6e-8, 65504.0),
            DType::BF16 => (f32::from_bits(0x8000), f32::from_bits(0x7f7f_8000), 1e-40, 3.38e38),
            DType::F32 => (0.0, f32::INFINITY, 1e-45, 3.4e38),
            _ => return None,
        };
        Some(Self { zero, infinite, least, most })
    }
}
