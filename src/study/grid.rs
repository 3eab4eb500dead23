//! The points of a sweep.

use super::{Choice, refusal};
use crate::error::Error;
use std::collections::HashSet;

/// The most points of one shard.
const MAX_POINTS: usize = 100_000;

/// Every combination of some choices. The last to be varied changes fastest.
#[derive(Clone, Debug)]
#[must_use]
pub struct Grid {
    pub(super) axes: Vec<Vec<Choice>>,
    shard: (usize, usize),
}

impl Default for Grid {
    fn default() -> Self {
        Self { axes: Vec::new(), shard: (1, 1) }
    }
}

impl Grid {
    /// One point, which changes nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Tries each point so far with each of these choices, which are all for one key.
    pub fn vary(mut self, choices: impl IntoIterator<Item = Choice>) -> Self {
        self.axes.push(choices.into_iter().collect());
        self
    }

    /// Keeps every `count`th point, so that several machines can share the work. The shards may be
    /// counted from 0 or from 1: shard 0 is the same as shard `count`.
    pub fn shard(self, index: usize, count: usize) -> Self {
        Self { shard: (index, count), ..self }
    }

    pub(super) fn points(&self) -> Result<Vec<Vec<Choice>>, Error> {
        let ((index, count), mut keys) = (self.shard, HashSet::new());
        if count == 0 || index > count {
            return Err(refusal(format!("there is no shard {index} of {count}")));
        }
        for axis in &self.axes {
            let key = axis
                .first()
                .ok_or_else(|| refusal("something is varied over no values".into()))?
                .key();
            if let Some(other) = axis.iter().find(|it| it.key() != key) {
                return Err(refusal(format!("`{key}` and `{}` are varied as one", other.key())));
            }
            if !keys.insert(key) {
                return Err(refusal(format!("`{key}` is varied twice")));
            }
        }
        let all = self.axes.iter().try_fold(1_usize, |all, axis| all.checked_mul(axis.len()));
        let all = all.filter(|all| all.div_ceil(count) <= MAX_POINTS);
        let all = all.ok_or_else(|| {
            refusal(format!("a sweep has at most {MAX_POINTS} points in one shard"))
        })?;
        let point = |mut position: usize| {
            let choices = self.axes.iter().rev().map(|axis| {
                let choice = axis[position % axis.len()].clone();
                position /= axis.len();
                choice
            });
            Vec::from_iter(Vec::from_iter(choices).into_iter().rev())
        };
        Ok((index.checked_sub(1).unwrap_or(count - 1)..all).step_by(count).map(point).collect())
    }
}
