//! Why a node cannot be built.

use crate::Error;
use tilewright_ir::{DiagnosticKind, Failure, rules::Fault};

pub(crate) type Outcome<T> = Result<T, Refusal>;

pub(crate) enum Refusal {
    /// The node may be right, but has no form in a graph. Importing lists it.
    Unsupported(String),
    /// The node is wrong. Validation reports it.
    Invalid(Failure),
    /// It depends on a node that is listed as unsupported already.
    Follows,
    /// Importing ends here.
    Fatal(Error),
}

pub(crate) fn unsupported(cause: impl Into<String>) -> Refusal {
    Refusal::Unsupported(cause.into())
}

pub(crate) fn invalid(cause: impl Into<String>) -> Refusal {
    Refusal::Invalid(Failure::new(DiagnosticKind::Value, cause))
}

/// Refuses the node as invalid unless a condition holds.
macro_rules! ensure {
    ($condition:expr, $($cause:tt)+) => {
        if !$condition {
            return Err($crate::operators::refusal::invalid(format!($($cause)+)));
        }
    };
}
pub(crate) use ensure;

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        Self::Invalid(failure)
    }
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        Self::Invalid(fault.into())
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}
