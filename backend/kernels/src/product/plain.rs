//! Products of integers and `f64`, in loops that the compiler vectorises.

use super::gemm::{even_cuts, small_product};
use super::matrix::{Matrix, PANEL};
use crate::buffer::Scratch;
use crate::number::Number;
use crate::ops::Type;
use crate::simd::slices::map;
use crate::simd::{Lanes, with_lanes};

/// The sums that stay in registers are this many rows by this many columns.
const ROWS: usize = 4;
const COLUMNS: usize = 32;

/// Up to this size, every whole number is an `f32`.
const EXACT_IN_F32: u64 = 1 << 24;
/// The most steps and rows of a product of integers that are taken as floats at a time.
const DEPTH: usize = 256;
const FLOAT_ROWS: usize = 256;

/// Adds the product of dense `[m, k]` and `[k, n]` to `out`.
pub(super) fn add_product<T: Number>(a: &[T], b: &[T], k: usize, n: usize, out: &mut [T]) {
    if k == 0 || n == 0 {
        return;
    }
    assert!(out.len().is_multiple_of(n), "the output must hold whole rows");
    let (a, b) = (&a[..out.len() / n * k], &b[..k * n]);
    if T::TYPE == Type::I32 && out.len() >= ROWS * n {
        let (a, b) = (bytemuck::cast_slice(a), bytemuck::cast_slice(b));
        let largest = with_lanes!(V => u64::from(largest_size(a)) * u64::from(largest_size(b)));
        if largest <= EXACT_IN_F32 / DEPTH as u64 {
            return add_as_floats(a, b, k, n, bytemuck::cast_slice_mut(out));
        }
    }
    with_lanes!(V => add_tiles(a, b, k, n, out));
}

#[inline(always)]
fn largest_size(x: &[i32]) -> u32 {
    let mut largest = 0;
    for x in x {
        largest = x.unsigned_abs().max(largest);
    }
    largest
}

/// For numbers so small that [`DEPTH`] products add up exactly in `f32`, as quantised ones do.
/// Processors multiply floats several times as quickly as 32-bit integers.
fn add_as_floats(a: &[i32], b: &[i32], k: usize, n: usize, out: &mut [i32]) {
    for (a, out) in a.chunks(FLOAT_ROWS * k).zip(out.chunks_mut(FLOAT_ROWS * n)) {
        let m = a.len() / k;
        let [mut left, mut right, mut sums] =
            [m * DEPTH, DEPTH * PANEL, m * PANEL].map(Scratch::new);
        for steps in even_cuts(k, DEPTH, 16) {
            let depth = steps.len();
            to_floats(&a[steps.start..], k, &mut left[..m * depth], depth);
            for column in (0..n).step_by(PANEL) {
                let width = PANEL.min(n - column);
                to_floats(&b[steps.start * n + column..], n, &mut right[..depth * width], width);
                let left = Matrix::rows(&left, [m, depth], depth);
                let right = Matrix::rows(&right, [depth, width], width);
                small_product(&left, &right, 0..depth, false, &mut sums, width);
                with_lanes!(V => for (out, sums) in out.chunks_mut(n).zip(sums.chunks(width)) {
                    for (out, sum) in out[column..].iter_mut().zip(sums) {
                        // SAFETY: the sum is a whole number, no larger than `EXACT_IN_F32`.
                        *out = out.wrapping_add(unsafe { sum.to_int_unchecked() });
                    }
                });
            }
        }
    }
}

/// Fills the rows of `out` from those of `x`, which start `stride` apart.
fn to_floats(x: &[i32], stride: usize, out: &mut [f32], width: usize) {
    with_lanes!(V => for (out, x) in out.chunks_mut(width).zip(x.chunks(stride)) {
        let x = bytemuck::cast_slice(x);
        map(Some(x), out, #[inline(always)] |bits: V| bits.bits_as_number());
    });
}

#[inline(always)]
fn add_tiles<T: Number>(a: &[T], b: &[T], k: usize, n: usize, out: &mut [T]) {
    let m = out.len() / n;
    let (tiled_rows, tiled_columns) = (m - m % ROWS, n - n % COLUMNS);
    for column in (0..tiled_columns).step_by(COLUMNS) {
        for row in (0..tiled_rows).step_by(ROWS) {
            let mut sums = [[T::ZERO; COLUMNS]; ROWS];
            for (r, sums) in sums.iter_mut().enumerate() {
                sums.copy_from_slice(&out[(row + r) * n + column..][..COLUMNS]);
            }
            for step in 0..k {
                let b = &b[step * n + column..][..COLUMNS];
                for (r, sums) in sums.iter_mut().enumerate() {
                    add_multiple(a[(row + r) * k + step], b, sums);
                }
            }
            for (r, sums) in sums.iter().enumerate() {
                out[(row + r) * n + column..][..COLUMNS].copy_from_slice(sums);
            }
        }
    }
    for (row, (a, out)) in a.chunks(k).zip(out.chunks_mut(n)).enumerate() {
        let first = if row < tiled_rows { tiled_columns } else { 0 };
        if first < n {
            for (step, &a) in a.iter().enumerate() {
                add_multiple(a, &b[step * n + first..], &mut out[first..]);
            }
        }
    }
}

#[inline(always)]
fn add_multiple<T: Number>(factor: T, x: &[T], sums: &mut [T]) {
    for (sum, &x) in sums.iter_mut().zip(x) {
        *sum = sum.plus(factor.times(x));
    }
}
