//! The forms that axes, positions, shapes, strides and paddings can be given in.

use crate::{Dim, IntoDim, dim::for_integers, list::for_tuples};
use std::ops::RangeFull;
use tilewright_ir::{self as ir, Failure};

/// An axis: an integer, or a [`Dim`] that depends on no symbol. A negative one counts from the end.
#[diagnostic::on_unimplemented(
    message = "the axis must be a constant integer, not `{Self}`",
    label = "shapes are fixed before the graph runs"
)]
pub trait IntoAxis<'g> {
    #[doc(hidden)]
    fn into_axis(self) -> Result<i64, Failure>;
}

#[diagnostic::do_not_recommend]
impl<'g, T: IntoDim<'g>> IntoAxis<'g> for T {
    fn into_axis(self) -> Result<i64, Failure> {
        self.into_dim().known("the axis")
    }
}

/// One axis, a list or tuple of axes, or `..` for all.
#[diagnostic::on_unimplemented(
    message = "axes must be constant integers, not `{Self}`",
    label = "expected an axis, a list of axes or `..`"
)]
pub trait IntoAxes<'g> {
    #[doc(hidden)]
    fn into_axes(self, rank: usize) -> Result<Vec<i64>, Failure>;
}

#[diagnostic::do_not_recommend]
impl<'g, T: PerAxis<'g>> IntoAxes<'g> for T {
    fn into_axes(self, _: usize) -> Result<Vec<i64>, Failure> {
        self.per_axis(1).into_iter().map(|axis| axis.known("the axis")).collect()
    }
}

#[diagnostic::do_not_recommend]
impl IntoAxes<'_> for RangeFull {
    fn into_axes(self, rank: usize) -> Result<Vec<i64>, Failure> {
        Ok((0..rank as i64).collect())
    }
}

/// A list of dimensions: an array or `Vec`, or a tuple, which can mix integers and [`Dim`]s.
#[diagnostic::on_unimplemented(
    message = "the shape must be a constant list of integers, not `{Self}`",
    label = "shapes are fixed before the graph runs"
)]
pub trait IntoShape<'g> {
    #[doc(hidden)]
    fn into_dims(self) -> Vec<ir::Dim<'g>>;
}

/// One integer for all spatial axes, or a list or tuple with one for each.
#[diagnostic::on_unimplemented(
    message = "expected a constant integer, or one for each spatial axis, found `{Self}`"
)]
pub trait PerAxis<'g> {
    #[doc(hidden)]
    fn per_axis(self, axes: usize) -> Vec<ir::Dim<'g>>;
}

#[diagnostic::do_not_recommend]
impl<'g, T: IntoShape<'g>> PerAxis<'g> for T {
    fn per_axis(self, _: usize) -> Vec<ir::Dim<'g>> {
        self.into_dims()
    }
}

/// What is added before and after one axis.
pub(crate) type Sides<'g> = (ir::Dim<'g>, ir::Dim<'g>);

/// An integer for both sides of an axis, or `(before, after)`.
pub trait IntoSides<'g> {
    fn into_sides(self) -> Sides<'g>;
}

impl<'g, Before: IntoDim<'g>, After: IntoDim<'g>> IntoSides<'g> for (Before, After) {
    fn into_sides(self) -> Sides<'g> {
        (self.0.into_dim(), self.1.into_dim())
    }
}

/// One integer for every side, or a list or tuple with an entry for each axis. An entry is an
/// integer for both sides, or `(before, after)`.
#[diagnostic::on_unimplemented(
    message = "padding must be constant integers, not `{Self}`",
    label = "expected an integer, or a list of integers or of `(before, after)`"
)]
pub trait IntoPaddings<'g> {
    #[doc(hidden)]
    fn into_paddings(self, axes: usize) -> Vec<Sides<'g>>;
}

macro_rules! single {
    ($($type:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<'g> PerAxis<'g> for $type {
            fn per_axis(self, axes: usize) -> Vec<ir::Dim<'g>> {
                vec![self.into_dim(); axes]
            }
        }

        impl<'g> IntoSides<'g> for $type {
            fn into_sides(self) -> Sides<'g> {
                (self, self).into_sides()
            }
        }

        #[diagnostic::do_not_recommend]
        impl<'g> IntoPaddings<'g> for $type {
            fn into_paddings(self, axes: usize) -> Vec<Sides<'g>> {
                vec![self.into_sides(); axes]
            }
        }
    )*};
}

single!(Dim<'g>);
for_integers!(single);

macro_rules! lists {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<'g, T: IntoDim<'g> + Copy, $($generics)*> IntoShape<'g> for $type {
            fn into_dims(self) -> Vec<ir::Dim<'g>> {
                self.iter().map(|dim| dim.into_dim()).collect()
            }
        }

        #[diagnostic::do_not_recommend]
        impl<'g, T: IntoSides<'g> + Copy, $($generics)*> IntoPaddings<'g> for $type {
            fn into_paddings(self, _: usize) -> Vec<Sides<'g>> {
                self.iter().map(|sides| sides.into_sides()).collect()
            }
        }
    )*};
}

lists!([] Vec<T>, [] &[T], [const N: usize] [T; N]);

/// The shape of rank 0.
#[diagnostic::do_not_recommend]
impl<'g> IntoShape<'g> for () {
    fn into_dims(self) -> Vec<ir::Dim<'g>> {
        Vec::new()
    }
}

macro_rules! tuple {
    ($($item:ident $index:tt),*) => {
        #[diagnostic::do_not_recommend]
        impl<'g, $($item: IntoDim<'g>),*> IntoShape<'g> for ($($item,)*) {
            fn into_dims(self) -> Vec<ir::Dim<'g>> {
                vec![$(self.$index.into_dim()),*]
            }
        }

        #[diagnostic::do_not_recommend]
        impl<'g, $($item: IntoSides<'g>),*> IntoPaddings<'g> for ($($item,)*) {
            fn into_paddings(self, _: usize) -> Vec<Sides<'g>> {
                vec![$(self.$index.into_sides()),*]
            }
        }
    };
}

for_tuples!(tuple);
