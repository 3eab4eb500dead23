//! Chooses how to cut one operator over the tiles, and in time.
//!
//! The search fixes one axis after another, and leaves out what a floor shows cannot win. The
//! lengths that it tries do not depend on the chip, so a larger chip only adds to its choices.

use super::estimate::{Estimate, Problem, Supply, Whereabouts, inbox_room, turn_cycles};
use crate::{
    geometry::{DEPTH, Dims, Partition, Span, volume},
    ops::Work,
    target::Chip,
};
use std::sync::Arc;

/// Cells of these multiples fill the matrix unit's blocks and the host's vectors.
const ROUND_LENGTHS: [usize; 3] = [1, 8, 16];

/// The numbers of pieces that are tried for an axis grow by one in this many.
const FINENESS: usize = 12;

/// A plan has to promise this factor to be looked at.
const WORTH_SEEKING: f64 = 1.003;

/// So many of the shares that are too large for the memory are cut in time.
const CUT_SHARES: usize = 8;

/// Shares that cut the depth alike tend to break their promises alike, so only so many are kept.
const SHARES_PER_DEPTH: usize = 2;

#[derive(Clone)]
pub(super) struct Plan {
    pub partition: Arc<Partition>,
    /// What the busiest tile needs beyond what it already holds.
    pub bytes: usize,
    pub price: f64,
}

/// The partition with the best [`price`], if a tile has `budget` bytes free for results and
/// received operands.
pub(super) fn plan(chip: &Chip, problem: &Problem, budget: usize) -> Plan {
    if chip.streams() {
        return super::streaming::plan(chip, problem, budget);
    }
    let work = &*problem.work;
    let mut search = Search { chip, problem, work, budget, best: None, crowded: Vec::new() };
    let whole: Dims = work.space.iter().map(|&len| len.max(1)).collect();
    for cell in local_cells(problem) {
        search.try_share(&cell);
        // The pieces of a row lie on neighbouring tiles, if an operator without a depth made them.
        let Partition { results, depth, cell_depth, rounds } =
            Partition::new(&work.space, &cell, 1, chip.tiles);
        let rows = (DEPTH + 1..cell.len()).find(|&axis| results.grid[axis] > 1);
        if let Some(rows) = rows.filter(|_| cell_depth < depth) {
            search.consider(Partition { results: results.led_by(rows), depth, cell_depth, rounds });
        }
    }

    // The depth decides about a merge, and the longest axis can best use up the tiles that are left.
    let mut axes: Dims = (0..whole.len())
        .filter(|&it| whole[it] > 1 && work.can_spread(it) && problem.may_cut(it))
        .collect();
    axes.sort_by_key(|&axis| (axis != DEPTH, whole[axis]));
    let mut lengths: Vec<_> = axes.iter().map(|&axis| lengths(whole[axis], chip.tiles)).collect();
    // Cutting the depth promises more than it keeps once memory is short, and would crowd out the rest.
    if axes.first() == Some(&DEPTH) {
        search.explore(&whole, &axes[1..], &lengths[1..]);
        lengths[0].retain(|&part| part < whole[DEPTH]);
    }
    search.explore(&whole, &axes, &lengths);
    let (price, bytes, partition) = search.best.expect("some share was tried");
    Plan { partition: Arc::new(partition), bytes, price }
}

/// Lower is better. Beyond the budget, a hundredth of the bytes is worth a sixth more cycles.
pub(super) fn price(cycles: f64, bytes: usize, budget: usize) -> f64 {
    if bytes <= budget {
        return cycles;
    }
    4.0 * cycles.max(1.0) * (bytes as f64 / budget.max(1) as f64).powi(16)
}

struct Search<'a> {
    chip: &'a Chip,
    problem: &'a Problem,
    work: &'a Work,
    budget: usize,
    /// With its score and its bytes.
    best: Option<(f64, usize, Partition)>,
    /// The most promising shares that are too large for one turn, in the order of that promise.
    crowded: Vec<(f64, Dims)>,
}

