//! Matrices of `f32` as the products read them: strided, or packed in panels.

use super::block::{ListedLeft, Runs};
use crate::buffer::{Buffer, Scratch, typed, typed_mut};
use crate::copy::{Axis, copy_runs};
use crate::dense::read_as;
use crate::layout::Layout;
use crate::size::{span, volume};

use crate::ops::Type;
use crate::threads::Threads;
use crate::view::View;
use std::ops::Range;

/// The width of a panel. A panel's rows follow each other in memory.
pub(crate) const PANEL: usize = 64;

/// A strided matrix of `f32`, whose elements all lie in borrowed bytes.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<'a> {
    bytes: &'a [u8],
    offset: usize,
    shape: [usize; 2],
    strides: [isize; 2],
}

impl<'a> Matrix<'a> {
    /// The last two axes of `x`, for position `index` of the `batch` that the others broadcast to.
    #[inline]
    pub fn of(x: &View<'a>, batch: &[usize], mut index: usize) -> Self {
        assert_eq!(x.ty(), Type::F32);
        let (leading, &shape) = x.shape().split_last_chunk().expect("a matrix has two axes");
        let (leading_strides, &strides) =
            x.layout().strides().split_last_chunk().expect("as above");
        let mut offset = x.layout().offset();
        for ((&own, &stride), &len) in
            leading.iter().zip(leading_strides).rev().zip(batch.iter().rev())
        {
            assert!(own == len || own == 1, "{leading:?} does not broadcast to {batch:?}");
            if len > 1 {
                if own > 1 {
                    offset = offset.wrapping_add_signed((index % len) as isize * stride);
                }
                index /= len;
            }
        }
        assert!(!leading.contains(&0), "there is no matrix");
        Self { bytes: x.bytes(), offset, shape, strides }
    }

    /// Rows of `shape[1]` elements that start `stride` apart.
    pub fn rows(elements: &'a [f32], shape: [usize; 2], stride: usize) -> Self {
        assert!(span(shape[0], stride, shape[1]) <= elements.len());
        Self {
            bytes: bytemuck::cast_slice(elements),
            offset: 0,
            shape,
            strides: [stride as isize, 1],
        }
    }

    /// Dense rows of any 32-bit words, to [`pack`](Self::pack).
    pub fn words(bytes: &'a [u8], shape: [usize; 2]) -> Self {
        assert!(volume([shape[0], shape[1], 4]) <= bytes.len());
        Self { bytes, offset: 0, shape, strides: [shape[1] as isize, 1] }
    }

    pub fn transposed(mut self) -> Self {
        self.shape.reverse();
        self.strides.reverse();
        self
    }

    pub fn only_rows(mut self, rows: Range<usize>) -> Self {
        assert!(rows.end <= self.shape[0]);
        self.offset = self.offset.wrapping_add_signed(rows.start as isize * self.strides[0]);
        self.shape[0] = rows.len();
        self
    }

    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    pub fn strides(&self) -> [isize; 2] {
        self.strides
    }

    pub fn has_dense_rows(&self) -> bool {
        self.strides[1] == 1 || self.shape[1] == 1
    }

    /// The address of an element, which may be unaligned.
    pub fn at(&self, row: usize, column: usize) -> *const f32 {
        let within = row as isize * self.strides[0] + column as isize * self.strides[1];
        self.bytes.as_ptr().cast::<f32>().wrapping_add(self.offset).wrapping_offset(within)
    }

    /// The memory of a block, if its rows or its columns are dense.
    pub(super) fn runs(&self, rows: Range<usize>, columns: Range<usize>) -> Runs {
        let first = self.at(rows.start, columns.start);
        match self.strides {
            [stride, 1] => Runs { first, len: columns.len(), stride, count: rows.len() },
            [1, stride] => Runs { first, len: rows.len(), stride, count: columns.len() },
            _ => Runs::NONE,
        }
    }

    /// Copies a block to rows of `out` that start `stride` apart.
    pub fn pack(&self, rows: Range<usize>, columns: Range<usize>, out: &mut [f32], stride: usize) {
        if rows.is_empty() || columns.is_empty() {
            return;
        }
        assert!(rows.end <= self.shape[0] && columns.end <= self.shape[1]);
        assert!(span(rows.len(), stride, columns.len()) <= out.len());
        let down = Axis {
            len: rows.len(),
            from: self.strides[0].wrapping_mul(4),
            to: 4 * stride as isize,
        };
        let across = Axis { len: columns.len(), from: self.strides[1].wrapping_mul(4), to: 4 };
        let (run, axes) = match self.has_dense_rows() {
            true => (4 * columns.len(), [down, Axis::UNIT, Axis::UNIT]),
            false => (4, [across, down, Axis::UNIT]),
        };
        // SAFETY: both blocks were checked above.
        unsafe {
            copy_runs(
                run,
                &axes,
                self.at(rows.start, columns.start).cast(),
                out.as_mut_ptr().cast(),
            )
        }
    }
}

/// A matrix whose element `[i, j]` is number `rows[i] + columns[j]` of a slice.
#[derive(Clone, Copy)]
pub(super) struct Listed<'a> {
    elements: &'a [f32],
    rows: &'a [isize],
    columns: &'a [isize],
    furthest: usize,
}

impl<'a> Listed<'a> {
    pub fn new(elements: &'a [f32], rows: &'a [isize], columns: &'a [isize]) -> Self {
        let furthest = |list: &[isize]| list.iter().fold(0, |most, &at| most.max(at as usize));
        let furthest = furthest(rows).saturating_add(furthest(columns));
        Self { elements, rows, columns, furthest }.shifted(0)
    }

