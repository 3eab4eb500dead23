//! The faults that depend on a tensor's values.

use crate::origin::{Guard, Origin};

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
    #[error("the label {label} is not one of the classes 0..{classes}")]
    Label {
        /// The label, as given.
        label: i64,
        /// The number of classes.
        classes: usize,
    },
    /// A loss that is being trained, or a gradient of it, is NaN or infinite.
    #[error("the loss or a gradient is not finite")]
    NotFinite(Culprit),
}

/// What is not finite.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Culprit {
    /// The loss.
    Loss,
    /// A gradient of a loss that is finite.
    Gradient,
}

impl BadValue {
    /// What this fault of a primitive means for the operator that it is part of.
    #[must_use]
    pub fn at(self, origin: &Origin) -> Self {
        match (self, origin.guard) {
            (Self::Index { index, len }, Some(Guard::Labels)) => {
                let label = if index < 0 { index + len as i64 } else { index };
                Self::Label { label, classes: len }
            }
            (Self::DivisionByZero, Some(Guard::Finite(culprit))) => Self::NotFinite(culprit),
            (fault, _) => fault,
        }
    }
}
