//! What ONNX's conformance cases leave out: old opsets, symbolic sizes and extreme arguments.

use crate::support::*;
use tilewright_ir::{Bindings, autodiff};

#[test]
fn slice_bounds_clamp_for_fixed_and_symbolic_lengths() {
    let (min, max) = (i64::MIN, i64::MAX);
    let cases: [(i64, i64, i64, &[f32]); 10] = [
        (4, min, -1, &[4.0, 3.0, 2.0, 1.0, 0.0]),
        (max, min, -2, &[4.0, 2.0, 0.0]),
        (0, 5, -1, &[]),
        (3, 1, 1, &[]),
        (1, max, 1, &[1.0, 2.0, 3.0, 4.0]),
        (min, max, max, &[0.0]),
        (max, min, min, &[4.0]),
        (-2, 100, 1, &[3.0, 4.0]),
        (-1, -4, -1, &[4.0, 3.0, 2.0]),
        (-100, -100, -1, &[0.0]),
    ];
    for (start, end, step, expected) in cases {
        for len in ["5", "n"] {
            let model = model(
                13,
                &[
                    input("x", F32, len),
                    ints("a", &[start]),
                    ints("b", &[end]),
                    ints("s", &[step]),
                    node("y = Slice x a b _ s"),
                ],
            );
            assert_eq!(
                run(&model, &[("x", ramp(&[5]))]).1,
                expected,
                "{start}:{end}:{step} of {len}"
            );
        }
    }
}

#[test]
fn shape_arithmetic_keeps_symbols_known() {
    let model = model(
        13,
        &[
            input("x", F32, "b t 12"),
            ints("zero", &[0]),
            ints("two", &[2]),
            ints("three", &[3]),
            int("last", -1),
            node("shape = Shape x"),
            node("front = Slice shape zero two"),
            node("width = Gather shape last"),
            node("listed = Unsqueeze width zero"),
            node("head = Div listed three"),
            node_with("target = Concat front three head", &[("axis", "i: 0")]),
            node("y = Reshape x target"),
        ],
    );
    assert_eq!(model.graph().unwrap().outputs()[0].to_string(), "y: f32[b, t, 3, 4]");
    assert_eq!(run(&model, &[("x", ramp(&[2, 5, 12]))]).0, [2, 5, 3, 4]);
}

#[test]
fn shape_arithmetic_in_floats_folds_at_validation() {
    let model = model(
        13,
        &[
            input("x", F32, "n"),
            node("shape = Shape x"),
            node_with("float = Cast shape", &[("to", "i: 1")]),
            node("root = Sqrt float"),
            node_with("side = Cast root", &[("to", "i: 7")]),
            node_with("target = Concat side side", &[("axis", "i: 0")]),
            node("y = Reshape x target"),
        ],
    );
    assert_eq!(run(&model, &[("x", ramp(&[9]))]).0, [3, 3]);
}

#[test]
fn expand_broadcasts_a_symbolic_shape_both_ways() {
    let model = model(
        13,
        &[
            input("x", F32, "n"),
            input("like", F32, "m"),
            node("shape = Shape like"),
            node("y = Expand x shape"),
        ],
    );
    for (n, m) in [(3, 1), (1, 3), (3, 3)] {
        assert_eq!(run(&model, &[("x", ramp(&[n])), ("like", ramp(&[m]))]).0, [3]);
    }
}

#[test]
fn optional_inputs_may_be_unnamed_or_empty() {
    let pad =
        model(18, &[input("x", F32, "2"), ints("pads", &[1, -1]), node("y = Pad x pads _ _")]);
    assert_eq!(run(&pad, &[("x", tensor(&[2], &[5.0_f32, 6.0]))]).1, [0.0, 5.0]);
    let clip =
        model(13, &[input("x", F32, "3"), floats("top", &[], &[1.0]), node("y = Clip x _ top")]);
    assert_eq!(run(&clip, &[("x", ramp(&[3]))]).1, [0.0, 1.0, 1.0]);
    let resize = model(
        11,
        &[
            input("x", F32, "n"),
            floats("none", &[0], &[]),
            ints("sizes", &[4]),
            node("y = Resize x none none sizes"),
        ],
    );
    assert_eq!(run(&resize, &[("x", ramp(&[2]))]).1, [0.0, 0.0, 1.0, 1.0]);
}

