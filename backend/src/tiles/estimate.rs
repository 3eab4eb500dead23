//! What one operator would cost under a partition, given where its operands are.

use crate::{
    cost::{self, Traffic},
    geometry::{Layout, Partition, Read, volume},
    ops::Work,
    target::Chip,
};
use std::sync::Arc;

/// A merge that is short of memory is expected to receive in about this many turns.
const MERGE_TURNS: usize = 4;

/// Where an operand is when its reader is planned.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Whereabouts {
    /// From the first tile on, so that a cell may find it on its own tile.
    Placed(Arc<Layout>),
    /// So that it always takes an exchange.
    Scattered { tile_bytes: usize },
    /// An input that nothing has read yet. It takes the layout that its reader wants.
    Incoming { len: usize },
    /// As `Incoming`, for a tensor that stays, and so has to be spread evenly.
    Unloaded { len: usize },
}

/// All that a plan depends on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Problem {
    pub work: Arc<Work>,
    pub operands: Vec<Whereabouts>,
    /// The bytes of each tile that are free for results and received operands.
    pub budget: usize,
}

/// The layout that a tensor without one should take, if that is fair to the tiles. It is local,
/// unless the operator has several rounds.
pub(super) fn adopted_layout(
    operand: &Whereabouts,
    read: &Read,
    partition: &Partition,
    tiles: usize,
) -> Option<Layout> {
    let fills_chip = |layout: &Layout| layout.tiles * 8 >= tiles * 7;
    match *operand {
        Whereabouts::Incoming { len } | Whereabouts::Unloaded { len } if partition.rounds > 1 => {
            read.layout_across_rounds(len, tiles).filter(fills_chip)
        }
        Whereabouts::Incoming { len } => read.local_layout(partition, len),
        Whereabouts::Unloaded { len } if fills_chip(&partition.results) => {
            read.local_layout(partition, len)
        }
        _ => None,
    }
}

/// Whether the stages, or the rounding to the result's type, must wait for a second operator.
pub(super) fn needs_merge(work: &Work, partition: &Partition) -> bool {
    let has_finish = !work.stages.is_empty() || work.partial_dtype() != work.dtype;
    partition.parts() > 1 || (partition.cuts_depth() && has_finish)
}

#[derive(Clone, Copy)]
pub(super) struct Estimate {
    pub cycles: f64,
    /// What the busiest tile needs beyond what it already holds.
    pub bytes: usize,
    pub received_bytes: usize,
}

impl Problem {
    pub fn estimate(&self, chip: &Chip, partition: &Partition) -> Estimate {
        let (work, results) = (&*self.work, partition.results.tile_len());
        let merges = needs_merge(work, partition);
        let reads = if merges { &work.reads[..work.arity] } else { &work.reads[..] };
        let (traffic, incoming) = self.delivery(chip, partition, reads);
        let received_bytes = traffic.received as usize;
        let receiving = if received_bytes > 0 { exchange(chip, traffic) } else { 0.0 };
        let cycles = (cost::kernel(chip, work, partition) + receiving) * partition.turns() as f64;

        let (finishing, bytes) = if merges {
            let partial_bytes = results * work.partial_dtype().size();
            let (cycles, bytes) = self.merging(chip, partition, partial_bytes);
            (cycles, partial_bytes + received_bytes.max(bytes))
        } else {
            (
                cost::stages(chip, work, results),
                received_bytes + results * work.result_dtype().size(),
            )
        };
        Estimate { cycles: cycles + finishing, bytes: incoming + bytes, received_bytes }
    }

    /// One turn's exchange of these operands, and the bytes of a tile that new inputs take.
    fn delivery(&self, chip: &Chip, partition: &Partition, reads: &[Read]) -> (Traffic, usize) {
        let (mut traffic, mut incoming) = (Traffic::default(), 0);
        for (read, operand) in reads.iter().zip(&self.operands) {
            let size = read.dtype.size();
            let wanted = match operand {
                Whereabouts::Placed(layout) if read.is_local(partition, layout) => continue,
                Whereabouts::Placed(layout) => read.bytes_per_sender(partition, layout),
                Whereabouts::Scattered { tile_bytes } => *tile_bytes,
                Whereabouts::Incoming { len } | Whereabouts::Unloaded { len } => {
                    let adopted = adopted_layout(operand, read, partition, chip.tiles);
                    let held = adopted.as_ref().map_or(len.div_ceil(chip.tiles), Layout::tile_len);
                    if matches!(operand, Whereabouts::Incoming { .. }) {
                        incoming += held * size;
                    }
                    match adopted {
                        Some(_) if partition.rounds == 1 => continue,
                        Some(layout) => read.bytes_per_sender(partition, &layout),
                        None => held * size,
                    }
                }
            };
            traffic.add(read, partition, wanted);
        }
        (traffic, incoming)
    }

    /// The cycles of the operator that finishes the partial results, and the bytes that it adds.
    fn merging(&self, chip: &Chip, partition: &Partition, partial_bytes: usize) -> (f64, usize) {
        let (work, unit) = (&*self.work, &chip.vector);
        let (result_size, parts) = (work.result_dtype().size(), partition.parts());
        let merged = volume(work.shape()).div_ceil(partition.results.tiles);
        let cycles = unit.launch_cycles
            + cost::stages(chip, work, merged)
            + cost::sweep(unit, work.partial_dtype(), merged * parts, unit.scan());
        if parts > 1 {
            let traffic = Traffic { sent: partial_bytes as f64, ..Traffic::default() };
            let bytes = merged * result_size + partial_bytes / MERGE_TURNS;
            return (cycles + exchange(chip, traffic), bytes);
        }
        // The sums are finished where they lie.
        let operands = work.reads[work.arity..].iter().map(|read| read.cell_bytes(partition));
        let is_in_place = result_size == work.partial_dtype().size();
        let results = if is_in_place { 0 } else { partition.results.tile_len() * result_size };
        (cycles, operands.sum::<usize>() + results)
    }
}

fn exchange(chip: &Chip, traffic: Traffic) -> f64 {
    chip.sync_cycles + traffic.cycles(chip)
}
