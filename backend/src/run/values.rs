//! The values of a resident tensor. Those that only products read are held in their packed form alone.

use super::{matrix_form::MatrixForm, weights::Packed};
use crate::{Error, bridge, geometry::View, store::Lines};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use tilewright_ir::{DType, HostTensor};
use tilewright_kernels::{self as kernels, Buffer, Coding, Layout, Threads, Type};

/// How many lines are decoded at a time.
const LINES: usize = 64;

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

impl Values {
    pub(super) fn matrix(form: MatrixForm, packed: Packed) -> Self {
        let (packed, unpacked) = (Arc::new(packed), Mutex::default());
        Self(Held::Matrix(Arc::new(Matrix { form, packed, unpacked })))
    }

    /// Other values, held as these are.
    pub(crate) fn replaced_by(&self, values: HostTensor) -> Result<Self, Error> {
        match &self.0 {
            Held::Plain(_) => Ok(values.into()),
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

    /// The bytes of a parameter that is stored, if they are held line by line.
    pub(super) fn as_lines(&self) -> Option<&HostTensor> {
        let Packed::Lines(bytes) = &**self.as_matrix()?.1 else { return None };
        Some(bytes)
    }

    /// The coding and the bytes of a parameter that is stored, line by line.
    pub(super) fn to_lines(&self) -> Result<(Coding, HostTensor), Error> {
        let Held::Matrix(matrix) = &self.0 else { unreachable!("it was made as a matrix") };
        let lines = &matrix.form.stored.as_ref().expect("it is stored").lines;
        let bytes = match &*matrix.packed {
            Packed::Lines(bytes) => bytes.clone(),
            Packed::Coded(coded) => {
                let mut bytes = bridge::allocate(lines.bytes())?;
                coded.read(0, &mut bytes);
                bridge::to_host(DType::U8, &lines.shape(), bytes)?
            }
            _ => unreachable!("it is stored"),
        };
        Ok((lines.coding, bytes))
    }

    /// In row-major order, which for a packed matrix takes a copy.
    pub(crate) fn to_plain(&self) -> Result<HostTensor, Error> {
        let Matrix { form, packed, unpacked } = match &self.0 {
            Held::Plain(values) => return Ok(values.clone()),
            Held::Matrix(matrix) => &**matrix,
        };
        let MatrixForm { dtype, shape, view, .. } = form;
        let mut unpacked = unpacked.lock().unwrap_or_else(PoisonError::into_inner);
        let bytes = match unpacked.upgrade() {
            Some(bytes) => bytes,
            None => {
                let mut bytes = bridge::allocate(view.len() * dtype.size())?;
                match (&**packed, &form.stored) {
                    (_, Some(it)) => decode(&it.lines, &self.to_lines()?.1, *dtype, &mut bytes)?,
                    (Packed::Matrix(matrix), None) => {
                        matrix.unpack(&mut bytes, &Layout::new(0, &view.shape, &view.strides));
                    }
                    _ => unreachable!("it was made as a matrix"),
                }
                Arc::new(bytes)
            }
        };
        *unpacked = Arc::downgrade(&bytes);
        Ok(HostTensor::from_bytes(*dtype, &shape[..], Unpacked(bytes))?)
    }
}

/// Writes the parameter that these bytes stand for.
fn decode(lines: &Lines, bytes: &HostTensor, dtype: DType, out: &mut [u8]) -> Result<(), Error> {
    let (ty, [count, blocks, _], length) = (bridge::ty(dtype), lines.shape(), lines.view.shape[1]);
    let all = bridge::seen(DType::U8, bytes.as_bytes(), &View::dense(&lines.shape()));
    let places = Layout::new(0, &lines.view.shape, &lines.view.strides);
    for first in (0..count).step_by(LINES) {
        let (count, padded) = (LINES.min(count - first), blocks * Coding::BLOCK);
        let mut wide = bridge::allocate(count * padded * size_of::<f32>())?;
        let mut narrow = bridge::allocate(count * length * dtype.size())?;
        let some = all.with_layout(all.layout().slice(0, first, 1, count));
        lines.coding.decode(&some, &mut wide, Threads::One);
        let wide = kernels::View::new(
            Type::F32,
            &wide,
            Layout::dense(&[count, padded]).slice(1, 0, 1, length),
        );
        kernels::cast(&wide, ty, &mut narrow, Threads::One);
        let narrow = kernels::View::dense(ty, &narrow, &[count, length]);
        kernels::copy_into(&narrow, out, &places.slice(0, first, 1, count), Threads::One);
    }
    Ok(())
}

impl<T: Into<HostTensor>> From<T> for Values {
    fn from(values: T) -> Self {
        Self(Held::Plain(values.into()))
    }
}
