//! The free functions of the language, and the iterator methods that it allows on lists.
//!
//! The macro knows them by name, and passes the graph as their first argument.

use super::{
    condition::{Condition, IntoCondition},
    syntax::{dim, recorded},
};
use crate::{
    Builder, Dim, IntoAxis, IntoClass, IntoDim, IntoList, IntoScalar, IntoShape, Numeric, Operand,
    SameType, Scalar, Tensor, element::Instance, list::list_length, operand::Given,
};
use tilewright_ir::{
    self as ir, DType, DiagnosticKind, Element, Failure,
    rules::{self, Judge, Poly, Symbols},
};

/// Joins tensors along an axis. Their other dimensions must be equal.
#[track_caller]
pub fn concat<'g, E>(
    g: &'g Builder,
    parts: impl IntoList<Tensor<'g, E>>,
    axis: impl IntoAxis<'g>,
) -> Tensor<'g, E> {
    g.concat(parts, axis)
}

/// Joins tensors of one shape along a new axis.
#[track_caller]
pub fn stack<'g, E>(
    g: &'g Builder,
    parts: impl IntoList<Tensor<'g, E>>,
    axis: impl IntoAxis<'g>,
) -> Tensor<'g, E> {
    g.stack(parts, axis)
}

/// The sum of one or more tensors, which broadcast.
#[track_caller]
pub fn add_n<'g, E: Numeric>(g: &'g Builder, terms: impl IntoList<Tensor<'g, E>>) -> Tensor<'g, E> {
    g.add_n(terms)
}

/// `if_true` where `condition` is true, and `if_false` elsewhere.
#[track_caller]
pub fn select<'g, E: Element>(
    _: &'g Builder,
    condition: Tensor<'g, bool>,
    if_true: impl Operand<'g, E>,
    if_false: impl Operand<'g, E>,
) -> Tensor<'g, E> {
    condition.select(if_true, if_false)
}

/// The vector `0, 1, .. len - 1`.
#[track_caller]
pub fn arange<'g>(g: &'g Builder, len: impl IntoDim<'g>) -> Tensor<'g, i64> {
    g.arange(len)
}

/// A tensor of zeros, or of `false`.
#[track_caller]
pub fn zeros<'g, E: Element>(g: &'g Builder, shape: impl IntoShape<'g>) -> Tensor<'g, E> {
    g.zeros(shape)
}

/// A tensor of ones, or of `true`.
#[track_caller]
pub fn ones<'g, E: Element>(g: &'g Builder, shape: impl IntoShape<'g>) -> Tensor<'g, E> {
    g.ones(shape)
}

/// A tensor whose elements all have one value.
#[track_caller]
pub fn full<'g, E: Element>(
    g: &'g Builder,
    shape: impl IntoShape<'g>,
    value: impl Operand<'g, E>,
) -> Tensor<'g, E> {
    g.full(shape, value)
}

/// A number, or nested lists of numbers of one kind.
#[diagnostic::on_unimplemented(
    message = "`constant` takes a number or lists of numbers, not `{Self}`"
)]
pub trait Literal<'g, E> {
    fn to_tensor(self, g: &'g ir::Builder) -> ir::Value<'g>;
}

macro_rules! literals {
    ($($type:ty => $element:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<'g> Literal<'g, $element> for $type {

            fn to_tensor(self, g: &'g ir::Builder) -> ir::Value<'g> {
                Given::to_tensor(Operand::<$element>::into_given(self), g, <$element as Element>::DTYPE)
            }
        }
    )*};
}

literals!(Dim<'g> => i64, Scalar<'g> => f32, Condition<'g> => bool);

#[diagnostic::do_not_recommend]
impl<'g, E, T: Literal<'g, E>> Literal<'g, E> for Vec<T> {
    fn to_tensor(self, g: &'g ir::Builder) -> ir::Value<'g> {
        g.stack(&self.into_iter().map(|item| item.to_tensor(g)).collect::<Vec<_>>(), 0)
    }
}

/// A tensor of `i64`, `f32` or `bool`, from a number or from nested lists.
#[track_caller]
pub fn constant<'g, E>(g: &'g Builder, values: impl Literal<'g, E>) -> Tensor<'g, E> {
    Tensor::new(g.0.operator("constant", &[], || Ok(values.to_tensor(&g.0))))
}

/// The square root of a number or a dimension.
#[track_caller]
pub fn sqrt<'g>(_: &'g Builder, value: impl IntoScalar<'g>) -> Scalar<'g> {
    Scalar::of(value).sqrt()
}

/// The smaller of two dimensions.
pub fn min<'g>(_: &'g Builder, a: impl IntoDim<'g>, b: impl IntoDim<'g>) -> Dim<'g> {
    dim(a).min(b)
}

