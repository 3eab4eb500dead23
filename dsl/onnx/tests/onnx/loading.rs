//! Formats, inputs, initializers and the ways to store a tensor.

use crate::support::*;
use std::fs;
use tilewright_ir::{DType, HostTensor};
use tilewright_onnx::{Error, Model, Port, read_tensor, write_tensor};

fn names(ports: &[Port]) -> Vec<&str> {
    ports.iter().map(Port::name).collect()
}

fn old_model(graph: &str) -> Model {
    Model::from_text(&format!(
        "ir_version: 3 producer_name: 'test' graph {{ {graph} }} opset_import {{ version: 7 }}"
    ))
    .unwrap()
}

fn relu() -> Model {
    let rest = r#"node { input: "Input" output: "Output" op_type: "Relu" domain: "" } output { name: "Output" }"#;
    old_model(&(input("Input", F32, "4") + rest))
}

#[test]
fn lists_the_inputs() {
    assert_eq!(names(relu().inputs()), ["Input"]);
    assert_eq!(relu().inputs()[0].to_string(), "Input: f32[4]");
}

#[test]
fn lists_the_outputs_and_runs() {
    assert_eq!(names(relu().outputs()), ["Output"]);
    assert_eq!(
        run(&relu(), &[("Input", tensor(&[4], &[-1.0_f32, 2.0, -3.0, 4.0]))]).1,
        [0.0, 2.0, 0.0, 4.0]
    );
}

