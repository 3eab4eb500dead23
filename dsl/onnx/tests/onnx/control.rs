//! Functions, branches and loops.

use crate::support::*;
use tilewright_ir::{
    graph::Parts,
    region::{Region, Turns},
};
use tilewright_onnx::{Error, Model};

fn abs_or_neg(condition: &str) -> String {
    let [abs, neg] = ["r = Abs m", "r = Neg m"].map(|line| subgraph(&[node(line)], &["r"]));
    node_with(&format!("y = If {condition}"), &[("then_branch", &abs), ("else_branch", &neg)])
}

#[test]
fn a_branch_reads_tensors_defined_after_it() {
    let mut model = model(
        13,
        &[input("x", F32, "2"), input("c", BOOL, ""), abs_or_neg("c"), node("m = Add x x")],
    );
    assert!(!model.needs_value("c"));
    let cases = [(true, [0.0, 2.0]), (false, [0.0, -2.0])];
    for (condition, expected) in cases {
        assert_eq!(run(&model, &[("x", ramp(&[2])), ("c", condition.into())]).1, expected);
    }
    for (condition, expected) in cases {
        model.set_value("c", condition).unwrap();
        assert!(turns(&model).is_empty());
        assert_eq!(run(&model, &[("x", ramp(&[2]))]).1, expected);
    }
}

#[test]
fn a_branch_may_depend_on_an_open_length() {
    let model = model(
        13,
        &[
            input("m", F32, "n"),
            int("two", 2),
            node("n = Size m"),
            node("c = Equal n two"),
            abs_or_neg("c"),
        ],
    );
    assert_eq!(run(&model, &[("m", ramp(&[2]))]).1, [0.0, 1.0]);
    assert_eq!(run(&model, &[("m", ramp(&[3]))]).1, [0.0, -1.0, -2.0]);
}

#[test]
fn a_branch_guards_what_would_fail_on_constants() {
    let guarded = |condition: &str, line: &str| {
        let [then, otherwise] = [line, "r = Neg n"].map(|line| subgraph(&[node(line)], &["r"]));
        let branch = node_with("y = If c", &[("then_branch", &then), ("else_branch", &otherwise)]);
        let leaves =
            [input("x", F32, "n"), int("one", 1), int("three", 3), ints("table", &[5, 6, 7])];
        let nodes = ["n = Size x", "m = Sub n one", condition].map(node);
        let graph = model(13, &[leaves.concat(), nodes.concat(), branch]).graph().unwrap();
        [1, 2, 4].map(|len| try_run(&graph, &[("x", ramp(&[len]))]).unwrap().remove(0))
    };
    assert_eq!(guarded("c = Greater n one", "r = Div three m"), [-1_i64, 3, 1].map(Into::into));
    assert_eq!(guarded("c = Less n three", "r = Gather table n"), [6_i64, 7, -4].map(Into::into));
}

/// `Neg x` if `c`, and otherwise this node.
fn neg_or(other: &str) -> Model {
    let [neg, other] = [node("r = Neg x"), other.into()].map(|node| subgraph(&[node], &["r"]));
    let branch = node_with("y = If c", &[("then_branch", &neg), ("else_branch", &other)]);
    model(13, &[input("x", F32, "2 3"), input("z", F32, "k 3"), input("c", BOOL, "1"), branch])
}

