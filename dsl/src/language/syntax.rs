//! What Rust's own syntax means in a body: `let`, indexing and ranges.

use super::{
    condition::{Condition, IntoCondition},
    declare::Slot,
    item::Item,
};
use crate::{
    Builder, Dim, IntoDim, IntoList, IntoScalar, SameType, Scalar, Slices, Tensor,
    list::list_length,
};
use tilewright_ir::{
    Failure, each,
    rules::{self, Fault, Judge, Poly, Ruling, Symbols},
};

/// `result`, or else `None` with the mistake recorded.
#[track_caller]
pub(super) fn recorded<T>(
    g: &Builder,
    operator: &'static str,
    result: Result<T, Failure>,
) -> Option<T> {
    match result {
        Ok(value) => Some(value),
        Err(failure) => {
            g.0.fail(operator, failure);
            None
        }
    }
}

pub fn named<'g, T: Item<'g>>(name: &str, mut value: T) -> T {
    value.__view().each_tensor(name, &mut |name, tensor| _ = tensor.named(name));
    value
}

/// `clone`, which rustc does not call needless on a string.
pub trait Copied: Clone {
    fn __copied(&self) -> Self {
        self.clone()
    }
}

impl<T: Clone> Copied for T {}

pub fn integer<'g>(value: i64) -> Dim<'g> {
    value.into()
}

pub fn dim<'g>(value: impl IntoDim<'g>) -> Dim<'g> {
    Dim(value.into_dim())
}

pub fn scalar<'g>(value: impl IntoScalar<'g>) -> Scalar<'g> {
    Scalar::of(value)
}

/// `value as f32`.
pub fn cast_to_float<'g>(value: impl IntoScalar<'g>) -> Scalar<'g> {
    Scalar(value.into_cast())
}

pub fn condition<'g>(value: impl IntoCondition<'g>) -> Condition<'g> {
    value.into_condition()
}

pub fn list<T, const N: usize>(items: [T; N]) -> Vec<T> {
    items.into()
}

/// `[]`, which can only be a shape.
pub fn no_dims<'g>() -> Vec<Dim<'g>> {
    Vec::new()
}

/// A literal list of tensors, built one by one so that a stray element type is named in the error.
pub struct Tensors<'g, E>(pub Vec<Tensor<'g, E>>);

impl<'g, E> Tensors<'g, E> {
    pub fn of(first: Tensor<'g, E>) -> Self {
        Self(vec![first])
    }

    pub fn and(mut self, next: impl SameType<'g, E>) -> Self {
        self.0.push(Tensor::new(next.into_value()));
        self
    }
}

/// A shape with leading axes spliced in.
pub fn splice<'g, const N: usize>(parts: [Vec<Dim<'g>>; N]) -> Vec<Dim<'g>> {
    parts.concat()
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be indexed with `[..]`",
    label = "only lists can; a tensor takes `slice(s![..])`, and a tuple `.0`"
)]
pub trait List<T> {
    fn items(&self) -> &[T];
    fn items_mut(&mut self) -> &mut [T];
}

#[diagnostic::do_not_recommend]
impl<T> List<T> for Vec<T> {
    fn items(&self) -> &[T] {
        self
    }

    fn items_mut(&mut self) -> &mut [T] {
        self
    }
}

#[track_caller]
pub fn index<'g, T: Item<'g>>(g: &'g Builder, list: &impl List<T>, index: impl IntoDim<'g>) -> T {
    match position(g, list.items().len(), index) {
        Some(position) => list.items()[position].clone(),
        None => Item::__declare(&Slot::poisoned(&g.0)),
    }
}

/// The list comes last, since the index may be computed from it.
#[track_caller]
pub fn index_mut<'a, 'g, T: Item<'g>>(
    g: &'g Builder,
    index: impl IntoDim<'g>,
    list: &'a mut impl List<T>,
) -> Place<'a, T> {
    match position(g, list.items().len(), index) {
        Some(position) => Place::Item(&mut list.items_mut()[position]),
        None => Place::Poisoned(Item::__declare(&Slot::poisoned(&g.0))),
    }
}

/// An item of a list, or a stand-in where the index is wrong.
pub enum Place<'a, T> {
    Item(&'a mut T),
    Poisoned(T),
}

impl<T> Place<'_, T> {
    pub fn get(&mut self) -> &mut T {
        match self {
            Self::Item(item) => item,
            Self::Poisoned(item) => item,
        }
    }
}

