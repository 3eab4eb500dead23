//! The model and the options that `profile`, `fit` and `sweep` ask about.

use crate::{
    arguments::{Dims, Subject},
    failure::Failure,
    files, inputs, targets,
    writes::Writes,
};
use std::path::PathBuf;
use tilewright::{Choice, Error, Extent, Session, SessionBuilder, Study, onnx::Model};

/// Reads the model, and checks the files that the command will write. `varied` has the keys
/// that the question changes, with their values if it knows them.
pub fn open(
    subject: &Subject,
    varied: &[(String, Vec<String>)],
    written: &[&Option<PathBuf>],
) -> Result<(Study<Failure>, Writes), Failure> {
    let (target, model) =
        (targets::find(&subject.machine.target)?, files::read_model(&subject.model.path)?);
    let mut read = files::all_read(&model, &subject.machine.target, &subject.inputs);
    let set = subject.set.iter().map(|(key, value)| (key, value));
    let values =
        set.chain(varied.iter().flat_map(|(key, values)| values.iter().map(move |it| (key, it))));
    let named = values.filter(|it| it.0 == "target").map(|it| PathBuf::from(it.1));
    for file in named.filter(|it| targets::preset(it).is_none()) {
        targets::refuse_misspelt_preset(&file)?;
        read.push(file);
    }
    let writes = Writes::plan(
        &read,
        &Vec::from_iter(written.iter().copied().flatten().cloned()),
        Vec::new(),
    )?;

    inputs::refuse_repeats("--assume", &subject.assumed)?;
    inputs::set_dims(&mut model.clone(), &subject.dims)?;
    let mut dims =
        Vec::from_iter(subject.dims.sizes.iter().map(|(name, size)| (name.clone(), Some(*size))));
    let mut seen =
        std::collections::HashSet::<String>::from_iter(dims.iter().map(|it| it.0.clone()));
    for port in model.inputs() {
        for extent in port.shape().into_iter().flatten() {
            let Extent::Symbolic(name) = extent else { continue };
            if subject.inputs.iter().any(|it| it.0 == port.name())
                && varied.iter().any(|it| it.0 == *name)
            {
                let cause = format!(
                    "`{name}` cannot vary, since the --input for `{}` fixes it",
                    port.name()
                );
                return Err(Failure::WrongCall(cause));
            }
            if seen.insert(name.clone()) {
                dims.push((name.clone(), None));
            }
        }
    }
    let own = subject.clone();
    let mut study = Study::new(dims, move |sizes| {
        Ok(builder(&own, model.clone(), sizes)?.target(target.clone()))
    });
    for chips in subject.machine.chips.iter() {
        study = study.with(Choice::chips(usize::from(*chips)));
    }
    for (key, value) in &subject.set {
        let choice = study.choice(key, value).map_err(wrong_call)?;
        study = study.with(choice);
    }
    Ok((study, writes))
}

/// A question that makes no sense is a wrong call.
pub fn wrong_call(error: impl Into<Failure>) -> Failure {
    match error.into() {
        Failure::Session(Error::Study { cause, .. }) => Failure::WrongCall(cause),
        other => other,
    }
}

/// Adds to a mistake in the graph which inputs' values could mend it.
pub fn explained(subject: &Subject, failure: Failure) -> Failure {
    let fixed = || {
        let mut model = files::read_model(&subject.model.path)?;
        inputs::set_dims(&mut model, &subject.dims)?;
        inputs::set_inputs(&mut model, &subject.inputs, &subject.keep, false).map(|_| model)
    };
    match failure {
        Failure::Session(error @ Error::Validation(_)) if let Ok(model) = fixed() => {
            inputs::asking_for_values(&model, error)
        }
        other => other,
    }
}

/// The model's path, and the options that set its sizes.
pub fn title(subject: &Subject) -> String {
    let dims = subject.dims.sizes.iter().map(|(name, len)| format!(", {name} = {len}"));
    let set = subject.set.iter().map(|(key, value)| format!(", {key} = {value}"));
    format!("{}{}", subject.model.path.display(), String::from_iter(dims.chain(set)))
}

/// The model is imported anew for each size, since sizes may decide what it folds.
fn builder(
    subject: &Subject,
    mut model: Model,
    sizes: &[(String, usize)],
) -> Result<SessionBuilder, Failure> {
    inputs::set_dims(&mut model, &Dims { sizes: sizes.into() })?;
    inputs::set_inputs(&mut model, &subject.inputs, &subject.keep, false)?;
    let graph = inputs::import(&model)?;
    if !graph.symbols().is_empty() {
        let options = inputs::options("--dim", graph.symbols(), "N");
        return Err(Failure::Refused(format!("the model has open dimensions; give {options}")));
    }
    let builder = subject.machine.apply(subject.keep.apply(Session::builder(&graph)));
    Ok(subject.assumed.iter().fold(builder, |builder, it| builder.assume(&it.0, it.1)))
}
