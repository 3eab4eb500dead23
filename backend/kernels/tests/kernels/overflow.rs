//! Sizes and strides whose products wrap. The kernels are built without overflow checks, as in a
//! release, and must refuse these before they touch memory.

use std::panic::{AssertUnwindSafe, catch_unwind};
use tilewright_kernels::*;

const FRESH: Partials = Partials { ty: Type::F32, accumulate: false };
const ONE: Threads = Threads::One;
const POINT: Window = Window { size: 1, stride: 1, dilation: 1, before: 0, after: 0 };

/// Its square wraps to zero.
const ROOT: usize = 1 << (usize::BITS / 2);
/// Four times this wraps to zero.
const QUARTER: usize = 1 << (usize::BITS - 2);

/// One element, repeated.
fn repeated(ty: Type, shape: &[usize]) -> View<'static> {
    View::new(ty, bytemuck::cast_slice(&[0u64]), Layout::dense(&[]).broadcast(shape))
}

fn floats(shape: &[usize]) -> View<'static> {
    repeated(Type::F32, shape)
}

/// Gives the kernel an output of `len` floats, and expects it to unwind and to write nothing after them.
#[track_caller]
fn assert_refused(len: usize, kernel: impl FnOnce(&mut [u8])) {
    let mut memory = Buffer::from_bytes(&vec![0x55; 4 * len + 256]);
    let (out, beyond) = memory.split_at_mut(4 * len);
    assert!(catch_unwind(AssertUnwindSafe(|| kernel(out))).is_err(), "it was accepted");
    assert!(beyond.iter().all(|&byte| byte == 0x55), "it wrote outside");
}

#[test]
fn a_product_whose_result_wraps_is_refused() {
    let plain = &Epilogue::default();
    for ty in [Type::F32, Type::I32] {
        for (a, b, wrapped) in [
            (&[ROOT, 1][..], &[1, ROOT][..], 0),
            (&[QUARTER + 1, 1], &[1, 4], 4),
            (&[QUARTER + 1, 2, 1], &[1, 2], 4),
            (&[QUARTER + 1, 1, 1], &[QUARTER + 1, 1, 4], 4),
        ] {
            let (a, b) = (&repeated(ty, a), &repeated(ty, b));
            assert_refused(wrapped, |out| tile_matmul(a, b, Partials { ty, ..FRESH }, out));
            assert_refused(wrapped, |out| matmul(a, b, plain, out, ONE));
        }
    }
    let packed = PackedMatrix::new(&floats(&[1, 4]), ONE);
    assert_refused(4, |out| packed.multiply(&floats(&[QUARTER + 1, 1]), plain, out, ONE));
}

#[test]
fn a_dense_row_times_a_repeated_column_cannot_wrap() {
    let row = Buffer::zeroed(16);
    let row = View::dense(Type::F32, &row, &[1, 4]);
    assert_refused(4, |out| tile_matmul(&floats(&[QUARTER + 1, 1]), &row, FRESH, out));
}

#[test]
fn a_copy_of_an_operand_whose_size_wraps_is_refused() {
    let depth = QUARTER / 4 + 1;
    assert_refused(2, |out| tile_matmul(&floats(&[1, depth]), &floats(&[depth, 2]), FRESH, out));
    assert_refused(0, |_| drop(PackedMatrix::new(&floats(&[depth, 2]), ONE)));
    assert_refused(0, |_| Multicast::default().receive_rows(&floats(&[depth, 1]), 16));
    assert_refused(0, |_| Multicast::default().receive_rows(&floats(&[1, usize::MAX]), 16));

    let (query, key) = (floats(&[1, depth]), floats(&[2, depth]));
    let attention =
        Attention { query, key, value: floats(&[2, 1]), mask: None, causal: false, scale: 1.0 };
    assert_refused(1, |out| attention.run(out, &Layout::dense(&[1, 1]), ONE));
}

#[test]
fn a_multicast_whose_sums_wrap_is_refused() {
    for (rows, width) in [(64, QUARTER / 16 + 1), (1, usize::MAX), (4, QUARTER + 16)] {
        let mut multicast = Multicast::default();
        multicast.receive_rows(&floats(&[rows, 1]), 1);
        assert_refused(0, |_| _ = multicast.multiply(&floats(&[1, width]), 1));
    }
}

