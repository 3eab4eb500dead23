//! The two wide number types that stand for all element types.

use crate::{
    BadValue, DType, DTypeClass, HostTensor,
    primitive::{BinaryOp, ReduceOp, UnaryOp},
};
use half::{bf16, f16};
use ndarray::ArrayD;
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

/// `f64` for floats, and `i128` for integers and `bool`.
pub(super) trait Number: Copy + PartialOrd + Default {
    fn from_bits(bits: u64, dtype: DType) -> Self;
    fn to_bits(self, dtype: DType) -> u64;
    fn unary(self, op: UnaryOp, dtype: DType) -> Self;
    fn binary(self, op: BinaryOp, other: Self, dtype: DType) -> Result<Self, BadValue>;
    fn combine(self, op: ReduceOp, other: Self) -> Self;
    fn identity(op: ReduceOp, dtype: DType) -> Self;

    fn is_nan(self) -> bool {
        self.partial_cmp(&self).is_none()
    }
}

/// Each element's bits, for primitives that only move elements.
pub(super) fn bits(tensor: &HostTensor) -> ArrayD<u64> {
    let elements = tensor.as_bytes().chunks_exact(tensor.dtype().size());
    let words =
        elements.map(|bytes| bytes.iter().rev().fold(0, |word, &b| word << 8 | u64::from(b)));
    ArrayD::from_shape_vec(tensor.shape(), words.collect()).expect("a tensor fills its shape")
}

pub(super) fn from_bits(array: &ArrayD<u64>, dtype: DType) -> HostTensor {
    let mut bytes = Vec::with_capacity(array.len() * dtype.size());
    array.iter().for_each(|word| bytes.extend_from_slice(&word.to_le_bytes()[..dtype.size()]));
    HostTensor::from_bytes(dtype, array.shape(), bytes).expect("an array fills its shape")
}

pub(super) fn load<N: Number>(tensor: &HostTensor) -> ArrayD<N> {
    bits(tensor).mapv(|word| N::from_bits(word, tensor.dtype()))
}

pub(super) fn store<N: Number>(array: &ArrayD<N>, dtype: DType) -> HostTensor {
    from_bits(&array.mapv(|value| value.to_bits(dtype)), dtype)
}

pub(super) fn cast(tensor: &HostTensor, to: DType) -> HostTensor {
    let from = tensor.dtype();
    let convert = |word| match (from.is_float(), to.class()) {
        (true, DTypeClass::Bool) => u64::from(<f64 as Number>::from_bits(word, from) != 0.0),
        (true, DTypeClass::Float) => Number::to_bits(<f64 as Number>::from_bits(word, from), to),
        (true, _) => {
            let (lowest, highest) = crate::integer_range(to).into_inner();
            (<f64 as Number>::from_bits(word, from) as i128).clamp(lowest, highest).to_bits(to)
        }
        (false, DTypeClass::Bool) => u64::from(word != 0),
        // Going through `f64` would round twice.
        (false, _) if to == DType::F32 => (i128::from_bits(word, from) as f32).to_bits().into(),
        (false, DTypeClass::Float) => Number::to_bits(i128::from_bits(word, from) as f64, to),
        (false, _) => i128::from_bits(word, from).to_bits(to),
    };
    from_bits(&bits(tensor).mapv(convert), to)
}

