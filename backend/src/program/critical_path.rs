//! What the update at the end of a batch waits for.
//!
//! The stages update their parameters side by side. One waits for another only to receive from it,
//! and until all checks have passed.

use super::{StageTime, Step};
use std::collections::{HashMap, HashSet, VecDeque};
use tilewright_ir::sections::Section;

/// A stage, and a position among its timed steps.
type Position = (usize, usize);

/// When a step ends, and which it is.
type End = (u64, Option<Position>);

/// The steps of the longest chain.
pub(super) fn of_update(stages: &[StageTime]) -> HashSet<Position> {
    let mut before = HashMap::new();
    let start: End = (0, None);
    let last = [Section::Check, Section::Apply]
        .into_iter()
        .fold(start, |start, section| last_to_end(stages, section, start, &mut before));
    std::iter::successors(last.1, |step| before[step]).collect()
}

/// Notes for each step of a section the one that it had to wait for.
fn last_to_end(
    stages: &[StageTime],
    section: Section,
    start: End,
    before: &mut HashMap<Position, Option<Position>>,
) -> End {
    let steps = stages.iter().map(|stage| {
        stage.steps.iter().enumerate().filter(move |(_, time)| time.section == section).peekable()
    });
    let (mut steps, mut ends) = (Vec::from_iter(steps), vec![start; stages.len()]);
    let mut mail = HashMap::<_, VecDeque<End>>::new();
    let mut ready = Vec::from_iter(0..stages.len());
    while let Some(stage) = ready.pop() {
        while let Some(&(position, time)) = steps[stage].peek() {
            let mut begun = ends[stage];
            if let Step::Receive { from, .. } = time.step {
                let sent = mail.entry((from.0, stage)).or_default().pop_front();
                let Some(sent) = sent else { break };
                begun = begun.max(sent);
            }
            before.insert((stage, position), begun.1);
            ends[stage] = (begun.0.saturating_add(time.own.total()), Some((stage, position)));
            if let Step::Send { to, .. } = time.step {
                mail.entry((stage, to.0)).or_default().push_back(ends[stage]);
                ready.push(to.0);
            }
            steps[stage].next();
        }
    }
    ends.into_iter().max().unwrap_or(start)
}
