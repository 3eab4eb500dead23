//! What a run costs.

use crate::target::Target;
use std::fmt;
use tilewright_backend::{
    self as backend, Advice, Arrangement, ChipReport, Cycles, LayerReport, LinkReport, LiveTensor,
    Memory, MemoryKind, OperatorReport, OutOfMemory, Partials, RegionReport, Store,
};
use tilewright_ir::DType;

/// The cycles and memory of one run. It prints as a summary with the costliest operators.
///
/// The summary ends with why the model does not fit, if it does not. `{:#}` leaves that out.
#[derive(Clone)]
pub struct Report {
    pub(crate) report: backend::Report,
    target: Target,
}

impl Report {
    pub(crate) fn new(report: backend::Report) -> Self {
        Self { target: Target(report.target().clone()), report }
    }

    /// The target that was planned for.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// The cycles of one run, or `None` for the host.
    pub fn cycles(&self) -> Option<Cycles> {
        self.report.cycles()
    }

    /// How long one run would take on the chip, or `None` for the host.
    pub fn seconds(&self) -> Option<f64> {
        self.report.seconds()
    }

    /// The time from one batch to the next while runs follow each other, or `None` for the host.
    /// The stages of a pipeline overlap, replicas take turns, transfers overlap compute where the chip
    /// has I/O tiles, and the batches of a run share its fixed overhead.
    pub fn seconds_per_batch(&self) -> Option<f64> {
        self.report.seconds_per_batch()
    }

    /// The share, from 0 to 1, that a pipeline's filling and draining take of the run, its updates aside.
    /// For `S` equal stages and `A` micro-batches between updates it is `(S - 1) / (A + S - 1)`.
    pub fn bubble(&self) -> f64 {
        self.report.bubble()
    }

    /// How many operators the backward pass runs again, since their results would not fit until then.
    pub fn recomputed_operators(&self) -> usize {
        self.report.recomputed_operators()
    }

    /// The type in which products of `f16` are summed.
    pub fn partials(&self) -> Partials {
        self.report.partials()
    }

    /// How the weights of products and embeddings are kept.
    pub fn store(&self) -> Store {
        self.report.store()
    }

    /// The sizes from data that the figures are for, under the names that
    /// [`assume`](crate::SessionBuilder::assume) takes. The turns of a loop may share a name.
    pub fn assumed_sizes(&self) -> Vec<(String, i64)> {
        self.report.measurements().map(|it| (it.name.clone(), it.value)).collect()
    }

    /// What the figures assume, a sentence each, such as each size that comes from data.
    /// [`Target::accuracy`] has the error that was measured.
    pub fn assumptions(&self) -> Vec<String> {
        self.report.assumptions()
    }

    /// The multiplications and additions in matrix products and convolutions.
    pub fn flops(&self) -> u64 {
        self.report.flops()
    }

    /// The rate of products as a share, from 0 to 1, of all chips' peak for their element types.
    /// Time on the host link does not count. It is 0 on the host.
    pub fn share_of_peak(&self) -> f64 {
        self.report.share_of_peak()
    }

    /// The share of the compute cycles, from 0 to 1, in which the average tile has no work.
    pub fn imbalance(&self) -> f64 {
        self.report.imbalance()
    }

    /// The memory that the tiles need.
    pub fn memory(&self) -> &Memory {
        self.report.memory()
    }

    /// The memory of the fullest chip, tiles and DRAM together, at the step where most is live on it.
    /// The kinds add up to what that chip needs.
    pub fn memory_by_kind(&self) -> &[(MemoryKind, usize)] {
        self.report.memory_by_kind()
    }

    /// What is live at that step, largest first, with its bytes on all of the chip.
    pub fn live_at_peak(&self) -> impl Iterator<Item = (MemoryKind, LiveTensor)> {
        self.report.live_at_peak()
    }

    /// Each layer before those inside it, and the costlier of two neighbours first. Operators that
    /// belong to no [layer](crate::Origin::layer) are in none.
    pub fn layers(&self) -> Vec<LayerReport> {
        self.report.layers()
    }

    /// What [`Study::advise`](crate::Study::advise) found to help. Other reports have none.
    pub fn advice(&self) -> &[Advice] {
        &self.report.advice
    }

    /// How the model is laid over the chips.
    pub fn arrangement(&self) -> Arrangement {
        self.report.arrangement()
    }

    /// Each chip's memory and time.
    pub fn chips(&self) -> &[ChipReport] {
        self.report.chips()
    }

    /// What each link between chips carries.
    pub fn links(&self) -> &[LinkReport] {
        self.report.links()
    }

    /// Why the model does not fit, if it does not.
    pub fn out_of_memory(&self) -> Option<&OutOfMemory> {
        self.report.out_of_memory()
    }

    /// The operators, costliest first. Their cycles add up to the total.
    pub fn operators(&self) -> &[OperatorReport] {
        self.report.operators()
    }

    /// The branches and loops that depend on data, in the order of the program. The totals of the
    /// report rest on [what is assumed](RegionReport::assumed_turns) of them.
    pub fn regions(&self) -> &[RegionReport] {
        self.report.regions()
    }

    /// The types that the model computes in and the chip lacks. Their cycles are uncalibrated.
    pub fn emulated(&self) -> &[DType] {
        self.report.emulated()
    }

    /// One JSON object, with the cycles, the memory of each tile and every operator.
    pub fn to_json(&self) -> String {
        self.report.to_json()
    }

    /// One web page, which needs no network: a summary, each tile's memory, the chips and links, a
    /// timeline with the live memory, and a table of the operators. `title` heads it, as plain text.
    pub fn to_html(&self, title: &str) -> String {
        self.report.to_html(title)
    }

    /// The run as a Chrome trace, which Perfetto opens: a track of operators, one for each kind of
    /// cycles, and the live memory, for the chips of each stage. On the host, which counts no cycles, the tracks are empty.
    pub fn to_chrome_trace(&self) -> String {
        self.report.to_chrome_trace()
    }

    /// The graph in Graphviz's DOT language: a box for each operator of the user's that the
    /// results depend on, the redder the more cycles it takes.
    pub fn to_dot(&self) -> String {
        self.report.to_dot()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.report, f)
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.report, f)
    }
}
