//! One output that several threads fill, a block each.

use crate::copy::CopyPlan;
use crate::layout::{Layout, MAX_RANK};
use crate::ops::Type;
use crate::threads::Shared;
use crate::view::{View, check_output};
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

type PerAxis = [usize; MAX_RANK];

/// A dense tensor cut into blocks, each of which is handed out once.
pub struct Grid<'a> {
    out: Shared<u8>,
    borrow: PhantomData<&'a mut [u8]>,
    ty: Type,
    whole: Layout,
    block: PerAxis,
    /// The axes, from the one along which blocks follow each other outwards.
    order: PerAxis,
    blocks: usize,
    handed_out: AtomicUsize,
}

impl<'a> Grid<'a> {
    /// Blocks at the far edges may be smaller than `block`. They come in row-major order, but with
    /// `quickest` as the last axis.
    pub fn new(
        out: &'a mut [u8],
        ty: Type,
        shape: &[usize],
        block: &[usize],
        quickest: Option<usize>,
    ) -> Self {
        let whole = Layout::dense(shape);
        check_output(out, ty, whole.len());
        let (mut lengths, mut order) = ([1; MAX_RANK], [0; MAX_RANK]);
        lengths[..shape.len()].copy_from_slice(block);
        order.iter_mut().zip((0..shape.len()).rev()).for_each(|(slot, axis)| *slot = axis);
        if let Some(axis) = quickest {
            order[..shape.len() - axis].rotate_right(1);
        }
        Self {
            out: Shared(out.as_mut_ptr()),
            borrow: PhantomData,
            ty,
            whole,
            block: lengths,
            order,
            blocks: shape.iter().zip(block).map(|(len, &part)| len.div_ceil(part)).product(),
            handed_out: AtomicUsize::new(0),
        }
    }

    /// The number of blocks.
    pub fn blocks(&self) -> usize {
        self.blocks
    }

    /// A place from which one thread writes blocks. Each time it runs out, it claims the next
    /// `1 / shares` of those that are left.
    pub fn cursor(&self, shares: usize) -> Cursor<'_> {
        let (start, shape) = ([0; MAX_RANK], [1; MAX_RANK]);
        Cursor { grid: self, shares, claimed: 0..0, start, shape, plan: None }
    }
}

/// The block of a [`Grid`] that one thread is working on.
pub struct Cursor<'a> {
    grid: &'a Grid<'a>,
    shares: usize,
    /// The present block comes first. Empty if there is none.
    claimed: Range<usize>,
    start: PerAxis,
    shape: PerAxis,
    /// For the layout that was stored last.
    plan: Option<(Layout, CopyPlan)>,
}

impl Cursor<'_> {
    /// Moves on to a block that nobody has had, and gives its number.
    pub fn advance(&mut self) -> Option<usize> {
        let Grid { whole, block, order, blocks, handed_out, .. } = self.grid;
        let (lengths, order) = (whole.shape(), &order[..whole.shape().len()]);
        self.claimed.next();
        if self.claimed.is_empty() {
            let end = |first: usize| first + (blocks - first).div_ceil(self.shares);
            let claim = |first| (first < *blocks).then(|| end(first));
            let first =
                handed_out.fetch_update(Ordering::Relaxed, Ordering::Relaxed, claim).ok()?;
            self.claimed = first..end(first);
            order.iter().fold(first, |rest, &axis| {
                let count = lengths[axis].div_ceil(block[axis]);
                self.start[axis] = rest % count * block[axis];
                rest / count
            });
        } else {
            for &axis in order {
                self.start[axis] += block[axis];
                if self.start[axis] < lengths[axis] {
                    break;
                }
                self.start[axis] = 0;
            }
        }
        for &axis in order {
            self.shape[axis] = block[axis].min(lengths[axis] - self.start[axis]);
        }
        Some(self.claimed.start)
    }

    /// The position of the block's first element.
    pub fn start(&self) -> &[usize] {
        &self.start[..self.grid.whole.shape().len()]
    }

    /// The shape of the block.
    pub fn shape(&self) -> &[usize] {
        &self.shape[..self.grid.whole.shape().len()]
    }

    /// The block's own bytes, if its elements follow each other in the tensor.
    pub fn dense_bytes(&mut self) -> Option<&mut [u8]> {
        let layout = Layout::new(0, self.shape(), self.grid.whole.strides());
        let (first, len) = (self.first_byte(), layout.len() * self.grid.ty.size());
        // SAFETY: these bytes are exactly the block's, which only this cursor has.
        layout.is_dense().then(|| unsafe { std::slice::from_raw_parts_mut(first, len) })
    }

    /// Writes the block.
    ///
    /// # Panics
    /// If the values have another type or shape.
    pub fn store(&mut self, values: &View) {
        let (ty, layout, to) = (self.grid.ty, values.layout().at(0), self.first_byte());
        assert!(values.ty() == ty && values.shape() == self.shape(), "{values:?} is not the block");
        self.plan.take_if(|(planned, _)| *planned != layout);
        let (_, plan) = self.plan.get_or_insert_with(|| {
            let strides = self.grid.whole.strides();
            (layout, CopyPlan::new(ty.size(), layout.shape(), layout.strides(), strides))
        });
        let from = values.bytes().as_ptr().wrapping_add(values.layout().offset() * ty.size());
        // SAFETY: a view's elements lie in its bytes, and only this cursor has the block.
        unsafe { plan.run_unchecked(from, to) }
    }

    fn first_byte(&self) -> *mut u8 {
        assert!(!self.claimed.is_empty(), "the cursor is at no block");
        let steps = self.start().iter().zip(self.grid.whole.strides());
        let element: usize = steps.map(|(at, &stride)| at * stride as usize).sum();
        self.grid.out.get().wrapping_add(element * self.grid.ty.size())
    }
}
