//! A profile for each point of a grid, and its tables and plots.

use super::{Choice, Grid, Study};
use crate::{error::Error, report::Report};
use serde_json::{Value as Json, json};
use std::{
    cmp::Ordering,
    fmt::{self, Display},
    sync::atomic::{self, AtomicUsize},
};
use tilewright_backend::{Bytes, parallel, scaled, web_page};
use tilewright_ir::Printable;

/// Times that differ by less count as equal.
const TOLERANCE: f64 = 1.01;

/// The columns of the CSV after the keys, and the keys of the JSON beside `settings`.
const COLUMNS: [&str; 10] = [
    "fits",
    "seconds",
    "seconds_per_batch",
    "best",
    "max_tile_bytes",
    "dram_bytes",
    "flops",
    "arrangement",
    "error",
    "assumed",
];

/// The results of [`Study::sweep`]. It prints as a table.
#[derive(Clone, Debug)]
pub struct Sweep {
    keys: Vec<String>,
    points: Vec<Point>,
}

/// One combination of choices, and what came of it.
#[derive(Clone, Debug)]
pub struct Point {
    choices: Vec<Choice>,
    outcome: Result<Figures, String>,
    is_best: bool,
}

/// A report holds its graph, which is too much to keep for each point.
#[derive(Clone, Debug)]
struct Figures {
    fits: bool,
    /// Of a run, and for each batch.
    times: Option<[f64; 2]>,
    max_tile_bytes: usize,
    dram_bytes: usize,
    flops: u64,
    arrangement: String,
    assumed: Vec<(String, i64)>,
}

impl Figures {
    fn of(report: &Report) -> Self {
        Self {
            fits: report.memory().fits(),
            times: report.seconds().zip(report.seconds_per_batch()).map(Into::into),
            max_tile_bytes: report.memory().max_tile_bytes(),
            dram_bytes: report.memory().dram_bytes(),
            flops: report.flops(),
            arrangement: report.arrangement().to_string(),
            assumed: report.assumed_sizes(),
        }
    }
}

impl<E: From<Error> + Display + Send> Study<E> {
    /// Profiles each point of a grid, on all threads of rayon's pool. A point that fails or does not fit
    /// says so, and stops nothing. `progress` is told how many points are done, and of how many.
    ///
    /// # Errors
    /// [`Error::Study`] for an unknown dimension, a key that is varied twice, a shard that does not
    /// exist, and more than 100,000 points.
    pub fn sweep(&self, grid: &Grid, progress: impl Fn(usize, usize) + Sync) -> Result<Sweep, E> {
        self.check_dims(grid.axes.iter().flatten())?;
        let unseen = |choices| Point { choices, outcome: Err(String::new()), is_best: false };
        let mut points = Vec::from_iter(grid.points()?.into_iter().map(unseen));
        let (done, all) = (AtomicUsize::new(0), points.len());
        parallel::try_each(&mut points, |point| {
            point.outcome = self
                .profile(&point.choices)
                .map(|it| Figures::of(&it))
                .map_err(|it| it.to_string());
            progress(done.fetch_add(1, atomic::Ordering::Relaxed) + 1, all);
            Ok::<_, E>(())
        })?;
        // Only a point that is no slower can beat another, and most have one among the quickest.
        let mut rivals =
            Vec::from_iter(points.iter().filter(|it| it.fits() && it.times().is_some()));
        rivals.sort_by(|a, b| a.times().partial_cmp(&b.times()).expect("times are numbers"));
        let is_best = |point: &Point| {
            let mut quick = rivals
                .iter()
                .take_while(|it| it.seconds() <= point.seconds().map(|it| it * TOLERANCE));
            point.fits() && point.times().is_some() && !quick.any(|it| it.beats(point))
        };
        let marks = Vec::from_iter(points.iter().map(is_best));
        points.iter_mut().zip(marks).for_each(|(point, mark)| point.is_best = mark);
        Ok(Sweep { keys: grid.axes.iter().map(|axis| axis[0].key().into()).collect(), points })
    }
}

impl Point {
    /// One for each thing that is varied.
    pub fn choices(&self) -> &[Choice] {
        &self.choices
    }

    /// Whether it could be profiled, and fits.
    pub fn fits(&self) -> bool {
        self.outcome.as_ref().is_ok_and(|it| it.fits)
    }

    /// As [`Report::seconds`], which a model that does not fit has too.
    pub fn seconds(&self) -> Option<f64> {
        Some(self.times()?[0])
    }

    /// As [`Report::seconds_per_batch`].
    pub fn seconds_per_batch(&self) -> Option<f64> {
        Some(self.times()?[1])
    }

    /// Why it could not be profiled, if it could not.
    pub fn error(&self) -> Option<&str> {
        self.outcome.as_ref().err().map(String::as_str)
    }

    fn assumed_sizes(&self) -> &[(String, i64)] {
        self.outcome.as_ref().map_or(&[], |it| &it.assumed)
    }

    /// Whether it fits and no other point beats it: none is as quick, to 1%, with less hardware, more
    /// precision or larger sizes, and none that gives up nothing of those is quicker.
    pub fn is_best(&self) -> bool {
        self.is_best
    }

