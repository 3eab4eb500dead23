//! Products with quantised weights. The left operand is rounded to bytes too, a block at a time,
//! and each block is summed exactly in integers.

use super::coded::{CodedMatrix, WIDTH};
use super::epilogue::Finish;
use super::quantized::{Columns, Piece};
use crate::buffer::Scratch;
use crate::coding::{BLOCK, Coding, ROUNDER, largest_size, padded};
use crate::simd::{Dots, Lanes, prefetch, prefetch_ahead, unrolled, with_dots, with_lanes};
use crate::size::volume;
use crate::threads::{Shared, Threads};

/// The most rows that share each vector of weights.
pub(super) const ROWS: usize = 6;
/// About how much of the left operand meets each panel in turn, from the second-level cache.
const LEFT_BYTES: usize = 192 << 10;
/// Over how many tiles the next panel is prefetched.
const AHEAD_PARTS: usize = 4;
const LINE: usize = 64;
/// The words of a block's 32 bytes.
pub(super) const WORDS: usize = BLOCK / 4;

type Sums = [[f32; WIDTH]; ROWS];

#[derive(Clone, Copy)]
pub(super) enum Weights<'a> {
    Coded(&'a CodedMatrix),
    /// Of 4 or 8 bits, in blocks of 32 or more.
    Given(&'a Columns<'a>),
}

/// The factors of a panel of [given](Weights::Given) weights, for each `1 << shift` blocks.
#[derive(Default)]
struct Factors<'a> {
    scales: &'a [[f32; WIDTH]],
    zeros: &'a [[f32; WIDTH]],
    shift: u32,
}

/// A block of the left operand, as whole multiples of a scale.
pub(super) struct Rounded {
    whole: [i8; BLOCK],
    scale: f32,
}

impl Rounded {
    /// A block that is not finite gets a scale that is not, and so spoils its sums as it would have.
    #[inline(always)]
    fn new(numbers: &[f32]) -> Self {
        let numbers = padded(numbers);
        let scale = largest_size(&numbers) / 127.0;
        let inverse = if scale >= f32::MIN_POSITIVE { scale.recip() } else { 0.0 };
        let mut whole = [0; BLOCK];
        for (whole, number) in whole.iter_mut().zip(numbers) {
            *whole = (number * inverse + ROUNDER).to_bits() as i8;
        }
        Self { whole, scale }
    }

    /// In the order of weights that have neighbours in a byte: the low halves, and then the high.
    #[inline(always)]
    fn evens_first(mut self) -> Self {
        let pairs: [u16; BLOCK / 2] = bytemuck::cast(self.whole);
        for (at, pair) in pairs.map(u16::from_le).into_iter().enumerate() {
            (self.whole[at], self.whole[at + BLOCK / 2]) = (pair as i8, (pair >> 8) as i8);
        }
        self
    }

    /// What dense rows of `k` become.
    pub fn as_floats(a: &[f32], k: usize) -> Scratch<f32> {
        let mut out = Scratch::new(a.len());
        with_lanes!(V => for (row, out) in a.chunks(k.max(1)).zip(out.chunks_mut(k.max(1))) {
            for (numbers, out) in row.chunks(BLOCK).zip(out.chunks_mut(BLOCK)) {
                let Self { whole, scale } = Self::new(numbers);
                out.iter_mut().zip(whole).for_each(|(out, whole)| *out = f32::from(whole) * scale);
            }
        });
        out
    }

    /// Writes the words that [`tile`] reads: the factors, what the sums start from, and the scale.
    #[inline(always)]
    fn spell<D: Dots>(&self, is_q4: bool, out: &mut [u32]) {
        let (factors, rest) = out.split_at_mut(parts::<D>(is_q4) * WORDS);
        spell_factors(&self.whole, factors);
        // The weights are kept with an offset, which this takes out again.
        let sum: i32 = self.whole.iter().map(|&whole| i32::from(whole)).sum();
        let start = (sum * if is_q4 { -8 } else { -128 }).cast_unsigned();
        rest[0] = if is_q4 && D::IN_PAIRS { start & 0xffff } else { start };
        rest[1] = self.scale.to_bits();
    }
}

