//! The unit that does everything but products.

use tilewright_kernels::Coding;

/// Those from `memory` on are cycles per vector.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct VectorUnit {
    /// They take turns, so less than a vector for each leaves cycles idle.
    pub workers: usize,
    pub bytes: usize,
    pub launch_cycles: f64,
    /// The launches that it takes to rearrange an operand, whose pieces are copied one by one.
    pub rearrange_launches: f64,
    /// How many times slower a type is that the chip lacks.
    pub emulation_factor: f64,
    /// The additions that a GELU takes beside its `tanh`.
    pub gelu_adds: f64,
    /// The additions that a multiply-add takes, for a type without a matrix mode.
    pub product_adds: f64,
    pub memory: f64,
    pub add: f64,
    pub divide: f64,
    pub sqrt: f64,
    pub exp: f64,
    pub log: f64,
    pub tanh: f64,
    /// Functions with no instruction of their own.
    pub series: f64,
    /// Moving its elements one by one, as a transposition does.
    pub shuffle: f64,
}

/// How many times the unit's cycles a vector of one element type takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Factors {
    pub memory: f64,
    pub add: f64,
    pub divide: f64,
    pub sqrt: f64,
    pub exp: f64,
    pub log: f64,
    pub tanh: f64,
    pub series: f64,
}

impl Factors {
    pub const fn all(factor: f64) -> Self {
        Self {
            memory: factor,
            add: factor,
            divide: factor,
            sqrt: factor,
            exp: factor,
            log: factor,
            tanh: factor,
            series: factor,
        }
    }
}

impl VectorUnit {
    /// The cycles for each vector of a pass that reads, adds, and stores nothing.
    pub fn scan(&self) -> f64 {
        self.add + self.memory / 2.0
    }

    /// The cycles for each vector of weights that is decoded: unpacked, cast and scaled.
    pub fn decode(&self, coding: Coding) -> f64 {
        let steps = match coding {
            Coding::F16 | Coding::Bf16 => 1.0,
            Coding::Q8 => 2.0,
            Coding::Q4 => 3.0,
        };
        steps * self.add + self.memory
    }

    pub(super) fn scaled(&self, factors: &Factors) -> Self {
        Self {
            memory: self.memory * factors.memory,
            add: self.add * factors.add,
            divide: self.divide * factors.divide,
            sqrt: self.sqrt * factors.sqrt,
            exp: self.exp * factors.exp,
            log: self.log * factors.log,
            tanh: self.tanh * factors.tanh,
            series: self.series * factors.series,
            ..*self
        }
    }
}
