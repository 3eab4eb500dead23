//! Plain Rust configs, and `Vec`s, whose sizes come from outside the program.

use crate::support::{listed, mistake, of_vector};
use tilewright::prelude::*;

enum Output {
    Plain,
    Scaled(f32),
}

struct Heads {
    count: usize,
    width: u32,
}

struct Config {
    layers: usize,
    heads: Heads,
    shift: Option<i32>,
    output: Output,
    name: String,
}

impl Config {
    fn width(&self) -> usize {
        self.heads.count * self.heads.width as usize
    }
}

const PAIRS: Heads = Heads { count: 2, width: 2 };

fn config(output: Output, shift: Option<i32>) -> Config {
    Config { layers: 2, heads: Heads { count: 3, width: 2 }, shift, output, name: "sum".to_owned() }
}

graph!(
    fn per_head<D>(x: Tensor![f32, D], heads: &Heads) -> Tensor![f32, heads.count] {
        let split: Tensor![f32, heads.count, heads.width] = x.reshape([heads.count, heads.width]);
        split.sum(1)
    }

    fn pooled(
        x: Tensor![f32, config.width()],
        config: &Config,
    ) -> Tensor![f32, config.heads.count] {
        let mut y = per_head(x, &config.heads) + per_head(x.slice(s![..4]), &PAIRS).sum(0) * 0.0;
        if let Some(shift) = config.shift {
            y += shift;
        }
        match (config.name.as_str(), &config.output) {
            ("sum", Output::Plain) => y,
            (_, Output::Scaled(scale)) => y * scale,
        }
    }

    struct Block<D> {
        steps: Vec<nn::LinearNoBias<D, D>>,
    }

    struct Model<D> {
        first: Block<D>,
        last: [nn::LinearNoBias<D, D>; 1],
    }

    impl<D> Block<D> {
        fn forward<B>(self, mut x: Tensor![f32, B, D]) -> Tensor![f32, B, D] {
            for step in self.steps {
                x = nn::linear_no_bias(x, step);
            }
            x
        }
    }

    fn deep<B>(
        x: Tensor![f32, B, 2],
        p: Model<2>,
        scale: f64,
        more: Vec<Block<2>>,
    ) -> Tensor![f32, B, 2] {
        let mut x = p.first.forward(x) * scale;
        for i in 0..more.len() {
            x = more[i].forward(x);
        }
        nn::linear_no_bias(x, p.last[0])
    }

    fn configured<B>(
        x: Tensor![f32, B, config.width()],
        p: Block<{ config.width() }, { config.layers }>,
        config: &Config,
    ) -> Tensor![f32, B, config.width()] {
        p.forward(x)
    }

    fn mismatched(x: Tensor![f32, 5], config: &Config) -> Tensor![f32, _] {
        pooled(x, config)
    }
);

#[test]
fn a_config_gives_sizes_numbers_and_choices() {
    let x = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
    assert_eq!(of_vector(&pooled::graph(&config(Output::Plain, None)), &x), [3.0, 7.0, 11.0]);
    assert_eq!(
        of_vector(&pooled::graph(&config(Output::Scaled(0.5), Some(-1))), &x),
        [1.0, 3.0, 5.0]
    );
}

#[test]
fn validation_compares_a_config_with_the_tensors() {
    let text = mistake(&mismatched::graph(&config(Output::Plain, None)), &[]).to_string();
    assert!(text.contains("argument `x` must be f32[6]"), "{text}");
}

#[test]
fn the_length_of_each_vec_is_an_argument_of_the_graph() {
    let graph = deep::graph(1, 0.5, 2, 1);
    let names: Vec<_> = graph.parameters().iter().map(|it| it.name().to_owned()).collect();
    assert_eq!(
        names,
        [
            "p.first.steps.0.weight",
            "p.last.0.weight",
            "more.0.steps.0.weight",
            "more.1.steps.0.weight"
        ]
    );
    graph.check(&Bindings::new().bind("B", 1)).unwrap();
    assert_eq!(deep::graph(0, 0.5, 0, 0).parameters().len(), 1);
}

#[test]
fn a_config_gives_the_length_of_a_vec() {
    let graph = configured::graph(&config(Output::Plain, None));
    assert_eq!(
        listed(graph.parameters()),
        ["p.steps.0.weight: f32[6, 6]", "p.steps.1.weight: f32[6, 6]"]
    );
}

enum Scaling {
    Up,
    Down,
}

struct Stages {
    factors: Vec<u8>,
    scaling: Scaling,
    has_bias: bool,
}

graph!(
    struct Bias<Present> {
        #[param(when = Present != 0)]
        bias: Option<Tensor![f32]>,
    }

    fn staged(
        mut x: Tensor![f32, 1],
        p: Bias<{ stages.has_bias as usize }>,
        stages: &Stages,
    ) -> Tensor![f32, 1] {
        for factor in stages.factors {
            x = if stages.scaling != Scaling::Down { x * factor } else { x / factor };
        }
        if let Some(bias) = p.bias { x + bias } else { x }
    }
);

#[test]
fn a_config_has_vecs_enums_and_flags_for_types() {
    let stages = |scaling, has_bias| Stages { factors: vec![2, 4], scaling, has_bias };
    assert_eq!(of_vector(&staged::graph(&stages(Scaling::Up, false)), &[1.0]), [8.0]);
    assert_eq!(of_vector(&staged::graph(&stages(Scaling::Down, false)), &[1.0]), [0.125]);
    assert_eq!(listed(staged::graph(&stages(Scaling::Up, true)).parameters()), ["p.bias: f32[]"]);
}
