//! How an operator's work is cut into cells, and what each cell reads.
//!
//! An operator is a space of indices. Axis [`DEPTH`] is the one that it reduces over, of length 1
//! if there is none, and the others are the axes of its result.

use super::{Dims, Layout, Peer, PerAxis, Region, Shift, View, axis_bits};
use std::{borrow::Cow, fmt, ops::Range};
use tilewright_ir::{DType, primitive::Window};

/// The axis of an operator's space that it reduces over.
pub(crate) const DEPTH: usize = 0;

/// Each block of `results` is computed on the tile that keeps it, from `rounds` cells in turn.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Partition {
    /// Its first axis counts the partial results that a cut in depth leaves to be merged.
    pub results: Layout,
    pub depth: usize,
    pub cell_depth: usize,
    pub rounds: usize,
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cells of {:?}", &self.results.block[DEPTH + 1..])?;
        if self.depth > 1 {
            write!(f, ", {} of {} deep", self.cell_depth, self.depth)?;
        }
        Ok(())
    }
}

impl Partition {
    /// Cuts `space` into cells of shape `cell`.
    pub fn new(space: &[usize], cell: &[usize], rounds: usize, max_tiles: usize) -> Self {
        let (depth, cell_depth) = (space[DEPTH], cell[DEPTH]);
        let (mut shape, mut block) = (Dims::from_slice(space), Dims::from_slice(cell));
        shape[DEPTH] = depth.div_ceil(cell_depth * rounds).max(1);
        block[DEPTH] = 1;
        Self { results: Layout::new(shape, block, max_tiles), depth, cell_depth, rounds }
    }

    /// The same cells, dealt so that those of one tile differ only along an axis of the result.
    pub fn stepping_along(self, axis: usize) -> Self {
        let tiles = (self.results.blocks() / self.results.grid[axis].max(1)).max(1);
        Self { results: Layout { tiles, ..self.results }.led_by(axis), ..self }
    }

    /// The one axis of the result along which the cells of a tile differ, if it has several.
    fn stepping_axis(&self) -> Option<usize> {
        self.results.stepping_axis().filter(|&axis| axis != DEPTH)
    }

    /// The number of partial results for each element.
    pub fn parts(&self) -> usize {
        self.results.shape[DEPTH]
    }

    /// Whether some element of the result is put together from several cells.
    pub fn cuts_depth(&self) -> bool {
        self.cell_depth < self.depth
    }

    /// How often each tile receives and computes.
    pub fn turns(&self) -> usize {
        self.results.slots() * self.rounds
    }

    /// The length of a full cell along an axis.
    pub fn cell_len(&self, axis: usize) -> usize {
        if axis == DEPTH { self.cell_depth } else { self.results.block[axis] }
    }

    /// `None` where the depth runs out before the rounds do.
    pub fn cell(&self, block: usize, round: usize) -> Option<Region> {
        let mut cell = self.results.region(block);
        let part = cell.start[DEPTH];
        self.set_depth(&mut cell, part, round).then_some(cell)
    }

    /// The tiles that have work in a turn, and their cells.
    pub fn cells(&self, turn: usize) -> impl Iterator<Item = (usize, Region)> {
        let (results, round) = (&self.results, turn % self.rounds);
        let blocks = (turn / self.rounds * results.tiles..results.blocks()).take(results.tiles);
        blocks.enumerate().filter_map(move |(tile, block)| Some((tile, self.cell(block, round)?)))
    }

    /// Moves a cell to a round of a part. False where the depth runs out before the rounds do.
    pub fn set_depth(&self, cell: &mut Region, part: usize, round: usize) -> bool {
        let start = (part * self.rounds + round) * self.cell_depth;
        cell.start[DEPTH] = start;
        cell.shape[DEPTH] = self.cell_depth.min(self.depth.saturating_sub(start));
        round == 0 || start < self.depth
    }
}

/// The positions along one axis of an operand that a cell needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Span {
    Whole,
    /// The cell's own positions along this axis of the space.
    Follow(usize),
    /// Those under the windows of the cell's positions, so that neighbouring cells overlap.
    Window(usize, Window),
    /// Those that land in the cell, when position `i` goes to `before + i * step`.
    Placed {
        axis: usize,
        before: usize,
        step: usize,
    },
}

impl Span {
    /// For a cell at `first` with the given shape, and an operand's axis of `len` positions.
    #[inline]
    fn range(&self, first: &[usize], shape: &[usize], len: usize) -> Range<usize> {
        let bounds = |axis: usize| (first[axis], first[axis] + shape[axis]);
        let (start, end) = match *self {
            Self::Whole => (0, len),
            Self::Follow(axis) => bounds(axis),
            Self::Window(axis, window) => {
                let start = first[axis] * window.stride;
                let end = start + reach(window, shape[axis]);
                (start.saturating_sub(window.before), end.saturating_sub(window.before))
            }
            Self::Placed { axis, before, step } => {
                let first_from = |at: usize| at.saturating_sub(before).div_ceil(step);
                let (start, end) = bounds(axis);
                (first_from(start), first_from(end))
            }
        };
        start.min(len)..end.min(len)
    }

