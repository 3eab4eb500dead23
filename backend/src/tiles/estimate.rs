//! What one operator would cost under a partition, given where its operands are.

use crate::{
    cost::{self, Sender, Traffic},
    geometry::{DEPTH, Dims, Layout, Partition, PerAxis, Read, axis_bits, volume},
    ops::{Kernel, Work},
    program::Place,
    target::Chip,
};
use std::sync::Arc;

/// A result's readers have to fetch it, and are often held up by its fullest tile. So this share
/// of the time that the tile takes to send it counts against the plan that put it there.
const ONWARD_SHARE: f64 = 0.5;

/// What is received is cut in time only down to this share of the bytes beside it.
const LEAST_INBOX: usize = 16;

/// Where an operand is when its reader is planned.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Whereabouts {
    /// From the first tile on, so that a cell may find it on its own tile.
    Placed(Arc<Layout>),
    /// So that it always takes an exchange.
    Scattered(Arc<Layout>),
    /// An input that nothing has read yet. It takes the layout that its reader wants.
    Incoming {
        len: usize,
    },
    /// As `Incoming`, for a tensor that stays, and so has to be spread over enough tiles.
    Unloaded {
        len: usize,
    },
    Dram,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Supply {
    pub whereabouts: Whereabouts,
    /// Whether its memory is free once it has been read.
    pub is_spent: bool,
}

/// All that a plan depends on, but for the memory that is free.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Problem {
    pub work: Arc<Work>,
    pub operands: Vec<Supply>,
    /// That of the finished result.
    pub destination: Place,
    /// Whether the result's last axis must stay whole, for a reader that has no room to gather its rows.
    pub keeps_rows: bool,
}

impl Problem {
    /// Whether cells may divide an axis of the work's space.
    pub fn may_cut(&self, axis: usize) -> bool {
        self.work.can_cut(axis) && !(self.keeps_rows && axis == self.work.shape().len())
    }
}

impl Whereabouts {
    /// The layout that a tensor without one should take, if that is fair to the tiles.
    pub fn adopted(
        &self,
        work: &Work,
        read: &Read,
        partition: &Partition,
        tiles: usize,
    ) -> Option<Layout> {
        let (Self::Incoming { len } | Self::Unloaded { len }) = *self else { return None };
        // Moving a table would cost far more than looking rows up in it.
        let eighths = if matches!(work.kernel, Kernel::Gather(_)) { 6 } else { 7 };
        let is_fair = |layout: &Layout| layout.tiles * 8 >= tiles * eighths;
        let local = match self {
            Self::Unloaded { .. } if !is_fair(&partition.results) => None,
            _ => read.local_layout(partition, len),
        };
        local.or_else(|| read.layout_across_turns(partition, len, tiles).filter(is_fair))
    }

    /// The elements on its fullest tile, unless it adopts a layout.
    fn tile_len(&self, tiles: usize) -> usize {
        match self {
            Self::Placed(layout) | Self::Scattered(layout) => layout.tile_len(),
            Self::Incoming { len } | Self::Unloaded { len } => Layout::run_len(*len, tiles),
            Self::Dram => 0,
        }
    }
}

/// Whether the stages, or the rounding to the result's type, must wait for a second operator.
/// A chip that streams does both after a tile's last round instead.
pub(super) fn needs_merge(chip: &Chip, work: &Work, partition: &Partition) -> bool {
    partition.parts() > 1 || (partition.cuts_depth() && work.has_finish() && !chip.streams())
}

#[derive(Clone, Copy)]
pub(super) struct Estimate {
    pub cycles: f64,
    /// What the busiest tile needs beyond what it already holds.
    pub bytes: usize,
    /// What it receives in a turn, with its scratch, which is all that more turns can shrink.
    pub received_bytes: usize,
    /// What it needs beside that, if it takes several turns.
    pub kept_bytes: usize,
}

/// The room for what a tile receives, beside the bytes that it keeps.
pub(super) fn inbox_room(kept_bytes: usize, budget: usize) -> usize {
    budget.saturating_sub(kept_bytes).max(kept_bytes / LEAST_INBOX).max(1)
}

/// How a kernel's operands reach a tile.
#[derive(Default)]
pub(super) struct Delivery {
    pub traffic: Traffic,
    /// The bytes that a turn's operands take on arriving.
    pub inboxes: usize,
    /// The bytes that new inputs take.
    pub incoming: usize,
    /// The part of those that later operators read too.
    lasting: usize,
    /// The bytes of the spent operands that are sent, and of those that are read in place.
    spent: [usize; 2],
    /// Whether the result can take the place of a local operand, and of an inbox.
    overwritten: [bool; 2],
}

