//! 3 x 3 convolutions that are large enough for Winograd's method, of numbers on which its
//! transforms lose digits or overflow.

use crate::support::*;
use tilewright_kernels::*;

const CHANNELS: usize = 33;
const FILTERS: usize = 35;
/// The nine outputs around a pixel are so small a share that they are redone one by one.
const SIDE: usize = 19;
const SAME: [Window; 2] = [Window { size: 3, stride: 1, dilation: 1, before: 1, after: 1 }; 2];
const RELU: Activation = Activation::Function(UnaryOp::Relu);

/// Random numbers, each changed by `edit`, which gets its index too.
fn edited(shape: &[usize], edit: impl Fn(&[usize], f64) -> f64) -> Tensor {
    let value = |index: Vec<usize>| edit(&index, 2.0 * fastrand::f64() - 1.0);
    Tensor::new(Type::F32, shape, &indices(shape).map(value).collect::<Vec<_>>())
}

fn image(edit: impl Fn(&[usize], f64) -> f64) -> Tensor {
    edited(&[1, CHANNELS, SIDE, SIDE], edit)
}

fn filters(edit: impl Fn(&[usize], f64) -> f64) -> Tensor {
    edited(&[FILTERS, CHANNELS, 3, 3], edit)
}

fn with_spike(spike: f64) -> Tensor {
    image(|at, x| if at[1..] == [5, 6, 7] { spike } else { x })
}

/// Scales the taps from the centre on, which a causal mask hides, in the first `count` filters.
fn masked(count: usize, factor: f64) -> Tensor {
    filters(|at, w| if at[0] < count && 3 * at[2] + at[3] >= 4 { w * factor } else { w })
}

fn convolve(x: &Tensor, filters: &Tensor, activation: Option<Activation>) -> Vec<f64> {
    let epilogue = Epilogue { activation, ..Epilogue::default() };
    run(Type::F32, SIDE * SIDE * FILTERS, |out, threads| {
        conv(&x.view(), &filters.view(), &SAME, 1, &epilogue, out, threads)
    })
}

/// Each output must be as near to its sum in `f64` as the sizes of its own products allow.
#[track_caller]
fn check(x: &Tensor, filters: &Tensor, activation: Option<Activation>) {
    let [floor, ceiling] = match activation {
        None => [f64::NEG_INFINITY, f64::INFINITY],
        Some(Activation::Clamp(bounds)) => bounds.map(f64::from),
        Some(Activation::Function(_)) => [0.0, f64::INFINITY],
    };
    for (at, found) in indices(&[SIDE, SIDE, FILTERS]).zip(convolve(x, filters, activation)) {
        let (mut sum, mut size) = (0.0, 0.0);
        for tap in 0..9 * CHANNELS {
            let [row, column] = [at[0] + tap / 3 % 3, at[1] + tap % 3].map(|i| i.wrapping_sub(1));
            let is_inside = row < SIDE && column < SIDE;
            let x = if is_inside { x.values[(tap / 9 * SIDE + row) * SIDE + column] } else { 0.0 };
            let product = x * filters.values[at[2] * 9 * CHANNELS + tap];
            (sum, size) = (sum + product, size + product.abs());
        }
        let expected = sum.clamp(floor, ceiling);
        let is_near = size.is_finite() && (found - expected).abs() <= 2e-6 * size;
        let agrees = is_near || found == expected || (found.is_nan() && expected.is_nan());
        assert!(agrees, "output {at:?} is {found}, not {expected}");
    }
}

#[test]
fn a_masked_pixel_changes_no_bit() {
    on_each_isa(|| {
        let (filters, x) = (masked(FILTERS, 0.0), with_spike(0.5));
        let before = convolve(&x, &filters, None);
        for spike in [-0.7, 1e7] {
            let values = x.values.iter().map(|&x| if x == 0.5 { spike } else { x });
            let x = Tensor::new(Type::F32, &x.shape, &values.collect::<Vec<_>>());
            let earlier = ..(6 * SIDE + 7 + 1) * FILTERS;
            assert!(convolve(&x, &filters, None)[earlier] == before[earlier], "with {spike}");
        }
    });
}

#[test]
fn a_large_pixel_spoils_no_output_that_gives_it_little_weight() {
    on_each_isa(|| {
        for spike in [1e2, 1e4, 1e7, -1e30] {
            let one_zero = filters(|at, w| if at[1..] == [5, 1, 1] { 0.0 } else { w });
            for filters in [masked(FILTERS, 1e-9), masked(1, 0.0), one_zero] {
                check(&with_spike(spike), &filters, None);
            }
        }
    });
}

#[test]
fn large_numbers_in_every_pixel_hide_no_spike() {
    on_each_isa(|| {
        let x = image(|at, x| if at[1] == 0 || at[1..] == [5, 6, 7] { 1e7 } else { x });
        let is_faint = |at: &[usize]| at[1] == 0 || at[1..] == [5, 1, 1];
        check(&x, &filters(|at, w| if is_faint(at) { w * 1e-9 } else { w }), None);
    });
}

#[test]
fn small_weights_count_where_the_large_ones_meet_padding() {
    on_each_isa(|| {
        let corner = filters(|at, w| if at[0] > 0 || at[2..] == [0, 0] { w } else { w * 1e-9 });
        check(&image(|_, x| x), &corner, None);
    });
}

#[test]
fn an_infinity_under_a_tiny_weight_stays_infinite() {
    on_each_isa(|| {
        for activation in [None, Some(RELU), Some(Activation::Clamp([-1.0, 6.0]))] {
            for spike in [f64::INFINITY, f64::NEG_INFINITY, f64::NAN] {
                check(&with_spike(spike), &masked(FILTERS, 1e-9), activation);
            }
        }
    });
}

#[test]
fn sums_that_fit_survive_transforms_that_overflow() {
    on_each_isa(|| {
        let huge = |at: &[usize], x: f64| if at[1] == 3 { 3e38f64.copysign(x) } else { x };
        for activation in [None, Some(RELU)] {
            check(&image(huge), &filters(|_, w| w * 1e-3), activation);
            check(&image(|_, x| x * 1e-3), &filters(huge), activation);
        }
    });
}

#[test]
fn dead_and_subnormal_filters_are_right() {
    on_each_isa(|| {
        for factor in [0.0, 1e-14, 1e-30, 1e-43] {
            let filters = filters(|at, w| if at[0] == 1 { w * factor } else { w });
            check(&image(|_, x| x * 1e20), &filters, None);
        }
    });
}
