//! `f32` convolutions as products of an image and packed filters. The image is padded, but never
//! unfolded.

use super::direct::Sizes;
use super::epilogue::Finish;
use super::gemm::{Left, Products, Right};
use super::matrix::{Listed, Matrix, Panels};
use crate::buffer::Scratch;
use crate::dense::{Dense, channels_last, dense};
use crate::layout::Layout;
use crate::movement::{copy_into, fill};
use crate::size::volume;
use crate::threads::Threads;
use crate::view::View;
use crate::window::{Geometry, Sweep};

/// Moving fewer channels last, such as the colours of a picture, costs more than it saves.
const MIN_TRANSPOSED_CHANNELS: usize = 16;

/// Whether the padded image is small enough to be stored: no larger than if it were unfolded.
pub(super) fn suits(geometry: &Geometry) -> bool {
    let all = |len: fn(&Sweep) -> usize| volume(geometry.sweeps().iter().map(len));
    let unfolded = volume([geometry.outputs(), geometry.taps()]);
    all(Sweep::padded_len) <= all(|sweep| sweep.input).saturating_add(unfolded)
}

/// `panels` are `[groups, depth, filters]`.
pub(super) fn convolve(
    x: &View,
    panels: &Panels,
    sizes: &Sizes,
    finish: &Finish<f32>,
    out: &mut [f32],
    threads: Threads,
) {
    let &Sizes { ref geometry, images, groups, channels, filters, depth, outputs } = sizes;
    let (sweeps, rows) = (geometry.sweeps(), images * outputs);
    let Padded { elements, between_images, between_channels, between_pixels } =
        padded(x, sweeps, threads);
    let is_matrix = between_channels == 1
        && between_images == outputs * between_pixels
        && geometry.taps() == 1
        && geometry.is_spread_already();
    let lists = (!is_matrix).then(|| {
        let places = |sweep: &Sweep| (sweep.output, sweep.window.stride);
        let taps = |sweep: &Sweep| (sweep.window.size, sweep.window.dilation);
        (
            offsets((images, between_images), sweeps, between_pixels, places),
            offsets((channels, between_channels), sweeps, between_pixels, taps),
        )
    });
    let listed = lists.as_ref().map(|(places, taps)| Listed::new(&elements, places, taps));
    let operands = &|group: usize| {
        let first = group * channels * between_channels;
        let left = match listed {
            Some(listed) => Left::Listed(listed.shifted(first)),
            None => Left::Strided(Matrix::rows(&elements[first..], [rows, depth], between_pixels)),
        };
        (left, Right::Packed(panels, group))
    };
    Products { count: groups, m: rows, k: depth, n: filters, operands, finish, side_by_side: true }
        .run(out, threads);
}

/// Images with their padding.
struct Padded<'a> {
    elements: Dense<'a, f32>,
    between_images: usize,
    between_channels: usize,
    between_pixels: usize,
}

fn padded<'a>(x: &View<'a>, sweeps: [Sweep; 3], threads: Threads) -> Padded<'a> {
    let (images, channels) = (x.shape()[0], x.shape()[1]);
    let pixels = volume(sweeps.iter().map(Sweep::padded_len));
    let has_padding = sweeps.iter().any(|sweep| sweep.padded_len() > sweep.input);
    let stays_in_planes = channels < MIN_TRANSPOSED_CHANNELS && x.layout().is_dense();
    // Pixels a large power of two apart would compete for the same sets of the cache.
    let pitch = if has_padding && channels.is_multiple_of(64) { channels + 16 } else { channels };
    let (between_channels, between_pixels) = if stays_in_planes { (pixels, 1) } else { (1, pitch) };
    let between_images = volume([pixels, pitch]);
    let elements = if has_padding {
        let (mut strides, mut stride, mut offset) = ([0; 5], between_pixels, 0);
        strides[..2].copy_from_slice(&[between_images as isize, between_channels as isize]);
        let strides = &mut strides[..x.shape().len()];
        for (slot, sweep) in strides[2..].iter_mut().rev().zip(sweeps.iter().rev()) {
            *slot = stride as isize;
            offset += sweep.window.before * stride;
            stride *= sweep.padded_len();
        }
        let mut elements = Scratch::new(volume([images, between_images]));
        fill(&[0; 4], elements.bytes_mut(), threads);
        copy_into(x, elements.bytes_mut(), &Layout::new(offset, x.shape(), strides), threads);
        Dense::Copied(elements)
    } else if stays_in_planes {
        dense(x, threads)
    } else {
        channels_last(x, threads)
    };
    Padded { elements, between_images, between_channels, between_pixels }
}

/// Lists a grid in row-major order. Each axis has a length and a step: in elements for the `outer`
/// one, and in pixels for those `along` the image.
fn offsets(
    outer: (usize, usize),
    sweeps: [Sweep; 3],
    pitch: usize,
    along: fn(&Sweep) -> (usize, usize),
) -> Scratch<isize> {
    let (mut axes, mut stride) = ([outer; 4], pitch);
    for (axis, sweep) in axes.iter_mut().zip(sweeps.iter().rev()) {
        let (len, step) = along(sweep);
        *axis = (len, step.wrapping_mul(stride));
        stride *= sweep.padded_len();
    }
    let mut list = Scratch::new(volume(axes.map(|(len, _)| len)));
    list[0] = 0;
    let mut listed = 1;
    for (len, step) in axes {
        let (first, rest) = list[..listed * len].split_at_mut(listed);
        for (position, copy) in (1..).zip(rest.chunks_exact_mut(listed)) {
            let shift = (position * step) as isize;
            copy.iter_mut().zip(&*first).for_each(|(slot, offset)| *slot = offset + shift);
        }
        listed *= len;
    }
    list
}
