//! Saves memory in training: the backward section computes activations again, just before it needs them.
//!
//! The same operators run on the same operands, the state of the random numbers among them, so the
//! activations have the same bits.

use super::stashing::awaited;
use crate::{
    ops::{Action, Control, OpGraph, TensorId, Unit},
    program::live_bytes,
};
use std::collections::{BTreeSet, HashMap, HashSet};
use tilewright_ir::sections::Section;

/// A graph that recomputes.
pub(super) struct Choice {
    pub ops: OpGraph,
    /// How many operators it runs again.
    pub recomputed: usize,
}

struct Recomputer<'a> {
    ops: &'a OpGraph,
    units: &'a [Unit<'a>],
    /// The first of those.
    forward: &'a [Unit<'a>],
    in_flight: usize,
    /// For each tensor that could be computed again, the unit that gives it.
    producers: HashMap<TensorId, usize>,
    /// For each tensor, the last unit of the forward section that reads it.
    last_reads: Vec<usize>,
}

/// Each takes more time and less memory than the one before it: only what is cheap, then the first
/// half of the forward section, and then all of it. Those keep what crosses a few narrow places.
pub(super) fn choices(ops: &OpGraph, in_flight: usize) -> Vec<Choice> {
    let units = &ops.units();
    let forward = &units[..units.partition_point(|it| it.section == Section::Forward)];
    let (mut producers, mut last_reads) = (HashMap::new(), vec![0; ops.tensors.len()]);
    for (position, unit) in forward.iter().enumerate() {
        unit.operands.iter().for_each(|id| last_reads[id.index()] = position);
        if let [Action::Op(_) | Action::Control(Control::Collective { .. })] = unit.actions[..] {
            producers.insert(unit.results[0], position);
        }
    }
    let recomputer = Recomputer { ops, units, forward, in_flight, producers, last_reads };
    let is_cheap = |_, unit: usize| matches!(forward[unit].actions[0], Action::Op(op) if op.work.flops() == 0.0);
    let counts = (0..=forward.len().isqrt().max(1).ilog2() + 1).map(|power| 1 << power);
    let segmented = counts
        .map(|count| recomputer.boundaries(count))
        .map(|ends| (recomputer.within(&ends), ends));
    let (all, ends) =
        segmented.min_by_key(|it| least_bytes(&it.0.ops, in_flight)).expect("there is one segment");
    let half = recomputer.within(&ends[..ends.len() / 2]);
    let mut least = least_bytes(ops, in_flight);
    let saves = |choice: &Choice| {
        let (before, bytes) = (least, least_bytes(&choice.ops, in_flight));
        least = least.min(bytes);
        bytes < before
    };
    [recomputer.dropping(is_cheap), half, all].into_iter().filter(saves).collect()
}

