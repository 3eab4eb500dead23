//! How the learning rate changes from update to update.

use super::optimizer::{SettingError, require};
use crate::{DType, Value};
use std::f64::consts::FRAC_PI_2;

/// A factor on the learning rate, by the number of updates so far. The default is always 1.
///
/// It has the values of `get_constant_schedule_with_warmup` or `get_cosine_schedule_with_warmup`
/// in Transformers, but stays at the floor past its end.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct Schedule {
    pub(super) warm_up: usize,
    /// The update at which a cosine reaches the floor.
    pub(super) end: Option<usize>,
    pub(super) floor: f64,
}

impl Schedule {
    /// Stays at 1.
    pub fn constant() -> Self {
        Self::default()
    }

    /// Falls along half a cosine, from 1 to the share `floor`, which it reaches after so many
    /// updates. Those of a warm-up count among them.
    pub fn cosine(updates: usize, floor: f64) -> Self {
        Self { warm_up: 0, end: Some(updates), floor }
    }

    /// First rises in a straight line from 0, and reaches 1 after so many updates.
    pub fn warm_up(self, updates: usize) -> Self {
        Self { warm_up: updates, ..self }
    }

    pub(super) fn check(self) -> Result<(), SettingError> {
        let Self { warm_up, end, floor } = self;
        let is_counted = |updates: usize| u32::try_from(updates).is_ok();
        require("warm-up", warm_up as f64, is_counted(warm_up), "below 2^32")?;
        let Some(end) = end else { return Ok(()) };
        let holds = end > warm_up && is_counted(end);
        require("number of updates", end as f64, holds, "above the warm-up's and below 2^32")?;
        require("floor", floor, (0.0..=1.0).contains(&floor), "from 0 to 1")
    }

    /// The factor for the update that follows `done` others, which is a `u32`.
    pub(super) fn factor<'g>(self, done: Value<'g>, dtype: DType) -> Value<'g> {
        let Self { warm_up, end, floor } = self;
        let count = |updates: usize| done.builder().constant(updates as u32);
        let number = |value: f64| done.builder().scalar(value, dtype);
        let later = end.map_or(number(1.0), |end| {
            let left = (count(end) - done.minimum(count(end))).cast(dtype);
            // `(1 + cos) / 2`, without losing the digits near the end.
            let share = (left * number(FRAC_PI_2 / (end - warm_up) as f64)).sin().square();
            number(floor) + share * number(1.0 - floor)
        });
        if warm_up == 0 {
            return later;
        }
        done.lt(count(warm_up)).select(done.cast(dtype) / number(warm_up as f64), later)
    }
}
