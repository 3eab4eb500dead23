//! numpy's broadcasting, on types.

use super::{
    size::Stretch,
    tuples::{Push, Same, for_ranks},
};
use crate::{Dyn, seal::Seal};

/// This shape broadcasts with `Other`: from the right, each pair of sizes is the same type, or one
/// of them is [`One`](super::One).
#[diagnostic::on_unimplemented(
    message = "shapes do not broadcast: `{Self}` and `{Other}`",
    label = "from the right, each pair of sizes must be equal, or one of them `One`"
)]
pub trait Broadcast<Other> {
    #[doc(hidden)]
    const SEAL: Seal;

    /// The shape of the result.
    type Output;
}

/// `Other` broadcasts to exactly this shape.
#[diagnostic::on_unimplemented(
    message = "the shape `{Other}` does not broadcast to `{Self}`",
    label = "from the right, each size must be that of the target, or `One`"
)]
pub trait Absorb<Other> {
    #[doc(hidden)]
    const SEAL: Seal;
}

#[diagnostic::do_not_recommend]
impl<S: Broadcast<Other, Output = T>, Other, T: Same<S>> Absorb<Other> for S {
    const SEAL: Seal = Seal;
}

/// Validation checks it instead.
#[diagnostic::do_not_recommend]
impl<Other> Broadcast<Other> for Dyn {
    const SEAL: Seal = Seal;

    type Output = Dyn;
}

#[diagnostic::do_not_recommend]
impl<Other> Broadcast<Other> for () {
    const SEAL: Seal = Seal;

    type Output = Other;
}

/// Broadcasts with the shape that is `Leading` and then `Last`.
pub trait BroadcastSplit<Leading, Last> {
    type Output;
}

impl<Leading: Push<Last>, Last> BroadcastSplit<Leading, Last> for () {
    type Output = Leading::Output;
}

macro_rules! ranked {
    ([$($leading:ident)*] $last:ident) => {
        #[diagnostic::do_not_recommend]
        impl<$($leading,)* $last, Other, T> Broadcast<Other> for ($($leading,)* $last,)
        where
            Other: BroadcastSplit<($($leading,)*), $last, Output = T>,
        {
            const SEAL: Seal = Seal;

            type Output = T;
        }

        impl<$($leading,)* $last, Leading, Last, Most, N, T> BroadcastSplit<Leading, Last> for ($($leading,)* $last,)
        where
            Last: Stretch<$last, Output = N>,
            Leading: Broadcast<($($leading,)*), Output = Most>,
            Most: Push<N, Output = T>,
        {
            type Output = T;
        }
    };
}

for_ranks!(ranked);
