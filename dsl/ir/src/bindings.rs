//! Values for a graph's symbols.

use crate::{Place, caller_place};
use std::collections::BTreeMap;

/// Values for a graph's symbols.
#[derive(Clone, Debug, Default)]
pub struct Bindings {
    /// Each value, and where it was bound, to point at a name that the graph lacks.
    pub(crate) values: BTreeMap<String, (usize, Place)>,
}

impl Bindings {
    /// No symbol bound.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives a symbol its value, in place of any earlier one.
    #[must_use]
    #[track_caller]
    pub fn bind(mut self, symbol: impl Into<String>, value: usize) -> Self {
        self.values.insert(symbol.into(), (value, caller_place()));
        self
    }

    /// The same, without a value for this symbol.
    #[doc(hidden)]
    pub fn without(mut self, symbol: &str) -> Self {
        self.values.remove(symbol);
        self
    }

    /// The value of a symbol, if it is bound.
    pub fn get(&self, symbol: &str) -> Option<usize> {
        self.values.get(symbol).map(|(value, _)| *value)
    }
}
