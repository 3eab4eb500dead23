//! The named tensors that go into a run, and those that come out.

use crate::error::Error;
use ndarray::ArrayD;
use std::{collections::BTreeMap, ops::Index};
use tilewright_ir::{Element, HostTensor};

/// The inputs of one run, by name. Cloning is cheap.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Inputs(BTreeMap<String, HostTensor>);

impl Inputs {
    /// No inputs yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an ndarray array, a scalar or a [`HostTensor`], in place of any other of that name.
    #[must_use]
    pub fn with(mut self, name: impl Into<String>, values: impl Into<HostTensor>) -> Self {
        self.0.insert(name.into(), values.into());
        self
    }

    /// The input of this name.
    pub fn get(&self, name: &str) -> Option<&HostTensor> {
        self.0.get(name)
    }

    /// Each name and its values, sorted by name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &HostTensor)> {
        self.0.iter().map(|(name, values)| (name.as_str(), values))
    }
}

impl AsRef<Inputs> for Inputs {
    fn as_ref(&self) -> &Inputs {
        self
    }
}

impl<N: Into<String>, T: Into<HostTensor>> FromIterator<(N, T)> for Inputs {
    fn from_iter<I: IntoIterator<Item = (N, T)>>(inputs: I) -> Self {
        inputs.into_iter().fold(Self::new(), |inputs, (name, values)| inputs.with(name, values))
    }
}

/// The outputs of one run, in the graph's order, or else its anchors, sorted by name. `outputs[0]`
/// is the first.
#[derive(Clone, Debug, PartialEq)]
pub struct Outputs(Vec<(String, HostTensor)>);

impl Outputs {
    pub(crate) fn new(outputs: impl Iterator<Item = (String, HostTensor)>) -> Self {
        Self(outputs.collect())
    }

    /// The output of this name, as an ndarray array.
    ///
    /// # Errors
    /// [`Error::UnknownName`] if there is none, and [`Error::Data`] if its elements are not `E`s.
    pub fn array<E: Element>(&self, name: &str) -> Result<ArrayD<E>, Error> {
        let unknown = || Error::unknown_name(name, self.iter().map(|(known, _)| known));
        Ok(self.get(name).ok_or_else(unknown)?.to_array()?)
    }

    /// The output of this name.
    pub fn get(&self, name: &str) -> Option<&HostTensor> {
        self.iter().find(|(known, _)| *known == name).map(|(_, values)| values)
    }

    /// Each name and its values.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &HostTensor)> {
        self.0.iter().map(|(name, values)| (name.as_str(), values))
    }

    /// The number of outputs.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether the graph has no outputs.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Index<usize> for Outputs {
    type Output = HostTensor;

    /// # Panics
    /// If there are not that many outputs.
    fn index(&self, position: usize) -> &HostTensor {
        &self.0[position].1
    }
}

impl IntoIterator for Outputs {
    type Item = (String, HostTensor);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
