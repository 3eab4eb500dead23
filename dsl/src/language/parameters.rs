//! Structs of parameters.

use super::{
    declare::{Fields, Slot},
    item::Item,
    signature::StructType,
    sizes::Sizes,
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
        let (dims, ty) = (sizes.into_dims(), P::TYPE);
        let slot = Slot::root(&self.0, name, Sizes::default());
        if dims.len() != ty.variables.len() {
            let cause = format!("`{}` takes [{}], not {dims:?}", ty.name, ty.variables.join(", "));
            self.0.fail("parameter_struct", Failure::new(DiagnosticKind::Value, cause));
            return P::__declare(&slot);
        }
        P::from_fields(&slot.fields_of(ty, &dims))
    }
}