#[test]
fn ceil_mode_counts_only_what_a_window_really_covers() {
    let cases: [(&str, &str, &str, &[f32]); 4] = [
        ("ints: 8", "ints: [0, 0]", "i: 0", &[2.0]),
        ("ints: 2", "ints: [0, 0]", "i: 1", &[0.5, 2.5, 4.0]),
        ("ints: 4", "ints: [1, 1]", "i: 1", &[0.75, 7.0 / 3.0]),
        // A third window would start in the padding.
        ("ints: 3", "ints: [1, 2]", "i: 0", &[0.5, 3.0]),
    ];
    for (size, pads, counts, expected) in cases {
        let attributes = [
            ("kernel_shape", size),
            ("strides", size),
            ("pads", pads),
            ("ceil_mode", "i: 1"),
            ("count_include_pad", counts),
        ];
        let model =
            model(19, &[input("x", F32, "1 1 n"), node_with("y = AveragePool x", &attributes)]);
        assert_eq!(run(&model, &[("x", ramp(&[1, 1, 5]))]).1, expected);
    }
}

#[test]
fn auto_pad_follows_a_symbolic_size() {
    for (mode, len, expected) in [
        ("s: 'SAME_UPPER'", 4, &[3.0, 5.0][..]),
        ("s: 'SAME_LOWER'", 4, &[1.0, 6.0]),
        ("s: 'SAME_UPPER'", 5, &[1.0, 6.0, 7.0]),
    ] {
        let conv = node_with("y = Conv x w", &[("auto_pad", mode), ("strides", "ints: 2")]);
        let model =
            model(17, &[input("x", F32, "1 1 n"), floats("w", &[1, 1, 3], &[1.0; 3]), conv]);
        assert_eq!(run(&model, &[("x", ramp(&[1, 1, len]))]).1, expected);
    }
}

#[test]
fn products_take_empty_operands() {
    let model = model(13, &[input("a", F32, "m k"), input("b", F32, "k"), node("y = MatMul a b")]);
    assert_eq!(run(&model, &[("a", ramp(&[0, 2])), ("b", ramp(&[2]))]), (vec![0], vec![]));
    assert_eq!(run(&model, &[("a", ramp(&[2, 0])), ("b", ramp(&[0]))]), (vec![2], vec![0.0; 2]));
}

#[test]
fn a_scalar_index_drops_the_axis() {
    let gather = node_with("y = Gather x i", &[("axis", "i: 1")]);
    let fixed = model(13, &[input("x", F32, "2 n"), int("i", -2), gather.clone()]);
    let open = model(13, &[input("x", F32, "2 n"), input("i", I64, ""), gather]);
    assert_eq!(run(&fixed, &[("x", ramp(&[2, 4]))]), (vec![2], vec![2.0, 6.0]));
    assert_eq!(
        run(&open, &[("x", ramp(&[2, 4])), ("i", (-2_i64).into())]),
        (vec![2], vec![2.0, 6.0])
    );
}

#[test]
fn each_position_of_an_index_is_checked_against_its_own_axis() {
    let graph =
        model(13, &[input("x", F32, "2 2"), input("i", I64, "2"), node("y = GatherND x i")])
            .graph()
            .unwrap();
    let error =
        try_run(&graph, &[("x", ramp(&[2, 2])), ("i", tensor(&[2], &[0_i64, 2]))]).unwrap_err();
    assert_eq!(error, "node `y`: GatherND: index 2 is out of range for an axis of length 2");
}