    /// A window of one position that visits each of them only follows its axis.
    pub fn plain(self) -> Self {
        match self {
            Self::Window(axis, Window { size: 1, stride: 1, before: 0, after: 0, .. }) => {
                Self::Follow(axis)
            }
            span => span,
        }
    }

    /// The axis of the space that decides its range, if one does.
    pub fn axis(self) -> Option<usize> {
        match self {
            Self::Whole => None,
            Self::Follow(axis) | Self::Window(axis, _) | Self::Placed { axis, .. } => Some(axis),
        }
    }

    fn longest(self, partition: &Partition, len: usize) -> usize {
        len.min(match self {
            Self::Whole => len,
            Self::Follow(axis) => partition.cell_len(axis),
            Self::Window(axis, window) => reach(window, partition.cell_len(axis)),
            Self::Placed { axis, step, .. } => partition.cell_len(axis).div_ceil(step),
        })
    }
}

/// The positions from the start of the first of `count` windows to the end of the last.
fn reach(window: Window, count: usize) -> usize {
    (count - 1) * window.stride + (window.size - 1) * window.dilation + 1
}

/// How an operator reads one operand.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Read {
    pub dtype: DType,
    pub view: View,
    /// One for each axis of the view.
    pub spans: PerAxis<Span>,
    /// Whether an operator gave it, and not the host.
    pub is_computed: bool,
    /// Where each chip reads its own part of a tensor that all of them have.
    pub shift: Option<Shift>,
}

