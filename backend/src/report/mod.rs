//! What a program costs, computed from the program alone.

mod advice;
mod assumptions;
mod chips;
mod dot;
mod html;
mod json;
mod layers;
mod memory;
mod operator;
mod peak;
mod regions;
mod text;
mod timeline;
mod trace;

pub use advice::{Advice, advice};
pub use chips::{ChipReport, LinkReport};
pub use html::web_page;
pub use layers::LayerReport;
pub use memory::Memory;
pub use operator::{Bound, OperatorReport};
pub use peak::MemoryKind;
pub use regions::{RegionKind, RegionReport};
pub use text::scaled;

use crate::{
    OutOfMemory, Partials, Precision, Store, Target, cost,
    program::{Activity, Arrangement, Cycles, Executable, Schedule, Step},
};
use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
};
use tilewright_ir::{DType, ValidGraph, valid::NodeId};
use timeline::Phase;

/// The cycles and memory of one run. It prints as a summary with the costliest operators.
///
/// The summary ends with why the model does not fit, if it does not. `{:#}` leaves that out.
#[derive(Clone)]
pub struct Report {
    graph: Arc<ValidGraph>,
    target: Target,
    precision: Precision,
    arrangement: Arrangement,
    /// What the I/O tiles have no room for, of each batch.
    unbuffered_bytes: usize,
    between_batches: f64,
    bubble: f64,
    recomputed: usize,
    /// That of the stage which loses most to its lack of memory.
    slowdown: f64,
    cycles: Option<Cycles>,
    imbalance: f64,
    memory: Memory,
    out_of_memory: Option<OutOfMemory>,
    chips: Vec<ChipReport>,
    links: Vec<LinkReport>,
    operators: Vec<OperatorReport>,
    regions: Vec<RegionReport>,
    emulated: Vec<DType>,
    phases: Vec<Phase>,
    /// Each resident tensor, with its bytes on all chips.
    residents: Vec<(NodeId, usize)>,
    /// What was tried and found to help.
    pub advice: Vec<Advice>,
}

impl Report {
    pub(crate) fn new(executable: &Executable, target: &Target, precision: &Precision) -> Self {
        let (schedule, arrangement) = (Schedule::of(executable), executable.arrangement);
        let (mut operators, mut emulated) = (BTreeMap::new(), BTreeSet::new());
        let (mut phases, mut memories, mut regions) = (Vec::new(), Vec::new(), Vec::new());
        for stage in &schedule.stages {
            let (program, memory) = (stage.program, Memory::of(stage.program));
            for time in &stage.steps {
                let operator =
                    program.graph[program.node_of(time.step).expect("it is timed")].origin;
                let entry = operators.entry(operator);
                entry.or_insert_with(|| OperatorReport::new(program, operator)).add(program, time);
                let (step, turns, cycles) = (time.index, time.turns, time.counted);
                let live = memory.live[step];
                phases.push(Phase { stage: program.stage, step, operator, turns, cycles, live });
                if let (Step::Compute(compute), Some(chip)) = (time.step, target.chip()) {
                    emulated.extend(cost::emulated_types(chip, &compute.work));
                }
            }
            regions.extend(stage.assumed.regions.iter().map(|it| RegionReport::new(program, it)));
            memories.push(memory.with_io_tiles(target, stage.host_link.buffered_bytes));
        }

        let mut operators: Vec<OperatorReport> = operators.into_values().collect();
        operators.sort_by_key(|operator| std::cmp::Reverse(operator.cycles().total()));
        let total = operators.iter().fold(Cycles::default(), |total, it| total.plus(it.cycles()));
        let idle: f64 = operators.iter().map(|operator| operator.idle).sum();
        let chips = ChipReport::all(target, arrangement, &schedule, &memories);
        let (memory, out_of_memory) = Memory::of_all(executable, target, memories, &chips);
        let residents =
            executable.stages.iter().flat_map(|it| &it.buffers).filter(|it| it.is_resident());
        let copies = arrangement.width * arrangement.replicas;
        Self {
            residents: residents
                .map(|it| (it.node, it.tensor_bytes().saturating_mul(copies)))
                .collect(),
            advice: Vec::new(),
            graph: executable.graph().clone(),
            phases,
            target: target.clone(),
            precision: precision.clone(),
            arrangement,
            unbuffered_bytes: schedule.stages.iter().map(|it| it.host_link.unbuffered_bytes).sum(),
            between_batches: schedule.between_batches,
            bubble: schedule.bubble,
            recomputed: executable.stages.iter().map(|program| program.recomputed).sum(),
            slowdown: executable.stages.iter().map(|program| program.slowdown).fold(1.0, f64::max),
            cycles: target.chip().map(|_| total),
            imbalance: idle / total.compute().max(1) as f64,
            out_of_memory,
            memory,
            chips,
            links: LinkReport::all(target, arrangement, &schedule),
            operators,
            regions,
            emulated: emulated.into_iter().collect(),
        }
    }

