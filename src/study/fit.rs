//! The largest size that fits, and the fewest chips.

use super::{Choice, Study, refusal};
use crate::{error::Error, report::Report};
use std::fmt::Display;

/// A model that has no valid size up to this one is taken to have none.
const LAST_START: usize = 1 << 16;
/// Up to here each size is tried as a start, and then each power of two.
const EVERY_START: usize = 16;
/// The search for a size ends here.
const MAX_SIZE: usize = 1 << 40;
const MAX_CHIPS: usize = 4096;
/// So many numbers of chips are tried one by one, since one more does not always hold more.
const SINGLE_STEPS: usize = 4;

/// A size or a number of chips that fits, next to one that does not.
#[derive(Clone, Debug)]
pub struct Fit {
    size: usize,
    report: Report,
    obstacle: Option<String>,
}

impl Fit {
    /// The size of the dimension, or the number of chips.
    pub fn size(&self) -> usize {
        self.size
    }

    /// That of the model at it.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The error at the next size, or with one chip fewer. One chip has none.
    pub fn obstacle(&self) -> Option<&str> {
        self.obstacle.as_deref()
    }
}

impl<E: From<Error> + Display + Send> Study<E> {
    /// The largest size of a dimension at which the model is valid and fits. It doubles the size and
    /// then bisects, so it finds one that fits where the next does not.
    ///
    /// # Errors
    /// [`Error::OutOfMemory`] if the smallest size does not fit, and the error at size 1 if no size is
    /// valid. [`Error::Study`] for an unknown dimension, for `host`, and if no size is too large.
    /// [`Error::UnknownSizes`] for sizes from data that must be assumed.
    pub fn largest(&self, dim: &str) -> Result<Fit, E> {
        let (at, mut size) = (|size| [Choice::dim(dim, size)], 1);
        self.check_dims(at(1).iter())?;
        // No size mends a lack of assumptions, and the error at size 1 must not hide it.
        let start = |size| match self.builder(&at(size)).map(|it| it.profile()) {
            Ok(Err(error @ Error::UnknownSizes { cause: None, .. })) => Err(E::from(error)),
            outcome => Ok(outcome.and_then(|it| Ok(it?))),
        };
        let mut first = start(1)?;
        // An image may be too small for its model, or no multiple of its patches.
        while first.is_err() && size < LAST_START {
            size = if size < EVERY_START { size + 1 } else { 2 * size };
            first = start(size)?.or(first);
        }
        let mut fit = Fit { size, report: fitting(on_a_chip(first?)?)?, obstacle: None };
        while fit.size < MAX_SIZE {
            let size = 2 * fit.size;
            match self.attempt(&at(size)) {
                Ok(report) => fit = Fit { size, report, obstacle: None },
                Err(error) => return Ok(self.bisect(fit, (size, error), at)),
            }
        }
        Err(refusal(format!("the model still fits where `{dim}` is 2^40, so that sets no limit"))
            .into())
    }

    /// The fewest chips on which the model fits.
    ///
    /// # Errors
    /// The error on the most chips that it can have, if even those are too few, or why there cannot be several.
    /// [`Error::Study`] for `host`.
    pub fn fewest_chips(&self) -> Result<Fit, E> {
        let (at, mut tries) = (|chips| [Choice::chips(chips)], 0);
        // A model that cannot be made would fail on any number.
        let alone = self.builder(&at(1))?.profile().map(on_a_chip);
        let (least, error) = match alone {
            Ok(report) => match fitting(report?) {
                Ok(report) => return Ok(Fit { size: 1, report, obstacle: None }),
                Err(Error::OutOfMemory(error)) => (error.least_chips(), Error::OutOfMemory(error)),
                Err(other) => return Err(other.into()),
            },
            Err(error @ Error::UnknownSizes { .. }) => return Err(error.into()),
            Err(error) => (2, error),
        };
        let (mut failed, mut size) = ((1, error), least.clamp(2, MAX_CHIPS));
        let mut too_many = MAX_CHIPS + 1;
        loop {
            match self.builder(&at(size))?.profile().and_then(fitting) {
                Ok(report) => {
                    let fit = Fit { size, report, obstacle: None };
                    return Ok(self.bisect(fit, (failed.0, failed.1.into()), at));
                }
                // Fewer could be split, so these are more than a pipeline has operators for.
                Err(Error::Split { .. }) if matches!(failed.1, Error::OutOfMemory(_)) => {
                    too_many = size
                }
                Err(error) => failed = (size, error),
            }
            if failed.0 + 1 == too_many {
                return Err(failed.1.into());
            }
            tries += 1;
            let step = if tries < SINGLE_STEPS { 1 } else { failed.0.div_ceil(2) };
            size = match too_many {
                ..=MAX_CHIPS => failed.0.midpoint(too_many),
                _ => MAX_CHIPS.min(failed.0 + step),
            };
        }
    }

    fn attempt(&self, choices: &[Choice]) -> Result<Report, E> {
        Ok(fitting(self.profile(choices)?)?)
    }

    fn bisect(
        &self,
        mut fit: Fit,
        mut failed: (usize, E),
        at: impl Fn(usize) -> [Choice; 1],
    ) -> Fit {
        while fit.size.abs_diff(failed.0) > 1 {
            let size = fit.size.midpoint(failed.0);
            match self.attempt(&at(size)) {
                Ok(report) => fit = Fit { size, report, obstacle: None },
                Err(error) => failed = (size, error),
            }
        }
        Fit { obstacle: Some(failed.1.to_string()), ..fit }
    }
}

fn fitting(report: Report) -> Result<Report, Error> {
    report.out_of_memory().cloned().map_or(Ok(report), |error| Err(error.into()))
}

fn on_a_chip(report: Report) -> Result<Report, Error> {
    let cause = || refusal("`host` has no limit of memory; choose a chip as the target".into());
    report.cycles().map(|_| report).ok_or_else(cause)
}