impl Delivery {
    /// Adds the operand at a position, which has no sender if it is in place.
    fn send(
        &mut self,
        work: &Work,
        position: usize,
        partition: &Partition,
        sender: Option<Sender>,
    ) {
        if let Some(sender) = sender {
            let read = &work.reads[position];
            self.traffic.add(read, partition, sender, work.period_of(position, partition));
            self.inboxes += read.cell_bytes(partition);
        }
        if position + 1 == work.abutting() {
            self.inboxes = work.inbox_bytes(position, partition);
            self.traffic.received = self.inboxes as f64;
        }
    }
}

impl Problem {
    pub fn estimate(&self, chip: &Chip, partition: &Partition, budget: usize) -> Estimate {
        let (work, results) = (&*self.work, partition.results.tile_len());
        let merges = needs_merge(chip, work, partition);
        let dtype = if merges { work.partial_dtype() } else { work.result_dtype() };
        let result_bytes = results * dtype.size();
        let Delivery { traffic, inboxes, incoming, lasting, spent: [sent, local], overwritten } =
            self.delivery(chip, partition, self.reads(merges), result_bytes);
        let received_bytes = inboxes + work.scratch_bytes(partition);
        let turns = partition.turns();
        let receiving = if traffic.received > 0.0 { exchange(chip, traffic) } else { 0.0 };
        let cycles = (cost::kernel(chip, work, partition) + receiving) * turns as f64;

        let kept_bytes = incoming + if overwritten[0] { 0 } else { result_bytes };
        let reused = match turns {
            1 if overwritten[1] => result_bytes,
            1 => sent,
            _ => 0,
        };
        let bytes = kept_bytes.saturating_sub(reused).max(incoming) + received_bytes;
        let (finishing, finishing_bytes) = if merges {
            let freed = sent + local;
            let room = budget.saturating_add(freed).saturating_sub(incoming);
            let (cycles, bytes) = self.merging(chip, partition, results, room);
            (cycles, (incoming + bytes).saturating_sub(freed))
        } else {
            (cost::stages(chip, work, results) + onward(chip, result_bytes), 0)
        };
        let bytes = bytes.max(finishing_bytes);
        Estimate {
            cycles: cycles + finishing + onward(chip, lasting),
            bytes,
            received_bytes,
            kept_bytes,
        }
    }

    /// About the fewest cycles and bytes of any plan that goes on to cut each of these cells over
    /// `tiles` tiles along the `open` axes, and finds no operand in place that is already placed.
    /// It stops counting once the cycles reach `enough`.
    pub fn floor(
        &self,
        chip: &Chip,
        partition: &Partition,
        open: &[usize],
        tiles: usize,
        enough: f64,
    ) -> (f64, usize) {
        let (work, grid) = (&*self.work, &partition.results.grid);
        let computing = shared(chip, work, partition, tiles);
        if computing >= enough {
            return (computing, 0);
        }
        let (merges, mut traffic, mut spent) = (partition.parts() > 1, Traffic::default(), 0);
        let cut = axis_bits((0..grid.len()).filter(|&axis| grid[axis] > 1));
        let open = axis_bits(open.iter().copied());
        let results = volume(&partition.results.block).div_ceil(tiles);
        if work.abutting() > 0 {
            traffic.received = (results * work.dtype.size()) as f64;
        }
        // The bytes of each operand that is received, and the open axes that divide it.
        let mut wanted = PerAxis::new();
        for (read, operand) in self.reads(merges).iter().zip(&self.operands).skip(work.abutting()) {
            let held = operand.whereabouts.tile_len(chip.tiles) * read.dtype.size();
            let varying = read.varying_axes();
            let is_shared = cut & !varying != 0;
            match &operand.whereabouts {
                Whereabouts::Placed(layout) | Whereabouts::Scattered(layout) => {
                    traffic.sent += if read.view.len() < layout.len() { 0.0 } else { held as f64 };
                }
                _ if is_shared => {}
                _ => continue,
            }
            spent += if operand.is_spent { held } else { 0 };
            let whole = read.cell_bytes(partition) as f64;
            wanted.push((whole, open & varying));
            let bytes = whole / if open & varying != 0 { tiles as f64 } else { 1.0 };
            traffic.received += bytes;
            if is_shared || open & !varying != 0 {
                traffic.paired = traffic.paired.max(bytes);
            }
        }
        let mut receiving = if traffic.received > 0.0 { exchange(chip, traffic) } else { 0.0 };
        // No cut divides both factors of a product, so at best they shrink to the same size.
        if let [(left, rows), (right, columns), ..] = wanted[..]
            && rows & columns == 0
            && work.is_product()
        {
            let each = (left * right / (tiles as f64 * chip.exchange.pair_speedup)).sqrt();
            receiving = receiving.max(moving(chip, 0, 2 * each as usize));
        }
        if computing + receiving >= enough {
            return (computing + receiving, 0);
        }
        let (finishing, bytes) = if merges {
            let cycles = self.merging(chip, partition, results, usize::MAX).0;
            (cycles, results * work.partial_dtype().size())
        } else {
            let bytes = results * work.result_dtype().size();
            (cost::stages(chip, work, results) + onward(chip, bytes), bytes)
        };
        (computing + receiving + finishing, bytes.saturating_sub(spent))
    }

