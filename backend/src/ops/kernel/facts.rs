//! The terms in which a kernel is declared.

use crate::{
    geometry::{Partition, volume},
    ops::Work,
};
use tilewright_ir::{DType, primitive::ReduceOp};

/// How cells may divide a kernel's work.
pub(crate) enum Split {
    /// Along any axis of the result.
    Anywhere,
    /// Along any but this one.
    Rows(usize),
    /// In depth too, which leaves partial results of this type to be merged.
    Depth(Merge, DType),
    /// In depth only from round to round, each of which goes on from a result of this type.
    Rounds(DType),
}

/// The operands that a kernel may write its result over: it reads each element, or each row,
/// before it writes it.
pub(crate) enum Overwrites {
    First,
    Any,
}

/// What a kernel takes of a tile's time.
pub(crate) enum Cost {
    /// A pass over so many elements, at so many cycles for each vector.
    Sweep(usize, f64),
    /// A product that is summed in this type.
    Product(DType),
    /// These works, each as one cell. The first is a product.
    Steps(Vec<Work>),
}

/// The part of a work that a tile with a full cell has.
pub(crate) struct Share<'a> {
    pub work: &'a Work,
    pub partition: &'a Partition,
    /// The elements of a vector. One that is taken alone costs as much as all of them.
    pub lanes: usize,
}

impl Share<'_> {
    pub fn results(&self) -> usize {
        volume(&self.partition.results.block)
    }

    /// The elements that it reads of an operand.
    pub fn read(&self, position: usize) -> usize {
        self.work.reads[position].largest(self.partition).product()
    }
}

/// How partial results become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Merge {
    Reduce(ReduceOp),
    /// All but one are zero bits.
    Owner,
    /// Each has rows of attention to some of the keys, whose values are so wide.
    Weighted(usize),
}

/// An `f64` that can be hashed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Real(u64);

impl Real {
    pub fn new(value: f64) -> Self {
        Self(value.to_bits())
    }

    pub fn get(self) -> f64 {
        f64::from_bits(self.0)
    }
}

/// The type in which arithmetic on `dtype` is carried out.
pub(crate) fn widened(dtype: DType) -> DType {
    if matches!(dtype, DType::F16 | DType::BF16) { DType::F32 } else { dtype }
}
