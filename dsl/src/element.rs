//! Families of element types, as traits for bounds and as values for conditions.

use half::{bf16, f16};
use tilewright_ir::{DType, DTypeClass, Element};

/// An element type with arithmetic: any but `bool`.
#[diagnostic::on_unimplemented(
    message = "this operator takes floats or integers, not {Self}",
    label = "convert with `cast`"
)]
pub trait Numeric: Element {}

/// `f16`, `bf16`, `f32` or `f64`.
#[diagnostic::on_unimplemented(
    message = "this operator takes floats, not {Self}",
    label = "convert with `cast::<f32>()`"
)]
pub trait Float: Numeric {}

/// An element type with bitwise operators: an integer or `bool`.
#[diagnostic::on_unimplemented(
    message = "this operator takes integers or bool, not {Self}",
    label = "convert with `cast`"
)]
pub trait Bits: Element {}

/// A signed or unsigned integer of 8 to 64 bits.
#[diagnostic::on_unimplemented(
    message = "this operator takes integers, not {Self}",
    label = "convert with `cast::<i64>()`"
)]
pub trait Integer: Numeric + Bits {}

macro_rules! members {
    ($family:ident: $($type:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl $family for $type {}
    )*};
}

members!(Numeric: f16, bf16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64);
members!(Float: f16, bf16, f32, f64);
members!(Bits: bool, i8, i16, i32, i64, u8, u16, u32, u64);
members!(Integer: i8, i16, i32, i64, u8, u16, u32, u64);

/// An element type, or a class of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    One(DType),
    Many(DTypeClass),
}

impl Class {
    pub(crate) const fn is_within(self, outer: Self) -> bool {
        match (self, outer) {
            (_, Self::Many(DTypeClass::Number)) => true,
            (Self::One(inner), Self::One(outer)) => inner as u8 == outer as u8,
            (Self::One(inner), Self::Many(outer)) => inner.class() as u8 == outer as u8,
            (Self::Many(inner), Self::Many(outer)) => inner as u8 == outer as u8,
            (Self::Many(inner), Self::One(outer)) => {
                matches!((inner, outer), (DTypeClass::Bool, DType::Bool))
            }
        }
    }
}

/// A [`DType`] or a [`DTypeClass`].
#[diagnostic::on_unimplemented(
    message = "`is_subclass` and `is_instance` take a type here, and `{Self}` is no type",
    label = "expected an element type such as `f32`, or a class such as `Float`"
)]
pub trait IntoClass {
    #[doc(hidden)]
    fn into_class(self) -> Class;
}

#[diagnostic::do_not_recommend]
impl IntoClass for DType {
    fn into_class(self) -> Class {
        Class::One(self)
    }
}

#[diagnostic::do_not_recommend]
impl IntoClass for DTypeClass {
    fn into_class(self) -> Class {
        Class::Many(self)
    }
}

/// A tensor or a scalar.
#[diagnostic::on_unimplemented(
    message = "`is_instance` takes a tensor or a scalar, not `{Self}`",
    label = "this has no element type"
)]
pub trait Instance {
    /// Its element type.
    const DTYPE: DType;
}

macro_rules! scalars {
    ($($type:ty: $dtype:ident),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Instance for $type {
            const DTYPE: DType = DType::$dtype;
        }
    )*};
}

scalars!(bool: Bool, f16: F16, bf16: BF16, f32: F32, f64: F64);
scalars!(i8: I8, i16: I16, i32: I32, i64: I64, isize: I64);
scalars!(u8: U8, u16: U16, u32: U32, u64: U64, usize: U64);

/// Whether every type of `inner` belongs to `outer`. A sized type matches only itself.
///
/// ```
/// use tilewright::{DType, DTypeClass, is_subclass};
///
/// assert!(is_subclass(DType::F16, DTypeClass::Float));
/// assert!(is_subclass(DTypeClass::Bool, DTypeClass::Number));
/// assert!(!is_subclass(DType::U8, DTypeClass::Int));
/// ```
pub fn is_subclass(inner: impl IntoClass, outer: impl IntoClass) -> bool {
    inner.into_class().is_within(outer.into_class())
}

/// Whether the element type of a tensor, or the type of a scalar, belongs to `class`.
///
/// ```
/// use tilewright::{Builder, DType, DTypeClass, is_instance};
///
/// let g = Builder::new();
/// assert!(is_instance(g.input::<i32>("ids", [4]), DTypeClass::Int));
/// assert!(!is_instance(5.0_f64, DType::F32));
/// ```
pub fn is_instance<T: Instance>(_value: T, class: impl IntoClass) -> bool {
    is_subclass(T::DTYPE, class)
}
