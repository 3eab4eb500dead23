//! Chooses where the stages of a pipeline begin.

use super::{anchoring::Anchoring, ways};
use crate::{
    Error, cost,
    ops::{Action, Collective, Control, Data, Load, OpGraph, Source, Work},
    split::Pin,
    target::Chip,
};
use std::collections::{HashMap, HashSet};
use tilewright_ir::{ValidGraph, sections::Section};

/// At most so many places are tried for each boundary.
const PLACES: usize = 24;

/// A unit of the forward section, with all that is [anchored](Anchoring) to it.
#[derive(Clone, Copy, Default)]
struct Unit {
    /// Those of a micro-batch, with its share of the update.
    cycles: f64,
    /// Those of the resident tensors that it is the first to read.
    bytes: usize,
    /// Those that a stage which began with it would have to be sent.
    crossing: usize,
}

/// A graph as a row of units, with rough costs.
pub(super) struct Outline {
    units: Vec<Unit>,
    /// For each parameter's position, the first unit that reads it.
    readers: HashMap<usize, usize>,
}

impl Outline {
    pub fn of(chip: &Chip, graph: &ValidGraph, ops: &OpGraph, accumulation: usize) -> Self {
        let (all, mut readers) = (ops.units(), HashMap::new());
        let anchoring = Anchoring::of(ops, &all);
        let mut units =
            vec![Unit::default(); all.partition_point(|it| it.section == Section::Forward)];
        let (mut turns, mut known) = (vec![1.0], HashMap::<&Work, f64>::new());
        let (mut spans, mut counted) =
            (vec![None::<(usize, usize)>; ops.tensors.len()], HashSet::new());
        for (whole, &place) in all.iter().zip(&anchoring.places) {
            let Some(unit) = units.get_mut(place) else { break };
            let is_update = whole.section >= Section::Check;
            for &action in &whole.actions {
                let times =
                    if is_update { 1.0 / accumulation as f64 } else { turns[turns.len() - 1] };
                let mut cycles = 0.0;
                match action {
                    Action::Op(op) => {
                        cycles =
                            *known.entry(&op.work).or_insert_with(|| ways::cycles(chip, &op.work))
                    }
                    Action::Control(&Control::Collective { kind, from, result }) => {
                        let piece = if kind == Collective::AllGather { from } else { result };
                        cycles = cost::collective(chip, chip.chips, ops[piece].bytes());
                    }
                    Action::Control(Control::Enter { region, .. }) => {
                        turns.push(times * graph[*region].turns.most().unwrap_or(1) as f64);
                    }
                    Action::Control(Control::Exit { .. }) => _ = turns.pop(),
                    Action::Control(Control::Begin(_)) => {}
                    Action::Control(_) => cycles = chip.operator_cycles + chip.sync_cycles,
                }
                unit.cycles += times * cycles;
            }
            for &id in whole.operands.iter().chain(&whole.results) {
                if let Source::Resident(Load { data, .. }) = &ops[id].source
                    && counted.insert(id)
                {
                    unit.bytes += ops[id].bytes();
                    if let Data::Parameter(position) | Data::Stored(position) = *data {
                        readers.entry(position).or_insert(place);
                    }
                }
                if !is_update {
                    let span = spans[id.index()].get_or_insert((place, place));
                    *span = (span.0.min(place), span.1.max(place));
                }
            }
        }

        // A next value goes to its parameter, forwards or back.
        let mut sent = Vec::new();
        for (parameter, value) in &ops.updates {
            let [home, made] =
                [*parameter, value.tensor].map(|id| anchoring.homes[id.index()].unwrap_or(0));
            sent.push((home.min(made), home.max(made), ops[value.tensor].bytes()));
            sent.extend(
                spans[parameter.index()]
                    .map(|(first, last)| (first, last, ops[*parameter].bytes())),
            );
        }
        let results = ops.tensors.iter().zip(spans).filter(|it| it.0.is_computed());
        sent.extend(results.filter_map(|(tensor, span)| Some((span?.0, span?.1, tensor.bytes()))));
        let mut changes = vec![0_i128; units.len() + 1];
        for (first, last, bytes) in sent {
            changes[first + 1 - usize::from(units.is_empty())] += bytes as i128;
            changes[last + 1 - usize::from(units.is_empty())] -= bytes as i128;
        }
        let mut crossing = 0;
        for (unit, change) in units.iter_mut().zip(changes) {
            crossing += change;
            unit.crossing = crossing as usize;
        }
        Self { units, readers }
    }

    /// The most stages that it can have.
    pub fn len(&self) -> usize {
        self.units.len().max(1)
    }

    /// About those of one micro-batch, in one stage.
    pub fn cycles(&self) -> f64 {
        self.units.iter().map(|unit| unit.cycles).sum()
    }

    /// Those of the resident tensors, and the most of them that one unit has.
    pub fn bytes(&self) -> (usize, usize) {
        let each = self.units.iter().map(|unit| unit.bytes);
        (each.clone().sum(), each.max().unwrap_or(0))
    }

