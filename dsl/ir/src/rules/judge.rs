//! Deciding facts about dimensions, and remembering whether any had to wait.

use super::poly::Poly;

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

/// Answers a rule's questions. It says yes to what it cannot decide, and notes that.
#[derive(Clone, Copy, Debug)]
pub struct Judge {
    /// How it reads symbols.
    pub symbols: Symbols,
    /// One bit for each symbol that may equal anything even in a generic function, because it is
    /// a plain argument that the caller picks to fit.
    pub chosen: u32,
    /// Whether some answer has to wait for numbers.
    pub deferred: bool,
    /// Whether the operator is in a branch or loop, so that what the run checks is left to the run.
    pub may_not_run: bool,
}

impl Judge {
    /// A judge that has deferred nothing.
    pub const fn new(symbols: Symbols) -> Self {
        Self { symbols, chosen: 0, deferred: false, may_not_run: false }
    }

    /// Whether `a == b` may hold.
    pub const fn may_equal(&mut self, a: &Poly, b: &Poly) -> bool {
        if a.equals(b) {
            return true;
        }
        let differ = match self.symbols {
            Symbols::Generic if a.is_unknown() || b.is_unknown() => false,
            Symbols::Generic => a.sub(b).symbol_set() & self.chosen == 0,
            Symbols::Open => a.sub(b).as_int().is_some(),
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
