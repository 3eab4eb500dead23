//! Plans each operator in turn, and writes the steps that carry it out.

mod controls;

use super::{
    estimate::{Problem, Whereabouts, adopted_layout, needs_merge},
    search::plan,
};
use crate::{
    Target,
    geometry::{Dims, Layout, Partition, Read, Span, View, volume},
    ops::{Action, Argument, Control, Kernel, Op, OpGraph, Source, Tensor, TensorId, Value, Work},
    program::{Buffer, BufferId, Compute, Exchange, Home, Program, Step, Transfer},
};
use controls::{Open, held_by_regions};
use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
    vec,
};
use tilewright_ir::{
    DType,
    valid::{NodeId, ValidGraph},
};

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

/// Gives a program whose buffers have no addresses yet.
pub(super) fn emit(
    graph: &Arc<ValidGraph>,
    ops: &OpGraph,
    target: &Target,
    thrift: Thrift,
    plans: &mut Plans,
) -> Program {
    let mut readers = vec![0; ops.tensors.len()];
    let results = ops.outputs.iter().chain(ops.updates.iter().map(|(_, value)| value));
    let operands = ops.ops.iter().flat_map(|op| op.operands.iter().copied());
    let held = held_by_regions(ops);
    let controlled =
        ops.controls.iter().flat_map(Control::operands).chain(held.iter().flatten().copied());
    for tensor in operands.chain(controlled).chain(results.map(|value| value.tensor)) {
        readers[tensor.index()] += 1;
    }
    let residents =
        ops.tensors.iter().zip(&readers).filter(|(tensor, readers)| {
            matches!(tensor.source, Source::Resident(_)) && **readers > 0
        });
    let resident_bytes = residents.map(|(tensor, _)| {
        let layout = Layout::spread(tensor.len, target.tiles());
        let piece = layout.tile_len() * tensor.dtype.size();
        piece.next_multiple_of(target.alignment()) * layout.tiles
    });
    let resident_bytes = resident_bytes.sum::<usize>().div_ceil(target.tiles());

    let largest_bytes = ops.tensors.iter().map(|it| it.len * it.dtype.size()).max().unwrap_or(0);

    let mut emitter = Emitter {
        program: Program::new(graph.clone(), target.clone()),
        tensors: &ops.tensors,
        buffers: vec![None; ops.tensors.len()],
        readers,
        // Parameters in their readers' layouts leave up to an eighth of the tiles out.
        taken_bytes: resident_bytes
            + if thrift.spreads_parameters { 0 } else { resident_bytes / 8 },
        thrift,
        next_tile: 0,
        elbow_room: (resident_bytes + largest_bytes / target.tiles()) / 48 + 128,
        plans,
        updated: ops.updates.iter().map(|(parameter, _)| *parameter).collect(),
        carried: HashSet::new(),
        held: held.into_iter(),
        open: Vec::new(),
    };
    ops.actions().for_each(|action| match action {
        Action::Op(op) => emitter.op(op),
        Action::Control(control) => emitter.control(control),
    });
    emitter.finish(ops)
}

struct Emitter<'a> {
    program: Program,
    tensors: &'a [Tensor],
    /// For each tensor, where it is, once it is anywhere.
    buffers: Vec<Option<BufferId>>,
    /// For each tensor, the reads still to come.
    readers: Vec<usize>,
    /// An estimate of what the fullest tile holds now.
    taken_bytes: usize,
    thrift: Thrift,
    /// Where the next resident tensor that is spread out begins.
    next_tile: usize,
    /// What an operator may always use beyond its results. With less, a plan would save next to
    /// nothing of what the model needs, and take hundreds of times as long.
    elbow_room: usize,
    plans: &'a mut Plans,
    /// The parameters that have a next value.
    updated: HashSet<TensorId>,
    /// The buffers that pass from turn to turn, which no result may take over.
    carried: HashSet<BufferId>,
    /// What each region that is still to come holds.
    held: vec::IntoIter<BTreeSet<TensorId>>,
    open: Vec<Open>,
}

/// An operand of a work that is being emitted.
#[derive(Clone, Copy)]
enum Operand {
    Tensor(TensorId),
    Partials(BufferId),
}

