//! Importing a subgraph once: as a branch, as the body of a region, or as one unrolled turn.

use super::importer::Importer;
use crate::{
    Error,
    body::{Body, TensorId},
    operators::{Node, Operand, Outcome, Refusal, ensure, unsupported},
};
use tilewright_ir::{Value, primitive::CompareOp};

/// Imports the steps of a subgraph whose inputs are set.
pub(super) type AddSteps = fn(&mut Importer, &Body) -> Result<(), Error>;

/// A value, and an input that it depends on.
pub(super) type Passed<'g> = (Operand<'g>, Option<TensorId>);

/// An attribute of `node`.
#[derive(Clone, Copy)]
pub(super) struct Subgraph<'a, 'g> {
    pub(super) node: &'a Node<'a, 'g>,
    pub(super) body: &'a Body,
    add_steps: AddSteps,
}

impl<'a, 'g> Subgraph<'a, 'g> {
    pub(super) fn new(node: &'a Node<'a, 'g>, name: &str, add_steps: AddSteps) -> Outcome<Self> {
        Ok(Self { node, body: node.subgraph(name)?, add_steps })
    }

    /// Its outputs. A refusal within ends the loops around it, whose turns would repeat it.
    pub(super) fn call(
        self,
        importer: &mut Importer<'_, 'g>,
        arguments: Vec<Passed<'g>>,
    ) -> Outcome<Vec<Passed<'g>>> {
        let Self { node, body, add_steps } = self;
        node.spend(body.weight)?;
        let refusals = importer.refusals();
        node.builder.apart(|| {
            for (&id, (operand, varies_with)) in body.inputs.iter().zip(arguments) {
                importer.set(id, Some(operand), varies_with);
            }
            for (id, stored) in &body.initializers {
                // The turns of a loop share them.
                if !matches!(importer.operand(*id), Ok(Some(_))) {
                    importer.add_constant(*id, stored.as_ref())?;
                }
            }
            add_steps(importer, body)
        })?;
        if importer.refusals() > refusals {
            return Err(Refusal::Follows);
        }
        let result = |&id: &TensorId| {
            let operand = importer.output(id).map_err(Refusal::Unsupported)?;
            Ok((operand.ok_or(Refusal::Follows)?, importer.varies_with(id)))
        };
        body.outputs.iter().map(result).collect()
    }

    pub(super) fn takes(self, given: usize) -> Outcome<Self> {
        let taken = self.body.inputs.len();
        ensure!(given == taken, "the subgraph takes {taken} inputs, not {given}");
        Ok(self)
    }

    /// Refuses a region in which one tensor would have two shapes. What the symbols leave open is
    /// for validation, unless the importer has another way.
    pub(super) fn require_alike(
        self,
        importer: &Importer,
        pairs: impl Iterator<Item = (Value<'g>, Value<'g>)>,
        claim: &str,
    ) -> Outcome<()> {
        for (a, b) in pairs.filter(|(a, b)| !a.is_poisoned() && !b.is_poisoned()) {
            let lengths = a.dims().into_iter().zip(b.dims());
            let is_alike = (a.dtype(), a.rank()) == (b.dtype(), b.rank())
                && lengths
                    .into_iter()
                    .all(|(a, b)| a.compare(CompareOp::Eq, b).unwrap_or(!importer.wants_proof));
            if !is_alike {
                return Err(self.refusal(importer, &format!("{claim} {a:?} and {b:?}")));
            }
        }
        Ok(())
    }

    /// Refuses the node, which is supported only where its conditions and counts are known.
    pub(super) fn refusal(self, importer: &Importer, cause: &str) -> Refusal {
        unsupported(format!("{cause}; {}", importer.remedy(self.node.step)))
    }
}

pub(super) fn values<'g>(passed: &[Passed<'g>]) -> Vec<Value<'g>> {
    passed.iter().map(|(operand, _)| operand.value).collect()
}
