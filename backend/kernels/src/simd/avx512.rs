//! Vectors for AVX-512.

use super::dots::{Dots, dots_in_pairs};
use super::lanes::{Lanes, by_intrinsic, operators};
use std::arch::x86_64::*;

/// Only named once the processor is known to have AVX-512, which makes the intrinsics safe.
#[derive(Clone, Copy)]
pub(crate) struct F32x16(__m512);

operators!(F32x16: Add add => _mm512_add_ps, Sub sub => _mm512_sub_ps);
operators!(F32x16: Mul mul => _mm512_mul_ps, Div div => _mm512_div_ps);

dots_in_pairs! {
    F32x16, zmm_reg, "avx512f", _mm512_castps_si512, _mm512_castsi512_ps, _mm512_srli_epi16,
    _mm512_madd_epi16, _mm512_maddubs_epi16, _mm512_add_epi32, _mm512_add_epi16
}

#[target_feature(enable = "avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl")]
fn enabled<R>(body: impl FnOnce() -> R) -> R {
    body()
}

#[inline(always)]
fn mask(len: usize) -> __mmask16 {
    ((1u32 << len.min(16)) - 1) as __mmask16
}

impl Lanes for F32x16 {
    const LANES: usize = 16;
    const REGISTERS: usize = 32;

    by_intrinsic!(max => _mm512_max_ps, min => _mm512_min_ps);
    by_intrinsic!(and => _mm512_and_ps, xor => _mm512_xor_ps);

    #[inline(always)]
    fn enter<R>(body: impl FnOnce() -> R) -> R {
        // SAFETY: see the type.
        unsafe { enabled(body) }
    }

    #[inline(always)]
    fn splat(x: f32) -> Self {
        // SAFETY: see the type.
        unsafe { Self(_mm512_set1_ps(x)) }
    }

    #[inline(always)]
    unsafe fn load(from: *const f32) -> Self {
        // SAFETY: the caller vouches for the memory.
        unsafe { Self(_mm512_loadu_ps(from)) }
    }

    #[inline(always)]
    unsafe fn load_f16(from: *const u16) -> Self {
        // SAFETY: the caller vouches for the memory.
        unsafe { Self(_mm512_cvtph_ps(_mm256_loadu_si256(from.cast()))) }
    }

    #[inline(always)]
    unsafe fn load_bf16(from: *const u16) -> Self {
        // SAFETY: the caller vouches for the memory.
        unsafe {
            let words = _mm512_cvtepu16_epi32(_mm256_loadu_si256(from.cast()));
            Self(_mm512_castsi512_ps(_mm512_slli_epi32::<16>(words)))
        }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut f32) {
        // SAFETY: the caller vouches for the memory.
        unsafe { _mm512_storeu_ps(to, self.0) }
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        // SAFETY: see the type.
        unsafe { Self(_mm512_fmadd_ps(self.0, factor.0, addend.0)) }
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        // SAFETY: see the type.
        unsafe { Self(_mm512_sqrt_ps(self.0)) }
    }

    #[inline(always)]
    fn first(self) -> f32 {
        // SAFETY: see the type.
        unsafe { _mm512_cvtss_f32(self.0) }
    }

    #[inline(always)]
    unsafe fn load_first(from: *const f32, len: usize) -> Self {
        // SAFETY: the caller vouches for the memory.
        unsafe { Self(_mm512_maskz_loadu_ps(mask(len), from)) }
    }

    #[inline(always)]
    unsafe fn store_first(self, to: *mut f32, len: usize) {
        // SAFETY: the caller vouches for the memory.
        unsafe { _mm512_mask_storeu_ps(to, mask(len), self.0) }
    }

    #[inline(always)]
    fn if_less(self, bound: Self, less: Self, otherwise: Self) -> Self {
        // SAFETY: see the type.
        unsafe {
            let is_less = _mm512_cmp_ps_mask::<_CMP_LT_OQ>(self.0, bound.0);
            Self(_mm512_mask_blend_ps(is_less, otherwise.0, less.0))
        }
    }

    by_intrinsic!(scale => _mm512_scalef_ps);

    #[inline(always)]
    fn bits_as_number(self) -> Self {
        // SAFETY: see the type.
        unsafe { Self(_mm512_cvtepi32_ps(_mm512_castps_si512(self.0))) }
    }

    #[inline(always)]
    fn unless_nan(self, other: Self) -> Self {
        // SAFETY: see the type.
        unsafe {
            let is_nan = _mm512_cmp_ps_mask::<_CMP_UNORD_Q>(self.0, self.0);
            Self(_mm512_mask_blend_ps(is_nan, other.0, self.0))
        }
    }

    #[inline(always)]
    fn zip(self, other: Self) -> (Self, Self) {
        // SAFETY: see the type.
        unsafe {
            let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
            let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
            (
                Self(_mm512_permutex2var_ps(self.0, low, other.0)),
                Self(_mm512_permutex2var_ps(self.0, high, other.0)),
            )
        }
    }

    #[inline(always)]
    fn evens(self, other: Self) -> Self {
        // SAFETY: see the type.
        unsafe {
            let evens =
                _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
            Self(_mm512_permutex2var_ps(self.0, evens, other.0))
        }
    }
}

/// Only named once the processor is known to have VNNI too.
pub(crate) struct Vnni;

impl Dots for Vnni {
    type V = F32x16;

    #[inline(always)]
    fn enter<R>(body: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")]
        fn enabled<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: see the type.
        unsafe { enabled(body) }
    }

    #[inline(always)]
    fn shift_nibble(bytes: F32x16) -> F32x16 {
        F32x16::shift_nibble(bytes)
    }

    #[inline(always)]
    fn add_bytes(sums: F32x16, part: F32x16, left: F32x16) -> F32x16 {
        // SAFETY: see the type.
        unsafe {
            let (unsigned, signed) = (_mm512_castps_si512(part.0), _mm512_castps_si512(left.0));
            let sums = _mm512_dpbusd_epi32(_mm512_castps_si512(sums.0), unsigned, signed);
            F32x16(_mm512_castsi512_ps(sums))
        }
    }
}
