//! Failing a batch whose loss or gradients are NaN or infinite.

use crate::{
    Built, DType, Origin, Value, bad_value::Culprit, extend::Extension, origin::Guard,
    valid::NodeId,
};

/// Whether these floats are all finite. One NaN or infinity is enough to spoil their sum.
pub(super) fn all<'g>(
    extension: &Extension<'g>,
    tensors: impl IntoIterator<Item = NodeId>,
) -> Built<'g> {
    let mut total = extension.builder.constant(0.0_f32);
    for id in tensors {
        let value = extension.value(id).widened()?;
        let sum = value.sum(&value.all_axes(), false);
        // Zero, or NaN, in any type and however many are added.
        total = total + (sum * sum.scalar_like(0.0)).cast(DType::F32);
    }
    Ok(total.eq(total))
}

/// The `i32` 1, which fails the batch if the condition does not hold. An update has to read it.
pub(super) fn require<'g>(
    extension: &Extension<'g>,
    origin: Origin,
    culprit: Culprit,
    condition: impl FnOnce() -> Built<'g>,
) -> Value<'g> {
    let builder = extension.builder;
    builder.operator_at(origin.guarding(Guard::Finite(culprit)), &[], || {
        Ok(builder.constant(1_i32) / condition()?.cast(DType::I32))
    })
}