#[test]
fn a_multicast_that_was_refused_holds_nothing() {
    let mut multicast = Multicast::default();
    multicast.receive_images(&floats(&[1, 1, 4]), &[POINT], 1);
    assert_refused(0, |_| multicast.receive_images(&floats(&[4, 1, QUARTER / 8]), &[POINT], 1));
    assert!(multicast.multiply(&floats(&[1, 1, 1]), 1).layout().is_empty());
}

#[test]
fn a_convolution_whose_sizes_wrap_is_refused() {
    for (x, filters, wrapped) in [
        (&[4, 1, 1][..], &[QUARTER, 1, 1][..], 0),
        (&[QUARTER + 1, 1, 4], &[1, 1, 1], 4),
        (&[1, 1, ROOT, ROOT], &[16, 1, 1, 1], 0),
        (&[1, QUARTER + 1, 4], &[16, QUARTER + 1, 1], 64),
        (&[4, QUARTER, 1], &[2, QUARTER, 1], 8),
    ] {
        let (windows, x, filters) = (&vec![POINT; x.len() - 2], &floats(x), &floats(filters));
        assert_refused(wrapped, |out| tile_conv(x, filters, windows, 1, FRESH, out));
        assert_refused(wrapped, |out| conv(x, filters, windows, 1, &Epilogue::default(), out, ONE));
    }
}

#[test]
fn a_pooling_whose_sizes_wrap_is_refused() {
    let huge = Window { size: ROOT, before: ROOT - 1, ..POINT };
    assert_refused(1, |out| pool(ReduceOp::Sum, &floats(&[1, 1, 1, 1]), &[huge; 2], out, ONE));
    for kernel in [pool, pool_channels_last] {
        let x = floats(&[QUARTER + 1, 1, 4]);
        assert_refused(4, |out| kernel(ReduceOp::Max, &x, &[POINT], out, ONE));
        let padded = [Window { after: ROOT - 1, ..POINT }; 2];
        assert_refused(0, |out| kernel(ReduceOp::Max, &floats(&[1, 1, 1, 1]), &padded, out, ONE));
    }
}

#[test]
fn a_window_that_is_empty_or_wraps_is_refused() {
    // Each comes with the outputs that wrapping arithmetic finds along an axis of four.
    for (window, outputs) in [
        (Window { size: 0, ..POINT }, 5),
        (Window { size: 2, dilation: 0, ..POINT }, 4),
        (Window { stride: 0, ..POINT }, 4),
        (Window { before: usize::MAX, ..POINT }, 3),
        (Window { before: 2 * QUARTER, after: 2 * QUARTER, ..POINT }, 4),
        (Window { size: 5, dilation: QUARTER, ..POINT }, 4),
    ] {
        let (x, filters) = (&floats(&[1, 8, 4]), &floats(&[8, 1, window.size]));
        let (windows, len) = (&[window], 8 * outputs);
        assert_refused(len, |out| pool(ReduceOp::Sum, x, windows, out, ONE));
        assert_refused(len, |out| pool_channels_last(ReduceOp::Sum, x, windows, out, ONE));
        assert_refused(len, |out| tile_conv(x, filters, windows, 8, FRESH, out));
        assert_refused(len, |out| conv(x, filters, windows, 8, &Epilogue::default(), out, ONE));
        assert_refused(0, |_| Multicast::default().receive_images(x, windows, 8));
    }
}

#[test]
fn an_elementwise_result_that_wraps_is_refused() {
    let x = floats(&[QUARTER + 1, 4]);
    assert_refused(4, |out| unary(UnaryOp::Relu, &x, out, ONE));
    assert_refused(4, |out| copy(&x, out, ONE));
    assert_refused(4, |out| softmax(&x, 1, out, ONE));
    assert_refused(4, |out| _ = Grid::new(out, Type::F32, x.shape(), &[1, 4], None));
}

#[test]
fn strides_that_wrap_back_inside_are_refused() {
    let bytes = Buffer::zeroed(64);
    for (offset, len, stride) in [
        (0, 5, QUARTER as isize),
        (0, 2, QUARTER as isize),
        (0, 3, isize::MIN),
        (usize::MAX, 2, 1),
        (QUARTER, 2, 1),
    ] {
        let layout = Layout::new(offset, &[len], &[stride]);
        assert_refused(0, |_| _ = View::new(Type::F32, &bytes, layout));
        assert_refused(16, |out| copy_into(&floats(&[len]), out, &layout, ONE));
        let plan = || CopyPlan::new(4, &[len], &[stride], &[1]);
        assert_refused(16, |out| plan().run(&bytes, offset, out, 0));
    }
}
