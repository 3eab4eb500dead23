//! Which of Winograd's sums can be trusted, and the direct sums that replace the others.
//!
//! The transforms mix every input of a window with every weight of its channel, and only rounding
//! errors tell of the terms that cancel. So a sum's error grows with its filter's norm times its
//! window's largest input, even if that input has a weight of zero. A sum is kept only if it is
//! finite and stands well clear of that error.

use crate::dense::dense;
use crate::simd::slices::each_vector;
use crate::simd::{Lanes, with_lanes};
use crate::threads::Threads;
use crate::view::View;

/// The least that a sum may be, as a share of its filter's norm times its window's largest input.
/// In a ResNet, about one sum in 4,000 is smaller, by chance, and direct sums lose as many digits.
const LEAST_SHARE: f32 = 1.0 / 16384.0;
/// The same, where a pixel stands out in its window, so that a small sum is less likely chance.
const LEAST_SHARE_BESIDE_A_SPIKE: f32 = 1.0 / 16.0;
/// How many times the window's smallest pixel a spike exceeds. A ResNet's stay under 10.
const SPIKE: f32 = 16.0;

/// The Euclidean norm of a filter, unless it is not finite or is masked.
///
/// A filter counts as masked from its second zero on, since a lone one is an accident of rounding.
/// Subnormal weights, which halving would round, count as zeros. A filter of zeros alone is exact.
pub(super) fn norm(filter: &[f32]) -> Option<f32> {
    let (mut squares, mut zeros) = ([0.0f64; 16], 0u32);
    with_lanes!(V => for weights in filter.chunks(squares.len()) {
        for (sum, &weight) in squares.iter_mut().zip(weights) {
            *sum += f64::from(weight) * f64::from(weight);
        }
    });
    with_lanes!(V => for weight in filter {
        zeros = zeros.wrapping_add(u32::from(weight.abs() < f32::MIN_POSITIVE));
    });
    let norm = squares.iter().sum::<f64>().sqrt() as f32;
    (norm.is_finite() && (zeros < 2 || norm == 0.0)).then_some(norm)
}

/// Writes the largest magnitude among the channels of each pixel.
pub(super) fn magnitudes(x: &[f32], channels: usize, out: &mut [f32]) {
    with_lanes!(V => for (pixel, out) in x.chunks_exact(channels).zip(out.iter_mut()) {
        let mut largest = V::splat(0.0);
        each_vector!(V, channels, |start, len| {
            largest = V::read(&pixel[start..start + len]).abs().max(largest);
        });
        *out = largest.largest();
    });
}

/// For each output of a patch, what its sum has to reach if its filter's norm is 1. Padding has the
/// magnitude NaN, and is passed over.
#[inline(always)]
pub(super) fn floors(magnitudes: &[[f32; 4]; 4]) -> [[f32; 2]; 2] {
    let mut floors = [[0.0; 2]; 2];
    for (rows, floors) in magnitudes.windows(3).zip(&mut floors) {
        let (mut most, mut least) = ([0.0; 4], [f32::INFINITY; 4]);
        for row in rows {
            for j in 0..4 {
                (most[j], least[j]) = (larger(most[j], row[j]), smaller(least[j], row[j]));
            }
        }
        for (j, floor) in floors.iter_mut().enumerate() {
            let most = larger(larger(most[j], most[j + 1]), most[j + 2]);
            let least = smaller(smaller(least[j], least[j + 1]), least[j + 2]);
            let has_spike = most > SPIKE * least;
            *floor = most * if has_spike { LEAST_SHARE_BESIDE_A_SPIKE } else { LEAST_SHARE };
        }
    }
    floors
}

/// One instruction, which `f32::max` is not.
#[inline(always)]
fn larger(number: f32, maybe_nan: f32) -> f32 {
    if maybe_nan > number { maybe_nan } else { number }
}

#[inline(always)]
fn smaller(number: f32, maybe_nan: f32) -> f32 {
    if maybe_nan < number { maybe_nan } else { number }
}

/// Zero where a sum can be trusted, and negative or NaN elsewhere.
#[inline(always)]
pub(super) fn doubt<V: Lanes>(sums: V, norms: V, floor: f32) -> V {
    let (zero, margin) = (V::splat(0.0), norms.mul_add(V::splat(-floor), sums.abs()));
    zero.min(sums.mul_add(zero, margin))
}

/// One of `[filters, channels, 3, 3]` times the channels of a window's pixels, with no transform.
pub(super) fn direct_sum(filters: &View, filter: usize, pixels: [&[f32]; 9]) -> f32 {
    let filter = filters.with_layout(filters.layout().slice(0, filter, 1, 1));
    let weights = dense::<f32>(&filter, Threads::One);
    let kernels = weights.as_chunks::<9>().0;
    let (pixels, mut sums) = (pixels.map(|pixel| &pixel[..kernels.len()]), [0.0; 9]);
    for (channel, kernel) in kernels.iter().enumerate() {
        for tap in 0..9 {
            sums[tap] += kernel[tap] * pixels[tap][channel];
        }
    }
    sums.iter().sum()
}
