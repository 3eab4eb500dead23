//! Weights in fewer bits, as blocks of 32 along a line.
//!
//! A block is its codes, and for `Q8` and `Q4` then its `f16` scale. A line that does not fill its
//! last block is padded with zeros.

use crate::buffer::{Scratch, typed_mut};
use crate::convert::convert;
use crate::dense::{dense, dense_bytes};
use crate::ops::Type;
use crate::simd::with_lanes;
use crate::size::volume;
use crate::threads::Threads;
use crate::view::{View, check_output};
use half::f16;

pub(crate) const BLOCK: usize = Coding::BLOCK;

/// How many lines are gathered at a time, so that those of a transposed matrix share cache lines.
const LINES: usize = 16;

/// Adding it to a small `f32` leaves the nearest whole number in the low bits.
pub(crate) const ROUNDER: f32 = 12_582_912.0;

/// How a block of weights is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Coding {
    /// Each as an `f16`.
    F16,
    /// Each as a `bf16`.
    Bf16,
    /// Each as a byte that is 128 more than its multiple of the scale.
    Q8,
    /// Each as four bits that are 8 more than its multiple of the scale. The low bits of the bytes
    /// have the first half of the block.
    Q4,
}

/// A weight that a coding has no number for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OutOfRange(pub f32);

impl Coding {
    /// The weights of a block.
    pub const BLOCK: usize = 32;

    /// The size of a block.
    pub const fn block_bytes(self) -> usize {
        self.code_bytes() + if self.half().is_some() { 0 } else { 2 }
    }

    pub(crate) const fn code_bytes(self) -> usize {
        match self {
            Self::F16 | Self::Bf16 => 2 * BLOCK,
            Self::Q8 => BLOCK,
            Self::Q4 => BLOCK / 2,
        }
    }

    /// The type of the codes, if they are floats.
    pub(crate) const fn half(self) -> Option<Type> {
        match self {
            Self::F16 => Some(Type::F16),
            Self::Bf16 => Some(Type::BF16),
            Self::Q8 | Self::Q4 => None,
        }
    }

    /// Turns floats `[lines, k]` into bytes `[lines, blocks, block_bytes]`.
    ///
    /// # Errors
    /// For a finite weight that would become infinite, and in `Q8` and `Q4` for one that is not finite.
    pub fn encode(self, x: &View, out: &mut [u8]) -> Result<(), OutOfRange> {
        let [lines, k] = x.shape().try_into().expect("a matrix has two axes");
        let line_bytes = volume([k.div_ceil(BLOCK), self.block_bytes()]);
        check_output(out, Type::U8, volume([lines, line_bytes]));
        if out.is_empty() {
            return Ok(());
        }
        for (first, out) in (0..).step_by(LINES).zip(out.chunks_mut(LINES * line_bytes)) {
            let some = x.with_layout(x.layout().slice(0, first, 1, out.len() / line_bytes));
            let some = dense::<f32>(&some, Threads::One);
            for (line, out) in some.chunks(k).zip(out.chunks_mut(line_bytes)) {
                match self.half() {
                    Some(ty) => narrow(line, ty, out)?,
                    None => with_lanes!(V => self.quantize_line(line, out))?,
                }
            }
        }
        Ok(())
    }

    /// Turns bytes `[.., block_bytes]` into `f32` `[.., 32]`.
    pub fn decode(self, blocks: &View, out: &mut [u8], threads: Threads) {
        let size = self.block_bytes();
        assert_eq!((blocks.ty(), blocks.shape().last()), (Type::U8, Some(&size)));
        check_output(out, Type::F32, volume([blocks.layout().len() / size, BLOCK]));
        let (blocks, out) = (&*dense_bytes(blocks, threads), typed_mut::<f32>(out));
        threads.rows(out, BLOCK, out.len(), &|first, out| {
            let blocks = &blocks[first * size..][..out.len() / BLOCK * size];
            match self.half() {
                Some(ty) => {
                    let mut aligned = Scratch::<u8>::new(blocks.len());
                    aligned.copy_from_slice(blocks);
                    convert(ty, &aligned, Type::F32, bytemuck::cast_slice_mut(out));
                }
                None => with_lanes!(V => {
                    for (block, out) in blocks.chunks(size).zip(out.as_chunks_mut().0) {
                        self.dequantize(block, out);
                    }
                }),
            }
        });
    }

