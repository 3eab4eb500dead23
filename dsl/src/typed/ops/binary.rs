//! Named operators on several operands, which broadcast.

use crate::{
    Bound, Numeric, Operand, Tensor,
    typed::{
        broadcast::{Absorb, Broadcast},
        convert::Shaped,
        shape::Shape,
    },
};
use tilewright_ir::Element;

macro_rules! binary {
    (where E: $bound:tt, R: $operand:tt<'g, E $close:tt, S: $shapes:path => $element:ty; $($(#[$doc:meta])* $name:ident)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name<R: $operand<'g, E $close>(self, other: R) -> Shaped<'g, $element, <S as Broadcast<R::Shape>>::Output>
        where
            E: $bound,
            S: $shapes,
        {
            self.into_dyn().$name(other).assume()
        }
    )*};
}

impl<'g, E: Element, S: Shape> Tensor<'g, E, S> {
    binary! {
        where E: Numeric, R: Operand<'g, E>, S: Broadcast<R::Shape> => E;
        /// Each element to a power.
        pow
        /// The larger of each pair.
        maximum
        /// The smaller of each pair.
        minimum
    }

    binary! {
        where E: Element, R: Operand<'g, E>, S: Broadcast<R::Shape> => bool;
        /// Whether `self == other`, for each element.
        eq
        /// Whether `self != other`, for each element.
        ne
        /// Whether `self < other`, for each element.
        lt
        /// Whether `self <= other`, for each element.
        le
        /// Whether `self > other`, for each element.
        gt
        /// Whether `self >= other`, for each element.
        ge
    }

    /// Limits each element to constant bounds, which broadcast to this shape, or are `None`.
    #[track_caller]
    pub fn clip<Min: Bound<'g, E>, Max: Bound<'g, E>>(self, min: Min, max: Max) -> Self
    where
        S: Absorb<Min::Shape> + Absorb<Max::Shape>,
        E: Numeric,
    {
        // A `Dyn` tensor inside a `Some` could widen the result.
        self.into_dyn().clip(min, max).expect("clip", "the result must be")
    }

    /// As `clip`, with bounds that may be run-time tensors.
    #[track_caller]
    pub fn clamp<Min: Bound<'g, E>, Max: Bound<'g, E>>(self, min: Min, max: Max) -> Self
    where
        S: Absorb<Min::Shape> + Absorb<Max::Shape>,
        E: Numeric,
    {
        self.into_dyn().clamp(min, max).expect("clamp", "the result must be")
    }
}

#[diagnostic::on_unimplemented(
    message = "select: shapes do not broadcast: `{Self}`, `{A}` and `{B}`",
    label = "from the right, the sizes must be equal, or `One`"
)]
pub trait Select<A, B> {
    type Selected;
}

#[diagnostic::do_not_recommend]
impl<S: Broadcast<A, Output = Half>, A, B, Half: Broadcast<B, Output = T>, T> Select<A, B> for S {
    type Selected = T;
}

impl<'g, S: Shape> Tensor<'g, bool, S> {
    /// `if_true` where this tensor is true, and `if_false` elsewhere. All three broadcast.
    #[track_caller]
    pub fn select<E: Element, A: Operand<'g, E>, B: Operand<'g, E>>(
        self,
        if_true: A,
        if_false: B,
    ) -> Shaped<'g, E, S::Selected>
    where
        S: Select<A::Shape, B::Shape>,
    {
        self.into_dyn().select(if_true, if_false).assume()
    }
}
