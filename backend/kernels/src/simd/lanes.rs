//! What every vector of `f32` can do.

use std::ops::{Add, Div, Mul, Sub};

/// A vector of `f32`.
pub(crate) trait Lanes:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    const LANES: usize;
    /// The number of vector registers.
    const REGISTERS: usize;

    /// Calls `body`, which must be `#[inline(always)]`, compiled with this vector's instructions.
    fn enter<R>(body: impl FnOnce() -> R) -> R;

    fn splat(x: f32) -> Self;

    /// # Safety
    /// `LANES` elements must be readable. They need no alignment, here or in any load or store.
    unsafe fn load(from: *const f32) -> Self;

    /// Loads `min(len, LANES)` elements, and zeros after them.
    ///
    /// # Safety
    /// That many must be readable.
    unsafe fn load_first(from: *const f32, len: usize) -> Self;

    /// Loads and widens `f16`s.
    ///
    /// # Safety
    /// `LANES` of them must be readable.
    unsafe fn load_f16(from: *const u16) -> Self;

    /// # Safety
    /// As for [`load_f16`](Self::load_f16).
    unsafe fn load_bf16(from: *const u16) -> Self;

    /// # Safety
    /// `LANES` elements must be writable.
    unsafe fn store(self, to: *mut f32);

    /// Stores `min(len, LANES)` elements.
    ///
    /// # Safety
    /// That many must be writable.
    unsafe fn store_first(self, to: *mut f32, len: usize);

    /// `self * factor + addend`, rounded once where the processor can.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    fn sqrt(self) -> Self;
    /// The larger, and `other` if either is NaN.
    fn max(self, other: Self) -> Self;
    /// The smaller, and `other` if either is NaN.
    fn min(self, other: Self) -> Self;
    fn and(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    /// `if self < bound { less } else { otherwise }`.
    fn if_less(self, bound: Self, less: Self, otherwise: Self) -> Self;
    /// `self` where that is NaN, and `other` elsewhere.
    fn unless_nan(self, other: Self) -> Self;
    /// `self * 2^power`, for a whole `power` between -250 and 250.
    fn scale(self, power: Self) -> Self;
    /// The nearest `f32` to each lane's bits, read as an `i32`.
    fn bits_as_number(self) -> Self;
    /// The lanes of both, alternating.
    fn zip(self, other: Self) -> (Self, Self);
    /// Every second lane of `self` followed by `other`, from the first on.
    fn evens(self, other: Self) -> Self;
    /// The first lane.
    fn first(self) -> f32;

    /// The first elements of `x`, and zeros after its end.
    #[inline(always)]
    fn read(x: &[f32]) -> Self {
        // SAFETY: no more is read than the slice holds.
        unsafe { Self::load_first(x.as_ptr(), x.len()) }
    }

    /// Writes as many lanes as `out` has room for.
    #[inline(always)]
    fn write(self, out: &mut [f32]) {
        // SAFETY: no more is written than the slice holds.
        unsafe { self.store_first(out.as_mut_ptr(), out.len()) }
    }

    /// Replaces the lanes from number `len` on.
    #[inline(always)]
    fn keep_first(self, len: usize, rest: f32) -> Self {
        const NUMBERS: [f32; 16] =
            [0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.];
        if len >= Self::LANES {
            return self;
        }
        Self::read(&NUMBERS).if_less(Self::splat(len as u8 as f32), self, Self::splat(rest))
    }

    #[inline(always)]
    fn sign_bit(self) -> Self {
        self.and(Self::splat(-0.0))
    }

    #[inline(always)]
    fn abs(self) -> Self {
        self.and(Self::splat(f32::from_bits(u32::MAX >> 1)))
    }

    #[inline(always)]
    fn relu(self) -> Self {
        Self::splat(0.0).max(self)
    }

    /// The sum of the lanes.
    #[inline(always)]
    fn sum(mut self) -> f32 {
        for _ in 0..Self::LANES.ilog2() {
            let (low, high) = self.zip(self);
            self = low + high;
        }
        self.first()
    }

    /// The largest lane, if none is NaN.
    #[inline(always)]
    fn largest(mut self) -> f32 {
        for _ in 0..Self::LANES.ilog2() {
            let (low, high) = self.zip(self);
            self = low.max(high);
        }
        self.first()
    }
}

/// Transposes the square made of the first `LANES` vectors.
#[inline(always)]
pub(crate) fn transpose<V: Lanes>(square: [V; 16]) -> [V; 16] {
    #[inline(always)]
    fn shuffle<V: Lanes>(square: [V; 16]) -> [V; 16] {
        let mut next = square;
        for row in 0..V::LANES / 2 {
            (next[2 * row], next[2 * row + 1]) = square[row].zip(square[row + V::LANES / 2]);
        }
        next
    }
    match V::LANES {
        4 => shuffle(shuffle(square)),
        8 => shuffle(shuffle(shuffle(square))),
        _ => shuffle(shuffle(shuffle(shuffle(square)))),
    }
}

/// Asks for a line to be brought to the second-level cache. Any address will do.
#[inline(always)]
pub(crate) fn prefetch(address: *const f32) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 processor has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// For weights that stream from memory: asks for a line that will be read soon after this one.
#[inline(always)]
pub(crate) fn prefetch_ahead(address: *const u8) {
    const DISTANCE: usize = 2048;
    prefetch(address.wrapping_add(DISTANCE).cast());
}

/// Implements methods of two vectors, each by one intrinsic.
#[cfg(target_arch = "x86_64")]
macro_rules! by_intrinsic {
    ($($method:ident => $intrinsic:ident),*) => {$(
        #[inline(always)]
        fn $method(self, other: Self) -> Self {
            // SAFETY: the vector's type is only named where the processor has its instructions.
            Self(unsafe { $intrinsic(self.0, other.0) })
        }
    )*};
}

/// Implements operators, each by one intrinsic.
#[cfg(target_arch = "x86_64")]
macro_rules! operators {
    ($vector:ty: $($operator:ident $method:ident => $intrinsic:ident),*) => {$(
        impl std::ops::$operator for $vector {
            type Output = Self;
            by_intrinsic!($method => $intrinsic);
        }
    )*};
}

#[cfg(target_arch = "x86_64")]
pub(super) use {by_intrinsic, operators};
