//! Chooses how to cut one operator over the tiles, and in time.

use super::estimate::{Estimate, Problem, Whereabouts};
use crate::{
    geometry::{DEPTH, Dims, Partition, Span},
    ops::Work,
    target::Chip,
};

/// The quickest partition found that keeps within the budget, or else the smallest.
pub(super) fn plan(chip: &Chip, problem: &Problem) -> Partition {
    let planner = Planner { chip, problem, work: &problem.work };
    let whole: Dims = planner.work.space.iter().map(|&len| len.max(1)).collect();
    let descend_from_whole =
        |first_axis| planner.descend(planner.candidate(whole.clone(), f64::INFINITY), first_axis);
    let mut best = descend_from_whole(DEPTH);
    if whole[DEPTH] > 1 {
        // Cutting the depth costs a merge, which a search does not easily find its way out of.
        best.keep_better(planner.descend(descend_from_whole(DEPTH + 1), DEPTH));
    }
    for cell in planner.local_cells() {
        best.keep_better(planner.candidate(cell, f64::INFINITY));
    }
    best.partition
}

struct Planner<'a> {
    chip: &'a Chip,
    problem: &'a Problem,
    work: &'a Work,
}

struct Candidate {
    /// Each tile's share of the space, before it is cut in time.
    share: Dims,
    partition: Partition,
    /// Lower is better.
    score: f64,
}

impl Candidate {
    fn keep_better(&mut self, other: Self) {
        if other.score < self.score {
            *self = other;
        }
    }
}

/// Makes a score worse than that of any plan that fits.
const OVERFLOWS: f64 = 1e60;

/// A cell is cut in time only while what it receives is over this share of its bytes.
const WORTH_CUTTING: f64 = 1.0 / 16.0;

/// Cells of these multiples fill the matrix unit's blocks and the host's vectors.
const ROUND_LENGTHS: [usize; 3] = [1, 8, 16];

