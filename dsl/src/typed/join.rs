//! Operators on several tensors.

use crate::{
    Numeric, Tensor,
    list::for_tuples,
    typed::{
        axes::{AgreesWith, At, HasAxis, NewAxis},
        broadcast::Broadcast,
        check::{Check, refuse},
        convert::Shaped,
        shape::Shape,
        size::{Const, Formula, Size},
        tuples::Same,
    },
};
use tilewright_ir::{Element, each, rules};

/// An array or tuple of tensors of one element type.
#[diagnostic::on_unimplemented(
    message = "expected a tuple or array of typed tensors of one element type, found `{Self}`",
    label = "nothing converts silently; use `cast` or `into_typed`"
)]
pub trait Parts<'g> {
    type Element: Element;
    /// A tuple or array of their shapes.
    type Shapes;
    type First;

    const SHAPES: &'static [&'static [Formula]];

    fn into_parts(self) -> Vec<Tensor<'g, Self::Element>>;
}

/// Implemented for the other sizes of the first part, which are unknown if the axis is out of range.
/// rustc then reports only that.
#[diagnostic::on_unimplemented(
    message = "concat: the shapes must agree on all axes but {AXIS}: `{Shapes}`",
    label = "only that axis may differ"
)]
pub trait Concat<Shapes, const AXIS: i64> {}

#[diagnostic::on_unimplemented(
    message = "stack: the shapes `{Self}` differ, or the new axis is out of range",
    label = "all parts must have one shape"
)]
pub trait Stack<const AXIS: i64> {
    type Stacked;
}

#[diagnostic::on_unimplemented(
    message = "add_n: shapes do not broadcast: `{Self}`",
    label = "from the right, the sizes must be equal, or `One`"
)]
pub trait BroadcastAll {
    type Output;
}

#[diagnostic::do_not_recommend]
impl<'g, E: Element, S: Shape, const LEN: usize> Parts<'g> for [Tensor<'g, E, S>; LEN] {
    type Element = E;
    type Shapes = [S; LEN];
    type First = S;

    const SHAPES: &'static [&'static [Formula]] = &[S::SIZES; LEN];

    fn into_parts(self) -> Vec<Tensor<'g, E>> {
        self.map(Tensor::into_dyn).into()
    }
}

#[diagnostic::do_not_recommend]
impl<Others, S, const LEN: usize, const AXIS: i64> Concat<[S; LEN], AXIS> for Others {}

#[diagnostic::do_not_recommend]
impl<S: NewAxis<AXIS>, const LEN: usize, const AXIS: i64> Stack<AXIS> for [S; LEN] {
    type Stacked = S::With<Const<LEN>>;
}

#[diagnostic::do_not_recommend]
impl<S, const LEN: usize> BroadcastAll for [S; LEN] {
    type Output = S;
}

#[diagnostic::do_not_recommend]
impl BroadcastAll for () {
    type Output = ();
}

macro_rules! tuple {
    ($first:ident $zero:tt $(, $rest:ident $index:tt)*) => {
        #[diagnostic::do_not_recommend]
        impl<'g, E: Element, $first: Shape, $($rest: Shape),*> Parts<'g>
            for (Tensor<'g, E, $first>, $(Tensor<'g, E, $rest>,)*)
        {
            type Element = E;
            type Shapes = ($first, $($rest,)*);
            type First = $first;

            const SHAPES: &'static [&'static [Formula]] = &[$first::SIZES, $($rest::SIZES),*];

            fn into_parts(self) -> Vec<Tensor<'g, E>> {
                vec![self.0.into_dyn(), $(self.$index.into_dyn()),*]
            }
        }

        #[diagnostic::do_not_recommend]
        impl<Others, $first, $($rest,)* const AXIS: i64> Concat<($first, $($rest,)*), AXIS> for Others
        where
            $($first: AgreesWith<$rest, AXIS>,)*
        {
        }

        #[diagnostic::do_not_recommend]
        impl<$first: NewAxis<AXIS>, $($rest: Same<$first>,)* const AXIS: i64> Stack<AXIS> for ($first, $($rest,)*) {
            type Stacked = $first::With<Const<{ [0, $($index),*].len() }>>;
        }

        #[diagnostic::do_not_recommend]
        impl<$first, $($rest,)* Rest, T> BroadcastAll for ($first, $($rest,)*)
        where
            ($($rest,)*): BroadcastAll<Output = Rest>,
            Rest: Broadcast<$first, Output = T>,
        {
            type Output = T;
        }
    };
}

