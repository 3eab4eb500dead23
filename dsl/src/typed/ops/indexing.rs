//! Operators that take their positions from a tensor.

use crate::{
    Integer, Numeric, SameType, Tensor,
    seal::Seal,
    typed::{
        axes::{AgreesWith, At, HasAxis, NewAxis},
        convert::Shaped,
        shape::Shape,
        size::Size,
        tuples::{Append, Same},
    },
};
use tilewright_ir::Element;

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

#[diagnostic::on_unimplemented(
    message = "the indices `{Indices}` must have the shape `{Self}` on all axes but {AXIS}",
    label = "only that axis may differ, and it must be in range"
)]
pub trait IndexedBy<Indices, const AXIS: i64> {}

#[diagnostic::do_not_recommend]
impl<S: AgreesWith<Indices, AXIS>, Indices, const AXIS: i64> IndexedBy<Indices, AXIS> for S {}

#[diagnostic::on_unimplemented(
    message = "the indices and the updates differ in shape: `{Indices}` and `{Self}`",
    label = "each update needs one index"
)]
pub trait UpdatesAt<Indices> {}

#[diagnostic::do_not_recommend]
impl<S: Same<Indices>, Indices> UpdatesAt<Indices> for S {}

impl<'g, E: Element, S: Shape> Tensor<'g, E, S> {
    /// numpy's `take`: the axes of `indices` replace an axis.
    #[track_caller]
    pub fn gather<I, const AXIS: i64>(
        self,
        indices: Tensor<'g, impl Integer, I>,
        _axis: At<AXIS>,
    ) -> Shaped<'g, E, <S as Gather<I, AXIS>>::Output>
    where
        S: Gather<I, AXIS>,
    {
        self.into_dyn().gather(indices.into_dyn(), AXIS).assume()
    }

    /// numpy's `take_along_axis`: `indices` has this shape but for an axis, and so has the result.
    #[track_caller]
    pub fn gather_elements<I, const AXIS: i64>(
        self,
        indices: Tensor<'g, impl Integer, I>,
        _axis: At<AXIS>,
    ) -> Tensor<'g, E, I>
    where
        S: IndexedBy<I, AXIS>,
    {
        self.into_dyn().gather_elements(indices.into_dyn(), AXIS).assume()
    }

    /// Adds an axis of size `N`, which is true at the position that each integer names.
    #[track_caller]
    pub fn one_hot<N: Size, const AXIS: i64>(
        self,
        _classes: N,
        _axis: At<AXIS>,
    ) -> Shaped<'g, bool, S::With<N>>
    where
        S: NewAxis<AXIS>,
        E: Integer,
    {
        self.into_dyn().one_hot(self.builder().size::<N>(), AXIS).assume()
    }

    /// This tensor with each update written at its index along an axis.
    #[track_caller]
    pub fn scatter<I, U: SameType<'g, E, Shape: UpdatesAt<I>>, const AXIS: i64>(
        self,
        indices: Tensor<'g, impl Integer, I>,
        updates: U,
        _axis: At<AXIS>,
    ) -> Self
    where
        S: IndexedBy<I, AXIS>,
    {
        self.into_dyn().scatter(indices.into_dyn(), updates, AXIS).assume()
    }

    /// This tensor with each update added at its index along an axis.
    #[track_caller]
    pub fn scatter_add<I, U: SameType<'g, E, Shape: UpdatesAt<I>>, const AXIS: i64>(
        self,
        indices: Tensor<'g, impl Integer, I>,
        updates: U,
        _axis: At<AXIS>,
    ) -> Self
    where
        S: IndexedBy<I, AXIS>,
        E: Numeric,
    {
        self.into_dyn().scatter_add(indices.into_dyn(), updates, AXIS).assume()
    }
}
