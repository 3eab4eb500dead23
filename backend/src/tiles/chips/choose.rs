//! Chooses a way for each task, so that neighbours agree and few collectives come between them.
//!
//! What is best for one task depends on those after it. So the search goes through them in order,
//! and keeps the few cheapest courses that leave the live tensors cut in different ways.

use super::ways::{Job, Shares, Task, Way};
use crate::{
    cost,
    geometry::Cut,
    ops::{Control, Data, Kernel, Load, OpGraph, Source, TensorId},
    program::Dividing,
    target::Chip,
};
use smallvec::SmallVec;
use std::{
    collections::{HashMap, HashSet},
    rc::Rc,
};
use tilewright_ir::{Role, ValidGraph};

const BEAM: usize = 12;

/// How the chips have a tensor that will be read again.
#[derive(Clone, Copy, PartialEq)]
struct Held {
    tensor: TensorId,
    cut: Option<Cut>,
    is_whole: bool,
}

/// The choices so far.
#[derive(Clone, Default)]
struct Course {
    cycles: f64,
    /// A result that is not listed is whole on every chip.
    held: SmallVec<[Held; 8]>,
}

struct Chooser<'a> {
    chip: &'a Chip,
    graph: &'a ValidGraph,
    ops: &'a OpGraph,
    updated: HashSet<TensorId>,
    /// The carried tensor that each result of a region is.
    carried: HashMap<TensorId, TensorId>,
}

/// One for each task.
pub(super) fn choose(
    chip: &Chip,
    graph: &ValidGraph,
    ops: &OpGraph,
    tasks: &[Task],
    dividing: Dividing,
) -> Vec<Rc<Way>> {
    let exits = ops.controls.iter().flat_map(|control| match control {
        Control::Exit { results, .. } => &results[..],
        _ => &[],
    });
    let updated = ops.updates.iter().map(|it| it.0).collect();
    let chooser = Chooser { chip, graph, ops, updated, carried: exits.copied().collect() };
    let jobs: HashSet<&Job> = tasks.iter().map(|task| &task.job).collect();
    let shares = Shares::of(jobs.iter().copied(), chip.chips);
    let searched = shares.grains().iter().map(|&grain| {
        let of_job = |job: &Job| job.ways(chip, &shares, grain).into_iter().map(Rc::new).collect();
        chooser.search(tasks, &jobs.iter().map(|&job| (job, of_job(job))).collect(), dividing)
    });
    searched.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there is a grain").1
}