#[test]
fn rows_span_several_axes_before_opset_13() {
    let zeros = tensor(&[1, 2, 2], &[0.0_f32; 4]);
    let y = |opset, line| {
        run(&model(opset, &[input("x", F32, "1 2 2"), node(line)]), &[("x", zeros.clone())]).1
    };
    assert_eq!((y(12, "y = Softmax x"), y(13, "y = Softmax x")), (vec![0.25; 4], vec![0.5; 4]));
    assert_eq!(
        (y(12, "y = Hardmax x"), y(13, "y = Hardmax x")),
        (vec![1.0, 0.0, 0.0, 0.0], vec![1.0, 0.0, 1.0, 0.0])
    );
}

#[test]
fn old_opsets_take_attributes_where_new_ones_take_inputs() {
    let cases: [(_, &[_], &[f32]); 7] = [
        ("y = Slice x", &[("starts", "ints: 1"), ("ends", "ints: -1")], &[1.0, 2.0]),
        ("y = Clip x", &[("min", "f: 1"), ("max", "f: 2")], &[1.0, 1.0, 2.0, 2.0]),
        ("y = Pad x", &[("pads", "ints: [0, 1]"), ("value", "f: 9")], &[0.0, 1.0, 2.0, 3.0, 9.0]),
        ("y i = TopK x", &[("k", "i: 2")], &[3.0, 2.0]),
        ("z y = Split x", &[("split", "ints: [3, 1]")], &[3.0]),
        ("y = ReduceSum x", &[("axes", "ints: 0")], &[6.0]),
        (
            "y = Upsample x",
            &[("scales", "floats: 1.5"), ("mode", "s: 'nearest'")],
            &[0.0, 0.0, 1.0, 2.0, 2.0, 3.0],
        ),
    ];
    for (line, attributes, expected) in cases {
        let model = model(7, &[input("x", F32, "n"), node_with(line, attributes)]);
        assert_eq!(run(&model, &[("x", ramp(&[4]))]).1, expected, "{line}");
    }
}

#[test]
fn einsum_matches_sums_worked_by_hand() {
    let cases: [(&str, &[f32]); 5] = [
        ("s: 'ij,jk'", &[2.0, 3.0, 6.0, 11.0]),
        ("s: 'ij,jk->ki'", &[2.0, 6.0, 3.0, 11.0]),
        ("s: '...i, ...i -> ...'", &[1.0, 13.0]),
        ("s: 'ii,jk->k'", &[6.0, 12.0]),
        ("s: 'ij,ij->'", &[14.0]),
    ];
    for (equation, expected) in cases {
        let model = model(
            12,
            &[input("x", F32, "n n"), node_with("y = Einsum x x", &[("equation", equation)])],
        );
        assert_eq!(run(&model, &[("x", ramp(&[2, 2]))]).1, expected, "{equation}");
    }
}

#[test]
fn a_short_sequence_stops_early_in_both_directions() {
    // With weights of 1 and no negative number, the state is a running sum.
    let attributes =
        [("direction", "s: 'bidirectional'"), ("activations", "strings: ['Relu', 'Relu']")];
    let model = model(
        14,
        &[
            input("x", F32, "3 1 1"),
            floats("w", &[2, 1, 1], &[1.0; 2]),
            ints("len", &[2]),
            node_with("y = RNN x w w _ len", &attributes),
        ],
    );
    let x = tensor(&[3, 1, 1], &[1.0_f32, 2.0, 4.0]);
    assert_eq!(run(&model, &[("x", x)]), (vec![3, 2, 1, 1], vec![1.0, 3.0, 3.0, 2.0, 0.0, 0.0]));
}

#[test]
fn clip_bounds_default_to_the_furthest_finite_numbers() {
    let x = [("x", tensor(&[3], &[f32::NEG_INFINITY, 1.0, f32::INFINITY]))];
    for opset in [7, 13] {
        let model = model(opset, &[input("x", F32, "3"), node("y = Clip x")]);
        assert_eq!(run(&model, &x).1, [f32::MIN, 1.0, f32::MAX]);
    }
}

