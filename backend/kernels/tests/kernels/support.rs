//! Tensors of `f64` for the references, and ways to hand them to kernels.

use half::{bf16, f16};
use rayon::ThreadPoolBuilder;
use tilewright_kernels::{Buffer, Isa, Layout, Threads, Type, View};

pub const FLOATS: [Type; 4] = [Type::F32, Type::F64, Type::F16, Type::BF16];
pub const INTEGERS: [Type; 8] =
    [Type::I8, Type::I16, Type::I32, Type::I64, Type::U8, Type::U16, Type::U32, Type::U64];

/// Runs `test` once for each instruction set, inside a pool of three threads that all use it.
pub fn on_each_isa(test: impl Fn() + Sync) {
    for isa in Isa::available() {
        println!("on {isa:?}");
        let pool = ThreadPoolBuilder::new()
            .num_threads(3)
            .start_handler(move |_| isa.force_on_this_thread());
        pool.build().unwrap().install(|| {
            assert_eq!(Isa::current(), isa);
            fastrand::seed(7);
            test();
        });
    }
}

pub fn encode(ty: Type, x: f64) -> Vec<u8> {
    match ty {
        Type::Bool => vec![u8::from(x != 0.0)],
        Type::F16 => f16::from_f64(x).to_ne_bytes().to_vec(),
        Type::BF16 => bf16::from_f64(x).to_ne_bytes().to_vec(),
        Type::F32 => (x as f32).to_ne_bytes().to_vec(),
        Type::F64 => x.to_ne_bytes().to_vec(),
        _ => (x as i128).to_le_bytes()[..ty.size()].to_vec(),
    }
}

pub fn decode(ty: Type, bytes: &[u8]) -> Vec<f64> {
    use bytemuck::pod_read_unaligned as read;
    let element = |bytes: &[u8]| match ty {
        Type::Bool | Type::U8 => bytes[0].into(),
        Type::I8 => read::<i8>(bytes).into(),
        Type::I16 => read::<i16>(bytes).into(),
        Type::I32 => read::<i32>(bytes).into(),
        Type::I64 => read::<i64>(bytes) as f64,
        Type::U16 => read::<u16>(bytes).into(),
        Type::U32 => read::<u32>(bytes).into(),
        Type::U64 => read::<u64>(bytes) as f64,
        Type::F16 => f16::from_bits(read(bytes)).into(),
        Type::BF16 => bf16::from_bits(read(bytes)).into(),
        Type::F32 => read::<f32>(bytes).into(),
        Type::F64 => read::<f64>(bytes),
    };
    bytes.chunks(ty.size()).map(element).collect()
}

/// Every index of a shape, in row-major order.
pub fn indices(shape: &[usize]) -> impl Iterator<Item = Vec<usize>> {
    (0..shape.iter().product()).map(move |mut number: usize| {
        let mut index = shape.to_vec();
        for position in index.iter_mut().rev() {
            (*position, number) = (number % *position, number / *position);
        }
        index
    })
}

/// The same values as a reference sees them, and as a kernel does.
pub struct Tensor {
    pub ty: Type,
    pub shape: Vec<usize>,
    pub values: Vec<f64>,
    bytes: Buffer,
    skip: usize,
    layout: Layout,
}

impl Tensor {
    /// Stored densely half of the time. Otherwise axes are shuffled, reversed and spaced out at
    /// random, and the bytes may be unaligned.
    pub fn new(ty: Type, shape: &[usize], values: &[f64]) -> Self {
        let (mut strides, mut offset, mut extent) = (vec![0; shape.len()], 0, 1);
        let mut order: Vec<usize> = (0..shape.len()).rev().collect();
        let is_plain = fastrand::bool();
        if !is_plain {
            fastrand::shuffle(&mut order);
        }
        let sometimes = || !is_plain && fastrand::u8(..4) == 0;
        for axis in order {
            let stride = if sometimes() { 2 * extent } else { extent };
            strides[axis] = stride as isize;
            if sometimes() {
                strides[axis] *= -1;
                offset += stride * shape[axis].saturating_sub(1);
            }
            extent = stride * shape[axis];
        }
        let skip = usize::from(sometimes());
        let (mut bytes, mut stored) = (Buffer::zeroed(skip + extent * ty.size()), Vec::new());
        bytes.fill(0xff);
        for (index, &value) in indices(shape).zip(values) {
            let within: isize =
                index.iter().zip(&strides).map(|(&i, stride)| i as isize * stride).sum();
            let element = encode(ty, value);
            bytes[skip + offset.wrapping_add_signed(within) * ty.size()..][..ty.size()]
                .copy_from_slice(&element);
            stored.extend(element);
        }
        Self {
            ty,
            shape: shape.to_vec(),
            values: decode(ty, &stored),
            bytes,
            skip,
            layout: Layout::new(offset, shape, &strides),
        }
    }

    pub fn from_fn(ty: Type, shape: &[usize], value: impl FnMut() -> f64) -> Self {
        let values: Vec<f64> = std::iter::repeat_with(value).take(shape.iter().product()).collect();
        Self::new(ty, shape, &values)
    }

