//! What `nn` adds to a graph is placed at the user's lines, and never at the library's.

use tilewright::prelude::*;
use tilewright_ir::validate;

graph!(
    struct Net {
        conv: nn::Conv2dNoBias<4, 4, 1>,                  // conv
        norms: [(nn::BatchNorm<4>, nn::GroupNorm<4>); 1], // norms
        head: nn::LinearNoBias<4, 4>,                     // head
    }

    fn net<B>(
        x: Tensor![f32, B, 4, 2, 2],
        #[param(flatten)] p: Net,
        last: nn::Linear<4, 2>, // last
    ) -> Tensor![f32, B, 4, 2] {
        let x = nn::conv2d_no_bias(x, p.conv, 1, 0); // conv2d
        let x = nn::batch_norm2d_training(x, p.norms[0].0, 1e-5, 0.1, false); // batch_norm
        let x = nn::group_norm2d(x, p.norms[0].1, 2, 1e-5); // group_norm
        let x = nn::linear_no_bias(x.flatten(2), p.head);
        let x = nn::causal_attention(x, x, x, 2); // attention
        nn::linear(nn::dropout(x, 0.5, true), last)
    }
);

fn line(marker: &str) -> String {
    let marker = format!("// {marker}");
    let position = include_str!("places.rs").lines().position(|line| line.ends_with(&marker));
    format!("{}:{}", file!(), position.unwrap() + 1)
}

#[test]
fn parameters_are_placed_at_the_field_or_argument_that_holds_their_layer() {
    let graph = validate(&net::graph(), &Bindings::new().bind("B", 1)).unwrap();
    for (name, marker) in [
        ("conv.weight", "conv"),
        ("norms.0.0.running_var", "norms"),
        ("norms.0.1.bias", "norms"),
        ("head.weight", "head"),
        ("last.bias", "last"),
    ] {
        let origin = graph[graph.find(name).unwrap()].origin;
        assert_eq!(graph[origin].place().to_string(), line(marker), "{name}");
    }
}

#[test]
fn operators_are_placed_at_the_call_of_their_layer() {
    let graph = validate(&net::graph(), &Bindings::new().bind("B", 1)).unwrap();
    for (_, node) in graph.nodes() {
        let (operator, place) =
            (graph[node.origin].operator(), graph[node.origin].place().to_string());
        assert!(place.starts_with(file!()), "{operator} is at {place}");
        if ["conv2d", "batch_norm", "group_norm", "attention"].contains(&operator) {
            assert_eq!(place, line(operator));
        }
    }
}

#[test]
fn parameters_made_in_plain_rust_are_placed_at_that_call() {
    let g = Builder::new();
    let layer: nn::Linear = g.parameter_struct("fc", [2, 2]); // plain
    g.output("y", layer.bias);
    let graph = validate(&g.finish(), &Bindings::new()).unwrap();
    let origin = graph[graph.find("fc.bias").unwrap()].origin;
    assert_eq!(graph[origin].place().to_string(), line("plain"));
}