impl Number for f64 {
    fn from_bits(bits: u64, dtype: DType) -> Self {
        match dtype {
            DType::F16 => f16::from_bits(bits as u16).into(),
            DType::BF16 => bf16::from_bits(bits as u16).into(),
            DType::F32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    fn to_bits(self, dtype: DType) -> u64 {
        match dtype {
            DType::F16 => f16::from_f64(self).to_bits().into(),
            DType::BF16 => bf16::from_f64(self).to_bits().into(),
            DType::F32 => (self as f32).to_bits().into(),
            _ => self.to_bits(),
        }
    }

    fn unary(self, op: UnaryOp, _: DType) -> Self {
        let x = self;
        match op {
            UnaryOp::Neg => -x,
            UnaryOp::Abs => x.abs(),
            UnaryOp::Sign if x == 0.0 => 0.0,
            UnaryOp::Sign => x.signum(),
            UnaryOp::Relu => x.combine(ReduceOp::Max, 0.0),
            UnaryOp::Floor => x.floor(),
            UnaryOp::Ceil => x.ceil(),
            UnaryOp::Round => x.round_ties_even(),
            UnaryOp::Sqrt => x.sqrt(),
            UnaryOp::Exp => x.exp(),
            UnaryOp::Expm1 => x.exp_m1(),
            UnaryOp::Log => x.ln(),
            UnaryOp::Log1p => x.ln_1p(),
            UnaryOp::Sin => x.sin(),
            UnaryOp::Cos => x.cos(),
            UnaryOp::Tan => x.tan(),
            UnaryOp::Asin => x.asin(),
            UnaryOp::Acos => x.acos(),
            UnaryOp::Atan => x.atan(),
            UnaryOp::Sinh => x.sinh(),
            UnaryOp::Cosh => x.cosh(),
            UnaryOp::Tanh => x.tanh(),
            UnaryOp::Asinh => x.asinh(),
            UnaryOp::Acosh => x.acosh(),
            UnaryOp::Atanh => x.atanh(),
            UnaryOp::Erf => libm::erf(x),
            UnaryOp::Sigmoid => 1.0 / (1.0 + (-x).exp()),
            UnaryOp::Gelu => x / 2.0 * libm::erfc(-x * FRAC_1_SQRT_2),
            UnaryOp::GeluTanh => {
                x / 2.0 * (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh())
            }
            UnaryOp::Not => unreachable!("floats have no bitwise operators"),
        }
    }

    fn binary(self, op: BinaryOp, other: Self, _: DType) -> Result<Self, BadValue> {
        Ok(match op {
            BinaryOp::Add => self + other,
            BinaryOp::Sub => self - other,
            BinaryOp::Mul => self * other,
            BinaryOp::Div => self / other,
            BinaryOp::Rem => self % other,
            BinaryOp::Pow => self.powf(other),
            BinaryOp::Max => self.combine(ReduceOp::Max, other),
            BinaryOp::Min => self.combine(ReduceOp::Min, other),
            _ => unreachable!("floats have no bitwise operators"),
        })
    }

    fn combine(self, op: ReduceOp, other: Self) -> Self {
        match op {
            ReduceOp::Sum => self + other,
            ReduceOp::Prod => self * other,
            _ if self.is_nan() || other.is_nan() => f64::NAN,
            ReduceOp::Max => self.max(other),
            ReduceOp::Min => self.min(other),
        }
    }

    fn identity(op: ReduceOp, _: DType) -> Self {
        match op {
            ReduceOp::Sum => 0.0,
            ReduceOp::Prod => 1.0,
            ReduceOp::Max => f64::NEG_INFINITY,
            ReduceOp::Min => f64::INFINITY,
        }
    }
}

impl Number for i128 {
    fn from_bits(bits: u64, dtype: DType) -> Self {
        let unused = 64 - 8 * dtype.size();
        match dtype.class() {
            DTypeClass::Int => ((bits << unused) as i64 >> unused).into(),
            _ => bits.into(),
        }
    }

    fn to_bits(self, _: DType) -> u64 {
        self as u64
    }

    fn unary(self, op: UnaryOp, dtype: DType) -> Self {
        match op {
            UnaryOp::Neg => -self,
            UnaryOp::Abs => self.abs(),
            UnaryOp::Sign => self.signum(),
            UnaryOp::Relu => self.max(0),
            UnaryOp::Not if dtype == DType::Bool => 1 - self,
            UnaryOp::Not => !self,
            _ => unreachable!("{op:?} takes only floats"),
        }
    }

    fn binary(self, op: BinaryOp, other: Self, dtype: DType) -> Result<Self, BadValue> {
        let width = 8 * dtype.size() as i128;
        let shift = if (0..width).contains(&other) { other } else { width };
        Ok(match op {
            BinaryOp::Add => self + other,
            BinaryOp::Sub => self - other,
            BinaryOp::Mul => self.wrapping_mul(other),
            BinaryOp::Div => self.checked_div(other).ok_or(BadValue::DivisionByZero)?,
            BinaryOp::Rem => self.checked_rem(other).ok_or(BadValue::DivisionByZero)?,
            BinaryOp::Pow if other < 0 && self.abs() != 1 => 0,
            BinaryOp::Pow => (0..64).rev().fold(1, |power: i128, bit| {
                let factor = if other.unsigned_abs() >> bit & 1 == 1 { self } else { 1 };
                power.wrapping_mul(power).wrapping_mul(factor)
            }),
            BinaryOp::Max => self.max(other),
            BinaryOp::Min => self.min(other),
            BinaryOp::And => self & other,
            BinaryOp::Or => self | other,
            BinaryOp::Xor => self ^ other,
            BinaryOp::ShiftLeft => self << shift,
            BinaryOp::ShiftRight => self >> shift,
        })
    }

    fn combine(self, op: ReduceOp, other: Self) -> Self {
        match op {
            ReduceOp::Sum => self.wrapping_add(other),
            ReduceOp::Prod => self.wrapping_mul(other),
            ReduceOp::Max => self.max(other),
            ReduceOp::Min => self.min(other),
        }
    }

    fn identity(op: ReduceOp, dtype: DType) -> Self {
        match op {
            ReduceOp::Sum => 0,
            ReduceOp::Prod => 1,
            ReduceOp::Max => *crate::integer_range(dtype).start(),
            ReduceOp::Min => *crate::integer_range(dtype).end(),
        }
    }
}
