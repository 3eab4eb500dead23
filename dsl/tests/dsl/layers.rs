//! The layers of `nn`, as methods and inside state.

use crate::support::{listed, mistake};
use tilewright::prelude::*;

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
    session
        .run(Inputs::new().with("ids", tilewright::ndarray::array![[[0_i64, 1], [2, 0]]]))
        .unwrap();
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
