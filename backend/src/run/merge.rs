//! Joins partial results.

use crate::{
    bridge,
    ops::{Merge, weigh_in},
};
use tilewright_ir::{DType, primitive::ReduceOp};
use tilewright_kernels::{self as kernels, BinaryOp, Buffer, Threads, View};

/// Joins one more partial result to `total`. Every executor joins them in the same order.
pub(crate) fn merge_into(
    merge: Merge,
    dtype: DType,
    part: &[u8],
    total: &mut [u8],
    spare: &mut Buffer,
) {
    let op = match (merge, dtype) {
        (Merge::Owner, _) | (Merge::Reduce(ReduceOp::Max), DType::Bool) => {
            return total.iter_mut().zip(part).for_each(|(total, part)| *total |= part);
        }
        (Merge::Weighted(width), _) => {
            return weigh_in(width, bytemuck::cast_slice(part), bytemuck::cast_slice_mut(total));
        }
        (Merge::Reduce(ReduceOp::Sum), DType::F32) => {
            let (total, part) = (bytemuck::cast_slice_mut(total), bytemuck::cast_slice(part));
            return total
                .iter_mut()
                .zip(part)
                .for_each(|(total, part): (&mut f32, &f32)| *total += part);
        }
        (Merge::Reduce(ReduceOp::Min), DType::Bool) => BinaryOp::And,
        (Merge::Reduce(ReduceOp::Sum), _) => BinaryOp::Add,
        (Merge::Reduce(ReduceOp::Prod), _) => BinaryOp::Mul,
        (Merge::Reduce(ReduceOp::Max), _) => BinaryOp::Max,
        (Merge::Reduce(ReduceOp::Min), _) => BinaryOp::Min,
    };
    let before = spare.room(total.len());
    before.copy_from_slice(total);
    let vector = |bytes| View::dense(bridge::ty(dtype), bytes, &[part.len() / dtype.size()]);
    kernels::binary(op, &vector(before), &vector(part), total, Threads::One)
        .expect("only division fails");
}
