//! How often each step is taken, as far as a program can say without running.

use super::{Delivery, Program, Step, timing};
use std::{collections::HashMap, ops::Range};
use tilewright_ir::{
    region::{RegionId, Turns},
    sections::Section,
};

/// What the cycles of a whole run assume.
pub(crate) struct Assumed {
    /// For each step, how often it is taken in a batch.
    pub times: Vec<usize>,
    /// In the order of their steps.
    pub regions: Vec<AssumedRegion>,
}

pub(crate) struct AssumedRegion {
    pub id: RegionId,
    /// Those of one turn, with what is assumed of the regions inside it.
    pub cycles: u64,
    /// Each time that it is reached.
    pub turns: usize,
}

impl Assumed {
    /// A counted loop takes its turns, and a `while` one. Of the branches on one condition, those
    /// for the costlier value are taken.
    pub fn of(program: &Program) -> Self {
        let mut regions = Vec::new();
        if program.graph.regions().len() > 0 {
            settle(program, 0..program.steps.len(), &mut regions);
        }
        let mut turns = regions.iter().map(|region| region.turns);
        let mut around = vec![program.batch_loop.accumulation()];
        let times = program.steps.iter().map(|step| {
            let outside = around[around.len() - 1];
            match step {
                Step::Begin(Section::Check) => std::mem::replace(&mut around[0], 1),
                Step::Clear(_) => 1,
                Step::StreamOut { output, .. }
                    if matches!(program.batch_loop.deliveries[*output], Delivery::Last) =>
                {
                    1
                }
                Step::Enter(enter) => {
                    around.push(outside.saturating_mul(turns.next().expect("it was settled")));
                    let is_branch = matches!(program.graph[enter.region].turns, Turns::Branch(..));
                    if is_branch { outside } else { around[around.len() - 1] }
                }
                Step::Exit { .. } => around.pop().expect("a region was entered"),
                _ => outside,
            }
        });
        Self { times: times.collect(), regions }
    }
}

/// The cycles of taking these steps once. Adds the regions among them.
fn settle(program: &Program, mut steps: Range<usize>, regions: &mut Vec<AssumedRegion>) -> u64 {
    let (mut cycles, mut own) = (0_u64, Vec::new());
    let mut by_outcome = HashMap::new();
    while let Some(index) = steps.next() {
        let step = &program.steps[index];
        let once = timing::of_taking(program, step);
        let Step::Enter(enter) = step else {
            cycles = cycles.saturating_add(once);
            continue;
        };
        let (at, turns) = (regions.len(), program.graph[enter.region].turns);
        regions.push(AssumedRegion {
            id: enter.region,
            cycles: 0,
            turns: turns.most().unwrap_or(1),
        });
        let body = settle(program, index + 1..enter.exit, regions);
        regions[at].cycles = if let Turns::Branch(condition, value) = turns {
            let total: &mut u64 = by_outcome.entry((condition, value)).or_default();
            *total = total.saturating_add(body);
            cycles = cycles.saturating_add(once);
            body
        } else {
            body.saturating_add(once)
        };
        own.push(at);
        steps.start = enter.exit + 1;
    }
    for at in own {
        let region = &mut regions[at];
        if let Turns::Branch(condition, value) = program.graph[region.id].turns {
            let cost = |value| (by_outcome.get(&(condition, value)), value);
            region.turns = usize::from(cost(value) > cost(!value));
        }
        cycles = cycles.saturating_add(region.cycles.saturating_mul(region.turns as u64));
    }
    cycles
}
