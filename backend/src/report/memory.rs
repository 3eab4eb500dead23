//! The memory that each tile needs, and what fills the fullest.

use super::{ChipReport, peak::Peak};
use crate::{
    LiveTensor, OutOfMemory, Target,
    error::Shortage,
    geometry::volume,
    program::{Buffer, Executable, Place, Program, lifetimes, live_bytes},
};
use std::{cmp::Reverse, collections::HashMap};

/// How many tensors an error lists.
const LISTED: usize = 5;

/// The memory that a program needs: code, parameters, temporary buffers and the gaps between them.
///
/// On several chips, what concerns tiles or DRAM is of the fullest chip, and totals are of all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Memory {
    bytes_by_tile: Vec<usize>,
    capacity: Option<usize>,
    dram_bytes: usize,
    dram_capacity: usize,
    total_bytes: usize,
    least_chips: usize,
    resident_bytes: usize,
    code_bytes: usize,
    /// For each step.
    pub(super) live: Vec<Live>,
    pub(super) peak: Peak,
}

/// The bytes of the tensors that are live at one step, parameters included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Live {
    pub all_tiles: u64,
    pub worst_tile: u64,
}

impl Memory {
    pub(super) fn of(program: &Program) -> Self {
        let residents = program.buffers.iter().filter(|buffer| buffer.is_resident());
        let mut memory = Self {
            bytes_by_tile: program.bytes_by_tile(),
            capacity: program.target.tile_bytes(),
            dram_bytes: program.dram_bytes(),
            dram_capacity: program.target.dram_bytes().unwrap_or(0),
            total_bytes: 0,
            least_chips: 1,
            resident_bytes: residents.map(Buffer::tensor_bytes).sum(),
            code_bytes: program.target.reserved_bytes(),
            live: Vec::new(),
            peak: Peak::default(),
        };
        memory.live = live_by_step(program, memory.worst_tile());
        memory
    }

    /// The I/O tiles come last, and share what they buffer evenly.
    pub(super) fn with_io_tiles(mut self, target: &Target, buffered_bytes: usize) -> Self {
        let io_tiles = target.tiles() - self.bytes_by_tile.len();
        let each = target.reserved_bytes() + buffered_bytes.div_ceil(io_tiles.max(1));
        self.bytes_by_tile.resize(target.tiles(), each);
        self.total_bytes = self.bytes_by_tile.iter().copied().fold(0, usize::saturating_add);
        self
    }

    /// From that of each stage, with why the model does not fit if it does not.
    pub(super) fn of_all(
        executable: &Executable,
        target: &Target,
        mut stages: Vec<Self>,
        chips: &[ChipReport],
    ) -> (Self, Option<OutOfMemory>) {
        let fullness = |&stage: &usize| {
            let it = &stages[stage];
            let excess = it.dram_bytes.saturating_sub(it.dram_capacity);
            (!it.fits(), excess, it.max_tile_bytes(), Reverse(stage))
        };
        let fullest = (0..stages.len()).max_by_key(fullness).expect("there is a stage");
        let sum =
            |of: fn(&ChipReport) -> usize| chips.iter().map(of).fold(0, usize::saturating_add);
        let needed = stages[fullest].total_bytes.saturating_add(stages[fullest].dram_bytes);
        let memory = Self {
            peak: Peak::of(&executable.stages[fullest], needed, target.tiles()),
            total_bytes: sum(ChipReport::total_bytes),
            resident_bytes: sum(ChipReport::resident_bytes),
            least_chips: least_chips(executable, target),
            ..stages.swap_remove(fullest)
        }
        .with_replicas_in_turn(executable);
        let chip =
            (chips.len() > 1).then_some((fullest * executable.arrangement.width, chips.len()));
        let error = memory.explain_overflow(&executable.stages[fullest], chip);
        (memory, error)
    }

    /// Replicas that have no chips of their own share only the parameters that stay as they are.
    fn with_replicas_in_turn(mut self, executable: &Executable) -> Self {
        let more =
            executable.batch_loop().replicas().saturating_sub(executable.arrangement.replicas);
        let updated = executable.updated().into_iter().flatten();
        let updated: usize = updated.map(|at| executable[at.stage][at.buffer].tensor_bytes()).sum();
        let own = self.total_bytes.saturating_sub(self.resident_bytes).saturating_add(updated);
        self.total_bytes = self.total_bytes.saturating_add(own.saturating_mul(more));
        self.resident_bytes = self.resident_bytes.saturating_add(updated.saturating_mul(more));
        self
    }

    /// Whether every tile and every DRAM has the memory that it needs.
    pub fn fits(&self) -> bool {
        self.capacity.is_none_or(|capacity| self.max_tile_bytes() <= capacity)
            && self.dram_bytes <= self.dram_capacity
    }

    /// The bytes that each tile needs.
    pub fn bytes_by_tile(&self) -> &[usize] {
        &self.bytes_by_tile
    }

    /// The first of the tiles that need the most.
    pub fn worst_tile(&self) -> usize {
        (0..self.bytes_by_tile.len())
            .min_by_key(|&tile| Reverse(self.bytes_by_tile[tile]))
            .unwrap_or(0)
    }