#[test]
fn branches_that_disagree_are_chosen_by_the_run_or_by_a_value() {
    let counting = node("at = NonZero x") + &node_with("r = Cast at", &[("to", "i: 1")]);
    let others =
        [(node("r = Transpose x"), [3, 2]), (node("r = Neg z"), [1, 3]), (counting, [2, 5])];
    for (other, shape) in others {
        for (condition, expected) in [(true, [2, 3]), (false, shape)] {
            let c = tensor(&[1], &[condition]);
            let inputs = [("x", ramp(&[2, 3])), ("z", ramp(&[1, 3])), ("c", c)];
            assert_eq!(run(&neg_or(&other), &inputs).0, expected);
        }
    }
    assert_eq!(
        refusals(&neg_or(&node_with("r = ReduceSum x", &[("keepdims", "i: 0")]))),
        [
            "node `y` (If, opset 13): the run decides between f32[2, 3] and f32[]; give the input `c` a value"
        ]
    );
    for other in ["r = Transpose x", "r = MatMul x x", "r = NonZero x", "r = Neg z"] {
        let mut model = neg_or(&node(other));
        assert!(model.needs_value("c") && !model.needs_value("x"), "{other}");
        model.set_value("c", tensor(&[1], &[true])).unwrap();
        let (shape, values) = run(&model, &[("x", ramp(&[2, 3])), ("z", ramp(&[1, 3]))]);
        assert_eq!((shape, values[5]), (vec![2, 3], -5.0));
    }
}

#[test]
fn a_mistake_in_a_branch_names_its_own_node() {
    let error =
        neg_or(&node("r = MatMul x x")).graph().unwrap().check_open().unwrap_err().to_string();
    assert!(error.starts_with("node `r`: MatMul: inner") && !error.contains('\n'), "{error}");
}

#[test]
fn a_mistake_in_a_branch_that_validation_picks_fails_only_the_runs_that_take_it() {
    let sound = subgraph(&[], &["x", "x"]);
    let faulty = subgraph(&[node("t = Transpose x"), node("r = MatMul x x")], &["r", "t"]);
    let branch = node_with("y z = If c", &[("then_branch", &sound), ("else_branch", &faulty)]);
    let graph = model(13, &[input("x", F32, "2 3"), input("c", BOOL, ""), branch]).graph().unwrap();
    assert!(graph.check_open().is_ok());
    let run = |c: bool| try_run(&graph, &[("x", ramp(&[2, 3])), ("c", c.into())]);
    assert_eq!(run(true).unwrap(), [ramp(&[2, 3])]);
    assert!(run(false).unwrap_err().starts_with("node `r`: MatMul: inner"));
}

/// How often each region runs.
fn turns(model: &Model) -> Vec<&'static str> {
    let kind = |region: &Region<_>| match region.turns {
        Turns::Branch(..) => "if",
        Turns::Count(_) => "for",
        Turns::While(_) => "while",
    };
    Parts::of(&model.graph().unwrap()).regions.iter().map(kind).collect()
}

/// A `Loop` whose body takes the turn `i`, the condition `c` and the state `s`.
fn repeat(line: &str, nodes: &[&str], outputs: &[&str]) -> String {
    let inputs = "input { name: 'i' } input { name: 'c' } input { name: 's' }".to_owned();
    let parts: Vec<String> = [inputs].into_iter().chain(nodes.iter().map(|it| node(it))).collect();
    node_with(line, &[("body", &subgraph(&parts, outputs))])
}

const TRUE: &str = "initializer { name: 'true' data_type: 9 int32_data: 1 }";

fn doubling_loop(count: String) -> Model {
    let doubling = repeat("last y = Loop m true x", &["t = Add s s"], &["c", "t", "s"]);
    model(13, &[input("x", F32, "n"), TRUE.into(), count, doubling])
}

#[test]
fn a_counted_loop_is_a_region_of_any_number_of_turns() {
    let x = [("x", ramp(&[2]))];
    assert_eq!(
        run(&doubling_loop(int("m", 3)), &x),
        (vec![3, 2], vec![0.0, 1.0, 0.0, 2.0, 0.0, 4.0])
    );
    assert_eq!(run(&doubling_loop(node("m = Size x")), &x), (vec![2, 2], vec![0.0, 1.0, 0.0, 2.0]));
    for count in [0, -1] {
        assert_eq!(run(&doubling_loop(int("m", count)), &x), (vec![0, 2], vec![]));
    }
    assert_eq!(turns(&doubling_loop(int("m", 1 << 30))), ["for"]);
    let endless = repeat("y = Loop m _ x", &["t = Neg s"], &["c", "t"]);
    let endless = model(13, &[input("x", F32, "2"), int("m", i64::MAX), endless]);
    assert!(matches!(endless.graph(), Err(Error::TooLarge { .. })));
}

