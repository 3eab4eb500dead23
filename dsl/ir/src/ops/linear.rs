//! Matrix products.

use crate::{
    DType, Sums, Value,
    op::Op,
    primitive::{Composite, Primitive},
    rules,
};

impl Value<'_> {
    /// numpy's matrix product. A vector is a row on the left and a column on the right.
    #[track_caller]
    pub fn matmul(self, other: Self) -> Self {
        self.matmul_to(Sums::Rounded, other)
    }

    /// As [`matmul`](Self::matmul), of integers less their zero points, in `i32`.
    #[track_caller]
    pub fn integer_matmul(self, other: Self, zeros: [Self; 2]) -> Self {
        self.operator("integer_matmul", &[other, zeros[0], zeros[1]], || {
            let [own, others] = zeros.map(|zero| zero.cast(DType::I32));
            let product = (self.cast(DType::I32) - own).matmul(other.cast(DType::I32) - others);
            Ok(product.standing_for(Composite::IntegerMatMul, &[self, other, own, others]))
        })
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
}
