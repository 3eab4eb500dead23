//! The engine of a chip: it cuts each operator over the tiles, and simulates them.

mod attention;
mod chips;
mod dialect;
mod estimate;
mod forms;
mod groups;
mod inbox;
mod long_rows;
mod parts;
mod place;
mod recomputing;
mod search;
mod sorting;
mod spilling;
mod stashing;
mod streaming;
mod verify;

pub(crate) use chips::lower;
pub(crate) use groups::TileComputer;
pub(crate) use verify::verify;

use crate::{
    Precision, Target,
    allocate::Lanes,
    emit::Emitter,
    ops::{OpGraph, translate},
    program::{Assumed, BatchLoop, Buffer, Program, Step, timing::of_step},
    target::Chip,
};
use dialect::TileDialect;
use place::{Placer, Plans, Spreading, Thrift, rung};
use std::{
    borrow::Cow,
    cell::{OnceCell, RefCell},
    sync::Arc,
};
use tilewright_ir::valid::ValidGraph;

/// Once a plan fits, the search for a quicker one ends after at most so many in a row that are not.
const PATIENCE: u64 = 6;

/// Plans one stage.
struct Planner<'a> {
    chip: &'a Chip,
    graph: &'a Arc<ValidGraph>,
    batch_loop: &'a BatchLoop,
    target: &'a Target,
    precision: &'a Precision,
    /// Those of the stage. Without them it has the whole graph, in the forms that suit each attempt.
    ops: Option<&'a OpGraph>,
    plans: &'a RefCell<Plans>,
    frugal: OnceCell<Attempt>,
}

struct Attempt {
    program: Program,
    cycles: u64,
    /// The bytes of the fullest tile.
    needed: usize,
    /// The most of its room that an operator planned to use.
    peak_bytes: usize,
    /// What parameters keep of a tile, where there is DRAM.
    kept_bytes: usize,
}

impl Attempt {
    /// But for a hundredth.
    fn is_no_quicker_than(&self, other: &Self) -> bool {
        other.cycles <= self.cycles.saturating_add(self.cycles / 100)
    }
}

