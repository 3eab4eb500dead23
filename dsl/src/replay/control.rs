//! `if`, `for` and `assert!` in the replay.

use super::{
    regions::Agreement,
    state::{MAX_TURNS, Replay, Site},
    value::{Cell, Value},
};
use tilewright_ir::{
    each,
    rules::{Poly, Symbols},
};

/// The branches of an `if` that may be taken.
pub struct Fork {
    pub first: bool,
    pub second: bool,
    /// Whether each may be right only for the sizes that take it.
    is_doubtful: bool,
    /// Whether the run chooses, so that both must agree.
    is_on_data: bool,
}

impl Fork {
    /// Whether the condition may have this value.
    pub const fn may_be(&self, value: bool) -> bool {
        if value { self.first } else { self.second }
    }
}

/// A `for` that assigns `N` variables from outside it.
pub struct Loop<const N: usize> {
    list: Value,
    /// Its length, if every turn is replayed.
    turns: Option<i64>,
    turn: i64,
    /// Those variables when the last turn began.
    before: [Value; N],
    /// What was stored after this is of no use to the next turn.
    mark: Cell,
    /// Where each of those variables is assigned, if the loop is not unrolled.
    carried: Option<[Site; N]>,
}

impl Replay {
    pub const fn fork(&mut self, condition: Value) -> Fork {
        let flag = condition.as_flag();
        self.judge.deferred |= flag.as_int().is_none();
        self.set_doubtful_branches(self.doubtful_branches + flag.is_unknown() as usize);
        let is_doubtful = flag.is_unknown();
        Fork { first: !flag.is(0), second: !flag.is(1), is_doubtful, is_on_data: false }
    }

    /// As [`fork`](Self::fork), for a condition that may be a tensor.
    pub const fn branch(&mut self, site: Site, condition: Value) -> Fork {
        if !matches!(condition, Value::Tensor(..)) {
            return self.fork(condition);
        }
        self.require_rank_0(site, "if", &condition);
        Fork { first: true, second: true, is_doubtful: false, is_on_data: true }
    }

    /// A condition on sizes may make two symbols equal, so inside it only what is wrong for all
    /// sizes is refuted.
    const fn set_doubtful_branches(&mut self, count: usize) {
        self.doubtful_branches = count;
        self.judge.symbols = if count == 0 { Symbols::Generic } else { Symbols::Open };
    }

    /// Ends an `if`. Each branch gives its value, and the variables that either assigns.
    pub const fn merge<const N: usize>(
        &mut self,
        fork: Fork,
        first: [Value; N],
        mut second: [Value; N],
    ) -> [Value; N] {
        self.set_doubtful_branches(self.doubtful_branches - fork.is_doubtful as usize);
        each!(i in 0, N => { second[i] = self.join(first[i], second[i]); });
        second
    }

    /// Ends what [`branch`](Self::branch) started. `sites` say where each value is written.
    pub const fn merge_branches<const N: usize>(
        &mut self,
        fork: Fork,
        sites: [Site; N],
        first: [Value; N],
        second: [Value; N],
    ) -> [Value; N] {
        if fork.is_on_data {
            each!(i in 0, N => { self.require_agreement(sites[i], Agreement::Branches, &first[i], &second[i]); });
        }
        self.merge(fork, first, second)
    }

    /// `a && b` if `absorbing` is false, and `a || b` if it is true. `fork` is on `a`,
    /// which stands for a `b` that is skipped.
    pub const fn logic(&mut self, fork: Fork, absorbing: bool, [a, b]: [Value; 2]) -> Value {
        self.set_doubtful_branches(self.doubtful_branches - fork.is_doubtful as usize);
        let (a, b) = (a.as_flag(), b.as_flag());
        let (absorbing, neutral) = (absorbing as i64, !absorbing as i64);
        let takes_a = a.is(absorbing) || b.is(neutral) || a.is_unknown() && !b.is(absorbing);
        Value::Flag(if takes_a { a } else { b })
    }

    /// Whether an optional value is there, and what it then is.
    pub const fn unwrap(&mut self, optional: Value) -> (Value, Value) {
        match optional {
            Value::Optional(item, present) => (Value::Flag(present), *self.get(item)),
            _ => (Value::Unknown, Value::Unknown),
        }
    }

    pub const fn begin_loop<const N: usize>(&mut self, list: Value) -> Loop<N> {
        let turns = match self.length(&list).as_int() {
            Some(len @ ..=MAX_TURNS) if len <= 0 || !self.is_spent() => Some(len),
            _ => None,
        };
        Loop { list, turns, turn: 0, before: [Value::Unknown; N], mark: self.mark(), carried: None }
    }

    /// As [`begin_loop`](Self::begin_loop), over a range, whose length may be open.
    pub const fn begin_range<const N: usize>(&mut self, range: Value, sites: [Site; N]) -> Loop<N> {
        let (mut state, len) = (self.begin_loop(range), self.length(&range));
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
        state.turn += 1;
        if state.turn == 1 {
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
        let mut holds_cells = false;
        each!(i in 0, N => { holds_cells |= assigned[i].has_cells(); });
        let is_steady = state.turn > 0 && self.are_all_alike(&state.before, assigned);
        if self.failed.is_some() || is_steady && self.is_uniform(&state.list) {
            return None;
        }
        let index = match (state.turns, state.turn) {
            (Some(len), turn) if turn >= len => return None,
            (Some(_), turn) => Poly::int(turn),
            (None, 0) => Poly::UNKNOWN,
            (None, turn) => {
                each!(i in 0, N => { assigned[i] = self.join(state.before[i], assigned[i]); });
                self.defer();
                if turn > 1 || self.is_spent() {
                    return None;
                }
                // The last turn is where an index is likeliest to be out of range.
                self.length(&state.list).sub(&Poly::ONE)
            }
        };
        self.repeats += 1;
        // Going back to the earlier copy of a tuple or list keeps a long loop from filling the store.
        if is_steady {
            *assigned = state.before;
        } else if holds_cells {
            state.mark = self.mark();
        }
        self.release(state.mark, Value::Unknown);
        (state.before, state.turn) = (*assigned, state.turn + 1);
        Some(self.item_at(&state.list, &index))
    }

    /// `operands` are the condition, and then each variable and constant that it mentions.
    pub const fn assert(&mut self, site: Site, claim: &str, operands: &[Value]) {
        let flag = operands[0].as_flag();
        self.judge.deferred |= !flag.is(1);
        if flag.is(0) && self.doubtful_branches == 0 && self.refutes(site, "assert") {
            self.message.push(claim);
            self.write_operands(site, operands, true);
        }
    }
}
