//! Giving the floats of a checkpoint the type that a graph declares.

use crate::error::Error;
use tilewright_ir::{DType, HostTensor};
use tilewright_kernels::{self as kernels, Threads, Type, View};

/// How a key of one type can serve a parameter of another.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Conversion {
    Exact,
    Rounding,
}

impl Conversion {
    /// There is one between any two types of float. `#[checkpoint]` has the same rule, in
    /// `dsl/src/checkpoint/variables.rs`.
    pub fn between(from: DType, to: DType) -> Option<Self> {
        let conversion = if to.size() > from.size() { Self::Exact } else { Self::Rounding };
        (from != to && from.is_float() && to.is_float()).then_some(conversion)
    }
}

/// Writes floats of the parameter `name` to `out`, as another type.
pub(crate) fn convert(
    name: &str,
    values: &HostTensor,
    to: DType,
    out: &mut [u8],
) -> Result<(), Error> {
    let from = values.dtype();
    let elements = View::dense(float(from), values.as_bytes(), &[values.len()]);
    kernels::cast(&elements, float(to), out, Threads::Pool);
    if Conversion::between(from, to) == Some(Conversion::Exact) {
        return Ok(());
    }
    let pairs = values.as_bytes().chunks_exact(from.size()).zip(out.chunks_exact(to.size()));
    let infinite = pairs.filter(|(_, after)| number(to, after).is_infinite());
    match infinite.map(|(before, _)| number(from, before)).find(|value| value.is_finite()) {
        Some(value) => Err(Error::WeightOverflow { name: name.into(), value, dtype: to }),
        None => Ok(()),
    }
}

fn float(dtype: DType) -> Type {
    match dtype {
        DType::F16 => Type::F16,
        DType::BF16 => Type::BF16,
        DType::F32 => Type::F32,
        _ => Type::F64,
    }
}

fn number(dtype: DType, bytes: &[u8]) -> f64 {
    let whole = "the bytes are those of one element";
    match dtype {
        DType::F16 => half::f16::from_le_bytes(bytes.try_into().expect(whole)).into(),
        DType::BF16 => half::bf16::from_le_bytes(bytes.try_into().expect(whole)).into(),
        DType::F32 => f32::from_le_bytes(bytes.try_into().expect(whole)).into(),
        _ => f64::from_le_bytes(bytes.try_into().expect(whole)),
    }
}
