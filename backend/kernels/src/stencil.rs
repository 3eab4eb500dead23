//! Folding the windows of `f32` images whose channels come last, each channel by itself: pooling,
//! and depthwise convolution. Padding is skipped.

use crate::buffer::Scratch;
use crate::simd::{Lanes, unrolled};
use crate::size::span;
use crate::window::{Geometry, Sweep};
use std::ops::Range;

/// What becomes of the elements under a window. A vector holds `len` neighbouring channels.
pub(crate) trait Fold<V: Lanes> {
    fn start(&self) -> f32;

    /// # Safety
    /// `weight` is `tap * channels + channel`, for a position of the window and `len` channels.
    unsafe fn next(&self, total: V, x: V, weight: usize, len: usize) -> V;

    /// # Safety
    /// `position` is that of `len` elements of the result, which belong to `channel` and onwards.
    #[inline(always)]
    unsafe fn finish(&self, total: V, _position: usize, _channel: usize, _len: usize) -> V {
        total
    }
}

/// Windows over dense `[n, spatial.., channels]`.
pub(crate) struct Stencil<'a> {
    x: &'a [f32],
    channels: usize,
    sweeps: [Sweep; 3],
    /// For each axis and output, the first and the end of the window's positions that are inside.
    inside: [Scratch<[usize; 2]>; 3],
}

/// The offset of an element from the window's first one inside, and that of its weight.
type Tap = [usize; 2];

impl<'a> Stencil<'a> {
    pub fn new(x: &'a [f32], channels: usize, geometry: &Geometry) -> Self {
        let sweeps = geometry.sweeps();
        let inside = sweeps.map(|sweep| {
            let mut inside = Scratch::new(sweep.output);
            for (output, slot) in inside.iter_mut().enumerate() {
                let positions = sweep.inside(output);
                *slot = [positions.start, positions.end];
            }
            inside
        });
        Self { x, channels, sweeps, inside }
    }

    /// Fills `out` with whole pixels, from number `first` of the result on.
    #[inline(always)]
    pub fn run<V: Lanes>(&self, fold: &impl Fold<V>, first: usize, mut out: &mut [f32]) {
        let ([.., wide], channels) = (self.sweeps, self.channels);
        let most = self.sweeps.iter().map(|sweep| sweep.window.size.min(sweep.input)).product();
        let mut list = Scratch::<Tap>::new(most);
        let (mut row, mut column) = (first / wide.output, first % wide.output);
        let (mut line, mut row_inside) = self.row(row);
        let (mut pixel, end) = (first, first + out.len() / channels);
        while pixel < end {
            if column == wide.output {
                (row, column) = (row + 1, 0);
                (line, row_inside) = self.row(row);
            }
            let columns = &self.inside[2][column..wide.output.min(column + end - pixel)];
            let pixels = columns.iter().take_while(|&inside| *inside == columns[0]).count();
            let inside = [row_inside[0], row_inside[1], columns[0]];
            let taps = list_taps(self.sweeps, inside, channels, &mut list);
            let step = wide.window.stride.wrapping_mul(channels);
            let x = match taps.last() {
                Some([furthest, _]) => {
                    let corner = line * wide.input + wide.element(column, inside[2][0]);
                    &self.x[corner * channels..][..span(pixels, step, furthest + channels)]
                }
                None => &[],
            };
            let (now, later) = out.split_at_mut(pixels * channels);
            let mut stretch =
                Stretch { x, taps, step, channels, start: pixel * channels, out: now };
            let grouped = pixels - pixels % 4;
            // SAFETY: `x` reaches the furthest tap of the last pixel, and `out` has all the pixels.
            unsafe {
                stretch.fold_pixels::<V, 4, 2>(fold, 0..grouped);
                stretch.fold_pixels::<V, 1, 4>(fold, grouped..pixels);
            }
            (pixel, column, out) = (pixel + pixels, column + pixels, later);
        }
    }

    /// For a row of outputs, counted through all the images: the first row of `x` under its
    /// windows, if there is one, and the positions inside along the two outer axes.
    fn row(&self, row: usize) -> (usize, [[usize; 2]; 2]) {
        let [deep, high, _] = self.sweeps;
        let (plane, y) = (row / high.output, row % high.output);
        let (image, z) = (plane / deep.output, plane % deep.output);
        let inside = [self.inside[0][z], self.inside[1][y]];
        if inside.iter().any(|[first, end]| first == end) {
            return (0, inside);
        }
        let plane = image * deep.input + deep.element(z, inside[0][0]);
        (plane * high.input + high.element(y, inside[1][0]), inside)
    }
}

