//! Where a node came from, in the user's terms.

use crate::Printable;
use std::{borrow::Cow, fmt, panic::Location, sync::Arc};

/// A place in the user's model.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Place {
    /// A line of Rust.
    Source(&'static Location<'static>),
    /// A node of an imported model, by name.
    Node(Arc<str>),
}

// This and `origin_at` are not methods, since users see those.
/// The line that called the current `#[track_caller]` function.
#[track_caller]
pub fn caller_place() -> Place {
    Place::Source(Location::caller())
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Source(location) => write!(f, "{}:{}", location.file(), location.line()),
            Self::Node(name) => write!(f, "node `{}`", Printable(name)),
        }
    }
}

/// One use of an operator in a model. It prints as ``gather `lookup` at src/model.rs:12``.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    pub(crate) operator: Cow<'static, str>,
    pub(crate) label: Option<String>,
    pub(crate) place: Place,
    /// The calls that it is in, which validation adds.
    pub(crate) calls: Option<Arc<str>>,
}

/// A use of `operator` without a label.
pub fn origin_at(operator: impl Into<Cow<'static, str>>, place: Place) -> Origin {
    Origin { operator: operator.into(), label: None, place, calls: None }
}

impl Origin {
    /// The operator as the model wrote it: `matmul`, `attention`, `Gemm`.
    pub fn operator(&self) -> &str {
        &self.operator
    }

    /// The label that the model gave to this use.
    pub fn label(&self) -> Option<&str> {
        self.label.as_deref()
    }

    /// Where it was written.
    pub fn place(&self) -> &Place {
        &self.place
    }

    /// The part of the model that it belongs to: the calls that it is in, as in
    /// `Block::forward.3/Linear::forward.0`, or what its node's name has before the last `/`.
    pub fn layer(&self) -> Option<&str> {
        match &self.place {
            Place::Node(name)
                if let Some((path, _)) = name.trim_start_matches('/').rsplit_once('/') =>
            {
                Some(path)
            }
            _ => self.calls.as_deref(),
        }
    }

    /// How messages refer to a result that has no name.
    pub(crate) fn name_of_result(&self) -> String {
        format!("the result of {}", self.operator)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", Printable(&self.operator))?;
        self.label.iter().try_for_each(|label| write!(f, " `{}`", Printable(label)))?;
        write!(f, " at {}", self.place)
    }
}

/// Identifies an [`Origin`] in its graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct OriginId(pub(crate) u32);

impl OriginId {
    /// Its position among the graph's origins.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}
