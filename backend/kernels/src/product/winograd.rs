//! 3 x 3 convolutions of `f32` by Winograd's F(2 x 2, 3 x 3), which takes 16 products instead of 36
//! for each patch of 2 x 2 outputs.
//!
//! Along one axis, the inputs `d0..d3` become `d0 - d2, d1 + d2, d2 - d1, d1 - d3`, and the weights
//! `g0..g2` become `g0, (g0 + g1 + g2) / 2, (g0 - g1 + g2) / 2, g2`. Their products `m0..m3` give the
//! outputs `m0 + m1 + m2` and `m1 - m2 - m3`. Larger patches would save more, but lose digits.
//!
//! The 4 x 4 terms are taken a row at a time, so that what is in between stays in the cache.

use super::block::{Block, Strided};
use super::direct::Sizes;
use super::epilogue::Finish;
use super::gemm::depth_cuts;
use super::matrix::{Matrix, PANEL, Panels};
use crate::size::{part, volume};
use crate::buffer::Scratch;
use crate::dense::channels_last;
use crate::simd::slices::each_vector;
use crate::simd::{Lanes, unrolled, with_lanes};
use crate::threads::{Shared, Threads};
use crate::view::View;
use crate::window::{Geometry, Sweep};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

/// With fewer channels or filters, the transforms cost what the products save.
const MIN_CHANNELS: usize = 32;
/// With fewer patches in an image, the time goes to reading the filters, which have grown.
const MIN_PATCHES: usize = 16;
/// About how many elements a task should keep in the cache, and the bounds on its patches.
const TASK_ELEMENTS: usize = 96 << 10;
const TASK_PATCHES: [usize; 2] = [54, 102];
/// The most filters in a task.
const TASK_FILTERS: usize = 8 * PANEL;

/// Whether this method applies to a convolution of one group, and pays.
pub(super) fn suits(geometry: &Geometry, channels: usize, filters: usize) -> bool {
    let [_, high, wide] = geometry.sweeps();
    let patches = high.output.div_ceil(2) * wide.output.div_ceil(2);
    applies(geometry)
        && channels.min(filters) >= MIN_CHANNELS
        && patches >= MIN_PATCHES
        && 8 * patches <= 3 * geometry.outputs()
}

fn applies(geometry: &Geometry) -> bool {
    let [deep, high, wide] = geometry.sweeps();
    let is_plain =
        |Sweep { window, .. }| [window.size, window.stride, window.dilation] == [3, 1, 1];
    deep.padded_len() == 1 && deep.input == 1 && is_plain(high) && is_plain(wide)
}

/// Some sum was infinite or NaN. The transforms subtract, so it may be NaN without a right to be.
pub(super) struct NotFinite;

/// Transformed filters: `[4, 4, channels]` by `filters`.
#[derive(Clone, Debug)]
pub(super) struct Filters(Panels);

impl Filters {
    /// Transforms `[filters, channels, 3, 3]`, unless a result is not finite.
    pub fn new(weights: &[f32], channels: usize, threads: Threads) -> Option<Self> {
        let (depth, is_finite) = (9 * channels, AtomicBool::new(true));
        let count = weights.len() / depth;
        let columns = Matrix::rows(weights, [count, depth], depth).transposed();
        let panels =
            Panels::from_fn([1, 16 * channels, count], threads, &|_, filters, out, width| {
                let mut taps = Scratch::new(depth * width);
                columns.pack(0..depth, filters.clone(), &mut taps, width);
                if !with_lanes!(V => transform_filters::<V>(&taps, width, filters.len(), out)) {
                    is_finite.store(false, Ordering::Relaxed);
                }
            });
        is_finite.into_inner().then_some(Self(panels))
    }

    /// The weights that these were made from, but for rounding.
    pub fn restored(&self) -> Vec<f32> {
        let [depth, count] = self.0.shape();
        let restore = |[u0, u1, u2, u3]: [f32; 4]| [u0, u1 - u2, u3];
        let mut weights = Vec::with_capacity(depth / 16 * 9 * count);
        for filter in 0..count {
            let panel = self.0.panel(0, filter - filter % PANEL);
            for channel in 0..depth / 16 {
                let term = |term: usize| panel.get(term * (depth / 16) + channel, filter % PANEL);
                let columns = [0, 1, 2, 3].map(|j| restore([0, 4, 8, 12].map(|i| term(i + j))));
                weights.extend((0..3).flat_map(|i| restore(columns.map(|column| column[i]))));
            }
        }
        weights
    }

