//! Operators whose shapes depend on data. The expected values are onnxruntime's.

use crate::support::*;
use tilewright_ir::{Bindings, HostTensor, cut, validate};
use tilewright_onnx::{Model, export};

fn outputs(model: &Model, inputs: &[(&str, HostTensor)]) -> Vec<HostTensor> {
    try_run(&model.graph().unwrap(), inputs).unwrap()
}

fn list(values: &[i64]) -> HostTensor {
    tensor(&[values.len()], values)
}

#[test]
fn non_zero_lists_coordinates_and_survives_an_export() {
    let model = model(13, &[input("x", F32, "a b"), node("y = NonZero x")]);
    let exported = Model::from_bytes(export(&model.graph().unwrap(), |_| None).unwrap()).unwrap();
    let x = tensor(&[2, 3], &[0.0, f32::NAN, -0.0, 2.0, 0.0, -1.0]);
    for model in [model, exported] {
        assert_eq!(
            outputs(&model, &[("x", x.clone())]),
            [tensor(&[2, 3], &[0_i64, 1, 1, 1, 0, 2])]
        );
        for x in [ramp(&[1, 1]), ramp(&[3, 0])] {
            assert_eq!(outputs(&model, &[("x", x)])[0].shape(), [2, 0]);
        }
    }
}

#[test]
fn a_count_that_follows_from_shapes_needs_no_cut() {
    let nodes = ["s = Shape x", "e = Expand one s", "y = NonZero e"].map(node).concat();
    let graph = model(13, &[input("x", F32, "n"), int("one", 1), nodes]).graph().unwrap();
    assert_eq!(
        graph.outputs_for(&Bindings::new().bind("n", 5)).unwrap()[0].to_string(),
        "y: i64[1, 5]"
    );
}

#[test]
fn compress_takes_a_condition_of_any_length() {
    let compress = node_with("y = Compress x c", &[("axis", "i: -1")]);
    let model = model(13, &[input("x", F32, "2 3"), input("c", BOOL, "n"), compress]);
    for c in [&[false, true][..], &[false, true, false, true]] {
        let inputs = [("x", ramp(&[2, 3])), ("c", tensor(&[c.len()], c))];
        assert_eq!(run(&model, &inputs), (vec![2, 1], vec![1.0, 4.0]));
    }
}

#[test]
fn unique_orders_rows_by_value_or_by_their_first_place() {
    let x = [("x", tensor(&[4, 2], &[1_i64, 0, 0, 5, 1, 0, 0, -1]))];
    let cases = [
        ("i: 1", [0_i64, -1, 0, 5, 1, 0], [&[3, 1, 0][..], &[2, 1, 2, 0], &[1, 1, 2]]),
        ("i: 0", [1, 0, 0, 5, 0, -1], [&[0, 1, 3], &[0, 1, 0, 2], &[2, 1, 1]]),
    ];
    for (sorted, rows, [firsts, inverse, counts]) in cases {
        let unique = node_with("a b c y = Unique x", &[("axis", "i: 0"), ("sorted", sorted)]);
        let listed = "output [{ name: 'a' }, { name: 'b' }, { name: 'c' }]".into();
        let found = outputs(&model(13, &[input("x", I64, "n 2"), unique, listed]), &x);
        assert_eq!(found, [tensor(&[3, 2], &rows), list(firsts), list(inverse), list(counts)]);
    }
}

#[test]
fn boxes_are_suppressed_in_each_class_up_to_the_most() {
    let leaves = [input("b", F32, "1 n 4"), input("s", F32, "1 2 n"), input("most", I64, "1")];
    let nodes = floats("overlap", &[], &[0.5]) + &node("y = NonMaxSuppression b s most overlap");
    let model = model(13, &[leaves.concat(), nodes]);
    let boxes = tensor(&[1, 3, 4], &[0.0_f32, 0., 4., 4., 4., 5., 0., 1., 9., 9., 8., 8.]);
    let scores = tensor(&[1, 2, 3], &[0.5_f32, 0.5, 0.1, -1.0, 0.0, 0.3]);
    let cases: [(i64, &[i64]); 3] =
        [(i64::MAX, &[0, 0, 0, 0, 0, 2, 0, 1, 2, 0, 1, 1]), (1, &[0, 0, 0, 0, 1, 2]), (0, &[])];
    for (most, expected) in cases {
        let inputs = [("b", boxes.clone()), ("s", scores.clone()), ("most", list(&[most]))];
        assert_eq!(outputs(&model, &inputs), [tensor(&[expected.len() / 3, 3], expected)]);
    }
    let inputs = [("b", ramp(&[1, 0, 4])), ("s", ramp(&[1, 2, 0])), ("most", list(&[5]))];
    assert_eq!(outputs(&model, &inputs)[0].shape(), [0, 3]);
}

