//! The element types and scalar operations that kernels take as arguments.

/// An element type. A `bool` is one byte, 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each variant is the Rust type of the same name")]
pub enum Type {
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

impl Type {
    /// The size of one element in bytes.
    #[inline]
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::BF16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    /// How many elements fit in `bytes`. A division would show in the time of a small kernel.
    #[inline]
    pub(crate) const fn count(self, bytes: usize) -> usize {
        bytes >> self.size().trailing_zeros()
    }

    /// The type that arithmetic on this one runs in. It holds every value of this one.
    pub(crate) const fn wide(self) -> Self {
        match self {
            Self::Bool | Self::I8 | Self::I16 | Self::I32 | Self::U8 | Self::U16 => Self::I32,
            Self::U32 | Self::I64 => Self::I64,
            Self::F16 | Self::BF16 | Self::F32 => Self::F32,
            Self::U64 | Self::F64 => self,
        }
    }
}

/// A function of one element. `Neg`, `Abs`, `Sign` and `Relu` take floats and integers, `Not` takes
/// integers and `bool`, and the rest take floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the others are numpy's functions of the same names")]
pub enum UnaryOp {
    Neg,
    Abs,
    Sign,
    /// `max(x, 0)`, and NaN for NaN.
    Relu,
    Not,
    Floor,
    Ceil,
    /// Halves go to the even neighbour.
    Round,
    Sqrt,
    Exp,
    Expm1,
    Log,
    Log1p,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    Erf,
    /// The logistic function.
    Sigmoid,
    /// `x` times the standard normal distribution function of `x`.
    Gelu,
    /// The approximation of `Gelu` by `tanh`.
    GeluTanh,
    /// `x * sigmoid(x)`.
    Silu,
}

/// A function of two elements of one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the others are Rust's operators of the same names")]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    /// For integers a negative exponent gives 0, unless the base is 1 or -1.
    Pow,
    /// NaN wins.
    Max,
    /// NaN wins.
    Min,
    And,
    Or,
    Xor,
    /// A shift that is negative, or not below the width, shifts every bit out.
    ShiftLeft,
    /// As `ShiftLeft`, and arithmetic for signed integers.
    ShiftRight,
}

/// A comparison. Only `Ne` holds for NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "named as in `PartialEq` and `PartialOrd`")]
pub enum CompareOp {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

/// How to combine many elements. NaN wins, and no elements give the identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "numpy's functions of the same names")]
pub enum ReduceOp {
    Sum,
    Prod,
    Max,
    Min,
}

/// An end of an ordering.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extreme {
    /// The largest.
    Max,
    /// The smallest.
    Min,
}
