//! Cuts each operator over the tiles in turn, and writes the steps that carry it out.

use super::{
    estimate::{Problem, Supply, Whereabouts, needs_merge},
    search::{Plan, plan},
    verify::is_in_reach,
};
use crate::{
    emit::Emitter,
    geometry::{Layout, Partition, volume},
    ops::{Op, Source, Tensor, TensorId, Work},
    program::{Buffer, BufferId, Compute, Exchange, Home, Place, Step, Transfer},
    target::Chip,
};
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};
use tilewright_ir::valid::NodeId;

/// With so many rows for each tile, keeping them whole leaves no tile much fuller than the rest.
const MANY_ROWS: usize = 16;

/// How much speed a plan gives up to save memory.
#[derive(Clone, Copy)]
pub(super) struct Thrift {
    /// The bytes of a tile that temporary tensors should keep within.
    pub room: usize,
    pub spreading: Spreading,
    /// The bytes of a tile that parameters may keep, where the others can stay in DRAM.
    pub kept: usize,
}

/// What is dealt evenly to the tiles, although that costs exchanges.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd)]
pub(super) enum Spreading {
    /// Only the parameters that their readers could not use in place.
    AsRead,
    Parameters,
    /// Also the temporary tensors that take few tiles, which otherwise all begin at the first.
    Everything,
}

/// The plans for each problem so far, by budget.
#[derive(Default)]
pub(super) struct Plans(HashMap<Problem, BTreeMap<usize, Plan>>);

impl Plans {
    /// The quickest plan if the budget allows it. One that was found for a larger budget and keeps
    /// within this one is as good as a new one, but makes the answer depend on what was asked before.
    fn within(&mut self, chip: &Chip, problem: Problem, budget: usize, reuses: bool) -> Plan {
        if !self.0.contains_key(&problem) {
            let roomy = plan(chip, &problem, usize::MAX);
            self.0.insert(problem.clone(), [(usize::MAX, roomy)].into());
        }
        let known = self.0.get_mut(&problem).expect("it has been planned");
        let mut larger = known.range(if reuses { budget } else { usize::MAX }..).rev();
        match larger.find(|(_, plan)| plan.bytes <= budget) {
            Some((_, plan)) => plan.clone(),
            None => {
                known.entry(rung(budget)).or_insert_with_key(|&it| plan(chip, &problem, it)).clone()
            }
        }
    }
}

/// Keeps only the leading bits of a number of bytes, so that nearby ones share their plans.
pub(super) fn rung(bytes: usize) -> usize {
    let dropped = bytes.max(1).ilog2().saturating_sub(4);
    bytes >> dropped << dropped
}

pub(super) struct Placer<'a> {
    chip: &'a Chip,
    thrift: Thrift,
    /// What an operator may always use beyond its results. With less, a plan would save next to
    /// nothing of what the model needs, and take hundreds of times as long.
    elbow_room: usize,
    /// The tensors of many rows that an operator reads a whole row at a time, with that row's length.
    read_by_rows: HashSet<(TensorId, usize)>,
    plans: &'a mut Plans,
    /// The most of its room that it has planned to use.
    pub peak_bytes: usize,
}

/// An operand of a work that is being emitted.
#[derive(Clone, Copy)]
enum Operand {
    Tensor(TensorId),
    Partials(BufferId),
}

impl Operand {
    fn is_spent(self, emitter: &Emitter) -> bool {
        match self {
            Self::Partials(_) => true,
            Self::Tensor(id) => emitter.is_spent(id),
        }
    }
}

impl<'a> Placer<'a> {
    pub fn new(chip: &'a Chip, emitter: &Emitter, thrift: Thrift, plans: &'a mut Plans) -> Self {
        let bytes = |tensor: &Tensor| tensor.len * tensor.dtype.size();
        let tensors = &emitter.ops.tensors;
        let residents = tensors.iter().zip(&emitter.readers).filter(|(tensor, readers)| {
            matches!(tensor.source, Source::Resident(_)) && **readers > 0
        });
        let resident_bytes = residents.map(|(tensor, _)| bytes(tensor)).sum::<usize>();
        let largest_bytes = tensors.iter().map(bytes).max().unwrap_or(0);
        let elbow_room = match emitter.spilling {
            Some(_) => thrift.room / 8,
            None => (resident_bytes + largest_bytes) / chip.tiles / 48 + 128,
        };
        let read_by_rows = emitter.ops.ops.iter().filter_map(|Op { work, operands, .. }| {
            let (&id, &row) = (operands.first()?, work.shape().last()?);
            let is_whole = !work.can_cut(work.shape().len())
                && work.reads[0].view.is_all_of(emitter.ops[id].len)
                && work.reads[0].view.shape.last() == Some(&row);
            (is_whole && emitter.ops[id].len / row.max(1) >= MANY_ROWS * chip.tiles)
                .then_some((id, row))
        });
        let read_by_rows = read_by_rows.filter(|_| !chip.streams()).collect();
        Self { chip, thrift, elbow_room, read_by_rows, plans, peak_bytes: 0 }
    }

