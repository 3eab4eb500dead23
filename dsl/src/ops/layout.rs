//! Operators that rearrange elements.

use crate::{
    IntoAxes, IntoAxis, IntoDim, IntoShape, SameType, Slices, Tensor,
    list::list_length,
    replay::{MethodCall, Replay, Step, Value, int, rule},
    typed::{
        arguments::{Cuts, slices},
        axes::{At, HasAxis, NewAxis, OrderOf, Squeeze, Transpose},
        broadcast::Absorb,
        check::Check,
        convert::Shaped,
        shape::{Shape, dims},
        size::{Formula, One, Size},
        tuples::{Push, Same},
    },
};
use tilewright_ir::{
    Element, attempt,
    rules::{self, Cut, Poly},
};

operators! {
    impl<'g, E: Element> Tensor<'g, E> {
        /// The same elements, in row-major order, in a new shape. One -1 stands for what is left.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1, 2, 3], [4, 5, 6]]);
        /// assert_eq!(x.reshape([-1, 2]).eval().unwrap(), array![[1, 2], [3, 4], [5, 6]].into_dyn());
        /// ```
        pub fn reshape(self, shape: impl IntoShape<'g>) -> Self {
            shape: |judge, x| {
                let result = rule!(rules::reshape(judge, x, shape));
                rule!(rules::keeps_strides(&judge.facts, x, &result));
                Ok(result)
            };
            /// `cargo build` checks that `T` holds as many elements, and keeps the symbols in their
            /// order.
            typed: [T: Shape](self) -> Tensor<'g, E, T> => {
                const { check_reshape::<E, S, T>() };
                self.into_dyn().reshape(dims(T::SIZES, self.builder())).assume()
            }
        }

        /// Merges the axes from `first` on into one.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[[1, 2], [3, 4]]]);
        /// assert_eq!(x.flatten(1).eval().unwrap(), array![[1, 2, 3, 4]].into_dyn());
        /// ```
        pub fn flatten(self, first: impl IntoAxis<'g>) -> Self {
            shape: |_, x| rules::flatten(x, first);
            /// `cargo build` checks the size `N` of the merged axis.
            typed: [N: Size, const FIRST: i64](self, _first: At<FIRST>)
                -> Shaped<'g, E, <S::Before as Push<N>>::Output>
                where [S: HasAxis<FIRST, Before: Push<N, Output: Shape>>]
            => {
                const { check_flatten::<E, S>(FIRST, <S::Before as Push<N>>::Output::SIZES) };
                self.stated(NAME, &[], |x| x.flatten(FIRST))
            }
        }

        /// Adds an axis of length 1, which becomes axis `axis` of the result.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![1, 2]);
        /// assert_eq!(x.expand_dims(-1).eval().unwrap(), array![[1], [2]].into_dyn());
        /// ```
        pub fn expand_dims(self, axis: impl IntoAxis<'g>) -> Self {
            shape: |_, x| rules::expand_dims(x, axis);
            typed: [const AXIS: i64](self, _axis: At<AXIS>) -> Shaped<'g, E, S::With<One>>
                where [S: NewAxis<AXIS>] => (AXIS);
        }

        /// Removes an axis of length 1.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1], [2]]);
        /// assert_eq!(x.squeeze(1).eval().unwrap(), array![1, 2].into_dyn());
        /// ```
        pub fn squeeze(self, axis: impl IntoAxis<'g>) -> Self {
            shape: |judge, x| rules::squeeze(judge, x, axis);
            typed: [const AXIS: i64](self, _axis: At<AXIS>)
                -> Shaped<'g, E, <S as Squeeze<AXIS>>::Output> where [S: Squeeze<AXIS>] => (AXIS);
        }

        /// Reverses an axis.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1, 2, 3], [4, 5, 6]]);
        /// assert_eq!(x.flip(-1).eval().unwrap(), array![[3, 2, 1], [6, 5, 4]].into_dyn());
        /// ```
        pub fn flip(self, axis: impl IntoAxis<'g>) -> Self {
            shape: |_, x| rules::along(x, axis);
            typed: [const AXIS: i64](self, _axis: At<AXIS>) -> Shaped<'g, E, S>
                where [S: HasAxis<AXIS>] => (AXIS);
        }

        /// Swaps two axes.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1, 2, 3], [4, 5, 6]]);
        /// assert_eq!(x.transpose(0, 1).eval().unwrap(), array![[1, 4], [2, 5], [3, 6]].into_dyn());
        /// ```
        pub fn transpose(self, a: impl IntoAxis<'g>, b: impl IntoAxis<'g>) -> Self {
            shape: |_, x| rules::transpose(x, a, b);
            typed: [const A: i64, const B: i64](self, _a: At<A>, _b: At<B>)
                -> Shaped<'g, E, <S as Transpose<A, B>>::Output> where [S: Transpose<A, B>]
                => (A, B);
        }

        /// Makes axis `order[i]` axis `i`.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let pixels = g.constant(&array![[[1, 2, 3], [4, 5, 6]]]); // [height, width, channels]
        /// let planes = pixels.permute([2, 0, 1]);
        /// assert_eq!(planes.eval().unwrap(), array![[[1, 4]], [[2, 5]], [[3, 6]]].into_dyn());
        /// ```
        pub fn permute(self, order: impl IntoAxes<'g>) -> Self {
            shape: |_, x| rules::permute(x, order);
            /// The order is a tuple of [`At`]s.
            typed: [Order: OrderOf<S>](self, _order: Order) -> Shaped<'g, E, Order::Output>
                => (Order::ORDER);
        }

        /// Repeats the tensor to a shape, as numpy broadcasts.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![1, 2]);
        /// assert_eq!(x.broadcast_to([2, 2]).eval().unwrap(), array![[1, 2], [1, 2]].into_dyn());
        /// ```
        pub fn broadcast_to(self, shape: impl IntoShape<'g>) -> Self {
            shape: |judge, x| rules::broadcast_to(judge, x, shape);
            /// The result has the shape `T`.
            typed: [T: Shape + Absorb<S>](self) -> Tensor<'g, E, T>
                => (dims(T::SIZES, self.builder()));
        }

        /// Takes part of each axis, as [`s!`](crate::s) says.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1, 2, 3], [4, 5, 6]]);
        /// assert_eq!(x.slice(s![.., 1..]).eval().unwrap(), array![[2, 3], [5, 6]].into_dyn());
        /// assert_eq!(x.slice(s![-1, ..;-2]).eval().unwrap(), array![6, 4].into_dyn());
        /// ```
        pub fn slice(self, slices: Slices<'g>) -> Self {
            shape: |judge, x| rules::slice(judge, x, slices, true);
            /// `C` is a tuple of [`All`](crate::typed::All), [`Span`](crate::typed::Span) and
            /// [`Pick`](crate::typed::Pick), for the leading axes. `cargo build` checks the bounds,
            /// and that the result has the shape `T`.
            typed: [C: Cuts, T: Shape](self) -> Tensor<'g, E, T> => {
                const { check_slice::<E, S, T>(C::CUTS) };
                self.stated(NAME, &[], |x| x.slice(slices::<C>(x.builder())))
            }
        }

        /// Cuts an axis into `parts` equal parts, at most 65,536.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let halves = g.constant(&array![1, 2, 3, 4]).split(2, 0);
        /// assert_eq!(halves[1].eval().unwrap(), array![3, 4].into_dyn());
        /// ```
        pub fn split(self, parts: impl IntoDim<'g>, axis: impl IntoAxis<'g>) -> Vec<Self> {
            method: {
                let parts = list_length(parts.into_dim(), "the number of parts");
                let values = match (&parts, axis.into_axis()) {
                    (Ok(parts), Ok(axis)) => self.value.split(*parts, axis),
                    (_, axis) => {
                        let failed = self.value
                            .operator(NAME, &[], || parts.clone().and(axis).and(Ok(self.value)));
                        vec![failed; parts.unwrap_or(1)]
                    }
                };
                values.into_iter().map(Self::new).collect()
            }
            replay: |replay, call| {
                let (count, axis) = (&parts.as_poly(), attempt!(int(axis)));
                let part = rule!(rules::split(&mut replay.judge, call.shape, count, axis));
                Ok(replay.repeat(Value::Tensor(call.element, part), *parts))
            };
            /// `cargo build` checks the size `N` of the `PARTS` parts.
            typed: [N: Size, const PARTS: usize, const AXIS: i64](self, _axis: At<AXIS>)
                -> [Shaped<'g, E, S::With<N>>; PARTS] where [S: HasAxis<AXIS, With<N>: Shape>]
            => {
                const { check_split::<E, S, S::With<N>>(PARTS, AXIS) };
                let parts = self.into_dyn().split(PARTS, AXIS);
                // The first is checked for all, as they have one shape. It is alone if it failed.
                let first = parts[0].expect(NAME, "each part must be");
                std::array::from_fn(|index| {
                    parts.get(index).filter(|_| index > 0).map_or(first, |part| part.assume())
                })
            }
        }

        /// Zeros what lies above a diagonal of the last two axes. 0 is the main one, 1 the next above.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1, 2, 3], [4, 5, 6]]);
        /// assert_eq!(x.tril(0).eval().unwrap(), array![[1, 0, 0], [4, 5, 0]].into_dyn());
        /// ```
        pub fn tril(self, diagonal: impl IntoDim<'g>) -> Self {
            shape: |_, x| {
                rule!(rules::rank_at_least(x, 2));
                Ok(*x)
            };
            typed: [](self, diagonal: impl IntoDim<'g>) -> Self where [S: Matrices] => (diagonal);
        }

        /// Zeros what lies below a diagonal of the last two axes. 0 is the main one, 1 the next above.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1, 2, 3], [4, 5, 6]]);
        /// assert_eq!(x.triu(1).eval().unwrap(), array![[0, 2, 3], [0, 0, 6]].into_dyn());
        /// ```
        pub fn triu(self, diagonal: impl IntoDim<'g>) -> Self {
            shape: |_, x| {
                rule!(rules::rank_at_least(x, 2));
                Ok(*x)
            };
            typed: [](self, diagonal: impl IntoDim<'g>) -> Self where [S: Matrices] => (diagonal);
        }

        /// This tensor, which must have the element type and shape of `other`.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![1, 2]);
        /// assert_eq!(x.same_type_shape(g.zeros::<i32>([2])).eval().unwrap(), array![1, 2].into_dyn());
        /// assert!(x.same_type_shape(g.zeros::<i32>([3])).eval().is_err());
        /// ```
        pub fn same_type_shape(self, other: impl SameType<'g, E>) -> Self {
            shape: |judge, x| rules::same_shape(judge, x, other);
            typed: [R: SameType<'g, E>](self, other: R) -> Self where [S: SameShape<R::Shape>]
                => (other);
        }
    }
}

#[diagnostic::on_unimplemented(
    message = "same_type_shape: shapes differ: `{Self}` and `{Other}`",
    label = "each pair of sizes must be the same type"
)]
pub trait SameShape<Other> {}

