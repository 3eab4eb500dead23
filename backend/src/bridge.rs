//! The kernels' names for the graph's types and operations, and fallible memory.

use crate::{Error, geometry::View};
use std::ops::Range;
use tilewright_ir::{BadValue, DType, HostTensor, primitive as ir};
use tilewright_kernels::{self as kernels, Buffer, MAX_RANK, Threads};

macro_rules! same_variants {
    ($($name:ident: $from:ident => $to:ident { $($variant:ident)* })*) => {$(
        pub(crate) fn $name(value: ir::$from) -> kernels::$to {
            match value {
                $(ir::$from::$variant => kernels::$to::$variant,)*
            }
        }
    )*};
}

same_variants! {
    unary: UnaryOp => UnaryOp {
        Neg Abs Sign Relu Not Floor Ceil Round Sqrt Exp Expm1 Log Log1p Sin Cos Tan Asin Acos Atan
        Sinh Cosh Tanh Asinh Acosh Atanh Erf Sigmoid Gelu GeluTanh
    }
    binary: BinaryOp => BinaryOp { Add Sub Mul Div Rem Pow Max Min And Or Xor ShiftLeft ShiftRight }
    compare: CompareOp => CompareOp { Eq Ne Lt Le Gt Ge }
    reduce: ReduceOp => ReduceOp { Sum Prod Max Min }
    extreme: Extreme => Extreme { Max Min }
}

pub(crate) fn ty(dtype: DType) -> kernels::Type {
    macro_rules! same_types {
        ($($variant:ident)*) => {
            match dtype {
                $(DType::$variant => kernels::Type::$variant,)*
                other => unreachable!("{other} has no kernels"),
            }
        };
    }
    same_types!(Bool I8 I16 I32 I64 U8 U16 U32 U64 F16 BF16 F32 F64)
}

pub(crate) fn fault(error: kernels::Error) -> BadValue {
    match error {
        kernels::Error::IndexOutOfRange { index, bound } => BadValue::Index { index, len: bound },
        kernels::Error::DivisionByZero => BadValue::DivisionByZero,
    }
}

/// A view of a tensor that lies in `bytes` in row-major order.
pub(crate) fn seen<'a>(dtype: DType, bytes: &'a [u8], view: &View) -> kernels::View<'a> {
    let layout = kernels::Layout::new(view.offset, &view.shape, &view.strides);
    kernels::View::new(ty(dtype), bytes, layout)
}

/// The box of a view that has one range for each axis.
#[inline]
pub(crate) fn crop<'a>(
    view: &kernels::View<'a>,
    ranges: impl Iterator<Item = Range<usize>>,
) -> kernels::View<'a> {
    let (mut shape, mut offset) = ([0; MAX_RANK], view.layout().offset());
    let strides = view.layout().strides();
    for ((len, stride), range) in shape.iter_mut().zip(strides).zip(ranges) {
        *len = range.len();
        offset = offset.wrapping_add_signed(range.start as isize * stride);
    }
    let shape = &shape[..strides.len()];
    view.with_layout(kernels::Layout::new(
        if shape.contains(&0) { 0 } else { offset },
        shape,
        strides,
    ))
}

/// Zeroed memory, unless the system refuses it.
pub(crate) fn allocate(bytes: usize) -> Result<Buffer, Error> {
    Buffer::try_zeroed(bytes).ok_or(Error::HostMemory { bytes })
}

/// The elements of a view, densely.
pub(crate) fn collect(view: &kernels::View) -> Result<Buffer, Error> {
    let mut buffer = allocate(view.layout().len() * view.ty().size())?;
    kernels::copy(view, &mut buffer, Threads::Pool);
    Ok(buffer)
}

/// Hands the bytes to the host without copying them.
pub(crate) fn to_host(dtype: DType, shape: &[usize], bytes: Buffer) -> Result<HostTensor, Error> {
    struct Owner(Buffer);
    impl AsRef<[u8]> for Owner {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }
    Ok(HostTensor::from_bytes(dtype, shape, Owner(bytes))?)
}

/// Zeros, whose pages cost no memory while they are only read.
pub fn zeros(dtype: DType, shape: &[usize]) -> Result<HostTensor, Error> {
    to_host(dtype, shape, allocate(View::dense(shape).len() * dtype.size())?)
}

/// A tensor of the numbers that `next` gives, converted to `dtype`.
pub fn generate(
    dtype: DType,
    shape: &[usize],
    mut next: impl FnMut() -> f64,
) -> Result<HostTensor, Error> {
    const CHUNK: usize = 1024;
    let mut bytes = allocate(View::dense(shape).len() * dtype.size())?;
    let mut numbers = [0.0; CHUNK];
    for out in bytes.chunks_mut(CHUNK * dtype.size()) {
        let numbers = &mut numbers[..out.len() / dtype.size()];
        numbers.fill_with(&mut next);
        let numbers =
            kernels::View::dense(ty(DType::F64), bytemuck::cast_slice(numbers), &[numbers.len()]);
        kernels::cast(&numbers, ty(dtype), out, Threads::One);
    }
    to_host(dtype, shape, bytes)
}

/// Copies values to the elements that a view shows of some bytes.
pub(crate) fn place(values: &kernels::View, out: &mut [u8], view: &View) {
    let layout = kernels::Layout::new(view.offset, &view.shape, &view.strides);
    kernels::copy_into(values, out, &layout, kernels::Threads::Pool);
}
