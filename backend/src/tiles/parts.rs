//! Updates a large parameter some rows at a time, so that the optimizer's intermediate results take
//! little room beside it.

use crate::{
    geometry::{DEPTH, Dims, Region, Span, View, volume},
    ops::{
        Action, Control, Data, Kernel, Load, Op, OpGraph, SliceOf, Source, Tensor, TensorId, Value,
    },
};
use std::collections::{BTreeMap, HashMap, HashSet};
use tilewright_ir::{DType, sections::Section};

/// One part, in `f32`, takes at most one in so many of the bytes that stay on the chip.
const SMALLNESS: usize = 24;

/// The elementwise operators of one shape that lead to a parameter's next value and nowhere else.
type Group<'a> = Vec<&'a Op>;

/// `None` if no parameter is large.
pub(super) fn update_in_parts(ops: &OpGraph) -> Option<OpGraph> {
    let residents = ops.tensors.iter().filter(|it| it.is_resident()).map(Tensor::bytes);
    let most = (residents.sum::<usize>() / SMALLNESS / DType::F32.size()).max(1);
    let groups = groups(ops, most);
    let members: HashSet<TensorId> = groups.values().flatten().map(|op| op.result).collect();
    let mut parted = ops.without_actions();
    for action in ops.actions() {
        match action {
            Action::Op(op) if let Some(group) = groups.get(&op.result) => {
                write_parts(&mut parted, group, most)
            }
            Action::Op(op) if members.contains(&op.result) => {}
            _ => parted.take(action, |_, id| id),
        }
    }
    (!groups.is_empty()).then_some(parted)
}

/// Those of more than `most` elements, each by the result of its last operator.
fn groups(ops: &OpGraph, most: usize) -> BTreeMap<TensorId, Group<'_>> {
    // For each tensor that is read, the group that alone reads it, element for element.
    let mut read_by: HashMap<TensorId, Option<TensorId>> =
        ops.outputs.iter().map(|it| (it.1.tensor, None)).collect();
    let (plain, viewed): (Vec<_>, Vec<_>) =
        ops.updates.iter().map(|it| &it.1).partition(|it| it.view.is_all_of(ops[it.tensor].len));
    read_by.extend(viewed.iter().map(|it| (it.tensor, None)));
    let (next_values, mut groups) =
        (HashSet::<_>::from_iter(plain.iter().map(|it| it.tensor)), BTreeMap::<_, Group>::new());
    for unit in ops.units().iter().rev().take_while(|unit| unit.section == Section::Apply) {
        let [Action::Op(op)] = unit.actions[..] else {
            read_by.extend(unit.operands.iter().map(|&id| (id, None)));
            continue;
        };
        let suits = op.work.kernel == Kernel::Copy
            && ops[op.result].len > most
            && op.work.shape().first() > Some(&1);
        let group = read_by
            .get(&op.result)
            .copied()
            .unwrap_or(next_values.get(&op.result).copied())
            .filter(|_| suits);
        group.iter().for_each(|&last| groups.entry(last).or_default().insert(0, op));
        for (&id, read) in op.operands.iter().zip(&op.work.reads) {
            let is_alike =
                read.view.is_all_of(ops[id].len) && read.view.shape[..] == *op.work.shape();
            let own = group.filter(|_| is_alike && read.shift.is_none());
            read_by
                .entry(id)
                .and_modify(|other| *other = other.filter(|_| *other == own))
                .or_insert(own);
        }
    }
    groups
}

fn write_parts(ops: &mut OpGraph, group: &Group, most: usize) {
    let shape = Dims::from_slice(group[0].work.shape());
    let is_member = |id: TensorId| group.iter().any(|op| op.result == id);
    let updates =
        Vec::from_iter((0..ops.updates.len()).filter(|&at| is_member(ops.updates[at].1.tensor)));
    let rows = shape[0].div_ceil(volume(&shape).div_ceil(most));
    // For each parameter, what it is after the parts so far.
    let mut latest: HashMap<_, _> =
        updates.iter().map(|&at| (ops.updates[at].0, ops.updates[at].0)).collect();
    for first in (0..shape[0]).step_by(rows) {
        let (mut part, mut results) = (shape.clone(), HashMap::new());
        part[0] = rows.min(shape[0] - first);
        for &op in group {
            let mut op = op.clone();
            op.work.space[DEPTH + 1] = part[0];
            for (id, read) in op.operands.iter_mut().zip(&mut op.work.reads) {
                if let Some(&result) = results.get(id) {
                    (*id, read.view) = (result, View::dense(&part));
                    continue;
                }
                *id = latest.get(id).copied().unwrap_or(*id);
                if read.spans[0] != Span::Whole {
                    let mut region = Region {
                        start: Dims::from_elem(0, part.len()),
                        shape: read.view.shape.clone(),
                    };
                    (region.start[0], region.shape[0]) = (first, part[0]);
                    read.view = read.view.crop(&region);
                }
            }
            let result =
                ops.add(Tensor { len: volume(&part), cut: None, ..ops[op.result].clone() });
            results.insert(std::mem::replace(&mut op.result, result), result);
            ops.push(op);
        }
        for &at in &updates {
            let (parameter, Value { tensor: next, .. }) = ops.updates[at];
            let load = Load { data: Data::Constant((first as i64).into()), view: View::dense(&[]) };
            let (node, result) = (ops[next].node, ops.add_like(parameter));
            let position = ops.add(Tensor {
                dtype: DType::I64,
                len: 1,
                source: Source::Resident(load),
                node,
                cut: None,
            });
            let whole = Value::new(
                latest.insert(parameter, result).expect("it is listed"),
                View::dense(&shape),
            );
            let slice =
                SliceOf { whole, axis: 0, position: Value::new(position, View::dense(&[])), node };
            ops.controls.push(Control::Write {
                slice,
                part: Value::new(results[&next], View::dense(&part)),
                result,
            });
        }
    }
    for at in updates {
        let (parameter, value) = &mut ops.updates[at];
        value.tensor = latest[parameter];
    }
}
