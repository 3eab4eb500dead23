//! The steps at the ends of a batch, and between its sections.

use super::Emitter;
use crate::{
    geometry::{Dims, Layout},
    ops::{Control, TensorId},
    program::{BufferId, Direction, Step},
};
use tilewright_ir::{
    sections::{Section, Sharing},
    valid::NodeId,
};

impl Emitter<'_> {
    pub(super) fn begin_batch(&mut self) {
        let ops = self.ops;
        if ops.updates.iter().any(|it| self.program.graph.accumulates(ops[it.0].node)) {
            // It learns its buffers once they have been placed.
            self.program.steps.push(Step::Clear(Vec::new()));
        }
        // A stash takes its room all the time.
        for control in &ops.controls {
            let Control::Stash { depth, tensors } = control else { continue };
            self.program.in_flight = *depth;
            for tensor in tensors.iter().map(|it| &ops[it.0]) {
                let tiles = self.program.target.tiles();
                let [shape, block] = [tensor.len, Layout::run_len(tensor.len, tiles)]
                    .map(|len| Dims::from_slice(&[*depth, len]));
                let stash =
                    self.temporary(tensor.dtype, tensor.node, Layout::new(shape, block, tiles));
                self.live_bytes += self.temporary_bytes(stash);
                self.stashes.push(stash);
            }
        }
    }

    pub(super) fn begin(&mut self, section: Section) {
        self.stream_outputs();
        if section == Section::Check {
            let stores = self.take_updates();
            self.copy(stores);
            self.live_bytes -=
                self.stashes.iter().map(|&it| self.temporary_bytes(it)).sum::<usize>();
        }
        self.section = section;
        self.program.steps.push(Step::Begin(section));
        if section == Section::Check {
            self.share();
        }
    }

    pub(super) fn stash(&mut self, tensors: &[(TensorId, TensorId)]) {
        let parts = tensors.iter().map(|it| self.place(it.0, None)).collect();
        self.move_stash(Direction::Write, parts);
        tensors.iter().for_each(|it| self.consume(it.0));
        self.stream_outputs();
        // The next micro-batch comes before the rest of this one.
        let stores = self.take_updates();
        self.copy(stores);
        self.begin(Section::Backward);
        let restore = |&(_, tensor): &(TensorId, TensorId)| {
            let buffer = self.spread(tensor);
            self.produce(tensor, buffer)
        };
        let parts = tensors.iter().map(restore).collect();
        self.move_stash(Direction::Read, parts);
    }

    fn move_stash(&mut self, direction: Direction, parts: Vec<BufferId>) {
        if !parts.is_empty() {
            let pairs = parts.into_iter().zip(self.stashes.iter().copied()).collect();
            self.move_data(Step::Stash { direction, pairs });
        }
    }

    fn share(&mut self) {
        for sharing in [Sharing::Sum, Sharing::First] {
            let buffers =
                self.updated_where(|node| self.program.graph.sharing(node) == Some(sharing));
            if !buffers.is_empty() {
                self.move_data(Step::Share { sharing, buffers });
            }
        }
    }

    pub(super) fn end_batch(&mut self) {
        // The outputs come first, so that the run cannot fail once it has committed.
        self.stream_outputs();
        let stores = self.take_updates();
        if !stores.is_empty() {
            if self.section != Section::Apply {
                self.begin(Section::Apply);
            }
            self.move_data(Step::Commit(stores));
        }
        let accumulators = self.updated_where(|node| self.program.graph.accumulates(node));
        if let Some(Step::Clear(buffers)) = self.program.steps.first_mut() {
            *buffers = accumulators;
        }
    }

    /// The buffers of some of the parameters that have been updated.
    fn updated_where(&self, is_wanted: impl Fn(NodeId) -> bool) -> Vec<BufferId> {
        let parameters = self.ops.updates.iter().filter(|it| is_wanted(self.ops[it.0].node));
        parameters.filter_map(|it| self.buffers[it.0.index()]).collect()
    }
}
