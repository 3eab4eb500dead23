//! `if` and `assert!` in the replay.

use super::{
    regions::Agreement,
    state::{Replay, Site},
    value::Value,
};
use tilewright_ir::{
    each,
    rules::{Facts, Symbols},
};

/// The branches of an `if` that may be taken.
pub struct Fork {
    pub first: bool,
    pub second: bool,
    /// Whether each may be right only for the sizes that take it.
    is_doubtful: bool,
    /// Whether the run chooses, so that both must agree.
    is_on_data: bool,
    /// What held before, if an assertion in a branch says nothing of the sizes that skip it.
    facts: Option<Facts>,
}

impl Fork {
    /// Whether the condition may have this value.
    pub const fn may_be(&self, value: bool) -> bool {
        if value { self.first } else { self.second }
    }
}

impl Replay {
    pub const fn fork(&mut self, condition: Value) -> Fork {
        let flag = condition.as_flag();
        self.judge.deferred |= flag.as_int().is_none();
        self.set_doubtful_branches(self.doubtful_branches + flag.is_unknown() as usize);
        let is_doubtful = flag.is_unknown();
        let facts = if flag.as_int().is_none() { Some(self.judge.facts) } else { None };
        Fork { first: !flag.is(0), second: !flag.is(1), is_doubtful, is_on_data: false, facts }
    }

    /// As [`fork`](Self::fork), for a condition that may be a tensor.
    pub const fn branch(&mut self, site: Site, condition: Value) -> Fork {
        if !matches!(condition, Value::Tensor(..)) {
            return self.fork(condition);
        }
        self.require_rank_0(site, "if", &condition);
        Fork { first: true, second: true, is_doubtful: false, is_on_data: true, facts: None }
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
        if let Some(facts) = fork.facts {
            self.judge.facts = facts;
        }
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

    /// Takes it for granted that two sizes are equal, since an assertion says so.
    pub const fn assume(&mut self, sides: [Value; 2]) {
        if let [Value::Integer(a, _), Value::Integer(b, _)] = &sides
            && !self.depends_on_index(&a.sub(b))
        {
            self.judge.facts.add(a, b);
        }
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
