//! Dimensions that come from data, and the choices that they make.

use super::{Builder, Built, Dim, Value};
use crate::{
    Failure,
    op::{DimExpr, DimId, Op},
    rules::Poly,
};

impl<'g> Value<'g> {
    /// As [`element`](Self::element), but where validation cannot fold the tensor, the graph is
    /// [cut](crate::cut) and the run reads it. It must then lie outside all branches and loops.
    pub fn measured(self, index: usize) -> Dim<'g> {
        self.element_as(index, DimExpr::Measured(self.id, index, false))
    }

    /// A [`measured`](Self::measured) value with which the work grows, unlike a start or a step. If it
    /// follows from conditions, as a count does, reports take the most that it can be.
    pub fn measured_length(self, index: usize) -> Dim<'g> {
        self.element_as(index, DimExpr::Measured(self.id, index, true))
    }
}

impl Builder {
    /// Builds nodes that validation leaves out, unchecked, wherever `flag` is 0. Only
    /// [`chosen`](Self::chosen) may take their values further.
    pub fn only_if<R>(&self, flag: Dim, build: impl FnOnce() -> R) -> Result<R, Failure> {
        Ok(self.guarded(Some(self.intern(flag)?), build))
    }

    pub(super) fn guarded<R>(&self, guard: Option<DimId>, build: impl FnOnce() -> R) -> R {
        let outer = std::mem::replace(&mut self.state.borrow_mut().guard, guard);
        let built = build();
        self.state.borrow_mut().guard = outer;
        built
    }

    /// The first value where `flag` is 1, and the second where it is 0. They have one type and rank.
    pub fn chosen<'g>(&'g self, flag: Dim<'g>, values: [Value<'g>; 2]) -> Built<'g> {
        self.admit(&values)?;
        let [a, b] = values.map(Value::shape);
        let common = |(a, b): (&Poly, &Poly)| if a.equals(b) { *a } else { Poly::UNKNOWN };
        let shape = Vec::from_iter(a.as_slice().iter().zip(b.as_slice()).map(common));
        Ok(self.append(Op::Chosen(self.intern(flag)?), &values, values[0].dtype(), &shape))
    }
}
