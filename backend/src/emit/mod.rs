//! Writes the steps of a program: those that move data, around those that an engine gives for
//! each operator.

mod controls;

use crate::{
    Target,
    allocate::{Lanes, allocate},
    geometry::Layout,
    ops::{Action, Control, Op, OpGraph, Source, TensorId, Value},
    program::{Buffer, BufferId, Home, Program, Step},
};
use controls::{Open, held_by_regions};
use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
    vec,
};
use tilewright_ir::{
    DType,
    valid::{NodeId, ValidGraph},
};

pub(crate) struct Emitter<'a> {
    pub program: Program,
    pub ops: &'a OpGraph,
    /// What has to come before each movement of data.
    barrier: Option<Step>,
    /// For each tensor, where it is, once it is anywhere.
    pub buffers: Vec<Option<BufferId>>,
    /// For each tensor, the reads still to come.
    pub readers: Vec<usize>,
    /// An estimate of what the temporary tensors take of the fullest tile now.
    pub live_bytes: usize,
    /// Where the next resident tensor that is spread out begins.
    next_tile: usize,
    /// Without these, every temporary tensor begins at the first tile.
    pub lanes: Option<Lanes>,
    /// The parameters that have a next value.
    updated: HashSet<TensorId>,
    /// The buffers that pass from turn to turn.
    carried: HashSet<BufferId>,
    /// What each region that is still to come holds.
    held: vec::IntoIter<BTreeSet<TensorId>>,
    open: Vec<Open>,
}

impl<'a> Emitter<'a> {
    pub fn new(
        graph: &Arc<ValidGraph>,
        ops: &'a OpGraph,
        target: &Target,
        barrier: Option<Step>,
    ) -> Self {
        let (mut readers, held) = (vec![0; ops.tensors.len()], held_by_regions(ops));
        let results = ops.outputs.iter().chain(ops.updates.iter().map(|(_, value)| value));
        let operands = ops.ops.iter().flat_map(|op| op.operands.iter().copied());
        let controlled =
            ops.controls.iter().flat_map(Control::operands).chain(held.iter().flatten().copied());
        for tensor in operands.chain(controlled).chain(results.map(|value| value.tensor)) {
            readers[tensor.index()] += 1;
        }
        Self {
            program: Program::new(graph.clone(), target.clone()),
            ops,
            barrier,
            buffers: vec![None; ops.tensors.len()],
            readers,
            live_bytes: 0,
            next_tile: 0,
            lanes: None,
            updated: ops.updates.iter().map(|(parameter, _)| *parameter).collect(),
            carried: HashSet::new(),
            held: held.into_iter(),
            open: Vec::new(),
        }
    }

    /// `compute` adds the steps of an operator, and gives the buffer of its result.
    pub fn emit(mut self, mut compute: impl FnMut(&mut Self, &Op) -> BufferId) -> Program {
        for action in self.ops.actions() {
            match action {
                Action::Op(op) => {
                    let result = compute(&mut self, op);
                    self.produce(op.result, result);
                    op.operands.iter().for_each(|&tensor| self.consume(tensor));
                }
                Action::Control(control) => self.control(control),
            }
        }
        // The outputs come first, so that the run cannot fail once it has committed.
        for (output, Value { tensor, view, .. }) in self.ops.outputs.iter().enumerate() {
            let from = self.place(*tensor, None);
            self.move_data(Step::StreamOut { output, from, view: view.clone() });
        }
        let stores = self.stores(&self.ops.updates);
        if !stores.is_empty() {
            self.move_data(Step::Commit(stores));
        }
        allocate(&mut self.program, self.lanes.as_ref());
        self.program
    }

    /// Whether nothing needs a tensor's buffer after the read that is being emitted.
    pub fn is_spent(&self, tensor: TensorId) -> bool {
        let is_carried = self.buffers[tensor.index()].is_some_and(|it| self.carried.contains(&it));
        let stays = matches!(self.ops.tensors[tensor.index()].source, Source::Resident(_));
        self.readers[tensor.index()] == 1 && !is_carried && !stays
    }

    /// What a tensor that has been placed adds to [`live_bytes`](Self::live_bytes).
    pub fn temporary_bytes_of(&self, tensor: TensorId) -> usize {
        self.temporary_bytes(self.buffers[tensor.index()].expect("it has been read"))
    }

    fn produce(&mut self, tensor: TensorId, buffer: BufferId) -> BufferId {
        self.buffers[tensor.index()] = Some(buffer);
        self.live_bytes += self.temporary_bytes(buffer);
        buffer
    }

    /// Counts one read as done.
    fn consume(&mut self, tensor: TensorId) {
        self.readers[tensor.index()] -= 1;
        if self.readers[tensor.index()] == 0 {
            self.live_bytes -= self.temporary_bytes_of(tensor);
        }
    }

    fn temporary_bytes(&self, buffer: BufferId) -> usize {
        let buffer = &self.program[buffer];
        let lanes = self.lanes.as_ref().map_or(1, |lanes| lanes.count(buffer.tiles));
        if buffer.is_resident() { 0 } else { buffer.tile_bytes / lanes }
    }

    pub fn move_data(&mut self, step: Step) {
        self.program.steps.extend(self.barrier.clone());
        self.program.steps.push(step);
    }

    /// The tensor's buffer. An input or a resident tensor gets one when it is first needed.
    pub fn place(&mut self, id: TensorId, wanted: Option<Layout>) -> BufferId {
        if let Some(buffer) = self.buffers[id.index()] {
            return buffer;
        }
        let (tensor, tiles) = (&self.ops.tensors[id.index()], self.program.target.tiles());
        let is_spread = wanted.is_none();
        let layout = wanted.unwrap_or_else(|| Layout::spread(tensor.len, tiles));
        let buffer = match &tensor.source {
            Source::Input(input) => {
                let to = self.temporary(tensor.dtype, tensor.node, layout);
                self.move_data(Step::StreamIn { input: *input, to });
                self.live_bytes += self.temporary_bytes(to);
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

    pub fn temporary(&mut self, dtype: DType, node: NodeId, layout: Layout) -> BufferId {
        let first_tile = self.first_tile_for(layout.tiles);
        self.buffer(dtype, node, layout, Home::Temporary { first_tile, offset: 0 })
    }

    /// Where the next temporary tensor on so many tiles begins.
    pub fn first_tile_for(&mut self, tiles: usize) -> usize {
        self.lanes.as_mut().map_or(0, |lanes| lanes.next(tiles))
    }

    pub fn buffer(&mut self, dtype: DType, node: NodeId, layout: Layout, home: Home) -> BufferId {
        let (tiles, tile_bytes) = (layout.tiles, layout.tile_len() * dtype.size());
        let layout = Some(Arc::new(layout));
        self.program.add(Buffer { dtype, node, layout, tiles, tile_bytes, home })
    }
}
