//! Gives every buffer its address on the tiles.

use crate::program::{Buffer, Home, Place, Program, Step, lifetimes, pack};
use std::collections::{BTreeMap, BTreeSet};

/// Deals out temporary buffers that take few tiles, so that they do not pile up on the first ones.
/// For each power of two, the chip is cut into lanes of that many tiles.
pub(crate) struct Lanes {
    tiles: usize,
    /// For each width, how many buffers have been dealt.
    dealt: BTreeMap<usize, usize>,
}

impl Lanes {
    pub fn new(tiles: usize) -> Self {
        Self { tiles, dealt: BTreeMap::new() }
    }

    /// That of the lanes for a buffer on so many tiles. It is even, so that pairs stay pairs.
    fn width(&self, tiles: usize) -> usize {
        let width = tiles.next_power_of_two().max(2);
        if 2 * width > self.tiles { self.tiles } else { width }
    }

    pub fn count(&self, tiles: usize) -> usize {
        self.tiles / self.width(tiles)
    }

    /// The first tile of the next lane for a buffer on so many tiles.
    pub fn next(&mut self, tiles: usize) -> usize {
        let (width, count) = (self.width(tiles), self.count(tiles));
        let dealt = self.dealt.entry(width).or_default();
        *dealt += 1;
        (*dealt - 1) % count * width
    }
}

/// Temporary buffers share the memory above the code by liveness, each at one offset on all of its
/// tiles, and with an area for each width of lane. Above those, each tile stacks its own share of the resident ones, without gaps.
pub(crate) fn allocate(program: &mut Program, lanes: Option<&Lanes>) {
    let alignment = program.target.alignment();
    let mut bottom = program.target.reserved_bytes().next_multiple_of(alignment);
    // A result that overwrites its operand just keeps the operand's bytes for longer.
    let mut lifetimes = lifetimes(program);
    let mut owners: Vec<usize> = (0..lifetimes.len()).collect();
    for compute in program.steps.iter().filter_map(Step::compute) {
        let Some(spent) = compute.overwrites else { continue };
        let (owner, result) = (owners[spent.index()], compute.result.index());
        owners[result] = owner;
        lifetimes[owner].end = std::mem::take(&mut lifetimes[result]).end;
    }
    // Buffers in different lanes never meet, just as if they lived at different times.
    for (buffer, life) in program.buffers.iter().zip(&mut lifetimes) {
        let later = buffer.first_tile() * program.steps.len();
        *life = life.start + later..life.end + later;
    }
    // DRAM is one more area, in a memory of its own. It sorts first, and so comes last.
    let width = |buffer: &Buffer| {
        (buffer.place == Place::Tiles).then(|| lanes.map(|lanes| lanes.width(buffer.tiles)))
    };
    for area in BTreeSet::from_iter(program.buffers.iter().map(width)).into_iter().rev() {
        bottom = if area.is_some() { bottom } else { 0 };
        let bytes = |id| if width(&program[id]) == area { program[id].tile_bytes } else { 0 };
        let (offsets, size) = pack(program, &lifetimes, alignment, bytes);
        for (buffer, &owner) in program.buffers.iter_mut().zip(&owners) {
            if width(buffer) == area
                && let Home::Temporary { offset, .. } = &mut buffer.home
            {
                *offset = bottom + offsets[owner];
            }
        }
        bottom += size;
    }

    let mut tops = program.temporary_tops();
    let tiles = tops.len();
    tops.push(program.dram_top(false));
    for buffer in &mut program.buffers {
        let is_in_dram = buffer.place == Place::Dram;
        if let Home::Resident { first_tile, offsets, .. } = &mut buffer.home {
            offsets.extend((0..buffer.tiles).map(|index| {
                let top = &mut tops[if is_in_dram { tiles } else { (*first_tile + index) % tiles }];
                let offset = top.next_multiple_of(alignment);
                *top = offset + buffer.tile_bytes;
                offset
            }));
        }
    }
}
