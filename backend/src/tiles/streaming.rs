//! Chooses how to cut one operator on a chip that [streams](Chip::streams) its operands.
//!
//! The search first shares the work among the tiles, as if memory were no object and fetching
//! overlapped all of the compute. It then halves the blocks in which a tile takes its share.

use super::{
    estimate::{Delivery, Problem, Whereabouts, onward},
    search::{Plan, local_cells, price},
};
use crate::{
    cost,
    geometry::{DEPTH, Dims, Partition},
    ops::Work,
    program::Place,
    target::Chip,
};
use std::sync::Arc;

/// So many of the most promising shares are cut into blocks.
const SHARES: usize = 5;

/// Halving ends after so many cuts that found nothing better.
const PATIENCE: usize = 2;

/// Long cells are multiples of this, which fills the matrix unit's blocks.
const ROUND_LENGTH: usize = 32;

/// About the share of an overlapped transfer that compute cannot hide, since it comes first.
const FIRST_TURN: f64 = 0.1;

/// As [`super::search::plan`].
pub(super) fn plan(chip: &Chip, problem: &Problem, budget: usize) -> Plan {
    let work = &*problem.work;
    let mut axes: Dims =
        (0..work.space.len()).filter(|&it| work.space[it] > 1 && work.can_spread(it)).collect();
    axes.sort_by_key(|&axis| work.space[axis]);
    let (whole, mut cells) = (work.space.iter().map(|&len| len.max(1)).collect(), Vec::new());
    shares(whole, &axes, chip.tiles, &mut cells);
    cells.sort_unstable();
    cells.dedup();
    let promise = |cell: Dims| {
        let partition = Partition::new(&work.space, &cell, 1, chip.tiles);
        let Estimate { cycles, overlappable, .. } = estimate(chip, problem, &partition);
        ((cycles - (1.0 - FIRST_TURN) * overlappable) * handicap(&partition), cell)
    };
    let mut promising = Vec::from_iter(cells.into_iter().map(promise));
    promising.sort_by(|a, b| a.0.total_cmp(&b.0));
    // A share that cuts the depth keeps all of its partial results, which may be too many.
    let uncut = promising.iter().position(|it| it.1[DEPTH] >= work.space[DEPTH]);
    let chosen =
        promising.into_iter().enumerate().filter(|it| it.0 < SHARES || Some(it.0) == uncut);
    let cells = chosen.map(|(_, (_, cell))| cell).chain(local_cells(problem));
    let plans = cells.map(|cell| in_blocks(chip, problem, &cell, budget));
    plans.min_by(|a, b| a.price.total_cmp(&b.price)).expect("some share was tried")
}

/// Adds the cells that cut the `open` axes over at most so many tiles. The last uses up what is left.
fn shares(cell: Dims, open: &[usize], tiles: usize, all: &mut Vec<Dims>) {
    let Some((&axis, rest)) = open.split_first() else { return all.push(cell) };
    let most = tiles.min(cell[axis]);
    let counts = (0..=most.ilog2()).map(|power| 1 << power).filter(|&count| count < most);
    for count in counts.filter(|&count| !rest.is_empty() || count == 1).chain([most]) {
        let mut cut = cell.clone();
        cut[axis] = part(cell[axis], count);
        shares(cut, rest, tiles / count, all);
    }
}

/// The length of one of so many parts, rounded up if that adds little.
fn part(len: usize, count: usize) -> usize {
    let exact = len.div_ceil(count);
    let rounded = exact.next_multiple_of(ROUND_LENGTH).min(len);
    if rounded <= exact + exact / 4 { rounded } else { exact }
}

/// The best plan on the way of halving a share, each time along the axis that gives the best price.
fn in_blocks(chip: &Chip, problem: &Problem, share: &[usize], budget: usize) -> Plan {
    let plan = |partition: Partition| {
        let Estimate { cycles, bytes, .. } = estimate(chip, problem, &partition);
        let price = price(cycles * handicap(&partition), bytes, budget);
        Plan { partition: Arc::new(partition), bytes, price }
    };
    let work = &*problem.work;
    let mut best = plan(Partition::new(&work.space, share, 1, chip.tiles));
    let (mut last, mut misses) = (best.partition.clone(), 0);
    while misses < PATIENCE {
        let halved = (0..share.len()).filter_map(|axis| halved(chip, work, &last, axis));
        let Some(next) = halved.map(plan).min_by(|a, b| a.price.total_cmp(&b.price)) else { break };
        last = next.partition.clone();
        (best, misses) = if next.price < best.price { (next, 0) } else { (best, misses + 1) };
    }
    best
}

fn halved(chip: &Chip, work: &Work, partition: &Partition, axis: usize) -> Option<Partition> {
    let mut cell: Dims = (0..work.space.len()).map(|axis| partition.cell_len(axis)).collect();
    if cell[axis] < 2 || !work.can_cut(axis) {
        return None;
    }
    cell[axis] = part(cell[axis], 2);
    let own_depth = partition.depth.min(partition.cell_depth * partition.rounds);
    Some(Partition::new(&work.space, &cell, own_depth.div_ceil(cell[DEPTH]).max(1), chip.tiles))
}

/// Settles near ties in favour of whole rows. A product that reads the result then has every tile
/// sending in every round.
fn handicap(partition: &Partition) -> f64 {
    let pieces = partition.results.grid.last().map_or(1, |&count| count.max(1));
    1.0 + 0.001 * f64::from(pieces.ilog2())
}

struct Estimate {
    cycles: f64,
    /// What compute could hide of those, with more turns.
    overlappable: f64,
    /// What the busiest tile needs beyond what it already holds.
    bytes: usize,
}

fn estimate(chip: &Chip, problem: &Problem, partition: &Partition) -> Estimate {
    let (work, turns, merges) = (&*problem.work, partition.turns(), partition.parts() > 1);
    let (results, is_spilled) =
        (partition.results.tile_len(), problem.destination == Place::Dram && !merges);
    let size = if merges { work.partial_dtype() } else { work.result_dtype() }.size();
    let Delivery { traffic, incoming, inboxes, .. } =
        problem.delivery(chip, partition, problem.reads(merges), results * size);

    let stages = if merges { 0.0 } else { cost::stages(chip, work, results) };
    let computing = cost::kernel(chip, work, partition) + stages / turns as f64;
    let (mut cycles, mut overlappable) = (computing * turns as f64, 0.0);
    let mut bytes = incoming + work.scratch_bytes(partition);
    if inboxes > 0 {
        let fetching = traffic.slowest(chip);
        cycles += (chip.sync_cycles + fetching) * turns as f64;
        bytes += inboxes * chip.exchange.buffers.min(turns);
        if chip.exchange.buffers > 1 {
            cycles -= cost::hidden(fetching, computing, turns);
            overlappable = fetching.min(computing);
        }
    }
    if work.looks_up(0) && problem.operands[0].whereabouts == Whereabouts::Dram {
        cycles += cost::blocks_in_dram(chip, partition, work.dtype.size());
    }
    if is_spilled || (!merges && partition.rounds > 1 && work.has_finish()) {
        bytes += work.outbox_bytes(partition);
    }
    bytes += if is_spilled { 0 } else { results * size };
    cycles += if merges {
        chip.operator_cycles + problem.merging(chip, partition, results, usize::MAX).0
    } else if is_spilled {
        // It has to be read again too.
        2.0 * cost::blocks_in_dram(chip, partition, size)
    } else {
        onward(chip, results * size)
    };
    Estimate { cycles, overlappable, bytes }
}
