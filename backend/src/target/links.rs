//! The links between chips, and the ways that data take over them.

use crate::geometry::Peer;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Links {
    pub topology: Topology,
    /// In each direction.
    pub bytes_per_second: f64,
    pub hop_seconds: f64,
    pub chips_per_host_link: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Topology {
    None,
    /// Each chip has a link to the next.
    Line,
    /// So has the last, to the first.
    Ring,
    /// Each chip has one link, to a switch that holds nothing up.
    Switch,
}

/// How chips that do the same in different replicas are linked.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Likes {
    pub topology: Topology,
    /// The hops from one to the next: the chips of a replica.
    pub apart: usize,
}

impl Topology {
    pub const ALL: [Self; 4] = [Self::Line, Self::Ring, Self::Switch, Self::None];

    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Line => "line",
            Self::Ring => "ring",
            Self::Switch => "switch",
        }
    }

    /// The sends that take something from one of so many chips to all others, each after the one
    /// that it passes on.
    pub fn spreading(self, chips: usize, from: Peer) -> Vec<[Peer; 2]> {
        let onward = if self == Self::Ring { chips / 2 } else { chips - 1 - from.0 };
        let at = |steps: usize| Peer((from.0 + steps) % chips);
        let send = |steps: usize, before: usize| match self {
            Self::Switch => [from, at(steps)],
            _ => [at(before), at(steps)],
        };
        let forwards = (1..=onward).map(|steps| send(steps, steps - 1));
        forwards.chain((onward + 1..chips).rev().map(|steps| send(steps, steps + 1))).collect()
    }
}
