//! Products with weights that are kept as `f16` or `bf16`. They have the bits of a product with
//! those weights in `f32`.

use super::coded::{CodedMatrix, WIDTH};
use super::epilogue::Finish;
use super::matrix::PANEL;
use crate::coding::Coding;
use crate::simd::{Lanes, prefetch_ahead, unrolled, with_lanes};
use crate::size::volume;
use crate::threads::{Shared, Threads};
use std::ops::Range;

/// Up to so many rows, weights are widened in registers. For more, a copy in `f32` pays.
pub(super) const FEW_ROWS: usize = 6;

/// The rows that share each widened vector.
const ROWS: usize = 3;

/// Multiplies dense rows of `k`, of which there is at least one.
pub(super) fn multiply_few(
    a: &[f32],
    k: usize,
    b: &CodedMatrix,
    finish: &Finish<f32>,
    out: &mut [f32],
    threads: Threads,
) {
    let (m, n) = (a.len() / k, b.columns());
    assert_eq!(out.len(), volume([m, n]), "the output does not fit the product");
    let out = Shared(out.as_mut_ptr());
    threads.each(n.div_ceil(WIDTH), (m + 4) * n * k / 16, &|panel| {
        let column = panel * WIDTH;
        let weights = &b.panel(column)[..2 * WIDTH * k];
        for (first, a) in (0..).step_by(ROWS).zip(a.chunks(ROWS * k)) {
            let mut sums = [[0.0; WIDTH]; ROWS];
            with_lanes!(V => match (b.coding(), a.len() / k) {
                (Coding::F16, 1) => tile::<V, true, 1>(a, weights, &mut sums),
                (Coding::F16, 2) => tile::<V, true, 2>(a, weights, &mut sums),
                (Coding::F16, _) => tile::<V, true, 3>(a, weights, &mut sums),
                (_, 1) => tile::<V, false, 1>(a, weights, &mut sums),
                (_, 2) => tile::<V, false, 2>(a, weights, &mut sums),
                (_, _) => tile::<V, false, 3>(a, weights, &mut sums),
            });
            // SAFETY: `out` has `m` rows of `n`, and only this task has these columns.
            unsafe { finish.store(&mut sums[..a.len() / k], [first, column], out.get()) }
        }
    });
}

/// `COUNT` dense rows by one panel.
#[inline(always)]
fn tile<V: Lanes, const IS_F16: bool, const COUNT: usize>(
    a: &[f32],
    weights: &[u8],
    out: &mut [[f32; WIDTH]; ROWS],
) {
    let (vectors, (steps, _)) = (WIDTH / V::LANES, weights.as_chunks::<{ 2 * WIDTH }>());
    let a: [&[f32]; COUNT] = std::array::from_fn(|row| &a[row * steps.len()..][..steps.len()]);
    let mut sums = [[V::splat(0.0); WIDTH / 4]; COUNT];
    for (step, weights) in steps.iter().enumerate() {
        prefetch_ahead(weights.as_ptr());
        unrolled!(v < vectors => {
            let right = widened::<V>(&weights[2 * v * V::LANES..], IS_F16);
            unrolled!(r < COUNT => sums[r][v] = V::splat(a[r][step]).mul_add(right, sums[r][v]));
        });
    }
    unrolled!(r < COUNT => unrolled!(v < vectors => sums[r][v].write(&mut out[r][v * V::LANES..])));
}

#[inline(always)]
fn widened<V: Lanes>(halves: &[u8], is_f16: bool) -> V {
    let halves = halves[..2 * V::LANES].as_ptr().cast();
    // SAFETY: the slice has that many.
    unsafe { if is_f16 { V::load_f16(halves) } else { V::load_bf16(halves) } }
}

/// Copies some rows of up to [`PANEL`] columns, from one that starts a panel, to rows of that many.
pub(super) fn widen(b: &CodedMatrix, steps: Range<usize>, first: usize, out: &mut [f32]) {
    let is_f16 = b.coding() == Coding::F16;
    for column in (first..b.columns().min(first + PANEL)).step_by(WIDTH) {
        let rows = &b.panel(column).as_chunks::<{ 2 * WIDTH }>().0[steps.clone()];
        with_lanes!(V => for (row, out) in rows.iter().zip(out.as_chunks_mut::<PANEL>().0) {
            prefetch_ahead(row.as_ptr());
            let out = &mut out[column - first..][..WIDTH];
            for lane in (0..WIDTH).step_by(V::LANES) {
                widened::<V>(&row[2 * lane..], is_f16).write(&mut out[lane..]);
            }
        });
    }
}
