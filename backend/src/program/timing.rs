//! The cycles of each step.

use super::{
    Activity, Assumed, BufferId, Compute, Cycles, Direction, Exchange, Place, Program, Step,
};
use crate::{
    cost::{self, Sender, Traffic},
    geometry::{Partition, volume},
    ops::{Collective, Work},
    target::Chip,
};

/// The cycles of a whole run, without the rest of a report.
pub(crate) fn total_cycles(program: &Program) -> u64 {
    let steps = program.steps.iter().zip(Assumed::of(program).times);
    let in_all = |(step, times): (&Step, usize)| {
        let times = times.saturating_mul(program.batches_of(step));
        of_taking(program, step).saturating_mul(times as u64)
    };
    steps.map(in_all).fold(0, u64::saturating_add)
}

/// The cycles of taking a step once, with all its turns if it is a repeat.
pub(super) fn of_taking(program: &Program, step: &Step) -> u64 {
    let (body, times) = step.unrolled();
    body.iter().map(|step| of_step(program, step, times).total()).fold(0, u64::saturating_add)
}

/// The cycles of a step that is taken so many times, with the sync that comes before moving data.
pub(crate) fn of_step(program: &Program, step: &Step, times: usize) -> Cycles {
    let all = busy(program, step, times);
    let (Some(chip), Step::Exchange(Exchange { overlaps: Some(work), partition, .. })) =
        (program.target.chip(), step)
    else {
        return all;
    };
    let (turns, kind) =
        (partition.turns(), if all.dram() > 0 { Activity::Dram } else { Activity::Exchange });
    let fetching = all.of(kind) as f64 / times.max(1) as f64;
    let hidden = cost::hidden(fetching, turn_of_compute(chip, work, partition), turns);
    all.with(kind, all.of(kind).saturating_sub((hidden * (times / turns) as f64) as u64))
}