#[test]
fn an_empty_list_of_axes_squeezes_nothing() {
    for (line, shape) in [("y = Squeeze x none", &[1, 2][..]), ("y = Squeeze x", &[2])] {
        let model = model(13, &[input("x", F32, "1 2"), ints("none", &[]), node(line)]);
        assert_eq!(run(&model, &[("x", ramp(&[1, 2]))]).0, shape);
    }
}

#[test]
fn resize_places_follow_the_formulas_of_the_specification() {
    // The input is a ramp, so linear interpolation gives each place itself.
    let cases: [(&str, f32, &[f32]); 3] = [
        ("s: 'tf_crop_and_resize'", 0.7, &[0.0, 2.0, 4.0]),
        ("s: 'pytorch_half_pixel'", 0.3, &[0.0]),
        ("s: 'tf_half_pixel_for_nn'", 0.5, &[1.0, 3.0]),
    ];
    for (mapping, scale, expected) in cases {
        let attributes = [("mode", "s: 'linear'"), ("coordinate_transformation_mode", mapping)];
        let (roi, scales) = (floats("roi", &[2], &[0.0, 1.0]), floats("s", &[1], &[scale]));
        let parts =
            [input("x", F32, "5"), roi, scales, node_with("y = Resize x roi s", &attributes)];
        assert_eq!(run(&model(11, &parts), &[("x", ramp(&[5]))]).1, expected, "{mapping}");
    }
}

#[test]
fn unpooling_puts_the_maxima_of_an_odd_length_back() {
    let window = [("kernel_shape", "ints: [2, 2]"), ("strides", "ints: [2, 2]")];
    let parts = [
        input("x", F32, "1 1 5 5"),
        ints("shape", &[1, 1, 5, 5]),
        node_with("maxima at = MaxPool x", &window),
        node_with("y = MaxUnpool maxima at shape", &window),
    ];
    let expected = (0..25).map(|at| if [6, 8, 16, 18].contains(&at) { at as f32 } else { 0.0 });
    let found = run(&model(13, &parts), &[("x", ramp(&[1, 1, 5, 5]))]).1;
    assert_eq!(found, expected.collect::<Vec<_>>());
}

#[test]
fn an_odd_exponent_past_the_precision_of_the_base_keeps_the_sign() {
    let model = model(15, &[input("x", F32, "1"), int("n", (1 << 24) + 1), node("y = Pow x n")]);
    assert_eq!(run(&model, &[("x", tensor(&[1], &[-1.0_f32]))]).1, [-1.0]);
}

#[test]
fn causal_queries_are_the_last_of_an_external_cache() {
    // The scores are equal, so each query gets the mean of the values 1, 2, 3, 4 that it sees.
    for (length, expected) in [(4, [2.0, 2.5]), (2, [1.0, 1.5]), (1, [0.0, 1.0])] {
        let parts = [
            floats("q", &[1, 1, 2, 1], &[0.0; 2]),
            floats("v", &[1, 1, 4, 1], &[1.0, 2.0, 3.0, 4.0]),
            ints("length", &[length]),
            node_with("y = Attention q v v _ _ _ length", &[("is_causal", "i: 1")]),
        ];
        let found = run(&model(24, &parts), &[]).1;
        assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6), "{found:?}");
    }
}

#[test]
fn negative_padding_may_reach_into_that_of_the_other_side() {
    let (pads, fill) = (ints("pads", &[-4, 2]), floats("fill", &[], &[7.0]));
    let model = model(18, &[input("x", F32, "3"), pads, fill, node("y = Pad x pads fill")]);
    assert_eq!(run(&model, &[("x", ramp(&[3]))]).1, [7.0]);
}

