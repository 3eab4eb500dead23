//! `fit`, `sweep`, `compare`, and the advice of `profile`.

use crate::harness::{F16, F32, Folder, I64, input, output};
use serde_json::{Value, json};

/// A dimension's name that a shell, a spreadsheet and a browser would each act on.
const ROWS: &str = "=<b>a,\"b\"";

fn product(dtype: u8, rows: &str) -> Folder {
    let (a, b) = (input("a", dtype, &[rows, "256"]), input("b", dtype, &["256", "128"]));
    Folder::with_model(&[&a, &b, &output("/block.0/y", "MatMul", &["a", "b"])])
}

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn fit_finds_where_profile_stops_fitting() {
    let folder = product(F32, "m");
    let rows = parsed(&folder.succeeds("fit model.txtpb --target tiny --largest m --json"))["m"]
        .as_u64()
        .unwrap();
    folder.exits(0, &format!("profile model.txtpb --target tiny --dim m={rows}"));
    folder.exits(1, &format!("profile model.txtpb --target tiny --dim m={}", rows + 1));
    let told =
        folder.exits(0, "fit model.txtpb --target tiny --largest m --dim m=1 --html fit.html");
    assert!(
        told.stdout.starts_with(&format!("m = {rows}\n")) && told.stderr.contains("does not fit")
    );
    assert!(folder.text("fit.html").contains(&format!("m = {rows}")));

    let call = "model.txtpb --target tiny --dim m=3000";
    let chips = parsed(&folder.succeeds(&format!("fit {call} --fewest-chips --json")))["chips"]
        .as_u64()
        .unwrap();
    folder.exits(0, &format!("profile {call} --chips {chips}"));
    folder.exits(1, &format!("profile {call} --chips {}", chips - 1));
}

#[test]
fn a_sweep_has_the_figures_of_single_profiles() {
    let folder = product(F32, "m");
    let call = "sweep model.txtpb --chips 2 --vary m=4,900000 --vary target=tiny,host --vary clock_hz=1e9,2.5e9 --json";
    let points = &parsed(&folder.succeeds(call))["points"];
    assert_eq!(
        points[1]["settings"],
        json!({"m": 4, "target": "tiny", "clock_hz": 2_500_000_000_u64})
    );
    folder.write("fast.toml", "format = 1\nbase = 'tiny'\nclock_hz = 2.5e9\nchips = 2");
    let single =
        parsed(&folder.succeeds("profile model.txtpb --dim m=4 --target fast.toml --json"));
    for key in ["seconds", "seconds_per_batch"] {
        assert_eq!(points[1][key], single[key]);
    }
    let fits =
        points.as_array().unwrap().iter().map(|it| (it["fits"] == true, it["error"].is_null()));
    assert_eq!(
        Vec::from_iter(fits.step_by(2)),
        [(true, true), (false, false), (false, true), (false, false)]
    );
}

#[test]
fn sizes_from_data_are_asked_for_and_shown() {
    let (x, times) = (input("x", F32, &["m"]), input("times", I64, &["1"]));
    let folder = Folder::with_model(&[&x, &times, &output("y", "Tile", &["x", "times"])]);
    let (largest, sweep) = ("fit model.txtpb --largest m", "sweep model.txtpb --vary m=1,2");
    let chips = "fit model.txtpb --dim m=2 --fewest-chips";
    for call in ["profile model.txtpb --dim m=2", largest, chips, sweep] {
        let told = folder.exits(1, &format!("{call} --target tiny")).stderr;
        assert!(told.contains("give --assume times=N"), "{told}");
    }
    let given = |call: &str, more: &str| {
        folder.exits(0, &format!("{call} --target tiny --assume times=7{more}")).stdout
    };
    assert!(given(largest, "").contains("`times` is 7"));
    assert_eq!(parsed(&given(chips, " --json")), json!({"chips": 1, "assumed": {"times": 7}}));
    assert!(given(sweep, " --csv points.csv").contains("times=7"));
    assert!(folder.text("points.csv").ends_with(",times=7\n"));
    assert_eq!(parsed(&given(sweep, " --json"))["points"][1]["assumed"], json!({"times": 7}));
}

#[test]
fn a_question_that_cannot_be_answered_is_a_wrong_call() {
    let folder = crate::harness::doubling();
    for call in ["fit model.txtpb --largest n", "sweep model.txtpb --vary n=1,2"] {
        folder.fails(2, &format!("{call} --input x=f32.npy"), "the --input for `x` fixes it");
    }
    folder.fails(2, "profile model.txtpb --dim n=1 --set target=nope", "neither a preset");
}

#[cfg(unix)]
#[test]
fn a_target_that_is_set_is_read_once() {
    let call = "tilewright profile model.txtpb --dim m=8 --set target=/dev/stdin --json";
    let told = product(F32, "m").shell(0, &format!("tilewright targets tiny | {call}"));
    assert_eq!(parsed(&told.stdout)["tiles"], 16);
}

#[test]
fn names_stay_text() {
    let folder = product(F32, ROWS);
    folder.succeeds(&format!(
        "sweep model.txtpb --vary {ROWS}=1,2 --csv points.csv --html points.html"
    ));
    assert!(folder.text("points.csv").starts_with("\"'=<b>a,\"\"b\"\"\",fits,seconds,"));
    assert!(!folder.text("points.html").contains("<b>"));
}

