//! Lays a graph over several chips.
//!
//! The chips are replicas of a pipeline, whose stages are each some chips wide. All chips of a stage
//! take the same steps, so a stage is planned once, as one chip is. Rough costs say which
//! arrangements are worth that.

mod anchoring;
mod balance;
mod choose;
mod divide;
mod stages;
mod ways;

use super::{Planner, place::Plans};
use crate::{
    Error, Split, cost,
    ops::{OpGraph, StageId},
    program::{Arrangement, Dividing, Executable, Program, Schedule},
    split::Request,
    target::{Chip, Likes, Topology},
};
use balance::Outline;
use std::{cell::RefCell, collections::BTreeSet, rc::Rc};

/// A rough cost may be off by this factor.
const DOUBT: f64 = 2.0;

/// So many mixtures that fit are compared, beside those whose stages have one chip or all.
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
    /// Those of each of the data flow's replicas.
    chips: usize,
    plans: RefCell<Plans>,
}

/// The program may not fit the chips.
pub(crate) fn lower(chip: &Chip, request: &Request) -> Result<Executable, Error> {
    let (all, replicas) = (chip.chips, request.batch_loop.replicas());
    let chips = all / replicas;
    if chips == 0 {
        let cause = format!(
            "the data flow's {replicas} replicas need a chip each, and the target has {all}; use `with_chips`"
        );
        return Err(Error::Split { cause });
    }
    let splitter = Splitter { chip, request, chips, plans: RefCell::default() };
    if chips == 1 {
        let arrangement = splitter.arrangement(1, 1, Dividing::Rows);
        return Ok(Executable { stages: vec![splitter.stage(arrangement, None, 1)], arrangement });
    }
    let mut candidates = splitter.candidates();
    candidates.sort_by(|a, b| a.cycles.total_cmp(&b.cycles));
    let roomiest = candidates.iter().map(|it| it.fullness).fold(f64::INFINITY, f64::min);
    let (mut best, mut refusal, mut mixtures, mut misfits) = (None::<Outcome>, None, 0, 0);
    for candidate in &candidates {
        let width = candidate.arrangement.width;
        // Rough costs favour wide stages, which would crowd out those of one chip.
        let is_plain = width == 1 || width == chips;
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
    /// With the data flow's replicas.
    fn arrangement(&self, stages: usize, width: usize, dividing: Dividing) -> Arrangement {
        let replicas = self.request.batch_loop.replicas();
        Arrangement { replicas, in_step: replicas > 1, stages, width, dividing }
    }

    fn candidates(&self) -> Vec<Candidate> {
        let Request { graph, splitting, batch_loop, .. } = *self.request;
        let (chips, least_stages) = (self.chips, splitting.least_stages());
        let whole = self.planner(Arrangement::ONE_CHIP, |planner| planner.translate_once());
        let (tasks, mut all) = (ways::tasks(&whole), Vec::new());
        // Replicas that take batches in turn would each update their own parameters.
        let can_replicate = whole.updates.is_empty() && batch_loop.replicas() == 1;
        // A run of one batch gains nothing from them, and would lose a part of a shared host link.
        let would_slow = batch_loop.micro_batches() == 1 && self.chip.links.chips_per_host_link > 1;
        let can_replicate = can_replicate && !(would_slow && splitting.split == Split::Auto);
        let weights = Outline::of(self.chip, graph, &whole, 1).bytes().0;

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
                Split::Auto if is_rows && width > 1 && weights / most > self.chip.capacity() => {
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
            let divided = Rc::new(Divided {
                outline: Outline::of(chip, graph, &ops, batch_loop.accumulation()),
                ops,
            });
            let is_possible = |&count: &usize| {
                count <= divided.outline.len()
                    || splitting.split != Split::Auto
                    || count == least_stages
            };
            let mut own = Vec::from_iter(counts.into_iter().filter(is_possible).map(|stages| {
                let mut arrangement = self.arrangement(stages, width, dividing);
                arrangement.replicas *= if can_replicate { most / stages } else { 1 };
                self.candidate(chip, arrangement, &divided)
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
        let Request { graph, batch_loop, .. } = *self.request;
        // The pipeline fills anew after each update.
        let firsts = if graph.trains() { batch_loop.batches } else { 1 };
        let later = batch_loop.micro_batches().div_ceil(arrangement.replicas) - firsts;
        let first = outline.cycles() + (stages - 1) as f64 * sending;
        let cycles =
            firsts as f64 * first + later as f64 * (outline.cycles() / stages as f64 + sending);
        let (all, largest) = outline.bytes();
        let fullness = largest.max(all / stages) as f64 / self.chip.capacity() as f64;
        Candidate { arrangement, divided: divided.clone(), cycles, fullness }
    }

    /// Stages are first balanced by time, and then more and more by memory, until they fit.
    fn attempt(&self, candidate: &Candidate) -> Result<Outcome, Error> {
        let Candidate { arrangement, ref divided, .. } = *candidate;
        if arrangement.stages == 1 {
            let ops = Some(&divided.ops).filter(|_| arrangement.width > 1);
            return Ok(self.outcome(candidate, vec![self.stage(arrangement, ops, 1)]));
        }
        let chip = &self.chip.left_for(self.request.graph, arrangement.stages, arrangement.width);
        let (pins, mut best) = (&self.request.splitting.pins, None::<Outcome>);
        for frugality in [0.0, 0.5, 1.0] {
            let (firsts, fullest) =
                divided.outline.stages(chip, arrangement.stages, pins, frugality)?;
            if fullest > self.chip.capacity() && frugality < 1.0 {
                continue;
            }
            let pipeline = stages::cut(&divided.ops, &firsts);
            let overlaps = self.request.graph.trains() && !pipeline.is_recurrent;
            let most = if overlaps { self.request.batch_loop.accumulation() } else { 1 };
            let stages = pipeline.stages.iter().enumerate().map(|(stage, ops)| {
                // A micro-batch takes a round for each later stage, there and back.
                let in_flight = most.min(2 * (arrangement.stages - 1 - stage) + 1);
                Program { stage: StageId(stage), ..self.stage(arrangement, Some(ops), in_flight) }
            });
            // Only the last try has to show by how much it misses.
            let stages =
                Vec::from_iter(stages.take_while(|it| frugality == 1.0 || it.fullness() <= 1.0));
            if stages.len() < arrangement.stages {
                continue;
            }
            let outcome = self.outcome(candidate, stages);
            if outcome.overflow == 1.0 {
                return Ok(outcome);
            }
            best = best.filter(|best| best.overflow <= outcome.overflow).or(Some(outcome));
        }
        Ok(best.expect("the most frugal was tried"))
    }

    fn outcome(&self, candidate: &Candidate, stages: Vec<Program>) -> Outcome {
        let overflow = stages.iter().map(Program::fullness).fold(1.0, f64::max);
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
    fn stage(&self, arrangement: Arrangement, ops: Option<&OpGraph>, in_flight: usize) -> Program {
        let Arrangement { replicas, stages, width, .. } = arrangement;
        let is_closed = arrangement.chips() == self.chip.chips && replicas > 2;
        let topology = match self.chip.links.topology {
            Topology::Ring if !is_closed => Topology::Line,
            topology => topology,
        };
        let program = self.planner(arrangement, |planner| planner.stage(ops, in_flight));
        Program { likes: Likes { topology, apart: stages * width }, ..program }
    }

    fn planner<T>(&self, arrangement: Arrangement, then: impl FnOnce(&Planner) -> T) -> T {
        let Request { graph, target, precision, batch_loop, .. } = *self.request;
        let Arrangement { replicas, stages, width, .. } = arrangement;
        let chip = &self.chip.left_for(graph, stages, width).among(replicas);
        let (target, plans, frugal) = (&target.with_figures(chip), &self.plans, Default::default());
        then(&Planner { chip, graph, batch_loop, target, precision, ops: None, plans, frugal })
    }
}
