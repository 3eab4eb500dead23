//! Strided copies.

mod loops;

pub(crate) use loops::{Axis, copy_runs};

use crate::layout::{Layout, MAX_RANK};
use crate::size::volume;
use crate::threads::{Shared, Threads};

/// A copy between two strided blocks of one shape, prepared once to run at many offsets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CopyPlan {
    element_size: usize,
    /// The bytes that are adjacent on both sides: 0 if there is nothing to copy.
    run: usize,
    /// Innermost first.
    axes: [Axis; MAX_RANK],
    rank: usize,
    /// How many bytes each side reaches before and after the start of its first element.
    from_reach: (usize, usize),
    to_reach: (usize, usize),
}

impl CopyPlan {
    /// Plans to copy a block of `shape`. The strides are counted in elements.
    pub fn new(
        element_size: usize,
        shape: &[usize],
        from_strides: &[isize],
        to_strides: &[isize],
    ) -> Self {
        let mut plan = Self {
            element_size,
            run: 0,
            axes: [Axis::UNIT; MAX_RANK],
            rank: 0,
            from_reach: (0, 0),
            to_reach: (0, 0),
        };
        if shape.contains(&0) {
            return plan;
        }
        let reach = |strides| {
            let (before, after) = Layout::new(0, shape, strides).reach()?;
            Some((
                before.checked_mul(element_size)?,
                after.checked_add(1)?.checked_mul(element_size)?,
            ))
        };
        plan.from_reach = reach(from_strides).expect("the source fits in memory");
        plan.to_reach = reach(to_strides).expect("the destination fits in memory");
        plan.run = element_size;

        let mut axes = [Axis::UNIT; MAX_RANK];
        let mut rank = 0;
        let bytes = |stride: isize| stride.wrapping_mul(element_size as isize);
        for axis in (0..shape.len()).rev().filter(|&axis| shape[axis] > 1) {
            axes[rank] = Axis {
                len: shape[axis],
                from: bytes(from_strides[axis]),
                to: bytes(to_strides[axis]),
            };
            rank += 1;
        }
        axes[..rank].sort_unstable_by_key(|axis| axis.to.unsigned_abs());
        axes[..rank].iter().for_each(|&axis| plan.add_outer(axis));

        // In a transposition, the two innermost loops are those that are dense on either side.
        let dense_source = (2..plan.rank).find(|&axis| plan.axes[axis].from == plan.run as isize);
        if let Some(axis) = dense_source {
            plan.axes[1..=axis].rotate_right(1);
        }
        plan
    }

    /// The copy that goes the other way.
    pub(crate) fn reversed(&self) -> Self {
        let axes = self.axes.map(|Axis { len, from, to }| Axis { len, from: to, to: from });
        Self { axes, from_reach: self.to_reach, to_reach: self.from_reach, ..*self }
    }

    fn add_outer(&mut self, axis: Axis) {
        let continues = |inner: &Axis| {
            let len = inner.len as isize;
            inner.from.checked_mul(len) == Some(axis.from)
                && inner.to.checked_mul(len) == Some(axis.to)
        };
        match self.axes[..self.rank].last_mut() {
            None if axis.from == self.run as isize && axis.to == axis.from => self.run *= axis.len,
            Some(inner) if continues(inner) => inner.len = volume([inner.len, axis.len]),
            _ => {
                self.axes[self.rank] = axis;
                self.rank += 1;
            }
        }
    }

    /// Copies the block whose first element is number `from_offset` of `from`, to start at element
    /// `to_offset` of `to`. Neither needs alignment.
    ///
    /// # Panics
    /// If either block reaches outside its bytes.
    pub fn run(&self, from: &[u8], from_offset: usize, to: &mut [u8], to_offset: usize) {
        if let Some((from, to)) = self.locate(from, from_offset, to, to_offset) {
            // SAFETY: `locate` checked both blocks, and the borrows keep them apart.
            unsafe { self.copy(self.rank, from, to) }
        }
    }

    /// Copies between the addresses of both first elements.
    ///
    /// # Safety
    /// The blocks there must be valid and apart.
    pub(crate) unsafe fn run_unchecked(&self, from: *const u8, to: *mut u8) {
        if self.run > 0 {
            // SAFETY: passed on from the caller.
            unsafe { self.copy(self.rank, from, to) }
        }
    }

    /// As [`run`](Self::run), on several threads if that pays.
    pub fn run_on(
        &self,
        from: &[u8],
        from_offset: usize,
        to: &mut [u8],
        to_offset: usize,
        threads: Threads,
    ) {
        let work = self.axes[..self.rank]
            .iter()
            .fold(self.run.div_ceil(4), |work, axis| work.saturating_mul(axis.len));
        if threads.count(work) == 1 || !self.writes_once() {
            return self.run(from, from_offset, to, to_offset);
        }
        let Some((from, to)) = self.locate(from, from_offset, to, to_offset) else { return };
        let (from, to) = (Shared(from.cast_mut()), Shared(to));
        let outer = self.axes[..self.rank].last().copied().unwrap_or(Axis {
            len: self.run,
            from: 1,
            to: 1,
        });
        threads.ranges(outer.len, work, &|range| {
            let mut piece = *self;
            match self.rank {
                0 => piece.run = range.len(),
                rank => piece.axes[rank - 1].len = range.len(),
            }
            let start = range.start as isize;
            // SAFETY: a piece is part of the checked blocks, and no byte is written twice.
            unsafe {
                piece.copy(
                    self.rank,
                    from.get().offset(start * outer.from),
                    to.get().offset(start * outer.to),
                )
            }
        });
    }

    /// Whether the destination's elements are certainly distinct.
    fn writes_once(&self) -> bool {
        let mut axes = self.axes;
        axes[..self.rank].sort_unstable_by_key(|axis| axis.to.unsigned_abs());
        let mut extent = self.run;
        axes[..self.rank].iter().all(|axis| {
            let clears = axis.to.unsigned_abs() >= extent;
            extent += axis.to.unsigned_abs() * (axis.len - 1);
            clears
        })
    }

    /// The checked addresses of both first elements, unless there is nothing to copy.
    #[inline(always)]
    fn locate(
        &self,
        from: &[u8],
        from_offset: usize,
        to: &mut [u8],
        to_offset: usize,
    ) -> Option<(*const u8, *mut u8)> {
        let start = |offset: usize, (before, after): (usize, usize), len: usize| {
            let start = offset.saturating_mul(self.element_size);
            assert!(
                before <= start && start.saturating_add(after) <= len,
                "a copy reaches outside its bytes"
            );
            start
        };
        (self.run > 0).then(|| {
            let from = from.as_ptr().wrapping_add(start(from_offset, self.from_reach, from.len()));
            (from, to.as_mut_ptr().wrapping_add(start(to_offset, self.to_reach, to.len())))
        })
    }

    /// Runs the innermost `rank` loops.
    ///
    /// # Safety
    /// The blocks at `from` and `to` must be valid and apart.
    unsafe fn copy(&self, rank: usize, from: *const u8, to: *mut u8) {
        // SAFETY: every address is that of an element of the blocks.
        unsafe {
            if rank <= 3 {
                return copy_runs(self.run, self.axes.first_chunk().expect("three axes"), from, to);
            }
            let axis = self.axes[rank - 1];
            for i in 0..axis.len as isize {
                self.copy(rank - 1, from.offset(i * axis.from), to.offset(i * axis.to));
            }
        }
    }
}
