//! Matrix products, and the parts of attention.

use crate::{Float, Mask, Numeric, SameType, Tensor};
use tilewright_ir::{Element, Sums};

impl<'g, E: Element> Tensor<'g, E> {
    /// numpy's matrix product: the last two axes are matrices, and the others broadcast. A vector is
    /// a row on the left and a column on the right.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![[1, 2], [3, 4]]);
    /// assert_eq!(x.matmul(x).eval().unwrap(), array![[7, 10], [15, 22]].into_dyn());
    /// assert_eq!(x.matmul(g.constant(&array![1, -1])).eval().unwrap(), array![-1, -1].into_dyn());
    /// ```
    #[track_caller]
    pub fn matmul(self, other: impl SameType<'g, E>) -> Self
    where
        E: Numeric,
    {
        Self::new(self.value.matmul(other.into_value()))
    }

    /// `self.matmul(other) + bias`, rounded once.
    #[track_caller]
    pub(crate) fn matmul_with_bias(self, other: Self, bias: Self) -> Self {
        Self::new(self.value.matmul_to(Sums::Wide, other.value).add_bias(bias.value))
    }

    /// Scaled dot-product attention of these queries `[.., t, d]` to keys `[.., s, d]` and values
    /// `[.., s, v]`. The mask broadcasts to the scores, `[.., t, s]`. A query that may attend to
    /// nothing gives zeros.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.ones::<f32>([2, 4]); // As queries and keys, it makes all scores equal.
    /// let values = g.constant(&array![[10.0_f32], [20.0]]);
    /// let causal = g.ones::<bool>([2, 2]).tril(0);
    /// assert_eq!(x.attention(x, values, None).eval().unwrap(), array![[15.0], [15.0]].into_dyn());
    /// assert_eq!(x.attention(x, values, causal).eval().unwrap(), array![[10.0], [15.0]].into_dyn());
    /// ```
    #[track_caller]
    pub fn attention<M: Mask<'g, E>>(
        self,
        keys: impl SameType<'g, E>,
        values: impl SameType<'g, E>,
        mask: M,
    ) -> Self
    where
        E: Float,
    {
        Self::new(self.value.attention(keys.into_value(), values.into_value(), mask.into_mask()))
    }

    /// The rotary position embedding, as LLaMA has it: turns element `i` of both halves of the
    /// last axis, as a point in the plane, by an angle. `cos` and `sin` broadcast to one half.
    ///
    /// ```
    /// # use tilewright::{ndarray::array, prelude::*};
    /// # let g = Builder::new();
    /// let x = g.constant(&array![1.0, 2.0, 3.0, 4.0]);
    /// // Leaves the point (1, 3), and gives (2, 4) a quarter turn.
    /// let (cos, sin) = (g.constant(&array![1.0, 0.0]), g.constant(&array![0.0, 1.0]));
    /// assert_eq!(x.rotary(cos, sin).eval().unwrap(), array![1.0, -4.0, 3.0, 2.0].into_dyn());
    /// ```
    #[track_caller]
    pub fn rotary(self, cos: impl SameType<'g, E>, sin: impl SameType<'g, E>) -> Self
    where
        E: Float,
    {
        Self::new(self.value.rotary(cos.into_value(), sin.into_value()))
    }
}
