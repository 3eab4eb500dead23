//! Vectors of `f32`, and the choice at run time of the instructions behind them.
//!
//! A kernel is an `#[inline(always)]` function generic over [`Lanes`], called by [`with_lanes`].

#[cfg(target_arch = "x86_64")]
pub(crate) mod avx2;
#[cfg(target_arch = "x86_64")]
pub(crate) mod avx512;
mod dots;
mod isa;
mod lanes;
pub(crate) mod math;
mod peak;
pub(crate) mod portable;
pub(crate) mod slices;

pub(crate) use dots::{Dots, with_dots};
pub use isa::Isa;
pub(crate) use lanes::{Lanes, prefetch, prefetch_ahead, transpose};
pub use peak::multiply_adds_in_registers;

/// Evaluates `$body`, compiled for the current [`Isa`], with `$V` naming that one's vector.
///
/// Only this and [`with_dots`] name a vector type, so none is used where the processor lacks it.
macro_rules! with_lanes {
    (@ $vector:ty, $V:ident => $body:expr) => {{
        type $V = $vector;
        <$V as $crate::simd::Lanes>::enter(#[inline(always)] || $body)
    }};
    ($V:ident => $body:expr) => {
        match $crate::simd::Isa::current() {
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Isa::Avx512Vnni | $crate::simd::Isa::Avx512 => {
                with_lanes!(@ $crate::simd::avx512::F32x16, $V => $body)
            }
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Isa::Avx2 => with_lanes!(@ $crate::simd::avx2::F32x8, $V => $body),
            _ => with_lanes!(@ $crate::simd::portable::F32x4, $V => $body),
        }
    };
}

/// A loop with a constant count, for the compiler to unroll. An iterator here would be compiled
/// again for every count, which takes several times as long.
macro_rules! unrolled {
    ($i:ident < $count:tt => $body:expr) => {{
        let mut $i = 0;
        while $i < $count {
            $body;
            $i += 1;
        }
    }};
}

pub(crate) use {unrolled, with_lanes};
