//! A run, laid out in time.

use super::{Report, memory::Live};
use crate::{
    ops::StageId,
    program::{Activity, Cycles},
};
use std::ops::Range;
use tilewright_ir::OriginId;

/// A step of the program, or one step in the body of a repeat, with all its turns.
#[derive(Clone, Copy)]
pub(super) struct Phase {
    pub stage: StageId,
    pub step: usize,
    pub operator: OriginId,
    pub turns: usize,
    pub cycles: Cycles,
    pub live: Live,
}

/// A stretch of cycles that is spent on one thing.
pub(super) struct Slice<'a> {
    pub phase: &'a Phase,
    pub activity: Activity,
    pub cycles: Range<u64>,
}

impl Report {
    /// In order, and without gaps. The host has none.
    pub(super) fn slices(&self) -> impl Iterator<Item = Slice<'_>> {
        use Activity::*;
        let parts = self.phases.iter().flat_map(|phase| {
            [Sync, Host, Link, Exchange, Dram, Compute].map(|activity| (phase, activity))
        });
        let slices = parts.scan(0_u64, |now, (phase, activity)| {
            let start = *now;
            *now = start.saturating_add(phase.cycles.of(activity));
            Some(Slice { phase, activity, cycles: start..*now })
        });
        slices.filter(|slice| !slice.cycles.is_empty())
    }
}
