//! Lets a stage begin other micro-batches between the forward and the backward section of one.

use crate::ops::{Action, Control, OpGraph, TensorId, Unit};
use std::collections::{BTreeMap, BTreeSet, HashSet};
use tilewright_ir::sections::Section;

/// The tensors that the backward section reads, and that another forward section would overwrite.
pub(super) fn awaited(ops: &OpGraph, units: &[Unit]) -> BTreeSet<TensorId> {
    let of = |section| units.iter().filter(move |unit| unit.section == section);
    let forward = of(Section::Forward).flat_map(|unit| unit.operands.iter().chain(&unit.results));
    let mut changing: HashSet<TensorId> =
        forward.copied().filter(|&id| !ops[id].is_resident()).collect();
    let updates = ops
        .updates
        .iter()
        .filter(|(_, it)| changing.contains(&it.tensor) || !ops[it.tensor].is_computed());
    changing.extend(Vec::from_iter(updates.map(|it| it.0)));
    of(Section::Backward)
        .flat_map(|unit| &unit.operands)
        .copied()
        .filter(|id| changing.contains(id))
        .collect()
}

/// The graph in which those wait in a stash, with room for `depth` micro-batches.
pub(super) fn stash(ops: &OpGraph, depth: usize) -> OpGraph {
    let (units, mut stashing) = (ops.units(), ops.without_actions());
    let restored: BTreeMap<_, _> =
        awaited(ops, &units).into_iter().map(|id| (id, stashing.add_like(id))).collect();
    for unit in &units {
        let names = Some(&restored).filter(|_| unit.section == Section::Backward);
        for &action in &unit.actions {
            match action {
                Action::Control(Control::Begin(Section::Backward)) => {
                    let tensors = restored.clone().into_iter().collect();
                    stashing.controls.push(Control::Stash { depth, tensors });
                }
                _ => stashing
                    .take(action, |_, id| names.and_then(|it| it.get(&id)).copied().unwrap_or(id)),
            }
        }
    }
    stashing
}
