//! How the user wants a model laid over several chips.

use crate::{Error, Precision, Target, program::BatchLoop};
use std::{fmt, str::FromStr, sync::Arc};
use tilewright_ir::{Printable, ValidGraph};

/// How a model is laid over the chips of a target. The model itself needs no change.
///
/// Beside the variants below there is **`Split::Tensor`**: all chips work on each operator, and each
/// keeps a part of its weights.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Split {
    /// Whichever of the others, or mixture of them, fits and ends a run soonest.
    #[default]
    Auto,
    // If rustc saw a second `Tensor`, each of a user's errors would spell out the path of the first.
    #[doc(hidden)]
    Tensor,
    /// Each chip has some of the operators, and hands its results on to the next.
    Pipeline,
    /// Each chip keeps all parameters, and takes some of the batches or some rows of each.
    Replicas,
}

impl Split {
    const ALL: [Self; 4] = [Self::Auto, Self::Tensor, Self::Pipeline, Self::Replicas];

    fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Tensor => "tensor",
            Self::Pipeline => "pipeline",
            Self::Replicas => "replicas",
        }
    }
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A text that names no [`Split`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownSplit(String);

impl fmt::Display for UnknownSplit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` is none of {}", Printable(&self.0), Split::ALL.map(Split::name).join(", "))
    }
}

impl std::error::Error for UnknownSplit {}

impl FromStr for Split {
    type Err = UnknownSplit;

    fn from_str(text: &str) -> Result<Self, UnknownSplit> {
        let known = Self::ALL.into_iter().find(|split| split.name().eq_ignore_ascii_case(text));
        known.ok_or_else(|| UnknownSplit(text.into()))
    }
}

/// A split, and the layers that must be in certain stages of it.
#[derive(Clone, Debug, Default)]
pub struct Splitting {
    /// The way to split.
    pub split: Split,
    /// In any order.
    pub pins: Vec<Pin>,
}

/// Puts the first operator that reads each of some parameters in a stage of the pipeline.
#[derive(Clone, Debug)]
pub struct Pin {
    /// What the user calls them.
    pub name: String,
    /// Their positions among the graph's.
    pub parameters: Vec<usize>,
    /// Counted from 0.
    pub stage: usize,
}

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` is pinned to stage {}", Printable(&self.name), self.stage)
    }
}

impl Splitting {
    /// The fewest stages that the pins allow.
    pub(crate) fn least_stages(&self) -> usize {
        self.pins.iter().map(|pin| pin.stage + 1).max().unwrap_or(1)
    }

    /// `chips` are those of one replica of the data flow.
    pub(crate) fn check(&self, chips: usize) -> Result<(), Error> {
        let Some(last) = self.pins.iter().max_by_key(|pin| pin.stage) else { return Ok(()) };
        let cause = match self.split {
            _ if last.stage >= chips => {
                format!(
                    "{last}, but stages count from 0, and the target has chips for only {chips}"
                )
            }
            split @ (Split::Tensor | Split::Replicas) if last.stage > 0 => {
                format!("{last}, but the split `{split}` has no stages; use `pipeline` or `auto`")
            }
            _ => return Ok(()),
        };
        Err(Error::Split { cause })
    }
}

/// All that an engine is given to make a program of.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub graph: &'a Arc<ValidGraph>,
    pub batch_loop: &'a BatchLoop,
    pub target: &'a Target,
    pub precision: &'a Precision,
    pub splitting: &'a Splitting,
}
