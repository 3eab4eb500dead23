//! A tensor in a few lines.

use crate::terminal::heading;
use std::fmt::Debug;
use tilewright::{
    DType, HostTensor,
    half::{bf16, f16},
};

/// How many values are shown.
const SHOWN: usize = 8;

pub fn of(name: &str, tensor: &HostTensor) -> String {
    let bytes = tensor.as_bytes();
    let values = match tensor.dtype() {
        DType::Bool => values(bytes, |[byte]| byte != 0, f64::from),
        DType::I8 => values(bytes, i8::from_le_bytes, f64::from),
        DType::I16 => values(bytes, i16::from_le_bytes, f64::from),
        DType::I32 => values(bytes, i32::from_le_bytes, f64::from),
        DType::I64 => values(bytes, i64::from_le_bytes, |value| value as f64),
        DType::U8 => values(bytes, u8::from_le_bytes, f64::from),
        DType::U16 => values(bytes, u16::from_le_bytes, f64::from),
        DType::U32 => values(bytes, u32::from_le_bytes, f64::from),
        DType::U64 => values(bytes, u64::from_le_bytes, |value| value as f64),
        DType::F16 => values(bytes, f16::from_le_bytes, f64::from),
        DType::BF16 => values(bytes, bf16::from_le_bytes, f64::from),
        DType::F32 => values(bytes, f32::from_le_bytes, f64::from),
        DType::F64 => values(bytes, f64::from_le_bytes, f64::from),
        _ => String::new(),
    };
    format!("{}: {}{:?}\n{values}", heading(name), tensor.dtype(), tensor.shape())
}

/// An output may fill most of the memory, so it is read in place, and once.
fn values<E: Copy + Debug + PartialOrd, const N: usize>(
    bytes: &[u8],
    read: impl Fn([u8; N]) -> E,
    widen: impl Fn(E) -> f64,
) -> String {
    let values = bytes.as_chunks().0.iter().copied().map(read);
    let len = values.len();
    let (mut first, mut range, mut sum, mut nans) = (Vec::new(), None, 0.0, 0);
    for value in values {
        if first.len() < SHOWN {
            first.push(format!("{value:?}"));
        }
        if widen(value).is_nan() {
            nans += 1;
            continue;
        }
        sum += widen(value);
        let (least, most) = range.get_or_insert((value, value));
        if value < *least {
            *least = value;
        } else if value > *most {
            *most = value;
        }
    }
    let first = first.join(", ");
    if len <= SHOWN {
        return format!("  [{first}]");
    }
    let mean = sum / (len - nans) as f64;
    // The digits of an `f32` are enough to read, where its range holds the mean.
    let mean = match mean as f32 {
        short if short.is_normal() => format!("{short:?}"),
        _ => format!("{mean:?}"),
    };
    let spread = range.map(|(least, most)| format!("min {least:?}, max {most:?}, mean {mean}"));
    let figures = spread.into_iter().chain((nans > 0).then(|| format!("{nans} NaN")));
    format!("  [{first}, ...]\n  {}", figures.collect::<Vec<_>>().join("; "))
}
