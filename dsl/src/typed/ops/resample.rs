//! Operators that lengthen or shorten axes, by padding, repeating or interpolating.

use crate::{
    Float, Operand, Tensor,
    operand::Given,
    typed::{
        arguments::{Paddings, sides},
        axes::HasAxis,
        check::Check,
        convert::Shaped,
        shape::{Shape, dims},
        tuples::{Push, Same, for_ranks},
    },
};
use tilewright_ir::{
    Element, each,
    primitive::Padding,
    rules::{self, MAX_RANK, Poly},
};

#[diagnostic::on_unimplemented(
    message = "the fill must have rank 0, not the shape `{Self}`",
    label = "expected a number or a tensor of the shape `()`"
)]
pub trait Fill {}

#[diagnostic::do_not_recommend]
impl<S: Same<()>> Fill for S {}

#[diagnostic::on_unimplemented(
    message = "the shape `{Self}` has too few axes to be resized to `{Sizes}`",
    label = "each size replaces one of the last axes"
)]
pub trait Resize<Sizes> {
    type Resized;
}

#[diagnostic::do_not_recommend]
impl<S> Resize<()> for S {
    type Resized = S;
}

macro_rules! ranked {
    ([$($leading:ident)*] $last:ident) => {
        #[diagnostic::do_not_recommend]
        impl<$($leading,)* $last, S, Others, Most, T> Resize<($($leading,)* $last,)> for S
        where
            S: HasAxis<-1, Without = Others>,
            Others: Resize<($($leading,)*), Resized = Most>,
            Most: Push<$last, Output = T>,
        {
            type Resized = T;
        }
    };
}

for_ranks!(ranked);

impl<'g, E: Element, S: Shape> Tensor<'g, E, S> {
    /// Adds `fill` around the tensor. `paddings` is a size for every side, or a tuple with a size or
    /// `(before, after)` for each axis. `cargo build` checks that the result has the shape `T`.
    #[track_caller]
    pub fn pad<T: Shape, P: Paddings>(
        self,
        _paddings: P,
        fill: impl Operand<'g, E, Shape: Fill>,
    ) -> Tensor<'g, E, T> {
        const { check_pad::<E, S, T, P>("pad", false) };
        let (g, fill) = (self.builder(), fill.into_given());
        self.stated("pad", &Given::tensors([fill]), |x| {
            x.pad(sides::<P>(g, S::SIZES.len()), Tensor::<E>::new(fill.to_tensor(&g.0, E::DTYPE)))
        })
    }

    /// As `pad`, with the first and last element of each axis.
    #[track_caller]
    pub fn pad_edge<T: Shape, P: Paddings>(self, _paddings: P) -> Tensor<'g, E, T> {
        const { check_pad::<E, S, T, P>("pad_edge", true) };
        self.stated("pad_edge", &[], |x| x.pad_edge(sides::<P>(x.builder(), S::SIZES.len())))
    }

    /// As `pad`, with each axis mirrored about its first and last element.
    #[track_caller]
    pub fn pad_reflect<T: Shape, P: Paddings>(self, _paddings: P) -> Tensor<'g, E, T> {
        const { check_pad::<E, S, T, P>("pad_reflect", true) };
        self.stated("pad_reflect", &[], |x| x.pad_reflect(sides::<P>(x.builder(), S::SIZES.len())))
    }

    /// As `pad`, with the elements from the other end of each axis.
    #[track_caller]
    pub fn pad_wrap<T: Shape, P: Paddings>(self, _paddings: P) -> Tensor<'g, E, T> {
        const { check_pad::<E, S, T, P>("pad_wrap", true) };
        self.stated("pad_wrap", &[], |x| x.pad_wrap(sides::<P>(x.builder(), S::SIZES.len())))
    }

    /// Repeats the tensor along each axis, as often as a tuple of sizes says. `cargo build` checks
    /// that the result has the shape `T`.
    #[track_caller]
    pub fn tile<T: Shape, Repeats: Shape>(self, _repeats: Repeats) -> Tensor<'g, E, T> {
        const { check_tile::<E, S, T, Repeats>() };
        self.stated("tile", &[], |x| x.tile(dims(Repeats::SIZES, x.builder())))
    }

    /// Gives the last axes the sizes in a tuple, taking the nearest element.
    #[track_caller]
    pub fn resize_nearest<L: Shape, T>(self, _sizes: L) -> Shaped<'g, E, T>
    where
        S: Resize<L, Resized = T>,
    {
        const { check_resize::<E, S, L>("resize_nearest") };
        self.into_dyn().resize_nearest(dims(L::SIZES, self.builder())).assume()
    }

    /// Gives the last axes the sizes in a tuple, interpolating linearly.
    #[track_caller]
    pub fn resize_linear<L: Shape, T>(self, _sizes: L) -> Shaped<'g, E, T>
    where
        S: Resize<L, Resized = T>,
        E: Float,
    {
        const { check_resize::<E, S, L>("resize_linear") };
        self.into_dyn().resize_linear(dims(L::SIZES, self.builder())).assume()
    }

    /// Gives the last axes the sizes in a tuple, interpolating with a cubic.
    #[track_caller]
    pub fn resize_cubic<L: Shape, T>(self, _sizes: L) -> Shaped<'g, E, T>
    where
        S: Resize<L, Resized = T>,
        E: Float,
    {
        const { check_resize::<E, S, L>("resize_cubic") };
        self.into_dyn().resize_cubic(dims(L::SIZES, self.builder())).assume()
    }
}

#[track_caller]
const fn check_pad<E: Element, S: Shape, T: Shape, P: Paddings>(
    operator: &'static str,
    with_own_elements: bool,
) {
    let (mut check, x) = Check::of::<E, S>(operator);
    let count = P::PADDINGS.len(x.rank);
    let mut paddings =
        [Padding { before: Poly::ZERO, after: Poly::ZERO, between: Poly::ZERO }; MAX_RANK];
    each!(i in 0, count => {
        let [before, after] = P::PADDINGS.get(i);
        (paddings[i].before, paddings[i].after) = (check.size(&before), check.size(&after));
    });
    let paddings = paddings.split_at(count).0;
    let ruling = if with_own_elements {
        rules::extend(&mut check.judge, &x, paddings)
    } else {
        rules::pad(&mut check.judge, &x, paddings)
    };
    check.gives(ruling, T::SIZES);
}

#[track_caller]
const fn check_tile<E: Element, S: Shape, T: Shape, Repeats: Shape>() {
    let (mut check, x) = Check::of::<E, S>("tile");
    let repeats = check.shape(Repeats::SIZES);
    let ruling = rules::tile(&mut check.judge, &x, &repeats);
    check.gives(ruling, T::SIZES);
}

#[track_caller]
const fn check_resize<E: Element, S: Shape, L: Shape>(operator: &'static str) {
    let (mut check, x) = Check::of::<E, S>(operator);
    let sizes = check.shape(L::SIZES);
    let ruling = rules::resize(&mut check.judge, &x, &sizes);
    check.pass(ruling);
}
