//! `f32` convolutions that read their filters where they lie, and never unfold the image.
//!
//! Both methods multiply the filters by a [spread](Geometry::spread) image, and give the same bits.
//! Vectors run either along the image's places, or across the filters.

use super::block::{Block, ListedLeft, ListedRight};

use super::matrix::Matrix;
use super::partials::{Partials, round_to_f16};
use crate::buffer::{Scratch, typed};
use crate::dense::Dense;
use crate::ops::Type;
use crate::size::{round_up, volume};
use crate::slide::Slide;
use crate::threads::Threads;
use crate::view::{View, check_output};
use crate::window::{Geometry, Window};
use std::ops::Range;

/// The checked sizes of a convolution.
pub(super) struct Sizes {
    pub geometry: Geometry,
    pub images: usize,
    pub groups: usize,
    /// The input channels of one group.
    pub channels: usize,
    /// The filters of one group.
    pub filters: usize,
    /// The products in one sum.
    pub depth: usize,
    /// The outputs of one filter for one image.
    pub outputs: usize,
}

impl Sizes {
    pub fn new(
        x: &View,
        (filter_type, filters): (Type, &[usize]),
        windows: &[Window],
        groups: usize,
        ty: Type,
        out: &[u8],
    ) -> Self {
        let geometry = Geometry::new(&x.shape()[2..], windows);
        let (images, channels, outputs) = (x.shape()[0], filters[1], geometry.outputs());
        let fits = [filter_type, filter_type.wide()].contains(&x.ty())
            && x.shape()[1] == volume([groups, channels])
            && filters[0].is_multiple_of(groups)
            && windows.iter().map(|window| &window.size).eq(&filters[2..]);
        assert!(fits, "cannot convolve {x:?} with {filter_type:?}{filters:?} in {groups} groups");
        check_output(out, ty, volume([images, filters[0], outputs]));
        Self {
            geometry,
            images,
            groups,
            channels,
            filters: filters[0] / groups,
            depth: volume([channels, geometry.taps()]),
            outputs,
        }
    }

    /// Spreads consecutive channels of `f32`, counted through all the images.
    fn spread<'a>(&self, x: &View<'a>, channels: Range<usize>, threads: Threads) -> Dense<'a, f32> {
        let (len, per_image) = (self.geometry.channel_len(), x.shape()[1]);
        if self.geometry.is_spread_already()
            && let Some(bytes) = x.as_slice()
        {
            return Dense::Borrowed(&typed(bytes)[channels.start * len..channels.end * len]);
        }
        let mut spread = Scratch::<f32>::new(volume([channels.len(), len]));
        threads.rows(&mut spread, len, channels.len() * len, &|first, mut out| {
            let mut next = channels.start + first;
            while !out.is_empty() {
                let (image, first) = (next / per_image, next % per_image);
                let count =
                    (per_image - first).min(out.len() / len).min(SPREAD_BATCH.div_ceil(len));
                let (now, later) = out.split_at_mut(count * len);
                self.geometry.spread(
                    x,
                    image,
                    first..first + count,
                    &[0; 4],
                    bytemuck::cast_slice_mut(now),
                );
                (next, out) = (next + count, later);
            }
        });
        Dense::Copied(spread)
    }

    /// The offset of each product of a sum, in a group's spread channels.
    fn taps(&self) -> Scratch<isize> {
        let mut taps = Scratch::new(self.depth);
        self.geometry.list_taps(&mut taps);
        taps
    }

    /// The place of each output.
    fn places(&self) -> Scratch<isize> {
        let mut places = Scratch::new(self.outputs);
        self.geometry.list_places(&mut places);
        places
    }

    /// The number of elements in one group's spread channels.
    fn group_len(&self) -> usize {
        volume([self.channels, self.geometry.channel_len()])
    }
}

/// About how many elements are spread at a time, so that they stay in the cache.
const SPREAD_BATCH: usize = 4096;

const FRESH: Partials = Partials { ty: Type::F32, accumulate: false };

/// A convolution on the calling thread, by whichever method wastes less.
pub(super) fn on_tile(
    x: &View,
    filters: &Matrix,
    sizes: &Sizes,
    partials: Partials,
    out: &mut [f32],
) {
    let &Sizes { images, groups, filters: count, depth, outputs, .. } = sizes;
    let spread = sizes.spread(x, 0..volume([images, groups, sizes.channels]), Threads::One);
    // Costs are in vector multiply-adds. Transposing a vector is worth about twelve.
    let vectors = |len: usize| len.div_ceil(16);
    let along = count * vectors(sizes.geometry.places()) * depth;
    let transposed = outputs + if filters.strides()[0] == 1 { 0 } else { depth };
    let across = vectors(count) * (outputs * depth + 12 * transposed);
    let job = Job { filters, sizes, taps: &sizes.taps(), partials };
    if count == 1 && partials == FRESH {
        return filter_by_filter(&job, &Slide::new(&sizes.geometry, job.taps), &spread, 0, out);
    }
    let method =
        if along <= across && partials.ty != Type::F16 { along_image } else { across_filters };
    method(&job, &spread, 0, out);
}

