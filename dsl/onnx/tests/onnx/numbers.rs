//! Results that a rounding, an overflow or a zero on the way would spoil.

use crate::support::*;
use tilewright_ir::{Bindings, DType, primitive::Primitive};

const INF: f32 = f32::INFINITY;

/// An `f16` tensor of these values, repeated as often as its shape needs.
fn halves(name: &str, shape: &[usize], values: &[f32]) -> String {
    let values: Vec<f32> = values.iter().copied().cycle().take(shape.iter().product()).collect();
    let given = floats(&format!("{name}32"), shape, &values);
    given + &node_with(&format!("{name} = Cast {name}32"), &[("to", "i: 10")])
}

/// A model whose output is the tensor `h`, cast to `f32`.
fn widening(opset: i64, parts: &[String]) -> tilewright_onnx::Model {
    model(opset, &[parts, &[node_with("y = Cast h", &[("to", "i: 1")])]].concat())
}

#[track_caller]
fn assert_gives(expected: &[f32], opset: i64, parts: &[String]) {
    assert_eq!(run(&widening(opset, parts), &[]).1, expected);
}

#[test]
fn products_are_scaled_and_shifted_before_they_round() {
    let (a, b) = (halves("a", &[2, 64], &[100.0]), halves("b", &[64, 2], &[100.0]));
    let gemm = node_with("h = Gemm a b", &[("alpha", "f: 0.001")]);
    assert_gives(&[640.0; 4], 13, &[a.clone(), b.clone(), gemm]);
    let gemm = node_with("h = Gemm a b c", &[("beta", "f: -15")]);
    assert_gives(&[40000.0; 4], 13, &[a, b, halves("c", &[2], &[40000.0]), gemm]);

    let image = [halves("x", &[1, 2, 1, 1], &[200.0]), halves("b", &[1], &[-40000.0])];
    let (filters, offsets) =
        (halves("w", &[2, 1, 1, 1], &[200.0]), halves("o", &[1, 2, 1, 1], &[0.0]));
    for nodes in [
        vec![node("h = Conv x x b")],
        vec![filters, node("h = ConvTranspose x w b")],
        vec![offsets, node("h = DeformConv x x o b")],
        vec![node("p = Conv x x"), node("h = Add p b")],
        vec![halves("v", &[2], &[200.0]), node("p = MatMul v v"), node("h = Add p b")],
        vec![node_with("p = Einsum x x", &[("equation", "s: 'abcd,abcd'")]), node("h = Add p b")],
    ] {
        assert_gives(&[40000.0], 19, &[&image[..], &nodes].concat());
    }
    let (x, bias) = (halves("x", &[1, 1, 1], &[256.0]), halves("b", &[1], &[-32768.0]));
    assert_gives(&[32768.0], 27, &[x, bias, node("h = CausalConvWithState x x b")]);
}

#[test]
fn the_products_of_an_f16_model_still_take_f16() {
    let parts = [
        input("x", 10, "1 4 4"),
        input("m", 10, "4 4"),
        node_with("a = Gemm m m m", &[("alpha", "f: 0.5")]),
        node("b = MatMul x a"),
        node("c = Add b x"),
        node("y = Conv c x"),
    ];
    let graph = model(13, &parts).graph().unwrap();
    let valid = tilewright_ir::validate(&graph, &Bindings::new()).unwrap();
    let nodes = valid.nodes().map(|(_, node)| node);
    let products =
        nodes.filter(|it| matches!(it.primitive, Primitive::MatMul | Primitive::Conv { .. }));
    let operands = products.flat_map(|node| &node.operands).map(|&id| valid[id].dtype);
    assert_eq!(operands.collect::<Vec<_>>(), [DType::F16; 6]);
}