    #[inline(always)]
    fn quantize_line(self, line: &[f32], out: &mut [u8]) -> Result<(), OutOfRange> {
        for (weights, out) in line.chunks(BLOCK).zip(out.chunks_mut(self.block_bytes())) {
            self.quantize(&padded(weights), out)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn quantize(self, weights: &[f32; BLOCK], out: &mut [u8]) -> Result<(), OutOfRange> {
        let size = largest_size(weights);
        let mut is_positive = false;
        weights.iter().for_each(|&weight| is_positive |= weight == size);
        let extreme = if is_positive { size } else { -size };
        // Four bits reach from -8 to 7, and the extreme takes the longer side.
        let (exact, least, most) = match self {
            Self::Q4 => (extreme / -8.0, -8.0, 7.0),
            _ => (size / 127.0, -127.0, 127.0),
        };
        let mut scale = f16::from_f32(exact);
        if !scale.is_finite() {
            return Err(OutOfRange(extreme));
        }
        // Small scales are coarse, and one that was rounded down would clip the extreme.
        if !scale.is_normal() && scale.to_f32().abs() < exact.abs() {
            scale = f16::from_bits(scale.to_bits() + 1);
        }
        // Nor may one that was rounded up take an `f16` weight to infinity.
        if scale.to_f32() * most > f16::MAX.to_f32() && size <= f16::MAX.to_f32() {
            scale = f16::from_bits(scale.to_bits() - 1);
        }
        let inverse = if scale.to_f32() == 0.0 { 0.0 } else { scale.to_f32().recip() };
        let mut whole = [0_u8; BLOCK];
        for (whole, weight) in whole.iter_mut().zip(weights) {
            *whole = ((weight * inverse).clamp(least, most) + ROUNDER).to_bits() as u8;
        }
        let (codes, scale_bytes) = out.split_at_mut(self.code_bytes());
        scale_bytes.copy_from_slice(&scale.to_ne_bytes());
        if self == Self::Q4 {
            for (at, code) in codes[..BLOCK / 2].iter_mut().enumerate() {
                *code = whole[at].wrapping_add(8) | whole[at + BLOCK / 2].wrapping_add(8) << 4;
            }
        } else {
            codes[..BLOCK].iter_mut().zip(whole).for_each(|(code, whole)| *code = whole ^ 128);
        }
        Ok(())
    }

    #[inline(always)]
    fn dequantize(self, block: &[u8], out: &mut [f32; BLOCK]) {
        let (codes, &scale) = block.split_last_chunk().expect("a block has a scale");
        let scale = f16::from_ne_bytes(scale).to_f32();
        if self == Self::Q4 {
            for (at, code) in codes[..BLOCK / 2].iter().enumerate() {
                out[at] = (f32::from(code & 15) - 8.0) * scale;
                out[at + BLOCK / 2] = (f32::from(code >> 4) - 8.0) * scale;
            }
        } else {
            for (out, &code) in out.iter_mut().zip(&codes[..BLOCK]) {
                *out = (f32::from(code) - 128.0) * scale;
            }
        }
    }
}

/// Rounds a line to a 16-bit float, and pads it.
fn narrow(line: &[f32], ty: Type, out: &mut [u8]) -> Result<(), OutOfRange> {
    let mut halves = Scratch::<u16>::new(line.len());
    convert(Type::F32, bytemuck::cast_slice(line), ty, halves.bytes_mut());
    let (codes, padding) = out.split_at_mut(2 * line.len());
    codes.copy_from_slice(halves.bytes_mut());
    padding.fill(0);
    let infinity = if ty == Type::F16 { 0x7c00 } else { 0x7f80 };
    let is_lost = |(weight, half): &(&f32, &u16)| (*half & 0x7fff == infinity) & weight.is_finite();
    // The search that stops early is the slower one.
    if !line.iter().zip(&*halves).fold(false, |any, pair| any | is_lost(&pair)) {
        return Ok(());
    }
    line.iter().zip(&*halves).find(is_lost).map_or(Ok(()), |(&weight, _)| Err(OutOfRange(weight)))
}

/// Up to a block of numbers, and zeros after them.
#[inline(always)]
pub(crate) fn padded(numbers: &[f32]) -> [f32; BLOCK] {
    numbers.try_into().unwrap_or_else(|_| {
        let mut block = [0.0; BLOCK];
        block[..numbers.len()].copy_from_slice(numbers);
        block
    })
}

/// The largest magnitude, or a NaN if there is one.
#[inline(always)]
pub(crate) fn largest_size(block: &[f32; BLOCK]) -> f32 {
    let mut largest = 0;
    for number in block {
        largest = number.abs().to_bits().max(largest);
    }
    f32::from_bits(largest)
}