/// Writes a block of left factors: as they are, or if there is room, [in pairs](Dots::IN_PAIRS).
#[inline(always)]
pub(super) fn spell_factors(whole: &[i8; BLOCK], out: &mut [u32]) {
    if out.len() == WORDS {
        return bytemuck::cast_slice_mut(out).copy_from_slice(whole);
    }
    let pairs: [i16; BLOCK / 2] = bytemuck::cast(*whole);
    let halves: &mut [i16] = bytemuck::cast_slice_mut(out);
    for (at, pair) in pairs.into_iter().enumerate() {
        (halves[at], halves[at + BLOCK / 2]) = (pair << 8 >> 8, pair >> 8);
    }
}

/// How many words four left factors take.
const fn parts<D: Dots>(is_q4: bool) -> usize {
    if D::IN_PAIRS && !is_q4 { 2 } else { 1 }
}

/// The words of a block of the left operand.
const fn block_words<D: Dots>(is_q4: bool) -> usize {
    parts::<D>(is_q4) * WORDS + 2
}

/// Multiplies dense `[m, k]`.
pub(super) fn multiply_quantized(
    a: &[f32],
    [m, k]: [usize; 2],
    b: Weights,
    finish: &Finish<f32>,
    out: &mut [f32],
    threads: Threads,
) {
    let (n, is_q4, is_given) = match b {
        Weights::Coded(b) => (b.columns(), b.coding() == Coding::Q4, false),
        Weights::Given(b) => (b.shape[1], b.bits == 4, true),
    };
    assert_eq!(out.len(), volume([m, n]), "the output does not fit the product");
    let (words, tallest) = with_dots!(D => (block_words::<D>(is_q4), tallest::<D>()));
    let row_words = k.div_ceil(BLOCK) * words;
    // The rows of a tile are interleaved, a block at a time.
    let mut left = Scratch::<u32>::new(volume([m, row_words]));
    threads.rows(&mut left, tallest * row_words, a.len(), &|first, left| {
        let tiles =
            a[first * tallest * k..].chunks(tallest * k).zip(left.chunks_mut(tallest * row_words));
        with_dots!(D => for (rows, left) in tiles {
            let stride = rows.len() / k * words;
            for (row, numbers) in rows.chunks(k).enumerate() {
                for (block, numbers) in numbers.chunks(BLOCK).enumerate() {
                    let out = &mut left[block * stride + row * words..][..words];
                    let rounded = Rounded::new(numbers);
                    match is_q4 && is_given {
                        true => rounded.evens_first().spell::<D>(is_q4, out),
                        false => rounded.spell::<D>(is_q4, out),
                    }
                }
            }
        })
    });

    let task_rows = (LEFT_BYTES / (4 * row_words).max(1)).max(8 * tallest);
    let task_rows = m.div_ceil(m.div_ceil(task_rows).max(1)).next_multiple_of(tallest).max(tallest);
    let (left, panels, out) = (&*left, n.div_ceil(WIDTH), Shared(out.as_mut_ptr()));
    threads.each(m.div_ceil(task_rows) * panels, volume([m + 8, n, k]) / 32, &|task| {
        let (first, column) = (task / panels * task_rows, task % panels * WIDTH);
        let end = m.min(first + task_rows);
        let piece: Piece;
        let (weights, following, factors) = match b {
            Weights::Coded(b) => {
                let weights = b.panel(column);
                (weights, weights.as_ptr_range().end, Factors::default())
            }
            Weights::Given(b) => {
                piece = b.piece::<WIDTH>(0..k.next_multiple_of(BLOCK), column);
                let (scales, zeros) = (piece.scales.as_chunks().0, piece.zeros.as_chunks().0);
                let factors = Factors { scales, zeros, shift: b.block_shift - BLOCK.ilog2() };
                (bytemuck::cast_slice(&piece.words), b.words.at(0, column + WIDTH).cast(), factors)
            }
        };
        let mut sums = [[0.0; WIDTH]; ROWS];
        for (tile, row) in (first..end).step_by(tallest).enumerate() {
            let count = tallest.min(m - row);
            let left = &left[row * row_words..][..count * row_words];
            // The next panel arrives while this one is in use, a part with each tile.
            let next = following.wrapping_add(tile * weights.len() / AHEAD_PARTS);
            let ahead = if tile < AHEAD_PARTS { next } else { weights.as_ptr() };
            with_dots!(D => kernel::<D>(is_q4, is_given, count)(left, weights, &factors, ahead, &mut sums));
            // SAFETY: `out` has `m` rows of `n`, and only this task has these.
            unsafe { finish.store(&mut sums[..count], [row, column], out.get()) }
        }
    });
}