for_tuples!(tuple);

// These name their result `T`. Were it a projection, rustc would report each mistake twice.

/// Joins a tuple or array of tensors along an axis. Their other sizes must be equal.
///
/// The caller states the result's shape, and `cargo build` checks its size on that axis.
#[track_caller]
#[inline(never)]
pub fn concat<'g, N: Size, E: Element, T: Shape, P, S, Others, const AXIS: i64>(
    parts: P,
    _axis: At<AXIS>,
) -> Shaped<'g, E, T>
where
    P: Parts<'g, Element = E, First = S>,
    S: HasAxis<AXIS, Without = Others, With<N> = T>,
    Others: Concat<P::Shapes, AXIS>,
{
    const { check_concat::<E, T>(P::SHAPES, AXIS) };
    let parts = parts.into_parts();
    let others: Vec<_> = parts[1..].iter().map(|part| part.value).collect();
    parts[0].stated("concat", &others, |first| first.builder().concat(parts.clone(), AXIS))
}

/// Joins a tuple or array of tensors of one shape along a new axis.
#[track_caller]
#[inline(never)]
pub fn stack<'g, E: Element, T, P, const AXIS: i64>(parts: P, _axis: At<AXIS>) -> Shaped<'g, E, T>
where
    P: Parts<'g, Element = E, Shapes: Stack<AXIS, Stacked = T>>,
{
    const { check_not_empty(P::SHAPES, "stack: there is no tensor to join") };
    let parts = parts.into_parts();
    parts[0].builder().stack(parts, AXIS).assume()
}

/// The sum of a tuple or array of tensors, which broadcast.
#[track_caller]
#[inline(never)]
pub fn add_n<'g, E: Numeric, T, P>(terms: P) -> Shaped<'g, E, T>
where
    P: Parts<'g, Element = E, Shapes: BroadcastAll<Output = T>>,
{
    const { check_not_empty(P::SHAPES, "add_n: there is no tensor to add") };
    let terms = terms.into_parts();
    terms[0].builder().add_n(terms).assume()
}

/// [`nn::einsum`](crate::nn::einsum) of a tuple or array of tensors.
///
/// No type can hold the equation, so validation checks it, and that the result has the shape `T`.
#[track_caller]
#[inline(never)]
pub fn einsum<'g, T: Shape, P: Parts<'g, Element: Numeric>>(
    equation: &str,
    operands: P,
) -> Tensor<'g, P::Element, T> {
    const { check_not_empty(P::SHAPES, "einsum: there is no operand") };
    let operands = operands.into_parts();
    let others: Vec<_> = operands[1..].iter().map(|operand| operand.value).collect();
    operands[0]
        .stated("einsum", &others, |first| first.builder().einsum(equation, operands.clone()))
}

#[track_caller]
const fn check_not_empty(parts: &[&[Formula]], mistake: &str) {
    if parts.is_empty() {
        refuse(mistake);
    }
}

#[track_caller]
const fn check_concat<E: Element, T: Shape>(parts: &[&[Formula]], axis: i64) {
    check_not_empty(parts, "concat: there is no tensor to join");
    let mut check = Check::new("concat");
    let mut joined = check.operand::<E>("the first part", parts[0]);
    each!(i in 1, parts.len() => {
        let next = check.operand::<E>("the next", parts[i]);
        let ruling = rules::concat(&mut check.judge, &joined, &next, axis);
        joined = check.pass(ruling);
    });
    check.gives(Ok(joined), T::SIZES);
}
