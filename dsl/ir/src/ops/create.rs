//! Tensors made from numbers and dimensions.

use crate::{Builder, DType, DiagnosticKind, Dim, Failure, Value, op::Op, primitive::CompareOp};

impl Builder {
    /// A tensor of rank 0. An integer type must hold the value exactly.
    #[track_caller]
    pub fn scalar(&self, value: f64, dtype: DType) -> Value<'_> {
        self.operator("scalar", &[], || {
            let is_exact =
                || value.fract() == 0.0 && crate::integer_range(dtype).contains(&(value as i128));
            if !dtype.is_float() && !is_exact() {
                return Err(Failure::new(
                    DiagnosticKind::Value,
                    format!("{value} does not fit {dtype}"),
                ));
            }
            Ok(self.constant(value).cast(dtype))
        })
    }

    /// The value of a dimension, as a tensor of rank 0. An integer type must hold it.
    #[track_caller]
    pub fn size<'g>(&'g self, dim: Dim<'g>, dtype: DType) -> Value<'g> {
        self.operator("size", &[], || {
            if !dtype.is_float() && dtype != DType::I64 {
                let (lowest, highest) = crate::integer_range(dtype).into_inner();
                let highest = Dim::from_integer(highest.min(i64::MAX.into()));
                for bound in
                    [(dim, CompareOp::Ge, Dim::from_integer(lowest)), (dim, CompareOp::Le, highest)]
                {
                    self.require(bound, DiagnosticKind::Value, || {
                        format!("{dim} does not fit {dtype}")
                    })?;
                }
            }
            Ok(self.push(Op::Size(self.intern(dim)?), &[])?.cast(dtype))
        })
    }

    /// The `i64` vector `0, 1, .. len - 1`.
    #[track_caller]
    pub fn arange<'g>(&'g self, len: Dim<'g>) -> Value<'g> {
        self.operator("arange", &[], || self.push(Op::Iota(self.intern(len)?), &[]))
    }
}

impl Value<'_> {
    /// A tensor of rank 0 and of this tensor's element type.
    #[track_caller]
    pub fn scalar_like(self, value: f64) -> Self {
        self.operator("scalar", &[], || Ok(self.builder().scalar(value, self.dtype())))
    }
}
