//! The right operand of many products, in the layout that suits its type.

use super::coded::{CodedMatrix, WIDTH};
use super::epilogue::Epilogue;
use super::gemm::Right;
use super::matmul::{by_one_matrix, matmul};
use super::matrix::{PANEL, Panels};
use crate::buffer::{Buffer, Scratch};
use crate::coding::{BLOCK, Coding};
use crate::dense::{Widened, read_as};
use crate::error::Error;
use crate::index::Indices;
use crate::layout::Layout;
use crate::movement::copy_into;
use crate::ops::Type;
use crate::size::volume;
use crate::threads::Threads;
use crate::view::{View, check_output};

/// The right operand of many matrix products, laid out for them once.
#[derive(Clone, Debug)]
pub struct PackedMatrix {
    ty: Type,
    shape: [usize; 2],
    storage: Storage,
}

#[derive(Clone, Debug)]
enum Storage {
    Panels(Panels),
    Halves(CodedMatrix),
    Dense(Buffer),
}

impl PackedMatrix {
    /// A block that is [written](Self::write) starts at a column that is a multiple of this.
    pub const COLUMN_STEP: usize = PANEL;

    /// Packs a `[k, n]` matrix of any type but `bool`.
    pub fn new(b: &View, threads: Threads) -> Self {
        let mut matrix = Self::zeroed(b.ty(), b.shape().try_into().expect("a matrix has two axes"));
        matrix.write([0, 0], b, threads);
        matrix
    }

    /// A `[k, n]` matrix of zeros, to [write](Self::write) a block at a time.
    pub fn zeroed(ty: Type, shape @ [k, n]: [usize; 2]) -> Self {
        let halves = |coding| Storage::Halves(CodedMatrix::zeroed(coding, [n, k.div_ceil(BLOCK)]));
        let storage = match ty {
            Type::F32 => Storage::Panels(Panels::zeroed([1, k, n])),
            Type::F16 => halves(Coding::F16),
            Type::BF16 => halves(Coding::Bf16),
            _ => Storage::Dense(Buffer::zeroed(volume([k, n, ty.size()]))),
        };
        Self { ty, shape, storage }
    }

    /// Replaces the block that starts at this row and column.
    pub fn write(&mut self, first @ [row, column]: [usize; 2], block: &View, threads: Threads) {
        assert_eq!(block.ty(), self.ty, "a block has the type of its matrix");
        match &mut self.storage {
            Storage::Panels(panels) => panels.write(first, block, threads),
            Storage::Halves(matrix) => matrix.write_halves(first, block, threads),
            Storage::Dense(elements) => {
                let rows = Layout::dense(&self.shape).slice(0, row, 1, block.shape()[0]);
                copy_into(block, elements, &rows.slice(1, column, 1, block.shape()[1]), threads);
            }
        }
    }

    /// Writes the matrix to the `[k, n]` elements of `out` that `layout` picks.
    pub fn unpack(&self, out: &mut [u8], layout: &Layout) {
        assert_eq!(layout.shape(), self.shape, "a copy keeps the shape");
        let [k, n] = self.shape;
        let mut elements = Scratch::<u8>::new(volume([k, WIDTH.min(n), self.ty.size()]));
        for first in (0..n).step_by(WIDTH) {
            let count = WIDTH.min(n - first);
            let elements = &mut elements[..k * count * self.ty.size()];
            read_as(&self.columns(first, count), self.ty, elements, Threads::One);
            let block = View::dense(self.ty, elements, &[k, count]);
            copy_into(&block, out, &layout.slice(1, first, 1, count), Threads::One);
        }
    }

    /// What [`gather`](crate::gather) takes along axis 0 of the transpose.
    ///
    /// # Errors
    /// [`Error::IndexOutOfRange`] for the first such index.
    pub fn gather_columns(
        &self,
        indices: &View,
        out: &mut [u8],
        threads: Threads,
    ) -> Result<(), Error> {
        let ([k, n], count) = (self.shape, indices.layout().len());
        let indices = Indices::new(indices, n, None)?;
        check_output(out, self.ty, volume([count, k]));
        let column_bytes = k * self.ty.size();
        threads.rows(out, column_bytes, count * k, &|first, out| {
            for (number, out) in (first..).zip(out.chunks_mut(column_bytes)) {
                let column = indices.get(number).expect("the whole axis is at hand");
                read_as(&self.columns(column, 1), self.ty, out, Threads::One);
            }
        });
        Ok(())
    }

    /// Neighbouring columns of one panel.
    fn columns(&self, first: usize, count: usize) -> View<'_> {
        let (all, first) = match &self.storage {
            Storage::Panels(panels) => (panels.columns_from(first), 0),
            Storage::Halves(matrix) => (matrix.halves_from(first, self.shape[0]), 0),
            Storage::Dense(elements) => (View::dense(self.ty, elements, &self.shape), first),
        };
        all.with_layout(all.layout().slice(1, first, 1, count))
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        match &self.storage {
            Storage::Panels(panels) => panels.bytes(),
            Storage::Halves(matrix) => matrix.bytes(),
            Storage::Dense(elements) => elements.len(),
        }
    }

    /// Multiplies `[.., m, k]` by this matrix, giving `[.., m, n]`.
    pub fn multiply(&self, a: &View, epilogue: &Epilogue, out: &mut [u8], threads: Threads) {
        let ty = a.ty();
        assert!([self.ty, self.ty.wide()].contains(&ty), "cannot multiply {ty:?} by {:?}", self.ty);
        match &self.storage {
            Storage::Panels(panels) => {
                let a = Widened::new(a, threads);
                by_one_matrix(
                    &a.view(),
                    Right::Packed(panels, 0),
                    self.shape[1],
                    ty,
                    epilogue,
                    out,
                    threads,
                );
            }
            Storage::Halves(matrix) => matrix.multiply(a, ty, epilogue, out, threads),
            Storage::Dense(b) => {
                matmul(a, &View::dense(self.ty, b, &self.shape), epilogue, out, threads)
            }
        }
    }
}
