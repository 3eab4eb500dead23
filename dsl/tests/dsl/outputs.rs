//! Every tensor of a result is an output, under a name of its own.

use crate::support::listed;
use tilewright::{ndarray::array, onnx, prelude::*};

graph!(
    struct Moments<N> {
        doubled: Tensor![f32, N],
        r#type: Tensor![f32],
    }

    /// A checkpoint's names do not apply to outputs, where these would clash.
    struct Summary<N> {
        #[param(flatten)]
        first: Moments<N>,
        #[param(flatten, start = 1)]
        rest: [Moments<N>; 1],
        #[param(name = "doubled")]
        pair: (Tensor![f32, N], Tensor![f32, N]),
        #[param(when = 1 < 2)]
        present: Option<Tensor![f32, N]>,
        #[param(when = 1 > 2)]
        absent: Option<Tensor![f32, N]>,
    }

    fn moments<N>(x: Tensor![f32, N]) -> Moments<N> {
        Moments { doubled: x * 2, r#type: x.sum(0) }
    }

    fn summary(x: Tensor![f32, 2]) -> (Summary<2>, [Moments<2>; 1]) {
        let output = moments(-x);
        let (first, rest) = (moments(x), [moments(x + 1)]);
        (Summary { first, rest, pair: (x, x), present: Some(x * x), absent: None }, [output])
    }

    fn layer(p: nn::Linear<2, 1>) -> nn::Linear<2, 1> {
        p
    }
);

const SUMMARY: [(&str, &[f32]); 9] = [
    ("output.0.first.doubled", &[2.0, 6.0]),
    ("output.0.first.type", &[4.0]),
    ("output.0.rest.0.doubled", &[4.0, 8.0]),
    ("output.0.rest.0.type", &[6.0]),
    ("output.0.pair.0", &[1.0, 3.0]),
    ("output.0.pair.1", &[1.0, 3.0]),
    ("output.0.present", &[1.0, 9.0]),
    ("output.1.0.doubled", &[-2.0, -6.0]),
    ("output.1.0.type", &[-4.0]),
];

fn assert_gives_the_summary(graph: &Graph) {
    let names: Vec<_> = graph.outputs().iter().map(|output| output.name().to_owned()).collect();
    assert_eq!(names, SUMMARY.map(|(name, _)| name));
    let mut session = Session::builder(graph).build().unwrap();
    let outputs = session.run(Inputs::new().with("x", array![1.0_f32, 3.0])).unwrap();
    for (name, expected) in SUMMARY {
        assert_eq!(outputs.array::<f32>(name).unwrap().as_slice().unwrap(), expected, "{name}");
    }
}

#[test]
fn the_fields_of_a_struct_are_outputs() {
    let outputs = listed(moments::graph().outputs());
    assert_eq!(outputs, ["output.doubled: f32[N]", "output.type: f32[]"]);
    let outputs = listed(layer::graph().outputs());
    assert_eq!(outputs, ["output.weight: f32[1, 2]", "output.bias: f32[1]"]);
}

#[test]
fn structs_nest_in_each_other_and_in_lists_tuples_and_options() {
    assert_gives_the_summary(&summary::graph());
}

#[test]
fn the_fields_of_a_struct_are_exported() {
    let bytes = onnx::export(&summary::graph(), |_| None).unwrap();
    assert_gives_the_summary(&onnx::Model::from_bytes(bytes).unwrap().graph().unwrap());
}

#[test]
fn a_let_names_the_fields_of_its_struct() {
    let flow = DataFlow::from_names(1, ["first.type"]).unwrap();
    let mut session = Session::builder(&summary::graph()).data_flow(flow).build().unwrap();
    let outputs = session.run(Inputs::new().with("x", array![[1.0_f32, 3.0]])).unwrap();
    assert_eq!(outputs.array::<f32>("first.type").unwrap(), array![4.0].into_dyn());
}
