//! Deciding facts about dimensions, and remembering whether any had to wait.

use super::{poly::Poly, shape::Shape};

/// How to read the symbols in a shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symbols {
    /// As in a generic function, which has to work for all sizes: distinct symbols are unequal.
    /// A deferred rule gives the shape that it has for large sizes.
    Generic,
    /// As in a graph that waits for its sizes: two symbols may turn out equal. A deferred rule
    /// gives only dimensions that hold whenever validation passes.
    Open,
}

/// The equalities that assertions have stated.
#[derive(Clone, Copy, Debug)]
pub struct Facts {
    /// Symbols, each with its value in terms of those that no earlier fact replaces.
    values: [(usize, Poly); Self::CAPACITY],
    count: usize,
    /// One bit for each symbol of any other equality, which may then equal anything.
    related: u32,
}

impl Facts {
    const CAPACITY: usize = 4;

    /// Adds that `a == b`.
    pub const fn add(&mut self, a: &Poly, b: &Poly) {
        let difference = self.apply(&a.sub(b));
        match difference.isolate() {
            Some(value) if self.count < Self::CAPACITY => {
                self.values[self.count] = value;
                self.count += 1;
            }
            _ => self.related |= difference.symbol_set(),
        }
    }

    pub(super) const fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// `shape` with each dimension in one form for all that the facts make equal.
    pub const fn shape(&self, shape: &Shape) -> Shape {
        let mut shape = *shape;
        if self.count > 0 {
            each!(i in 0, shape.rank => { shape.dims[i] = self.apply(&shape.dims[i]); });
        }
        shape
    }

    /// `dim` in a form that is the same for all that the facts make equal to it.
    pub(super) const fn apply(&self, dim: &Poly) -> Poly {
        let mut dim = *dim;
        each!(i in 0, self.count => { dim = dim.substitute(self.values[i].0, &self.values[i].1); });
        dim
    }
}

/// Answers a rule's questions. It says yes to what it cannot decide, and notes that.
#[derive(Clone, Copy, Debug)]
pub struct Judge {
    /// How it reads symbols.
    pub symbols: Symbols,
    /// One bit for each symbol that may equal anything even in a generic function, because it is
    /// a plain argument that the caller picks to fit.
    pub chosen: u32,
    /// What it takes for granted.
    pub facts: Facts,
    /// Whether some answer has to wait for numbers.
    pub deferred: bool,
    /// Whether the operator is in a branch or loop, so that what the run checks is left to the run.
    pub may_not_run: bool,
}

impl Judge {
    /// A judge that has deferred nothing.
    pub const fn new(symbols: Symbols) -> Self {
        let facts = Facts { values: [(0, Poly::ZERO); _], count: 0, related: 0 };
        Self { symbols, chosen: 0, facts, deferred: false, may_not_run: false }
    }

    /// Whether `a == b` may hold.
    pub const fn may_equal(&mut self, a: &Poly, b: &Poly) -> bool {
        if a.equals(b) {
            return true;
        }
        if a.is_unknown() || b.is_unknown() {
            self.deferred = true;
            return true;
        }
        let difference = a.sub(b);
        let reduced = self.facts.apply(&difference);
        let symbols = difference.symbol_set() | reduced.symbol_set();
        let differ = match self.symbols {
            _ if reduced.is(0) => false,
            Symbols::Generic if reduced.is_unknown() && !difference.is_unknown() => false,
            Symbols::Generic => symbols & (self.chosen | self.facts.related) == 0,
            Symbols::Open => reduced.as_int().is_some(),
        };
        self.deferred |= !differ;
        !differ
    }

    /// Whether `a <= b` may hold.
    pub const fn may_be_at_most(&mut self, a: &Poly, b: &Poly) -> bool {
        let slack = b.excess_over(a);
        if slack.is_never_negative() {
            return true;
        }
        // With open symbols, `2 * T <= T` still holds if `T` is bound to zero.
        let exceeds = slack.is_negative() && (!self.is_open() || slack.as_int().is_some());
        self.deferred |= !exceeds;
        !exceeds
    }

    /// Whether `value` may be a multiple of `divisor`.
    pub const fn may_divide(&mut self, value: &Poly, divisor: &Poly) -> bool {
        if let (Some((a, b)), Symbols::Generic) = (value.ratio(divisor), self.symbols) {
            return matches!(a.checked_rem(b), Some(0));
        }
        let (value, divisor) = (&self.facts.apply(value), &self.facts.apply(divisor));
        let rest = value.sub(&value.div(divisor).mul(divisor));
        self.may_equal(&rest, &Poly::ZERO)
    }

    /// `dim`, which is right for large sizes but perhaps not for all.
    pub const fn likely(&mut self, dim: Poly) -> Poly {
        self.deferred = true;
        if self.is_open() { Poly::UNKNOWN } else { dim }
    }

    pub(super) const fn is_open(&self) -> bool {
        matches!(self.symbols, Symbols::Open)
    }
}
