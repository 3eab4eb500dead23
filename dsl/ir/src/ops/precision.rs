//! A composite on `f16` or `bf16` takes its steps in `f32`, and rounds once, at the end.

use crate::{Built, DType, DiagnosticKind, Failure, Value, op::Op};

/// What a product of `f16` or `bf16` operands gives. For other types the two are the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sums {
    /// The type of its operands.
    Rounded,
    /// `f32`, for the steps that follow. A target still multiplies the narrow operands.
    Wide,
}

impl Sums {
    pub(super) fn dtype(self, operands: DType) -> DType {
        match (self, operands) {
            (Self::Wide, DType::F16 | DType::BF16) => DType::F32,
            _ => operands,
        }
    }

    /// Adds a matrix product or a convolution.
    pub(super) fn push<'g>(self, product: Op, operands: [Value<'g>; 2]) -> Built<'g> {
        let builder = operands[0].builder();
        builder.admit(&operands)?;
        let dtype = product.dtype(&operands.map(Value::dtype))?;
        builder.push_typed(product, &operands, self.dtype(dtype))
    }
}

impl<'g> Value<'g> {
    /// The same values in `f32` if they are narrower floats, and otherwise as they are.
    #[track_caller]
    pub fn wide(self) -> Self {
        self.cast(Sums::Wide.dtype(self.dtype()))
    }

    /// Adds a bias to [wide](Sums::Wide) sums, and rounds them to its type.
    #[track_caller]
    pub fn add_bias(self, bias: Self) -> Self {
        self.operator("add", &[bias], || Ok((self + bias.wide()).cast(bias.dtype())))
    }

    /// As [`wide`](Self::wide), for composites that take only floats.
    pub(crate) fn widened(self) -> Built<'g> {
        let dtype = self.dtype();
        let mismatch = || Failure::new(DiagnosticKind::Type, format!("takes floats, not {dtype}"));
        dtype.is_float().then(|| self.wide()).ok_or_else(mismatch)
    }

    /// A composite of this tensor alone, whose `steps` take it [wide](Self::wide).
    #[track_caller]
    pub(super) fn rounding_once(
        self,
        name: &'static str,
        steps: impl FnOnce(Self) -> Self,
    ) -> Self {
        self.operator(name, &[], || Ok(steps(self.widened()?).cast(self.dtype())))
    }
}

/// The operands [wide](Value::wide). If their types differ they stay, for the next step to refuse.
pub(super) fn all_wide<'g>(operands: &[Value<'g>]) -> Vec<Value<'g>> {
    let are_alike = operands.iter().all(|operand| operand.dtype() == operands[0].dtype());
    operands.iter().map(|&operand| if are_alike { operand.wide() } else { operand }).collect()
}
