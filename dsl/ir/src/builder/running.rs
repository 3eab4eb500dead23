//! Integers that depend on the turn of a loop.
//!
//! Whether a `for` is unrolled shows only while the graph is built, so its index is a [`Dim`] either
//! way. One that changes from turn to turn is kept as a sum of multiples of tensors, so that the
//! length of `t..t + 1` is still a number.

use super::{Builder, Built, Dim, Value};
use crate::{
    DType, DiagnosticKind, Failure,
    op::DimId,
    primitive::CompareOp,
    rules::{Cut, DimOp},
    valid::NodeId,
};

#[derive(Clone, Copy, Debug)]
pub(super) struct SumId(usize);

/// `offset`, plus each term. No factor is 0.
#[derive(Clone, Debug)]
pub(super) struct Sum<D = DimId> {
    terms: Vec<Term<D>>,
    offset: D,
}

/// A multiple of an `i64` of rank 0, which stays within `bounds`.
#[derive(Clone, Copy, Debug)]
struct Term<D> {
    node: NodeId,
    bounds: [D; 2],
    factor: D,
}

impl<D: Copy> Sum<D> {
    fn map<T>(&self, convert: impl Fn(D) -> Option<T>) -> Option<Sum<T>> {
        let terms = self.terms.iter().map(|&Term { node, bounds: [low, high], factor }| {
            Some(Term { node, bounds: [convert(low)?, convert(high)?], factor: convert(factor)? })
        });
        Some(Sum { terms: terms.collect::<Option<_>>()?, offset: convert(self.offset)? })
    }
}

impl<'g> Sum<Dim<'g>> {
    fn of(dim: Dim<'g>) -> Self {
        let sum = dim.sum().and_then(|(builder, SumId(index))| {
            builder.state.borrow().sums[index].map(|id| Some(builder.interned(id)))
        });
        sum.unwrap_or(Self { terms: Vec::new(), offset: dim.as_size() })
    }

    fn times(mut self, factor: Dim<'g>) -> Self {
        self.terms.iter_mut().for_each(|term| term.factor = term.factor * factor);
        Self { offset: self.offset * factor, ..self }
    }

    fn plus(mut self, other: Self) -> Self {
        for term in other.terms {
            match self.terms.iter_mut().find(|it| it.node == term.node) {
                Some(like) => like.factor = like.factor + term.factor,
                None => self.terms.push(term),
            }
        }
        Self { offset: self.offset + other.offset, ..self }
    }

    /// No value of it is below the first or above the second.
    fn bounds(&self) -> [Dim<'g>; 2] {
        self.terms.iter().fold([self.offset; 2], |[low, high], term| {
            let [a, b] = term.bounds.map(|bound| bound * term.factor);
            match is_never_negative(term.factor) {
                true => [low + a, high + b],
                false => [low + a.min(b), high + a.max(b)],
            }
        })
    }