    /// After an error, `out` holds nothing of use.
    pub fn convolve(
        &self,
        x: &View,
        sizes: &Sizes,
        finish: &Finish<f32>,
        out: &mut [f32],
        threads: Threads,
    ) -> Result<(), NotFinite> {
        let &Sizes { ref geometry, images, channels, filters, .. } = sizes;
        assert!(applies(geometry) && self.0.shape() == [16 * channels, filters]);
        assert_eq!(out.len(), volume([images, geometry.outputs(), filters]));
        finish.check(filters, out.len());
        let [_, high, wide] = geometry.sweeps();
        let patches = images * high.output.div_ceil(2) * wide.output.div_ceil(2);
        let work = (patches * filters).saturating_mul(channels);
        let [down, across] = cut(patches, channels, filters, threads.count(work));

        let mut zeros = Scratch::new(channels);
        zeros.fill(0.0);
        let (x, out) = (&channels_last(x, threads), Shared(out.as_mut_ptr()));
        let job = Job { x, zeros: &zeros, panels: &self.0, high, wide, finish, out };
        let (is_finite, panels) = (AtomicBool::new(true), filters.div_ceil(PANEL));
        threads.each(down * across, work, &|task| {
            let (row, column) = (task / across, task % across);
            let edge = |column: usize| filters.min(column * panels / across * PANEL);
            let patches = part(row, down, patches);
            // SAFETY: `out` holds the whole result, and no two tasks share a patch and a filter.
            if !unsafe { job.task(patches, edge(column)..edge(column + 1)) } {
                is_finite.store(false, Ordering::Relaxed);
            }
        });
        if is_finite.into_inner() { Ok(()) } else { Err(NotFinite) }
    }
}

/// Into how many parts to cut the patches and the filters. Cutting the patches reads the filters
/// again, and cutting the filters transforms the image again.
fn cut(patches: usize, channels: usize, filters: usize, threads: usize) -> [usize; 2] {
    let per_patch = 4 * (channels + filters.min(TASK_FILTERS));
    let mut down =
        patches.div_ceil((TASK_ELEMENTS / per_patch).clamp(TASK_PATCHES[0], TASK_PATCHES[1]));
    let mut across = filters.div_ceil(TASK_FILTERS);
    if down < threads {
        across = across.max(threads.div_ceil(down)).min(filters.div_ceil(PANEL));
    }
    while !(down * across).is_multiple_of(threads) && patches / (down + 1) >= 12 {
        down += 1;
    }
    [down, across]
}

/// Turns `[channels, 3, 3]` rows of `count` weights into `[4, 4, channels]` such rows, all `width`
/// apart. Says whether they are finite.
#[inline(always)]
fn transform_filters<V: Lanes>(taps: &[f32], width: usize, count: usize, out: &mut [f32]) -> bool {
    #[inline(always)]
    fn transform<V: Lanes>(g0: V, g1: V, g2: V) -> [V; 4] {
        let half = V::splat(0.5);
        [g0, (g0 + g2 + g1) * half, (g0 + g2 - g1) * half, g2]
    }
    let (term_len, zero) = (out.len() / 16, V::splat(0.0));
    let mut probe = zero;
    for (channel, taps) in taps.chunks_exact(9 * width).enumerate() {
        for first in (0..count).step_by(V::LANES) {
            let mut g = [zero; 9];
            unrolled!(tap < 9 => g[tap] = V::read(&taps[tap * width..][first..count]));
            let mut columns = [[zero; 4]; 3];
            unrolled!(j < 3 => columns[j] = transform(g[j], g[3 + j], g[6 + j]));
            unrolled!(i < 4 => {
                let row = transform(columns[0][i], columns[1][i], columns[2][i]);
                unrolled!(j < 4 => {
                    probe = probe + row[j] * zero;
                    row[j].write(&mut out[(4 * i + j) * term_len + channel * width..][first..count]);
                });
            });
        }
    }
    probe.sum() == 0.0
}

