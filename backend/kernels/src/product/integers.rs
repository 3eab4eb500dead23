//! Exact products of 8-bit integers, each less a zero point, in `i32`.
//!
//! The instructions want signed factors on the left and unsigned ones on the right. Flipping the top
//! bit moves the other kind by 128, as a zero point does, and both are taken out of the finished sums.

use super::bytes::{ROWS, WORDS, spell_factors, tallest};
use super::matrix::PANEL;
use crate::buffer::{Buffer, Scratch, typed_mut};
use crate::coding::BLOCK;
use crate::dense::{dense, dense_bytes};
use crate::ops::Type;
use crate::simd::{Dots, Lanes, prefetch, prefetch_ahead, unrolled, with_dots};
use crate::size::volume;
use crate::threads::{Shared, Threads};
use crate::view::{View, check_output};

/// The rows of one task.
const TASK_ROWS: usize = 24 * ROWS;

type Sums = [[i32; PANEL]; ROWS];

/// The right operand `[k, n]` of many products, of `i8` or `u8`.
///
/// It is cut into panels of columns. A panel has four rows of each column after another.
#[derive(Clone, Debug)]
pub struct IntegerMatrix {
    shape: [usize; 2],
    /// What makes an element unsigned.
    flip: u8,
    panels: Buffer,
    /// For each column, the sum of its unsigned elements.
    totals: Vec<i32>,
}

impl IntegerMatrix {
    /// Packs a matrix.
    pub fn new(b: &View) -> Self {
        let shape @ [k, n] = b.shape().try_into().expect("a matrix has two axes");
        let panels = Buffer::zeroed(volume([n.div_ceil(PANEL), k.div_ceil(BLOCK), BLOCK, PANEL]));
        let mut matrix = Self { shape, flip: 0x80 - signing(b.ty()), panels, totals: vec![0; n] };
        let (size, flip) = (matrix.panel_bytes(), matrix.flip);
        for (row, elements) in dense_bytes(b, Threads::One).chunks(n.max(1)).enumerate() {
            for (panel, elements) in elements.chunks(PANEL).enumerate() {
                let words = &mut matrix.panels[panel * size + row / 4 * 4 * PANEL..][..4 * PANEL];
                for (word, element) in words.as_chunks_mut::<4>().0.iter_mut().zip(elements) {
                    word[row % 4] = element ^ flip;
                }
            }
            for (total, element) in matrix.totals.iter_mut().zip(elements) {
                *total = total.wrapping_add(i32::from(element ^ flip));
            }
        }
        matrix
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        self.panels.len() + size_of_val(&self.totals[..])
    }

    /// `(a - zeros[0]) x (self - zeros[1])`, for `[m, k]` of `i8` or `u8`. The zero points are `i32`:
    /// one for all, or one for each row of `a` and each column of this matrix.
    pub fn multiply(&self, a: &View, zeros: [&View; 2], out: &mut [u8], threads: Threads) {
        let ([m, k], [depth, n]) = (a.shape().try_into().expect("it has two axes"), self.shape);
        assert_eq!(k, depth, "cannot multiply {a:?} by {:?}", self.shape);
        check_output(out, Type::I32, volume([m, n]));
        let (flip, a) = (signing(a.ty()), &*dense_bytes(a, threads));
        let row_zeros = moved(zeros[0], m, -i32::from(flip));
        let column_zeros = moved(zeros[1], n, i32::from(self.flip));

        // Each row ends with the sum of its elements less their zero point.
        let block_words = with_dots!(D => block_words::<D>());
        let row_words = k.div_ceil(BLOCK) * block_words + 1;
        let mut left = Scratch::<u32>::new(volume([m, row_words]));
        threads.rows(&mut left, row_words, a.len() / 4, &|first, left| {
            with_dots!(D => for (row, left) in (first..).zip(left.chunks_mut(row_words)) {
                let total = spell::<D>(&a[row * k..][..k], flip, left);
                let total = total.wrapping_sub(row_zeros[row].wrapping_mul(k as i32));
                left[row_words - 1] = total.cast_unsigned();
            })
        });

        let (left, panels) = (&*left, n.div_ceil(PANEL));
        let out = Shared(typed_mut::<i32>(out).as_mut_ptr());
        threads.each(m.div_ceil(TASK_ROWS) * panels, volume([m + 4, n, k]) / 32, &|task| {
            let (first, column) = (task / panels * TASK_ROWS, task % panels * PANEL);
            let panel = &self.panels[column / PANEL * self.panel_bytes()..][..self.panel_bytes()];
            let (width, end) = (PANEL.min(n - column), m.min(first + TASK_ROWS));
            let (totals, zeros) = (&self.totals[column..][..width], &column_zeros[column..][..width]);
            let mut sums = [[0; PANEL]; ROWS];
            with_dots!(D => for row in (first..end).step_by(tallest::<D>()) {
                let count = tallest::<D>().min(end - row);
                let left = &left[row * row_words..][..count * row_words];
                for at in (0..count * PANEL).step_by(16) {
                    prefetch(out.get().wrapping_add((row + at / PANEL) * n + column + at % PANEL).cast());
                }
                kernel::<D>(count)(left, panel, &mut sums);
                for (row, (sums, left)) in (row..).zip(sums.iter().zip(left.chunks(row_words))) {
                    let (zero, total) = (row_zeros[row], left[row_words - 1].cast_signed());
                    // SAFETY: `out` has `m` rows of `n`, and only this task has these.
                    let out = unsafe { std::slice::from_raw_parts_mut(out.get().add(row * n + column), width) };
                    for ((out, sum), (others, other)) in out.iter_mut().zip(sums).zip(totals.iter().zip(zeros)) {
                        let excess = zero.wrapping_mul(*others).wrapping_add(total.wrapping_mul(*other));
                        *out = sum.wrapping_sub(excess);
                    }
                }
            });
        });
    }