impl Planner<'_> {
    /// Changes one axis, and gives the tiles left over to another, for as long as that helps.
    fn descend(&self, mut best: Candidate, first_axis: usize) -> Candidate {
        let space = &self.work.space;
        let can_cut = |axis: &usize| space[*axis] > 1 && self.work.can_cut(*axis);
        let axes: Dims = (first_axis..space.len()).filter(can_cut).collect();
        let lengths: Vec<_> = axes.iter().map(|&axis| self.lengths(space[axis])).collect();
        loop {
            let before = best.score;
            for (&axis, lengths) in axes.iter().zip(&lengths) {
                let base = best.share.clone();
                for &len in lengths {
                    let mut share = base.clone();
                    share[axis] = len;
                    let others = axes.iter().filter(|&&other| other != axis);
                    let filled = others.flat_map(|&other| self.fillings(&share, other));
                    for share in filled.chain([share.clone()]) {
                        // Where memory is short, leaving out many tiles is no way to find more.
                        let is_short = best.partition.turns() > 1 || best.score >= OVERFLOWS;
                        let fewest = if is_short { self.tiles_for(&best.share) * 3 / 4 } else { 0 };
                        if (fewest..=self.chip.tiles).contains(&self.tiles_for(&share)) {
                            best.keep_better(self.candidate(share, best.score));
                        }
                    }
                }
            }
            if best.score >= before * 0.995 {
                return best;
            }
        }
    }

    /// The lengths worth trying for the cells of an axis.
    fn lengths(&self, len: usize) -> Vec<usize> {
        let most = len.min(self.chip.tiles);
        let counts = std::iter::successors(Some(1), |count| Some(count + 1 + count / 4));
        let even = counts.take_while(|&count| count < most).chain([most]);
        let mut lengths: Vec<usize> = even.flat_map(|count| rounded(len, count)).collect();
        lengths.sort_unstable();
        lengths.dedup();
        lengths
    }

    /// The shares that cut `axis` as finely as the other axes leave tiles for.
    fn fillings(&self, share: &Dims, axis: usize) -> impl Iterator<Item = Dims> {
        let len = self.work.space[axis];
        let others = self.tiles_for(share) / len.div_ceil(share[axis]);
        let mut last = share[axis];
        let count = (self.chip.tiles / others).max(1);
        // With an even count, neighbouring tiles can receive in pairs.
        let lengths = rounded(len, count).chain([len.div_ceil((count & !1).max(1))]);
        lengths.filter(move |&len| len != std::mem::replace(&mut last, len)).map(move |len| {
            let mut share = share.clone();
            share[axis] = len;
            share
        })
    }

    fn tiles_for(&self, share: &[usize]) -> usize {
        self.work.space.iter().zip(share).map(|(len, &part)| len.div_ceil(part).max(1)).product()
    }

    /// For each operand, the cell that would follow its present layout.
    fn local_cells(&self) -> impl Iterator<Item = Dims> {
        self.work.reads.iter().zip(&self.problem.operands).filter_map(|(read, operand)| {
            let Whereabouts::Placed(layout) = operand else { return None };
            if !read.view.is_all_of(layout.len()) {
                return None;
            }
            let mut cell: Dims = self.work.space.iter().map(|&len| len.max(1)).collect();
            let mut inner = 1;
            for (len, block) in layout.cuts().into_iter().rev() {
                let run = inner * block;
                inner *= len;
                if block < len {
                    let holds_cut = |&((len, stride), _): &((usize, isize), _)| {
                        (stride as usize..stride as usize * len).contains(&run)
                    };
                    let ((_, stride), span) = read.view.axes().zip(&read.spans).find(holds_cut)?;
                    let Span::Follow(axis) = *span else { return None };
                    cell[axis] = self.work.can_cut(axis).then_some(run / stride as usize)?;
                }
            }
            Some(cell)
        })
    }

    /// Cuts the share in time until it fits. That adds cycles and shrinks only what is
    /// received, so it stops once it cannot beat the score.
    fn candidate(&self, share: Dims, score_to_beat: f64) -> Candidate {
        let consider = |cell: Dims| {
            let rounds = share[DEPTH].div_ceil(cell[DEPTH]);
            let partition = Partition::new(&self.work.space, &cell, rounds, self.chip.tiles);
            (self.problem.estimate(self.chip, &partition), partition, cell)
        };
        let (mut estimate, mut partition, mut cell) = consider(share.clone());
        while estimate.bytes > self.problem.budget
            && estimate.received_bytes as f64 > estimate.bytes as f64 * WORTH_CUTTING
            && self.score(
                Estimate { bytes: estimate.bytes - estimate.received_bytes, ..estimate },
                &partition,
            ) < score_to_beat
        {
            let axes = (0..cell.len()).filter(|&axis| cell[axis] > 1 && self.work.can_cut(axis));
            let halved = axes.map(|axis| {
                let mut cell = cell.clone();
                let half = cell[axis].div_ceil(2);
                cell[axis] = if half > 16 { half.next_multiple_of(16) } else { half };
                consider(cell)
            });
            let price = |estimate: &Estimate| estimate.cycles * estimate.bytes as f64;
            let smaller = halved.filter(|next| next.0.received_bytes < estimate.received_bytes);
            let Some(next) = smaller.min_by(|a, b| price(&a.0).total_cmp(&price(&b.0))) else {
                break;
            };
            (estimate, partition, cell) = next;
        }
        let score = self.score(estimate, &partition);
        Candidate { share, partition, score }
    }

    /// Among plans that overflow, a hundredth of the bytes is worth a sixth more cycles.
    fn score(&self, estimate: Estimate, partition: &Partition) -> f64 {
        if estimate.bytes > self.problem.budget {
            let sixteenth_root = estimate.cycles.max(1.0).sqrt().sqrt().sqrt().sqrt();
            return OVERFLOWS * estimate.bytes as f64 * sixteenth_root;
        }
        estimate.cycles * self.handicap(partition)
    }

    /// Settles near ties in favour of what simulates quickly: fewer tiles, and wide blocks.
    fn handicap(&self, partition: &Partition) -> f64 {
        let results = &partition.results;
        let (len, width) = results.cuts().last().copied().unwrap_or((1, 1));
        let is_ragged = width < len && width % 16 != 0;
        let narrowness = if is_ragged { 0.035 + 0.015 / width as f64 } else { 0.0 };
        1.0 + narrowness + 0.02 * results.tiles as f64 / self.chip.tiles as f64
    }
}

/// The lengths that cut `len` into at most `count` parts, rounded up in each useful way.
fn rounded(len: usize, count: usize) -> impl Iterator<Item = usize> {
    ROUND_LENGTHS.into_iter().map(move |step| len.div_ceil(count).next_multiple_of(step).min(len))
}
