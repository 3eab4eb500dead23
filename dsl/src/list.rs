//! Tuples, arrays and `Vec`s, taken alike.

use tilewright_ir::{self as ir, DiagnosticKind, Failure};

/// The most items that a list, and the most turns that a loop, can have.
pub(crate) const MAX_LIST_LENGTH: usize = 1 << 16;

/// `len` as the length of a list. `what` is for messages.
pub(crate) fn list_length(len: ir::Dim, what: &str) -> Result<usize, Failure> {
    let len = len.known(what)?;
    usize::try_from(len).ok().filter(|&len| len <= MAX_LIST_LENGTH).ok_or_else(|| {
        Failure::new(
            DiagnosticKind::Value,
            format!("{what} is {len}, outside 0..={MAX_LIST_LENGTH}"),
        )
    })
}

/// A `Vec`, an array, or a tuple whose items all have the type `T`.
#[diagnostic::on_unimplemented(
    message = "expected a list or tuple of `{T}`, found `{Self}`",
    label = "all items must have one type"
)]
pub trait IntoList<T>: sealed::Sealed {
    /// The items, in order.
    fn into_list(self) -> Vec<T>;
}

mod sealed {
    pub trait Sealed {}
}

impl<T> sealed::Sealed for Vec<T> {}

#[diagnostic::do_not_recommend]
impl<T> IntoList<T> for Vec<T> {
    fn into_list(self) -> Vec<T> {
        self
    }
}

impl<T, const N: usize> sealed::Sealed for [T; N] {}

#[diagnostic::do_not_recommend]
impl<T, const N: usize> IntoList<T> for [T; N] {
    fn into_list(self) -> Vec<T> {
        self.into()
    }
}

/// Calls `$apply!` once for each length of tuple from 1 to 12, with a type and an index for each item.
macro_rules! for_tuples {
    ($apply:ident) => {
        $crate::list::for_tuples!($apply; ; A 0 B 1 C 2 D 3 F 4 G 5 H 6 I 7 J 8 K 9 L 10 M 11);
    };
    ($apply:ident; $($done:ident $index:tt)*; $next:ident $next_index:tt $($rest:tt)*) => {
        $apply!($($done $index,)* $next $next_index);
        $crate::list::for_tuples!($apply; $($done $index)* $next $next_index; $($rest)*);
    };
    ($apply:ident; $($done:ident $index:tt)*;) => {};
}
pub(crate) use for_tuples;

macro_rules! tuple {
    (@item $ignored:ident) => { T };
    ($($item:ident $index:tt),*) => {
        impl<$($item),*> sealed::Sealed for ($($item,)*) {}

        #[diagnostic::do_not_recommend]
        impl<T> IntoList<T> for ($(tuple!(@item $item),)*) {
            fn into_list(self) -> Vec<T> {
                vec![$(self.$index),*]
            }
        }
    };
}

for_tuples!(tuple);
