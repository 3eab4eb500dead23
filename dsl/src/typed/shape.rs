//! Shapes as tuples of sizes.

use super::{
    broadcast::Broadcast,
    size::{Formula, Size},
};
use crate::{Builder, Dim};

/// A tuple of up to six [`Size`]s. `()` is the shape of rank 0, and `(N,)` that of a vector.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a typed shape",
    label = "expected a tuple of up to six sizes, such as `(Batch, Const<784>)` or `(Const<10>,)`"
)]
pub trait Shape:
    Sized + Sealed + Broadcast<Self, Output = Self> + Broadcast<(), Output = Self>
{
    #[doc(hidden)]
    const SIZES: &'static [Formula];
}

pub trait Sealed {}

#[track_caller]
pub(crate) fn dims<'g>(sizes: &[Formula], g: &'g Builder) -> Vec<Dim<'g>> {
    // A closure would hide the caller's line from the symbols that this declares.
    let mut dims = Vec::with_capacity(sizes.len());
    for size in sizes {
        dims.push(size.dim(g));
    }
    dims
}

macro_rules! shape {
    ($($size:ident)*) => {
        impl<$($size),*> Sealed for ($($size,)*) {}

        #[diagnostic::do_not_recommend]
        impl<$($size: Size),*> Shape for ($($size,)*) {
            const SIZES: &'static [Formula] = &[$($size::FORMULA),*];
        }
    };
}

macro_rules! ranked {
    ([$($leading:ident)*] $last:ident) => {
        shape!($($leading)* $last);
    };
}

shape!();
super::tuples::for_ranks!(ranked);
