//! Runs the shape rules in `const` blocks, which `cargo build` evaluates for each instantiation.
//!
//! Whatever panics here is `#[track_caller]`, which keeps its frame out of rustc's message. rustc
//! names the user's line only if the block is in the very function that the user calls, and only
//! if that is not inlined, so it is `#[inline(never)]`.

use super::{shape, size::Formula};
use crate::text::same_text;
use tilewright_ir::{
    Element, each,
    rules::{self, Cut, Judge, MAX_RANK, MAX_SYMBOLS, Poly, Ruling, Shape, Symbols, Text},
};

/// The check of one use of an operator.
pub struct Check {
    operator: &'static str,
    pub judge: Judge,
    symbols: [&'static str; MAX_SYMBOLS],
    symbol_count: usize,
    /// How a message ends: `: the tensor is f32[B, 784]`.
    operands: Text,
}

impl Check {
    pub const fn new(operator: &'static str) -> Self {
        Self {
            operator,
            judge: Judge::new(Symbols::Generic),
            symbols: [""; _],
            symbol_count: 0,
            operands: Text::EMPTY,
        }
    }

    /// A check of a method of a `Tensor<E, S>`, and that tensor's shape.
    pub const fn of<E: Element, S: shape::Shape>(operator: &'static str) -> (Self, Shape) {
        let mut check = Self::new(operator);
        let shape = check.operand::<E>("the tensor", S::SIZES);
        (check, shape)
    }

    /// The shape of an operand, which a message will show.
    pub const fn operand<E: Element>(&mut self, name: &str, sizes: &[Formula]) -> Shape {
        let shape = self.shape(sizes);
        let separator = if self.operands.as_str().is_empty() { ": " } else { ", " };
        self.operands.push(separator).push(name).push(" is ").push(E::DTYPE.name());
        shape.write(&mut self.operands, &self.symbols);
        shape
    }

    pub const fn shape(&mut self, sizes: &[Formula]) -> Shape {
        let mut shape = Shape::SCALAR;
        each!(i in 0, sizes.len() => { shape.dims[i] = self.size(&sizes[i]); });
        shape.rank = sizes.len();
        shape
    }

    pub const fn size(&mut self, size: &Formula) -> Poly {
        match *size {
            Formula::Fixed(value) => Poly::size(value),
            Formula::Signed(value) => Poly::int(value),
            Formula::Symbol(name) => self.symbol(name),
            Formula::Apply(op, a, b) => self.size(a).apply(op, &self.size(b)),
        }
    }

    /// The ruling on a slice of `x`.
    #[expect(clippy::result_large_err, reason = "a `const fn` cannot box its error")]
    pub const fn slice(&mut self, x: &Shape, given: &[Cut<Formula>]) -> Ruling {
        let mut cuts = [Cut::Index(Poly::ZERO); MAX_RANK];
        each!(i in 0, given.len() => {
            cuts[i] = match &given[i] {
                Cut::Index(index) => Cut::Index(self.size(index)),
                Cut::Range { start, end, inclusive, step } => Cut::Range {
                    start: if let Some(start) = start { Some(self.size(start)) } else { None },
                    end: if let Some(end) = end { Some(self.size(end)) } else { None },
                    inclusive: *inclusive,
                    step: self.size(step),
                },
            };
        });
        rules::slice(&mut self.judge, x, cuts.split_at(given.len()).0, true)
    }

    const fn symbol(&mut self, name: &'static str) -> Poly {
        each!(i in 0, self.symbol_count => {
            if same_text(self.symbols[i], name) {
                return Poly::symbol(i);
            }
        });
        if self.symbol_count == MAX_SYMBOLS {
            return Poly::UNKNOWN;
        }
        self.symbols[self.symbol_count] = name;
        self.symbol_count += 1;
        Poly::symbol(self.symbol_count - 1)
    }

    /// What a rule gave, unless it refuted the operator.
    #[track_caller]
    pub const fn pass<T: Copy>(&self, ruling: Ruling<T>) -> T {
        match ruling {
            Ok(value) => value,
            Err(fault) => {
                let mut cause = Text::EMPTY;
                fault.write(&mut cause, &self.symbols);
                self.fail(&cause)
            }
        }
    }

    /// Fails unless a rule gave the shape that the result's type states.
    #[track_caller]
    pub const fn gives(&mut self, ruling: Ruling, stated: &[Formula]) {
        let (found, stated) = (self.pass(ruling), self.shape(stated));
        if !rules::may_match(&mut self.judge, &found, &stated) {
            let mut cause = Text::EMPTY;
            found.write(cause.push("the result is "), &self.symbols);
            stated.write(cause.push(", but its type says "), &self.symbols);
            self.fail(&cause)
        }
    }

    #[track_caller]
    const fn fail(&self, cause: &Text) -> ! {
        let mut message = Text::EMPTY;
        message.push(self.operator).push(": ").push(cause.as_str()).push(self.operands.as_str());
        refuse(message.as_str())
    }
}

/// Fails the build. rustc's caret is then in the library, so the message says where to look.
#[track_caller]
pub const fn refuse(mistake: &str) -> ! {
    let mut message = Text::EMPTY;
    message.push(mistake).push("\nyour line is below, under \"while instantiating\"");
    panic!("{}", message.as_str())
}