    /// Those that the first step takes.
    pub fn reads(&self, merges: bool) -> &[Read] {
        if merges { &self.work.reads[..self.work.arity] } else { &self.work.reads }
    }

    /// One turn's exchange of these operands.
    pub fn delivery(
        &self,
        chip: &Chip,
        partition: &Partition,
        reads: &[Read],
        result_bytes: usize,
    ) -> Delivery {
        let mut delivery = Delivery::default();
        for (position, (read, operand)) in reads.iter().zip(&self.operands).enumerate() {
            let Supply { whereabouts, is_spent } = operand;
            let unplaced;
            let (layout, may_be_local) = match whereabouts {
                Whereabouts::Dram if self.work.looks_up(position) => continue,
                Whereabouts::Dram => {
                    delivery.send(&self.work, position, partition, Some(Sender::Dram));
                    continue;
                }
                Whereabouts::Placed(layout) => (&**layout, true),
                Whereabouts::Scattered(layout) => (&**layout, false),
                Whereabouts::Incoming { len } | Whereabouts::Unloaded { len } => {
                    let adopted = whereabouts.adopted(&self.work, read, partition, chip.tiles);
                    let is_adopted = adopted.is_some();
                    unplaced = adopted.unwrap_or_else(|| Layout::spread(*len, chip.tiles));
                    (&unplaced, is_adopted)
                }
            };
            let held = layout.tile_len() * read.dtype.size();
            let is_local = may_be_local && read.is_local(partition, layout);
            if matches!(whereabouts, Whereabouts::Incoming { .. }) {
                delivery.incoming += held;
                delivery.lasting += if *is_spent { 0 } else { held };
            }
            let sender =
                (!is_local).then(|| Sender::Tiles(read.bytes_per_sender(partition, layout)));
            delivery.send(&self.work, position, partition, sender);
            delivery.spent[usize::from(is_local)] += if *is_spent { held } else { 0 };
            if (*is_spent || !is_local) && self.work.can_overwrite(position) {
                let bytes = if is_local { held } else { read.cell_bytes(partition) };
                delivery.overwritten[usize::from(!is_local)] |= bytes == result_bytes;
            }
        }
        delivery
    }

    /// The cycles of the operator that finishes the partial results, of which a tile holds
    /// `partials` elements, and the bytes that it needs with those.
    pub fn merging(
        &self,
        chip: &Chip,
        partition: &Partition,
        partials: usize,
        room: usize,
    ) -> (f64, usize) {
        let (work, unit, parts) = (&*self.work, &chip.vector, partition.parts());
        let (partial_size, result_size) = (work.partial_dtype().size(), work.result_dtype().size());
        let len = volume(work.shape());
        let last = work.shape().len();
        let row = if work.can_cut(last) { 1 } else { work.space[last] };
        let merged =
            if parts > 1 { len.div_ceil(chip.tiles).next_multiple_of(row) } else { partials };
        let (partial_bytes, result_bytes) = (partials * partial_size, merged * result_size);
        let passes = cost::stages(chip, work, merged)
            + cost::sweep(unit, work.partial_dtype(), merged * parts, unit.scan())
            + onward(chip, result_bytes);
        let others = work.reads[work.arity..].iter().filter(|read| read.view.len() == len);
        let others = others.map(|read| merged * read.dtype.size()).sum::<usize>();
        if parts == 1 {
            // The sums are finished where they lie.
            let receiving =
                if work.reads.len() > work.arity { moving(chip, others, others) } else { 0.0 };
            let results = if result_size == partial_size { 0 } else { result_bytes };
            return (unit.launch_cycles + passes + receiving, partial_bytes + others + results);
        }
        let (received, kept) =
            (merged * parts * partial_size + others, partial_bytes + result_bytes);
        let (turns, bytes) = match partial_bytes + received {
            bytes if bytes <= room => (1, bytes),
            _ => {
                let turns = received.div_ceil(inbox_room(kept, room)).max(2);
                (turns, kept + received.div_ceil(turns))
            }
        };
        // The turns go along the first axis, so a tile that has all of it sends a part in each.
        let first = (DEPTH + 1..=last).find(|&axis| work.space[axis] > 1);
        let is_dealt = turns > 1 && first.is_some_and(|axis| partition.results.keeps_whole(axis));
        let sent = partial_bytes / if is_dealt { turns } else { 1 } + others;
        let turn = unit.launch_cycles + moving(chip, sent, received / turns);
        (passes + turn * turns as f64, bytes)
    }
}

