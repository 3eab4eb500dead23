//! Packs a parameter that is read as one matrix, a piece at a time, so that it is never held twice.

use super::{Values, weights::Packed};
use crate::{Error, Store, bridge, geometry::View, store::Lines};
use std::ops::Range;
use tilewright_ir::{DType, HostTensor, valid::Node};
use tilewright_kernels::{
    self as kernels, Buffer, CodedMatrix, Coding, Layout, PackedMatrix, Threads,
};

/// About how much of a matrix is read at a time.
const PIECE_BYTES: usize = 1 << 20;

/// How a program's products see all of a parameter, as one matrix.
#[derive(Clone)]
pub struct MatrixForm {
    pub(super) dtype: DType,
    pub(super) shape: Vec<usize>,
    /// `[k, n]`.
    pub(super) view: View,
    /// Whether the parameter has the matrix column by column.
    is_transposed: bool,
    pub(super) stored: Option<Stored>,
}

/// How the columns of a matrix are coded.
#[derive(Clone)]
pub(super) struct Stored {
    /// The parameter's, for errors.
    pub name: String,
    pub store: Store,
    pub lines: Lines,
    /// Whether it is held as a [`CodedMatrix`], and not line by line.
    pub is_packed: bool,
}

impl MatrixForm {
    /// There is none if the view, which has two axes, leaves elements out or repeats them.
    pub(super) fn of(node: &Node, view: &View, stored: Option<Stored>) -> Option<Self> {
        let (len, is_transposed) = (node.shape.iter().product(), !view.is_contiguous());
        let in_order = view.permute(if is_transposed { &[1, 0] } else { &[0, 1] });
        let (dtype, shape, view) = (node.dtype, node.shape.clone(), view.clone());
        in_order.is_all_of(len).then_some(Self { dtype, shape, view, is_transposed, stored })
    }

    /// Packs the parameter. `read` gives a range of its elements, as its type.
    pub fn fill<E: From<Error>>(
        self,
        mut read: impl FnMut(Range<usize>) -> Result<HostTensor, E>,
    ) -> Result<Values, E> {
        let mut packing = self.start()?;
        for (start, elements, view) in self.pieces() {
            let piece = read(elements)?;
            packing.write(start, &bridge::seen(self.dtype, piece.as_bytes(), &view))?;
        }
        let packed = packing.finish()?;
        Ok(Values::matrix(self, packed))
    }

    /// Packs a parameter that is in memory.
    pub fn pack(self, values: &HostTensor) -> Result<Values, Error> {
        let mut packing = self.start()?;
        for (start, elements, view) in self.pieces() {
            let bytes = &values.as_bytes()[elements.start * self.dtype.size()..];
            packing.write(start, &bridge::seen(self.dtype, bytes, &view))?;
        }
        let packed = packing.finish()?;
        Ok(Values::matrix(self, packed))
    }

    /// For each piece its first row and column, its elements, and the block that they make.
    fn pieces(&self) -> impl Iterator<Item = ([usize; 2], Range<usize>, View)> {
        let [k, n] = [self.view.shape[0], self.view.shape[1]];
        let (lines, line, least) = match self.is_transposed {
            true => (n, k, PackedMatrix::COLUMN_STEP),
            false => (k, n, if self.stored.is_some() { Coding::BLOCK } else { 1 }),
        };
        let step = PIECE_BYTES.div_ceil(line * self.dtype.size()).next_multiple_of(least);
        (0..lines).step_by(step).map(move |first| {
            let count = step.min(lines - first);
            let (elements, view) =
                (first * line..(first + count) * line, View::dense(&[count, line]));
            match self.is_transposed {
                true => ([0, first], elements, view.permute(&[1, 0])),
                false => ([first, 0], elements, view),
            }
        })
    }

    fn start(&self) -> Result<Filling<'_>, Error> {
        let [k, n] = [self.view.shape[0], self.view.shape[1]];
        Ok(match &self.stored {
            None => Filling::Plain(PackedMatrix::zeroed(bridge::ty(self.dtype), [k, n])),
            Some(it) if it.is_packed => {
                Filling::Coded(it, CodedMatrix::zeroed(it.lines.coding, [n, it.lines.shape()[1]]))
            }
            Some(it) => Filling::Lines(it, bridge::allocate(it.lines.bytes())?),
        })
    }
}

enum Filling<'a> {
    Plain(PackedMatrix),
    Coded(&'a Stored, CodedMatrix),
    Lines(&'a Stored, Buffer),
}

impl Filling<'_> {
    fn write(
        &mut self,
        start @ [row, column]: [usize; 2],
        block: &kernels::View,
    ) -> Result<(), Error> {
        match self {
            Self::Plain(matrix) => matrix.write(start, block, Threads::Pool),
            Self::Coded(stored, matrix) => {
                stored.encode(block, |lines| matrix.write([column, row / Coding::BLOCK], lines))?;
            }
            Self::Lines(stored, bytes) => stored.encode(block, |lines| {
                let to = Layout::dense(&stored.lines.shape()).slice(0, column, 1, lines.shape()[0]);
                let to = to.slice(1, row / Coding::BLOCK, 1, lines.shape()[1]);
                kernels::copy_into(lines, bytes, &to, Threads::One);
            })?,
        }
        Ok(())
    }

    fn finish(self) -> Result<Packed, Error> {
        Ok(match self {
            Self::Plain(matrix) => Packed::Matrix(matrix),
            Self::Coded(_, matrix) => Packed::Coded(matrix),
            Self::Lines(it, bytes) => {
                Packed::Lines(bridge::to_host(DType::U8, &it.lines.shape(), bytes)?)
            }
        })
    }
}

impl Stored {
    /// Gives `take` the columns of a block as lines.
    fn encode(
        &self,
        block: &kernels::View,
        take: impl FnOnce(&kernels::View),
    ) -> Result<(), Error> {
        let (coding, columns) =
            (self.lines.coding, block.with_layout(block.layout().transpose(0, 1)));
        let shape = Lines { coding, view: View::dense(columns.shape()) }.shape();
        let mut bytes = bridge::allocate(shape.iter().product())?;
        coding.encode(&columns, &mut bytes).map_err(|kernels::OutOfRange(value)| {
            Error::Unstorable { name: self.name.clone(), value: value.into(), store: self.store }
        })?;
        take(&bridge::seen(DType::U8, &bytes, &View::dense(&shape)));
        Ok(())
    }
}
