//! How many batches one step runs, and which tensors come back to the host.

use std::{collections::BTreeMap, fmt, num::NonZeroUsize, str::FromStr};
use tilewright_ir::Printable;

/// The counter of a step's batches is a `u32` on the tiles.
const MAX_BATCHES: usize = u32::MAX as usize;

/// Which of a tensor's values come back from a step of `B` batches, for a tensor of shape `S`.
///
/// It parses from text in any letter case: `all`, `final`, `sum` or `EveryN(4)`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Anchor {
    /// That of each batch: `[B] + S`.
    #[default]
    All,
    /// That of the last batch: `S`.
    Final,
    /// That of the last batch of each period: `[B / period] + S`.
    EveryN(usize),
    /// Their sum, which accumulates on the tiles: `S`.
    Sum,
}

/// A number of batches per step, and the tensors that come back from a step, by name.
///
/// ```
/// use tilewright::{Anchor, DataFlow};
///
/// let flow = DataFlow::new(8, [("loss", Anchor::EveryN(4)), ("logits", "final".parse()?)])?;
/// assert_eq!(flow.anchor("logits"), Some(Anchor::Final));
/// assert_eq!(flow.period("loss")?, 4);
/// # Ok::<(), tilewright::Error>(())
/// ```
///
/// The default has no anchors and 0 batches per step. A session takes it for no data flow at all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DataFlow {
    batches_per_step: usize,
    anchors: BTreeMap<String, Anchor>,
}

/// An anchor or a data flow that makes no sense.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DataFlowError {
    /// A text is not an anchor.
    #[error(
        "`{}` is no anchor; the kinds are All, Final, Sum, and EveryN(period) from 1 up",
        Printable(text)
    )]
    #[non_exhaustive]
    Parse {
        /// The text.
        text: String,
    },
    /// An anchor has a period of 0.
    #[error("`{}`: the period is 0, and must be at least 1", Printable(name))]
    #[non_exhaustive]
    ZeroPeriod {
        /// The anchored tensor.
        name: String,
    },
    /// A period is longer than a step.
    #[error("`{}`: the period {period} exceeds the {batches} batches per step", Printable(name))]
    #[non_exhaustive]
    PeriodTooLong {
        /// The anchored tensor.
        name: String,
        /// Its period.
        period: usize,
        /// The batches per step.
        batches: usize,
    },
    /// A step would end in the middle of a period.
    #[error(
        "`{}`: the period {period} does not divide the {batches} batches per step",
        Printable(name)
    )]
    #[non_exhaustive]
    PeriodDoesNotDivide {
        /// The anchored tensor.
        name: String,
        /// Its period.
        period: usize,
        /// The batches per step.
        batches: usize,
    },
    /// There are anchors, and 0 batches per step.
    #[error("anchors need at least 1 batch per step")]
    NoBatches,
    /// The batches per step are more than `u32::MAX`.
    #[error("{batches} batches per step are past the limit of {MAX_BATCHES}")]
    #[non_exhaustive]
    TooManyBatches {
        /// The batches per step.
        batches: usize,
    },
    /// A name is given twice.
    #[error("`{}` is anchored twice", Printable(name))]
    #[non_exhaustive]
    AnchoredTwice {
        /// The name.
        name: String,
    },
    /// A period was asked of a name that has no anchor.
    #[error("`{}` is not anchored", Printable(name))]
    #[non_exhaustive]
    NotAnchored {
        /// The name.
        name: String,
    },
    /// A period was asked of an anchor that is not [`Anchor::EveryN`].
    #[error("`{}`: only an EveryN anchor has a period", Printable(name))]
    #[non_exhaustive]
    NotPeriodic {
        /// The anchored tensor.
        name: String,
    },
}

