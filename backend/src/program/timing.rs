//! The cycles of each step.

use super::{Assumed, BufferId, Compute, Direction, Program, Step};
use crate::{
    cost::{self, Traffic},
    geometry::volume,
};

/// Cycles by kind. A step lasts as long as its slowest tile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cycles {
    compute: u64,
    exchange: u64,
    sync: u64,
    host: u64,
}

/// What the tiles are doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Activity {
    Compute,
    Exchange,
    Sync,
    Host,
}

impl Activity {
    pub const ALL: [Self; 4] = [Self::Compute, Self::Exchange, Self::Sync, Self::Host];

    pub fn name(self) -> &'static str {
        match self {
            Self::Compute => "compute",
            Self::Exchange => "exchange",
            Self::Sync => "sync",
            Self::Host => "host",
        }
    }
}

impl Cycles {
    /// The sum of the four kinds.
    pub fn total(self) -> u64 {
        [self.exchange, self.sync, self.host].into_iter().fold(self.compute, u64::saturating_add)
    }

    /// Running vertices.
    pub fn compute(self) -> u64 {
        self.compute
    }

    /// Moving data between tiles.
    pub fn exchange(self) -> u64 {
        self.exchange
    }

    /// Synchronising the tiles before each exchange.
    pub fn sync(self) -> u64 {
        self.sync
    }

    /// Waiting for the host: a run's fixed overhead, and the streaming of inputs and outputs that
    /// no compute hides.
    pub fn host(self) -> u64 {
        self.host
    }

    pub(crate) fn of(self, activity: Activity) -> u64 {
        match activity {
            Activity::Compute => self.compute,
            Activity::Exchange => self.exchange,
            Activity::Sync => self.sync,
            Activity::Host => self.host,
        }
    }

    pub(crate) fn with_host(self, host: u64) -> Self {
        Self { host, ..self }
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            compute: self.compute.saturating_add(other.compute),
            exchange: self.exchange.saturating_add(other.exchange),
            sync: self.sync.saturating_add(other.sync),
            host: self.host.saturating_add(other.host),
        }
    }
}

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
    let Some(chip) = program.target.chip() else { return Cycles::default() };
    let repeated = |cycles: f64| (cycles.ceil() * times as f64) as u64;
    let synced = Cycles { sync: repeated(chip.sync_cycles), ..Cycles::default() };
    let exchange = |traffic: Traffic| Cycles { exchange: repeated(traffic.cycles(chip)), ..synced };
    let to_all_tiles = |buffer: BufferId| {
        let bytes = program[buffer].dtype.size() as f64;
        exchange(Traffic { sent: bytes, received: bytes, paired: 0.0 })
    };
    let mut traffic = Traffic::default();
    match step {
        Step::StreamIn { .. } | Step::StreamOut { .. } => {
            let host = repeated(cost::stream(chip, streamed_bytes(program, step)));
            Cycles { host, ..Cycles::default() }
        }
        Step::Exchange(step) => {
            for transfer in &step.transfers {
                let (read, partition) = (&transfer.read, &step.partition);
                let layout = program[transfer.from].layout.as_ref().expect("only a tensor is sent");
                traffic.add(read, partition, read.bytes_per_sender(partition, layout));
            }
            // The parts of a `concat` share an inbox.
            let inboxes = step.transfers.chunk_by(|a, b| a.to == b.to);
            traffic.received = inboxes.map(|it| program[it[0].to].tile_bytes as f64).sum();
            exchange(traffic)
        }
        Step::Commit(stores) | Step::Copy(stores) => {
            for store in stores {
                traffic.sent += program[store.from].tile_bytes as f64;
                traffic.received += program[store.to].tile_bytes as f64;
            }
            exchange(traffic)
        }
        Step::Compute(Compute { work, partition, .. }) => {
            let stages = cost::stages(chip, work, volume(&partition.results.block));
            let compute = repeated(cost::kernel(chip, work, partition) + stages);
            Cycles { compute, ..Cycles::default() }
        }
        Step::Slice(slice) => {
            // At worst, one tile keeps all of the slice.
            let bytes = slice.part.view.len() * program[slice.part.buffer].dtype.size();
            let [in_whole, in_part] = [&slice.whole, &slice.part]
                .map(|it| program[it.buffer].tile_bytes.min(bytes) as f64);
            (traffic.sent, traffic.received) = match slice.direction {
                Direction::Read => (in_whole, in_part),
                Direction::Write => (in_part, in_whole),
            };
            to_all_tiles(slice.position.buffer).plus(exchange(traffic))
        }
        Step::Enter(enter) => {
            let compute = enter.turn.map_or(0, |_| repeated(chip.vector.launch_cycles));
            let test = enter.condition.as_ref().map(|condition| to_all_tiles(condition.buffer));
            Cycles { compute, ..test.unwrap_or_default() }
        }
        Step::Sync | Step::Repeat { .. } | Step::Exit { .. } => Cycles::default(),
    }
}

/// The bytes that a step moves over the host link.
pub(crate) fn streamed_bytes(program: &Program, step: &Step) -> usize {
    match step {
        Step::StreamIn { to, .. } => program[*to].tensor_bytes(),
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
