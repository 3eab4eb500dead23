//! Sound models with a few numbers, names or types changed: none may panic, from parsing to running.

use crate::{
    harness::{F32, input, ints, node, subgraph},
    mutator::{mutate, runs},
};

fn seeds() -> Vec<String> {
    let window = [
        "'strides' ints: 2 ints: 1",
        "'pads' ints: 1 ints: 0 ints: 1 ints: 1",
        "'dilations' ints: 1 ints: 2",
    ];
    let pool = [&window[..], &["'kernel_shape' ints: 2 ints: 2", "'ceil_mode' i: 1"]].concat();
    let body = subgraph("i c v", &node("r = Add v x", &[]), "c r v");
    let (sizes, pads) = (ints("s", &[1, 2, 7, 3]), ints("p", &[0, 0, 1, -1, 0, 1, 2, 0]));
    let graphs = [
        node("y = Conv x x", &window[..2]),
        node("y = ConvTranspose x w", &window),
        node("z y = MaxPool x", &pool),
        node("y = AveragePool x", &pool),
        sizes + &node("y = Resize x _ _ s", &["'mode' s: 'linear'", "'antialias' i: 1"]),
        pads + &node("y = Pad x p", &["'mode' s: 'reflect'"]),
        ints("a", &[-1]) + &ints("b", &[0]) + &node("y = Slice x a b a a", &[]),
        ints("k", &[2])
            + &node("t i = TopK x k", &["'axis' i: 2"])
            + &node("y = ScatterElements x i t", &["'axis' i: 2"]),
        ints("s", &[0, -1, 5])
            + &node("r = Reshape x s", &[])
            + &node("y = LayerNormalization r r", &[]),
        node("s = Shape x", &["'start' i: 1"])
            + &node("c = ConstantOfShape s", &[])
            + &node("y = MatMul x c", &[]),
        node("a b = Split x", &["'axis' i: 3"])
            + &node("c = Concat b a", &["'axis' i: -1"])
            + &node("y = Softmax c", &[]),
        ints("m", &[3]) + &node("z y = Loop m _ x", &[&format!("'body' {body}")]),
    ];
    let leaves =
        input("x", F32, &["n", "2", "5", "5"]) + " " + &input("w", F32, &["2", "1", "2", "2"]);
    graphs
        .map(|graph| {
            format!(
                "opset_import {{ version: 19 }} graph {{ {leaves} {graph} output {{ name: 'y' }} }}"
            )
        })
        .into()
}

#[test]
fn no_mutant_panics() {
    let (mut random, mut survivors) = (fastrand::Rng::with_seed(1), 0);
    for seed in seeds() {
        assert!(runs(&seed), "{seed}");
        for _ in 0..100 {
            let mutant = mutate(&seed, &mut random);
            let ran = std::panic::catch_unwind(|| runs(&mutant));
            survivors += usize::from(ran.unwrap_or_else(|_| panic!("{mutant}")));
        }
    }
    assert!(survivors > 100, "only {survivors} mutants run");
}
