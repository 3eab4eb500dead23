//! The optimizers that a user chooses from, and their settings.

use super::loss_scale::{MAX_LOSS_SCALE, MIN_LOSS_SCALE};

/// How parameters follow their gradients. [`Sgd`] and [`AdamW`] convert into it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Optimizer {
    /// Stochastic gradient descent.
    Sgd(Sgd),
    /// Adam, with decoupled weight decay.
    AdamW(AdamW),
}

/// Stochastic gradient descent, as PyTorch's `SGD`.
///
/// ```text
/// velocity  <- momentum * velocity + gradient + weight_decay * parameter
/// parameter <- parameter - learning_rate * velocity
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Sgd {
    pub(super) learning_rate: f64,
    pub(super) momentum: f64,
    pub(super) weight_decay: f64,
}

impl Sgd {
    /// Without momentum or weight decay.
    pub fn new(learning_rate: f64) -> Self {
        Self { learning_rate, momentum: 0.0, weight_decay: 0.0 }
    }

    /// The share of the velocity that a batch keeps, at least 0 and below 1.
    pub fn momentum(self, momentum: f64) -> Self {
        Self { momentum, ..self }
    }

    /// The multiple of each parameter that is added to its gradient.
    pub fn weight_decay(self, weight_decay: f64) -> Self {
        Self { weight_decay, ..self }
    }
}

/// Adam with decoupled weight decay, as PyTorch's `AdamW` and with its defaults.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct AdamW {
    pub(super) learning_rate: f64,
    pub(super) betas: [f64; 2],
    pub(super) epsilon: f64,
    pub(super) weight_decay: f64,
}

impl AdamW {
    /// With betas of 0.9 and 0.999, an epsilon of 1e-8 and a weight decay of 0.01.
    pub fn new(learning_rate: f64) -> Self {
        Self { learning_rate, betas: [0.9, 0.999], epsilon: 1e-8, weight_decay: 0.01 }
    }

    /// How much of the running means of the gradient and of its square a batch keeps. Each is at
    /// least 0 and below 1.
    pub fn betas(self, first: f64, second: f64) -> Self {
        Self { betas: [first, second], ..self }
    }

    /// What keeps the divisor above zero.
    pub fn epsilon(self, epsilon: f64) -> Self {
        Self { epsilon, ..self }
    }

    /// Each batch shrinks the parameters by this share, times the learning rate.
    pub fn weight_decay(self, weight_decay: f64) -> Self {
        Self { weight_decay, ..self }
    }
}

impl From<Sgd> for Optimizer {
    fn from(sgd: Sgd) -> Self {
        Self::Sgd(sgd)
    }
}

impl From<AdamW> for Optimizer {
    fn from(adamw: AdamW) -> Self {
        Self::AdamW(adamw)
    }
}

/// A setting of an optimizer that is out of its range.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("the optimizer's {name} is {value:?}, and must be {range}")]
pub struct SettingError {
    name: &'static str,
    value: f64,
    range: &'static str,
}

pub(super) fn require(
    name: &'static str,
    value: f64,
    holds: bool,
    range: &'static str,
) -> Result<(), SettingError> {
    if holds { Ok(()) } else { Err(SettingError { name, value, range }) }
}

/// Settings are applied in `f32`, unless the parameters are `f64`.
pub(super) const MAX_SETTING: f64 = 3.4e38;

pub(super) fn not_negative(name: &'static str, value: f64) -> Result<(), SettingError> {
    require(name, value, (0.0..=MAX_SETTING).contains(&value), "from 0 to 3.4e38")
}

pub(super) fn positive(name: &'static str, value: f64) -> Result<(), SettingError> {
    require(name, value, (1.2e-38..=MAX_SETTING).contains(&value), "from 1.2e-38 to 3.4e38")
}

fn fraction(name: &'static str, value: f64) -> Result<(), SettingError> {
    require(name, value, (0.0..1.0).contains(&value), "at least 0 and below 1")
}

/// # Errors
/// If it is out of the range in which a session keeps it.
pub fn check_loss_scale(scale: f32) -> Result<(), SettingError> {
    let holds = (MIN_LOSS_SCALE..=MAX_LOSS_SCALE).contains(&scale);
    require("loss scale", scale.into(), holds, "from 1 to 2^32")
}

/// # Errors
/// The first setting that is out of range.
pub fn check_settings(optimizer: Optimizer) -> Result<(), SettingError> {
    match optimizer {
        Optimizer::Sgd(Sgd { learning_rate, momentum, weight_decay }) => {
            not_negative("learning rate", learning_rate)?;
            fraction("momentum", momentum)?;
            not_negative("weight decay", weight_decay)
        }
        Optimizer::AdamW(AdamW { learning_rate, betas, epsilon, weight_decay }) => {
            not_negative("learning rate", learning_rate)?;
            fraction("first beta", betas[0])?;
            fraction("second beta", betas[1])?;
            positive("epsilon", epsilon)?;
            not_negative("weight decay", weight_decay)
        }
    }
}
