//! The unit that multiplies matrices, and the formats that it takes.

use std::{collections::BTreeMap, fmt};
use tilewright_ir::DType;
use tilewright_kernels::Coding;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct MatrixUnit {
    pub f32: MatrixMode,
    pub f16: MatrixMode,
    pub f16_with_f32_partials: MatrixMode,
    /// The modes that only some chips have.
    pub others: BTreeMap<Format, MatrixMode>,
    /// The format in which every product is costed, whatever its operands are.
    pub multiply_as: Option<Format>,
    pub block_load_cycles: f64,
    /// Fewer rows take as long to stream past a block as so many.
    pub least_rows: usize,
    /// For each byte of a streamed row, beyond its arithmetic.
    pub unpack_cycles: f64,
}

/// The unit holds a `depth` x `width` block of one operand while the other streams past.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct MatrixMode {
    pub depth: usize,
    pub width: usize,
    pub flops_per_cycle: f64,
}

/// What the operands of a product can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Format {
    Of(DType),
    /// Floats of 8 bits, which no graph has.
    F8,
    /// Weights that are stored so, which a chip with this mode need not decode.
    Q8,
    Q4,
}

impl Format {
    pub fn all() -> impl Iterator<Item = Self> {
        let numbers = DType::ALL.iter().filter(|&&dtype| dtype != DType::Bool);
        numbers.copied().map(Self::Of).chain([Self::F8, Self::Q8, Self::Q4])
    }

    /// Whether every chip has a mode for it.
    pub fn is_standard(self) -> bool {
        matches!(self, Self::Of(DType::F32 | DType::F16))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Of(dtype) => dtype.name(),
            Self::F8 => "f8",
            Self::Q8 => "q8",
            Self::Q4 => "q4",
        }
    }

    fn of_coding(coding: Coding) -> Self {
        match coding {
            Coding::F16 => Self::Of(DType::F16),
            Coding::Bf16 => Self::Of(DType::BF16),
            Coding::Q8 => Self::Q8,
            Coding::Q4 => Self::Q4,
        }
    }

    /// The size of an element.
    pub fn bytes(self) -> f64 {
        let coded = |coding: Coding| coding.block_bytes() as f64 / Coding::BLOCK as f64;
        match self {
            Self::Of(dtype) => dtype.size() as f64,
            Self::F8 => 1.0,
            Self::Q8 => coded(Coding::Q8),
            Self::Q4 => coded(Coding::Q4),
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl MatrixUnit {
    /// The format in which operands of this type are multiplied.
    pub fn format(&self, dtype: DType) -> Format {
        self.multiply_as.unwrap_or(Format::Of(dtype))
    }

    /// That in which weights of this coding are multiplied as they are, if the chip has a mode of its own for it.
    pub fn format_of_stored(&self, coding: Coding) -> Option<Format> {
        let format = Format::of_coding(coding);
        (self.multiply_as.is_none() && self.others.contains_key(&format)).then_some(format)
    }

    /// The mode for a format that is summed in this type, if the unit has one.
    pub fn mode(&self, format: Format, sums: DType) -> Option<MatrixMode> {
        match (format, sums) {
            (Format::Of(DType::F32), _) => Some(self.f32),
            (Format::Of(DType::F16), DType::F16) => Some(self.f16),
            (Format::Of(DType::F16), _) => Some(self.f16_with_f32_partials),
            _ => self.others.get(&format).copied(),
        }
    }
}
