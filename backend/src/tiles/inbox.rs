//! Where a thread keeps the regions that its tiles receive of one operand.

use crate::geometry::{Partition, Read};
use tilewright_kernels::{self as kernels, Buffer, Layout, Threads, View};

/// A thread keeps at most this much of each operand, for later tiles that receive the same.
const INBOX_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Inbox {
    bytes: Buffer,
    /// The region in each of its slots. There are none until a step first receives.
    held: Vec<Option<Layout>>,
    slot_bytes: usize,
}

impl Inbox {
    pub fn empty(&mut self) {
        self.held.clear();
    }

    /// The region, densely. A multicast is copied only for the first tile that wants it. `depth`
    /// counts the cells along the depth.
    pub fn receive(
        &mut self,
        region: &View,
        read: &Read,
        partition: &Partition,
        depth: usize,
    ) -> View<'_> {
        if self.held.is_empty() {
            self.slot_bytes = read.cell_bytes(partition).next_multiple_of(64).max(64);
            let slots = (partition.parts() * partition.rounds).min(INBOX_BYTES / self.slot_bytes);
            self.bytes.room(slots.max(1) * self.slot_bytes);
            self.held.resize(slots.max(1), None);
        }
        let slot = if depth < self.held.len() { depth } else { 0 };
        let (layout, ty) = (region.layout(), region.ty());
        let bytes = &mut self.bytes[slot * self.slot_bytes..][..layout.len() * ty.size()];
        if self.held[slot].as_ref() != Some(layout) {
            kernels::copy(region, bytes, Threads::One);
            self.held[slot] = Some(*layout);
        }
        View::dense(ty, bytes, layout.shape())
    }
}
