//! `f32` convolutions with one filter for each channel, with vectors across the channels.

use super::direct::Sizes;
use super::epilogue::{Finish, Tail};
use crate::dense::channels_last;
use crate::simd::{Lanes, with_lanes};
use crate::size::volume;
use crate::stencil::{Fold, Stencil};
use crate::threads::Threads;
use crate::view::View;

/// About how many elements are computed before they are activated, so that they stay in the cache.
const BATCH: usize = 8192;

/// `weights` are `[taps, channels]`.
pub(super) fn convolve(
    x: &View,
    weights: &[f32],
    sizes: &Sizes,
    finish: &Finish<f32>,
    out: &mut [f32],
    threads: Threads,
) {
    let channels = sizes.groups;
    assert_eq!(weights.len(), volume([sizes.depth, channels]));
    finish.check(channels, out.len());
    let x = channels_last::<f32>(x, threads);
    let (stencil, batch) = (Stencil::new(&x, channels, &sizes.geometry), BATCH.div_ceil(channels));
    threads.rows(out, channels, out.len().saturating_mul(sizes.depth) / 4, &|first, out| {
        let weighing = Weighing { weights, tail: finish.tail(0, 0) };
        for (first, out) in (first..).step_by(batch).zip(out.chunks_mut(batch * channels)) {
            with_lanes!(V => stencil.run::<V>(&weighing, first, out));
            finish.after_tail(out);
        }
    });
}

struct Weighing<'a> {
    weights: &'a [f32],
    tail: Tail,
}

impl<V: Lanes> Fold<V> for Weighing<'_> {
    #[inline(always)]
    fn start(&self) -> f32 {
        0.0
    }

    #[inline(always)]
    unsafe fn next(&self, total: V, x: V, weight: usize, len: usize) -> V {
        // SAFETY: there is a weight for each tap and channel.
        x.mul_add(unsafe { V::load_first(self.weights.as_ptr().add(weight), len) }, total)
    }

    #[inline(always)]
    unsafe fn finish(&self, total: V, position: usize, channel: usize, len: usize) -> V {
        // SAFETY: the tail is that of the whole result.
        unsafe { self.tail.apply(total, position, channel, len) }
    }
}
