//! `run`.

use crate::harness::{F32, Folder, I64, doubling, input, output, reshaping};
use serde_json::Value;
use tilewright::{HostTensor, ndarray::array, onnx};

#[test]
fn the_summary_is_the_same_however_it_runs() {
    let folder = doubling();
    let expected = "y: f32[2, 3, 4]
  [0.0, 2.0, 4.0, 6.0, 8.0, 10.0, 12.0, 14.0, ...]
  min 0.0, max 46.0, mean 23.0
";
    for options in ["", "--target host --threads 2", "--target tiny --literal --partials f16"] {
        let outcome = folder.exits(0, &format!("run model.txtpb --input x=f32.npy {options}"));
        assert_eq!((outcome.stdout.as_str(), outcome.stderr.as_str()), (expected, ""));
    }
}

#[test]
fn the_summary_counts_nan_apart() {
    let folder =
        Folder::with_model(&[&input("x", F32, &["2", "3", "4"]), &output("y", "Div", &["x", "x"])]);
    let summary = folder.succeeds("run model.txtpb --input x=f32.npy");
    assert!(summary.ends_with("min 1.0, max 1.0, mean 1.0; 1 NaN\n"), "{summary}");
}

#[test]
fn data_goes_in_and_outputs_come_out_in_the_models_order() {
    let (z, a) = (input("z", I64, &["n"]), input("a", I64, &["n"]));
    let (difference, sum) = (output("y", "Sub", &["z", "a"]), output("b", "Add", &["z", "a"]));
    let folder = Folder::with_model(&[&z, &a, &difference, &sum]);
    onnx::write_tensor(folder.path("input_0.pb"), "", &array![10_i64, 20].into()).unwrap();
    onnx::write_tensor(folder.path("input_1.pb"), "", &array![1_i64, 2].into()).unwrap();
    let outputs = |options: &str| {
        assert_eq!(
            folder.succeeds(&format!("run model.txtpb --data . --out a/b --format pb {options}")),
            ""
        );
        assert_eq!(folder.path("a/b").read_dir().unwrap().count(), 2);
        [0, 1].map(|n| onnx::read_tensor(folder.path(&format!("a/b/output_{n}.pb"))).unwrap())
    };
    assert_eq!(outputs(""), [array![9_i64, 18], array![11, 22]].map(HostTensor::from));
    let overridden = [array![6_i64, 14], array![14, 26]].map(HostTensor::from);
    assert_eq!(outputs("--input a=i64-shape.npy"), overridden);
}

#[test]
fn an_output_that_is_listed_twice_is_written_twice() {
    let (x, again) = (input("x", I64, &["2"]), "output { name: 'y' }");
    let folder =
        Folder::with_model(&[&x, &output("y", "Neg", &["x"]), again, &output("z", "Abs", &["y"])]);
    folder.succeeds("run model.txtpb --input x=i64-shape.npy --out . --format pb");
    let written =
        [0, 1, 2].map(|n| onnx::read_tensor(folder.path(&format!("output_{n}.pb"))).unwrap());
    assert_eq!(written, [array![-4_i64, -6], array![-4, -6], array![4, 6]].map(HostTensor::from));
}

#[test]
fn an_input_that_determines_a_shape_is_a_constant() {
    let summary =
        reshaping().succeeds("run model.txtpb --input x=f32.npy --input to=i64-shape.npy");
    assert!(summary.starts_with("y: f32[4, 6]\n"), "{summary}");
}

#[test]
fn an_initializer_is_a_default_that_an_input_overrides() {
    let default = r#"initializer { name: "x" data_type: 7 dims: 2 int64_data: [1, 2] }"#;
    let folder =
        Folder::with_model(&[default, &input("x", I64, &["2"]), &output("y", "Neg", &["x"])]);
    assert!(folder.succeeds("run model.txtpb").ends_with("[-1, -2]\n"));
    assert!(folder.succeeds("run model.txtpb --input x=i64-shape.npy").ends_with("[-4, -6]\n"));
}

#[test]
fn json_is_one_object_of_timings() {
    let stdout = doubling().succeeds("run model.txtpb --input x=f32.npy --repeat 3 --json");
    let timings: Value = serde_json::from_str(&stdout).unwrap();
    let keys: Vec<&String> = timings.as_object().unwrap().keys().collect();
    assert_eq!(keys, ["load_ms", "lower_ms", "run_ms"]);
    assert!(timings["load_ms"].is_f64() && timings["lower_ms"].is_f64());
    assert_eq!(timings["run_ms"].as_array().unwrap().iter().filter(|ms| ms.is_f64()).count(), 3);
}

#[test]
fn inputs_that_do_not_fit_are_refused() {
    let folder = doubling();
    folder.fails(1, "run model.txtpb --json", "x: f32[n, 3, 4]\n  help: give --input x=FILE");
    folder.fails(1, "run model.txtpb --input ex=f32.npy", "`ex`");
    folder.fails(1, "run model.txtpb --input x=absent.npy", "absent.npy");
    folder.fails(1, "run model.txtpb --data .", "input_0.pb");
    onnx::write_tensor(folder.path("flat.pb"), "", &array![1.0_f32].into()).unwrap();
    folder.fails(1, "run model.txtpb --input x=flat.pb", "not the shape [1]");
    folder.fails(1, "run model.txtpb --input x=f32.npy --out f32.npy/out", "f32.npy/out");
}

#[test]
fn inputs_may_disagree_on_a_dimension_unless_an_operator_needs_it_equal() {
    let (a, b) = (input("a", I64, &["n"]), input("b", I64, &["n"]));
    let folder = Folder::with_model(&[&a, &b, &output("y", "Add", &["a", "b"])]);
    onnx::write_tensor(folder.path("three.pb"), "", &array![1_i64, 2, 3].into()).unwrap();
    let call = "run model.txtpb --input a=i64-shape.npy --input b=three.pb";
    folder.fails(1, call, "node `y`: Add");
    let apart = Folder::with_model(&[&a, &b, &output("y", "Gather", &["b", "b"])]);
    onnx::write_tensor(apart.path("three.pb"), "", &array![2_i64, 0, 1].into()).unwrap();
    assert!(apart.succeeds(call).contains("[1, 2, 0]"));
    let first = folder.exits(1, "run model.txtpb --input a=i64-scalar.npy").stderr;
    assert!(first.ends_with("the model has a: i64[n], not the shape []\n"), "{first}");
}

#[test]
fn a_run_that_fails_leaves_the_old_outputs() {
    let (x, at) = (input("x", F32, &["2", "3", "4"]), input("at", I64, &[]));
    let folder = Folder::with_model(&[&x, &at, &output("y", "Gather", &["x", "at"])]);
    folder.write("output_0.npy", "old");
    let call = "run model.txtpb --input x=f32.npy --input at=i64-scalar.npy --out .";
    folder.fails(1, call, "index -7 is out of range");
    assert_eq!(folder.text("output_0.npy"), "old");
}
