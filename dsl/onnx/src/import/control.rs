//! Operators with subgraphs. A graph has no control flow, so a branch is chosen and a loop is
//! unrolled while the model is imported.

use super::importer::Importer;
use crate::{
    Error,
    body::{Body, TensorId},
    operators::{Node, Operand, Outcome, Refusal, ensure, invalid, known_truth, unsupported},
};
use tilewright_ir::{Dim, Value, rules::Cut};

/// Imports the steps of a subgraph whose inputs are set.
pub(super) type AddSteps = fn(&mut Importer, &Body) -> Result<(), Error>;

/// A value, and an input that it depends on.
type Passed<'g> = (Operand<'g>, Option<TensorId>);

/// Imports a subgraph. A refusal within ends the loops around it, whose turns would repeat it.
fn call<'g>(
    importer: &mut Importer<'_, 'g>,
    node: &Node,
    body: &Body,
    arguments: Vec<Passed<'g>>,
    add_steps: AddSteps,
) -> Outcome<Vec<Passed<'g>>> {
    let (given, taken) = (arguments.len(), body.inputs.len());
    ensure!(given == taken, "the subgraph takes {taken} inputs, not {given}");
    node.spend(body.weight)?;
    for (&id, (operand, varies_with)) in body.inputs.iter().zip(arguments) {
        importer.set(id, Some(operand), varies_with);
    }
    for (id, stored) in &body.initializers {
        // The turns of a loop share them.
        if !matches!(importer.operand(*id), Ok(Some(_))) {
            importer.add_constant(*id, stored.as_ref())?;
        }
    }
    let refusals = importer.refusals();
    add_steps(importer, body)?;
    if importer.refusals() > refusals {
        return Err(Refusal::Follows);
    }
    let result = |&id: &TensorId| {
        let operand = importer.operand(id).map_err(Refusal::Unsupported)?;
        Ok((operand.ok_or(Refusal::Follows)?, importer.slots[id.0].varies_with))
    };
    body.outputs.iter().map(result).collect()
}

/// The node's inputs from `first` on.
fn passed<'g>(importer: &Importer, node: &Node<'_, 'g>, first: usize) -> Outcome<Vec<Passed<'g>>> {
    let varies_with = |index: usize| importer.slots[node.step.inputs[index]?.0].varies_with;
    let each = |index| Ok((node.operand(index)?.clone(), varies_with(index)));
    (first..node.step.inputs.len()).map(each).collect()
}

/// Fails early if the turns of a loop cannot fit the limit on nodes.
fn check_turns(importer: &Importer, node: &Node, body: &Body, turns: i64) -> Outcome<()> {
    let each = body.weight + body.steps.iter().map(|step| step.weight).sum::<usize>();
    Ok(importer
        .budget
        .borrow()
        .check(each.saturating_mul(turns.max(0) as usize), &node.step.name)?)
}

pub(super) fn branch<'g>(
    importer: &mut Importer<'_, 'g>,
    node: &Node<'_, 'g>,
    add_steps: AddSteps,
) -> Outcome<Vec<Operand<'g>>> {
    let (if_true, if_false) = (node.subgraph("then_branch")?, node.subgraph("else_branch")?);
    let taken = if known_truth(node.input(0)?, "the condition")? { if_true } else { if_false };
    let results = call(importer, node, taken, Vec::new(), add_steps)?;
    Ok(results.into_iter().map(|(operand, _)| operand).collect())
}

