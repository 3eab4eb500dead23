//! Whether a loss or its gradients are NaN or infinite.

use crate::{Built, DType, extend::Extension, valid::NodeId};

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
