//! Elementary functions of vectors, accurate to a few units in the last place. NaN gives NaN.
//!
//! Each polynomial has its highest power first. Those with decimal coefficients are fits of least
//! maximum relative error, and the others are Taylor series.

use super::lanes::Lanes;
use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_2_SQRT_PI, LOG2_E, SQRT_2};

/// `ln 2` in two parts. The first has few bits, so that its multiples are exact.
const LN_2: [f32; 2] = [355.0 / 512.0, (std::f64::consts::LN_2 - 355.0 / 512.0) as f32];

/// `exp(r)` for `|r| <= ln(2) / 2`.
const EXP: [f32; 7] = [0.0013814517, 0.008368742, 0.041668393, 0.16666521, 0.49999994, 1.0, 1.0];
/// `tanh(x) / x` in `x^2`, for `|x| < 0.625`.
const TANH: [f32; 6] = [-0.005704814, 0.020638943, -0.053739674, 0.13331442, -0.3333328, 1.0];
/// `erf(x) / x` in `x^2`, for `|x| < 1`.
const ERF: [f32; 7] = [
    0.00007853688,
    -0.0008010147,
    0.005188323,
    -0.02685381,
    0.112835854,
    -0.37612626,
    FRAC_2_SQRT_PI,
];
/// `P(X > x) * exp(x^2 / 2) / t` for a standard normal `X`, in `t = 1 / (1 + 0.3 x)`, for `x` up to 15.
const NORMAL_TAIL: [f32; 9] = [
    0.0054889284,
    0.010564822,
    -0.108628705,
    0.15460184,
    -0.02056355,
    0.115557924,
    0.10296552,
    0.120363064,
    0.11965021,
];

/// `(2 atanh(s) / s - 2) / s^2` in `s^2`, for `|s| < 0.172`.
const ATANH: [f32; 4] = [2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0];
/// `(sin(r) - r) / r^3` and `cos(r)` in `r^2`, for `|r| <= pi / 4`.
const SIN: [f32; 4] = [1.0 / 362_880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0];
const COS: [f32; 6] = [-1.0 / 3_628_800.0, 1.0 / 40_320.0, -1.0 / 720.0, 1.0 / 24.0, -0.5, 1.0];

/// The size of angle from which [`sin`] and [`cos`] give up, and return the angle itself.
pub(crate) const ANGLE_LIMIT: f32 = 8192.0;
/// `pi / 2` in parts. All but the last have 11 bits, so that their multiples are exact.
const QUARTER_TURN: [f32; 4] = [
    1608.0 / (1u64 << 10) as f32,
    2029.0 / (1u64 << 22) as f32,
    1297.0 / (1u64 << 34) as f32,
    2.563344e-12,
];

#[inline(always)]
fn polynomial<V: Lanes, const N: usize>(coefficients: [f32; N], x: V) -> V {
    let mut sum = V::splat(coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = sum.mul_add(x, V::splat(coefficient));
    }
    sum
}

/// `x * factor`, rounded to a whole number. It must be below 2^22.
#[inline(always)]
fn round_product<V: Lanes>(x: V, factor: f32) -> V {
    let shift = V::splat(12_582_912.0);
    x.mul_add(V::splat(factor), shift) - shift
}

/// `exp(rest + power * LN_2[0])`.
#[inline(always)]
fn exp_reduced<V: Lanes>(rest: V, power: V) -> V {
    polynomial(EXP, power.mul_add(V::splat(-LN_2[1]), rest)).scale(power)
}

/// `exp(x)` for `x` up to 100, and zero below `floor`.
#[inline(always)]
pub(crate) fn exp_above<V: Lanes>(x: V, floor: f32) -> V {
    // An underflow costs a hundred cycles, so lanes that are to be zero never get that far.
    let (floor, zero) = (V::splat(floor), V::splat(0.0));
    let safe = x.if_less(floor, zero, x);
    let power = round_product(safe, LOG2_E);
    x.if_less(floor, zero, exp_reduced(power.mul_add(V::splat(-LN_2[0]), safe), power))
}

#[inline(always)]
pub(crate) fn exp<V: Lanes>(x: V) -> V {
    exp_above(V::splat(100.0).min(x), -104.0)
}

