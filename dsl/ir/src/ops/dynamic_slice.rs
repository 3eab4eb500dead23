//! Slices of a fixed length, at a position that is known only in the run.

use crate::{Dim, Value, op::Op, primitive::Primitive};

impl<'g> Value<'g> {
    /// See [`Primitive::ReadSlice`]. The position is of any integer type.
    #[track_caller]
    pub fn read_slice(self, position: Self, len: Dim<'g>, axis: i64) -> Self {
        self.operator("read_slice", &[position], || {
            let op = Op::ReadSlice(self.axis(axis)?, self.builder().intern(len)?);
            self.builder().push(op, &[self, position.as_indices()])
        })
    }

    /// See [`Primitive::WriteSlice`]. The position is of any integer type.
    #[track_caller]
    pub fn write_slice(self, position: Self, part: Self, axis: i64) -> Self {
        self.operator("write_slice", &[position, part], || {
            let primitive = Primitive::WriteSlice(self.axis(axis)?);
            self.builder().primitive(primitive, &[self, position.as_indices(), part])
        })
    }
}
