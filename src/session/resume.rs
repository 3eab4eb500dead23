//! The settings that a checkpoint is trained with: saving them, and holding a session against them.

use super::{groups::trainable, transform::Transform};
use crate::{error::Error, weights::Weights};
use tilewright_ir::{
    Printable, ValidGraph,
    training::{self, Absent, Setting},
};

/// One changed group may differ in hundreds of parameters.
const MAX_NAMED: usize = 4;

/// Groups count by their effect on each parameter, so neither their spelling nor freezing matters.
/// The learning rate is state, and so no setting.
fn settings(transform: &Transform, graph: &ValidGraph) -> Result<Vec<Setting>, Error> {
    let Some(training) = &transform.training else { return Ok(Vec::new()) };
    let parameters = trainable(graph).map(|parameter| parameter.name.as_str());
    Ok(training::settings(training.optimizer, &transform.tuning(graph)?, parameters))
}

/// The keys and values for a checkpoint's metadata.
pub(super) fn saved(
    transform: &Transform,
    graph: &ValidGraph,
) -> Result<impl Iterator<Item = (String, f64)>, Error> {
    let all = settings(transform, graph)?.into_iter();
    Ok(all.filter(|it| it.if_absent != Absent::Neutral(it.value)).map(|it| (it.key, it.value)))
}

pub(super) fn check_optimizer(
    checkpoint: &Weights,
    transform: &Transform,
    graph: &ValidGraph,
) -> Result<(), Error> {
    let Some(training) = &transform.training else { return Ok(()) };
    let kind = training::kind_of(training.optimizer);
    let has = |name: &str| checkpoint.entries().any(|it| it.name == name);
    if !has(&kind.learning_rate_name()) {
        // Without any optimizer, it is refused for the state that it lacks.
        let saved = training::Kind::ALL.into_iter().find(|it| has(&it.learning_rate_name()));
        return saved.map_or(Ok(()), |saved| {
            Err(Error::OtherOptimizer { saved: saved.to_string(), given: kind.to_string() })
        });
    }

    let (mut saved, mut given) = (Vec::new(), Vec::new());
    for Setting { key, name, value, if_absent } in settings(transform, graph)? {
        let theirs = match (checkpoint.settings().get(&key).copied(), if_absent) {
            (Some(theirs), _) | (None, Absent::Neutral(theirs)) => {
                (theirs != value).then(|| format!("{theirs:?}"))
            }
            (None, Absent::ShownBy(prefix)) => {
                let has_state = checkpoint.entries().any(|it| it.name.starts_with(&prefix));
                (value == 0.0 && has_state).then(|| "above 0".into())
            }
            (None, Absent::Unknown) => None,
        };
        if let Some(theirs) = theirs {
            saved.push(format!("{} {theirs}", Printable(&name)));
            given.push(format!("{} {value:?}", Printable(&name)));
        }
    }
    if saved.is_empty() {
        return Ok(());
    }
    let [saved, given] = [saved, given].map(|mut all| {
        if all.len() > MAX_NAMED {
            all[MAX_NAMED] = format!("and {} more", all.len() - MAX_NAMED);
            all.truncate(MAX_NAMED + 1);
        }
        format!("{kind} with {}", all.join(", "))
    });
    Err(Error::OtherOptimizer { saved, given })
}
