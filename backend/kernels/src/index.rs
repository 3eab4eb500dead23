//! Kernels that read or write at positions given by data.
//!
//! Indices are `i64`, and a negative one counts from the end.

use crate::copy::CopyPlan;
use crate::dense::{Dense, dense, dense_bytes, read_as, write_as};
use crate::error::Error;
use crate::layout::{Layout, around};
use crate::movement::copy;
use crate::number::{Number, with_combiner, with_number};
use crate::ops::{ReduceOp, Type};
use crate::threads::Threads;
use crate::view::{View, check_output};

/// Says that an operand holds only a stretch of the axis that indices refer to.
///
/// Indices are checked against the whole axis. For those outside the stretch a gather gives zero
/// bytes, so that a bitwise or puts the owners' results together, and a scatter does nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    /// The position in the whole axis of the operand's first element.
    pub first: usize,
    /// The length of the whole axis.
    pub bound: usize,
}

/// Checked indices into an axis of which `len` positions are at hand.
pub(crate) struct Indices<'a> {
    values: Dense<'a, i64>,
    part: Part,
    len: usize,
}

impl<'a> Indices<'a> {
    pub fn new(indices: &View<'a>, len: usize, part: Option<Part>) -> Result<Self, Error> {
        assert_eq!(indices.ty(), Type::I64, "indices are i64");
        let part = part.unwrap_or(Part { first: 0, bound: len });
        let values = dense::<i64>(indices, Threads::One);
        let valid = -(part.bound as i64)..part.bound as i64;
        match values.iter().find(|index| !valid.contains(index)) {
            Some(&index) => Err(Error::IndexOutOfRange { index, bound: part.bound }),
            None => Ok(Self { values, part, len }),
        }
    }

    /// The position at hand, if any, that index number `number` picks.
    pub fn get(&self, number: usize) -> Option<usize> {
        let index = self.values[number];
        let position = if index < 0 { index + self.part.bound as i64 } else { index } as usize;
        position.checked_sub(self.part.first).filter(|&position| position < self.len)
    }

    /// For indices of the given shape, visits each one's number, with the number of the element
    /// that it picks along `axis` of a dense operand.
    fn each_element(&self, shape: &[usize], axis: usize, mut visit: impl FnMut(usize, usize)) {
        let (outer, count, inner) = around(shape, axis);
        for row in 0..if inner == 0 { 0 } else { outer * count } {
            let start = row / count * self.len;
            for column in 0..inner {
                if let Some(position) = self.get(row * inner + column) {
                    visit(row * inner + column, (start + position) * inner + column);
                }
            }
        }
    }
}

/// numpy's `take`: the axes of `indices` replace `axis` of `x`.
///
/// # Errors
/// [`Error::IndexOutOfRange`] for the first such index.
pub fn gather(
    x: &View,
    axis: usize,
    part: Option<Part>,
    indices: &View,
    out: &mut [u8],
    threads: Threads,
) -> Result<(), Error> {
    let (outer, len, inner) = around(x.shape(), axis);
    let indices = Indices::new(indices, len, part)?;
    let count = indices.values.len();
    check_output(out, x.ty(), outer * count * inner);
    let (leading, stride) = (x.layout().split(axis).0, x.layout().strides()[axis]);
    let slab = x.layout().split(axis + 1).1;
    let plan = CopyPlan::new(
        x.ty().size(),
        slab.shape(),
        slab.strides(),
        Layout::dense(slab.shape()).strides(),
    );
    let slab_bytes = inner * x.ty().size();
    threads.rows(out, slab_bytes, outer * count * (inner + 16), &|first, out| {
        for (row, out) in (first..).zip(out.chunks_mut(slab_bytes)) {
            match indices.get(row % count) {
                Some(position) => {
                    let start = leading
                        .position(row / count)
                        .wrapping_add_signed(position as isize * stride);
                    plan.run(x.bytes(), start, out, 0);
                }
                None => out.fill(0),
            }
        }
    });
    Ok(())
}

/// numpy's `take_along_axis`. The shapes are equal but for `axis`, and the result has that of
/// `indices`.
///
/// # Errors
/// [`Error::IndexOutOfRange`] for the first such index.
pub fn gather_elements(
    x: &View,
    axis: usize,
    part: Option<Part>,
    indices: &View,
    out: &mut [u8],
) -> Result<(), Error> {
    check_output(out, x.ty(), indices.layout().len());
    let (size, elements) = (x.ty().size(), &*dense_bytes(x, Threads::One));
    out.fill(0);
    Indices::new(indices, x.shape()[axis], part)?.each_element(
        indices.shape(),
        axis,
        |to, from| {
            out[to * size..][..size].copy_from_slice(&elements[from * size..][..size]);
        },
    );
    Ok(())
}

/// `x` with each update written, or combined by `op`, at its index along `axis`, in row-major order.
/// `indices` and `updates` have one shape, equal to that of `x` but for `axis`.
///
/// # Errors
/// [`Error::IndexOutOfRange`] for the first such index.
pub fn scatter_elements(
    op: Option<ReduceOp>,
    x: &View,
    axis: usize,
    part: Option<Part>,
    indices: &View,
    updates: &View,
    out: &mut [u8],
) -> Result<(), Error> {
    assert_eq!((updates.ty(), updates.shape()), (x.ty(), indices.shape()), "updates do not fit");
    check_output(out, x.ty(), x.layout().len());
    let (shape, indices) = (indices.shape(), Indices::new(indices, x.shape()[axis], part)?);
    let Some(op) = op else {
        let (size, updates) = (x.ty().size(), &*dense_bytes(updates, Threads::One));
        copy(x, out, Threads::One);
        indices.each_element(shape, axis, |from, to| {
            out[to * size..][..size].copy_from_slice(&updates[from * size..][..size]);
        });
        return Ok(());
    };
    with_number!(x.ty(), T => write_as(x.ty(), out, Threads::One, |out: &mut [T]| {
        read_as(x, T::TYPE, bytemuck::cast_slice_mut(out), Threads::One);
        let updates = &*dense::<T>(updates, Threads::One);
        indices.each_element(shape, axis, |from, to| {
            out[to] = with_combiner!(op, T, combine => combine(out[to], updates[from]));
        });
    }));
    Ok(())
}
