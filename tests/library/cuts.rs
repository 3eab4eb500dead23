//! Sessions of graphs whose shapes depend on data.

#[path = "../../dsl/onnx/tests/onnx/support.rs"]
#[allow(dead_code, reason = "it serves the tests of the importer too")]
mod text;

use crate::sessions::setups;
use text::*;
use tilewright::{DataFlow, Error, Graph, Inputs, Session, SessionBuilder, Store, Study, Target};

/// The positive elements of `x * w`, each as often as there are of them.
fn repeating() -> Graph {
    let nodes = [
        "h = Mul x w",
        "mask = Greater h zero",
        "is_positive = Reshape mask all",
        "kept = Compress h is_positive",
        "count = Shape kept",
        "y = Tile kept count",
    ];
    let leaves =
        [input("x", F32, "n 2"), floats("w", &[2], &[1.0, -2.0]), floats("zero", &[], &[0.0])];
    model(13, &[leaves.concat(), ints("all", &[-1]), nodes.map(node).concat()]).graph().unwrap()
}

fn rows(values: &[f32]) -> Inputs {
    Inputs::new().with("x", tensor(&[values.len() / 2, 2], values))
}

#[test]
fn each_run_has_the_shapes_of_its_data() {
    let cases: [(&[f32], &[f32]); 5] = [
        (&[1.0, 1.0, -3.0, -4.0], &[1.0, 8.0, 1.0, 8.0]),
        (&[0.0; 4], &[]),
        (&[5.0, 1.0], &[5.0]),
        (&[-1.0, -1.0, 3.0, 4.0], &[2.0, 3.0, 2.0, 3.0]),
        (&[], &[]),
    ];
    for setup in setups(&repeating()) {
        let mut session = setup.bind_up_to("n", 2).build().unwrap();
        for (x, y) in cases {
            assert_eq!(session.run(rows(x)).unwrap()[0], tensor(&[y.len()], y));
        }
        session.set_parameter("w", tensor(&[2], &[0.0_f32, 3.0])).unwrap();
        let y = session.fork().unwrap().run(rows(&[1.0, 1.0])).unwrap();
        assert_eq!(y[0], tensor(&[1], &[3.0_f32]));
    }
}

#[test]
fn a_report_names_the_cut_and_its_size() {
    let says = |report: &tilewright::Report, size: usize| {
        let line =
            format!("`kept` is {size}, where the graph is cut after Compress at node `kept`");
        assert!(report.to_string().contains(&line) && report.to_json().contains(&line), "{report}");
    };
    for setup in setups(&repeating()) {
        let setup = setup.bind("n", 2);
        says(&setup.profile().unwrap(), 4);
        says(&setup.clone().assume("kept", 3).profile().unwrap(), 3);
        assert!(matches!(setup.clone().assume("y", 3).profile(), Err(Error::UnknownName { .. })));
        let mut session = setup.build().unwrap();
        says(session.report(), 4);
        session.run(rows(&[1.0; 4])).unwrap();
        says(session.report(), 2);
    }
}

