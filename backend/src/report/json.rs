//! A report for programs. Keys may be added, but never removed or redefined.

use super::{ChipReport, Cycles, LinkReport, OperatorReport, RegionReport, Report};
use crate::{Accuracy, Arrangement, program::Activity};
use nojson::{DisplayJson, JsonObjectFormatter, array, object};
use std::fmt::{self, Display};
use tilewright_ir::{Origin, Place, Printable};

impl Report {
    /// One JSON object, with the cycles, the memory of each tile and every operator.
    pub fn to_json(&self) -> String {
        Printable(summary(self)).to_string()
    }
}

pub(super) fn summary(report: &Report) -> impl DisplayJson + Display {
    object(move |json| {
        let (target, has_cycles) = (report.target(), report.cycles().is_some());
        let emulated = report.emulated().iter().map(|dtype| dtype.name());
        let operators = report.operators().iter().map(|it| operator(it, has_cycles));
        json.member("target", target.name())?;
        json.member("chips", target.chips())?;
        json.member("split", split(report.arrangement()))?;
        json.member("tiles", target.tiles())?;
        json.member("io_tiles", target.chip().map_or(0, |chip| chip.io_tiles))?;
        json.member("clock_hz", target.clock_hz())?;
        json.member("cycles", report.cycles().map(cycles))?;
        json.member("seconds", report.seconds())?;
        json.member("seconds_per_batch", report.seconds_per_batch())?;
        json.member("bubble", report.bubble())?;
        json.member("recomputed_operators", report.recomputed_operators())?;
        json.member("flops", report.flops())?;
        json.member("share_of_peak", report.share_of_peak())?;
        json.member("imbalance", report.imbalance())?;
        json.member("partials", report.partials().dtype().name())?;
        json.member("store", report.store().to_string())?;
        json.member("emulated", array(|json| json.elements(emulated.clone())))?;
        json.member("assumptions", report.assumptions())?;
        json.member("accuracy", target.accuracy().map(accuracy))?;
        json.member("memory", memory(report))?;
        json.member("by_chip", array(|json| json.elements(report.chips().iter().map(chip))))?;
        json.member("links", array(|json| json.elements(report.links().iter().map(link))))?;
        let regions = report.regions().iter().map(|it| region(it, has_cycles));
        json.member("regions", array(|json| json.elements(regions.clone())))?;
        json.member("ops", array(|json| json.elements(operators.clone())))
    })
}

fn split(arrangement: Arrangement) -> impl DisplayJson {
    object(move |json| {
        json.member("text", arrangement.to_string())?;
        json.member("replicas", arrangement.replicas())?;
        json.member("stages", arrangement.stages())?;
        json.member("chips_per_stage", arrangement.chips_per_stage())?;
        json.member("divides_weights", arrangement.divides_weights())
    })
}

fn chip(chip: &ChipReport) -> impl DisplayJson {
    object(move |json| {
        json.member("stage", chip.stage())?;
        json.member("max_tile_bytes", chip.max_tile_bytes())?;
        json.member("total_bytes", chip.total_bytes())?;
        json.member("dram_bytes", chip.dram_bytes())?;
        json.member("resident_bytes", chip.resident_bytes())?;
        json.member("stashed_bytes", chip.stashed_bytes())?;
        json.member("micro_batches_in_flight", chip.micro_batches_in_flight())?;
        json.member("busy_cycles", chip.busy_cycles())?;
        json.member("active_from", chip.active_cycles().start)?;
        json.member("active_until", chip.active_cycles().end)
    })
}

fn link(link: &LinkReport) -> impl DisplayJson {
    object(move |json| {
        json.member("from", link.ends().0)?;
        json.member("to", link.ends().1)?;
        json.member("bytes_on", link.bytes()[0])?;
        json.member("bytes_back", link.bytes()[1])?;
        json.member("busy_share", link.busy_share())
    })
}

fn accuracy(accuracy: Accuracy) -> impl DisplayJson {
    object(move |json| {
        json.member("median_error", accuracy.median_error())?;
        json.member("worst_error", accuracy.worst_error())?;
        json.member("measured_on", accuracy.measured_on())?;
        json.member("caveat", accuracy.caveat())
    })
}

fn cycles(cycles: Cycles) -> impl DisplayJson {
    object(move |json| {
        json.member("total", cycles.total())?;
        json.members(Activity::ALL.map(|activity| (activity.name(), cycles.of(activity))))
    })
}

fn memory(report: &Report) -> impl DisplayJson {
    object(move |json| {
        let (target, memory) = (report.target(), report.memory());
        json.member("fits", memory.fits())?;
        json.member("max_tile_bytes", memory.max_tile_bytes())?;
        json.member("total_bytes", memory.total_bytes())?;
        json.member("worst_tile", memory.worst_tile())?;
        json.member("tile_capacity_bytes", target.tile_bytes())?;
        json.member("tile_reserved_bytes", memory.code_bytes())?;
        json.member("resident_bytes", memory.resident_bytes())?;
        json.member("dram_bytes", memory.dram_bytes())?;
        json.member("dram_capacity_bytes", target.dram_bytes())?;
        json.member("least_chips", memory.least_chips())?;
        json.member("error", report.out_of_memory().map(ToString::to_string))?;
        json.member("bytes_by_tile", memory.bytes_by_tile())
    })
}

fn region(region: &RegionReport, has_cycles: bool) -> impl DisplayJson {
    object(move |json| {
        origin(json, region.origin())?;
        json.member("kind", region.kind().name())?;
        json.member("cycles_per_turn", has_cycles.then(|| region.cycles_per_turn()))?;
        json.member("assumed_turns", region.assumed_turns())
    })
}

fn origin(json: &mut JsonObjectFormatter, origin: &Origin) -> fmt::Result {
    let (node, source) = match origin.place() {
        Place::Node(name) => (Some(&**name), None),
        place => (None, Some(place.to_string())),
    };
    json.member("operator", origin.operator())?;
    json.member("label", origin.label())?;
    json.member("node", node)?;
    json.member("source", source)
}

fn operator(operator: &OperatorReport, has_cycles: bool) -> impl DisplayJson {
    object(move |json| {
        origin(json, operator.origin())?;
        json.member("cycles", has_cycles.then(|| cycles(operator.cycles())))?;
        json.member("bound", has_cycles.then(|| operator.bound().to_string()))?;
        json.member("flops", operator.flops())?;
        json.member("share_of_peak", operator.share_of_peak())?;
        json.member("imbalance", operator.imbalance())?;
        json.member("tiles", operator.tiles())
    })
}