#[test]
fn the_populated_field_of_a_mislabelled_attribute_counts() {
    let value = "type: 1 t { dims: 7 data_type: 1 float_data: [0, 1, 2, 3, 4, 5, 6] }";
    let model =
        old_model(&(node_with("y = Constant", &[("value", value)]) + "output { name: 'y' }"));
    assert!(model.inputs().is_empty());
    assert_eq!(run(&model, &[]).1, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
}

#[test]
fn lists_two_inputs_in_order_and_broadcasts_them() {
    let parts =
        [input("Input0", F32, "1 1 1 4"), input("Input1", F32, "4"), node("y = Add Input0 Input1")];
    let model = old_model(&(parts.concat() + "output { name: 'y' }"));
    assert_eq!(names(model.inputs()), ["Input0", "Input1"]);
    let y = run(&model, &[("Input0", ramp(&[1, 1, 1, 4])), ("Input1", ramp(&[4]))]);
    assert_eq!(y, (vec![1, 1, 1, 4], vec![0.0, 2.0, 4.0, 6.0]));
}

#[test]
fn the_empty_string_is_an_invalid_argument() {
    assert!(matches!(Model::from_text(""), Err(Error::InvalidArgument { .. })));
}

#[test]
fn nonsense_is_a_parse_error() {
    let Err(Error::Parse { cause, .. }) = Model::from_text("nknnk") else { panic!("it parsed") };
    assert_eq!(cause, "line 1, column 1: expected a field of ModelProto, found `nknnk`");
}

#[test]
fn text_files_load_as_editors_save_them() {
    let folder = tempfile::tempdir().unwrap();
    let text = "\u{feff}# modèle\r\ndoc_string: \"a\" 'b'; metadata_props { key: 'k' }\r\nopset_import: < version: 0xd >\r\n\
        graph { initializer { name: 'entr\\303\\251e' data_type: FLOAT dims: [2], raw_data: '\\0\\0\\200?\\x00\\x00\\x00\\300' }\r\n\
        node [{ op_type: 'LeakyRelu' input: 'entrée' output: 'y' attribute { name: 'alpha' type: FLOAT f: 5e-1f } }]\r\n\
        output { name: 'y' } }\r\n";
    for name in ["my model.txtpb", "m.textproto", "m.prototxt", "m.PBTXT"] {
        fs::write(folder.path().join(name), text).unwrap();
        assert_eq!(run(&Model::open(folder.path().join(name)).unwrap(), &[]).1, [1.0, -1.0]);
    }
}

#[test]
fn an_initializer_that_is_an_input_is_a_default() {
    let parts = [
        input("x", F32, "2"),
        input("w", F32, "2"),
        floats("w", &[2], &[10.0, 20.0]),
        node("y = Add x w"),
    ];
    let mut model = model(13, &parts);
    assert_eq!(names(model.inputs()), ["x"]);
    assert_eq!(model.graph().unwrap().parameters()[0].to_string(), "w: f32[2]");
    assert_eq!(run(&model, &[("x", ramp(&[2]))]).1, [10.0, 21.0]);
    model.set_value("w", ramp(&[2])).unwrap();
    assert_eq!(run(&model, &[("x", ramp(&[2]))]).1, [0.0, 2.0]);
    for (name, value) in [("w", ramp(&[3])), ("w", tensor(&[2], &[1_i64, 2])), ("v", ramp(&[2]))] {
        assert!(matches!(model.set_value(name, value), Err(Error::InvalidArgument { .. })));
    }
}

#[test]
fn only_inputs_that_determine_a_shape_need_a_value() {
    let mut model = model(
        13,
        &[
            input("x", F32, "n"),
            input("like", F32, "m"),
            input("rest", I64, "1"),
            node("size = Shape like"),
            node_with("shape = Concat size rest", &[("axis", "i: 0")]),
            node("y = Reshape x shape"),
        ],
    );
    assert_eq!(["x", "like", "rest"].map(|name| model.needs_value(name)), [false, false, true]);
    let inputs = [("x", ramp(&[6])), ("like", ramp(&[3])), ("rest", tensor(&[1], &[-1_i64]))];
    assert_eq!(run(&model, &inputs).0, [3, 2]);
    model.set_value("rest", tensor(&[1], &[-1_i64])).unwrap();
    assert_eq!(names(model.inputs()), ["x", "like"]);
    assert_eq!(run(&model, &[("x", ramp(&[6])), ("like", ramp(&[2]))]).0, [2, 3]);
}

#[test]
fn fixing_a_shape_fixes_the_symbols_that_it_shares() {
    let mut model =
        model(13, &[input("a", F32, "n -1"), input("b", F32, "n 1"), node("y = Add a b")]);
    assert_eq!(model.graph().unwrap().symbols(), ["n", "a.1"]);
    model.set_shape("a", &[2, 5]).unwrap();
    assert_eq!(model.inputs()[1].to_string(), "b: f32[2, 1]");
    assert!(model.set_shape("a", &[3, 5]).is_err() && model.set_dim("n", 3).is_err());
}

#[test]
fn one_name_may_stand_for_several_lengths_unless_it_was_set() {
    let join = node_with("y = Concat a b", &[("axis", "i: 0")]);
    let open = model(13, &[input("a", F32, "None None"), input("b", F32, "None None"), join]);
    let mut model = open.clone();
    model.set_shape("a", &[2, 3]).unwrap();
    model.set_value("b", ramp(&[5, 3])).unwrap();
    assert_eq!(run(&model, &[("a", ramp(&[2, 3]))]).0, [7, 3]);
    let mut model = open;
    model.set_dim("None", 2).unwrap();
    assert!(model.set_shape("a", &[2, 3]).is_err());
}

#[test]
fn very_many_inputs_get_their_shapes() {
    const COUNT: usize = 100_000;
    let inputs = (0..COUNT).map(|at| input(&format!("x{at}"), F32, &format!("n m{at}")));
    let mut model = model(13, &Vec::from_iter(inputs.chain([node("y = Neg x0")])));
    for at in 0..COUNT {
        model.set_shape(&format!("x{at}"), &[2, at]).unwrap();
        assert!(!model.needs_value(&format!("x{at}")));
    }
    assert_eq!(model.inputs()[COUNT - 1].to_string(), "x99999: f32[2, 99999]");
}

#[test]
fn formats_that_are_not_read_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let cases = [
        ("m.json", r#"{ "irVersion": "8" }"#, "JSON"),
        (
            "m.onnxtxt",
            "<\n   ir_version: 8\n>\nm (float[2] x) => (float[2] y) {}",
            "textual syntax",
        ),
    ];
    for (name, text, format) in cases {
        fs::write(folder.path().join(name), text).unwrap();
        let error = Model::open(folder.path().join(name)).unwrap_err().to_string();
        assert!(error.contains(format) && !error.contains("damaged"), "{error}");
    }
}

fn stored(fields: &str) -> HostTensor {
    let model = model(13, &[fields.to_owned(), node("y = Identity w")]);
    try_run(&model.graph().unwrap(), &[]).unwrap().remove(0)
}

#[test]
fn every_element_type_reads_from_its_list() {
    let cases: [(&str, DType, &[u8]); 11] = [
        ("INT8 int32_data: -2", DType::I8, &[0xfe]),
        ("UINT8 int32_data: 200", DType::U8, &[200]),
        ("INT16 int32_data: -2", DType::I16, &[0xfe, 0xff]),
        ("UINT16 int32_data: 258", DType::U16, &[2, 1]),
        ("INT32 int32_data: -2", DType::I32, &(-2_i32).to_le_bytes()),
        ("BOOL int32_data: 256", DType::Bool, &[1]),
        ("FLOAT16 int32_data: 0xc000", DType::F16, &[0, 0xc0]),
        ("BFLOAT16 int32_data: 0x3f80", DType::BF16, &[0x80, 0x3f]),
        ("UINT32 uint64_data: 4294967295", DType::U32, &[0xff; 4]),
        ("UINT64 uint64_data: 18446744073709551615", DType::U64, &[0xff; 8]),
        ("DOUBLE double_data: -inf", DType::F64, &f64::NEG_INFINITY.to_le_bytes()),
    ];
    for (fields, dtype, bytes) in cases {
        let found = stored(&format!("initializer {{ name: 'w' data_type: {fields} }}"));
        assert_eq!((found.dtype(), found.as_bytes()), (dtype, bytes), "{fields}");
    }
}

#[test]
fn sparse_tensors_take_both_kinds_of_index() {
    for indices in ["dims: 2 int64_data: [1, 5]", "dims: [2, 2] int64_data: [0, 1, 1, 2]"] {
        let values = "values { name: 'w' data_type: 1 dims: 2 float_data: [7, 8] }";
        let found = stored(&format!(
            "sparse_initializer {{ dims: [2, 3] {values} indices {{ data_type: 7 {indices} }} }}"
        ));
        assert_eq!(found, tensor(&[2, 3], &[0.0_f32, 7.0, 0.0, 0.0, 0.0, 8.0]));
    }
}

/// A model whose output is two `i64`s of external data.
fn external(location: &str, offset: &str, length: &str) -> String {
    let entries = [("location", location), ("offset", offset), ("length", length)]
        .map(|(key, value)| format!("external_data {{ key: '{key}' value: {value:?} }}"));
    let head = "name: 'y' data_type: 7 dims: 2 data_location: EXTERNAL";
    text(13, &[format!("initializer {{ {head} {} }}", entries.concat())])
}

#[cfg(unix)]
#[test]
fn a_hub_snapshot_reads_blobs_and_nothing_else_outside() {
    use std::os::unix::fs::symlink;
    let cache = tempfile::tempdir().unwrap();
    let (repository, [model, shared, own]) =
        (cache.path().join("models--a--b"), ["a", "b", "c"].map(|digit| digit.repeat(64)));
    let (snapshot, elsewhere) = (repository.join("snapshots/0/onnx"), cache.path().join("other"));
    for folder in [&snapshot, &elsewhere, &repository.join("blobs")] {
        fs::create_dir_all(folder).unwrap();
    }
    let store = |hash: &str| {
        let blob = format!("blobs/{}/{hash}", &hash[..2]);
        fs::create_dir_all(cache.path().join(&blob).parent().unwrap()).unwrap();
        symlink(format!("../../{blob}"), repository.join("blobs").join(hash)).unwrap();
        cache.path().join(blob)
    };
    let (values, model_blob) = (tensor(&[2], &[4_i64, 5]), store(&model));
    let (secret, shared_blob) = (elsewhere.join(&own), store(&shared));
    for path in [&shared_blob, &repository.join("blobs").join(&own), &secret] {
        fs::write(path, values.as_bytes()).unwrap();
    }
    let leaving = "d".repeat(64);
    symlink(&secret, repository.join("blobs").join(&leaving)).unwrap();
    let links = [("m.txtpb", model), ("shared", shared), ("own", own), ("leaving", leaving)];
    for (name, hash) in links {
        symlink(format!("../../../blobs/{hash}"), snapshot.join(name)).unwrap();
    }
    let open = |location: &str| {
        fs::write(&model_blob, external(location, "0", "16")).unwrap();
        Model::open(snapshot.join("m.txtpb"))
    };
    for location in ["shared", "own"] {
        let graph = open(location).unwrap().graph().unwrap();
        assert_eq!(try_run(&graph, &[]).unwrap()[0], values);
    }
    let by_path = format!("../../../blobs/{}", "c".repeat(64));
    for location in ["leaving", &by_path, shared_blob.to_str().unwrap()] {
        assert!(open(location).unwrap_err().to_string().contains("outside"), "{location}");
    }
    // Only a snapshot may lead to a blob, or a model that is one.
    symlink(&shared_blob, elsewhere.join("shared")).unwrap();
    symlink(snapshot.join("m.txtpb"), elsewhere.join("linked.txtpb")).unwrap();
    open("shared").unwrap();
    let graph = Model::open(elsewhere.join("linked.txtpb")).unwrap().graph().unwrap();
    assert_eq!(try_run(&graph, &[]).unwrap()[0], values);
    fs::write(elsewhere.join("m.txtpb"), external("shared", "0", "16")).unwrap();
    assert!(Model::open(elsewhere.join("m.txtpb")).unwrap_err().to_string().contains("outside"));
}

#[test]
fn external_data_is_read_only_from_within_the_folder() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("model");
    fs::create_dir_all(folder.join("data")).unwrap();
    let outside = root.path().join("outside.bin");
    for path in [&folder.join("data/w.bin"), &outside] {
        fs::write(path, tensor(&[3], &[1_i64, 2, 3]).as_bytes()).unwrap();
    }
    let open = |location: &str, offset: &str| {
        fs::write(folder.join("m.txtpb"), external(location, offset, "0")).unwrap();
        Model::open(folder.join("m.txtpb"))
    };
    for location in ["data/w.bin", "./data/../data/w.bin"] {
        let graph = open(location, "8").unwrap().graph().unwrap();
        assert_eq!(try_run(&graph, &[]).unwrap(), [tensor(&[2], &[2_i64, 3])]);
    }

    #[cfg(unix)]
    std::os::unix::fs::symlink(&outside, folder.join("link.bin")).unwrap();
    let refused = [
        ("../outside.bin", "0"),
        ("data/../../outside.bin", "0"),
        ("../model/data/w.bin", "0"),
        (outside.to_str().unwrap(), "0"),
        ("link.bin", "0"),
        ("missing.bin", "0"),
        ("data", "0"),
        ("data/w.bin", "16"),
        ("data/w.bin", "18446744073709551615"),
        ("data/w.bin", "-1"),
    ];
    for (location, offset) in refused {
        assert!(
            matches!(open(location, offset), Err(Error::ExternalData { .. })),
            "{location} at {offset}"
        );
    }
}

