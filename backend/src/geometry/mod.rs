//! Index arithmetic: which elements a view shows, and which of them each tile holds or needs.

mod cut;
mod layout;
mod partition;
mod view;

pub(crate) use cut::{Cut, Peer, Shift};
pub(crate) use layout::Layout;
pub(crate) use partition::{DEPTH, Partition, Read, Span};
pub(crate) use view::View;

use smallvec::SmallVec;
use std::ops::Range;

/// One value for each axis. The planner and the simulator make millions, so they stay inline.
pub(crate) type PerAxis<T> = SmallVec<[T; 6]>;

/// A length or a position for each axis.
pub(crate) type Dims = PerAxis<usize>;

/// A box of elements.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Region {
    pub start: Dims,
    pub shape: Dims,
}

impl Region {
    pub fn len(&self) -> usize {
        volume(&self.shape)
    }

    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.start.iter().zip(&self.shape).map(|(&start, len)| start..start + len)
    }
}

/// The number of elements of a shape.
pub(crate) fn volume(shape: &[usize]) -> usize {
    shape.iter().product()
}

/// A set of axes, with a bit for each.
pub(crate) fn axis_bits(axes: impl Iterator<Item = usize>) -> u64 {
    axes.fold(0, |bits, axis| bits | 1 << axis)
}

/// The position of the element that comes `index`th in row-major order.
pub(crate) fn unravel(mut index: usize, shape: &[usize]) -> Dims {
    let mut position = Dims::from_slice(shape);
    for slot in position.iter_mut().rev() {
        (index, *slot) = (index / *slot, index % *slot);
    }
    position
}
