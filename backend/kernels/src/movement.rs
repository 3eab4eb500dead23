//! Kernels that only move or make elements.

use crate::buffer::typed_mut;
use crate::copy::CopyPlan;
use crate::layout::Layout;
use crate::threads::Threads;
use crate::view::{View, check_output};

/// Writes the elements of `x` to `out`, which needs no alignment.
pub fn copy(x: &View, out: &mut [u8], threads: Threads) {
    check_output(out, x.ty(), x.layout().len());
    copy_into(x, out, &Layout::dense(x.shape()), threads);
}

/// Writes the elements of `x` to the block of `out` that `layout` picks, which has the same shape.
pub fn copy_into(x: &View, out: &mut [u8], layout: &Layout, threads: Threads) {
    assert_eq!(x.shape(), layout.shape(), "a copy keeps the shape");
    let plan = CopyPlan::new(x.ty().size(), x.shape(), x.layout().strides(), layout.strides());
    plan.run_on(x.bytes(), x.layout().offset(), out, layout.offset(), threads);
}

/// Repeats the bytes of one element throughout `out`, which needs no alignment.
pub fn fill(element: &[u8], out: &mut [u8], threads: Threads) {
    assert!(out.len().is_multiple_of(element.len()), "the output must hold whole elements");
    let len = out.len() / element.len();
    CopyPlan::new(element.len(), &[len], &[0], &[1]).run_on(element, 0, out, 0, threads);
}

/// Writes the `i64`s `first`, `first + 1`, and so on.
pub fn iota(first: i64, out: &mut [u8]) {
    for (out, value) in typed_mut::<i64>(out).iter_mut().zip(first..) {
        *out = value;
    }
}
