//! Matrix products, and the parts of attention.

use crate::{
    Float, Mask, Numeric, SameType, Tensor,
    typed::{
        broadcast::Absorb,
        check::Check,
        convert::Shaped,
        products::{Attend, MatMul},
        shape::Shape,
    },
};
use tilewright_ir::{Element, rules};

impl<'g, E: Element, S: Shape> Tensor<'g, E, S> {
    /// numpy's matrix product: the last two axes are matrices, and the others broadcast.
    #[track_caller]
    pub fn matmul<R: SameType<'g, E>>(
        self,
        other: R,
    ) -> Shaped<'g, E, <S as MatMul<R::Shape>>::Output>
    where
        S: MatMul<R::Shape>,
        E: Numeric,
    {
        self.into_dyn().matmul(other).assume()
    }

    /// Scaled dot-product attention of these queries `(.., T, D)` to keys `(.., S, D)` and values
    /// `(.., S, V)`. The mask broadcasts to `(.., T, S)`, or is `None`.
    #[track_caller]
    pub fn attention<
        K: SameType<'g, E>,
        V: SameType<'g, E>,
        M: Mask<'g, E>,
        Scores: Absorb<M::Shape>,
    >(
        self,
        keys: K,
        values: V,
        mask: M,
    ) -> Shaped<'g, E, <S as Attend<K::Shape, V::Shape>>::Output>
    where
        S: Attend<K::Shape, V::Shape, Scores = Scores>,
        E: Float,
    {
        self.into_dyn().attention(keys, values, mask).assume()
    }

    /// The rotary position embedding. `cargo build` checks that `cos` and `sin` broadcast to one
    /// half of the last axis.
    #[track_caller]
    pub fn rotary<Cos, Sin>(self, cos: Cos, sin: Sin) -> Self
    where
        Cos: SameType<'g, E, Shape: Shape>,
        Sin: SameType<'g, E, Shape: Shape>,
        E: Float,
    {
        const { check_rotary::<E, S, Cos::Shape, Sin::Shape>() };
        self.into_dyn().rotary(cos, sin).assume()
    }
}

#[track_caller]
const fn check_rotary<E: Element, S: Shape, Cos: Shape, Sin: Shape>() {
    let (mut check, x) = Check::of::<E, S>("rotary");
    let (cos, sin) = (check.operand::<E>("cos", Cos::SIZES), check.operand::<E>("sin", Sin::SIZES));
    let ruling = rules::rotary(&mut check.judge, [&x, &cos, &sin]);
    check.pass(ruling);
}
