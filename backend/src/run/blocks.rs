//! The weights of a product, stored so that what each group of tiles receives lies in one piece.

use crate::{
    Error,
    bridge::{allocate, crop},
    geometry::{DEPTH, Layout, Read, Span, volume},
    ops::Kernel,
    program::Compute,
};
use std::ops::Range;
use tilewright_kernels::{self as kernels, Buffer, MAX_RANK, Threads, Type, View};

/// The axis of a convolution's weights that counts the filters of a group.
const FILTERS: usize = 1;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Blocks {
    /// A block has all of the depth. Groups that receive the same share it.
    layout: Layout,
    /// Whether the filters lie side by side, as the columns of a matrix do.
    filters_last: bool,
}

impl Blocks {
    pub fn new(compute: &Compute, read: &Read) -> Self {
        let axes = read.largest(&compute.partition).zip(read.spans.iter().zip(&read.view.shape));
        let block = axes.map(|(part, (span, &len))| match span {
            Span::Follow(DEPTH) => len,
            _ => part,
        });
        let layout = Layout::new(read.view.shape.clone(), block.collect(), 1);
        let is_conv = matches!(compute.work.kernel, Kernel::Conv { .. });
        Self { filters_last: is_conv && layout.block[0] == 1, layout }
    }

    pub fn pack(&self, weights: &View) -> Result<Buffer, Error> {
        let size = weights.ty().size();
        let mut bytes = allocate(self.layout.tile_len() * size)?;
        bytes.prefer_huge_pages();
        for (block, out) in bytes.chunks_mut(volume(&self.layout.block) * size).enumerate() {
            let region = self.layout.region(block);
            let (from, to) = (crop(weights, region.ranges()), self.stored(&region.shape));
            kernels::copy_into(&from, out, &to, Threads::One);
        }
        Ok(bytes)
    }

    /// The region of the packed weights that a cell needs.
    #[inline]
    pub fn region<'a>(
        &self,
        ty: Type,
        bytes: &'a [u8],
        ranges: impl Iterator<Item = Range<usize>>,
    ) -> View<'a> {
        let layout = &self.layout;
        let (mut number, mut block) = (0, [0; MAX_RANK]);
        let mut within = [const { 0..0 }; MAX_RANK];
        for (axis, range) in ranges.enumerate() {
            let index = if layout.grid[axis] > 1 { range.start / layout.block[axis] } else { 0 };
            let start = index * layout.block[axis];
            number = number * layout.grid[axis] + index;
            block[axis] = layout.block[axis].min(layout.shape[axis] - start);
            within[axis] = range.start - start..range.end - start;
        }
        let bytes = &bytes[number * volume(&layout.block) * ty.size()..];
        crop(&View::new(ty, bytes, self.stored(&block[..layout.shape.len()])), within.into_iter())
    }

    /// Where the elements of a block of this shape lie.
    fn stored(&self, shape: &[usize]) -> kernels::Layout {
        let (mut strides, mut stride) = ([1; MAX_RANK], 1);
        let innermost = self.filters_last.then_some(FILTERS);
        let others = (0..shape.len()).rev().filter(|&axis| Some(axis) != innermost);
        for axis in innermost.into_iter().chain(others) {
            strides[axis] = stride;
            stride *= shape[axis] as isize;
        }
        kernels::Layout::new(0, shape, &strides[..shape.len()])
    }
}