#[test]
fn operators_of_several_steps_round_once() {
    let (large, low) = (halves("x", &[2], &[40000.0]), halves("low", &[2], &[-40000.0]));
    assert_gives(&[40000.0; 2], 13, &[large.clone(), low.clone(), node("h = Sum x x low")]);

    let vectors = [("one", 1.0), ("zero", 0.0), ("mean", -40000.0), ("variance", 16.0)];
    let mut parts = vectors.map(|(name, value)| halves(name, &[1], &[value])).to_vec();
    parts.extend([large, node("h = BatchNormalization x one zero mean variance")]);
    assert_gives(&[20000.0; 2], 15, &parts);

    let parts = [
        halves("x", &[1, 5], &[0.0, 0.0, 0.0, 0.0, 5.0]),
        halves("w", &[1, 5], &[32768.0]),
        halves("b", &[1, 5], &[-16384.0]),
        node("h = LayerNormalization x w b"),
    ];
    assert_gives(&[-32768.0, -32768.0, -32768.0, -32768.0, 49152.0], 17, &parts);

    // The loss of the first sample is 80,000.
    let logits = halves("x", &[2, 2], &[40000.0, -40000.0, -40000.0, 40000.0]);
    let loss = node("h = SoftmaxCrossEntropyLoss x labels");
    assert_gives(&[40000.0], 13, &[logits, ints("labels", &[1, 1]), loss]);

    let parts = [
        halves("x", &[1, 1, 1], &[256.0]),
        halves("r", &[1, 1, 1], &[-256.0]),
        node_with("_ h = RNN x x r _ _ x", &[("hidden_size", "i: 1")]),
    ];
    assert_gives(&[0.0], 14, &parts);
}

#[test]
fn norms_that_are_spelled_out_do_not_overflow() {
    let constants = [halves("two", &[], &[2.0]), halves("epsilon", &[], &[1e-5])];
    let layer_norm = [
        "mean = ReduceMean x",
        "centred = Sub x mean",
        "squares = Pow centred two",
        "variance = ReduceMean squares",
        "padded = Add variance epsilon",
        "deviation = Sqrt padded",
        "h = Div centred deviation",
    ];
    let rms_norm = [
        "squares = Mul x x",
        "mean = ReduceMean squares",
        "padded = Add mean epsilon",
        "root = Sqrt padded",
        "scale = Reciprocal root",
        "h = Mul x scale",
    ];
    let unit_length = [
        "length = ReduceL2 x",
        "kept = Clip length epsilon",
        "shape = Shape x",
        "spread = Expand kept shape",
        "h = Div x spread",
    ];
    let cases: [(&[&str], &[f32], &[f32]); 4] = [
        (&layer_norm, &[300.0, -300.0], &[1.0, -1.0]),
        (&layer_norm, &[6e4, -6e4, -6e4, -6e4, -6e4], &[2.0, -0.5, -0.5, -0.5, -0.5]),
        (&rms_norm, &[300.0, -300.0], &[1.0, -1.0]),
        (&unit_length, &[40000.0; 4], &[0.5; 4]),
    ];
    for (lines, x, expected) in cases {
        let mut parts = [&constants[..], &[halves("x", &[x.len()], x)]].concat();
        parts.extend(lines.iter().map(|line| node(line)));
        assert_gives(expected, 14, &parts);
    }
}

#[test]
fn squares_are_pooled_and_moved_before_they_round() {
    let pool = node_with("mean = AveragePool squares", &[("kernel_shape", "ints: 2")]);
    let joined = node_with("both = Concat squares squares", &[("axis", "i: 2")]);
    let last = [int("last", 2), node("sums = CumSum squares last"), node("mean = ReduceMin sums")];
    for nodes in [
        vec![node("mean = GlobalAveragePool squares")],
        vec![pool],
        vec![joined, node("kept = Relu both"), node("mean = ReduceMean kept")],
        last.to_vec(),
    ] {
        let before = [halves("x", &[1, 1, 2], &[300.0, -300.0]), node("squares = Mul x x")];
        let after = [node("root = Sqrt mean"), node("h = Div x root")];
        assert_gives(&[1.0, -1.0], 14, &[&before[..], &nodes, &after].concat());
    }
}

#[test]
fn a_cast_or_a_test_for_infinity_sees_the_rounded_value() {
    let x = [halves("x", &[2], &[300.0]), node("p = Mul x x")];
    assert_gives(&[1.0; 2], 13, &[&x[..], &[node("h = IsInf p")]].concat());
    let cast = [node_with("q = Cast p", &[("to", "i: 10")]), node("h = Sqrt q")];
    assert_gives(&[INF; 2], 13, &[x, cast].concat());
}

