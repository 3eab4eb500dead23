//! Operators that take their positions from a tensor of any integer type.

use crate::{
    DType, Value,
    primitive::{Claim, Primitive, ReduceOp},
};

impl Value<'_> {
    /// See [`Primitive::Gather`].
    #[track_caller]
    pub fn gather(self, indices: Self, axis: i64) -> Self {
        self.operator("gather", &[indices], || {
            self.builder()
                .primitive(Primitive::Gather(self.axis(axis)?), &[self, indices.as_indices()])
        })
    }

    /// The rows of this table. An id names a row and is no position, so a negative one, which is
    /// most often a label for padding, fails the run.
    #[track_caller]
    pub fn gather_within(self, ids: Self) -> Self {
        self.operator("embedding", &[ids], || {
            let operands = [ids.as_indices(), self.builder().size(self.dim(0), DType::I64)];
            let ids = self.builder().primitive(Primitive::Assert(Claim::Indices), &operands)?;
            Ok(self.gather(ids, 0))
        })
    }

    /// See [`Primitive::GatherElements`].
    #[track_caller]
    pub fn gather_elements(self, indices: Self, axis: i64) -> Self {
        self.operator("gather_elements", &[indices], || {
            let primitive = Primitive::GatherElements(self.axis(axis)?);
            self.builder().primitive(primitive, &[self, indices.as_indices()])
        })
    }

    /// See [`Primitive::ScatterElements`].
    #[track_caller]
    pub fn scatter(
        self,
        indices: Self,
        updates: Self,
        axis: i64,
        combine: Option<ReduceOp>,
    ) -> Self {
        let name = if combine == Some(ReduceOp::Sum) { "scatter_add" } else { "scatter" };
        self.operator(name, &[indices, updates], || {
            let primitive = Primitive::ScatterElements(combine, self.axis(axis)?);
            self.builder().primitive(primitive, &[self, indices.as_indices(), updates])
        })
    }

    pub(super) fn as_indices(self) -> Self {
        match self.dtype() {
            // A huge index must stay out of range, and not wrap to one that counts from the end.
            DType::U64 => self.minimum(self.builder().constant(i64::MAX as u64)).cast(DType::I64),
            dtype if dtype.is_integer() => self.cast(DType::I64),
            _ => self,
        }
    }
}
