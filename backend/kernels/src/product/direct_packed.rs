//! `f32` convolutions as products of an image, whose channels come last, and packed filters.
//! The image is padded, but never unfolded.

use super::direct::Sizes;
use super::epilogue::Finish;
use super::gemm::{Left, Products, Right};
use super::matrix::{Listed, Matrix, Panels};
use crate::buffer::Scratch;
use crate::dense::{Dense, channels_last};
use crate::layout::Layout;
use crate::movement::{copy_into, fill};
use crate::threads::Threads;
use crate::view::View;
use crate::window::{Geometry, Sweep};

/// Whether the padded image is small enough to be stored: no larger than if it were unfolded.
pub(super) fn suits(geometry: &Geometry) -> bool {
    let volume =
        |len: fn(&Sweep) -> usize| geometry.sweeps().iter().map(len).fold(1, usize::saturating_mul);
    let unfolded = volume(|sweep| sweep.output.saturating_mul(sweep.window.size));
    volume(Sweep::padded_len) <= volume(|sweep| sweep.input).saturating_add(unfolded)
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
    let (pixels, pitch) = padded(x, sweeps, threads);
    let lists = (geometry.taps() > 1 || !geometry.is_spread_already())
        .then(|| (places(images, sweeps, pitch), taps(channels, sweeps, pitch)));
    let listed = lists.as_ref().map(|(places, taps)| Listed::new(&pixels, places, taps));
    let operands = &|index: usize| {
        let left = match listed {
            Some(listed) => Left::Listed(listed.shifted(index * channels)),
            None => Left::Strided(Matrix::rows(&pixels[index * channels..], [rows, depth], pitch)),
        };
        (left, Right::Packed(panels, index))
    };
    Products { count: groups, m: rows, k: depth, n: filters, operands, finish, side_by_side: true }
        .run(out, threads);
}

/// `[n, padded spatial.., c]`, and the distance between its pixels.
fn padded<'a>(x: &View<'a>, sweeps: [Sweep; 3], threads: Threads) -> (Dense<'a, f32>, usize) {
    let (images, channels) = (x.shape()[0], x.shape()[1]);
    if sweeps.iter().all(|sweep| sweep.padded_len() == sweep.input) {
        return (channels_last(x, threads), channels);
    }
    // Pixels a large power of two apart would compete for the same sets of the cache.
    let pitch = if channels.is_multiple_of(64) { channels + 16 } else { channels };
    let sweeps = &sweeps[5 - x.shape().len()..];
    let mut whole = Layout::dense(&[images]);
    sweeps.iter().for_each(|sweep| whole.push(sweep.padded_len(), 0));
    whole.push(pitch, 0);
    let mut inside = Layout::dense(whole.shape()).slice(sweeps.len() + 1, 0, 1, channels);
    for (axis, sweep) in (1..).zip(sweeps) {
        inside = inside.slice(axis, sweep.window.before, 1, sweep.input);
    }
    let mut pixels = Scratch::new(whole.len());
    fill(&[0; 4], pixels.bytes_mut(), threads);
    copy_into(&x.with_layout(x.layout().channels_last()), pixels.bytes_mut(), &inside, threads);
    (Dense::Copied(pixels), pitch)
}

/// The offset of each output's window.
fn places(images: usize, sweeps: [Sweep; 3], pitch: usize) -> Scratch<isize> {
    let image = sweeps.iter().map(Sweep::padded_len).product::<usize>() * pitch;
    offsets((images, image), sweeps, pitch, |sweep| (sweep.output, sweep.window.stride))
}

/// The offset within a window of each product of a sum.
fn taps(channels: usize, sweeps: [Sweep; 3], pitch: usize) -> Scratch<isize> {
    offsets((channels, 1), sweeps, pitch, |sweep| (sweep.window.size, sweep.window.dilation))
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
    let mut list = Scratch::new(axes.iter().map(|(len, _)| len).product());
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
