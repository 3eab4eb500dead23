//! The faults that depend on a tensor's values.

use crate::attributes::Culprit;

/// Values on which an operator has no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadValue {
    /// A gather or scatter reached outside its axis.
    #[error("index {index} is out of range for an axis of length {len}")]
    Index {
        /// The index, as given.
        index: i64,
        /// The length of the axis.
        len: usize,
    },
    /// An integer was divided by zero.
    #[error("integer division by zero")]
    DivisionByZero,
    /// A label of a loss names no class.
    #[error("the label {label} is not one of the classes 0..{classes}{}", padding_hint(*label))]
    Label {
        /// The label, as given.
        label: i64,
        /// The number of classes.
        classes: usize,
    },
    /// A loss that is being trained, or a gradient of it, is NaN or infinite.
    #[error("the loss or a gradient is not finite")]
    NotFinite(Culprit),
    /// A result that was to be checked is not finite.
    #[error("its result has {0}")]
    Result(Flaw),
    /// A slice at a position that the run computed reaches outside its axis.
    #[error("a slice of {len} from position {position} does not lie in an axis of length {bound}")]
    Slice {
        /// Where it starts.
        position: i64,
        /// Its length.
        len: usize,
        /// The length of the axis.
        bound: usize,
    },
    /// A sequence has more tokens than its cache holds.
    #[error(
        "the cache is full: a sequence needs room for {needed} tokens, and has room for {room}"
    )]
    CacheFull {
        /// The tokens that it has, and the new ones.
        needed: usize,
        /// The most that it can have.
        room: usize,
    },
    /// The `while` loops of a batch go on for too long.
    #[error("the loop has not ended within the limit of {limit} turns")]
    Turns {
        /// How many turns they may take together.
        limit: usize,
    },
}

/// How a float is not finite, from the milder way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Flaw {
    /// It is infinite.
    #[error("an infinity")]
    Infinity,
    /// It is no number.
    #[error("a NaN")]
    NaN,
}

/// PyTorch ignores this label unless it is told otherwise.
fn padding_hint(label: i64) -> &'static str {
    if label == -100 { "; `cross_entropy_with(labels, -100, 0.0)` would ignore it" } else { "" }
}

impl BadValue {
    /// What is wrong with a sequence of this length in a cache, if anything.
    pub fn of_length(length: i64, room: usize) -> Option<Self> {
        match usize::try_from(length) {
            Ok(needed) => (needed > room).then_some(Self::CacheFull { needed, room }),
            Err(_) => Some(Self::Index { index: length, len: room }),
        }
    }
}
