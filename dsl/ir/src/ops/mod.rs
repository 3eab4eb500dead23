//! Every operator, as a method of [`Value`] or [`Builder`](crate::Builder).
//!
//! A composite names its rule and builds from primitives. Axes may be negative.

mod activation;
mod create;
mod einsum;
mod elementwise;
mod indexing;
mod interpolate;
mod layers;
mod layout;
mod linear;
mod norm;
mod random;
mod reduce;
mod select;
mod training;
mod windows;

use crate::{Built, DType, DiagnosticKind, Failure, Value, rules};
pub use interpolate::{Filter, Interpolation};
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

    /// The same values in at least `f32`, for composites whose steps would overflow an `f16`.
    pub(crate) fn widened(self) -> Built<'g> {
        match self.dtype() {
            DType::F16 | DType::BF16 => Ok(self.cast(DType::F32)),
            DType::F32 | DType::F64 => Ok(self),
            other => Err(Failure::new(DiagnosticKind::Type, format!("takes floats, not {other}"))),
        }
    }
}
