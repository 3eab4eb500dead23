//! `for` in the replay.

use super::{
    regions::Agreement,
    state::{Replay, Site},
    value::{Cell, Value},
};
use tilewright_ir::{
    each,
    rules::{Poly, Text},
};

/// What the macro knows of the body of a loop.
#[derive(Clone, Copy)]
pub struct LoopBody {
    pub steps: usize,
    pub reads_item: bool,
}

/// Which turn was replayed last. A loop whose turns are unknown, or too many, goes through all three.
#[derive(Clone, Copy)]
enum Stage {
    /// So many turns, from the first.
    Counted(i64),
    /// A turn of any index. It takes every branch, of which some may suit only the shapes that other
    /// turns leave, so all that it shows is what the loop may change.
    Probe { was_probing: bool },
    /// Where an index is likeliest to be out of range.
    Last,
}

/// A `for` that assigns `N` variables from outside it.
pub struct Loop<const N: usize> {
    list: Value,
    steps: usize,
    /// Whether a turn depends on more than those variables.
    varies: bool,
    stage: Stage,
    /// Those variables when the last turn began.
    before: [Value; N],
    /// What was stored after this is of no use to the next turn.
    mark: Cell,
    /// Where each of those variables is assigned, if the loop is not unrolled.
    carried: Option<[Site; N]>,
}

impl Replay {
    pub const fn begin_loop<const N: usize>(&mut self, list: Value, body: LoopBody) -> Loop<N> {
        Loop {
            list,
            steps: body.steps + 1,
            varies: body.reads_item && !self.is_uniform(&list),
            stage: Stage::Counted(0),
            before: [Value::Unknown; N],
            mark: self.mark(),
            carried: None,
        }
    }

    /// As [`begin_loop`](Self::begin_loop), over a range, whose length may be open.
    pub const fn begin_range<const N: usize>(
        &mut self,
        range: Value,
        body: LoopBody,
        sites: [Site; N],
    ) -> Loop<N> {
        let (mut state, len) = (self.begin_loop(range, body), self.length(&range));
        if !len.is_unknown() && len.symbol_set() & self.open_symbols != 0 {
            state.carried = Some(sites);
        }
        state
    }

    /// The one turn that stands for all of a loop that is not unrolled.
    const fn any_turn<const N: usize>(
        &mut self,
        state: &mut Loop<N>,
        sites: &[Site; N],
        assigned: &mut [Value; N],
    ) -> Option<Value> {
        if matches!(state.stage, Stage::Counted(_)) {
            state.stage = Stage::Last;
            // A caller that gives the length a number has it unrolled.
            self.defer();
            state.before = *assigned;
            let index = self.enter_index();
            return Some(self.item_at(&state.list, &index));
        }
        self.leave_index();
        each!(i in 0, N => { self.require_agreement(sites[i], Agreement::For, &state.before[i], &assigned[i]); });
        *assigned = state.before;
        self.release(state.mark, Value::Unknown);
        None
    }

    /// The item of the next turn that could show something new.
    pub const fn turn<const N: usize>(
        &mut self,
        state: &mut Loop<N>,
        assigned: &mut [Value; N],
    ) -> Option<Value> {
        if let Some(sites) = state.carried {
            return self.any_turn(state, &sites, assigned);
        }
        let is_first = matches!(state.stage, Stage::Counted(0));
        self.varying_loops -= (state.varies && !is_first) as usize;
        if let Stage::Probe { was_probing } = state.stage {
            each!(i in 0, N => { assigned[i] = self.join(state.before[i], assigned[i]); });
            (self.is_probing, self.failed, self.message) = (was_probing, None, Text::EMPTY);
        }
        let is_steady = !is_first && self.are_all_alike(&state.before, assigned);
        if self.failed.is_some()
            || is_steady && !state.varies && matches!(state.stage, Stage::Counted(_))
        {
            return None;
        }
        let Some(index) = self.next_index(state, assigned) else { return None };
        self.varying_loops += state.varies as usize;
        self.repeated_steps += if is_first { 0 } else { state.steps };
        let mut holds_cells = false;
        each!(i in 0, N => { holds_cells |= assigned[i].has_cells(); });
        // Going back to the earlier copy of a tuple or list keeps a long loop from filling the store.
        if is_steady {
            *assigned = state.before;
        } else if holds_cells {
            state.mark = self.mark();
        }
        self.release(state.mark, Value::Unknown);
        state.before = *assigned;
        Some(self.item_at(&state.list, &index))
    }

    const fn next_index<const N: usize>(
        &mut self,
        state: &mut Loop<N>,
        assigned: &mut [Value; N],
    ) -> Option<Poly> {
        let len = self.length(&state.list);
        if let Stage::Counted(turn) = state.stage {
            match len.as_int() {
                Some(len) if turn >= len => return None,
                known if turn == 0 || known.is_some() && !self.is_spent() => {
                    state.stage = Stage::Counted(turn + 1);
                    return Some(Poly::int(turn));
                }
                _ => {}
            }
        }
        self.defer();
        if matches!(state.stage, Stage::Last) || len.as_int().is_none() {
            each!(i in 0, N => { assigned[i] = self.join(state.before[i], assigned[i]); });
        }
        match state.stage {
            Stage::Last => None,
            Stage::Counted(_) if self.is_overspent() => {
                *assigned = [Value::Unknown; N];
                None
            }
            Stage::Counted(_) => {
                state.stage = Stage::Probe { was_probing: self.is_probing };
                self.is_probing = true;
                Some(Poly::UNKNOWN)
            }
            Stage::Probe { .. } => {
                state.stage = Stage::Last;
                Some(len.sub(&Poly::ONE))
            }
        }
    }
}
