//! Holds a session's optimizer against the one that a checkpoint was trained with.

use crate::{error::Error, weights::Weights};
use tilewright_ir::training::{self, Optimizer, Setting};

/// The learning rate is state, and so no setting to compare.
pub(super) fn check_optimizer(checkpoint: &Weights, optimizer: Optimizer) -> Result<(), Error> {
    let kind = training::kind_of(optimizer);
    let has = |name: &str| checkpoint.entries().any(|it| it.name == name);
    let saved_kind = training::Kind::ALL.into_iter().find(|it| has(&it.learning_rate_name()));
    if let Some(saved) = saved_kind.filter(|_| !has(&kind.learning_rate_name())) {
        return Err(Error::OtherOptimizer { saved: saved.to_string(), given: kind.to_string() });
    }

    let (mut saved, mut given) = (Vec::new(), Vec::new());
    for Setting { key, name, value, state } in training::settings(optimizer) {
        let theirs = match checkpoint.settings().get(&key) {
            Some(&theirs) => (theirs != value).then(|| format!("{theirs:?}")),
            // Version 1 has no settings, but its state shows which of them were not 0.
            None => {
                let has_state = |prefix| checkpoint.entries().any(|it| it.name.starts_with(prefix));
                (value == 0.0 && state.as_deref().is_some_and(has_state)).then(|| "above 0".into())
            }
        };
        if let Some(theirs) = theirs {
            saved.push(format!("{name} {theirs}"));
            given.push(format!("{name} {value:?}"));
        }
    }
    if saved.is_empty() {
        return Ok(());
    }
    let [saved, given] = [saved, given].map(|it| format!("{kind} with {}", it.join(", ")));
    Err(Error::OtherOptimizer { saved, given })
}