/// About the cycles of a work, and the bytes that it needs of a tile, without a search. The tiles
/// get equal shares, as far as whole rows allow.
pub(super) fn rough(chip: &Chip, work: &Work) -> (f64, usize) {
    let mut cell: Dims = work.space.iter().map(|&len| len.max(1)).collect();
    let inner_first = [DEPTH].into_iter().chain((DEPTH + 1..cell.len()).rev());
    let axes: Dims = inner_first.filter(|&axis| work.can_spread(axis)).collect();
    let share = axes.iter().map(|&axis| cell[axis]).product::<usize>().div_ceil(chip.tiles);
    let mut taken = 1;
    for axis in axes {
        cell[axis] = cell[axis].min(share / taken);
        taken *= cell[axis];
    }
    let partition = Partition::new(&work.space, &cell, 1, usize::MAX);
    let (results, launch) = (volume(&partition.results.block), cost::launch(chip, work));
    let (mut received, mut bytes) = (0, results * work.result_dtype().size());
    for (position, read) in work.reads.iter().enumerate() {
        let is_local = read.local_layout(&partition, read.view.len()).is_some();
        received += if is_local { 0 } else { read.cell_bytes(&partition) };
        bytes +=
            if position == 0 && work.can_overwrite(0) { 0 } else { read.cell_bytes(&partition) };
    }
    let cells = share as f64 / taken as f64;
    let work_of_cell =
        cost::kernel(chip, work, &partition) - launch + cost::stages(chip, work, results);
    let cycles = work_of_cell * cells
        + launch
        + if received > 0 { moving(chip, 0, (received as f64 * cells) as usize) } else { 0.0 }
        + if partition.parts() > 1 { turn_cycles(chip) } else { 0.0 };
    match chip.dram() {
        Some(_) => (cycles, least_streamed_bytes(chip, work)),
        None => (cycles, (bytes as f64 * cells) as usize),
    }
}

/// What a tile needs if operands and results stay in DRAM, and it takes the smallest blocks.
fn least_streamed_bytes(chip: &Chip, work: &Work) -> usize {
    let least = |(axis, &len): (usize, &usize)| if work.can_cut(axis) { 1 } else { len.max(1) };
    let cell: Dims = work.space.iter().enumerate().map(least).collect();
    let partition = Partition::new(&work.space, &cell, 1, usize::MAX);
    let halves = if partition.results.blocks() > chip.tiles { chip.exchange.buffers } else { 1 };
    let inboxes: usize = work.reads.iter().map(|read| read.cell_bytes(&partition)).sum();
    halves * inboxes + work.outbox_bytes(&partition)
}

/// The cycles of a cell's kernel, if so many tiles shared it evenly.
fn shared(chip: &Chip, work: &Work, partition: &Partition, tiles: usize) -> f64 {
    let launch = cost::launch(chip, work);
    launch + (cost::kernel(chip, work, partition) - launch) / tiles as f64
}

/// The cycles that a turn takes however little it does.
pub(super) fn turn_cycles(chip: &Chip) -> f64 {
    chip.vector.launch_cycles + moving(chip, 0, 0)
}

pub(super) fn onward(chip: &Chip, bytes: usize) -> f64 {
    ONWARD_SHARE * bytes as f64 / chip.exchange.bytes_per_cycle
}

fn moving(chip: &Chip, sent: usize, received: usize) -> f64 {
    exchange(chip, Traffic { sent: sent as f64, received: received as f64, ..Traffic::default() })
}

fn exchange(chip: &Chip, traffic: Traffic) -> f64 {
    chip.sync_cycles + traffic.cycles(chip)
}
