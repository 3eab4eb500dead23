//! The reported memory, against the bytes that literal mode writes.

use super::{Flow, Trial, for_random_programs};
use crate::{
    geometry::{Region, volume},
    ops::Data,
    program::{BufferId, Exchange, Program, Step},
    run::{Machine, System},
};
use std::ops::Range;

#[test]
fn reported_memory_is_the_reserve_and_what_is_touched_and_the_gaps() {
    // A branch that is not taken touches nothing.
    for_random_programs(
        |_| Flow::Straight,
        |trial| {
            let (program, memory) = (&trial.program.stages[0], trial.report.memory());
            let touched = touched(trial);
            let reserve = program.target.reserved_bytes();
            let mut is_gap: Vec<_> =
                memory.bytes_by_tile().iter().map(|&len| vec![true; len]).collect();
            is_gap.iter_mut().for_each(|tile| tile[..reserve].fill(false));
            let mut tops = vec![reserve; is_gap.len()];
            for (id, buffer) in program.buffers() {
                let tile = |index| (buffer.first_tile() + index) % is_gap.len();
                let tiles: Vec<usize> = (0..buffer.tiles).map(tile).collect();
                for (index, &tile) in tiles.iter().enumerate() {
                    tops[tile] = tops[tile].max(buffer.offset(index) + buffer.tile_bytes);
                }
                for (index, range) in contents(program, id) {
                    assert!(range.end <= buffer.tile_bytes);
                    is_gap[tiles[index]][buffer.offset(index)..][range].fill(false);
                }
            }

            assert_eq!(memory.bytes_by_tile(), tops, "{program}");
            for ((touched, is_gap), &reported) in
                touched.iter().zip(&is_gap).zip(memory.bytes_by_tile())
            {
                let count = |flags: &[bool]| flags.iter().filter(|&&flag| flag).count();
                assert_eq!(reported, reserve + count(touched) + count(is_gap), "{program}");
                assert!(!touched[..reserve].contains(&true), "{program}");
                assert!(!touched.iter().zip(is_gap).any(|(a, b)| a & b), "{program}");
            }
        },
    );
}

/// For each byte of each tile, whether a run writes it: what is written cannot equal two poisons.
fn touched(trial @ Trial { program, inputs, .. }: &Trial) -> Vec<Vec<bool>> {
    let parameters = trial.parameters();
    let [first, second] = [0x55, 0xaa].map(|poison| {
        let mut machine =
            System::new(program, |stage, _| Ok(Machine::poisoned(stage, poison))).unwrap();
        let loaded = machine.load(program, &mut Default::default(), |data| match data {
            Data::Parameter(position) | Data::Stored(position) => Some(&parameters[*position]),
            Data::Constant(values) => Some(values),
        });
        loaded.and_then(|()| machine.run(program, inputs)).unwrap();
        machine.machines.remove(0).remove(0).into_tiles()
    });
    let tiles = first.iter().zip(&second);
    tiles.map(|(a, b)| a.iter().zip(&b[..]).map(|pair| pair != (&0x55, &0xaa)).collect()).collect()
}

/// The parts of a buffer that hold elements, with their positions among its tiles. Blocks at the
/// edges of a tensor leave the rest as a gap.
fn contents(program: &Program, id: BufferId) -> Vec<(usize, Range<usize>)> {
    let size = program[id].dtype.size();
    if let Some(layout) = &program[id].layout {
        let filled = |block: usize| {
            let start = block / layout.tiles * volume(&layout.block) * size;
            (block % layout.tiles, start..start + layout.region(block).len() * size)
        };
        return (0..layout.blocks()).map(filled).collect();
    }
    let mut ranges = Vec::new();
    for step in program.steps.iter().flat_map(|step| step.unrolled().0) {
        let Step::Exchange(Exchange { transfers, partition, .. }) = step else { continue };
        let reads = Vec::from_iter(transfers.iter().filter(|it| it.to == id).map(|it| &it.read));
        let cells = (0..partition.turns()).flat_map(|turn| partition.cells(turn));
        let bytes = |cell: Region| reads.iter().map(|read| read.region(&cell).len() * size).sum();
        ranges.extend(
            cells.take_while(|_| !reads.is_empty()).map(|(tile, cell)| (tile, 0..bytes(cell))),
        );
    }
    ranges
}
