//! The products of many tiles that receive the same left operand, which is laid out for them once.

use super::block::{Block, ListedLeft, ListedRight};
use super::conv::with_filter_rows;
use super::epilogue::Tail;
use super::matrix::Matrix;
use crate::buffer::{Buffer, Scratch, typed_mut};
use crate::dense::Widened;
use crate::layout::Layout;
use crate::ops::Type;
use crate::size::{round_up, volume};
use crate::threads::Threads;
use crate::view::View;
use crate::window::{Geometry, Window};

/// The `f32`s in the widest vector.
const LANES: usize = 16;

/// A region of a product's left operand, with all of its depth, for sums in `f32`.
///
/// Each tile multiplies one part of the depth by its own weights, starting from zero, and the tiles'
/// sums are added in order. The bits are those of [`tile_matmul`](crate::tile_matmul) or
/// [`tile_conv`](crate::tile_conv) on each part.
#[derive(Default)]
pub struct Multicast {
    elements: Buffer,
    /// Zero until all of an operand has been received, so that a panic leaves nothing to read.
    images: usize,
    image_len: usize,
    /// A sum takes the elements at its output's place plus each of these.
    taps: Vec<isize>,
    places: Vec<isize>,
    /// `None` for a matrix.
    geometry: Option<Geometry>,
    /// Whether vectors run along the places, instead of across the weights.
    is_along: bool,
    sums: Buffer,
}

impl Multicast {
    /// Takes `[m, k]`, after any axes of length 1, for products that are about `width` wide.
    pub fn receive_rows(&mut self, a: &View, width: usize) {
        self.images = 0;
        let a = Widened::new(a, Threads::One);
        let a = Matrix::of(&a.view(), &[], 0);
        let [rows, depth] = a.shape();
        self.is_along = cost(rows, width, depth) + turning(rows, width) < cost(width, rows, depth);
        let a = if self.is_along { a.transposed() } else { a };
        let [height, len] = a.shape();
        // An odd number of cache lines keeps the rows out of each other's sets.
        let stride = volume([len.div_ceil(LANES) | 1, LANES]);
        a.pack(0..height, 0..len, floats(&mut self.elements, volume([height, stride])), stride);

        let (between_taps, between_places) = if self.is_along { (stride, 1) } else { (1, stride) };
        list(&mut self.taps, depth, between_taps);
        list(&mut self.places, rows, between_places);
        (self.images, self.image_len, self.geometry) = (1, 0, None);
    }

    /// Takes `[n, c, spatial..]`, for convolutions with about `width` filters.
    pub fn receive_images(&mut self, x: &View, windows: &[Window], width: usize) {
        self.images = 0;
        let x = Widened::new(x, Threads::One);
        let x = &x.view();
        assert_eq!(x.ty(), Type::F32);
        let (geometry, channels) = (Geometry::new(&x.shape()[2..], windows), x.shape()[1]);
        let (depth, outputs) = (volume([channels, geometry.taps()]), geometry.outputs());
        let across = cost(width, outputs, depth) + turning(outputs, width);
        self.is_along = cost(geometry.places(), width, depth) <= across;
        self.image_len = volume([channels, geometry.channel_len()]);
        let spread = floats(&mut self.elements, volume([x.shape()[0], self.image_len]));
        for (image, out) in spread.chunks_mut(self.image_len.max(1)).enumerate() {
            geometry.spread(x, image, 0..channels, &[0; 4], bytemuck::cast_slice_mut(out));
        }

        self.taps.resize(depth, 0);
        geometry.list_taps(&mut self.taps);
        self.places.resize(outputs, 0);
        geometry.list_places(&mut self.places);
        (self.images, self.geometry) = (x.shape()[0], Some(geometry));
    }

