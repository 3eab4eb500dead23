//! `tilewright profile` and `tilewright fit`.

use crate::{
    arguments::{Fit, Pages, Profile},
    failure::Failure,
    subject::{self, wrong_call},
    terminal::{self, Progress, heading},
    writes::Writes,
};
use serde_json::Value as Json;
use std::path::PathBuf;
use tilewright::Report;
use tilewright_ir::Printable;

pub fn profile(arguments: &Profile) -> Result<(), Failure> {
    let Profile { subject, pages, .. } = arguments;
    let progress = Progress::start("loading");
    let (study, writes) = subject::open(subject, &[], &[&pages.html, &pages.trace, &pages.dot])?;
    progress.now("lowering".into());
    let has_advice = !arguments.no_advice && !arguments.program;
    let report = if has_advice {
        study.advise()
    } else {
        study.builder(&[]).and_then(|it| Ok(it.profile()?))
    };
    let report = report.map_err(|failure| subject::explained(subject, failure))?;
    let program =
        arguments.program.then(|| Ok::<_, Failure>(study.builder(&[])?.program()?)).transpose()?;
    drop(progress);

    write_pages(pages, writes, &report, &subject::title(subject))?;
    match program {
        Some(program) => terminal::print_data(program.to_string().trim_end())?,
        None if arguments.json => terminal::print_data(report.to_json())?,
        None => terminal::print(coloured(&format!("{report:#}")))?,
    }
    report.out_of_memory().map_or(Ok(()), |error| Err(Failure::Refused(error.to_string())))
}

pub fn fit(arguments: &Fit) -> Result<(), Failure> {
    let Fit { subject, pages, .. } = arguments;
    let progress = Progress::start("loading");
    let varied = Vec::from_iter(arguments.largest.iter().map(|dim| (dim.clone(), Vec::new())));
    let (study, writes) =
        subject::open(subject, &varied, &[&pages.html, &pages.trace, &pages.dot])?;
    progress.now("searching".into());
    let (key, fit) = match &arguments.largest {
        Some(dim) => (dim.as_str(), study.largest(dim)),
        None => ("chips", study.fewest_chips()),
    };
    let fit = fit.map_err(wrong_call)?;
    drop(progress);

    let size = fit.size();
    write_pages(
        pages,
        writes,
        fit.report(),
        &format!("{}, {key} = {size}", subject::title(subject)),
    )?;
    if arguments.json {
        let assumed = Some(fit.report().assumed_sizes()).filter(|it| !it.is_empty());
        let assumed = assumed.map(|sizes| ("assumed", Json::from_iter(sizes)));
        let members = assumed.into_iter().chain([(key, size.into())]);
        return terminal::print_data(Printable(Json::from_iter(members)));
    }
    terminal::print(format!(
        "{} = {size}\n\n{}",
        heading(key),
        coloured(&fit.report().to_string())
    ))?;
    let next = if arguments.largest.is_some() { size + 1 } else { size - 1 };
    let obstacle = fit.obstacle().and_then(|error| error.lines().next());
    obstacle
        .iter()
        .for_each(|error| terminal::note(format!("with {} = {next}, {error}", Printable(key))));
    Ok(())
}

fn write_pages(
    pages: &Pages,
    mut writes: Writes,
    report: &Report,
    title: &str,
) -> Result<(), Failure> {
    let mut write = |path: &Option<PathBuf>, render: &dyn Fn() -> String| {
        path.iter().try_for_each(|path| writes.add(path, &[render().as_bytes()]))
    };
    write(&pages.html, &|| report.to_html(title))?;
    write(&pages.trace, &|| report.to_chrome_trace())?;
    write(&pages.dot, &|| report.to_dot())?;
    writes.commit()
}

/// Picks out the word that starts each line of the summary, and the heads of the tables below it.
fn coloured(report: &str) -> String {
    let mut blocks = report.split("\n\n");
    let summary = blocks.next().unwrap_or_default().lines().map(|line| {
        let (word, rest) = line.split_at(line.find(' ').unwrap_or(0));
        heading(word) + rest
    });
    let tables = blocks.map(|table| {
        let (head, rows) = table.split_at(table.find('\n').unwrap_or(table.len()));
        format!("\n{}{rows}", heading(head))
    });
    summary.chain(tables).collect::<Vec<_>>().join("\n")
}
