//! `tilewright profile`.

use crate::{
    arguments::Profile,
    failure::Failure,
    files, inputs, targets,
    terminal::{self, Progress, heading},
    writes::Writes,
};
use std::path::PathBuf;
use tilewright::{Report, Session, Target, onnx::Model};

pub fn profile(arguments: &Profile) -> Result<(), Failure> {
    let Profile { machine, html, trace, dot, .. } = arguments;
    let target = targets::of(machine)?;
    let progress = Progress::start("loading");
    let model = files::read_model(&arguments.model.path)?;
    let read = files::all_read(&model, &machine.target, &arguments.inputs);
    let written: Vec<_> = [html, trace, dot].into_iter().flatten().cloned().collect();
    let mut writes = Writes::plan(&read, &written, Vec::new())?;
    let report = lower(arguments, model, target, &progress)?;
    drop(progress);

    let mut write = |path: &Option<PathBuf>, render: &dyn Fn() -> String| {
        path.iter().try_for_each(|path| writes.add(path, &[render().as_bytes()]))
    };
    let dims = arguments.dims.sizes.iter().map(|(name, len)| format!(", {name} = {len}"));
    let title = format!("{}{}", arguments.model.path.display(), dims.collect::<String>());
    write(html, &|| report.to_html(&title))?;
    write(trace, &|| report.to_chrome_trace())?;
    write(dot, &|| report.to_dot())?;
    writes.commit()?;
    if arguments.json {
        terminal::print_data(report.to_json())?;
    } else {
        terminal::print(coloured(&format!("{report:#}")))?;
    }
    report.out_of_memory().map_or(Ok(()), |error| Err(Failure::Refused(error.to_string())))
}

fn lower(
    arguments: &Profile,
    mut model: Model,
    target: Target,
    progress: &Progress,
) -> Result<Report, Failure> {
    inputs::set_dims(&mut model, &arguments.dims)?;
    inputs::refuse_repeats("--assume", &arguments.assumed)?;
    inputs::set_inputs(&mut model, &arguments.inputs, &arguments.keep, false)?;
    let graph = inputs::import(&model)?;
    if !graph.symbols().is_empty() {
        let options = inputs::options("--dim", graph.symbols(), "N");
        return Err(Failure::Refused(format!("the model has open dimensions; give {options}")));
    }
    progress.now(format!("lowering for {}", target.name()));
    let builder = arguments.keep.apply(Session::builder(&graph).target(target));
    let builder = arguments.assumed.iter().fold(builder, |builder, it| builder.assume(&it.0, it.1));
    arguments.machine.apply(builder).profile().map_err(|it| inputs::asking_for_values(&model, it))
}

/// Picks out the word that starts each line of the summary, and the head of the table below it.
fn coloured(report: &str) -> String {
    let (summary, table) = report.split_once("\n\n").unwrap_or((report, ""));
    let summary = summary.lines().map(|line| {
        let (word, rest) = line.split_at(line.find(' ').unwrap_or(0));
        heading(word) + rest
    });
    let mut rows = table.lines();
    let head = rows.next().map(|head| format!("\n{}", heading(head)));
    summary.chain(head).chain(rows.map(String::from)).collect::<Vec<_>>().join("\n")
}
