//! Adding nodes, each checked as far as its symbols allow.

use super::{Builder, Built, Dim, Value};
use crate::{
    DType, Failure,
    evaluate::fold,
    graph::Node,
    infer::Operands,
    op::{Check, DimId, Op, Rule},
    primitive::{Composite, Primitive},
    rules::{self, Judge, Poly, Ruling, Shape, Symbols},
    valid::NodeId,
};
use std::{cell::Cell, panic::RefUnwindSafe, sync::Arc};

/// Enough for the shapes, axes and scalars that operators need to know while they are built.
/// Validation folds larger constants.
pub const EAGER_FOLD_ELEMENTS: usize = 256;

impl Builder {
    /// Adds a node to the operator being built.
    pub(crate) fn push<'g>(&'g self, op: Op, operands: &[Value<'g>]) -> Built<'g> {
        self.admit(operands)?;
        let dtypes: Vec<DType> = operands.iter().map(|operand| operand.dtype()).collect();
        let dtype = op.dtype(&dtypes)?;
        self.push_typed(op, operands, dtype)
    }

    /// Adds a primitive that has no dimensions in it to the operator being built.
    pub fn primitive<'g>(&'g self, primitive: Primitive, operands: &[Value<'g>]) -> Built<'g> {
        self.push(Op::Plain(primitive), operands)
    }

    /// The first operand, which validation poisons unless `check` holds.
    pub(crate) fn check<'g>(&'g self, check: Check, operands: &[Value<'g>]) -> Built<'g> {
        self.push(Op::Check(check), operands)
    }

    pub(crate) fn push_typed<'g>(
        &'g self,
        op: Op,
        operands: &[Value<'g>],
        dtype: DType,
    ) -> Built<'g> {
        let state = self.state.borrow();
        let shapes: Vec<Shape> = operands.iter().map(|operand| operand.shape()).collect();
        let constants: Option<Vec<_>> = operands.iter().map(|value| value.as_constant()).collect();
        let all_numbers = Cell::new(true);
        let dim = |id: DimId| {
            let poly = state.parts[id].poly;
            all_numbers.set(all_numbers.get() && poly.as_int().is_some());
            Ok(poly)
        };
        let first = constants.as_ref().and_then(|constants| constants.first());
        let given = Operands { graph: &state.parts, shapes: &shapes, first, dim: &dim };
        let mut judge = Judge { may_not_run: !state.open.is_empty(), ..Judge::new(Symbols::Open) };
        let shape = op.shape(&given, &mut judge)?;
        if matches!(op, Op::Check(_)) && !judge.deferred {
            return Ok(operands[0]);
        }

        let sizes: Option<Vec<usize>> =
            shape.as_slice().iter().map(|dim| Some(dim.as_int()? as usize)).collect();
        let mut folded = None;
        if let (Some(constants), Some(sizes)) = (&constants, sizes)
            && all_numbers.get()
            && !judge.deferred
        {
            let constants: Vec<_> = constants.iter().collect();
            folded = match op.bound(&given, &sizes)? {
                Some(primitive) => fold(
                    &primitive,
                    &constants,
                    dtype,
                    &sizes,
                    EAGER_FOLD_ELEMENTS,
                    judge.may_not_run,
                )?,
                None => Some(constants[0].clone()),
            };
        }
        drop(state);
        Ok(match folded {
            Some(value) => {
                self.append(Op::Plain(Primitive::Constant(value)), &[], dtype, shape.as_slice())
            }
            None => self.append(op, operands, dtype, shape.as_slice()),
        })
    }

    pub(super) fn push_failure(&self, failure: Failure) -> Value<'_> {
        self.append(Op::Failed(failure), &[], DType::F32, &[])
    }

    pub(super) fn append(
        &self,
        op: Op,
        operands: &[Value],
        dtype: DType,
        shape: &[Poly],
    ) -> Value<'_> {
        let state = &mut *self.state.borrow_mut();
        let origin = state.origin.expect("nodes are added inside `operator`");
        let operands: Vec<NodeId> = operands.iter().map(|operand| operand.id).collect();
        let is_constant = op.is_constant(operands.iter().map(|&id| state.parts[id].is_constant));
        let region = state.region_for(&op, dtype, &operands);
        // What lies outside may come to share a constant or a parameter.
        let is_shared = matches!(op, Op::Parameter(_) | Op::Plain(Primitive::Constant(_)));
        let guard = state.guard.filter(|_| !is_shared);
        let id = NodeId(state.parts.nodes.len() as u32);
        state.parts.nodes.push(Node {
            op,
            operands,
            dtype,
            shape: shape.to_vec(),
            is_constant,
            origin,
            region,
            guard,
            name: None,
        });
        Value { builder: self, id }
    }
}

impl<'g> Value<'g> {
    /// This tensor, which validation poisons unless `rule` holds. The rule gets the shapes of this
    /// tensor and `others`, and the values of `dims`: as symbols now, and if need be as numbers then.
    pub(crate) fn obeying(
        self,
        others: &[Self],
        dims: &[Dim<'g>],
        rule: impl Fn(&mut Judge, &[&Shape], &[Poly]) -> Ruling + Send + Sync + RefUnwindSafe + 'static,
    ) -> Built<'g> {
        let check = Check::Rule(Rule(Arc::new(rule)), self.builder.intern_all(dims)?);
        self.builder.check(check, &[&[self], others].concat())
    }

    /// One node for a composite of `arguments`, of which this tensor is the decomposition.
    pub fn standing_for(self, composite: Composite, arguments: &[Self]) -> Self {
        let operands = [&[self], arguments].concat();
        let node = self.builder.primitive(Primitive::Composite(composite), &operands);
        node.unwrap_or_else(|failure| self.builder.push_failure(failure))
    }

    /// This tensor, which must have the shape of all `others`.
    #[expect(clippy::result_large_err, reason = "the rules are `const fn`s, which cannot box")]
    pub(crate) fn shaped_as(self, others: &[Self]) -> Built<'g> {
        self.obeying(others, &[], |judge, shapes, _| {
            shapes[1..].iter().try_fold(*shapes[0], |_, it| rules::same_shape(judge, shapes[0], it))
        })
    }

    /// Whether no input or parameter affects it, so that validation can know its values.
    pub fn is_constant(self) -> bool {
        self.node().is_constant
    }

    /// The shape, as far as it is known before validation.
    pub fn shape(self) -> Shape {
        Shape::new(&self.node().shape).expect("the rules bound every rank")
    }
}
