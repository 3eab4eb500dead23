use crate::products::{Extras, check_partials};
use crate::support::*;
use tilewright_kernels::*;

fn random_axes() -> (Vec<usize>, Vec<Window>) {
    let rank = fastrand::usize(1..4);
    let axis = |_| {
        let (size, stride, dilation) =
            (fastrand::usize(1..5 - rank / 2), pick(&[1, 1, 2, 3]), pick(&[1, 1, 2, 3]));
        let window = Window {
            size,
            stride,
            dilation,
            before: pick(&[0, 0, 1, 4 - rank]),
            after: pick(&[0, 0, 1, 2]),
        };
        (fastrand::usize(0..[50, 12, 6][rank - 1]), window)
    };
    (0..rank).map(axis).unzip()
}

/// For each output, the element of a channel under each position of its window, unless it is padding.
fn coverage(spatial: &[usize], windows: &[Window]) -> Vec<Vec<Option<usize>>> {
    let count = |(&len, w): (&usize, &Window)| {
        (0..)
            .take_while(|i| i * w.stride + (w.size - 1) * w.dilation < w.before + len + w.after)
            .count()
    };
    let outputs: Vec<usize> = spatial.iter().zip(windows).map(count).collect();
    let sizes: Vec<usize> = windows.iter().map(|window| window.size).collect();
    let element = |output: &[usize], tap: &[usize]| {
        windows.iter().enumerate().try_fold(0, |number, (axis, w)| {
            let position =
                (output[axis] * w.stride + tap[axis] * w.dilation).checked_sub(w.before)?;
            (position < spatial[axis]).then_some(number * spatial[axis] + position)
        })
    };
    indices(&outputs)
        .map(|output| indices(&sizes).map(|tap| element(&output, &tap)).collect())
        .collect()
}

fn check_conv(
    ty: Type,
    [images, groups, channels, count]: [usize; 4],
    spatial: &[usize],
    windows: &[Window],
) {
    let sizes: Vec<usize> = windows.iter().map(|window| window.size).collect();
    let x = Tensor::random(ty, &[&[images, groups * channels], spatial].concat());
    let filters = Tensor::random(ty, &[&[groups * count, channels], &sizes[..]].concat());
    check_conv_of(&x, &filters, groups, windows);
}

/// `[n, channels, outputs]` as `[n, outputs, channels]`.
fn channels_last(values: &[f64], channels: usize, outputs: usize) -> Vec<f64> {
    let images = values.chunks((channels * outputs).max(1));
    images
        .flat_map(|image| (0..image.len()).map(|at| image[at % channels * outputs + at / channels]))
        .collect()
}

fn check_conv_of(x: &Tensor, filters: &Tensor, groups: usize, windows: &[Window]) {
    let (ty, images, spatial) = (x.ty, x.shape[0], &x.shape[2..]);
    let (count, channels) = (filters.shape[0] / groups, filters.shape[1]);
    let (coverage, inputs) = (coverage(spatial, windows), spatial.iter().product::<usize>());
    let mut sums = Vec::new();
    for index in indices(&[images, groups * count, coverage.len()]) {
        let (image, filter, window) = (index[0], index[1], &coverage[index[2]]);
        let mut sum = 0.0;
        for channel in 0..channels {
            let x = &x.values[((image * groups + filter / count) * channels + channel) * inputs..];
            let weights = &filters.values[(filter * channels + channel) * window.len()..];
            sum += window
                .iter()
                .zip(weights)
                .map(|(at, weight)| at.map_or(0.0, |at| x[at] * weight))
                .sum::<f64>();
        }
        sums.push(sum);
    }
    let (x, filters, extras) =
        (x.view(), filters.view(), Extras::random(ty, groups * count, sums.len()));
    let case = (x, filters, windows);
    check_partials(ty, &sums, case, |partials, out| {
        tile_conv(&x, &filters, windows, groups, partials, out)
    });
    let found = run(ty, sums.len(), |out, threads| {
        conv(&x, &filters, windows, groups, &extras.epilogue(), out, threads)
    });
    let expected = extras.apply(&channels_last(&sums, groups * count, coverage.len()));
    assert_close(ty, &found, expected, case);
    let packed = PackedFilters::new(&filters, spatial, windows, groups, Threads::Pool);
    let again = run(ty, sums.len(), |out, threads| {
        packed.convolve(&x, &filters, windows, &extras.epilogue(), out, threads)
    });
    assert!(again.iter().zip(found).all(|(a, b)| a.to_bits() == b.to_bits()), "{case:?}");
}

#[test]
fn convolutions_with_any_windows() {
    on_each_isa(|| {
        for _ in 0..150 {
            let (spatial, windows) = random_axes();
            let ty = pick(&[Type::F32, Type::F32, Type::I32, pick(&FLOATS)]);
            check_conv(
                ty,
                [
                    pick(&[0, 1, 1, 1, 2, 2]),
                    pick(&[1, 1, 3]),
                    pick(&[0, 1, 1, 2, 3, 3]),
                    pick(&[0, 1, 2, 9, 16, 21]),
                ],
                &spatial,
                &windows,
            );
        }
    });
}

