//! Two reports side by side.

use super::{refusal, table};
use crate::{error::Error, report::Report};
use serde_json::{Value as Json, json};
use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};
use tilewright_backend::{Bytes, scaled, web_page};

/// How many layers and operators are listed, in the text and on the page.
const LISTED: [usize; 2] = [8, 100];

/// What differs between two reports. It prints as tables.
///
/// Layers are matched by their names, and operators by their names and their lines or nodes.
#[derive(Clone, Debug)]
pub struct Comparison {
    names: [String; 2],
    reports: [Json; 2],
}

#[derive(Clone, Copy)]
enum Unit {
    Seconds,
    Bytes,
    Flops,
    Cycles,
    Plain,
}

struct Row {
    name: String,
    unit: Unit,
    values: [Json; 2],
}

impl Comparison {
    /// Of two reports, each with a name for its column.
    pub fn new(first: (&str, &Report), second: (&str, &Report)) -> Self {
        let [a, b] = [first.1, second.1].map(Report::to_json);
        Self::from_json((first.0, &a), (second.0, &b)).expect("a report's own JSON is one")
    }

    /// Of the [JSON](Report::to_json) of two reports, from this release or an earlier one.
    ///
    /// # Errors
    /// [`Error::Study`] if a text is no JSON, or that of no report.
    pub fn from_json(first: (&str, &str), second: (&str, &str)) -> Result<Self, Error> {
        let parse = |(name, text): (&str, &str)| {
            let json: Json = serde_json::from_str(text.trim_start_matches('\u{feff}'))
                .map_err(|error| refusal(format!("{name}: this is not JSON: {error}")))?;
            let is_report = json["ops"].is_array() && json["memory"].is_object();
            let cause = || {
                refusal(format!(
                    "{name}: this is no report, as `profile --json` prints one: it lacks `ops` or `memory`"
                ))
            };
            is_report.then_some(json).ok_or_else(cause)
        };
        Ok(Self {
            names: [first.0.into(), second.0.into()],
            reports: [parse(first)?, parse(second)?],
        })
    }

    /// One web page, which needs no network.
    pub fn to_html(&self) -> String {
        let section = |(heading, rows): (&str, Vec<Row>)| {
            let rows = rows.iter().map(|it| json!({"name": it.name, "numbers": it.numbers(), "texts": it.texts(), "change": it.change()}));
            json!({"heading": heading, "rows": Json::from_iter(rows)})
        };
        let data = json!({"names": self.names, "sections": Json::from_iter(self.sections(LISTED[1]).map(section))});
        web_page(include_str!("comparison.html"), include_str!("comparison.js"), data)
    }

    fn sections(&self, listed: usize) -> impl Iterator<Item = (&'static str, Vec<Row>)> {
        let figure = |name: &str, pointer: &str, unit| {
            let values =
                self.reports.each_ref().map(|it| it.pointer(pointer).cloned().unwrap_or_default());
            Row { name: name.into(), unit, values }
        };
        let parts = |pointer: &str, names: &[&str], unit| {
            let rows = names.iter().map(|name| figure(name, &format!("{pointer}/{name}"), unit));
            Vec::from_iter(rows.filter(|it| it.numbers().iter().any(|&it| it > Some(0.0))))
        };
        let mut run = Vec::from(
            ["target", "chips", "store", "partials"]
                .map(|it| figure(it, &format!("/{it}"), Unit::Plain)),
        );
        run.extend(["figures", "assumed"].into_iter().flat_map(|it| self.other_settings(it)));
        run.extend([
            figure("split", "/split/text", Unit::Plain),
            figure("fits", "/memory/fits", Unit::Plain),
            figure("a run", "/seconds", Unit::Seconds),
            figure("per batch", "/seconds_per_batch", Unit::Seconds),
            figure("work", "/flops", Unit::Flops),
        ]);
        let mut memory = vec![figure("worst tile", "/memory/max_tile_bytes", Unit::Bytes)];
        memory.extend(parts(
            "/memory/by_kind",
            &["parameters", "state", "activations", "buffers", "code", "gaps"],
            Unit::Bytes,
        ));
        let operator = |it: &Json| {
            let place = it["node"].as_str().or(it["source"].as_str())?;
            Some((
                format!("{} at {place}", it["operator"].as_str()?),
                it["cycles"]["total"].as_f64()?,
            ))
        };
        let kind =
            |it: &Json| Some((it["operator"].as_str()?.into(), it["cycles"]["total"].as_f64()?));
        let layer = |it: &Json| Some((it["name"].as_str()?.into(), it["cycles"].as_f64()?));
        let all = [
            ("the run", run),
            (
                "cycles",
                parts(
                    "/cycles",
                    &["total", "compute", "exchange", "sync", "host", "dram", "link"],
                    Unit::Cycles,
                ),
            ),
            ("memory of the fullest chip", memory),
            ("layers whose cycles differ most", self.differing("layers", layer, listed)),
            ("kinds of operator whose cycles differ most", self.differing("ops", kind, listed)),
            ("operators whose cycles differ most", self.differing("ops", operator, listed)),
        ];
        all.into_iter().filter(|it| !it.1.is_empty())
    }

