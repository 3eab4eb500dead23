//! Every primitive, at sizes that do not divide evenly over the tiles.

use crate::harness::{Case, agree, cumsum, dims, sliding, tensor};
use tilewright_ir::{
    DType::{self, *},
    Value,
    primitive::{Extreme, Padding, ReduceOp},
    rules::Cut,
};

fn for_types(takes: impl Fn(DType) -> bool, build: impl Fn(&Case, DType)) {
    for &dtype in DType::ALL.iter().filter(|&&dtype| takes(dtype)) {
        agree(|case| build(case, dtype));
    }
}

fn any(_: DType) -> bool {
    true
}

fn number(dtype: DType) -> bool {
    dtype != Bool
}

#[test]
fn functions_of_floats() {
    for_types(DType::is_float, |case, dtype| {
        use Value as V;
        let x = case.input(dtype, &[7, 19]);
        let functions = [
            V::floor,
            V::ceil,
            V::round,
            V::sqrt,
            V::exp,
            V::expm1,
            V::log,
            V::log1p,
            V::sin,
            V::cos,
            V::tan,
            V::asin,
            V::acos,
            V::atan,
            V::sinh,
            V::cosh,
            V::tanh,
            V::asinh,
            V::acosh,
            V::atanh,
            V::erf,
            V::sigmoid,
            V::gelu,
            V::gelu_tanh,
        ];
        functions.into_iter().for_each(|function| case.output(function(x)));
    });
}

#[test]
fn arithmetic_broadcasts() {
    for_types(number, |case, dtype| {
        let (a, b) = (case.input(dtype, &[3, 1, 13]), case.parameter(dtype, &[5, 1]));
        let divisor = b.abs() + b.scalar_like(1.0);
        let results = [a + b, a - b, b * a, a / divisor, a % divisor, a.pow(divisor)];
        let more = [a.maximum(b), a.minimum(b), -a, a.sign(), a.relu(), (a * b + a - b).abs()];
        results.into_iter().chain(more).for_each(|value| case.output(value));
    });
}

#[test]
fn logic_and_shifts() {
    for_types(
        |dtype| !dtype.is_float(),
        |case, dtype| {
            let (a, b) = (case.input(dtype, &[11, 13]), case.input(dtype, &[13]));
            [a & b, a | b, a ^ b, !a].into_iter().for_each(|value| case.output(value));
            if dtype != Bool {
                [a << b, a >> b].into_iter().for_each(|value| case.output(value));
            }
        },
    );
}

#[test]
fn comparisons_selection_and_casts() {
    for_types(any, |case, dtype| {
        let (a, b) = (case.input(dtype, &[5, 13]), case.input(dtype, &[13]));
        let compared = [a.eq(b), a.ne(b), a.lt(b), a.le(b), a.gt(b), a.ge(b)];
        compared.into_iter().for_each(|value| case.output(value));
        case.output(a.lt(b).select(b, a));
        case.output(case.input(Bool, &[5, 1]).select(a, case.constant(dtype, &[])));
        DType::ALL.iter().for_each(|&to| case.output(a.cast(to)));
    });
}

#[test]
fn views_and_joins() {
    for_types(any, |case, dtype| {
        let (x, w) = (case.input(dtype, &[5, 6, 7]), case.parameter(dtype, &[5, 6, 7]));
        let turned = x.permute(&[2, 0, 1]);
        case.output(turned.reshape(&dims(&[35, 6])).stop_gradient());
        case.output(x.slice(&[Cut::every(-2), Cut::Index(4.into()), Cut::every(3)]));
        case.output(w.transpose(0, 2).broadcast_to(&dims(&[2, 7, 6, 5])).flatten(0));
        case.output(case.builder.concat(&[x, case.input(dtype, &[5, 0, 7]), w.flip(1), x], 1));
        let padding = |before: i64, after: i64, between: i64| Padding {
            before: before.into(),
            after: after.into(),
            between: between.into(),
        };
        let paddings = [padding(3, 0, 0), padding(0, 0, 0), padding(1, 2, 2)];
        case.output(turned.pad(&paddings, case.input(dtype, &[])));
        case.output(case.input(dtype, &[0, 2, 0]).pad(&paddings, case.constant(dtype, &[])));
    });
}

