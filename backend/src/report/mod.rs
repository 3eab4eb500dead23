//! What a program costs, computed from the program alone.

mod assumptions;
mod dot;
mod host_link;
mod html;
mod json;
mod memory;
mod regions;
mod text;
mod timeline;
mod trace;

pub use memory::Memory;
pub use regions::{RegionKind, RegionReport};

use crate::{
    OutOfMemory, Partials, Precision, Store, Target, cost,
    program::{
        Assumed, Program, Step,
        timing::{self, Cycles},
    },
};
use host_link::HostLink;
use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
};
use tilewright_ir::{DType, Origin, OriginId, ValidGraph};
use timeline::Phase;

/// The cycles and memory of one run. It prints as a summary with the costliest operators.
///
/// The summary ends with why the model does not fit, if it does not. `{:#}` leaves that out.
#[derive(Clone)]
pub struct Report {
    graph: Arc<ValidGraph>,
    target: Target,
    precision: Precision,
    batches: usize,
    host_link: HostLink,
    cycles: Option<Cycles>,
    imbalance: f64,
    memory: Memory,
    out_of_memory: Option<OutOfMemory>,
    operators: Vec<OperatorReport>,
    regions: Vec<RegionReport>,
    emulated: Vec<DType>,
    phases: Vec<Phase>,
}

/// The cost of one operator of the user's, with what was fused into it.
#[derive(Clone, Debug)]
pub struct OperatorReport {
    id: OriginId,
    origin: Origin,
    cycles: Cycles,
    /// The compute cycles that the average tile spends waiting.
    idle: f64,
    flops: f64,
    /// The cycles that its products would take at the chip's peak rate.
    at_peak: f64,
    tiles: usize,
}

impl Report {
    /// The program is for [what is left](Target::left_for) of the target.
    pub(crate) fn new(program: &Program, target: &Target, precision: &Precision) -> Self {
        let (mut operators, mut emulated) = (BTreeMap::new(), BTreeSet::new());
        let (mut phases, assumed) = (Vec::new(), Assumed::of(program));
        let chip = target.chip();
        let host_link = chip.map(|it| HostLink::of(it, program, &assumed)).unwrap_or_default();
        let mut overhead = Some(host_link.overhead);
        for (index, (body, times)) in program.steps.iter().map(Step::unrolled).enumerate() {
            for step in body {
                let Some(node) = program.node_of(step) else { continue };
                let origin = program.graph[node].origin;
                let entry = operators.entry(origin).or_insert_with(|| OperatorReport {
                    id: origin,
                    origin: program.graph[origin].clone(),
                    cycles: Cycles::default(),
                    idle: 0.0,
                    flops: 0.0,
                    at_peak: 0.0,
                    tiles: 0,
                });
                let taken = assumed.times[index].saturating_mul(program.batches_of(step));
                let turns = times.saturating_mul(taken);
                let mut cycles = timing::of_step(program, step, turns);
                if matches!(step, Step::StreamIn { .. } | Step::StreamOut { .. }) {
                    let waiting =
                        cycles.host().saturating_sub(host_link.hidden(program, step, turns));
                    cycles = cycles.with_host(waiting.saturating_add(overhead.take().unwrap_or(0)));
                }
                entry.cycles = entry.cycles.plus(cycles);
                phases.push(Phase { step: index, operator: origin, turns, cycles });
                if let Step::Compute(compute) = step {
                    let at_peak = chip.map_or(0.0, |chip| cost::at_peak(chip, &compute.work));
                    entry.at_peak += at_peak * taken as f64;
                    entry.flops += compute.work.flops() * taken as f64;
                    entry.tiles = entry.tiles.max(compute.partition.results.tiles);
                    let busy = timing::occupancy(compute, program.target.tiles());
                    entry.idle += cycles.compute() as f64 * (1.0 - busy);
                    emulated
                        .extend(chip.iter().flat_map(|it| cost::emulated_types(it, &compute.work)));
                }
            }
        }

        let mut operators: Vec<OperatorReport> = operators.into_values().collect();
        operators.sort_by_key(|operator| std::cmp::Reverse(operator.cycles.total()));
        let total = operators.iter().fold(Cycles::default(), |total, it| total.plus(it.cycles));
        let idle: f64 = operators.iter().map(|operator| operator.idle).sum();
        let memory = Memory::of(program);
        Self {
            graph: program.graph.clone(),
            phases,
            target: target.clone(),
            precision: precision.clone(),
            batches: program.batch_loop.batches,
            host_link,
            cycles: chip.map(|_| total),
            imbalance: idle / total.compute().max(1) as f64,
            out_of_memory: memory.explain_overflow(program),
            memory: memory.with_io_tiles(target, host_link.buffered_bytes),
            operators,
            regions: assumed.regions.iter().map(|it| RegionReport::new(program, it)).collect(),
            emulated: emulated.into_iter().collect(),
        }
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
    /// Transfers overlap compute where the chip has I/O tiles, and the batches of a run share its
    /// fixed overhead.
    pub fn seconds_per_batch(&self) -> Option<f64> {
        let cycles = self.cycles?.total() as f64 - self.host_link.hidden_between_runs();
        Some(cycles.max(0.0) / self.batches as f64 / self.target.clock_hz()?)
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
        self.operators.iter().map(|operator| operator.flops).sum::<f64>() as u64
    }

    /// The rate of products as a share, from 0 to 1, of the chip's peak for their element types.
    /// Time on the host link does not count. It is 0 on the host.
    pub fn share_of_peak(&self) -> f64 {
        let at_peak = self.operators.iter().fold(0.0, |sum, operator| sum + operator.at_peak);
        share_of_peak(at_peak, self.cycles.unwrap_or_default())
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

fn share_of_peak(at_peak: f64, cycles: Cycles) -> f64 {
    at_peak / (cycles.total() - cycles.host()).max(1) as f64
}

impl OperatorReport {
    /// The operator as the user wrote it, and where.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// Its cycles, with those that bring its operands. All are 0 on the host.
    pub fn cycles(&self) -> Cycles {
        self.cycles
    }

    /// As [`Report::flops`].
    pub fn flops(&self) -> u64 {
        self.flops as u64
    }

    /// As [`Report::share_of_peak`].
    pub fn share_of_peak(&self) -> f64 {
        share_of_peak(self.at_peak, self.cycles)
    }

    /// The most tiles that it computes on at once.
    pub fn tiles(&self) -> usize {
        self.tiles
    }

    /// As [`Report::imbalance`].
    pub fn imbalance(&self) -> f64 {
        self.idle / self.cycles.compute().max(1) as f64
    }
}