/// Lists the given positions of a window, the furthest last.
fn list_taps(
    [deep, high, wide]: [Sweep; 3],
    inside: [[usize; 2]; 3],
    channels: usize,
    list: &mut [Tap],
) -> &[Tap] {
    let along = |axis: usize, sweep: Sweep| {
        let [first, end] = inside[axis];
        (first..end).map(move |tap| (tap, (tap - first) * sweep.window.dilation))
    };
    let mut len = 0;
    for (tap_z, z) in along(0, deep) {
        for (tap_y, y) in along(1, high) {
            for (tap_x, x) in along(2, wide) {
                // Only pooling, which has no weights, can have windows so large that this wraps.
                let tap = tap_z.wrapping_mul(high.window.size).wrapping_add(tap_y);
                let tap = tap.wrapping_mul(wide.window.size).wrapping_add(tap_x);
                let pixel = (z * high.input + y) * wide.input + x;
                list[len] = [pixel * channels, tap.wrapping_mul(channels)];
                len += 1;
            }
        }
    }
    &list[..len]
}

/// Neighbouring pixels whose windows have the same positions inside.
struct Stretch<'a> {
    x: &'a [f32],
    taps: &'a [Tap],
    /// The distance between the windows in `x`.
    step: usize,
    channels: usize,
    /// The position of `out` in the result.
    start: usize,
    out: &'a mut [f32],
}

impl Stretch<'_> {
    /// Folds several pixels and vectors at a time, to hide each one's latency and to share weights.
    ///
    /// # Safety
    /// `x` must reach every tap of these pixels, `out` must hold them, and they must be a multiple
    /// of `PIXELS`.
    #[inline(always)]
    unsafe fn fold_pixels<V: Lanes, const PIXELS: usize, const VECTORS: usize>(
        &mut self,
        fold: &impl Fold<V>,
        pixels: Range<usize>,
    ) {
        let mut pixel = pixels.start;
        while pixel < pixels.end {
            let mut channel = 0;
            // SAFETY: these are channels, and the caller vouches for the pixels.
            unsafe {
                while channel + VECTORS * V::LANES <= self.channels {
                    self.fold::<V, PIXELS, VECTORS>(fold, pixel, channel, V::LANES);
                    channel += VECTORS * V::LANES;
                }
                while channel < self.channels {
                    let len = V::LANES.min(self.channels - channel);
                    self.fold::<V, PIXELS, 1>(fold, pixel, channel, len);
                    channel += V::LANES;
                }
            }
            pixel += PIXELS;
        }
    }

    /// # Safety
    /// As above, and there must be `VECTORS` vectors of `len` channels from `channel` on.
    #[inline(always)]
    unsafe fn fold<V: Lanes, const PIXELS: usize, const VECTORS: usize>(
        &mut self,
        fold: &impl Fold<V>,
        pixel: usize,
        channel: usize,
        len: usize,
    ) {
        let mut totals = [[V::splat(fold.start()); VECTORS]; PIXELS];
        let x = self.x.as_ptr().wrapping_add(pixel.wrapping_mul(self.step)).wrapping_add(channel);
        // SAFETY: the caller vouches for the pixels and the channels.
        unsafe {
            for &[offset, weight] in self.taps {
                unrolled!(p < PIXELS => unrolled!(v < VECTORS => {
                    let x = V::load_first(x.add(offset + p * self.step + v * V::LANES), len);
                    let weight = weight.wrapping_add(channel + v * V::LANES);
                    totals[p][v] = fold.next(totals[p][v], x, weight, len);
                }));
            }
            // Nothing is stored until all are finished, so what they share is loaded only once.
            let at = |p: usize, v: usize| (pixel + p) * self.channels + channel + v * V::LANES;
            unrolled!(p < PIXELS => unrolled!(v < VECTORS => {
                totals[p][v] = fold.finish(totals[p][v], self.start + at(p, v), channel + v * V::LANES, len);
            }));
            let out = self.out.as_mut_ptr();
            unrolled!(p < PIXELS => unrolled!(v < VECTORS => totals[p][v].store_first(out.add(at(p, v)), len)));
        }
    }
}
