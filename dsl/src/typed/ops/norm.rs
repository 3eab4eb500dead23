//! Normalisations.

use crate::{
    Float, IntoScalar, SameType, Tensor,
    seal::Seal,
    typed::{axes::HasAxis, check::Check, shape::Shape, size::Size, tuples::Same},
};
use tilewright_ir::{Element, rules};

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

impl<'g, E: Element, S: Shape> Tensor<'g, E, S> {
    /// Gives each row of the last axis a mean of 0 and a variance of 1, then scales and shifts it.
    #[track_caller]
    pub fn layer_norm<W: SameType<'g, E>, B: SameType<'g, E>>(
        self,
        weight: W,
        bias: B,
        epsilon: impl IntoScalar<'g>,
    ) -> Self
    where
        S: NormedBy<(W::Shape, B::Shape), -1>,
        E: Float,
    {
        self.into_dyn().layer_norm(weight, bias, epsilon).assume()
    }

    /// `x / sqrt(mean(x * x) + epsilon) * weight`, along the last axis.
    #[track_caller]
    pub fn rms_norm<W: SameType<'g, E>>(self, weight: W, epsilon: impl IntoScalar<'g>) -> Self
    where
        S: NormedBy<(W::Shape,), -1>,
        E: Float,
    {
        self.into_dyn().rms_norm(weight, epsilon).assume()
    }

    /// `(x - mean) / sqrt(variance + epsilon) * weight + bias`, with each vector given for axis 1.
    #[track_caller]
    pub fn batch_norm<W, B, M, V>(
        self,
        weight: W,
        bias: B,
        mean: M,
        variance: V,
        epsilon: impl IntoScalar<'g>,
    ) -> Self
    where
        S: NormedBy<(W::Shape, B::Shape, M::Shape, V::Shape), 1>,
        W: SameType<'g, E>,
        B: SameType<'g, E>,
        M: SameType<'g, E>,
        V: SameType<'g, E>,
        E: Float,
    {
        self.into_dyn().batch_norm(weight, bias, mean, variance, epsilon).assume()
    }

    /// As `group_norm`, with each channel a group of its own.
    #[track_caller]
    pub fn instance_norm<W: SameType<'g, E>, B: SameType<'g, E>>(
        self,
        weight: W,
        bias: B,
        epsilon: impl IntoScalar<'g>,
    ) -> Self
    where
        S: NormedBy<(W::Shape, B::Shape), 1>,
        E: Float,
    {
        self.into_dyn().instance_norm(weight, bias, epsilon).assume()
    }

    /// Normalises each of `G` groups of the channels (axis 1), then scales and shifts each channel.
    /// `cargo build` checks that `G` divides the channels.
    #[track_caller]
    pub fn group_norm<W: SameType<'g, E>, B: SameType<'g, E>, G: Size>(
        self,
        weight: W,
        bias: B,
        _groups: G,
        epsilon: impl IntoScalar<'g>,
    ) -> Self
    where
        S: NormedBy<(W::Shape, B::Shape), 1>,
        E: Float,
    {
        const { check_groups::<E, S, G>() };
        self.into_dyn().group_norm(weight, bias, self.builder().size::<G>(), epsilon).assume()
    }
}

#[track_caller]
const fn check_groups<E: Element, S: Shape, G: Size>() {
    let (mut check, x) = Check::of::<E, S>("group_norm");
    let groups = check.size(&G::FORMULA);
    let ruling = rules::channel_groups(&mut check.judge, &x, &groups);
    check.pass(ruling);
}
