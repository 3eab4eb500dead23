//! Axes as types, and the shapes that moving, adding and removing them gives.

use super::{
    size::{One, Size, Unit},
    tuples::{Push, Same, for_ranks},
};
use crate::seal::Seal;
use std::ops::RangeFull;

/// An axis, written `At::<1>`. A negative one counts from the end.
#[derive(Clone, Copy, Debug, Default)]
pub struct At<const AXIS: i64>;

/// This shape has the axis `AXIS`.
#[diagnostic::on_unimplemented(
    message = "axis {AXIS} is out of range for the shape `{Self}`",
    label = "axes count from 0, or back from -1"
)]
pub trait HasAxis<const AXIS: i64> {
    #[doc(hidden)]
    const SEAL: Seal;

    /// The size of that axis.
    type Size;
    /// The sizes before it.
    type Before;
    /// The sizes after it.
    type After;
    /// The shape without it.
    type Without;
    /// The shape with the size `N` in its place.
    type With<N>;
}

/// An axis can be added to this shape, to become axis `AXIS` of the result.
#[diagnostic::on_unimplemented(
    message = "a new axis cannot be added at {AXIS} to the shape `{Self}`",
    label = "it must be an axis of the result, which has at most six"
)]
pub trait NewAxis<const AXIS: i64> {
    #[doc(hidden)]
    const SEAL: Seal;

    /// The shape with the new axis, of size `N`.
    type With<N>;
}

macro_rules! axes {
    ([$($before:ident)*]) => {};
    ([$($before:ident)*] $size:ident $first:literal $second:literal $(, $after:ident $a:literal $b:literal)*) => {
        axes!(@at $first [$($before)*] $size [$($after)*]);
        axes!(@at $second [$($before)*] $size [$($after)*]);
        axes!([$($before)* $size] $($after $a $b),*);
    };
    (@at $axis:literal [$($before:ident)*] $size:ident [$($after:ident)*]) => {
        #[diagnostic::do_not_recommend]
        impl<$($before,)* $size, $($after),*> HasAxis<$axis> for ($($before,)* $size, $($after,)*) {
            const SEAL: Seal = Seal;

            type Size = $size;
            type Before = ($($before,)*);
            type After = ($($after,)*);
            type Without = ($($before,)* $($after,)*);
            type With<N> = ($($before,)* N, $($after,)*);
        }

        #[diagnostic::do_not_recommend]
        impl<$($before,)* $($after),*> NewAxis<$axis> for ($($before,)* $($after,)*) {
            const SEAL: Seal = Seal;

            type With<N> = ($($before,)* N, $($after,)*);
        }
    };
}

axes!([] A 0 -1);
axes!([] A 0 -2, B 1 -1);
axes!([] A 0 -3, B 1 -2, C 2 -1);
axes!([] A 0 -4, B 1 -3, C 2 -2, D 3 -1);
axes!([] A 0 -5, B 1 -4, C 2 -3, D 3 -2, E 4 -1);
axes!([] A 0 -6, B 1 -5, C 2 -4, D 3 -3, E 4 -2, F 5 -1);

/// This shape and `Other` have the axis `AXIS`, and are equal on all others.
pub trait AgreesWith<Other, const AXIS: i64> {}

impl<S, Other, Ours: Same<Theirs>, Theirs, const AXIS: i64> AgreesWith<Other, AXIS> for S
where
    S: HasAxis<AXIS, Without = Ours>,
    Other: HasAxis<AXIS, Without = Theirs>,
{
}

/// This shape has the axis `AXIS`, of size 1.
#[diagnostic::on_unimplemented(
    message = "squeeze: the shape `{Self}` has no axis {AXIS} of length 1",
    label = "its size must be `One` or `Const<1>`"
)]
pub trait Squeeze<const AXIS: i64> {
    #[doc(hidden)]
    const SEAL: Seal;

    /// The shape without it.
    type Output;
}

#[diagnostic::do_not_recommend]
impl<S: HasAxis<AXIS, Size = N, Without = T>, N: Unit, T, const AXIS: i64> Squeeze<AXIS> for S {
    const SEAL: Seal = Seal;

    type Output = T;
}

/// This shape has the axes `A` and `B`.
#[diagnostic::on_unimplemented(
    message = "transpose: axes {A} and {B} are not both in range for the shape `{Self}`",
    label = "axes count from 0, or back from -1"
)]
pub trait Transpose<const A: i64, const B: i64> {
    #[doc(hidden)]
    const SEAL: Seal;

    /// The shape with the two swapped.
    type Output;
}

#[diagnostic::do_not_recommend]
impl<S, First, Second, Half, T, const A: i64, const B: i64> Transpose<A, B> for S
where
    S: HasAxis<A, Size = First> + HasAxis<B, Size = Second>,
    Second: Replaces<S, A, Output = Half>,
    First: Replaces<Half, B, Output = T>,
{
    const SEAL: Seal = Seal;

    type Output = T;
}

/// The shape `S` with this size on an axis. rustc tries it only once the size
/// is known, so an axis that is out of range is reported once.
pub trait Replaces<S, const AXIS: i64> {
    type Output;
}