    fn panel_bytes(&self) -> usize {
        self.shape[0].next_multiple_of(BLOCK) * PANEL
    }
}

/// What makes an element of this type signed.
fn signing(ty: Type) -> u8 {
    assert!(matches!(ty, Type::I8 | Type::U8), "{ty:?} has more than 8 bits");
    if ty == Type::U8 { 0x80 } else { 0 }
}

/// `count` zero points, of elements that have moved by this much.
fn moved(zeros: &View, count: usize, by: i32) -> Vec<i32> {
    let zeros = dense::<i32>(zeros, Threads::One);
    assert!([1, count].contains(&zeros.len()), "there are {} zero points", zeros.len());
    zeros.iter().cycle().take(count).map(|zero| zero.wrapping_add(by)).collect()
}

const fn block_words<D: Dots>() -> usize {
    if D::IN_PAIRS { 2 * WORDS } else { WORDS }
}

/// Writes the words of a row of the left operand, and gives the sum of its signed elements.
#[inline(always)]
fn spell<D: Dots>(row: &[u8], flip: u8, out: &mut [u32]) -> i32 {
    let ((blocks, rest), mut last) = (row.as_chunks::<BLOCK>(), [flip; BLOCK]);
    last[..rest.len()].copy_from_slice(rest);
    for (block, out) in blocks.iter().chain([&last]).zip(out.chunks_exact_mut(block_words::<D>())) {
        let mut whole = [0; BLOCK];
        unrolled!(at < BLOCK => whole[at] = (block[at] ^ flip).cast_signed());
        spell_factors(&whole, out);
    }
    row.iter()
        .fold(0, |total: i32, element| total.wrapping_add((element ^ flip).cast_signed().into()))
}

#[inline(always)]
fn kernel<D: Dots>(rows: usize) -> fn(&[u32], &[u8], &mut Sums) {
    match rows {
        1 => tiles::<D, 1>,
        2 => tiles::<D, 2>,
        3 => tiles::<D, 3>,
        5 if const { tallest::<D>() == ROWS } => tiles::<D, 5>,
        6 if const { tallest::<D>() == ROWS } => tiles::<D, 6>,
        _ => tiles::<D, 4>,
    }
}

/// The products of `COUNT` rows and a panel.
fn tiles<D: Dots, const COUNT: usize>(left: &[u32], panel: &[u8], out: &mut Sums) {
    let steps = panel.len() / (4 * PANEL);
    let row_words = steps * (block_words::<D>() / WORDS) + 1;
    assert_eq!(left.len(), COUNT * row_words, "the inner dimensions differ");
    assert!(steps.is_multiple_of(WORDS), "a panel has whole blocks");
    let (left, panel) = (left.as_ptr().cast::<f32>(), panel.as_ptr().cast::<f32>());
    D::enter(
        #[inline(always)]
        // SAFETY: each row has `parts` words for each step, and the panel a word for each column.
        || unsafe {
            // What the closure captures is no constant to the compiler, and unrolls nothing.
            let (parts, lanes) = (block_words::<D>() / WORDS, D::V::LANES);
            let vectors = D::V::REGISTERS / 8;
            for column in (0..PANEL).step_by(vectors * lanes) {
                let mut sums = [[D::V::splat(0.0); 4]; COUNT];
                for step in 0..steps {
                    let words = panel.add(step * PANEL + column);
                    let left = left.add(step / WORDS * WORDS * parts + step % WORDS);
                    prefetch_ahead(words.cast());
                    unrolled!(part < parts => {
                        let mut right = [D::V::splat(0.0); 4];
                        unrolled!(v < vectors => right[v] = D::part(D::V::load(words.add(v * lanes)), part == 1));
                        unrolled!(r < COUNT => {
                            let left = D::V::splat(*left.add(r * row_words + part * WORDS));
                            unrolled!(v < vectors => sums[r][v] = D::add_bytes(sums[r][v], right[v], left));
                        });
                    });
                }
                unrolled!(r < COUNT => unrolled!(v < vectors => {
                    sums[r][v].store(out[r][column + v * lanes..][..lanes].as_mut_ptr().cast())
                }));
            }
        },
    );
}
