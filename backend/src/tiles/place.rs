//! Cuts each operator over the tiles in turn, and writes the steps that carry it out.

use super::{
    estimate::{Problem, Supply, Whereabouts, needs_merge},
    search::{Plan, plan},
    verify::is_in_reach,
};
use crate::{
    emit::Emitter,
    geometry::{Layout, Partition, Read, Span, View, volume},
    ops::{Argument, Kernel, Op, Source, Tensor, TensorId, Work},
    program::{Buffer, BufferId, Compute, Exchange, Home, Step, Transfer},
    target::Chip,
};
use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};
use tilewright_ir::valid::NodeId;

/// How much speed a plan gives up to save memory.
#[derive(Clone, Copy)]
pub(super) struct Thrift {
    /// The bytes of a tile that temporary tensors should keep within.
    pub room: usize,
    pub spreading: Spreading,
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
        let elbow_room = (resident_bytes + largest_bytes) / chip.tiles / 48 + 128;
        Self { chip, thrift, elbow_room, plans, peak_bytes: 0 }
    }

    pub fn op(&mut self, emitter: &mut Emitter, op: &Op) -> BufferId {
        let operands: Vec<Operand> = op.operands.iter().copied().map(Operand::Tensor).collect();
        let work = Arc::new(op.work.clone());
        let supplies = self.supplies(emitter, &operands);
        let partition = self.plan(emitter.live_bytes, &work, supplies);
        if !needs_merge(&work, &partition) {
            return self.compute(emitter, work, partition, &operands, &op.nodes);
        }
        let (kernel, merge) = split(&work, partition.parts());
        let (first, rest) = operands.split_at(work.arity);
        let partials = self.compute(emitter, kernel, partition, first, &op.nodes[..1]);
        let spent = op.operands[..work.arity].iter().filter(|&&id| emitter.is_spent(id));
        let freed: usize = spent.map(|&id| emitter.temporary_bytes_of(id)).sum();
        let live_bytes = emitter.live_bytes - freed + emitter.program[partials].tile_bytes;
        let operands = [&[Operand::Partials(partials)], rest].concat();
        let supplies = self.supplies(emitter, &operands);
        let partition = self.plan(live_bytes, &merge, supplies);
        self.compute(emitter, merge, partition, &operands, &op.nodes)
    }

    fn plan(
        &mut self,
        live_bytes: usize,
        work: &Arc<Work>,
        operands: Vec<Supply>,
    ) -> Arc<Partition> {
        let results = (volume(work.shape()) * work.result_dtype().size()).div_ceil(self.chip.tiles);
        let least = results + results / 8 + self.elbow_room;
        let budget = self.thrift.room.saturating_sub(live_bytes).max(least);
        // The most frugal plan is the same whatever was tried before it.
        let (problem, reuses) = (Problem { work: work.clone(), operands }, self.thrift.room > 0);
        let plan = self.plans.within(self.chip, problem, budget, reuses);
        self.peak_bytes = self.peak_bytes.max(live_bytes + plan.bytes);
        plan.partition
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
        if buffer.first_tile() == 0 {
            Whereabouts::Placed(layout)
        } else {
            Whereabouts::Scattered(layout)
        }
    }

    fn compute(
        &self,
        emitter: &mut Emitter,
        work: Arc<Work>,
        partition: Arc<Partition>,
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
        };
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
                if is_in_reach(&emitter.program[from], read, &partition, first_tile) {
                    return from;
                }
                let shared = transfers.first().filter(|_| position < work.abutting());
                let to = shared.map(|first| first.to).unwrap_or_else(|| {
                    let (node, bytes) =
                        (emitter.program[from].node, work.inbox_bytes(position, &partition));
                    emitter.program.add(untyped(read.dtype, node, bytes))
                });
                transfers.push(Transfer { from, to, read: read.clone() });
                to
            });
        let buffers = buffers.collect();

        let scratch = Some(work.scratch_bytes(&partition)).filter(|&bytes| bytes > 0);
        let scratch =
            scratch.map(|bytes| emitter.program.add(untyped(work.dtype, nodes[0], bytes)));
        let result = emitter.buffer(work.result_dtype(), last, partition.results.clone(), home);
        let mut body = Vec::new();
        if !transfers.is_empty() {
            let exchange = Exchange { partition: partition.clone(), transfers, node: nodes[0] };
            body.extend([Step::Sync, Step::Exchange(exchange)]);
        }
        let times = partition.turns();
        let nodes = nodes.into();
        let mut compute = Compute {
            work,
            partition,
            operands: buffers,
            result,
            scratch,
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

/// The kernel alone, which leaves `parts` partial results, and the work that merges and finishes them.
fn split(work: &Work, parts: usize) -> (Arc<Work>, Arc<Work>) {
    let (first, rest) = work.reads.split_at(work.arity);
    let dtype = work.partial_dtype();
    let kernel = Work { reads: first.into(), dtype, stages: Vec::new(), ..work.clone() };

    let view = View::dense(&[&[parts], work.shape()].concat());
    let spans = [Span::Whole].into_iter().chain((1..work.space.len()).map(Span::Follow)).collect();
    let mut stages = work.stages.clone();
    for argument in stages.iter_mut().flat_map(|stage| &mut stage.arguments) {
        if let Argument::Read(position) = argument {
            *position = *position - work.arity + 1;
        }
    }
    let merge = Work {
        kernel: Kernel::Merge(work.merge()),
        space: [&[1], work.shape()].concat().into(),
        reads: [&[Read { dtype, view, spans, is_computed: true }], rest].concat(),
        arity: 1,
        dtype: work.dtype,
        stages,
    };
    (Arc::new(kernel), Arc::new(merge))
}
