//! The values that a `graph!` body handles, seen without their Rust types.

use super::{condition::Condition, declare::Slot, signature::StructType, sizes::StructSizes};
use crate::{Dim, Scalar, Slices, Tensor, list::for_tuples};
use std::ops::RangeFull;
use tilewright_ir::{self as ir, DType, DTypeClass, Element};

pub enum View<'a, 'g> {
    Tensor(&'a mut ir::Value<'g>),
    /// With a view of each field.
    Struct(&'a mut StructSizes<'g>, &'static StructType, Vec<View<'a, 'g>>),
    /// A list or tuple.
    Items(Vec<View<'a, 'g>>),
    /// Holds one item or none.
    Optional(Vec<View<'a, 'g>>),
    Integer(ir::Dim<'g>),
    Other,
}

impl<'g> View<'_, 'g> {
    pub(super) fn builder(&self) -> Option<&'g ir::Builder> {
        match self {
            Self::Tensor(value) => Some(value.builder()),
            Self::Struct(sizes, ..) => Some(sizes.builder),
            Self::Items(items) | Self::Optional(items) => items.iter().find_map(Self::builder),
            Self::Integer(dim) => dim.builder(),
            Self::Other => None,
        }
    }

    pub(super) fn has_changing_methods(&self) -> bool {
        match self {
            Self::Struct(_, ty, _) if ty.has_changing_methods => true,
            Self::Struct(_, _, items) | Self::Items(items) | Self::Optional(items) => {
                items.iter().any(Self::has_changing_methods)
            }
            _ => false,
        }
    }

    /// Visits each tensor, with `name` extended by the fields and positions that lead to it.
    pub(super) fn each_tensor(&self, name: &str, visit: &mut impl FnMut(&str, ir::Value<'g>)) {
        match self {
            Self::Tensor(value) => visit(name, **value),
            Self::Optional(items) => items.iter().for_each(|item| item.each_tensor(name, visit)),
            Self::Items(items) => {
                for (index, item) in items.iter().enumerate() {
                    item.each_tensor(&format!("{name}.{index}"), visit);
                }
            }
            // The keys of a checkpoint would not do: two fields may share one.
            Self::Struct(_, ty, fields) => {
                for (member, field) in ty.fields.iter().zip(fields) {
                    field.each_tensor(&format!("{name}.{}", member.name), visit);
                }
            }
            Self::Integer(_) | Self::Other => {}
        }
    }
}

/// The view of a config: those parts of it that stand in types.
pub fn config_view<'a, 'g, const N: usize>(parts: [Dim<'g>; N]) -> View<'a, 'g> {
    View::Items(parts.map(|part| View::Integer(part.0)).into())
}

// A bound on `Parameters` puts the methods in scope, where plain names would clash with users' own.
#[diagnostic::on_unimplemented(
    message = "`graph!` has no values of type `{Self}`",
    label = "use plain Rust inside `escape!(..)`"
)]
pub trait Item<'g>: Clone {
    fn __view(&mut self) -> View<'_, 'g>;

    /// New inputs or parameters, or a poisoned value.
    fn __declare(slot: &Slot<'g>) -> Self;
}

#[diagnostic::do_not_recommend]
impl<'g, E: Element, S> Item<'g> for Tensor<'g, E, S> {
    fn __view(&mut self) -> View<'_, 'g> {
        View::Tensor(&mut self.value)
    }

    fn __declare(slot: &Slot<'g>) -> Self {
        Self::new(slot.tensor(E::DTYPE))
    }
}

#[diagnostic::do_not_recommend]
impl<'g, T: Item<'g>> Item<'g> for Vec<T> {
    fn __view(&mut self) -> View<'_, 'g> {
        View::Items(self.iter_mut().map(T::__view).collect())
    }

    fn __declare(slot: &Slot<'g>) -> Self {
        slot.items().iter().map(T::__declare).collect()
    }
}

#[diagnostic::do_not_recommend]
impl<'g, T: Item<'g>> Item<'g> for Option<T> {
    fn __view(&mut self) -> View<'_, 'g> {
        View::Optional(self.iter_mut().map(T::__view).collect())
    }

    fn __declare(slot: &Slot<'g>) -> Self {
        slot.present().as_ref().map(T::__declare)
    }
}

macro_rules! tuple {
    ($($item:ident $index:tt),*) => {
        #[diagnostic::do_not_recommend]
        impl<'g, $($item: Item<'g>),*> Item<'g> for ($($item,)*) {
            fn __view(&mut self) -> View<'_, 'g> {
                View::Items(vec![$(self.$index.__view()),*])
            }

            fn __declare(slot: &Slot<'g>) -> Self {
                ($($item::__declare(&slot.tuple_item($index)),)*)
            }
        }
    };
}

for_tuples!(tuple);

/// Values that are never inputs, so that only a stand-in for one is ever declared.
macro_rules! plain {
    ($($type:ty: $stand_in:expr, $view:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<'g> Item<'g> for $type {
            fn __view(&mut self) -> View<'_, 'g> {
                let view: fn(&Self) -> Option<ir::Dim<'g>> = $view;
                view(self).map_or(View::Other, View::Integer)
            }

            fn __declare(_: &Slot<'g>) -> Self {
                $stand_in
            }
        }
    )*};
}

plain! {
    Dim<'g>: Dim(ir::Dim::POISONED), |dim| Some(dim.0);
    Condition<'g>: Condition(ir::Dim::POISONED), |condition| Some(condition.0);
    Scalar<'g>: Dim(ir::Dim::POISONED).into(), |_| None;
    Slices<'g>: Slices::new([]), |_| None;
    DType: DType::F32, |_| None;
    DTypeClass: DTypeClass::Number, |_| None;
    &'static str: "", |_| None;
    RangeFull: .., |_| None;
}

#[diagnostic::do_not_recommend]
impl<'g> Item<'g> for () {
    fn __view(&mut self) -> View<'_, 'g> {
        View::Items(Vec::new())
    }

    fn __declare(_: &Slot<'g>) -> Self {}
}
