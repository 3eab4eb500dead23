//! `tilewright run`.

use crate::{
    arguments::Run,
    failure::Failure,
    files, inputs,
    out_folder::OutFolder,
    summary, targets,
    terminal::{self, Progress},
};
use std::{path::PathBuf, time::Instant};
use tilewright::{
    Graph, Inputs, Session,
    onnx::{Model, Port},
};

pub fn run(arguments: &Run) -> Result<(), Failure> {
    let target = targets::find(&arguments.machine.target)?;
    let progress = Progress::start("loading");
    let (Loaded { graph, inputs, out }, load_ms) = timed(|| load(arguments))?;

    progress.now(format!("lowering for {}", target.name()));
    let builder = Session::builder(&graph)
        .target(target)
        .partials(arguments.machine.partials.into())
        .threads(arguments.threads.map_or(0, usize::from))
        .literal(arguments.literal);
    let (mut session, lower_ms) = timed(|| builder.build())?;

    let mut run_ms = Vec::new();
    let mut run_once = |count: u32| {
        progress.now(format!("run {count} of {}", arguments.repeat));
        let (outputs, ms) = timed(|| session.run(&inputs))?;
        run_ms.push(ms);
        Ok::<_, Failure>(outputs)
    };
    (1..arguments.repeat).try_for_each(|count| run_once(count).map(drop))?;
    let outputs = run_once(arguments.repeat)?;
    drop(progress);

    if let Some(out) = out {
        out.write(&outputs)?;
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
    let inputs = inputs::set_inputs(&mut model, &given)?;
    let missing: Vec<&Port> =
        model.inputs().iter().filter(|port| inputs.get(port.name()).is_none()).collect();
    if missing.is_empty() {
        let graph = inputs::import(&model)?;
        let read = files::all_read(&model, &arguments.machine.target, &given);
        let prepare = |folder| OutFolder::prepare(folder, arguments.format, &model, &graph, &read);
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
        for (position, port) in model.inputs().iter().enumerate() {
            if !arguments.inputs.iter().any(|(name, _)| name == port.name()) {
                given.push((port.name().into(), folder.join(format!("input_{position}.pb"))));
            }
        }
    }
    given
}
