//! The operators that a target implements. Everything else is built from these.
//!
//! Operands share an element type unless a primitive says otherwise. Integer arithmetic wraps.
//! `f16` and `bf16` compute and accumulate in at least `f32`. Any axis may have length zero.
//! An axis is counted from 0 and is in range.

use crate::{DType, HostTensor, region::RegionId};

/// An operator on tensors of known shape. The node's own shape completes its description.
#[derive(Clone, Debug, PartialEq)]
pub enum Primitive {
    /// One of the graph's inputs.
    Input,
    /// One of the graph's parameters.
    Parameter,
    /// Fixed values.
    Constant(HostTensor),
    /// The `i64` vector `0, 1, 2, ...`.
    Iota,
    /// A function of each element.
    Unary(UnaryOp),
    /// A function of two operands, which broadcast.
    Binary(BinaryOp),
    /// A comparison of two operands, which broadcast. Gives `bool`.
    Compare(CompareOp),
    /// `[condition, if_true, if_false]`, which all broadcast. The condition is `bool`.
    Select,
    /// Converts as Rust's `as` does: integers wrap, floats truncate and saturate, and NaN gives 0.
    /// To `bool`, it is `x != 0`.
    Cast(DType),
    /// The same elements in the same row-major order.
    Reshape,
    /// Axis `i` of the result is axis `order[i]` of the operand.
    Permute(Vec<usize>),
    /// Repeats the operand to the node's shape, as numpy broadcasts.
    Broadcast,
    /// One [`Stride`] for each axis. The rank stays.
    Slice(Vec<Stride>),
    /// Joins one or more operands along an axis.
    Concat(usize),
    /// `[x, fill]`, with one [`Padding`] for each axis. `fill` has rank 0.
    Pad(Vec<Padding>),
    /// Combines the elements along some axes (sorted and distinct), which keep length 1.
    Reduce(ReduceOp, Vec<usize>),
    /// The `i64` position of the first extreme element along an axis, which keeps length 1.
    /// NaN is more extreme than any number.
    ArgReduce(Extreme, usize),
    /// The `i64` positions that sort an axis stably, the given extreme first. NaN is the largest.
    ArgSort(Extreme, usize),
    /// The inclusive running sum along an axis.
    CumSum(usize),
    /// `[.., m, k]` by `[.., k, n]`, of any type but `bool`. Leading axes broadcast.
    /// For `f16` and `bf16`, the node's type may be `f32`.
    MatMul,
    /// Cross-correlates `[n, c, spatial..]` with `[o, c / groups, kernel..]`. Floats and `i32`.
    /// For `f16` and `bf16`, the node's type may be `f32`.
    Conv {
        /// One for each of the one to three spatial axes. Padding is zeros.
        windows: Vec<Window>,
        /// The number of independent groups of channels.
        groups: usize,
    },
    /// Combines each window of `[n, c, spatial..]`, which has one to three spatial axes.
    /// Padding counts as the reduction's identity.
    Pool(ReduceOp, Vec<Window>),
    /// `[x, indices]`: numpy's `take` along an axis, which the axes of `indices` replace.
    ///
    /// Indices are `i64`, and a negative one counts from the end. One out of range fails the run.
    Gather(usize),
    /// `[x, indices]`: numpy's `take_along_axis`. The shapes are equal but for the axis, and the
    /// result has the shape of `indices`. Indices are as for [`Gather`](Self::Gather).
    GatherElements(usize),
    /// `[x, indices, updates]`: `x` with each update written or combined at its index along an
    /// axis, in row-major order of the updates. `indices` and `updates` have one shape, equal to
    /// that of `x` but for the axis. Indices are as for [`Gather`](Self::Gather).
    ScatterElements(Option<ReduceOp>, usize),
    /// `exp(x - max) / sum(exp(x - max))` along an axis. A row of only `-inf` gives NaN.
    Softmax(usize),
    /// `[x, weight, bias]`: `(x - mean) / sqrt(variance + epsilon) * weight + bias` along the last
    /// axis, with the biased variance. `weight` and `bias` are vectors of that axis's length.
    LayerNorm {
        /// Keeps the divisor above zero.
        epsilon: f64,
    },
    /// The operand, through which no gradient flows.
    StopGradient,
    /// `[x, position]`: as much of an axis as the node's shape has, from an `i64` position of rank
    /// 0 on. The run fails unless all of it lies in `x`.
    ReadSlice(usize),
    /// `[x, position, part]`: `x` with `part` in the place of what [`ReadSlice`](Self::ReadSlice)
    /// would take.
    WriteSlice(usize),
    /// The first operand. The run fails unless the claim holds of it.
    Assert(Claim),
    /// The number of turns that the node's region has taken so far, as an `i64` of rank 0.
    Turn,
    /// In the first turn of the node's region, the operand. Then what the turn before handed on.
    Carried,
    /// What its operand, which is carried, has become when all turns are over.
    Last,
    /// The elements that the operand has in each turn of a region, one turn after another, and zeros
    /// for a turn that is not taken. The region has a most turns.
    Stacked(RegionId),
}

/// What [`Primitive::Assert`] requires.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Claim {
    /// `[labels, classes]`, both `i64` and the second of rank 0: each label is in `0..classes`.
    Labels,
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