/// The rows of a tile, whose sums leave registers for the operands.
pub(super) const fn tallest<D: Dots>() -> usize {
    if D::IN_PAIRS { 4 } else { ROWS }
}

type Kernel = fn(&[u32], &[u8], &Factors, *const u8, &mut Sums);

#[inline(always)]
fn kernel<D: Dots>(is_q4: bool, is_given: bool, rows: usize) -> Kernel {
    #[inline(always)]
    fn of<D: Dots, const IS_Q4: bool, const IS_GIVEN: bool>(rows: usize) -> Kernel {
        match rows {
            1 => panel::<D, IS_Q4, IS_GIVEN, 1>,
            2 => panel::<D, IS_Q4, IS_GIVEN, 2>,
            3 => panel::<D, IS_Q4, IS_GIVEN, 3>,
            5 if const { tallest::<D>() == ROWS } => panel::<D, IS_Q4, IS_GIVEN, 5>,
            6 if const { tallest::<D>() == ROWS } => panel::<D, IS_Q4, IS_GIVEN, 6>,
            _ => panel::<D, IS_Q4, IS_GIVEN, 4>,
        }
    }
    match (is_q4, is_given) {
        (true, false) => of::<D, true, false>(rows),
        (false, false) => of::<D, false, false>(rows),
        (true, true) => of::<D, true, true>(rows),
        (false, true) => of::<D, false, true>(rows),
    }
}

/// The product of `COUNT` rows and a panel. A full tile prefetches a part of a panel from `ahead` on.
fn panel<D: Dots, const IS_Q4: bool, const IS_GIVEN: bool, const COUNT: usize>(
    left: &[u32],
    weights: &[u8],
    factors: &Factors,
    ahead: *const u8,
    out: &mut Sums,
) {
    D::enter(
        #[inline(always)]
        move || {
            let coding = if IS_Q4 { Coding::Q4 } else { Coding::Q8 };
            let bytes = if IS_GIVEN { coding.code_bytes() } else { coding.block_bytes() };
            let (size, words) = (WIDTH * bytes, COUNT * block_words::<D>(IS_Q4));
            assert_eq!(left.len(), weights.len() / size * words, "the inner dimensions differ");
            let (lanes, is_full) = (D::V::LANES, COUNT == tallest::<D>());
            let vectors = if COUNT > 2 { 2 } else { (WIDTH / lanes).min(4) };
            for column in (0..WIDTH).step_by(vectors * lanes) {
                let mut totals = [[D::V::splat(0.0); 4]; COUNT];
                let blocks = weights.chunks_exact(size).zip(left.chunks_exact(words));
                for (block, (weights, left)) in blocks.enumerate() {
                    let part = if is_full { size / AHEAD_PARTS } else { size };
                    let lines = part.div_ceil(LINE);
                    unrolled!(line < lines => match is_full || IS_GIVEN {
                        true => prefetch(ahead.wrapping_add(block * part + line * LINE).cast()),
                        false => prefetch_ahead(weights.as_ptr().wrapping_add(line * LINE)),
                    });
                    let at = block >> factors.shift;
                    let given = if IS_GIVEN {
                        Some([&factors.scales[at], &factors.zeros[at]])
                    } else {
                        None
                    };
                    // SAFETY: these are a block of each row and of a panel, which has the columns.
                    unsafe {
                        tile::<D, IS_Q4, COUNT>(
                            left.as_ptr(),
                            weights,
                            given,
                            column,
                            vectors,
                            &mut totals,
                        )
                    }
                }
                unrolled!(r < COUNT => unrolled!(v < vectors => {
                    totals[r][v].write(&mut out[r][column + v * lanes..])
                }));
            }
        },
    );
}

