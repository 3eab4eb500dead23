//! ONNX models as functions of `graph!`.

use ndarray::array;
use tilewright::{SessionBuilder, prelude::*};

/// Relative to where the program runs.
const PAIR: &str = "tests/data/models/pair.txtpb";

macro_rules! declare {
    ($item:item) => {
        graph!($item);
    };
}

declare!(
    #[onnx("tests/data/models/norm.txtpb")]
    fn norm<B>(x: Tensor![f32, B, 2]) -> Tensor![f32, B, 2];
);

graph!(
    #[onnx("tests/data/models/affine.txtpb")]
    fn affine<B>(x: Tensor![f32, B, 2]) -> Tensor![f32, B, 2];

    #[onnx(PAIR)]
    fn pair<N, M, E: Float>(
        a: Tensor![E, N],
        other: Tensor![E, M],
    ) -> (Tensor![E, N], Tensor![i64, 1]);

    fn twice<B>(x: Tensor![f32, B, 2]) -> Tensor![f32, B + 1, 2] {
        affine(concat([affine(x), zeros([1, 2])], 0))
    }

    fn repeated<T>(steps: Tensor![f32, T], mut x: Tensor![f32, 1, 2]) -> Tensor![f32, 1, 2] {
        for t in 0..T {
            if steps.slice(s![t]) > 0.0 {
                x = affine(x);
            }
        }
        affine(x)
    }

    fn scored<B>(x: Tensor![f32, B, 2], #[param(init = ones)] gain: Tensor![f32]) -> Tensor![f32] {
        (affine(x * gain) + norm(x)).sum(..)
    }
);

fn setup(graph: Graph) -> SessionBuilder {
    Session::builder(&graph).target(Target::host())
}

fn run(setup: SessionBuilder, inputs: Inputs) -> (Session, Vec<f32>) {
    let mut session = setup.bind_inputs(&inputs).build().unwrap();
    let first = session.run(inputs).unwrap()[0].to_vec().unwrap();
    (session, first)
}

fn row() -> Inputs {
    Inputs::new().with("x", array![[1.0_f32, 1.0]])
}

fn values(session: &Session, name: &str) -> Vec<f32> {
    session.parameter(name).unwrap().to_vec().unwrap()
}

#[test]
fn two_calls_share_their_weights_and_keep_symbols_open() {
    let graph = twice::graph();
    let names: Vec<_> = graph.parameters().iter().map(ToString::to_string).collect();
    assert_eq!(names, ["affine.fc.weight: f32[2, 2]", "affine.fc.bias: f32[2]"]);
    assert_eq!(graph.symbols(), ["B"]);
    assert_eq!(graph.outputs()[0].to_string(), "output: f32[B + 1, 2]");
    // The first call gives [14, 26].
    assert_eq!(run(Session::builder(&graph), row()).1, [102.0, 152.0, 10.0, 20.0]);
}

#[test]
fn a_model_runs_inside_loops_and_branches() {
    let inputs = row().with("steps", array![-1.0_f32, 1.0, -1.0]);
    assert_eq!(run(setup(repeated::graph()), inputs).1, [102.0, 152.0]);
}

#[test]
fn several_inputs_and_outputs_go_by_position() {
    let inputs = Inputs::new().with("a", array![5.0_f32, 7.0]).with("other", array![1.0_f32, 2.0]);
    let (mut session, difference) = run(setup(pair::graph::<f32>()), inputs.clone());
    assert_eq!(difference, [4.0, 5.0]);
    assert_eq!(session.run(inputs).unwrap()[1].to_vec::<i64>().unwrap(), [2]);
}

