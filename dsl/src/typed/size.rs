//! The length of one axis, as a type.

use crate::{Builder, Dim};
use tilewright_ir::{self as ir, rules::DimOp};

/// A size as data, which both compile-time checks and the running builder read.
#[derive(Clone, Copy, Debug)]
pub enum Formula {
    Fixed(usize),
    Signed(i64),
    Symbol(&'static str),
    Apply(DimOp, &'static Formula, &'static Formula),
}

impl Formula {
    #[track_caller]
    pub(crate) fn dim(self, g: &Builder) -> Dim<'_> {
        Dim(match self {
            Self::Fixed(value) => ir::Dim::from_integer(value),
            Self::Signed(value) => ir::Dim::fixed(value),
            Self::Symbol(name) => g.0.symbol(name),
            Self::Apply(op, a, b) => a.dim(g).0.apply(op, b.dim(g).0),
        })
    }
}

/// The length of an axis: a [`Const`], [`One`], a [`Symbol`], or arithmetic on those.
///
/// Two sizes are equal to `cargo check` only if they are the same type. Each has one value, its
/// `default()`, for operators that take a size as an argument.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the size of an axis",
    label = "expected `Const<N>`, `One`, a name from `symbols!`, or arithmetic such as `Times<A, B>`"
)]
pub trait Size:
    Copy + Default + Stretch<Self, Output = Self> + Stretch<One, Output = Self>
{
    #[doc(hidden)]
    const FORMULA: Formula;
}

/// A size that is a number. `Const<1>` does not broadcast; [`One`] does.
///
/// rustc's messages call it by its second name, `Len`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Const<const N: usize>;

/// The size 1, which broadcasts to any other.
#[derive(Clone, Copy, Debug, Default)]
pub struct One;

/// A size that a session binds by its name. [`symbols!`](crate::symbols) declares one.
pub trait Symbol: Copy + Default {
    /// The name that messages show and sessions bind.
    const NAME: &'static str;
}

/// Declares [`Symbol`](crate::typed::Symbol)s: sizes that a session binds by their names.
///
/// ```
/// use tilewright::{prelude::*, typed::*};
///
/// symbols!(Batch, pub Time);
///
/// let g = Builder::new();
/// assert_eq!(format!("{:?}", g.typed_input::<i64, (Batch, Time)>("ids")), "i64[Batch, Time]");
/// ```
#[macro_export]
macro_rules! symbols {
    ($($(#[$attribute:meta])* $visibility:vis $name:ident),+ $(,)?) => {$(
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, Default)]
        $visibility struct $name;

        impl $crate::typed::Symbol for $name {
            const NAME: &'static str = ::core::stringify!($name);
        }
    )+};
}

/// Any size but [`One`].
pub trait Rigid: Copy + Default {
    const LENGTH: Formula;
}

impl<const N: usize> Rigid for Const<N> {
    const LENGTH: Formula = Formula::Fixed(N);
}

impl<T: Symbol> Rigid for T {
    const LENGTH: Formula = Formula::Symbol(T::NAME);
}

macro_rules! arithmetic {
    ($($(#[$doc:meta])* $name:ident $op:ident)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default)]
        pub struct $name<A, B>(A, B);

        impl<A: Size, B: Size> Rigid for $name<A, B> {
            const LENGTH: Formula = Formula::Apply(DimOp::$op, &A::FORMULA, &B::FORMULA);
        }
    )*};
}

arithmetic! {
    /// The size `A + B`.
    Plus Add
    /// The size `A - B`.
    Minus Sub
    /// The size `A * B`.
    Times Mul
    /// The size `A / B`, rounded down.
    Over Div
}

#[diagnostic::do_not_recommend]
impl<T: Rigid> Size for T {
    const FORMULA: Formula = T::LENGTH;
}

#[diagnostic::do_not_recommend]
impl Size for One {
    const FORMULA: Formula = Formula::Fixed(1);
}

/// Broadcasting on one axis. As supertraits of [`Size`], its laws need no bounds in generic code.
pub trait Stretch<Other> {
    type Output;
}

impl<T: Rigid> Stretch<T> for T {
    type Output = T;
}

impl<T: Rigid> Stretch<One> for T {
    type Output = T;
}

impl<T> Stretch<T> for One {
    type Output = T;
}

/// The sizes that are 1.
pub trait Unit {}

impl Unit for One {}

impl Unit for Const<1> {}
