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
    parameters: usize,
    updates: usize,
    draws: u32,
}

impl Builder {
    /// The place that it has reached.
    pub fn mark(&self) -> Mark {
        let State { parts, divisions, draws, .. } = &*self.state.borrow();
        Mark {
            nodes: parts.nodes.len(),
            dims: parts.dims.len(),
            uses: parts.uses.len(),
            regions: parts.regions.len(),
            names: parts.names.len(),
            divisions: divisions.len(),
            parameters: parts.parameters.len(),
            updates: parts.updates.len(),
            draws: *draws,
        }
    }

    /// Whether an operator has failed since `mark`.
    pub fn has_failed_since(&self, mark: Mark) -> bool {
        let nodes = &self.state.borrow().parts.nodes[mark.nodes..];
        nodes.iter().any(|node| matches!(node.op, Op::Failed(_)))
    }

    /// Removes the operators and whole regions that were built since `mark`, whose values and
    /// dimensions must not be used again. No symbol, input, output or assertion may be among them.
    pub fn rewind(&self, mark: Mark) {
        let State { parts, divisions, carried_at, leaves, roles, updated, draws, .. } =
            &mut *self.state.borrow_mut();
        // The first draw of random numbers declares their state.
        *draws = mark.draws;
        for parameter in parts.parameters.drain(mark.parameters..) {
            leaves.remove(&parameter.name);
            roles.remove(&parameter.node);
        }
        parts.updates.drain(mark.updates..).for_each(|it| _ = updated.remove(&it.parameter));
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
