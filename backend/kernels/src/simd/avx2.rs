//! Vectors for AVX2, FMA and F16C.

use super::dots::dots_in_pairs;
use super::lanes::{Lanes, by_intrinsic, operators};
use std::arch::x86_64::*;

/// Only named once the processor is known to have those, which makes the intrinsics safe.
#[derive(Clone, Copy)]
pub(crate) struct F32x8(__m256);

operators!(F32x8: Add add => _mm256_add_ps, Sub sub => _mm256_sub_ps);
operators!(F32x8: Mul mul => _mm256_mul_ps, Div div => _mm256_div_ps);

dots_in_pairs! {
    F32x8, ymm_reg, "avx2", _mm256_castps_si256, _mm256_castsi256_ps, _mm256_srli_epi16,
    _mm256_madd_epi16, _mm256_maddubs_epi16, _mm256_add_epi32, _mm256_add_epi16
}

#[target_feature(enable = "avx2,fma,f16c")]
fn enabled<R>(body: impl FnOnce() -> R) -> R {
    body()
}

#[inline]
#[target_feature(enable = "avx2")]
fn mask(len: usize) -> __m256i {
    _mm256_cmpgt_epi32(_mm256_set1_epi32(len as i32), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7))
}

#[inline]
#[target_feature(enable = "avx2")]
fn two_to_the(power: __m256i) -> F32x8 {
    let biased = _mm256_add_epi32(power, _mm256_set1_epi32(127));
    F32x8(_mm256_castsi256_ps(_mm256_slli_epi32::<23>(biased)))
}

impl Lanes for F32x8 {
    const LANES: usize = 8;
    const REGISTERS: usize = 16;

    by_intrinsic!(max => _mm256_max_ps, min => _mm256_min_ps);
    by_intrinsic!(and => _mm256_and_ps, xor => _mm256_xor_ps);

    #[inline(always)]
    fn enter<R>(body: impl FnOnce() -> R) -> R {
        // SAFETY: see the type.
        unsafe { enabled(body) }
    }

    #[inline(always)]
    fn splat(x: f32) -> Self {
        // SAFETY: see the type.
        unsafe { Self(_mm256_set1_ps(x)) }
    }

    #[inline(always)]
    unsafe fn load(from: *const f32) -> Self {
        // SAFETY: the caller vouches for the memory.
        unsafe { Self(_mm256_loadu_ps(from)) }
    }

    #[inline(always)]
    unsafe fn load_f16(from: *const u16) -> Self {
        // SAFETY: the caller vouches for the memory.
        unsafe { Self(_mm256_cvtph_ps(_mm_loadu_si128(from.cast()))) }
    }

    #[inline(always)]
    unsafe fn load_bf16(from: *const u16) -> Self {
        // SAFETY: the caller vouches for the memory.
        unsafe {
            let words = _mm256_cvtepu16_epi32(_mm_loadu_si128(from.cast()));
            Self(_mm256_castsi256_ps(_mm256_slli_epi32::<16>(words)))
        }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut f32) {
        // SAFETY: the caller vouches for the memory.
        unsafe { _mm256_storeu_ps(to, self.0) }
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        // SAFETY: see the type.
        unsafe { Self(_mm256_fmadd_ps(self.0, factor.0, addend.0)) }
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        // SAFETY: see the type.
        unsafe { Self(_mm256_sqrt_ps(self.0)) }
    }

    #[inline(always)]
    fn first(self) -> f32 {
        // SAFETY: see the type.
        unsafe { _mm256_cvtss_f32(self.0) }
    }

    #[inline(always)]
    unsafe fn load_first(from: *const f32, len: usize) -> Self {
        // SAFETY: the caller vouches for the memory.
        unsafe {
            if len >= 8 { Self::load(from) } else { Self(_mm256_maskload_ps(from, mask(len))) }
        }
    }

    #[inline(always)]
    unsafe fn store_first(self, to: *mut f32, len: usize) {
        // SAFETY: the caller vouches for the memory.
        unsafe {
            if len >= 8 { self.store(to) } else { _mm256_maskstore_ps(to, mask(len), self.0) }
        }
    }

    #[inline(always)]
    fn if_less(self, bound: Self, less: Self, otherwise: Self) -> Self {
        // SAFETY: see the type.
        unsafe {
            let is_less = _mm256_cmp_ps::<_CMP_LT_OQ>(self.0, bound.0);
            Self(_mm256_blendv_ps(otherwise.0, less.0, is_less))
        }
    }

    #[inline(always)]
    fn scale(self, power: Self) -> Self {
        // SAFETY: see the type.
        unsafe {
            let power = _mm256_cvtps_epi32(power.0);
            let half = _mm256_srai_epi32::<1>(power);
            self * two_to_the(half) * two_to_the(_mm256_sub_epi32(power, half))
        }
    }

    #[inline(always)]
    fn bits_as_number(self) -> Self {
        // SAFETY: see the type.
        unsafe { Self(_mm256_cvtepi32_ps(_mm256_castps_si256(self.0))) }
    }

    #[inline(always)]
    fn unless_nan(self, other: Self) -> Self {
        // SAFETY: see the type.
        unsafe {
            let is_nan = _mm256_cmp_ps::<_CMP_UNORD_Q>(self.0, self.0);
            Self(_mm256_blendv_ps(other.0, self.0, is_nan))
        }
    }

    #[inline(always)]
    fn zip(self, other: Self) -> (Self, Self) {
        // SAFETY: see the type.
        unsafe {
            let (low, high) =
                (_mm256_unpacklo_ps(self.0, other.0), _mm256_unpackhi_ps(self.0, other.0));
            (
                Self(_mm256_permute2f128_ps::<0x20>(low, high)),
                Self(_mm256_permute2f128_ps::<0x31>(low, high)),
            )
        }
    }

    #[inline(always)]
    fn evens(self, other: Self) -> Self {
        // SAFETY: see the type.
        unsafe {
            let pairs = _mm256_castps_pd(_mm256_shuffle_ps::<0b10_00_10_00>(self.0, other.0));
            Self(_mm256_castpd_ps(_mm256_permute4x64_pd::<0b11_01_10_00>(pairs)))
        }
    }
}