/// The name and the most of each size that `profile` asks for.
fn asked_for(setup: &SessionBuilder) -> Vec<(String, Option<i64>)> {
    match setup.profile() {
        Err(Error::UnknownSizes { sizes, .. }) => {
            sizes.into_iter().map(|it| (it.name, it.most)).collect()
        }
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_report_invents_no_size() {
    const I32: i32 = 6;
    let leaves = [input("from", I32, ""), input("to", I32, ""), ints("one", &[1])].concat();
    let step = node_with("step = Cast one", &[("to", "i: 6")]);
    let graph = model(13, &[leaves, step, node("y = Range from to step")]).graph().unwrap();
    for setup in setups(&graph) {
        assert_eq!(asked_for(&setup), [("from".into(), None), ("to".into(), None)]);
        let error = setup.profile().unwrap_err().to_string();
        for part in ["--assume from=N --assume to=N", "Range at node `y`", "session.report()"] {
            assert!(error.contains(part), "{error}");
        }
        assert_eq!(asked_for(&setup.clone().assume("to", 9)), [("from".into(), None)]);
        let sizes = [("from".into(), 2), ("to".into(), 9)];
        let report = setup.clone().assume("from", 2).assume("to", 9).profile().unwrap();
        assert_eq!(report.assumed_sizes(), sizes);

        let mut session = setup.build().unwrap();
        assert!(session.report().to_string().contains("only one part of the graph"));
        let inputs = Inputs::new().with("from", tensor(&[], &[2])).with("to", tensor(&[], &[9]));
        assert_eq!(session.run(inputs).unwrap()[0].shape(), [7]);
        assert_eq!(session.report().assumed_sizes(), sizes);
        assert!(!session.report().to_string().contains("only one part"));
    }
}

#[test]
fn a_search_asks_for_sizes_although_its_start_is_too_small() {
    let leaves = [input("x", F32, "n"), input("times", I64, "1"), ints("k", &[4])].concat();
    let nodes = ["top at = TopK x k", "y = Tile top times"].map(node).concat();
    let setup = Session::builder(&model(13, &[leaves, nodes]).graph().unwrap());
    assert!(matches!(setup.clone().bind("n", 1).profile(), Err(Error::Validation(_))));
    let fit = Study::of(setup.target(Target::tiny())).largest("n");
    assert!(matches!(fit, Err(Error::UnknownSizes { .. })), "{fit:?}");
}

#[test]
fn the_sizes_of_one_node_have_names_of_their_own() {
    let leaves = [input("x", F32, "2 3"), input("scales", F32, "2")].concat();
    let graph = model(10, &[leaves, node("y = Resize x scales")]).graph().unwrap();
    let setup = Session::builder(&graph);
    assert_eq!(asked_for(&setup), [("y".into(), None), ("y:2".into(), None)]);
    assert!(setup.assume("y", 4).assume("y:2", 9).profile().is_ok());
}

#[test]
fn a_length_that_follows_from_conditions_has_its_most() {
    let with = |nodes: String| {
        let leaves = [input("mask", BOOL, "5"), input("x", F32, "20"), input("free", I64, "1")];
        let count = node_with("ones = Cast mask", &[("to", "i: 7")]) + &node("n = ReduceSum ones");
        let constants = ints("three", &[3]) + &ints("zero", &[0]);
        Session::builder(&model(13, &[leaves.concat(), constants, count, nodes]).graph().unwrap())
    };
    let setup = |nodes: &[&str]| with(nodes.iter().map(|it| node(it)).collect());
    let most = |nodes: &[&str]| setup(nodes).profile().unwrap().assumed_sizes()[0].1;
    assert_eq!(most(&["y = Tile x n"]), 5);
    assert_eq!(most(&["m = Mul n three", "k = Add m n", "y = Slice x zero k"]), 20);
    assert_eq!(most(&["m = Min n three", "y = ConstantOfShape m"]), 3);
    let share = r#"initializer { name: "share" data_type: 1 float_data: 0.4 }"#.into();
    let (to_float, to_whole) = (("f = Cast n", "i: 1"), ("m = Cast part", "i: 7"));
    let [to_float, to_whole] = [to_float, to_whole].map(|(it, to)| node_with(it, &[("to", to)]));
    let nodes = [share, to_float, node("part = Mul f share"), to_whole, node("y = Tile x m")];
    assert_eq!(with(nodes.concat()).profile().unwrap().assumed_sizes()[0].1, 2);
    // The latest start would give the least work.
    assert_eq!(asked_for(&setup(&["y = Slice x n three"])), [("n".into(), None)]);
    for nodes in [["m = Add n free", "y = Tile x m"], ["m = Sub three n", "y = Tile x m"]] {
        assert_eq!(asked_for(&setup(&nodes)), [("m".into(), None)]);
    }
}

#[test]
fn a_count_is_taken_as_0_where_the_work_is_in_the_rest() {
    let leaves =
        [input("mask", BOOL, "5"), input("x", F32, "5"), ints("end", &[5]), ints("often", &[100])];
    let nodes =
        ["kept = Compress x mask", "n = Shape kept", "rest = Slice x n end", "y = Tile rest often"];
    let graph = model(13, &[leaves.concat(), nodes.map(node).concat()]).graph().unwrap();
    let sizes = |setup: SessionBuilder| setup.profile().unwrap().assumed_sizes();
    let [(name, 0)] = &sizes(Session::builder(&graph))[..] else { panic!("it is not 0") };
    assert_eq!(sizes(Session::builder(&graph).assume(name, 5))[0].1, 5);
}

/// As a detector shares its boxes out among levels, and joins them again.
#[test]
fn counts_that_cannot_all_have_their_most_are_asked_for() {
    let nodes =
        ["rest = Not mask", "a = Compress x mask", "b = Compress x rest"].map(node).concat();
    let joined = node_with("both = Concat a b", &[("axis", "i: 0")]) + &node("y = Add both x");
    let graph = model(13, &[input("x", F32, "4"), input("mask", BOOL, "4"), nodes, joined]);
    let setup = Session::builder(&graph.graph().unwrap());
    assert_eq!(asked_for(&setup), [("a".into(), Some(4)), ("b".into(), Some(4))]);
    assert!(setup.assume("a", 1).assume("b", 3).profile().is_ok());
}

#[test]
fn a_data_flow_is_refused() {
    let flow = DataFlow::from_names(2, ["y"]).unwrap();
    let error = Session::builder(&repeating()).bind("n", 1).data_flow(flow).build().unwrap_err();
    assert!(error.to_string().contains("comes from data"), "{error}");
}

#[test]
fn a_size_past_the_limits_fails_the_run_and_changes_nothing() {
    let nodes =
        ["noise = RandomUniformLike x", "all = Tile noise times", "y = Sin all"].map(node).concat();
    let graph =
        model(13, &[input("x", F32, "1"), input("times", I64, "1"), nodes]).graph().unwrap();
    let inputs =
        |times: i64| Inputs::new().with("x", ramp(&[1])).with("times", tensor(&[1], &[times]));
    for setup in setups(&graph) {
        let mut session = setup.build().unwrap();
        let mut undisturbed = session.fork().unwrap();
        assert!(matches!(session.run(inputs(1 << 50)), Err(Error::TooLarge { .. })));
        for times in [-1, i64::MAX] {
            assert!(matches!(session.run(inputs(times)), Err(Error::Validation(_))));
        }
        let [first, second] = [(); 2].map(|()| session.run(inputs(2)).unwrap());
        assert!(first == undisturbed.run(inputs(2)).unwrap() && first != second);
    }
    let mut on_chip = Session::builder(&graph).target(Target::tiny()).build().unwrap();
    assert!(matches!(on_chip.run(inputs(1 << 24)), Err(Error::OutOfMemory(_))));
}

#[test]
fn work_before_a_cut_is_not_done_again_and_weights_after_it_are_stored() {
    let weights = |name| floats(name, &[32, 32], &[0.5; 1024]);
    let nodes = ["h = MatMul x a", "top = ArgMax h", "at = NonZero top", "g = MatMul h b"];
    let listed = "output { name: 'g' }".to_owned();
    let parts = [input("x", F32, "1 32"), weights("a"), weights("b"), nodes.map(node).concat()];
    let graph = model(13, &[parts.concat(), node("y = Neg at"), listed]).graph().unwrap();
    for setup in setups(&graph) {
        let mut session = setup.store(Store::F16).build().unwrap();
        let outputs =
            session.run(Inputs::new().with("x", tensor(&[1, 32], &[1.0_f32; 32]))).unwrap();
        assert_eq!(outputs[0], tensor(&[1, 32], &[256.0_f32; 32]));
        let last_part = session.program().to_string();
        assert!(
            last_part.contains("node `g`") && !last_part.contains("MatMul at node `h`"),
            "{last_part}"
        );
    }
    let mut stored =
        Session::builder(&graph).target(Target::host()).store(Store::F16).build().unwrap();
    stored.run(Inputs::new().with("x", ramp(&[1, 32]))).unwrap();
    stored.set_parameter("b", tensor(&[32, 32], &[1.0001_f32; 1024])).unwrap();
    assert_eq!(stored.parameter("b").unwrap(), tensor(&[32, 32], &[1.0_f32; 1024]));
}

#[test]
fn weights_behind_a_size_without_a_bound_are_stored() {
    let leaves = [input("x", F32, "1 32"), input("times", I64, "1"), ints("one", &[1])].concat();
    let joined = node_with("s = Concat times one", &[("axis", "i: 0")]);
    let nodes = ["h = Tile x s", "y = MatMul h w"].map(node).concat();
    let graph = model(13, &[leaves, floats("w", &[32, 32], &[1.0001; 1024]), joined, nodes]);
    let setup = Session::builder(&graph.graph().unwrap()).target(Target::host());
    let mut session = setup.store(Store::F16).build().unwrap();
    let inputs = Inputs::new().with("x", tensor(&[1, 32], &[1.0_f32; 32]));
    let outputs = session.run(inputs.with("times", tensor(&[1], &[2_i64]))).unwrap();
    assert_eq!(outputs[0], tensor(&[2, 32], &[32.0_f32; 64]));
}

/// Its cache has the name of the encoder's length, and fits the bias only once it is filled.
#[test]
fn a_merged_decoder_takes_every_step_in_one_session() {
    let cached = subgraph(&[node("r = Add past bias")], &["r", "past"]);
    let first = subgraph(&[node("k = Neg encoded"), node("r = Add k bias")], &["r", "k"]);
    let branch =
        node_with("y present = If cached", &[("then_branch", &cached), ("else_branch", &first)]);
    let leaves = ["encoded", "bias", "past"].map(|name| input(name, F32, "length")).concat();
    let parts = [leaves, input("cached", BOOL, "1"), branch, "output { name: 'present' }".into()];
    let graph = model(14, &parts).graph().unwrap();
    let step = |past, cached: bool| {
        let inputs = Inputs::new().with("encoded", ramp(&[3])).with("past", past);
        inputs.with("bias", tensor(&[3], &[1.0_f32; 3])).with("cached", tensor(&[1], &[cached]))
    };
    for setup in setups(&graph) {
        let first = step(ramp(&[0]), false);
        let mut session = setup.bind_inputs(&first).bind_up_to("length", 8).build().unwrap();
        let outputs = session.run(&first).unwrap();
        assert_eq!(outputs[1], tensor(&[3], &[1.0_f32, 0.0, -1.0]));
        assert_eq!(session.run(step(outputs[0].clone(), true)).unwrap(), outputs);
        assert!(matches!(session.run(step(ramp(&[0]), true)), Err(Error::Validation(_))));
    }
}