impl Search<'_> {
    fn to_beat(&self) -> f64 {
        let best = self.best.as_ref().map_or(f64::INFINITY, |best| best.0);
        self.crowded.get(CUT_SHARES - 1).map_or(best, |last| best.min(last.0)) / WORTH_SEEKING
    }

    fn explore(&mut self, whole: &Dims, open: &[usize], lengths: &[Vec<usize>]) {
        self.branch(whole.clone(), open, lengths, self.chip.tiles);
        for (promise, share) in std::mem::take(&mut self.crowded) {
            if promise < self.to_beat() {
                self.cut_in_time(&share);
            }
        }
    }

    /// Tries the ways to cut a share along the `open` axes, over at most so many tiles.
    fn branch(&mut self, mut share: Dims, open: &[usize], lengths: &[Vec<usize>], tiles: usize) {
        let Some((&axis, rest)) = open.split_first() else { return self.try_share(&share) };
        let len = self.work.space[axis];
        let finest = len.div_ceil(tiles);
        // With an even count, neighbouring tiles can receive in pairs.
        let mut filling: Dims =
            rounded(len, tiles).chain([len.div_ceil((tiles & !1).max(1))]).collect();
        let usual = &lengths[0][lengths[0].partition_point(|&part| part < finest)..];
        filling.retain(|part| usual.binary_search(part).is_err());
        filling.dedup();

        let mut branches = Vec::new();
        for (position, &part) in filling.iter().chain(usual).enumerate() {
            share[axis] = part;
            let left = tiles / len.div_ceil(part);
            let floor = self.floor(&share, rest, left);
            if floor < self.to_beat() || self.best.is_none() {
                if rest.is_empty() {
                    self.try_share(&share);
                } else {
                    branches.push((floor, part, left));
                }
            } else if rest.is_empty() && axis != DEPTH && position >= filling.len() {
                // Longer cells only cost more, but for the longest, which may not share its inputs.
                let is_new = |it: &Supply| matches!(it.whereabouts, Whereabouts::Incoming { .. });
                if self.problem.operands.iter().any(is_new) {
                    share[axis] = len;
                    self.try_share(&share);
                }
                break;
            }
        }
        branches.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (floor, part, left) in branches {
            if floor >= self.to_beat() && self.best.is_some() {
                break;
            }
            share[axis] = part;
            self.branch(share.clone(), rest, &lengths[1..], left);
        }
    }

    fn floor(&self, share: &[usize], open: &[usize], tiles: usize) -> f64 {
        let partition = Partition::new(&self.work.space, share, 1, self.chip.tiles);
        let tiles = tiles.min(open.iter().map(|&axis| share[axis]).fold(1, usize::saturating_mul));
        let (cycles, bytes) =
            self.problem.floor(self.chip, &partition, open, tiles, self.to_beat());
        price(cycles, bytes, self.budget)
    }

    /// Tries a share in one turn, and notes it for later if it needs more.
    fn try_share(&mut self, share: &Dims) {
        let partition = Partition::new(&self.work.space, share, 1, self.chip.tiles);
        let handicap = handicap(&partition);
        let Estimate { cycles, bytes, received_bytes, kept_bytes } = self.consider(partition);
        let room = inbox_room(kept_bytes, self.budget);
        if bytes <= self.budget || received_bytes <= room {
            return;
        }
        let cycles = cycles + (received_bytes.div_ceil(room) - 1) as f64 * turn_cycles(self.chip);
        let promise = price(cycles * handicap, kept_bytes + room, self.budget);
        if promise < self.to_beat() {
            let place = self.crowded.partition_point(|other| other.0 <= promise);
            self.crowded.insert(place, (promise, share.clone()));
            let parts = |share: &Dims| self.work.space[DEPTH].div_ceil(share[DEPTH]);
            let is_as_deep = |&at: &usize| parts(&self.crowded[at].1) == parts(share);
            let surplus = (0..self.crowded.len()).filter(is_as_deep).nth(SHARES_PER_DEPTH);
            if let Some(at) = surplus.filter(|_| parts(share) > 1) {
                self.crowded.remove(at);
            }
            self.crowded.truncate(CUT_SHARES);
        }
    }

    fn consider(&mut self, partition: Partition) -> Estimate {
        let estimate = self.problem.estimate(self.chip, &partition, self.budget);
        let score = price(estimate.cycles * handicap(&partition), estimate.bytes, self.budget);
        if self.best.as_ref().is_none_or(|best| score < best.0) {
            self.best = Some((score, estimate.bytes, partition));
        }
        estimate
    }

    /// Halves the cell along the axis that saves the most for the least, until it fits. At each
    /// stage it also tries each axis alone, cut just as finely as is needed.
    fn cut_in_time(&mut self, share: &Dims) {
        let mut cell = share.clone();
        let mut now = self.consider_cell(share, &cell);
        while now.bytes > self.budget
            && now.received_bytes > inbox_room(now.kept_bytes, self.budget)
            && price(now.cycles, now.kept_bytes, self.budget) < self.to_beat()
        {
            let worth = |estimate: &Estimate| estimate.cycles * estimate.bytes as f64;
            let mut next: Option<(Estimate, Dims)> = None;
            for axis in (0..cell.len()).filter(|&it| cell[it] > 1 && self.problem.may_cut(it)) {
                let with = |len: usize| {
                    let mut cell = cell.clone();
                    cell[axis] = len;
                    cell
                };
                let half = cell[axis].div_ceil(2);
                let half = if half > 16 { half.next_multiple_of(16) } else { half };
                let halved = self.consider_cell(share, &with(half));
                if halved.received_bytes >= now.received_bytes {
                    continue;
                }
                let saved = (now.received_bytes - halved.received_bytes) as f64;
                let room = inbox_room(halved.kept_bytes, self.budget);
                let excess = now.received_bytes.saturating_sub(room) as f64;
                let shorter = (excess / saved * (cell[axis] - half) as f64).ceil() as usize;
                let longest = cell[axis].saturating_sub(shorter);
                for step in ROUND_LENGTHS.into_iter().filter(|&step| step <= longest) {
                    let pieces = share[axis].div_ceil(longest / step * step);
                    let len = share[axis].div_ceil(pieces).next_multiple_of(step);
                    self.consider_cell(share, &with(len));
                }
                if next.as_ref().is_none_or(|next| worth(&halved) < worth(&next.0)) {
                    next = Some((halved, with(half)));
                }
            }
            let Some(next) = next else { break };
            (now, cell) = next;
        }
    }

    /// Considers the plan in which each tile takes its share a cell at a time.
    fn consider_cell(&mut self, share: &[usize], cell: &[usize]) -> Estimate {
        let (space, rounds) = (&self.work.space, share[DEPTH].div_ceil(cell[DEPTH]));
        let dealt = Partition::new(space, cell, rounds, self.chip.tiles);
        let mut cut = (DEPTH + 1..cell.len()).filter(|&axis| cell[axis] < share[axis]);
        let grid = &dealt.results.grid;
        let partition = match (cut.next(), cut.next()) {
            (Some(axis), None)
                if share[axis] == space[axis] && volume(grid) / grid[axis] <= self.chip.tiles =>
            {
                dealt.stepping_along(axis)
            }
            _ => dealt,
        };
        self.consider(partition)
    }
}