#[test]
fn sampling_outside_an_image_reads_nothing() {
    let image = [("x", tensor(&[1, 1, 2, 2], &[INF, 2.0, f32::NAN, 4.0]))];
    let sampled = |mode: &str, padding: &str, grid: &[f32]| {
        let (mode, padding) = (format!("s: '{mode}'"), format!("s: '{padding}'"));
        let parts = [
            input("x", F32, "1 1 2 2"),
            floats("grid", &[1, 1, grid.len() / 2, 2], grid),
            node_with("y = GridSample x grid", &[("mode", &mode), ("padding_mode", &padding)]),
        ];
        run(&model(20, &parts), &image).1
    };
    for mode in ["nearest", "linear", "cubic"] {
        assert_eq!(sampled(mode, "zeros", &[-9.0, -9.0, -9.0, 0.0, 0.0, 9.0]), [0.0; 3], "{mode}");
    }
    assert_eq!(sampled("linear", "zeros", &[-1.0, -1.0, 1.0, 0.0]), [INF, 1.5]);
    assert_eq!(sampled("linear", "border", &[-2.5, -2.5]), [INF]);
}

/// The expected positions come from integer arithmetic on the fraction that the scale stands for.
#[test]
fn nearest_resizing_by_a_rounded_scale_picks_what_the_fraction_does() {
    const LEN: i64 = 84;
    let fractions = [(1, 3), (2, 3), (1, 6), (1, 7), (3, 7), (4, 3), (5, 3), (7, 6), (11, 12)];
    for (new, old) in fractions {
        // A place is `(2 * old * position + offset) / (2 * new)`.
        let mappings = [
            ("asymmetric", 0),
            ("half_pixel", old - new),
            ("pytorch_half_pixel", old - new),
            ("half_pixel_symmetric", old - new),
            ("tf_half_pixel_for_nn", old),
        ];
        let roundings = [
            ("floor", 0),
            ("ceil", 2 * new - 1),
            ("round_prefer_floor", new - 1),
            ("round_prefer_ceil", new),
        ];
        let scales = floats("s", &[1], &[new as f32 / old as f32]);
        let check = |opset, resize: String, offset: i64| {
            let given = [input("x", F32, "n"), scales.clone(), ints("z", &[LEN * new / old])];
            let model = model(opset, &[&given[..], std::slice::from_ref(&resize)].concat());
            let place = |at: i64| (2 * old * at + offset).div_euclid(2 * new).clamp(0, LEN - 1);
            let expected: Vec<f32> = (0..LEN * new / old).map(|at| place(at) as f32).collect();
            let found = run(&model, &[("x", ramp(&[LEN as usize]))]).1;
            assert_eq!(found, expected, "{new} / {old}: {resize}");
        };
        for (mapping, offset) in mappings {
            for (rounding, nudge) in roundings {
                let (mapping, rounding) = (format!("s: '{mapping}'"), format!("s: '{rounding}'"));
                let modes =
                    [("coordinate_transformation_mode", &*mapping), ("nearest_mode", &*rounding)];
                for line in ["y = Resize x _ s", "y = Resize x _ _ z"] {
                    check(19, node_with(line, &modes), offset + nudge);
                }
            }
        }
        check(9, node("y = Upsample x s"), if new < old { 2 * new - 1 } else { 0 });
    }
}

#[test]
fn a_crop_picks_what_its_decimals_do() {
    let modes = [
        ("coordinate_transformation_mode", "s: 'tf_crop_and_resize'"),
        ("nearest_mode", "s: 'floor'"),
    ];
    let parts = [
        input("x", F32, "11"),
        floats("roi", &[2], &[0.7, 1.0]),
        ints("z", &[4]),
        node_with("y = Resize x roi _ z", &modes),
    ];
    assert_eq!(run(&model(19, &parts), &[("x", ramp(&[11]))]).1, [7.0, 8.0, 9.0, 10.0]);
}
