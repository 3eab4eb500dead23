//! Tensors that a graph changes, and that stay on the target between runs.

use super::{
    carried::{Carried, Contents},
    item::Item,
};
use crate::{Builder, IntoShape, Tensor};
use std::{
    fmt,
    ops::{Deref, DerefMut},
};
use tilewright_ir::{self as ir, Element, Init, Origin, Place, caller_place, origin_at};

/// Tensors that each batch leaves as they were last assigned. [`Builder::state`] and
/// [`Builder::state_struct`] make them.
///
/// It dereferences to its value, so `&mut state` suits a `&mut` argument of a `graph!` function.
/// Dropping it adds the updates to the graph. It borrows the builder until then, so they cannot
/// be forgotten:
///
/// ```compile_fail,E0505
/// # use tilewright::{Init, prelude::*};
/// let g = Builder::new();
/// let mut runs = g.state::<i64>("runs", [1], Init::Auto);
/// *runs += 1;
/// g.finish(); // `drop(runs)` has to come first.
/// ```
pub struct State<'g, T: Carried<'g>> {
    value: T,
    stored: Contents<'g>,
    place: Place,
}

impl Builder {
    /// Adds a tensor that stays on the target between runs, and is not saved. It starts as `init`
    /// says, which for [`Init::Auto`] is zeros, and each batch leaves in it what was last assigned.
    ///
    /// ```
    /// # use tilewright::{Init, prelude::*};
    /// # let g = Builder::new();
    /// let mut runs = g.state::<i64>("runs", [1], Init::Auto);
    /// *runs += 1;
    /// g.output("y", *runs);
    /// drop(runs);
    /// let mut session = Session::builder(&g.finish()).build().unwrap();
    /// session.run(Inputs::new()).unwrap();
    /// assert_eq!(session.run(Inputs::new()).unwrap()[0].to_vec::<i64>().unwrap(), [2]);
    /// ```
    #[track_caller]
    pub fn state<'g, E: Element>(
        &'g self,
        name: &str,
        shape: impl IntoShape<'g>,
        init: Init,
    ) -> State<'g, Tensor<'g, E>> {
        State::new(self.state_tensor(name, shape, init))
    }
}

impl<'g, T: Carried<'g>> State<'g, T> {
    /// Keeps what is assigned to tensors that exist already, such as a [`Builder::buffer`].
    /// Validation reports one that is assigned and is no parameter, buffer or state.
    #[track_caller]
    pub fn new(stored: T) -> Self {
        Self::at(caller_place(), stored)
    }

    pub(super) fn at(place: Place, mut value: T) -> Self {
        Self { stored: Contents::of(&mut value), value, place }
    }
}

impl<'g, T: Carried<'g>> Deref for State<'g, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<'g, T: Carried<'g>> DerefMut for State<'g, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

impl<'g, T: Carried<'g> + fmt::Debug> fmt::Debug for State<'g, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

impl<'g, T: Carried<'g>> Drop for State<'g, T> {
    fn drop(&mut self) {
        let (next, origin) =
            (Contents::of(&mut self.value), origin_at("state", self.place.clone()));
        let Some(first) = self.stored.tensors.iter().chain(&next.tensors).next() else { return };
        let builder = first.builder();
        if let Err(failure) = self.stored.admit(&next, "the state") {
            builder.operator_at(origin, &[], || Err(failure));
            return;
        }
        for (&stored, &next) in self.stored.tensors.iter().zip(&next.tensors) {
            if !next.is(stored) {
                let next = kept(&origin, "the state", stored, next);
                builder.operator_at(origin.clone(), &[next], || {
                    builder.update(stored, next);
                    Ok(next)
                });
            }
        }
    }
}

/// `*place = value`, which must keep every shape. `name` is how the place is written.
#[track_caller]
pub fn assign<'g, T: Item<'g>>(g: &'g Builder, name: &str, mut value: T, place: &mut T) {
    let (old, new, subject) = (Contents::of(place), Contents::of(&mut value), format!("`{name}`"));
    if let Err(failure) = old.admit(&new, &subject) {
        g.0.fail("assign", failure);
        return;
    }
    let origin = origin_at("assign", caller_place());
    let pairs = old.tensors.iter().zip(new.tensors);
    old.restore(place, &mut pairs.map(|(&old, new)| kept(&origin, &subject, old, new)));
}

/// `new`, which must have the shape of `old`.
fn kept<'g>(
    origin: &Origin,
    subject: &str,
    old: ir::Value<'g>,
    new: ir::Value<'g>,
) -> ir::Value<'g> {
    if new.is(old) {
        return old;
    }
    old.builder().operator_at(origin.clone(), &[old, new], || {
        Ok(new.expect("", &format!("{subject} must stay"), old.dtype(), &old.dims()))
    })
}
