//! Shapes of polynomial dimensions.

use super::{poly::Poly, text::Text};

/// The most axes that a tensor can have.
pub const MAX_RANK: usize = 8;

/// A list of at most [`MAX_RANK`] dimensions.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// How many of `dims` are in use.
    pub rank: usize,
    /// The dimensions, then filler.
    pub dims: [Poly; MAX_RANK],
    /// No rule looks at this. It travels with the shape through the check of a `graph!` body.
    pub contents: Contents,
}

/// What is known of a tensor's numbers, for warnings.
#[derive(Clone, Copy, Debug)]
pub enum Contents {
    /// Nothing.
    Any,
    /// The result of a softmax over the last axis.
    Distribution,
    /// That of another softmax, or of a sigmoid.
    Probabilities,
    /// Only ones.
    Ones,
    /// A mask, as the numbers 0 and 1.
    ZerosAndOnes,
    /// A sum with such a mask.
    MaskAdded,
}

impl Shape {
    /// The shape of rank 0.
    pub const SCALAR: Self =
        Self { rank: 0, dims: [Poly::ZERO; MAX_RANK], contents: Contents::Any };

    /// The shape of these dimensions, unless they are too many.
    pub const fn new(dims: &[Poly]) -> Option<Self> {
        if dims.len() > MAX_RANK {
            return None;
        }
        let mut shape = Self::SCALAR;
        each!(i in 0, dims.len() => { shape.dims[i] = dims[i]; });
        shape.rank = dims.len();
        Some(shape)
    }

    /// The dimensions in use.
    pub const fn as_slice(&self) -> &[Poly] {
        self.dims.split_at(self.rank).0
    }

    /// The first `rank` axes.
    pub const fn leading(&self, rank: usize) -> Self {
        let mut shape = *self;
        shape.rank = rank;
        shape
    }

    /// The same with one dimension replaced.
    pub const fn with(&self, axis: usize, dim: Poly) -> Self {
        let mut shape = *self;
        shape.dims[axis] = dim;
        shape
    }

    /// The same with one axis removed.
    pub const fn without(&self, axis: usize) -> Self {
        let mut shape = *self;
        shape.rank -= 1;
        each!(i in axis, shape.rank => { shape.dims[i] = self.dims[i + 1]; });
        shape
    }

    /// The product of the dimensions from `first` on.
    pub const fn product_from(&self, first: usize) -> Poly {
        let mut product = Poly::ONE;
        each!(i in first, self.rank => { product = product.mul(&self.dims[i]); });
        product
    }

    /// Writes it as `[B, 3 * D]`.
    pub const fn write(&self, text: &mut Text, symbols: &[&str]) {
        text.push("[");
        each!(i in 0, self.rank => {
            text.push(if i == 0 { "" } else { ", " });
            self.dims[i].write(text, symbols);
        });
        text.push("]");
    }
}
