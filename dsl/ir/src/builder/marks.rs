//! Taking back what was built, for an importer that tries one form of a loop before another.

use super::{Builder, State};
use crate::op::Op;

/// How far a graph was built.
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    nodes: usize,
    dims: usize,
    uses: usize,
    regions: usize,
    names: usize,
    divisions: usize,
}

impl Builder {
    /// The place that it has reached.
    pub fn mark(&self) -> Mark {
        let State { parts, divisions, .. } = &*self.state.borrow();
        Mark {
            nodes: parts.nodes.len(),
            dims: parts.dims.len(),
            uses: parts.uses.len(),
            regions: parts.regions.len(),
            names: parts.names.len(),
            divisions: divisions.len(),
        }
    }

    /// Whether an operator has failed since `mark`.
    pub fn has_failed_since(&self, mark: Mark) -> bool {
        let nodes = &self.state.borrow().parts.nodes[mark.nodes..];
        nodes.iter().any(|node| matches!(node.op, Op::Failed(_)))
    }

    /// Removes the operators and whole regions that were built since `mark`, whose values and
    /// dimensions must not be used again. No symbol, leaf, output or effect may be among them.
    pub fn rewind(&self, mark: Mark) {
        let State { parts, divisions, carried_at, .. } = &mut *self.state.borrow_mut();
        parts.nodes.truncate(mark.nodes);
        parts.dims.truncate(mark.dims);
        parts.uses.truncate(mark.uses);
        parts.names.truncate(mark.names);
        divisions.truncate(mark.divisions);
        for carried in parts.regions.drain(mark.regions..).flat_map(|region| region.carried) {
            carried_at.remove(&carried.node);
        }
    }
}
