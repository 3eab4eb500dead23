//! Writes the steps of a program: those that move data, around those that an engine gives for
//! each operator.

mod controls;
mod results;
mod sections;

use crate::{
    Target,
    allocate::{Lanes, allocate},
    geometry::{Dims, Layout},
    ops::{Action, Control, Op, OpGraph, Source, TensorId},
    program::{Buffer, BufferId, Home, Place, Program, Step},
};
use controls::{Open, held_by_regions};
use results::Pending;
use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
    vec,
};
use tilewright_ir::{
    DType,
    sections::Section,
    valid::{NodeId, ValidGraph},
};

/// What goes to DRAM. So do all inputs and outputs.
pub(crate) struct Spilling {
    /// The most of a tile that temporary tensors may take together.
    pub room: usize,
    /// The resident tensors that stay on the tiles.
    pub kept: HashSet<TensorId>,
}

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
    /// `None` for a target without DRAM.
    pub spilling: Option<Spilling>,
    outputs: HashSet<TensorId>,
    /// The parameters that have a next value.
    updated: HashSet<TensorId>,
    /// The buffers that pass from turn to turn.
    carried: HashSet<BufferId>,
    /// What each region that is still to come holds.
    held: vec::IntoIter<BTreeSet<TensorId>>,
    open: Vec<Open>,
    section: Section,
    pending: Pending,
    /// The stash of each tensor that waits for the backward section.
    stashes: Vec<BufferId>,
}

impl<'a> Emitter<'a> {
    pub fn new(
        graph: &Arc<ValidGraph>,
        ops: &'a OpGraph,
        target: &Target,
        barrier: Option<Step>,
    ) -> Self {
        let (mut readers, held) = (vec![0; ops.tensors.len()], held_by_regions(ops));
        let operands = ops.ops.iter().flat_map(|op| op.operands.iter().copied());
        let controlled =
            ops.controls.iter().flat_map(Control::operands).chain(held.iter().flatten().copied());
        for tensor in operands.chain(controlled).chain(ops.results().map(|value| value.tensor)) {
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
            spilling: None,
            outputs: ops.outputs.iter().map(|(_, value)| value.tensor).collect(),
            updated: ops.updates.iter().map(|(parameter, _)| *parameter).collect(),
            carried: HashSet::new(),
            held: held.into_iter(),
            open: Vec::new(),
            section: Section::Forward,
            pending: Pending::of(ops),
            stashes: Vec::new(),
        }
    }

    /// `compute` adds the steps of an operator, and gives the buffer of its result.
    pub fn emit(mut self, mut compute: impl FnMut(&mut Self, &Op) -> BufferId) -> Program {
        self.begin_batch();
        for action in self.ops.actions() {
            match action {
                Action::Op(op) => {
                    let result = compute(&mut self, op);
                    self.produce(op.result, result);
                    op.operands.iter().for_each(|&tensor| self.consume(tensor));
                }
                Action::Control(control) => self.control(control),
            }
            self.commit_early(action);
        }
        self.end_batch();
        allocate(&mut self.program, self.lanes.as_ref());
        self.program
    }

    /// Where an input or a resident tensor goes.
    pub fn place_for(&self, id: TensorId) -> Place {
        let is_kept = self.spilling.as_ref().is_none_or(|spilling| spilling.kept.contains(&id));
        if is_kept { Place::Tiles } else { Place::Dram }
    }

    /// Whether a new temporary tensor should go to DRAM, if it would take so much of a tile.
    pub fn spills(&self, tile_bytes: usize) -> bool {
        self.spilling.as_ref().is_some_and(|spilling| self.live_bytes + tile_bytes > spilling.room)
    }

    /// Whether nothing but the host reads a tensor.
    pub fn only_leaves(&self, id: TensorId) -> bool {
        self.readers[id.index()] == 1 && self.outputs.contains(&id)
    }

    /// Whether nothing needs a tensor's buffer after the read that is being emitted.
    pub fn is_spent(&self, tensor: TensorId) -> bool {
        let lasts = |buffer| self.carried.contains(&buffer) || self.program[buffer].is_resident();
        let stays =
            self.ops[tensor].is_resident() || self.buffers[tensor.index()].is_some_and(lasts);
        self.readers[tensor.index()] == 1 && !stays
    }

    /// What a tensor that has been placed adds to [`live_bytes`](Self::live_bytes).
    pub fn temporary_bytes_of(&self, tensor: TensorId) -> usize {
        self.temporary_bytes(self.buffers[tensor.index()].expect("it has been read"))
    }

    fn produce(&mut self, tensor: TensorId, buffer: BufferId) -> BufferId {
        self.buffers[tensor.index()] = Some(buffer);
        self.program.buffers[buffer.index()].cut = self.ops[tensor].cut;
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
        if buffer.is_resident() || buffer.place == Place::Dram {
            0
        } else {
            buffer.tile_bytes / lanes
        }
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
        let (dtype, node, place) = (tensor.dtype, tensor.node, self.place_for(id));
        let buffer = match &tensor.source {
            Source::Input(input) => {
                let to = match place {
                    Place::Tiles => self.temporary(dtype, node, layout),
                    Place::Dram => self.in_dram(dtype, node, tensor.len, Home::TEMPORARY),
                };
                self.move_data(Step::StreamIn { input: *input, to });
                self.live_bytes += self.temporary_bytes(to);
                to
            }
            Source::Resident(load) => {
                let load = Box::new(load.clone());
                let home = |first_tile| Home::Resident { load, first_tile, offsets: Vec::new() };
                match place {
                    Place::Tiles => {
                        let first_tile = if is_spread { self.next_tile } else { 0 };
                        self.next_tile = (first_tile + layout.tiles) % tiles;
                        self.buffer(dtype, node, layout, home(first_tile))
                    }
                    Place::Dram => self.in_dram(dtype, node, tensor.len, home(0)),
                }
            }
            Source::Computed => unreachable!("an operator runs before its readers"),
        };
        self.buffers[id.index()] = Some(buffer);
        self.program.buffers[buffer.index()].cut = tensor.cut;
        buffer
    }

    pub fn temporary(&mut self, dtype: DType, node: NodeId, layout: Layout) -> BufferId {
        if self.spills(layout.tile_len() * dtype.size()) {
            return self.in_dram(dtype, node, layout.len(), Home::TEMPORARY);
        }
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
        self.program.add(Buffer {
            dtype,
            node,
            layout,
            tiles,
            tile_bytes,
            home,
            place: Place::Tiles,
            cut: None,
        })
    }

    pub fn in_dram(&mut self, dtype: DType, node: NodeId, len: usize, home: Home) -> BufferId {
        let layout = Layout::new(Dims::from_slice(&[len]), Dims::from_slice(&[len.max(1)]), 1);
        let buffer = self.buffer(dtype, node, layout, home);
        self.program.buffers[buffer.index()].place = Place::Dram;
        buffer
    }
}
