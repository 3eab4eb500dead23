//! A report as one web page. The page holds the figures as JSON, and its script draws them.

use super::{Report, json};
use nojson::{array, object};
use std::{collections::HashMap, fmt::Display};
use tilewright_ir::Printable;

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const LIBRARY: [&str; 2] = [include_str!("common.js"), include_str!("plot.js")];
const SCRIPTS: [&str; 7] = [
    include_str!("report.js"),
    include_str!("summary.js"),
    include_str!("tiles.js"),
    include_str!("chips.js"),
    include_str!("layers.js"),
    include_str!("timeline.js"),
    include_str!("operators.js"),
];
const START: &str = "showSummary(); showTiles(); showPeak(); showRoofline(); showLayers(); showChips(); showTimeline(); showOperators();";

/// A page that needs no network. Its script has the JSON as `data`, and the helpers of `common.js` and `plot.js`.
pub fn web_page(body: &str, script: &str, json: impl Display) -> String {
    // Without a `<`, no name can end the script element or start a comment in it.
    let data = Printable(json).to_string().replace('<', r"\u003c");
    // The data goes in last, so that no name is taken for a placeholder.
    PAGE.replace("/*style*/", STYLE)
        .replace("/*body*/", body)
        .replace("/*script*/", &(LIBRARY.concat() + script))
        .replace("/*data*/", &data)
}

impl Report {
    /// One web page, which needs no network: a summary, each tile's memory, the chips and links, a
    /// timeline with the live memory, and a table of the operators. `title` heads it, as plain text.
    pub fn to_html(&self, title: &str) -> String {
        let positions: HashMap<_, _> =
            self.operators.iter().enumerate().map(|(position, it)| (it.id, position)).collect();
        let activities = self.activities();
        // A slice is an array, which keeps the page small.
        let slices = array(|json| {
            json.elements(self.slices().map(|slice| {
                let (phase, live) = (slice.phase, slice.phase.live);
                [
                    slice.cycles.end - slice.cycles.start,
                    activities.iter().take_while(|&&it| it != slice.activity).count() as u64,
                    positions[&phase.operator] as u64,
                    phase.step as u64,
                    phase.turns as u64,
                    live.all_tiles,
                    live.worst_tile,
                    phase.stage.0 as u64,
                ]
            }))
        });
        let data = object(|page| {
            page.member("title", title)?;
            page.member("report", json::summary(self))?;
            page.member("activities", Vec::from_iter(activities.iter().map(|it| it.name())))?;
            page.member("slices", &slices)
        });
        web_page(include_str!("report.html"), &(SCRIPTS.concat() + START), data)
    }
}
