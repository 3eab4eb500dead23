//! What a graph does besides computing: it begins sections, enters and leaves regions, moves slices whose positions
//! depend on data, and moves tensors between chips. No operator is fused or reordered across one of these.

use super::{Merge, TensorId, Value};
use tilewright_ir::{region::RegionId, sections::Section, valid::NodeId};

#[derive(Clone, Debug)]
pub(crate) enum Control {
    /// The result is as much of the slice's axis as `shape` has.
    Read {
        slice: SliceOf,
        shape: Vec<usize>,
        result: TensorId,
    },
    /// The result is the whole with the part in it, in the same bytes if nothing reads those later.
    Write {
        slice: SliceOf,
        part: Value,
        result: TensorId,
    },
    Enter {
        region: RegionId,
        /// Each carried tensor, with its first value.
        carried: Vec<(TensorId, Value)>,
        /// Where the number of the turn goes, if anything reads it.
        turn: Option<TensorId>,
        /// What is tested before each turn. It may be carried.
        condition: Option<Value>,
    },
    Exit {
        /// Each carried tensor, with its value in the next turn.
        next: Vec<(TensorId, Value)>,
        /// Each result of the region, with the carried tensor that becomes it.
        results: Vec<(TensorId, TensorId)>,
    },
    Collective {
        kind: Collective,
        from: TensorId,
        result: TensorId,
    },
    /// Each chip sends its own of these to its like in another stage.
    Send {
        to: StageId,
        tensors: Vec<TensorId>,
    },
    Receive {
        from: StageId,
        results: Vec<TensorId>,
    },
    /// Fails the batch if the value has what the graph refuses of the node.
    Inspect {
        value: Value,
        node: NodeId,
    },
    Begin(Section),
    /// Begins the backward section of a stage that has `depth` micro-batches in flight. Each tensor
    /// waits in a stash meanwhile, and comes back as the second of its pair.
    Stash {
        depth: usize,
        tensors: Vec<(TensorId, TensorId)>,
    },
}

/// The position of a stage in a pipeline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct StageId(pub usize);

/// What all chips of a stage do together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Collective {
    /// Each gets the whole of a tensor that is in pieces.
    AllGather,
    /// The first `parts` have a partial result each, and each chip gets its piece of their merger.
    ReduceScatter { merge: Merge, parts: usize },
}

/// Where a slice lies in a tensor.
#[derive(Clone, Debug)]
pub(crate) struct SliceOf {
    pub whole: Value,
    pub axis: usize,
    pub position: Value,
    /// The node that fails if the position is out of range.
    pub node: NodeId,
}

impl Control {
    /// Each tensor that it reads, once for each read.
    pub fn operands(&self) -> Vec<TensorId> {
        let values: Vec<&Value> = match self {
            Self::Read { slice, .. } => vec![&slice.whole, &slice.position],
            Self::Write { slice, part, .. } => vec![&slice.whole, &slice.position, part],
            Self::Enter { carried, condition, .. } => {
                carried.iter().map(|(_, first)| first).chain(condition).collect()
            }
            Self::Inspect { value, .. } => vec![value],
            Self::Exit { next, .. } => next.iter().map(|(_, value)| value).collect(),
            Self::Collective { from, .. } => return vec![*from],
            Self::Send { tensors, .. } => return tensors.clone(),
            Self::Stash { tensors, .. } => return tensors.iter().map(|it| it.0).collect(),
            Self::Receive { .. } | Self::Begin(_) => Vec::new(),
        };
        values.into_iter().map(|value| value.tensor).collect()
    }

    /// Each tensor that it makes.
    pub fn results(&self) -> Vec<TensorId> {
        match self {
            Self::Read { result, .. }
            | Self::Write { result, .. }
            | Self::Collective { result, .. } => vec![*result],
            Self::Enter { carried, turn, .. } => {
                carried.iter().map(|(tensor, _)| *tensor).chain(*turn).collect()
            }
            Self::Exit { results, .. } => results.iter().map(|(tensor, _)| *tensor).collect(),
            Self::Send { .. } | Self::Begin(_) | Self::Inspect { .. } => Vec::new(),
            Self::Stash { tensors, .. } => tensors.iter().map(|it| it.1).collect(),
            Self::Receive { results, .. } => results.clone(),
        }
    }

    /// Every mention of a tensor.
    pub fn tensors_mut(&mut self) -> Vec<&mut TensorId> {
        fn pairs(all: &mut [(TensorId, Value)]) -> impl Iterator<Item = &mut TensorId> {
            all.iter_mut().flat_map(|(tensor, value)| [tensor, &mut value.tensor])
        }
        match self {
            Self::Read { slice, result, .. } => {
                vec![&mut slice.whole.tensor, &mut slice.position.tensor, result]
            }
            Self::Write { slice, part, result } => {
                vec![&mut slice.whole.tensor, &mut slice.position.tensor, &mut part.tensor, result]
            }
            Self::Enter { carried, turn, condition, .. } => pairs(carried)
                .chain(turn)
                .chain(condition.as_mut().map(|it| &mut it.tensor))
                .collect(),
            Self::Exit { next, results } => {
                pairs(next).chain(results.iter_mut().flat_map(|(a, b)| [a, b])).collect()
            }
            Self::Collective { from, result, .. } => vec![from, result],
            Self::Send { tensors, .. } | Self::Receive { results: tensors, .. } => {
                tensors.iter_mut().collect()
            }
            Self::Inspect { value, .. } => vec![&mut value.tensor],
            Self::Begin(_) => Vec::new(),
            Self::Stash { tensors, .. } => tensors.iter_mut().flat_map(|(a, b)| [a, b]).collect(),
        }
    }
}
