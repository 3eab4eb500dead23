//! Operators that lengthen or shorten axes, by repeating or interpolating their elements.

use crate::{
    Float, IntoPaddings, IntoShape, Operand, Tensor,
    operand::Given,
    replay::{MethodCall, Replay, Step, Value, rule},
    typed::{
        arguments::{Paddings, sides},
        axes::HasAxis,
        check::Check,
        convert::Shaped,
        operands::Fill,
        shape::{Shape, dims},
        tuples::{Push, for_ranks},
    },
};
use tilewright_ir::{
    Border, Element, Interpolation, attempt, each,
    primitive::Padding,
    rules::{self, MAX_RANK, Poly},
};

/// The coefficient of PyTorch's `bicubic`.
const CUBIC: Interpolation = Interpolation::Cubic(-0.75);

operators! {
    impl<'g, E: Element> Tensor<'g, E> {
        /// Repeats the tensor so many times along each axis. The list has an entry for every axis.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1, 2]]);
        /// assert_eq!(x.tile([2, 2]).eval().unwrap(), array![[1, 2, 1, 2], [1, 2, 1, 2]].into_dyn());
        /// ```
        pub fn tile(self, repeats: impl IntoShape<'g>) -> Self {
            shape: |judge, x| rules::tile(judge, x, repeats);
            /// The repeats are a tuple of sizes. `cargo build` checks that the result has the shape
            /// `T`.
            typed: [T: Shape, Repeats: Shape](self, _repeats: Repeats) -> Tensor<'g, E, T> => {
                const { check_tile::<E, S, T, Repeats>() };
                self.stated(NAME, &[], |x| x.tile(dims(Repeats::SIZES, x.builder())))
            }
        }

        /// Adds `fill` around the tensor. A list of paddings has an entry for every axis.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1, 2]]);
        /// let padded = x.pad([(0, 1), (1, 0)], 9);
        /// assert_eq!(padded.eval().unwrap(), array![[9, 1, 2], [9, 9, 9]].into_dyn());
        /// ```
        pub fn pad(self, paddings: impl IntoPaddings<'g>, fill: impl Operand<'g, E>) -> Self {
            build: |x| {
                let padding = |(before, after)| Padding { before, after, between: 0.into() };
                let paddings = paddings.into_paddings(x.rank()).into_iter().map(padding);
                x.pad(&paddings.collect::<Vec<_>>(), fill)
            };
            replay: |replay, call| {
                if let Value::Tensor(_, fill) = fill {
                    rule!(rules::fill(fill));
                }
                let paddings = attempt!(replay.around(call.shape, paddings));
                let shape = rule!(rules::pad(&mut replay.judge, call.shape, paddings.as_slice()));
                Ok(Value::Tensor(attempt!(replay.give_type(call.element, &[*fill])), shape))
            };
            /// `paddings` is a size for every side, or a tuple with a size or `(before, after)` for
            /// each axis. `cargo build` checks that the result has the shape `T`.
            typed: [T: Shape, P: Paddings]
                (self, _paddings: P, fill: impl Operand<'g, E, Shape: Fill>) -> Tensor<'g, E, T>
            => {
                const { check_pad::<E, S, T, P>(NAME, false) };
                let (g, fill) = (self.builder(), fill.into_given());
                self.stated(NAME, &Given::tensors([fill]), |x| {
                    let paddings = sides::<P>(g, S::SIZES.len());
                    x.pad(paddings, Tensor::<E>::new(fill.to_tensor(&g.0, E::DTYPE)))
                })
            }
        }

        /// As [`pad`](Self::pad), with the first and last element of each axis.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![1, 2, 3]);
        /// assert_eq!(x.pad_edge([(2, 1)]).eval().unwrap(), array![1, 1, 1, 2, 3, 3].into_dyn());
        /// ```
        pub fn pad_edge(self, paddings: impl IntoPaddings<'g>) -> Self {
            build: |x| x.extend(&paddings.into_paddings(x.rank()), Border::Edge);
            shape: |judge, x| rules::extend(judge, x, paddings);
            /// `cargo build` checks that the result has the shape `T`.
            typed: [T: Shape, P: Paddings](self, _paddings: P) -> Tensor<'g, E, T> => {
                const { check_pad::<E, S, T, P>(NAME, true) };
                self.stated(NAME, &[], |x| x.pad_edge(sides::<P>(x.builder(), S::SIZES.len())))
            }
        }

        /// As [`pad`](Self::pad), with each axis mirrored about its first and last element.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![1, 2, 3]);
        /// assert_eq!(x.pad_reflect([(2, 1)]).eval().unwrap(), array![3, 2, 1, 2, 3, 2].into_dyn());
        /// ```
        pub fn pad_reflect(self, paddings: impl IntoPaddings<'g>) -> Self {
            build: |x| x.extend(&paddings.into_paddings(x.rank()), Border::Reflect);
            shape: |judge, x| rules::extend(judge, x, paddings);
            /// `cargo build` checks that the result has the shape `T`.
            typed: [T: Shape, P: Paddings](self, _paddings: P) -> Tensor<'g, E, T> => {
                const { check_pad::<E, S, T, P>(NAME, true) };
                self.stated(NAME, &[], |x| x.pad_reflect(sides::<P>(x.builder(), S::SIZES.len())))
            }
        }

        /// As [`pad`](Self::pad), with the elements from the other end of each axis.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![1, 2, 3]);
        /// assert_eq!(x.pad_wrap([(2, 1)]).eval().unwrap(), array![2, 3, 1, 2, 3, 1].into_dyn());
        /// ```
        pub fn pad_wrap(self, paddings: impl IntoPaddings<'g>) -> Self {
            build: |x| x.extend(&paddings.into_paddings(x.rank()), Border::Wrap);
            shape: |judge, x| rules::extend(judge, x, paddings);
            /// `cargo build` checks that the result has the shape `T`.
            typed: [T: Shape, P: Paddings](self, _paddings: P) -> Tensor<'g, E, T> => {
                const { check_pad::<E, S, T, P>(NAME, true) };
                self.stated(NAME, &[], |x| x.pad_wrap(sides::<P>(x.builder(), S::SIZES.len())))
            }
        }

        /// Gives the last axes these lengths, taking the element nearest to the centre of each new
        /// one, as PyTorch's `nearest-exact` does.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1, 2]]);
        /// assert_eq!(x.resize_nearest([4]).eval().unwrap(), array![[1, 1, 2, 2]].into_dyn());
        /// ```
        pub fn resize_nearest(self, lengths: impl IntoShape<'g>) -> Self {
            build: |x| x.resize(lengths, Interpolation::Nearest);
            shape: |judge, x| rules::resize(judge, x, lengths);
            /// The lengths are a tuple of sizes.
            typed: [L: Shape, T](self, _sizes: L) -> Shaped<'g, E, T>
                where [S: Resize<L, Resized = T>]
            => {
                const { check_resize::<E, S, L>(NAME) };
                self.into_dyn().resize_nearest(dims(L::SIZES, self.builder())).assume()
            }
        }

        /// Gives the last axes these lengths, interpolating linearly along each, as PyTorch's
        /// `bilinear` does without `align_corners` or `antialias`.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![0.0, 4.0]);
        /// assert_eq!(x.resize_linear([4]).eval().unwrap(), array![0.0, 1.0, 3.0, 4.0].into_dyn());
        /// ```
        pub fn resize_linear(self, lengths: impl IntoShape<'g>) -> Self where E: Float {
            build: |x| x.resize(lengths, Interpolation::Linear);
            shape: |judge, x| rules::resize(judge, x, lengths);
            /// The lengths are a tuple of sizes.
            typed: [L: Shape, T](self, _sizes: L) -> Shaped<'g, E, T>
                where [S: Resize<L, Resized = T>]
            => {
                const { check_resize::<E, S, L>(NAME) };
                self.into_dyn().resize_linear(dims(L::SIZES, self.builder())).assume()
            }
        }

        /// As [`resize_linear`](Self::resize_linear), with the cubic of PyTorch's `bicubic`, which can
        /// overshoot.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![0.0, 4.0]);
        /// assert_eq!(format!("{:.2}", x.resize_cubic([4]).eval().unwrap()), "[-0.42, 0.91, 3.09, 4.42]");
        /// ```
        pub fn resize_cubic(self, lengths: impl IntoShape<'g>) -> Self where E: Float {
            build: |x| x.resize(lengths, CUBIC);
            shape: |judge, x| rules::resize(judge, x, lengths);
            /// The lengths are a tuple of sizes.
            typed: [L: Shape, T](self, _sizes: L) -> Shaped<'g, E, T>
                where [S: Resize<L, Resized = T>]
            => {
                const { check_resize::<E, S, L>(NAME) };
                self.into_dyn().resize_cubic(dims(L::SIZES, self.builder())).assume()
            }
        }
    }
}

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
