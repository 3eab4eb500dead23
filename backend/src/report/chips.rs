//! What each chip of a target holds and does, and what each link carries.

use super::Memory;
use crate::{
    Target,
    geometry::Peer,
    ops::Collective,
    program::{Arrangement, Schedule, StageTime, Step},
    target::{Likes, Topology},
};
use std::{collections::BTreeMap, ops::Range};
use tilewright_ir::sections::{Section, Sharing};

/// The memory and the time of one chip. All are 0 for one that is left idle.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ChipReport {
    stage: Option<usize>,
    max_tile_bytes: usize,
    tile_bytes: usize,
    dram_bytes: usize,
    resident_bytes: usize,
    stashed_bytes: usize,
    in_flight: usize,
    busy_cycles: u64,
    active: Range<u64>,
}

/// What one link carries in a run.
#[derive(Clone, Debug, PartialEq)]
pub struct LinkReport {
    ends: (usize, Option<usize>),
    bytes: [u64; 2],
    busy_share: f64,
}

impl ChipReport {
    /// For each chip of the target. `memories` has one for each stage.
    pub(super) fn all(
        target: &Target,
        arrangement: Arrangement,
        schedule: &Schedule,
        memories: &[Memory],
    ) -> Vec<Self> {
        let first = schedule.stages[0].program;
        let (batches, trains) = (first.batch_loop.micro_batches(), first.graph.trains());
        let onward =
            |stage: &StageTime| stage.cycles(|it| it.section == Section::Forward) / batches as u64;
        let (mut before, mut after) =
            (0, schedule.stages.iter().map(onward).fold(0, u64::saturating_add));
        let mut stages = Vec::new();
        for (stage, (memory, time)) in memories.iter().zip(&schedule.stages).enumerate() {
            // In training each stage works until the last update.
            after = if trains { 0 } else { after.saturating_sub(onward(time)) };
            stages.push(Self {
                stage: Some(stage),
                max_tile_bytes: memory.max_tile_bytes(),
                tile_bytes: memory.total_bytes(),
                dram_bytes: memory.dram_bytes(),
                resident_bytes: memory.resident_bytes(),
                stashed_bytes: time
                    .program
                    .stashes()
                    .map(|it| time.program[it].tensor_bytes())
                    .sum(),
                in_flight: time.program.in_flight,
                busy_cycles: time.cycles(|_| true) / batches as u64,
                active: before..schedule.cycles.saturating_sub(after).max(before),
            });
            before = onward(time).saturating_add(before);
        }
        let of_chip = |chip: usize| {
            let (replica, stage) =
                (chip / arrangement.width / stages.len(), chip / arrangement.width % stages.len());
            let turns = (batches + arrangement.replicas - 1 - replica) / arrangement.replicas;
            Self {
                busy_cycles: stages[stage].busy_cycles.saturating_mul(turns as u64),
                ..stages[stage].clone()
            }
        };
        let mut all = Vec::from_iter((0..arrangement.chips()).map(of_chip));
        all.resize(target.chips(), Self::default());
        all
    }

    /// Its stage of the pipeline, or `None` if it is left idle.
    pub fn stage(&self) -> Option<usize> {
        self.stage
    }

    /// The bytes that its worst tile needs.
    pub fn max_tile_bytes(&self) -> usize {
        self.max_tile_bytes
    }

    /// The bytes that its tiles need together.
    pub fn total_bytes(&self) -> usize {
        self.tile_bytes
    }

    /// The bytes that it needs of its DRAM.
    pub fn dram_bytes(&self) -> usize {
        self.dram_bytes
    }

    /// The size of its parameters and constants, on the tiles and in DRAM.
    pub fn resident_bytes(&self) -> usize {
        self.resident_bytes
    }

    /// The size of the activations that wait for their gradients while other micro-batches pass.
    pub fn stashed_bytes(&self) -> usize {
        self.stashed_bytes
    }

    /// The most micro-batches that it has begun and not ended, and has room for in its stash.
    pub fn micro_batches_in_flight(&self) -> usize {
        self.in_flight
    }

    /// The cycles of a run in which it takes a step.
    pub fn busy_cycles(&self) -> u64 {
        self.busy_cycles
    }

    /// The cycles from when the first batch reaches its stage until the last has left it.
    pub fn active_cycles(&self) -> Range<u64> {
        self.active.clone()
    }
}

