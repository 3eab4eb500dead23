//! `Loop`, `Scan` and `SequenceMap`: what their inputs, outputs and attributes mean.

use super::{
    importer::Importer,
    subgraph::{AddSteps, Passed, Subgraph, values},
    turns::{Count, Feed, Loop, Scanned},
};
use crate::operators::{Container, Node, Operand, Outcome, as_condition, ensure};
use tilewright_ir::{DType, Value, rules};

/// The node's inputs from `first` on.
fn passed<'g>(importer: &Importer, node: &Node<'_, 'g>, first: usize) -> Outcome<Vec<Passed<'g>>> {
    let varies_with = |index: usize| importer.varies_with(node.step.inputs[index]?);
    let each = |index| Ok((node.operand(index)?.clone(), varies_with(index)));
    (first..node.step.inputs.len()).map(each).collect()
}

pub(super) fn import_loop<'g>(
    importer: &mut Importer<'_, 'g>,
    node: &Node<'_, 'g>,
    add_steps: AddSteps,
) -> Outcome<Vec<Operand<'g>>> {
    let initial = passed(importer, node, 2)?;
    let subgraph = Subgraph::new(node, "body", add_steps)?.takes(2 + initial.len())?;
    ensure!(subgraph.body.outputs.len() > initial.len(), "the subgraph has too few outputs");
    let (count, condition) = node.within("Loop", || {
        let count = match node.optional(0) {
            None => Count::Endless,
            Some(count) if count.is_constant() => Count::Dim(node.dim(0)?),
            Some(count) => Count::Computed(count.cast(DType::I64).reshape(&[])),
        };
        Ok((count, node.optional(1).map(as_condition)))
    })?;
    ensure!(
        condition.is_some() || !matches!(count, Count::Endless),
        "the loop has neither count nor condition"
    );
    let (carried, stacked) =
        Loop { subgraph, feed: Feed::Turn, count, condition, initial }.import(importer)?;
    Ok(carried.into_iter().chain(stacked.into_iter().map(Operand::from)).collect())
}

pub(super) fn import_scan<'g>(
    importer: &mut Importer<'_, 'g>,
    node: &Node<'_, 'g>,
    add_steps: AddSteps,
) -> Outcome<Vec<Operand<'g>>> {
    let mut initial = passed(importer, node, 0)?;
    let subgraph = Subgraph::new(node, "body", add_steps)?.takes(initial.len())?;
    let count = node.required_int("num_scan_inputs")?;
    ensure!((1..=initial.len() as i64).contains(&count), "`num_scan_inputs` cannot be {count}");
    let scanned = initial.split_off(initial.len() - count as usize);
    ensure!(subgraph.body.outputs.len() >= initial.len(), "the subgraph has too few outputs");
    let stacks = subgraph.body.outputs.len() - initial.len();
    let input_axes = node.ints_of_len("scan_input_axes", scanned.len(), 0)?;
    let input_directions = node.ints_of_len("scan_input_directions", scanned.len(), 0)?;
    let output_axes = node.ints_of_len("scan_output_axes", stacks, 0)?;
    let output_directions = node.ints_of_len("scan_output_directions", stacks, 0)?;

    let turns = scanned[0].0.value.dim(input_axes[0]);
    let each = scanned.into_iter().zip(input_axes).zip(input_directions);
    let each = each.map(|(((Operand { value, .. }, varies_with), axis), direction)| {
        value.axis(axis)?;
        node.require_equal(value.dim(axis), turns, "the scanned axes differ in length")?;
        let value = if direction == 0 { value } else { value.flip(axis) };
        Ok(Scanned { value, axis, varies_with })
    });
    let feed = Feed::Slices(node.within("Scan", || each.collect())?);
    let scan = Loop { subgraph, feed, count: Count::Dim(turns), condition: None, initial };
    let (carried, stacked) = scan.import(importer)?;

    let each = stacked.into_iter().zip(output_axes).zip(output_directions);
    let each = each.map(|((stack, axis), direction)| {
        first_axis_moved(if direction == 0 { stack } else { stack.flip(0) }, axis)
            .map(Operand::from)
    });
    node.within("Scan", || carried.into_iter().map(Ok).chain(each).collect())
}

/// A copy of the body for each element of the first input. An input that is a tensor serves them all.
pub(super) fn import_map<'g>(
    importer: &mut Importer<'_, 'g>,
    node: &Node<'_, 'g>,
    add_steps: AddSteps,
) -> Outcome<Vec<Operand<'g>>> {
    let given = passed(importer, node, 0)?;
    let subgraph = Subgraph::new(node, "body", add_steps)?.takes(given.len())?;
    let len = node.operand(0)?.items()?.len();
    let mut results = vec![Vec::new(); subgraph.body.outputs.len()];
    for at in 0..len {
        let argument = |(operand, varies_with): &Passed<'g>| {
            if operand.container.is_none() {
                return Ok((operand.clone(), *varies_with));
            }
            ensure!(operand.items()?.len() == len, "the sequences differ in length");
            Ok((operand.items()?[at].into(), *varies_with))
        };
        let turn = subgraph.call(importer, given.iter().map(argument).collect::<Outcome<_>>()?)?;
        ensure!(turn.iter().all(|it| it.0.container.is_none()), "the subgraph gives no tensor");
        results.iter_mut().zip(values(&turn)).for_each(|(items, item)| items.push(item));
    }
    results.into_iter().map(|items| node.holding(Container::Sequence(items.into()))).collect()
}

fn first_axis_moved(x: Value, to: i64) -> Outcome<Value> {
    if to == 0 || x.is_poisoned() {
        return Ok(x);
    }
    let mut order: Vec<i64> = (1..x.rank() as i64).collect();
    order.insert(rules::axis(to, x.rank())?, 0);
    Ok(x.permute(&order))
}
