//! Values as the tensors in them, which is how state and regions take them.

use super::{
    item::{Item, View},
    sizes::StructSizes,
};
use crate::Builder;
use tilewright_ir::{self as ir, DiagnosticKind, Failure};

/// What can be state, or pass through a branch or loop: a tensor, a struct from `graph!`, or a
/// tuple, `Vec` or `Option` of them. Validation reports a plain number among them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be state, or pass through a branch or loop",
    label = "expected tensors or structs from `graph!`, alone or in tuples and `Vec`s"
)]
pub trait Carried<'g>: Item<'g> {}

#[diagnostic::do_not_recommend]
impl<'g, T: Item<'g>> Carried<'g> for T {}

/// An [`Item`] without its type.
pub trait Variable<'g> {
    fn view(&mut self) -> View<'_, 'g>;
}

#[diagnostic::do_not_recommend]
impl<'g, T: Item<'g>> Variable<'g> for T {
    fn view(&mut self) -> View<'_, 'g> {
        self.__view()
    }
}

/// A variable whose methods a branch or loop calls. It passes through only if one could change it.
pub struct Receiver<'a, T>(pub &'a mut T);

impl<'g, T: Item<'g>> Variable<'g> for Receiver<'_, T> {
    fn view(&mut self) -> View<'_, 'g> {
        Some(self.0.__view()).filter(View::has_changing_methods).unwrap_or(View::Items(Vec::new()))
    }
}

/// What a value holds.
#[derive(Clone, Default)]
pub(crate) struct Contents<'g> {
    pub(crate) tensors: Vec<ir::Value<'g>>,
    structs: Vec<StructSizes<'g>>,
    /// Of each list, tuple and option.
    lengths: Vec<usize>,
    has_plain_value: bool,
}

impl<'g> Contents<'g> {
    pub(crate) fn of(value: &mut dyn Variable<'g>) -> Self {
        let mut contents = Self::default();
        walk(&mut value.view(), &mut |view| match view {
            View::Tensor(value) => contents.tensors.push(**value),
            View::Struct(sizes, ..) => contents.structs.push(**sizes),
            View::Items(items) | View::Optional(items) => contents.lengths.push(items.len()),
            View::Integer(_) | View::Other => contents.has_plain_value = true,
        });
        contents
    }

    /// Makes `value` what this was taken from, with other tensors.
    pub(crate) fn restore(
        &self,
        value: &mut dyn Variable<'g>,
        tensors: &mut dyn Iterator<Item = ir::Value<'g>>,
    ) {
        let mut structs = self.structs.iter();
        walk(&mut value.view(), &mut |view| match view {
            View::Tensor(value) => **value = tensors.next().unwrap_or(**value),
            View::Struct(sizes, ..) => **sizes = *structs.next().unwrap_or(sizes),
            _ => {}
        });
    }

    /// Fails unless `next` differs from this in nothing but its tensors. `subject` names both.
    pub(crate) fn admit(&self, next: &Self, subject: &str) -> Result<(), Failure> {
        let cause = if self.has_plain_value || next.has_plain_value {
            format!("{subject} holds a plain value, where only tensors can change")
        } else if self.lengths != next.lengths {
            format!("a list or option in {subject} must keep its length")
        } else {
            return Ok(());
        };
        Err(Failure::new(DiagnosticKind::Value, cause))
    }

    /// The tensors of `next`, or poisoned ones if `operator` cannot put them in the place of these.
    #[track_caller]
    pub(crate) fn successors(
        &self,
        g: &'g Builder,
        operator: &'static str,
        next: Self,
        subject: &str,
    ) -> Vec<ir::Value<'g>> {
        match self.admit(&next, subject) {
            Ok(()) => next.tensors,
            Err(failure) => vec![g.0.fail(operator, failure); self.tensors.len()],
        }
    }
}

fn walk<'a, 'g>(view: &mut View<'a, 'g>, visit: &mut impl FnMut(&mut View<'a, 'g>)) {
    visit(view);
    if let View::Struct(_, _, items) | View::Items(items) | View::Optional(items) = view {
        items.iter_mut().for_each(|item| walk(item, visit));
    }
}