#[test]
fn regions_are_sampled_as_often_as_their_size_asks() {
    let regions = tensor(&[2, 4], &[0.0_f32, 0., 4., 3., 1.5, -4., 2.5, 2.]);
    let inputs = [("x", ramp(&[2, 1, 3, 4])), ("r", regions), ("i", list(&[0, 1]))];
    let leaves = [input("x", F32, "2 1 3 4"), input("r", F32, "n 4"), input("i", I64, "n")];
    let cases = [
        ("s: 'avg'", "i: 0", [4.5, 6.5, 7.2916665, 7.5416665]),
        ("s: 'avg'", "i: 2", [4.5, 6.5, 6.625, 6.875]),
        ("s: 'max'", "i: 0", [9.0, 11.0, 12.75, 13.5]),
    ];
    for (mode, ratio, expected) in cases {
        let settings = [("mode", mode), ("sampling_ratio", ratio), ("output_width", "i: 2")];
        let model = model(16, &[leaves.concat(), node_with("y = RoiAlign x r i", &settings)]);
        let found = run(&model, &inputs).1;
        assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5), "{found:?}");
    }
}

#[test]
fn an_axis_cannot_come_from_data_and_neither_can_a_shape_in_a_while() {
    let leaves = [input("x", F32, "2"), input("a", I64, "1"), input("m", BOOL, "")].concat();
    assert_eq!(
        refusals(&model(13, &[leaves.clone(), node("y = Unsqueeze x a")])),
        [
            "node `y` (Unsqueeze, opset 13): `a` must be known before the model runs; give the input `a` a value"
        ]
    );
    let inputs = "input { name: 'i' } input { name: 'c' } input { name: 's' }".to_owned();
    let body = subgraph(&[inputs, node("q = NonZero s")], &["c", "s"]);
    let looping = model(13, &[leaves, node_with("y = Loop _ m x", &[("body", &body)])]);
    assert!(refusals(&looping)[0].contains("a shape depends on data, inside a branch or loop"));
}

/// As Mask R-CNN pastes a mask for each of its boxes.
#[test]
fn a_loop_whose_count_comes_from_data_may_be_cut_and_may_grow() {
    let inputs = "input { name: 'i' } input { name: 'c' } input { name: 's' }".to_owned();
    let nodes = ["end = Gather x i", "r = Range zero end one"].map(node).concat();
    let body =
        subgraph(&[inputs, nodes, node_with("t = Concat s r", &[("axis", "i: 0")])], &["c", "t"]);
    let leaves = [input("x", I64, "n"), input("m", I64, ""), int("zero", 0), int("one", 1)];
    let looping = node_with("y = Loop m _ first", &[("body", &body)]);
    let graph = model(13, &[leaves.concat(), ints("first", &[7]), looping]).graph().unwrap();
    let run =
        |turns: i64| try_run(&graph, &[("x", list(&[2, 0, 3])), ("m", tensor(&[], &[turns]))]);
    for (turns, expected) in [(0, &[7][..]), (1, &[7, 0, 1]), (3, &[7, 0, 1, 0, 1, 2])] {
        assert_eq!(run(turns).unwrap(), [list(expected)]);
    }
    assert!(run(129).unwrap_err().contains("at most 128 turns"));
}

#[test]
fn only_the_part_of_a_shape_that_comes_from_data_is_assumed() {
    let joined = node_with("s = Concat a rest", &[("axis", "i: 0")]);
    let leaves = [input("x", F32, "4 3"), input("a", I64, "1"), ints("rest", &[-1, 3])];
    let model = model(13, &[leaves.concat(), joined, node("y = Reshape x s")]);
    let (graph, none) = (model.graph().unwrap(), Bindings::new());
    let whole = cut::whole(&graph, &none, &Default::default(), &[("s[0]".into(), 4)].into());
    let whole = whole.unwrap();
    assert_eq!(whole[whole.outputs()[0].node].shape, [4, 1, 3]);
    assert_eq!(outputs(&model, &[("x", ramp(&[4, 3])), ("a", list(&[2]))]), [ramp(&[2, 2, 3])]);
}

#[test]
fn an_input_behind_weights_needs_no_value_and_they_stay_parameters() {
    let nodes = ["h = Mul x w", "t = ArgMax h", "y = Expand x t"].map(node).concat();
    let model = model(13, &[input("x", F32, "1"), floats("w", &[300], &[1.0; 300]), nodes]);
    let graph = model.graph().unwrap();
    assert!(!model.needs_value("x") && graph.parameters().len() == 1);
    assert!(graph.check(&Bindings::new()).is_ok());
    let error = validate(&graph, &Bindings::new()).unwrap_err().to_string();
    assert!(error.contains("`t` decides a shape and comes from data"), "{error}");
}

#[test]
fn too_many_cuts_in_a_row_are_refused() {
    let cut = |at: usize| {
        node(&format!("e{at} = Expand t{at} t{at}"))
            + &node(&format!("t{} = ReduceMax e{at}", at + 1))
    };
    let cuts: String = (0..260).map(cut).collect();
    let graph = model(13, &[input("t0", I64, "1"), cuts, node("y = Neg t260")]).graph().unwrap();
    let error = try_run(&graph, &[("t0", list(&[1]))]).unwrap_err();
    assert!(error.contains("over 256 parts"), "{error}");
}
