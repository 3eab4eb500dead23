//! `tilewright run`.

use crate::{
    arguments::Run,
    failure::Failure,
    files,
    inputs::{self, Given},
    out_folder::OutFolder,
    repeat, summary, targets,
    terminal::{self, Progress},
};
use std::{collections::HashSet, path::PathBuf, time::Instant};
use tilewright::{
    Error, Graph, Inputs, Outputs, Session,
    onnx::{Model, Port},
};

pub fn run(arguments: &Run) -> Result<(), Failure> {
    let target = targets::of(&arguments.machine)?;
    let progress = Progress::start("loading");
    let (Loaded { graph, inputs, out }, load_ms) = timed(|| load(arguments))?;

    progress.now(format!("lowering for {}", target.name()));
    let builder = arguments
        .machine
        .apply(Session::builder(&graph))
        .target(target)
        .threads(arguments.threads.map_or(0, usize::from))
        .literal(arguments.literal)
        .check_finite(arguments.check_finite);
    let (kept, first): (Vec<_>, Vec<_>) = inputs.iter().partition(|it| arguments.keep.covers(it.0));
    let builder = kept.into_iter().fold(builder, |builder, it| builder.parameter(it.0, it.1));
    let first = Inputs::from_iter(first);
    let builder = arguments.keep.apply(builder).bind_inputs(&first);
    let (session, lower_ms) = timed(|| builder.build())?;

    let mut runs = Runs { session, inputs: first.clone(), lower_ms, run_ms: Vec::new() };
    let outputs = runs.repeat(arguments, &progress)?;
    let Runs { inputs: last, lower_ms, mut run_ms, .. } = runs;
    drop(progress);

    if let Some(out) = out {
        out.write(&outputs)?;
    }
    if goes_on(arguments) {
        terminal::note(repeat::describe(&first, &last));
    }
    if arguments.json {
        let timings =
            serde_json::json!({"load_ms": load_ms, "lower_ms": lower_ms, "run_ms": run_ms});
        return terminal::print_data(timings);
    }
    if arguments.out.is_none() {
        outputs.iter().try_for_each(|(name, it)| terminal::print(summary::of(name, it)))?;
    }
    if arguments.repeat > 1 {
        run_ms.sort_by(f64::total_cmp);
        let (fastest, median) = (run_ms[0], run_ms[run_ms.len() / 2]);
        terminal::note(format!("the fastest run took {fastest:.3} ms, the median {median:.3} ms"));
    }
    Ok(())
}

fn goes_on(arguments: &Run) -> bool {
    arguments.repeat > 1 && !arguments.keep.starts.is_empty()
}

struct Runs {
    session: Session,
    /// Those of the latest run.
    inputs: Inputs,
    lower_ms: f64,
    run_ms: Vec<f64>,
}

impl Runs {
    /// Gives the outputs of the last.
    fn repeat(&mut self, arguments: &Run, progress: &Progress) -> Result<Outputs, Failure> {
        let mut count = 1;
        loop {
            progress.now(format!("run {count} of {}", arguments.repeat));
            let before = self.session.kept_length();
            let outputs = self.once().map_err(|error| match goes_on(arguments) && count > 1 {
                true => later_failure(count, &error),
                false => error.into(),
            })?;
            if count == arguments.repeat {
                return Ok(outputs);
            }
            if goes_on(arguments) {
                self.inputs = repeat::next(&self.inputs, [before, self.session.kept_length()])?;
            }
            count += 1;
        }
    }

    fn once(&mut self) -> Result<Outputs, Error> {
        if !self.run_ms.is_empty() {
            self.lower_ms += timed(|| self.session.prepare(&self.inputs))?.1;
        }
        let (outputs, ms) = timed(|| self.session.run(&self.inputs))?;
        self.run_ms.push(ms);
        Ok(outputs)
    }
}

fn later_failure(count: u32, error: &Error) -> Failure {
    let help = match error {
        Error::CacheFull { .. } => "\n  help: --context N gives it room for N",
        Error::Validation(_) | Error::Inputs(_) => {
            "\n  note: of the inputs that are not kept, only `attention_mask` grows with the cache"
        }
        _ => "",
    };
    Failure::Refused(format!("in run {count}: {error}{help}"))
}

/// The result, and the milliseconds that it took.
fn timed<T, E>(work: impl FnOnce() -> Result<T, E>) -> Result<(T, f64), E> {
    let start = Instant::now();
    Ok((work()?, start.elapsed().as_secs_f64() * 1e3))
}

struct Loaded {
    graph: Graph,
    inputs: Inputs,
    out: Option<OutFolder>,
}

fn load(arguments: &Run) -> Result<Loaded, Failure> {
    let mut model = files::read_model(&arguments.model.path)?;
    let given = input_files(arguments, &model);
    let keep = &arguments.keep;
    let Given { inputs, constants } =
        inputs::set_inputs(&mut model, &given, keep, goes_on(arguments))?;
    if goes_on(arguments) {
        repeat::check_constants(&constants)?;
    }
    let is_missing = |port: &&Port| inputs.get(port.name()).is_none() && !keep.covers(port.name());
    let missing: Vec<&Port> = model.inputs().iter().filter(is_missing).collect();
    if missing.is_empty() {
        let graph = inputs::import(&model)?;
        let read = files::all_read(&model, &arguments.machine.target, &given);
        let prepare =
            |folder| OutFolder::prepare(folder, arguments.format, &model, &graph, keep, &read);
        let out = arguments.out.as_deref().map(prepare).transpose()?;
        return Ok(Loaded { graph, inputs, out });
    }
    let list: String = missing.iter().map(|port| format!("\n  {port}")).collect();
    let options = inputs::options("--input", missing.into_iter().map(Port::name), "FILE");
    Err(Failure::Refused(format!(
        "inputs are missing:{list}\n  help: give {options}, or --data DIR"
    )))
}

/// Those of `--input`, and for the model's other inputs those of `--data`.
fn input_files(arguments: &Run, model: &Model) -> Vec<(String, PathBuf)> {
    let mut given = arguments.inputs.clone();
    if let Some(folder) = &arguments.data {
        let named: HashSet<&str> = arguments.inputs.iter().map(|(name, _)| &**name).collect();
        for (position, port) in model.inputs().iter().enumerate() {
            let path = folder.join(format!("input_{position}.pb"));
            let starts_empty = arguments.keep.covers(port.name()) && !path.exists();
            if !starts_empty && !named.contains(port.name()) {
                given.push((port.name().into(), path));
            }
        }
    }
    given
}