#[test]
fn a_scan_output_needs_the_number_of_turns() {
    let ending = repeat("last y = Loop _ true x", &["d = Less s x"], &["d", "s", "s"]);
    let [cause] = &refusals(&model(13, &[input("x", F32, "1"), TRUE.into(), ending]))[..] else {
        panic!("one node is refused")
    };
    assert!(cause.contains("the number of turns, which only the run knows"), "{cause}");
    let mut model = doubling_loop(input("m", I64, ""));
    let inputs = [("x", ramp(&[2])), ("m", 2_i64.into())];
    assert_eq!(run(&model, &inputs), (vec![2, 2], vec![0.0, 1.0, 0.0, 2.0]));
    assert!(model.needs_value("m") && !model.needs_value("x"));
    model.set_value("m", 1_i64).unwrap();
    assert_eq!(run(&model, &[("x", ramp(&[2]))]), (vec![1, 2], vec![0.0, 1.0]));
}

#[test]
fn a_loop_ends_by_its_count_or_its_condition() {
    let nodes = ["t = Mul s w", "top = ReduceMax t", "d = Less top bound"];
    let model = model(
        13,
        &[
            input("x", F32, "2"),
            input("m", I64, ""),
            input("starts", BOOL, ""),
            floats("w", &[2], &[3.0, 2.0]),
            floats("bound", &[], &[10.0]),
            repeat("y = Loop m starts x", &nodes, &["d", "t"]),
        ],
    );
    assert!(["x", "m", "starts"].iter().all(|name| !model.needs_value(name)));
    assert_eq!(model.graph().unwrap().parameters()[0].name(), "w");
    let cases = [(i64::MAX, true, 16.0), (2, true, 4.0), (0, true, 1.0), (9, false, 1.0)];
    for (count, starts, expected) in cases {
        let inputs = [("x", ramp(&[2])), ("m", count.into()), ("starts", starts.into())];
        assert_eq!(run(&model, &inputs).1, [0.0, expected]);
    }
}

#[test]
fn a_loop_without_a_condition_ignores_that_of_its_body() {
    for (condition, factor) in [("_", 16.0), ("true", 4.0)] {
        let line = format!("y = Loop m {condition} x");
        let doubling = repeat(&line, &["t = Add s s", "d = Less i one"], &["d", "t"]);
        let leaves = [input("x", F32, "2"), input("m", I64, ""), int("one", 1), TRUE.into()];
        let model = model(13, &[leaves.concat(), doubling]);
        assert_eq!(run(&model, &[("x", ramp(&[2])), ("m", 4_i64.into())]).1, [0.0, factor]);
    }
}

#[test]
fn a_loop_that_no_region_can_hold_is_unrolled() {
    let concat = node_with("t = Concat s x", &[("axis", "i: 0")]);
    let inputs = "input { name: 'i' } input { name: 'c' } input { name: 's' }".to_owned();
    let growing = subgraph(&[inputs, int("own", 1), concat], &["c", "t"]);
    let prefixes = ["e = Unsqueeze i zero", "p = Slice x zero e", "q = ReduceSum p", "t = Add s q"];
    let cases: [(String, &[f32]); 4] = [
        (node_with("y = Loop three _ x", &[("body", &growing)]), &[0., 1., 0., 1., 0., 1., 0., 1.]),
        (repeat("y = Loop three _ x", &prefixes, &["c", "t"]), &[1.0, 2.0]),
        // As a `while` it would have no gradient.
        (
            repeat("y = Loop _ true x", &["t = Add s s", "d = Less i three"], &["d", "t"]),
            &[0.0, 16.0],
        ),
        (
            repeat("k = Loop three _ one", &["t = Add s one"], &["c", "t"]) + &node("y = Tile x k"),
            &[0., 1., 0., 1., 0., 1., 0., 1.],
        ),
    ];
    for (nodes, expected) in cases {
        let leaves = [input("x", F32, "2"), int("three", 3), ints("zero", &[0]), ints("one", &[1])];
        let model = model(13, &[leaves.concat(), TRUE.into(), nodes]);
        assert!(turns(&model).is_empty());
        assert_eq!(run(&model, &[("x", ramp(&[2]))]).1, expected);
    }
}

