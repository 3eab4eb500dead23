//! Vectors in plain Rust, which the compiler maps to SSE2 or NEON.

use super::{Dots, Lanes};

#[derive(Clone, Copy)]
#[repr(align(16))]
pub(crate) struct F32x4([f32; 4]);

/// Evaluates `$lane` for each lane `$i`.
macro_rules! lanes {
    ($i:ident => $lane:expr) => {
        F32x4([
            {
                let $i = 0;
                $lane
            },
            {
                let $i = 1;
                $lane
            },
            {
                let $i = 2;
                $lane
            },
            {
                let $i = 3;
                $lane
            },
        ])
    };
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl std::ops::$operator for F32x4 {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                lanes!(i => self.0[i].$method(other.0[i]))
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl Lanes for F32x4 {
    const LANES: usize = 4;
    const REGISTERS: usize = if cfg!(target_arch = "aarch64") { 32 } else { 16 };

    #[inline(always)]
    fn enter<R>(body: impl FnOnce() -> R) -> R {
        body()
    }

    #[inline(always)]
    fn splat(x: f32) -> Self {
        Self([x; 4])
    }

    #[inline(always)]
    unsafe fn load(from: *const f32) -> Self {
        // SAFETY: the caller vouches for the memory.
        Self(unsafe { from.cast::<[f32; 4]>().read_unaligned() })
    }

    #[inline(always)]
    unsafe fn load_first(from: *const f32, len: usize) -> Self {
        // SAFETY: the caller vouches for the memory.
        unsafe { if len >= 4 { Self::load(from) } else { load_few(from, len) } }
    }

    #[inline(always)]
    unsafe fn load_f16(from: *const u16) -> Self {
        // SAFETY: the caller vouches for the memory.
        lanes!(i => widen_f16(unsafe { from.add(i).read_unaligned() }))
    }

    #[inline(always)]
    unsafe fn load_bf16(from: *const u16) -> Self {
        // SAFETY: the caller vouches for the memory.
        lanes!(i => f32::from_bits(u32::from(unsafe { from.add(i).read_unaligned() }) << 16))
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut f32) {
        // SAFETY: the caller vouches for the memory.
        unsafe { to.cast::<[f32; 4]>().write_unaligned(self.0) }
    }

    #[inline(always)]
    unsafe fn store_first(self, to: *mut f32, len: usize) {
        // SAFETY: the caller vouches for the memory.
        unsafe { if len >= 4 { self.store(to) } else { store_few(self, to, len) } }
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        // Where the instruction may be missing, `f32::mul_add` is a slow library call.
        if cfg!(target_arch = "aarch64") {
            lanes!(i => self.0[i].mul_add(factor.0[i], addend.0[i]))
        } else {
            self * factor + addend
        }
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        lanes!(i => self.0[i].sqrt())
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        other.if_less(self, self, other)
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        self.if_less(other, self, other)
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        lanes!(i => f32::from_bits(self.0[i].to_bits() & other.0[i].to_bits()))
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        lanes!(i => f32::from_bits(self.0[i].to_bits() ^ other.0[i].to_bits()))
    }

    #[inline(always)]
    fn if_less(self, bound: Self, less: Self, otherwise: Self) -> Self {
        lanes!(i => if self.0[i] < bound.0[i] { less.0[i] } else { otherwise.0[i] })
    }

    #[inline(always)]
    fn scale(self, power: Self) -> Self {
        // Adding 1.5 * 2^23 leaves a whole number in the low bits, without a saturating cast.
        const SHIFT: f32 = 12_582_912.0;
        let two_to_the = |power: i32| f32::from_bits((power.wrapping_add(127) << 23) as u32);
        lanes!(i => {
            let power = (power.0[i] + SHIFT).to_bits().wrapping_sub(SHIFT.to_bits()) as i32;
            self.0[i] * two_to_the(power >> 1) * two_to_the(power - (power >> 1))
        })
    }

    #[inline(always)]
    fn bits_as_number(self) -> Self {
        lanes!(i => self.0[i].to_bits().cast_signed() as f32)
    }

    #[inline(always)]
    fn unless_nan(self, other: Self) -> Self {
        lanes!(i => if self.0[i].is_nan() { self.0[i] } else { other.0[i] })
    }

    #[inline(always)]
    fn zip(self, Self(b): Self) -> (Self, Self) {
        let a = self.0;
        (Self([a[0], b[0], a[1], b[1]]), Self([a[2], b[2], a[3], b[3]]))
    }

    #[inline(always)]
    fn evens(self, other: Self) -> Self {
        Self([self.0[0], self.0[2], other.0[0], other.0[2]])
    }

    #[inline(always)]
    fn first(self) -> f32 {
        self.0[0]
    }
}

impl Dots for F32x4 {
    type V = Self;

    #[inline(always)]
    fn shift_nibble(bytes: Self) -> Self {
        Self(bytemuck::cast(bytemuck::cast::<_, [u16; 8]>(bytes.0).map(|pair| pair >> 4)))
    }

    #[inline(always)]
    fn add_bytes(sums: Self, part: Self, left: Self) -> Self {
        let right: [u16; 8] = bytemuck::cast(part.0);
        let left: [i16; 8] = bytemuck::cast(left.0);
        // Each product fits 16 bits, in which every processor multiplies vectors.
        let (mut even, mut odd) = ([0_i16; 8], [0_i16; 8]);
        for at in 0..8 {
            even[at] = (right[at] & 0xff).cast_signed() * (left[at] << 8 >> 8);
            odd[at] = (right[at] >> 8).cast_signed() * (left[at] >> 8);
        }
        let [even, odd]: [[i32; 4]; 2] = bytemuck::cast([even, odd]);
        let both = |pair: i32| (pair << 16 >> 16) + (pair >> 16);
        lanes!(i => f32::from_bits(sums.0[i].to_bits().wrapping_add_signed(both(even[i]) + both(odd[i]))))
    }
}

/// In a form that the compiler vectorises.
#[inline(always)]
fn widen_f16(bits: u16) -> f32 {
    let (sign, shifted) = (u32::from(bits & 0x8000) << 16, u32::from(bits & 0x7fff) << 13);
    let rebased = shifted + (112 << 23);
    let size = match shifted >> 23 {
        0 => (f32::from_bits(rebased + (1 << 23)) - f32::from_bits(113 << 23)).to_bits(),
        31 => rebased + (112 << 23),
        _ => rebased,
    };
    f32::from_bits(sign | size)
}

// These two stay out of line, because copies of them in every kernel are slow to compile.

/// # Safety
/// As for [`Lanes::load_first`].
#[inline(never)]
unsafe fn load_few(from: *const f32, len: usize) -> F32x4 {
    // SAFETY: the caller vouches for `len` elements.
    lanes!(i => if i < len { unsafe { from.add(i).read_unaligned() } } else { 0.0 })
}

/// # Safety
/// As for [`Lanes::store_first`].
#[inline(never)]
unsafe fn store_few(vector: F32x4, to: *mut f32, len: usize) {
    for (i, &lane) in vector.0.iter().enumerate().take(len) {
        // SAFETY: the caller vouches for `len` elements.
        unsafe { to.add(i).write_unaligned(lane) }
    }
}