pub(super) fn repeat<'g>(
    importer: &mut Importer<'_, 'g>,
    node: &Node<'_, 'g>,
    add_steps: AddSteps,
) -> Outcome<Vec<Operand<'g>>> {
    let (body, builder) = (node.subgraph("body")?, node.builder);
    let most_turns = node.optional_integer(0)?;
    let condition = node.optional(1);
    let mut goes_on = condition.map_or(Ok(true), |value| known_truth(value, "the condition"))?;
    if condition.is_none() {
        let turns =
            most_turns.ok_or_else(|| invalid("the loop has neither count nor condition"))?;
        check_turns(importer, node, body, turns)?;
    }
    let mut state = passed(importer, node, 2)?;
    ensure!(body.outputs.len() > state.len(), "the subgraph has too few outputs");
    let mut collected = vec![Vec::new(); body.outputs.len() - 1 - state.len()];
    let mut turn = 0;
    while goes_on && most_turns.is_none_or(|most| turn < most) {
        let leading =
            node.within("Loop", || Ok([builder.constant(turn), builder.constant(true)]))?;
        let carried = state.len();
        let arguments =
            leading.into_iter().map(|value| (value.into(), None)).chain(state).collect();
        let mut results = call(importer, node, body, arguments, add_steps)?.into_iter();
        // Without a condition to start with, the body's own does not count.
        if let (Some((next, _)), Some(_)) = (results.next(), condition) {
            goes_on = known_truth(next.value, "the body's condition")?;
        }
        state = results.by_ref().take(carried).collect();
        collected.iter_mut().zip(results).for_each(|(list, (result, _))| list.push(result.value));
        turn += 1;
    }
    let stacked = node.within("Loop", || collected.iter().map(|list| stack(list, 0)).collect())?;
    Ok(with_state(state, stacked))
}

pub(super) fn scan<'g>(
    importer: &mut Importer<'_, 'g>,
    node: &Node<'_, 'g>,
    add_steps: AddSteps,
) -> Outcome<Vec<Operand<'g>>> {
    let body = node.subgraph("body")?;
    let mut state = passed(importer, node, 0)?;
    let count = node.required_int("num_scan_inputs")?;
    ensure!((1..=state.len() as i64).contains(&count), "`num_scan_inputs` cannot be {count}");
    let scanned = state.split_off(state.len() - count as usize);
    ensure!(body.outputs.len() >= state.len(), "the subgraph has too few outputs");
    let mut collected = vec![Vec::new(); body.outputs.len() - state.len()];
    let input_axes = node.ints_of_len("scan_input_axes", scanned.len(), 0)?;
    let input_directions = node.ints_of_len("scan_input_directions", scanned.len(), 0)?;
    let output_axes = node.ints_of_len("scan_output_axes", collected.len(), 0)?;
    let output_directions = node.ints_of_len("scan_output_directions", collected.len(), 0)?;

    let lengths = scanned.iter().zip(&input_axes).map(|((x, _), &axis)| node.length(x.value, axis));
    let lengths: Vec<i64> = lengths.collect::<Outcome<_>>()?;
    let turns = lengths[0];
    ensure!(lengths.iter().all(|&len| len == turns), "the scanned axes differ: {lengths:?}");
    check_turns(importer, node, body, turns)?;
    for turn in 0..turns {
        let carried = state.len();
        for (index, (x, varies_with)) in scanned.iter().enumerate() {
            let position = if input_directions[index] == 0 { turn } else { turns - 1 - turn };
            let cut = Cut::Index(Dim::fixed(position));
            let slice = node.within("Scan", || Ok(x.value.slice_axis(input_axes[index], cut)))?;
            state.push((slice.into(), *varies_with));
        }
        state = call(importer, node, body, state, add_steps)?;
        let results = state.split_off(carried);
        collected.iter_mut().zip(results).for_each(|(list, (result, _))| list.push(result.value));
    }
    for (list, direction) in collected.iter_mut().zip(output_directions) {
        if direction != 0 {
            list.reverse();
        }
    }
    let lists = collected.iter().zip(output_axes);
    let stacked = node.within("Scan", || lists.map(|(list, axis)| stack(list, axis)).collect())?;
    Ok(with_state(state, stacked))
}

fn stack<'g>(turns: &[Value<'g>], axis: i64) -> Outcome<Value<'g>> {
    let first =
        turns.first().ok_or_else(|| unsupported("a loop of no turns has outputs of no shape"))?;
    Ok(first.builder().stack(turns, axis))
}

fn with_state<'g>(state: Vec<Passed<'g>>, stacked: Vec<Value<'g>>) -> Vec<Operand<'g>> {
    state
        .into_iter()
        .map(|(operand, _)| operand)
        .chain(stacked.into_iter().map(Operand::from))
        .collect()
}
