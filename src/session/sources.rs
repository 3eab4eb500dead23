//! Where each parameter of a session gets its first value.

use super::{base::Fingerprint, check};
use crate::{
    error::{Error, Mismatch},
    names::{self, any_covers},
    weights::{Entry, Weights, checkpoint::Checkpoint, convert::Conversion, read::read},
};
use std::collections::{BTreeMap, HashMap, HashSet};
use tilewright_dsl::__private::without_bias;
use tilewright_ir::{
    HostTensor, Init, LazyTensor, Role, STATE_PREFIX, ValidGraph,
    training::{Substitute, substitute_for},
    valid::{Node, Parameter},
};

/// Bounds the search for hints in one error, since each passes over every key.
const MAX_KEYS_SEARCHED: usize = 200_000;

#[derive(Clone, Debug, Default)]
pub(super) struct Sources {
    pub parameters: BTreeMap<String, HostTensor>,
    /// In the order given.
    pub weights: Vec<Weights>,
    /// Whether the first of the weights is a checkpoint, which holds the session's own state too.
    pub resumes: bool,
    /// What the seed fills, although there are weights.
    pub initialized: Vec<String>,
    pub seed: Option<u64>,
}

/// The sources, with their weights merged.
pub(super) struct Merged<'a> {
    sources: &'a Sources,
    /// By the name of the parameter that would take each.
    entries: BTreeMap<&'a str, Entry<'a>>,
}

/// The parameters that are still as the builder's `weights` gave them, by position.
pub(super) type AsGiven = HashMap<usize, Option<Fingerprint>>;

/// Why a parameter has no values.
enum Lack {
    Key,
    Seed,
    Other(Box<Mismatch>),
}

/// Whether it names the state of training, and no part of a model.
fn is_ours(name: &str) -> bool {
    name.starts_with(STATE_PREFIX)
}

/// Those that a checkpoint has keys for.
fn saved_names(declared: &[Parameter]) -> HashSet<&str> {
    declared.iter().filter(|it| it.role != Role::State).map(|it| it.name.as_str()).collect()
}

impl Sources {
    pub fn resume(&mut self, checkpoint: Weights) {
        let replaced =
            if checkpoint.is_partial() { self.resumes.into() } else { self.weights.len() };
        self.weights.splice(..replaced, [checkpoint]);
        self.resumes = true;
    }

    pub fn checkpoint(&self) -> Option<&Weights> {
        self.weights.first().filter(|_| self.resumes)
    }

    pub fn merged<'a>(&'a self) -> Merged<'a> {
        let resumed = self.checkpoint().into_iter().flat_map(Weights::entries);
        let resumed = resumed.map(|entry| Entry { is_resumed: true, ..entry });
        let others = self.weights.iter().skip(self.resumes.into()).flat_map(Weights::entries);
        let others = others.filter(|it| !is_ours(it.name));
        let mut entries = BTreeMap::new();
        let named = |entry: Entry<'a>| (entry.name, entry);
        if self.checkpoint().is_some_and(Weights::is_partial) {
            entries.extend(others.chain(resumed).map(named));
        } else {
            entries.extend(resumed.chain(others).map(named));
        }
        Merged { sources: self, entries }
    }
}

