//! A matrix in a [`Coding`], laid out for products.

use super::bytes::{Rounded, Weights, multiply_quantized};
use super::epilogue::{Epilogue, Finish};
use super::gemm::{Right, small_product};
use super::halves::{FEW_ROWS, multiply_few};
use super::matmul::by_one_matrix;
use super::matrix::Matrix;
use crate::buffer::{Buffer, Scratch, typed_mut};
use crate::coding::{BLOCK, Coding};
use crate::dense::{Widened, dense, dense_bytes, write_as};
use crate::error::Error;
use crate::index::Indices;
use crate::layout::Layout;
use crate::movement::copy_into;
use crate::ops::Type;
use crate::size::volume;
use crate::threads::Threads;
use crate::view::{View, check_output};

/// The columns of a panel.
pub(super) const WIDTH: usize = 32;

/// The right operand `[k, n]` of many products. Each column is a line of blocks.
///
/// It is cut into panels of 32 columns. A panel has one block of each column after another, with
/// their codes interleaved so that a vector holds those of neighbouring columns, and then their scales.
#[derive(Clone, Debug)]
pub struct CodedMatrix {
    coding: Coding,
    blocks: usize,
    columns: usize,
    panels: Buffer,
}

impl CodedMatrix {
    /// So many columns of so many blocks, to [write](Self::write) a piece at a time.
    pub fn zeroed(coding: Coding, [columns, blocks]: [usize; 2]) -> Self {
        let bytes = volume([columns.div_ceil(WIDTH), blocks, WIDTH, coding.block_bytes()]);
        Self { coding, blocks, columns, panels: Buffer::zeroed_for_full_use(bytes) }
    }

    /// Replaces bytes `[columns, blocks, block_bytes]`, from this column and block on.
    pub fn write(&mut self, [column, block]: [usize; 2], lines: &View) {
        let (coding, size) = (self.coding, self.coding.block_bytes());
        let [columns, blocks, bytes] = lines.shape().try_into().expect("lines have three axes");
        let is_inside = column + columns <= self.columns && block + blocks <= self.blocks;
        assert!(is_inside && bytes == size, "{lines:?} reaches outside the matrix");
        let lines = dense_bytes(lines, Threads::One);
        for (number, from) in lines.chunks(size).enumerate() {
            let (column, block) = (column + number / blocks, block + number % blocks);
            let start = self.start(column, block);
            let to = &mut self.panels[start..][..WIDTH * size];
            each_piece(coding, column % WIDTH, |line, panel, len| {
                to[panel..][..len].copy_from_slice(&from[line..][..len]);
            });
        }
    }

    /// Gives the blocks of whole columns, from this one on, until `out` is full.
    pub fn read(&self, first: usize, out: &mut [u8]) {
        let size = self.coding.block_bytes();
        for (number, to) in out.chunks_mut(size).enumerate() {
            let column = first + number / self.blocks;
            let from = &self.panels[self.start(column, number % self.blocks)..][..WIDTH * size];
            each_piece(self.coding, column % WIDTH, |line, panel, len| {
                to[line..][..len].copy_from_slice(&from[panel..][..len]);
            });
        }
    }

    /// What [`gather`](crate::gather) takes along axis 0 of `[columns, blocks, block_bytes]`.
    ///
    /// # Errors
    /// [`Error::IndexOutOfRange`] for the first such index.
    pub fn gather(&self, indices: &View, out: &mut [u8]) -> Result<(), Error> {
        let line_bytes = self.blocks * self.coding.block_bytes();
        check_output(out, Type::U8, volume([indices.layout().len(), line_bytes]));
        let indices = Indices::new(indices, self.columns, None)?;
        for (number, out) in out.chunks_mut(line_bytes.max(1)).enumerate() {
            self.read(indices.get(number).expect("the whole axis is at hand"), out);
        }
        Ok(())
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        self.panels.len()
    }

