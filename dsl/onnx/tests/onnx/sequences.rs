//! Sequences and optionals inside a graph.

use crate::support::*;

fn leaves() -> String {
    [input("x", F32, "5"), int("two", 2), int("back", -1), int("zero", 0)].concat()
}

fn join(line: &str) -> String {
    node_with(line, &[("axis", "i: 0")])
}

fn result(nodes: &[String]) -> Vec<f32> {
    run(&model(18, &[leaves(), nodes.concat()]), &[("x", ramp(&[5]))]).1
}

#[test]
fn a_sequence_is_split_edited_mapped_and_joined() {
    let inputs = "input { name: 'a' } input { name: 'b' }".to_owned();
    let body = subgraph(&[inputs, join("r = Concat a b")], &["r"]);
    let nodes = [
        node("parts = SplitToSequence x two"),
        node("last = SequenceAt parts back"),
        node("fewer = SequenceErase parts"),
        node("more = SequenceInsert fewer last zero"),
        node_with("mapped = SequenceMap more last", &[("body", &body)]),
        join("y = ConcatFromSequence mapped"),
    ];
    assert_eq!(result(&nodes), [4., 4., 0., 1., 4., 2., 3., 4.]);
}

#[test]
fn a_loop_that_fills_a_sequence_is_unrolled() {
    let inputs = "input { name: 'i' } input { name: 'c' } input { name: 's' }".to_owned();
    let turn = [inputs, node("p = SequenceAt parts i"), node("t = SequenceInsert s p zero")];
    let nodes = |count: &str| {
        let line = format!("all = Loop {count} _ none");
        [
            node("parts = SplitToSequence x"),
            node("len = SequenceLength parts"),
            node("none = SequenceEmpty"),
            node_with(&line, &[("body", &subgraph(&turn, &["c", "t"]))]),
            join("y = ConcatFromSequence all"),
        ]
    };
    assert_eq!(result(&nodes("len")), [4., 3., 2., 1., 0.]);
    let open = model(18, &[leaves(), input("m", I64, ""), nodes("m").concat()]);
    assert!(refusals(&open)[0].ends_with("so the turns must be known; give the input `m` a value"));
}

#[test]
fn the_run_picks_a_position_and_a_branch_of_sequences() {
    let [a, b] = ["r = SequenceConstruct x n", "r = SequenceConstruct n n"]
        .map(|line| subgraph(&[node(line)], &["r"]));
    let branch = node_with("s = If c", &[("then_branch", &a), ("else_branch", &b)]);
    let leaves = [input("x", F32, "2"), input("c", BOOL, ""), input("at", I64, "")].concat();
    let model = model(18, &[leaves, node("n = Neg x"), branch, node("y = SequenceAt s at")]);
    for (c, at, expected) in [(true, -2_i64, 1.0), (true, 1, -1.0), (false, 0, -1.0)] {
        let inputs = [("x", ramp(&[2])), ("c", c.into()), ("at", at.into())];
        assert_eq!(run(&model, &inputs).1[1], expected);
    }
}

#[test]
fn an_optional_decides_its_branch_on_import() {
    let [some, none] =
        ["r = OptionalGetElement same", "r = Neg x"].map(|line| subgraph(&[node(line)], &["r"]));
    for (optional, expected) in [("o = Optional x", 4.0), ("o = Optional", -4.0)] {
        let nodes = [optional, "same = Identity o", "c = OptionalHasElement same"].map(node);
        let branch = node_with("y = If c", &[("then_branch", &some), ("else_branch", &none)]);
        assert_eq!(result(&[nodes.concat(), branch])[4], expected);
    }
}

#[test]
fn a_sequence_is_never_taken_for_a_tensor() {
    let cases = [
        ("y = Not s", "input 0 is no tensor"),
        ("y = SequenceAt s two", "a sequence of 1 has no position 2"),
        ("y = SequenceAt x two", "no sequence"),
        ("y = SequenceAt s s", "input 1 is no tensor"),
    ];
    let with = |line| model(18, &[leaves(), node("s = SequenceConstruct x"), node(line)]);
    for (line, cause) in cases {
        let error = with(line).graph().unwrap().check_open().unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert!(refusals(&with("y = Identity s"))[0].contains("cannot be an output"));
}