impl LinkReport {
    /// For each link of the target.
    pub(super) fn all(target: &Target, arrangement: Arrangement, schedule: &Schedule) -> Vec<Self> {
        let Some(chip) = target.chip().filter(|chip| chip.chips > 1) else { return Vec::new() };
        let (chips, topology) = (chip.chips, chip.links.topology);
        let mut loads = Loads { topology, bytes: vec![[0.0; 2]; chips] };
        schedule.stages.iter().for_each(|stage| loads.add_stage(stage, arrangement.width));

        let (batches, span) = (
            schedule.stages[0].program.batch_loop.micro_batches(),
            arrangement.stages * arrangement.width,
        );
        let mut shared = Loads { topology, bytes: vec![[0.0; 2]; chips] };
        schedule.stages.iter().for_each(|stage| shared.add_replicas(stage, arrangement.width));
        let capacity = schedule.cycles.max(1) as f64 / chip.clock_hz * chip.links.bytes_per_second;
        let is_closed = topology == Topology::Switch || (topology == Topology::Ring && chips > 2);
        let link = |link: usize| {
            let turns = (batches + arrangement.replicas - 1).saturating_sub(link / span)
                / arrangement.replicas;
            let turns = if link < arrangement.chips() { turns } else { 0 };
            let bytes = [0, 1].map(|way| {
                loads.bytes[link % span][way] * turns as f64 / batches as f64
                    + shared.bytes[link][way]
            });
            Self {
                ends: (link, (topology != Topology::Switch).then_some((link + 1) % chips)),
                bytes: bytes.map(|bytes| bytes as u64),
                busy_share: bytes[0].max(bytes[1]) / capacity,
            }
        };
        (0..chips - usize::from(!is_closed)).map(link).collect()
    }

    /// The chips that it joins. The second is `None` for a switch.
    pub fn ends(&self) -> (usize, Option<usize>) {
        self.ends
    }

    /// The bytes from the first end to the second, and back.
    pub fn bytes(&self) -> [u64; 2] {
        self.bytes
    }

    /// The share of the run, from 0 to 1, that those of its busier direction take.
    pub fn busy_share(&self) -> f64 {
        self.busy_share
    }
}

/// The bytes of all batches on the links of one replica. Link `i` leads on from chip `i`.
struct Loads {
    topology: Topology,
    bytes: Vec<[f64; 2]>,
}

impl Loads {
    fn add_stage(&mut self, StageTime { program, steps, .. }: &StageTime, width: usize) {
        let (first, ring) =
            (program.stage.0 * width, (program.target.topology() == Topology::Ring).then_some(1));
        // By whether it gathers, and how many chips have something to give.
        let mut collectives = BTreeMap::<(bool, usize), f64>::new();
        for time in steps {
            let bytes = |buffer| program[buffer].tensor_bytes() as f64 * time.turns as f64;
            match *time.step {
                Step::Collective { kind: Collective::AllGather, from, .. } => {
                    let pieces = program[from].cut.map_or(1, |cut| cut.pieces());
                    *collectives.entry((true, pieces)).or_default() += bytes(from);
                }
                Step::Collective { kind: Collective::ReduceScatter { parts, .. }, to, .. } => {
                    *collectives.entry((false, parts)).or_default() += bytes(to);
                }
                Step::Send { to, ref buffers } => {
                    let bytes = buffers.iter().copied().map(bytes).sum();
                    (0..width).for_each(|peer| {
                        self.add([first + peer, to.0 * width + peer], None, bytes)
                    });
                }
                _ => {}
            }
        }
        for ((gathers, givers), bytes) in collectives {
            for owner in program.peers().take(if gathers { givers } else { width }) {
                let mut has_part = Vec::from_iter((0..width).map(|peer| peer < givers));
                for [Peer(near), Peer(far)] in program.spreading(owner).into_iter().rev() {
                    has_part[near] |= has_part[far];
                    match (gathers, has_part[far]) {
                        (true, _) => self.add([first + near, first + far], ring, bytes),
                        (false, true) => self.add([first + far, first + near], ring, bytes),
                        (false, false) => {}
                    }
                }
            }
        }
    }

    /// What a stage's chips share with their likes. These loads are of all links.
    fn add_replicas(&mut self, StageTime { program, steps, .. }: &StageTime, width: usize) {
        let (Likes { topology, apart }, replicas) = (program.likes, program.batch_loop.replicas());
        let ring = (topology == Topology::Ring).then_some(apart);
        for time in steps {
            let Step::Share { sharing, buffers } = time.step else { continue };
            let owners = if *sharing == Sharing::Sum { replicas } else { 1 };
            let bytes = buffers.iter().map(|&it| program[it].tensor_bytes()).sum::<usize>();
            let bytes = bytes as f64 / owners as f64 * (time.turns / replicas) as f64;
            for ends in (0..owners).flat_map(|owner| topology.spreading(replicas, Peer(owner))) {
                for peer in program.peers() {
                    let [near, far] =
                        ends.map(|it| it.0 * apart + program.stage.0 * width + peer.0);
                    self.add([near, far], ring, bytes);
                    self.add([far, near], ring, if *sharing == Sharing::Sum { bytes } else { 0.0 });
                }
            }
        }
    }

    /// On a `ring`, the two are so many hops apart.
    fn add(&mut self, [from, to]: [usize; 2], ring: Option<usize>, bytes: f64) {
        let (low, high) = (from.min(to), from.max(to));
        if self.topology == Topology::Switch {
            self.bytes[from][0] += bytes;
            self.bytes[to][1] += bytes;
        } else if ring.is_some_and(|hops| high - low > hops) {
            (high..self.bytes.len())
                .chain(0..low)
                .for_each(|link| self.bytes[link][usize::from(from < to)] += bytes);
        } else {
            self.bytes[low..high].iter_mut().for_each(|link| link[usize::from(to < from)] += bytes);
        }
    }
}