impl DataFlow {
    /// Gives each name its own kind of anchor. A session checks the names against its graph.
    ///
    /// # Errors
    /// If a period is 0, exceeds the batches or does not divide them, if a name comes twice, and if
    /// there are anchors but no batches, or more than `u32::MAX` batches.
    pub fn new<N: Into<String>>(
        batches_per_step: usize,
        anchors: impl IntoIterator<Item = (N, Anchor)>,
    ) -> Result<Self, DataFlowError> {
        if batches_per_step > MAX_BATCHES {
            return Err(DataFlowError::TooManyBatches { batches: batches_per_step });
        }
        let mut flow = Self { batches_per_step, anchors: BTreeMap::new() };
        for (name, anchor) in anchors {
            flow.add(name.into(), anchor)?;
        }
        Ok(flow)
    }

    /// Anchors each name by [`Anchor::All`].
    ///
    /// # Errors
    /// As [`new`](Self::new).
    pub fn from_names(
        batches_per_step: usize,
        names: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self, DataFlowError> {
        Self::from_names_with(batches_per_step, names, Anchor::All)
    }

    /// Gives all names one kind of anchor.
    ///
    /// # Errors
    /// As [`new`](Self::new).
    pub fn from_names_with(
        batches_per_step: usize,
        names: impl IntoIterator<Item = impl Into<String>>,
        anchor: Anchor,
    ) -> Result<Self, DataFlowError> {
        Self::new(batches_per_step, names.into_iter().map(|name| (name, anchor)))
    }

    fn add(&mut self, name: String, anchor: Anchor) -> Result<(), DataFlowError> {
        let batches = self.batches_per_step;
        match anchor {
            _ if batches == 0 => Err(DataFlowError::NoBatches),
            _ if self.is_anchored(&name) => Err(DataFlowError::AnchoredTwice { name }),
            Anchor::EveryN(0) => Err(DataFlowError::ZeroPeriod { name }),
            Anchor::EveryN(period) if period > batches => {
                Err(DataFlowError::PeriodTooLong { name, period, batches })
            }
            Anchor::EveryN(period) if !batches.is_multiple_of(period) => {
                Err(DataFlowError::PeriodDoesNotDivide { name, period, batches })
            }
            _ => {
                self.anchors.insert(name, anchor);
                Ok(())
            }
        }
    }

    /// The batches that one run takes: the length of every input's leading axis.
    pub fn batches_per_step(&self) -> usize {
        self.batches_per_step
    }

    /// Each name and its anchor, sorted by name. A run's outputs come in this order.
    pub fn anchors(&self) -> impl ExactSizeIterator<Item = (&str, Anchor)> {
        self.anchors.iter().map(|(name, anchor)| (name.as_str(), *anchor))
    }

    /// The anchor of a name, if it has one.
    pub fn anchor(&self, name: &str) -> Option<Anchor> {
        self.anchors.get(name).copied()
    }

    /// Whether a name has an anchor.
    pub fn is_anchored(&self, name: &str) -> bool {
        self.anchors.contains_key(name)
    }

    /// The period of a name's [`Anchor::EveryN`].
    ///
    /// # Errors
    /// If it has another kind of anchor, or none.
    pub fn period(&self, name: &str) -> Result<usize, DataFlowError> {
        match self.anchor(name) {
            Some(Anchor::EveryN(period)) => Ok(period),
            Some(_) => Err(DataFlowError::NotPeriodic { name: name.into() }),
            None => Err(DataFlowError::NotAnchored { name: name.into() }),
        }
    }
}

impl FromStr for Anchor {
    type Err = DataFlowError;

    fn from_str(text: &str) -> Result<Self, DataFlowError> {
        let lowered = text.trim().to_ascii_lowercase();
        let period = || {
            let call = lowered.strip_prefix("everyn")?.trim_start();
            call.strip_prefix('(')?.strip_suffix(')')?.trim().parse::<NonZeroUsize>().ok()
        };
        match lowered.as_str() {
            "all" => Ok(Self::All),
            "final" => Ok(Self::Final),
            "sum" => Ok(Self::Sum),
            _ if let Some(period) = period() => Ok(Self::EveryN(period.get())),
            _ => Err(DataFlowError::Parse { text: text.into() }),
        }
    }
}

/// The text that it parses from.
impl fmt::Display for Anchor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