impl Chooser<'_> {
    /// The cycles of the best course, and its ways.
    fn search(
        &self,
        tasks: &[Task],
        ways: &HashMap<&Job, Vec<Rc<Way>>>,
        dividing: Dividing,
    ) -> (f64, Vec<Rc<Way>>) {
        let operands = Vec::from_iter(tasks.iter().map(|task| self.operands(task)));
        let mut last_reads = vec![None; self.ops.tensors.len()];
        for (position, operands) in operands.iter().enumerate() {
            operands.iter().for_each(|id| last_reads[id.index()] = Some(position));
        }

        // For each task and each course after it: the course before, and the way.
        let (mut courses, mut history) =
            (vec![Course::default()], Vec::<Vec<(usize, &Rc<Way>)>>::new());
        for (position, (task, operands)) in tasks.iter().zip(&operands).enumerate() {
            let allowed = self.allowed(task, &ways[&task.job], dividing);
            let mut all = Vec::with_capacity(courses.len() * allowed.len());
            for (before, course) in courses.iter().enumerate() {
                for &way in &allowed {
                    let mut course = self.after(course, operands, way);
                    course.held.extend(way.gives.map(|_| Held {
                        tensor: task.result,
                        cut: way.gives,
                        is_whole: false,
                    }));
                    course.held.retain(|held| last_reads[held.tensor.index()] > Some(position));
                    all.push((course, before, way));
                }
            }
            let mut order = Vec::from_iter(0..all.len());
            order.sort_by(|&a, &b| all[a].0.cycles.total_cmp(&all[b].0.cycles));
            let mut taken = Vec::new();
            courses.clear();
            for (course, before, way) in order.into_iter().map(|at| &all[at]) {
                if courses.len() < BEAM && courses.iter().all(|it: &Course| it.held != course.held)
                {
                    courses.push(course.clone());
                    taken.push((*before, *way));
                }
            }
            history.push(taken);
        }
        let backwards = history.iter().rev().scan(0, |course, taken| {
            let (before, way) = taken[*course];
            *course = before;
            Some(way.clone())
        });
        (courses[0].cycles, Vec::from_iter(backwards).into_iter().rev().collect())
    }

    fn operands(&self, task: &Task) -> Vec<TensorId> {
        task.operands.iter().map(|id| *self.carried.get(id).unwrap_or(id)).collect()
    }

    /// Whether it is a parameter of the model, and neither state nor an accumulator.
    fn is_weight(&self, id: TensorId) -> bool {
        !self.graph.accumulates(self.ops[id].node)
            && matches!(self.ops[id].source, Source::Resident(Load { data: Data::Parameter(at) | Data::Stored(at), .. })
            if self.graph.parameters()[at].role != Role::State)
    }

    fn allowed<'w>(
        &self,
        task: &Task,
        ways: &'w [Rc<Way>],
        dividing: Dividing,
    ) -> Vec<&'w Rc<Way>> {
        let (work, operands) = (&task.job.work, &task.operands);
        let weights = (0..operands.len()).filter(|&at| self.is_weight(operands[at]));
        if dividing == Dividing::Rows {
            let cuts = |way: &Way, at: usize| {
                way.along_for(work, at).is_some_and(|(axis, _)| work.reads[at].varies_along(axis))
            };
            return ways.iter().filter(|way| !weights.clone().any(|at| cuts(way, at))).collect();
        }
        // Whoever asks for this wants each matrix divided, although a small one might be quicker whole.
        let has_matrix = work.is_product() || matches!(work.kernel, Kernel::Gather(_));
        let matrix = weights
            .filter(|&at| has_matrix && at < work.arity)
            .max_by_key(|&at| self.ops[operands[at]].len);
        let dividing = ways.iter().filter(|way| matrix.is_some_and(|at| way.wants[at].is_some()));
        Some(Vec::from_iter(dividing))
            .filter(|it| !it.is_empty())
            .unwrap_or_else(|| ways.iter().collect())
    }

    /// The course once the operands are as a way wants them, and it has been taken.
    fn after(&self, course: &Course, operands: &[TensorId], way: &Way) -> Course {
        let Course { mut cycles, mut held } = course.clone();
        for (&id, &cut) in operands.iter().zip(&way.wants) {
            let tensor = &self.ops[id];
            let bytes =
                |cut: Option<Cut>| cut.map_or(tensor.bytes(), |cut| cut.piece_len(tensor.bytes()));
            // Keeping a byte counts as much as sending it once.
            let supplying = match tensor.source {
                Source::Computed => None,
                Source::Input(_) => Some(cost::host_link(self.chip, bytes(cut))),
                Source::Resident(_) => {
                    Some(bytes(cut) as f64 / self.chip.links.bytes_per_second * self.chip.clock_hz)
                }
            };
            match (held.iter_mut().find(|held| held.tensor == id), supplying) {
                (None, None) => {}
                (None, Some(supplying)) => {
                    cycles += supplying;
                    held.push(Held { tensor: id, cut, is_whole: cut.is_none() });
                }
                (Some(held), _) if held.is_whole || held.cut == cut => {}
                (Some(held), Some(supplying)) if !self.updated.contains(&id) => {
                    cycles += supplying;
                    held.is_whole = cut.is_none();
                }
                (Some(held), _) => {
                    let pieces = held.cut.map_or(1, Cut::pieces);
                    cycles += cost::collective(self.chip, pieces, bytes(held.cut));
                    held.is_whole = true;
                }
            }
        }
        Course { cycles: cycles + way.cycles, held }
    }
}
