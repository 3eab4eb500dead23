//! What each elementwise operation means for each wide type.

use super::vector::{vector_binary, vector_unary};
use crate::error::Error;
use crate::number::Number;
use crate::ops::{BinaryOp, UnaryOp};
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

pub(super) trait Arithmetic: Number {
    fn unary(op: UnaryOp, x: &[Self], out: &mut [Self]);
    fn binary(op: BinaryOp, a: &[Self], b: &[Self], out: &mut [Self]) -> Result<(), Error>;
}

#[inline(always)]
pub(super) fn map<T: Copy>(x: &[T], out: &mut [T], function: impl Fn(T) -> T) {
    for (out, &x) in out.iter_mut().zip(x) {
        *out = function(x);
    }
}

#[inline(always)]
pub(super) fn zip<T: Copy, U>(a: &[T], b: &[T], out: &mut [U], function: impl Fn(T, T) -> U) {
    for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
        *out = function(a, b);
    }
}

fn common_binary<T: Number>(op: BinaryOp, a: &[T], b: &[T], out: &mut [T]) {
    match op {
        BinaryOp::Add => zip(a, b, out, T::plus),
        BinaryOp::Sub => zip(a, b, out, T::minus),
        BinaryOp::Mul => zip(a, b, out, T::times),
        BinaryOp::Max => zip(a, b, out, T::larger),
        BinaryOp::Min => zip(a, b, out, T::smaller),
        _ => panic!("{op:?} does not take {:?}", T::TYPE),
    }
}

fn integer_power<T: Number + Into<i128>>(mut base: T, exponent: T) -> T {
    let exponent: i128 = exponent.into();
    if exponent < 0 && base.into().abs() != 1 {
        return T::ZERO;
    }
    let (mut power, mut bits) = (T::ONE, exponent.unsigned_abs());
    while bits > 0 {
        if bits & 1 == 1 {
            power = power.times(base);
        }
        base = base.times(base);
        bits >>= 1;
    }
    power
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Arithmetic for $type {
            fn unary(op: UnaryOp, x: &[Self], out: &mut [Self]) {
                match op {
                    UnaryOp::Neg => map(x, out, Self::wrapping_neg),
                    UnaryOp::Abs => map(x, out, |x| x.abs_diff(0) as Self),
                    UnaryOp::Sign => map(x, out, |x| x.cmp(&0) as i8 as Self),
                    UnaryOp::Relu => map(x, out, |x| x.larger(0)),
                    UnaryOp::Not => map(x, out, |x| !x),
                    _ => panic!("{op:?} does not take integers"),
                }
            }

            fn binary(op: BinaryOp, a: &[Self], b: &[Self], out: &mut [Self]) -> Result<(), Error> {
                let bits = |shift: Self| u32::try_from(shift).unwrap_or(u32::MAX);
                match op {
                    BinaryOp::Div | BinaryOp::Rem if b.contains(&0) => {
                        return Err(Error::DivisionByZero);
                    }
                    BinaryOp::Div => zip(a, b, out, Self::wrapping_div),
                    BinaryOp::Rem => zip(a, b, out, Self::wrapping_rem),
                    BinaryOp::Pow => zip(a, b, out, integer_power),
                    BinaryOp::And => zip(a, b, out, |a, b| a & b),
                    BinaryOp::Or => zip(a, b, out, |a, b| a | b),
                    BinaryOp::Xor => zip(a, b, out, |a, b| a ^ b),
                    BinaryOp::ShiftLeft => zip(a, b, out, |a, b| a.unbounded_shl(bits(b))),
                    BinaryOp::ShiftRight => zip(a, b, out, |a, b| a.unbounded_shr(bits(b))),
                    _ => common_binary(op, a, b, out),
                }
                Ok(())
            }
        }
    )*};
}

integers!(i32, i64, u64);