impl Read {
    pub fn view_on(&self, peer: Peer) -> Cow<'_, View> {
        self.shift.map_or(Cow::Borrowed(&self.view), |it| Cow::Owned(it.apply(&self.view, peer)))
    }

    /// The positions along each axis of the view that a cell needs.
    #[inline]
    pub fn ranges(&self, cell: &Region) -> impl Iterator<Item = Range<usize>> {
        let (start, shape) = (&cell.start[..], &cell.shape[..]);
        self.spans.iter().zip(&self.view.shape).map(|(span, &len)| span.range(start, shape, len))
    }

    pub fn region(&self, cell: &Region) -> Region {
        let (start, shape) = self.ranges(cell).map(|range| (range.start, range.len())).unzip();
        Region { start, shape }
    }

    /// The most that any cell needs along each axis.
    pub fn largest(&self, partition: &Partition) -> impl Iterator<Item = usize> {
        self.spans.iter().zip(&self.view.shape).map(|(span, &len)| span.longest(partition, len))
    }

    /// The most bytes that any cell needs.
    pub fn cell_bytes(&self, partition: &Partition) -> usize {
        self.largest(partition).product::<usize>() * self.dtype.size()
    }

    /// Whether cells that differ along this axis of the space need different regions.
    pub fn varies_along(&self, axis: usize) -> bool {
        self.spans.iter().any(|span| span.axis() == Some(axis))
    }

    /// Those axes, as [`axis_bits`].
    pub fn varying_axes(&self) -> u64 {
        axis_bits(self.spans.iter().filter_map(|span| span.axis()))
    }

    /// Whether tiles `2i` and `2i + 1` always need the same region.
    pub fn is_paired(&self, partition: &Partition) -> bool {
        let results = &partition.results;
        let grid = results.counting_order().rev().map(|axis| (axis, results.grid[axis]));
        let alike = grid.take_while(|&(axis, count)| count == 1 || !self.varies_along(axis));
        let (alike, blocks) = (alike.map(|(_, count)| count).product::<usize>(), results.blocks());
        let stays_even = results.tiles == blocks || results.tiles.is_multiple_of(2);
        results.tiles > 1 && (alike == blocks || (alike.is_multiple_of(2) && stays_even))
    }

    /// The most different regions that the cells of one turn need.
    pub fn regions_per_turn(&self, partition: &Partition) -> usize {
        let results = &partition.results;
        let (tiles, mut inner, mut regions) = (results.tiles, 1, 1);
        for axis in results.counting_order().rev() {
            let is_aligned =
                results.slots() <= 1 || tiles.is_multiple_of(inner) || inner.is_multiple_of(tiles);
            let met = results.grid[axis].min(tiles.div_ceil(inner) + usize::from(!is_aligned));
            regions *= if self.varies_along(axis) { met } else { 1 };
            inner *= results.grid[axis].max(1);
        }
        regions.min(tiles)
    }

    /// In how many different regions an element lies, on average: above 1 where there are halos.
    pub fn overlap(&self, partition: &Partition) -> f64 {
        let axes = self.spans.iter().zip(&self.view.shape);
        axes.map(|(&span, &len)| match span {
            Span::Window(axis, _) => {
                let covered = span.longest(partition, len) * partition.results.grid[axis];
                (covered as f64 / len as f64).max(1.0)
            }
            _ => 1.0,
        })
        .product()
    }

    /// The layout of a tensor of `len` elements in which each cell finds just what it needs on its
    /// own tile. `None` if cells share elements, or take them in another order.
    pub fn local_layout(&self, partition: &Partition, len: usize) -> Option<Layout> {
        let results = &partition.results;
        // What all of a tile's cells need stays there from turn to turn.
        let staying = partition.stepping_axis().filter(|&axis| !self.varies_along(axis));
        let is_cut = |&axis: &usize| results.grid[axis] > 1 && Some(axis) != staying;
        let mut cut_axes = (DEPTH + 1..results.grid.len()).filter(is_cut);
        for span in &self.spans {
            match span.plain() {
                Span::Whole | Span::Follow(DEPTH) => {}
                Span::Follow(axis) if results.grid[axis] == 1 => {}
                Span::Follow(axis) if cut_axes.next() == Some(axis) => {}
                _ => return None,
            }
        }
        let depth = self.depth_axis();
        // Cells are counted by their depth first, unless the one other axis that is cut leads.
        let is_led = results.leading != 0 && staying.is_none();
        let leads = |span: &Span| span.plain() == Span::Follow(results.leading);
        let is_in_order = |depth: usize| {
            self.spans[..depth].iter().any(leads)
                && results.blocks() == results.grid[results.leading] * partition.parts()
        };
        let is_local = cut_axes.next().is_none()
            && (!is_led || depth.is_some_and(is_in_order))
            && if depth.is_some() { partition.rounds == 1 } else { partition.parts() == 1 };
        (is_local && len > 0 && self.view.is_all_of(len)).then(|| {
            let block = self.largest(partition).collect();
            let layout = Layout::new(self.view.shape.clone(), block, results.tiles);
            depth.filter(|_| !is_led).into_iter().fold(layout, Layout::led_by)
        })
    }

    /// An axis of the view of which each turn wants only a part, and the length of that part.
    fn axis_of_turns(&self, partition: &Partition) -> Option<(usize, usize)> {
        let along = |of_space: usize, cells: usize| {
            let axis = self.spans.iter().position(|span| span.axis() == Some(of_space))?;
            Some((axis, cells * self.spans[axis].longest(partition, self.view.shape[axis])))
        };
        let rounds = along(DEPTH, partition.parts()).filter(|_| partition.rounds > 1);
        rounds.or_else(|| along(partition.stepping_axis()?, 1))
    }

    /// As [`axis_of_turns`](Self::axis_of_turns), where a turn's cells span several of its blocks.
    fn axis_of_slots(&self, partition: &Partition) -> Option<(usize, usize)> {
        let results = Some(&partition.results).filter(|results| results.slots() > 1)?;
        let first = results.first_cut_axis().filter(|&first| first != DEPTH)?;
        let axis = self.spans.iter().position(|span| span.axis() == Some(first))?;
        let blocks = results.tiles.div_ceil(results.blocks() / results.grid[first]) + 1;
        Some((axis, blocks * self.spans[axis].longest(partition, self.view.shape[axis])))
    }

    /// The layout of a tensor of `len` elements in which each tile has something to send in every
    /// turn.
    pub fn layout_across_turns(
        &self,
        partition: &Partition,
        len: usize,
        max_tiles: usize,
    ) -> Option<Layout> {
        let ((whole, _), shape) = (self.axis_of_turns(partition)?, &self.view.shape);
        (len > 0 && self.view.is_all_of(len)).then(|| {
            let mut cut: Dims = (0..shape.len()).filter(|&axis| axis != whole).collect();
            cut.sort_by_key(|&axis| shape[axis]);
            let (mut block, mut tiles) = (shape.clone(), max_tiles);
            // What the other axes cannot use of the tiles goes to the axis of the turns.
            for axis in cut.into_iter().rev().chain([whole]) {
                block[axis] = shape[axis].div_ceil(tiles);
                tiles /= shape[axis].div_ceil(block[axis]);
            }
            Layout::new(shape.clone(), block, max_tiles)
        })
    }

    /// The most bytes that one turn wants from any tile that keeps a part of the tensor.
    pub fn bytes_per_sender(&self, partition: &Partition, layout: &Layout) -> usize {
        let (held, view) = (layout.tile_len() * self.dtype.size(), &self.view);
        let shows_each_once = || {
            view.len() == layout.len().max(1)
                && view.axes().all(|(len, stride)| len == 1 || stride > 0)
        };
        match self.axis_of_turns(partition).or_else(|| self.axis_of_slots(partition)) {
            Some((axis, wanted)) if view.shape[axis] > 1 && shows_each_once() => {
                let share = layout.share_at(wanted, view.shape[axis], view.strides[axis] as usize);
                (held as f64 * share).ceil() as usize
            }
            _ => held,
        }
    }

    fn depth_axis(&self) -> Option<usize> {
        self.spans.iter().position(|&span| span == Span::Follow(DEPTH))
    }

    /// Whether a tensor in this layout needs no exchange.
    pub fn is_local(&self, partition: &Partition, layout: &Layout) -> bool {
        layout.tiles == partition.results.tiles
            && self.local_layout(partition, layout.len()).is_some_and(|local| local.matches(layout))
    }
}