    pub fn op(&mut self, emitter: &mut Emitter, op: &Op) -> BufferId {
        let operands: Vec<Operand> = op.operands.iter().copied().map(Operand::Tensor).collect();
        let work = Arc::new(op.work.clone());
        let supplies = self.supplies(emitter, &operands);
        let places = self.places(emitter, op);
        let twice = 2 * emitter.ops[op.result].bytes().div_ceil(self.chip.tiles);
        let keeps_rows = self.thrift.room.saturating_sub(emitter.live_bytes) < twice
            && work
                .shape()
                .last()
                .is_some_and(|&row| self.read_by_rows.contains(&(op.result, row)));
        let (partition, place) = self.plan(emitter.live_bytes, &work, supplies, places, keeps_rows);
        if !needs_merge(self.chip, &work, &partition) {
            return self.compute(emitter, work, (partition, place), &operands, &op.nodes);
        }
        let (kernel, merge) =
            (Arc::new(work.unfinished()), Arc::new(work.merging(partition.parts())));
        let (first, rest) = operands.split_at(work.arity);
        let partials =
            self.compute(emitter, kernel, (partition, Place::Tiles), first, &op.nodes[..1]);
        let spent = op.operands[..work.arity].iter().filter(|&&id| emitter.is_spent(id));
        let freed: usize = spent.map(|&id| emitter.temporary_bytes_of(id)).sum();
        let live_bytes = emitter.live_bytes - freed + emitter.program[partials].tile_bytes;
        let operands = [&[Operand::Partials(partials)], rest].concat();
        let supplies = self.supplies(emitter, &operands);
        let plan = self.plan(live_bytes, &merge, supplies, places, keeps_rows);
        self.compute(emitter, merge, plan, &operands, &op.nodes)
    }