#[test]
fn iota() {
    // Too long for validation to fold.
    let listings = agree(|case| case.output(case.builder.arange(70_001.into())));
    assert!(listings.contains("iota"));
}

#[test]
fn reductions() {
    for_types(any, |case, dtype| {
        let (x, empty) = (case.input(dtype, &[3, 67, 5]), case.input(dtype, &[4, 0]));
        for axes in [&[1][..], &[0, 2], &[1, 2], &[0, 1, 2]] {
            case.output(x.max(axes, true));
            case.output(x.transpose(0, 1).min(axes, false));
            if dtype != Bool {
                case.output(x.sum(axes, false));
            }
        }
        case.output(empty.max(&[1], false));
        if dtype != Bool {
            case.output(empty.sum(&[1], false));
            case.output(x.sign().prod(&[1], false));
            case.output(x.prod(&[0], false));
        }
    });
}

#[test]
fn orders_and_running_sums() {
    for_types(any, |case, dtype| {
        let x = case.input(dtype, &[3, 11, 7]);
        for axis in 0..3 {
            case.output(x.argmax(axis, true));
            case.output(x.argmin(axis, false));
            case.output(x.argsort(axis, [Extreme::Max, Extreme::Min][axis as usize % 2]));
            if dtype != Bool {
                case.output(cumsum(x, axis));
            }
        }
    });
}

#[test]
fn extremes_of_rows_too_long_for_a_tile() {
    agree(|case| {
        let mut positions = 0..;
        let mut next = || match positions.next().unwrap() {
            3000 | 4000 => f64::NAN,
            position => f64::from(position * 7 % 1001),
        };
        let floats = case.given(tensor(F32, &[2, 2100], &mut next));
        for x in [floats, case.input(I16, &[2, 4100]), case.input(Bool, &[1, 8200])] {
            case.output(x.argmax(1, false));
            case.output(x.transpose(0, 1).argmin(0, true));
        }
    });
}

#[test]
fn matrix_products() {
    for_types(number, |case, dtype| {
        let x = case.input(dtype, &[2, 9, 37]);
        let weight = case.parameter(dtype, &[19, 37]).transpose(0, 1);
        let layer = x.matmul(weight) + case.parameter(dtype, &[19]);
        case.output((layer + case.input(dtype, &[2, 9, 19])).relu());
        case.output(x.matmul(x.transpose(1, 2)));
        case.output(case.input(dtype, &[3, 1, 5, 9]).matmul(x));
        case.output(x.broadcast_to(&dims(&[3, 2, 9, 37])).matmul(weight));
        case.output(case.input(dtype, &[1, 131]).matmul(case.input(dtype, &[131, 3])));
        case.output(case.input(dtype, &[3, 0]).matmul(case.parameter(dtype, &[0, 5])));
    });
}

#[test]
fn convolutions() {
    for_types(
        |dtype| dtype.is_float() || dtype == I32,
        |case, dtype| {
            let conv = |x: &[usize], filters: &[usize], axes: &[[i64; 4]], groups: i64| {
                let (x, filters) = (case.input(dtype, x), case.parameter(dtype, filters));
                x.conv(filters, &sliding(axes), groups.into())
            };
            let plain = conv(&[2, 19, 7, 6], &[5, 19, 3, 3], &[[1, 1, 1, 1]; 2], 1);
            case.output((plain + case.parameter(dtype, &[5, 1, 1])).relu());
            case.output(conv(&[1, 6, 11, 9], &[9, 2, 3, 2], &[[2, 1, 0, 2], [3, 2, 7, 8]], 3));
            case.output(conv(&[3, 4, 23], &[4, 1, 5], &[[2, 2, 3, 1]], 4));
            case.output(conv(&[1, 2, 4, 5, 6], &[3, 2, 2, 3, 1], &[[1, 1, 1, 0]; 3], 1));
            let (x, filters) = (case.input(dtype, &[1, 4, 13]), case.input(dtype, &[2, 6, 3]));
            case.output(x.flip(1).conv(
                filters.transpose(0, 1),
                &sliding(&[[1, 1, 0, 0]]),
                2.into(),
            ));
        },
    );
}