#[inline(always)]
pub(crate) fn log<V: Lanes>(x: V) -> V {
    const FRACTION: u32 = (1 << 23) - 1;
    const ONE_IN_EXPONENT: f32 = (FRACTION + 1) as f32;
    let (zero, one, infinity) = (V::splat(0.0), V::splat(1.0), V::splat(f32::INFINITY));
    let least = V::splat(f32::MIN_POSITIVE);
    let normal = x * x.if_less(least, V::splat(ONE_IN_EXPONENT), one);
    let bias = x.if_less(least, V::splat(-150.0), V::splat(-127.0));
    let power =
        normal.and(infinity).bits_as_number().mul_add(V::splat(1.0 / ONE_IN_EXPONENT), bias);
    let mantissa = normal.and(V::splat(f32::from_bits(FRACTION))).xor(one);

    // `x = 2^power (1 + f)`, and `log(1 + f) = 2 atanh(s)`, where `2 s = f - s f`.
    let power = mantissa.if_less(V::splat(SQRT_2), power, power + one);
    let f = mantissa.if_less(V::splat(SQRT_2), mantissa, mantissa * V::splat(0.5)) - one;
    let s = f / (f + V::splat(2.0));
    let small = s.mul_add(polynomial(ATANH, s * s) * (s * s) - f, power * V::splat(LN_2[1]));
    let finite = power.mul_add(V::splat(LN_2[0]), f + small);
    let not_positive = x.if_less(zero, V::splat(f32::NAN), zero - infinity);
    x.if_less(infinity, zero.if_less(x, finite, not_positive), x)
}

#[inline(always)]
pub(crate) fn sin<V: Lanes>(x: V) -> V {
    x.abs().if_less(V::splat(ANGLE_LIMIT), turned_sine(x.abs(), 0.0).xor(x.sign_bit()), x)
}

#[inline(always)]
pub(crate) fn cos<V: Lanes>(x: V) -> V {
    x.abs().if_less(V::splat(ANGLE_LIMIT), turned_sine(x.abs(), 1.0), x)
}

/// The sine of `x` plus a whole number of quarter turns, for `x` from 0 to [`ANGLE_LIMIT`].
#[inline(always)]
fn turned_sine<V: Lanes>(x: V, turns: f32) -> V {
    let (quarters, mut r) = (round_product(x, FRAC_2_PI), x);
    for part in QUARTER_TURN {
        r = quarters.mul_add(V::splat(-part), r);
    }
    let (sine, cosine) = ((r * r * r).mul_add(polynomial(SIN, r * r), r), polynomial(COS, r * r));
    // The quadrant is 0, 1, 2 or 3, less 1.5.
    let centred = quarters + V::splat(turns - 1.5);
    let quadrant = round_product(centred, 0.25).mul_add(V::splat(-4.0), centred);
    let (zero, one) = (V::splat(0.0), V::splat(1.0));
    let first_half = quadrant.if_less(zero - one, sine, cosine);
    let second_half = quadrant.if_less(one, sine, cosine).xor(V::splat(-0.0));
    quadrant.if_less(zero, first_half, second_half)
}

#[inline(always)]
pub(crate) fn sigmoid<V: Lanes>(x: V) -> V {
    let (zero, one) = (V::splat(0.0), V::splat(1.0));
    let small = exp_above(zero - x.abs(), -104.0);
    x.if_less(zero, small, one) / (one + small)
}

#[inline(always)]
pub(crate) fn tanh<V: Lanes>(x: V) -> V {
    let (one, size) = (V::splat(1.0), V::splat(10.0).min(x.abs()));
    let near = size * polynomial(TANH, size * size);
    let far = one - V::splat(2.0) / (exp_above(size + size, -1.0) + one);
    size.if_less(V::splat(0.625), near, far).xor(x.sign_bit())
}

/// The chance that a standard normal variable exceeds `x`, for `x` from 0 to 15.
#[inline(always)]
fn normal_tail<V: Lanes>(x: V) -> V {
    let one = V::splat(1.0);
    let t = one / x.mul_add(V::splat(0.3), one);
    let half = x * V::splat(-0.5);
    let power = round_product(x * half, LOG2_E);
    // The square is formed again inside the subtraction, where it is not rounded.
    polynomial(NORMAL_TAIL, t) * t * exp_reduced(x.mul_add(half, power * V::splat(-LN_2[0])), power)
}

#[inline(always)]
pub(crate) fn erf<V: Lanes>(x: V) -> V {
    let (one, size) = (V::splat(1.0), V::splat(4.0).min(x.abs()));
    let near = size * polynomial(ERF, size * size);
    let far = normal_tail(size * V::splat(2.0 * FRAC_1_SQRT_2)).mul_add(V::splat(-2.0), one);
    size.if_less(one, near, far).xor(x.sign_bit())
}

#[inline(always)]
pub(crate) fn gelu<V: Lanes>(x: V) -> V {
    // Further out the tail would be subnormal, and slow.
    let (zero, limit) = (V::splat(0.0), V::splat(12.9));
    let tail = x.abs().if_less(limit, normal_tail(limit.min(x.abs())), zero);
    x * x.if_less(zero, tail, V::splat(1.0) - tail)
}

#[inline(always)]
pub(crate) fn gelu_tanh<V: Lanes>(x: V) -> V {
    const SLOPE: f32 = 2.0 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
    x * sigmoid(x * (x * x).mul_add(V::splat(SLOPE * 0.044715), V::splat(SLOPE)))
}
