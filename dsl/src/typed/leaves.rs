//! Inputs, parameters and constants of typed shapes.

use super::{
    operands::Fill,
    shape::{Shape, dims},
    size::Size,
};
use crate::{Builder, Dim, Operand, State, Tensor};
use ndarray::{ArrayBase, Data, Dimension};
use tilewright_ir::{Element, Init};

impl Builder {
    /// The value of a size, for arithmetic beside tensors and for operators on `Dyn` tensors.
    #[track_caller]
    pub fn size<N: Size>(&self) -> Dim<'_> {
        N::FORMULA.dim(self)
    }

    /// As [`input`](Self::input), of the shape `S`.
    #[track_caller]
    pub fn typed_input<E: Element, S: Shape>(&self, name: &str) -> Tensor<'_, E, S> {
        self.input(name, dims(S::SIZES, self)).assume()
    }

    /// As [`parameter`](Self::parameter), of the shape `S`.
    #[track_caller]
    pub fn typed_parameter<E: Element, S: Shape>(&self, name: &str) -> Tensor<'_, E, S> {
        self.typed_parameter_with(name, Init::Auto)
    }

    /// As [`parameter_with`](Self::parameter_with), of the shape `S`.
    #[track_caller]
    pub fn typed_parameter_with<E: Element, S: Shape>(
        &self,
        name: &str,
        init: Init,
    ) -> Tensor<'_, E, S> {
        self.parameter_with(name, dims(S::SIZES, self), init).assume()
    }

    /// As [`buffer`](Self::buffer), of the shape `S`.
    #[track_caller]
    pub fn typed_buffer<E: Element, S: Shape>(&self, name: &str, init: Init) -> Tensor<'_, E, S> {
        self.buffer(name, dims(S::SIZES, self), init).assume()
    }

    /// As [`state`](Self::state), of the shape `S`.
    #[track_caller]
    pub fn typed_state<E: Element, S: Shape>(
        &self,
        name: &str,
        init: Init,
    ) -> State<'_, Tensor<'_, E, S>> {
        State::new(self.state_tensor(name, dims(S::SIZES, self), init).assume())
    }

    /// As [`constant`](Self::constant). Validation checks that the array has the shape `S`.
    #[track_caller]
    pub fn typed_constant<E: Element, S: Shape>(
        &self,
        array: &ArrayBase<impl Data<Elem = E>, impl Dimension>,
    ) -> Tensor<'_, E, S> {
        self.constant(array).expect("typed_constant", "the array must be")
    }

    /// As [`full`](Self::full), of the shape `S`.
    #[track_caller]
    pub fn typed_full<'g, E: Element, S: Shape>(
        &'g self,
        value: impl Operand<'g, E, Shape: Fill>,
    ) -> Tensor<'g, E, S> {
        self.full(dims(S::SIZES, self), value).assume()
    }

    /// As [`zeros`](Self::zeros), of the shape `S`.
    #[track_caller]
    pub fn typed_zeros<E: Element, S: Shape>(&self) -> Tensor<'_, E, S> {
        self.zeros(dims(S::SIZES, self)).assume()
    }

    /// As [`ones`](Self::ones), of the shape `S`.
    #[track_caller]
    pub fn typed_ones<E: Element, S: Shape>(&self) -> Tensor<'_, E, S> {
        self.ones(dims(S::SIZES, self)).assume()
    }

    /// The vector `0, 1, .. N - 1`.
    #[track_caller]
    pub fn typed_arange<N: Size>(&self) -> Tensor<'_, i64, (N,)> {
        self.arange(self.size::<N>()).assume()
    }
}
