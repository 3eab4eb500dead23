//! ONNX's element types, and tilewright's.

use crate::proto::DataType;
use tilewright_ir::DType;

const PAIRS: [(DataType, DType); 13] = [
    (DataType::BOOL, DType::Bool),
    (DataType::INT8, DType::I8),
    (DataType::INT16, DType::I16),
    (DataType::INT32, DType::I32),
    (DataType::INT64, DType::I64),
    (DataType::UINT8, DType::U8),
    (DataType::UINT16, DType::U16),
    (DataType::UINT32, DType::U32),
    (DataType::UINT64, DType::U64),
    (DataType::FLOAT16, DType::F16),
    (DataType::BFLOAT16, DType::BF16),
    (DataType::FLOAT, DType::F32),
    (DataType::DOUBLE, DType::F64),
];

/// The element type, or the words that refuse it.
pub(crate) fn from_onnx(code: DataType) -> Result<DType, String> {
    let pair = PAIRS.iter().find(|pair| pair.0 == code);
    pair.map(|pair| pair.1).ok_or_else(|| refusal(code))
}

pub(crate) fn refusal(code: DataType) -> String {
    let name = usize::try_from(code.0).ok().and_then(|code| DataType::NAMES.get(code));
    let name = name.map_or_else(|| code.0.to_string(), |name| name.to_string());
    format!("the element type {name} is not supported")
}

pub(crate) fn to_onnx(dtype: DType) -> DataType {
    PAIRS.iter().find(|pair| pair.1 == dtype).expect("ONNX has every element type").0
}