/// As [`of_step`], with what compute hides.
pub(crate) fn busy(program: &Program, step: &Step, times: usize) -> Cycles {
    let Some(chip) = program.target.chip() else { return Cycles::default() };
    let spent = |activity, cycles: f64, times: usize| {
        Cycles::default().with(activity, (cycles.ceil() * times as f64) as u64)
    };
    let synced = spent(Activity::Sync, chip.sync_cycles, times);
    let launched = spent(Activity::Compute, chip.operator_cycles, times);
    let moving = |traffic: Traffic| {
        let (network, dram) = (traffic.cycles(chip), cost::dram(chip, traffic.dram));
        let slowest = if dram > network { Activity::Dram } else { Activity::Exchange };
        spent(slowest, network.max(dram), times).plus(synced)
    };
    let to_all_tiles = |buffer: BufferId| {
        let bytes = program[buffer].dtype.size();
        let traffic = Traffic { received: bytes as f64, ..Traffic::default() };
        moving(Ends { program, traffic }.sending(buffer, bytes).traffic)
    };
    let (ends, all) = (Ends { program, traffic: Traffic::default() }, usize::MAX);
    let linked = |cycles: f64, ends: Ends| {
        spent(Activity::Link, cycles.max(ends.traffic.slowest(chip)), times).plus(synced)
    };
    match step {
        Step::StreamIn { to: buffer, .. } | Step::StreamOut { from: buffer, .. } => {
            let bytes = streamed_bytes(program, step);
            let dram = cost::dram(chip, ends.sending(*buffer, bytes).traffic.dram);
            spent(Activity::Host, cost::stream(chip, bytes).max(dram), times)
        }
        Step::Exchange(step) => moving(traffic_of(program, step)),
        Step::Commit(stores) | Step::Copy(stores) => {
            let ends = stores.iter().fold(ends, |ends, store| {
                let bytes = program[store.to].tensor_bytes();
                let from = if program[store.from].place == Place::Dram { bytes } else { all };
                ends.sending(store.from, from).receiving(store.to, all)
            });
            moving(ends.traffic).plus(launched)
        }
        Step::Compute(compute @ Compute { work, partition, .. }) => {
            let taken = times / partition.turns().max(1);
            let looked_up = compute.operands.iter().filter(|&&it| program[it].place == Place::Dram);
            let written = Some(&compute.result).filter(|&&it| program[it].place == Place::Dram);
            let visit =
                |&it: &BufferId| cost::blocks_in_dram(chip, partition, program[it].dtype.size());
            spent(Activity::Compute, turn_of_compute(chip, work, partition), times)
                .plus(spent(Activity::Compute, chip.operator_cycles, taken))
                .plus(spent(Activity::Dram, looked_up.chain(written).map(visit).sum(), taken))
        }
        Step::Slice(slice) => {
            // At worst, one tile keeps all of the slice.
            let bytes = slice.part.view.len() * program[slice.part.buffer].dtype.size();
            let (from, to) = match slice.direction {
                Direction::Read => (slice.whole.buffer, slice.part.buffer),
                Direction::Write => (slice.part.buffer, slice.whole.buffer),
            };
            let traffic = ends.sending(from, bytes).receiving(to, bytes).traffic;
            to_all_tiles(slice.position.buffer).plus(moving(traffic)).plus(launched)
        }
        Step::Enter(enter) => {
            let counting = enter.turn.map_or(0.0, |_| chip.vector.launch_cycles);
            let test = enter.condition.as_ref().map(|condition| to_all_tiles(condition.buffer));
            spent(Activity::Compute, counting, times).plus(test.unwrap_or_default())
        }
        &Step::Collective { kind, from, to } => {
            let (piece, pieces) = match kind {
                Collective::AllGather => (from, program[from].cut.map_or(1, |cut| cut.pieces())),
                Collective::ReduceScatter { .. } => (to, chip.chips),
            };
            let cycles = cost::collective(chip, pieces, program[piece].tensor_bytes());
            linked(cycles, ends.sending(from, all).receiving(to, all))
        }
        Step::Send { to, buffers } => {
            let bytes = buffers.iter().map(|&buffer| program[buffer].tensor_bytes()).sum();
            let cycles = cost::handing_on(chip, to.0.abs_diff(program.stage.0), bytes);
            linked(cycles, buffers.iter().fold(ends, |ends, &it| ends.sending(it, all)))
        }
        Step::Receive { buffers, .. } => {
            moving(buffers.iter().fold(ends, |ends, &it| ends.receiving(it, all)).traffic)
        }
        Step::Clear(buffers) => {
            let traffic = buffers.iter().fold(ends, |ends, &it| ends.receiving(it, all)).traffic;
            // A tile is taken to write zeros as quickly as it receives.
            moving(traffic).plus(launched)
        }
        Step::Stash { direction, pairs } => {
            let ends = pairs.iter().fold(ends, |ends, &(part, stash)| {
                let row = program[stash].tile_bytes / program.in_flight;
                match direction {
                    Direction::Write => ends.sending(part, all).receiving(stash, row),
                    Direction::Read => ends.sending(stash, row).receiving(part, all),
                }
            });
            moving(ends.traffic).plus(launched)
        }
        Step::Share { sharing, buffers } => {
            let bytes = buffers.iter().map(|&buffer| program[buffer].tensor_bytes()).sum();
            let cycles =
                cost::sharing(chip, program.likes, program.batch_loop.replicas(), *sharing, bytes);
            linked(
                cycles,
                buffers.iter().fold(ends, |ends, &it| ends.sending(it, all).receiving(it, all)),
            )
        }
        Step::Sync
        | Step::Repeat { .. }
        | Step::Exit { .. }
        | Step::Begin(_)
        | Step::Inspect { .. } => Cycles::default(),
    }
}

/// The cycles of the average turn. Only the last round has stages.
fn turn_of_compute(chip: &Chip, work: &Work, partition: &Partition) -> f64 {
    let stages = cost::stages(chip, work, volume(&partition.results.block));
    cost::kernel(chip, work, partition) + stages / partition.rounds as f64
}

/// That of the average turn.
fn traffic_of(program: &Program, exchange: &Exchange) -> Traffic {
    let (mut traffic, partition) = (Traffic::default(), &exchange.partition);
    for transfer in &exchange.transfers {
        let (read, from) = (&transfer.read, &program[transfer.from]);
        let layout = from.layout.as_ref().expect("only a tensor is sent");
        let sender = match from.place {
            Place::Tiles => Sender::Tiles(read.bytes_per_sender(partition, layout)),
            Place::Dram => Sender::Dram,
        };
        traffic.add(read, partition, sender, transfer.period);
    }
    // The parts of a `concat` share an inbox.
    let inboxes = exchange.transfers.chunk_by(|a, b| a.to == b.to).map(|transfers| {
        let filled = program[transfers[0].to].tile_bytes / exchange.halves();
        filled as f64 / transfers[0].period as f64
    });
    Traffic { received: inboxes.sum(), ..traffic }
}

