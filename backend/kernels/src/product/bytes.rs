//! Products with quantised weights. The left operand is rounded to bytes too, a block at a time,
//! and each block is summed exactly in integers.

use super::coded::{CodedMatrix, WIDTH};
use super::epilogue::Finish;
use crate::buffer::Scratch;
use crate::coding::{BLOCK, Coding, ROUNDER, largest_size, padded};
use crate::simd::{Dots, Lanes, prefetch_ahead, unrolled, with_dots, with_lanes};
use crate::size::volume;
use crate::threads::{Shared, Threads};

/// The most rows that share each vector of weights.
const ROWS: usize = 4;
/// About how much of the left operand meets each panel in turn, from the second-level cache.
const LEFT_BYTES: usize = 192 << 10;
/// The words of a block's 32 bytes.
const WORDS: usize = BLOCK / 4;

type Sums = [[f32; WIDTH]; ROWS];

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
    b: &CodedMatrix,
    finish: &Finish<f32>,
    out: &mut [f32],
    threads: Threads,
) {
    let (n, is_q4) = (b.columns(), b.coding() == Coding::Q4);
    assert_eq!(out.len(), volume([m, n]), "the output does not fit the product");
    let row_words = k.div_ceil(BLOCK) * with_dots!(D => block_words::<D>(is_q4));
    let mut left = Scratch::<u32>::new(volume([m, row_words]));
    threads.rows(&mut left, row_words, a.len(), &|first, left| {
        with_dots!(D => for (row, left) in a[first * k..].chunks(k).zip(left.chunks_mut(row_words)) {
            for (numbers, left) in row.chunks(BLOCK).zip(left.chunks_mut(block_words::<D>(is_q4))) {
                Rounded::new(numbers).spell::<D>(is_q4, left);
            }
        })
    });

    let task_rows = (LEFT_BYTES / (4 * row_words).max(1)).max(8 * ROWS);
    let task_rows = m.div_ceil(m.div_ceil(task_rows).max(1)).next_multiple_of(ROWS).max(ROWS);
    let (left, panels, out) = (&*left, n.div_ceil(WIDTH), Shared(out.as_mut_ptr()));
    threads.each(m.div_ceil(task_rows) * panels, volume([m + 4, n, k]) / 32, &|task| {
        let (first, column) = (task / panels * task_rows, task % panels * WIDTH);
        for row in (first..m.min(first + task_rows)).step_by(ROWS) {
            let (count, mut sums) = (ROWS.min(m - row), [[0.0; WIDTH]; ROWS]);
            let left = &left[row * row_words..][..count * row_words];
            with_dots!(D => kernel::<D>(is_q4, count)(left, b.panel(column), &mut sums));
            // SAFETY: `out` has `m` rows of `n`, and only this task has these.
            unsafe { finish.store(&sums[..count], [row, column], out.get()) }
        }
    });
}

#[inline(always)]
fn kernel<D: Dots>(is_q4: bool, rows: usize) -> fn(&[u32], &[u8], &mut Sums) {
    match (is_q4, rows) {
        (true, 1) => panel::<D, true, 1>,
        (true, 2) => panel::<D, true, 2>,
        (true, 3) => panel::<D, true, 3>,
        (true, _) => panel::<D, true, ROWS>,
        (false, 1) => panel::<D, false, 1>,
        (false, 2) => panel::<D, false, 2>,
        (false, 3) => panel::<D, false, 3>,
        (false, _) => panel::<D, false, ROWS>,
    }
}

/// Adds the product of `COUNT` rows and a panel to `sums`.
fn panel<D: Dots, const IS_Q4: bool, const COUNT: usize>(
    left: &[u32],
    weights: &[u8],
    sums: &mut Sums,
) {
    let coding = if IS_Q4 { Coding::Q4 } else { Coding::Q8 };
    let (size, words) = (WIDTH * coding.block_bytes(), block_words::<D>(IS_Q4));
    let row_words = weights.len() / size * words;
    assert_eq!(left.len(), COUNT * row_words, "the inner dimensions differ");
    D::enter(
        #[inline(always)]
        || {
            for (block, weights) in weights.chunks_exact(size).enumerate() {
                let left = left[block * words..].as_ptr();
                // The sums of a tile fill half of the registers.
                let vectors = if COUNT > 2 { 2 } else { (WIDTH / D::V::LANES).min(4) };
                for column in (0..WIDTH).step_by(vectors * D::V::LANES) {
                    // SAFETY: each row has this block, and the tile's columns are the panel's.
                    unsafe {
                        tile::<D, IS_Q4, COUNT>(left, row_words, weights, column, vectors, sums)
                    }
                }
            }
        },
    );
}

/// Adds the products of one block, for so many vectors of columns.
///
/// # Safety
/// `left` must have a block in each of `COUNT` rows, and `weights` one of a panel with those columns.
#[inline(always)]
unsafe fn tile<D: Dots, const IS_Q4: bool, const COUNT: usize>(
    left: *const u32,
    row_words: usize,
    weights: &[u8],
    column: usize,
    vectors: usize,
    out: &mut Sums,
) {
    let (lanes, steps) = (D::V::LANES, if IS_Q4 { WORDS / 2 } else { WORDS });
    let (parts, factors) = (parts::<D>(IS_Q4), parts::<D>(IS_Q4) * WORDS);
    let codes = weights.as_ptr().cast::<f32>();
    // SAFETY: the caller vouches for the words of both blocks.
    unsafe {
        macro_rules! word {
            ($row:expr, $at:expr) => {
                D::V::splat(f32::from_bits(*left.add($row * row_words + $at)))
            };
        }
        let mut sums = [[D::V::splat(0.0); 4]; COUNT];
        unrolled!(r < COUNT => unrolled!(v < vectors => sums[r][v] = word!(r, factors)));
        unrolled!(step < steps => {
            let (codes, halves) = (codes.add(step * WIDTH + column), if IS_Q4 { 2 } else { parts });
            let lines = (vectors * lanes).div_ceil(16);
            unrolled!(line < lines => prefetch_ahead(codes.add(16 * line).cast()));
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
        let scales = codes.add(steps * WIDTH).cast::<u16>().add(column);
        prefetch_ahead(scales.cast());
        unrolled!(v < vectors => {
            let scale = D::V::load_f16(scales.add(v * lanes));
            unrolled!(r < COUNT => {
                let whole = if IS_Q4 { D::total(sums[r][v]) } else { sums[r][v] };
                let to = out[r].as_mut_ptr().add(column + v * lanes);
                (whole.bits_as_number() * scale).mul_add(word!(r, factors + 1), D::V::load(to)).store(to);
            });
        });
    }
}