    fn value(&self, builder: &'g Builder) -> Value<'g> {
        let size = |dim| builder.size(dim, DType::I64);
        let terms = self.terms.iter().map(|term| {
            let value = Value { builder, id: term.node };
            if term.factor.get() == Some(1) { value } else { value * size(term.factor) }
        });
        let offset = (self.offset.get() != Some(0)).then(|| size(self.offset));
        terms.chain(offset).reduce(|sum, term| sum + term).unwrap_or_else(|| size(self.offset))
    }

    fn into_dim(mut self, builder: &'g Builder) -> Dim<'g> {
        self.terms.retain(|term| term.factor.get() != Some(0));
        if self.terms.is_empty() {
            return self.offset;
        }
        let Some(sum) = self.map(|dim| builder.intern(dim).ok()) else {
            let cause = "arithmetic on the index of a loop overflows, or uses another graph";
            return Dim::invalid(DiagnosticKind::Value, cause);
        };
        let sums = &mut builder.state.borrow_mut().sums;
        sums.push(sum);
        Dim::running(builder, SumId(sums.len() - 1))
    }
}

fn is_never_negative(dim: Dim) -> bool {
    dim.compare(CompareOp::Ge, Dim::fixed(0)) == Some(true)
}

impl<'g> Value<'g> {
    /// An `i64` of rank 0 that stays within `bounds`, as a dimension.
    pub(super) fn as_running(self, bounds: [Dim<'g>; 2]) -> Dim<'g> {
        if self.is_poisoned() {
            return Dim::POISONED;
        }
        let term = Term { node: self.id, bounds, factor: Dim::fixed(1) };
        Sum { terms: vec![term], offset: Dim::fixed(0) }.into_dim(self.builder)
    }

    /// Takes each cut that moves from turn to turn, and leaves the rest of it in `cuts`.
    pub(crate) fn read_moving(mut self, cuts: &mut [Cut<Dim<'g>>]) -> Built<'g> {
        let (builder, zero) = (self.builder, Dim::fixed(0));
        for (axis, cut) in (0..).zip(cuts) {
            let (position, len, rest) = match *cut {
                Cut::Index(index) if index.is_running() => {
                    let sum = Sum::of(index);
                    let mut position = sum.value(builder);
                    if !is_never_negative(sum.bounds()[0]) {
                        let from_end = position + builder.size(self.dim(axis), DType::I64);
                        position = position.lt(builder.constant(0_i64)).select(from_end, position);
                    }
                    (position, Dim::fixed(1), Cut::Index(zero))
                }
                Cut::Range { start, end, inclusive, step }
                    if [start, end].into_iter().flatten().any(Dim::is_running) =>
                {
                    let start = start.unwrap_or(zero);
                    let len = end.unwrap_or(self.dim(axis)) - start + i64::from(inclusive);
                    if len.is_running() {
                        let cause = "the length of a slice cannot depend on the index of a loop \
                                     that is not unrolled; mask the whole axis instead";
                        return Err(Failure::new(DiagnosticKind::NotConstant, cause));
                    }
                    let rest = Cut::Range { start: None, end: None, inclusive: false, step };
                    (Sum::of(start).value(builder), len.max(0), rest)
                }
                _ => continue,
            };
            (self, *cut) = (self.read_slice(position, len, axis), rest);
        }
        Ok(self)
    }
}

impl Builder {
    /// `a op b`, where either depends on a turn.
    pub(super) fn apply_running<'g>(&'g self, a: Dim<'g>, op: DimOp, b: Dim<'g>) -> Dim<'g> {
        let (left, right) = (Sum::of(a), Sum::of(b));
        let sum = match op {
            DimOp::Add => left.plus(right),
            DimOp::Sub => left.plus(right.times(Dim::fixed(-1))),
            DimOp::Mul if !b.is_running() => left.times(right.offset),
            DimOp::Mul if !a.is_running() => right.times(left.offset),
            _ => return self.computed(&left, op, &right),
        };
        sum.into_dim(self)
    }

    /// What is no sum of the terms of `a` and `b`.
    fn computed<'g>(&'g self, a: &Sum<Dim<'g>>, op: DimOp, b: &Sum<Dim<'g>>) -> Dim<'g> {
        let ([a_low, a_high], [b_low, b_high]) = (a.bounds(), b.bounds());
        let (zero, is_natural) =
            (Dim::fixed(0), is_never_negative(a_low) && is_never_negative(b_low));
        let (a_most, b_most) = (a_high.max(zero - a_low), b_high.max(zero - b_low));
        let within = |most| [if is_natural { zero } else { zero - most }, most];
        let bounds = match op {
            DimOp::Min | DimOp::Max => [a_low.apply(op, b_low), a_high.apply(op, b_high)],
            DimOp::Div if is_natural => within(a_high / b_low.max(1)),
            DimOp::Div => within(a_most),
            DimOp::Rem => within((b_most - 1).max(0)),
            DimOp::Add | DimOp::Sub => within(a_most + b_most),
            DimOp::Mul => within(a_most * b_most),
        };
        let first = a.terms.iter().chain(&b.terms).next().expect("one side depends on a turn");
        let value = self.operator_at(Value { builder: self, id: first.node }.origin(), &[], || {
            let (a, b) = (a.value(self), b.value(self));
            // Tensors divide towards zero, and dimensions down.
            let rest = || if is_natural { a % b } else { (a % b + b) % b };
            Ok(match op {
                DimOp::Add => a + b,
                DimOp::Sub => a - b,
                DimOp::Mul => a * b,
                DimOp::Div if is_natural => a / b,
                DimOp::Div => (a - rest()) / b,
                DimOp::Rem => rest(),
                DimOp::Min => a.minimum(b),
                DimOp::Max => a.maximum(b),
            })
        });
        value.as_running(bounds)
    }

    /// A dimension that depends on a turn, as an `i64` of rank 0 whose values all fit `dtype`.
    pub(super) fn running_operand<'g>(&'g self, dim: Dim<'g>, dtype: DType) -> Value<'g> {
        let sum = Sum::of(dim);
        for bound in sum.bounds() {
            self.integer_operand(bound.as_size(), dtype);
        }
        sum.value(self)
    }
}
