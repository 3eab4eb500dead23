//! The learning rate, which is state and so may change after the settings were checked.

use super::{
    Optimizer, Tuning, kind_of,
    optimizer::{MAX_SETTING, SettingError, not_negative, require},
};

/// Where a session keeps its learning rate, and how large it may be.
#[derive(Clone, Debug)]
pub struct LearningRate {
    /// That of its parameter.
    pub name: String,
    /// The most that an update multiplies it by, before it meets a tensor.
    multiple: f64,
}

impl LearningRate {
    /// That of an optimizer whose settings are in range.
    pub fn of(optimizer: Optimizer, tuning: &Tuning) -> Self {
        let multiples = tuning.overrides.values().copied().chain([Default::default()]).map(|own| {
            own.rate_factor.unwrap_or(1.0)
                * match optimizer {
                    Optimizer::Sgd(_) => 1.0,
                    Optimizer::AdamW(adamw) => (1.0 / (1.0 - adamw.betas[0]))
                        .max(own.weight_decay.unwrap_or(adamw.weight_decay)),
                }
        });
        Self {
            name: kind_of(optimizer).learning_rate_name(),
            multiple: multiples.fold(1.0, f64::max),
        }
    }

    /// # Errors
    /// If it is negative or NaN, or if it or the size of a step is past the range of `f32`.
    pub fn check(&self, rate: f64) -> Result<(), SettingError> {
        not_negative("learning rate", rate)?;
        let range = "small enough to stay within 3.4e38 when the other settings multiply it";
        require("learning rate", rate, rate * self.multiple <= MAX_SETTING, range)
    }
}
