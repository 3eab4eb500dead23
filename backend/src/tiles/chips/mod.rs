//! Lays a graph over several chips.
//!
//! The chips are replicas of a pipeline, whose stages are each some chips wide. All chips of a stage
//! take the same steps, so a stage is planned once, as one chip is. Rough costs say which
//! arrangements are worth that.

mod balance;
mod choose;
mod divide;
mod stages;
mod ways;

use super::{
    Planner,
    place::{Plans, Spreading, Thrift},
};
use crate::{
    Error, Split, cost,
    ops::{OpGraph, StageId},
    program::{Arrangement, Dividing, Executable, Program, Schedule},
    split::Request,
    target::Chip,
};
use balance::Outline;
use std::{cell::RefCell, collections::BTreeSet, rc::Rc};

/// A rough cost may be off by this factor.
const DOUBT: f64 = 2.0;

/// So many mixtures that fit are compared, beside the plain splits.
const MIXTURES: usize = 2;

/// After so many that do not fit, only the one with the most memory is still tried.
const MISFITS: usize = 4;

/// Parameters that fill more of a chip than this leave its operators little room.
const COMFORTABLE: f64 = 0.8;

/// What each chip of a stage would do, if there were only one stage.
struct Divided {
    ops: OpGraph,
    outline: Outline,
}

struct Candidate {
    arrangement: Arrangement,
    divided: Rc<Divided>,
    /// About those of a run.
    cycles: f64,
    /// The share of a chip's memory that its parameters take.
    fullness: f64,
}

struct Outcome {
    executable: Executable,
    /// What the fullest chip needs, over what it has, if that is above 1.
    overflow: f64,
    /// Those of a run, and from one batch to the next.
    cycles: (u64, f64),
    /// The candidate's rough cycles.
    promised: f64,
}

struct Splitter<'a> {
    chip: &'a Chip,
    request: &'a Request<'a>,
    plans: RefCell<Plans>,
}

/// The program may not fit the chips.
pub(crate) fn lower(chip: &Chip, request: &Request) -> Result<Executable, Error> {
    let splitter = Splitter { chip, request, plans: RefCell::default() };
    if chip.chips == 1 {
        return Ok(Executable::of_one(splitter.stage(Arrangement::ONE_CHIP, None)));
    }
    let mut candidates = splitter.candidates();
    candidates.sort_by(|a, b| a.cycles.total_cmp(&b.cycles));
    let roomiest = candidates.iter().map(|it| it.fullness).fold(f64::INFINITY, f64::min);
    let (mut best, mut refusal, mut mixtures, mut misfits) = (None::<Outcome>, None, 0, 0);
    for candidate in &candidates {
        let Arrangement { replicas, stages, width, .. } = candidate.arrangement;
        let is_plain = [replicas, stages, width].contains(&chip.chips);
        let is_worth_it = match best.as_ref().filter(|best| best.overflow == 1.0) {
            Some(best) => {
                candidate.fullness <= 1.0
                    && candidate.cycles <= DOUBT * best.promised
                    && (is_plain || mixtures < MIXTURES)
            }
            None => {
                candidate.fullness == roomiest
                    || (candidate.fullness <= 1.0 && (is_plain || misfits < MISFITS))
            }
        };
        match is_worth_it.then(|| splitter.attempt(candidate)) {
            Some(Ok(outcome)) => {
                misfits += usize::from(outcome.overflow > 1.0);
                mixtures += usize::from(outcome.overflow == 1.0 && !is_plain);
                let rank = |it: &Outcome| (it.overflow, it.cycles);
                best = best.filter(|best| rank(best) <= rank(&outcome)).or(Some(outcome));
            }
            Some(Err(error)) => refusal = refusal.or(Some(error)),
            None => {}
        }
    }
    best.map(|best| best.executable).ok_or_else(|| refusal.expect("the roomiest was tried"))
}

