//! The steps whose effect depends on data.

use super::BufferId;
use crate::geometry::View;
use tilewright_ir::{region::RegionId, valid::NodeId};

/// Some elements of a buffer's tensor.
#[derive(Clone, Debug)]
pub(crate) struct Seen {
    pub buffer: BufferId,
    pub view: View,
}

/// Before each turn of a region, every tile learns whether there is one.
#[derive(Clone, Debug)]
pub(crate) struct Enter {
    pub region: RegionId,
    pub condition: Option<Seen>,
    /// Where the number of the turn goes.
    pub turn: Option<BufferId>,
    /// The position of the step that ends the region.
    pub exit: usize,
}

/// An exchange between a part, and the whole from a position on that every tile learns first.
#[derive(Clone, Debug)]
pub(crate) struct SliceMove {
    pub direction: Direction,
    pub whole: Seen,
    pub part: Seen,
    pub axis: usize,
    pub position: Seen,
    pub node: NodeId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    /// From the whole to the part.
    Read,
    /// From the part to the whole, in place.
    Write,
}
