//! The fields of primitives, which the shape rules share.

/// A composite that stays one node, because some engine has a kernel for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Composite {
    /// `[x]`: `x * sigmoid(x)`.
    Silu,
    /// `[queries, keys, values, scale]` and what the [`Reach`] adds:
    /// `softmax(queries * keys^T * scale) * values`. The scale has rank 0.
    Attention(Reach),
    /// The arguments of an `Attention`, and the gradient of its result: the gradient of one of them,
    /// not yet summed over the axes along which that broadcasts.
    AttentionGradient(Reach, Attended),
    /// `[a, b, a_zero, b_zero]`: the matrix product of `a - a_zero` and `b - b_zero`, in `i32`, which
    /// is the type of the zero points.
    IntegerMatMul,
    /// `[x, codes, scales]` and perhaps `zeros`: `x` times a matrix whose columns are blocks of
    /// `(code - zero) * scale`. The codes are bytes `[columns, blocks, bytes]`, each filled from its
    /// lowest bits, and the scales `[columns, blocks]`. The zeros are as the scales, or bytes of codes.
    /// Without them, zero is the middle code.
    QuantizedMatMul(Quantized),
}

/// The form of a [`Composite::QuantizedMatMul`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Quantized {
    /// The bits of a code: 2, 4 or 8.
    pub bits: u8,
    /// Whether a kernel may round blocks of `x` to 8 bits.
    pub may_round: bool,
}

/// One of the first arguments of [`Composite::Attention`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Attended {
    /// The first.
    Queries,
    /// The second.
    Keys,
    /// The third.
    Values,
}

/// Which keys a query of [`Composite::Attention`] sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reach {
    /// All of them. A last argument may be a bias of the scores, which hides no whole row.
    All,
    /// Query `i` of `t` sees only the first `s - t + i + 1` of `s` keys, and at least one.
    Causal,
    /// As `Causal`, where each entry of the first axis has its own `s`. The last argument is the
    /// `i64` vector of those, each from `t` up to the number of keys.
    Filled,
}

/// What [`Primitive::Assert`](crate::primitive::Primitive::Assert) requires.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Claim {
    /// `[labels, classes]`, both `i64` and the second of rank 0: each label is in `0..classes`.
    Labels,
    /// `[indices, len]`: as `Labels`, for indices that may not count from the end of their axis.
    Indices,
    /// `[lengths, room]`, both `i64` and the second of rank 0: each length is in `0..=room`.
    Room,
    /// `[is_finite]`: this `bool` is true.
    Finite(Culprit),
}

/// What has to be finite.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Culprit {
    /// The loss.
    Loss,
    /// The gradient of a trained parameter, of a loss that is finite.
    Gradient,
    /// A gradient that is asked for, and that a smaller loss scale may mend.
    Watched,
}

/// A function of one element. It takes floats only, and keeps the type, unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the others are numpy's functions of the same names")]
pub enum UnaryOp {
    /// Floats and integers.
    Neg,
    /// Floats and integers.
    Abs,
    /// -1, 0 or 1, and NaN for NaN. Floats and integers.
    Sign,
    /// `max(x, 0)`, and NaN for NaN. Floats and integers.
    Relu,
    /// Logical for `bool`, bitwise for integers.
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
    /// `1 / (1 + exp(-x))`.
    Sigmoid,
    /// `x / 2 * (1 + erf(x / sqrt(2)))`.
    Gelu,
    /// `x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)))`.
    GeluTanh,
}

/// A function of two elements. It takes floats and integers unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    /// `a + b`.
    Add,
    /// `a - b`.
    Sub,
    /// `a * b`.
    Mul,
    /// `a / b`. Integers round towards zero, and a zero divisor fails the run.
    Div,
    /// Rust's `a % b`, with the sign of `a`. An integer zero divisor fails the run.
    Rem,
    /// `a` to the power `b`. For integers a negative `b` gives 0, unless `a` is 1 or -1.
    Pow,
    /// The larger, and NaN if either is NaN.
    Max,
    /// The smaller, and NaN if either is NaN.
    Min,
    /// Logical for `bool`, bitwise for integers.
    And,
    /// Logical for `bool`, bitwise for integers.
    Or,
    /// Logical for `bool`, bitwise for integers.
    Xor,
    /// Integers. A shift that is negative, or not below the width, shifts every bit out.
    ShiftLeft,
    /// As [`ShiftLeft`](Self::ShiftLeft), and arithmetic for signed integers.
    ShiftRight,
}

/// A comparison of two elements of any type. Only `Ne` holds for NaN.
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

/// How to combine many elements. No elements give the identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ReduceOp {
    /// Any type but `bool`.
    Sum,
    /// Any type but `bool`.
    Prod,
    /// Any type. NaN wins. The identity is the type's lowest value, `-inf` for floats.
    Max,
    /// Any type. NaN wins. The identity is the type's highest value, `inf` for floats.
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

/// Element `i` of a sliced axis is element `first + i * step` of the operand's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stride {
    /// The first position, and 0 if the slice is empty.
    pub first: usize,
    /// Never zero.
    pub step: isize,
}

/// Fill added along one axis.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Padding<D = usize> {
    /// Before the first element.
    pub before: D,
    /// After the last element.
    pub after: D,
    /// Between each two elements.
    pub between: D,
}

/// A sliding window along one axis.
///
/// Output `i` covers the positions `i * stride + j * dilation - before`, for `j` in `0..size`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window<D = usize> {
    /// The number of positions, at least 1.
    pub size: D,
    /// The distance between windows, at least 1.
    pub stride: D,
    /// The distance between a window's positions, at least 1.
    pub dilation: D,
    /// Padding before the first element.
    pub before: D,
    /// Padding after the last element.
    pub after: D,
}

impl<D> Padding<D> {
    /// The same with each length converted.
    pub fn map<T>(self, mut convert: impl FnMut(D) -> T) -> Padding<T> {
        let [before, after, between] = [self.before, self.after, self.between].map(&mut convert);
        Padding { before, after, between }
    }
}

impl<D> Window<D> {
    /// The same with each length converted.
    pub fn map<T>(self, convert: impl FnMut(D) -> T) -> Window<T> {
        let [size, stride, dilation, before, after] =
            [self.size, self.stride, self.dilation, self.before, self.after].map(convert);
        Window { size, stride, dilation, before, after }
    }
}
