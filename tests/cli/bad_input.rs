//! Damaged files and enormous requests, each of which must end in a message and exit code 1. As in
//! every test here, the program has a capped address space.

use crate::harness::{F32, Folder, I64, input, ints, node, subgraph};

const CALLS: [&str; 5] = ["check", "profile --target host", "profile", "run --target host", "run"];
/// Those that get past validation, and those that go on to run.
const LOWERING: &[&str] = CALLS.split_at(1).1;
const RUNNING: &[&str] = CALLS.split_at(3).1;

const TRUE: &str = "initializer { name: 'true' data_type: 9 int32_data: 1 }";

/// A model whose input is `x: f32[2, 3, 4]`, and whose output is `y`.
fn model(parts: &[&str]) -> Folder {
    let x = input("x", F32, &["2", "3", "4"]);
    Folder::with_model(&[&[x.as_str(), "output { name: 'y' }"], parts].concat())
}

#[track_caller]
fn refuses(folder: &Folder, calls: &[&str], cause: &str) {
    for call in calls {
        let inputs = if call.starts_with("run") { "--input x=f32.npy" } else { "" };
        folder.fails(1, &format!("{call} model.txtpb {inputs}"), cause);
    }
}

fn scalar(name: &str, value: i64) -> String {
    format!("initializer {{ name: '{name}' data_type: 7 int64_data: {value} }}")
}

#[test]
fn a_file_that_is_no_model_is_refused_by_name() {
    let folder = model(&[&node("y = Neg x", &[])]);
    let graph = tilewright::onnx::Model::open(folder.path("model.txtpb")).unwrap().graph().unwrap();
    let (binary, text) =
        (tilewright::onnx::export(&graph, |_| None).unwrap(), folder.read("model.txtpb"));
    let pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n";
    let deep = "graph {".to_owned() + &"node { attribute { g {".repeat(100_000);
    let cases: [(&str, &[u8], &str); _] = [
        ("empty.onnx", b"", "the model is empty"),
        ("empty.txtpb", b" \r\n", "the model is empty"),
        ("cut.onnx", &binary[..binary.len() / 2], "cannot parse ONNX: byte"),
        ("cut.txtpb", &text[..text.len() / 2], "cannot parse ONNX: line 3"),
        ("noise.onnx", &[0xff; 64], "cannot parse ONNX: byte"),
        ("zeros.onnx", &[0; 64], "cannot parse ONNX: byte"),
        ("page.onnx", b"<!DOCTYPE html><title>404</title>", "cannot parse ONNX: byte"),
        ("pointer.onnx", pointer, "cannot parse ONNX: this is a Git LFS pointer"),
        ("pointer.txtpb", pointer, "cannot parse ONNX: this is a Git LFS pointer"),
        ("utf-16.txtpb", b"\xff\xfeg\0r\0", "cannot parse ONNX: save the text as UTF-8"),
        ("deep.txtpb", deep.as_bytes(), "too large: messages nest"),
    ];
    for (name, contents, cause) in cases {
        folder.write(name, contents);
        for call in CALLS {
            folder.fails(1, &format!("{call} {name}"), &format!("{name}: {cause}"));
        }
    }
    folder.fails(1, "check absent.onnx", "absent.onnx: ");
    folder.fails(1, "check .", ".: not a regular file");
}

#[test]
fn a_malformed_model_is_refused_with_its_cause() {
    let stored = |fields: &str| format!("initializer {{ name: 'y' data_type: 1 {fields} }}");
    let external = |location: &str| {
        stored(&format!(
            "dims: 1000 data_location: 1 external_data {{ key: 'location' value: '{location}' }}"
        ))
    };
    let pool = |strides| node("y = MaxPool x", &["'kernel_shape' ints: 1", strides]);
    let cases = [
        (node("y = Neg a", &[]) + &node("a = Neg y", &[]), "part of a cycle"),
        (node("y = Neg ghost", &[]), "`ghost`, which nothing defines"),
        (stored("dims: 3 float_data: 1"), "4 bytes of data do not make a tensor of f32[3]"),
        (stored("dims: 100000000000 raw_data: 'abcd'"), "4 bytes of data do not make"),
        (stored("dims: [4611686018427387904, 4]"), "is impossible"),
        (stored("dims: -1"), "is impossible"),
        (external("absent.bin"), "external data `absent.bin`"),
        (external("f32.npy"), "4000 bytes from offset 0 are needed"),
        (external("../f32.npy"), "outside the model's folder"),
        (external("/f32.npy"), "outside the model's folder"),
        (pool("'strides' ints: 0"), "`strides` is [0]"),
        (node("y = Conv x x", &["'strides' ints: 0"]), "`strides` is [0]"),
        (ints("z", &[0]) + &node("y = Slice x z z z z", &[]), "the step is 0"),
        (ints("s", &[1 << 40, 1 << 40]) + &node("y = ConstantOfShape s", &[]), "overflows"),
        (ints("s", &[1; 9]) + &node("y = ConstantOfShape s", &[]), "axes"),
        (scalar("i", 2) + &node("y = Gather x i", &[]), "out of range"),
        (scalar("z", 0) + &node("y = Div z z", &[]), "division by zero"),
    ];
    for (parts, cause) in cases {
        refuses(&model(&[&parts]), &CALLS, cause);
    }
}

