//! Operators that name their axes in a pattern.

use crate::{
    Dim, IntoDim, Tensor,
    replay::{MethodCall, Replay, Step},
    typed::shape::Shape,
};
use tilewright_ir::{self as ir, Element};

operators! {
    impl<'g, E: Element> Tensor<'g, E> {
        /// Splits, reorders and merges axes, as one of einops' patterns says.
        ///
        /// Each side of `->` names the axes in order. Names in parentheses share an axis, in which
        /// the last runs fastest. `1` or `()` is an axis of length 1, and `...` any number of axes.
        /// All names but one of a group on the left need a size. `graph!` takes those as
        /// `x.rearrange("b (h d) -> b h d", h = 4)`.
        ///
        /// ```
        /// # use tilewright::{ndarray::array, prelude::*};
        /// # let g = Builder::new();
        /// let x = g.constant(&array![[1, 2, 3, 4], [5, 6, 7, 8]]);
        /// let heads = x.rearrange("t (h d) -> h t d", [("h", 2)]);
        /// assert_eq!(heads.eval().unwrap(), array![[[1, 2], [5, 6]], [[3, 4], [7, 8]]].into_dyn());
        /// assert_eq!(format!("{:?}", heads.rearrange("h ... -> 1 (...) h", [])), "i32[1, 4, 2]");
        /// ```
        pub fn rearrange(self, pattern: &str, sizes: impl NamedSizes<'g>) -> Self {
            build: |x| x.rearrange(pattern, &sizes.named_sizes());
            replay: |replay, call| replay.rearrange(call, pattern, sizes);
            /// No type can hold the pattern, so validation checks it, and that the result has the
            /// shape `T`.
            typed: [T: Shape](self, pattern: &str, sizes: impl NamedSizes<'g>) -> Tensor<'g, E, T>
                => { self.stated(NAME, &[], |x| x.rearrange(pattern, sizes)) }
        }
    }
}

/// Sizes for the names of a pattern: an array or `Vec` of `(name, size)`, which may be `[]`.
#[diagnostic::on_unimplemented(
    message = "expected up to 8 pairs of a name and a size, found `{Self}`",
    label = "write `[(\"h\", 4)]`, or `[]` for none"
)]
pub trait NamedSizes<'g> {
    #[doc(hidden)]
    fn named_sizes(&self) -> Vec<(&str, ir::Dim<'g>)>;
}

/// It is the only impl for an empty array, so that `[]` needs no type.
#[diagnostic::do_not_recommend]
impl<'g> NamedSizes<'g> for [(&str, Dim<'g>); 0] {
    fn named_sizes(&self) -> Vec<(&str, ir::Dim<'g>)> {
        Vec::new()
    }
}

macro_rules! lists {
    ($($len:literal)*) => { lists!(@for Vec<(&str, T)> $(, [(&str, T); $len])*); };
    (@for $($list:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<'g, T: IntoDim<'g> + Copy> NamedSizes<'g> for $list {
            fn named_sizes(&self) -> Vec<(&str, ir::Dim<'g>)> {
                self.iter().map(|&(name, size)| (name, size.into_dim())).collect()
            }
        }
    )*};
}

lists!(1 2 3 4 5 6 7 8);