/// Adds the products of one block, for so many vectors of columns. Unless scales and zero points are
/// `given`, the scales follow the codes.
///
/// # Safety
/// `left` must have a block of `COUNT` rows, and `weights` one of a panel with those columns.
#[inline(always)]
unsafe fn tile<D: Dots, const IS_Q4: bool, const COUNT: usize>(
    left: *const u32,
    weights: &[u8],
    given: Option<[&[f32; WIDTH]; 2]>,
    column: usize,
    vectors: usize,
    totals: &mut [[D::V; 4]; COUNT],
) {
    let (lanes, steps) = (D::V::LANES, if IS_Q4 { WORDS / 2 } else { WORDS });
    let (parts, factors) = (parts::<D>(IS_Q4), parts::<D>(IS_Q4) * WORDS);
    let codes = weights.as_ptr().cast::<f32>();
    // SAFETY: the caller vouches for the words of both blocks.
    unsafe {
        macro_rules! word {
            ($row:expr, $at:expr) => {
                D::V::splat(f32::from_bits(*left.add($row * block_words::<D>(IS_Q4) + $at)))
            };
        }
        let mut sums = [[D::V::splat(0.0); 4]; COUNT];
        unrolled!(r < COUNT => unrolled!(v < vectors => sums[r][v] = word!(r, factors)));
        unrolled!(step < steps => {
            let (codes, halves) = (codes.add(step * WIDTH + column), if IS_Q4 { 2 } else { parts });
            unrolled!(half < halves => {
                let mut right = [D::V::splat(0.0); 4];
                unrolled!(v < vectors => {
                    let bytes = D::V::load(codes.add(v * lanes));
                    let nibble = D::V::splat(f32::from_bits(0x0f0f_0f0f));
                    right[v] = match (IS_Q4, half) {
                        (true, 0) => bytes.and(nibble),
                        (true, _) => D::shift_nibble(bytes).and(nibble),
                        (false, _) => D::part(bytes, half == 1),
                    };
                });
                unrolled!(r < COUNT => {
                    let left = word!(r, half * steps + step);
                    unrolled!(v < vectors => sums[r][v] = match IS_Q4 {
                        true => D::add_nibbles(sums[r][v], right[v], left),
                        false => D::add_bytes(sums[r][v], right[v], left),
                    });
                });
            });
        });
        macro_rules! number {
            ($sums:expr) => {
                (if IS_Q4 { D::total($sums) } else { $sums }).bits_as_number()
            };
        }
        unrolled!(v < vectors => {
            let at = column + v * lanes;
            let scale = match given {
                Some([scales, _]) => D::V::load(scales.as_ptr().add(at)),
                None => D::V::load_f16(codes.add(steps * WIDTH).cast::<u16>().add(at)),
            };
            unrolled!(r < COUNT => {
                let mut whole = number!(sums[r][v]);
                if let Some([_, zeros]) = given {
                    // The sums started from what takes out a zero point in the middle.
                    let share = D::V::splat(if IS_Q4 { 1.0 / 8.0 } else { 1.0 / 128.0 });
                    let excess = D::V::load(zeros.as_ptr().add(at)).mul_add(share, D::V::splat(-1.0));
                    whole = number!(word!(r, factors)).mul_add(excess, whole);
                }
                totals[r][v] = (whole * scale).mul_add(word!(r, factors + 1), totals[r][v]);
            });
        });
    }
}