#[test]
fn operators_after_a_convolution_read_its_result_however_it_is_stored() {
    agree(|case| {
        let windows = sliding(&[[1, 1, 1, 1]; 2]);
        let conv = |x, filters: &[usize], groups: i64| {
            Value::conv(x, case.parameter(F32, filters), &windows, groups.into())
        };
        let vector = || case.parameter(F32, &[16, 1, 1]);
        let image = case.input(F32, &[2, 16, 6, 5]);
        let normalised = conv(image, &[16, 16, 3, 3], 1) * vector() + vector() + image;
        let x = normalised.maximum(image.scalar_like(-1.0)).minimum(image.scalar_like(6.0));
        let depthwise = conv(x, &[16, 1, 3, 3], 16);
        let outputs = [
            (conv(depthwise, &[16, 8, 3, 3], 2) + x).relu(),
            x.lt(image).select(depthwise, case.input(F32, &[5])),
            x * x.sum(&[2, 3], true),
            x.max(&[0, 1], false),
            x.pool(ReduceOp::Max, &dims(&[3, 2]), &sliding(&[[2, 1, 1, 1], [1, 2, 4, 0]])),
            x.reshape(&dims(&[2, 480])),
            case.builder.concat(&[x, depthwise], 1),
            case.builder.concat(&[x, image], 3),
            x.pad(
                &[0, 1, 2, 3].map(|before| Padding {
                    before: before.into(),
                    after: 1.into(),
                    between: 0.into(),
                }),
                case.input(F32, &[]),
            ),
        ];
        outputs.into_iter().for_each(|value| case.output(value));
    });
}

#[test]
fn activations_that_are_spelled_out_are_fused() {
    let listings = agree(|case| {
        let layer = || case.input(F32, &[5, 3]).matmul(case.parameter(F32, &[3, 4]));
        let (a, b, c, d, e) = (layer(), layer(), layer(), layer(), layer());
        let number = |value: f64| a.scalar_like(value);
        let gate = |x, root: f64| Value::erf(x / number(root)) + number(1.0);
        let root = std::f64::consts::SQRT_2;
        case.output(a * gate(a, root) * number(0.5));
        case.output((number(1.0) + (b * number(root.recip())).erf()) * (number(0.5) * b));
        case.output(c.transpose(0, 1).silu());
        // These only look alike.
        case.output(d * gate(d, 1.5) * number(0.5));
        case.output(d * gate(d, 1.4140625) * number(0.5));
        case.output(d * gate(e, root) * number(0.5) * e.sigmoid());
    });
    for listing in listings.split("program for").skip(1) {
        let counts = ["+gelu", "silu"].map(|name| listing.matches(name).count());
        assert_eq!(counts, [2, 1], "{listing}");
    }
}

#[test]
fn pooling() {
    for_types(number, |case, dtype| {
        let x = case.input(dtype, &[2, 3, 11, 9]);
        let (size, windows) = (dims(&[3, 2]), sliding(&[[2, 1, 1, 1], [1, 2, 4, 0]]));
        for op in [ReduceOp::Max, ReduceOp::Min, ReduceOp::Sum] {
            case.output(x.pool(op, &size, &windows));
        }
    });
}

#[test]
fn gathers_and_scatters() {
    for_types(any, |case, dtype| {
        let (table, x) = (case.parameter(dtype, &[211, 5]), case.input(dtype, &[3, 37, 4]));
        case.output(table.gather(case.indices(&[2, 7], 211), 0));
        case.output(x.gather(case.indices(&[3, 2], 37).transpose(0, 1), 1));
        case.output(x.gather(case.indices(&[], 4), 2));
        let indices = case.indices(&[3, 9, 4], 37);
        case.output(x.gather_elements(indices, 1));
        let updates = case.input(dtype, &[3, 9, 4]);
        let sum = if dtype == Bool { ReduceOp::Min } else { ReduceOp::Sum };
        for op in [None, Some(sum), Some(ReduceOp::Max)] {
            case.output(x.scatter(indices, updates, 1, op));
        }
        case.output(x.scatter(
            case.indices(&[3, 0, 4], 37),
            case.input(dtype, &[3, 0, 4]),
            1,
            None,
        ));
    });
}

