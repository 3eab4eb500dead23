//! The cycles of moving data: between tiles, to and from DRAM, and over the links between chips.

use crate::{
    geometry::{Partition, Read},
    target::{Chip, Likes, Topology},
};
use tilewright_ir::sections::Sharing;

/// The bytes that move in one exchange phase.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Traffic {
    /// By the busiest tile.
    pub sent: f64,
    /// Likewise.
    pub received: f64,
    /// The part of what is received that the neighbouring tile receives too.
    pub paired: f64,
    /// Those that enter the network in all. A multicast enters it once.
    pub distinct: f64,
    /// Those that are read from DRAM or written to it.
    pub dram: f64,
}

/// Where the tiles get an operand from.
#[derive(Clone, Copy)]
pub(crate) enum Sender {
    /// Of which none is asked for more than so many bytes in a turn.
    Tiles(usize),
    Dram,
}

impl Traffic {
    /// Adds the delivery of an operand that comes in one of every `period` turns.
    pub fn add(&mut self, read: &Read, partition: &Partition, sender: Sender, period: usize) {
        let per_turn = |bytes: usize| bytes as f64 / period as f64;
        let received = per_turn(read.cell_bytes(partition));
        self.received += received;
        self.paired += if read.is_paired(partition) { received } else { 0.0 };
        // A multicast costs its sender once, but each halo is a message of its own.
        let (all, overlap) = (read.view.len() * read.dtype.size(), read.overlap(partition));
        let (whole, wanted) = (per_turn(all) * overlap, received * partition.results.tiles as f64);
        match sender {
            Sender::Tiles(held) => {
                self.sent += (per_turn(held.min(all)) * overlap).min(wanted);
                self.distinct += (whole / partition.rounds as f64).min(wanted);
            }
            Sender::Dram => {
                let bytes = whole.min(received * read.regions_per_turn(partition) as f64);
                self.distinct += bytes;
                self.dram += bytes;
            }
        }
    }

    /// Those of the network, without the sync before it.
    pub fn cycles(self, chip: &Chip) -> f64 {
        let fabric = &chip.exchange;
        let received = self.received - self.paired + self.paired / fabric.pair_speedup;
        let on_ports = self.sent.max(received) / fabric.bytes_per_cycle;
        let Some(mesh) = chip.mesh() else { return fabric.phase_cycles + on_ports };
        // A message crosses half of the columns and rows, and one more link for each receiver.
        let (tiles, rows) = (chip.tiles as f64, chip.tiles.div_ceil(mesh.columns));
        let hops = (mesh.columns.min(chip.tiles) + rows) as f64 / 2.0;
        let on_a_link = (self.distinct * (hops - 1.0) + self.received * tiles) / (4.0 * tiles);
        let on_links = on_a_link / mesh.link_bytes_per_cycle;
        fabric.phase_cycles + hops * mesh.hop_cycles + on_ports.max(on_links)
    }

    /// Those of the network or of DRAM, which work at once, and so whichever is slower.
    pub fn slowest(self, chip: &Chip) -> f64 {
        self.cycles(chip).max(dram(chip, self.dram))
    }
}

/// The cycles of one visit to DRAM.
pub(crate) fn dram(chip: &Chip, bytes: f64) -> f64 {
    let dram = chip.dram().filter(|_| bytes > 0.0);
    dram.map_or(0.0, |it| it.latency_cycles + bytes / it.bytes_per_second * chip.clock_hz)
}

/// The cycles in which the tiles write all blocks of a result to DRAM, or look them up there.
pub(crate) fn blocks_in_dram(chip: &Chip, partition: &Partition, element_bytes: usize) -> f64 {
    let (results, slots) = (&partition.results, partition.results.slots().max(1) as f64);
    let [sent, bytes] = [results.tile_len(), results.len()].map(|it| (it * element_bytes) as f64);
    let (sent, bytes) = (sent / slots, bytes / slots);
    slots * Traffic { sent, distinct: bytes, dram: bytes, ..Traffic::default() }.slowest(chip)
}

/// What compute hides of fetching operands, if each of so many turns fetches those of the next.
pub(crate) fn hidden(fetching: f64, computing: f64, turns: usize) -> f64 {
    fetching.min(computing) * turns.saturating_sub(1) as f64
}

/// The cycles in which each of so many pieces reaches all chips, or is summed from all of them.
pub(crate) fn collective(chip: &Chip, pieces: usize, piece_bytes: usize) -> f64 {
    among(chip, Likes { topology: chip.links.topology, apart: 1 }, chip.chips, pieces, piece_bytes)
}

/// The cycles in which so many replicas of a chip come to hold the same bytes. A sum is scattered
/// and gathered again.
pub(crate) fn sharing(
    chip: &Chip,
    likes: Likes,
    replicas: usize,
    sharing: Sharing,
    bytes: usize,
) -> f64 {
    match sharing {
        Sharing::Sum => 2.0 * among(chip, likes, replicas, replicas, bytes.div_ceil(replicas)),
        Sharing::First => among(chip, likes, replicas, 1, bytes),
    }
}

/// The chips between those that take part do the same meanwhile, over the same links.
fn among(chip: &Chip, likes: Likes, count: usize, pieces: usize, piece_bytes: usize) -> f64 {
    let (others, apart) = (count - 1, likes.apart);
    let (hops, on_a_link) = match likes.topology {
        Topology::Ring => (count / 2 * apart, pieces.min(count / 2) * apart),
        Topology::Line | Topology::None => (others * apart, pieces.min(others) * apart),
        Topology::Switch => (2, others),
    };
    link(chip, hops, on_a_link as f64 * piece_bytes as f64)
}

/// The cycles in which each chip sends so many bytes to its like, `distance` stages away.
pub(crate) fn handing_on(chip: &Chip, distance: usize, bytes: usize) -> f64 {
    match chip.links.topology {
        Topology::Switch => link(chip, 2, bytes as f64),
        _ => link(chip, distance * chip.chips, chip.chips as f64 * bytes as f64),
    }
}

fn link(chip: &Chip, hops: usize, bytes: f64) -> f64 {
    let seconds = hops as f64 * chip.links.hop_seconds + bytes / chip.links.bytes_per_second;
    chip.operator_cycles + seconds * chip.clock_hz
}