fn sigmoid(x: f64) -> f64 {
    let small = (-x.abs()).exp();
    (if x < 0.0 { small } else { 1.0 }) / (1.0 + small)
}

fn float_function(op: UnaryOp) -> fn(f64) -> f64 {
    match op {
        UnaryOp::Neg => |x| -x,
        UnaryOp::Abs => f64::abs,
        UnaryOp::Sign => |x| if x == 0.0 { 0.0 } else { x.signum() },
        UnaryOp::Relu => |x| x.larger(0.0),
        UnaryOp::Not => panic!("Not does not take floats"),
        UnaryOp::Floor => f64::floor,
        UnaryOp::Ceil => f64::ceil,
        UnaryOp::Round => f64::round_ties_even,
        UnaryOp::Sqrt => f64::sqrt,
        UnaryOp::Exp => f64::exp,
        UnaryOp::Expm1 => f64::exp_m1,
        UnaryOp::Log => f64::ln,
        UnaryOp::Log1p => f64::ln_1p,
        UnaryOp::Sin => f64::sin,
        UnaryOp::Cos => f64::cos,
        UnaryOp::Tan => f64::tan,
        UnaryOp::Asin => f64::asin,
        UnaryOp::Acos => f64::acos,
        UnaryOp::Atan => f64::atan,
        UnaryOp::Sinh => f64::sinh,
        UnaryOp::Cosh => f64::cosh,
        UnaryOp::Tanh => f64::tanh,
        UnaryOp::Asinh => libm::asinh,
        UnaryOp::Acosh => |x| if x < 1.0 { f64::NAN } else { libm::acosh(x) },
        UnaryOp::Atanh => libm::atanh,
        UnaryOp::Erf => libm::erf,
        UnaryOp::Sigmoid => sigmoid,
        UnaryOp::Silu => |x| x * sigmoid(x),
        UnaryOp::Gelu => |x| 0.5 * x * libm::erfc(-x * FRAC_1_SQRT_2),
        UnaryOp::GeluTanh => {
            |x| x * sigmoid(2.0 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * (x + 0.044715 * x * x * x))
        }
    }
}

impl Arithmetic for f64 {
    fn unary(op: UnaryOp, x: &[Self], out: &mut [Self]) {
        map(x, out, float_function(op));
    }

    fn binary(op: BinaryOp, a: &[Self], b: &[Self], out: &mut [Self]) -> Result<(), Error> {
        match op {
            BinaryOp::Div => zip(a, b, out, |a, b| a / b),
            BinaryOp::Rem => zip(a, b, out, |a, b| a % b),
            BinaryOp::Pow => zip(a, b, out, f64::powf),
            _ => common_binary(op, a, b, out),
        }
        Ok(())
    }
}

impl Arithmetic for f32 {
    fn unary(op: UnaryOp, x: &[Self], out: &mut [Self]) {
        if !vector_unary(op, Some(x), out) {
            let function = float_function(op);
            map(x, out, |x| function(x.into()) as f32);
        }
    }

    fn binary(op: BinaryOp, a: &[Self], b: &[Self], out: &mut [Self]) -> Result<(), Error> {
        let all_are = |exponent| b.iter().fold(true, |all, &b| all & (b == exponent));
        match op {
            BinaryOp::Rem => zip(a, b, out, |a, b| a % b),
            BinaryOp::Pow if all_are(2.0) => map(a, out, |a| power(a, 2.0)),
            BinaryOp::Pow if all_are(3.0) => map(a, out, |a| power(a, 3.0)),
            BinaryOp::Pow => zip(a, b, out, power),
            _ => assert!(vector_binary(op, Some(a), b, out), "{op:?} does not take floats"),
        }
        Ok(())
    }
}

/// Squares and cubes are common, and far quicker as products.
#[inline(always)]
fn power(base: f32, exponent: f32) -> f32 {
    match exponent {
        2.0 => base * base,
        3.0 => base * base * base,
        _ => base.powf(exponent),
    }
}