#[test]
fn its_weights_are_trained_frozen_saved_and_loaded() {
    let training = setup(scored::graph()).train("output", Sgd::new(0.5));
    let (session, _) = run(training.freeze("affine.fc.bias"), row());
    // The gradient of `gain` is the sum of the weights, and that of each weight is 1.
    assert_eq!(values(&session, "gain"), [-4.0]);
    assert_eq!(values(&session, "affine.fc.weight"), [0.5, 1.5, 2.5, 3.5]);
    assert_eq!(values(&session, "affine.fc.bias"), [10.0, 20.0]);
    assert_eq!(values(&session, "norm.fc.bias"), [-0.5, -0.5]);
    assert_eq!(
        [values(&session, "norm.mean"), values(&session, "norm.variance")],
        [[1.0, 2.0], [4.0, 4.0]]
    );

    let folder = tempfile::tempdir().unwrap();
    session.save(folder.path().join("tuned.safetensors")).unwrap();
    let weights = Weights::open(&folder).unwrap().ignore("gain").ignore("norm");
    assert_eq!(run(setup(affine::graph()).weights(weights), row()).1, [13.0, 25.0]);
}

graph!(
    #[onnx("tests/data/models/absent.onnx")]
    fn absent(x: Tensor![f32, 2]) -> Tensor![f32, 2];

    #[onnx("Cargo.toml")]
    fn foreign(x: Tensor![f32, 2]) -> Tensor![f32, 2];

    #[onnx("tests/data/models/affine.txtpb")]
    fn wide(x: Tensor![f32, 1, 3]) -> Tensor![f32, 1, 2];

    #[onnx("tests/data/models/affine.txtpb")]
    fn narrow(x: Tensor![f32, 1, 2]) -> Tensor![f32, 1, 1];

    #[onnx("tests/data/models/affine.txtpb")]
    fn whole(x: Tensor![f32, 1, 2]) -> Tensor![i32, 1, 2];

    #[onnx("tests/data/models/affine.txtpb")]
    fn greedy(x: Tensor![f32, 1, 2], y: Tensor![f32]) -> Tensor![f32, 1, 2];

    #[onnx(PAIR)]
    fn swapped(b: Tensor![f32, 2], a: Tensor![f32, 2]) -> (Tensor![f32, 2], Tensor![i64, 1]);

    #[onnx(PAIR)]
    fn single(a: Tensor![f32, 2], b: Tensor![f32, 2]) -> Tensor![f32, 2];

    #[onnx("tests/data/models/norm.txtpb", name = "affine")]
    fn namesake(x: Tensor![f32, 1, 2]) -> Tensor![f32, 1, 2];

    fn clash(x: Tensor![f32, 1, 2]) -> Tensor![f32, 1, 2] {
        namesake(affine(x))
    }
);

#[test]
fn validation_holds_the_signature_against_the_file() {
    let uneven = Bindings::new().bind("N", 2).bind("M", 1);
    for (graph, expected) in [
        (absent::graph(), "absent.onnx: "),
        (foreign::graph(), "Cargo.toml: cannot parse ONNX"),
        (wide::graph(), "`x` is the model's input x: f32[n, 2], so it must be f32[1, 2]"),
        (narrow::graph(), "as declared, the model's output `y` must be f32[1, 1]"),
        (whole::graph(), "the model's output `y` is f32[1, 2], not of i32"),
        (greedy::graph(), "the model's inputs are (x: f32[n, 2]), and the function has 2"),
        (swapped::graph(), "(a: f32[n], b: f32[n]), and the function has them in another order"),
        (single::graph(), "the model's outputs are (difference: _[..], length: _[..])"),
        (clash::graph(), "the graph has another `affine.fc.bias` already"),
        (pair::graph::<f16>(), "`a` is f16[N], and the model's input is a: f32[n]"),
        (pair::graph::<f32>(), "`other` is the model's input b: f32[n], so it must be f32[2]"),
    ] {
        let bindings = if graph.symbols().is_empty() { &Bindings::new() } else { &uneven };
        let error = graph.check(bindings).unwrap_err();
        let (message, place) = (error.to_string(), error.diagnostics()[0].place().to_string());
        assert!(message.contains(expected) && error.diagnostics().len() == 1, "{message}");
        assert!(place.contains("onnx_functions.rs"), "{message}");
    }
}
