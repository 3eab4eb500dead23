//! Converting dense elements from one type to another, as Rust's `as` does.

use crate::buffer::{Scratch, typed, typed_mut};
use crate::ops::Type;
use crate::simd::with_lanes;
use bytemuck::Pod;
use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};
use half::{bf16, f16};

/// How many elements pass through the wide type at a time.
const CHUNK: usize = 1024;

/// Converts aligned elements.
pub(crate) fn convert(from: Type, x: &[u8], to: Type, out: &mut [u8]) {
    assert_eq!(x.len() * to.size(), out.len() * from.size(), "a cast keeps the length");
    let wide = from.wide();
    if from == to {
        out.copy_from_slice(x);
    } else if from == wide {
        from_wide(from, x, to, out);
    } else if to == wide {
        widen(from, x, out);
    } else {
        let mut between = Scratch::<u8>::new(CHUNK * wide.size());
        for (x, out) in x.chunks(CHUNK * from.size()).zip(out.chunks_mut(CHUNK * to.size())) {
            let between = &mut between[..x.len() / from.size() * wide.size()];
            widen(from, x, between);
            from_wide(wide, between, to, out);
        }
    }
}

#[inline(always)]
fn map<A: Pod, B: Pod>(x: &[u8], out: &mut [u8], function: impl Fn(A) -> B) {
    for (out, &x) in typed_mut(out).iter_mut().zip(typed(x)) {
        *out = function(x);
    }
}

/// As a saturating cast, in a form that the compiler vectorises.
#[inline(always)]
fn clamped(x: f32, least: f32, most: f32) -> i32 {
    let x = if x.is_nan() { 0.0 } else { x };
    let x = if x > least { x } else { least };
    // SAFETY: the number lies between the bounds, which are those of a narrower integer.
    unsafe { (if x < most { x } else { most }).to_int_unchecked() }
}

fn widen(from: Type, x: &[u8], out: &mut [u8]) {
    match from {
        Type::Bool => map(x, out, |x: u8| i32::from(x != 0)),
        Type::I8 => map::<i8, _>(x, out, i32::from),
        Type::I16 => map::<i16, _>(x, out, i32::from),
        Type::U8 => map::<u8, _>(x, out, i32::from),
        Type::U16 => map::<u16, _>(x, out, i32::from),
        Type::U32 => map::<u32, _>(x, out, i64::from),
        Type::F16 => typed::<u16>(x).reinterpret_cast::<f16>().convert_to_f32_slice(typed_mut(out)),
        Type::BF16 => map(x, out, |bits: u16| u32::from(bits) << 16),
        Type::I32 | Type::I64 | Type::U64 | Type::F32 | Type::F64 => out.copy_from_slice(x),
    }
}

fn from_wide(from: Type, x: &[u8], to: Type, out: &mut [u8]) {
    macro_rules! from {
        ($type:ty) => {
            match to {
                Type::Bool => map(x, out, |x: $type| u8::from(x != 0 as $type)),
                Type::I8 => map(x, out, |x: $type| x as i8),
                Type::I16 => map(x, out, |x: $type| x as i16),
                Type::I32 => map(x, out, |x: $type| x as i32),
                Type::I64 => map(x, out, |x: $type| x as i64),
                Type::U8 => map(x, out, |x: $type| x as u8),
                Type::U16 => map(x, out, |x: $type| x as u16),
                Type::U32 => map(x, out, |x: $type| x as u32),
                Type::U64 => map(x, out, |x: $type| x as u64),
                Type::F16 => map(x, out, |x: $type| f16::from_f64(x as f64).to_bits()),
                Type::BF16 => map(x, out, |x: $type| bf16::from_f64(x as f64).to_bits()),
                Type::F32 => map(x, out, |x: $type| x as f32),
                Type::F64 => map(x, out, |x: $type| x as f64),
            }
        };
    }
    match (from, to) {
        (Type::F32, Type::F16) => {
            typed_mut::<u16>(out).reinterpret_cast_mut::<f16>().convert_from_f32_slice(typed(x))
        }
        (Type::F32, Type::BF16) => map(x, out, |x| bf16::from_f32(x).to_bits()),
        // Quantised models do these between all their products.
        (Type::F32, Type::I8) => with_lanes!(V => map(x, out, |x| clamped(x, -128.0, 127.0) as i8)),
        (Type::F32, Type::U8) => with_lanes!(V => map(x, out, |x| clamped(x, 0.0, 255.0) as u8)),
        (Type::I32, Type::F32) => with_lanes!(V => map(x, out, |x: i32| x as f32)),
        (Type::I32, _) => from!(i32),
        (Type::I64, _) => from!(i64),
        (Type::U64, _) => from!(u64),
        (Type::F32, _) => from!(f32),
        _ => from!(f64),
    }
}
