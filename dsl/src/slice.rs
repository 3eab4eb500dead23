//! What `s![..]` builds.

use crate::{Bits, IntoDim, Tensor};
use std::fmt;
use tilewright_ir::{
    self as ir, DType, DiagnosticKind, Failure,
    rules::{self, Cut, Judge, Poly, Symbols},
};

/// What to take from each axis. [`s!`](crate::s) builds it.
#[derive(Clone)]
pub struct Slices<'g> {
    pub(crate) cuts: Vec<Cut<ir::Dim<'g>>>,
    /// Inside `graph!`, where a list that is sliced wrongly records that.
    pub(crate) builder: Option<&'g ir::Builder>,
}

impl fmt::Debug for Slices<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cuts.fmt(f)
    }
}

impl<'g> Slices<'g> {
    #[doc(hidden)]
    pub fn new<const N: usize>(cuts: [Cut<ir::Dim<'g>>; N]) -> Self {
        Self { cuts: cuts.into(), builder: None }
    }

    /// The items that this takes from a list.
    pub(crate) fn of_list<T: Clone>(&self, items: &[T]) -> Result<Vec<T>, Failure> {
        let cuts = self.cuts.iter().map(|cut| {
            let mut known = Ok(());
            let cut = cut.map(|bound| {
                bound.known("the bound of a list's slice").map_or_else(
                    |failure| {
                        known = Err(failure);
                        Poly::UNKNOWN
                    },
                    Poly::int,
                )
            });
            known.map(|()| cut)
        });
        let cuts: Vec<_> = cuts.collect::<Result<_, _>>()?;
        let taken =
            rules::slice_list(&mut Judge::new(Symbols::Open), &Poly::size(items.len()), &cuts)?;
        let [Some(first), Some(step), Some(len)] =
            [taken.first, taken.step, taken.len].map(|n| n.as_int())
        else {
            return Err(Failure::new(DiagnosticKind::TooLarge, "a bound overflows"));
        };
        Ok((0..len).map(|index| items[(first + index * step) as usize].clone()).collect())
    }
}

/// A bound or step of a slice: an integer, a [`Dim`](crate::Dim), a `bool` (0 or 1), or a constant
/// tensor of one such element.
#[diagnostic::on_unimplemented(
    message = "slice indices are integers or bool, not `{Self}`",
    label = "expected an integer, a bool, or a constant tensor of one"
)]
pub trait SliceBound<'g> {
    #[doc(hidden)]
    fn into_position(self) -> ir::Dim<'g>;
}

/// What `s!` calls on each bound.
#[track_caller]
pub fn bound<'g>(value: impl SliceBound<'g>) -> ir::Dim<'g> {
    value.into_position()
}

#[diagnostic::do_not_recommend]
impl<'g, T: IntoDim<'g>> SliceBound<'g> for T {
    fn into_position(self) -> ir::Dim<'g> {
        self.into_dim()
    }
}

#[diagnostic::do_not_recommend]
impl<'g> SliceBound<'g> for bool {
    fn into_position(self) -> ir::Dim<'g> {
        ir::Dim::fixed(self.into())
    }
}

#[diagnostic::do_not_recommend]
impl<'g, E: Bits, S> SliceBound<'g> for Tensor<'g, E, S> {
    #[track_caller]
    fn into_position(self) -> ir::Dim<'g> {
        self.operator::<i64>("slice", &[], |x| Ok(x.reshape(&[]).cast(DType::I64))).value.element(0)
    }
}
