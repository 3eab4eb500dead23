//! 3 x 3 convolutions of `f32` by Winograd's F(2 x 2, 3 x 3), which takes 16 products instead of 36
//! for each patch of 2 x 2 outputs.
//!
//! Along one axis, the inputs `d0..d3` become `d0 - d2, d1 + d2, d2 - d1, d1 - d3`, and the weights
//! `g0..g2` become `g0, (g0 + g1 + g2) / 2, (g0 - g1 + g2) / 2, g2`. Their products `m0..m3` give the
//! outputs `m0 + m1 + m2` and `m1 - m2 - m3`. Larger patches would save more, but lose digits.
//!
//! The 4 x 4 terms are taken a row at a time, so that what is in between stays in the cache.
//! Each sum is [checked](super::winograd_check) before its epilogue.

use super::block::{Block, Strided};
use super::direct::Sizes;
use super::epilogue::Finish;
use super::gemm::depth_cuts;
use super::matrix::{Matrix, PANEL, Panels};
use super::winograd_check::{direct_sum, doubt, floors, magnitudes, norm};
use crate::buffer::Scratch;
use crate::dense::channels_last;
use crate::simd::slices::each_vector;
use crate::simd::{Lanes, unrolled, with_lanes};
use crate::size::{part, volume};
use crate::threads::{Shared, Threads};
use crate::view::View;
use crate::window::{Geometry, Sweep};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

/// With fewer channels or filters, the transforms cost what the products save.
const MIN_CHANNELS: usize = 32;
/// With fewer patches in an image, the time goes to reading the filters, which have grown.
const MIN_PATCHES: usize = 16;
/// About how many elements a task should keep in the cache, and the bounds on its patches.
const TASK_ELEMENTS: usize = 96 << 10;
const TASK_PATCHES: [usize; 2] = [54, 102];
/// The most filters in a task.
const TASK_FILTERS: usize = 8 * PANEL;
/// About how many of this method's sums cost as much as one that is taken directly, by itself.
const COST_OF_REDOING: usize = 32;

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

/// So many sums cannot be trusted that the whole convolution is better done directly.
pub(super) struct Untrusted;

/// Transformed filters.
#[derive(Clone, Debug)]
pub(super) struct Filters {
    /// `[4, 4, channels]` by `filters`.
    panels: Panels,
    norms: Vec<f32>,
}

impl Filters {
    pub fn bytes(&self) -> usize {
        self.panels.bytes() + size_of_val(&self.norms[..])
    }

    /// Transforms `[filters, channels, 3, 3]`, unless one is masked or not finite.
    pub fn new(weights: &[f32], channels: usize, threads: Threads) -> Option<Self> {
        let depth = 9 * channels;
        let mut norms = vec![None; weights.len() / depth];
        threads.rows(&mut norms, 1, weights.len() / 4, &|first, norms| {
            let filters = weights[first * depth..].chunks(depth);
            norms.iter_mut().zip(filters).for_each(|(slot, filter)| *slot = norm(filter));
        });
        let norms: Vec<f32> = norms.into_iter().collect::<Option<_>>()?;
        let columns = Matrix::rows(weights, [norms.len(), depth], depth).transposed();
        let shape = [1, 16 * channels, norms.len()];
        let panels = Panels::from_fn(shape, threads, &|_, filters, out, width| {
            let mut taps = Scratch::new(depth * width);
            columns.pack(0..depth, filters.clone(), &mut taps, width);
            with_lanes!(V => transform_filters::<V>(&taps, width, filters.len(), out));
        });
        Some(Self { panels, norms })
    }

