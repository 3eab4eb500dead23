//! What may be added to any optimizer.

use super::{
    Schedule,
    optimizer::{SettingError, not_negative, positive},
};
use std::collections::HashMap;

/// Clipping, a schedule, and the settings of single parameters. The default changes nothing.
#[derive(Clone, Debug, Default)]
pub struct Tuning {
    /// The most that the norm of all gradients together may be.
    pub max_norm: Option<f64>,
    /// The factor on the learning rate.
    pub schedule: Schedule,
    /// By the name of the parameter.
    pub overrides: HashMap<String, Overrides>,
}

/// Where a parameter departs from the optimizer's settings.
#[derive(Clone, Copy, Debug, Default)]
pub struct Overrides {
    /// On the learning rate.
    pub rate_factor: Option<f64>,
    /// In place of the optimizer's.
    pub weight_decay: Option<f64>,
}

/// What holds for one parameter.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Pace {
    pub rate_factor: f64,
    pub weight_decay: f64,
}

impl Tuning {
    /// # Errors
    /// If the norm or the schedule is out of range.
    pub fn check(&self) -> Result<(), SettingError> {
        self.max_norm.map_or(Ok(()), |norm| positive("largest norm", norm))?;
        self.schedule.check()
    }

    /// `weight_decay` is the optimizer's.
    pub(super) fn pace_of(&self, parameter: &str, weight_decay: f64) -> Pace {
        let own = self.overrides.get(parameter).copied().unwrap_or_default();
        Pace {
            rate_factor: own.rate_factor.unwrap_or(1.0),
            weight_decay: own.weight_decay.unwrap_or(weight_decay),
        }
    }
}

impl Overrides {
    /// # Errors
    /// The first that is out of range.
    pub fn check(self) -> Result<(), SettingError> {
        self.rate_factor.map_or(Ok(()), |factor| not_negative("rate factor", factor))?;
        self.weight_decay.map_or(Ok(()), |decay| not_negative("weight decay", decay))
    }

    /// These, and `earlier` where these say nothing.
    #[must_use]
    pub fn or(self, earlier: Self) -> Self {
        Self {
            rate_factor: self.rate_factor.or(earlier.rate_factor),
            weight_decay: self.weight_decay.or(earlier.weight_decay),
        }
    }
}