#[cfg(unix)]
#[test]
fn the_flags_of_advice_can_be_added_to_the_command() {
    for (dtype, rows, code) in [(F32, 3000, 1), (F16, 512, 0)] {
        let folder = product(dtype, ROWS);
        let call = format!(
            "tilewright profile model.txtpb --target tiny --chips 1 --dim '{ROWS}={rows}' --json"
        );
        let report = parsed(&folder.shell(code, &call).stdout);
        let advice = report["advice"].as_array().unwrap();
        assert!(advice.len() >= 2, "{advice:?}");
        for advice in advice {
            let changed = parsed(
                &folder
                    .shell(0, &format!("{call} {} --no-advice", advice["flags"].as_str().unwrap()))
                    .stdout,
            );
            assert!(
                code == 1 || changed["seconds"].as_f64() < report["seconds"].as_f64(),
                "{advice}"
            );
            assert_eq!(changed["advice"], json!([]));
        }
    }
}

#[test]
fn compare_reads_what_profile_prints() {
    let folder = product(F32, "m");
    folder.write("a.json", folder.succeeds("profile model.txtpb --dim m=8 --json"));
    let second = folder.succeeds("profile model.txtpb --dim m=16 --json");
    folder.write("b.json", format!("\u{feff}{}", second.replace('\n', "\r\n")));
    let text = folder.succeeds("compare a.json b.json --html both.html");
    assert!(text.contains("+100.0%  work") && text.contains("  block.0\n"), "{text}");
    assert!(folder.text("both.html").contains("+100.0%"));

    let quicker = folder.succeeds("profile model.txtpb --dim m=8 --set sync_cycles=7 --json");
    let utf_16 = "\u{feff}".encode_utf16().chain(quicker.encode_utf16());
    folder.write("c.json", Vec::from_iter(utf_16.flat_map(u16::to_le_bytes)));
    let text = folder.succeeds("compare a.json c.json");
    let rows = Vec::from_iter(text.lines().map(|it| Vec::from_iter(it.split_whitespace())));
    assert!(
        rows.contains(&vec!["150", "7", "sync_cycles"]) && !text.contains("clock_hz"),
        "{text}"
    );

    folder.write("other.json", "[]");
    folder.fails(1, "compare a.json other.json", "other.json: this is no report");
    folder.fails(1, "compare model.txtpb a.json", "model.txtpb: this is not JSON");
    folder.fails(2, "compare a.json b.json --html b.json", "the same file");
}

#[test]
fn the_program_can_be_printed() {
    let listing = product(F32, "m").succeeds("profile model.txtpb --dim m=8 --program");
    assert!(listing.starts_with("program for mk2") && listing.contains("<- matmul("), "{listing}");
}

#[test]
fn a_nan_is_traced_to_its_node() {
    let folder =
        Folder::with_model(&[&input("x", F32, &["2", "3", "4"]), &output("y", "Log", &["x"])]);
    folder.succeeds("run model.txtpb --input x=f32.npy");
    folder.fails(
        1,
        "run model.txtpb --input x=f32.npy --check-finite",
        "Log at node `y`: its result has an infinity",
    );
}

#[test]
fn a_question_that_makes_no_sense_is_refused() {
    let folder = product(F32, "m");
    for (code, call, message) in [
        (2, "fit model.txtpb", "--largest"),
        (2, "fit model.txtpb --largest n", "no dimension `n`; it has `m`"),
        (2, "fit model.txtpb --largest m --target host", "no limit of memory"),
        (1, "fit model.txtpb --fewest-chips", "give --dim m=N"),
        (2, "sweep model.txtpb --vary tile_byte=1,2", "did you mean `tile_bytes`?"),
        (2, "sweep model.txtpb --vary m=1,x", "`x` is not a whole number"),
        (2, "sweep model.txtpb --vary tiles=fast", "`tiles` must be a whole number"),
        (2, "sweep model.txtpb --vary m=1 --vary m=2", "`m` is varied twice"),
        (2, "sweep model.txtpb --vary m=1 --shard 3/2", "no shard 3 of 2"),
        (2, "sweep model.txtpb --vary m=1 --csv model.txtpb", "the same file"),
        (2, "profile model.txtpb --dim m=1 --set store=q3", "`q3` is none of"),
    ] {
        folder.fails(code, call, message);
    }
    assert!(
        folder.exits(1, "sweep model.txtpb --vary chips=1,2").stderr.contains("every point failed")
    );
}

#[test]
fn nodes_without_paths_fold_by_their_shapes() {
    let square = input("x", F32, &["8", "8"]);
    let products =
        [["a", "x"], ["b", "a"], ["c", "b"]].map(|[name, of]| output(name, "MatMul", &[of, "x"]));
    let folder =
        Folder::with_model(&[&square, &output("x2", "Relu", &["x"]), &products.join("\n")]);
    let layers = &parsed(&folder.succeeds("profile model.txtpb --json"))["layers"];
    let folded = layers
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["name"] == "MatMul of f32[8, 8], f32[8, 8]")
        .unwrap();
    assert_eq!((&folded["count"], &folded["flops"]), (&json!(2), &json!(2 * 2 * 8 * 8 * 8)));
}
