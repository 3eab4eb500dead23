//! What can stand beside a tensor in an operator.

use crate::{
    Dim, Float, Integer, IntoDim, IntoScalar, Numeric, Scalar, Tensor, dim::for_integers,
    element::Instance, scalar::Real,
};
use half::{bf16, f16};
use tilewright_ir::{self as ir, DType, Element};

/// An operand whose type has been checked.
#[derive(Clone, Copy)]
pub enum Given<'g> {
    Tensor(ir::Value<'g>),
    Float(Real<'g>),
    Integer(ir::Dim<'g>),
}

impl<'g> Given<'g> {
    /// The tensors among `operands`, which messages show.
    pub(crate) fn tensors(operands: impl IntoIterator<Item = Self>) -> Vec<ir::Value<'g>> {
        let tensor = |given| if let Self::Tensor(value) = given { Some(value) } else { None };
        operands.into_iter().filter_map(tensor).collect()
    }

    /// A number becomes a tensor of rank 0 and of type `dtype`.
    pub(crate) fn to_tensor(self, builder: &'g ir::Builder, dtype: DType) -> ir::Value<'g> {
        match self {
            Self::Tensor(value) => value,
            Self::Float(real) => real.to_tensor(builder, dtype),
            Self::Integer(dim) => builder.integer_operand(dim, dtype),
        }
    }

    /// An operator on `operands` of element type `E`.
    #[track_caller]
    pub(crate) fn combine<E: Element, const N: usize>(
        builder: &'g ir::Builder,
        name: &'static str,
        operands: [Self; N],
        build: impl FnOnce([ir::Value<'g>; N]) -> ir::Value<'g>,
    ) -> ir::Value<'g> {
        builder.operator(name, &Self::tensors(operands), || {
            Ok(build(operands.map(|operand| operand.to_tensor(builder, E::DTYPE))))
        })
    }
}

/// A tensor of element type `E`, or a number that can become one.
///
/// A float stands only beside floats, and an integer or a [`Dim`] beside any number. It must fit:
/// a float type may round it, but not to zero or infinity, and takes no quotient of dimensions
/// that was rounded down.
#[diagnostic::on_unimplemented(
    message = "element types differ: a tensor of {E} cannot be combined with `{Self}`",
    label = "nothing converts silently; use `cast`"
)]
pub trait Operand<'g, E> {
    /// Its shape, which is `()` for a number.
    type Shape;

    #[doc(hidden)]
    fn into_given(self) -> Given<'g>;
}

#[diagnostic::do_not_recommend]
impl<'g, E, S> Operand<'g, E> for Tensor<'g, E, S> {
    type Shape = S;

    fn into_given(self) -> Given<'g> {
        Given::Tensor(self.value)
    }
}

/// One impl for all numbers gives a literal its shape before rustc has chosen its type.
#[diagnostic::do_not_recommend]
impl<'g, E, T: NoTensor + Beside<'g, E>> Operand<'g, E> for T {
    type Shape = ();

    fn into_given(self) -> Given<'g> {
        self.into_number()
    }
}

/// Tells coherence that no tensor is [`Beside`] anything, whatever `E` is.
pub trait NoTensor {}

/// A number that can stand beside a tensor of `E`.
pub trait Beside<'g, E> {
    fn into_number(self) -> Given<'g>;
}

macro_rules! floats {
    ($($type:ty),*) => {$(
        impl<'g> NoTensor for $type {}

        impl<'g, E: Float> Beside<'g, E> for $type {
            fn into_number(self) -> Given<'g> {
                Given::Float(self.into_real())
            }
        }
    )*};
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl<'g> NoTensor for $type {}

        impl<'g, E: Numeric> Beside<'g, E> for $type {
            fn into_number(self) -> Given<'g> {
                Given::Integer(self.into_dim())
            }
        }
    )*};
}

floats!(f16, bf16, f32, f64, Scalar<'g>);
integers!(Dim<'g>);
for_integers!(integers);

impl NoTensor for bool {}

impl<'g> Beside<'g, bool> for bool {
    fn into_number(self) -> Given<'g> {
        Given::Integer(ir::Dim::fixed(self.into()))
    }
}

/// A tensor of element type `E`, where a number will not do.
#[diagnostic::on_unimplemented(
    message = "types differ: a tensor of {E} needs another tensor of {E}, not `{Self}`",
    label = "nothing converts silently; use `cast` for another element type"
)]
pub trait SameType<'g, E> {
    /// Its shape.
    type Shape;

    #[doc(hidden)]
    fn into_value(self) -> ir::Value<'g>;
}

