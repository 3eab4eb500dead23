//! What the macro has read from a header and from the attribute.

use crate::language::Signature;
use tilewright_ir::{DType, rules::Text};

#[derive(Clone, Copy)]
pub enum StoredType {
    Supported(DType),
    /// By the file's name for it. These are all floats.
    Unsupported(&'static str),
}

/// Whether a key may go unused.
#[derive(Clone, Copy)]
pub enum Standing {
    Needed,
    /// It holds no floats, or is the state of training.
    Spare,
    Ignored,
    /// It lacks the prefix.
    Outside,
}

pub struct Key {
    /// For messages: printable, and not too long.
    pub text: &'static str,
    pub dtype: StoredType,
    pub shape: &'static [i64],
    pub standing: Standing,
}

/// The trait of the same name.
#[derive(Clone, Copy)]
pub enum ElementBound {
    Numeric,
    Float,
    Integer,
    Bits,
}

pub struct Checkpoint {
    /// Sorted.
    pub keys: &'static [Key],
    /// Those of the keys under the prefix, without it, in ascending order. A constant is too slow
    /// to compare a thousand names byte by byte.
    pub hashes: &'static [u64],
    /// Where the key of each hash is.
    pub positions: &'static [usize],
    /// Empty, or ending in a dot.
    pub prefix: &'static str,
    /// The parts of each pattern.
    pub initialized: &'static [&'static [&'static str]],
    /// Whether floats may narrow.
    pub may_round: bool,
    pub signature: &'static Signature,
    /// For each argument, whether it is `&mut`.
    pub is_state: &'static [bool],
    /// For each generic element type.
    pub bounds: &'static [&'static [ElementBound]],
}

impl Checkpoint {
    /// The position of the key that has this hash.
    pub(super) const fn find(&self, hash: u64) -> Option<usize> {
        let (mut low, mut high) = (0, self.hashes.len());
        while low < high {
            let middle = (low + high) / 2;
            if self.hashes[middle] == hash {
                return Some(self.positions[middle]);
            } else if self.hashes[middle] < hash {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        None
    }
}

impl Key {
    pub(super) const fn is_float(&self) -> bool {
        !matches!(self.dtype, StoredType::Supported(dtype) if !dtype.is_float())
    }

    /// As `f32[2, 3]`.
    pub(super) const fn write_type(&self, text: &mut Text) {
        text.push(match self.dtype {
            StoredType::Supported(dtype) => dtype.name(),
            StoredType::Unsupported(name) => name,
        });
        text.push("[");
        tilewright_ir::each!(i in 0, self.shape.len() => {
            text.push(if i == 0 { "" } else { ", " }).push_int(self.shape[i] as i128);
        });
        text.push("]");
    }
}

impl ElementBound {
    pub(super) const fn admits(self, dtype: DType) -> bool {
        match self {
            Self::Numeric => dtype.is_float() || dtype.is_integer(),
            Self::Float => dtype.is_float(),
            Self::Integer => dtype.is_integer(),
            Self::Bits => !dtype.is_float(),
        }
    }

    pub(super) const fn name(self) -> &'static str {
        match self {
            Self::Numeric => "Numeric",
            Self::Float => "Float",
            Self::Integer => "Integer",
            Self::Bits => "Bits",
        }
    }
}
