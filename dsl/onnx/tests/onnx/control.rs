//! Functions, branches and loops.

use crate::support::*;
use tilewright_onnx::{Error, Model};

fn subgraph(parts: &[String], outputs: &[&str]) -> String {
    let outputs: String =
        outputs.iter().map(|name| format!("output {{ name: '{name}' }}")).collect();
    format!("g {{ {} {outputs} }}", parts.concat())
}

fn abs_or_neg(condition: &str) -> String {
    let [abs, neg] = ["r = Abs m", "r = Neg m"].map(|line| subgraph(&[node(line)], &["r"]));
    node_with(&format!("y = If {condition}"), &[("then_branch", &abs), ("else_branch", &neg)])
}

#[test]
fn a_branch_on_a_constant_reads_tensors_defined_after_it() {
    let mut model = model(
        13,
        &[input("x", F32, "2"), input("c", BOOL, ""), abs_or_neg("c"), node("m = Add x x")],
    );
    assert!(model.needs_value("c"));
    for (condition, expected) in [(true, [0.0, 2.0]), (false, [0.0, -2.0])] {
        model.set_value("c", condition).unwrap();
        assert_eq!(run(&model, &[("x", ramp(&[2]))]).1, expected);
    }
}

#[test]
fn a_branch_on_a_length_needs_the_dimension() {
    let mut model = model(
        13,
        &[
            input("m", F32, "n"),
            int("one", 1),
            node("n = Size m"),
            node("c = Equal n one"),
            abs_or_neg("c"),
        ],
    );
    assert!(refusals(&model)[0].contains("fix the dimensions that it depends on"));
    model.set_dim("n", 2).unwrap();
    assert_eq!(run(&model, &[("m", ramp(&[2]))]).1, [0.0, -1.0]);
}

fn doubling_loop(turns: i64) -> Model {
    let inputs = "input { name: 'i' } input { name: 'c' } input { name: 's' }".to_owned();
    let body = subgraph(&[inputs, node("t = Add s s")], &["c", "t", "s"]);
    model(
        13,
        &[
            input("x", F32, "2"),
            int("turns", turns),
            node_with("last y = Loop turns _ x", &[("body", &body)]),
        ],
    )
}

#[test]
fn a_counted_loop_is_unrolled_up_to_the_limit() {
    assert_eq!(
        run(&doubling_loop(3), &[("x", ramp(&[2]))]),
        (vec![3, 2], vec![0.0, 1.0, 0.0, 2.0, 0.0, 4.0])
    );
    assert!(matches!(doubling_loop(i64::MAX).graph(), Err(Error::TooLarge { .. })));
}

fn function(name: &str, rest: &[String]) -> String {
    format!("functions {{ name: '{name}' input: 'a' output: 'b' {} }}", rest.concat())
}

#[test]
fn functions_pass_attributes_and_fall_back_on_defaults() {
    let slope = [("alpha", "ref_attr_name: 'slope'")];
    let leaky = function(
        "Leaky",
        &["attribute_proto { name: 'slope' f: 0.5 }".into(), node_with("b = LeakyRelu a", &slope)],
    );
    let main = [
        input("x", F32, "1"),
        node("m = Leaky x"),
        node_with("y = Leaky m", &[("slope", "f: 0.25")]),
    ];
    let model = Model::from_text(&(text(16, &main) + &leaky)).unwrap();
    assert_eq!(run(&model, &[("x", tensor(&[1], &[-8.0_f32]))]).1, [-1.0]);
}

#[test]
fn a_function_that_calls_itself_is_refused() {
    let text =
        text(16, &[input("x", F32, "1"), node("y = F x")]) + &function("F", &[node("b = F a")]);
    assert!(matches!(Model::from_text(&text), Err(Error::TooLarge { .. })));
}

#[test]
fn functions_cannot_multiply_a_long_name_without_bound() {
    let long = "n".repeat(1 << 20);
    let leaf = function("F", &[node(&format!("{long} = Neg a")), node("b = Neg a")]);
    let calls = (0..1000).map(|index| node(&format!("t{index} = F y")));
    let main: Vec<String> = calls.chain([input("y", F32, "1")]).collect();
    assert!(matches!(Model::from_text(&(text(16, &main) + &leaf)), Err(Error::TooLarge { .. })));
}
