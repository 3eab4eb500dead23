//! Matrix products.

use crate::{
    DType, Sums, Value,
    op::{Check, Op},
    primitive::Primitive,
    rules,
};

impl Value<'_> {
    /// numpy's matrix product. A vector is a row on the left and a column on the right.
    #[track_caller]
    pub fn matmul(self, other: Self) -> Self {
        self.matmul_to(Sums::Rounded, other)
    }

    /// As [`matmul`](Self::matmul), giving these sums.
    #[track_caller]
    pub fn matmul_to(self, sums: Sums, other: Self) -> Self {
        self.operator("matmul", &[other], || {
            rules::rank_at_least(&self.shape(), 1)?;
            rules::rank_at_least(&other.shape(), 1)?;
            let (is_row, is_column) = (self.rank() == 1, other.rank() == 1);
            let left = if is_row { self.expand_dims(0) } else { self };
            let right = if is_column { other.expand_dims(1) } else { other };
            let product = sums.push(Op::Plain(Primitive::MatMul), [left, right])?;
            let added = [(is_row, product.rank() - 2), (is_column, product.rank() - 1)];
            let added: Vec<usize> = added.iter().filter(|axis| axis.0).map(|axis| axis.1).collect();
            Ok(product.without_axes(&added))
        })
    }

    /// `softmax(self * keys^T / sqrt(width) + mask) * values`, over the last two axes.
    ///
    /// A `bool` mask keeps the positions where it is true.
    #[track_caller]
    pub fn attention(self, keys: Self, values: Self, mask: Option<Self>) -> Self {
        let operands: Vec<Self> = [self, keys, values].into_iter().chain(mask).collect();
        let (builder, dtype) = (self.builder(), self.dtype());
        builder.operator("attention", &operands, || {
            let queries = builder.check(Check::Attention, &operands)?;
            let scale = builder.size(self.dim(-1).max(1), DType::F64).rsqrt().cast(dtype);
            let keys = keys.transpose(-2, -1);
            let mut scores = match dtype {
                // The product alone can overflow where the scaled one does not.
                DType::F16 => (queries * scale).matmul(keys),
                _ => queries.matmul(keys) * scale,
            };
            if let Some(mask) = mask {
                let [kept, hidden] = [0.0, f64::NEG_INFINITY].map(|value| self.scalar_like(value));
                scores = scores
                    + if mask.dtype() == DType::Bool { mask.select(kept, hidden) } else { mask };
            }
            Ok(scores.softmax(-1).matmul(values))
        })
    }
}