    /// Multiplies the rows by `[k, n]`, giving `[m, n]`, or convolves the images with
    /// `[o, c, kernel..]`, giving `[n, o, output..]`. A tile takes `part` of `k`, or of `c`.
    pub fn multiply(&mut self, weights: &View, part: usize) -> View<'_> {
        let weights = Widened::new(weights, Threads::One);
        let weights = &weights.view();
        let (width, part) = match self.geometry {
            None => (weights.shape()[weights.shape().len() - 1], part),
            Some(geometry) => (weights.shape()[0], volume([part, geometry.taps()])),
        };
        let [height, stride] = match self.geometry {
            None => self.add_parts(&Matrix::of(weights, &[], 0), part),
            Some(_) => with_filter_rows(weights, |rows| self.add_parts(&rows.transposed(), part)),
        };

        let (across, between_places) = if self.is_along { (stride, 1) } else { (1, stride) };
        let layout = match self.geometry {
            None => Layout::new(0, &[self.places.len(), width], &[between_places, across]),
            Some(geometry) => {
                let mut layout = Layout::new(0, &[self.images, width], &[height * stride, across]);
                let outputs = geometry.sweeps().map(|sweep| sweep.output);
                let [_, high, wide] = outputs.map(|len| len as isize);
                let packed = [high * wide * stride, wide * stride, stride];
                let strides = if self.is_along { geometry.strides() } else { packed };
                for axis in 5 - weights.shape().len()..3 {
                    layout.push(outputs[axis], strides[axis]);
                }
                layout
            }
        };
        View::new(Type::F32, &self.sums, layout)
    }

    /// Leaves a matrix of sums for each image. Gives its height, and the distance between its rows.
    fn add_parts(&mut self, weights: &Matrix, part: usize) -> [isize; 2] {
        let [depth, width] = weights.shape();
        assert!(depth == self.taps.len() && part > 0, "the weights do not suit what was received");
        let span = self.places.last().map_or(0, |&last| last as usize + 1);
        let (m, n) = if self.is_along { (width, span) } else { (self.places.len(), width) };
        let stride = round_up(n, LANES);
        let sums = floats(&mut self.sums, volume([self.images, m, stride]));

        let is_usable = self.is_along || weights.has_dense_rows();
        let mut copied = (!is_usable).then(|| Scratch::<f32>::new(volume([depth, stride])));
        let weights = copied.as_mut().map_or(*weights, |copied| {
            weights.pack(0..depth, 0..width, copied, stride);
            Matrix::rows(copied, [depth, width], stride)
        });
        let [down, across] = weights.strides();
        for (image, sums) in sums.chunks_mut((m * stride).max(1)).enumerate() {
            let x = self.elements.as_ptr().cast::<f32>().wrapping_add(image * self.image_len);
            let (c, c_stride) = (sums.as_mut_ptr(), stride as isize);
            let mut block = Block { m, n, c, c_stride, ..Block::EMPTY };
            for first in (0..depth.max(1)).step_by(part) {
                let (taps, own) =
                    (&self.taps[first..depth.min(first + part)], weights.at(first, 0));
                block.k = taps.len();
                // SAFETY: a tap plus a place lies in the image, the weights have a row for each tap,
                // and `sums` has room for the block.
                unsafe {
                    if self.is_along {
                        (block.a, block.a_strides, block.b) = (own, [across, down], x);
                        block.run(ListedRight(taps));
                    } else {
                        (block.a, block.b, block.b_stride) = (x, own, down);
                        block.run(ListedLeft { rows: &self.places, columns: taps });
                    }
                }
                block.tail = Tail { residual: c, ..Tail::NONE };
            }
        }
        [m as isize, stride as isize]
    }
}

/// In thirds of a vector multiply-add. Rows of one vector wait for their loads.
fn cost(row_len: usize, rows: usize, depth: usize) -> usize {
    (3 * row_len.div_ceil(LANES)).max(4) * rows * depth
}

/// Likewise, transposing a result.
fn turning(rows: usize, columns: usize) -> usize {
    2 * rows * columns
}

fn floats(buffer: &mut Buffer, len: usize) -> &mut [f32] {
    typed_mut(buffer.room(volume([len, size_of::<f32>()])))
}

fn list(offsets: &mut Vec<isize>, len: usize, stride: usize) {
    offsets.clear();
    offsets.extend((0..len).map(|index| (index * stride) as isize));
}
