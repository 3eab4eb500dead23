//! Between typed shapes and `Dyn`.

use super::shape::{Shape, dims};
use crate::Tensor;
use tilewright_ir::{Element, Value};

/// `Tensor<'g, E, S>`, as an operator returns it.
///
/// Where a mistake leaves `S` unknown, rustc knows nothing of this type either, and so reports no
/// second error about the methods called on it.
pub type Shaped<'g, E, S> = <S as Known>::Tensor<'g, E>;

pub trait Known {
    type Tensor<'g, E>;
}

impl<S> Known for S {
    type Tensor<'g, E> = Tensor<'g, E, S>;
}

impl<'g, E, S> Tensor<'g, E, S> {
    /// The same tensor without its shape in its type, as `graph!` functions take it.
    pub fn into_dyn(self) -> Tensor<'g, E> {
        self.assume()
    }

    /// The same tensor as one of the shape `T`, which trait bounds have proved it to have.
    pub(crate) fn assume<T>(self) -> Tensor<'g, E, T> {
        Tensor::new(self.value)
    }
}

impl<'g, E: Element, S> Tensor<'g, E, S> {
    /// The same tensor with the shape `T` in its type. Validation checks that it has that shape.
    ///
    /// ```
    /// use tilewright::{prelude::*, typed::*};
    ///
    /// let g = Builder::new();
    /// let x = g.input::<f32>("x", [2, 3]);
    /// g.output("y", x.into_typed::<(Const<3>, Const<2>)>());
    /// let error = g.finish().check(&Bindings::new()).unwrap_err();
    /// assert!(error.to_string().ends_with("the tensor must be f32[3, 2]: x is f32[2, 3]"));
    /// ```
    #[track_caller]
    pub fn into_typed<T: Shape>(self) -> Tensor<'g, E, T> {
        self.into_dyn().expect("into_typed", "the tensor must be")
    }

    /// An operator on this tensor and `others`, whose result the caller states to have the shape
    /// `T`. Validation checks what `cargo build` had to defer of that.
    #[track_caller]
    pub(crate) fn stated<R: Element, T: Shape>(
        self,
        name: &'static str,
        others: &[Value<'g>],
        build: impl FnOnce(Tensor<'g, E>) -> Tensor<'g, R>,
    ) -> Tensor<'g, R, T> {
        // Outside the closure, a symbol that is new is declared at the caller's line.
        dims(T::SIZES, self.builder());
        let checked = |x| build(Tensor::new(x)).expect::<T>(name, "the result must be");
        self.operator::<R>(name, others, |x| Ok(checked(x).value)).assume()
    }
}

impl<'g, E: Element> Tensor<'g, E> {
    #[track_caller]
    pub(crate) fn expect<T: Shape>(self, operator: &'static str, claim: &str) -> Tensor<'g, E, T> {
        let shape: Vec<_> = dims(T::SIZES, self.builder()).iter().map(|dim| dim.0).collect();
        Tensor::new(self.value.expect(operator, claim, E::DTYPE, &shape))
    }
}
