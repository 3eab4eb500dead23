//! What is not supported, and what does not fit.

use crate::support::*;

#[test]
fn every_unsupported_node_is_listed_at_once() {
    let model = model(
        13,
        &[
            input("x", F32, "2"),
            node("a = Det x"),
            node("b = Relu a"),
            node_with("c = Relu b", &[("slope", "f: 1")]),
            node("d = Gelu x"),
            node_with("e = ReduceSum x", &[("axes", "ints: 0")]),
            node("f = Relu x x"),
            node("g h = Relu x"),
            node_with("y = Cast x", &[("to", "i: 8")]),
            "node { name: 'own' op_type: 'Relu' domain: 'com.example' input: 'x' output: 'z' }"
                .into(),
        ],
    );
    let expected = [
        "node `a` (Det, opset 13): the operator is not supported",
        "node `c` (Relu, opset 13): the attribute `slope` is not supported",
        "node `d` (Gelu, opset 13): the operator is supported in opsets 20 to 29",
        "node `e` (ReduceSum, opset 13): the attribute `axes` does not apply here",
        "node `f` (Relu, opset 13): input 1 does not apply here",
        "node `g` (Relu, opset 13): output 1 is not supported",
        "node `y` (Cast, opset 13): the element type STRING is not supported",
        "node `own` (com.example.Relu, opset 0): the operator is not supported",
    ];
    assert_eq!(refusals(&model), expected);
}

#[test]
fn a_later_opset_asks_for_a_later_release() {
    let relu = |opset| model(opset, &[input("x", F32, "2"), node("y = Relu x")]);
    assert_eq!(run(&relu(29), &[("x", ramp(&[2]))]).1, [0.0, 1.0]);
    let refusal = &refusals(&relu(30))[0];
    let release = concat!("a later release of tilewright than ", env!("CARGO_PKG_VERSION"));
    for part in ["opset 30", release, "reads opsets up to 29", "convert the model"] {
        assert!(refusal.contains(part), "{refusal}");
    }
    // An operator that the opset added is unknown here.
    let refusal = &refusals(&model(30, &[input("x", F32, "2"), node("y = Novel x")]))[0];
    assert!(refusal.contains(release), "{refusal}");
}

#[test]
fn classical_machine_learning_is_refused_by_name() {
    let scaler = "node { op_type: 'Scaler' domain: 'ai.onnx.ml' input: 'x' output: 'y' }".into();
    let found = refusals(&model(13, &[input("x", F32, "2"), scaler]));
    assert_eq!(found, ["node `y` (ai.onnx.ml.Scaler, opset 0): the operator is not supported"]);
}

#[test]
fn inputs_that_are_no_numeric_tensors_are_refused() {
    let sequence = "input { name: 's' type { sequence_type { } } }".into();
    let found = refusals(&model(13, &[input("y", 8, "2"), sequence]));
    assert_eq!(found[0], "tensor `y`: the element type STRING is not supported");
    assert!(found[1].starts_with("tensor `s`: sequences"));
}

#[test]
fn validation_names_the_node_whose_operands_do_not_fit() {
    let graph = model(13, &[input("a", F32, "2 3"), node("m = MatMul a a"), node("y = Relu m")])
        .graph()
        .unwrap();
    let error = try_run(&graph, &[]).unwrap_err();
    assert!(
        error.starts_with("node `m`: MatMul: inner dimensions differ") && !error.contains('\n'),
        "{error}"
    );
}

#[test]
fn impossible_arguments_fail_validation() {
    let cases = [
        (
            node_with("y = MaxPool x", &[("kernel_shape", "ints: 1"), ("strides", "ints: 0")]),
            "`strides` is [0]",
        ),
        (
            node_with("y = MaxPool x", &[("kernel_shape", "ints: 2"), ("ceil_mode", "i: 1")]),
            "kernel",
        ),
        (node("y = Slice x zero zero zero zero"), "the step is 0"),
        (node("y = Expand x huge"), "overflows"),
        (node("y = Div zero zero"), "division by zero"),
        (node("y = Gather x huge"), "out of range"),
        (node_with("y = Softmax x", &[("axis", "f: 1")]), "wrong type"),
        (floats("s", &[3], &[1.0, 1.0, 0.0]) + &node("y = Resize x _ s"), "above 0"),
    ];
    for (node, cause) in cases {
        let graph = model(
            13,
            &[input("x", F32, "1 1 1"), ints("zero", &[0]), ints("huge", &[1 << 40; 3]), node],
        )
        .graph()
        .unwrap();
        let error = try_run(&graph, &[("x", ramp(&[1, 1, 1]))]).unwrap_err();
        assert!(error.starts_with("node `y`") && error.contains(cause), "{error}");
    }
}

#[test]
fn weights_and_masks_never_widen_the_data() {
    let lines = [
        "y = PRelu x w",
        "y = LayerNormalization x w",
        "y = RMSNormalization x w",
        "y = Attention x x x w",
    ];
    for line in lines {
        let model =
            model(23, &[input("x", F32, "1 1 1 1"), input("w", F32, "2 1 1 1"), node(line)]);
        let error = try_run(&model.graph().unwrap(), &[]).unwrap_err();
        assert!(error.contains("must broadcast to f32[1, 1, 1, 1]"), "{error}");
    }
}

#[test]
fn an_index_of_open_length_asks_for_its_dimension() {
    for line in ["y = GatherND x i", "y = ScatterND x i x"] {
        let model = model(13, &[input("x", F32, "2"), input("i", I64, "2 k"), node(line)]);
        assert!(refusals(&model)[0].ends_with("fix the dimensions that it depends on"));
    }
}
