//! How a tensor is cut into blocks and dealt to tiles.

use super::{Dims, Region, unravel, volume};

/// A grid of blocks over a tensor. Each block is stored densely, and those at the far edges may be
/// smaller. Block `b` takes slot `b / tiles` of tile `b % tiles`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Layout {
    /// Any shape with the tensor's number of elements.
    pub shape: Dims,
    /// The shape of a full block.
    pub block: Dims,
    /// The number of blocks along each axis.
    pub grid: Dims,
    /// The number of tiles in use.
    pub tiles: usize,
    /// The axis that is taken as the first when blocks are counted in row-major order.
    pub leading: usize,
}

/// Where an element is kept.
pub(crate) struct Spot {
    pub block: usize,
    /// Its row-major position in the block.
    pub index: usize,
    /// The elements from it to the end of its row in the block.
    pub run: usize,
}

impl Layout {
    /// Uses as few of `max_tiles` as give the fewest slots.
    pub fn new(shape: Dims, block: Dims, max_tiles: usize) -> Self {
        let grid: Dims = shape.iter().zip(&block).map(|(len, &part)| len.div_ceil(part)).collect();
        let blocks = volume(&grid);
        let tiles = blocks.div_ceil(blocks.div_ceil(max_tiles).max(1)).max(1);
        Self { shape, block, grid, tiles, leading: 0 }
    }

    /// Counts the blocks as if `axis` came first.
    pub fn led_by(self, axis: usize) -> Self {
        let matters = self.grid[axis] > 1 && volume(&self.grid[..axis]) > 1;
        Self { leading: if matters { axis } else { 0 }, ..self }
    }

    /// The axes, in the order in which blocks are counted.
    pub fn counting_order(&self) -> impl DoubleEndedIterator<Item = usize> {
        let position =
            |at: usize| if at == 0 { self.leading } else { at - usize::from(at <= self.leading) };
        (0..self.grid.len()).map(position)
    }

    /// Equal runs of consecutive elements, on as many tiles as it is worth sending from.
    pub fn spread(len: usize, max_tiles: usize) -> Self {
        let run = Self::run_len(len, max_tiles);
        Self::new(Dims::from_slice(&[len]), Dims::from_slice(&[run]), max_tiles)
    }

    /// The length of each run of [`spread`](Self::spread).
    pub fn run_len(len: usize, max_tiles: usize) -> usize {
        const SHORTEST_RUN: usize = 16;
        len.div_ceil(max_tiles).max(SHORTEST_RUN).min(len.max(1))
    }

    pub fn len(&self) -> usize {
        volume(&self.shape)
    }

    pub fn blocks(&self) -> usize {
        volume(&self.grid)
    }

    pub fn slots(&self) -> usize {
        self.blocks().div_ceil(self.tiles)
    }

    /// The elements that each tile has room for.
    pub fn tile_len(&self) -> usize {
        self.slots() * volume(&self.block)
    }

    pub fn region(&self, mut block: usize) -> Region {
        let mut region = Region { start: self.block.clone(), shape: self.block.clone() };
        for axis in self.counting_order().rev() {
            region.start[axis] *= block % self.grid[axis];
            region.shape[axis] = self.block[axis].min(self.shape[axis] - region.start[axis]);
            block /= self.grid[axis];
        }
        region
    }

    /// Finds the element that comes `element`th in the tensor's row-major order.
    pub fn find(&self, element: usize) -> Spot {
        let position = unravel(element, &self.shape);
        let count =
            |block, axis: usize| block * self.grid[axis] + position[axis] / self.block[axis];
        let mut spot = Spot { block: self.counting_order().fold(0, count), index: 0, run: 1 };
        for (axis, &at) in position.iter().enumerate() {
            let within = at % self.block[axis];
            let len = self.block[axis].min(self.shape[axis] - (at - within));
            (spot.index, spot.run) = (spot.index * len + within, len - within);
        }
        spot
    }

    /// The one axis along which the blocks of a tile differ, if it has several.
    pub fn stepping_axis(&self) -> Option<usize> {
        let blocks = self.blocks();
        if blocks <= self.tiles {
            return None;
        }
        self.first_cut_axis().filter(|&first| self.grid[first] * self.tiles == blocks)
    }

    /// The axis along which the count of the blocks goes most slowly.
    pub fn first_cut_axis(&self) -> Option<usize> {
        self.counting_order().find(|&axis| self.grid[axis] > 1)
    }

    /// Whether each tile has all positions along an axis.
    pub fn keeps_whole(&self, axis: usize) -> bool {
        self.grid[axis] == 1 || self.stepping_axis() == Some(axis)
    }

    /// The largest share of a tile's room that is taken by the elements at `wanted` positions of an
    /// axis, which has `len` positions that lie `stride` elements apart.
    pub fn share_at(&self, wanted: usize, len: usize, stride: usize) -> f64 {
        if let Some(axis) = self.stepping_axis() {
            let mut block = self.block.clone();
            block[axis] = self.shape[axis];
            return Self::new(self.shape.clone(), block, self.tiles).share_at(wanted, len, stride);
        }
        let (period, mut inner, mut share) = (len * stride, 1, wanted as f64 / len as f64);
        for (len, block) in self.cuts().into_iter().rev() {
            let run = inner * block;
            inner *= len;
            if block >= len || stride.is_multiple_of(inner) || run.is_multiple_of(period) {
                continue;
            }
            if !inner.is_multiple_of(period) {
                return 1.0;
            }
            // A run may begin and end in the middle of the axis.
            share *= ((run.div_ceil(period) + 1) * period) as f64 / run as f64;
        }
        share.min(1.0)
    }

    /// Whether both put every element at the same place, though perhaps under different shapes.
    pub fn matches(&self, other: &Self) -> bool {
        match (self.leading, other.leading) {
            (0, 0) => self.tiles == other.tiles && self.cuts() == other.cuts(),
            _ => self == other,
        }
    }

    /// The length and block length of each axis, with uncut axes merged into the one before.
    pub fn cuts(&self) -> super::PerAxis<(usize, usize)> {
        let mut cuts = super::PerAxis::<(usize, usize)>::new();
        for (&len, &block) in self.shape.iter().zip(&self.block).filter(|(len, _)| **len != 1) {
            match cuts.last_mut() {
                Some(outer) if block >= len => *outer = (outer.0 * len, outer.1 * len),
                _ => cuts.push((len, block)),
            }
        }
        cuts
    }
}