    /// Where an operator's result might best go.
    fn places(&self, emitter: &Emitter, op: &Op) -> &'static [Place] {
        let bytes = emitter.ops[op.result].bytes().div_ceil(self.chip.tiles);
        match emitter.spilling {
            Some(_) if emitter.spills(bytes) || emitter.only_leaves(op.result) => &[Place::Dram],
            Some(_) if bytes > self.elbow_room => &[Place::Tiles, Place::Dram],
            _ => &[Place::Tiles],
        }
    }

    fn plan(
        &mut self,
        live_bytes: usize,
        work: &Arc<Work>,
        mut operands: Vec<Supply>,
        places: &[Place],
        keeps_rows: bool,
    ) -> (Arc<Partition>, Place) {
        let results = (volume(work.shape()) * work.result_dtype().size()).div_ceil(self.chip.tiles);
        // The most frugal plan is the same whatever was tried before it.
        let reuses = self.thrift.room > 0;
        let plans = places.iter().enumerate().map(|(at, &destination)| {
            let results = if destination == Place::Tiles { results } else { 0 };
            let least = results + results / 8 + self.elbow_room;
            let budget = self.thrift.room.saturating_sub(live_bytes).max(least);
            let operands = if at + 1 < places.len() {
                operands.clone()
            } else {
                std::mem::take(&mut operands)
            };
            let problem = Problem { work: work.clone(), operands, destination, keeps_rows };
            (self.plans.within(self.chip, problem, budget, reuses), destination)
        });
        let (plan, place) =
            plans.min_by(|a, b| a.0.price.total_cmp(&b.0.price)).expect("there is a place");
        self.peak_bytes = self.peak_bytes.max(live_bytes + plan.bytes);
        (plan.partition, place)
    }

    fn supplies(&self, emitter: &Emitter, operands: &[Operand]) -> Vec<Supply> {
        let supply = |&operand: &Operand| Supply {
            whereabouts: self.whereabouts(emitter, operand),
            is_spent: operand.is_spent(emitter),
        };
        operands.iter().map(supply).collect()
    }

    fn whereabouts(&self, emitter: &Emitter, operand: Operand) -> Whereabouts {
        let buffer = match operand {
            Operand::Partials(buffer) => buffer,
            Operand::Tensor(id) => {
                match (emitter.buffers[id.index()], &emitter.ops.tensors[id.index()]) {
                    (Some(buffer), _) => buffer,
                    (None, _) if emitter.place_for(id) == Place::Dram => return Whereabouts::Dram,
                    (None, &Tensor { source: Source::Input(_), len, .. }) => {
                        return Whereabouts::Incoming { len };
                    }
                    (None, &Tensor { len, .. }) if self.thrift.spreading != Spreading::AsRead => {
                        return Whereabouts::Scattered(Layout::spread(len, self.chip.tiles).into());
                    }
                    (None, &Tensor { len, .. }) => return Whereabouts::Unloaded { len },
                }
            }
        };
        let buffer = &emitter.program[buffer];
        let layout = buffer.layout.clone().expect("an operand is a tensor");
        if buffer.place == Place::Dram {
            Whereabouts::Dram
        } else if buffer.first_tile() == 0 {
            Whereabouts::Placed(layout)
        } else {
            Whereabouts::Scattered(layout)
        }
    }

    fn compute(
        &self,
        emitter: &mut Emitter,
        work: Arc<Work>,
        (partition, place): (Arc<Partition>, Place),
        operands: &[Operand],
        nodes: &[NodeId],
    ) -> BufferId {
        let (tiles, last) = (partition.results.tiles, nodes[nodes.len() - 1]);
        let first_tile = emitter.first_tile_for(tiles);
        let home = Home::Temporary { first_tile, offset: 0 };
        let untyped = |dtype, node, tile_bytes| Buffer {
            dtype,
            node,
            layout: None,
            tiles,
            tile_bytes,
            home: home.clone(),
            place: Place::Tiles,
            cut: None,
        };
        let times = partition.turns();
        let is_overlapped = times > 1 && self.chip.exchange.buffers > 1;
        let mut transfers: Vec<Transfer> = Vec::new();
        let buffers =
            operands.iter().zip(&work.reads).enumerate().map(|(position, (&operand, read))| {
                let from = match operand {
                    Operand::Partials(buffer) => buffer,
                    Operand::Tensor(tensor) => {
                        let whereabouts = self.whereabouts(emitter, operand);
                        let wanted = whereabouts.adopted(&work, read, &partition, self.chip.tiles);
                        emitter.place(tensor, wanted)
                    }
                };
                let is_looked_up =
                    emitter.program[from].place == Place::Dram && work.looks_up(position);
                if is_looked_up || is_in_reach(&emitter.program[from], read, &partition, first_tile)
                {
                    return from;
                }
                let shared = transfers.first().filter(|_| position < work.abutting());
                let to = shared.map(|first| first.to).unwrap_or_else(|| {
                    let (node, bytes) =
                        (emitter.program[from].node, work.inbox_bytes(position, &partition));
                    let half = bytes.next_multiple_of(emitter.program.target.alignment());
                    emitter.program.add(untyped(
                        read.dtype,
                        node,
                        if is_overlapped { 2 * half } else { bytes },
                    ))
                });
                let period = work.period_of(position, &partition);
                transfers.push(Transfer { from, to, read: read.clone(), period });
                to
            });
        let buffers = buffers.collect();

        let scratch = Some(work.scratch_bytes(&partition)).filter(|&bytes| bytes > 0);
        let scratch =
            scratch.map(|bytes| emitter.program.add(untyped(work.dtype, nodes[0], bytes)));
        let (dtype, results) = (work.result_dtype(), &partition.results);
        let has_outbox = place == Place::Dram || (partition.rounds > 1 && work.has_finish());
        let outbox = has_outbox
            .then(|| emitter.program.add(untyped(dtype, last, work.outbox_bytes(&partition))));
        let result = match place {
            Place::Tiles => emitter.buffer(dtype, last, results.clone(), home),
            Place::Dram => emitter.in_dram(dtype, last, results.len(), Home::TEMPORARY),
        };
        let mut body = Vec::new();
        if !transfers.is_empty() {
            let overlaps = is_overlapped.then(|| work.clone());
            let exchange =
                Exchange { partition: partition.clone(), transfers, node: nodes[0], overlaps };
            body.extend([Step::Sync, Step::Exchange(exchange)]);
        }
        let nodes = nodes.into();
        let mut compute = Compute {
            work,
            partition,
            operands: buffers,
            result,
            scratch,
            outbox,
            overwrites: None,
            nodes,
        };
        compute.overwrites = Self::spent_operand(emitter, &compute, operands);
        body.push(Step::Compute(compute));
        emitter.program.steps.extend(if times > 1 {
            vec![Step::Repeat { times, body }]
        } else {
            body
        });
        result
    }

    /// A buffer that nothing reads after this step, and that its result can take the place of.
    fn spent_operand(
        emitter: &Emitter,
        compute: &Compute,
        operands: &[Operand],
    ) -> Option<BufferId> {
        let is_spent = |position: usize| {
            emitter.program[compute.operands[position]].layout.is_none()
                || operands[position].is_spent(emitter)
        };
        let mut spent = (0..operands.len()).filter(|&position| is_spent(position));
        let position = spent.find(|&position| emitter.program.can_overwrite(compute, position))?;
        Some(compute.operands[position])
    }
}
