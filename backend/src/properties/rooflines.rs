//! The closed formulas of the cycle model, against a count of what each tile does in each turn.

use super::{Flow, for_random_programs};
use crate::{
    geometry::{unravel, volume},
    ops::Kernel,
    program::{Compute, Exchange, Program, Step, timing::of_step as cycles_of_step},
    target::Chip,
};
use std::collections::HashSet;
use tilewright_ir::DType;

const ROUNDING: f64 = 1e-6;

#[test]
fn cycles_are_never_below_the_rooflines() {
    for_random_programs(
        |_| Flow::Straight,
        |trial| {
            let outputs = trial.run(true);
            let (program, cycles) = (&trial.program.stages[0], trial.report.cycles().unwrap());
            let chip = program.target.chip().unwrap();
            let mut streamed: usize = outputs.iter().map(|values| values.as_bytes().len()).sum();
            let mut on_tiles = 0.0;
            for (body, times) in program.steps.iter().map(Step::unrolled) {
                for step in body {
                    let (turns, charged) = (0..times, cycles_of_step(program, step, times));
                    let (charged, floor): (u64, f64) = match step {
                        Step::Compute(step) => {
                            (charged.compute(), turns.map(|it| compute_floor(chip, step, it)).sum())
                        }
                        Step::Exchange(step) => (
                            charged.exchange(),
                            turns.map(|it| exchange_floor(program, step, it)).sum(),
                        ),
                        Step::StreamIn { input, .. } => {
                            streamed += trial.inputs[*input].as_bytes().len();
                            continue;
                        }
                        _ => continue,
                    };
                    assert!(charged as f64 >= floor - ROUNDING, "{charged} < {floor}: {step:?}");
                    on_tiles += floor;
                }
            }
            let host = streamed as f64 / chip.host_bytes_per_second * chip.clock_hz;
            assert!(cycles.host() as f64 >= host - ROUNDING, "{program}");
            assert!(
                (cycles.compute() + cycles.exchange()) as f64 >= on_tiles - ROUNDING,
                "{program}"
            );
        },
    );
}

/// The busiest tile at its peak rate: the matrix unit's, or else a vector for each cycle.
fn compute_floor(chip: &Chip, Compute { work, partition, .. }: &Compute, turn: usize) -> f64 {
    let indices = partition.cells(turn).map(|(_, cell)| cell.len()).max().unwrap_or(0);
    let products = (indices * work.window_len()) as f64;
    match (&work.kernel, work.reads.first().map(|read| read.dtype)) {
        (_, Some(dtype)) if work.is_product() && dtype.is_float() => {
            let mode = match (dtype, work.partial_dtype()) {
                (DType::F32, _) => chip.matrix.f32,
                (_, DType::F16) => chip.matrix.f16,
                _ => chip.matrix.f16_with_f32_partials,
            };
            2.0 * products / mode.flops_per_cycle
        }
        // A lookup does not visit the rows of its table.
        (Kernel::Gather(_) | Kernel::GatherElements(_) | Kernel::Scatter(..), _) => 0.0,
        (Kernel::SumRuns, _) => indices as f64,
        (Kernel::SortRuns(_, run), _) => {
            (indices / work.shape()[2] * run) as f64 / chip.vector.bytes as f64
        }
        (Kernel::BlockedAttention(_), _) => {
            let rates = [chip.matrix.f32, chip.matrix.f16, chip.matrix.f16_with_f32_partials];
            let peak = rates.iter().map(|mode| mode.flops_per_cycle).fold(0.0, f64::max);
            work.flops() * products / volume(&work.space) as f64 / peak
        }
        _ => {
            products * work.dtype.size().min(work.result_dtype().size()) as f64
                / chip.vector.bytes as f64
        }
    }
}

/// Follows every element from its owner. One that several tiles want is sent once, and one that a
/// tile receives together with its neighbour comes quicker.
fn exchange_floor(program: &Program, exchange: &Exchange, turn: usize) -> f64 {
    let chip = program.target.chip().unwrap();
    let (mut sent, mut received) = (vec![0.0; chip.tiles], vec![0.0; chip.tiles]);
    let cells: Vec<_> = exchange.partition.cells(turn).collect();
    for transfer in &exchange.transfers {
        let (read, from) = (&transfer.read, &program[transfer.from]);
        let (layout, size) = (from.layout.as_ref().unwrap(), read.dtype.size() as f64);
        let mut multicast = HashSet::new();
        for (tile, cell) in &cells {
            let region = read.region(cell);
            let neighbour = cells.iter().find(|(other, _)| *other == tile ^ 1);
            let is_alone = neighbour.is_some_and(|(_, other)| read.region(other) != region);
            let speedup = if is_alone { 1.0 } else { chip.exchange.pair_speedup };
            let view = read.view.crop(&region);
            for element in (0..view.len()).map(|index| view.locate(&unravel(index, &view.shape))) {
                let owner = from.first_tile() + layout.find(element).block % layout.tiles;
                received[*tile] += size / speedup;
                sent[owner % chip.tiles] += if multicast.insert(element) { size } else { 0.0 };
            }
        }
    }
    sent.into_iter().chain(received).fold(0.0, f64::max) / chip.exchange.bytes_per_cycle
}