impl<'a> Merged<'a> {
    /// The shape of the values that the user gave for a parameter.
    pub fn given_shape(&self, name: &str) -> Option<&'a [usize]> {
        let given = self.sources.parameters.get(name).map(HostTensor::shape);
        given.or_else(|| Some(self.entry(name)?.stored.ok()?.shape()))
    }

    /// The key that a parameter takes.
    fn entry(&self, name: &str) -> Option<&Entry<'a>> {
        let is_overruled = self.sources.parameters.contains_key(name) || self.is_initialized(name);
        self.entries.get(name).filter(|_| !is_overruled)
    }

    /// A checkpoint holds what was initialized when its training began.
    fn is_initialized(&self, name: &str) -> bool {
        !self.sources.resumes && any_covers(&self.sources.initialized, name)
    }

    /// For each of the declared parameters its values, or `None` if its initialiser is to fill it.
    /// Floats may yet have to be converted to its type.
    pub fn values(
        &self,
        graph: &ValidGraph,
        declared: &[Parameter],
    ) -> Result<Vec<Option<LazyTensor>>, Error> {
        let Sources { parameters, weights, initialized, .. } = self.sources;
        let names = || declared.iter().map(|parameter| parameter.name.as_str());
        names::check_all_cover(initialized, names())?;
        let spare = self.spare(declared);
        let keys: usize = weights.iter().map(|it| it.keys().len()).sum();
        let mut searches = 0..=MAX_KEYS_SEARCHED / keys.max(1);

        let given = parameters.iter().map(|(name, values)| (name.as_str(), values));
        let (mut all, mut mismatches) = (Vec::new(), check::unknown(given, names()));
        let found = Vec::from_iter(declared.iter().map(|it| self.values_of(it, &graph[it.node])));
        let served = names().zip(&found).filter(|(_, found)| !matches!(found, Err(Lack::Key)));
        let served: HashSet<&str> = served.flat_map(|(name, _)| names::prefixes(name)).collect();
        for (parameter, found) in declared.iter().zip(found) {
            let (name, node) = (&parameter.name, &graph[parameter.node]);
            match found {
                Ok(values) => all.push(values),
                Err(Lack::Other(mismatch)) => mismatches.push(*mismatch),
                Err(Lack::Key) if searches.next().is_some() => {
                    mismatches.push(self.absence(name, node, &spare, &served));
                }
                // Past the bound on searches, a part's other keys are taken to lack for one reason.
                Err(Lack::Key) => {
                    let part = widest_part(name, &served);
                    let before = mismatches.last().filter(|it| names::covers(part, &it.name));
                    let hint = before.and_then(|it| it.hint.clone());
                    mismatches.push(check::missing(name, node, hint));
                }
                Err(Lack::Seed) => {
                    let is_initialized = self.is_initialized(name);
                    let wanted =
                        if is_initialized { "a seed" } else { "weights, parameters or a seed" };
                    let hint = format!("give the session {wanted}");
                    mismatches.push(check::missing(name, node, Some(hint)));
                }
            }
        }
        mismatches.extend(left_over(&spare, names()));
        if !mismatches.is_empty() {
            return Err(Error::Weights(mismatches));
        }
        weights.iter().try_for_each(Weights::check_prefix)?;
        Ok(all)
    }

    fn values_of(&self, parameter: &Parameter, node: &Node) -> Result<Option<LazyTensor>, Lack> {
        let Sources { parameters, weights, resumes, seed, .. } = self.sources;
        let name = parameter.name.as_str();
        let checked = |values: LazyTensor| {
            let found = (values.dtype(), values.shape().to_vec());
            if (found.0, &found.1) == (node.dtype, &node.shape) {
                return Ok(Some(values));
            }
            Err(Lack::Other(
                Mismatch { found: Some(found), ..check::missing(name, node, None) }.into(),
            ))
        };
        if parameter.role == Role::State {
            return parameters.get(name).map_or(Ok(None), |values| checked(values.clone().into()));
        }
        if let Some(values) = parameters.get(name) {
            return checked(values.clone().into());
        }
        if let Some(entry) = self.entry(name) {
            return values_in(entry, node).map(Some).map_err(Lack::Other);
        }
        if *resumes {
            return match substitute_for(name).ok_or(Lack::Key)? {
                Substitute::Fresh => Ok(None),
                Substitute::Value(values) => checked(values.into()),
            };
        }
        if is_ours(name) {
            return Ok(None);
        }
        if !self.is_initialized(name) {
            match &parameter.default {
                Some(default) => return checked(default.clone()),
                None if !weights.is_empty() => return Err(Lack::Key),
                None => {}
            }
        }
        let can_fill = seed.is_some() || matches!(parameter.init, Init::Constant(_));
        if can_fill { Ok(None) } else { Err(Lack::Seed) }
    }

    /// The entries for which the graph has no parameter.
    fn spare(&self, declared: &[Parameter]) -> Vec<Entry<'a>> {
        let declared = saved_names(declared);
        self.entries.values().filter(|entry| !declared.contains(entry.name)).copied().collect()
    }

    /// For a parameter without a key. `served` has the prefixes of all the others.
    fn absence(
        &self,
        name: &str,
        node: &Node,
        spare: &[Entry],
        served: &HashSet<&str>,
    ) -> Mismatch {
        let saying = |hint: String| check::missing(name, node, Some(hint));
        if is_ours(name) {
            return saying("`weights` starts it afresh; `resume` cannot".into());
        }
        let moved = || self.sources.weights.iter().find_map(|it| it.other_prefix(name));
        if let Some(hint) = self.explain_no_bias(name, spare).or_else(moved) {
            return saying(hint);
        }
        let is_alike = |it: &&Entry| it.is_float() == node.dtype.is_float() && !is_ours(it.name);
        let distance = |it: &&Entry| strsim::osa_distance(name, &format!("{:.256}", it.name));
        let nearest = spare.iter().filter(is_alike).min_by_key(distance).map(|it| it.key.into());
        let remedy = if self.sources.checkpoint().is_some_and(Weights::is_partial) {
            "the checkpoint holds only changes, so give the `weights` that they were made to".into()
        } else if self.sources.resumes {
            "`resume` needs every parameter".into()
        } else {
            let part = widest_part(name, served);
            format!("`builder.initialize({part:?})` would take it from the seed")
        };
        Mismatch { nearest, ..saying(remedy) }
    }

    fn explain_no_bias(&self, name: &str, spare: &[Entry]) -> Option<String> {
        let layer = name.strip_suffix("bias").filter(|it| it.is_empty() || it.ends_with('.'))?;
        let weight = self.entries.get(format!("{layer}weight").as_str())?.stored.ok()?;
        // A key that is left over in the same layer may be the bias under another name.
        let is_rival = |it: &Entry| it.is_float() && !it.is_ignored && it.name.starts_with(layer);
        (!spare.iter().any(is_rival)).then(|| without_bias(weight.shape().len()).into())
    }

    /// The keys of the weights that none of these parameters took, sorted.
    pub fn unused_weights(&self, declared: &[Parameter]) -> Vec<String> {
        let declared = saved_names(declared);
        let is_taken = |it: &&Entry| declared.contains(it.name) && self.entry(it.name).is_some();
        let inside = self.entries.values().filter(|it| !is_taken(it)).map(|entry| entry.key);
        let outside = self.sources.weights.iter().flat_map(Weights::keys_outside_prefix);
        let taken: HashSet<&str> =
            self.entries.values().filter(is_taken).map(|it| it.key).collect();
        // One file may be given twice, with two prefixes.
        let outside = outside.filter(|key| !taken.contains(key) && !is_ours(key));
        let mut keys: Vec<String> = inside.chain(outside).map(Into::into).collect();
        keys.sort_unstable();
        keys.dedup();
        keys
    }

    /// The parameters that come from `weights`, and that no run changes. Whatever a checkpoint of
    /// changes leaves out must be as it was. Only training and resuming pay for fingerprints.
    pub fn as_given(&self, graph: &ValidGraph, trains: bool) -> Result<AsGiven, Error> {
        let updated: HashSet<_> = graph.updates().iter().map(|update| update.parameter).collect();
        let mut all = AsGiven::new();
        for (position, Parameter { name, node, role, .. }) in graph.parameters().iter().enumerate()
        {
            let entry = self.entry(name).filter(|it| !it.is_resumed && *role != Role::State);
            let Some(Ok(values)) = entry.map(|it| it.stored) else { continue };
            let is_constant = !updated.contains(node);
            let saved = self.sources.checkpoint().and_then(|it| Fingerprint::saved_in(it, name));
            let fingerprint = (saved.is_some() || (trains && is_constant))
                .then(|| Fingerprint::of(name, values, graph[*node].dtype))
                .transpose()?;
            if saved.is_some() && saved != fingerprint {
                return Err(Error::OtherBase { name: name.clone() });
            }
            all.extend(is_constant.then_some((position, fingerprint)));
        }
        Ok(all)
    }

    /// The training state of the checkpoint that these parameters have no use for.
    pub fn idle_state(&self, declared: &[Parameter]) -> Result<Checkpoint, Error> {
        let spare = self.spare(declared).into_iter().filter(|it| is_ours(it.name));
        let state = spare.filter_map(|entry| Some((entry.name, entry.stored.ok()?)));
        let state = state.map(|(name, values)| Ok((name.into(), Ok(read(values)?))));
        Ok(Checkpoint {
            tensors: state.collect::<Result<_, Error>>()?,
            settings: self.sources.checkpoint().map(Weights::settings).cloned().unwrap_or_default(),
        })
    }
}