impl Splitter<'_> {
    fn candidates(&self) -> Vec<Candidate> {
        let Request { graph, splitting, .. } = *self.request;
        let (chips, least_stages) = (self.chip.chips, splitting.least_stages());
        let room = self.chip.usable_bytes() / 4 * 3;
        let thrift = Thrift { room, spreading: Spreading::AsRead, kept: 0 };
        let whole = self.planner(Arrangement::ONE_CHIP, None, |planner| planner.translate(thrift));
        let (tasks, mut all) = (ways::tasks(&whole), Vec::new());
        // Replicas that take batches in turn would each update their own parameters.
        let can_replicate = whole.updates.is_empty();
        let weights = Outline::of(self.chip, graph, &whole).bytes().0;

        let widths = (1..=chips).filter(|it| chips.is_multiple_of(*it) || it.is_power_of_two());
        for (width, dividing) in
            widths.flat_map(|it| [(it, Dividing::Rows), (it, Dividing::Weights)])
        {
            let (most, is_rows) = (chips / width, dividing == Dividing::Rows);
            let counts: BTreeSet<usize> = match splitting.split {
                _ if width == 1 && !is_rows => continue,
                Split::Tensor if width == chips && !is_rows => [1].into(),
                Split::Pipeline if width == 1 => [chips].into(),
                Split::Replicas
                    if is_rows && (width == chips || (can_replicate && width * most == chips)) =>
                {
                    [1].into()
                }
                Split::Auto if is_rows && width > 1 && weights > most * self.chip.capacity() => {
                    continue;
                }
                Split::Auto if most >= least_stages => {
                    (1..=most).map(|replicas| least_stages.max(most / replicas)).collect()
                }
                _ => continue,
            };
            let chip = &self.chip.left_for(graph, 1, width);
            let ops = match width {
                1 => whole.clone(),
                _ => divide::divide(&whole, &choose::choose(chip, graph, &whole, &tasks, dividing)),
            };
            let divided = Rc::new(Divided { outline: Outline::of(chip, graph, &ops), ops });
            let is_possible = |&count: &usize| {
                count <= divided.outline.len()
                    || splitting.split != Split::Auto
                    || count == least_stages
            };
            let mut own = Vec::from_iter(counts.into_iter().filter(is_possible).map(|stages| {
                let replicas = if can_replicate { most / stages } else { 1 };
                self.candidate(chip, Arrangement { replicas, stages, width, dividing }, &divided)
            }));
            // Of one width, those with the fewest and the most stages, and the quickest that has room.
            let quickest = own
                .iter()
                .filter(|it| it.fullness <= COMFORTABLE)
                .min_by(|a, b| a.cycles.total_cmp(&b.cycles));
            let kept = [own.first(), own.last(), quickest].map(|it| it.map(|it| it.arrangement));
            own.retain(|it| kept.contains(&Some(it.arrangement)));
            all.append(&mut own);
        }
        all
    }

    fn candidate(&self, chip: &Chip, arrangement: Arrangement, divided: &Rc<Divided>) -> Candidate {
        let (outline, stages) = (&divided.outline, arrangement.stages);
        let sending =
            if stages > 1 { cost::handing_on(chip, 1, outline.usual_crossing()) } else { 0.0 };
        let later = self.request.batch_loop.batches.div_ceil(arrangement.replicas) - 1;
        let first = outline.cycles() + (stages - 1) as f64 * sending;
        let cycles = first + later as f64 * (outline.cycles() / stages as f64 + sending);
        let (all, largest) = outline.bytes();
        let fullness = largest.max(all / stages) as f64 / self.chip.capacity() as f64;
        Candidate { arrangement, divided: divided.clone(), cycles, fullness }
    }

    /// Stages are first balanced by time, and then more and more by memory, until they fit.
    fn attempt(&self, candidate: &Candidate) -> Result<Outcome, Error> {
        let Candidate { arrangement, ref divided, .. } = *candidate;
        if arrangement.stages == 1 {
            let ops = Some(&divided.ops).filter(|_| arrangement.width > 1);
            return Ok(self.outcome(candidate, vec![self.stage(arrangement, ops)]));
        }
        let chip = &self.chip.left_for(self.request.graph, arrangement.stages, arrangement.width);
        let (pins, mut best) = (&self.request.splitting.pins, None::<Outcome>);
        for frugality in [0.0, 0.5, 1.0] {
            let (firsts, fullest) =
                divided.outline.stages(chip, arrangement.stages, pins, frugality)?;
            if fullest > self.chip.capacity() && frugality < 1.0 {
                continue;
            }
            let graphs = stages::cut(&divided.ops, &firsts).into_iter().enumerate();
            let stages = graphs.map(|(stage, ops)| Program {
                stage: StageId(stage),
                ..self.stage(arrangement, Some(&ops))
            });
            let outcome = self.outcome(candidate, stages.collect());
            if outcome.overflow == 1.0 {
                return Ok(outcome);
            }
            best = best.filter(|best| best.overflow <= outcome.overflow).or(Some(outcome));
        }
        Ok(best.expect("the most frugal was tried"))
    }

    fn outcome(&self, candidate: &Candidate, stages: Vec<Program>) -> Outcome {
        let fullness = |program: &Program| {
            let on_a_tile = program.bytes_by_tile().into_iter().max().unwrap_or(0);
            let in_dram =
                self.chip.dram().map(|dram| program.dram_bytes() as f64 / dram.bytes as f64);
            in_dram.unwrap_or(0.0).max(on_a_tile as f64 / self.chip.tile_bytes as f64)
        };
        let overflow = stages.iter().map(fullness).fold(1.0, f64::max);
        let executable = Executable { stages, arrangement: candidate.arrangement };
        let Schedule { cycles, between_batches, .. } = Schedule::of(&executable);
        Outcome {
            cycles: (cycles, between_batches),
            executable,
            overflow,
            promised: candidate.cycles,
        }
    }

    /// The program for these operators, or else for all of the graph.
    fn stage(&self, arrangement: Arrangement, ops: Option<&OpGraph>) -> Program {
        let program = self.planner(arrangement, ops, |planner| planner.program());
        Program { batch_loop: self.request.batch_loop.clone(), ..program }
    }

    fn planner<T>(
        &self,
        arrangement: Arrangement,
        ops: Option<&OpGraph>,
        then: impl FnOnce(&Planner) -> T,
    ) -> T {
        let Request { graph, target, precision, .. } = *self.request;
        let chip = &self.chip.left_for(graph, arrangement.stages, arrangement.width);
        let (target, plans) = (&target.with_figures(chip), &self.plans);
        then(&Planner { chip, graph, target, precision, ops, plans, frugal: Default::default() })
    }
}