#[track_caller]
fn position<'g>(g: &'g Builder, len: usize, index: impl IntoDim<'g>) -> Option<usize> {
    let position = index.into_dim().known("the index").and_then(|index| {
        rules::index_list(&mut Judge::new(Symbols::Open), &Poly::size(len), &Poly::int(index))?;
        Ok(index as usize)
    });
    recorded(g, "index", position)
}

/// The positions that a pattern of `N` items takes from a list, `rest` of them before its `..`.
#[expect(clippy::result_large_err, reason = "a `const fn` cannot box its error")]
pub(crate) const fn pattern_positions<const N: usize>(
    judge: &mut Judge,
    rest: Option<usize>,
    len: &Poly,
) -> Ruling<[Poly; N]> {
    let named = Poly::size(N);
    let fits = if rest.is_some() {
        judge.may_be_at_most(&named, len)
    } else {
        judge.may_equal(&named, len)
    };
    if !fits {
        return Err(Fault::new("the pattern names {} items, but the list has {}", &[named, *len]));
    }
    let mut positions = [Poly::ZERO; N];
    each!(i in 0, N => {
        positions[i] = match rest {
            Some(before) if i >= before => len.sub(&Poly::size(N - i)),
            _ => Poly::size(i),
        };
    });
    Ok(positions)
}

/// The items of a list that a pattern names.
#[track_caller]
pub fn unpack<'g, T: Item<'g>, const N: usize>(
    g: &'g Builder,
    rest: Option<usize>,
    list: impl IntoList<T>,
) -> [T; N] {
    let items = list.into_list();
    let positions =
        pattern_positions(&mut Judge::new(Symbols::Open), rest, &Poly::size(items.len()));
    match recorded(g, "let", positions.map_err(Failure::from)) {
        Some(positions) => {
            positions.map(|position| items[position.constant_term() as usize].clone())
        }
        None => std::array::from_fn(|_| T::__declare(&Slot::poisoned(&g.0))),
    }
}

#[track_caller]
pub fn range<'g>(g: &'g Builder, start: impl IntoDim<'g>, end: impl IntoDim<'g>) -> Vec<Dim<'g>> {
    let start = dim(start);
    let len = list_length((dim(end) - start).max(0).0, "the length of a range");
    (0..recorded(g, "for", len).unwrap_or(0))
        .map(|offset| Dim((start + offset).0.as_size()))
        .collect()
}

/// A list of `len` items, each made from its position.
#[track_caller]
pub fn generate<'g, T>(
    g: &'g Builder,
    len: impl IntoDim<'g>,
    item: impl FnMut(Dim<'g>) -> T,
) -> Vec<T> {
    let len = list_length(len.into_dim(), "the length of a list");
    (0..recorded(g, "list", len).unwrap_or(0)).map(Dim::from).map(item).collect()
}

/// What a `for` walks.
pub fn items<T>(list: impl IntoList<T>) -> Vec<T> {
    list.into_list()
}

/// What a method `len` gives: a list's is a `usize`, and a struct's may be anything.
pub trait Counted<'g> {
    type Value;

    fn value(self) -> Self::Value;
}

impl<'g> Counted<'g> for usize {
    type Value = Dim<'g>;

    fn value(self) -> Dim<'g> {
        self.into()
    }
}

impl<'g, T: Item<'g>> Counted<'g> for T {
    type Value = T;

    fn value(self) -> T {
        self
    }
}

pub fn counted<'g, T: Counted<'g>>(len: T) -> T::Value {
    len.value()
}

/// Gives lists and tuples the `slice` that tensors have, and tuples a `len`.
#[expect(clippy::len_without_is_empty, reason = "the language has no `is_empty`")]
pub trait SliceList<T: Clone>: IntoList<T> + Clone {
    fn len(&self) -> usize {
        self.clone().into_list().len()
    }

    #[track_caller]
    fn slice(&self, range: Slices<'_>) -> Vec<T> {
        let g = Builder::of(range.builder.expect("`graph!` gives its slices their graph"));
        g.slice_list(self.clone(), range)
    }
}

impl<T: Clone, L: IntoList<T> + Clone> SliceList<T> for L {}

pub fn slices<'g>(g: &'g Builder, slices: Slices<'g>) -> Slices<'g> {
    Slices { builder: Some(&g.0), ..slices }
}