impl Recomputer<'_> {
    /// The ends of so many segments of about the same bytes.
    fn boundaries(&self, count: usize) -> Vec<usize> {
        let (mut before, mut lives) = (vec![0], Vec::new());
        for (position, unit) in self.forward.iter().enumerate() {
            let bytes = unit.results.iter().map(|&id| self.ops[id].bytes());
            before.push(before[position] + bytes.sum::<usize>() as u128);
            for &id in unit.results.iter().filter(|id| self.last_reads[id.index()] > position) {
                lives.push((position + 1..self.last_reads[id.index()] + 1, self.ops[id].bytes()));
            }
        }
        let crossing = Vec::from_iter(live_bytes(self.forward.len() + 1, lives));
        let (all, halves) = (before[self.forward.len()], 2 * count as u128);
        let at = |half: u128| before.partition_point(|&bytes| bytes < all * half / halves);
        let narrowest = (1..count as u128).filter_map(|end| {
            let even = at(2 * end);
            (at(2 * end - 1)..at(2 * end + 1)).min_by_key(|&it| (crossing[it], it.abs_diff(even)))
        });
        // The last segment is at hand when the backward section begins, unless it is stashed.
        narrowest.chain((self.in_flight > 1).then_some(self.forward.len())).collect()
    }

    /// Drops what no later segment reads.
    fn within(&self, ends: &[usize]) -> Choice {
        self.dropping(|id, unit| {
            let end = ends.get(ends.partition_point(|&end| end <= unit));
            end.is_some_and(|&end| self.last_reads[id.index()] < end)
        })
    }

    fn dropping(&self, drops: impl Fn(TensorId, usize) -> bool) -> Choice {
        let producer =
            |id: &TensorId| self.producers.get(id).copied().filter(|&unit| drops(*id, unit));
        let (mut ops, mut names) = (self.ops.without_actions(), HashMap::new());
        for unit in self.in_written_order() {
            if unit.section == Section::Backward {
                let (mut missing, mut pending) = (BTreeSet::new(), unit.operands.clone());
                while let Some(id) = pending.pop() {
                    if let Some(unit) =
                        producer(&id).filter(|&it| !names.contains_key(&id) && missing.insert(it))
                    {
                        pending.extend(&self.forward[unit].operands);
                    }
                }
                for again in missing.into_iter().map(|unit| &self.forward[unit]) {
                    names.insert(again.results[0], ops.add_like(again.results[0]));
                    ops.take(again.actions[0], |_, id| names.get(&id).copied().unwrap_or(id));
                }
            }
            for &action in &unit.actions {
                ops.take(action, |_, id| names.get(&id).copied().unwrap_or(id));
            }
        }
        Choice { ops, recomputed: names.len() }
    }

    /// An operator that reads only activations may have been put first in the backward section, where
    /// it would have all segments recomputed at once.
    fn in_written_order(&self) -> Vec<&Unit<'_>> {
        let (mut keys, mut controls) = (HashMap::new(), 0);
        let keyed = self.units.iter().map(|unit| {
            let ([Action::Op(op)], Section::Backward) = (&unit.actions[..], unit.section) else {
                controls += 2;
                return ((controls - 1, 0), unit);
            };
            let after = op.operands.iter().filter_map(|id| keys.get(id)).copied().max();
            let reads_activation = op.operands.iter().any(|id| self.producers.contains_key(id));
            let written = (reads_activation || after.is_none()).then(|| op.nodes[0].index());
            let key = after.max(written).unwrap_or(0);
            keys.insert(op.result, key);
            ((controls, key), unit)
        });
        let mut keyed = Vec::from_iter(keyed);
        keyed.sort_by_key(|it| it.0);
        keyed.into_iter().map(|it| it.1).collect()
    }
}

/// What no plan can do without: the parameters, the stash, and the most that is live between two units.
pub(super) fn least_bytes(ops: &OpGraph, in_flight: usize) -> usize {
    let units = ops.units();
    let (mut lives, mut residents) = (HashMap::new(), HashSet::new());
    for (position, unit) in units.iter().enumerate() {
        for &id in unit.operands.iter().chain(&unit.results) {
            match ops[id].is_resident() {
                true => _ = residents.insert(id),
                false => lives.entry(id).or_insert((position, position)).1 = position,
            }
        }
    }
    // A write may take place in its operand, and a parameter may take its next value at once.
    let written = ops
        .controls
        .iter()
        .filter(|it| matches!(it, Control::Write { .. }))
        .flat_map(Control::results);
    written.chain(ops.updates.iter().map(|it| it.1.tensor)).for_each(|id| _ = lives.remove(&id));
    let lives = lives.into_iter().map(|(id, (first, last))| (first..last, ops[id].bytes()));
    let most = live_bytes(units.len(), lives).max().unwrap_or(0);
    let stashed = awaited(ops, &units).into_iter().filter(|_| in_flight > 1);
    let lasting = stashed
        .map(|id| ops[id].bytes() * in_flight)
        .chain(residents.into_iter().map(|id| ops[id].bytes()));
    lasting.fold(most, usize::saturating_add)
}
