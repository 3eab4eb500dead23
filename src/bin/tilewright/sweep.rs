//! `tilewright sweep` and `tilewright compare`.

use crate::{
    arguments::{Compare, Sweep},
    failure::Failure,
    subject::{self, wrong_call},
    terminal::{self, Progress},
    writes::Writes,
};
use std::{fs::File, io::Read, path::Path};
use tilewright::{Comparison, Grid};

/// The JSON of a report has about 600 bytes for each operator.
const MAX_REPORT_BYTES: u64 = 1 << 29;

pub fn sweep(arguments: &Sweep) -> Result<(), Failure> {
    let Sweep { subject, varied, shard: (index, count), csv, html, .. } = arguments;
    let progress = Progress::start("loading");
    let (study, mut writes) = subject::open(subject, varied, &[csv, html])?;
    let mut grid = Grid::new().shard(*index, *count);
    for (key, values) in varied {
        let choices = values.iter().map(|value| study.choice(key, value));
        grid = grid.vary(choices.collect::<Result<Vec<_>, _>>().map_err(wrong_call)?);
    }
    let sweep = study
        .sweep(&grid, |done, all| progress.now(format!("{done} of {all} points")))
        .map_err(wrong_call)?;
    drop(progress);

    csv.iter().try_for_each(|path| writes.add(path, &[sweep.to_csv().as_bytes()]))?;
    html.iter().try_for_each(|path| {
        writes.add(path, &[sweep.to_html(&subject::title(subject)).as_bytes()])
    })?;
    writes.commit()?;
    terminal::print_data(if arguments.json { sweep.to_json() } else { sweep.to_string() })?;
    // One shard's points may all fail where others do not.
    let errors: Option<Vec<&str>> = sweep.points().iter().map(|point| point.error()).collect();
    match errors.as_deref() {
        Some([first, ..]) if *count == 1 => {
            Err(Failure::Refused(format!("every point failed; the first: {first}")))
        }
        Some([first, ..]) => {
            terminal::note(format!("every point of this shard failed; the first: {first}"));
            Ok(())
        }
        _ => Ok(()),
    }
}

pub fn compare(Compare { first, second, html }: &Compare) -> Result<(), Failure> {
    let mut writes = Writes::plan(&[first.clone(), second.clone()], html.as_slice(), Vec::new())?;
    let [names, texts] =
        [[first, second].map(|it| it.display().to_string()), [read(first)?, read(second)?]];
    let comparison = Comparison::from_json((&names[0], &texts[0]), (&names[1], &texts[1]))?;
    html.iter().try_for_each(|path| writes.add(path, &[comparison.to_html().as_bytes()]))?;
    writes.commit()?;
    terminal::print_data(comparison)
}

fn read(path: &Path) -> Result<String, Failure> {
    let mut bytes = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(MAX_REPORT_BYTES).read_to_end(&mut bytes));
    match read.map_err(|error| Failure::in_file(path, error))? as u64 {
        MAX_REPORT_BYTES => Err(Failure::in_file(path, "a report has less than 512 MiB")),
        // It heeds a byte order mark, as that of the UTF-16 which PowerShell's `>` writes.
        _ => Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned()),
    }
}