#[test]
fn tensor_files_have_the_bytes_that_onnx_writes() {
    let folder = tempfile::tempdir().unwrap();
    let (path, value) = (folder.path().join("t.pb"), tensor(&[2], &[1_u8, 2]));
    write_tensor(&path, "t", &value).unwrap();
    assert_eq!(fs::read(&path).unwrap(), b"\x08\x02\x10\x02B\x01tJ\x02\x01\x02");
    assert_eq!(read_tensor(&path).unwrap(), value);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn a_long_chain_loads_in_reverse_order() {
    const LEN: usize = 100_000;
    let nodes = (0..LEN)
        .rev()
        .map(|i| format!("node {{ op_type: 'Neg' input: 't{i}' output: 't{}' }}", i + 1));
    let parts: Vec<String> = [input("t0", F32, "1"), node(&format!("y = Abs t{LEN}"))]
        .into_iter()
        .chain(nodes)
        .collect();
    assert_eq!(model(13, &parts).graph().unwrap().outputs()[0].to_string(), "y: f32[1]");
}

#[test]
fn a_second_value_must_fit_the_dimensions_that_the_first_fixed() {
    let mut model = model(13, &[input("x", F32, "n"), input("w", F32, "n"), node("y = Add x w")]);
    model.set_value("x", ramp(&[3])).unwrap();
    model.set_value("x", ramp(&[3])).unwrap();
    let refusal = model.set_value("x", ramp(&[5])).unwrap_err().to_string();
    assert_eq!(refusal, "the model has x: f32[3], not the shape [5]");
}

#[test]
fn a_missing_opset_is_named() {
    let text = format!("graph {{ {} {} }}", input("x", F32, "1"), node("y = Relu x"));
    let refusal = Model::from_text(&text).unwrap_err().to_string();
    assert_eq!(refusal, "malformed ONNX: no `opset_import` gives a version for node `y`");
}