/// A convolution of whole tensors with too few filters in a group to fill a vector.
pub(super) fn with_few_filters(
    x: &View,
    filters: &Matrix,
    sizes: &Sizes,

    out: &mut [f32],
    threads: Threads,
) {
    let job = Job { filters, sizes, taps: &sizes.taps(), partials: FRESH };
    let (group_outputs, batch) =
        (sizes.filters * sizes.outputs, SPREAD_BATCH.div_ceil(sizes.group_len().max(1)));
    threads.rows(out, group_outputs, out.len().saturating_mul(sizes.depth) / 4, &|first, out| {
        let slide = (sizes.filters == 1).then(|| Slide::new(&sizes.geometry, job.taps));
        for (first, out) in (first..).step_by(batch).zip(out.chunks_mut(batch * group_outputs)) {
            let end = first + out.len() / group_outputs;
            let spread =
                sizes.spread(x, first * sizes.channels..end * sizes.channels, Threads::One);
            match &slide {
                Some(slide) => filter_by_filter(&job, slide, &spread, first, out),
                None => along_image(&job, &spread, first, out),
            }
        }
    });
}

struct Job<'a> {
    filters: &'a Matrix<'a>,
    sizes: &'a Sizes,
    taps: &'a [isize],
    partials: Partials,
}

impl Job<'_> {
    /// For each group from number `first` on, counted through all the images: its first filter,
    /// the spread channels from its own on, and its outputs.
    fn groups<'a>(
        &self,
        spread: &'a [f32],
        first: usize,
        out: &'a mut [f32],
    ) -> impl Iterator<Item = (usize, &'a [f32], &'a mut [f32])> {
        let (&Sizes { groups, filters, depth, outputs, .. }, len) =
            (self.sizes, self.sizes.group_len());
        assert_eq!(self.filters.shape(), [groups * filters, depth]);
        assert!(volume([out.len() / (filters * outputs), len]) <= spread.len());
        let results = out.chunks_exact_mut(filters * outputs).enumerate();
        results.map(move |(index, out)| {
            ((first + index) % groups * filters, &spread[index * len..], out)
        })
    }
}

/// For one filter in each group, and sums that start from zero.
fn filter_by_filter(job: &Job, slide: &Slide, spread: &[f32], first: usize, out: &mut [f32]) {
    let (depth, weights) = (job.sizes.depth, &mut *Scratch::new(job.sizes.depth));
    for (filter, spread, out) in job.groups(spread, first, out) {
        job.filters.pack(filter..filter + 1, 0..depth, weights, depth);
        slide.weigh(spread, weights, out);
    }
}

fn along_image(job: &Job, spread: &[f32], first: usize, out: &mut [f32]) {
    let &Sizes { ref geometry, filters, depth, outputs, .. } = job.sizes;
    let (places, accumulate) = (geometry.places(), job.partials.accumulate);
    let stride = if places == outputs { places } else { round_up(places, 16) };
    let mut gaps = (places > outputs).then(|| {
        (Scratch::<f32>::new(volume([filters, stride])), geometry.compaction(4, filters, stride))
    });
    for (filter, spread, out) in job.groups(spread, first, out) {
        if let Some((sums, compaction)) = &mut gaps
            && accumulate
        {
            sums.fill(0.0);
            compaction.reversed().run(bytemuck::cast_slice(out), 0, sums.bytes_mut(), 0);
        }
        let c = gaps.as_mut().map_or(out.as_mut_ptr(), |(sums, _)| sums.as_mut_ptr());
        let (a, a_strides) = (job.filters.at(filter, 0), job.filters.strides());
        let block = Block {
            m: filters,
            k: depth,
            n: places,
            a,
            a_strides,
            b: spread.as_ptr(),
            c,
            c_stride: stride as isize,
            accumulate,
            ..Block::EMPTY
        };
        // SAFETY: a tap's offset plus a place is inside the group's channels, and `groups` checked the rest.
        unsafe { block.run(ListedRight(job.taps)) };
        if let Some((sums, compaction)) = &mut gaps {
            compaction.run(sums.bytes_mut(), 0, bytemuck::cast_slice_mut(out), 0);
        }
    }
}

fn across_filters(job: &Job, spread: &[f32], first: usize, out: &mut [f32]) {
    let (&Sizes { filters, depth, outputs, .. }, partials) = (job.sizes, job.partials);
    let (width, places, columns) =
        (filters.next_multiple_of(16), job.sizes.places(), job.filters.transposed());
    let mut sums = Scratch::<f32>::new(volume([outputs, width]));
    let mut copied =
        (!columns.has_dense_rows()).then(|| Scratch::<f32>::new(volume([depth, width])));
    for (filter, spread, out) in job.groups(spread, first, out) {
        let (b, b_stride) = match &mut copied {
            Some(copied) => {
                columns.pack(0..depth, filter..filter + filters, copied, width);
                (copied.as_ptr(), width as isize)
            }
            None => (columns.at(0, filter), columns.strides()[0]),
        };
        if partials.accumulate {
            Matrix::rows(out, [filters, outputs], outputs).transposed().pack(
                0..outputs,
                0..filters,
                &mut sums,
                width,
            );
        }
        for steps in partials.stretches(depth) {
            let block = Block {
                m: outputs,
                k: steps.len(),
                n: filters,
                a: spread.as_ptr(),
                b: b.wrapping_offset(steps.start as isize * b_stride),
                b_stride,
                c: sums.as_mut_ptr(),
                c_stride: width as isize,
                accumulate: partials.accumulate || steps.start > 0,
                ..Block::EMPTY
            };
            // SAFETY: as in `along_image`. `b` has a row for each step, and `sums` for each output.
            unsafe { block.run(ListedLeft { rows: &places, columns: &job.taps[steps] }) };
            if partials.ty == Type::F16 {
                round_to_f16(&mut sums);
            }
        }
        Matrix::rows(&sums, [outputs, filters], width).transposed().pack(
            0..filters,
            0..outputs,
            out,
            outputs,
        );
    }
}