    /// `original` are the filters that these were made from. After an error, `out` holds nothing of use.
    pub fn convolve(
        &self,
        x: &View,
        original: &View,
        sizes: &Sizes,
        finish: &Finish<f32>,
        out: &mut [f32],
        threads: Threads,
    ) -> Result<(), Untrusted> {
        let &Sizes { ref geometry, images, channels, filters, .. } = sizes;
        assert!(applies(geometry) && self.panels.shape() == [16 * channels, filters]);
        assert_eq!(out.len(), volume([images, geometry.outputs(), filters]));
        finish.check(filters, out.len());
        let [_, high, wide] = geometry.sweeps();
        let patches = images * high.output.div_ceil(2) * wide.output.div_ceil(2);
        let work = (patches * filters).saturating_mul(channels);
        let [down, across] = cut(patches, channels, filters, threads.count(work));

        let mut zeros = Scratch::new(channels);
        zeros.fill(0.0);
        let x = &*channels_last(x, threads);
        let job = Job {
            x,
            zeros: &zeros,
            filters: self,
            original,
            high,
            wide,
            finish,
            doubted: AtomicUsize::new(0),
            most_doubted: out.len() / COST_OF_REDOING,
            out: Shared(out.as_mut_ptr()),
        };
        let panels = filters.div_ceil(PANEL);
        threads.each(down * across, work, &|task| {
            let (row, column) = (task / across, task % across);
            let edge = |column: usize| filters.min(column * panels / across * PANEL);
            let patches = part(row, down, patches);
            // SAFETY: `out` holds the whole result, and no two tasks share a patch and a filter.
            unsafe { job.task(patches, edge(column)..edge(column + 1)) }
        });
        if job.has_given_up() { Err(Untrusted) } else { Ok(()) }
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
/// apart.
#[inline(always)]
fn transform_filters<V: Lanes>(taps: &[f32], width: usize, count: usize, out: &mut [f32]) {
    #[inline(always)]
    fn transform<V: Lanes>(g0: V, g1: V, g2: V) -> [V; 4] {
        let half = V::splat(0.5);
        [g0, (g0 + g2 + g1) * half, (g0 + g2 - g1) * half, g2]
    }
    let (term_len, zero) = (out.len() / 16, V::splat(0.0));
    for (channel, taps) in taps.chunks_exact(9 * width).enumerate() {
        for first in (0..count).step_by(V::LANES) {
            let mut g = [zero; 9];
            unrolled!(tap < 9 => g[tap] = V::read(&taps[tap * width..][first..count]));
            let mut columns = [[zero; 4]; 3];
            unrolled!(j < 3 => columns[j] = transform(g[j], g[3 + j], g[6 + j]));
            unrolled!(i < 4 => {
                let row = transform(columns[0][i], columns[1][i], columns[2][i]);
                unrolled!(j < 4 => {
                    row[j].write(&mut out[(4 * i + j) * term_len + channel * width..][first..count]);
                });
            });
        }
    }
}

struct Job<'a> {
    /// Dense `[n, height, width, channels]`.
    x: &'a [f32],
    /// A pixel of padding.
    zeros: &'a [f32],
    filters: &'a Filters,
    original: &'a View<'a>,
    high: Sweep,
    wide: Sweep,
    finish: &'a Finish<'a, f32>,
    /// How many sums could not be trusted. Whether it passes its limit depends on no order of tasks.
    doubted: AtomicUsize,
    most_doubted: usize,
    out: Shared<f32>,
}

/// An image, and the row and column of an output, such as the first of a patch.
type Corner = [usize; 3];

/// The [`floors`] of a patch.
type Floors = [[f32; 2]; 2];

impl Job<'_> {
    fn has_given_up(&self) -> bool {
        self.doubted.load(Ordering::Relaxed) > self.most_doubted
    }

