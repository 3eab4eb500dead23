//! The layers of `nn`, as methods and inside state.

use crate::support::{listed, mistake, run, sessions};
use tilewright::{
    Error, Store,
    ndarray::{Array3, Axis, array},
    prelude::*,
};

graph!(
    struct Block {
        embedding: nn::Embedding<3, 2>,
        linear: (nn::Linear<2, 2>, nn::LinearNoBias<2, 2>),
        norms: (nn::LayerNorm<2>, nn::RmsNorm<2>, nn::BatchNorm<2>, nn::GroupNorm<2>),
        convs: (nn::Conv2d<2, 2, 1>, nn::Conv2dNoBias<2, 2, 1>),
        total: Tensor![f32, 2],
    }

    impl Block {
        fn forward(&mut self, ids: Tensor![i64, 1, 2, 2]) -> Tensor![f32, 2] {
            let x = self.linear.1.forward(self.linear.0.forward(self.embedding.forward(ids)));
            let x = self.norms.1.forward(self.norms.0.forward(x, 1e-5), 1e-5);
            let x = self.convs.1.forward(self.convs.0.forward(x, 1, 0), 1, 0);
            let x = self.norms.2.forward_training(x, 1e-5, 0.1, true);
            self.total += self.norms.3.forward(x, 1, 1e-5).sum([0, 2, 3]);
            self.total
        }
    }

    fn running(ids: Tensor![i64, 1, 2, 2], block: &mut Block) -> Tensor![f32, 2] {
        block.forward(ids)
    }
);

#[test]
fn weights_stay_parameters_inside_state() {
    let graph = running::graph();
    assert_eq!(listed(graph.state()), ["block.total: f32[2]"]);
    assert_eq!(graph.parameters().len(), 16);

    let mut session = Session::builder(&graph).seed(0).build().unwrap();
    session.run(Inputs::new().with("ids", array![[[0_i64, 1], [2, 0]]])).unwrap();
    let values = |name| session.parameter(name).unwrap().to_vec::<f32>().unwrap();
    assert_eq!(values("block.norms.2.weight"), [1.0; 2]);
    assert_ne!(values("block.norms.2.running_var"), [1.0; 2]);
}

#[test]
fn a_mistake_in_forward_is_placed_at_its_call() {
    let g = Builder::new();
    let conv: nn::Conv2d = g.parameter_struct("conv", [2, 2, 3]);
    let (y, line) = (conv.forward(g.input("x", (1, 2, g.symbol("H"), 3)), 1, 0), line!());
    g.output("y", y);
    let found = mistake(&g.finish(), &[("H", 2)]).to_string();
    assert!(found.starts_with(&format!("{}:{line}", file!())), "{found}");
    assert!(!found.contains("src/nn"), "{found}");
}

graph!(
    fn tied(
        ids: Tensor![i32, 2],
        table: nn::Embedding<70, 32>,
    ) -> (Tensor![f32, 2, 32], Tensor![f32, 2, 70]) {
        let rows = table.forward(ids);
        (rows, rows.matmul(table.weight.transpose(0, 1)))
    }
);

#[test]
fn an_id_outside_the_table_fails_the_run_even_if_it_is_negative() {
    let graph = tied::graph();
    let setup = Session::builder(&graph).seed(0);
    let stored = [Target::host(), Target::mk2()]
        .map(|target| setup.clone().target(target).store(Store::Q8).build().unwrap());
    let ids = |id: i32| Inputs::new().with("ids", array![0, id]);
    let valid = tilewright_ir::validate(&graph, &Bindings::new()).unwrap();
    for mut session in sessions(&graph, &[]).into_iter().chain(stored) {
        let table = session.parameter("table.weight").unwrap();
        for id in [-1, -70, -100, 70, i32::MIN] {
            let error = session.run(ids(id)).unwrap_err();
            let Error::IndexOutOfRange { index, bound: 70, .. } = error else { panic!("{error}") };
            assert_eq!(index, i64::from(id));
            assert!(error.to_string().contains(file!()), "{error}");

            let given = |name: &str| ids(id).get(name).cloned().or_else(|| Some(table.clone()));
            let error = tilewright_ir::evaluate(&valid, given).unwrap_err().to_string();
            assert!(error.contains(&format!("index {id} is out of range")), "{error}");
        }
        let rows = session.run(ids(69)).unwrap()[0].to_array::<f32>().unwrap();
        assert_eq!(rows, table.to_array::<f32>().unwrap().select(Axis(0), &[0, 69]));
    }
}

#[test]
fn the_check_of_ids_leaves_a_tied_table_packed_once_and_stored() {
    let setup = Session::builder(&tied::graph()).seed(0).target(Target::host());
    let bytes = |store| setup.clone().store(store).build().unwrap().weight_bytes();
    // Packing pads the 70 rows, but to less than a second copy.
    let (plain, coded) = (bytes(Store::F32), bytes(Store::Q8));
    assert!(plain < 2 * 70 * 32 * 4 && coded < 70 * 32 * 2, "{plain} and {coded}");
}

graph!(
    fn convolved<T>(
        x: Tensor![f32, 2, 3, T],
        p: nn::Conv1d<3, 4, 3>,
    ) -> [Tensor![f32, 2, 4, (T + 1) / 2]; 2] {
        [p.forward(x, 2, 1), nn::Conv1dNoBias { weight: p.weight }.forward(x, 2, 1)]
    }
);

#[test]
fn conv1d_matches_a_plain_loop() {
    // Small integers, whose sums are exact.
    let ramp =
        |shape| Array3::from_shape_fn(shape, |(a, b, c)| ((5 * a + 3 * b + c * c) % 7) as f32);
    let (x, weight, bias) = (ramp((2, 3, 7)), ramp((4, 3, 3)) - 3.0, array![1.0, -2.0, 3.0, 0.5]);
    let sums = Array3::from_shape_fn((2, 4, 4), |(b, out, t)| {
        let taps = (0..3).flat_map(|channel| (0..3).map(move |k| (channel, k)));
        let term = |(channel, k): (usize, usize)| {
            Some(weight[(out, channel, k)] * x.get((b, channel, (2 * t + k).checked_sub(1)?))?)
        };
        taps.filter_map(term).sum::<f32>()
    });
    let expected = [&sums + &bias.view().insert_axis(Axis(1)), sums].map(|it| it.into_dyn());
    let given = [("x", x.into()), ("p.weight", weight.into()), ("p.bias", bias.into())];
    let graph = convolved::graph();
    assert_eq!(run::<f32>(&graph, &given), expected);
    for mut session in sessions(&graph, &[("T", 7)]) {
        given[1..].iter().for_each(|(name, values)| session.set_parameter(name, values).unwrap());
        let outputs = session.run(Inputs::new().with("x", &given[0].1)).unwrap();
        assert_eq!([0, 1].map(|at| outputs[at].to_array::<f32>().unwrap()), expected);
    }
}
