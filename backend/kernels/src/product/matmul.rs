//! Matrix products.

use super::epilogue::{Epilogue, Finish};
use super::gemm::{Left, Products, Right, small_product};
use super::matrix::Matrix;
use super::partials::{Partials, round_to_f16};
use super::plain::add_product;
use crate::buffer::typed_mut;
use crate::dense::{Widened, dense, write_as};
use crate::layout::Layout;
use crate::size::volume;

use crate::number::{Number, with_number};
use crate::ops::Type;
use crate::threads::Threads;
use crate::view::{View, check_output};

/// The checked sizes of `[.., m, k]` by `[.., k, n]`.
struct Sizes {
    batch: Layout,
    m: usize,
    k: usize,
    n: usize,
}

impl Sizes {
    #[inline(always)]
    fn new(a: &View, b: &View, ty: Type, out: &[u8]) -> Self {
        let (a_batch, &[m, k]) = a.shape().split_last_chunk().expect("a matrix has two axes");
        let (b_batch, &[depth, n]) = b.shape().split_last_chunk().expect("a matrix has two axes");
        assert!(
            k == depth && [b.ty(), b.ty().wide()].contains(&a.ty()),
            "cannot multiply {a:?} by {b:?}"
        );
        let batch = Layout::common([a_batch, b_batch]);
        check_output(out, ty, volume([batch.len(), m, n]));
        Self { batch, m, k, n }
    }
}

/// `[.., m, k]` by `[.., k, n]` on the calling thread, for small blocks. Leading axes broadcast.
///
/// Nothing is packed. It is quickest when the last axis of `b` has stride 1.
pub fn tile_matmul(a: &View, b: &View, partials: Partials, out: &mut [u8]) {
    // Most tiles have one product of `f32`, for which the general case's set-up would show.
    if [a.ty(), b.ty(), partials.ty] == [Type::F32; 3] && is_one_matrix(a) && is_one_matrix(b) {
        let (a, b) = (Matrix::of(a, &[], 0), Matrix::of(b, &[], 0));
        let ([m, k], n) = (a.shape(), b.shape()[1]);
        check_output(out, Type::F32, volume([m, n]));
        return small_product(&a, &b, 0..k, partials.accumulate, typed_mut(out), n);
    }
    let sizes = Sizes::new(a, b, partials.ty, out);
    if out.is_empty() {
        return;
    }
    match a.ty() {
        Type::F32 => tile_floats(a, b, &sizes, partials, out),
        Type::F16 | Type::BF16 => {
            let (a, b) = (Widened::new(a, Threads::One), Widened::new(b, Threads::One));
            tile_floats(&a.view(), &b.view(), &sizes, partials, out);
        }
        ty => with_number!(ty, T => partials.update(out, |out: &mut [T]| {
            if !partials.accumulate {
                out.fill(T::ZERO);
            }
            add_products(a, b, &sizes, out, Threads::One);
        })),
    }
}

fn is_one_matrix(x: &View) -> bool {
    x.shape().iter().rev().skip(2).all(|&len| len == 1)
}

fn tile_floats(a: &View, b: &View, sizes: &Sizes, partials: Partials, out: &mut [u8]) {
    let &Sizes { ref batch, m, k, n } = sizes;
    partials.update(out, |out: &mut [f32]| {
        for index in 0..batch.len() {
            let (a, b) = (Matrix::of(a, batch.shape(), index), Matrix::of(b, batch.shape(), index));
            let out = &mut out[index * m * n..][..m * n];
            for steps in partials.stretches(k) {
                let accumulate = partials.accumulate || steps.start > 0;
                small_product(&a, &b, steps, accumulate, out, n);
                if partials.ty == Type::F16 {
                    round_to_f16(out);
                }
            }
        }
    });
}

/// Adds the products to `out`, for the types that have no kernel of their own.
fn add_products<T: Number>(a: &View, b: &View, sizes: &Sizes, out: &mut [T], threads: Threads) {
    let &Sizes { ref batch, m, k, n } = sizes;
    let matrices =
        |x: &View| Layout::dense(x.shape()).split(x.shape().len() - 2).0.broadcast(batch.shape());
    let (a_matrices, b_matrices) = (matrices(a), matrices(b));
    let (a, b) = (&*dense::<T>(a, threads), &*dense::<T>(b, threads));
    let work = out.len().saturating_mul(k) / 4;
    // Each piece reads all of `b`, so there are no more pieces than threads.
    let piece = (batch.len() * m).div_ceil(threads.count(work));
    threads.rows(out, piece * n, work, &|first, mut out| {
        let mut row = first * piece;
        while !out.is_empty() {
            let (index, first) = (row / m, row % m);
            let rows = (m - first).min(out.len() / n);
            let (now, later) = out.split_at_mut(rows * n);
            let a = &a[a_matrices.position(index) + first * k..][..rows * k];
            add_product(a, &b[b_matrices.position(index)..][..k * n], k, n, now);
            (row, out) = (row + rows, later);
        }
    });
}

/// `[.., m, k]` by `[.., k, n]`, for whole tensors. Leading axes broadcast. The result has the type
/// of `a`, which may be `f32` where `b` is a narrower float.
///
/// Where `b` serves many calls, a [`PackedMatrix`](super::PackedMatrix) is quicker.
pub fn matmul(a: &View, b: &View, epilogue: &Epilogue, out: &mut [u8], threads: Threads) {
    let (ty, sizes) = (a.ty(), Sizes::new(a, b, a.ty(), out));
    if ty.wide() != Type::F32 {
        return with_number!(ty, T => write_as(ty, out, threads, |out: &mut [T]| {
            out.fill(T::ZERO);
            add_products(a, b, &sizes, out, threads);
            Finish::new(epilogue, ty, sizes.n, out.len()).apply(out);
        }));
    }
    let (a, b) = (Widened::new(a, threads), Widened::new(b, threads));
    let (a, b, batch) = (a.view(), b.view(), sizes.batch.shape());
    let right = |index| Right::Strided(Matrix::of(&b, batch, index));
    if is_one_matrix(&b) {
        return by_one_matrix(&a, right(0), sizes.n, ty, epilogue, out, threads);
    }
    write_as(ty, out, threads, |out| {
        let (Sizes { m, k, n, .. }, count) = (&sizes, sizes.batch.len());
        let operands = &|index| (Left::Strided(Matrix::of(&a, batch, index)), right(index));
        let finish = &Finish::new(epilogue, ty, *n, out.len());
        Products { count, m: *m, k: *k, n: *n, operands, finish, side_by_side: false }
            .run(out, threads);
    });
}

/// Multiplies `[.., k]` of `f32` by one matrix, taking as many leading axes as possible for rows.
pub(super) fn by_one_matrix(
    a: &View,
    b: Right,
    n: usize,
    ty: Type,
    epilogue: &Epilogue,
    out: &mut [u8],
    threads: Threads,
) {
    let (rows, columns) = a.layout().split(a.shape().len() - 1);
    check_output(out, ty, volume([rows.len(), n]));
    let (mut layout, k) = (rows.merged(), columns.len());
    layout.push(k, columns.strides()[0]);
    let (a, (batch, &[m, _])) =
        (a.with_layout(layout), layout.shape().split_last_chunk().expect("rows and columns"));
    write_as(ty, out, threads, |out| {
        let operands = &|index| (Left::Strided(Matrix::of(&a, batch, index)), b);
        let (count, finish) =
            (volume(batch.iter().copied()), &Finish::new(epilogue, ty, n, out.len()));
        Products { count, m, k, n, operands, finish, side_by_side: false }.run(out, threads);
    });
}
