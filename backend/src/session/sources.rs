//! Where each parameter of a session gets its first value.

use super::{Weights, check};
use crate::{Error, Mismatch};
use std::collections::BTreeMap;
use tilewright_ir::{HostTensor, STATE_PREFIX, ValidGraph, valid::Parameter};

#[derive(Clone, Debug, Default)]
pub(super) struct Sources {
    pub parameters: BTreeMap<String, HostTensor>,
    pub weights: Option<Weights>,
    /// Whether the weights must hold everything that lasts, the session's own state included.
    pub resumes: bool,
    pub seed: Option<u64>,
}

impl Sources {
    /// The values that the user gave for a parameter.
    pub fn given(&self, name: &str) -> Option<&HostTensor> {
        self.parameters.get(name).or_else(|| self.weights_for(name)?.get(name))
    }

    fn weights_for(&self, name: &str) -> Option<&Weights> {
        self.weights.as_ref().filter(|_| self.resumes || !name.starts_with(STATE_PREFIX))
    }

    /// For each parameter its values, or `None` if its initialiser is to fill it. Only the first
    /// `lasting` can be given.
    pub fn values(
        &self,
        graph: &ValidGraph,
        lasting: usize,
    ) -> Result<Vec<Option<HostTensor>>, Error> {
        let declared = &graph.parameters()[..lasting];
        let given = self.parameters.iter().map(|(name, values)| (name.as_str(), values));
        let mut mismatches = check::unknown(given, declared.iter().map(|it| it.name.as_str()));
        // Weights of which no key matches are a wrong file or prefix, which a seed must not hide.
        let supplies = |weights: &Weights| declared.iter().any(|it| weights.has_key(&it.name));
        let may_seed = self.seed.is_some() && self.weights.as_ref().is_none_or(supplies);
        let mut all = vec![None; graph.parameters().len()];
        for (parameter, values) in declared.iter().zip(&mut all) {
            match self.values_of(graph, parameter, may_seed) {
                Ok(found) => *values = found,
                Err(mismatch) => mismatches.push(*mismatch),
            }
        }
        if self.weights.is_none()
            && self.parameters.is_empty()
            && let Some(last) = mismatches.last_mut()
        {
            last.hint = Some("give the session weights, parameters or a seed".into());
        }
        if mismatches.is_empty() { Ok(all) } else { Err(Error::Weights(mismatches)) }
    }

    fn values_of(
        &self,
        graph: &ValidGraph,
        parameter: &Parameter,
        may_seed: bool,
    ) -> Result<Option<HostTensor>, Box<Mismatch>> {
        let name = &parameter.name;
        let (weights, is_state) = (self.weights_for(name), name.starts_with(STATE_PREFIX));
        // A key that is in the file but cannot be read must not pass for a missing one.
        let may_fall_back = !self.resumes && !weights.is_some_and(|it| it.has_key(name));
        let values = self.given(name).or(parameter.default.as_ref().filter(|_| may_fall_back));
        if values.is_none() && may_fall_back && (may_seed || is_state) {
            return Ok(None);
        }
        check::tensor(name, &graph[parameter.node], values).map(Some).map_err(|mut mismatch| {
            if values.is_none() {
                let afresh =
                    || is_state.then(|| "`weights` starts it afresh; `resume` cannot".into());
                mismatch.hint = weights.and_then(|it| it.explain_absence(name)).or_else(afresh);
            }
            mismatch
        })
    }

    /// The keys of the weights that none of these parameters took.
    pub fn unused_weights(&self, declared: &[Parameter]) -> Vec<String> {
        let names = declared.iter().map(|parameter| parameter.name.as_str());
        let taken = names.filter(|name| {
            !self.parameters.contains_key(*name) && self.weights_for(name).is_some()
        });
        let Some(weights) = &self.weights else { return Vec::new() };
        let unused = weights.keys_besides(taken);
        unused
            .filter(|key| self.resumes || !key.starts_with(STATE_PREFIX))
            .map(Into::into)
            .collect()
    }
}
