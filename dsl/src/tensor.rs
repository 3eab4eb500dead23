//! The tensor handle.

use crate::{Dim, IntoAxis};
use std::{fmt, marker::PhantomData};
use tilewright_ir::{self as ir, DType, Element};

/// The shape of a tensor whose shape is not part of its type. Validation checks it instead.
#[derive(Clone, Copy, Debug)]
pub enum Dyn {}

/// A tensor of elements `E` and shape `S`, in the graph that it borrows.
///
/// It is a handle to a node, and holds no values. Operators never panic and return no `Result`:
/// one that fails records why and where, and validation reports that.
///
/// Arithmetic and bitwise operators take a tensor of the same element type, which broadcasts as in
/// numpy, or a number. An axis may be negative, and then counts from the end.
///
/// ```
/// # use tilewright::{ndarray::array, prelude::*};
/// let g = Builder::new();
/// let x = g.constant(&array![7, -7]);
/// assert_eq!((-x * 2 + 1).eval().unwrap(), array![-13, 15].into_dyn());
/// assert_eq!((x / 2 - x % 2).eval().unwrap(), array![2, -2].into_dyn());
/// assert_eq!(((x >> 1) & 6).eval().unwrap(), array![2, 4].into_dyn());
/// assert_eq!((!x.gt(0)).eval().unwrap(), array![false, true].into_dyn());
/// ```
#[must_use]
pub struct Tensor<'g, E, S = Dyn> {
    pub(crate) value: ir::Value<'g>,
    marker: PhantomData<fn() -> (E, S)>,
}

impl<E, S> Clone for Tensor<'_, E, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<E, S> Copy for Tensor<'_, E, S> {}

/// Prints the element type and the shape, as `f32[B, 784]`.
impl<E, S> fmt::Debug for Tensor<'_, E, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

impl<'g, E, S> Tensor<'g, E, S> {
    pub(crate) fn new(value: ir::Value<'g>) -> Self {
        Self { value, marker: PhantomData }
    }

    /// An operator on this tensor and `others`, which fails if its arguments do.
    #[track_caller]
    pub(crate) fn operator<R>(
        self,
        name: &'static str,
        others: &[ir::Value<'g>],
        build: impl FnOnce(ir::Value<'g>) -> ir::Built<'g>,
    ) -> Tensor<'g, R> {
        Tensor::new(self.value.operator(name, others, || build(self.value)))
    }

    /// Gives it a name for messages, reports and anchors, as `let` does in `graph!`.
    pub fn named(self, name: &str) -> Self {
        Self::new(self.value.named(name))
    }

    /// Labels the operator that made it, for messages and reports.
    pub fn label(self, label: &str) -> Self {
        Self::new(self.value.label(label))
    }
}

impl<'g, E: Element, S> Tensor<'g, E, S> {
    /// The element type.
    pub fn dtype(self) -> DType {
        E::DTYPE
    }

    /// The length of an axis. If there is no such axis, whatever uses the result fails.
    pub fn dim(self, axis: impl IntoAxis<'g>) -> Dim<'g> {
        Dim(match axis.into_axis() {
            Ok(axis) => self.value.dim(axis),
            Err(ir::Failure::Poisoned) => ir::Dim::POISONED,
            Err(_) => ir::Dim::invalid(
                ir::DiagnosticKind::NotConstant,
                "the axis of a `dim` is not known",
            ),
        })
    }

    /// The length of each axis. A tensor whose operator failed has none, so use [`dim`](Self::dim)
    /// for one axis, where indexing this list could panic.
    pub fn shape(self) -> Vec<Dim<'g>> {
        self.value.dims().into_iter().map(Dim).collect()
    }
}
