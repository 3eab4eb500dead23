//! What one operator would cost under a partition, given where its operands are.

use crate::{
    cost::{self, Traffic},
    geometry::{Layout, Partition, Read, volume},
    ops::Work,
    target::Chip,
};
use std::sync::Arc;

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

/// The layout that a tensor without one should take to be local, if that is possible and fair.
pub(super) fn adopted_layout(
    operand: &Whereabouts,
    read: &Read,
    partition: &Partition,
    tiles: usize,
) -> Option<Layout> {
    let fills_chip = partition.results.tiles * 8 >= tiles * 7;
    match *operand {
        Whereabouts::Incoming { len } => read.local_layout(partition, len),
        Whereabouts::Unloaded { len } if fills_chip => read.local_layout(partition, len),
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
        let work = &*self.work;
        let merges = needs_merge(work, partition);
        let reads = if merges { &work.reads[..work.arity] } else { &work.reads[..] };
        let (mut traffic, mut incoming) = (Traffic::default(), 0);
        for (read, operand) in reads.iter().zip(&self.operands) {
            let size = read.dtype.size();
            let held = match operand {
                Whereabouts::Placed(layout) if read.is_local(partition, layout) => continue,
                Whereabouts::Placed(layout) => layout.tile_len() * size,
                Whereabouts::Scattered { tile_bytes } => *tile_bytes,
                Whereabouts::Incoming { len } | Whereabouts::Unloaded { len } => {
                    let adopted = adopted_layout(operand, read, partition, chip.tiles);
                    let held = adopted.as_ref().map_or(len.div_ceil(chip.tiles), Layout::tile_len);
                    if matches!(operand, Whereabouts::Incoming { .. }) {
                        incoming += held * size;
                    }
                    if adopted.is_some() {
                        continue;
                    }
                    held * size
                }
            };
            traffic.add(read, partition, held);
        }

        let exchange = |traffic: Traffic| chip.sync_cycles + traffic.cycles(chip);
        let received_bytes = traffic.received as usize;
        let mut turn = cost::kernel(chip, work, partition);
        turn += if received_bytes > 0 { exchange(traffic) } else { 0.0 };
        let mut cycles = turn * partition.turns() as f64;
        let results = partition.results.tile_len();
        if !merges {
            let bytes = incoming + received_bytes + results * work.result_dtype().size();
            return Estimate {
                cycles: cycles + cost::stages(chip, work, results),
                bytes,
                received_bytes,
            };
        }

        let partial_bytes = results * work.partial_dtype().size();
        let merged = volume(work.shape()).div_ceil(partition.results.tiles);
        let unit = &chip.vector;
        let scan = unit.add + unit.memory / 2.0;
        cycles += unit.launch_cycles + cost::stages(chip, work, merged);
        cycles += cost::sweep(unit, work.partial_dtype(), merged * partition.parts(), scan);
        let result_size = work.result_dtype().size();
        let merging = if partition.parts() > 1 {
            cycles += exchange(Traffic { sent: partial_bytes as f64, ..Traffic::default() });
            merged * result_size + partial_bytes / 4
        } else {
            // The sums are finished where they lie.
            let operands = work.reads[work.arity..].iter().map(|read| read.cell_bytes(partition));
            let is_in_place = result_size == work.partial_dtype().size();
            operands.sum::<usize>() + if is_in_place { 0 } else { results * result_size }
        };
        let bytes = incoming + partial_bytes + received_bytes.max(merging);
        Estimate { cycles, bytes, received_bytes }
    }
}
