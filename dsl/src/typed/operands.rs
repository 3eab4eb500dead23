//! The shapes of indices, of the vectors of a norm, and of a fill.

use super::{
    axes::HasAxis,
    tuples::{Append, Same},
};
use crate::seal::Seal;

/// Indices of the shape `Indices` can replace axis `AXIS` of this shape.
#[diagnostic::on_unimplemented(
    message = "gather: indices `{Indices}` cannot replace axis {AXIS} of `{Self}`",
    label = "the axis must be in range, and the result has at most six"
)]
pub trait Gather<Indices, const AXIS: i64> {
    #[doc(hidden)]
    const SEAL: Seal;

    /// The shape of the result.
    type Output;
}

#[diagnostic::do_not_recommend]
impl<S, Indices, Before, After, Most, T, const AXIS: i64> Gather<Indices, AXIS> for S
where
    S: HasAxis<AXIS, Before = Before, After = After>,
    Before: Append<Indices, Output = Most>,
    Most: Append<After, Output = T>,
{
    const SEAL: Seal = Seal;

    type Output = T;
}

/// Each shape in the tuple `Vectors` is that of a vector as long as axis `AXIS` of this shape.
#[diagnostic::on_unimplemented(
    message = "expected vectors to match axis {AXIS} of `{Self}`, found `{Vectors}`",
    label = "each has one value for each position along that axis"
)]
pub trait NormedBy<Vectors, const AXIS: i64> {
    #[doc(hidden)]
    const SEAL: Seal;
}

macro_rules! vectors {
    ($($vector:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<S: HasAxis<AXIS, Size = N>, N, $($vector: Same<(N,)>,)* const AXIS: i64> NormedBy<($($vector,)*), AXIS> for S {
            const SEAL: Seal = Seal;
        }
    };
}

vectors!(Weight);
vectors!(Weight Bias);
vectors!(Weight Bias Mean Variance);

#[diagnostic::on_unimplemented(
    message = "the fill must have rank 0, not the shape `{Self}`",
    label = "expected a number or a tensor of the shape `()`"
)]
pub trait Fill {}

#[diagnostic::do_not_recommend]
impl<S: Same<()>> Fill for S {}
