//! Every operator, as a method of [`Value`] or [`Builder`](crate::Builder).
//!
//! A composite names its rule, through `obeying`, and builds from primitives. Axes may be negative.
#![expect(clippy::result_large_err, reason = "the rules are `const fn`s, which cannot box")]

mod activation;
mod attention;
mod cache;
mod create;
mod dynamic_slice;
mod editing;
mod einsum;
mod elementwise;
mod heads;
mod indexing;
mod interpolate;
mod layers;
mod layout;
mod linear;
mod norm;
mod precision;
pub(crate) mod random;
mod rearrange;
mod reduce;
mod select;
mod training;
mod transposed;
mod windows;

use crate::{Built, Failure, Value, rules};
pub use interpolate::{Filter, Interpolation};
pub use precision::Sums;
pub use select::Border;
pub use windows::Sliding;

impl<'g> Value<'g> {
    /// Builds an operator whose operands are `self` and `others`.
    #[track_caller]
    pub fn operator(
        self,
        name: &'static str,
        others: &[Self],
        build: impl FnOnce() -> Built<'g>,
    ) -> Self {
        self.builder().operator(name, &[&[self], others].concat(), build)
    }

    /// The position of an axis.
    pub fn axis(self, axis: i64) -> Result<usize, Failure> {
        Ok(rules::axis(axis, self.rank())?)
    }

    pub(crate) fn all_axes(self) -> Vec<i64> {
        (0..self.rank() as i64).collect()
    }
}
