//! One thing that a study may change.

use super::refusal;
use crate::{error::Error, target::Target};
use serde_json::Value as Json;
use std::{cmp::Ordering, fmt};
use tilewright_backend::{self as backend, Partials, Split, Store};
use tilewright_ir::Printable;

/// A value for one of the things that a [`Study`](super::Study) can vary. It prints as `KEY=VALUE`.
#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    key: String,
    value: String,
    pub(super) change: Change,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Change {
    Dim(usize),
    Target(Target),
    /// Of a target file.
    Key(String),
    Chips(usize),
    Split(Split),
    Store(Store),
    Partials(Partials),
}

impl Choice {
    fn new(key: impl Into<String>, value: impl fmt::Display, change: Change) -> Self {
        Self { key: key.into(), value: value.to_string(), change }
    }

    /// The size of a dimension.
    pub fn dim(name: impl Into<String>, size: usize) -> Self {
        Self::new(name, size, Change::Dim(size))
    }

    /// Another target, to which the choices of keys and of chips then apply.
    pub fn target(target: Target) -> Self {
        Self::new("target", target.name().to_owned(), Change::Target(target))
    }

    /// A figure of the target, as if that line of its [file](Target::to_toml) were changed:
    /// `Choice::figure("dram.bytes_per_second", 500e9)`.
    pub fn figure(key: impl Into<String>, value: impl fmt::Display) -> Self {
        Self::new(key, &value, Change::Key(value.to_string()))
    }

    /// The number of chips.
    pub fn chips(chips: usize) -> Self {
        Self::new("chips", chips, Change::Chips(chips))
    }

    /// As [`SessionBuilder::split`](crate::SessionBuilder::split).
    pub fn split(split: Split) -> Self {
        Self::new("split", split, Change::Split(split))
    }

    /// As [`SessionBuilder::store`](crate::SessionBuilder::store).
    pub fn store(store: Store) -> Self {
        Self::new("store", store, Change::Store(store))
    }

    /// As [`SessionBuilder::partials`](crate::SessionBuilder::partials).
    pub fn partials(partials: Partials) -> Self {
        Self::new("partials", partials.dtype(), Change::Partials(partials))
    }

    /// What it is a choice for.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// Its value, as on the command line.
    pub fn value(&self) -> &str {
        &self.value
    }

    pub(super) fn parse(key: &str, value: &str, dims: &[&str]) -> Result<Self, Error> {
        let wrong = |cause: &dyn fmt::Display| refusal(format!("`{key}`: {cause}"));
        let count = || {
            value.parse::<usize>().map_err(|_| wrong(&format!("`{value}` is not a whole number")))
        };
        match key {
            "target" => {
                let target = Target::preset(value).map_or_else(|| Target::open(value), Ok)?;
                Ok(Self::new(key, value, Change::Target(target)))
            }
            "chips" => count().map(Self::chips),
            "split" => value.parse().map(Self::split).map_err(|it| wrong(&it)),
            "store" => value.parse().map(Self::store).map_err(|it| wrong(&it)),
            "partials" => {
                let known = [Partials::F32, Partials::F16]
                    .into_iter()
                    .find(|it| it.dtype().name() == value);
                known
                    .map(Self::partials)
                    .ok_or_else(|| wrong(&format!("`{value}` is neither f32 nor f16")))
            }
            _ if dims.contains(&key) => Ok(Self::dim(key, count()?)),
            _ if backend::Target::keys().any(|known| known == key) => {
                // A number that is out of range fails only its own point of a sweep.
                let choice = Self::figure(key, value);
                let checked = choice
                    .number()
                    .map_or_else(|| backend::Target::check_key(key, value), |_| Ok(()));
                checked.map(|()| choice).map_err(|error| refusal(Error::from(error).to_string()))
            }
            _ => {
                let known = ["target", "split", "store", "partials"]
                    .into_iter()
                    .chain(dims.iter().copied());
                let known = known.chain(backend::Target::keys().map(|it| it as &str));
                let scored =
                    known.map(|it| (strsim::jaro_winkler(key, it), it)).filter(|it| it.0 > 0.8);
                let nearest = scored
                    .max_by(|a, b| a.0.total_cmp(&b.0))
                    .map(|it| format!("; did you mean `{}`?", it.1));
                Err(refusal(format!(
                    "`{key}` is none of target, chips, split, store and partials, no key of a target file, and no dimension ({}){}",
                    listed(dims),
                    nearest.unwrap_or_default()
                )))
            }
        }
    }

    /// A number, if it is one.
    pub(super) fn to_json(&self) -> Json {
        match (&self.change, self.number()) {
            (Change::Dim(count) | Change::Chips(count), _) => (*count).into(),
            (_, Some(number)) if number.fract() == 0.0 && (0.0..1e18).contains(&number) => {
                (number as u64).into()
            }
            (_, Some(number)) => number.into(),
            (_, None) => self.value.clone().into(),
        }
    }

    fn number(&self) -> Option<f64> {
        let Change::Key(value) = &self.change else { return None };
        value.replace('_', "").parse().ok().filter(|it: &f64| it.is_finite())
    }

    /// Whether it asks for less than another choice for its key: less hardware, or less loss of work
    /// or of precision. `None` if the two cannot be compared.
    pub(super) fn cost_against(&self, other: &Self) -> Option<Ordering> {
        let loss = |store| match store {
            Store::F32 => 0,
            Store::Q8 => 2,
            Store::Q4 => 3,
            _ => 1,
        };
        match (&self.change, &other.change) {
            (a, b) if a == b => Some(Ordering::Equal),
            (Change::Split(_), Change::Split(_)) => Some(Ordering::Equal),
            (Change::Dim(a), Change::Dim(b)) => Some(b.cmp(a)),
            (Change::Chips(a), Change::Chips(b)) => Some(a.cmp(b)),
            (Change::Store(a), Change::Store(b)) => Some(loss(*a).cmp(&loss(*b))),
            (Change::Partials(a), Change::Partials(b)) => {
                Some(b.dtype().size().cmp(&a.dtype().size()))
            }
            _ => backend::Target::compare_figures(&self.key, self.number()?, other.number()?),
        }
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", Printable(&self.key), Printable(&self.value))
    }
}

pub(super) fn listed(dims: &[&str]) -> String {
    if dims.is_empty() {
        "it has none that is open".into()
    } else {
        format!("it has `{}`", dims.join("`, `"))
    }
}
