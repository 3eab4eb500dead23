//! Sessions of graphs whose shapes depend on data.

#[path = "../../dsl/onnx/tests/onnx/support.rs"]
#[allow(dead_code, reason = "it serves the tests of the importer too")]
mod text;

use crate::sessions::setups;
use text::*;
use tilewright::{DataFlow, Error, Graph, Inputs, Session, Store, Target};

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
