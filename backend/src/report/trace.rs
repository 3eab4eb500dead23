//! A report in Chrome's trace event format.

use super::{Report, text::title, timeline::Slice};
use crate::{ops::StageId, program::Activity};
use nojson::{JsonObjectFormatter, object};
use std::{fmt, ops::Range};
use tilewright_ir::Printable;

/// Each kind of activity has a track below this one.
const OPERATORS_TRACK: usize = 1;

impl Report {
    /// The run as a Chrome trace, which Perfetto opens: a track of operators, one for each kind of
    /// cycles, and the live memory, for the chips of each stage. On the host, which counts no cycles, the tracks are empty.
    pub fn to_chrome_trace(&self) -> String {
        let slices: Vec<Slice> = self.slices().collect();
        let operators = slices.chunk_by(|a, b| {
            (a.phase.stage, a.phase.operator) == (b.phase.stage, b.phase.operator)
        });
        let steps =
            slices.chunk_by(|a, b| (a.phase.stage, a.phase.step) == (b.phase.stage, b.phase.step));
        let events: Vec<String> = (0..self.arrangement.stages)
            .flat_map(|stage| self.track_names(StageId(stage)))
            .chain(operators.map(|slices| self.operator_event(slices)))
            .chain(slices.iter().map(|slice| self.span(slice, Some(slice.activity), &slice.cycles)))
            .chain(steps.map(|slices| self.memory_event(&slices[0])))
            .collect();
        format!("{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{}\n]}}\n", events.join(",\n"))
    }

    fn track_names(&self, stage: StageId) -> Vec<String> {
        let named = |what: &str, track: usize, name: &str| {
            event("M", what, (stage, track), |json| {
                json.member("args", object(|it| it.member("name", name)))
            })
        };
        let (name, width) = (self.target.name(), self.arrangement.width);
        let name = match (self.target.chips(), stage.0 * width) {
            (1, _) => name.to_owned(),
            (_, chip) if width == 1 => format!("{name}, chip {chip}"),
            (_, first) => format!("{name}, chips {first} to {}", first + width - 1),
        };
        let tracks =
            self.activities().into_iter().map(|it| named("thread_name", track(it), it.name()));
        let process = named("process_name", OPERATORS_TRACK, &name);
        [process, named("thread_name", OPERATORS_TRACK, "operators")]
            .into_iter()
            .chain(tracks)
            .collect()
    }

    fn operator_event(&self, slices: &[Slice]) -> String {
        let (first, last) = (&slices[0], &slices[slices.len() - 1]);
        self.span(first, None, &(first.cycles.start..last.cycles.end))
    }

    /// A stretch of one activity, or else of a whole operator.
    fn span(&self, first: &Slice, activity: Option<Activity>, cycles: &Range<u64>) -> String {
        let origin = &self.graph[first.phase.operator];
        let (start, end) = (self.nanoseconds(cycles.start), self.nanoseconds(cycles.end));
        let arguments = object(|json| {
            json.member("cycles", cycles.end - cycles.start)?;
            json.member("step", first.phase.step)?;
            json.member("source", origin.place().to_string())?;
            json.members(activity.map(|_| ("turns", first.phase.turns)))
        });
        event(
            "X",
            &title(origin),
            (first.phase.stage, activity.map_or(OPERATORS_TRACK, track)),
            |json| {
                json.member("cat", activity.map_or("operator", Activity::name))?;
                json.member("ts", start / 1e3)?;
                json.member("dur", (end - start) / 1e3)?;
                json.member("args", &arguments)
            },
        )
    }

    fn memory_event(&self, first: &Slice) -> String {
        let live = first.phase.live;
        let series = [("all tiles", live.all_tiles), ("worst tile", live.worst_tile)];
        event("C", "live bytes", (first.phase.stage, OPERATORS_TRACK), |json| {
            json.member("ts", self.nanoseconds(first.cycles.start) / 1e3)?;
            json.member("args", object(|json| json.members(series)))
        })
    }

    /// Whole, because viewers round to them, and neighbours must not come to overlap.
    fn nanoseconds(&self, cycles: u64) -> f64 {
        self.target.clock_hz().map_or(0.0, |clock| (cycles as f64 / clock * 1e9).round())
    }
}

fn event(
    phase: &str,
    name: &str,
    (stage, track): (StageId, usize),
    rest: impl Fn(&mut JsonObjectFormatter) -> fmt::Result,
) -> String {
    let event = object(|json| {
        json.members([("ph", phase), ("name", name)])?;
        json.members([("pid", stage.0 + 1), ("tid", track)])?;
        rest(json)
    });
    Printable(event).to_string()
}

fn track(activity: Activity) -> usize {
    OPERATORS_TRACK + 1 + activity as usize
}
