//! A report for programs. Keys may be added, but never removed or redefined.

use super::{Cycles, OperatorReport, Report};
use serde::Serialize;
use tilewright_ir::Place;

impl Report {
    /// One JSON object, with the cycles, the memory of each tile and every operator.
    pub fn to_json(&self) -> String {
        to_string(&Summary::of(self))
    }
}

pub(super) fn to_string(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("reports hold only numbers, text, lists and structs")
}

#[derive(Serialize)]
pub(super) struct Summary<'a> {
    target: &'a str,
    tiles: usize,
    clock_hz: Option<f64>,
    cycles: Option<CyclesByKind>,
    seconds: Option<f64>,
    flops: u64,
    share_of_peak: f64,
    imbalance: f64,
    emulated: Vec<&'static str>,
    memory: Memory<'a>,
    ops: Vec<Operator<'a>>,
}

#[derive(Serialize)]
struct CyclesByKind {
    total: u64,
    compute: u64,
    exchange: u64,
    sync: u64,
    host: u64,
}

#[derive(Serialize)]
struct Memory<'a> {
    fits: bool,
    max_tile_bytes: usize,
    total_bytes: usize,
    worst_tile: usize,
    tile_capacity_bytes: Option<usize>,
    tile_reserved_bytes: usize,
    resident_bytes: usize,
    error: Option<String>,
    tile_bytes: &'a [usize],
}

#[derive(Serialize)]
struct Operator<'a> {
    operator: &'a str,
    label: Option<&'a str>,
    node: Option<&'a str>,
    source: Option<String>,
    cycles: Option<CyclesByKind>,
    flops: u64,
    share_of_peak: f64,
    imbalance: f64,
    tiles: usize,
}

impl<'a> Summary<'a> {
    pub fn of(report: &'a Report) -> Self {
        let (target, memory) = (report.target(), report.memory());
        let has_cycles = report.cycles().is_some();
        Self {
            target: target.name(),
            tiles: target.tiles(),
            clock_hz: target.clock_hz(),
            cycles: report.cycles().map(CyclesByKind::of),
            seconds: report.seconds(),
            flops: report.flops(),
            share_of_peak: report.share_of_peak(),
            imbalance: report.imbalance(),
            emulated: report.emulated().iter().map(|dtype| dtype.name()).collect(),
            memory: Memory {
                fits: memory.fits(),
                max_tile_bytes: memory.max_tile_bytes(),
                total_bytes: memory.total_bytes(),
                worst_tile: memory.worst_tile(),
                tile_capacity_bytes: target.tile_bytes(),
                tile_reserved_bytes: target.reserved_bytes(),
                resident_bytes: memory.resident_bytes(),
                error: report.out_of_memory().map(ToString::to_string),
                tile_bytes: memory.tile_bytes(),
            },
            ops: report.operators().iter().map(|it| Operator::of(it, has_cycles)).collect(),
        }
    }
}

impl CyclesByKind {
    fn of(cycles: Cycles) -> Self {
        Self {
            total: cycles.total(),
            compute: cycles.compute(),
            exchange: cycles.exchange(),
            sync: cycles.sync(),
            host: cycles.host(),
        }
    }
}

impl<'a> Operator<'a> {
    fn of(operator: &'a OperatorReport, has_cycles: bool) -> Self {
        let origin = operator.origin();
        let (node, source) = match origin.place() {
            Place::Node(name) => (Some(&**name), None),
            place => (None, Some(place.to_string())),
        };
        Self {
            operator: origin.operator(),
            label: origin.label(),
            node,
            source,
            cycles: has_cycles.then(|| CyclesByKind::of(operator.cycles())),
            flops: operator.flops(),
            share_of_peak: operator.share_of_peak(),
            imbalance: operator.imbalance(),
            tiles: operator.tiles(),
        }
    }
}
