//! The parts of a batch that trains, or that is made of several micro-batches.
//!
//! Nodes are appended in the order in which they run, so each section is a stretch of the graph's
//! list. Updates that the first two compute take effect after each micro-batch, and the last two read
//! the parameters as all micro-batches have left them.

use crate::ids::NodeId;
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
