//! The values of a resident tensor. Those that only products read are held in their packed form alone.

use super::weights::Packed;
use crate::{Error, bridge, geometry::View};
use std::{
    ops::Range,
    sync::{Arc, Mutex, PoisonError, Weak},
};
use tilewright_ir::{DType, HostTensor};
use tilewright_kernels::{Buffer, Layout, PackedMatrix, Threads};

/// About how much of a matrix is read at a time.
const PIECE_BYTES: usize = 1 << 20;

/// The values of a parameter, as a runner holds them. Cloning is cheap.
#[derive(Clone)]
pub struct Values(Held);

#[derive(Clone)]
enum Held {
    Plain(HostTensor),
    Matrix(Arc<Matrix>),
}

struct Matrix {
    form: MatrixForm,
    packed: Arc<Packed>,
    /// Readers share one copy in row-major order, for as long as any of them keeps it.
    unpacked: Mutex<Weak<Buffer>>,
}

struct Unpacked(Arc<Buffer>);

impl AsRef<[u8]> for Unpacked {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// How a program's products see all of a parameter, as one matrix.
#[derive(Clone)]
pub struct MatrixForm {
    dtype: DType,
    shape: Vec<usize>,
    /// `[k, n]`.
    view: View,
    /// Whether the parameter has the matrix column by column.
    is_transposed: bool,
}

impl MatrixForm {
    /// There is none if the view, which has two axes, leaves elements out or repeats them.
    pub(super) fn of(dtype: DType, shape: &[usize], view: &View) -> Option<Self> {
        let (len, is_transposed) = (shape.iter().product(), !view.is_contiguous());
        let stored = view.permute(if is_transposed { &[1, 0] } else { &[0, 1] });
        let form = || Self { dtype, shape: shape.into(), view: view.clone(), is_transposed };
        stored.is_all_of(len).then(form)
    }

    /// Packs the parameter a piece at a time. `read` gives a range of its elements, as its type.
    pub fn fill<E>(
        self,
        mut read: impl FnMut(Range<usize>) -> Result<HostTensor, E>,
    ) -> Result<Values, E> {
        let [k, n] = [self.view.shape[0], self.view.shape[1]];
        let mut matrix = PackedMatrix::zeroed(bridge::ty(self.dtype), [k, n]);
        let (lines, line, least) =
            if self.is_transposed { (n, k, PackedMatrix::COLUMN_STEP) } else { (k, n, 1) };
        let step = PIECE_BYTES.div_ceil(line * self.dtype.size()).next_multiple_of(least);
        for first in (0..lines).step_by(step) {
            let count = step.min(lines - first);
            let (piece, view) = (read(first * line..(first + count) * line)?, [count, line]);
            let (start, view) = match self.is_transposed {
                true => ([0, first], View::dense(&view).permute(&[1, 0])),
                false => ([first, 0], View::dense(&view)),
            };
            matrix.write(start, &bridge::seen(self.dtype, piece.as_bytes(), &view), Threads::Pool);
        }
        Ok(self.holding(matrix))
    }

    /// Packs a parameter that is in memory.
    pub fn pack(self, values: &HostTensor) -> Values {
        let weights = bridge::seen(self.dtype, values.as_bytes(), &self.view);
        self.holding(PackedMatrix::new(&weights, Threads::Pool))
    }

    fn holding(self, matrix: PackedMatrix) -> Values {
        let packed = Arc::new(Packed::Matrix(matrix));
        Values(Held::Matrix(Arc::new(Matrix { form: self, packed, unpacked: Mutex::default() })))
    }
}

impl Values {
    /// Other values, held as these are.
    pub(crate) fn replaced_by(&self, values: HostTensor) -> Self {
        match &self.0 {
            Held::Plain(_) => values.into(),
            Held::Matrix(it) => it.form.clone().pack(&values),
        }
    }

    pub(super) fn len(&self) -> usize {
        match &self.0 {
            Held::Plain(values) => values.len(),
            Held::Matrix(it) => it.form.view.len(),
        }
    }

    pub(super) fn dtype(&self) -> DType {
        match &self.0 {
            Held::Plain(values) => values.dtype(),
            Held::Matrix(it) => it.form.dtype,
        }
    }

    /// Where they lie, and how many bytes they take.
    pub(super) fn memory(&self) -> (usize, usize) {
        match &self.0 {
            Held::Plain(values) => (values.as_bytes().as_ptr().addr(), values.as_bytes().len()),
            Held::Matrix(it) => (Arc::as_ptr(&it.packed).addr(), it.packed.bytes()),
        }
    }

    pub(super) fn as_plain(&self) -> Option<&HostTensor> {
        match &self.0 {
            Held::Plain(values) => Some(values),
            Held::Matrix(_) => None,
        }
    }

    /// The packed matrix, and the view of the values that it is.
    pub(super) fn as_matrix(&self) -> Option<(&View, &Arc<Packed>)> {
        match &self.0 {
            Held::Plain(_) => None,
            Held::Matrix(it) => Some((&it.form.view, &it.packed)),
        }
    }

    /// In row-major order, which for a packed matrix takes a copy.
    pub(crate) fn to_plain(&self) -> Result<HostTensor, Error> {
        let Matrix { form: MatrixForm { dtype, shape, view, .. }, packed, unpacked } = match &self.0
        {
            Held::Plain(values) => return Ok(values.clone()),
            Held::Matrix(matrix) => &**matrix,
        };
        let Packed::Matrix(matrix) = &**packed else { unreachable!("it was made as one") };
        let mut unpacked = unpacked.lock().unwrap_or_else(PoisonError::into_inner);
        let bytes = match unpacked.upgrade() {
            Some(bytes) => bytes,
            None => {
                let mut bytes = bridge::allocate(view.len() * dtype.size())?;
                matrix.unpack(&mut bytes, &Layout::new(0, &view.shape, &view.strides));
                Arc::new(bytes)
            }
        };
        *unpacked = Arc::downgrade(&bytes);
        Ok(HostTensor::from_bytes(*dtype, &shape[..], Unpacked(bytes))?)
    }
}

impl<T: Into<HostTensor>> From<T> for Values {
    fn from(values: T) -> Self {
        Self(Held::Plain(values.into()))
    }
}
