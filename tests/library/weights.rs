//! Where parameters come from.

use crate::{
    harness::{dims, floats, tensor},
    sessions::setups,
};
use half::{bf16, f16};
use ndarray::{Array1, array};
use tempfile::NamedTempFile;
use tilewright::{Error, HostTensor, Inputs, Session, SessionBuilder, Target, Weights};
use tilewright_ir::{Builder, DType, Graph, Init, ParameterOptions};

/// A file with `[1.0f32, 2.0]` as `net.a`, `[3.0f32, 4.0]` as `net.b`, and two other keys.
/// Its header has an odd length, so that the data is not aligned.
fn checkpoint() -> Vec<u8> {
    let mut header = String::from(
        r#"{"net.a":{"dtype":"F32","shape":[2],"data_offsets":[0,8]},
        "net.b":{"dtype":"F32","shape":[2],"data_offsets":[8,16]},
        "net.c":{"dtype":"F8_E4M3","shape":[2],"data_offsets":[16,18]},
        "steps":{"dtype":"I16","shape":[],"data_offsets":[18,20]}}"#,
    );
    header += &" ".repeat(1 - header.len() % 2);
    let data = [1.0f32, 2.0, 3.0, 4.0, 0.0].map(f32::to_le_bytes).concat();
    file_of(&header, &data)
}

fn file_of(header: &str, data: &[u8]) -> Vec<u8> {
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat()
}

fn open(bytes: &[u8]) -> Result<Weights, Error> {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Weights::open(&file)
}

/// Gives each parameter back as an output.
fn echo(parameters: &[(&str, DType, &[usize], Init)]) -> Graph {
    let builder = Builder::new();
    for &(name, dtype, shape, init) in parameters {
        let options = ParameterOptions { init, ..Default::default() };
        builder.output(
            &format!("{name} again"),
            builder.parameter(name, dtype, &dims(shape), options),
        );
    }
    builder.finish()
}

#[test]
fn arrays_come_before_the_file_and_the_rest_is_initialized() {
    let graph =
        echo(&["a", "b", "z"].map(|name| (name, DType::F32, &[2][..], Init::Constant(9.0))));
    for setup in setups(&graph) {
        let setup = setup.weights(open(&checkpoint()).unwrap().with_prefix("net").ignore("c"));
        let mut session =
            setup.parameter("b", array![5.0f32, 6.0]).initialize("z").build().unwrap();
        let outputs = session.run(Inputs::new()).unwrap();
        let values: Vec<Vec<f32>> =
            outputs.into_iter().map(|(_, it)| it.to_vec().unwrap()).collect();
        assert_eq!(values, [[1.0, 2.0], [5.0, 6.0], [9.0, 9.0]]);
        assert_eq!(session.unused_weights(), ["net.b", "net.c", "steps"]);
    }
}

#[test]
fn a_seed_does_not_hide_weights_of_which_no_key_matches() {
    let graph = echo(&[("a", DType::F32, &[2], Init::Auto)]);
    let setup = Session::builder(&graph).weights(open(&checkpoint()).unwrap()).seed(0);
    let message = setup.build().unwrap_err().to_string();
    assert!(
        message.contains("found nothing (the file has it with the prefix \"net\")"),
        "{message}"
    );
}

#[test]
fn every_wrong_weight_is_named_at_once() {
    let graph = echo(&[
        ("a", DType::F32, &[3], Init::Auto),
        ("b", DType::F16, &[2], Init::Auto),
        ("c", DType::F32, &[2], Init::Auto),
        ("steps", DType::I16, &[], Init::Auto),
    ]);
    let setup = Session::builder(&graph).weights(open(&checkpoint()).unwrap().with_prefix("net."));
    let expected = "the weights do not fit the graph:
  `typo`: the graph has no such name
  `a`: expected f32[3], found f32[2]
  `b`: expected f16[2], found f32[2] (`allow_rounding()` on the weights would convert it)
  `c`: expected f32[2], found nothing (the file has it as F8_E4M3, which is not supported)
  `steps`: expected i16[], found nothing (the file has it without a prefix)";
    assert_eq!(setup.parameter("typo", 1.0f32).build().unwrap_err().to_string(), expected);
    assert!(Session::builder(&graph).build().unwrap_err().to_string().contains("or a seed)"));
}

