//! `If`: the branch that a known condition picks, or else a region for each.

use super::{
    importer::Importer,
    subgraph::{AddSteps, Subgraph, values},
};
use crate::operators::{Node, Operand, Outcome, as_condition, truth};

pub(super) fn import<'g>(
    importer: &mut Importer<'_, 'g>,
    node: &Node<'_, 'g>,
    add_steps: AddSteps,
) -> Outcome<Vec<Operand<'g>>> {
    let if_true = Subgraph::new(node, "then_branch", add_steps)?;
    let if_false = Subgraph::new(node, "else_branch", add_steps)?;
    let branch = |is_true| if is_true { if_true } else { if_false };
    let condition = node.input(0)?;
    let condition = node.within("If", || Ok(as_condition(condition)))?;
    if let Some(is_true) = truth(condition) {
        let results = branch(is_true).takes(0)?.call(importer, Vec::new())?;
        return Ok(results.into_iter().map(|(operand, _)| operand).collect());
    }

    if_true.takes(0).and(if_false.takes(0))?;
    let mut given = Vec::new();
    let results = node.within("If", || {
        Ok(node.builder.branch(condition, &[], |is_true, _| {
            let results = branch(is_true).call(importer, Vec::new()).map(|all| values(&all));
            let values = results.as_ref().map_or(Vec::new(), Vec::clone);
            given.push(results);
            values
        }))
    })?;
    let given = given.into_iter().collect::<Outcome<Vec<_>>>()?;
    let pairs = given[0].iter().copied().zip(given[1].iter().copied());
    if_true.require_alike(importer, pairs, "the run decides between")?;
    Ok(results.into_iter().map(Operand::from).collect())
}
