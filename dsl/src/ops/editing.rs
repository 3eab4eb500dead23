//! Operators that cut up, repeat, shift or overwrite parts of a tensor.

use crate::{
    IntoAxes, IntoAxis, IntoDim, IntoShape, Operand, PerAxis, Slices, Tensor,
    language::ElementType,
    replay::{MethodCall, Replay, Step, Value, int, rule, tensor},
    typed::{
        arguments::{Cuts, slices},
        axes::{At, AxesOf, HasAxis},
        broadcast::Absorb,
        check::Check,
        convert::Shaped,
        shape::{Shape, dims},
        size::{Formula, Size},
        tuples::for_ranks,
    },
};
use tilewright_ir::{
    Element, attempt, each,
    rules::{self, Cut, Poly},
};

operators! {
    impl<'g, E: Element> Tensor<'g, E> {
        /// Cuts an axis into parts of these sizes, which add up to its length.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let parts = g.constant(&array![1, 2, 3, 4]).split_with_sizes([1, 3], 0);
        /// assert_eq!(parts[1].eval().unwrap(), array![2, 3, 4].into_dyn());
        /// ```
        pub fn split_with_sizes(
            self, sizes: impl IntoShape<'g>, axis: impl IntoAxis<'g>,
        ) -> Vec<Self> {
            method: {
                let sizes = sizes.into_dims();
                let parts = match axis.into_axis() {
                    Ok(axis) => self.value.split_with_sizes(&sizes, axis),
                    Err(failure) => vec![self.value.operator(NAME, &[], || Err(failure)); sizes.len()],
                };
                parts.into_iter().map(Self::new).collect()
            }
            replay: |replay, call| replay.split_with_sizes(call, sizes, attempt!(int(axis)));
            /// The sizes are a tuple, and so are the parts. `cargo build` checks the sum.
            typed: [Sizes: Shape + PartsOf<'g, E, S, AXIS>, const AXIS: i64]
                (self, _sizes: Sizes, _axis: At<AXIS>) -> Sizes::Parts
            => {
                const { check_sizes::<E, S>(Sizes::SIZES, AXIS) };
                let sizes = dims(Sizes::SIZES, self.builder());
                Sizes::typed(&self.into_dyn().split_with_sizes(sizes, AXIS))
            }
        }

        /// Repeats each entry of an axis so many times, before the next. [`tile`](Self::tile) repeats
        /// the axis as a whole.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1, 2]]);
        /// assert_eq!(x.repeat_interleave(2, 1).eval().unwrap(), array![[1, 1, 2, 2]].into_dyn());
        /// ```
        pub fn repeat_interleave(self, repeats: impl IntoDim<'g>, axis: impl IntoAxis<'g>) -> Self {
            shape: |judge, x| rules::repeat_interleave(judge, x, repeats, axis);
            /// `cargo build` checks the size `N` that the axis gets.
            typed: [N: Size, Repeats: Size, const AXIS: i64]
                (self, _repeats: Repeats, _axis: At<AXIS>) -> Shaped<'g, E, S::With<N>>
                where [S: HasAxis<AXIS, With<N>: Shape>]
            => {
                const { check_repeats::<E, S, S::With<N>>(&Repeats::FORMULA, AXIS) };
                let repeats = self.builder().size::<Repeats>();
                self.stated(NAME, &[], |x| x.repeat_interleave(repeats, AXIS))
            }
        }

        /// Moves the entries of some axes towards their end, or towards their start if the shift is
        /// negative. Those that leave enter at the other side. There is one shift for all these
        /// axes, or one for each.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1, 2, 3], [4, 5, 6]]);
        /// assert_eq!(x.roll(1, 1).eval().unwrap(), array![[3, 1, 2], [6, 4, 5]].into_dyn());
        /// assert_eq!(x.roll([1, -1], [0, 1]).eval().unwrap(), array![[5, 6, 4], [2, 3, 1]].into_dyn());
        /// ```
        pub fn roll(self, shifts: impl PerAxis<'g>, axes: impl IntoAxes<'g>) -> Self {
            build: |x| x.roll(&shifts.per_axis(axes.len()), axes);
            replay: |replay, call| {
                let axes = attempt!(replay.axes(axes, call.shape.rank));
                let shifts = attempt!(replay.dims(shifts, axes.as_slice().len())).rank;
                Ok(Value::Tensor(call.element, rule!(rules::roll(call.shape, shifts, axes.as_slice()))))
            };
            /// The shifts are numbers, since they decide no shape.
            typed: [Axes: AxesOf<S>](self, shifts: impl PerAxis<'g>, _axes: Axes) -> Self
                => (shifts, Axes::AXES);
        }

        /// This tensor with `value` wherever the mask is true. Both broadcast to its shape.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let (x, mask) = (g.constant(&array![[1, 2], [3, 4]]), g.constant(&array![true, false]));
        /// assert_eq!(x.masked_fill(mask, 0).eval().unwrap(), array![[0, 2], [0, 4]].into_dyn());
        /// ```
        pub fn masked_fill(self, mask: Tensor<'g, bool>, value: impl Operand<'g, E>) -> Self {
            replay: |replay, call| {
                let shapes = [call.shape, attempt!(tensor(mask)), &attempt!(replay.broadcast(&[*value]))];
                rule!(rules::masked_fill(&mut replay.judge, shapes));
                overwritten(replay, call, value)
            };
            typed: [M, V: Operand<'g, E>](self, mask: Tensor<'g, bool, M>, value: V) -> Self
                where [S: Absorb<M> + Absorb<V::Shape>] => (mask.into_dyn(), value);
        }

        /// This tensor with `value` in the place of what [`slice`](Self::slice) would take: Python's
        /// `x[..] = value`. The value is a number, or a tensor that broadcasts to the slice.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1, 2, 3], [4, 5, 6]]);
        /// let y = x.slice_assign(s![1, ..;2], g.constant(&array![8, 9]));
        /// assert_eq!(y.eval().unwrap(), array![[1, 2, 3], [8, 5, 9]].into_dyn());
        /// assert_eq!(x.slice_assign(s![.., 1..], 0).eval().unwrap(), array![[1, 0, 0], [4, 0, 0]].into_dyn());
        /// ```
        pub fn slice_assign(self, slices: Slices<'g>, value: impl Operand<'g, E>) -> Self {
            replay: |replay, call| {
                let (cuts, given) = (attempt!(replay.cuts(slices)), attempt!(replay.broadcast(&[*value])));
                let slice = rule!(rules::slice(&mut replay.judge, call.shape, cuts.as_slice(), true));
                rule!(rules::assigned(&mut replay.judge, &given, &slice));
                overwritten(replay, call, value)
            };
            /// `C` is as in [`slice`](Self::slice). `cargo build` checks the bounds, and that the value
            /// broadcasts to the slice.
            typed: [C: Cuts, V: Operand<'g, E, Shape: Shape>](self, value: V) -> Self => {
                const { check_assigned::<E, S, V::Shape>(C::CUTS) };
                self.into_dyn().slice_assign(slices::<C>(self.builder()), value).assume()
            }
        }
    }
}

/// The tensor of `call`, once `value` has taken its element type.
const fn overwritten(replay: &mut Replay, call: &MethodCall, value: &Value) -> Step {
    let element = attempt!(replay.common_type(ElementType::Inferred, &[call.operands[0], *value]));
    Ok(Value::Tensor(element, *call.shape))
}

#[diagnostic::on_unimplemented(
    message = "split_with_sizes: axis {AXIS} of the shape `{S}` cannot be cut into `{Self}`",
    label = "expected a tuple of sizes, and an axis that is in range"
)]
pub trait PartsOf<'g, E, S, const AXIS: i64> {
    /// A tuple with a tensor for each size.
    type Parts;

    fn typed(parts: &[Tensor<'g, E>]) -> Self::Parts;
}

macro_rules! ranked {
    ([$($leading:ident)*] $last:ident) => { ranked!($($leading)* $last); };
    ($($size:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<'g, E, S: HasAxis<AXIS>, $($size,)* const AXIS: i64> PartsOf<'g, E, S, AXIS> for ($($size,)*) {
            type Parts = ($(Tensor<'g, E, S::With<$size>>,)*);

            fn typed(parts: &[Tensor<'g, E>]) -> Self::Parts {
                let mut parts = parts.iter();
                ($(parts.next().expect("each size has a part").assume::<S::With<$size>>(),)*)
            }
        }
    };
}

for_ranks!(ranked);

#[track_caller]
const fn check_sizes<E: Element, S: Shape>(sizes: &[Formula], axis: i64) {
    let ((mut check, x), mut total) = (Check::of::<E, S>("split_with_sizes"), Poly::ZERO);
    each!(i in 0, sizes.len() => {
        let size = check.size(&sizes[i]);
        let ruling = rules::part(&mut check.judge, &x, &size, axis);
        check.pass(ruling);
        total = total.add(&size);
    });
    let ruling = rules::covered(&mut check.judge, &x, &total, axis);
    check.pass(ruling);
}

#[track_caller]
const fn check_repeats<E: Element, S: Shape, T: Shape>(repeats: &Formula, axis: i64) {
    let (mut check, x) = Check::of::<E, S>("repeat_interleave");
    let repeats = check.size(repeats);
    let ruling = rules::repeat_interleave(&mut check.judge, &x, &repeats, axis);
    check.gives(ruling, T::SIZES);
}

#[track_caller]
const fn check_assigned<E: Element, S: Shape, V: Shape>(cuts: &[Cut<Formula>]) {
    let (mut check, x) = Check::of::<E, S>("slice_assign");
    let value = check.operand::<E>("the value", V::SIZES);
    let ruling = check.slice(&x, cuts);
    let slice = check.pass(ruling);
    let ruling = rules::assigned(&mut check.judge, &value, &slice);
    check.pass(ruling);
}