const FLOATS: [(DType, &str); 4] =
    [(DType::F16, "F16"), (DType::BF16, "BF16"), (DType::F32, "F32"), (DType::F64, "F64")];

/// Weights whose only key is `w`.
fn holding(values: &HostTensor) -> Weights {
    let (_, dtype) = FLOATS.iter().find(|it| it.0 == values.dtype()).unwrap();
    let (shape, end) = (values.shape(), values.as_bytes().len());
    let header =
        format!(r#"{{"w":{{"dtype":"{dtype}","shape":{shape:?},"data_offsets":[0,{end}]}}}}"#);
    open(&file_of(&header, values.as_bytes())).unwrap()
}

fn taking(dtype: DType, len: usize) -> SessionBuilder {
    Session::builder(&echo(&[("w", dtype, &[len], Init::Auto)])).target(Target::host())
}

fn loaded_as(dtype: DType, weights: Weights) -> Result<HostTensor, Error> {
    let len = weights.get("w").unwrap().len();
    taking(dtype, len).weights(weights).build()?.parameter("w")
}

#[test]
fn every_half_float_widens_exactly() {
    let bits = Array1::from_iter(0..=u16::MAX);
    for values in [bits.mapv(f16::from_bits).into(), bits.mapv(bf16::from_bits).into()] {
        for dtype in [DType::F32, DType::F64] {
            let widened = loaded_as(dtype, holding(&values)).unwrap();
            assert_eq!(widened.dtype(), dtype);
            for (a, b) in floats(&widened).into_iter().zip(floats(&values)) {
                assert!(a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan(), "{a} for {b}");
            }
        }
    }
}

#[test]
fn only_widening_needs_no_call() {
    for ((from, _), (to, _)) in FLOATS.into_iter().flat_map(|from| FLOATS.map(|to| (from, to))) {
        let (weights, expected) = (holding(&tensor(from, &[2], || 1.5)), tensor(to, &[2], || 1.5));
        let is_exact = from == to || to == DType::F64 || to == DType::F32 && from != DType::F64;
        match loaded_as(to, weights.clone()) {
            Ok(values) => assert!(is_exact && values == expected, "{from} to {to}"),
            Err(error) => assert!(!is_exact && error.to_string().contains("`allow_rounding()`")),
        }
        assert_eq!(loaded_as(to, weights.allow_rounding()).unwrap(), expected);
    }
    let weights = holding(&array![1.0f32].into()).allow_rounding();
    assert!(matches!(loaded_as(DType::I64, weights), Err(Error::Weights(_))));
}

#[test]
fn rounding_is_to_the_nearest_and_makes_no_number_infinite() {
    let rounded = |dtype, values: HostTensor| loaded_as(dtype, holding(&values).allow_rounding());
    let values = array![2049.0f32, 2051.0, 65519.0, 1e-9, f32::NEG_INFINITY];
    let expected = [2048.0, 2052.0, 65504.0, 0.0, f64::NEG_INFINITY];
    assert_eq!(floats(&rounded(DType::F16, values.into()).unwrap()), expected);
    for (dtype, values) in [
        (DType::F16, array![f32::INFINITY, f32::NAN, 65520.0].into()),
        (DType::F16, array![bf16::from_f32(-65536.0)].into()),
        (DType::BF16, array![f32::MAX].into()),
        (DType::F32, array![1e39f64].into()),
    ] {
        let largest = floats(&values).pop().unwrap();
        let error = rounded(dtype, values).unwrap_err();
        assert!(error.to_string().contains(&format!("`w`, which is past the range of {dtype}")));
        assert!(matches!(error, Error::WeightOverflow { value, .. } if value == largest));
    }
}

#[test]
fn neither_resuming_nor_an_array_converts() {
    let values = HostTensor::from(array![bf16::ONE]);
    let resumed = taking(DType::F32, 1).resume(holding(&values).allow_rounding());
    let message = resumed.clone().build().unwrap_err().to_string();
    assert!(message.ends_with("found bf16[1] (`resume` converts no type; `weights` can)"));
    resumed.weights(holding(&values)).build().unwrap();
    assert!(matches!(taking(DType::F32, 1).parameter("w", values).build(), Err(Error::Weights(_))));
}

#[test]
fn damaged_files_are_refused() {
    let whole = checkpoint();
    for bytes in [&[][..], &whole[..5], &whole[..40], &whole[..whole.len() - 1], &[0xff; 64]] {
        assert!(matches!(open(bytes), Err(Error::WeightsFile { .. })), "{} bytes", bytes.len());
    }
    let pointer =
        open(b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 90868376\n");
    assert!(pointer.unwrap_err().to_string().contains("Git LFS pointer"));
    let folder = tempfile::tempdir().unwrap();
    for path in [folder.path(), &folder.path().join("absent")] {
        assert!(matches!(Weights::open(path), Err(Error::Io { .. })));
    }
}

#[test]
fn headers_that_lie_are_refused() {
    let entry = |name: &str, dtype: &str, shape: &str, start: u64, end: u64| {
        format!(r#""{name}":{{"dtype":"{dtype}","shape":{shape},"data_offsets":[{start},{end}]}}"#)
    };
    // Together these end so near the largest `u64` that adding the header's length overflows.
    let most: u64 = (1 << 61) - 1;
    let part = |i: u64| entry(&i.to_string(), "U8", &format!("[{most}]"), i * most, (i + 1) * most);
    let cases = [
        (entry("a", "F32", "[2]", 0, 4), "header is damaged (`a`: invalid shape"),
        (entry("a", "F32", "[-1]", 0, 4), "header is damaged"),
        (entry("a", "F33", "[1]", 0, 4), "header is damaged"),
        (entry("a", "U8", "[2]", 2, 4), "header is damaged"),
        ([0, 1].map(|i| entry(&i.to_string(), "U8", "[4]", 0, 4)).join(","), "header is damaged"),
        (entry("a", "F32", "[4294967296,4294967296]", 0, 4), "header is damaged"),
        (format!(r#""a":{}"#, "[".repeat(100_000)), "header is damaged"),
        ([0, 2].map(|at| entry("a", "U8", "[2]", at, at + 2)).join(","), "`a` is listed twice"),
        (["U8", "I8"].map(|dtype| entry("a", dtype, "[4]", 0, 4)).join(","), "`a` is listed twice"),
        (r#""__metadata__":{},"__metadata__":{}"#.into(), "`__metadata__` is listed twice"),
        (entry("a", r#"U8","dtype":"I8"#, "[4]", 0, 4), "duplicate field `dtype`"),
        (
            entry("a", "F33", "[1]", 0, 4) + r#","__metadata__":{"tilewright.checkpoint":"3"}"#,
            "use a newer tilewright",
        ),
        (
            entry("a", "F32", "[1]", 0, 4) + r#","__metadata__":{"tilewright.sgd.momentum":"x"}"#,
            "`tilewright.sgd.momentum` is x, which is not a number",
        ),
        (entry("a", "U8", "[0]", 4, 0), "header is damaged"),
        (entry("a", "F4", "[7]", 0, 4), "header is damaged"),
        (entry("a", "U8", "[2]", 0, 2), "lists 2 bytes of tensors, and it holds 4"),
        (entry("a", "U8", "[1099511627776]", 0, 1 << 40), "lists 1099511627776 bytes"),
        (Vec::from_iter((0..8).map(part)).join(","), "lists 18446744073709551608 bytes"),
        (
            entry("a", "F32", "[0,9223372036854775808]", 0, 0)
                + ","
                + &entry("b", "F32", "[]", 0, 4),
            "`a`: 0 bytes of data do not make a tensor",
        ),
    ];
    for (entries, expected) in cases {
        let opened = open(&file_of(&format!("{{{entries}}}"), &[0; 4]));
        let Err(Error::WeightsFile { cause, .. }) = opened else { panic!("{entries:.200}") };
        assert!(cause.contains(expected), "{entries:.200}: {cause}");
    }
}

#[test]
fn weights_outlive_their_file() {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, checkpoint()).unwrap();
    let weights = Weights::open(&file).unwrap();
    std::fs::write(&file, "").unwrap();
    assert_eq!(weights.get("net.b"), Some(&array![3.0f32, 4.0].into()));
}

#[test]
fn a_large_file_is_read_as_it_was_opened_or_not_at_all() {
    const LEN: usize = 300_000;
    let values = tensor(DType::BF16, &[LEN], || 1.5);
    let (end, spare) = (2 * LEN, 33 << 20);
    let header = format!(
        r#"{{"w":{{"dtype":"BF16","shape":[{LEN}],"data_offsets":[0,{end}]}},
        "spare":{{"dtype":"U8","shape":[{spare}],"data_offsets":[{end},{}]}}}}"#,
        end + spare
    );
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, file_of(&header, &[values.as_bytes(), &vec![0; spare]].concat()))
        .unwrap();
    let [weights, lent, in_memory] = [(); 3].map(|()| Weights::open(&file).unwrap());
    assert_eq!(lent.get("w"), Some(&values));
    let in_memory = in_memory.into_memory().unwrap();
    let build = |weights: &Weights| taking(DType::F32, LEN).weights(weights.clone()).build();
    let built = build(&weights).unwrap();

    std::fs::write(&file, "").unwrap();
    assert!(matches!(build(&weights), Err(Error::FileChanged { .. })));
    assert_eq!((weights.get("w"), lent.get("w")), (None, Some(&values)));
    assert!(matches!(weights.try_get("w"), Err(Error::FileChanged { .. })));
    assert!(matches!(weights.try_get("absent"), Ok(None)));
    assert!(matches!(weights.into_memory(), Err(Error::FileChanged { .. })));
    for session in [built, build(&in_memory).unwrap()] {
        assert_eq!(session.parameter("w").unwrap(), tensor(DType::F32, &[LEN], || 1.5));
    }
}

#[test]
fn a_seed_gives_the_same_numbers_on_every_target() {
    let graph = echo(&[
        ("auto", DType::F32, &[100, 100], Init::Auto),
        ("twin", DType::F32, &[100, 100], Init::Auto),
        ("normal", DType::F64, &[10_000], Init::Normal(2.0)),
        ("bias", DType::F32, &[3], Init::Auto),
    ]);
    let run =
        |setup: tilewright::SessionBuilder| setup.build().unwrap().run(Inputs::new()).unwrap();
    let [outputs, others @ ..] = setups(&graph).map(|setup| run(setup.seed(7)));
    assert!(others.iter().all(|other| *other == outputs));
    assert_ne!(run(Session::builder(&graph).seed(8))[0], outputs[0]);
    assert_ne!(outputs[0], outputs[1]);

    let (uniform, normal) =
        (outputs[0].to_array::<f32>().unwrap(), outputs[2].to_array::<f64>().unwrap());
    assert!(uniform.iter().all(|x| x.abs() <= 0.1));
    assert!((uniform.std(0.0) - 0.1 / 3f32.sqrt()).abs() < 2e-3);
    assert!((normal.std(0.0) - 2.0).abs() < 0.1 && normal.mean().unwrap().abs() < 0.1);
    assert_eq!(outputs[3], array![0.0f32, 0.0, 0.0].into());
}
