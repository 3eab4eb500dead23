//! The state of a replay: its store, its judge and its first error.

use super::{
    configs::ConfigId,
    scope::Scope,
    value::{Cell, Cells, Value},
    warnings::{Lints, Warnings},
};
use tilewright_ir::{
    each,
    rules::{Judge, MAX_SYMBOLS, Symbols, Text},
};

/// Lists and tuples past this many live items are unknown.
const STORE_CELLS: usize = 384;
/// After this many steps in turns and replayed calls, a loop skips to its last turn and a call goes
/// by its signature. After half as many more, a loop gets one turn. Nested loops and calls would
/// otherwise take exponential time.
const MAX_REPEATED_STEPS: usize = 2048;
/// How many replayed calls are remembered.
pub(super) const REMEMBERED_CALLS: usize = 6;

/// A step of a body: its number, its line, and the source text of each operand, one to a line.
#[derive(Clone, Copy)]
pub struct Site(pub usize, pub u32, pub &'static str);

#[derive(Clone, Copy)]
pub(super) struct RememberedCall {
    pub(super) function: u64,
    pub(super) scope: Scope,
    pub(super) numbers: u64,
    pub(super) result: Value,
}

pub struct Replay {
    store: [Value; STORE_CELLS],
    used: usize,
    pub(crate) judge: Judge,
    /// The names of the outermost function's symbols.
    pub(super) symbols: [&'static str; MAX_SYMBOLS],
    /// What each stands for, if it is a part of a config.
    pub(super) settings: [Option<ConfigId>; MAX_SYMBOLS],
    /// How many it has.
    pub(super) named_symbols: usize,
    /// One bit for each of them that is taken to stay open, so that a loop over it is not unrolled.
    pub(super) open_symbols: u32,
    /// How many such loops are around this step.
    pub(super) open_loops: usize,
    /// How many branches around this step might not be taken for some sizes.
    pub(super) doubtful_branches: usize,
    /// Where the first error is, in the body being replayed.
    pub(super) failed: Option<Site>,
    pub(super) message: Text,
    pub(super) remembered: [Option<RememberedCall>; REMEMBERED_CALLS],
    pub(super) replayed_calls: usize,
    pub(super) depth: usize,
    /// How many frames of rustc's stack the searches for the methods being replayed hold.
    pub frames: usize,
    /// Counts the steps of turns and replayed calls.
    pub(super) repeated_steps: usize,
    /// Whether it has called a function whose own check ran out of steps.
    pub(super) has_costly_callee: bool,
    /// Whether this turn only finds out what a loop changes, so that its mistakes do not count.
    pub(super) is_probing: bool,
    /// How many unrolled loops around this step have turns that differ.
    pub(super) varying_loops: usize,
    pub(super) warnings: Warnings,
    pub(super) allowed: Lints,
    pub(super) allowed_by_callers: Lints,
    /// The number of the site, in the function being checked, of the call that is being replayed.
    pub(super) outermost_call: usize,
}

impl Replay {
    #[expect(clippy::new_without_default, reason = "it is only made in constants")]
    pub const fn new() -> Self {
        Self {
            store: [Value::Unknown; _],
            used: 0,
            judge: Judge::new(Symbols::Generic),
            symbols: ["_"; _],
            settings: [None; _],
            named_symbols: 0,
            open_symbols: 0,
            open_loops: 0,
            doubtful_branches: 0,
            failed: None,
            message: Text::EMPTY,
            remembered: [None; _],
            replayed_calls: 0,
            depth: 0,
            frames: 0,
            repeated_steps: 0,
            has_costly_callee: false,
            is_probing: false,
            varying_loops: 0,
            warnings: Warnings::NONE,
            allowed: Lints::NONE,
            allowed_by_callers: Lints::NONE,
            outermost_call: 0,
        }
    }

    pub(super) const fn is_spent(&self) -> bool {
        self.repeated_steps >= MAX_REPEATED_STEPS
    }

    pub(super) const fn is_overspent(&self) -> bool {
        2 * self.repeated_steps >= 3 * MAX_REPEATED_STEPS
    }

    /// Leaves the rest to a replay with numbers, or to validation.
    pub const fn defer(&mut self) -> Value {
        self.judge.deferred = true;
        Value::Unknown
    }

    /// Whether to write a message for a mistake in sizes. If so, it is started with `operator`.
    pub(super) const fn refutes(&mut self, site: Site, operator: &str) -> bool {
        self.judge.deferred = true;
        if self.failed.is_some() {
            return false;
        }
        self.failed = Some(site);
        self.message.push(operator).push(": ");
        true
    }

    /// Refuses what the language does not have.
    pub const fn unsupported(&mut self, site: Site, kind: &str, name: &str) -> Value {
        if self.failed.is_none() {
            self.failed = Some(site);
            self.message.push("`").push(name).push("` is not ").push(kind).push(" of `graph!`; ");
            self.message.push("call plain Rust with `let y: Tensor![..] = escape!(..);`");
        }
        Value::Unknown
    }

    pub(crate) const fn get(&self, Cell(index): Cell) -> &Value {
        &self.store[index]
    }

    pub(super) const fn items(&self, cells: Cells) -> &[Value] {
        self.store.split_at(cells.first).1.split_at(cells.len).0
    }

    pub(super) const fn item(&self, cells: Cells, index: usize) -> Value {
        self.store[cells.first + index]
    }

    pub(crate) const fn set_item(&mut self, cells: Cells, index: usize, value: Value) {
        self.store[cells.first + index] = value;
    }

    /// Room for `len` values, which hold nothing useful yet.
    pub(crate) const fn reserve(&mut self, len: usize) -> Option<Cells> {
        if len > STORE_CELLS - self.used {
            self.defer();
            return None;
        }
        self.used += len;
        Some(Cells { first: self.used - len, len })
    }

    pub(super) const fn keep_all(&mut self, values: &[Value]) -> Option<Cells> {
        let Some(cells) = self.reserve(values.len()) else { return None };
        each!(i in 0, values.len() => { self.store[cells.first + i] = values[i]; });
        Some(cells)
    }

    pub(super) const fn keep(&mut self, value: &Value) -> Option<Cell> {
        let Some(cells) = self.reserve(1) else { return None };
        self.store[cells.first] = *value;
        Some(Cell(cells.first))
    }

    pub const fn mark(&self) -> Cell {
        Cell(self.used)
    }

    /// Frees what was stored since `mark`, unless `result` may need it.
    pub const fn release(&mut self, mark: Cell, result: Value) -> Value {
        if !result.has_cells() {
            self.used = mark.0;
        }
        result
    }
}