#[test]
fn faults_in_the_data_stop_a_run() {
    // It is 0, 1, 2 and so on.
    let counts = node("i = Cast x", &["'to' i: 7"]);
    let cases = [
        ("y = Gather x i", "is out of range"),
        ("y = GatherElements x i", "is out of range"),
        ("y = ScatterElements x i x", "is out of range"),
        ("y = Div i i", "division by zero"),
        ("y = Mod i i", "division by zero"),
    ];
    for (line, cause) in cases {
        refuses(&model(&[&counts, &node(line, &[])]), RUNNING, cause);
    }
}

#[test]
fn a_damaged_tensor_file_is_refused_by_name() {
    let folder = model(&[&node("y = Neg x", &[])]);
    // Its shape is [24], and its type f32.
    for contents in
        [&b""[..], &[0xff; 64], b"\x08\x18\x10\x01\x4a\x04abcd", b"\x08\x18\x10\x01\x4a\x60ab"]
    {
        folder.write("x.pb", contents);
        folder.fails(1, "run model.txtpb --input x=x.pb", "x.pb: ");
    }
}

/// Models of a few hundred bytes, each of which makes a tensor of about `len * len` elements.
fn enormous(len: i64) -> Vec<Folder> {
    let shape = ints("s", &[len / 12, 3, len * 4]);
    let values = "initializer { name: 'v' data_type: 1 dims: 2 float_data: [0, 1] }";
    let (pads, wide) =
        (ints("p", &[0, 0, 0, len, len, 0]), format!("'pads' ints: [0, {}]", len * len / 4));
    let cases = [
        shape.clone() + &node("y = ConstantOfShape s", &[]),
        ints("s", &[len * len / 24, 2, 3, 4]) + &node("y = Expand x s", &[]),
        ints("s", &[len / 6, 1, len / 4]) + &node("y = Tile x s", &[]),
        scalar("a", 1) + &scalar("b", len * len) + &node("y = Range a b a", &[]),
        pads.clone() + &node("y = Pad x p", &[]),
        pads + &node("y = Pad x p", &["'mode' s: 'edge'"]),
        shape.clone() + &node("y = Resize x _ _ s", &[]),
        shape + &node("y = Resize x _ _ s", &["'mode' s: 'cubic'"]),
        scalar("d", len * len / 24) + values + &node("y = OneHot x d v", &[]),
        node("y = MaxPool x", &["'kernel_shape' ints: 2", &wide]),
        node("y = Conv x x", &[&wide]),
    ];
    cases.iter().map(|parts| model(&[parts])).collect()
}

