//! Tensors that are not as the graph declares them.

use std::{collections::HashMap, fmt};
use tilewright_ir::{DType, Printable};

/// A wrong field is wrong in every layer, and must not hide the mistakes of other kinds.
const MAX_LINES_OF_A_KIND: usize = 10;

/// An input or a parameter that is not as the graph declares it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    pub(crate) name: String,
    pub(crate) expected: Option<(DType, Vec<usize>)>,
    pub(crate) found: Option<(DType, Vec<usize>)>,
    /// The key that may have been meant. It is no part of the hint, which many tensors can share.
    pub(crate) nearest: Option<String>,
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
        let nearest = self.nearest.as_ref().map(|key| format!("the nearest key is `{key}`"));
        let notes = Vec::from_iter(nearest.iter().chain(&self.hint).map(String::as_str));
        if notes.is_empty() { Ok(()) } else { write!(f, " ({})", Printable(notes.join("; "))) }
    }
}

/// A line for each, but one for all that the same change would mend: the keys of a whole checkpoint
/// that have the wrong type, or those of a whole part that are missing or left over.
pub(super) fn in_brief(all: &[Mismatch]) -> Vec<String> {
    let (mut groups, mut places) = (Vec::<(&Mismatch, usize)>::new(), HashMap::new());
    for mismatch in all {
        let mut shared =
            |types| *places.entry((mismatch.kind(), types, &mismatch.hint)).or_insert(groups.len());
        let place = match (mismatch.expected(), mismatch.found()) {
            (Some(expected), Some(found)) if expected.1 == found.1 => {
                shared(Some((expected.0, found.0)))
            }
            (None, _) | (_, None) if mismatch.hint.is_some() => shared(None),
            _ => groups.len(),
        };
        match groups.get_mut(place) {
            Some((_, others)) => *others += 1,
            None => groups.push((mismatch, 0)),
        }
    }
    let (mut lines, mut counts, mut unshown) = (Vec::new(), HashMap::new(), 0);
    for (first, others) in groups {
        let count = counts.entry(first.kind()).or_insert(0);
        *count += 1;
        match (others, first.kind()) {
            _ if *count > MAX_LINES_OF_A_KIND => unshown += 1 + others,
            (0, _) => lines.push(first.to_string()),
            (_, MismatchKind::DType) => {
                lines.push(format!("{first}; the same types for {others} more"));
            }
            _ => lines.push(format!("{first}; the same for {others} more")),
        }
    }
    lines.extend((unshown > 0).then(|| format!("and {unshown} more")));
    lines
}
