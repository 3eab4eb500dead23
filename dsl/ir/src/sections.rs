//! The parts of a batch that trains, or that is made of several micro-batches.
//!
//! Nodes are appended in the order in which they run, so each section is a stretch of the graph's
//! list. Updates that the first two compute take effect after each micro-batch, and the last two read
//! the parameters as all micro-batches have left them.

use crate::valid::{NodeId, ValidGraph};
use std::collections::{HashMap, HashSet};

/// In the order in which they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    /// The model, for each micro-batch.
    Forward,
    /// Its gradients, for each micro-batch.
    Backward,
    /// What the update may fail by, once for a batch.
    Check,
    /// The update itself, which cannot fail, and so may overwrite parameters.
    Apply,
}

/// How replicas come to agree on a parameter, between their micro-batches and the update.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    /// Each gets the sum of all.
    Sum,
    /// Each gets the first one's.
    First,
}

/// What a graph knows of its batches. The default is that of one plain pass.
#[derive(Clone, Debug, Default)]
pub(crate) struct Batching {
    /// The positions of the nodes with which the backward section and the check begin.
    pub starts: Option<[usize; 2]>,
    /// The parameters that each batch starts as zeros, and to which each micro-batch adds.
    pub accumulators: HashSet<NodeId>,
    /// The parameters that serve one step alone, the accumulators among them.
    pub passing: HashSet<NodeId>,
    pub shared: HashMap<NodeId, Sharing>,
}

impl ValidGraph {
    /// Each section but the first, with the position of its first node. One plain pass has none.
    pub fn sections(&self) -> impl Iterator<Item = (Section, usize)> + use<> {
        let checked = self.assertions.iter().map(|id| id.index() + 1).max().unwrap_or(0);
        self.batching.starts.into_iter().flat_map(move |[backward, check]| {
            [
                (Section::Backward, backward),
                (Section::Check, check),
                (Section::Apply, checked.max(check)),
            ]
        })
    }

    /// Whether it has a backward section that leads to an update.
    pub fn trains(&self) -> bool {
        self.batching.starts.is_some_and(|[backward, check]| backward < check)
    }

    /// Whether a node is a parameter that each batch starts as zeros, and each micro-batch adds to.
    pub fn accumulates(&self, id: NodeId) -> bool {
        self.batching.accumulators.contains(&id)
    }

    /// How replicas share a parameter. Without that, each has its own or they compute the same.
    pub fn sharing(&self, id: NodeId) -> Option<Sharing> {
        self.batching.shared.get(&id).copied()
    }
}
