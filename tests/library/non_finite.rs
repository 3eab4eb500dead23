//! Masks and infinities, where a zero that nobody wrote would make a NaN.

use crate::{
    gradients::gradients,
    harness::{Case, dims, gives, sliding},
};
use tilewright_ir::{DType, Interpolation, Value};

const INF: f64 = f64::INFINITY;
const FLOATS: [DType; 4] = [DType::F16, DType::BF16, DType::F32, DType::F64];

/// Three queries with equal scores, behind one position of padding and a causal mask.
fn left_padded(case: &Case, dtype: DType, mask: DType) -> Value<'_> {
    let [no, yes] = if mask == DType::Bool { [0.0, 1.0] } else { [-INF, 0.0] };
    let mask = case.numbers(mask, &[3, 3], &[no, no, no, no, yes, no, no, yes, yes]);
    let [queries, keys] = [(); 2].map(|()| case.numbers(dtype, &[1, 3, 4], &[1.0]));
    queries.attention(keys, case.numbers(dtype, &[1, 3, 1], &[8.0, 2.0, 4.0]), Some(mask))
}

#[test]
fn a_query_that_may_attend_to_nothing_gives_zeros() {
    for dtype in FLOATS {
        for mask in [DType::Bool, dtype] {
            gives(&[0.0, 2.0, 3.0], |case| left_padded(case, dtype, mask));
        }
    }
    let masks: [(&[usize], &[f64], [f64; 4]); 3] = [
        (&[], &[0.0], [0.0; 4]),
        (&[2, 1], &[1.0, 0.0], [1.0, 0.0, 1.0, 0.0]),
        (&[2, 1, 2], &[0.0, 0.0, 0.0, 1.0], [0.0, 0.0, 1.0, 1.0]),
    ];
    for (shape, mask, expected) in masks {
        gives(&expected, |case| {
            let x = case.numbers(DType::F32, &[2, 2, 1], &[1.0]);
            x.attention(x, x, Some(case.numbers(DType::Bool, shape, mask)))
        });
    }
}

#[test]
fn a_query_that_may_attend_to_nothing_passes_no_gradient() {
    for dtype in FLOATS {
        let case = Case::new(1);
        case.builder.output("loss", left_padded(&case, dtype, dtype).sum(&[0, 1, 2], false));
        let (graph, inputs) = case.finish();
        let of_mask = vec![0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, -0.5, 0.5];
        let of_keys = [[0.0; 4], [-0.25; 4], [0.25; 4]].concat();
        for found in gradients(&graph, &inputs, &["t0", "t1", "t2", "t3"]) {
            assert_eq!(found, [&of_mask[..], &[0.0; 12], &of_keys, &[0.0, 1.5, 0.5]]);
        }
    }
}

#[test]
fn a_transposed_convolution_multiplies_only_its_operands() {
    let mut random = fastrand::Rng::with_seed(11);
    for _ in 0..24 {
        let [lengths, kernel, strides, dilations] =
            [(); 4].map(|()| [(); 2].map(|()| random.usize(1..=3)));
        let (mut cuts, mut extra, mut result) = ([[0; 2]; 2], [0; 2], [0; 2]);
        for axis in 0..2 {
            let last = (lengths[axis] - 1) * strides[axis] + (kernel[axis] - 1) * dilations[axis];
            (cuts[axis], extra[axis]) =
                ([(); 2].map(|()| random.usize(..=last / 2)), random.usize(..3));
            result[axis] = last + 1 + extra[axis] - cuts[axis][0] - cuts[axis][1];
        }
        // Two groups, each from two channels to three.
        let x = ndarray::Array4::from_shape_simple_fn([2, 4, lengths[0], lengths[1]], || {
            f64::from(random.u8(1..5))
        });
        let weight = ndarray::Array4::from_shape_simple_fn([4, 3, kernel[0], kernel[1]], || {
            if random.u8(..12) == 0 { INF } else { f64::from(random.i8(-4..5)) }
        });
        let mut expected = ndarray::Array4::zeros([2, 6, result[0], result[1]]);
        for ((image, channel, row, column), x) in x.indexed_iter() {
            for ((out, down, across), weight) in
                weight.index_axis(ndarray::Axis(0), channel).indexed_iter()
            {
                let place = |axis: usize, at: usize, tap: usize| {
                    (at * strides[axis] + tap * dilations[axis]).wrapping_sub(cuts[axis][0])
                };
                let at =
                    [image, channel / 2 * 3 + out, place(0, row, down), place(1, column, across)];
                expected.get_mut(at).into_iter().for_each(|sum| *sum += x * weight);
            }
        }
        let axes = [0, 1].map(|axis| {
            [strides[axis], dilations[axis], cuts[axis][0], cuts[axis][1]].map(|it| it as i64)
        });
        let dtype = FLOATS[random.usize(..4)];
        gives(expected.as_slice().unwrap(), |case| {
            let [x, weight] =
                [&x, &weight].map(|it| case.numbers(dtype, it.shape(), it.as_slice().unwrap()));
            x.conv_transpose(weight, &sliding(&axes), &dims(&extra), 2.into())
        });
    }
}

#[test]
fn the_gradient_of_a_strided_convolution_keeps_infinities_apart() {
    let case = Case::new(1);
    let x = case.numbers(DType::F32, &[1, 1, 5], &[1.0]);
    let weight = case.numbers(DType::F32, &[1, 1, 2], &[INF, 1.0]);
    let y = x.conv(weight, &sliding(&[[2, 1, 0, 0]]), 1.into());
    case.builder.output("loss", y.sum(&[0, 1, 2], false));
    let (graph, inputs) = case.finish();
    for found in gradients(&graph, &inputs, &["t0"]) {
        assert_eq!(found, [[INF, 1.0, INF, 1.0, 0.0]]);
    }
}

#[test]
fn resizing_leaves_out_what_has_no_weight() {
    for interpolation in [Interpolation::Linear, Interpolation::Cubic(-0.75)] {
        let x = [1.0, INF, 3.0, 4.0, 5.0, INF];
        for (len, expected) in [(6, &x[..]), (2, &[INF, 5.0])] {
            gives(expected, |case| {
                case.numbers(DType::F32, &[6], &x).resize(&[len.into()], interpolation)
            });
        }
    }
}
