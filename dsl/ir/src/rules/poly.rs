//! Dimensions as polynomials over symbols.

use super::text::Text;
use crate::attributes::CompareOp;

/// Symbols past this many are unknown dimensions.
pub const MAX_SYMBOLS: usize = 16;
const MAX_TERMS: usize = 4;
const UNKNOWN: usize = usize::MAX;

/// A term's `powers` has four bits for each symbol. The top one of each catches overflow.
const POWER_BITS: usize = 4;
const POWER_GUARDS: u64 = 0x8888_8888_8888_8888;

/// Arithmetic on dimensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DimOp {
    /// `a + b`.
    Add,
    /// `a - b`.
    Sub,
    /// `a * b`.
    Mul,
    /// `a / b`, rounded down.
    Div,
    /// What is left of `a` after [`Div`](Self::Div).
    Rem,
    /// The smaller.
    Min,
    /// The larger.
    Max,
}

impl DimOp {
    /// Why `a op b` has no value, whatever `a` is.
    pub const fn refusal(self, b: &Poly) -> Option<&'static str> {
        match self {
            Self::Div | Self::Rem if b.is(0) => Some("a dimension is divided by zero"),
            _ => None,
        }
    }

    /// `a op b`, unless it overflows or divides by zero.
    pub const fn on_numbers(self, a: i64, b: i64) -> Option<i64> {
        match self {
            Self::Add => a.checked_add(b),
            Self::Sub => a.checked_sub(b),
            Self::Mul => a.checked_mul(b),
            Self::Div => Poly::int(a).div(&Poly::int(b)).as_int(),
            Self::Rem if b == 0 => None,
            Self::Rem => {
                let rest = a.wrapping_rem(b);
                Some(if rest != 0 && (rest < 0) != (b < 0) { rest + b } else { rest })
            }
            Self::Min => Some(if a < b { a } else { b }),
            Self::Max => Some(if a < b { b } else { a }),
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Term {
    factor: i64,
    powers: u64,
}

impl Term {
    const fn power(&self, symbol: usize) -> u32 {
        ((self.powers >> (POWER_BITS * symbol)) % (1 << POWER_BITS)) as u32
    }
}

/// An integer polynomial over symbols that are never negative, or an unknown value.
///
/// What overflows or has too many terms is unknown.
#[derive(Clone, Copy, Debug)]
pub struct Poly {
    constant: i64,
    /// How many of `terms` are in use. They have distinct powers and no zero factor.
    count: usize,
    terms: [Term; MAX_TERMS],
}

impl Poly {
    /// Zero.
    pub const ZERO: Self =
        Self { constant: 0, count: 0, terms: [Term { factor: 0, powers: 0 }; MAX_TERMS] };
    /// One.
    pub const ONE: Self = Self::int(1);
    /// A value of which nothing is known.
    pub const UNKNOWN: Self = Self { count: UNKNOWN, ..Self::ZERO };

    /// A number.
    pub const fn int(value: i64) -> Self {
        let mut poly = Self::ZERO;
        poly.constant = value;
        poly
    }

    /// The same number, as the value of a constant with this hash of its name. The name changes no
    /// arithmetic, and is lost once the value changes.
    pub const fn named(mut self, name: u64) -> Self {
        if self.count == 0 {
            // A number has no use for its terms, and no real term has a guard set.
            self.terms[0] = Term { factor: self.constant, powers: name | POWER_GUARDS };
        }
        self
    }

    /// Whether both are numbers of one name and value.
    pub const fn shares_name(&self, other: &Self) -> bool {
        let ([a, ..], [b, ..]) = (&self.terms, &other.terms);
        a.powers & POWER_GUARDS == POWER_GUARDS
            && a.powers == b.powers
            && self.is(a.factor)
            && other.is(a.factor)
            && a.factor == b.factor
    }

    /// Whether it has symbols or a name, or is unknown.
    pub(super) const fn is_more_than_a_number(&self) -> bool {
        self.count != 0 || self.shares_name(self)
    }

    /// A length or a count.
    pub const fn size(value: usize) -> Self {
        if value > i64::MAX as usize { Self::UNKNOWN } else { Self::int(value as i64) }
    }

    /// The symbol at this position in the table of names.
    pub const fn symbol(index: usize) -> Self {
        if index >= MAX_SYMBOLS {
            return Self::UNKNOWN;
        }
        let mut poly = Self::ZERO;
        poly.terms[0] = Term { factor: 1, powers: 1 << (POWER_BITS * index) };
        poly.count = 1;
        poly
    }

    /// Whether nothing is known of it.
    pub const fn is_unknown(&self) -> bool {
        self.count == UNKNOWN
    }

    /// Its value, if it has no symbols.
    pub const fn as_int(&self) -> Option<i64> {
        if self.count == 0 { Some(self.constant) } else { None }
    }

    /// Its value where every symbol is 0.
    pub const fn constant_term(&self) -> i64 {
        self.constant
    }

    /// Its value where each symbol has its entry of `sizes`, unless it is unknown or overflows.
    pub fn at(&self, sizes: &[i64]) -> Option<i64> {
        self.terms.get(..self.count)?.iter().try_fold(self.constant, |sum, term| {
            let mut product = term.factor;
            for symbol in (0..MAX_SYMBOLS).filter(|&symbol| term.power(symbol) > 0) {
                product =
                    product.checked_mul(sizes.get(symbol)?.checked_pow(term.power(symbol))?)?;
            }
            sum.checked_add(product)
        })
    }

    /// Whether it is this number.
    pub const fn is(&self, value: i64) -> bool {
        self.count == 0 && self.constant == value
    }

    /// The symbols that it mentions, as one bit each.
    pub const fn symbol_set(&self) -> u32 {
        let mut set = 0;
        if self.count != UNKNOWN {
            each!(i in 0, self.count => {
                let mut powers = self.terms[i].powers;
                while powers != 0 {
                    set |= 1 << (powers.trailing_zeros() as usize / POWER_BITS);
                    powers &= powers - 1;
                }
            });
        }
        set
    }

    /// Whether both are known and are the same polynomial.
    pub const fn equals(&self, other: &Self) -> bool {
        self.count == other.count
            && self.constant == other.constant
            && match (self.count, &self.terms, &other.terms) {
                (0, ..) => true,
                (1, [a, ..], [b, ..]) => a.powers == b.powers && a.factor == b.factor,
                (UNKNOWN, ..) => false,
                _ => self.sub(other).is(0),
            }
    }

    /// `self + other`.
    pub const fn add(&self, other: &Self) -> Self {
        self.add_multiple(other, Term { factor: 1, powers: 0 })
    }

    /// `self - other`.
    pub const fn sub(&self, other: &Self) -> Self {
        self.add_multiple(other, Term { factor: -1, powers: 0 })
    }

    /// `self * other`.
    pub const fn mul(&self, other: &Self) -> Self {
        if other.count == UNKNOWN {
            return Self::UNKNOWN;
        }
        let mut product = Self::ZERO;
        if other.constant != 0 {
            product = product.add_multiple(self, Term { factor: other.constant, powers: 0 });
        }
        each!(i in 0, other.count => { product = product.add_multiple(self, other.terms[i]); });
        product
    }

    /// `self / divisor`, rounded down. Unknown unless that is a polynomial.
    pub const fn div(&self, divisor: &Self) -> Self {
        if self.count == UNKNOWN {
            return Self::UNKNOWN;
        }
        if let Some((a, b)) = self.ratio(divisor) {
            return if matches!(a.checked_rem(b), Some(0)) {
                Self::int(a / b)
            } else {
                Self::UNKNOWN
            };
        }
        let by = match divisor.count {
            0 if divisor.constant != 0 => Term { factor: divisor.constant, powers: 0 },
            1 if divisor.constant == 0 && self.constant == 0 => divisor.terms[0],
            _ => return Self::UNKNOWN,
        };
        let Some(truncated) = self.constant.checked_div(by.factor) else { return Self::UNKNOWN };
        let rest = self.constant % by.factor;
        let rounds_down = rest != 0 && (rest < 0) != (by.factor < 0);
        let mut quotient = Self::int(truncated - rounds_down as i64);
        each!(i in 0, self.count => {
            let Term { factor, powers } = self.terms[i];
            let left = (powers | POWER_GUARDS) - by.powers;
            if left & POWER_GUARDS != POWER_GUARDS
                || !matches!(factor.checked_rem(by.factor), Some(0))
            {
                return Self::UNKNOWN;
            }
            quotient.add_term(factor / by.factor, left & !POWER_GUARDS);
        });
        quotient
    }

    /// `(a, b)` if both have symbols, and `self / other` is `a / b` for all their values.
    pub(super) const fn ratio(&self, other: &Self) -> Option<(i64, i64)> {
        if self.count != other.count || self.count == 0 || self.count == UNKNOWN {
            return None;
        }
        each!(i in 0, other.count => {
            let (a, b) = (self.terms[0], other.terms[i]);
            if a.powers == b.powers && self.mul(&Self::int(b.factor)).equals(&other.mul(&Self::int(a.factor))) {
                return Some((a.factor, b.factor));
            }
        });
        None
    }

    /// `self op other`.
    pub const fn apply(&self, op: DimOp, other: &Self) -> Self {
        if self.count == 0 && other.count == 0 {
            return match op.on_numbers(self.constant, other.constant) {
                Some(value) => Self::int(value),
                None => Self::UNKNOWN,
            };
        }
        match op {
            DimOp::Add => self.add(other),
            DimOp::Sub => self.sub(other),
            DimOp::Mul => self.mul(other),
            DimOp::Div => self.div(other),
            DimOp::Rem if other.is(0) => Self::UNKNOWN,
            DimOp::Rem => self.sub(&self.div(other).mul(other)),
            DimOp::Min | DimOp::Max => {
                let wants_min = matches!(op, DimOp::Min);
                if other.sub(self).is_never_negative() {
                    if wants_min { *self } else { *other }
                } else if self.sub(other).is_never_negative() {
                    if wants_min { *other } else { *self }
                } else {
                    Self::UNKNOWN
                }
            }
        }
    }

    /// The answer to `self op other`, if it is the same for all values of the symbols.
    pub const fn compare(&self, op: CompareOp, other: &Self) -> Option<bool> {
        let (above, below) = (self.excess_over(other), other.excess_over(self));
        let (less, greater) = (below.is_always_positive(), above.is_always_positive());
        let (at_most, at_least) = (below.is_never_negative(), above.is_never_negative());
        let (holds, fails) = match op {
            CompareOp::Eq => (at_most && at_least, less || greater),
            CompareOp::Ne => (less || greater, at_most && at_least),
            CompareOp::Lt => (less, at_least),
            CompareOp::Le => (at_most, greater),
            CompareOp::Gt => (greater, at_most),
            CompareOp::Ge => (at_least, less),
        };
        if holds || fails { Some(holds) } else { None }
    }

    /// `self - other`, for its sign: that of two numbers saturates instead of overflowing.
    pub(super) const fn excess_over(&self, other: &Self) -> Self {
        if self.count == 0 && other.count == 0 {
            return Self::int(self.constant.saturating_sub(other.constant));
        }
        self.sub(other)
    }

    /// Whether it is at least 0 for all values of the symbols.
    pub const fn is_never_negative(&self) -> bool {
        self.constant >= 0 && self.all_factors_have_sign(1)
    }

    const fn is_always_positive(&self) -> bool {
        self.constant > 0 && self.all_factors_have_sign(1)
    }

    /// Whether it is below 0 whenever every symbol is above 0.
    pub const fn is_negative(&self) -> bool {
        self.constant <= 0 && !self.is(0) && self.all_factors_have_sign(-1)
    }

    /// Whether it is above 0 for small sizes and below for large ones, as `4 - T` is.
    pub(super) const fn turns_negative(&self) -> bool {
        self.constant > 0 && self.count > 0 && self.all_factors_have_sign(-1)
    }

    const fn all_factors_have_sign(&self, sign: i64) -> bool {
        if self.count == UNKNOWN {
            return false;
        }
        each!(i in 0, self.count => {
            if (self.terms[i].factor < 0) != (sign < 0) {
                return false;
            }
        });
        true
    }

    /// If it is `factor * symbol + constant`, that symbol and the value that makes it `target`.
    pub const fn solve(&self, target: i64) -> Option<(usize, i64)> {
        let Term { factor, powers } = self.terms[0];
        let bit = powers.trailing_zeros() as usize;
        if self.count != 1 || !powers.is_power_of_two() || !bit.is_multiple_of(POWER_BITS) {
            return None;
        }
        match Self::int(target).sub(&Self::int(self.constant)).div(&Self::int(factor)).as_int() {
            Some(value) => Some((bit / POWER_BITS, value)),
            None => None,
        }
    }

    /// A symbol and its value in terms of the others, which follow from `self == 0`.
    pub(super) const fn isolate(&self) -> Option<(usize, Self)> {
        let mut found = None;
        each!(i in 0, if self.is_unknown() { 0 } else { self.count } => {
            let Term { factor, powers } = self.terms[i];
            let symbol = powers.trailing_zeros() as usize / POWER_BITS;
            let value = Self::symbol(symbol).sub(&self.mul(&Self::int(factor)));
            if factor.unsigned_abs() == 1 && !value.is_unknown() && value.symbol_set() & (1 << symbol) == 0 {
                // Comparisons take a symbol to be at least 0, so its value had better look so too.
                if value.is_never_negative() {
                    return Some((symbol, value));
                }
                found = Some((symbol, value));
            }
        });
        found
    }

    /// The same with `value` in the place of a symbol.
    pub(super) const fn substitute(&self, symbol: usize, value: &Self) -> Self {
        if self.symbol_set() & (1 << symbol) == 0 {
            return *self;
        }
        let mut sum = Self::int(self.constant);
        each!(i in 0, self.count => {
            let (term, mut product) = (self.terms[i], Self::ONE);
            each!(_repeat in 0, term.power(symbol) => { product = product.mul(value); });
            let powers = term.powers & !(((1 << POWER_BITS) - 1) << (POWER_BITS * symbol));
            sum = sum.add_multiple(&product, Term { powers, ..term });
        });
        sum
    }

    /// `self + other * by`.
    const fn add_multiple(&self, other: &Self, by: Term) -> Self {
        if self.count == UNKNOWN || other.count == UNKNOWN {
            return Self::UNKNOWN;
        }
        let mut sum = *self;
        if other.constant != 0 {
            let Some(factor) = other.constant.checked_mul(by.factor) else { return Self::UNKNOWN };
            sum.add_term(factor, by.powers);
        }
        each!(i in 0, other.count => {
            let term = other.terms[i];
            let Some(factor) = term.factor.checked_mul(by.factor) else { return Self::UNKNOWN };
            sum.add_term(factor, term.powers + by.powers);
        });
        sum
    }

    const fn add_term(&mut self, factor: i64, powers: u64) {
        if self.count == UNKNOWN {
            return;
        }
        if powers == 0 {
            match self.constant.checked_add(factor) {
                Some(sum) => self.constant = sum,
                None => *self = Self::UNKNOWN,
            }
            return;
        }
        each!(i in 0, self.count => {
            if self.terms[i].powers == powers {
                match self.terms[i].factor.checked_add(factor) {
                    Some(0) => {
                        self.count -= 1;
                        self.terms[i] = self.terms[self.count];
                    }
                    Some(sum) => self.terms[i].factor = sum,
                    None => *self = Self::UNKNOWN,
                }
                return;
            }
        });
        if self.count == MAX_TERMS || powers & POWER_GUARDS != 0 {
            *self = Self::UNKNOWN;
        } else {
            self.terms[self.count] = Term { factor, powers };
            self.count += 1;
        }
    }

    /// Writes it as Rust would, such as `3 * D + 1`, and `_` if it is unknown.
    pub const fn write(&self, text: &mut Text, symbols: &[&str]) {
        if self.count == UNKNOWN {
            text.push("_");
            return;
        }
        each!(i in 0, self.count => {
            let factor = self.terms[i].factor;
            text.push(sign(factor, i == 0));
            let mut separator = "";
            if factor.unsigned_abs() != 1 {
                text.push_int(factor.unsigned_abs() as i128);
                separator = " * ";
            }
            each!(symbol in 0, MAX_SYMBOLS => {
                each!(_repeat in 0, self.terms[i].power(symbol) => {
                    text.push(separator).push(symbols[symbol]);
                    separator = " * ";
                });
            });
        });
        if self.constant != 0 || self.count == 0 {
            text.push(sign(self.constant, self.count == 0));
            text.push_int(self.constant.unsigned_abs() as i128);
        }
    }
}

const fn sign(value: i64, leads: bool) -> &'static str {
    match (value < 0, leads) {
        (false, true) => "",
        (true, true) => "-",
        (false, false) => " + ",
        (true, false) => " - ",
    }
}