#[test]
fn convolutions_larger_than_a_task() {
    let square =
        |size, stride| [Window { size, stride, dilation: 1, before: size / 2, after: size / 2 }; 2];
    on_each_isa(|| {
        check_conv(Type::F32, [1, 1, 2, 70], &[17, 19], &square(3, 1));
        check_conv(Type::F32, [1, 1, 50, 66], &[5, 4], &square(3, 1));
        check_conv(Type::F32, [2, 2, 5, 67], &[10, 15], &square(1, 1));
        check_conv(Type::F32, [1, 1, 390, 20], &[8, 8], &square(1, 2));
        check_conv(Type::F32, [2, 30, 1, 1], &[37, 35], &square(3, 2));
        check_conv(Type::F32, [1, 40, 1, 1], &[20, 23], &square(3, 1));
    });
}

#[test]
fn depthwise_convolutions_with_any_windows() {
    on_each_isa(|| {
        for _ in 0..40 {
            let (spatial, windows) = random_axes();
            let sizes = [pick(&[1, 2]), pick(&[8, 13, 32, 50, 115]), 1, 1];
            check_conv(pick(&[Type::F32, Type::F32, Type::F16]), sizes, &spatial, &windows);
        }
    });
}

fn three_by_three(before: usize, after: usize) -> Window {
    Window { size: 3, stride: 1, dilation: 1, before, after }
}

#[test]
fn three_by_three_convolutions_of_many_channels() {
    let same = [three_by_three(1, 1); 2];
    on_each_isa(|| {
        check_conv(Type::F32, [1, 1, 32, 32], &[7, 7], &same);
        check_conv(Type::F16, [2, 1, 33, 35], &[8, 9], &same);
        check_conv(
            Type::F32,
            [1, 1, 37, 131],
            &[9, 8],
            &[three_by_three(0, 3), three_by_three(2, 0)],
        );
        check_conv(Type::F32, [3, 1, 32, 33], &[13, 12], &same);
    });
}

#[test]
fn infinities_stay_infinite_and_inside_their_windows() {
    on_each_isa(|| {
        // The smaller image is redone whole, and the larger sum by sum.
        for (side, count, is_in_filters) in [(10, 32, false), (20, 70, false), (10, 32, true)] {
            let shapes = [[1, 32, side, side], [count, 32, 3, 3]];
            let mut values = shapes.map(|shape| Tensor::random(Type::F32, &shape).values);
            values[usize::from(is_in_filters)][155] = f64::INFINITY;
            let [x, filters] = [0, 1].map(|at| Tensor::new(Type::F32, &shapes[at], &values[at]));
            check_conv_of(&x, &filters, 1, &[three_by_three(0, 0); 2]);
        }
    });
}

#[test]
fn huge_padding_and_dilation_cost_no_memory() {
    let far = 1 << 40;
    check_conv(
        Type::F32,
        [1, 1, 2, 16],
        &[5],
        &[Window { size: 3, stride: 1, dilation: far, before: far, after: far }],
    );
    check_conv(
        Type::F32,
        [1, 1, 2, 3],
        &[5],
        &[Window { size: 2, stride: far, dilation: 1, before: far, after: far }],
    );
}

#[test]
fn pooling_with_any_windows() {
    let window = |size, stride, before| Window { size, stride, dilation: 1, before, after: before };
    on_each_isa(|| {
        let fixed =
            [(vec![7, 7], vec![window(7, 1, 0); 2]), (vec![70, 67], vec![window(3, 2, 1); 2])];
        for (spatial, windows) in (0..100).map(|_| random_axes()).chain(fixed) {
            let (op, ty) = (
                pick(&[ReduceOp::Max, ReduceOp::Min, ReduceOp::Sum]),
                pick(&[Type::F32, Type::I8, pick(&FLOATS)]),
            );
            let channels = if ty == Type::F32 { pick(&[3, 3, 16, 37, 70]) } else { 3 };
            let shape = [&[2, channels], &spatial[..]].concat();
            let mut values = Tensor::random(ty, &shape).values;
            values.iter_mut().skip(5).step_by(97).for_each(|value| *value = f64::NAN);
            let x = Tensor::new(ty, &shape, &values);
            let (coverage, inputs, (identity, combine)) = (
                coverage(&spatial, &windows),
                spatial.iter().product::<usize>(),
                reduction(op, ty),
            );
            let mut expected = Vec::new();
            for channel in (0..2 * channels).map(|channel| &x.values[channel * inputs..]) {
                expected.extend(coverage.iter().map(|window| {
                    window.iter().flatten().map(|&at| channel[at]).fold(identity, combine)
                }));
            }
            let found =
                run(ty, expected.len(), |out, threads| pool(op, &x.view(), &windows, out, threads));
            if ty == Type::F32 {
                let found = run(ty, expected.len(), |out, threads| {
                    pool_channels_last(op, &x.view(), &windows, out, threads)
                });
                let expected = channels_last(&expected, channels, coverage.len());
                assert_close(ty, &found, expected, (op, &spatial, &windows));
            }
            assert_close(ty, &found, expected, (op, &spatial, &windows));
        }
    });
}