    /// The matrix of the elements that lie `distance` further on.
    pub fn shifted(self, distance: usize) -> Self {
        let elements = &self.elements[distance..];
        assert!(self.furthest < elements.len(), "an offset is outside the elements");
        Self { elements, ..self }
    }

    pub fn shape(&self) -> [usize; 2] {
        [self.rows.len(), self.columns.len()]
    }

    /// The address that the offsets start from, and those of a block.
    pub fn block(&self, rows: Range<usize>, columns: Range<usize>) -> (*const f32, ListedLeft<'a>) {
        let offsets = ListedLeft { rows: &self.rows[rows], columns: &self.columns[columns] };
        (self.elements.as_ptr(), offsets)
    }
}

/// `[groups, k, n]` as `f32`, with each matrix cut into panels of [`PANEL`] columns, or fewer.
#[derive(Clone, Debug)]
pub(super) struct Panels {
    elements: Buffer,
    shape: [usize; 2],
}

/// Takes a group, some of its columns, their panel, and the distance between that one's rows.
type PanelFiller<'a> = dyn Fn(usize, Range<usize>, &mut [f32], usize) + Sync + 'a;

impl Panels {
    /// Packs `[groups, k, n]` of any float type.
    pub fn new(x: &View, threads: Threads) -> Self {
        let shape = x.shape().try_into().expect("panels are made of three axes");
        Self::from_fn(shape, threads, &|group, columns, out, width| {
            let layout = x.layout().slice(0, group, 1, 1).slice(2, columns.start, 1, columns.len());
            pack_floats(&x.with_layout(layout), out, width);
        })
    }

    /// `[groups, k, n]` of zeros.
    pub fn zeroed([groups, k, n]: [usize; 3]) -> Self {
        let mut packed = Self { elements: Buffer::default(), shape: [k, n] };
        let bytes = volume([4, groups, n.div_ceil(PANEL), k, packed.width()]);
        packed.elements = Buffer::zeroed_for_full_use(bytes);
        packed
    }

    /// Makes `[groups, k, n]` a panel at a time.
    pub fn from_fn([groups, k, n]: [usize; 3], threads: Threads, fill: &PanelFiller) -> Self {
        let mut packed = Self::zeroed([groups, k, n]);
        let (width, across) = (packed.width(), n.div_ceil(PANEL));
        let elements = typed_mut::<f32>(&mut packed.elements);
        threads.rows(elements, k * width, groups * k * n, &|first, out| {
            for (panel, out) in (first..).zip(out.chunks_mut(k * width)) {
                let column = panel % across * PANEL;
                fill(panel / across, column..n.min(column + PANEL), out, width);
            }
        });
        packed
    }

    /// Puts a matrix of any float type into the first group, from a column that starts a panel.
    pub fn write(&mut self, [row, column]: [usize; 2], block: &View, threads: Threads) {
        let ([k, n], width) = (self.shape, self.width());
        let [rows, columns] = block.shape().try_into().expect("a matrix has two axes");
        assert!(column.is_multiple_of(PANEL), "{column} starts no panel");
        assert!(row + rows <= k && column + columns <= n, "{block:?} reaches outside the matrix");
        let elements = &mut typed_mut::<f32>(&mut self.elements)[column / PANEL * k * width..];
        let elements = &mut elements[..columns.div_ceil(PANEL) * k * width];
        threads.rows(elements, k * width, rows * columns, &|first, out| {
            for (panel, out) in (first..).zip(out.chunks_mut(k * width)) {
                let start = panel * PANEL;
                let layout = block.layout().slice(1, start, 1, PANEL.min(columns - start));
                pack_floats(&block.with_layout(layout), &mut out[row * width..], width);
            }
        });
    }

    /// The columns of the first group, from this one to the end of its panel.
    pub fn columns_from(&self, column: usize) -> View<'_> {
        let ([k, n], width) = (self.shape, self.width());
        let start = column / PANEL * k * width + column % PANEL;
        let shape = [k, (PANEL - column % PANEL).min(n - column)];
        View::new(Type::F32, &self.elements, Layout::new(start, &shape, &[width as isize, 1]))
    }

    pub fn bytes(&self) -> usize {
        self.elements.len()
    }

    /// The distance between a panel's rows.
    fn width(&self) -> usize {
        self.shape[1].min(PANEL).next_multiple_of(16)
    }

    /// `[k, n]`.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// The panel that starts at `column`.
    pub fn panel(&self, group: usize, column: usize) -> Matrix<'_> {
        let ([k, n], width) = (self.shape, self.width());
        let start = (group * n.div_ceil(PANEL) + column / PANEL) * k * width;
        Matrix::rows(&typed(&self.elements)[start..], [k, PANEL.min(n - column)], width)
    }
}

/// Copies one matrix of any float type to rows of `out` that start `stride` apart.
fn pack_floats(block: &View, out: &mut [f32], stride: usize) {
    let &[rows, columns] = block.shape().last_chunk().expect("a matrix has two axes");
    if block.ty() == Type::F32 {
        Matrix::of(block, &[], 0).pack(0..rows, 0..columns, out, stride);
    } else {
        let mut wide = Scratch::<f32>::new(volume([rows, columns]));
        read_as(block, Type::F32, wide.bytes_mut(), Threads::One);
        Matrix::rows(&wide, [rows, columns], columns).pack(0..rows, 0..columns, out, stride);
    }
}
