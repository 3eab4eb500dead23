//! Ties all of a graph's work to its forward section, so that cutting that into stages places the rest.
//!
//! A gradient goes to the unit whose values it reads. An optimizer's work and state go to the first
//! reader of their parameter.

use crate::ops::{Action, OpGraph, TensorId, Unit};
use std::collections::{HashMap, HashSet};
use tilewright_ir::sections::Section;

/// Places are the positions of the forward section's units.
pub(super) struct Anchoring {
    /// For each unit. Along the backward section, a result never goes to a later place.
    pub places: Vec<usize>,
    /// For each tensor that the work mentions: where it is computed, or where it stays if it changes.
    pub homes: Vec<Option<usize>>,
    /// For each tensor, the first and the last place that mention it in the forward section.
    pub spans: Vec<Option<(usize, usize)>>,
}

struct Anchorer<'a> {
    ops: &'a OpGraph,
    units: &'a [Unit<'a>],
    /// The parameters that each tensor is the next value of.
    updated_by: HashMap<TensorId, Vec<TensorId>>,
    updated: HashSet<TensorId>,
    found: Anchoring,
}

impl Anchoring {
    pub fn of(ops: &OpGraph, units: &[Unit]) -> Self {
        let mut updated_by = HashMap::<_, Vec<_>>::new();
        ops.updates.iter().for_each(|(parameter, value)| {
            updated_by.entry(value.tensor).or_default().push(*parameter)
        });
        let tensors = ops.tensors.len();
        let found = Self {
            places: vec![0; units.len()],
            homes: vec![None; tensors],
            spans: vec![None; tensors],
        };
        let updated = ops.updates.iter().map(|it| it.0).collect();
        let mut anchorer = Anchorer { ops, units, updated_by, updated, found };
        anchorer.forward();
        let wishes = anchorer.wishes_of_update();
        anchorer.backward(&wishes);
        anchorer.update(&wishes);
        anchorer.found
    }
}

impl<'a> Anchorer<'a> {
    fn units_in(
        &self,
        sections: &'static [Section],
    ) -> impl DoubleEndedIterator<Item = (usize, &'a Unit<'a>)> + use<'a> {
        self.units.iter().enumerate().filter(move |(_, unit)| sections.contains(&unit.section))
    }

    fn parameters_of(&self, unit: &Unit) -> Vec<TensorId> {
        unit.results.iter().filter_map(|id| self.updated_by.get(id)).flatten().copied().collect()
    }

    fn forward(&mut self) {
        for (position, unit) in self.units_in(&[Section::Forward]) {
            // A counter advances where it stays, or else its next value would have to be sent back.
            let place = match (&unit.actions[..], &unit.operands[..]) {
                ([Action::Op(_)], [counter]) if self.parameters_of(unit) == [*counter] => {
                    self.found.homes[counter.index()].unwrap_or(position)
                }
                _ => position,
            };
            self.settle(position, place);
            for id in unit.operands.iter().chain(&unit.results) {
                let span = self.found.spans[id.index()].get_or_insert((place, place));
                span.1 = span.1.max(place);
            }
        }
    }

    fn settle(&mut self, position: usize, place: usize) {
        let unit = &self.units[position];
        self.found.places[position] = place;
        unit.operands
            .iter()
            .chain(&unit.results)
            .for_each(|id| _ = self.found.homes[id.index()].get_or_insert(place));
    }

    /// For each tensor of more than one element that leads to a parameter's next value, its home.
    fn wishes_of_update(&self) -> Vec<Option<usize>> {
        let mut wishes = vec![None; self.ops.tensors.len()];
        for (_, unit) in self.units_in(&[Section::Check, Section::Apply]).rev() {
            let homes = self
                .parameters_of(unit)
                .into_iter()
                .map(|id| self.found.homes[id.index()].or(wishes[id.index()]));
            let wish =
                homes.chain(unit.results.iter().map(|id| wishes[id.index()])).flatten().next();
            for id in unit.operands.iter().chain(&unit.results).filter(|&&id| self.ops[id].len > 1)
            {
                wishes[id.index()] = wishes[id.index()].or(wish);
            }
        }
        wishes
    }

    /// Each unit goes to the earliest place that has all it reads, unless its gradient has left that.
    fn backward(&mut self, wishes: &[Option<usize>]) {
        let units = Vec::from_iter(self.units_in(&[Section::Backward]));
        let spans = &self.found.spans;
        let mut latest =
            Vec::from_iter(spans.iter().map(|span| span.map_or(usize::MAX, |it| it.1)));
        let mut floors = vec![0; self.units.len()];
        for &(position, unit) in &units {
            let limit =
                unit.operands.iter().map(|id| latest[id.index()]).min().unwrap_or(usize::MAX);
            unit.results.iter().for_each(|id| latest[id.index()] = limit);
            let wanted = |id: &TensorId| spans[id.index()].map(|it| it.0).or(wishes[id.index()]);
            floors[position] = unit
                .operands
                .iter()
                .chain(&unit.results)
                .filter_map(wanted)
                .max()
                .unwrap_or(0)
                .min(limit);
        }
        // A sum stays with its latest reader, and its next value can only come from there or later.
        let mut needs = vec![0; self.ops.tensors.len()];
        let mut has_risen = true;
        while std::mem::take(&mut has_risen) {
            for &(position, unit) in units.iter().rev() {
                let homes = self
                    .parameters_of(unit)
                    .into_iter()
                    .map(|id| self.found.homes[id.index()].unwrap_or(needs[id.index()]));
                let place = homes
                    .chain(unit.results.iter().map(|id| needs[id.index()]))
                    .fold(floors[position], usize::max);
                has_risen |= std::mem::replace(&mut self.found.places[position], place) != place;
                unit.operands
                    .iter()
                    .for_each(|id| needs[id.index()] = needs[id.index()].max(place));
            }
        }
        for &(position, unit) in &units {
            for id in unit.operands.iter().filter(|id| self.updated.contains(id)) {
                self.found.homes[id.index()].get_or_insert(needs[id.index()]);
            }
            self.settle(position, self.found.places[position]);
        }
    }

    /// What no parameter wishes for, such as a gradient's norm, goes to its largest operand.
    fn update(&mut self, wishes: &[Option<usize>]) {
        for (position, unit) in self.units_in(&[Section::Check, Section::Apply]) {
            let wish = unit.results.iter().find_map(|id| wishes[id.index()]);
            let placed = unit
                .operands
                .iter()
                .filter_map(|&id| Some((self.ops[id].len, self.found.homes[id.index()]?)));
            self.settle(position, wish.or(placed.max().map(|it| it.1)).unwrap_or(0));
        }
    }
}