#[test]
fn a_loop_that_draws_can_be_taken_back_and_unrolled() {
    let nodes = ["r = RandomUniformLike s", "u = Add r s", "t = Transpose u"];
    let flipping = repeat("y = Loop m _ x", &nodes, &["c", "t"]);
    let graph = model(13, &[input("x", F32, "2 3"), int("m", 3), flipping]).graph().unwrap();
    assert_eq!(graph.outputs_for(&Default::default()).unwrap()[0].to_string(), "y: f32[3, 2]");
    assert_eq!((graph.parameters().len(), Parts::of(&graph).updates.len()), (2, 1));
}

#[test]
fn only_a_state_of_two_ranks_needs_the_count() {
    let looping = |step| {
        let looping = repeat("y = Loop m _ x", &[step], &["c", "t"]);
        model(13, &[input("x", F32, "2 3"), input("m", I64, ""), looping])
    };
    let flipping = looping("t = Transpose s");
    assert!(flipping.needs_value("m"));
    for (count, shape) in [(2_i64, [2, 3]), (3, [3, 2])] {
        assert_eq!(run(&flipping, &[("x", ramp(&[2, 3])), ("m", tensor(&[], &[count]))]).0, shape);
    }
    let refusal = refusals(&looping("t = Size s")).remove(0);
    assert!(refusal.ends_with("f32[2, 3] and i64[]; give the input `m` a value"), "{refusal}");
}

/// Adds up `x[2 * i + offset:][:2]`.
fn sum_of_pairs(count: String, offset: i64, len: &str) -> Model {
    let nodes = [
        "twice = Mul i two",
        "from = Add twice offset",
        "to = Add two from",
        "a = Unsqueeze from zero",
        "b = Unsqueeze to zero",
        "p = Slice x a b",
        "q = ReduceSum p",
        "t = Add s q",
    ];
    let leaves = [input("x", F32, len), int("two", 2), int("offset", offset), ints("zero", &[0])];
    let sum = repeat("y = Loop m _ nothing", &nodes, &["c", "t"]);
    model(13, &[leaves.concat(), floats("nothing", &[1], &[0.0]), count, sum])
}

#[test]
fn a_slice_of_a_fixed_length_moves_with_the_turn() {
    let x = [("x", ramp(&[6]))];
    let within = sum_of_pairs(int("m", 2), 1, "6");
    assert_eq!((turns(&within), run(&within, &x).1), (vec!["for"], vec![10.0]));
    // ONNX cuts the last slice short, and makes nothing of `x[-2:0]`.
    for (offset, expected) in [(1, 15.0), (-2, 6.0)] {
        let cut = sum_of_pairs(int("m", 3), offset, "6");
        assert_eq!((turns(&cut), run(&cut, &x).1), (vec![], vec![expected]));
    }

    let outcome = |count: i64, offset| {
        let graph = sum_of_pairs(input("m", I64, ""), offset, "n").graph().unwrap();
        try_run(&graph, &[x[0].clone(), ("m", count.into())]).map(|y| y[0].to_vec::<f32>().unwrap())
    };
    assert_eq!([outcome(3, 0), outcome(2, -5)], [Ok(vec![15.0]), Ok(vec![10.0])]);
    for (count, offset) in [(3, 1), (1, -2), (1, -7)] {
        let error = outcome(count, offset).unwrap_err();
        assert!(error.starts_with("node `p`: Slice: a slice of 2 from"), "{error}");
    }
}

