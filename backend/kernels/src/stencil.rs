//! Folding the windows of `f32` images whose channels come last, each channel by itself: pooling,
//! and depthwise convolution. Padding is skipped.

use crate::buffer::Scratch;
use crate::simd::{Lanes, unrolled};
use crate::window::{Geometry, Sweep};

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
    pub fn run<V: Lanes>(&self, fold: &impl Fold<V>, first: usize, out: &mut [f32]) {
        let ([deep, high, wide], channels) = (self.sweeps, self.channels);
        let most = self.sweeps.iter().map(|sweep| sweep.window.size.min(sweep.input)).product();
        let mut list = Scratch::<Tap>::new(most);
        let (mut row, mut column) = (first / wide.output, first % wide.output);
        let (mut taps, mut listed): (&[Tap], _) = (&[], [[0; 2]; 3]);
        let (mut line, mut row_inside) = self.row(row);
        for (pixel, out) in (first..).zip(out.chunks_exact_mut(channels)) {
            if column == wide.output {
                (row, column) = (row + 1, 0);
                (line, row_inside) = self.row(row);
            }
            let inside = [row_inside[0], row_inside[1], self.inside[2][column]];
            if inside != listed {
                (taps, listed) =
                    (list_taps([deep, high, wide], inside, channels, &mut list), inside);
            }
            let x = match taps.last() {
                Some([furthest, _]) => {
                    let corner = line * wide.input + wide.element(column, inside[2][0]);
                    &self.x[corner * channels..][..furthest + channels]
                }
                None => &[],
            };
            let (window, mut channel) = (Covered { x, taps, start: pixel * channels }, 0);
            // SAFETY: `x` reaches the furthest tap of every channel, and these are channels.
            unsafe {
                while channel + 4 * V::LANES <= channels {
                    window.fold::<V, 4>(fold, channel, V::LANES, out);
                    channel += 4 * V::LANES;
                }
                if channel + 2 * V::LANES <= channels {
                    window.fold::<V, 2>(fold, channel, V::LANES, out);
                    channel += 2 * V::LANES;
                }
                while channel < channels {
                    window.fold::<V, 1>(fold, channel, V::LANES.min(channels - channel), out);
                    channel += V::LANES;
                }
            }
            column += 1;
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

/// The elements under the window of one pixel.
struct Covered<'a> {
    x: &'a [f32],
    taps: &'a [Tap],
    /// The position of the pixel in the result.
    start: usize,
}

impl Covered<'_> {
    /// Folds `VECTORS` vectors of `len` channels side by side, to hide each one's latency.
    ///
    /// # Safety
    /// `out` must have these channels, and so must `x` at every tap.
    #[inline(always)]
    unsafe fn fold<V: Lanes, const VECTORS: usize>(
        &self,
        fold: &impl Fold<V>,
        channel: usize,
        len: usize,
        out: &mut [f32],
    ) {
        let mut totals = [V::splat(fold.start()); VECTORS];
        // SAFETY: the caller vouches for the channels.
        unsafe {
            for &[offset, weight] in self.taps {
                let (x, weight) =
                    (self.x.as_ptr().add(offset + channel), weight.wrapping_add(channel));
                unrolled!(v < VECTORS => {
                    let x = V::load_first(x.add(v * V::LANES), len);
                    totals[v] = fold.next(totals[v], x, weight.wrapping_add(v * V::LANES), len);
                });
            }
            unrolled!(v < VECTORS => {
                let channel = channel + v * V::LANES;
                let total = fold.finish(totals[v], self.start + channel, channel, len);
                total.store_first(out.as_mut_ptr().add(channel), len);
            });
        }
    }
}
