//! Runs the shape rules in `const` blocks, which `cargo build` evaluates for each instantiation.
//!
//! Whatever panics here is `#[track_caller]`, which keeps its frame out of rustc's message. rustc
//! names the user's line only if the block is in the very function that the user calls.

use super::{shape, size::Formula};
use crate::text::same_text;
use tilewright_ir::{
    Element, each,
    rules::{self, Judge, MAX_SYMBOLS, Poly, Ruling, Shape, Symbols, Text},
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
        panic!("{}", message.as_str())
    }
}
