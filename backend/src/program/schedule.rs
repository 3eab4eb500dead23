//! The time of a whole run, over all stages and replicas.
//!
//! A pipeline works in rounds: all stages compute, and then all send. So the first batch takes the
//! time of every step, and each later one that of the slowest stage and of the slowest send. In
//! training that holds on the way there and on the way back, and starts anew after each update.

use super::{
    Activity, Assumed, Cycles, Executable, HostLink, Program, Step, critical_path, timing,
};
use tilewright_ir::sections::Section;

pub(crate) struct Schedule<'a> {
    /// For each stage.
    pub stages: Vec<StageTime<'a>>,
    /// Those of a run.
    pub cycles: u64,
    /// Those from one batch to the next, while runs follow each other.
    pub between_batches: f64,
    /// The share of the micro-batches' cycles in which the pipeline fills and drains.
    pub bubble: f64,
}

pub(crate) struct StageTime<'a> {
    pub program: &'a Program,
    pub assumed: Assumed,
    pub host_link: HostLink,
    pub steps: Vec<StepTime<'a>>,
}

/// A step of a program, or one step in the body of a repeat.
pub(crate) struct StepTime<'a> {
    pub step: &'a Step,
    pub index: usize,
    pub section: Section,
    /// How often it is reached in all batches, and how often that makes it run.
    pub taken: usize,
    pub turns: usize,
    /// Those of all batches, on whichever replica.
    pub own: Cycles,
    /// What it adds to the time of the run.
    pub counted: Cycles,
}

impl<'a> Schedule<'a> {
    pub fn of(executable: &'a Executable) -> Self {
        let mut stages = Vec::from_iter(executable.stages.iter().map(StageTime::of));
        let (batch_loop, replicas) = (executable.batch_loop(), executable.arrangement.replicas);
        let (batches, all) = (batch_loop.batches, batch_loop.micro_batches());
        let slowest = [Section::Forward, Section::Backward].map(|section| {
            [false, true].map(|sends| {
                let counts = |it: &StepTime| (it.section, it.is_send()) == (section, sends);
                (0..stages.len()).max_by_key(|&stage| stages[stage].cycles(counts))
            })
        });
        let (overlaps, drains) = (executable.overlaps_batches(), executable.graph().trains());
        let awaited = critical_path::of_update(&stages);

        let (mut overhead, mut added) = (Some(stages[0].host_link.overhead), 0);
        let (mut cycles, mut paced, mut piped) = (0_u64, 0.0, [0.0; 2]);
        for (stage, StageTime { host_link, steps, .. }) in stages.iter_mut().enumerate() {
            if !overlaps || slowest[0][0] == Some(stage) {
                paced -= host_link.hidden_between_runs();
            }
            for (position, time) in steps.iter_mut().enumerate() {
                let round = slowest.get(time.section as usize);
                let is_slowest = round.map(|it| it[usize::from(time.is_send())] == Some(stage));
                // For how many micro-batches a run waits for it, and whether that adds to each run.
                let (waits, recurs) = match is_slowest {
                    None if !awaited.contains(&(stage, position)) => (0, false),
                    Some(false) if overlaps => (if drains { batches } else { 1 }, drains),
                    _ => (all.div_ceil(replicas), true),
                };
                time.counted = time.own.share(waits, all);
                let share = if waits == all.div_ceil(replicas) {
                    1.0
                } else {
                    (waits * replicas) as f64 / all as f64
                };
                paced += if recurs { share * time.own.total() as f64 } else { 0.0 };
                is_slowest
                    .iter()
                    .for_each(|&it| piped[usize::from(it)] += time.counted.total() as f64);
                if let Some(overhead) = overhead.take_if(|_| time.is_stream()) {
                    time.counted =
                        time.counted.plus(Cycles::default().with(Activity::Host, overhead));
                    added = overhead;
                }
                cycles = cycles.saturating_add(time.counted.total());
            }
        }
        let between_batches = (paced.max(0.0) / replicas as f64 + added as f64) / batches as f64;
        Self { stages, cycles, between_batches, bubble: piped[0] / (piped[0] + piped[1]).max(1.0) }
    }
}

impl<'a> StageTime<'a> {
    fn of(program: &'a Program) -> Self {
        let (assumed, mut steps) = (Assumed::of(program), Vec::new());
        let host_link = HostLink::of(program, &assumed);
        let (mut section, has_sections) =
            (Section::Forward, program.graph.sections().next().is_some());
        for (index, (body, times)) in program.steps.iter().map(Step::unrolled).enumerate() {
            // Without sections, a stage commits as a part of each batch.
            if let ([Step::Begin(next)], true) = (body, has_sections) {
                section = *next;
            }
            for step in body.iter().filter(|step| program.node_of(step).is_some()) {
                let taken = assumed.times[index].saturating_mul(program.batches_of(step));
                let turns = times.saturating_mul(taken);
                let all = timing::of_step(program, step, turns);
                let waiting = all.host().saturating_sub(host_link.hidden(program, step, turns));
                let own = all.with(Activity::Host, waiting);
                steps.push(StepTime { step, index, section, taken, turns, own, counted: own });
            }
        }
        Self { program, assumed, host_link, steps }
    }

    /// Those of some of its steps, in all batches.
    pub fn cycles(&self, counts: impl Fn(&StepTime) -> bool) -> u64 {
        self.steps
            .iter()
            .filter(|it| counts(it))
            .map(|it| it.own.total())
            .fold(0, u64::saturating_add)
    }
}

impl StepTime<'_> {
    fn is_send(&self) -> bool {
        matches!(self.step, Step::Send { .. })
    }

    fn is_stream(&self) -> bool {
        matches!(self.step, Step::StreamIn { .. } | Step::StreamOut { .. })
    }
}