impl Planner<'_> {
    /// The program for these operators, or else for all of the graph. If training does not fit,
    /// large parameters are updated in parts, and then more and more activations are computed again.
    fn stage(&self, ops: Option<&OpGraph>, in_flight: usize) -> Program {
        let plan = |ops: Option<&OpGraph>| {
            let stashing = ops.filter(|_| in_flight > 1).map(|ops| stashing::stash(ops, in_flight));
            Planner { ops: stashing.as_ref().or(ops), frugal: OnceCell::new(), ..*self }.program()
        };
        if !self.graph.trains() {
            return plan(ops);
        }
        let whole = ops.map_or_else(|| Cow::Owned(self.translate_once()), Cow::Borrowed);
        let has_hope =
            |ops: &OpGraph| recomputing::least_bytes(ops, in_flight) <= self.chip.capacity();
        let fits = |best: &Option<Program>| best.as_ref().is_some_and(|it| it.fullness() <= 1.0);
        let mut best = has_hope(&whole).then(|| plan(ops));
        if !fits(&best) {
            let parted = parts::update_in_parts(&whole);
            let mut choices = recomputing::choices(parted.as_ref().unwrap_or(&whole), in_flight);
            choices.splice(..0, parted.map(|ops| recomputing::Choice { ops, recomputed: 0 }));
            for (position, choice) in choices.iter().enumerate() {
                if !fits(&best) && (position + 1 == choices.len() || has_hope(&choice.ops)) {
                    let program =
                        Program { recomputed: choice.recomputed, ..plan(Some(&choice.ops)) };
                    best = best
                        .into_iter()
                        .chain([program])
                        .min_by(|a, b| a.fullness().total_cmp(&b.fullness()));
                }
            }
        }
        best.unwrap_or_else(|| plan(ops))
    }

    /// The operators, in forms that suit most plans.
    fn translate_once(&self) -> OpGraph {
        let room = self.chip.usable_bytes() / 4 * 3;
        self.translate(Thrift { room, spreading: Spreading::AsRead, kept: 0 })
    }

    /// The program may not fit the chip.
    ///
    /// Without DRAM, a plan depends on its [`Thrift`], and not on the size of a tile. That only decides
    /// which plans fit, so more memory adds to the choice, and the memory that a report asks for is enough.
    fn program(&self) -> Program {
        let chip = self.chip;
        if let Some(dram) = chip.dram() {
            return self.with_dram(dram.parameter_share, dram.bytes);
        }
        let roomy =
            self.attempt(Thrift { room: usize::MAX, spreading: Spreading::AsRead, kept: 0 });
        if roomy.needed <= chip.tile_bytes {
            return roomy.program;
        }

        // Spreading only helps where the first tiles have more than their share.
        let temporaries =
            roomy.program.temporary_tops().into_iter().map(|top| top - chip.reserved_bytes);
        let (most, all) = (temporaries.clone().max().unwrap_or(0), temporaries.sum::<usize>());
        let is_piled_up = most > 2 * all / chip.tiles;
        let even = chip.reserved_bytes + most + resident_bytes(&roomy.program);
        let is_uneven = roomy.needed > even + even / 100;
        let last = if is_piled_up { Spreading::Everything } else { Spreading::Parameters };
        let ways = [(Spreading::AsRead, true), (Spreading::Parameters, is_uneven)];
        let mut best: Option<Attempt> = None;
        for (spreading, helps) in ways.into_iter().chain(is_piled_up.then_some((last, true))) {
            // It only saves memory, which is worth nothing if the lack of that cost nothing.
            if best.as_ref().is_none_or(|best| helps && !roomy.is_no_quicker_than(best)) {
                let found = self.descend(&roomy, spreading, last);
                best = best.into_iter().chain(found).min_by_key(|it| it.cycles);
            }
        }
        let program = best.map_or_else(|| self.frugal(last).program.clone(), |best| best.program);
        Program {
            slowdown: cycles_on_tiles(&program) as f64 / roomy.cycles.max(1) as f64,
            ..program
        }
    }

    fn attempt(&self, thrift: Thrift) -> Attempt {
        match self.ops {
            Some(ops) => self.place(ops, thrift),
            None => self.place(&self.translate(thrift), thrift),
        }
    }

    fn translate(&self, thrift: Thrift) -> OpGraph {
        translate(self.graph, self.precision, |uses, activations| {
            TileDialect::new(self.graph, uses, activations, self, thrift)
        })
    }

    fn place(&self, ops: &OpGraph, mut thrift: Thrift) -> Attempt {
        let (chip, mut plans) = (self.chip, self.plans.borrow_mut());
        let mut emitter = Emitter::new(self.graph, ops, self.target, Some(Step::Sync));
        emitter.program.batch_loop = self.batch_loop.clone();
        emitter.lanes = (thrift.spreading == Spreading::Everything).then(|| Lanes::new(chip.tiles));
        let mut kept_bytes = 0;
        if chip.dram().is_some() {
            let spilling;
            (spilling, thrift, kept_bytes) = self.spilling(ops, thrift);
            emitter.spilling = Some(spilling);
        }
        let mut placer = Placer::new(chip, &emitter, thrift, &mut plans);
        let program = emitter.emit(|emitter, op| placer.op(emitter, op));
        let needed = program.bytes_by_tile().into_iter().max().unwrap_or(0);
        Attempt {
            cycles: cycles_on_tiles(&program),
            needed,
            peak_bytes: placer.peak_bytes,
            kept_bytes,
            program,
        }
    }

    /// The plan for which no operator has room to spare.
    fn frugal(&self, last: Spreading) -> &Attempt {
        self.frugal.get_or_init(|| {
            let ways = [Spreading::Parameters, Spreading::Everything].into_iter();
            let attempt = |spreading| self.attempt(Thrift { room: 0, spreading, kept: 0 });
            let attempts = ways.filter(|&way| way <= last).map(attempt);
            attempts.min_by_key(|it| it.needed).expect("there is a way to spread")
        })
    }

    /// An operator knows what is live beside it, but neither the gaps between buffers nor what later
    /// ones need. So a plan can overflow, and then the next has one [`rung`] less of room. Less room
    /// can also lead to a quicker plan, so the first that fits need not be the last.
    fn descend(&self, roomy: &Attempt, spreading: Spreading, last: Spreading) -> Option<Attempt> {
        let available = self.chip.tile_bytes;
        let mut room = self.chip.usable_bytes().checked_sub(resident_bytes(&roomy.program))?;
        if spreading == Spreading::AsRead {
            room = room.min(roomy.peak_bytes.checked_sub(1)?);
        }
        let is_hopeless = |attempt: &Attempt| attempt.needed > available + available / 16;
        let (mut best, mut setbacks) = (None::<Attempt>, 0);
        while !self.frugal.get().is_some_and(is_hopeless) {
            let attempt = self.attempt(Thrift { room: rung(room), spreading, kept: 0 });
            let (peak_bytes, is_far_off) = (attempt.peak_bytes, is_hopeless(&attempt));
            let is_setback = best.as_ref().is_some_and(|best| attempt.is_no_quicker_than(best));
            setbacks = if is_setback { setbacks + 1 } else { 0 };
            if attempt.needed <= available {
                best = best.into_iter().chain([attempt]).min_by_key(|it| it.cycles);
            }
            // Each twentieth that the lack of memory costs is worth one more try.
            let is_settled = best.as_ref().is_some_and(|best| {
                let loss = best.cycles.saturating_sub(roomy.cycles) / (roomy.cycles / 20 + 1);
                roomy.is_no_quicker_than(best) || setbacks >= PATIENCE.min(loss + 2)
            });
            // In the last case, some operator needs far more, whatever it is offered.
            if is_settled || peak_bytes > room + room / 2 {
                break;
            }
            if best.is_none() && is_far_off && peak_bytes > room + room / 8 {
                self.frugal(last);
            }
            let Some(less) = rung(room).min(peak_bytes).checked_sub(1) else { break };
            room = less;
        }
        best
    }
}

/// What the parameters take of the average tile.
fn resident_bytes(program: &Program) -> usize {
    let residents = program.buffers.iter().filter(|buffer| buffer.is_resident());
    residents.map(Buffer::tensor_bytes).sum::<usize>() / program.target.tiles()
}

/// The cycles of a batch. Those of the host link are the same for every plan, and are left out.
fn cycles_on_tiles(program: &Program) -> u64 {
    let steps = program.steps.iter().map(Step::unrolled).zip(Assumed::of(program).times);
    let steps = steps.flat_map(|((body, turns), times)| {
        body.iter().map(move |step| of_step(program, step, turns.saturating_mul(times)))
    });
    steps.map(|cycles| cycles.total() - cycles.host()).fold(0, u64::saturating_add)
}