impl Emitter<'_> {
    fn op(&mut self, op: &Op) {
        let operands: Vec<Operand> = op.operands.iter().copied().map(Operand::Tensor).collect();
        let work = Arc::new(op.work.clone());
        let partition = self.plan(&work, &operands);
        let result = if needs_merge(&work, &partition) {
            let (kernel, merge) = split(&work, partition.parts());
            let (first, rest) = operands.split_at(work.arity);
            let partials = self.compute(kernel, partition, first, &op.nodes[..1]);
            let operands = [&[Operand::Partials(partials)], rest].concat();
            let partial_bytes = self.program[partials].tile_bytes;
            self.taken_bytes += partial_bytes;
            let partition = self.plan(&merge, &operands);
            self.taken_bytes -= partial_bytes;
            self.compute(merge, partition, &operands, &op.nodes)
        } else {
            self.compute(work, partition, &operands, &op.nodes)
        };

        self.produce(op.result, result);
        op.operands.iter().for_each(|&tensor| self.consume(tensor));
    }

    fn produce(&mut self, tensor: TensorId, buffer: BufferId) -> BufferId {
        self.buffers[tensor.index()] = Some(buffer);
        self.taken_bytes += self.temporary_bytes(buffer);
        buffer
    }

    /// Counts one read as done.
    fn consume(&mut self, tensor: TensorId) {
        self.readers[tensor.index()] -= 1;
        if self.readers[tensor.index()] == 0 {
            self.taken_bytes -=
                self.temporary_bytes(self.buffers[tensor.index()].expect("it has been read"));
        }
    }

    fn temporary_bytes(&self, buffer: BufferId) -> usize {
        if self.program[buffer].is_resident() { 0 } else { self.program[buffer].tile_bytes }
    }

    fn move_data(&mut self, step: Step) {
        self.program.steps.extend(self.program.target.chip().map(|_| Step::Sync));
        self.program.steps.push(step);
    }

    fn plan(&mut self, work: &Arc<Work>, operands: &[Operand]) -> Arc<Partition> {
        let Some(chip) = self.program.target.chip() else {
            let whole: Dims = work.space.iter().map(|&len| len.max(1)).collect();
            return Arc::new(Partition::new(&work.space, &whole, 1, 1));
        };
        let free = chip.usable_bytes().saturating_sub(self.taken_bytes) as f64 * self.thrift.share;
        let results = (volume(work.shape()) * work.result_dtype().size()).div_ceil(chip.tiles);
        let budget = (free as usize).max(results + results / 4 + self.elbow_room);
        // Keeping only the leading bits lets identical layers share a plan.
        let dropped = budget.max(1).ilog2().saturating_sub(3);
        let problem = Problem {
            work: work.clone(),
            operands: operands.iter().map(|&operand| self.whereabouts(operand)).collect(),
            budget: budget >> dropped << dropped,
        };
        let known = self.plans.entry(problem);
        known.or_insert_with_key(|problem| Arc::new(plan(chip, problem))).clone()
    }

    fn whereabouts(&self, operand: Operand) -> Whereabouts {
        let buffer = match operand {
            Operand::Partials(buffer) => buffer,
            Operand::Tensor(id) => match (self.buffers[id.index()], &self.tensors[id.index()]) {
                (Some(buffer), _) => buffer,
                (None, &Tensor { source: Source::Input(_), len, .. }) => {
                    return Whereabouts::Incoming { len };
                }
                (None, &Tensor { len, dtype, .. }) if self.thrift.spreads_parameters => {
                    let piece = Layout::spread(len, self.program.target.tiles()).tile_len();
                    return Whereabouts::Scattered { tile_bytes: piece * dtype.size() };
                }
                (None, &Tensor { len, .. }) => return Whereabouts::Unloaded { len },
            },
        };
        match (&self.program[buffer], &self.program[buffer].layout) {
            (buffer, Some(layout)) if buffer.first_tile() == 0 => {
                Whereabouts::Placed(layout.clone())
            }
            (buffer, _) => Whereabouts::Scattered { tile_bytes: buffer.tile_bytes },
        }
    }

    fn compute(
        &mut self,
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
                    let tiles = self.program.target.tiles();
                    let wanted =
                        adopted_layout(&self.whereabouts(operand), read, &partition, tiles);
                    self.place(tensor, wanted)
                }
            };
            if self.program.is_in_reach(from, read, &partition) {
                return from;
            }
            let to = self.program.add(Buffer {
                dtype: read.dtype,
                node: self.program[from].node,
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
        let result = self.buffer(work.result_dtype(), last, partition.results.clone(), home);
        let mut body = Vec::new();
        if !transfers.is_empty() {
            let exchange = Exchange { partition: partition.clone(), transfers, node: nodes[0] };
            body.extend([Step::Sync, Step::Exchange(exchange)]);
        }
        let times = partition.turns();
        let nodes = nodes.into();
        let mut compute =
            Compute { work, partition, operands: buffers, result, overwrites: None, nodes };
        compute.overwrites = self.spent_operand(&compute, operands);
        body.push(Step::Compute(compute));
        self.program.steps.extend(if times > 1 {
            vec![Step::Repeat { times, body }]
        } else {
            body
        });
        result
    }

    /// A buffer that nothing reads after this step, and that its result can take the place of.
    fn spent_operand(&self, compute: &Compute, operands: &[Operand]) -> Option<BufferId> {
        self.program.target.chip()?;
        let is_spent = |position: usize| match operands[position] {
            _ if self.program[compute.operands[position]].layout.is_none() => true,
            Operand::Partials(_) => true,
            Operand::Tensor(id) => {
                self.readers[id.index()] == 1 && !self.carried.contains(&compute.operands[position])
            }
        };
        let mut spent = (0..operands.len()).filter(|&position| is_spent(position));
        let position = spent.find(|&position| self.program.can_overwrite(compute, position))?;
        Some(compute.operands[position])
    }

    /// The tensor's buffer. An input or a resident tensor gets one when it is first needed.
    fn place(&mut self, id: TensorId, wanted: Option<Layout>) -> BufferId {
        if let Some(buffer) = self.buffers[id.index()] {
            return buffer;
        }
        let (tensor, tiles) = (&self.tensors[id.index()], self.program.target.tiles());
        let is_spread = wanted.is_none();
        let layout = wanted.unwrap_or_else(|| Layout::spread(tensor.len, tiles));
        let buffer = match &tensor.source {
            Source::Input(input) => {
                let to =
                    self.buffer(tensor.dtype, tensor.node, layout, Home::Temporary { offset: 0 });
                self.move_data(Step::StreamIn { input: *input, to });
                self.taken_bytes += self.program[to].tile_bytes;
                to
            }
            Source::Resident(load) => {
                let first_tile = if is_spread { self.next_tile } else { 0 };
                self.next_tile = (first_tile + layout.tiles) % tiles;
                let home = Home::Resident {
                    load: Box::new(load.clone()),
                    first_tile,
                    offsets: Vec::new(),
                };
                self.buffer(tensor.dtype, tensor.node, layout, home)
            }
            Source::Computed => unreachable!("an operator runs before its readers"),
        };
        self.buffers[id.index()] = Some(buffer);
        buffer
    }

    fn buffer(&mut self, dtype: DType, node: NodeId, layout: Layout, home: Home) -> BufferId {
        let (tiles, tile_bytes) = (layout.tiles, layout.tile_len() * dtype.size());
        let layout = Some(Arc::new(layout));
        self.program.add(Buffer { dtype, node, layout, tiles, tile_bytes, home })
    }

    /// Streams the outputs, and only then commits the updates: by now the run cannot fail.
    fn finish(mut self, ops: &OpGraph) -> Program {
        for (output, Value { tensor, view, .. }) in ops.outputs.iter().enumerate() {
            let from = self.place(*tensor, None);
            self.move_data(Step::StreamOut { output, from, view: view.clone() });
        }
        let stores = self.stores(&ops.updates);
        if !stores.is_empty() {
            self.move_data(Step::Commit(stores));
        }
        self.program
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
        reads: [&[Read { dtype, view, spans }], rest].concat(),
        arity: 1,
        dtype: work.dtype,
        stages,
    };
    (Arc::new(kernel), Arc::new(merge))
}
