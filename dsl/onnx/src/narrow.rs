//! The element types that only quantisation uses: integers of under a byte, and floats of up to one.
//!
//! A graph has none of them. It keeps a weight as the file's bytes, and works on the numbers that
//! those stand for, in `i8`, `u8` or `f32`.

use crate::proto::DataType;
use tilewright_ir::DType;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Narrow {
    pub(crate) code: DataType,
    pub(crate) bits: u8,
    pub(crate) kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Unsigned,
    Signed,
    Float(Float),
    /// An exponent alone.
    PowerOfTwo,
}

/// A sign, an exponent and a fraction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Float {
    pub(crate) fraction_bits: i32,
    pub(crate) bias: i32,
    pub(crate) special: Special,
}

/// Which codes are no finite numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Special {
    None,
    LargestIsNan,
    NegativeZeroIsNan,
    /// Those of the largest exponent, as in IEEE 754.
    Ieee,
}

/// What the bytes of a tensor stand for. The first element of a byte has its lowest bits.
#[derive(Clone, Debug)]
pub(crate) struct Packed {
    pub(crate) narrow: Narrow,
    pub(crate) shape: Vec<i64>,
}

impl Narrow {
    pub(crate) fn of(code: DataType) -> Option<Self> {
        let float =
            |fraction_bits, bias, special| Kind::Float(Float { fraction_bits, bias, special });
        let (bits, kind) = match code {
            DataType::UINT2 => (2, Kind::Unsigned),
            DataType::INT2 => (2, Kind::Signed),
            DataType::UINT4 => (4, Kind::Unsigned),
            DataType::INT4 => (4, Kind::Signed),
            DataType::FLOAT4E2M1 => (4, float(1, 1, Special::None)),
            DataType::FLOAT8E4M3FN => (8, float(3, 7, Special::LargestIsNan)),
            DataType::FLOAT8E4M3FNUZ => (8, float(3, 8, Special::NegativeZeroIsNan)),
            DataType::FLOAT8E5M2 => (8, float(2, 15, Special::Ieee)),
            DataType::FLOAT8E5M2FNUZ => (8, float(2, 16, Special::NegativeZeroIsNan)),
            DataType::FLOAT8E8M0 => (8, Kind::PowerOfTwo),
            _ => return None,
        };
        Some(Self { code, bits, kind })
    }

    /// The type that a graph has its numbers in.
    pub(crate) fn dtype(self) -> DType {
        match self.kind {
            Kind::Unsigned => DType::U8,
            Kind::Signed => DType::I8,
            Kind::Float(_) | Kind::PowerOfTwo => DType::F32,
        }
    }

    /// The number of each code.
    pub(crate) fn numbers(self) -> Vec<f64> {
        let half = 1 << (self.bits - 1);
        let number = |code: i32| match self.kind {
            Kind::Unsigned => code.into(),
            Kind::Signed => ((code ^ half) - half).into(),
            Kind::Float(float) => float.number(code, half),
            Kind::PowerOfTwo if code == 255 => f64::NAN,
            Kind::PowerOfTwo => power_of_two(code - 127),
        };
        (0..2 * half).map(number).collect()
    }

    /// The least and the greatest finite number.
    pub(crate) fn range(self) -> [f64; 2] {
        let finite = self.numbers().into_iter().filter(|number| number.is_finite());
        finite.fold([0.0; 2], |[least, most], number| [least.min(number), most.max(number)])
    }
}

impl Float {
    fn number(self, code: i32, sign_bit: i32) -> f64 {
        let (size, unit) = (code % sign_bit, 1 << self.fraction_bits);
        let size = match self.special {
            Special::LargestIsNan if size == sign_bit - 1 => f64::NAN,
            Special::NegativeZeroIsNan if code == sign_bit => f64::NAN,
            Special::Ieee if size == sign_bit - unit => f64::INFINITY,
            Special::Ieee if size > sign_bit - unit => f64::NAN,
            _ if size < unit => f64::from(size) * self.step(1),
            _ => f64::from(unit + size % unit) * self.step(size / unit),
        };
        if code < sign_bit { size } else { -size }
    }

    /// The distance between the numbers whose exponent has this code, from 1 on.
    pub(crate) fn step(self, exponent: i32) -> f64 {
        power_of_two(exponent - self.bias - self.fraction_bits)
    }
}

/// `powi` need not be exact.
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}
