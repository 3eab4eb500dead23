//! What a graph does besides computing: it enters and leaves regions, and moves slices whose
//! positions depend on data. No operator is fused or reordered across one of these.

use super::{OpGraph, TensorId, Value};
use tilewright_ir::{region::RegionId, valid::NodeId};

#[derive(Clone, Debug)]
pub(crate) enum Control {
    /// The result is as much of the slice's axis as `shape` has.
    Read { slice: SliceOf, shape: Vec<usize>, result: TensorId },
    /// The result is the whole with the part in it, in the same bytes if nothing reads those later.
    Write { slice: SliceOf, part: Value, result: TensorId },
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
            Self::Exit { next, .. } => next.iter().map(|(_, value)| value).collect(),
        };
        values.into_iter().map(|value| value.tensor).collect()
    }
}

/// An operator or a control.
#[derive(Clone, Copy)]
pub(crate) enum Action<'a> {
    Op(&'a super::Op),
    Control(&'a Control),
}

impl OpGraph {
    /// Everything, in the order in which it runs.
    pub fn actions(&self) -> impl Iterator<Item = Action<'_>> {
        let (mut ops, mut controls) = (self.ops.iter().peekable(), self.controls.iter());
        std::iter::from_fn(move || {
            let taken = self.controls.len() - controls.len();
            match ops.next_if(|op| op.controls_before == taken) {
                Some(op) => Some(Action::Op(op)),
                None => controls.next().map(Action::Control),
            }
        })
    }
}
