//! The kernels on one thread. For `peak` and the products, an element of throughput is one
//! floating-point operation, so Gelem/s reads as GFLOP/s. A convolution counts as the direct method
//! would, so one by Winograd's can pass the peak.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use std::hint::black_box;
use tilewright_kernels::*;

const FRESH: Partials = Partials { ty: Type::F32, accumulate: false };

fn random(len: usize) -> Buffer {
    let values: Vec<f32> = (0..len).map(|_| fastrand::f32() - 0.5).collect();
    Buffer::from_bytes(bytemuck::cast_slice(&values))
}

fn view<'a>(bytes: &'a [u8], shape: &[usize]) -> View<'a> {
    View::dense(Type::F32, bytes, shape)
}

fn measure(
    criterion: &mut Criterion,
    group: &str,
    name: &str,
    work: usize,
    mut kernel: impl FnMut(),
) {
    let mut group = criterion.benchmark_group(group);
    group
        .throughput(Throughput::Elements(work as u64))
        .bench_function(name, |bencher| bencher.iter(&mut kernel));
}

fn peak(criterion: &mut Criterion) {
    let work = multiply_adds_in_registers(10_000);
    measure(criterion, "peak", &format!("{:?}", Isa::current()), 2 * work, || {
        _ = multiply_adds_in_registers(black_box(10_000))
    });
}

fn products(criterion: &mut Criterion) {
    for [m, k, n] in [[16, 96, 32], [7, 50, 21], [1, 768, 3072], [128, 384, 1536], [128, 3072, 768]]
    {
        let (a, b, mut out) = (random(m * k), random(k * n), random(m * n));
        let (a, b, name, work) =
            (view(&a, &[m, k]), view(&b, &[k, n]), format!("{m}x{k}x{n}"), 2 * m * k * n);
        if k < 100 {
            measure(criterion, "tile_matmul", &name, work, || tile_matmul(&a, &b, FRESH, &mut out));
        } else {
            let packed = PackedMatrix::new(&b, Threads::One);
            measure(criterion, "packed_matmul", &name, work, || {
                packed.multiply(&a, &Epilogue::default(), &mut out, Threads::One)
            });
        }
    }
}

fn convolutions(criterion: &mut Criterion) {
    for [channels, count, side, size, groups] in [
        [16, 16, 7, 3, 1],
        [64, 64, 56, 3, 1],
        [512, 512, 7, 3, 1],
        [128, 512, 28, 1, 1],
        [1024, 256, 14, 1, 1],
        [32, 64, 28, 5, 1],
        [1, 192, 28, 3, 192],
    ] {
        let windows =
            [Window { size, stride: 1, dilation: 1, before: size / 2, after: size / 2 }; 2];
        let (x, filters, mut out) = (
            random(groups * channels * side * side),
            random(count * channels * size * size),
            random(count * side * side),
        );
        let (x, filters) = (
            view(&x, &[1, groups * channels, side, side]),
            view(&filters, &[count, channels, size, size]),
        );
        let (name, work) = (
            format!("{:?} on {side}x{side}", filters.shape()),
            2 * filters.layout().len() * side * side,
        );
        if count <= 16 {
            measure(criterion, "tile_conv", &name, work, || {
                tile_conv(&x, &filters, &windows, groups, FRESH, &mut out)
            });
        } else {
            let pixels = Layout::dense(&[1, side, side, groups * channels]);
            let x = x.with_layout(pixels.permute(&[0, 3, 1, 2]));
            let packed = PackedFilters::new(&filters, &[side; 2], &windows, groups, Threads::One);
            measure(criterion, "packed_conv", &name, work, || {
                packed.convolve(
                    &x,
                    &filters,
                    &windows,
                    &Epilogue::default(),
                    &mut out,
                    Threads::One,
                )
            });
        }
    }
}

fn rows(criterion: &mut Criterion) {
    let (len, one) = (128 * 384, Threads::One);
    let (bytes, mut out) = (random(len), random(len));
    let (x, row) = (view(&bytes, &[128, 384]), view(&bytes, &[384]));
    let transposed = x.with_layout(x.layout().transpose(0, 1));
    let heads = x.with_layout(Layout::dense(&[128, 12, 32]).transpose(0, 1));
    let attention =
        Attention { query: heads, key: heads, value: heads, mask: None, causal: false, scale: 0.2 };
    let mut on_block = |name, kernel: &dyn Fn(&mut [u8])| {
        measure(criterion, "128x384", name, len, || kernel(&mut out))
    };
    on_block("transpose", &|out| copy(&transposed, out, one));
    on_block("add_bias", &|out| binary(BinaryOp::Add, &x, &row, out, one).expect("floats add"));
    on_block("gelu", &|out| unary(UnaryOp::Gelu, &x, out, one));
    on_block("log", &|out| unary(UnaryOp::Log, &x, out, one));
    on_block("sin", &|out| unary(UnaryOp::Sin, &x, out, one));
    on_block("softmax", &|out| softmax(&x, 1, out, one));
    on_block("layer_norm", &|out| layer_norm(&x, &row, &row, 1e-5, out, one));
    on_block("attention", &|out| attention.run(out, heads.layout(), one));
}

criterion_group!(benches, peak, products, convolutions, rows);
criterion_main!(benches);
