//! Large `f32` products, cut up for the caches and the threads.

use super::block::{Block, Strided};
use super::coded::CodedMatrix;
use super::epilogue::Finish;
use super::halves::widen;
use super::matrix::{Listed, Matrix, PANEL, Panels};
use super::quantized::Columns;
use crate::buffer::Scratch;
use crate::size::{span, volume};
use crate::threads::{Shared, Threads};
use std::ops::Range;

/// The most steps of a sum that are taken before moving on to other sums.
const DEPTH: usize = 384;
/// Past this many steps, each cut of a sum starts from zero. One running sum would round away the
/// small terms after a large one, as in the gradient of logits over a vocabulary.
const LONG_SUM: usize = 16384;
/// The most rows and panels of the result in one task.
const TASK_ROWS: usize = 264;
const TASK_PANELS: usize = 4;
/// With this few rows, copying the right operand costs more than it saves.
const FEW_ROWS: usize = 8;

#[derive(Clone, Copy)]
pub(super) enum Left<'a> {
    Strided(Matrix<'a>),
    Listed(Listed<'a>),
}

#[derive(Clone, Copy)]
pub(super) enum Right<'a> {
    Strided(Matrix<'a>),
    /// One group's matrix.
    Packed(&'a Panels, usize),
    /// So many rows of 16-bit floats.
    Halves(&'a CodedMatrix, usize),
    Quantized(&'a Columns<'a>),
}

/// `count` products of `[m, k]` by `[k, n]`.
pub(super) struct Products<'a> {
    pub count: usize,
    pub m: usize,
    pub k: usize,
    pub n: usize,
    pub operands: &'a (dyn Fn(usize) -> (Left<'a>, Right<'a>) + Sync),
    pub finish: &'a Finish<'a, f32>,
    /// Whether the results are `[m, count, n]`, instead of `[count, m, n]`.
    pub side_by_side: bool,
}

/// Cuts `0..len` into the fewest ranges of about one length, a multiple of `unit` up to `most`.
/// Gives one range even for nothing.
pub(super) fn even_cuts(
    len: usize,
    most: usize,
    unit: usize,
) -> impl ExactSizeIterator<Item = Range<usize>> + Clone {
    let size =
        if len <= most { most } else { len.div_ceil(len.div_ceil(most)).next_multiple_of(unit) };
    let count = if len <= most { 1 } else { len.div_ceil(size) };
    (0..count).map(move |cut| cut * size..len.min((cut + 1) * size))
}

/// The ranges in which a sum of `k` products is taken.
pub(super) fn depth_cuts(k: usize) -> impl ExactSizeIterator<Item = Range<usize>> + Clone {
    even_cuts(k, DEPTH, 16)
}

impl Products<'_> {
    pub fn run(&self, out: &mut [f32], threads: Threads) {
        let &Self { count, m, k, n, .. } = self;
        assert_eq!(out.len(), volume([count, m, n]), "the output does not fit the product");
        let columns = if self.side_by_side { count * n } else { n };
        self.finish.check(columns, out.len());
        if out.is_empty() {
            return;
        }
        // Reading the right operand costs about as much as eight rows of arithmetic.
        let work = (count * (m + 8) * n).saturating_mul(k + 8) / 16;
        let wanted = match threads.count(work) {
            1 => 1,
            threads => 6 * threads,
        };
        let panels = n.div_ceil(PANEL);
        let mut down = m.div_ceil(TASK_ROWS);
        let task_panels = (count * down * panels / wanted).clamp(1, TASK_PANELS);
        let across = panels.div_ceil(task_panels);
        down = down.max(wanted.div_ceil(count * across).min(m / 48));
        let task_rows = m.div_ceil(down).next_multiple_of(6);
        let down = m.div_ceil(task_rows);

        let out = Shared(out.as_mut_ptr());
        threads.each(count * down * across, work, &|task| {
            let (product, task) = match self.side_by_side {
                true => (task % count, task / count),
                false => (task / (down * across), task % (down * across)),
            };
            // Neighbouring tasks, which one thread takes in turn, share the larger operand.
            let (row, column) =
                if m > n { (task / across, task % across) } else { (task % down, task / down) };
            let (row, column) = (row * task_rows, column * task_panels * PANEL);
            let (rows, columns) =
                (row..m.min(row + task_rows), column..n.min(column + task_panels * PANEL));
            // SAFETY: `out` holds every result, and no two tasks share an element.
            unsafe { self.task(product, rows, columns, out.get()) }
        });
    }

    /// # Safety
    /// `out` must hold all the results, and nothing else may use this block of it meanwhile.
    unsafe fn task(
        &self,
        product: usize,
        rows: Range<usize>,
        columns: Range<usize>,
        out: *mut f32,
    ) {
        let &Self { m, k, n, .. } = self;
        let (left, right) = (self.operands)(product);
        let left_shape = match left {
            Left::Strided(a) => a.shape(),
            Left::Listed(a) => a.shape(),
        };
        let right_shape = match right {
            Right::Strided(b) => b.shape(),
            Right::Packed(panels, _) => panels.shape(),
            Right::Halves(b, rows) => [rows, b.columns()],
            Right::Quantized(b) => b.shape,
        };
        assert_eq!((left_shape, right_shape), ([m, k], [k, n]), "the operands do not fit");
        let (start, first_channel, stride) = match self.side_by_side {
            true => (product * n, product * n, self.count * n),
            false => (product * m * n, 0, n),
        };
        let mut totals = (k > LONG_SUM).then(|| Scratch::<f32>::new(rows.len() * columns.len()));
        totals.iter_mut().for_each(|totals| totals.fill(0.0));

        let mut copied =
            Scratch::<f32>::new(depth_cuts(k).next().map_or(0, |steps| steps.len()) * PANEL);
        let mut left_rows = None;
        for steps in depth_cuts(k) {
            // Each step of a transposed operand is on another line, and they compete for few sets.
            let (left, corner) = match left {
                Left::Strided(a) if !a.has_dense_rows() && columns.len() > PANEL => {
                    let stride = 16 * (steps.len().div_ceil(16) | 1);
                    let copy = left_rows.get_or_insert_with(|| Scratch::new(rows.len() * stride));
                    a.pack(rows.clone(), steps.clone(), copy, stride);
                    (Left::Strided(Matrix::rows(copy, [rows.len(), steps.len()], stride)), [0, 0])
                }
                left => (left, [rows.start, steps.start]),
            };
            let left = (left, corner);
            for column in columns.clone().step_by(PANEL) {
                let (next_step, next_column) = match (column + PANEL < columns.end, steps.end < k) {
                    (false, true) => (steps.end, columns.start),
                    (false, false) => (0, column + PANEL),
                    (true, _) => (steps.start, column + PANEL),
                };
                let width = PANEL.min(n - column);
                let corner = start + rows.start * stride + column;
                let mut block = Block {
                    m: rows.len(),
                    k: steps.len(),
                    n: width,
                    c: out.wrapping_add(corner),
                    c_stride: stride as isize,
                    accumulate: steps.start > 0,
                    is_cold: steps.start == 0 || steps.end == k,
                    ..Block::EMPTY
                };
                if let Some(totals) = totals.as_mut().filter(|_| block.accumulate) {
                    let totals = &mut totals[(column - columns.start) * rows.len()..];
                    // SAFETY: the block is this task's, and the cut before this one has filled it.
                    unsafe { set_aside(&mut block, totals, steps.end == k) }
                }
                match right {
                    Right::Packed(panels, group) => {
                        let panel = panels.panel(group, column);
                        (block.b, block.b_stride) = (panel.at(steps.start, 0), panel.strides()[0]);
                        if next_column < n {
                            let next = panels.panel(group, next_column).at(next_step, 0);
                            block.upcoming = (next, steps.len() * PANEL);
                        }
                    }
                    Right::Halves(b, _) => {
                        widen(b, steps.clone(), column, &mut copied);
                        (block.b, block.b_stride) = (copied.as_ptr(), PANEL as isize);
                        // As much of the next task's panels, two halves to an element.
                        if column + columns.len() < n {
                            let next = b.panel(column + columns.len()).as_ptr().cast::<f32>();
                            let [start, len] = [steps.start, steps.len()].map(|it| it * PANEL / 2);
                            block.upcoming = (next.wrapping_add(start), len);
                        }
                    }
                    Right::Quantized(b) => {
                        b.widen(steps.clone(), column, &mut copied);
                        (block.b, block.b_stride) = (copied.as_ptr(), PANEL as isize);
                    }
                    Right::Strided(b)
                        if b.has_dense_rows() && (rows.len() <= FEW_ROWS || n <= PANEL) =>
                    {
                        (block.b, block.b_stride) = (b.at(steps.start, column), b.strides()[0]);
                    }
                    Right::Strided(b) => {
                        b.pack(steps.clone(), column..column + width, &mut copied, PANEL);
                        block.upcoming_runs = b.runs(
                            next_step..k.min(next_step + steps.len()),
                            next_column..n.min(next_column + PANEL),
                        );
                        (block.b, block.b_stride) = (copied.as_ptr(), PANEL as isize);
                    }
                }
                if steps.end == k {
                    block.tail = self.finish.tail(corner, first_channel + column);
                }
                // SAFETY: the operands have the product's shapes, and the block is this task's.
                unsafe { self.block(block, left, steps.end == k) }
            }
        }
    }

    /// Runs a block that lacks only its left operand, which comes with its first row and column.
    ///
    /// # Safety
    /// As for [`Block::run`].
    unsafe fn block(
        &self,
        mut block: Block,
        (left, [row, step]): (Left, [usize; 2]),
        is_last: bool,
    ) {
        let (rows, steps) = (row..row + block.m, step..step + block.k);
        match left {
            Left::Strided(a) => {
                (block.a, block.a_strides) = (a.at(rows.start, steps.start), a.strides());
                // SAFETY: these are elements of `a`, and the caller vouches for the rest.
                unsafe { block.run(Strided) }
            }
            Left::Listed(a) => {
                let offsets;
                (block.a, offsets) = a.block(rows, steps);
                // SAFETY: as above.
                unsafe { block.run(offsets) }
            }
        }
        if is_last && self.finish.outlasts_tail() {
            for row in 0..block.m as isize {
                // SAFETY: this is a row of the block.
                self.finish.after_tail(unsafe {
                    std::slice::from_raw_parts_mut(block.c.offset(row * block.c_stride), block.n)
                });
            }
        }
    }
}

/// Adds the block's sums to `totals`, and has it start from zero, or from those if it is the last cut.
///
/// # Safety
/// The block's results must be valid, and nothing else may use them meanwhile.
unsafe fn set_aside(block: &mut Block, totals: &mut [f32], is_last: bool) {
    for (row, totals) in (0..block.m as isize).zip(totals.chunks_exact_mut(block.n)) {
        // SAFETY: this is a row of the block.
        let sums = unsafe {
            std::slice::from_raw_parts_mut(block.c.offset(row * block.c_stride), block.n)
        };
        totals.iter_mut().zip(&*sums).for_each(|(total, sum)| *total += sum);
        if is_last {
            sums.copy_from_slice(totals);
        }
    }
    block.accumulate = is_last;
}

/// A product on the calling thread, which copies `b` only if its rows are not dense.
/// `out` has rows that start `stride` apart.
#[inline]
pub(crate) fn small_product(
    a: &Matrix,
    b: &Matrix,
    steps: Range<usize>,
    accumulate: bool,
    out: &mut [f32],
    stride: usize,
) {
    let ([m, k], [depth, n]) = (a.shape(), b.shape());
    assert!(k == depth && steps.end <= k, "the inner dimensions differ");
    if m == 0 {
        return;
    }
    assert!(n <= stride && span(m, stride, n) <= out.len(), "the output is too short");
    let mut block = Block {
        m,
        k: steps.len(),
        n,
        a: a.at(0, steps.start),
        a_strides: a.strides(),
        b: b.at(steps.start, 0),
        b_stride: b.strides()[0],
        c: out.as_mut_ptr(),
        c_stride: stride as isize,
        accumulate,
        ..Block::EMPTY
    };
    if b.has_dense_rows() {
        // SAFETY: the shapes were checked above.
        return unsafe { block.run(Strided) };
    }
    let width = n.min(PANEL).next_multiple_of(16);
    let mut copied = Scratch::<f32>::new(volume([steps.len(), width]));
    for column in (0..n).step_by(PANEL) {
        block.n = PANEL.min(n - column);
        b.pack(steps.clone(), column..column + block.n, &mut copied, width);
        (block.b, block.b_stride, block.c) =
            (copied.as_ptr(), width as isize, out.as_mut_ptr().wrapping_add(column));
        // SAFETY: as above, for one panel.
        unsafe { block.run(Strided) };
    }
}
