//! Element types.

use half::{bf16, f16, slice::HalfFloatSliceExt};
use std::convert::identity;
use std::{fmt, ops::RangeInclusive};

/// The element type of a tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant is the Rust type of the same name")]
pub enum DType {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    BF16,
    F32,
    F64,
}

/// A family of element types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DTypeClass {
    /// Every element type, `bool` included.
    Number,
    /// `bool` alone.
    Bool,
    /// The signed integers.
    Int,
    /// The unsigned integers.
    Uint,
    /// The floating-point types.
    Float,
}

impl DType {
    /// Every element type.
    pub const ALL: &[DType] = {
        use DType::*;
        &[Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64]
    };

    /// The size of one element in bytes.
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::BF16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    /// The name of the Rust type.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::I8 => "i8",
            Self::I16 => "i16",
            Self::I32 => "i32",
            Self::I64 => "i64",
            Self::U8 => "u8",
            Self::U16 => "u16",
            Self::U32 => "u32",
            Self::U64 => "u64",
            Self::F16 => "f16",
            Self::BF16 => "bf16",
            Self::F32 => "f32",
            Self::F64 => "f64",
        }
    }

    /// The narrowest class that holds this type.
    pub const fn class(self) -> DTypeClass {
        match self {
            Self::Bool => DTypeClass::Bool,
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => DTypeClass::Int,
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => DTypeClass::Uint,
            Self::F16 | Self::BF16 | Self::F32 | Self::F64 => DTypeClass::Float,
        }
    }

    /// Whether this is a floating-point type.
    pub const fn is_float(self) -> bool {
        matches!(self.class(), DTypeClass::Float)
    }

    /// Whether this is a signed or unsigned integer type.
    pub const fn is_integer(self) -> bool {
        matches!(self.class(), DTypeClass::Int | DTypeClass::Uint)
    }
}

/// The values of an integer type or of `bool`.
pub const fn integer_range(dtype: DType) -> RangeInclusive<i128> {
    let values = 1 << (8 * dtype.size());
    match dtype.class() {
        DTypeClass::Bool => 0..=1,
        DTypeClass::Int => -values / 2..=values / 2 - 1,
        _ => 0..=values - 1,
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

mod sealed {
    // A bound on `Element` puts these in scope, where plain names would clash with users' own.
    pub trait Sealed: Copy + 'static {
        fn __read(bytes: &[u8]) -> Self;
        fn __bytes_of(values: &[Self]) -> &[u8];
    }
}

/// A Rust type that tensors can hold: `bool`, the 8- to 64-bit integers, `f16`, `bf16`, `f32`
/// and `f64`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an element type",
    label = "expected bool, i8 to i64, u8 to u64, f16, bf16, f32 or f64"
)]
pub trait Element: sealed::Sealed + fmt::Debug + Default + PartialOrd + Send + Sync {
    /// This type as a value.
    const DTYPE: DType;
}

/// After the types: how one is made from its plain data, and how many are seen as plain data.
macro_rules! elements {
    ($($type:ty => $dtype:ident),*; $read:expr, $plain:expr) => {$(
        impl sealed::Sealed for $type {
            #[inline]
            fn __read(bytes: &[u8]) -> Self {
                $read(bytemuck::pod_read_unaligned(bytes))
            }

            fn __bytes_of(values: &[Self]) -> &[u8] {
                bytemuck::cast_slice($plain(values))
            }
        }

        #[diagnostic::do_not_recommend]
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
        }
    )*};
}

elements!(i8 => I8, i16 => I16, i32 => I32, i64 => I64, f32 => F32; identity, identity);
elements!(u8 => U8, u16 => U16, u32 => U32, u64 => U64, f64 => F64; identity, identity);
elements!(f16 => F16, bf16 => BF16; Self::from_bits, HalfFloatSliceExt::reinterpret_cast);
elements!(bool => Bool; |byte: u8| byte != 0, identity);