/// The traffic of moving buffers, or at most so many bytes of each.
#[derive(Clone, Copy)]
struct Ends<'a> {
    program: &'a Program,
    traffic: Traffic,
}

impl Ends<'_> {
    fn sending(mut self, buffer: BufferId, most: usize) -> Self {
        self.traffic.distinct += self.program[buffer].tensor_bytes().min(most) as f64;
        self.traffic.sent += self.on_a_tile(buffer, most);
        self
    }

    fn receiving(mut self, buffer: BufferId, most: usize) -> Self {
        self.traffic.received += self.on_a_tile(buffer, most);
        self
    }

    /// Counts the bytes in DRAM, and gives those of the fullest tile.
    fn on_a_tile(&mut self, buffer: BufferId, most: usize) -> f64 {
        let buffer = &self.program[buffer];
        let bytes = buffer.tile_bytes.min(most) as f64;
        self.traffic.dram += if buffer.place == Place::Dram { bytes } else { 0.0 };
        if buffer.place == Place::Tiles { bytes } else { 0.0 }
    }
}

/// The bytes that a step moves over the host link.
pub(crate) fn streamed_bytes(program: &Program, step: &Step) -> usize {
    match step {
        Step::StreamIn { to, .. } => program[*to].tensor_bytes(),
        Step::StreamOut { from, .. } if program[*from].cut.is_some() => {
            program[*from].tensor_bytes()
        }
        Step::StreamOut { from, view, .. } => view.len() * program[*from].dtype.size(),
        _ => 0,
    }
}

/// The work of the average tile, as a share of the busiest one's.
pub(crate) fn occupancy(compute: &Compute, tiles: usize) -> f64 {
    let Compute { work, partition, .. } = compute;
    let all = volume(work.shape()) as f64 * partition.depth.max(1) as f64;
    let busiest =
        partition.results.tile_len() as f64 * (partition.cell_depth * partition.rounds) as f64;
    all / (busiest * tiles as f64)
}

/// The bytes that one chip moves in so many turns of a step, by the way that they take.
pub(crate) fn moved_bytes(program: &Program, step: &Step, turns: usize) -> [(Activity, f64); 2] {
    let bytes = |buffer: &BufferId| program[*buffer].tensor_bytes() as f64;
    let in_dram = |buffer: &BufferId| program[*buffer].place == Place::Dram;
    let between = |ends: [&BufferId; 2], bytes: f64| {
        [bytes, bytes * ends.into_iter().filter(|it| in_dram(it)).count() as f64]
    };
    let sum = |a: [f64; 2], b: [f64; 2]| [a[0] + b[0], a[1] + b[1]];
    let (activity, [moved, dram]) = match step {
        Step::StreamIn { .. } | Step::StreamOut { .. } => {
            (Activity::Host, [streamed_bytes(program, step) as f64, 0.0])
        }
        Step::Exchange(exchange) => {
            let traffic = traffic_of(program, exchange);
            (
                Activity::Exchange,
                [traffic.received * exchange.partition.results.tiles as f64, traffic.dram],
            )
        }
        Step::Compute(Compute { operands, result, partition, .. }) => {
            // What is looked up is as large as the result.
            let visits = operands.iter().chain([result]).filter(|it| in_dram(it)).count();
            (Activity::Exchange, [0.0, visits as f64 * bytes(result) / partition.turns() as f64])
        }
        Step::Commit(stores) | Step::Copy(stores) => (
            Activity::Exchange,
            stores.iter().map(|it| between([&it.from, &it.to], bytes(&it.to))).fold([0.0; 2], sum),
        ),
        Step::Stash { pairs, .. } => (
            Activity::Exchange,
            pairs
                .iter()
                .map(|(part, stash)| between([part, stash], bytes(part)))
                .fold([0.0; 2], sum),
        ),
        Step::Slice(slice) => {
            let moved = slice.part.view.len() * program[slice.part.buffer].dtype.size();
            (Activity::Exchange, between([&slice.whole.buffer, &slice.part.buffer], moved as f64))
        }
        Step::Collective { from, to, .. } => {
            (Activity::Link, [(bytes(from) - bytes(to)).abs(), 0.0])
        }
        Step::Send { buffers, .. } | Step::Share { buffers, .. } => {
            (Activity::Link, [buffers.iter().map(bytes).sum(), 0.0])
        }
        _ => (Activity::Exchange, [0.0; 2]),
    };
    [(activity, moved * turns as f64), (Activity::Dram, dram * turns as f64)]
}
