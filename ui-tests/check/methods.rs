//! Mistakes in methods, closures, `match` and configs.

use tilewright::prelude::*;

pub struct Config {
    pub heads: usize,
    pub window: Option<usize>,
}

graph!(
    pub struct Dense<In, Out> {
        weight: Tensor![f32, In, Out],
    }

    impl<In, Out> Dense<In, Out> {
        fn forward<B>(self, x: Tensor![f32, B, In]) -> Tensor![f32, B, Out] {
            x.matmul(self.weight)
        }

        fn transposed<B>(self, x: Tensor![f32, B, In]) -> Tensor![f32, B, Out] {
            x.matmul(self.weight.transpose(0, 1))
        }

        fn first_rows(&self, rows: usize) -> Tensor![f32, rows, Out] {
            self.weight.slice(s![..rows])
        }

        fn decay(&mut self) {
            self.weight *= 0.5;
        }

        fn lost_decay(&self) {
            self.weight *= 0.5;
        }

        fn endless(self) {
            self.endless();
        }

        fn new(weight: Tensor![f32, In, Out]) -> Self {
            Self { weight }
        }

        fn zip(self) {}

        const RANK: usize = 2;
    }

    impl<In, Out> Default for Dense<In, Out> {}

    pub struct Stack {
        layers: Vec<Dense<4, 4>>,
    }

    fn wrong_width<B>(x: Tensor![f32, B, 5], p: Stack) {
        let _ = p.layers[0].forward(x);
    }

    fn too_many_rows(p: Dense<4, 4>) {
        let _ = p.first_rows(5);
    }

    fn change_is_lost(mut p: Dense<4, 4>) {
        p.decay();
    }

    fn changes_copies(p: &mut Stack) {
        for mut layer in p.layers.iter() {
            layer.decay();
        }
    }

    fn maps_copies(p: &mut Stack) {
        let _ = p.layers.map(|mut layer| layer.decay());
    }

    fn changes_a_copy(p: &mut Stack) {
        for i in 0..p.layers.len() {
            let mut layer = p.layers[i];
            layer.decay();
        }
    }

    fn option_as_number(x: Tensor![f32, 8], config: &Config) {
        let _ = x * config.window;
    }

    fn closure_with_wrong_shape(x: Tensor![f32, 3, 4]) {
        let square = |y| y.matmul(y);
        let _ = square(x);
    }

    fn closure_with_two_arguments(x: Tensor![f32, 3, 4]) {
        let twice = |y| y + y;
        let _ = twice(x, x);
    }

    fn no_arm(x: Tensor![f32, 3, 4]) {
        let _ = match x.dim(0) {
            1 => x,
            2 => -x,
        };
    }

    fn early_result<B>(x: Tensor![f32, B, 4]) -> Tensor![f32, B] {
        if x.sum(..) > 0.0 {
            return x.sum(0);
        }
        x.sum(1)
    }

    fn misspelt_setting(x: Tensor![f32, 8], config: &Config) {
        let _ = x.reshape([config.head, -1]);
    }

    fn heads_first<B, T>(x: Tensor![f32, B, T, 8], config: &Config) {
        let _ = x.reshape([B, config.heads, T, 8 / config.heads]);
    }

    fn mixed_types(ids: Tensor![i64, 4], x: Tensor![f32, 4]) -> Tensor![f32, 4] {
        let a = ids * x;
        (a + x).relu() * x
    }

    fn mixed_types_reversed(ids: Tensor![i64, 4], x: Tensor![f32, 4]) -> Tensor![f32, 4] {
        x * ids + x
    }

    fn integers_by_a_float(ids: Tensor![i64, 4], x: Tensor![f32, 4]) -> Tensor![f32, 4] {
        (ids * 0.5).exp() + x
    }

    fn float_by_integers(ids: Tensor![i64, 4], x: Tensor![f32, 4]) -> Tensor![f32, 4] {
        (0.5 * ids).exp() + x
    }
);

fn main() {}