    /// The bytes that the worst tile needs.
    pub fn max_tile_bytes(&self) -> usize {
        self.bytes_by_tile[self.worst_tile()]
    }

    /// The bytes that all tiles need together.
    pub fn total_bytes(&self) -> usize {
        self.total_bytes
    }

    /// The bytes that it needs of DRAM.
    pub fn dram_bytes(&self) -> usize {
        self.dram_bytes
    }

    /// How many chips could hold the parameters and the largest other tensor, if nothing else took room.
    /// Each replica of a data flow needs its own.
    pub fn least_chips(&self) -> usize {
        self.least_chips
    }

    /// The size of the parameters and constants, which stay on the tiles or in DRAM.
    pub fn resident_bytes(&self) -> usize {
        self.resident_bytes
    }

    /// What code takes of each tile that computes: the target's reserve, and what the program adds.
    pub fn code_bytes(&self) -> usize {
        self.code_bytes
    }

    fn explain_overflow(
        &self,
        program: &Program,
        chip: Option<(usize, usize)>,
    ) -> Option<OutOfMemory> {
        let tile_bytes = self.capacity.filter(|_| !self.fits())?;
        let (shortage, tile, needed, available) = match self.dram_bytes > self.dram_capacity {
            true => (Shortage::Dram, program.target.tiles(), self.dram_bytes, self.dram_capacity),
            false => (
                Shortage::Tile(self.worst_tile()),
                self.worst_tile(),
                self.max_tile_bytes(),
                tile_bytes,
            ),
        };
        let lives = program.buffers.iter().zip(lifetimes(program));
        let on_tile = lives.filter(|(it, _)| is_on_tile(program, it, tile));
        let (residents, temporaries): (Vec<_>, Vec<_>) =
            on_tile.partition(|(it, _)| it.is_resident());

        let live = live_by_step(program, tile).into_iter().map(|live| live.worst_tile);
        let step = live.enumerate().min_by_key(|&(_, live)| Reverse(live)).map_or(0, |it| it.0);

        let live = temporaries.iter().filter(|(_, life)| life.contains(&step));
        let mut live: Vec<&Buffer> = live.chain(&residents).map(|(buffer, _)| *buffer).collect();
        live.sort_by_key(|buffer| Reverse(buffer.tile_bytes));
        let graph = &program.graph;
        let largest = live.iter().take(LISTED).map(|buffer| LiveTensor {
            tensor: graph.info(buffer.node),
            place: graph.origin_of(buffer.node).place().clone(),
            is_received: buffer.layout.is_none(),
            bytes: buffer.tile_bytes,
        });
        let node = program.steps.get(step).and_then(|step| program.node_of(step));
        Some(OutOfMemory {
            target: program.target.name().into(),
            chip,
            shortage,
            least_chips: self.least_chips,
            step,
            operator: node.map(|node| graph.origin_of(node).clone()),
            needed,
            available,
            reserved: if shortage == Shortage::Dram { 0 } else { program.target.reserved_bytes() },
            resident: residents.iter().map(|(buffer, _)| buffer.tile_bytes).sum(),
            largest: largest.collect(),
        })
    }
}

fn least_chips(executable: &Executable, target: &Target) -> usize {
    let (graph, mut residents, mut largest) = (executable.graph(), HashMap::new(), 0);
    for buffer in executable.stages.iter().flat_map(|program| &program.buffers) {
        let (stored, node) = (buffer.whole_len() * buffer.dtype.size(), &graph[buffer.node]);
        // Partial results and pieces that overlap take more than they have to.
        let bytes = stored.min(volume(&node.shape) * node.dtype.size());
        let known = if buffer.is_resident() {
            residents.entry(buffer.node).or_default()
        } else {
            &mut largest
        };
        *known = bytes.max(*known);
    }
    let all = residents.into_values().fold(largest, usize::saturating_add);
    let Some(chip) = target.chip() else { return 1 };
    all.div_ceil(chip.capacity().max(1)).max(1).saturating_mul(executable.batch_loop().replicas())
}

/// DRAM counts as the tile after the last.
fn is_on_tile(program: &Program, buffer: &Buffer, tile: usize) -> bool {
    let tiles = program.target.tiles();
    match buffer.place {
        Place::Tiles => tile < tiles && (tile + tiles - buffer.first_tile()) % tiles < buffer.tiles,
        Place::Dram => tile == tiles,
    }
}

fn live_by_step(program: &Program, worst_tile: usize) -> Vec<Live> {
    let (lifetimes, steps) = (lifetimes(program), program.steps.len());
    let by_step = |copies: &dyn Fn(&Buffer) -> usize| {
        let lives = program.buffers.iter().zip(&lifetimes).map(|(buffer, life)| {
            let life = if buffer.is_resident() { 0..steps } else { life.clone() };
            (life, buffer.tile_bytes.saturating_mul(copies(buffer)))
        });
        Vec::from_iter(live_bytes(steps, lives).map(|bytes| bytes as u64)).into_iter()
    };
    let all = by_step(&|buffer| if buffer.place == Place::Tiles { buffer.tiles } else { 0 });
    let worst = by_step(&|buffer| is_on_tile(program, buffer, worst_tile).into());
    all.zip(worst).map(|(all_tiles, worst_tile)| Live { all_tiles, worst_tile }).collect()
}
