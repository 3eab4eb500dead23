//! A report for programs. Keys may be added, but never removed or redefined.

use super::{
    Advice, ChipReport, Cycles, LayerReport, LinkReport, MemoryKind, OperatorReport, RegionReport,
    Report, layers::Part,
};
use crate::{Accuracy, Arrangement, LiveTensor, program::Activity};
use nojson::{DisplayJson, JsonObjectFormatter, array, object};
use std::{
    collections::BTreeMap,
    fmt::{self, Display},
};
use tilewright_ir::{Origin, Place, Printable};

/// How many of the tensors at the peak are listed.
const LIVE: usize = 20;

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
        let parts = Part::all(&report.graph);
        let operators = report.operators().iter().map(|it| operator(report, it, &parts[&it.id]));
        json.member("target", target.name())?;
        json.member("chips", target.chips())?;
        json.member("split", split(report.arrangement()))?;
        json.member("tiles", target.tiles())?;
        json.member("io_tiles", target.chip().map_or(0, |chip| chip.io_tiles))?;
        json.member("clock_hz", target.clock_hz())?;
        let figures = target.figures();
        let verbatim = |text| nojson::json(move |json| json.inner_mut().write_str(text));
        let figures = || figures.iter().map(|(key, text)| (key, verbatim(text.as_str())));
        json.member("figures", object(|json| json.members(figures())))?;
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
        let assumed = report.measurements().map(|it| (&it.name, it.value));
        json.member("assumed", BTreeMap::from_iter(assumed))?;
        json.member("accuracy", target.accuracy().map(accuracy))?;
        json.member("memory", memory(report))?;
        json.member("by_chip", array(|json| json.elements(report.chips().iter().map(chip))))?;
        json.member("links", array(|json| json.elements(report.links().iter().map(link))))?;
        let regions = report.regions().iter().map(|it| region(it, has_cycles));
        json.member("regions", array(|json| json.elements(regions.clone())))?;
        json.member("advice", array(|json| json.elements(report.advice.iter().map(advice))))?;
        json.member("roofline", roofline(report))?;
        json.member(
            "layers",
            array(|json| json.elements(report.layers().iter().map(|it| layer(it, has_cycles)))),
        )?;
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
        json.member(
            "by_kind",
            object(|json| {
                json.members(report.memory_by_kind().iter().map(|it| (it.0.to_string(), it.1)))
            }),
        )?;
        json.member("peak_at", memory.peak.node.map(|it| report.graph.origin_of(it).to_string()))?;
        json.member(
            "live_at_peak",
            array(|json| json.elements(report.live_at_peak().take(LIVE).map(live))),
        )?;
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

fn advice(advice: &Advice) -> impl DisplayJson {
    object(move |json| {
        json.member("text", advice.text())?;
        json.member("flags", advice.flags())?;
        json.member("call", advice.call())
    })
}

fn live((kind, live): (MemoryKind, LiveTensor)) -> impl DisplayJson {
    object(move |json| {
        json.member("tensor", live.tensor().to_string())?;
        json.member("place", live.place().to_string())?;
        json.member("kind", kind.to_string())?;
        json.member("bytes", live.bytes())
    })
}

fn layer(layer: &LayerReport, has_cycles: bool) -> impl DisplayJson {
    object(move |json| {
        json.member("name", layer.name())?;
        json.member("depth", layer.depth())?;
        json.member("count", layer.count())?;
        json.member("cycles", has_cycles.then(|| layer.cycles()))?;
        json.member("flops", layer.flops())?;
        json.member("resident_bytes", layer.resident_bytes())?;
        json.member("peak_bytes", layer.peak_bytes())
    })
}

/// The way by which operands reach the tiles.
fn supply(report: &Report) -> Activity {
    if report.target.dram_bytes().is_some() { Activity::Dram } else { Activity::Exchange }
}

fn roofline(report: &Report) -> Option<impl DisplayJson> {
    let chip = report.target.chip()?;
    let on_tiles = chip.exchange.bytes_per_cycle
        * chip.exchange.pair_speedup
        * chip.tiles as f64
        * chip.clock_hz;
    let peak = report.operators.iter().map(|it| it.flops_per_cycle()[1]).fold(0.0, f64::max);
    Some(object(move |json| {
        json.member("supply", supply(report).name())?;
        json.member(
            "bytes_per_second",
            chip.dram().map_or(on_tiles, |dram| dram.bytes_per_second),
        )?;
        json.member("flops_per_second", peak * chip.clock_hz)
    }))
}

fn operator(report: &Report, operator: &OperatorReport, part: &Part) -> impl DisplayJson {
    object(move |json| {
        let clock = report.target.clock_hz();
        let ways = [Activity::Exchange, Activity::Dram, Activity::Link, Activity::Host];
        let moved = ways.map(|way| (way.name(), operator.moved[way as usize].round() as u64));
        origin(json, operator.origin())?;
        json.member("layer", &part.layer)?;
        json.member("operands", &part.operands)?;
        json.member("result", &part.result)?;
        json.member("cycles", clock.map(|_| cycles(operator.cycles())))?;
        json.member("bound", clock.map(|_| operator.bound().to_string()))?;
        json.member("partition", clock.and_then(|_| operator.partition()))?;
        json.member("moved_bytes", clock.map(|_| object(|json| json.members(moved))))?;
        json.member("flops", operator.flops())?;
        json.member("flops_per_byte", operator.intensity(supply(report)))?;
        json.member("flops_per_second", clock.map(|clock| operator.flops_per_cycle()[0] * clock))?;
        json.member("share_of_peak", operator.share_of_peak())?;
        json.member("imbalance", operator.imbalance())?;
        json.member("tiles", operator.tiles())
    })
}
