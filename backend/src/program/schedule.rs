//! The time of a whole run, over all stages and replicas.
//!
//! A pipeline works in rounds: all stages compute, and then all send. So the first batch takes the
//! time of every step, and each later one that of the slowest stage and of the slowest send.

use super::{Activity, Assumed, Cycles, Executable, HostLink, Program, Step, timing};
use crate::ops::StageId;

pub(crate) struct Schedule<'a> {
    /// For each stage.
    pub stages: Vec<StageTime<'a>>,
    /// Those of a run.
    pub cycles: u64,
    /// Those from one batch to the next, while runs follow each other.
    pub between_batches: f64,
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
        let (batches, replicas) =
            (executable.batch_loop().batches, executable.arrangement.replicas);
        let slowest = [false, true].map(|sends| {
            let slowest =
                stages.iter().max_by_key(|stage| stage.cycles(|it| it.is_send() == sends));
            slowest.map(|stage| stage.program.stage).unwrap_or_default()
        });
        let overlaps = executable.overlaps_batches();
        let sets_pace =
            |stage: StageId, is_send: bool| !overlaps || slowest[usize::from(is_send)] == stage;

        let (mut overhead, mut added) = (Some(stages[0].host_link.overhead), 0);
        let (mut cycles, mut paced) = (0_u64, 0.0);
        for StageTime { program, host_link, steps, .. } in &mut stages {
            paced -=
                if sets_pace(program.stage, false) { host_link.hidden_between_runs() } else { 0.0 };
            for time in steps {
                let is_paced = sets_pace(program.stage, time.is_send());
                paced += if is_paced { time.own.total() as f64 } else { 0.0 };
                time.counted =
                    time.own.share(if is_paced { batches.div_ceil(replicas) } else { 1 }, batches);
                if let Some(overhead) = overhead.take_if(|_| time.is_stream()) {
                    time.counted =
                        time.counted.plus(Cycles::default().with(Activity::Host, overhead));
                    added = overhead;
                }
                cycles = cycles.saturating_add(time.counted.total());
            }
        }
        let between_batches = (paced.max(0.0) / replicas as f64 + added as f64) / batches as f64;
        Self { stages, cycles, between_batches }
    }
}

impl<'a> StageTime<'a> {
    fn of(program: &'a Program) -> Self {
        let (assumed, mut steps) = (Assumed::of(program), Vec::new());
        let host_link = HostLink::of(program, &assumed);
        for (index, (body, times)) in program.steps.iter().map(Step::unrolled).enumerate() {
            for step in body.iter().filter(|step| program.node_of(step).is_some()) {
                let taken = assumed.times[index].saturating_mul(program.batches_of(step));
                let turns = times.saturating_mul(taken);
                let all = timing::of_step(program, step, turns);
                let waiting = all.host().saturating_sub(host_link.hidden(program, step, turns));
                let own = all.with(Activity::Host, waiting);
                steps.push(StepTime { step, index, taken, turns, own, counted: own });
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
