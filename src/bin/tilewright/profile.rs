//! `tilewright profile`.

use crate::{
    arguments::Profile,
    failure::Failure,
    files, inputs, targets,
    terminal::{self, Progress, heading},
};
use std::path::PathBuf;
use tilewright::{Report, Session};

pub fn profile(arguments: &Profile) -> Result<(), Failure> {
    let report = lower(arguments)?;
    let write = |path: &Option<PathBuf>, render: &dyn Fn() -> String| {
        path.iter().try_for_each(|path| files::write(path, &[render().as_bytes()]))
    };
    let dims = arguments.dims.sizes.iter().map(|(name, len)| format!(", {name} = {len}"));
    let title = format!("{}{}", arguments.model.path.display(), dims.collect::<String>());
    write(&arguments.html, &|| report.to_html(&title))?;
    write(&arguments.trace, &|| report.to_chrome_trace())?;
    write(&arguments.dot, &|| report.to_dot())?;
    if arguments.json {
        terminal::print_data(report.to_json())?;
    } else {
        terminal::print(coloured(&format!("{report:#}")))?;
    }
    report.out_of_memory().map_or(Ok(()), |error| Err(Failure::Refused(error.to_string())))
}

fn lower(arguments: &Profile) -> Result<Report, Failure> {
    let target = targets::find(&arguments.machine.target)?;
    let progress = Progress::start("loading");
    let mut model = files::read_model(&arguments.model.path)?;
    inputs::set_dims(&mut model, &arguments.dims)?;
    inputs::set_inputs(&mut model, &arguments.inputs)?;
    let graph = inputs::import(&model)?;
    if !graph.symbols().is_empty() {
        let options = inputs::options("--dim", graph.symbols(), "N");
        return Err(Failure::Refused(format!("the model has open dimensions; give {options}")));
    }
    progress.now(format!("lowering for {}", target.name()));
    let builder = Session::builder(&graph).target(target);
    Ok(builder.partials(arguments.machine.partials.into()).profile()?)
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