    /// Multiplies floats `[.., k]` by this matrix, giving `[.., n]` of the type `ty`.
    ///
    /// In `Q8` and `Q4` each block of `a` is first rounded to 8 bits and a scale.
    pub fn multiply(
        &self,
        a: &View,
        ty: Type,
        epilogue: &Epilogue,
        out: &mut [u8],
        threads: Threads,
    ) {
        let (&k, rows) = a.shape().split_last().expect("a matrix has two axes");
        let (m, n) = (volume(rows.iter().copied()), self.columns);
        assert_eq!(k.div_ceil(BLOCK), self.blocks, "cannot multiply {a:?} by {self:?}");
        if self.coding.half().is_some() && (m > FEW_ROWS || k == 0) {
            let a = Widened::new(a, threads);
            return by_one_matrix(&a.view(), Right::Halves(self, k), n, ty, epilogue, out, threads);
        }
        check_output(out, ty, volume([m, n]));
        let a = dense::<f32>(a, threads);
        write_as(ty, out, threads, |out| {
            let finish = &Finish::new(epilogue, ty, n, out.len());
            match self.coding.half() {
                Some(_) => multiply_few(&a, k, self, finish, out, threads),
                None => multiply_quantized(&a, [m, k], Weights::Coded(self), finish, out, threads),
            }
        });
    }

    pub(super) fn coding(&self) -> Coding {
        self.coding
    }

    pub(super) fn columns(&self) -> usize {
        self.columns
    }

    /// All blocks of the panel that has this column.
    pub(super) fn panel(&self, column: usize) -> &[u8] {
        &self.panels[self.start(column, 0)..][..self.blocks * WIDTH * self.coding.block_bytes()]
    }

    /// Replaces a block of 16-bit floats, from a row and a column that starts a panel.
    pub(super) fn write_halves(
        &mut self,
        [row, column]: [usize; 2],
        block: &View,
        threads: Threads,
    ) {
        let [rows, columns] = block.shape().try_into().expect("a matrix has two axes");
        assert!(column.is_multiple_of(WIDTH), "{column} starts no panel");
        let (first, size) = (self.start(column, 0), self.start(WIDTH, 0));
        let panels = &mut self.panels[first..][..columns.div_ceil(WIDTH) * size];
        threads.rows(panels, size, rows * columns, &|first, panels| {
            for (start, panel) in (first * WIDTH..).step_by(WIDTH).zip(panels.chunks_mut(size)) {
                let from = block.layout().slice(1, start, 1, WIDTH.min(columns - start));
                let to = Layout::new(row * WIDTH, from.shape(), &[WIDTH as isize, 1]);
                copy_into(&block.with_layout(from), panel, &to, Threads::One);
            }
        });
    }

    /// The first `k` rows of 16-bit floats, from a column to the end of its panel.
    pub(super) fn halves_from(&self, column: usize, k: usize) -> View<'_> {
        let (ty, first) = (self.coding.half().expect("it has floats"), column % WIDTH);
        let shape = [k, (WIDTH - first).min(self.columns - column)];
        View::new(ty, self.panel(column), Layout::new(first, &shape, &[WIDTH as isize, 1]))
    }

    fn start(&self, column: usize, block: usize) -> usize {
        (column / WIDTH * self.blocks + block) * WIDTH * self.coding.block_bytes()
    }
}

/// Visits the pieces of a column's block: where each is in a line, where in a panel, and its bytes.
#[inline(always)]
fn each_piece(coding: Coding, column: usize, mut visit: impl FnMut(usize, usize, usize)) {
    let codes = coding.code_bytes();
    if coding.half().is_some() {
        return (0..BLOCK).for_each(|step| visit(2 * step, 2 * (step * WIDTH + column), 2));
    }
    (0..codes / 4).for_each(|step| visit(4 * step, 4 * (step * WIDTH + column), 4));
    visit(codes, codes * WIDTH + 2 * column, 2);
}

/// Floats `[m, k]` by the transpose of bytes `[n, blocks, block_bytes]`, as `f32`, on the calling
/// thread. It rounds `a` as [`CodedMatrix::multiply`] does.
pub fn tile_coded_matmul(a: &View, coding: Coding, lines: &View, out: &mut [u8]) {
    let [m, k] = a.shape().try_into().expect("a matrix has two axes");
    let [n, blocks, _] = lines.shape().try_into().expect("lines have three axes");
    assert_eq!(k.div_ceil(BLOCK), blocks, "cannot multiply {a:?} by {lines:?}");
    check_output(out, Type::F32, volume([m, n]));
    let mut weights = Scratch::<f32>::new(volume([n, blocks, BLOCK]));
    coding.decode(lines, weights.bytes_mut(), Threads::One);
    let weights = Matrix::rows(&weights, [n, k], blocks * BLOCK).transposed();
    let a = dense::<f32>(a, Threads::One);
    let rounded = coding.half().is_none().then(|| Rounded::as_floats(&a, k));
    let a = Matrix::rows(rounded.as_deref().unwrap_or(&a), [m, k], k);
    small_product(&a, &weights, 0..k, false, typed_mut(out), n);
}