    /// # Safety
    /// `out` must hold the whole result, and nothing else may use this part of it meanwhile.
    unsafe fn task(&self, patches: Range<usize>, filters: Range<usize>) {
        if self.has_given_up() {
            return;
        }
        let (channels, corners) = (self.zeros.len(), self.corners(patches));
        let (panels, floors) = (&self.filters.panels, self.floors(&corners));
        // The extra cache line keeps the patches from competing for the same sets.
        let (pitch, count) = (4 * channels + 16, corners.len());
        let mut inputs = Scratch::<f32>::new(count * pitch);
        let mut products = Scratch::<f32>::new(count * 4 * PANEL);
        let mut sums = Scratch::<f32>::new(filters.len().div_ceil(PANEL) * products.len());
        for row in 0..4 {
            with_lanes!(V => self.transform_inputs::<V>(row, &corners, &mut inputs, pitch));
            for (first, sums) in filters.clone().step_by(PANEL).zip(sums.chunks_mut(products.len()))
            {
                let next = match first + PANEL < filters.end {
                    true => panels.panel(0, first + PANEL).at(4 * row * channels, 0),
                    false => panels.panel(0, filters.start).at((row + 1) % 4 * 4 * channels, 0),
                };
                let weights =
                    panels.panel(0, first).only_rows(4 * row * channels..4 * (row + 1) * channels);
                multiply(
                    &Matrix::rows(&inputs, [count, 4 * channels], pitch),
                    &weights,
                    next,
                    &mut products,
                );
                let filters = first..first + weights.shape()[1];
                // SAFETY: passed on from the caller.
                with_lanes!(V => unsafe {
                    self.transform_products::<V>(row, &corners, &floors, filters, &products, sums)
                });
            }
        }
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

    fn floors(&self, corners: &[Corner]) -> Scratch<Floors> {
        // The rows of the image under these patches, which the transforms then find in the cache.
        let (high, channels) = (self.high, self.zeros.len());
        let start_of = |image: usize, y: usize| {
            (image * high.input + y.saturating_sub(high.window.before).min(high.input))
                * self.wide.input
        };
        let first = corners.first().map_or(0, |&[image, y, _]| start_of(image, y));
        let end = corners.last().map_or(0, |&[image, y, _]| start_of(image, y + 4));
        let mut largest = Scratch::new(end - first);
        magnitudes(&self.x[first * channels..], channels, &mut largest);

        let mut all = Scratch::new(corners.len());
        for (&[image, y, x], slot) in corners.iter().zip(all.iter_mut()) {
            let mut patch = [[f32::NAN; 4]; 4];
            unrolled!(i < 4 => unrolled!(j < 4 => {
                if let Some(pixel) = self.number(image, y + i, x + j) {
                    patch[i][j] = largest[pixel - first];
                }
            }));
            *slot = floors(&patch);
        }
        all
    }

    /// The number of the pixel at a row and column of the padded image, unless it is padding.
    #[inline(always)]
    fn number(&self, image: usize, y: usize, x: usize) -> Option<usize> {
        let Self { high, wide, .. } = self;
        let (y, x) = (y.wrapping_sub(high.window.before), x.wrapping_sub(wide.window.before));
        (y < high.input && x < wide.input).then(|| (image * high.input + y) * wide.input + x)
    }

    /// The channels at a row and column of the padded image.
    #[inline(always)]
    fn pixel(&self, image: usize, y: usize, x: usize) -> &[f32] {
        let channels = self.zeros.len();
        match self.number(image, y, x) {
            Some(pixel) => &self.x[pixel * channels..][..channels],
            None => self.zeros,
        }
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
                pixels[j] = [
                    self.pixel(image, y + first, x + j).as_ptr(),
                    self.pixel(image, y + second, x + j).as_ptr(),
                ]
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
    /// row completes the upper outputs, and the fourth the lower.
    ///
    /// # Safety
    /// As for [`task`](Self::task).
    #[inline(always)]
    unsafe fn transform_products<V: Lanes>(
        &self,
        row: usize,
        corners: &[Corner],
        floors: &[Floors],
        filters: Range<usize>,
        products: &[f32],
        sums: &mut [f32],
    ) {
        let (zero, all_filters) = (V::splat(0.0), self.filters.norms.len());
        let (tail, norms) =
            (self.finish.tail(0, filters.start), &self.filters.norms[filters.clone()]);
        let patches = products.as_chunks::<{ 4 * PANEL }>().0.iter();
        let patches = patches.zip(sums.as_chunks_mut::<{ 4 * PANEL }>().0);
        for ((&[image, y, x], floors), (products, sums)) in corners.iter().zip(floors).zip(patches)
        {
            let (floors, mut doubts) = (floors[row % 2], zero);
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
                            let norms = V::load_first(norms.as_ptr().add(filter), len);
                            doubts = doubts + doubt(total, norms, floors[j]);
                            total.store(upper);
                            tail.apply(total, position, filter, len).store_first(self.out.get().add(position), len);
                        }
                    });
                });
                if complete > 0 && doubts.sum() != 0.0 {
                    for j in 0..complete {
                        let sums = &sums[j * PANEL..][..filters.len()];
                        let start = start + j * all_filters;
                        self.redo([image, y, x + j], floors[j], sums, filters.start, start);
                    }
                }
                for j in (0..complete).filter(|_| self.finish.outlasts_tail()) {
                    let out = self.out.get().add(start + j * all_filters);
                    self.finish.after_tail(std::slice::from_raw_parts_mut(out, filters.len()));
                }
            }
        }
    }

    /// Replaces those of one pixel's `sums` that cannot be trusted. The first is that of filter
    /// number `first`, and lies at `start` in the result.
    ///
    /// # Safety
    /// These elements of `out` must be the calling task's.
    #[cold]
    unsafe fn redo(
        &self,
        [image, y, x]: Corner,
        floor: f32,
        sums: &[f32],
        first: usize,
        start: usize,
    ) {
        let (tail, norms) = (self.finish.tail(start, first), &self.filters.norms[first..]);
        with_lanes!(V => for (index, (&sum, &norm)) in sums.iter().zip(norms).enumerate() {
            if doubt(V::splat(sum), V::splat(norm), floor).first() == 0.0 {
                continue;
            }
            if self.doubted.fetch_add(1, Ordering::Relaxed) >= self.most_doubted {
                return;
            }
            let pixels = std::array::from_fn(|tap| self.pixel(image, y + tap / 3, x + tap % 3));
            let sum = V::splat(direct_sum(self.original, first + index, pixels));
            // SAFETY: this is one of the caller's elements.
            unsafe { tail.apply(sum, index, index, 1).store_first(self.out.get().add(start + index), 1) }
        });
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
