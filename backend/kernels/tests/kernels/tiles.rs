//! What runs many tiles together, against the kernels of single tiles.

use crate::support::{Tensor, indices, on_each_isa, pick};
use rayon::prelude::*;
use tilewright_kernels::{
    Buffer, Grid, Multicast, Partials, Threads, Type, View, Window, copy, tile_conv, tile_matmul,
};

const FRESH: Partials = Partials { ty: Type::F32, accumulate: false };

fn along<'a>(x: &View<'a>, axis: usize, first: usize, part: usize) -> View<'a> {
    x.with_layout(x.layout().slice(axis, first, 1, part.min(x.shape()[axis] - first)))
}

/// Requires the bits of `found` to be those of each part's sums, added in order.
fn assert_merged(found: &View, depth: usize, part: usize, tile: impl Fn(usize, &mut [u8])) {
    let mut bytes = Buffer::zeroed(4 * found.layout().len());
    let parts = (0..depth).step_by(part).map(|first| {
        tile(first, &mut bytes);
        bytemuck::cast_slice::<u8, f32>(&bytes).to_vec()
    });
    let total = parts.reduce(|a, b| a.iter().zip(b).map(|(a, b)| a + b).collect()).unwrap();
    copy(found, &mut bytes, Threads::One);
    assert!(*bytes == *bytemuck::cast_slice(&total), "{found:?} in parts of {part} of {depth}");
}

fn random(ty: Type, shape: &[usize]) -> Tensor {
    Tensor::from_fn(ty, shape, || fastrand::f64() - 0.5)
}

#[test]
fn multicast_rows_give_the_bits_of_their_tiles() {
    on_each_isa(|| {
        let mut multicast = Multicast::default();
        for _ in 0..100 {
            let ([m, k, n], ty) =
                ([(); 3].map(|()| pick(&[1, 5, 8, 16, 43, 70])), pick(&[Type::F32, Type::F16]));
            let (a, b, part) = (random(ty, &[m, k]), random(ty, &[k, n]), fastrand::usize(1..=k));
            let (a, b) = (a.view(), b.view());
            multicast.receive_rows(&a, n);
            assert_merged(&multicast.multiply(&b, part), k, part, |first, out| {
                tile_matmul(&along(&a, 1, first, part), &along(&b, 0, first, part), FRESH, out);
            });
        }
    });
}

#[test]
fn multicast_images_give_the_bits_of_their_tiles() {
    on_each_isa(|| {
        let mut multicast = Multicast::default();
        for _ in 0..100 {
            let window = |_| {
                let [size, stride, dilation] = [3, 2, 2].map(|most| fastrand::usize(1..=most));
                Window { size, stride, dilation, before: pick(&[0, 1]), after: pick(&[0, 2]) }
            };
            let windows: Vec<Window> = (0..pick(&[1, 2, 2, 3])).map(window).collect();
            let (channels, count) = (fastrand::usize(1..9), pick(&[2, 8, 16, 33]));
            let (mut image, mut filters) = (vec![pick(&[1, 2]), channels], vec![count, channels]);
            image.extend(windows.iter().map(|_| fastrand::usize(5..9)));
            filters.extend(windows.iter().map(|window| window.size));
            let (x, filters) = (random(Type::F32, &image), random(Type::F32, &filters));
            let (x, filters, part) = (x.view(), filters.view(), fastrand::usize(1..=channels));
            multicast.receive_images(&x, &windows, count);
            assert_merged(&multicast.multiply(&filters, part), channels, part, |first, out| {
                let (x, filters) = (along(&x, 1, first, part), along(&filters, 1, first, part));
                tile_conv(&x, &filters, &windows, 1, FRESH, out);
            });
        }
    });
}

#[test]
fn threads_fill_every_block_of_a_grid_once() {
    fastrand::seed(7);
    for _ in 0..100 {
        let shape: Vec<usize> = (0..fastrand::usize(..4)).map(|_| fastrand::usize(1..8)).collect();
        let block: Vec<usize> = shape.iter().map(|&len| fastrand::usize(1..=len)).collect();
        let number = |index: &[usize]| index.iter().fold(1, |number, &at| 8 * number + at as u32);
        let mut out = Buffer::zeroed(4 * shape.iter().product::<usize>());
        let grid = Grid::new(&mut out, Type::U32, &shape, &block, fastrand::choice(0..shape.len()));
        let fill = |_| {
            let (mut cursor, mut count) = (grid.cursor(5), 0);
            while cursor.advance().is_some() {
                let values = indices(cursor.shape()).map(|index| {
                    number(
                        &index.iter().zip(cursor.start()).map(|(a, b)| a + b).collect::<Vec<_>>(),
                    )
                });
                let (values, shape) = (values.collect::<Vec<u32>>(), cursor.shape().to_vec());
                match cursor.dense_bytes() {
                    Some(bytes) => bytes.copy_from_slice(bytemuck::cast_slice(&values)),
                    None => {
                        cursor.store(&View::dense(Type::U32, bytemuck::cast_slice(&values), &shape))
                    }
                }
                count += 1;
            }
            count
        };
        assert_eq!((0..3).into_par_iter().map(fill).sum::<usize>(), grid.blocks());
        let expected: Vec<u32> = indices(&shape).map(|index| number(&index)).collect();
        assert_eq!(bytemuck::cast_slice::<u8, u32>(&out), expected);
    }
}
