//! Operators that take their positions from a tensor.

use crate::{
    Integer, IntoAxis, IntoDim, IntoPosition, Numeric, SameType, Tensor,
    replay::{MethodCall, Replay, Step},
    typed::{
        axes::{AgreesWith, At, HasAxis, NewAxis},
        check::Check,
        convert::Shaped,
        operands::Gather,
        shape::Shape,
        size::{Formula, Size},
        tuples::Same,
    },
};
use tilewright_ir::{Element, attempt, primitive::ReduceOp, rules};

operators! {
    impl<'g, E: Element> Tensor<'g, E> {
        /// Takes the entries of an axis that `indices` names, as numpy's `take` does. The axes of
        /// `indices` replace that axis. PyTorch's `gather` is [`gather_elements`](Self::gather_elements).
        ///
        /// A negative index counts from the end. One out of range fails the run.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let table = g.constant(&array![[1, 2], [3, 4], [5, 6]]);
        /// let rows = g.constant(&array![-1, 0]);
        /// assert_eq!(table.gather(rows, 0).eval().unwrap(), array![[5, 6], [1, 2]].into_dyn());
        /// ```
        pub fn gather(self, indices: Tensor<'g, impl Integer>, axis: impl IntoAxis<'g>) -> Self {
            shape: |_, x| rules::gather(x, indices, axis);
            typed: [I, const AXIS: i64](self, indices: Tensor<'g, impl Integer, I>, _axis: At<AXIS>)
                -> Shaped<'g, E, <S as Gather<I, AXIS>>::Output> where [S: Gather<I, AXIS>]
                => (indices.into_dyn(), AXIS);
        }

        /// `self.gather(ids, 0)`, where a negative id fails the run.
        pub(crate) fn gather_within(self, ids: Tensor<'g, impl Integer>) -> Self {
            shape: |_, x| rules::gather(x, ids, 0);
        }

        /// Takes one element for each index, as numpy's `take_along_axis` does. `indices` has this
        /// tensor's shape but for `axis`, and the result has the shape of `indices`.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1, 2, 3], [4, 5, 6]]);
        /// let columns = g.constant(&array![[2], [0]]);
        /// assert_eq!(x.gather_elements(columns, 1).eval().unwrap(), array![[3], [4]].into_dyn());
        /// ```
        pub fn gather_elements(
            self, indices: Tensor<'g, impl Integer>, axis: impl IntoAxis<'g>,
        ) -> Self {
            shape: |judge, x| rules::gather_elements(judge, x, indices, axis);
            typed: [I, const AXIS: i64](self, indices: Tensor<'g, impl Integer, I>, _axis: At<AXIS>)
                -> Tensor<'g, E, I> where [S: IndexedBy<I, AXIS>] => (indices.into_dyn(), AXIS);
        }

        /// This tensor with each update written at its index along an axis: the reverse of
        /// [`gather_elements`](Self::gather_elements). Of two updates with one index, the later stands.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![1, 1, 1]);
        /// let indices = g.constant(&array![2, 0, 2]);
        /// let updates = g.constant(&array![10, 20, 30]);
        /// assert_eq!(x.scatter(indices, updates, 0).eval().unwrap(), array![20, 1, 30].into_dyn());
        /// ```
        pub fn scatter(
            self, indices: Tensor<'g, impl Integer>, updates: impl SameType<'g, E>,
            axis: impl IntoAxis<'g>,
        ) -> Self {
            build: |x| x.scatter(indices, updates, axis, None);
            shape: |judge, x| rules::scatter(judge, [x, indices, updates], axis);
            typed: [I, U: SameType<'g, E, Shape: UpdatesAt<I>>, const AXIS: i64]
                (self, indices: Tensor<'g, impl Integer, I>, updates: U, _axis: At<AXIS>) -> Self
                where [S: IndexedBy<I, AXIS>] => (indices.into_dyn(), updates, AXIS);
        }

        /// As [`scatter`](Self::scatter), but adds each update to what is there.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![1, 1, 1]);
        /// let indices = g.constant(&array![2, 0, 2]);
        /// let updates = g.constant(&array![10, 20, 30]);
        /// assert_eq!(x.scatter_add(indices, updates, 0).eval().unwrap(), array![21, 1, 41].into_dyn());
        /// ```
        pub fn scatter_add(
            self, indices: Tensor<'g, impl Integer>, updates: impl SameType<'g, E>,
            axis: impl IntoAxis<'g>,
        ) -> Self where E: Numeric {
            build: |x| x.scatter(indices, updates, axis, Some(ReduceOp::Sum));
            shape: |judge, x| rules::scatter(judge, [x, indices, updates], axis);
            typed: [I, U: SameType<'g, E, Shape: UpdatesAt<I>>, const AXIS: i64]
                (self, indices: Tensor<'g, impl Integer, I>, updates: U, _axis: At<AXIS>) -> Self
                where [S: IndexedBy<I, AXIS>] => (indices.into_dyn(), updates, AXIS);
        }

        /// Takes `len` entries of an axis, from a position that the run computes: a tensor of rank 0,
        /// or the index of a loop. The run fails unless they all lie in the axis: no position counts
        /// from the end.
        ///
        /// ```
        /// # use tilewright::{ndarray::{arr0, array}, prelude::*};
        /// # let g = Builder::new();
        /// let (x, position) = (g.constant(&array![1, 2, 3, 4]), g.constant(&arr0(1)));
        /// assert_eq!(x.read_slice(position, 2, 0).eval().unwrap(), array![2, 3].into_dyn());
        /// ```
        pub fn read_slice(
            self, position: impl IntoPosition<'g>, len: impl IntoDim<'g>,
            axis: impl IntoAxis<'g>,
        ) -> Self {
            shape: |judge, x| rules::read_slice(judge, [x, position], len, axis);
            /// `cargo build` checks that the axis has `N` entries.
            ///
            /// ```
            /// # use tilewright::{ndarray::{arr0, array}, prelude::*, typed::*};
            /// # let g = Builder::new();
            /// let x: Tensor<i32, (Const<4>,)> = g.typed_constant(&array![1, 2, 3, 4]);
            /// let y = x.read_slice(g.typed_constant(&arr0(1)), Const::<2>, At::<0>);
            /// assert_eq!(y.eval().unwrap(), array![2, 3].into_dyn());
            /// ```
            typed: [N: Size, const AXIS: i64]
                (self, position: impl IntoPosition<'g, Shape = ()>, _len: N, _axis: At<AXIS>)
                -> Shaped<'g, E, S::With<N>> where [S: HasAxis<AXIS>]
            => {
                const { check_fit::<E, S>(NAME, &N::FORMULA, AXIS) };
                let len = self.builder().size::<N>();
                self.into_dyn().read_slice(position, len, AXIS).assume()
            }
        }

        /// This tensor with `part` in the place of what [`read_slice`](Self::read_slice) would take. If
        /// nothing reads this tensor later, that costs what the part does.
        ///
        /// ```
        /// # use tilewright::{ndarray::{arr0, array}, prelude::*};
        /// # let g = Builder::new();
        /// let (x, position) = (g.constant(&array![1, 2, 3, 4]), g.constant(&arr0(1)));
        /// let part = g.constant(&array![8, 9]);
        /// assert_eq!(x.write_slice(position, part, 0).eval().unwrap(), array![1, 8, 9, 4].into_dyn());
        /// ```
        pub fn write_slice(
            self, position: impl IntoPosition<'g>, part: impl SameType<'g, E>,
            axis: impl IntoAxis<'g>,
        ) -> Self {
            shape: |judge, x| rules::write_slice(judge, [x, position, part], axis);
            /// `cargo build` checks that the part is no longer than the axis.
            ///
            /// ```
            /// # use tilewright::{ndarray::{arr0, array}, prelude::*, typed::*};
            /// # let g = Builder::new();
            /// let x: Tensor<i32, (Const<4>,)> = g.typed_constant(&array![1, 2, 3, 4]);
            /// let y = x.write_slice(g.typed_constant(&arr0(1)), g.typed_zeros::<_, (Const<2>,)>(), At::<0>);
            /// assert_eq!(y.eval().unwrap(), array![1, 0, 0, 4].into_dyn());
            /// ```
            typed: [P: SameType<'g, E>, const AXIS: i64]
                (self, position: impl IntoPosition<'g, Shape = ()>, part: P, _axis: At<AXIS>) -> Self
                where [S: Holds<P::Shape, AXIS>]
            => {
                const { check_fit::<E, S>(NAME, &S::PART, AXIS) };
                self.into_dyn().write_slice(position, part, AXIS).assume()
            }
        }

        /// Adds axis `axis`, of length `classes`, which is true at the position that each integer
        /// names. One that is negative or too large names none.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let labels = g.constant(&array![2, 0]);
        /// let targets = labels.one_hot(3, -1).cast::<u8>();
        /// assert_eq!(targets.eval().unwrap(), array![[0, 0, 1], [1, 0, 0]].into_dyn());
        /// ```
        pub fn one_hot(
            self, classes: impl IntoDim<'g>, axis: impl IntoAxis<'g>,
        ) -> Tensor<'g, bool> where E: Integer {
            shape: |judge, x| rules::one_hot(judge, x, classes, axis);
            typed: [N: Size, const AXIS: i64](self, _classes: N, _axis: At<AXIS>)
                -> Shaped<'g, bool, S::With<N>> where [S: NewAxis<AXIS>]
                => (self.builder().size::<N>(), AXIS);
        }
    }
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

#[diagnostic::on_unimplemented(
    message = "write_slice: the part `{Part}` must have the shape `{Self}` on all axes but {AXIS}",
    label = "only that axis may differ, and it must be in range"
)]
pub trait Holds<Part, const AXIS: i64> {
    /// The length of the part.
    const PART: Formula;
}

#[diagnostic::do_not_recommend]
impl<S, Part, N: Size, const AXIS: i64> Holds<Part, AXIS> for S
where
    S: AgreesWith<Part, AXIS>,
    Part: HasAxis<AXIS, Size = N>,
{
    const PART: Formula = N::FORMULA;
}

#[track_caller]
const fn check_fit<E: Element, S: Shape>(operator: &'static str, len: &Formula, axis: i64) {
    let (mut check, x) = Check::of::<E, S>(operator);
    let len = check.size(len);
    let ruling = rules::read_slice(&mut check.judge, [&x, &rules::Shape::SCALAR], &len, axis);
    check.pass(ruling);
}
