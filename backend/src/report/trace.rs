//! A report in Chrome's trace event format.

use super::{Report, json, text::title, timeline::Slice, timing::Activity};
use serde_json::{Value, json};
use std::ops::Range;

/// Each kind of activity has a track below this one.
const OPERATORS_TRACK: usize = 1;

impl Report {
    /// The run as a Chrome trace, which Perfetto opens: a track of operators, one for each kind of
    /// cycles, and the live memory. On the host, which counts no cycles, the tracks are empty.
    pub fn to_chrome_trace(&self) -> String {
        let slices: Vec<Slice> = self.slices().collect();
        let operators = slices.chunk_by(|a, b| a.phase.operator == b.phase.operator);
        let steps = slices.chunk_by(|a, b| a.phase.step == b.phase.step);
        let events = self
            .track_names()
            .chain(operators.map(|slices| self.operator_event(slices)))
            .chain(slices.iter().map(|slice| self.slice_event(slice)))
            .chain(steps.map(|slices| self.memory_event(&slices[0])));
        let events: Vec<String> = events.map(|event| json::to_string(&event)).collect();
        format!("{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{}\n]}}\n", events.join(",\n"))
    }

    fn track_names(&self) -> impl Iterator<Item = Value> {
        let named = |what: &str, track: usize, name: &str| json!({"ph": "M", "name": what, "pid": 1, "tid": track, "args": {"name": name}});
        let tracks = Activity::ALL.map(|it| named("thread_name", track(it), it.name()));
        let process = named("process_name", OPERATORS_TRACK, self.target.name());
        [process, named("thread_name", OPERATORS_TRACK, "operators")].into_iter().chain(tracks)
    }

    fn operator_event(&self, slices: &[Slice]) -> Value {
        let (first, last) = (&slices[0], &slices[slices.len() - 1]);
        self.event(first, "operator", OPERATORS_TRACK, first.cycles.start..last.cycles.end)
    }

    fn slice_event(&self, slice: &Slice) -> Value {
        let activity = slice.activity;
        let mut event = self.event(slice, activity.name(), track(activity), slice.cycles.clone());
        event["args"]["turns"] = slice.phase.turns.into();
        event
    }

    fn event(&self, first: &Slice, category: &str, track: usize, cycles: Range<u64>) -> Value {
        let origin = &self.graph[first.phase.operator];
        let (start, end) = (self.nanoseconds(cycles.start), self.nanoseconds(cycles.end));
        json!({
            "ph": "X", "name": title(origin), "cat": category, "pid": 1, "tid": track,
            "ts": start / 1e3, "dur": (end - start) / 1e3,
            "args": {
                "cycles": cycles.end - cycles.start,
                "step": first.phase.step,
                "source": origin.place().to_string(),
            },
        })
    }

    fn memory_event(&self, first: &Slice) -> Value {
        let live = self.memory.live[first.phase.step];
        json!({
            "ph": "C", "name": "live bytes", "pid": 1, "tid": OPERATORS_TRACK,
            "ts": self.nanoseconds(first.cycles.start) / 1e3,
            "args": {"all tiles": live.all_tiles, "worst tile": live.worst_tile},
        })
    }

    /// Whole, because viewers round to them, and neighbours must not come to overlap.
    fn nanoseconds(&self, cycles: u64) -> f64 {
        self.target.clock_hz().map_or(0.0, |clock| (cycles as f64 / clock * 1e9).round())
    }
}

fn track(activity: Activity) -> usize {
    OPERATORS_TRACK + 1 + activity as usize
}