    fn times(&self) -> Option<[f64; 2]> {
        self.outcome.as_ref().ok()?.times
    }

    fn beats(&self, other: &Self) -> bool {
        let Some((own, its)) = self.times().zip(other.times()) else { return false };
        let mut costs = self.choices.iter().zip(&other.choices).map(|(a, b)| a.cost_against(b));
        let is_no_slower =
            |a: [f64; 2], b: [f64; 2]| a[0] <= b[0] * TOLERANCE && a[1] <= b[1] * TOLERANCE;
        is_no_slower(own, its)
            && costs.clone().all(|it| it.is_some_and(Ordering::is_le))
            && (!is_no_slower(its, own) || costs.any(|it| it == Some(Ordering::Less)))
    }

    /// In the order of [`COLUMNS`].
    fn cells(&self) -> [Json; COLUMNS.len()] {
        let figures = self.outcome.as_ref().ok();
        [
            json!(self.fits()),
            json!(self.seconds()),
            json!(self.seconds_per_batch()),
            json!(self.is_best),
            json!(figures.map(|it| it.max_tile_bytes)),
            json!(figures.map(|it| it.dram_bytes)),
            json!(figures.map(|it| it.flops)),
            json!(figures.map(|it| &it.arrangement)),
            json!(self.error()),
            Json::from_iter(self.assumed_sizes().iter().cloned()),
        ]
    }

    fn to_json(&self) -> Json {
        let settings = Json::from_iter(self.choices.iter().map(|it| (it.key(), it.to_json())));
        Json::from_iter(
            [("settings", settings)].into_iter().chain(COLUMNS.into_iter().zip(self.cells())),
        )
    }
}

impl Sweep {
    /// In the grid's order.
    pub fn points(&self) -> &[Point] {
        &self.points
    }

    /// One JSON object, whose `points` each have their `settings` and their figures.
    pub fn to_json(&self) -> String {
        Printable(json!({"points": self.points_as_json()})).to_string()
    }

    /// A line of column names, and a line for each point. A text that a spreadsheet would take for a
    /// formula gets a `'` before it.
    pub fn to_csv(&self) -> String {
        let names = self.keys.iter().map(String::as_str).chain(COLUMNS).map(Json::from).collect();
        let rows = self
            .points
            .iter()
            .map(|it| it.choices.iter().map(Choice::to_json).chain(it.cells()).collect());
        let line = |cells: Vec<Json>| Vec::from_iter(cells.iter().map(csv_cell)).join(",") + "\n";
        [names].into_iter().chain(rows).map(line).collect()
    }

    /// One web page, which needs no network: a plot for each key, and the table. `title` heads it, as plain text.
    pub fn to_html(&self, title: &str) -> String {
        let data = json!({"title": title, "keys": self.keys, "points": self.points_as_json()});
        web_page(include_str!("sweep.html"), include_str!("sweep.js"), data)
    }

    fn points_as_json(&self) -> Json {
        self.points.iter().map(Point::to_json).collect()
    }
}

fn csv_cell(cell: &Json) -> String {
    match cell {
        Json::Null => String::new(),
        Json::String(text) => {
            let text = Printable(text).to_string();
            let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
            let quote = if text.contains([',', '"', ';']) { "\"" } else { "" };
            format!("{quote}{guard}{}{quote}", text.replace('"', "\"\""))
        }
        Json::Object(sizes) => csv_cell(&assignments(sizes).into()),
        other => other.to_string(),
    }
}

fn assignments(sizes: impl IntoIterator<Item = (impl Display, impl Display)>) -> String {
    Vec::from_iter(sizes.into_iter().map(|(name, size)| format!("{name}={size}"))).join(" ")
}

impl Display for Sweep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let assumes = self.points.iter().any(|it| !it.assumed_sizes().is_empty());
        let row = |point: &Point| {
            let time = |seconds: Option<f64>| {
                seconds.filter(|_| point.fits()).map(|it| scaled(it, "s")).unwrap_or_default()
            };
            let tile = point
                .outcome
                .as_ref()
                .map(|it| Bytes(it.max_tile_bytes).to_string())
                .unwrap_or_default();
            let verdict = match point.error() {
                Some(error) => format!("failed: {}", error.lines().next().unwrap_or_default()),
                None if !point.fits() => "does not fit".into(),
                None => if point.is_best { "best" } else { "" }.into(),
            };
            let choices = point.choices.iter().map(|it| it.value().to_owned());
            let assumed = assumes.then(|| assignments(point.assumed_sizes().iter().cloned()));
            choices
                .chain([time(point.seconds()), time(point.seconds_per_batch()), tile])
                .chain(assumed)
                .chain([verdict])
                .collect()
        };
        let head = self
            .keys
            .iter()
            .cloned()
            .chain(["a run", "per batch", "worst tile"].map(String::from))
            .chain(assumes.then(|| "assumes".into()))
            .chain([String::new()])
            .collect();
        super::table::write(
            f,
            &Vec::from_iter([head].into_iter().chain(self.points.iter().map(row))),
        )
    }
}