#[diagnostic::do_not_recommend]
impl<'g, E, S> SameType<'g, E> for Tensor<'g, E, S> {
    type Shape = S;

    fn into_value(self) -> ir::Value<'g> {
        self.value
    }
}

/// The element type of no tensor.
pub enum Decoy {}

// Where a single impl is for a tensor, rustc quotes it in every error about element types, which
// doubles their length. Where there is no other impl at all, it reports a plain type mismatch.
#[diagnostic::do_not_recommend]
impl<'g> Operand<'g, (Decoy,)> for Tensor<'g, Decoy> {
    type Shape = ();

    fn into_given(self) -> Given<'g> {
        Given::Tensor(self.value)
    }
}

#[diagnostic::do_not_recommend]
impl<'g> SameType<'g, (Decoy,)> for Tensor<'g, Decoy> {
    type Shape = ();

    fn into_value(self) -> ir::Value<'g> {
        self.value
    }
}

/// A limit of [`Tensor::clip`] or [`Tensor::clamp`]: an [`Operand`], or `None`.
#[diagnostic::on_unimplemented(
    message = "element types differ: a tensor of {E} cannot be limited by `{Self}`",
    label = "expected a number, a tensor of {E} or `None`"
)]
pub trait Bound<'g, E> {
    /// Its shape, which is `()` for a number or an `Option`.
    type Shape;

    #[doc(hidden)]
    fn into_bound(self) -> Option<Given<'g>>;
}

#[diagnostic::do_not_recommend]
impl<'g, E, T: Operand<'g, E> + Instance> Bound<'g, E> for T {
    type Shape = T::Shape;

    fn into_bound(self) -> Option<Given<'g>> {
        Some(self.into_given())
    }
}

#[diagnostic::do_not_recommend]
impl<'g, E> Bound<'g, E> for Option<Tensor<'g, E>> {
    type Shape = ();

    fn into_bound(self) -> Option<Given<'g>> {
        self.map(Operand::into_given)
    }
}

/// The mask of [`Tensor::attention`]: a `bool` tensor that is true where attention is allowed, a
/// tensor of `E` to add to the scores, or `None`.
#[diagnostic::on_unimplemented(
    message = "attention over {E} cannot be masked by `{Self}`",
    label = "expected a tensor of bool, a tensor of {E} or `None`"
)]
pub trait Mask<'g, E> {
    /// Its shape, which is `()` for an `Option`.
    type Shape;

    #[doc(hidden)]
    fn into_mask(self) -> Option<ir::Value<'g>>;
}

#[diagnostic::do_not_recommend]
impl<'g, E: Float, S> Mask<'g, E> for Tensor<'g, E, S> {
    type Shape = S;

    fn into_mask(self) -> Option<ir::Value<'g>> {
        Some(self.value)
    }
}

#[diagnostic::do_not_recommend]
impl<'g, E, S> Mask<'g, E> for Tensor<'g, bool, S> {
    type Shape = S;

    fn into_mask(self) -> Option<ir::Value<'g>> {
        Some(self.value)
    }
}

#[diagnostic::do_not_recommend]
impl<'g, E> Mask<'g, E> for Option<Tensor<'g, bool>> {
    type Shape = ();

    fn into_mask(self) -> Option<ir::Value<'g>> {
        self.map(|mask| mask.value)
    }
}

#[diagnostic::do_not_recommend]
impl<E: Element, S> Instance for Tensor<'_, E, S> {
    const DTYPE: DType = E::DTYPE;
}

#[diagnostic::do_not_recommend]
impl Instance for Scalar<'_> {
    const DTYPE: DType = DType::F64;
}

#[diagnostic::do_not_recommend]
impl Instance for Dim<'_> {
    const DTYPE: DType = DType::I64;
}

/// A place on an axis that the run may compute: an integer tensor of rank 0, the index of a loop, or
/// any other integer.
#[diagnostic::on_unimplemented(
    message = "a position is an integer, or a tensor of one, not `{Self}`",
    label = "expected an integer, or an integer tensor of rank 0"
)]
pub trait IntoPosition<'g> {
    /// Its shape, which is `()` for an integer.
    type Shape;

    #[doc(hidden)]
    fn into_position(self) -> Given<'g>;
}

#[diagnostic::do_not_recommend]
impl<'g, T: IntoDim<'g>> IntoPosition<'g> for T {
    type Shape = ();

    fn into_position(self) -> Given<'g> {
        Given::Integer(self.into_dim())
    }
}

#[diagnostic::do_not_recommend]
impl<'g, E: Integer, S> IntoPosition<'g> for Tensor<'g, E, S> {
    type Shape = S;

    fn into_position(self) -> Given<'g> {
        Given::Tensor(self.value)
    }
}