#[test]
fn a_loop_without_turns_takes_no_slice_of_a_short_axis() {
    let count = node("n = Size x") + &int("one", 1) + &node("m = Sub n one");
    let nodes = ["a = Unsqueeze i zero", "b = Add a two", "p = Slice x a b", "t = Add s p"];
    let leaves =
        [input("x", F32, "n"), int("two", 2), ints("zero", &[0]), floats("z", &[2], &[0.; 2])];
    let model = model(13, &[leaves.concat(), count, repeat("y = Loop m _ z", &nodes, &["c", "t"])]);
    assert_eq!([4, 1].map(|len| run(&model, &[("x", ramp(&[len]))]).1), [[3.0, 6.0], [0.0; 2]]);
}

#[test]
fn a_scan_takes_an_open_length_in_either_direction() {
    let inputs = "input { name: 's' } input { name: 'column' }".to_owned();
    let body = subgraph(&[inputs, node("t = Add s column")], &["t", "t"]);
    let scan = |input_direction, output_direction| {
        let attributes = [
            ("body", body.as_str()),
            ("num_scan_inputs", "i: 1"),
            ("scan_input_axes", "ints: -1"),
            ("scan_output_axes", "ints: -1"),
            ("scan_input_directions", input_direction),
            ("scan_output_directions", output_direction),
        ];
        let scan = node_with("last y = Scan zeros x", &attributes);
        model(16, &[input("x", F32, "2 t"), floats("zeros", &[2], &[0.0; 2]), scan])
    };
    let x = [("x", ramp(&[2, 3]))];
    assert_eq!(run(&scan("ints: 0", "ints: 0"), &x), (vec![2, 3], vec![0., 1., 3., 3., 7., 12.]));
    assert_eq!(run(&scan("ints: 1", "ints: 0"), &x).1, [2., 3., 3., 5., 9., 12.]);
    assert_eq!(run(&scan("ints: 1", "ints: 1"), &x).1, [3., 3., 2., 12., 9., 5.]);
    assert_eq!(run(&scan("ints: 1", "ints: 1"), &[("x", ramp(&[2, 0]))]).0, [2, 0]);
}

fn lstm(steps: &str) -> Model {
    let weights: Vec<f32> = (0..8).map(|index| index as f32 / 8.0 - 0.3).collect();
    let layer = node_with("y = LSTM x w w", &[("direction", "s: 'bidirectional'")]);
    model(14, &[input("x", F32, &format!("{steps} 1 1")), floats("w", &[2, 4, 1], &weights), layer])
}

#[test]
fn a_recurrent_layer_has_one_size_for_all_lengths() {
    let [short, long] =
        ["500", "50000"].map(|steps| Parts::of(&lstm(steps).graph().unwrap()).nodes.len());
    assert_eq!(short, long);
    let open = lstm("t");
    assert_eq!(run(&open, &[("x", ramp(&[0, 1, 1]))]).0, [0, 2, 1, 1]);
    // From onnxruntime.
    let expected = [0.000000, 0.230183, 0.014533, 0.353971, 0.028071, 0.298206];
    let (shape, found) = run(&open, &[("x", ramp(&[3, 1, 1]))]);
    assert_eq!(shape, [3, 2, 1, 1]);
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6), "{found:?}");
}

#[test]
fn a_sequence_without_steps_keeps_its_first_state() {
    for (layer, gates) in [("RNN", 1), ("GRU", 3), ("LSTM", 4)] {
        let parts = [
            input("x", F32, "2 1 1"),
            floats("w", &[1, gates, 1], &vec![1.0; gates]),
            floats("first", &[1, 1, 1], &[0.5]),
            "initializer { name: 'lengths' data_type: 6 dims: 1 int32_data: 0 }".into(),
            node(&format!("all y = {layer} x w w _ lengths first")),
        ];
        assert_eq!(run(&model(14, &parts), &[("x", ramp(&[2, 1, 1]))]).1, [0.5]);
    }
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