#[diagnostic::do_not_recommend]
impl<S: Same<Other>, Other> SameShape<Other> for S {}

#[diagnostic::on_unimplemented(
    message = "expected a rank of at least 2, found the shape `{Self}`",
    label = "the last two axes are the rows and columns"
)]
pub trait Matrices {}

#[diagnostic::do_not_recommend]
impl<S: HasAxis<-2>> Matrices for S {}

#[track_caller]
const fn check_reshape<E: Element, S: Shape, T: Shape>() {
    let (mut check, x) = Check::of::<E, S>("reshape");
    let target = check.shape(T::SIZES);
    // This refuses a size of -1 too, which in a type does not stand for what is left.
    let ruling = rules::sizes(&mut check.judge, &target);
    check.pass(ruling);
    let ruling = rules::reshape(&mut check.judge, &x, &target);
    check.pass(ruling);
    check.pass(rules::keeps_strides(&check.judge.facts, &x, &target));
}

#[track_caller]
const fn check_flatten<E: Element, S: Shape>(first: i64, stated: &[Formula]) {
    let (mut check, x) = Check::of::<E, S>("flatten");
    check.gives(rules::flatten(&x, first), stated);
}

#[track_caller]
const fn check_slice<E: Element, S: Shape, T: Shape>(given: &[Cut<Formula>]) {
    let (mut check, x) = Check::of::<E, S>("slice");
    let ruling = check.slice(&x, given);
    check.gives(ruling, T::SIZES);
}

#[track_caller]
const fn check_split<E: Element, S: Shape, T: Shape>(parts: usize, axis: i64) {
    let (mut check, x) = Check::of::<E, S>("split");
    let ruling = rules::split(&mut check.judge, &x, &Poly::size(parts), axis);
    check.gives(ruling, T::SIZES);
}
