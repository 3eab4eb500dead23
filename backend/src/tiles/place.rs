//! Cuts each operator over the tiles in turn, and writes the steps that carry it out.

use super::{
    estimate::{Problem, Whereabouts, adopted_layout, needs_merge},
    search::plan,
    verify::is_in_reach,
};
use crate::{
    emit::Emitter,
    geometry::{Layout, Partition, Read, Span, View, volume},
    ops::{Argument, Kernel, Op, Source, Tensor, TensorId, Work},
    program::{Buffer, BufferId, Compute, Exchange, Home, Step, Transfer},
    target::Chip,
};
use std::{collections::HashMap, sync::Arc};
use tilewright_ir::valid::NodeId;

/// How much speed a plan gives up to save memory.
#[derive(Clone, Copy)]
pub(super) struct Thrift {
    /// The share of a tile's free memory that an operator may plan to use.
    pub share: f64,
    /// Whether all parameters are spread evenly, even those that their readers could use in place.
    pub spreads_parameters: bool,
}

/// The partition chosen for each problem so far.
pub(super) type Plans = HashMap<Problem, Arc<Partition>>;

pub(super) struct Placer<'a> {
    chip: &'a Chip,
    thrift: Thrift,
    /// An estimate of what the parameters take of the fullest tile.
    resident_bytes: usize,
    /// What an operator may always use beyond its results. With less, a plan would save next to
    /// nothing of what the model needs, and take hundreds of times as long.
    elbow_room: usize,
    plans: &'a mut Plans,
}

/// An operand of a work that is being emitted.
#[derive(Clone, Copy)]
enum Operand {
    Tensor(TensorId),
    Partials(BufferId),
}

impl<'a> Placer<'a> {
    pub fn new(chip: &'a Chip, emitter: &Emitter, thrift: Thrift, plans: &'a mut Plans) -> Self {
        let tensors = &emitter.ops.tensors;
        let residents = tensors.iter().zip(&emitter.readers).filter(|(tensor, readers)| {
            matches!(tensor.source, Source::Resident(_)) && **readers > 0
        });
        let resident_bytes = residents.map(|(tensor, _)| {
            let layout = Layout::spread(tensor.len, chip.tiles);
            let piece = layout.tile_len() * tensor.dtype.size();
            piece.next_multiple_of(emitter.program.target.alignment()) * layout.tiles
        });
        let resident_bytes = resident_bytes.sum::<usize>().div_ceil(chip.tiles);
        let largest_bytes = tensors.iter().map(|it| it.len * it.dtype.size()).max().unwrap_or(0);
        Self {
            chip,
            thrift,
            // Parameters in their readers' layouts leave up to an eighth of the tiles out.
            resident_bytes: resident_bytes
                + if thrift.spreads_parameters { 0 } else { resident_bytes / 8 },
            elbow_room: (resident_bytes + largest_bytes / chip.tiles) / 48 + 128,
            plans,
        }
    }

    pub fn op(&mut self, emitter: &mut Emitter, op: &Op) -> BufferId {
        let operands: Vec<Operand> = op.operands.iter().copied().map(Operand::Tensor).collect();
        let work = Arc::new(op.work.clone());
        let partition = self.plan(emitter, &work, &operands);
        if !needs_merge(&work, &partition) {
            return self.compute(emitter, work, partition, &operands, &op.nodes);
        }
        let (kernel, merge) = split(&work, partition.parts());
        let (first, rest) = operands.split_at(work.arity);
        let partials = self.compute(emitter, kernel, partition, first, &op.nodes[..1]);
        let operands = [&[Operand::Partials(partials)], rest].concat();
        let partial_bytes = emitter.program[partials].tile_bytes;
        emitter.live_bytes += partial_bytes;
        let partition = self.plan(emitter, &merge, &operands);
        emitter.live_bytes -= partial_bytes;
        self.compute(emitter, merge, partition, &operands, &op.nodes)
    }

    fn plan(
        &mut self,
        emitter: &Emitter,
        work: &Arc<Work>,
        operands: &[Operand],
    ) -> Arc<Partition> {
        let (chip, taken_bytes) = (self.chip, self.resident_bytes + emitter.live_bytes);
        let free = chip.usable_bytes().saturating_sub(taken_bytes) as f64 * self.thrift.share;
        let results = (volume(work.shape()) * work.result_dtype().size()).div_ceil(chip.tiles);
        let budget = (free as usize).max(results + results / 4 + self.elbow_room);
        // Keeping only the leading bits lets identical layers share a plan.
        let dropped = budget.max(1).ilog2().saturating_sub(3);
        let problem = Problem {
            work: work.clone(),
            operands: operands.iter().map(|&operand| self.whereabouts(emitter, operand)).collect(),
            budget: budget >> dropped << dropped,
        };
        let known = self.plans.entry(problem);
        known.or_insert_with_key(|problem| Arc::new(plan(chip, problem))).clone()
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
                    (None, &Tensor { len, dtype, .. }) if self.thrift.spreads_parameters => {
                        let piece = Layout::spread(len, emitter.program.target.tiles()).tile_len();
                        return Whereabouts::Scattered { tile_bytes: piece * dtype.size() };
                    }
                    (None, &Tensor { len, .. }) => return Whereabouts::Unloaded { len },
                }
            }
        };
        match (&emitter.program[buffer], &emitter.program[buffer].layout) {
            (buffer, Some(layout)) if buffer.first_tile() == 0 => {
                Whereabouts::Placed(layout.clone())
            }
            (buffer, _) => Whereabouts::Scattered { tile_bytes: buffer.tile_bytes },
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
        let mut transfers = Vec::new();
        let buffers = operands.iter().zip(&work.reads).map(|(&operand, read)| {
            let from = match operand {
                Operand::Partials(buffer) => buffer,
                Operand::Tensor(tensor) => {
                    let tiles = emitter.program.target.tiles();
                    let wanted = adopted_layout(
                        &self.whereabouts(emitter, operand),
                        read,
                        &partition,
                        tiles,
                    );
                    emitter.place(tensor, wanted)
                }
            };
            if is_in_reach(&emitter.program[from], read, &partition) {
                return from;
            }
            let to = emitter.program.add(Buffer {
                dtype: read.dtype,
                node: emitter.program[from].node,
                layout: None,
                tiles: partition.results.tiles,
                tile_bytes: read.cell_bytes(&partition),
                home: Home::Temporary { offset: 0 },
            });
            transfers.push(Transfer { from, to, read: read.clone() });
            to
        });
        let buffers = buffers.collect();

        let home = Home::Temporary { offset: 0 };
        let last = nodes[nodes.len() - 1];
        let result = emitter.buffer(work.result_dtype(), last, partition.results.clone(), home);
        let mut body = Vec::new();
        if !transfers.is_empty() {
            let exchange = Exchange { partition: partition.clone(), transfers, node: nodes[0] };
            body.extend([Step::Sync, Step::Exchange(exchange)]);
        }
        let times = partition.turns();
        let nodes = nodes.into();
        let mut compute =
            Compute { work, partition, operands: buffers, result, overwrites: None, nodes };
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
        let is_spent = |position: usize| match operands[position] {
            _ if emitter.program[compute.operands[position]].layout.is_none() => true,
            Operand::Partials(_) => true,
            Operand::Tensor(id) => emitter.is_spent(id),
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
