//! What the cases of `check/methods.rs` meant.
#![deny(warnings)]

use tilewright::prelude::*;

pub struct Config {
    pub heads: usize,
}

graph!(
    pub struct Dense<In, Out> {
        weight: Tensor![f32, In, Out],
    }

    impl<In, Out> Dense<In, Out> {
        fn forward<B>(self, x: Tensor![f32, B, In]) -> Tensor![f32, B, Out] {
            x.matmul(self.weight)
        }

        fn first_rows(&self, rows: usize) -> Tensor![f32, rows, Out] {
            self.weight.slice(s![..rows])
        }

        fn decay(&mut self) {
            self.weight *= 0.5;
        }
    }

    pub struct Stack {
        layers: Vec<Dense<4, 4>>,
    }

    fn calls<B>(x: Tensor![f32, B, 4], p: Stack, state: &mut Dense<4, 4>) -> Tensor![f32, B, 4] {
        state.decay();
        p.layers[0].forward(x).matmul(state.first_rows(4))
    }

    fn changes_each(p: &mut Stack, fixed: &Stack, more: &[Dense<4, 4>]) -> Tensor![f32, 4, 4] {
        for i in 0..p.layers.len() {
            p.layers[i].decay();
            let mut layer = p.layers[i];
            layer.decay();
            p.layers[i] = layer;
        }
        if more.is_empty() { fixed.layers[0].weight } else { more[0].weight }
    }

    fn closures_and_arms(x: Tensor![f32, 3, 4]) -> Tensor![f32, 3, 3] {
        let square = |y| y.matmul(y.transpose(0, 1));
        match x.dim(0) {
            1 => square(x),
            _ => -square(x),
        }
    }

    fn early_result<B>(x: Tensor![f32, B, 4]) -> Tensor![f32, B] {
        if x.sum(..) > 0.0 {
            return x.max(1);
        }
        x.sum(1)
    }

    fn heads_first<B, T>(
        x: Tensor![f32, B, T, 8],
        config: &Config,
    ) -> Tensor![f32, B, config.heads, T, _] {
        x.reshape([B, T, config.heads, 8 / config.heads]).transpose(1, 2)
    }

    fn mixed_types(ids: Tensor![i64, 4], x: Tensor![f32, 4]) -> Tensor![f32, 4] {
        (0.5 * ids.cast::<f32>()).exp() * x
    }
);

fn main() {
    let sizes = Bindings::new().bind("B", 2);
    changes_each::graph(2, 1, 0).check(&Bindings::new()).unwrap();
    calls::graph(1).check(&sizes).unwrap();
    heads_first::graph(&Config { heads: 2 }).check(&sizes.bind("T", 3)).unwrap();
}