/// The larger of two dimensions.
pub fn max<'g>(_: &'g Builder, a: impl IntoDim<'g>, b: impl IntoDim<'g>) -> Dim<'g> {
    dim(a).max(b)
}

#[diagnostic::on_unimplemented(
    message = "`dtype` and `same_type_shape` take a tensor, not `{Self}`",
    label = "only tensors have an element type and a shape"
)]
pub trait AnyTensor<'g, E> {
    fn tensor(self) -> Tensor<'g, E>;
}

#[diagnostic::do_not_recommend]
impl<'g, E> AnyTensor<'g, E> for Tensor<'g, E> {
    fn tensor(self) -> Self {
        self
    }
}

/// The element type of a tensor.
pub fn dtype<'g, E: Element>(_: &'g Builder, _x: impl AnyTensor<'g, E>) -> DType {
    E::DTYPE
}

/// `x`, which must have the element type and shape of `other`.
#[track_caller]
pub fn same_type_shape<'g, E: Element>(
    _: &'g Builder,
    x: impl AnyTensor<'g, E>,
    other: impl SameType<'g, E>,
) -> Tensor<'g, E> {
    x.tensor().same_type_shape(other)
}

/// Whether every type of `inner` belongs to `outer`.
pub fn is_subclass(_: &Builder, inner: impl IntoClass, outer: impl IntoClass) -> Condition<'_> {
    crate::is_subclass(inner, outer).into_condition()
}

/// Whether the element type of a tensor, or the type of a scalar, belongs to `class`.
pub fn is_instance(_: &Builder, value: impl Instance, class: impl IntoClass) -> Condition<'_> {
    crate::is_instance(value, class).into_condition()
}

/// `Vec::new()`.
pub fn new_list<T>(_: &Builder) -> Vec<T> {
    Vec::new()
}

/// The item comes first, since computing it may change the list.
pub fn push<T>(_: &Builder, item: T, mut list: Vec<T>) -> Vec<T> {
    list.push(item);
    list
}

/// Whether an optional part is there.
pub fn is_some<T>(_: &Builder, part: Option<T>) -> Condition<'_> {
    part.is_some().into_condition()
}

/// Whether an optional part is missing.
pub fn is_none<T>(_: &Builder, part: Option<T>) -> Condition<'_> {
    part.is_none().into_condition()
}

/// The items in reverse.
pub fn rev<T>(_: &Builder, list: impl IntoList<T>) -> Vec<T> {
    list.into_list().into_iter().rev().collect()
}

/// Every `step`th item.
#[track_caller]
pub fn step_by<'g, T>(g: &'g Builder, list: impl IntoList<T>, step: impl IntoDim<'g>) -> Vec<T> {
    list.into_list().into_iter().step_by(positive_step(g, step)).collect()
}

#[track_caller]
pub(super) fn positive_step<'g>(g: &'g Builder, step: impl IntoDim<'g>) -> usize {
    let zero = || Failure::new(DiagnosticKind::Value, "the step is 0");
    let step = list_length(step.into_dim(), "the step")
        .and_then(|step| (step > 0).then_some(step).ok_or_else(zero));
    recorded(g, "step_by", step).unwrap_or(1)
}

/// Each item with its position.
pub fn enumerate<T>(_: &Builder, list: impl IntoList<T>) -> Vec<(Dim<'_>, T)> {
    (0_usize..).map(Dim::from).zip(list.into_list()).collect()
}

/// The items of two lists of one length, in pairs.
#[track_caller]
pub fn zip<A, B>(g: &Builder, a: impl IntoList<A>, b: impl IntoList<B>) -> Vec<(A, B)> {
    let (a, b) = (a.into_list(), b.into_list());
    common_length(g, "zip", a.len(), b.len());
    a.into_iter().zip(b).collect()
}

/// The length of two lists that `hyper_map` walks together.
#[track_caller]
pub fn hyper_map<'g>(g: &'g Builder, a: Dim<'g>, b: Dim<'g>) -> Dim<'g> {
    let [a, b] = [a, b].map(|len| len.get().unwrap_or(0) as usize);
    common_length(g, "hyper_map", a, b).into()
}

#[track_caller]
fn common_length(g: &Builder, operator: &'static str, a: usize, b: usize) -> usize {
    let same = rules::same_length(&mut Judge::new(Symbols::Open), &Poly::size(a), &Poly::size(b));
    recorded(g, operator, same.map_err(Failure::from));
    a.min(b)
}