    /// Those that cross a boundary that is chosen with some care.
    pub fn usual_crossing(&self) -> usize {
        let mut all = Vec::from_iter(self.units.iter().map(|unit| unit.crossing));
        all.sort_unstable();
        all.get(all.len() / 4).copied().unwrap_or(0)
    }

    /// The position of each stage's first unit, and the resident bytes of the fullest stage. With
    /// a `frugality` of 0 the stages take about the same time, and with 1 the same memory.
    pub fn stages(
        &self,
        chip: &Chip,
        count: usize,
        pins: &[Pin],
        frugality: f64,
    ) -> Result<(Vec<usize>, usize), Error> {
        let bounds = self.bounds(count, pins)?;
        let (cycles, bytes) = (self.cycles().max(1.0), self.bytes().0.max(1) as f64);
        let mut before = vec![0.0];
        for unit in &self.units {
            let share =
                (1.0 - frugality) * unit.cycles / cycles + frugality * unit.bytes as f64 / bytes;
            before.push(before[before.len() - 1] + share * count as f64);
        }
        let (len, all) = (self.units.len(), before[before.len() - 1]);

        // Each stage takes its share of what is left, which leads to places worth trying.
        let mut even = vec![0];
        for (stage, &(least, most)) in bounds.iter().enumerate().skip(1) {
            let start = even[stage - 1];
            let wanted = before[start] + (all - before[start]) / (count + 1 - stage) as f64;
            even.push(before.partition_point(|&it| it < wanted).clamp(least.max(start + 1), most));
        }
        even.push(len);

        // For each boundary and each place for it: the best price, and the place before.
        let mut best = vec![vec![(0, 0.0, 0)]];
        for stage in 1..=count {
            let places = match bounds.get(stage) {
                Some(&(least, most)) => self.places(
                    least.max(even[stage - 1] + 1),
                    even[stage],
                    most.min(even[stage + 1] - 1),
                ),
                None => vec![len],
            };
            let ending_at = |place: usize| {
                let crossing = self.units.get(place).map_or(0, |unit| unit.crossing);
                let sending = cost::handing_on(chip, 1, crossing) / cycles * count as f64;
                let starts =
                    best[stage - 1].iter().enumerate().filter(|(_, start)| start.0 < place);
                // The fourth power makes the slowest stage count most. Its slope is 4 at the mean.
                let priced = starts.map(|(at, &(start, price, _))| {
                    (place, price + (before[place] - before[start]).powi(4) + 4.0 * sending, at)
                });
                priced.min_by(|a: &(_, f64, _), b| a.1.total_cmp(&b.1))
            };
            best.push(places.into_iter().filter_map(ending_at).collect());
        }
        let (mut firsts, mut fullest, mut at) = (vec![0; count], 0, 0);
        for stage in (0..count).rev() {
            let (end, _, previous) = best[stage + 1][at];
            let units = &self.units[best[stage][previous].0..end];
            fullest = units.iter().map(|unit| unit.bytes).sum::<usize>().max(fullest);
            (firsts[stage], at) = (best[stage][previous].0, previous);
        }
        Ok((firsts, fullest))
    }

    /// The even place, and from each stretch around it the one that the least has to cross.
    fn places(&self, least: usize, even: usize, most: usize) -> Vec<usize> {
        let all = Vec::from_iter(least..=most);
        let stretches = all.chunks(all.len().div_ceil(PLACES));
        let narrowest =
            stretches.filter_map(|it| it.iter().min_by_key(|&&at| self.units[at].crossing));
        narrowest.copied().chain([even]).collect()
    }

    /// For each stage, the least and the most that the position of its first unit may be.
    fn bounds(&self, count: usize, pins: &[Pin]) -> Result<Vec<(usize, usize)>, Error> {
        let len = self.units.len();
        if len < count {
            let cause = format!(
                "a pipeline of {count} stages needs as many operators, and after fusion the model has {len}"
            );
            return Err(Error::Split { cause });
        }
        let mut bounds = Vec::from_iter((0..count).map(|stage| (stage, len - (count - stage))));
        bounds[0].1 = 0;
        let mut earlier: Vec<(&Pin, usize, usize)> = Vec::new();
        for pin in pins {
            let units =
                pin.parameters.iter().filter_map(|position| self.readers.get(position).copied());
            let Some((first, last)) = units.clone().min().zip(units.max()) else { continue };
            for (stage, (least, most)) in bounds.iter_mut().enumerate() {
                match stage.checked_sub(pin.stage + 1) {
                    Some(after) => *least = (last + 1 + after).max(*least),
                    None => *most = first.saturating_sub(pin.stage - stage).min(*most),
                }
            }
            if first < pin.stage || bounds.iter().any(|(least, most)| least > most) {
                let rival = earlier.iter().find(|&&(other, its_first, its_last)| {
                    (other.stage < pin.stage && its_last >= first)
                        || (other.stage > pin.stage && its_first <= last)
                });
                let cause = match rival {
                    Some((other, ..)) => {
                        format!("{pin} and {other}, but they do not run in that order")
                    }
                    None => {
                        format!("{pin}, which leaves one of the {count} stages without an operator")
                    }
                };
                return Err(Error::Split { cause });
            }
            earlier.push((pin, first, last));
        }
        Ok(bounds)
    }
}
