//! How many batches one step runs, and which tensors come back to the host.

use std::{collections::BTreeMap, fmt, num::NonZeroUsize, str::FromStr};
use tilewright_ir::Printable;

/// The counter of a step's micro-batches is a `u32` on the tiles.
const MAX_BATCHES: usize = u32::MAX as usize;

/// As many as a target can have chips.
const MAX_REPLICAS: usize = 4096;

/// Which of a tensor's values come back from a step of `B` batches, for a tensor of shape `S`.
///
/// With [accumulation](DataFlow::accumulate) `A` and [replicas](DataFlow::replicas) `R`, `All` and
/// `EveryN` have the axes `[A, R]` before `S`, and `Final` and `Sum` have `[R]`.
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
    pub(crate) accumulation: Option<usize>,
    pub(crate) replicas: Option<usize>,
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
    /// There are anchors, accumulation or replicas, and 0 batches per step.
    #[error("anchors, accumulation and replicas need at least 1 batch per step")]
    NoBatches,
    /// A batch would accumulate no micro-batch.
    #[error("the accumulation is 0, and must be at least 1")]
    ZeroAccumulation,
    /// There are no replicas, or more than 4,096.
    #[error("there are {replicas} replicas, and must be from 1 to {MAX_REPLICAS}")]
    #[non_exhaustive]
    Replicas {
        /// Their number.
        replicas: usize,
    },
    /// The batches per step, or their micro-batches, are more than `u32::MAX`.
    #[error("{batches} batches per step are past the limit of {MAX_BATCHES}")]
    #[non_exhaustive]
    TooManyBatches {
        /// The batches per step, times the accumulation and the replicas.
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
        let mut flow = Self { batches_per_step, ..Self::default() };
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

    /// Makes each batch so many micro-batches, whose gradients are averaged for one update. Inputs
    /// gain an axis of that length after the first, even if it is 1.
    ///
    /// ```
    /// use tilewright::DataFlow;
    ///
    /// // Inputs are [10, 8, 2, ..], and a step makes 10 updates of 16 micro-batches each.
    /// let flow = DataFlow::from_names(10, ["loss"])?.accumulate(8)?.replicas(2)?;
    /// assert_eq!(flow.leading_axes(), [10, 8, 2]);
    /// # Ok::<(), tilewright::Error>(())
    /// ```
    ///
    /// # Errors
    /// If it is 0, if there are no batches, or if a step would have more than `u32::MAX` micro-batches.
    pub fn accumulate(self, micro_batches: usize) -> Result<Self, DataFlowError> {
        if micro_batches == 0 {
            return Err(DataFlowError::ZeroAccumulation);
        }
        Self { accumulation: Some(micro_batches), ..self }.counted()
    }

    /// Runs so many copies of the model, each on its share of the target's chips and on micro-batches
    /// of its own. Their gradients are averaged for one update. Inputs gain an axis of that length
    /// just before their own, even if it is 1.
    ///
    /// # Errors
    /// If it is 0 or above 4,096, and otherwise as [`accumulate`](Self::accumulate).
    pub fn replicas(self, replicas: usize) -> Result<Self, DataFlowError> {
        if !(1..=MAX_REPLICAS).contains(&replicas) {
            return Err(DataFlowError::Replicas { replicas });
        }
        Self { replicas: Some(replicas), ..self }.counted()
    }

    fn counted(self) -> Result<Self, DataFlowError> {
        match self.leading_axes().into_iter().fold(1, usize::saturating_mul) {
            _ if self.batches_per_step == 0 => Err(DataFlowError::NoBatches),
            batches if batches > MAX_BATCHES => Err(DataFlowError::TooManyBatches { batches }),
            _ => Ok(self),
        }
    }

    /// The axes that every input has before its own: the batches per step, and then the accumulation
    /// and the replicas, if they were set.
    pub fn leading_axes(&self) -> Vec<usize> {
        let batches = Some(self.batches_per_step).filter(|&batches| batches > 0);
        [batches, self.accumulation, self.replicas].into_iter().flatten().collect()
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
