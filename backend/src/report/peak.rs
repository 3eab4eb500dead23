//! What fills the fullest chip, at the step where most is live on it.

use crate::{
    LiveTensor,
    program::{Buffer, Place, Program, lifetimes, live_bytes},
};
use std::{cmp::Reverse, fmt};
use tilewright_ir::{Role, STATE_PREFIX, valid::NodeId};

/// What a chip's memory is taken by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MemoryKind {
    /// The model's parameters and buffers, and constants.
    Parameter,
    /// Caches and other state, with that of an optimizer and its accumulators.
    State,
    /// The inputs and the operators' results.
    Activation,
    /// What tiles receive for one step, and their kernels' working memory.
    Buffer,
    /// The tiles' reserve, and the program's code.
    Code,
    /// What lies between the others, or is needed only at other steps.
    Gap,
}

impl MemoryKind {
    const ALL: [Self; 6] =
        [Self::Parameter, Self::State, Self::Activation, Self::Buffer, Self::Code, Self::Gap];

    fn of(program: &Program, buffer: &Buffer) -> Self {
        let parameter = buffer.parameter().map(|position| &program.graph.parameters()[position]);
        match parameter {
            Some(it) if it.role == Role::State || it.name.starts_with(STATE_PREFIX) => Self::State,
            _ if buffer.is_resident() => Self::Parameter,
            _ if buffer.layout.is_some() => Self::Activation,
            _ => Self::Buffer,
        }
    }
}

impl fmt::Display for MemoryKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Parameter => "parameters",
            Self::State => "state",
            Self::Activation => "activations",
            Self::Buffer => "buffers",
            Self::Code => "code",
            Self::Gap => "gaps",
        })
    }
}

/// The buffers that are live at one step.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Peak {
    /// The node of that step.
    pub node: Option<NodeId>,
    pub by_kind: Vec<(MemoryKind, usize)>,
    /// Largest first.
    pub live: Vec<(NodeId, MemoryKind, usize)>,
}

impl Peak {
    /// `needed` is what the chip needs of its tiles and its DRAM together.
    pub fn of(program: &Program, needed: usize, tiles: usize) -> Self {
        let bytes = |buffer: &Buffer| {
            buffer.tile_bytes.saturating_mul(if buffer.place == Place::Dram {
                1
            } else {
                buffer.tiles
            })
        };
        let lifetimes = lifetimes(program);
        let lives = || program.buffers.iter().zip(&lifetimes);
        let temporary = lives().filter(|it| !it.0.is_resident());
        let totals =
            live_bytes(program.steps.len(), temporary.map(|(it, life)| (life.clone(), bytes(it))));
        let step = totals.map(Reverse).zip(0..).min().map_or(0, |it| it.1);
        let live = lives().filter(|(buffer, life)| buffer.is_resident() || life.contains(&step));
        let mut live =
            Vec::from_iter(live.map(|(it, _)| (it.node, MemoryKind::of(program, it), bytes(it))));
        live.sort_by_key(|it| Reverse(it.2));

        let mut left = needed;
        let by_kind = MemoryKind::ALL.map(|kind| {
            let bytes = match kind {
                MemoryKind::Code => program.target.reserved_bytes() * tiles,
                MemoryKind::Gap => left,
                _ => live
                    .iter()
                    .filter(|it| it.1 == kind)
                    .map(|it| it.2)
                    .fold(0, usize::saturating_add),
            };
            left = left.saturating_sub(bytes);
            (kind, bytes)
        });
        let node = program.steps.get(step).and_then(|step| program.node_of(step));
        Self { node, by_kind: by_kind.into(), live }
    }
}

impl super::Report {
    /// The memory of the fullest chip, tiles and DRAM together, at the step where most is live on it.
    /// The kinds add up to what that chip needs.
    pub fn memory_by_kind(&self) -> &[(MemoryKind, usize)] {
        &self.memory.peak.by_kind
    }

    /// What is live at that step, largest first, with its bytes on all of the chip.
    pub fn live_at_peak(&self) -> impl Iterator<Item = (MemoryKind, LiveTensor)> {
        self.memory.peak.live.iter().map(|&(node, kind, bytes)| {
            let (tensor, place) =
                (self.graph.info(node), self.graph.origin_of(node).place().clone());
            (kind, LiveTensor { tensor, place, is_received: kind == MemoryKind::Buffer, bytes })
        })
    }
}