    /// The members of an object that differ, if both reports have it. The chips have a row anyway.
    fn other_settings(&self, object: &str) -> Vec<Row> {
        let [Some(a), Some(b)] = self.reports.each_ref().map(|it| it[object].as_object()) else {
            return Vec::new();
        };
        let is_alike = self.reports[0]["target"] == self.reports[1]["target"];
        let names = BTreeSet::from_iter(a.keys().chain(b.keys())).into_iter();
        let differing = names.filter(|&name| name != "chips" && a.get(name) != b.get(name));
        let row = |name: &String| {
            let values = [a, b].map(|it| it.get(name).cloned().unwrap_or_default());
            Row { name: name.clone(), unit: Unit::Plain, values }
        };
        let rows = Vec::from_iter(differing.map(row));
        // Two presets differ in most figures, and their names say more.
        if is_alike || rows.len() <= LISTED[0] { rows } else { Vec::new() }
    }

    /// `read` gives the name and the cycles of an entry of a list. Those of one name are summed.
    fn differing(
        &self,
        list: &str,
        read: impl Fn(&Json) -> Option<(String, f64)>,
        listed: usize,
    ) -> Vec<Row> {
        let mut sums = BTreeMap::<String, [Option<f64>; 2]>::new();
        for (side, report) in self.reports.iter().enumerate() {
            for (name, cycles) in report[list].as_array().into_iter().flatten().filter_map(&read) {
                *sums.entry(name).or_default()[side].get_or_insert(0.0) += cycles;
            }
        }
        let gap = |[a, b]: [Option<f64>; 2]| (a.unwrap_or(0.0) - b.unwrap_or(0.0)).abs();
        let mut sums = Vec::from_iter(sums.into_iter().filter(|it| gap(it.1) > 0.0));
        sums.sort_by(|a, b| gap(b.1).total_cmp(&gap(a.1)));
        sums.into_iter()
            .take(listed)
            .map(|(name, it)| Row { name, unit: Unit::Cycles, values: it.map(Json::from) })
            .collect()
    }
}

impl Row {
    fn numbers(&self) -> [Option<f64>; 2] {
        self.values.each_ref().map(|it| it.as_f64().filter(|_| !matches!(self.unit, Unit::Plain)))
    }

    fn texts(&self) -> [String; 2] {
        self.values.each_ref().map(|value| match (value, value.as_f64(), self.unit) {
            (Json::Null, ..) => "-".into(),
            (Json::String(text), ..) => text.clone(),
            (Json::Bool(yes), ..) => if *yes { "yes" } else { "no" }.into(),
            (_, Some(number), Unit::Seconds) => scaled(number, "s"),
            (_, Some(number), Unit::Flops) => scaled(number, "FLOP"),
            (_, Some(number), Unit::Bytes) => Bytes(number as usize).to_string(),
            (_, Some(number), Unit::Cycles) => scaled(number, "").trim_end().into(),
            _ => value.to_string(),
        })
    }

    fn change(&self) -> String {
        match self.numbers() {
            [Some(a), Some(b)] if a > 0.0 && a != b => format!("{:+.1}%", 100.0 * (b / a - 1.0)),
            _ => String::new(),
        }
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = Vec::new();
        for (heading, rows) in self.sections(LISTED[0]) {
            lines.extend((!lines.is_empty()).then(|| vec![String::new(); 4]));
            lines.push([&self.names[..], &["change".into(), heading.into()]].concat());
            lines.extend(
                rows.iter().map(|it| [&it.texts()[..], &[it.change(), it.name.clone()]].concat()),
            );
        }
        table::write(f, &lines)
    }
}