#[test]
fn corners_are_aligned_for_the_length_that_a_scale_rounds_to() {
    let corners =
        [("mode", "s: 'linear'"), ("coordinate_transformation_mode", "s: 'align_corners'")];
    let halving = |len| {
        let scales = floats("s", &[1], &[0.5]);
        model(19, &[input("x", F32, len), scales, node_with("y = Resize x _ s", &corners)])
    };
    assert_eq!(run(&halving("n"), &[("x", ramp(&[6]))]).1, [0.0, 2.5, 5.0]);
    for len in ["n", "5"] {
        assert_eq!(run(&halving(len), &[("x", ramp(&[5]))]).1, [0.0, 4.0]);
    }

    let policy = [corners[0], corners[1], ("keep_aspect_ratio_policy", "s: 'not_larger'")];
    for (len, size) in [(49, 32), (49, 16), (25, 7)] {
        let resize = node_with("y = Resize x _ _ s", &policy);
        let model = model(19, &[input("x", F32, "n"), ints("s", &[size]), resize]);
        let y = run(&model, &[("x", ramp(&[len]))]).1;
        assert_eq!((y.len(), y.last()), (size as usize, Some(&(len as f32 - 1.0))));
    }
}

#[test]
fn a_query_that_may_attend_to_nothing_has_a_gradient_of_zero() {
    let parts = [
        input("q", F32, "1 1 2 1"),
        floats("k", &[1, 1, 2, 1], &[0.0, 1.0]),
        input("mask", BOOL, "2 2"),
        node("mixed = Attention q k k mask"),
        node("y = ReduceSum mixed"),
    ];
    let graph = model(23, &parts).graph().unwrap();
    let mut valid = tilewright_ir::validate(&graph, &Bindings::new()).unwrap();
    let (q, y) = (valid.inputs()[0].node, valid.outputs()[0].node);
    let gradient = autodiff::differentiate(&mut valid, y, &[q], None).unwrap()[0].node;
    let given = |name: &str| match name {
        "q" => Some(tensor(&[1, 1, 2, 1], &[0.0_f32; 2])),
        "mask" => Some(tensor(&[2, 2], &[true, true, false, false])),
        _ => None,
    };
    let found = tilewright_ir::evaluate_nodes(&valid, &[gradient], given).unwrap();
    // The first query gives sigmoid(q), whose slope at 0 is a quarter.
    assert_eq!(found[0].to_vec::<f32>().unwrap(), [0.25, 0.0]);
}

#[test]
fn a_quantised_matrix_by_a_vector_has_a_scale_for_each_row() {
    let bytes = |name: &str, shape: &[usize], values: &[u8]| {
        format!(
            "initializer {{ name: '{name}' data_type: 2 dims: {shape:?} int32_data: {values:?} }}"
        )
    };
    let parts = [
        bytes("a", &[2, 2], &[2, 3, 5, 7]),
        floats("a_scale", &[2], &[1.0, 2.0]),
        bytes("a_zero", &[2], &[1, 2]),
        bytes("b", &[2], &[10, 1]),
        floats("one", &[1], &[1.0]),
        bytes("zero", &[1], &[0]),
        node("y = QLinearMatMul a a_scale a_zero b one zero one zero"),
    ];
    let y = try_run(&model(13, &parts).graph().unwrap(), &[]).unwrap();
    assert_eq!(y, [tensor::<u8>(&[2], &[12, 70])]);
}

#[test]
fn a_real_signal_may_lack_its_last_axis() {
    let model = model(17, &[input("x", F32, "1 4"), int("two", 2), node("y = STFT x two _ two")]);
    let (shape, found) = run(&model, &[("x", ramp(&[1, 4]))]);
    assert_eq!(shape, [1, 2, 2, 2]);
    let expected = [1.0, 0.0, -1.0, 0.0, 5.0, 0.0, -1.0, 0.0];
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6), "{found:?}");
}