/// For each operand, the cell that would follow its present layout.
pub(super) fn local_cells(problem: &Problem) -> impl Iterator<Item = Dims> {
    problem.work.reads.iter().zip(&problem.operands).filter_map(|(read, operand)| {
        let Whereabouts::Placed(layout) = &operand.whereabouts else { return None };
        if !read.view.is_all_of(layout.len()) {
            return None;
        }
        let mut cell: Dims = problem.work.space.iter().map(|&len| len.max(1)).collect();
        let mut inner = 1;
        for (len, block) in layout.cuts().into_iter().rev() {
            let run = inner * block;
            inner *= len;
            if block < len {
                let holds_cut = |&((len, stride), _): &((usize, isize), _)| {
                    (stride as usize..stride as usize * len).contains(&run)
                };
                let ((_, stride), span) = read.view.axes().zip(&read.spans).find(holds_cut)?;
                let Span::Follow(axis) = span.plain() else { return None };
                cell[axis] = (problem.work.can_spread(axis) && problem.may_cut(axis))
                    .then_some(run / stride as usize)?;
            }
        }
        Some(cell)
    })
}

/// Settles near ties in favour of what simulates quickly: fewer tiles, and wide blocks.
fn handicap(partition: &Partition) -> f64 {
    let results = &partition.results;
    let (len, width) = results.cuts().last().copied().unwrap_or((1, 1));
    let is_ragged = width < len && width % 16 != 0;
    let narrowness = if is_ragged { 0.035 * (1.0 + 0.4 / width as f64) } else { 0.0 };
    1.0 + narrowness + 0.02 * results.tiles as f64 / (results.tiles + 1024) as f64
}

/// The lengths worth trying for the cells of an axis, shortest first.
fn lengths(len: usize, tiles: usize) -> Vec<usize> {
    let counts = std::iter::successors(Some(1), |count| Some(count + 1 + count / FINENESS));
    let counts = counts.take_while(|&count| count <= len.min(tiles));
    let powers = (0..=len.min(tiles).ilog2()).map(|power| 1 << power);
    let mut lengths: Vec<usize> =
        counts.chain(powers).flat_map(|count| rounded(len, count)).collect();
    lengths.extend((len <= tiles).then_some(1));
    lengths.sort_unstable();
    lengths.dedup();
    lengths
}

/// The lengths that cut `len` into at most `count` parts, rounded up in each useful way.
fn rounded(len: usize, count: usize) -> impl Iterator<Item = usize> {
    ROUND_LENGTHS.into_iter().map(move |step| len.div_ceil(count).next_multiple_of(step).min(len))
}