/// The values of a key, if they can serve the parameter of its name.
fn values_in(entry: &Entry, node: &Node) -> Result<LazyTensor, Box<Mismatch>> {
    let values = entry.stored.map_err(|dtype| {
        let hint = format!("the file has it as {dtype}, which is not supported");
        check::missing(entry.name, node, Some(hint))
    })?;
    let hint = match Conversion::between(values.dtype(), node.dtype) {
        _ if values.shape() != node.shape => None,
        None if values.dtype() != node.dtype => None,
        Some(_) if entry.is_resumed => Some("`resume` converts no type; `weights` can"),
        Some(Conversion::Rounding) if !entry.may_round => {
            Some("`allow_rounding()` on the weights would convert it")
        }
        _ => return Ok(values.clone()),
    };
    let found = Some((values.dtype(), values.shape().to_vec()));
    Err(Mismatch { found, ..check::missing(entry.name, node, hint.map(Into::into)) }.into())
}

/// A mismatch for each spare key that looks like a part of the model.
fn left_over<'a>(spare: &[Entry], declared: impl Iterator<Item = &'a str>) -> Vec<Mismatch> {
    let in_use: HashSet<&str> = declared.flat_map(names::prefixes).collect();
    let wrong = spare.iter().filter(|it| it.is_float() && !it.is_ignored && !is_ours(it.name));
    let mismatch = |entry: &Entry| {
        let part = widest_part(entry.name, &in_use);
        let hint = format!("`weights.ignore({part:?})` would allow that");
        let found = entry.stored.ok().map(|values| (values.dtype(), values.shape().to_vec()));
        Mismatch { found, hint: Some(hint), ..check::undeclared(entry.key, None) }
    };
    wrong.map(mismatch).collect()
}

/// The shortest prefix of `name` that is not in use, so that one call covers all that it can.
fn widest_part<'a>(name: &'a str, in_use: &HashSet<&str>) -> &'a str {
    names::prefixes(name).find(|part| !in_use.contains(part)).unwrap_or(name)
}
