//! The cost of each branch and loop.

use super::text::{grouped, title};
use crate::program::{AssumedRegion, Program};
use std::fmt;
use tilewright_ir::{Origin, region::Turns};

/// A branch or a loop that depends on data. It prints as a sentence.
#[derive(Clone, Debug)]
pub struct RegionReport {
    origin: Origin,
    kind: RegionKind,
    cycles: u64,
    turns: usize,
}

/// What decides how often a region runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RegionKind {
    /// The branch for a condition that is true.
    Then,
    /// The branch for a condition that is false.
    Else,
    /// A count, which is known before the run.
    For,
    /// A condition before each turn.
    While,
}

impl RegionKind {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Then => "then",
            Self::Else => "else",
            Self::For => "for",
            Self::While => "while",
        }
    }
}

impl RegionReport {
    pub(super) fn new(
        program: &Program,
        &AssumedRegion { id, cycles, turns }: &AssumedRegion,
    ) -> Self {
        let kind = match program.graph[id].turns {
            Turns::Branch(_, true) => RegionKind::Then,
            Turns::Branch(_, false) => RegionKind::Else,
            Turns::Count(_) => RegionKind::For,
            Turns::While(_) => RegionKind::While,
        };
        Self {
            origin: program.graph.origin_of(program.graph[id].turn).clone(),
            kind,
            cycles,
            turns,
        }
    }

    /// The `if`, `for` or `while` as the user wrote it, and where.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// What decides how often it runs.
    pub fn kind(&self) -> RegionKind {
        self.kind
    }

    /// The cycles of the branch, or of one turn of the loop. They are 0 on the host.
    pub fn cycles_per_turn(&self) -> u64 {
        self.cycles
    }

    /// The turns that the report's totals assume, each time that it is reached: the count of a `for`,
    /// 1 for a `while` and for the costlier branch of an `if`, and 0 for the other branch.
    pub fn assumed_turns(&self) -> usize {
        self.turns
    }
}

impl fmt::Display for RegionReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} at {}: {} cycles ",
            title(&self.origin),
            self.origin.place(),
            grouped(self.cycles)
        )?;
        let taken = if self.turns == 0 { "not taken" } else { "taken" };
        match self.kind {
            RegionKind::Then => write!(f, "if true, assumed {taken}"),
            RegionKind::Else => write!(f, "if false, assumed {taken}"),
            RegionKind::For => write!(f, "a turn, for {} turns", grouped(self.turns as u64)),
            RegionKind::While => write!(f, "a turn, of which the total assumes one"),
        }
    }
}
