//! Damaged and hostile files.

use crate::support::*;
use tilewright_ir::Bindings;
use tilewright_onnx::{Error, Model, export, operators};

#[test]
fn malformed_models_name_the_cause() {
    let cases = [
        (
            vec![node("y = Relu a"), node("a = Relu b"), node("b = Relu b")],
            "node `b` is part of a cycle",
        ),
        (vec![node("y = Relu ghost")], "`y` uses the tensor `ghost`, which nothing defines"),
        (vec![int("y", 1), node("y = Neg y")], "the tensor `y` is defined twice"),
        (
            vec![floats("y", &[3], &[1.0])],
            "tensor `y`: 4 bytes of data do not make a tensor of f32[3]",
        ),
        (
            vec![floats("y", &[1 << 62, 4], &[])],
            "tensor `y`: the shape [4611686018427387904, 4] is impossible",
        ),
    ];
    for (parts, expected) in cases {
        let found = Model::from_text(&text(13, &parts));
        assert!(
            matches!(&found, Err(Error::Malformed { cause, .. }) if cause == expected),
            "{found:?}"
        );
    }
}

#[test]
fn placeholders_are_recognised() {
    assert!(matches!(Model::from_bytes([]), Err(Error::InvalidArgument { .. })));
    let pointer = Model::from_bytes("version https://git-lfs.github.com/spec/v1\noid sha256:00\n");
    assert!(pointer.unwrap_err().to_string().contains("Git LFS"));
    assert!(matches!(Model::open(env!("CARGO_MANIFEST_DIR")), Err(Error::Io { .. })));
}

#[test]
fn deep_nesting_is_refused() {
    for text in [
        "graph { ".to_owned() + &"node { attribute { g { ".repeat(50_000),
        "metadata_props { a ".to_owned() + &"{ a ".repeat(100_000),
    ] {
        assert!(matches!(Model::from_text(&text), Err(Error::TooLarge { .. })));
    }
}

#[test]
fn an_enormous_sparse_tensor_is_refused() {
    let sparse = "sparse_initializer { dims: [1000000, 1000000] values { name: 'y' data_type: 1 dims: 0 } indices { data_type: 7 dims: 0 } }";
    assert!(matches!(Model::from_text(&text(13, &[sparse.into()])), Err(Error::TooLarge { .. })));
}

#[test]
fn cut_and_damaged_files_never_panic() {
    let source = model(
        13,
        &[
            input("x", F32, "1 1 n"),
            floats("w", &[1, 1, 2], &[1.0, 2.0]),
            node("c = Conv x w"),
            node("y = Softmax c"),
        ],
    );
    let bytes = export(&source.graph().unwrap(), |_| None).unwrap();
    for len in 0..bytes.len() {
        let graph = Model::from_bytes(bytes[..len].to_vec()).and_then(|model| model.graph());
        assert!(graph.is_err(), "the first {len} bytes import");
    }
    let mut random = fastrand::Rng::with_seed(1);
    let is_refused = |_: &usize| {
        let mut damaged = bytes.clone();
        damaged[random.usize(..bytes.len())] = random.u8(..);
        Model::from_bytes(damaged).and_then(|model| model.graph()).is_err()
    };
    assert!((0..2000).filter(is_refused).count() > 1000);
}

const EXTREMES: [i64; 12] = [0, 1, 1, 1, 2, 2, 3, -1, -2, 1 << 40, i64::MAX, i64::MIN];

/// An input or initializer of any type and shape.
fn random_operand(name: &str, random: &mut fastrand::Rng) -> String {
    let numbers: Vec<i64> =
        (0..random.usize(..5)).map(|_| EXTREMES[random.usize(..EXTREMES.len())]).collect();
    let dims = ["1", "2", "2", "4", "0", "n", "4611686018427387904"];
    let shape: Vec<&str> =
        (0..random.usize(..6)).map(|_| dims[random.usize(..dims.len())]).collect();
    match random.u8(..10) {
        0 | 1 => ints(name, &numbers),
        2 => int(name, numbers.first().copied().unwrap_or(1)),
        3 => floats(name, &[numbers.len()], &numbers.iter().map(|&x| x as f32).collect::<Vec<_>>()),
        4 => input(name, [I64, BOOL, 2, 10][random.usize(..4)], &shape.join(" ")),
        5 => {
            let narrow = random.i32(17..29);
            let (bytes, bits) = (&[0x7f, 0x80, 0xff, 0x38], [8, 8, 8, 8, 4, 4, 4, 8, 2, 2, 6, 6]);
            packed(name, narrow, &[2, 16 / bits[narrow as usize - 17]], bytes)
        }
        _ => input(name, F32, &shape.join(" ")),
    }
}

#[test]
fn random_nodes_never_panic() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut valid = 0;
    for operator in operators() {
        for _ in 0..30 {
            let names = &Vec::from_iter("a b c d e f g h i j k l m n o p q r".split(' '))
                [..[1, 1, 2, 2, 3, 3, 4, 5, 8, random.usize(6..19)][random.usize(..10)]];
            let mut parts: Vec<String> =
                names.iter().map(|name| random_operand(name, &mut random)).collect();
            let mut attributes = Vec::new();
            for name in operator.attributes() {
                let [a, b] = [(); 2].map(|()| EXTREMES[random.usize(..EXTREMES.len())]);
                let is_list = name.ends_with('s')
                    && !name.ends_with("xis")
                    && !name.ends_with("dims")
                    && !name.ends_with("heads")
                    && name != "bits"
                    || name.ends_with("shape");
                let value = if is_list {
                    format!("ints: {:?}", &[a, b, a, b][..random.usize(1..5)])
                } else {
                    format!("i: {a}")
                };
                attributes.extend((random.u8(..4) == 0).then_some((name, value)));
            }
            let attributes: Vec<(&str, &str)> =
                attributes.iter().map(|(name, value)| (*name, value.as_str())).collect();
            let outputs = if random.u8(..4) == 0 { "y z" } else { "y" };
            parts.push(node_with(
                &format!("{outputs} = {} {}", operator.name(), names.join(" ")),
                &attributes,
            ));
            let model = model(random.i64(operator.opsets()), &parts);
            let check = || {
                let graph = model.graph().ok()?;
                let bindings = graph
                    .symbols()
                    .iter()
                    .fold(Bindings::new(), |all, &symbol| all.bind(symbol, 2));
                graph.check(&bindings).ok()
            };
            let checked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(check));
            valid +=
                usize::from(checked.unwrap_or_else(|_| panic!("{}", parts.join("\n"))).is_some());
        }
    }
    assert!(valid > 100, "only {valid} nodes get through");
}

#[test]
fn a_very_long_symbol_survives_a_message() {
    let x = input("x", F32, &format!("a{} 3", "é".repeat(5000)));
    let graph = model(13, &[x, node("m = Concat x"), node("y = MatMul x x")]).graph().unwrap();
    assert!(try_run(&graph, &[("x", ramp(&[2, 3]))]).unwrap_err().contains("`axis` is missing"));
}
