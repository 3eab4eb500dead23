//! Tensors that are not as the graph declares them.

use std::{collections::HashMap, fmt};
use tilewright_ir::{DType, Printable};

/// An input or a parameter that is not as the graph declares it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    pub(crate) name: String,
    pub(crate) expected: Option<(DType, Vec<usize>)>,
    pub(crate) found: Option<(DType, Vec<usize>)>,
    pub(crate) hint: Option<String>,
}

/// How a tensor differs from its declaration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MismatchKind {
    /// It was not given.
    Missing,
    /// The graph has nothing of that name.
    Unknown,
    /// Its element type differs, and perhaps its shape too.
    DType,
    /// Its shape differs.
    Shape,
}

impl Mismatch {
    /// The tensor's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How it differs.
    pub fn kind(&self) -> MismatchKind {
        match (&self.expected, &self.found) {
            (None, _) => MismatchKind::Unknown,
            (_, None) => MismatchKind::Missing,
            (Some(expected), Some(found)) if expected.0 != found.0 => MismatchKind::DType,
            _ => MismatchKind::Shape,
        }
    }

    /// The type and shape that the graph declares, if it knows the name.
    pub fn expected(&self) -> Option<(DType, &[usize])> {
        self.expected.as_ref().map(|(dtype, shape)| (*dtype, &shape[..]))
    }

    /// The type and shape that were given, if any were.
    pub fn found(&self) -> Option<(DType, &[usize])> {
        self.found.as_ref().map(|(dtype, shape)| (*dtype, &shape[..]))
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |(dtype, shape): &(DType, Vec<usize>)| format!("{dtype}{shape:?}");
        let found = self.found.as_ref().map_or_else(|| "nothing".into(), show);
        let name = Printable(&self.name);
        match self.expected.as_ref().map(show) {
            Some(expected) => write!(f, "`{name}`: expected {expected}, found {found}")?,
            None => write!(f, "`{name}`: the graph has no such name")?,
        }
        self.hint.iter().try_for_each(|hint| write!(f, " ({})", Printable(hint)))
    }
}

/// A line for each, but one for all that have only the same wrong type, as the keys of a whole
/// checkpoint do.
pub(super) fn in_brief(all: &[Mismatch]) -> Vec<String> {
    let (mut groups, mut places) = (Vec::<(&Mismatch, usize)>::new(), HashMap::new());
    for mismatch in all {
        let place = match (mismatch.expected(), mismatch.found()) {
            (Some(expected), Some(found)) if expected.1 == found.1 => {
                *places.entry((expected.0, found.0, &mismatch.hint)).or_insert(groups.len())
            }
            _ => groups.len(),
        };
        match groups.get_mut(place) {
            Some((_, others)) => *others += 1,
            None => groups.push((mismatch, 0)),
        }
    }
    let line = |(first, others)| match others {
        0 => format!("{first}"),
        _ => format!("{first}; the same types for {others} more"),
    };
    groups.into_iter().map(line).collect()
}
