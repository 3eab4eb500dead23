//! The order in which the stages and the replicas take one batch.

use super::{
    batch::{Arrivals, Batch},
    collective,
    steps::{Between, Executor, Run},
};
use crate::{
    Error,
    program::{Program, Step},
};
use tilewright_ir::sections::Section;

struct Replica<'a, E: Executor> {
    stages: Vec<Run<'a, E>>,
    between: Between,
    /// Its last micro-batch.
    batch: Batch<'a>,
}

/// `chips` has those of each stage, for each replica in turn. If it fails, nothing has changed,
/// unless it leaves `is_half_updated` set: the last section can still be refused working memory.
pub(super) fn run(
    chips: &mut [Vec<impl Executor>],
    stages: &[Program],
    batch: Batch,
    arrivals: &mut [Arrivals],
    is_half_updated: &mut bool,
) -> Result<(), Error> {
    let last = batch.at_turn(batch.batch_loop.accumulation() - 1);
    let replicas = chips.chunks_mut(stages.len()).enumerate().map(|(replica, chips)| Replica {
        stages: chips
            .iter_mut()
            .zip(stages)
            .map(|(chips, program)| Run::new(chips, program))
            .collect(),
        between: Between::default(),
        batch: last.on_replica(replica),
    });
    let mut replicas = Vec::from_iter(replicas);
    for replica in &mut replicas {
        match stages[0].in_flight {
            1 => replica.one_by_one(arrivals)?,
            _ => replica.overlapped(arrivals)?,
        }
    }
    loop {
        for replica in &mut replicas {
            replica.settle(replica.batch, Some(Section::Apply), arrivals)?;
        }
        if !share(&mut replicas)? {
            break;
        }
    }
    replicas.iter_mut().flat_map(|it| &mut it.stages).try_for_each(Run::prepare)?;
    *is_half_updated = true;
    for replica in &mut replicas {
        replica.settle(replica.batch, None, arrivals)?;
    }
    *is_half_updated = false;
    replicas.into_iter().flat_map(|it| it.stages).for_each(Run::finish);
    Ok(())
}

/// Takes the steps at which the replicas wait for each other. Says whether there were any.
fn share(replicas: &mut [Replica<impl Executor>]) -> Result<bool, Error> {
    let mut has_shared = false;
    for stage in 0..replicas[0].stages.len() {
        let mut likes = Vec::from_iter(replicas.iter_mut().map(|it| &mut it.stages[stage]));
        if let Some(Step::Share { sharing, buffers }) = likes[0].program.steps.get(likes[0].index) {
            buffers
                .iter()
                .try_for_each(|&buffer| collective::share(&mut likes, *sharing, buffer))?;
            likes.iter_mut().for_each(|run| run.index += 1);
            has_shared = true;
        }
    }
    Ok(has_shared)
}

impl<E: Executor> Replica<'_, E> {
    fn one_by_one(&mut self, arrivals: &mut [Arrivals]) -> Result<(), Error> {
        (0..=self.batch.which.turn).try_for_each(|turn| {
            self.stages.iter_mut().for_each(|run| run.index = 0);
            self.settle(self.batch.at_turn(turn), Some(Section::Check), arrivals)
        })
    }

    /// In each round, a stage takes one micro-batch forward and an earlier one backward.
    fn overlapped(&mut self, arrivals: &mut [Arrivals]) -> Result<(), Error> {
        let (turns, last) = (self.batch.which.turn + 1, self.stages.len() - 1);
        let middles =
            Vec::from_iter(self.stages.iter().map(|it| it.program.start_of(Section::Backward)));
        for round in 0..turns + 2 * last {
            for (stage, run) in self.stages.iter_mut().enumerate() {
                let passes = [
                    (stage, 0, Section::Backward),
                    (2 * last - stage, middles[stage], Section::Check),
                ];
                for (delay, first, until) in passes {
                    let Some(turn) = round.checked_sub(delay).filter(|&turn| turn < turns) else {
                        continue;
                    };
                    run.index = first;
                    run.advance(
                        self.batch.at_turn(turn),
                        Some(until),
                        &mut self.between,
                        arrivals,
                    )?;
                }
            }
        }
        Ok(())
    }

    /// Goes along the stages and back, until none can take another step.
    fn settle(
        &mut self,
        batch: Batch,
        until: Option<Section>,
        arrivals: &mut [Arrivals],
    ) -> Result<(), Error> {
        let (count, mut has_moved) = (self.stages.len(), true);
        while std::mem::take(&mut has_moved) {
            for stage in (0..count).chain((0..count - 1).rev()) {
                let run = &mut self.stages[stage];
                let before = run.index;
                run.advance(batch, until, &mut self.between, arrivals)?;
                has_moved |= run.index != before;
            }
        }
        Ok(())
    }
}