    /// Floats between -1 and 1, or small integers.
    pub fn random(ty: Type, shape: &[usize]) -> Self {
        Self::from_fn(ty, shape, || match ty {
            Type::F16 | Type::BF16 | Type::F32 | Type::F64 => 2.0 * fastrand::f64() - 1.0,
            Type::I8 | Type::I16 | Type::I32 | Type::I64 => fastrand::i8(-9..10).into(),
            Type::Bool => fastrand::bool().into(),
            _ => fastrand::u8(..10).into(),
        })
    }

    pub fn view(&self) -> View<'_> {
        View::new(self.ty, &self.bytes[self.skip..], self.layout)
    }

    pub fn dense_bytes(&self) -> Vec<u8> {
        self.values.iter().flat_map(|&value| encode(self.ty, value)).collect()
    }

    /// The element at an index of a shape that this tensor broadcasts to.
    pub fn at(&self, index: &[usize]) -> f64 {
        let own = index[index.len() - self.shape.len()..].iter().zip(&self.shape);
        self.values[own.fold(0, |number, (&i, &len)| number * len + if len == 1 { 0 } else { i })]
    }
}

/// The result of a kernel, which must write all of it, and the same bits with any threads.
pub fn run(ty: Type, len: usize, kernel: impl Fn(&mut [u8], Threads)) -> Vec<f64> {
    const GUARD: usize = 64;
    let [one, pool] = [(Threads::One, 0x55, GUARD), (Threads::Pool, 0xff, GUARD + ty.size())].map(
        |(threads, junk, start)| {
            let (end, mut out) =
                (start + len * ty.size(), Buffer::zeroed(start + len * ty.size() + GUARD));
            out.fill(junk);
            kernel(&mut out[start..end], threads);
            assert!(
                out[..start].iter().chain(&out[end..]).all(|&byte| byte == junk),
                "wrote outside"
            );
            out[start..end].to_vec()
        },
    );
    assert!(one == pool, "the bits depend on the threads, the alignment or the old contents");
    decode(ty, &one)
}

/// Compares with values that are yet to be rounded, or wrapped, to `ty`.
#[track_caller]
pub fn assert_close(
    ty: Type,
    found: &[f64],
    expected: impl IntoIterator<Item = f64>,
    case: impl std::fmt::Debug,
) {
    let tolerance = match ty {
        Type::F64 => 1e-12,
        Type::F32 => 3e-5,
        Type::F16 => 2e-3,
        Type::BF16 => 2e-2,
        _ => 0.0,
    };
    let expected =
        decode(ty, &expected.into_iter().flat_map(|x| encode(ty, x)).collect::<Vec<_>>());
    assert_eq!(found.len(), expected.len(), "{case:?}");
    for (index, (&found, &expected)) in found.iter().zip(&expected).enumerate() {
        let is_near =
            expected.is_finite() && (found - expected).abs() <= tolerance * expected.abs().max(1.0);
        let agrees = is_near || found == expected || (found.is_nan() && expected.is_nan());
        assert!(agrees, "{ty:?} {case:?}: element {index} is {found}, not {expected}");
    }
}

pub fn pick<T: Copy>(choices: &[T]) -> T {
    choices[fastrand::usize(..choices.len())]
}

/// A shape of one to four axes, now and then an empty one.
pub fn random_shape() -> Vec<usize> {
    let mut shape: Vec<usize> =
        (0..fastrand::usize(0..4)).map(|_| pick(&[1, 1, 2, 2, 3, 5, 7])).collect();
    shape.insert(fastrand::usize(..=shape.len()), pick(&[0, 1, 4, 15, 16, 17, 33, 70, 131]));
    shape
}

pub fn any_type() -> Type {
    pick(&[Type::F32, Type::F32, pick(&FLOATS), pick(&INTEGERS)])
}

/// `index` with one position replaced.
pub fn with(index: &[usize], axis: usize, position: usize) -> Vec<usize> {
    let mut index = index.to_vec();
    index[axis] = position;
    index
}

pub fn max_or_nan(a: f64, b: f64) -> f64 {
    if a.is_nan() || b.is_nan() { f64::NAN } else { a.max(b) }
}

pub fn min_or_nan(a: f64, b: f64) -> f64 {
    -max_or_nan(-a, -b)
}

pub fn softmax_of(row: &[f64]) -> Vec<f64> {
    let max = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let sum: f64 = row.iter().map(|x| (x - max).exp()).sum();
    row.iter().map(|x| (x - max).exp() / sum).collect()
}

/// The identity and the function of a reduction.
pub fn reduction(op: tilewright_kernels::ReduceOp, ty: Type) -> (f64, fn(f64, f64) -> f64) {
    use tilewright_kernels::ReduceOp;
    let (lowest, highest) = match ty {
        Type::Bool => (0.0, 1.0),
        Type::I8 => (-128.0, 127.0),
        Type::U16 => (0.0, 65535.0),
        Type::I32 => (i32::MIN.into(), i32::MAX.into()),
        _ => (f64::NEG_INFINITY, f64::INFINITY),
    };
    match op {
        ReduceOp::Sum => (0.0, |a, b| a + b),
        ReduceOp::Prod => (1.0, |a, b| a * b),
        ReduceOp::Max => (lowest, max_or_nan),
        ReduceOp::Min => (highest, min_or_nan),
    }
}
