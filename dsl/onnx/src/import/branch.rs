//! `If`: the branch that a known condition picks, or else a region for each. Where their shapes
//! differ, the condition is read as a size, and validation picks the branch.

use super::{
    importer::Importer,
    subgraph::{AddSteps, Passed, Subgraph},
};
use crate::operators::{Container, Node, Operand, Outcome, Refusal, as_condition, truth};
use tilewright_ir::{DType, Dim, Value};

const CLAIM: &str = "the run decides between";

pub(super) fn import<'g>(
    importer: &mut Importer<'_, 'g>,
    node: &Node<'_, 'g>,
    add_steps: AddSteps,
) -> Outcome<Vec<Operand<'g>>> {
    let if_true = Subgraph::new(node, "then_branch", add_steps)?;
    let if_false = Subgraph::new(node, "else_branch", add_steps)?;
    let condition = node.input(0)?;
    let condition = node.within("If", || Ok(as_condition(condition)))?;
    if let Some(is_true) = truth(condition) {
        let branch = if is_true { if_true } else { if_false };
        let results = branch.takes(0)?.call(importer, Vec::new())?;
        return Ok(results.into_iter().map(|(operand, _)| operand).collect());
    }

    let branches = Branches { condition, sides: [if_true.takes(0)?, if_false.takes(0)?] };
    let (mark, may_cut) = (importer.mark(), importer.may_cut_at(node.step.inputs[0]));
    match branches.as_regions(importer) {
        Ok((results, true)) => Ok(results),
        Err(fatal @ Refusal::Fatal(_)) => Err(fatal),
        regions if !may_cut => regions.map(|it| it.0),
        _ => {
            importer.rewind(&mark);
            branches.as_choice(importer)
        }
    }
}

struct Branches<'a, 'g> {
    condition: Value<'g>,
    /// For true, and for false.
    sides: [Subgraph<'a, 'g>; 2],
}

impl<'g> Branches<'_, 'g> {
    /// The results, and whether the sides give the same shapes as far as those are known.
    fn as_regions(&self, importer: &mut Importer<'_, 'g>) -> Outcome<(Vec<Operand<'g>>, bool)> {
        let (node, mut given) = (self.sides[0].node, Vec::new());
        let results = node.within("If", || {
            Ok(node.builder.branch(self.condition, &[], |is_true, _| {
                let results = self.sides[usize::from(!is_true)].call(importer, Vec::new());
                let tensors = results.as_deref().map_or(Vec::new(), tensors);
                given.push(results);
                tensors
            }))
        })?;
        let given = given.into_iter().collect::<Outcome<Vec<_>>>()?;
        let pairs = self.pairs(importer, &given)?;
        self.sides[0].require_alike(importer, pairs.iter().copied(), CLAIM)?;
        let are_alike = pairs.iter().all(|(a, b)| {
            let (a, b) = (a.shape(), b.shape());
            let mut lengths = a.as_slice().iter().zip(b.as_slice());
            lengths.all(|(a, b)| a.equals(b) || (a.is_unknown() && b.is_unknown()))
        });
        Ok((self.regrouped(results, &given[0])?, are_alike))
    }

    fn as_choice(&self, importer: &mut Importer<'_, 'g>) -> Outcome<Vec<Operand<'g>>> {
        let (node, one) = (self.sides[0].node, Dim::fixed(1));
        let flag = node.within("If", || Ok(self.condition.cast(DType::I64).measured_length(0)))?;
        let mut given = Vec::new();
        for (side, guard) in self.sides.into_iter().zip([flag, one - flag]) {
            given.push(node.builder.only_if(guard, || side.call(importer, Vec::new()))??);
        }
        let choose = |(a, b): (Value<'g>, Value<'g>)| {
            let refuse = |cause: &str| Err(self.sides[0].refusal(importer, cause));
            // A side that has a mistake fails validation if it is taken, so any value can stand for it.
            let sides = match (a.is_poisoned(), b.is_poisoned()) {
                (true, true) => return refuse("both branches have a mistake"),
                (true, false) => [b, b],
                (false, true) => [a, a],
                _ if (a.dtype(), a.rank()) == (b.dtype(), b.rank()) => [a, b],
                _ => return refuse(&format!("{CLAIM} {a:?} and {b:?}")),
            };
            Ok(node.builder.chosen(flag, sides)?)
        };
        let pairs = self.pairs(importer, &given)?;
        let results = node.within("If", || pairs.into_iter().map(choose).collect())?;
        self.regrouped(results, &given[0])
    }

    /// The tensors of both sides, which must give sequences and optionals of one structure.
    fn pairs(
        &self,
        importer: &Importer,
        given: &[Vec<Passed<'g>>],
    ) -> Outcome<Vec<(Value<'g>, Value<'g>)>> {
        let structure = |it: &Passed| (it.0.container.is_some(), it.0.items().ok().map(<[_]>::len));
        if given[0].iter().zip(&given[1]).any(|(a, b)| structure(a) != structure(b)) {
            let cause = format!("{CLAIM} sequences or optionals that differ in length");
            return Err(self.sides[0].refusal(importer, &cause));
        }
        Ok(tensors(&given[0]).into_iter().zip(tensors(&given[1])).collect())
    }

    /// The reverse of [`tensors`], for new ones.
    fn regrouped(&self, all: Vec<Value<'g>>, like: &[Passed<'g>]) -> Outcome<Vec<Operand<'g>>> {
        let (node, mut all) = (self.sides[0].node, all.into_iter());
        let regroup = |(operand, _): &Passed<'g>| match &operand.container {
            None => all.next().map(|value| Ok(value.into())),
            Some(Container::Nothing) => Some(node.holding(Container::Nothing)),
            Some(Container::Sequence(items)) => {
                Some(node.holding(Container::Sequence(all.by_ref().take(items.len()).collect())))
            }
        };
        like.iter().map_while(regroup).collect()
    }
}

/// Each tensor, with those inside sequences.
fn tensors<'g>(passed: &[Passed<'g>]) -> Vec<Value<'g>> {
    let of = |(operand, _): &Passed<'g>| match &operand.container {
        None => vec![operand.value],
        Some(_) => operand.items().map_or(Vec::new(), <[_]>::to_vec),
    };
    passed.iter().flat_map(of).collect()
}
