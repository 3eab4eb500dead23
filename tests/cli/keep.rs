//! `--keep` and `--context`.

use crate::harness::{F32, Folder, I64, input, node, output};
use serde_json::Value;
use tilewright::{
    HostTensor,
    ndarray::{Array2, array},
    onnx,
};

const KEEP: &str = "--keep past_key_values=present";

/// Appends its positions to its cache, and gives that, masked. The first step is in its files: two
/// tokens after two, of which the first is padding.
fn decoder(length: &str, mask: &str) -> Folder {
    let folder = Folder::with_model(&[
        &input("position_ids", I64, &["batch", "tokens"]),
        &input(mask, I64, &["batch", "all"]),
        &input("past_key_values.0.key", I64, &["batch", length]),
        &node("present.0.key = Concat past_key_values.0.key position_ids", &["'axis' i: 1"]),
        "output { name: 'present.0.key' }",
        &output("y", "Mul", &["present.0.key", mask]),
    ]);
    let files: [Array2<i64>; 3] = [array![[1, 2]], array![[0, 1, 1, 1]], array![[7, 8]]];
    for (at, values) in files.into_iter().enumerate() {
        onnx::write_tensor(folder.path(&format!("input_{at}.pb")), "", &values.into()).unwrap();
    }
    folder
}

#[test]
fn each_repeat_goes_on_from_the_last_with_its_mask_and_positions() {
    let folder = decoder("past", "attention_mask");
    for target in ["host", "mk2", "tiny --literal"] {
        let flags = format!("{KEEP} --context 8 --repeat 3 --target {target}");
        let outcome =
            folder.exits(0, &format!("run model.txtpb --data . --out o --format pb {flags}"));
        assert!(outcome.stderr.contains("`attention_mask` and `position_ids` followed the cache"));
        assert_eq!(folder.list("o"), ["output_1.pb"]);
        let expected = HostTensor::from(array![[0_i64, 8, 1, 2, 3, 4, 5, 6]]);
        assert_eq!(onnx::read_tensor(folder.path("o/output_1.pb")).unwrap(), expected);
    }
}

#[test]
fn a_cache_without_a_file_starts_empty() {
    let inputs = "--input position_ids=input_0.pb --input attention_mask=input_0.pb";
    let call = format!("run model.txtpb {inputs} {KEEP} --context 8 --repeat 2");
    let summary = decoder("past", "attention_mask").succeeds(&call);
    assert!(summary.starts_with("y: i64[1, 4]\n  [1, 4, 3, 4]"), "{summary}");

    let folder = decoder("past", "attention_mask");
    std::fs::copy(folder.path("input_0.pb"), folder.path("input_1.pb")).unwrap();
    std::fs::remove_file(folder.path("input_2.pb")).unwrap();
    let call = format!("run model.txtpb --data . {KEEP} --context 8 --repeat 2");
    assert_eq!(folder.succeeds(&call), summary);
}

#[test]
fn a_run_that_cannot_go_on_is_refused() {
    let call = format!("run model.txtpb --data . --repeat 3 {KEEP}");
    let roomy = format!("{call} --context 64");
    let folder = decoder("past", "attention_mask");
    folder.fails(1, &format!("{call} --context 7"), "needs room for 8 tokens, and has room for 7");
    folder.fails(1, &call, "has room for 4\n  help: --context N");
    decoder("2", "attention_mask").fails(
        1,
        &roomy,
        "shape [1, 4], and the model takes it only as [1, 2]",
    );
    decoder("past", "mask").fails(1, &roomy, "only `attention_mask` grows with the cache");
    onnx::write_tensor(folder.path("input_1.pb"), "", &array![[1_i64]].into()).unwrap();
    folder.fails(1, &roomy, "`attention_mask` is i64[1, 1], so it cannot follow");

    folder.fails(
        1,
        "run model.txtpb --data . --keep past=next",
        "no output `next_key_values.0.key`",
    );
    folder.fails(
        1,
        "run model.txtpb --data . --keep cache=present",
        "no input starts with `cache`",
    );
    folder.fails(2, "run model.txtpb --data . --keep past", "expected IN=OUT");
    folder.fails(2, "run model.txtpb --data . --context 8", "--keep");
}

#[test]
fn nothing_of_the_cache_crosses_the_host_link() {
    let folder = Folder::with_model(&[
        &input("x", F32, &["1", "64"]),
        &input("past", F32, &["length", "64"]),
        &node("present = Concat past x", &["'axis' i: 0"]),
        "output { name: 'present' }",
        &output("y", "ReduceSum", &["present"]),
    ]);
    let host_cycles = |flags: &str| {
        let report = folder.succeeds(&format!("profile model.txtpb --json {flags}"));
        serde_json::from_str::<Value>(&report).unwrap()["cycles"]["host"].as_u64().unwrap()
    };
    let kept = host_cycles("--dim length=1 --keep past=present");
    assert_eq!(host_cycles("--dim length=4000 --keep past=present --context 8192"), kept);
    assert!(host_cycles("--dim length=4000") > kept);
}
