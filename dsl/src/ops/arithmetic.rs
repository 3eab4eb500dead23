//! Rust's operators on tensors.

use crate::{
    Bits, Dim, Float, Integer, Numeric, Operand, Scalar, Tensor,
    operand::Given,
    typed::{
        Shaped,
        bounds::{Absorb, Broadcast},
    },
};
use std::ops;

// One impl over `Operand` gives far shorter errors than one for tensors and one for each scalar,
// and so does one impl for `Dyn` and typed shapes alike.
macro_rules! infix {
    ($bound:ident: $($trait:ident $method:ident $assign:ident $assign_method:ident $name:literal),*) => {$(
        impl<'g, E: $bound, S: Broadcast<R::Shape>, R: Operand<'g, E>> ops::$trait<R> for Tensor<'g, E, S> {
            type Output = Shaped<'g, E, S::Output>;

            #[track_caller]
            fn $method(self, other: R) -> Self::Output {
                let (builder, operands) = (self.value.builder(), [self.into_given(), other.into_given()]);
                Tensor::new(Given::combine::<E, _>(builder, $name, operands, |[a, b]| ops::$trait::$method(a, b)))
            }
        }

        impl<'g, E: $bound, S: Absorb<R::Shape>, R: Operand<'g, E>> ops::$assign<R> for Tensor<'g, E, S> {
            #[track_caller]
            fn $assign_method(&mut self, other: R) {
                *self = ops::$trait::$method(self.into_dyn(), other).assume();
            }
        }
    )*};
}

infix!(Numeric:
    Add add AddAssign add_assign "add",
    Sub sub SubAssign sub_assign "sub",
    Mul mul MulAssign mul_assign "mul",
    Div div DivAssign div_assign "div",
    Rem rem RemAssign rem_assign "rem"
);
infix!(Bits:
    BitAnd bitand BitAndAssign bitand_assign "and",
    BitOr bitor BitOrAssign bitor_assign "or",
    BitXor bitxor BitXorAssign bitxor_assign "xor"
);
infix!(Integer: Shl shl ShlAssign shl_assign "shl", Shr shr ShrAssign shr_assign "shr");

// With a second float or integer type on the left, `(1.0 - x).relu()` would be ambiguous.
macro_rules! number_on_the_left {
    ($($trait:ident $method:ident),*) => {$(
        number_on_the_left!(@for $trait $method Float f64);
        number_on_the_left!(@for $trait $method Float Scalar<'g>);
        number_on_the_left!(@for $trait $method Numeric usize);
        number_on_the_left!(@for $trait $method Numeric Dim<'g>);
    )*};
    (@for $trait:ident $method:ident $bound:ident $left:ty) => {
        #[diagnostic::do_not_recommend]
        impl<'g, E: $bound, S> ops::$trait<Tensor<'g, E, S>> for $left {
            type Output = Tensor<'g, E, S>;

            #[track_caller]
            fn $method(self, other: Tensor<'g, E, S>) -> Self::Output {
                let operands = [Operand::<E>::into_given(self), other.into_given()];
                let (builder, name) = (other.value.builder(), stringify!($method));
                Tensor::new(Given::combine::<E, _>(builder, name, operands, |[a, b]| ops::$trait::$method(a, b)))
            }
        }
    };
}

number_on_the_left!(Add add, Sub sub, Mul mul, Div div, Rem rem);

impl<E: Numeric, S> ops::Neg for Tensor<'_, E, S> {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        Self::new(-self.value)
    }
}

impl<E: Bits, S> ops::Not for Tensor<'_, E, S> {
    type Output = Self;

    #[track_caller]
    fn not(self) -> Self {
        Self::new(!self.value)
    }
}
