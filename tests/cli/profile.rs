//! `profile`, and its formats.

use crate::harness::{F16, F32, Folder, doubling, input, node, output, reshaping};
use serde_json::Value;

const NAME: &str = r#"</script><b>"x\N&lt;/*script*/"#;
const KINDS: [&str; 4] = ["compute", "exchange", "sync", "host"];

/// A product of an `[m, 256]` and a `[256, 128]`.
fn product(dtype: u8) -> Folder {
    let (a, b) = (input("a", dtype, &["m", "256"]), input("b", dtype, &["256", "128"]));
    Folder::with_model(&[&a, &b, &output(NAME, "MatMul", &["a", "b"])])
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

fn whole(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

fn sum<'a>(values: impl IntoIterator<Item = &'a Value>) -> u64 {
    values.into_iter().map(whole).sum()
}

#[test]
fn json_adds_up() {
    let report = json(&product(F32).succeeds("profile model.txtpb --dim m=64 --json"));
    let (cycles, memory) = (&report["cycles"], &report["memory"]);
    let (total, ops) = (whole(&cycles["total"]), report["ops"].as_array().unwrap());
    assert_eq!(sum(KINDS.map(|kind| &cycles[kind])), total);
    assert_eq!(sum(ops.iter().map(|op| &op["cycles"]["total"])), total);
    assert_eq!(
        (whole(&report["flops"]), report["clock_hz"].as_f64()),
        (2 * 64 * 256 * 128, Some(1.325e9))
    );
    let tiles = memory["bytes_by_tile"].as_array().unwrap();
    assert_eq!((tiles.len(), sum(tiles)), (1472, whole(&memory["total_bytes"])));
    assert_eq!(tiles.iter().map(whole).max(), memory["max_tile_bytes"].as_u64());
    assert_eq!(memory["fits"], true);
    assert!(ops.iter().any(|op| op["node"] == NAME && op["operator"] == "MatMul"));
}

#[test]
fn the_share_of_peak_follows_the_types() {
    for (dtype, partials, peak) in [(F32, "f16", 32.0), (F16, "f32", 64.0), (F16, "f16", 128.0)] {
        let call = format!("profile model.txtpb --dim m=4096 --partials {partials} --json");
        let report = json(&product(dtype).succeeds(&call));
        let on_chip = whole(&report["cycles"]["total"]) - whole(&report["cycles"]["host"]);
        let expected = 2.0 * 4096.0 * 256.0 * 128.0 / (on_chip as f64 * 1472.0 * peak);
        assert!((report["share_of_peak"].as_f64().unwrap() - expected).abs() < 1e-9);
    }
}

#[test]
fn the_trace_covers_the_run_without_gaps() {
    let folder = product(F32);
    let report = json(&folder.succeeds("profile model.txtpb --dim m=64 --json --trace trace.json"));
    let trace = json(&folder.text("trace.json"));
    let events = || trace["traceEvents"].as_array().unwrap().iter();
    let cycles =
        |kind| sum(events().filter(|it| it["cat"] == kind).map(|it| &it["args"]["cycles"]));
    assert_eq!(KINDS.map(cycles), KINDS.map(|kind| whole(&report["cycles"][kind])));
    assert_eq!(cycles("operator"), whole(&report["cycles"]["total"]));

    let mut microseconds = 0.0;
    for event in events().filter(|it| KINDS.iter().any(|&kind| it["cat"] == kind)) {
        assert!((event["ts"].as_f64().unwrap() - microseconds).abs() < 1e-6);
        microseconds += event["dur"].as_f64().unwrap();
    }
    assert!((microseconds - report["seconds"].as_f64().unwrap() * 1e6).abs() < 1e-3);

    // Both operands are live at once, and nothing is live that was not allocated.
    let peak = |key| events().filter_map(|it| it["args"][key].as_u64()).max().unwrap();
    assert!(peak("all tiles") >= 4 * 256 * (64 + 128));
    assert!(peak("worst tile") + 48 * 1024 <= whole(&report["memory"]["max_tile_bytes"]));
}

#[test]
fn dot_joins_the_operators_and_keeps_names_as_text() {
    let folder = product(F32);
    folder.succeeds("profile model.txtpb --dim m=64 --dot graph.dot");
    let dot = folder.text("graph.dot");
    let id = |label: &str| {
        let line = dot.lines().find(|line| line.contains(&format!("[label=\"{label}\\n")));
        line.unwrap_or_else(|| panic!("{dot}")).split_whitespace().next().unwrap()
    };
    let result = r#"</script><b>\"x\\N&amp;lt;/*script*/"#;
    for (from, to) in [("a", "MatMul"), ("b", "MatMul"), ("MatMul", result)] {
        assert!(dot.contains(&format!("{} -> {};", id(from), id(to))), "{dot}");
    }
    assert_eq!(dot.matches(" -> ").count(), 3);
}

#[test]
fn a_model_that_does_not_fit_gets_every_report_and_exit_1() {
    let folder = product(F32);
    let call = "profile model.txtpb --dim m=4096 --target tiny";
    let outcome = folder.exits(1, &format!("{call} --json --html page --trace trace --dot dot"));
    assert_eq!(json(&outcome.stdout)["memory"]["fits"], false);
    assert!(outcome.stderr.starts_with("error: the model does not fit on tiny"));
    assert!(json(&folder.text("trace")).is_object() && folder.text("dot").starts_with("digraph"));

    let page = folder.text("page");
    let (_, data) = page.split_once(r#"type="application/json">"#).unwrap();
    let data = json(data.split_once('<').unwrap().0);
    assert_eq!(data["report"], json(&outcome.stdout));

    let table = folder.exits(1, call).stdout;
    assert!(table.contains("DOES NOT FIT") && !table.contains("help:"), "{table}");
}

#[test]
fn the_host_has_reports_without_cycles() {
    let call =
        "profile model.txtpb --dim m=1 --target host --json --html page --trace trace --dot dot";
    let report = json(&product(F32).succeeds(call));
    assert!(report["cycles"].is_null() && report["clock_hz"].is_null());
    assert_eq!(report["flops"], 2 * 256 * 128);
}

#[test]
fn shapes_come_from_dims_or_inputs() {
    let folder = doubling();
    folder.fails(1, "profile model.txtpb --json", "give --dim n=N");
    let from_input = folder.succeeds("profile model.txtpb --input x=f32.npy");
    assert_eq!(from_input, folder.succeeds("profile model.txtpb --dim n=2"));
    folder.fails(1, "profile model.txtpb --dim n=3 --input x=f32.npy", "f32[3, 3, 4]");
    reshaping().succeeds("profile model.txtpb --input to=i64-shape.npy");
}

#[test]
fn a_report_that_cannot_be_written_is_an_error() {
    doubling().fails(
        1,
        "profile model.txtpb --dim n=2 --html absent/page.html",
        "absent/page.html",
    );
}

#[cfg(unix)]
#[test]
fn a_report_goes_through_a_link_with_ordinary_permissions() {
    let folder = doubling();
    folder.write("real.dot", "old");
    let permissions = || folder.path("real.dot").metadata().unwrap().permissions();
    let before = permissions();
    std::os::unix::fs::symlink("real.dot", folder.path("link.dot")).unwrap();
    folder.succeeds("profile model.txtpb --dim n=2 --dot link.dot");
    assert!(folder.text("real.dot").starts_with("digraph") && permissions() == before);
}

#[test]
fn a_model_is_split_over_chips() {
    let folder = Folder::with_model(&[
        &input("x", F32, &["64", "64"]),
        &node("y = MatMul x x", &[]),
        &output("z", "MatMul", &["y", "x"]),
    ]);
    let report = folder.succeeds("profile model.txtpb --json --chips 2 --split pipeline");
    let report: Value = serde_json::from_str(&report).unwrap();
    assert!(report["chips"] == 2 && report["split"]["stages"] == 2, "{report}");
    assert_eq!(report["links"][0]["bytes_on"], 64 * 64 * 4);
    folder.fails(1, "profile model.txtpb --chips 3 --split pipeline", "needs as many operators");
    folder.fails(1, "profile model.txtpb --chips 2 --stage w=1", "`w`");
    folder.fails(1, "profile model.txtpb --chips 2 --target host", "`host` is no chip");
    folder.fails(2, "profile model.txtpb --chips 0", "0 is not in 1..=4096");
    folder.fails(
        2,
        "profile model.txtpb --split layers",
        "none of auto, tensor, pipeline, replicas",
    );
}
