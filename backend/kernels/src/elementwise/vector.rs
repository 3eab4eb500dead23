//! The elementwise operations on `f32` that have vector forms.

use crate::ops::{BinaryOp, UnaryOp};
use crate::simd::slices::{map, zip};
use crate::simd::{Lanes, math, with_lanes};

/// Applies `op` to `x`, or to `out` itself if there is no `x`. Says whether `op` has a vector form.
pub(crate) fn vector_unary(op: UnaryOp, x: Option<&[f32]>, out: &mut [f32]) -> bool {
    with_lanes!(V => unary::<V>(op, x, out))
}

#[inline(always)]
fn unary<V: Lanes>(op: UnaryOp, x: Option<&[f32]>, out: &mut [f32]) -> bool {
    // A function passed by name would go through a shim that lacks the vector instructions.
    macro_rules! apply {
        (|$x:ident| $result:expr) => {
            map(
                x,
                out,
                #[inline(always)]
                |$x: V| $result,
            )
        };
    }
    let (zero, one) = (V::splat(0.0), V::splat(1.0));
    match op {
        UnaryOp::Neg => apply!(|x| x.xor(V::splat(-0.0))),
        UnaryOp::Abs => apply!(|x| x.abs()),
        UnaryOp::Sign => apply!(|x| zero.if_less(x, one, x.if_less(zero, zero - one, x.abs()))),
        UnaryOp::Relu => apply!(|x| x.relu()),
        UnaryOp::Round => apply!(|x| round(x)),
        UnaryOp::Floor => apply!(|x| x.if_less(round(x), round(x) - one, round(x))),
        UnaryOp::Ceil => {
            apply!(|x| round(x).if_less(x, round(x) + one, round(x)).abs().xor(x.sign_bit()))
        }
        UnaryOp::Sqrt => apply!(|x| x.sqrt()),
        UnaryOp::Exp => apply!(|x| math::exp(x)),
        UnaryOp::Log => apply!(|x| math::log(x)),
        UnaryOp::Sin => {
            apply!(|x| math::sin(x));
            finish_large_angles(out, f32::sin);
        }
        UnaryOp::Cos => {
            apply!(|x| math::cos(x));
            finish_large_angles(out, f32::cos);
        }
        UnaryOp::Tanh => apply!(|x| math::tanh(x)),
        UnaryOp::Erf => apply!(|x| math::erf(x)),
        UnaryOp::Sigmoid => apply!(|x| math::sigmoid(x)),
        UnaryOp::Silu => apply!(|x| x * math::sigmoid(x)),
        UnaryOp::Gelu => apply!(|x| math::gelu(x)),
        UnaryOp::GeluTanh => apply!(|x| math::gelu_tanh(x)),
        _ => return false,
    }
    true
}

/// Applies `function` to the angles that its vector form has left as they were.
#[inline(always)]
fn finish_large_angles(out: &mut [f32], function: fn(f32) -> f32) {
    let is_left = |x: &f32| x.abs() >= math::ANGLE_LIMIT;
    if out.iter().fold(false, |any, x| any | is_left(x)) {
        out.iter_mut().filter(|x| is_left(x)).for_each(|x| *x = function(*x));
    }
}

#[inline(always)]
fn round<V: Lanes>(x: V) -> V {
    // From 2^23 on every `f32` is whole, so adding that much rounds off the fraction.
    let (whole, size) = (V::splat(8_388_608.0), x.abs());
    size.if_less(whole, size + whole - whole, size).xor(x.sign_bit())
}

/// Applies `op` to `a`, or to `out` itself if there is no `a`, and `b`. Says whether `op` has a
/// vector form.
pub(crate) fn vector_binary(op: BinaryOp, a: Option<&[f32]>, b: &[f32], out: &mut [f32]) -> bool {
    with_lanes!(V => binary::<V>(op, a, b, out))
}

#[inline(always)]
fn binary<V: Lanes>(op: BinaryOp, a: Option<&[f32]>, b: &[f32], out: &mut [f32]) -> bool {
    macro_rules! apply {
        (|$a:ident, $b:ident| $result:expr) => {
            zip(
                a,
                b,
                out,
                #[inline(always)]
                |$a: V, $b: V| $result,
            )
        };
    }
    match op {
        BinaryOp::Add => apply!(|a, b| a + b),
        BinaryOp::Sub => apply!(|a, b| a - b),
        BinaryOp::Mul => apply!(|a, b| a * b),
        BinaryOp::Div => apply!(|a, b| a / b),
        BinaryOp::Max => apply!(|a, b| a.unless_nan(a.max(b))),
        BinaryOp::Min => apply!(|a, b| a.unless_nan(a.min(b))),
        _ => return false,
    }
    true
}
