//! Narrow types, and the operators of onnxruntime. `.ci/make_cases.py` has many more cases.

use crate::support::*;
use tilewright_onnx::Model;

const UINT8: i32 = 2;
const FLOAT8E4M3FN: i32 = 17;
const INT4: i32 = 22;

/// A model whose last part is a node of onnxruntime's domain, which needs no import.
fn with_last_of_runtime(parts: &[String]) -> Model {
    let (last, others) = parts.split_last().unwrap();
    let last = last.replacen("node {", "node { domain: 'com.microsoft'", 1);
    model(21, &[others, &[last]].concat())
}

#[test]
fn four_bit_integers_dequantise_in_blocks_that_need_not_fill_the_axis() {
    // -8, 7, 1; -1, 0, 2. A row ends in the middle of a byte.
    let codes = packed("q", INT4, &[2, 3], &[0x78, 0xf1, 0x20]);
    let (scales, zeros) =
        (floats("s", &[2, 2], &[1.0, 2.0, 4.0, 0.5]), packed("z", INT4, &[2, 2], &[0xf0, 0x01]));
    let blocks = node_with("y = DequantizeLinear q s z", &[("block_size", "i: 2")]);
    let found = run(&model(21, &[codes, scales, zeros, blocks]), &[]);
    assert_eq!(found, (vec![2, 3], vec![-8.0, 7.0, 4.0, -8.0, -4.0, 1.0]));
}

#[test]
fn quantising_rounds_to_the_type_of_the_zero_point() {
    let x = [0.001, 2.5, 17.0, 19.0, -1000.0];
    let cases = [
        (INT4, [0.0, 2.0, 7.0, 7.0, -8.0]),
        (FLOAT8E4M3FN, [1.0 / 512.0, 2.5, 16.0, 20.0, -448.0]),
    ];
    for (dtype, expected) in cases {
        let parts = [
            input("x", F32, "n"),
            floats("s", &[], &[1.0]),
            packed("stored", dtype, &[], &[0]),
            node("z = Identity stored"),
            node("q = QuantizeLinear x s z"),
            node("y = DequantizeLinear q s z"),
        ];
        assert_eq!(run(&model(21, &parts), &[("x", tensor::<f32>(&[5], &x))]).1, expected);
    }
}

#[test]
fn a_narrow_type_is_refused_where_it_would_be_lost() {
    let refusal =
        |line| refusals(&model(21, &[packed("q", INT4, &[2], &[0x21]), node(line)])).remove(0);
    assert_eq!(
        refusal("y = Add q q"),
        "node `y` (Add, opset 21): the element type INT4 is not supported here"
    );
    assert_eq!(refusal("y = Identity q"), "tensor `y`: the element type INT4 is not supported");
}

#[test]
fn a_gather_of_blocks_gives_zeros_out_of_range() {
    let model = with_last_of_runtime(&[
        packed("table", UINT8, &[2, 1], &[0x9a, 0x07]),
        floats("s", &[2, 1], &[1.0, 0.5]),
        ints("at", &[-1, 2, 0]),
        node("y = GatherBlockQuantized table at s"),
    ]);
    assert_eq!(run(&model, &[]), (vec![3, 2], vec![-0.5, -4.0, 0.0, 0.0, 2.0, 1.0]));
}

#[test]
fn a_vector_of_scales_is_for_the_columns_in_either_place() {
    for scales in ["one each", "each one"] {
        let model = with_last_of_runtime(&[
            packed("a", UINT8, &[2, 2], &[1, 0, 0, 1]),
            packed("b", UINT8, &[2, 2], &[1, 2, 3, 4]),
            floats("one", &[], &[2.0]),
            floats("each", &[2], &[1.0, 10.0]),
            node(&format!("y = MatMulIntegerToFloat a b {scales}")),
        ]);
        assert_eq!(run(&model, &[]).1, [2.0, 40.0, 6.0, 80.0]);
    }
}

#[test]
fn options_without_a_form_are_refused_by_name() {
    let heads = [("num_heads", "i: 1"), ("do_rotary", "i: 1")];
    let parts =
        [input("x", F32, "1 1 1"), input("w", F32, "1 3"), node_with("y = Attention x w", &heads)];
    let expected = "node `y` (com.microsoft.Attention, opset 1): `do_rotary` cannot be 1";
    assert_eq!(refusals(&with_last_of_runtime(&parts)), [expected]);
}
