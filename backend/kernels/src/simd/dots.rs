//! Sums of products of bytes: four of them in each 32-bit lane of a vector.
//!
//! The right factors are unsigned, and the left ones signed. Every way to sum them is exact.

use super::lanes::Lanes;

/// A way to multiply bytes. Its integers lie in the bits of a vector of `f32`.
pub(crate) trait Dots {
    type V: Lanes;

    /// Whether the instructions multiply only pairs of 16 bits exactly. Four left factors then come
    /// as two words: the even ones, and the odd ones.
    const IN_PAIRS: bool = false;

    /// As [`Lanes::enter`], with these instructions too.
    #[inline(always)]
    fn enter<R>(body: impl FnOnce() -> R) -> R {
        Self::V::enter(body)
    }

    /// Shifts each 16 bits right by 4.
    fn shift_nibble(bytes: Self::V) -> Self::V;

    /// The right factors that meet the even left ones, or the odd ones.
    #[inline(always)]
    fn part(bytes: Self::V, _is_odd: bool) -> Self::V {
        bytes
    }

    /// Adds the products of a [`part`](Self::part) and the left word that goes with it.
    fn add_bytes(sums: Self::V, part: Self::V, left: Self::V) -> Self::V;

    /// Adds the products of right factors below 16 and four left ones, up to eight times over. If
    /// [`IN_PAIRS`](Self::IN_PAIRS), each lane has two sums of 16 bits.
    #[inline(always)]
    fn add_nibbles(sums: Self::V, nibbles: Self::V, left: Self::V) -> Self::V {
        Self::add_bytes(sums, nibbles, left)
    }

    /// One sum in each lane, from what [`add_nibbles`](Self::add_nibbles) left.
    #[inline(always)]
    fn total(sums: Self::V) -> Self::V {
        sums
    }
}

/// Evaluates `$body`, compiled for the current [`Isa`](super::Isa), with `$D` naming its [`Dots`].
macro_rules! with_dots {
    (@ $dots:ty, $D:ident => $body:expr) => {{
        type $D = $dots;
        <$D as $crate::simd::Dots>::enter(#[inline(always)] || $body)
    }};
    ($D:ident => $body:expr) => {
        match $crate::simd::Isa::current() {
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Isa::Avx512Vnni => with_dots!(@ $crate::simd::avx512::Vnni, $D => $body),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Isa::Avx512 => with_dots!(@ $crate::simd::avx512::F32x16, $D => $body),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Isa::Avx2 => with_dots!(@ $crate::simd::avx2::F32x8, $D => $body),
            _ => with_dots!(@ $crate::simd::portable::F32x4, $D => $body),
        }
    };
}

/// Implements [`Dots`] in pairs for a vector, from the intrinsics of its width.
#[cfg(target_arch = "x86_64")]
macro_rules! dots_in_pairs {
    (
        $vector:ident, $register:ident, $feature:literal, $integers:ident, $floats:ident,
        $shift:ident, $pairs:ident, $bytes:ident, $add_words:ident, $add_halves:ident
    ) => {
        /// Hides a sum from the compiler, which would reorder its terms and run out of registers.
        #[inline]
        #[target_feature(enable = $feature)]
        fn in_order($vector(mut sums): $vector) -> $vector {
            // SAFETY: it is only a comment.
            unsafe {
                std::arch::asm!(
                    "/* {0} */", inout($register) sums, options(pure, nomem, nostack, preserves_flags)
                )
            };
            $vector(sums)
        }

        impl super::Dots for $vector {
            type V = Self;
            const IN_PAIRS: bool = true;

            #[inline(always)]
            fn shift_nibble(bytes: Self) -> Self {
                // SAFETY: see the type.
                unsafe { Self($floats($shift::<4>($integers(bytes.0)))) }
            }

            #[inline(always)]
            fn part(bytes: Self, is_odd: bool) -> Self {
                match is_odd {
                    // SAFETY: see the type.
                    true => unsafe { Self($floats($shift::<8>($integers(bytes.0)))) },
                    false => bytes.and(Self::splat(f32::from_bits(0x00ff_00ff))),
                }
            }

            #[inline(always)]
            fn add_bytes(sums: Self, part: Self, left: Self) -> Self {
                // SAFETY: see the type.
                unsafe {
                    let products = $pairs($integers(part.0), $integers(left.0));
                    in_order(Self($floats($add_words($integers(sums.0), products))))
                }
            }

            #[inline(always)]
            fn add_nibbles(sums: Self, nibbles: Self, left: Self) -> Self {
                // SAFETY: see the type.
                unsafe {
                    let products = $bytes($integers(nibbles.0), $integers(left.0));
                    in_order(Self($floats($add_halves($integers(sums.0), products))))
                }
            }

            #[inline(always)]
            fn total(sums: Self) -> Self {
                let ones = Self::splat(f32::from_bits(0x0001_0001));
                // SAFETY: see the type.
                unsafe { Self($floats($pairs($integers(sums.0), $integers(ones.0)))) }
            }
        }
    };
}

#[cfg(target_arch = "x86_64")]
pub(super) use dots_in_pairs;
pub(crate) use with_dots;