#[test]
fn softmax_and_layer_norm_on_short_and_long_rows() {
    for_types(DType::is_float, |case, dtype| {
        for shape in [[3, 5, 23], [1, 2, 1201]] {
            let x = case.input(dtype, &shape);
            let (weight, bias) =
                (case.parameter(dtype, &shape[2..]), case.input(dtype, &shape[2..]));
            case.output(x.softmax(-1));
            case.output(x.softmax(1));
            case.output(x.layer_norm(weight, bias, 1e-5));
        }
    });
}

#[test]
fn rows_stay_whole_beside_an_operand_that_is_cut_across_them() {
    agree(|case| {
        let (x, vector) = (case.input(F32, &[1, 160]), case.input(F32, &[160]));
        let cut = case.input(F32, &[1, 160]).sin();
        case.output(cut);
        for rows in [cumsum(x, 1), x.softmax(1), x.layer_norm(vector, vector, 1e-5)] {
            case.output(rows + cut);
        }
    });
}

#[test]
fn attention_with_masks_that_hide_whole_rows() {
    let listings = agree(|case| {
        let heads = |len| case.input(F32, &[2, len, 3, 8]).transpose(1, 2);
        let (q, k, v) = (heads(5), heads(7), heads(7));
        case.output(q.attention(k, v, None).transpose(1, 2).flatten(2));
        case.output(q.attention(k, v, Some(case.input(F32, &[2, 1, 1, 7]))).relu());
        case.output(q.attention(k, v, Some(case.input(Bool, &[5, 1]))));
        let scores = q.matmul(k.transpose(2, 3)) / q.scalar_like(3.0);
        case.output((case.input(F32, &[5, 7]) + scores).softmax(3).matmul(v));
    });
    assert_eq!(listings.matches("<- attention").count(), 4, "the host fuses each");
}

#[test]
fn special_numbers() {
    let specials = [f64::NAN, f64::INFINITY, -0.0, f64::NEG_INFINITY, 1.0, 0.0, -2.0];
    for_types(DType::is_float, |case, dtype| {
        let mut cycle = specials.into_iter().cycle();
        let x = case.given(tensor(dtype, &[150, 2], || cycle.next().unwrap()));
        let results = [x.max(&[0], false), x.min(&[1], false), x.argmax(1, false), x.softmax(1)];
        let more = [x.cast(I32), x.relu(), x.gather(case.indices(&[9], 150), 0)];
        results.into_iter().chain(more).for_each(|value| case.output(value));
    });
}

#[test]
fn edges_of_a_graph() {
    agree(|case| {
        let (x, scalar, empty) =
            (case.input(F32, &[3]), case.input(I8, &[]), case.input(F32, &[0, 3]));
        let _dead = (x / case.input(F32, &[3])).matmul(case.parameter(F32, &[3, 3]));
        let deep = case.input(F32, &[2, 1, 2, 1, 2, 1, 2, 130]);
        let outputs = [x, x, scalar, -scalar, empty, empty + x, case.parameter(U8, &[2, 2])];
        let more =
            [case.constant(F64, &[5]), deep.sum(&[7], true), deep.matmul(deep.transpose(6, 7))];
        outputs.into_iter().chain(more).for_each(|value| case.output(value));
    });
    agree(|_| {});
}

#[test]
fn work_that_does_not_fit_is_split_in_time() {
    let products =
        agree(|case| case.output(case.input(F32, &[29, 67]).matmul(case.input(F32, &[67, 31]))));
    let windows = agree(|case| {
        let (x, filters) = (case.input(F16, &[1, 24, 13, 13]), case.parameter(F16, &[9, 24, 3, 3]));
        case.output(x.conv(filters, &sliding(&[[1, 1, 1, 1]; 2]), 1.into()).relu());
    });
    let sums = agree(|case| {
        let x = case.input(I32, &[3, 1300]);
        case.output(x.flip(1).max(&[1], false));
    });
    for listings in [products, windows, sums] {
        assert!(listings.contains("repeat"), "{listings}");
    }
}