    /// The kinds of cycles that the target has.
    fn activities(&self) -> Vec<Activity> {
        let has = |activity: &Activity| match activity {
            Activity::Dram => self.target.dram_bytes().is_some(),
            Activity::Link => self.target.chips() > 1,
            _ => true,
        };
        Activity::ALL.into_iter().filter(has).collect()
    }

    /// How the model is laid over the chips.
    pub fn arrangement(&self) -> Arrangement {
        self.arrangement
    }

    /// Each chip's memory and time.
    pub fn chips(&self) -> &[ChipReport] {
        &self.chips
    }

    /// What each link between chips carries.
    pub fn links(&self) -> &[LinkReport] {
        &self.links
    }

    /// The target that was planned for.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// The cycles of one run, or `None` for the host.
    pub fn cycles(&self) -> Option<Cycles> {
        self.cycles
    }

    /// How long one run would take on the chip, or `None` for the host.
    pub fn seconds(&self) -> Option<f64> {
        Some(self.cycles?.total() as f64 / self.target.clock_hz()?)
    }

    /// The time from one batch to the next while runs follow each other, or `None` for the host.
    /// The stages of a pipeline overlap, replicas take turns, transfers overlap compute where the chip
    /// has I/O tiles, and the batches of a run share its fixed overhead.
    pub fn seconds_per_batch(&self) -> Option<f64> {
        Some(self.between_batches / self.target.clock_hz()?)
    }

    /// The share, from 0 to 1, that a pipeline's filling and draining take of the run, its updates aside.
    /// For `S` equal stages and `A` micro-batches between updates it is `(S - 1) / (A + S - 1)`.
    pub fn bubble(&self) -> f64 {
        self.bubble
    }

    /// How many operators the backward pass runs again, since their results would not fit until then.
    pub fn recomputed_operators(&self) -> usize {
        self.recomputed
    }

    /// The type in which products of `f16` are summed.
    pub fn partials(&self) -> Partials {
        self.precision.partials
    }

    /// How the weights of products and embeddings are kept.
    pub fn store(&self) -> Store {
        self.precision.store
    }

    /// The multiplications and additions in matrix products and convolutions.
    pub fn flops(&self) -> u64 {
        self.operators.iter().map(|operator| operator.flops).sum::<f64>().round() as u64
    }

    /// The rate of products as a share, from 0 to 1, of all chips' peak for their element types.
    /// Time on the host link does not count. It is 0 on the host.
    pub fn share_of_peak(&self) -> f64 {
        let at_peak = self.operators.iter().fold(0.0, |sum, operator| sum + operator.at_peak);
        operator::share_of(at_peak / self.target.chips() as f64, self.cycles.unwrap_or_default())
    }

    /// The share of the compute cycles, from 0 to 1, in which the average tile has no work.
    pub fn imbalance(&self) -> f64 {
        self.imbalance
    }

    /// The memory that the tiles need.
    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    /// Why the model does not fit, if it does not.
    pub fn out_of_memory(&self) -> Option<&OutOfMemory> {
        self.out_of_memory.as_ref()
    }

    /// The operators, costliest first. Their cycles add up to the total.
    pub fn operators(&self) -> &[OperatorReport] {
        &self.operators
    }

    /// The branches and loops that depend on data, in the order of the program. The totals of the
    /// report rest on [what is assumed](RegionReport::assumed_turns) of them.
    pub fn regions(&self) -> &[RegionReport] {
        &self.regions
    }

    /// The types that the model computes in and the chip lacks. Their cycles are uncalibrated.
    pub fn emulated(&self) -> &[DType] {
        &self.emulated
    }
}

/// Without the graph and the steps, which can be very long.
impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut report = f.debug_struct("Report");
        report.field("target", &self.target.name()).field("cycles", &self.cycles);
        report.field("max_tile_bytes", &self.memory.max_tile_bytes()).finish_non_exhaustive()
    }
}
