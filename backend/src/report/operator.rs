//! What one operator costs, and what holds it up.

use crate::{
    cost,
    geometry::Partition,
    program::{Activity, Cycles, Program, Step, StepTime, timing},
};
use std::{fmt, sync::Arc};
use tilewright_ir::{Origin, OriginId};

/// The cost of one operator of the user's, with what was fused into it.
#[derive(Clone, Debug)]
pub struct OperatorReport {
    pub(super) id: OriginId,
    origin: Origin,
    cycles: Cycles,
    /// Those of all batches, whether or not the run waits for them.
    own: Cycles,
    /// Likewise, with what compute hides.
    busy: Cycles,
    /// The compute cycles that the average tile spends waiting.
    pub(super) idle: f64,
    pub(super) flops: f64,
    /// The cycles that its products would take one chip at its peak rate.
    pub(super) at_peak: f64,
    tiles: usize,
    chips: usize,
    /// By the way that they take, on one chip.
    pub(super) moved: [f64; Activity::ALL.len()],
    /// That of its largest work.
    partition: Option<Arc<Partition>>,
}

/// The resource that an operator keeps busy for longest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Bound {
    /// The tiles' own work, with the launching of it.
    Compute,
    /// The chip's DRAM.
    Dram,
    /// The exchange or mesh between the tiles, with its syncs.
    Network,
    /// The links between chips.
    Link,
    /// The link to the host.
    Host,
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Compute => "compute",
            Self::Dram => "dram",
            Self::Network => "network",
            Self::Link => "link",
            Self::Host => "host",
        })
    }
}

impl Bound {
    pub(super) fn of(busy: Cycles) -> Self {
        let network = busy.exchange().saturating_add(busy.sync());
        let all = [
            (Self::Host, busy.host()),
            (Self::Link, busy.link()),
            (Self::Network, network),
            (Self::Dram, busy.dram()),
            (Self::Compute, busy.compute()),
        ];
        all.into_iter().max_by_key(|it| it.1).map_or(Self::Compute, |it| it.0)
    }
}

/// The share of so many cycles, those of the host aside.
pub(super) fn share_of(some: f64, cycles: Cycles) -> f64 {
    some / (cycles.total() - cycles.host()).max(1) as f64
}

impl OperatorReport {
    pub(super) fn new(program: &Program, id: OriginId) -> Self {
        let (origin, [cycles, own, busy]) = (program.graph[id].clone(), [Cycles::default(); 3]);
        let chips = program.target.chips();
        Self {
            id,
            origin,
            cycles,
            own,
            busy,
            idle: 0.0,
            flops: 0.0,
            at_peak: 0.0,
            tiles: 0,
            chips,
            moved: Default::default(),
            partition: None,
        }
    }

    pub(super) fn add(&mut self, program: &Program, time: &StepTime) {
        let busy = timing::busy(program, time.step, time.turns);
        self.cycles = self.cycles.plus(time.counted);
        self.own = self.own.plus(time.own);
        self.busy = self.busy.plus(busy.with(Activity::Host, busy.host().max(time.counted.host())));
        for (activity, bytes) in timing::moved_bytes(program, time.step, time.turns) {
            self.moved[activity as usize] += bytes;
        }
        let Step::Compute(compute) = time.step else { return };
        let size = |it: &Partition| it.results.len() as f64 / it.parts() as f64 * it.depth as f64;
        if self.partition.as_ref().is_none_or(|it| size(it) < size(&compute.partition)) {
            self.partition = Some(compute.partition.clone());
        }
        let times = time.taken as f64 * compute.work.shares();
        let at_peak = program.target.chip().map_or(0.0, |chip| cost::at_peak(chip, &compute.work));
        self.at_peak += at_peak * times;
        self.flops += compute.work.flops() * times;
        self.tiles = self.tiles.max(compute.partition.results.tiles);
        let occupancy = timing::occupancy(compute, program.target.tiles());
        self.idle += time.counted.compute() as f64 * (1.0 - occupancy);
    }

    pub(super) fn busy(&self) -> Cycles {
        self.busy
    }

    /// The operator as the user wrote it, and where.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// What it adds to the run, with the bringing of its operands. All are 0 on the host.
    pub fn cycles(&self) -> Cycles {
        self.cycles
    }

    /// What holds it up. Transfers count in full here, although compute may hide most of them.
    pub fn bound(&self) -> Bound {
        Bound::of(self.busy)
    }

    /// As [`Report::flops`](super::Report::flops).
    pub fn flops(&self) -> u64 {
        self.flops.round() as u64
    }

    /// As [`Report::share_of_peak`](super::Report::share_of_peak), for the chips of its stage.
    pub fn share_of_peak(&self) -> f64 {
        share_of(self.at_peak / self.chips as f64, self.own)
    }

    /// The most tiles of a chip that it computes on at once.
    pub fn tiles(&self) -> usize {
        self.tiles
    }

    /// How its largest step is cut over the tiles, in words, if it computes.
    pub fn partition(&self) -> Option<String> {
        let partition = self.partition.as_ref()?;
        Some(match partition.turns() {
            ..=1 => partition.to_string(),
            turns => format!("{partition}, in {turns} turns"),
        })
    }

    /// The bytes that one of its chips moves for it in a run: into its tiles, to and from its DRAM, and
    /// over its links to other chips and to the host.
    pub fn moved_bytes(&self) -> u64 {
        self.moved.iter().sum::<f64>().round() as u64
    }

    /// The rate of its products on one of its chips while it runs, and the most that a chip reaches.
    pub(super) fn flops_per_cycle(&self) -> [f64; 2] {
        [
            share_of(self.flops / self.chips as f64, self.own),
            self.flops / self.at_peak.max(f64::MIN_POSITIVE),
        ]
    }

    /// The FLOPs for each byte that it moves one way.
    pub(super) fn intensity(&self, way: Activity) -> Option<f64> {
        Some(self.flops / self.chips as f64 / self.moved[way as usize]).filter(|it| it.is_normal())
    }

    /// As [`Report::imbalance`](super::Report::imbalance).
    pub fn imbalance(&self) -> f64 {
        self.idle / self.cycles.compute().max(1) as f64
    }
}
