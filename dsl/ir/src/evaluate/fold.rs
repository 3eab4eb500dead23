//! Computes small functions of constants before the run.

use super::apply;
use crate::{DType, Failure, HostTensor, primitive::Primitive};

/// The value of a primitive on constants, if no tensor involved has over `limit` elements.
/// One that `may_not_run` and has no value is left for the run to fail on.
pub(crate) fn fold(
    primitive: &Primitive,
    operands: &[&HostTensor],
    dtype: DType,
    shape: &[usize],
    limit: usize,
    may_not_run: bool,
) -> Result<Option<HostTensor>, Failure> {
    let is_small = |shape: &[usize]| {
        let count = shape.iter().try_fold(1_usize, |count, &len| count.checked_mul(len.max(1)));
        count.is_some_and(|count| count <= limit)
    };
    let foldable =
        primitive.folds() && is_small(shape) && operands.iter().all(|it| is_small(it.shape()));
    let value = foldable.then(|| apply(primitive, operands, dtype, shape)).transpose();
    value.or_else(|cause| if may_not_run { Ok(None) } else { Err(Failure::Values(cause)) })
}
