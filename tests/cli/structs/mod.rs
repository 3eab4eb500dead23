//! `tilewright structs`. `awkward.safetensors` is a header with keys that are no Rust names, a first
//! layer that differs, arrays that start late, and tensors that graphs cannot hold.

use crate::harness::Folder;
use tilewright::{DType, Weights};

const HEADER: &[u8] = include_bytes!("awkward.safetensors");

#[deny(warnings)]
#[allow(dead_code, reason = "no function reads the fields")]
mod printed {
    include!("awkward.rs");

    graph!(
        #[checkpoint("tests/cli/structs/awkward.safetensors", ignore = ["quantized", "rank9"])]
        pub fn model(#[param(flatten)] _p: Model) {}
    );
}

#[test]
fn what_it_prints_compiles_and_declares_every_key() {
    let folder = Folder::new();
    folder.write("model.safetensors", HEADER);
    let outcome = folder.exits(0, "structs .");
    assert_eq!(outcome.stdout, include_str!("awkward.rs"));
    assert!(outcome.stderr.contains("2 of the keys, such as \"quantized\""), "{}", outcome.stderr);

    let mut keys = Weights::list(&folder.path("model.safetensors")).unwrap();
    for parameter in printed::model::graph().parameters() {
        let listed = keys.remove(parameter.name()).unwrap();
        let dtype = match listed.dtype.unwrap() {
            DType::F16 | DType::BF16 => DType::F32,
            other => other,
        };
        let expected = format!(": {dtype}{:?}", listed.shape);
        assert!(parameter.to_string().ends_with(&expected), "{parameter}");
    }
    let left = ["net.bn.num_batches_tracked", "quantized", "rank9", "tilewright.random"];
    assert_eq!(Vec::from_iter(keys.into_keys()), left);
}

fn header(json: &str) -> Vec<u8> {
    [&(json.len() as u64).to_le_bytes(), json.as_bytes()].concat()
}

#[test]
fn beside_transposed_layers_a_square_one_is_not_taken_for_linear() {
    let entry = |key: &str, shape: &str, start: u32, end: u32| {
        format!(r#""{key}":{{"dtype":"F32","shape":{shape},"data_offsets":[{start},{end}]}}"#)
    };
    let square = [entry("a.weight", "[2,2]", 0, 16), entry("a.bias", "[2]", 16, 24)].join(",");
    let folder = Folder::new();
    for (shape, is_linear) in [("[3,2]", true), ("[2,3]", false)] {
        let other = [entry("b.weight", shape, 24, 48), entry("b.bias", "[3]", 48, 60)].join(",");
        folder.write("model.safetensors", header(&format!("{{{square},{other}}}")));
        assert_eq!(folder.succeeds("structs .").contains("a: nn::Linear<2, 2>"), is_linear);
    }
}

#[test]
fn a_file_without_usable_tensors_is_refused() {
    let folder = Folder::new();
    folder.fails(1, "structs .", "the folder holds no safetensors file or index");
    folder.fails(1, "structs f32.npy", "f32.npy is not a usable safetensors file");
    for (contents, message) in [
        (header("{}"), "it holds no tensor that a graph can take"),
        (HEADER[..100].into(), "it is cut short"),
        ([HEADER, &[0]].concat(), "bytes of tensors, and it holds 1"),
    ] {
        folder.write("model.safetensors", contents);
        folder.fails(1, "structs model.safetensors", message);
    }
}

#[test]
fn a_weight_of_three_axes_is_a_convolution_over_one() {
    let folder = Folder::new();
    let json = r#"{
        "a.weight": {"dtype": "F32", "shape": [4, 2, 3], "data_offsets": [0, 96]},
        "a.bias": {"dtype": "F32", "shape": [4], "data_offsets": [96, 112]},
        "b.weight": {"dtype": "F32", "shape": [1, 4, 5], "data_offsets": [112, 192]}
    }"#;
    folder.write("model.safetensors", header(json));
    let printed = folder.succeeds("structs .");
    assert!(printed.contains("a: nn::Conv1d<2, 4, 3>,"), "{printed}");
    assert!(printed.contains("b: nn::Conv1dNoBias<4, 1, 5>,"), "{printed}");
}
