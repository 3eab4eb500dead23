//! Matrix products.

use crate::{DType, Sums, Value, op::Op, primitive::Primitive, rules};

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
    /// A `bool` mask keeps the positions where it is true. A query that may attend to nothing gives zeros.
    #[track_caller]
    pub fn attention(self, keys: Self, values: Self, mask: Option<Self>) -> Self {
        let operands: Vec<Self> = [self, keys, values].into_iter().chain(mask).collect();
        let (builder, dtype) = (self.builder(), self.dtype());
        builder.operator("attention", &operands, || {
            let queries = self.obeying(&operands[1..], &[], |judge, shapes, _| {
                rules::attention(judge, [shapes[0], shapes[1], shapes[2]], shapes.get(3).copied())
            })?;
            let products = queries.matmul_to(Sums::Wide, keys.transpose(-2, -1));
            let scale = builder.size(self.dim(-1).max(1), DType::F64).rsqrt();
            let scores = products * scale.cast(products.dtype());
            let mixed = |scores: Self| scores.softmax(-1).cast(dtype).matmul(values);
            let Some(mask) = mask else { return Ok(mixed(scores)) };

            let [kept, hidden] = [0.0, f64::NEG_INFINITY].map(|value| scores.scalar_like(value));
            let is_seen = if mask.dtype() == DType::Bool { mask } else { mask.wide().ne(hidden) };
            let last_axis: &[i64] = if mask.rank() > 0 { &[-1] } else { &[] };
            let sees_any = is_seen.any(last_axis, true);
            // A query that sees nothing sees all at first, or its NaN would reach the gradients.
            let bias = match mask.dtype() {
                DType::Bool => mask.eq(sees_any).select(kept, hidden),
                _ => sees_any.select(mask.wide(), kept),
            };
            Ok(sees_any.select(mixed(scores + bias), self.scalar_like(0.0)))
        })
    }
}