struct Job<'a> {
    /// Dense `[n, height, width, channels]`.
    x: &'a [f32],
    /// A pixel of padding.
    zeros: &'a [f32],
    panels: &'a Panels,
    high: Sweep,
    wide: Sweep,
    finish: &'a Finish<'a, f32>,
    out: Shared<f32>,
}

/// An image, and the row and column of a patch's first output.
type Corner = [usize; 3];

impl Job<'_> {
    /// Says whether all its sums are finite.
    ///
    /// # Safety
    /// `out` must hold the whole result, and nothing else may use this part of it meanwhile.
    unsafe fn task(&self, patches: Range<usize>, filters: Range<usize>) -> bool {
        let (channels, corners) = (self.zeros.len(), self.corners(patches));
        // The extra cache line keeps the patches from competing for the same sets.
        let (pitch, count) = (4 * channels + 16, corners.len());
        let mut inputs = Scratch::<f32>::new(count * pitch);
        let mut products = Scratch::<f32>::new(count * 4 * PANEL);
        let mut sums = Scratch::<f32>::new(filters.len().div_ceil(PANEL) * products.len());
        let mut is_finite = true;
        for row in 0..4 {
            with_lanes!(V => self.transform_inputs::<V>(row, &corners, &mut inputs, pitch));
            for (first, sums) in filters.clone().step_by(PANEL).zip(sums.chunks_mut(products.len()))
            {
                let next = match first + PANEL < filters.end {
                    true => self.panels.panel(0, first + PANEL).at(4 * row * channels, 0),
                    false => {
                        self.panels.panel(0, filters.start).at((row + 1) % 4 * 4 * channels, 0)
                    }
                };
                let weights = self
                    .panels
                    .panel(0, first)
                    .only_rows(4 * row * channels..4 * (row + 1) * channels);
                multiply(
                    &Matrix::rows(&inputs, [count, 4 * channels], pitch),
                    &weights,
                    next,
                    &mut products,
                );
                let filters = first..first + weights.shape()[1];
                // SAFETY: passed on from the caller.
                is_finite &= with_lanes!(V => unsafe {
                    self.transform_products::<V>(row, &corners, filters, &products, sums)
                });
            }
        }
        is_finite
    }

    fn corners(&self, patches: Range<usize>) -> Scratch<Corner> {
        let (down, across) = (self.high.output.div_ceil(2), self.wide.output.div_ceil(2));
        let mut corners = Scratch::new(patches.len());
        for (patch, corner) in patches.zip(corners.iter_mut()) {
            let (line, column) = (patch / across, patch % across);
            *corner = [line / down, line % down * 2, column * 2];
        }
        corners
    }

    /// The channels at a row and column of the padded image.
    #[inline(always)]
    fn pixel(&self, image: usize, y: usize, x: usize) -> *const f32 {
        let Self { high, wide, zeros, .. } = self;
        let (y, x) = (y.wrapping_sub(high.window.before), x.wrapping_sub(wide.window.before));
        if y >= high.input || x >= wide.input {
            return zeros.as_ptr();
        }
        self.x[((image * high.input + y) * wide.input + x) * zeros.len()..][..zeros.len()].as_ptr()
    }

    /// Writes one row of each patch's terms, as `[4, channels]`, `pitch` apart.
    #[inline(always)]
    fn transform_inputs<V: Lanes>(
        &self,
        row: usize,
        corners: &[Corner],
        out: &mut [f32],
        pitch: usize,
    ) {
        let (first, second, sign) = [(0, 2, -1.0), (1, 2, 1.0), (2, 1, -1.0), (1, 3, -1.0)][row];
        let (channels, sign) = (self.zeros.len(), V::splat(sign));
        for (&[image, y, x], out) in corners.iter().zip(out.chunks_exact_mut(pitch)) {
            let (mut pixels, out) =
                ([[self.zeros.as_ptr(); 2]; 4], out[..4 * channels].as_mut_ptr());
            unrolled!(j < 4 => {
                pixels[j] = [self.pixel(image, y + first, x + j), self.pixel(image, y + second, x + j)]
            });
            // SAFETY: every pixel has all the channels, and `out` has room for them four times.
            unsafe {
                each_vector!(V, channels, |channel, len| {
                    let mut d = [sign; 4];
                    unrolled!(j < 4 => {
                        let first = V::load_first(pixels[j][0].add(channel), len);
                        d[j] = V::load_first(pixels[j][1].add(channel), len).mul_add(sign, first);
                    });
                    let terms = [d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]];
                    unrolled!(j < 4 => terms[j].store_first(out.add(j * channels + channel), len));
                });
            }
        }
    }

    /// Adds one row of each patch's products, `[4, PANEL]`, to its `sums`, `[2, 2, PANEL]`. The third
    /// row completes the upper outputs, and the fourth the lower. Says whether those are finite.
    ///
    /// # Safety
    /// As for [`task`](Self::task).
    #[inline(always)]
    unsafe fn transform_products<V: Lanes>(
        &self,
        row: usize,
        corners: &[Corner],
        filters: Range<usize>,
        products: &[f32],
        sums: &mut [f32],
    ) -> bool {
        let (zero, all_filters) = (V::splat(0.0), self.panels.shape()[1]);
        let (tail, mut probe) = (self.finish.tail(0, filters.start), zero);
        let patches = products.as_chunks::<{ 4 * PANEL }>().0.iter();
        for (&[image, y, x], (products, sums)) in
            corners.iter().zip(patches.zip(sums.as_chunks_mut::<{ 4 * PANEL }>().0))
        {
            let y = y + row % 2;
            let complete =
                if row < 2 || y >= self.high.output { 0 } else { 2.min(self.wide.output - x) };
            let pixel = (image * self.high.output + y) * self.wide.output + x;
            let start = pixel * all_filters + filters.start;
            // SAFETY: there are at most `PANEL` filters, and the complete outputs are this task's.
            unsafe {
                each_vector!(V, filters.len(), |filter, len| {
                    let mut m = [zero; 4];
                    unrolled!(j < 4 => m[j] = V::load_first(products.as_ptr().add(j * PANEL + filter), len));
                    let pair = [m[0] + m[1] + m[2], m[1] - m[2] - m[3]];
                    unrolled!(j < 2 => {
                        let upper = sums.as_mut_ptr().add(j * PANEL + filter);
                        let lower = upper.add(2 * PANEL);
                        let total = match row {
                            0 => pair[j],
                            1 | 2 => V::load(upper) + pair[j],
                            _ => V::load(lower) - pair[j],
                        };
                        match row {
                            0 => total.store(upper),
                            1 => {
                                total.store(upper);
                                pair[j].store(lower);
                            }
                            2 => (V::load(lower) - pair[j]).store(lower),
                            _ => {}
                        }
                        if j < complete {
                            let position = start + j * all_filters + filter;
                            probe = probe + total * zero;
                            tail.apply(total, position, filter, len).store_first(self.out.get().add(position), len);
                        }
                    });
                });
                for j in (0..complete).filter(|_| self.finish.outlasts_tail()) {
                    let out = self.out.get().add(start + j * all_filters);
                    self.finish.after_tail(std::slice::from_raw_parts_mut(out, filters.len()));
                }
            }
        }
        probe.sum() == 0.0
    }
}

/// Multiplies each quarter of the columns of `inputs` by that of the rows of `weights`, giving
/// `[patches, 4, PANEL]`. The weights at `next` will be wanted after these.
fn multiply(inputs: &Matrix, weights: &Matrix, next: *const f32, products: &mut [f32]) {
    let ([patches, depth], [rows, filters]) = (inputs.shape(), weights.shape());
    assert!(depth == rows && filters <= PANEL && products.len() == patches * 4 * PANEL);
    for term in 0..4 {
        for steps in depth_cuts(depth / 4) {
            let first = term * depth / 4 + steps.start;
            let end = first + steps.len();
            let block = Block {
                m: patches,
                k: steps.len(),
                n: filters,
                a: inputs.at(0, first),
                a_strides: inputs.strides(),
                b: weights.at(first, 0),
                b_stride: weights.strides()[0],
                c: products[term * PANEL..].as_mut_ptr(),
                c_stride: 4 * PANEL as isize,
                accumulate: steps.start > 0,
                upcoming: (
                    if end < depth { weights.at(end, 0) } else { next },
                    steps.len() * PANEL,
                ),
                ..Block::EMPTY
            };
            // SAFETY: the shapes were checked above.
            unsafe { block.run(Strided) };
        }
    }
}
