//! Structs of parameters.

use super::{
    declare::{Fields, Slot},
    item::Item,
    signature::StructType,
    sizes::Sizes,
    state::State,
};
use crate::{Builder, IntoShape};
use tilewright_ir::{DiagnosticKind, Failure};

/// A struct of parameters. `graph!` implements it for each struct that it defines, and nothing
/// else may. [`Builder::parameter_struct`] makes one in plain Rust.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a struct of parameters",
    label = "define it inside `graph!`"
)]
pub trait Parameters<'g>: Item<'g> {
    #[doc(hidden)]
    const TYPE: &'static StructType;

    #[doc(hidden)]
    fn from_fields(fields: &Fields<'g>) -> Self;
}

/// Names the type of one field through those of all. If any of them is unknown, so is each, and
/// rustc does not go on to blame the others for not being `Copy`.
pub trait HasField<Field> {
    type Field;
}

impl<All, Field> HasField<Field> for All {
    type Field = Field;
}

impl Builder {
    /// Adds the parameters of a struct from `graph!`, named `name.field`. `sizes` are the struct's
    /// dimensions and depths, in order. Validation reports a wrong number of them.
    ///
    /// ```
    /// use tilewright::prelude::*;
    ///
    /// let g = Builder::new();
    /// let layer: nn::Linear = g.parameter_struct("head", [784, 10]);
    /// g.output("y", nn::linear(g.input("x", [32, 784]), layer));
    /// assert_eq!(g.finish().parameters()[1].to_string(), "head.bias: f32[10]");
    /// ```
    #[track_caller]
    pub fn parameter_struct<'g, P: Parameters<'g>>(
        &'g self,
        name: &str,
        sizes: impl IntoShape<'g>,
    ) -> P {
        self.declared("parameter_struct", Slot::root(&self.0, name, Sizes::default()), sizes)
    }

    /// As [`parameter_struct`](Self::parameter_struct), for what a `&mut` argument takes. Its
    /// tensors are [`State`], but for those marked `#[param(buffer)]`.
    ///
    /// ```
    /// use tilewright::prelude::*;
    ///
    /// graph!(
    ///     struct Sum<D> {
    ///         total: Tensor![f32, D],
    ///     }
    ///
    ///     fn add<D>(x: Tensor![f32, D], sum: &mut Sum<D>) -> Tensor![f32, D] {
    ///         sum.total += x;
    ///         sum.total
    ///     }
    /// );
    ///
    /// let g = Builder::new();
    /// g.output("y", add(g.input("x", [4]), &mut g.state_struct::<Sum>("sum", [4])));
    /// assert_eq!(g.finish().state()[0].to_string(), "sum.total: f32[4]");
    /// ```
    #[track_caller]
    pub fn state_struct<'g, P: Parameters<'g>>(
        &'g self,
        name: &str,
        sizes: impl IntoShape<'g>,
    ) -> State<'g, P> {
        let slot = Slot::root(&self.0, name, Sizes::default()).for_state();
        State::new(self.declared("state_struct", slot, sizes))
    }

    #[track_caller]
    fn declared<'g, P: Parameters<'g>>(
        &'g self,
        operator: &'static str,
        slot: Slot<'g>,
        sizes: impl IntoShape<'g>,
    ) -> P {
        let (dims, ty) = (sizes.into_dims(), P::TYPE);
        if dims.len() != ty.variables.len() {
            let cause = format!("`{}` takes [{}], not {dims:?}", ty.name, ty.variables.join(", "));
            self.0.fail(operator, Failure::new(DiagnosticKind::Value, cause));
            return P::__declare(&slot);
        }
        P::from_fields(&slot.fields_of(ty, &dims))
    }
}