#[test]
fn a_tensor_past_the_limit_is_refused_before_it_is_planned() {
    for folder in enormous(3_000_000) {
        refuses(&folder, LOWERING, "the limit for a tensor");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_tensor_that_outgrows_the_memory_is_refused() {
    for folder in enormous(60_000) {
        refuses(&folder, &["run --target host"], "cannot allocate");
        // A chip need not hold what it only repeats, and then the host cannot take it.
        refuses(&folder, &["run"], "error: the ");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_kernel_that_is_refused_its_working_memory_stops_the_run() {
    let parts = ints("s", &[1 << 27, 2, 3, 4])
        + &node("e = Expand x s", &[])
        + &node("y = ReduceSum e", &[]);
    refuses(&model(&[&parts]), &["run --target host"], "cannot allocate");
}

#[test]
fn a_huge_window_over_a_small_input_is_refused() {
    let huge = ["'kernel_shape' ints: 1000000000", "'pads' ints: [500000000, 500000000]"];
    let nodes = ["y = MaxPool x", "z y = MaxPool x", "y = AveragePool x", "y = LpPool x"]
        .map(|line| node(line, &huge));
    for node in nodes.into_iter().chain([node("y = LRN x", &["'size' i: 1000000000"])]) {
        refuses(&model(&[&node]), &CALLS, "is larger than its input");
    }
}

#[test]
fn a_huge_dimension_is_refused() {
    let folder = Folder::with_model(&[
        &input("x", I64, &["n", "n"]),
        &node("y = Neg x", &[]),
        "output { name: 'y' }",
    ]);
    for call in &CALLS[..3] {
        for size in [1 << 32, usize::MAX] {
            folder.fails(1, &format!("{call} model.txtpb --dim n={size}"), "overflows");
        }
    }
    for call in &CALLS[1..3] {
        folder.fails(1, &format!("{call} model.txtpb --dim n=1000000"), "the limit for a tensor");
    }
    assert!(folder.exits(1, "profile model.txtpb --dim n=300000").stderr.contains("does not fit"));
}

/// A loop whose body has the state `v`, and must define `r`.
fn repeat(line: &str, body: &str) -> String {
    node(line, &[&format!("'body' {}", subgraph("i c v", body, "c r"))])
}

#[test]
fn an_endless_loop_is_refused_whatever_it_repeats() {
    let step = node("r = Neg v", &[]);
    let endless = |body: &str| repeat("y = Loop _ true x", &(step.clone() + body));
    let list = format!("'value_floats' floats: {:?}", [1; 30_000]);
    let cases = [
        scalar("m", i64::MAX) + &repeat("y = Loop m _ x", &step),
        scalar("m", 1000)
            + &repeat("y = Loop m _ x", &(scalar("n", 1 << 22) + &repeat("r = Loop n _ x", &step))),
        endless(&node(&format!("q = Concat{}", " v".repeat(2000)), &["'axis' i: 0"])),
        endless(&node(&format!("q = Max{}", " v".repeat(2000)), &[])),
        endless(&node("q = Constant", &[&list])),
        endless(&node(&format!("{} = Neg v", "q".repeat(100_000)), &[])),
        endless(&(0..5000).map(|index| scalar(&format!("k{index}"), 1)).collect::<String>()),
    ];
    for parts in cases {
        refuses(&model(&[TRUE, &parts]), &["check"], "error: too large: ");
    }
    // A mistake ends it sooner.
    let wrong = ints("long", &[1; 60_000]) + &endless(&node("q = Reshape v long", &[]));
    refuses(&model(&[TRUE, &wrong]), &["check"], "node `q`: Reshape: ");
}

#[test]
fn a_recurrent_layer_over_too_many_steps_is_refused() {
    let layer = ints("s", &[1 << 40, 1, 1])
        + &node("c = ConstantOfShape s", &[])
        + &ints("t", &[1, 1, 1])
        + &node("w = ConstantOfShape t", &[])
        + &node("y = RNN c w w", &[]);
    refuses(&model(&[&layer]), LOWERING, "the limit for a tensor");
}

#[test]
fn an_enormous_size_from_data_is_refused() {
    let expanding = |factor: i64, calls: &[&str], cause: &str| {
        let count = node("at = NonZero x", &[]) + &node("n = Size at", &[]);
        let size = ints("factor", &[factor]) + &node("s = Mul n factor", &[]);
        refuses(&model(&[&count, &size, &node("y = ConstantOfShape s", &[])]), calls, cause);
    };
    expanding(1 << 40, LOWERING, "the limit for a tensor");
    expanding(1 << 30, &["run --target host"], "cannot allocate");
}

#[test]
fn a_refused_node_ends_its_loop() {
    let body = node("r = Neg v", &[]) + &node("q = Det v", &[]);
    refuses(&model(&[TRUE, &repeat("y = Loop _ true x", &body)]), &CALLS, "`q` (Det");
}

#[test]
fn functions_that_multiply_are_refused() {
    let with_functions = |call: String, each: &dyn Fn(usize) -> String| {
        let folder = model(&[&call]);
        let functions = (0..=30).map(|level| {
            let nodes = if level == 0 { node("b = Neg a", &[]) } else { each(level - 1) };
            format!(
                "functions {{ name: 'F{level}' input: 'a' output: 'b' attribute: 'g' {nodes} }}"
            )
        });
        folder.write("model.txtpb", folder.text("model.txtpb") + &functions.collect::<String>());
        folder
    };
    let twice =
        |level| node(&format!("c = F{level} a"), &[]) + &node(&format!("b = F{level} c"), &[]);
    refuses(&with_functions(node("y = F30 x", &[]), &twice), &["check"], "past 500000 nodes");

    let branch =
        node("r = If a", &["'then_branch' ref_attr_name: 'g'", "'else_branch' ref_attr_name: 'g'"]);
    let doubled =
        |level| node(&format!("b = F{level} a"), &[&format!("'g' {}", subgraph("", &branch, "r"))]);
    let first = node("y = F30 x", &[&format!("'g' {}", subgraph("", "", "x"))]);
    refuses(&with_functions(first, &doubled), &CALLS, "cannot take a subgraph");
}

#[test]
fn a_damaged_or_absurd_target_is_refused() {
    let folder = model(&[&node("y = Neg x", &[])]);
    let keyed = |rest: &str| format!("format = 1\n{rest}").into_bytes();
    let cases = [
        (Vec::new(), "starts with `format = 1`"),
        (vec![0xff; 64], "not UTF-8"),
        (b"version https://git-lfs.github.com/spec/v1\n".to_vec(), "bad TOML"),
        (keyed("name = 'cut"), "bad TOML"),
        (keyed(&format!("tiles = {}", "[".repeat(100_000))), "bad TOML"),
        (keyed(&format!("tiles = {}", "{a=".repeat(100_000))), "bad TOML"),
        (keyed(&format!("{}b = 1", "a.".repeat(100_000))), "line "),
        (keyed(&"#".repeat(1 << 20)), "at most 1 MiB"),
        (keyed("tiles = 0"), "`tiles` must be"),
        (keyed("tiles = 1000000000000"), "`tiles` must be"),
        (keyed("tiles = 1e300"), "`tiles` must be"),
        (keyed("clock_hz = nan"), "`clock_hz` must be"),
    ];
    for (contents, cause) in cases {
        folder.write("chip.toml", contents);
        refuses(&folder, &["profile --target chip.toml", "run --target chip.toml"], cause);
    }
}