impl<N, S: HasAxis<AXIS>, const AXIS: i64> Replaces<S, AXIS> for N {
    type Output = S::With<N>;
}

/// Distinct axes of the shape `S`: one [`At`], a tuple of them, or `..` for all.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not name distinct axes of the shape `{S}`",
    label = "expected an axis such as `At::<1>`, a tuple of different ones, or `..`"
)]
pub trait AxesOf<S> {
    #[doc(hidden)]
    const SEAL: Seal;

    /// `S` without those axes.
    type Dropped;
    /// `S` with [`One`] for each.
    type Kept;

    #[doc(hidden)]
    const AXES: &'static [i64];
}

impl<S: HasAxis<AXIS>, const AXIS: i64> AxesOf<S> for At<AXIS> {
    const SEAL: Seal = Seal;

    type Dropped = S::Without;
    type Kept = S::With<One>;

    const AXES: &'static [i64] = &[AXIS];
}

/// A tuple of [`At`]s that names each axis of the shape `S` once.
#[diagnostic::on_unimplemented(
    message = "permute: `{Self}` does not name each axis of the shape `{S}` once",
    label = "expected a tuple with an `At` for each axis"
)]
pub trait OrderOf<S> {
    #[doc(hidden)]
    const SEAL: Seal;

    /// The sizes of `S` in that order.
    type Output;

    #[doc(hidden)]
    const ORDER: &'static [i64];
}

/// Stands for the size of an axis that has been named. It is no [`Size`], so none is named twice.
pub enum Named {}

/// Puts [`Named`] for each of these axes of `S`.
pub trait Mark<S> {
    type Marked;
}

impl<S> Mark<S> for () {
    type Marked = S;
}

/// The sizes of these axes of `S`.
pub trait SizesIn<S> {
    type Sizes;
}

/// What a reduction makes of a marked shape.
pub trait Reduced {
    type Dropped;
    type Kept;
}

impl Reduced for () {
    type Dropped = ();
    type Kept = ();
}

/// What a reduction makes of the marked shape `Leading` followed by this size.
pub trait ReducedAfter<Leading> {
    type Dropped;
    type Kept;
}

impl<Leading: Reduced<Kept: Push<One>>> ReducedAfter<Leading> for Named {
    type Dropped = Leading::Dropped;
    type Kept = <Leading::Kept as Push<One>>::Output;
}

impl<N: Size, Leading: Reduced<Dropped: Push<N>, Kept: Push<N>>> ReducedAfter<Leading> for N {
    type Dropped = <Leading::Dropped as Push<N>>::Output;
    type Kept = <Leading::Kept as Push<N>>::Output;
}

macro_rules! ranked {
    (@one $ignored:ident) => { One };
    ([$($leading:ident)*] $last:ident) => {
        impl<S, N: Size, Once, T, $(const $leading: i64,)* const $last: i64> Mark<S> for ($(At<$leading>,)* At<$last>,)
        where
            S: HasAxis<$last, Size = N, With<Named> = Once>,
            ($(At<$leading>,)*): Mark<Once, Marked = T>,
        {
            type Marked = T;
        }

        impl<$($leading,)* $last: ReducedAfter<($($leading,)*)>> Reduced for ($($leading,)* $last,) {
            type Dropped = $last::Dropped;
            type Kept = $last::Kept;
        }

        ranked!(@all $($leading)* $last);
    };
    (@all $($axis:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<S, Marked, Dropped, Kept, $(const $axis: i64),*> AxesOf<S> for ($(At<$axis>,)*)
        where
            Self: Mark<S, Marked = Marked>,
            Marked: Reduced<Dropped = Dropped, Kept = Kept>,
        {
            const SEAL: Seal = Seal;

            type Dropped = Dropped;
            type Kept = Kept;

            const AXES: &'static [i64] = &[$($axis),*];
        }

        #[diagnostic::do_not_recommend]
        impl<$($axis),*> AxesOf<($($axis,)*)> for RangeFull {
            const SEAL: Seal = Seal;

            type Dropped = ();
            type Kept = ($(ranked!(@one $axis),)*);

            const AXES: &'static [i64] = [0, 1, 2, 3, 4, 5].split_at([$(stringify!($axis)),*].len()).0;
        }

        impl<S: $(HasAxis<$axis> +)*, $(const $axis: i64),*> SizesIn<S> for ($(At<$axis>,)*) {
            type Sizes = ($(<S as HasAxis<$axis>>::Size,)*);
        }

        #[diagnostic::do_not_recommend]
        impl<S, Left: Same<()>, T, $(const $axis: i64),*> OrderOf<S> for ($(At<$axis>,)*)
        where
            Self: AxesOf<S, Dropped = Left> + SizesIn<S, Sizes = T>,
        {
            const SEAL: Seal = Seal;

            type Output = T;

            const ORDER: &'static [i64] = &[$($axis),*];
        }
    };
}

for_ranks!(ranked);

#[diagnostic::do_not_recommend]
impl AxesOf<()> for RangeFull {
    const SEAL: Seal = Seal;

    type Dropped = ();
    type Kept = ();

    const AXES: &'static [i64] = &[];
}
