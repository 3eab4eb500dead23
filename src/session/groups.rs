//! Parameters that have settings of their own in training.

use crate::{error::Error, names};
use std::{collections::HashMap, slice};
use tilewright_ir::{Role, ValidGraph, training::Overrides, valid::Parameter};

/// Some parameters, and where they depart from the optimizer's settings. See
/// [`SessionBuilder::group`](crate::SessionBuilder::group).
#[derive(Clone, Debug)]
#[must_use]
pub struct Group {
    members: Members,
    overrides: Overrides,
}

#[derive(Clone, Debug)]
enum Members {
    Named(String),
    Vectors,
}

impl Group {
    /// A parameter, or all under a name, as for [`freeze`](crate::SessionBuilder::freeze).
    pub fn named(name: impl Into<String>) -> Self {
        Self { members: Members::Named(name.into()), overrides: Overrides::default() }
    }

    /// The parameters with fewer than two axes: biases, and the weights of norms.
    pub fn vectors() -> Self {
        Self { members: Members::Vectors, overrides: Overrides::default() }
    }

    /// Their weight decay, in place of the optimizer's.
    pub fn weight_decay(mut self, weight_decay: f64) -> Self {
        self.overrides.weight_decay = Some(weight_decay);
        self
    }

    /// Their learning rate is the session's times this.
    pub fn rate_factor(mut self, factor: f64) -> Self {
        self.overrides.rate_factor = Some(factor);
        self
    }
}

/// Those that an optimizer may change, frozen or not.
pub(super) fn trainable(graph: &ValidGraph) -> impl Iterator<Item = &Parameter> + Clone {
    graph
        .parameters()
        .iter()
        .filter(|it| it.role == Role::Trained && graph[it.node].dtype.is_float())
}

/// What the groups say of each parameter, by its name. The later group wins.
pub(super) fn overrides(
    groups: &[Group],
    graph: &ValidGraph,
) -> Result<HashMap<String, Overrides>, Error> {
    let mut all = HashMap::<String, Overrides>::new();
    for Group { members, overrides } in groups {
        overrides.check()?;
        if let Members::Named(name) = members {
            names::check_all_cover(slice::from_ref(name), trainable(graph).map(|it| &*it.name))?;
        }
        let is_member = |it: &&Parameter| match members {
            Members::Named(name) => names::covers(name, &it.name),
            Members::Vectors => graph[it.node].shape.len() < 2,
        };
        for parameter in trainable(graph).filter(is_member) {
            let own = all.entry(parameter.name.clone()).or_default();
            *own = overrides.or(*own);
        }
    }
    Ok(all)
}
